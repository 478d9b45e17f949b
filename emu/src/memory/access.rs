//! What the checks of global memory and LDS need to know of an access.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Atomic,
}

impl Use {
    pub fn noun(self) -> &'static str {
        match self {
            Use::Read => "load",
            Use::Write => "store",
            Use::Atomic => "atomic",
        }
    }
}

/// The dwords that `size` bytes from `start` touch, each with a bit for each of its bytes among them.
#[inline(always)]
pub fn dwords_touched(start: usize, size: usize) -> impl Iterator<Item = (usize, u8)> {
    let bytes = ((1u32 << size) - 1) << (start % 4);
    (0..(start % 4 + size).div_ceil(4)).map(move |index| (start / 4 + index, (bytes >> (4 * index)) as u8 & 15))
}

/// Calls `each` with those. The loop is compiled apart for an aligned start, where a known size leaves none of it.
#[inline(always)]
pub fn each_dword(start: usize, size: usize, mut each: impl FnMut(usize, u8)) {
    if start.is_multiple_of(4) {
        for (dword, bytes) in dwords_touched(0, size) {
            each(start / 4 + dword, bytes);
        }
    } else {
        for (dword, bytes) in dwords_touched(start, size) {
            each(dword, bytes);
        }
    }
}
