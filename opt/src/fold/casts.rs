//! Rules for conversions between integers, bit casts and vectors.

use smallvec::SmallVec;

use super::{Draft, Emitter};
use wavelift_ir::eval::mask;
use wavelift_ir::{Flags, Op, Type, Value};

/// A truncation may move into both operands of an operation, so it stops earlier than other rules.
const TRUNCATION_DEPTH: u32 = 5;

impl Emitter {
    /// The halves that a 64-bit scalar was joined from.
    pub(super) fn as_joined(&self, value: Value) -> Option<(Value, Value)> {
        let (Op::Bitcast, &[vector]) = self.body.view(value) else { return None };
        match self.body.view(vector) {
            (Op::Vector, &[low, high]) if self.ty(low) == Type::I32 => Some((low, high)),
            _ => None,
        }
    }

    /// The 64-bit scalar that a `<2 x i32>` holds the halves of.
    pub(super) fn as_halves(&self, vector: Value) -> Option<Value> {
        match self.body.view(vector) {
            (Op::Bitcast, &[whole]) if self.ty(vector) == Type::I32.by(2) && !self.ty(whole).is_vector() => Some(whole),
            _ => None,
        }
    }

    pub(super) fn fold_trunc(&mut self, &Draft { ty, a, .. }: &Draft) -> Option<Value> {
        let simpler = self.demand(a, mask(ty.bits()));
        if simpler != a {
            return Some(self.convert(Op::Trunc, ty, simpler));
        }
        let is_free = |value: Value| matches!(self.body[value].op, Op::Const(_) | Op::ZExt | Op::SExt);
        let is_carried_half = |value: Value| match self.body.view(value) {
            (Op::ZExt, &[half]) if let (Op::Extract, &[halves, _]) = self.body.view(half) => {
                self.as_halves(halves).is_some_and(|whole| matches!(self.body[whole].op, Op::Add | Op::Mul))
            }
            _ => false,
        };
        match self.body.view(a) {
            (Op::Undef, _) => Some(self.undef(ty)),
            (Op::ZExt | Op::SExt, &[x]) if self.ty(x) == ty => Some(x),
            _ if ty != Type::I32 || self.ty(a) != Type::I64 => None,
            (op @ (Op::ZExt | Op::SExt), &[x]) if self.ty(x).bits() < 32 => Some(self.convert(op, ty, x)),
            (Op::Bitcast, &[x]) if self.ty(x) == Type::I32.by(2) => Some(self.extract(x, 0)),
            (Op::LShr | Op::AShr, &[x, amount])
                if let Some((amount @ ..32, (low, high))) = self.body.as_const(amount).zip(self.as_joined(x)) =>
            {
                Some(self.ternary(Op::FunnelShr, high, low, amount))
            }
            (op, &[x, y]) if self.depth <= TRUNCATION_DEPTH => {
                let is_worth_it = match op {
                    Op::Mul => true,
                    Op::Shl => self.known[y].max() < 32,
                    // The high half of a step of a long multiplication is needed too, and one instruction gives both.
                    Op::Add if is_carried_half(x) || is_carried_half(y) => false,
                    Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor => is_free(x) || is_free(y),
                    _ => false,
                };
                is_worth_it.then(|| {
                    let (x, y) = (self.low(x), self.low(y));
                    self.flagged(op, self.body[a].flags & Flags::DISJOINT, x, y)
                })
            }
            _ => None,
        }
    }

    pub(super) fn fold_extension(&mut self, &Draft { op, ty, a, .. }: &Draft) -> Option<Value> {
        let bits = self.ty(a).bits();
        match self.body.view(a) {
            (Op::Undef, _) => Some(self.constant(ty, 0)),
            _ if op == Op::SExt && self.known[a].is_non_negative() => Some(self.convert(Op::ZExt, ty, a)),
            (Op::Trunc, &[x]) if ty == Type::I32 && self.ty(x) == ty => {
                Some(self.ternary(if op == Op::ZExt { Op::UBitField } else { Op::SBitField }, x, 0, bits))
            }
            _ => None,
        }
    }

    pub(super) fn fold_bitcast(&mut self, ty: Type, a: Value) -> Option<Value> {
        match self.body.view(a) {
            _ if self.ty(a) == ty => Some(a),
            (Op::Undef, _) => Some(self.undef(ty)),
            (Op::Bitcast, &[x]) => Some(self.bitcast(ty, x)),
            (Op::Vector, &[low, high]) if !ty.is_vector() && self.ty(low) == Type::I32 => {
                let whole = match (self.body.view(low), self.body.view(high)) {
                    ((Op::Const(low), _), (Op::Const(high), _)) => self.constant(Type::I64, high << 32 | low),
                    (_, (Op::Const(0), _)) => self.convert(Op::ZExt, Type::I64, low),
                    ((Op::Trunc, &[whole]), (Op::Extract, &[halves, lane])) if self.body.as_const(lane) == Some(1) => {
                        let source = self.as_halves(halves)?;
                        (source == whole || self.body.view(whole) == (Op::Bitcast, &[source])).then_some(source)?
                    }
                    _ => return None,
                };
                Some(self.bitcast(ty, whole))
            }
            _ => None,
        }
    }

    /// The rules for an instruction that makes or reads a vector.
    pub(super) fn fold_vector(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Bitcast, &[a]) => self.fold_bitcast(ty, a),
            (Op::Extract, &[vector, lane]) => self.fold_extract(vector, self.body.as_const(lane)?),
            (Op::Insert, &[vector, value, lane]) => {
                let mut lanes: SmallVec<[Value; 16]> = match self.body.view(vector) {
                    (Op::Vector, lanes) => lanes.into(),
                    (Op::Undef, _) => SmallVec::from_elem(self.undef(ty.lane()), ty.lanes.into()),
                    _ => return None,
                };
                *lanes.get_mut(self.body.as_const(lane)? as usize)? = value;
                Some(self.vector(&lanes))
            }
            (Op::Vector, _) => {
                let (_, whole, _) = self.with_const(args[0])?;
                let is_in_place = |(&lane, index)| self.with_const(lane) == Some((Op::Extract, whole, index));
                (self.ty(whole) == ty && args.iter().zip(0..).all(is_in_place)).then_some(whole)
            }
            _ => None,
        }
    }

    fn fold_extract(&mut self, vector: Value, lane: u64) -> Option<Value> {
        match self.body.view(vector) {
            (Op::Vector, lanes) => return lanes.get(lane as usize).copied(),
            (Op::Undef, _) => return Some(self.undef(self.ty(vector).lane())),
            (Op::Insert, &[_, value, index]) if self.body.as_const(index) == Some(lane) => return Some(value),
            _ => {}
        }
        let whole = self.as_halves(vector)?;
        match self.body.view(whole) {
            _ if lane == 0 => Some(self.low(whole)),
            (Op::Const(bits), _) => Some(self.constant(Type::I32, bits >> 32)),
            _ if self.known[whole].leading_zeros() >= 32 => Some(self.constant(Type::I32, 0)),
            (Op::SExt, &[x]) if self.ty(x) == Type::I32 => Some(self.binary(Op::AShr, x, 31)),
            _ => None,
        }
    }
}
