//! Readers of other compilers' languages into Wavelift's IR.
