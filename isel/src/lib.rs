//! Wavelift's legalizer and instruction selector.

pub mod legalize;
