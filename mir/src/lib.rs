//! Wavelift's machine IR and the passes that follow register allocation.

mod function;
mod inst;

pub use function::*;
pub use inst::*;
