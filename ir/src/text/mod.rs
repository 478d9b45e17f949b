//! The `.wir` text form, which `docs/ir.md` describes.
//!
//! Stored files must open in every later release: names and attributes may be added, but never changed or removed.

mod attributes;
mod lexer;
mod literal;
mod names;
mod parse;
mod parse_body;
mod print;
#[cfg(test)]
mod tests;

pub use parse::{parse, parse_into};
pub use print::Labels;
