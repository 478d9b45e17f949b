//! A value of one or two dwords as the selector passes it about.

use std::ops::Deref;

use wavelift_mir::{Operand, VReg};

/// The halves of a 64-bit value are independent: one may be a constant or an SGPR while the other is a VGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Val {
    parts: [Operand; 2],
    len: u8,
    /// Source modifiers, which only a float operand of a VALU instruction may have.
    pub neg: bool,
    pub abs: bool,
}

impl Val {
    pub const NONE: Val = Val { len: 0, ..Val::one(Operand::Undef) };
    pub const ZERO: Val = Val::imm(0);

    pub const fn one(part: Operand) -> Val {
        Val { parts: [part, Operand::Undef], len: 1, neg: false, abs: false }
    }

    pub const fn pair(lo: Val, hi: Val) -> Val {
        Val { parts: [lo.parts[0], hi.parts[0]], len: 2, neg: false, abs: false }
    }

    pub const fn imm(bits: u32) -> Val {
        Val::one(Operand::Imm(bits))
    }

    /// A constant of one or two dwords.
    pub const fn constant(bits: u64, dwords: usize) -> Val {
        let lo = Val::imm(bits as u32);
        if dwords == 1 { lo } else { Val::pair(lo, Val::imm((bits >> 32) as u32)) }
    }

    pub fn of(parts: &[Operand]) -> Val {
        match *parts {
            [] => Val::NONE,
            [only] => Val::one(only),
            [lo, hi] => Val::pair(Val::one(lo), Val::one(hi)),
            _ => unreachable!("a value of {} dwords is a list of operands", parts.len()),
        }
    }

    pub fn lo(self) -> Val {
        Val::one(self.parts[0])
    }

    pub fn hi(self) -> Val {
        Val::one(self.parts[1])
    }

    /// The dword that holds the sign.
    pub fn top(self) -> Val {
        Val::one(self.parts[self.len() - 1])
    }

    pub fn with_top(mut self, top: Val) -> Val {
        self.parts[self.len as usize - 1] = top.parts[0];
        self
    }

    pub fn as_const(self) -> Option<u64> {
        match *self {
            [Operand::Imm(bits)] => Some(bits.into()),
            [Operand::Imm(lo), Operand::Imm(hi)] => Some(u64::from(hi) << 32 | u64::from(lo)),
            _ => None,
        }
    }

    pub fn is_zero(self) -> bool {
        self.as_const() == Some(0)
    }

    /// Each dword replaced, with the modifiers kept.
    pub fn map(mut self, mut replace: impl FnMut(Operand) -> Operand) -> Val {
        for part in &mut self.parts[..self.len as usize] {
            *part = replace(*part);
        }
        self
    }

    /// The newest virtual register in the value.
    pub fn newest(self) -> Option<VReg> {
        self.iter().filter_map(|part| part.vreg()).max()
    }

    pub fn negated(self) -> Val {
        Val { neg: !self.neg, ..self }
    }

    pub fn has_modifiers(self) -> bool {
        self.neg || self.abs
    }
}

impl Deref for Val {
    type Target = [Operand];

    #[inline]
    fn deref(&self) -> &[Operand] {
        &self.parts[..self.len as usize]
    }
}
