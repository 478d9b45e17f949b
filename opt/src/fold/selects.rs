//! Rules for comparisons, selections, minima, maxima and `Freeze`.

use super::{Draft, Emitter};
use wavelift_ir::{Flags, IntCond, Op, Type, Value};

impl Emitter {
    pub(super) fn fold_compare(&mut self, cond: IntCond, &Draft { a, b, k, .. }: &Draft) -> Option<Value> {
        use IntCond::*;
        let (left, right) = (self.known[a], self.known[b]);
        let unsigned = match cond {
            _ if !left.is_non_negative() || !right.is_non_negative() => cond,
            SLt => ULt,
            SLe => ULe,
            SGt => UGt,
            SGe => UGe,
            _ => cond,
        };
        let outcome = match (unsigned, k) {
            _ if a == b => Some(matches!(cond, Eq | ULe | UGe | SLe | SGe)),
            (ULt | UGe, Some(0)) => Some(unsigned == UGe),
            (ULt | UGe | Eq | Ne, Some(k)) if left.max() < k => Some(matches!(unsigned, ULt | Ne)),
            (ULe | UGt, Some(k)) if left.max() <= k => Some(unsigned == ULe),
            (SLt | SLe | SGt | SGe, Some(_)) if left.is_non_negative() => Some(matches!(cond, SGt | SGe)),
            _ => None,
        };
        if let Some(outcome) = outcome {
            return Some(self.constant(Type::I1, outcome.into()));
        }
        if k.is_some()
            && let Some((condition, if_true, if_false)) = self.as_choice_of_constants(a)
        {
            let (if_true, if_false) = (self.constant(self.ty(a), if_true), self.constant(self.ty(a), if_false));
            let (if_true, if_false) = (self.icmp(cond, if_true, b), self.icmp(cond, if_false, b));
            return Some(self.select(Type::I1, condition, if_true, if_false));
        }
        let cond = match self.ty(a) {
            Type::I64 if left.leading_zeros() >= 32 && right.leading_zeros() >= 32 => unsigned,
            Type::I64 if left.sign_bits() > 32 && right.sign_bits() > 32 => cond,
            _ => return None,
        };
        let (a, b) = (self.low(a), self.low(b));
        Some(self.icmp(cond, a, b))
    }

    fn as_choice_of_constants(&self, value: Value) -> Option<(Value, u64, u64)> {
        match self.body.view(value) {
            (Op::Select, &[condition, x, y]) => Some((condition, self.body.as_const(x)?, self.body.as_const(y)?)),
            (Op::ZExt, &[condition]) if self.ty(condition) == Type::I1 => Some((condition, 1, 0)),
            (Op::SExt, &[condition]) if self.ty(condition) == Type::I1 => Some((condition, u64::MAX, 0)),
            _ => None,
        }
    }

    pub(super) fn fold_select(&mut self, &Draft { ty, a, b, c, .. }: &Draft) -> Option<Value> {
        use IntCond::*;
        match (self.body.view(a), self.body[b].op, self.body[c].op) {
            _ if b == c => Some(b),
            (_, Op::Param, _) if self.param_given(b, a, false) == Some(c) => Some(b),
            (_, _, Op::Param) if self.param_given(c, a, true) == Some(b) => Some(c),
            ((Op::Const(0), _), ..) | (_, Op::Undef, _) => Some(c),
            ((Op::Const(_), _), ..) | (_, _, Op::Undef) => Some(b),
            ((Op::Xor, &[x, k]), ..) if self.body.as_const(k) == Some(1) => Some(self.select(ty, x, c, b)),
            (_, Op::Select, _) if self.body.args(b)[0] == a => Some(self.select(ty, a, self.body.args(b)[1], c)),
            (_, _, Op::Select) if self.body.args(c)[0] == a => Some(self.select(ty, a, b, self.body.args(c)[2])),
            (_, Op::Const(1), _) if ty == Type::I1 => Some(self.binary(Op::Or, a, c)),
            (_, _, Op::Const(0)) if ty == Type::I1 => Some(self.binary(Op::And, a, b)),
            (_, Op::Const(_), _) if ty == Type::I1 => {
                let negated = self.binary(Op::Xor, a, 1);
                Some(self.binary(Op::And, negated, c))
            }
            (_, _, Op::Const(_)) if ty == Type::I1 => {
                let negated = self.binary(Op::Xor, a, 1);
                Some(self.binary(Op::Or, negated, b))
            }
            ((Op::ICmp(cond), &[x, y]), ..) if ty == Type::I32 && ((x, y) == (b, c) || (x, y) == (c, b)) => {
                let op = match if x == b { cond } else { cond.swapped() } {
                    Eq => return Some(c),
                    Ne => return Some(b),
                    ULt | ULe => Op::UMin,
                    UGt | UGe => Op::UMax,
                    SLt | SLe => Op::SMin,
                    SGt | SGe => Op::SMax,
                };
                Some(self.emit(op, ty, Flags::empty(), &[b, c]))
            }
            _ => None,
        }
    }

    pub(super) fn fold_freeze(&mut self, &Draft { ty, a, .. }: &Draft) -> Option<Value> {
        match self.body.view(a) {
            (Op::Undef, _) => Some(self.constant(ty, 0)),
            (Op::Freeze, _) => Some(a),
            // A branch is cheapest straight after its comparison.
            (Op::ICmp(cond), &[x, y]) => {
                let [x, y] = [x, y].map(|operand| self.unary(Op::Freeze, operand));
                Some(self.icmp(cond, x, y))
            }
            _ => None,
        }
    }

    pub(super) fn fold_extreme(&mut self, &Draft { op, a, b, k, .. }: &Draft) -> Option<Value> {
        let (left, right) = (self.known[a], self.known[b]);
        let is_unsigned = matches!(op, Op::UMin | Op::UMax) || left.is_non_negative() && right.is_non_negative();
        let (least, greatest) = match k {
            _ if a == b => (a, a),
            Some(0) if is_unsigned => (b, a),
            Some(k) if is_unsigned && left.max() <= k => (a, b),
            _ => return None,
        };
        Some(if matches!(op, Op::UMin | Op::SMin) { least } else { greatest })
    }
}
