//! A wave's private memory.
//!
//! The hardware interleaves the lanes' memories in elements of 4 or 16 bytes. Here each lane's is contiguous, and an
//! access is held to the rules that make the two the same: its own lane's elements, always at one element size.

use crate::error::{Checked, Rule};
use crate::junk::fill_with_junk;

pub struct Scratch {
    /// Where the wave's slot would be in global memory.
    pub base: u64,
    /// Bytes for each lane, in whole dwords.
    pub size: usize,
    /// The kernel could not say how much it needs.
    is_dynamic: bool,
    bytes: Vec<u8>,
    /// The element size that each 16 bytes of a lane's memory have been used with, or 0.
    elements: Vec<u8>,
}

impl Scratch {
    /// Where the slots start: just below a 4 GiB line, so that adding a wave's offset carries.
    pub const AREA: u64 = (0xf00 << 32) - 1024;

    /// The slot of one wave of a work-group. None has offset 0, so that code that forgets the offset fails.
    pub fn new(size: usize, is_dynamic: bool, lanes: usize, wave: usize) -> Scratch {
        let size = size.next_multiple_of(4);
        let slot = (size * lanes).next_multiple_of(1024).max(1024);
        let base = Scratch::AREA + (slot * (wave + 1)) as u64;
        Scratch { base, size, is_dynamic, bytes: vec![0; size * lanes], elements: vec![0; size.div_ceil(16)] }
    }

    pub fn reset(&mut self, random: &mut fastrand::Rng) {
        fill_with_junk(&mut self.bytes, random);
        self.elements.fill(0);
    }

    /// Whether a buffer resource with this base means scratch.
    pub fn holds(address: u64) -> bool {
        address.abs_diff(Scratch::AREA) < 1 << 36
    }

    pub fn bytes(&mut self, lane: usize, offset: u32, size: usize, element: u8) -> Checked<&mut [u8]> {
        let (start, end) = (offset as usize, offset as usize + size);
        if (end - 1) | (usize::from(element) - 1) >= self.size {
            let (offset, declared) = (offset as i32, self.size);
            if self.is_dynamic && offset >= 0 {
                let message = format_args!("stack overflow: offset {offset} is beyond a work-item's {declared} bytes");
                return Err(Rule::Memory.broken(message));
            }
            let message = format_args!(
                "{size} bytes at scratch offset {offset}, in {element}-byte elements, are outside the {declared} declared"
            );
            return Err(Rule::Memory.broken(message));
        }
        for used in &mut self.elements[start / 16..=(end - 1) / 16] {
            let same = *used == 0 || *used == element;
            Rule::Memory.require(same, "this scratch memory was also accessed with another element size")?;
            *used = element;
        }
        Ok(&mut self.bytes[lane * self.size..][start..end])
    }
}
