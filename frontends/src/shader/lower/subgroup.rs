//! Subgroup operations. A subgroup is a wave, whose size is left to the target.

use spirv::BuiltIn;
use wavelift_ir::eval::from_f64;
use wavelift_ir::{Builtin, FloatCond, IntCond, Op, ReduceOp, Reduction, Span, Type, Value, WaveOp};

use super::{Lowering, Result};

/// A set of invocations, with a bit for each.
const BALLOT: Type = Type::I32.by(4);

/// Whose value an invocation takes, given an `i32`.
#[derive(Clone, Copy)]
pub enum Source {
    /// The invocation of that number, which is the same for all.
    Broadcast,
    /// The same, though each may name another.
    Shuffle,
    /// The one whose number differs in those bits.
    Xor,
    /// The one that is so many below, or above.
    Up,
    Down,
    /// The invocation of that number in its own quad.
    Quad,
    /// The one that is so many above, wrapping round within a cluster of this size.
    Rotate(u8),
}

/// The type of a built-in value, if it is one of subgroups.
pub(super) fn input_type(builtin: BuiltIn) -> Option<Type> {
    use BuiltIn::*;
    match builtin {
        SubgroupSize | SubgroupLocalInvocationId | SubgroupId | NumSubgroups => Some(Type::I32),
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => Some(BALLOT),
        _ => None,
    }
}

impl Lowering {
    /// A built-in value that [`input_type`] knows, in a work-group of so many invocations.
    pub(super) fn subgroup_input(&mut self, builtin: BuiltIn, invocations: u32) -> Value {
        match builtin {
            BuiltIn::SubgroupSize => self.subgroup_size(),
            BuiltIn::SubgroupLocalInvocationId => self.out.lane_id(),
            BuiltIn::SubgroupId if invocations <= 32 => self.out.constant(Type::I32, 0),
            BuiltIn::SubgroupId => {
                let (index, size) = (self.local_index(), self.subgroup_size());
                let first = self.out.op(Op::Wave(WaveOp::ReadFirstLane), &[index]);
                self.out.op(Op::UDiv, &[first, size])
            }
            BuiltIn::NumSubgroups => {
                let size = self.subgroup_size();
                let rounded = self.out.op_imm(Op::Add, size, (invocations - 1).into());
                self.out.op(Op::UDiv, &[rounded, size])
            }
            _ => {
                let pattern = match builtin {
                    BuiltIn::SubgroupEqMask => 1,
                    BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => u64::MAX,
                    _ => u64::MAX << 1,
                };
                let (pattern, lane) = (self.out.constant(Type::I64, pattern), self.out.lane_id());
                let mut mask = self.shift(Op::Shl, pattern, lane);
                if matches!(builtin, BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask) {
                    mask = self.out.op_imm(Op::Xor, mask, u64::MAX);
                }
                let mask = self.within_subgroup(mask);
                self.ballot_of(mask)
            }
        }
    }

    fn subgroup_size(&mut self) -> Value {
        self.out.typed(Op::Builtin(Builtin::WaveSize), Type::I32, &[])
    }

    /// An operation whose result depends on which invocations are active.
    fn convergent(&mut self, op: WaveOp, ty: Type, args: &[Value]) -> Value {
        self.kernel.has_convergent_operations = true;
        self.out.typed(Op::Wave(op), ty, args)
    }

    /// Clears the bits of an `i64` that stand for no invocation.
    fn within_subgroup(&mut self, mask: Value) -> Value {
        let (ones, size) = (self.out.constant(Type::I64, u64::MAX), self.subgroup_size());
        // The amount counts modulo 64.
        let spare = self.negate(size);
        let lanes = self.shift(Op::LShr, ones, spare);
        self.out.op(Op::And, &[mask, lanes])
    }

    fn halves(&mut self, mask: Value) -> [Value; 2] {
        let halves = self.out.bitcast(mask, Type::I32.by(2));
        [0, 1].map(|lane| self.out.extract(halves, lane))
    }

    fn ballot_of(&mut self, mask: Value) -> Value {
        let ([low, high], zero) = (self.halves(mask), self.out.constant(Type::I32, 0));
        self.out.vector(&[low, high, zero, zero])
    }

    /// The bits of a ballot that count, as an `i64`.
    fn mask_of(&mut self, ballot: Value) -> Result<Value> {
        if self.out.body.ty(ballot) != BALLOT {
            return self.invalid("a ballot must be a vector of four 32-bit integers");
        }
        let halves = [0, 1].map(|lane| self.out.extract(ballot, lane));
        let halves = self.out.vector(&halves);
        let mask = self.out.bitcast(halves, Type::I64);
        Ok(self.within_subgroup(mask))
    }

