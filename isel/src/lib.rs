//! Wavelift's legalizer and instruction selector.

pub mod legalize;
mod merge;
mod optimize;

pub use optimize::Optimizer;
