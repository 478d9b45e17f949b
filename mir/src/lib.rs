//! Wavelift's machine IR, with its text form and verifier.

#![warn(missing_docs)]

mod convention;
mod function;
mod inst;
mod text;
mod verify;

pub use convention::{Clobbers, Convention, Frame, FrameFlags};
pub use function::*;
pub use inst::*;
pub use text::{ParseError, parse};
pub use verify::{EncodingCheck, Stage, VerifyError, verify};
