//! The instruction table.

/// An operation, the same on every generation whatever its number and mnemonic there: a row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(u16);
