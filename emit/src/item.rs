//! A real instruction with a summary, by which the passes skip most instructions without a look at their operands.

use std::ops::{BitOr, BitOrAssign, Deref, Range};

use wavelift_mc::{Inst, Modifiers, Opcode, Operand, Reg, op};
use wavelift_mir as mir;

use crate::kinds::Kind;
use crate::operands::any_overlap;

/// Registers folded into a word. Two sets whose footprints do not meet share no register.
///
/// Vectors, numbered scalars, VCC and EXEC each have bits of their own, so questions about those have exact answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Footprint(u64);

/// More than any register's number plus a tuple's length.
pub(crate) const REGISTER_ENDS: usize = 1024 + 256;

/// The numbers of a tuple, in a way that shows them to be below [`REGISTER_ENDS`].
pub(crate) fn numbers(first: Reg, count: u8) -> Range<usize> {
    let first = usize::from(first.0) % 1024;
    first..first + usize::from(count)
}

/// For each number, the bits of all registers below it, each toggled in turn. No tuple has one bit twice.
static BELOW: [u64; REGISTER_ENDS] = {
    let (mut table, mut number) = ([0; REGISTER_ENDS], 0);
    while number + 1 < REGISTER_ENDS {
        let reg = Reg(number as u16);
        let bit = match Reg(reg.0 & !1) {
            _ if reg.is_vector() => (reg.0 - Reg::vgpr(0).0) % 40,
            Reg::VCC => 60 + reg.0 % 2,
            Reg::EXEC => 62 + reg.0 % 2,
            _ => 40 + reg.0 % 20,
        };
        table[number + 1] = table[number] ^ 1 << bit;
        number += 1;
    }
    table
};

impl Footprint {
    pub const EMPTY: Footprint = Footprint(0);
    pub const VECTORS: Footprint = Footprint(!Footprint::SCALARS.0);
    pub const SCALARS: Footprint = Footprint(u64::MAX << 40);
    pub const EXEC: Footprint = Footprint(3 << 62);

    pub fn of_tuple(first: Reg, count: u8) -> Footprint {
        let numbers = numbers(first, count);
        Footprint(BELOW[numbers.start] ^ BELOW[numbers.end])
    }

    pub fn of(operands: &[Operand]) -> Footprint {
        operands.iter().fold(Footprint::EMPTY, |all, operand| match *operand {
            Operand::Reg(first, count) => all | Footprint::of_tuple(first, count),
            _ => all,
        })
    }

    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn within(self, other: Footprint) -> Footprint {
        Footprint(self.0 & other.0)
    }

    pub fn meets(self, other: Footprint) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Footprint {
    type Output = Footprint;

    fn bitor(self, other: Footprint) -> Footprint {
        Footprint(self.0 | other.0)
    }
}

impl BitOrAssign for Footprint {
    fn bitor_assign(&mut self, other: Footprint) {
        self.0 |= other.0;
    }
}

/// An instruction that goes just before another and changes only speed, with its immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Clause(u16),
    Delay(u16),
}

impl Hint {
    pub fn parts(self) -> (Opcode, u16) {
        match self {
            Hint::Clause(immediate) => (op::S_CLAUSE, immediate),
            Hint::Delay(immediate) => (op::S_DELAY_ALU, immediate),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Item {
    pub inst: Inst,
    pub hint: Option<Hint>,
    pub kind: Kind,
    pub reads: Footprint,
    pub writes: Footprint,
    /// As [`mir::Inst::position`].
    pub source: u32,
}

impl Item {
    pub fn new(inst: Inst) -> Item {
        let kind = Kind::of(inst.opcode);
        let kind = if inst.mods.is_empty() { kind } else { kind.modified(&inst.mods) };
        let (reads, writes) = (Footprint::of(&inst.src), Footprint::of(&inst.dst));
        Item { inst, hint: None, kind, reads, writes, source: mir::Inst::NO_POSITION }
    }

    /// An instruction with no operands yet.
    pub fn bare(opcode: Opcode, mods: Modifiers) -> Item {
        let (inst, none) = (Inst { mods, ..Inst::new(opcode) }, Footprint::EMPTY);
        Item { inst, hint: None, kind: Kind::of(opcode), reads: none, writes: none, source: mir::Inst::NO_POSITION }
    }

    /// An instruction that has only an immediate.
    pub fn control(opcode: Opcode, immediate: u16) -> Item {
        Item::bare(opcode, Modifiers { imm: immediate.into(), ..Modifiers::default() })
    }

    /// Whether it is of any of these kinds.
    pub fn is(&self, kinds: Kind) -> bool {
        self.kind.intersects(kinds)
    }

    pub fn touches(&self) -> Footprint {
        self.reads | self.writes
    }

    /// Whether `other` reads a result of this.
    pub fn feeds(&self, other: &Item) -> bool {
        self.writes.meets(other.reads) && any_overlap(&self.dst, &other.src)
    }

    pub fn writes_exec(&self) -> bool {
        self.is(Kind::WRITES_EXEC) || self.writes.meets(Footprint::EXEC)
    }
}

impl Deref for Item {
    type Target = Inst;

    fn deref(&self) -> &Inst {
        &self.inst
    }
}
