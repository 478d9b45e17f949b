//! The numbers of a bitstream, which have any width and lie at any bit.

use wavelift_ir::Position;

/// In each of nine chunks of six bits, the bit that says that another follows.
const HIGHEST_BITS: u64 = 0o40_40_40_40_40_40_40_40_40;

/// How an abbreviation encodes a number. It is no `enum`, so that the common kinds take the same few steps.
#[derive(Clone, Copy, PartialEq)]
pub struct Encoding {
    /// What is added to the bits.
    literal: u64,
    /// Bits below this stand for themselves.
    bound: u64,
    mask: u32,
    pub width: u32,
}

impl Encoding {
    /// A letter, a digit, `.` or `_`.
    pub const CHAR6: Encoding = Encoding { bound: 0, ..Encoding::fixed(6) };
    /// What a record without an abbreviation has.
    pub const VARIABLE6: Encoding = Encoding::variable(6);

    pub const fn literal(literal: u64) -> Encoding {
        Encoding { literal, ..Encoding::fixed(0) }
    }

    pub const fn fixed(width: u32) -> Encoding {
        Encoding { literal: 0, bound: u64::MAX, mask: ((1u64 << width) - 1) as u32, width }
    }

    /// Chunks of this many bits, the highest of which says that another follows.
    pub const fn variable(width: u32) -> Encoding {
        Encoding { bound: 1 << (width - 1), ..Encoding::fixed(width) }
    }

    pub fn has_one_width(&self) -> bool {
        matches!(self.bound, 0 | u64::MAX)
    }
}

/// Fields that are mostly text, as a byte each.
#[derive(Default)]
pub struct Text {
    pub bytes: Vec<u8>,
    /// The fields that [`Text::WIDE`] stands for.
    pub wide: Vec<u64>,
}

impl Text {
    /// No UTF-8 text has this byte.
    pub const WIDE: u8 = 0xff;

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.wide.clear();
    }

    pub fn push(&mut self, field: u64) {
        self.bytes.push(narrow(field, &mut self.wide));
    }

    #[inline(always)]
    pub fn extend(&mut self, count: usize, mut field: impl FnMut() -> u64) {
        self.bytes.extend((0..count).map(|_| narrow(field(), &mut self.wide)));
    }
}

#[inline(always)]
fn narrow(field: u64, wide: &mut Vec<u64>) -> u8 {
    if field < Text::WIDE.into() {
        return field as u8;
    }
    wide.push(field);
    Text::WIDE
}

/// A place in the file. Bits past the end read as zeros, and the callers check where they have ended up.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl Bits<'_> {
    pub fn position(&self) -> Position {
        Position((self.at / 8).min(self.bytes.len()) as u32)
    }

    /// At least the next 57 bits.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let word = self.bytes.get(self.at / 8..self.at / 8 + 8).and_then(<[u8]>::first_chunk);
        word.map_or_else(|| last_word(self.bytes, self.at / 8), |&word| u64::from_le_bytes(word)) >> (self.at % 8)
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let bits = self.peek() & ((1 << width) - 1);
        self.at += width as usize;
        bits
    }

    /// A number in chunks of at most 28 bits.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        self.variable_in(self.peek(), width)
    }

    /// The same, for a caller that has the next two chunks in a `word`.
    #[inline(always)]
    pub fn variable_in(&mut self, word: u64, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let number;
        (number, self.at) = match word {
            _ if word & more == 0 => (word & (more - 1), self.at + width as usize),
            _ if word >> width & more == 0 => {
                (word & (more - 1) | word >> 1 & (more - 1) << (width - 1), self.at + 2 * width as usize)
            }
            _ => long_variable(self.bytes, self.at, width),
        };
        number
    }

    #[inline(always)]
    pub fn number(&mut self, encoding: &Encoding) -> u64 {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        let (bits, after) = (self.peek() & u64::from(encoding.mask), self.at + encoding.width as usize);
        let number;
        (number, self.at) = match encoding.bound {
            bound if bits < bound => (bits + encoding.literal, after),
            0 => (CHAR6[bits as usize % 64].into(), after),
            more => match self.peek() >> encoding.width & u64::from(encoding.mask) {
                high if high < more && encoding.width <= 28 => {
                    (bits - more + high * more, after + encoding.width as usize)
                }
                _ => long_variable(self.bytes, self.at, encoding.width),
            },
        };
        number
    }

    /// Steps over numbers in chunks of six bits, nine chunks at a time.
    #[inline(always)]
    pub fn skip_variables(&mut self, mut count: usize) {
        while count > 0 {
            let ends = !self.peek() & HIGHEST_BITS;
            // Each chunk of the product counts the numbers that end in it or before it.
            let sums = (ends >> 5).wrapping_mul(HIGHEST_BITS >> 5);
            let found = (sums >> 48 & 63) as usize;
            if found >= count {
                let reached = sums.wrapping_add((HIGHEST_BITS >> 5) * (32 - count as u64)) & HIGHEST_BITS;
                self.at += reached.trailing_zeros() as usize + 1;
                return;
            }
            (self.at, count) = (self.at + 54, count - found);
        }
    }

    /// Appends numbers in chunks of six bits to a text. A printable ASCII character has two chunks, so four of them fit
    /// one load.
    pub fn characters(mut self, count: usize, Text { bytes, wide }: &mut Text) -> usize {
        const EACH: u64 = 0x001_001_001_001;
        let (first, end) = (bytes.len(), bytes.len() + count);
        bytes.resize(end + 3, 0);
        // Three slots are spare, so that four can be stored at once.
        let mut slots = &mut bytes[first..];
        while let Some(four) = slots.first_chunk_mut() {
            let word = self.peek();
            let twelves = word & (EACH * 0x1f) | word >> 1 & (EACH * 0x60);
            let pairs = twelves >> 4 & 0x7f_0000_7f00 | twelves & 0x7f00_007f;
            *four = ((pairs & 0xffff | pairs >> 24 << 16) as u32).to_le_bytes();
            let others = (word & (EACH * 0xf20)) ^ (EACH * 0x20);
            if others == 0 && slots.len() >= 4 + 3 {
                (slots, self.at) = (&mut slots[4..], self.at + 48);
                continue;
            }
            let printable = (others.trailing_zeros() as usize / 12).min(slots.len() - 3);
            (slots, self.at) = (&mut slots[printable..], self.at + 12 * printable);
            // Small numbers come in runs, so go on singly until two characters follow.
            while slots.len() > 3 {
                slots[0] = narrow(self.variable(6), wide);
                slots = &mut slots[1..];
                if self.peek() & 0xf20_f20 == 0x020_020 {
                    break;
                }
            }
        }
        bytes.truncate(end);
        self.at
    }

    pub fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }
}

