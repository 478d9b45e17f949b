//! Comparisons, logic and choices. An `i1` is a lane mask; one from the scalar unit is all ones or all zeros.

use wavelift_ir::{Exit, FloatCond, IntCond, Op, Type, Value};
use wavelift_mc::Opcode;
use wavelift_mc::op::{self, *};
use wavelift_mc::target::Work;
use wavelift_mir::Class;

use super::control::Lanes;
use super::{MachineValue, Selection, are_scalar};
use crate::divergence::Uniformity;

/// By [`IntCond`]: scalar, vector and 64-bit vector.
const INT_COMPARES: [[Opcode; 3]; 10] = [
    [S_CMP_EQ_U32, V_CMP_EQ_U32, V_CMP_EQ_U64],
    [S_CMP_LG_U32, V_CMP_NE_U32, V_CMP_NE_U64],
    [S_CMP_LT_U32, V_CMP_LT_U32, V_CMP_LT_U64],
    [S_CMP_LE_U32, V_CMP_LE_U32, V_CMP_LE_U64],
    [S_CMP_GT_U32, V_CMP_GT_U32, V_CMP_GT_U64],
    [S_CMP_GE_U32, V_CMP_GE_U32, V_CMP_GE_U64],
    [S_CMP_LT_I32, V_CMP_LT_I32, V_CMP_LT_I64],
    [S_CMP_LE_I32, V_CMP_LE_I32, V_CMP_LE_I64],
    [S_CMP_GT_I32, V_CMP_GT_I32, V_CMP_GT_I64],
    [S_CMP_GE_I32, V_CMP_GE_I32, V_CMP_GE_I64],
];

/// By the bits of a [`FloatCond`] that is neither always nor never true, less one.
const FLOAT_COMPARES: [[Opcode; 3]; 14] = [
    [V_CMP_LT_F16, V_CMP_LT_F32, V_CMP_LT_F64],
    [V_CMP_EQ_F16, V_CMP_EQ_F32, V_CMP_EQ_F64],
    [V_CMP_LE_F16, V_CMP_LE_F32, V_CMP_LE_F64],
    [V_CMP_GT_F16, V_CMP_GT_F32, V_CMP_GT_F64],
    [V_CMP_LG_F16, V_CMP_LG_F32, V_CMP_LG_F64],
    [V_CMP_GE_F16, V_CMP_GE_F32, V_CMP_GE_F64],
    [V_CMP_O_F16, V_CMP_O_F32, V_CMP_O_F64],
    [V_CMP_U_F16, V_CMP_U_F32, V_CMP_U_F64],
    [V_CMP_NGE_F16, V_CMP_NGE_F32, V_CMP_NGE_F64],
    [V_CMP_NLG_F16, V_CMP_NLG_F32, V_CMP_NLG_F64],
    [V_CMP_NGT_F16, V_CMP_NGT_F32, V_CMP_NGT_F64],
    [V_CMP_NLE_F16, V_CMP_NLE_F32, V_CMP_NLE_F64],
    [V_CMP_NEQ_F16, V_CMP_NEQ_F32, V_CMP_NEQ_F64],
    [V_CMP_NLT_F16, V_CMP_NLT_F32, V_CMP_NLT_F64],
];