    pub fn ballot(&mut self, condition: Value) -> Value {
        let mask = self.convergent(WaveOp::Ballot, Type::I64, &[condition]);
        self.ballot_of(mask)
    }

    pub fn ballot_has(&mut self, ballot: Value, invocation: Value) -> Result<Value> {
        let shifted = self.mask_of(ballot).map(|mask| self.shift(Op::LShr, mask, invocation))?;
        Ok(self.out.resize(shifted, 1, false))
    }

    pub fn ballot_count(&mut self, ballot: Value, span: Span) -> Result<Value> {
        let mask = self.mask_of(ballot)?;
        if span == Span::Wave {
            let count = self.out.op(Op::Popcount, &[mask]);
            return Ok(self.out.resize(count, 32, false));
        }
        let halves = self.halves(mask);
        let below = self.out.count_below(halves);
        if span == Span::Exclusive {
            return Ok(below);
        }
        let lane = self.out.lane_id();
        let own = self.ballot_has(ballot, lane).map(|has| self.out.resize(has, 32, false))?;
        Ok(self.out.op(Op::Add, &[below, own]))
    }

    /// The first or the last invocation of a ballot that has some.
    pub fn ballot_find(&mut self, ballot: Value, is_last: bool) -> Result<Value> {
        let zeros = self.mask_of(ballot).map(|mask| self.out.op(if is_last { Op::Clz } else { Op::Ctz }, &[mask]))?;
        let zeros = self.out.resize(zeros, 32, false);
        Ok(if is_last { self.out.op_imm(Op::Xor, zeros, 63) } else { zeros })
    }

    /// Whether this is the first active invocation.
    pub fn elect(&mut self) -> Value {
        let all = self.out.constant(Type::I1, 1);
        let active = self.convergent(WaveOp::Ballot, Type::I64, &[all]);
        let halves = self.halves(active);
        let below = self.out.count_below(halves);
        self.out.compare_imm(IntCond::Eq, below, 0)
    }

    pub fn broadcast_first(&mut self, value: Value) -> Value {
        self.convergent(WaveOp::ReadFirstLane, self.out.body.ty(value), &[value])
    }

    pub fn all_equal(&mut self, value: Value) -> Value {
        let first = self.broadcast_first(value);
        let same = match self.out.body.ty(value).is_float() {
            true => self.compare_floats(FloatCond::EQUAL, value, first),
            false => self.out.compare(IntCond::Eq, value, first),
        };
        let same = self.reduce(Op::And, same);
        self.subgroup_reduce(ReduceOp::And, Span::Wave, same)
    }

    pub fn subgroup_reduce(&mut self, op: ReduceOp, span: Span, value: Value) -> Value {
        let ty = self.out.body.ty(value);
        let result = self.convergent(WaveOp::Reduce(Reduction { op, span }), ty, &[value]);
        // Shaders start an exclusive scan with these, where the IR has -0 and a NaN.
        let start = match op {
            _ if span != Span::Exclusive || !ty.is_float() => return result,
            ReduceOp::FAdd => 0.0,
            ReduceOp::FMin => f64::INFINITY,
            ReduceOp::FMax => f64::NEG_INFINITY,
            _ => return result,
        };
        self.out.op_imm(op.op(), result, from_f64(ty.lane(), start))
    }

    /// The value that another invocation has.
    pub fn gather(&mut self, value: Value, source: Source, operand: Value) -> Value {
        let ty = self.out.body.ty(value);
        let (op, changed) = match source {
            Source::Broadcast => return self.convergent(WaveOp::ReadLane, ty, &[value, operand]),
            Source::Shuffle => (None, 63),
            Source::Xor => (Some(Op::Xor), 63),
            Source::Up => (Some(Op::Sub), 63),
            Source::Down => (Some(Op::Add), 63),
            Source::Quad => (None, 3),
            Source::Rotate(size) => (Some(Op::Add), u64::from(size) - 1),
        };
        let (out, mut lane) = (&mut self.out, operand);
        let own = out.lane_id();
        if let Some(op) = op {
            lane = out.op(op, &[own, operand]);
        }
        // A shuffle wraps round the wave by itself.
        if changed < 63 {
            let parts = [out.op_imm(Op::And, own, !changed), out.op_imm(Op::And, lane, changed)];
            lane = out.op(Op::Or, &parts);
        }
        let address = out.op_imm(Op::Shl, lane, 2);
        self.convergent(WaveOp::Shuffle, ty, &[address, value])
    }

    /// Exchanges values within each quad: horizontally for 0, vertically for 1, and diagonally for 2.
    pub fn quad_swap(&mut self, value: Value, direction: u64) -> Value {
        let bits = self.out.constant(Type::I32, direction + 1);
        self.gather(value, Source::Xor, bits)
    }
}
