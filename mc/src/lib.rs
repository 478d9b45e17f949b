//! Wavelift's targets, instruction table, assembler, disassembler and code objects.

mod codec;
mod immediate;
mod inst;
pub mod object;
mod reg;
mod table;
pub mod target;

pub use codec::{DecodeError, Decoded, EncodeError, Place, decode, encode, encode_dual};
pub use immediate::{Counter, Depctr, Hwreg, Waitcnt};
pub use inst::*;
pub use reg::Reg;
pub use table::*;
pub use target::{Family, Target};
