//! Wavelift's targets, instruction table, assembler, disassembler and code objects.

mod inst;
pub mod object;
mod reg;
mod table;
pub mod target;

pub use inst::*;
pub use reg::Reg;
pub use table::*;
pub use target::{Family, Target};
