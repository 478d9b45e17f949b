//! Global memory: separate regions, far apart, so that a stray address is outside all of them.

use std::collections::BTreeMap;

use bytemuck::Pod;

use super::access::Use;
use super::bus::Shared;
use super::coherence::Writer;
use super::region::{Bytes, Region, View};
use crate::error::{Checked, Problem, Rule};
use crate::junk::fill_with_junk;

/// Region N lies within half the spacing of `ORIGIN + N * SPACING`.
const ORIGIN: u64 = 0x1000 << 32;
const SPACING: u64 = 1 << 36;

/// What a runtime promises of a buffer's address.
const ALIGNMENT: u64 = 128;

/// The blocks that kernels allocate lie below the regions and scratch. No address is used twice, so that a use after
/// `free` is a stray one.
const BLOCKS: std::ops::Range<u64> = 0x100 << 32..0xe00 << 32;
/// ROCm's allocator finds the start of a slab by rounding an address down to this.
const BLOCK_ALIGNMENT: u64 = 2 << 20;
const MAX_BLOCK_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct Global {
    /// Under a real runtime, all memory is here and there are no regions.
    pub shared: Option<Shared>,
    regions: Vec<Region>,
    /// By address.
    blocks: BTreeMap<u64, Region>,
    /// The bytes that blocks now hold, and the addresses that they have used up.
    block_bytes: u64,
    block_addresses: u64,
}

/// A thread's own copy of the regions. It shares the bytes of each until it writes them.
pub struct Fork(Vec<Region>);

impl From<Fork> for Global {
    fn from(fork: Fork) -> Global {
        Global { regions: fork.0, ..Global::default() }
    }
}

impl Global {
    pub fn shared(shared: Shared) -> Global {
        Global { shared: Some(shared), ..Global::default() }
    }

    /// The address that the next region gets, unless it straddles a line. Its low dword is negative, to show up a
    /// wrong sign extension.
    pub fn next_address(&self) -> u64 {
        ORIGIN + self.regions.len() as u64 * SPACING + 0x8001_0000
    }

    /// Adds a region and returns its address.
    pub fn add(&mut self, name: &str, bytes: Vec<u8>, writable_from: usize) -> u64 {
        self.add_at(self.next_address(), name.into(), bytes, writable_from)
    }

    /// Adds a buffer. With `straddle`, a 4 GiB line runs through its middle, which shows up a lost carry.
    pub fn add_buffer(&mut self, name: String, bytes: Vec<u8>, straddle: bool) -> u64 {
        let before_line = (bytes.len() as u64 / 2 / ALIGNMENT).max(1) * ALIGNMENT;
        let base = if straddle { (self.next_address() & !0xffff_ffff) - before_line } else { self.next_address() };
        self.add_at(base, name, bytes, 0)
    }

    fn add_at(&mut self, base: u64, name: String, bytes: Vec<u8>, writable_from: usize) -> u64 {
        self.regions.push(Region::new(name, base, bytes, writable_from));
        base
    }

    fn index(address: u64) -> usize {
        (address.wrapping_sub(ORIGIN - SPACING / 2) / SPACING) as usize
    }

    fn region(&self, address: u64) -> Option<&Region> {
        if BLOCKS.contains(&address) {
            return Some(self.blocks.range(..=address).next_back()?.1);
        }
        self.regions.get(Global::index(address))
    }

    fn region_mut(&mut self, address: u64) -> Option<&mut Region> {
        if BLOCKS.contains(&address) {
            return Some(self.blocks.range_mut(..=address).next_back()?.1);
        }
        self.regions.get_mut(Global::index(address))
    }