impl Selection<'_> {
    pub(super) fn is_scalar_bool(&self, value: Value) -> bool {
        !self.analyses.divergence.values[value].contains(Uniformity::VECTOR) && !self.has_escaped(value)
    }

    pub(super) fn constant_mask(&self, holds: bool) -> MachineValue {
        MachineValue::constant(if holds { u64::MAX } else { 0 }, self.mask_dwords())
    }

    /// An `i1` as a lane mask.
    pub(super) fn mask(&mut self, value: Value) -> MachineValue {
        match self.body[value].op {
            Op::Const(bits) => self.constant_mask(bits != 0),
            Op::Undef => self.constant_mask(false),
            _ if self.has_escaped(value) => self.valu(V_CMP_NE_U32, &[MachineValue::ZERO, self.get(value)]),
            _ if self.is_left_to_branch(value) => self.compare(value, true),
            _ => self.get(value),
        }
    }

    /// An `i1` as 0 or 1 in a VGPR.
    pub(super) fn mask_to_lanes(&mut self, value: Value) -> MachineValue {
        match self.mask(value) {
            mask if mask.as_const().is_some() => {
                self.move_all(Class::Vector, MachineValue::imm(u32::from(!mask.is_zero())))
            }
            mask => self.valu(V_CNDMASK_B32, &[MachineValue::ZERO, MachineValue::imm(1), mask]),
        }
    }

    /// The lanes in which an `i1` has the value `holds`.
    pub(super) fn lanes_where(&mut self, value: Value, holds: bool) -> Lanes {
        let (mask, inverted) = match self.view(value) {
            (Op::Xor, &[inner, one]) if self.body.as_const(one) == Some(1) => (self.mask(inner), holds),
            _ if self.is_left_to_branch(value) => (self.compare(value, holds), false),
            _ => (self.mask(value), !holds),
        };
        Lanes { mask: self.in_sgprs(mask), inverted }
    }

    /// Whether a comparison only decides the current block's branch, which then selects it, inverted if need be.
    fn is_left_to_branch(&self, value: Value) -> bool {
        matches!(self.body[self.block].exit, Exit::Branch(condition) if condition == value)
            && matches!(self.foldable(value).0, Op::ICmp(_) | Op::FCmp(_))
    }

    /// The mask of an instruction that gives an `i1`, unless that is left to the branch.
    pub(super) fn boolean(&mut self, value: Value) -> Option<MachineValue> {
        let is_true = |value| self.body.as_const(value) == Some(1);
        Some(match self.body.view(value) {
            (Op::ICmp(_) | Op::FCmp(_), _) if self.is_left_to_branch(value) => return None,
            (Op::ICmp(_), _) if let Some(carry) = self.carry_out(value) => carry,
            (Op::ICmp(_) | Op::FCmp(_), _) => self.compare(value, true),
            (Op::FClass, &[x, classes]) => {
                let opcode = self.by_float_type(x, [V_CMP_CLASS_F16, V_CMP_CLASS_F32, V_CMP_CLASS_F64]);
                self.valu(opcode, &[self.float_source(x), self.get(classes)])
            }
            (Op::Xor, &[a, b]) if is_true(b) => {
                let a = self.mask(a);
                self.salu(self.for_mask(S_NOT_B32, S_NOT_B64), &[a])
            }
            (Op::Xor, &[a, b]) => self.logic(a, b, [S_XOR_B32, S_XOR_B64], [S_XNOR_B32, S_XNOR_B64]),
            (Op::And, &[a, b]) => self.logic(a, b, [S_AND_B32, S_AND_B64], [S_ANDN2_B32, S_ANDN2_B64]),
            (Op::Or, &[a, b]) => self.logic(a, b, [S_OR_B32, S_OR_B64], [S_ORN2_B32, S_ORN2_B64]),
            (Op::Select, &[condition, a, b]) => self.choose_mask(condition, a, b),
            (op, _) => unreachable!("legal IR has no {op:?} that gives an i1"),
        })
    }

    /// A logical operation, or its twin that inverts the second operand.
    fn logic(&mut self, a: Value, b: Value, direct: [Opcode; 2], inverting: [Opcode; 2]) -> MachineValue {
        let inverse_of = |value| match self.view(value) {
            (Op::Xor, &[inner, one]) if self.body.as_const(one) == Some(1) => Some(inner),
            _ => None,
        };
        let ([wave32, wave64], a, b) = match (inverse_of(a), inverse_of(b)) {
            (_, Some(inner)) => (inverting, a, inner),
            (Some(inner), _) => (inverting, b, inner),
            _ => (direct, a, b),
        };
        let sources = [self.mask(a), self.mask(b)];
        self.salu(self.for_mask(wave32, wave64), &sources)
    }

    fn choose_mask(&mut self, condition: Value, a: Value, b: Value) -> MachineValue {
        let (a, b) = (self.mask(a), self.mask(b));
        if self.is_scalar_bool(condition) {
            self.set_scc(condition);
            return self.salu(self.for_mask(S_CSELECT_B32, S_CSELECT_B64), &[a, b]);
        }
        let mask = self.mask(condition);
        let chosen = self.salu(self.for_mask(S_AND_B32, S_AND_B64), &[a, mask]);
        let other = self.salu(self.for_mask(S_ANDN2_B32, S_ANDN2_B64), &[b, mask]);
        self.salu(self.for_mask(S_OR_B32, S_OR_B64), &[chosen, other])
    }

    /// The mask of the lanes where a comparison has the value `holds`.
    fn compare(&mut self, value: Value, holds: bool) -> MachineValue {
        match self.body.view(value) {
            (Op::ICmp(_), _) if self.is_scalar_bool(value) => {
                self.set_scc(value);
                let sources = [self.constant_mask(holds), self.constant_mask(!holds)];
                self.salu(self.for_mask(S_CSELECT_B32, S_CSELECT_B64), &sources)
            }
            (Op::ICmp(cond), &[a, b]) => {
                let (cond, a, b) = (if holds { cond } else { cond.negated() }, self.get(a), self.get(b));
                self.vector_compare(value, INT_COMPARES[cond as usize][a.len()], [a, b])
            }
            (Op::FCmp(cond), &[a, b]) => match if holds { cond } else { !cond } {
                cond if cond.is_empty() || cond == FloatCond::all() => self.constant_mask(!cond.is_empty()),
                cond => {
                    let opcode = self.by_float_type(a, FLOAT_COMPARES[cond.bits() as usize - 1]);
                    self.vector_compare(value, opcode, [self.float_source(a), self.float_source(b)])
                }
            },
            (op, _) => unreachable!("{op:?} is no comparison"),
        }
    }

    /// Before gfx10, a comparison with a literal can only write VCC, so it cannot overlap with another. The literal goes
    /// to an SGPR if the mask has several uses, or takes long enough to arrive that other work should come between.
    fn vector_compare(&mut self, value: Value, opcode: Opcode, mut sources: [MachineValue; 2]) -> MachineValue {
        if !self.target.allows_vop3_literal()
            && sources[0].is_vector()
            && sources[1].as_const().is_some_and(|bits| !self.is_inline(opcode, 1, bits))
            && (self.input.uses[value] > 1 || self.target.latencies().of(Work::Mask) > 1)
        {
            sources[1] = self.in_sgprs(sources[1]);
        }
        self.valu(opcode, &sources)
    }

    /// Puts an `i1` of the scalar unit in SCC. Comparing again is as quick as testing a mask, and needs none.
    pub(super) fn set_scc(&mut self, value: Value) {
        if self.scc == Some(value) {
            return;
        }
        match self.body.view(value) {
            (Op::ICmp(cond), &[a, b]) => self.scalar_compare(cond, self.get(a), self.get(b)),
            _ => {
                let mask = self.mask(value).lo();
                self.salu(S_CMP_LG_U32, &[mask, MachineValue::ZERO]);
            }
        }
        self.scc = Some(value);
    }

    fn scalar_compare(&mut self, cond: IntCond, a: MachineValue, b: MachineValue) {
        match cond {
            _ if !a.is_pair() => drop(self.salu(INT_COMPARES[cond as usize][0], &[a, b])),
            IntCond::Eq | IntCond::Ne if self.target.has(S_CMP_EQ_U64) => {
                self.salu(if cond == IntCond::Eq { S_CMP_EQ_U64 } else { S_CMP_LG_U64 }, &[a, b]);
            }
            IntCond::Ne => drop(self.salu(S_XOR_B64, &[a, b])),
            // The borrow of a subtraction says "less".
            IntCond::ULt => {
                self.salu(S_SUB_U32, &[a.lo(), b.lo()]);
                self.salu(S_SUBB_U32, &[a.hi(), b.hi()]);
            }
            IntCond::UGt => self.scalar_compare(IntCond::ULt, b, a),
            IntCond::Eq | IntCond::ULe | IntCond::UGe => {
                self.scalar_compare(cond.negated(), a, b);
                let opposite = self.salu(S_CSELECT_B32, &[MachineValue::imm(1), MachineValue::ZERO]);
                self.salu(S_CMP_EQ_U32, &[opposite, MachineValue::ZERO]);
            }
            _ => unreachable!("signed 64-bit comparisons are left to the vector unit"),
        }
    }

    /// A mask without the lanes that are off. SCC says whether any is left.
    pub(super) fn active_part(&mut self, mask: MachineValue) -> MachineValue {
        self.salu(self.for_mask(S_AND_B32, S_AND_B64), &[mask, self.exec()])
    }

    /// `condition ? a : b`.
    pub(super) fn choose(&mut self, condition: Value, a: Value, b: Value) -> MachineValue {
        if self.body.ty(a) == Type::F32 && !self.is_scalar_bool(condition) {
            return self.choose_vals(condition, self.float_source(a), self.float_source(b));
        }
        self.choose_vals(condition, self.get(a), self.get(b))
    }

    pub(super) fn choose_vals(&mut self, condition: Value, a: MachineValue, b: MachineValue) -> MachineValue {
        if a == b && !a.has_modifiers() {
            return a;
        }
        if a.is_pair() {
            return MachineValue::pair(
                self.choose_vals(condition, a.lo(), b.lo()),
                self.choose_vals(condition, a.hi(), b.hi()),
            );
        }
        if self.is_scalar_bool(condition) && are_scalar(&[a, b]) {
            self.set_scc(condition);
            return self.salu(op::S_CSELECT_B32, &[a, b]);
        }
        let Lanes { mask, inverted } = self.lanes_where(condition, true);
        self.valu(V_CNDMASK_B32, &if inverted { [a, b, mask] } else { [b, a, mask] })
    }
}
