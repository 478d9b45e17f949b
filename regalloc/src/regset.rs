//! Sets of the registers of one file.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

use wavelift_mc::Reg;
use wavelift_mir::Class;

/// The most registers in a file.
pub const FILE_SIZE: usize = 256;

/// Both classes, in the order in which they index tables.
pub const CLASSES: [Class; 2] = [Class::Scalar, Class::Vector];

/// The register with this number in the file of `class`.
pub fn reg_at(class: Class, index: usize) -> Reg {
    Reg((class as usize * FILE_SIZE + index) as u16)
}

pub fn index_of(reg: Reg) -> usize {
    usize::from(reg.index())
}

pub fn class_of(reg: Reg) -> Class {
    if reg.is_vector() { Class::Vector } else { Class::Scalar }
}

/// The bits whose numbers are multiples of 1, 2, 4, 8 and 16.
const MULTIPLES: [u64; 5] = [u64::MAX, u64::MAX / 3, u64::MAX / 0xf, u64::MAX / 0xff, u64::MAX / 0xffff];

/// The bits of `word` that start an aligned run of `len` set bits, which may go on in `next`.
pub fn run_starts(word: u64, next: u64, len: usize, alignment: usize) -> u64 {
    let (mut starts, mut found) = (u128::from(next) << 64 | u128::from(word), 1);
    while found < len {
        let more = found.min(len - found);
        (starts, found) = (starts & starts >> (more % 64), found + more);
    }
    starts as u64 & MULTIPLES[alignment.trailing_zeros() as usize]
}

/// Registers by their numbers within a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u64; 4]);

impl RegSet {
    pub const EMPTY: RegSet = RegSet([0; 4]);

    pub fn range(range: Range<usize>) -> RegSet {
        let below = |end: usize, word: usize| match end.saturating_sub(64 * word) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        RegSet(std::array::from_fn(|word| below(range.end, word) & !below(range.start, word)))
    }

    pub fn contains(&self, index: usize) -> bool {
        index < FILE_SIZE && self.0[index / 64] >> (index % 64) & 1 != 0
    }

    pub fn contains_run(&self, first: usize, len: usize) -> bool {
        (first..first + len).all(|index| self.contains(index))
    }

    pub fn insert(&mut self, index: usize) {
        self.0[index / 64 % 4] |= 1 << (index % 64);
    }

    pub fn remove(&mut self, index: usize) {
        self.0[index / 64 % 4] &= !(1 << (index % 64));
    }

    pub fn remove_if(&mut self, index: usize, condition: bool) {
        self.0[index / 64 % 4] &= !(u64::from(condition) << (index % 64));
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The registers from `64 * word` on, of which there are none beyond the file.
    pub fn word(&self, word: usize) -> u64 {
        self.0.get(word).map_or(0, |&bits| bits)
    }

    /// The lowest member that passes a test.
    pub fn find(&self, test: impl FnMut(usize) -> bool) -> Option<usize> {
        RegSet::find_in(|word| self.0[word], test)
    }

    /// The same for a set that is made a word at a time, since the first word is usually enough.
    pub fn find_in(words: impl Fn(usize) -> u64, mut test: impl FnMut(usize) -> bool) -> Option<usize> {
        for word in 0..FILE_SIZE / 64 {
            let mut bits = words(word);
            while bits != 0 {
                let index = 64 * word + bits.trailing_zeros() as usize;
                if test(index) {
                    return Some(index);
                }
                bits &= bits - 1;
            }
        }
        None
    }

    /// The lowest start of `len` members in a row that is a multiple of `alignment`, up to 16, and passes a test.
    pub fn find_run(&self, len: usize, alignment: usize, test: impl FnMut(usize) -> bool) -> Option<usize> {
        RegSet::find_in(|word| run_starts(self.0[word], self.word(word + 1), len, alignment), test)
    }

    /// The members that are in a whole aligned run of `len`, a power of two up to 16.
    pub fn whole_runs(&self, len: usize) -> RegSet {
        let halve = |starts: [u64; 4], step: u32| starts.map(|word| word & word >> (1 << step));
        let starts = (0..len.ilog2()).fold(self.0, halve);
        RegSet(starts.map(|word| (word & MULTIPLES[len.ilog2() as usize]) * ((1 << len) - 1)))
    }

    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        self.find(|index| {
            visit(index);
            false
        });
    }

    /// The members, lowest first.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.find(|_| true).inspect(|&index| self.remove(index)))
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RegSet {
    type Output = RegSet;

    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        *self = *self | other;
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    fn sub(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}