    /// A new block of junk, unless memory has run out.
    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        let base = BLOCKS.start + self.block_addresses;
        if size > MAX_BLOCK_BYTES - self.block_bytes || base + size >= BLOCKS.end {
            return None;
        }
        self.block_bytes += size;
        self.block_addresses += size.next_multiple_of(BLOCK_ALIGNMENT) + BLOCK_ALIGNMENT;
        let mut bytes = vec![0; size as usize];
        fill_with_junk(&mut bytes, &mut fastrand::Rng::with_seed(base));
        self.blocks.insert(base, Region::new("a block of the heap".into(), base, bytes, 0));
        Some(base)
    }

    /// Returns whether a block started at `address`.
    pub fn free(&mut self, address: u64) -> bool {
        self.blocks.remove(&address).map(|block| self.block_bytes -= block.bytes().len() as u64).is_some()
    }

    /// The end of a kernel makes all its stores visible to the next.
    pub fn end_dispatch(&mut self) {
        self.regions.iter_mut().chain(self.blocks.values_mut()).for_each(Region::end_dispatch);
    }

    /// Bytes as the host sees them.
    pub fn read_bytes(&self, address: u64, size: usize) -> Checked<&[u8]> {
        let bytes = self.region(address).and_then(|region| region.bytes().get(region.offset(address)..)?.get(..size));
        bytes.ok_or_else(|| self.refusal(address, size, Use::Read))
    }

    pub fn read<T: Pod>(&self, address: u64) -> Checked<T> {
        self.read_bytes(address, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// Stores a number for the host.
    pub fn write<T: Pod>(&mut self, address: u64, value: T) -> Checked {
        let size = size_of::<T>();
        if let Some(mut view) = self.view(address, Use::Write)
            && let Some((Bytes::Writable(bytes), _)) = view.access(address, size, Writer::HOST)
        {
            bytes.copy_from_slice(bytemuck::bytes_of(&value));
            return Ok(());
        }
        Err(self.refusal(address, size, Use::Write))
    }

    /// Takes the contents of the region at `address` out.
    pub fn take(&mut self, address: u64) -> Vec<u8> {
        self.regions[Global::index(address)].take()
    }

    /// The region that is nearest to an address, ready for accesses of one kind.
    #[inline(always)]
    pub(super) fn view(&mut self, address: u64, kind: Use) -> Option<View<'_>> {
        Some(self.region_mut(address)?.view(kind))
    }

    /// Reads through the scalar cache, and returns whether a vector store has written any of the bytes.
    pub(super) fn read_scalar(&mut self, address: u64, into: &mut [u8]) -> Checked<bool> {
        if let Some(shared) = &mut self.shared {
            return shared.read_scalar(address, into);
        }
        let is_written = self.region_mut(address).and_then(|region| region.read_scalar(address, into));
        is_written.ok_or_else(|| self.refusal(address, into.len(), Use::Read))
    }

    /// Why an access cannot be made.
    #[cold]
    pub(super) fn refusal(&self, address: u64, size: usize, kind: Use) -> Box<Problem> {
        let noun = kind.noun();
        let stray = format!("the {size}-byte {noun} at {address:#x} is outside every buffer");
        let Some(region) = self.region(address) else { return Rule::Memory.broken(stray) };
        let (name, offset, length) = (&region.name, region.offset(address) as i64, region.bytes().len() as i64);
        Rule::Memory.broken(if offset >= 0 && offset + size as i64 <= length {
            format!("the {noun} at byte {offset} of {name} writes read-only memory")
        } else {
            format!("{stray}: it is at byte {offset} of {name}, which has {length}")
        })
    }

    /// The bytes that a fork may have to copy. None can be made of a real runtime's memory, or of a heap.
    pub fn fork_size(&self) -> Option<u64> {
        let size = self.regions.iter().map(|region| region.bytes().len() as u64).sum();
        (self.shared.is_none() && self.blocks.is_empty()).then_some(size)
    }

    /// Starts or stops noting which dwords are touched, as [`Global::join`] needs.
    pub fn track_uses(&mut self, is_on: bool) {
        self.regions.iter_mut().for_each(|region| region.track_uses(is_on));
    }

    pub fn fork(&self) -> Fork {
        Fork(self.regions.iter().map(Region::fork).collect())
    }

    pub fn into_fork(self) -> Fork {
        Fork(self.regions)
    }

    /// Takes over what some forks have written, unless a dword that one of them or this memory wrote was touched by
    /// another. Returns whether it has.
    pub fn join(&mut self, forks: Vec<Fork>) -> bool {
        let mut copies: Vec<Vec<Region>> = self.regions.iter().map(|_| Vec::new()).collect();
        for Fork(regions) in forks {
            copies.iter_mut().zip(regions).for_each(|(copies, region)| copies.push(region));
        }
        let are_apart = self.regions.iter().zip(&copies).all(|(region, copies)| region.is_used_apart(copies));
        if are_apart {
            self.regions.iter_mut().zip(copies).for_each(|(region, copies)| region.join(copies));
        }
        are_apart
    }
}
