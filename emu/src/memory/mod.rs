//! Global memory and LDS, and the instructions that reach them and scratch.

mod access;
mod address;
mod atomic;
mod buffer;
mod bus;
mod coherence;
mod global;
mod lds;
mod region;
pub mod scalar;
mod transpose;
pub mod vector;

pub use buffer::Resource;
pub use bus::{Bus, Denied, Shared};
pub use coherence::{CacheControl, Caches, Coherence};
pub use global::{Fork, Global};
pub use lds::Lds;

use crate::error::Problem;

/// The high dword of a flat address that points into LDS.
pub const SHARED_APERTURE: u32 = 0x1_0000;
/// The high dword of a flat address that points into scratch.
pub const PRIVATE_APERTURE: u32 = 0x2_0000;

/// What the waves of a work-group share.
pub struct Memory {
    pub global: Global,
    pub lds: Lds,
    pub coherence: Coherence,
    /// The warnings of the instruction that is being executed.
    pub warnings: Vec<Problem>,
    /// A wave has done something whose outcome may depend on the order of the work-groups, such as an atomic.
    pub is_ordered: bool,
}
