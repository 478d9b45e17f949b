//! Sets of registers and of lanes.

use std::ops::{BitAnd, BitOr, Sub};

use wavelift_mc::{Operand, Reg};

/// The most lanes that a wave has.
pub const LANES: usize = 64;

/// One vector register.
pub type Row = [u32; LANES];

/// Each lane's bit in its half of a mask. A look-up vectorises where a shift by the lane does not.
pub const LANE_BITS: Row = {
    let (mut bits, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        bits[lane] = 1 << (lane % 32);
        lane += 1;
    }
    bits
};

/// The lanes of a mask, lowest first.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A register's name in messages.
pub fn reg_name(reg: Reg) -> String {
    match reg {
        _ if reg.is_agpr() => format!("a{}", reg.index()),
        _ if reg.is_vector() => format!("v{}", reg.index()),
        _ if reg.is_sgpr() => format!("s{}", reg.index()),
        Reg(106 | 107) => "vcc".into(),
        Reg(126 | 127) => "exec".into(),
        Reg::M0 => "m0".into(),
        _ => "a special register".into(),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet {
    words: [u64; Reg::COUNT / 64],
    /// All the words or-ed together, which tells most sets apart at once.
    folded: u64,
}

impl RegSet {
    pub const EMPTY: RegSet = RegSet { words: [0; Reg::COUNT / 64], folded: 0 };
    pub const VCC: RegSet = RegSet::tuple(Reg::VCC, 2);
    pub const EXEC: RegSet = RegSet::tuple(Reg::EXEC, 2);

    pub const fn tuple(first: Reg, count: u8) -> RegSet {
        let mut set = RegSet::EMPTY;
        set.insert(first, count);
        set
    }

    const fn insert(&mut self, first: Reg, count: u8) {
        let mut reg = first.0 as usize;
        while reg < first.0 as usize + count as usize && reg < Reg::COUNT && first.0 != Reg::NULL.0 {
            self.words[reg / 64] |= 1 << (reg % 64);
            self.folded |= 1 << (reg % 64);
            reg += 1;
        }
    }

    pub fn of(operands: &[Operand]) -> RegSet {
        let mut set = RegSet::EMPTY;
        for &operand in operands {
            if let Operand::Reg(first, count) = operand {
                set.insert(first, count);
            }
        }
        set
    }

    pub fn is_empty(&self) -> bool {
        self.folded == 0
    }

    /// The set itself, or an empty one.
    pub fn when(self, condition: bool) -> RegSet {
        if condition { self } else { RegSet::EMPTY }
    }

    #[inline(always)]
    pub fn meets(&self, other: &RegSet) -> bool {
        self.folded & other.folded != 0 && self.has_any_of(other)
    }

    fn has_any_of(&self, other: &RegSet) -> bool {
        self.words.iter().zip(&other.words).fold(0, |common, (a, b)| common | a & b) != 0
    }

    /// The SGPRs, VCC, M0 and EXEC, a bit for each.
    pub fn scalar_bits(&self) -> u128 {
        u128::from(self.words[0]) | u128::from(self.words[1]) << 64
    }

    pub fn scalars(self) -> RegSet {
        self - self.vectors()
    }

    pub fn vectors(mut self) -> RegSet {
        self.words[..4].fill(0);
        RegSet::new(self.words)
    }

    pub fn iter(self) -> impl Iterator<Item = Reg> {
        self.words
            .into_iter()
            .enumerate()
            .flat_map(|(word, bits)| lanes_of(bits).map(move |bit| Reg((64 * word + bit) as u16)))
    }

    fn new(words: [u64; Reg::COUNT / 64]) -> RegSet {
        RegSet { words, folded: words.iter().fold(0, |folded, word| folded | word) }
    }

    fn combine(self, other: RegSet, words: impl Fn(u64, u64) -> u64) -> RegSet {
        RegSet::new(std::array::from_fn(|index| words(self.words[index], other.words[index])))
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    fn bitor(self, other: RegSet) -> RegSet {
        self.combine(other, u64::bitor)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        self.combine(other, u64::bitand)
    }
}

impl Sub for RegSet {
    type Output = RegSet;
    fn sub(self, other: RegSet) -> RegSet {
        self.combine(other, |a, b| a & !b)
    }
}
