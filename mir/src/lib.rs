//! Wavelift's machine IR and the passes that follow register allocation.

mod function;
mod inst;
mod text;

pub use function::*;
pub use inst::*;
pub use text::{ParseError, parse};
