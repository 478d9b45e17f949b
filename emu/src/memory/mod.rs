//! The three memories, and the instructions that reach them.

mod address;
mod atomic;
mod buffer;
mod global;
mod lds;
mod scalar;
mod scratch;
mod vector;

pub use buffer::Resource;
pub use global::Global;
pub use lds::Lds;
pub use scalar::ScalarLoad;
pub use scratch::Scratch;
pub use vector::VectorAccess;

use crate::error::Problem;

/// The high dwords of flat addresses that point into LDS and into scratch.
pub const SHARED_APERTURE: u32 = 0x1_0000;
pub const PRIVATE_APERTURE: u32 = 0x2_0000;

/// What the waves of a work-group share.
pub struct Memory {
    pub global: Global,
    pub lds: Lds,
    /// The warnings of the instruction that is being executed.
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Read,
    Write,
    Atomic,
}

impl Use {
    fn noun(self) -> &'static str {
        match self {
            Use::Read => "load",
            Use::Write => "store",
            Use::Atomic => "atomic",
        }
    }
}

/// Fills memory that a GPU would not have cleared.
pub fn fill_with_junk(bytes: &mut [u8], random: &mut fastrand::Rng) {
    // A short random pattern, repeated, is as useless to a program and much faster to make.
    let mut filled = bytes.len().min(8 * 37);
    random.fill(&mut bytes[..filled]);
    while filled < bytes.len() {
        let more = filled.min(bytes.len() - filled);
        bytes.copy_within(..more, filled);
        filled += more;
    }
}