/// A number in any count of chunks, and where it ends. One of more than 64 bits ends past the end of the file.
#[inline(never)]
fn long_variable(bytes: &[u8], at: usize, width: u32) -> (u64, usize) {
    let (mut bits, more, mut number, mut shift) = (Bits { bytes, at }, 1 << (width - 1), 0, 0);
    // Eight chunks of the usual width close up in three steps: in pairs, in fours, and all together.
    let word = bits.peek();
    if let (6, length @ ..=48) = (width, (!word & HIGHEST_BITS).trailing_zeros() + 1) {
        let word = word & ((1 << length) - 1);
        let pairs = word & 0x01f_01f_01f_01f | word >> 1 & 0x3e0_3e0_3e0_3e0;
        let fours = pairs & 0x0003ff_0003ff | pairs >> 2 & 0x0ffc00_0ffc00;
        return (fours & 0xf_ffff | fours >> 24 << 20, at + length as usize);
    }
    while shift < 64 {
        let chunk = bits.fixed(width);
        number |= (chunk & (more - 1)) << shift;
        if chunk < more {
            return (number, bits.at);
        }
        shift += width - 1;
    }
    (0, bytes.len() * 8 + 1)
}

#[cold]
#[inline(never)]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_over_many_numbers_agree_with_single_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut number = |_| match random.u8(..8) {
                0 => random.u64(..) >> random.u32(..64),
                1 => random.u64(..300),
                _ => random.u64(32..128),
            };
            let numbers: Vec<u64> = (0..40).map(&mut number).collect();
            let (start, count) = (random.usize(..8), random.usize(..=40));
            let (mut flags, mut ends) = (vec![true; start], vec![start]);
            for &number in &numbers {
                let chunks = number.max(1).ilog2() / 5 + 1;
                for chunk in 0..chunks {
                    flags.extend((0..5).map(|bit| number >> (5 * chunk) >> bit & 1 == 1).chain([chunk + 1 < chunks]));
                }
                ends.push(flags.len());
            }
            let byte = |flags: &[bool]| flags.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag));
            let bytes: Vec<u8> = flags.chunks(8).map(byte).collect();
            let [mut single, mut encoded, mut skipping, all] = [Bits { bytes: &bytes, at: start }; 4];
            let (mut text, mut expected) = (Text::default(), Text::default());
            for &number in &numbers[..count] {
                assert_eq!([single.variable(6), encoded.number(&Encoding::VARIABLE6)], [number; 2]);
                expected.push(number);
            }
            skipping.skip_variables(count);
            assert_eq!([single.at, encoded.at, skipping.at, all.characters(count, &mut text)], [ends[count]; 4]);
            assert_eq!((text.bytes, text.wide), (expected.bytes, expected.wide));
        }
    }
}
