//! Patterns for 32-bit integers and pointers.

use wavelift_ir::{Flags, Op, Type, Value};
use wavelift_mc::op::*;
use wavelift_mc::{ModifierFlags, Modifiers, Opcode};

use super::{MachineValue, Selection, are_scalar};
use crate::legalize::dot_opcode;

const ALL_ONES: u64 = u32::MAX as u64;

impl Selection<'_> {
    #[inline(always)]
    pub(super) fn int(&mut self, value: Value) -> Option<MachineValue> {
        let (op, args) = self.body.view(value);
        let whole_tree = match (op, args) {
            (Op::Or, &[a, b]) => self.permute(a, b),
            (Op::Add, &[a, b]) if self.has_byte_product => self.dot_of_bytes(a, b),
            _ => None,
        };
        if whole_tree.is_some() {
            self.state.fused.insert(value);
            return whole_tree;
        }
        if let &[a, b] = args
            && (is_commutative(op) || matches!(op, Op::Shl))
            && let Some(fused) = self.fuse(op, a, b).or_else(|| is_commutative(op).then(|| self.fuse(op, b, a))?)
        {
            self.state.fused.insert(value);
            return Some(fused);
        }
        Some(match (op, args) {
            (Op::Trunc, &[from]) => self.get(from).lo(),
            (Op::ZExt | Op::SExt, &[from]) if self.body.ty(from) == Type::I1 => self.widen_bool(op, from),
            (Op::ZExt, &[from]) => self.bitwise(Op::And, self.get(from), MachineValue::imm(0xffff)),
            (Op::And | Op::LShr | Op::AShr | Op::UBitField | Op::SBitField, _)
                if let Some(field) = self.field(value) =>
            {
                self.offer_field(value, field)
            }
            (Op::Mul, &[a, b]) => {
                self.has_byte_product |= self.byte_factors(value).is_some();
                self.multiply(a, b)
            }
            (Op::UMulHi | Op::SMulHi, &[a, b]) => self.multiply_high(a, b, op == Op::SMulHi),
            (Op::Clz | Op::Ctz, &[x]) => {
                let (scalar, vector) =
                    if op == Op::Clz { (S_FLBIT_I32_B32, V_FFBH_U32) } else { (S_FF1_I32_B32, V_FFBL_B32) };
                // The hardware gives -1 for zero.
                let count = self.alu(scalar, vector, &[self.get(x)]);
                let may_be_zero = !self.has_flag(value, Flags::NONZERO);
                if may_be_zero { self.alu(S_MIN_U32, V_MIN_U32, &[count, MachineValue::imm(32)]) } else { count }
            }
            (_, &[x]) => self.int_unary(op, self.get(x))?,
            (_, &[a, b]) => self.int_binary(op, self.get(a), self.get(b))?,
            (_, &[a, b, c]) => self.int_ternary(op, [self.get(a), self.get(b), self.get(c)])?,
            _ => return None,
        })
    }

    pub(super) fn widen_bool(&mut self, extension: Op, from: Value) -> MachineValue {
        self.choose_vals(from, MachineValue::imm(if extension == Op::ZExt { 1 } else { u32::MAX }), MachineValue::ZERO)
    }

    fn int_unary(&mut self, op: Op, x: MachineValue) -> Option<MachineValue> {
        let is_scalar = !x.is_vector();
        Some(match op {
            Op::Abs if is_scalar => self.salu(S_ABS_I32, &[x]),
            Op::Abs => {
                let negated = self.sub(MachineValue::ZERO, x);
                self.valu(V_MAX_I32, &[x, negated])
            }
            Op::Popcount if is_scalar => self.salu(S_BCNT1_I32_B32, &[x]),
            Op::Popcount => self.valu(V_BCNT_U32_B32, &[x, MachineValue::ZERO]),
            Op::BitReverse => self.alu(S_BREV_B32, V_BFREV_B32, &[x]),
            _ => return None,
        })
    }

    fn int_binary(&mut self, op: Op, a: MachineValue, b: MachineValue) -> Option<MachineValue> {
        let carryless = |with: Opcode, without: Opcode| if self.target.has(without) { without } else { with };
        Some(match op {
            Op::Add | Op::PtrAdd => self.add(a, b),
            Op::Sub => self.sub(a, b),
            Op::And | Op::Or | Op::Xor => self.bitwise(op, a, b),
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, a, b),
            Op::UMin => self.alu(S_MIN_U32, V_MIN_U32, &[a, b]),
            Op::UMax => self.alu(S_MAX_U32, V_MAX_U32, &[a, b]),
            Op::SMin => self.alu(S_MIN_I32, V_MIN_I32, &[a, b]),
            Op::SMax => self.alu(S_MAX_I32, V_MAX_I32, &[a, b]),
            Op::UAddSat => self.clamped(carryless(V_ADD_CO_U32, V_ADD_U32), &[a, b]),
            Op::USubSat => self.clamped(carryless(V_SUB_CO_U32, V_SUB_U32), &[a, b]),
            Op::SAddSat => self.clamped(V_ADD_I32, &[a, b]),
            Op::SSubSat => self.clamped(V_SUB_I32, &[a, b]),
            _ => return None,
        })
    }

    fn int_ternary(&mut self, op: Op, sources @ [a, b, c]: [MachineValue; 3]) -> Option<MachineValue> {
        Some(match op {
            Op::FunnelShr => self.funnel_shift(a, b, c),
            Op::BytePermute => self.valu(V_PERM_B32, &sources),
            Op::UBitField | Op::SBitField => self.bit_field(op == Op::SBitField, sources),
            _ => return None,
        })
    }

    pub(super) fn clamped(&mut self, opcode: Opcode, sources: &[MachineValue]) -> MachineValue {
        self.modified_valu(opcode, sources, Modifiers { flags: ModifierFlags::CLAMP, ..Modifiers::default() })
    }

    /// `And`, `Or` or `Xor`. Halves of 64-bit values are often constants that leave nothing to do.
    pub(super) fn bitwise(&mut self, op: Op, a: MachineValue, b: MachineValue) -> MachineValue {
        let (a, b) = if a.as_const().is_some() { (b, a) } else { (a, b) };
        match (op, b.as_const()) {
            (Op::And, Some(0)) | (Op::Or, Some(ALL_ONES)) => b,
            (Op::And, Some(ALL_ONES)) | (_, Some(0)) => a,
            (Op::Xor, Some(ALL_ONES)) => self.alu(S_NOT_B32, V_NOT_B32, &[a]),
            (Op::And, _) => self.alu(S_AND_B32, V_AND_B32, &[a, b]),
            (Op::Or, _) => self.alu(S_OR_B32, V_OR_B32, &[a, b]),
            _ => self.alu(S_XOR_B32, V_XOR_B32, &[a, b]),
        }
    }

    pub(super) fn shift(&mut self, op: Op, x: MachineValue, amount: MachineValue) -> MachineValue {
        let (scalar, vector) = match op {
            Op::Shl => (S_LSHL_B32, V_LSHLREV_B32),
            Op::LShr => (S_LSHR_B32, V_LSHRREV_B32),
            _ => (S_ASHR_I32, V_ASHRREV_I32),
        };
        match () {
            _ if x.is_zero() || amount.is_zero() => x,
            _ if are_scalar(&[x, amount]) => self.salu(scalar, &[x, amount]),
            _ => self.valu(vector, &[amount, x]),
        }
    }

    /// The low half of `high:low >> amount`.
    pub(super) fn funnel_shift(&mut self, high: MachineValue, low: MachineValue, amount: MachineValue) -> MachineValue {
        match amount.as_const().map(|amount| amount as u32 % 32) {
            Some(0) => low,
            Some(amount) if high.is_zero() || low.is_zero() || are_scalar(&[high, low]) => {
                let low = self.shift(Op::LShr, low, MachineValue::imm(amount));
                let high = self.shift(Op::Shl, high, MachineValue::imm(32 - amount));
                self.bitwise(Op::Or, low, high)
            }
            _ => self.valu(V_ALIGNBIT_B32, &[high, low, amount]),
        }
    }

    pub(super) fn bit_field(&mut self, signed: bool, [x, offset, width]: [MachineValue; 3]) -> MachineValue {
        let field =
            offset.as_const().zip(width.as_const()).map(|(offset, width)| (offset as u32 % 32, width as u32 % 32));
        match field {
            Some((0, width)) if !signed => self.bitwise(Op::And, x, MachineValue::imm((1 << width) - 1)),
            Some((offset, width)) if offset + width >= 32 => {
                self.shift(if signed { Op::AShr } else { Op::LShr }, x, MachineValue::imm(offset))
            }
            Some((0, 8)) if !x.is_vector() => self.salu(S_SEXT_I32_I8, &[x]),
            Some((0, 16)) if !x.is_vector() => self.salu(S_SEXT_I32_I16, &[x]),
            Some((offset, width)) if !x.is_vector() => {
                self.salu(if signed { S_BFE_I32 } else { S_BFE_U32 }, &[x, MachineValue::imm(width << 16 | offset)])
            }
            _ => self.valu(if signed { V_BFE_I32 } else { V_BFE_U32 }, &[x, offset, width]),
        }
    }

    /// Of an unsigned and a signed operation on 24-bit factors, the one that suits these, if either does.
    pub(super) fn for_24_bits(&self, a: Value, b: Value, unsigned: Opcode, signed: Opcode) -> Option<Opcode> {
        if self.unsigned_bits(a).max(self.unsigned_bits(b)) <= 24 {
            Some(unsigned)
        } else {
            (self.signed_bits(a).max(self.signed_bits(b)) <= 24).then_some(signed)
        }
    }

    fn multiply(&mut self, a: Value, b: Value) -> MachineValue {
        let sources = [self.get(a), self.get(b)];
        match self.for_24_bits(a, b, V_MUL_U32_U24, V_MUL_I32_I24) {
            Some(opcode) if !are_scalar(&sources) => self.valu(opcode, &sources),
            _ => self.multiply_low(sources[0], sources[1]),
        }
    }

    pub(super) fn multiply_low(&mut self, a: MachineValue, b: MachineValue) -> MachineValue {
        let (a, b) = if a.as_const().is_some() { (b, a) } else { (a, b) };
        match b.as_const().map(|factor| factor as u32) {
            Some(0) => b,
            Some(u32::MAX) => self.sub(MachineValue::ZERO, a),
            Some(factor) if factor.is_power_of_two() => self.shift(Op::Shl, a, MachineValue::imm(factor.ilog2())),
            // A full multiplication takes as long as four other instructions.
            Some(factor) if (factor - 1).is_power_of_two() && a.is_vector() && self.target.has(V_LSHL_ADD_U32) => {
                self.valu(V_LSHL_ADD_U32, &[a, MachineValue::imm(factor.ilog2()), a])
            }
            _ => self.alu(S_MUL_I32, V_MUL_LO_U32, &[a, b]),
        }
    }

    /// Bits 32 to 63 of the product of the low dwords.
    pub(super) fn multiply_high(&mut self, a: Value, b: Value, signed: bool) -> MachineValue {
        let sources = [self.get(a).lo(), self.get(b).lo()];
        let (scalar, vector) = if signed { (S_MUL_HI_I32, V_MUL_HI_I32) } else { (S_MUL_HI_U32, V_MUL_HI_U32) };
        match self.for_24_bits(a, b, V_MUL_HI_U32_U24, V_MUL_HI_I32_I24) {
            _ if are_scalar(&sources) && self.target.has(scalar) => self.salu(scalar, &sources),
            Some(opcode) if signed || opcode == V_MUL_HI_U32_U24 => self.valu(opcode, &sources),
            _ => self.valu(vector, &sources),
        }
    }

    /// One instruction for `op(inner, other)` and the instruction that makes `inner`.
    #[inline(always)]
    fn fuse(&mut self, op: Op, inner: Value, other: Value) -> Option<MachineValue> {
        match self.foldable(inner) {
            (Op::Popcount | Op::ZExt, _) => self.fuse_unary(op, inner, other),
            (Op::Extract, _) => None,
            (Op::Dot(dot), &[x, y, sum]) if op == Op::Add && !dot.clamp && self.body.as_const(sum) == Some(0) => {
                let opcode = dot_opcode(dot, self.body.ty(x), Type::I32, self.target)?;
                Some(self.dot_instruction(opcode, dot, [self.get(x), self.get(y)], self.get(other)))
            }
            (inner_op, &[x, y]) => self.fuse_binary(op, inner_op, inner, [x, y, other]),
            _ => None,
        }
    }

    fn fuse_binary(&mut self, op: Op, inner_op: Op, inner: Value, [x, y, other]: [Value; 3]) -> Option<MachineValue> {
        if self.body.ty(x) != self.body.ty(inner) {
            return None;
        }
        let sources @ [a, b, c] = [self.get(x), self.get(y), self.get(other)];
        let is_not = matches!(inner_op, Op::Xor) && b.as_const() == Some(ALL_ONES);
        if are_scalar(&[a, b]) {
            return match (op, inner_op, b.as_const()) {
                _ if c.is_vector() => None,
                (Op::And | Op::Or, ..) if is_not => {
                    Some(self.salu(if op == Op::And { S_ANDN2_B32 } else { S_ORN2_B32 }, &[c, a]))
                }
                (Op::And, Op::LShr, Some(_)) => Some(self.bit_field(false, [a, b, mask_width(c)?])),
                (Op::Add | Op::PtrAdd, Op::Shl, Some(amount @ 1..=4)) if self.target.has(S_LSHL1_ADD_U32) => {
                    let opcodes = [S_LSHL1_ADD_U32, S_LSHL2_ADD_U32, S_LSHL3_ADD_U32, S_LSHL4_ADD_U32];
                    Some(self.salu(opcodes[amount as usize - 1], &[a, c]))
                }
                _ => None,
            };
        }
        // An instruction that has taken in a third operand already is not worth undoing.
        if self.state.fused.contains(inner) && !matches!((op, inner_op), (Op::Xor | Op::Or, Op::And)) {
            return None;
        }
        let op = if let Op::PtrAdd = op { Op::Add } else { op };
        match (op, inner_op) {
            (Op::Add, _) if c.is_zero() => None,
            (Op::Add, Op::Mul) => self.try_valu(self.for_24_bits(x, y, V_MAD_U32_U24, V_MAD_I32_I24)?, sources),
            (Op::Add, Op::Add | Op::PtrAdd) => self.try_valu(V_ADD3_U32, sources),
            (Op::Add, Op::Shl) => self.try_valu(V_LSHL_ADD_U32, sources).or_else(|| {
                let factor = b.as_const().filter(|&amount| amount < 24 && self.unsigned_bits(x) <= 24)?;
                self.try_valu(V_MAD_U32_U24, [a, MachineValue::imm(1 << factor), c])
            }),
            (Op::Add, Op::Xor) => self.try_valu(V_XAD_U32, sources),
            (Op::Shl, Op::Add) => self.try_valu(V_ADD_LSHL_U32, sources),
            (Op::And, Op::LShr) => self.try_valu(V_BFE_U32, [a, b, mask_width(c)?]),
            // The mask must leave no copy of the sign.
            (Op::And, Op::AShr) if self.known(y).max().saturating_add(self.unsigned_bits(other).into()) <= 32 => {
                self.try_valu(V_BFE_U32, [a, b, mask_width(c)?])
            }
            (Op::And, Op::Xor) if is_not => self.try_valu(V_BFI_B32, [a, MachineValue::ZERO, c]),
            (Op::Or | Op::Xor, Op::And) => self.bit_select(op, [x, y], other).or_else(|| match op {
                _ if self.state.fused.contains(inner) => None,
                Op::Or => self.try_valu(V_AND_OR_B32, sources),
                _ => self.truth_table(op, inner_op, sources),
            }),
            (Op::Or, Op::Or) => self.try_valu(V_OR3_B32, sources),
            (Op::Or, Op::Shl) => self.load_high_half(inner, other).or_else(|| self.try_valu(V_LSHL_OR_B32, sources)),
            (Op::Xor, Op::Xor) if self.target.has(V_XOR3_B32) => self.try_valu(V_XOR3_B32, sources),
            (Op::And | Op::Or | Op::Xor, Op::And | Op::Or | Op::Xor) => self.truth_table(op, inner_op, sources),
            (Op::UMin, Op::UMin) => self.try_valu(V_MIN3_U32, sources),
            (Op::UMax, Op::UMax) => self.try_valu(V_MAX3_U32, sources),
            (Op::SMin, Op::SMin) => self.try_valu(V_MIN3_I32, sources),
            (Op::SMax, Op::SMax) => self.try_valu(V_MAX3_I32, sources),
            (Op::UMin, Op::UMax) | (Op::UMax, Op::UMin) | (Op::SMin, Op::SMax) | (Op::SMax, Op::SMin) => {
                let signed = matches!(op, Op::SMin | Op::SMax);
                let opcode = if signed { V_MED3_I32 } else { V_MED3_U32 };
                // `max(min(p, q), min(max(p, q), r))`, or the same with the two operations exchanged.
                if let (other_op, &[p, q]) = self.view(other)
                    && other_op == inner_op
                    && let Some(side) =
                        [x, y].iter().position(|&it| [(op, &[p, q][..]), (op, &[q, p])].contains(&self.view(it)))
                {
                    return self.try_valu(opcode, [self.get(p), self.get(q), [b, a][side]]);
                }
                let number =
                    |val: MachineValue| val.as_const().map(|it| if signed { i64::from(it as i32) } else { it as i64 });
                let (low, high) = if matches!(op, Op::UMin | Op::SMin) { (b, c) } else { (c, b) };
                (number(low)? <= number(high)?).then(|| self.median(opcode, sources))?
            }
            _ => None,
        }
    }

    /// A median with constant bounds. In a loop it pays to move them to registers, which happens outside.
    pub(super) fn median(&mut self, opcode: Opcode, sources: [MachineValue; 3]) -> Option<MachineValue> {
        if self.is_in_loop() { Some(self.valu(opcode, &sources)) } else { self.try_valu(opcode, sources) }
    }

    /// `v_bitop3` for `outer(inner(a, b), c)`. Its table is that expression of the three columns of inputs.
    fn truth_table(&mut self, outer: Op, inner: Op, sources: [MachineValue; 3]) -> Option<MachineValue> {
        let apply = |op, a: i32, b: i32| match op {
            Op::And => a & b,
            Op::Or => a | b,
            _ => a ^ b,
        };
        let result = self.try_valu(V_BITOP3_B32, sources)?;
        self.last().mods.imm = apply(outer, apply(inner, 0xf0, 0xcc), 0xaa);
        Some(result)
    }

    fn fuse_unary(&mut self, op: Op, inner: Value, other: Value) -> Option<MachineValue> {
        let sum = self.get(other);
        match (op, self.foldable(inner)) {
            (Op::Add, (Op::Popcount, &[x])) if self.get(x).is_vector() => {
                Some(self.valu(V_BCNT_U32_B32, &[self.get(x), sum]))
            }
            (Op::Add, _) => self.add_carry(other, inner),
            _ => None,
        }
    }

    /// `v_bfi` for `(mask & a) | (~mask & b)`, with either `|` or `^`, and for `(mask & (a ^ b)) ^ b`.
    fn bit_select(&mut self, op: Op, [x, y]: [Value; 2], other: Value) -> Option<MachineValue> {
        let is_inverse = |of: Value, value: Value| match (self.view(value), self.body.as_const(of)) {
            ((Op::Xor, &[inner, ones]), _) => inner == of && self.body.as_const(ones) == Some(ALL_ONES),
            ((Op::Const(bits), _), Some(of)) => bits ^ of == ALL_ONES,
            _ => false,
        };
        let (mask, a, b) =
            [(x, y), (y, x)].into_iter().find_map(|(mask, masked)| match (self.view(masked), self.view(other)) {
                ((Op::Xor, &[p, q]), _) if op == Op::Xor && (p == other || q == other) => {
                    Some((mask, if p == other { q } else { p }, other))
                }
                (_, (Op::And, &[p, q])) if is_inverse(mask, p) => Some((mask, masked, q)),
                (_, (Op::And, &[p, q])) if is_inverse(mask, q) => Some((mask, masked, p)),
                _ => None,
            })?;
        self.try_valu(V_BFI_B32, [self.get(mask), self.get(a), self.get(b)])
    }
}

fn is_commutative(op: Op) -> bool {
    matches!(op, Op::Add | Op::PtrAdd | Op::And | Op::Or | Op::Xor | Op::UMin | Op::UMax | Op::SMin | Op::SMax)
}

/// The number of ones in a constant that has only low ones, and not all.
fn mask_width(mask: MachineValue) -> Option<MachineValue> {
    mask.as_const()
        .filter(|&bits| (bits + 1).is_power_of_two() && bits != ALL_ONES)
        .map(|it| MachineValue::imm(it.count_ones()))
}
