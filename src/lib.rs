//! A small, fast compiler back end for AMD GPUs: SSA IR in, loadable code object out.

mod compiler;
mod error;
mod options;
mod pass;
mod pipeline;
mod source;

pub use compiler::{Compiled, Compiler};
pub use error::{Error, Location};
pub use options::Options;
pub use pass::{Pass, Report};
pub use source::Language;
#[cfg(feature = "emulator")]
pub use wavelift_emu as emu;
pub use wavelift_ir as ir;
pub use wavelift_mc::Target;
pub use wavelift_mc::object::{Argument, ArgumentKind, KernelInfo};
pub use wavelift_regalloc::Budget;
