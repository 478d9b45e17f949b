//! A memory made of separate objects, and values as bytes.

use smallvec::SmallVec;

use super::{Junk, Lanes};
use crate::eval::mask;
use crate::{AddressSpace, Func, Type};

/// Left free after each object, so that an overrun is seen.
const GAP: u64 = 64;

pub(super) type Bytes = SmallVec<[u8; 32]>;

/// The high half of the flat addresses of local or private memory.
pub(super) fn aperture(space: AddressSpace) -> u64 {
    if space == AddressSpace::Local { 0x1_0000 } else { 0x2_0000 }
}

/// Functions lie below all data, this far apart.
const CODE_START: u64 = 0x7e00 << 32;
const CODE_STEP: u64 = 256;

pub(super) fn function_address(func: Func) -> u64 {
    CODE_START + CODE_STEP * u64::from(func.as_u32())
}

/// The function that has an address, if the module has so many.
pub(super) fn function_at(address: u64) -> Option<Func> {
    let offset = address.checked_sub(CODE_START).filter(|offset| offset.is_multiple_of(CODE_STEP))?;
    u32::try_from(offset / CODE_STEP).ok().filter(|&number| number != u32::MAX).map(Func::from_u32)
}

pub(super) struct Object {
    pub base: u64,
    pub bytes: Vec<u8>,
    /// Which bits of those are poison.
    pub poison: Vec<u8>,
    pub is_writable: bool,
}

/// Objects in order of address.
pub(super) struct Memory {
    start: u64,
    pub objects: Vec<Object>,
}

impl Memory {
    pub fn starting_at(start: u64) -> Memory {
        Memory { start, objects: Vec::new() }
    }

    /// Adds an object of whole dwords, which is how the hardware may have to reach its last bytes.
    pub fn add(&mut self, bytes: Vec<u8>, align: u32, is_writable: bool) -> u64 {
        self.add_after(self.end(), bytes, align, is_writable)
    }

    /// The first address that a new object may have.
    pub fn end(&self) -> u64 {
        self.objects.last().map_or(self.start, |last| last.base + last.bytes.len() as u64 + GAP)
    }

    /// Adds a writable object that is all poison, no earlier than `free`.
    pub fn add_undefined(&mut self, free: u64, size: u32, align: u32, junk: &mut Junk) -> u64 {
        let base = self.add_after(free, (0..size).map(|_| junk.next() as u8).collect(), align, true);
        self.objects.last_mut().expect("it was just added").poison.fill(0xff);
        base
    }

    fn add_after(&mut self, free: u64, mut bytes: Vec<u8>, align: u32, is_writable: bool) -> u64 {
        let base = free.next_multiple_of(align.max(4).into());
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        self.objects.push(Object { base, poison: vec![0; bytes.len()], bytes, is_writable });
        base
    }

    pub fn scramble(&mut self, junk: &mut Junk) {
        for object in &mut self.objects {
            object.bytes.fill_with(|| junk.next() as u8);
            object.poison.fill(0);
        }
    }

    /// The object that holds `size` bytes at an address.
    pub fn find(&mut self, address: u64, size: usize) -> Option<&mut Object> {
        let index = self.objects.partition_point(|object| object.base <= address).checked_sub(1)?;
        let object = &mut self.objects[index];
        ((address - object.base).checked_add(size as u64)? <= object.bytes.len() as u64).then_some(object)
    }
}

impl Object {
    pub fn at(&mut self, address: u64, size: usize) -> &mut [u8] {
        &mut self.bytes[(address - self.base) as usize..][..size]
    }

    pub fn poison_at(&mut self, address: u64, size: usize) -> &mut [u8] {
        &mut self.poison[(address - self.base) as usize..][..size]
    }
}

/// Lanes are packed bit to bit, the first lowest. The bits after the last are zero.
pub(super) fn to_bytes(ty: Type, lanes: &[u64]) -> Bytes {
    let (mut bytes, mut pending, mut count) = (Bytes::new(), 0u128, 0);
    for &lane in lanes {
        pending |= u128::from(lane & mask(ty.lane_bits())) << count;
        count += ty.lane_bits();
        while count >= 8 {
            bytes.push(pending as u8);
            (pending, count) = (pending >> 8, count - 8);
        }
    }
    bytes.extend((count > 0).then_some(pending as u8));
    bytes
}

pub(super) fn from_bytes(ty: Type, bytes: &[u8]) -> Lanes {
    let lane = |index: u32| {
        let start = index * ty.lane_bits();
        let window = bytes[start as usize / 8..].iter().take(9).rfold(0, |high, &byte| high << 8 | u128::from(byte));
        (window >> (start % 8)) as u64 & mask(ty.lane_bits())
    };
    (0..ty.lanes.into()).map(lane).collect()
}
