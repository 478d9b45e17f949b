//! Wavelift's legalizer and instruction selector.
