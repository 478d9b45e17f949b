//! The `llvm.amdgcn.*` intrinsics that take several operations across the lanes of a wave.

use wavelift_ir::{Access, AtomicOp, IntCond, Op, Ordering, ReduceOp, Reduction, Scope, Span, Type, Value, WaveOp};

use super::Lowering;
use super::call::Call;
use crate::emitter::Emitter;
use crate::llvm::Result;

impl Lowering<'_> {
    /// `sub` and `fsub` take the values of the active lanes from zero.
    pub fn wave_reduce(&mut self, name: &str, ty: Type, call: &Call) -> Result<Value> {
        let [value, _strategy] = self.values(call)?;
        let (op, negation) = match name {
            "add" => (ReduceOp::Add, None),
            "sub" => (ReduceOp::Add, Some(Op::Sub)),
            "and" => (ReduceOp::And, None),
            "or" => (ReduceOp::Or, None),
            "xor" => (ReduceOp::Xor, None),
            "umin" => (ReduceOp::UMin, None),
            "umax" => (ReduceOp::UMax, None),
            "min" => (ReduceOp::SMin, None),
            "max" => (ReduceOp::SMax, None),
            "fadd" => (ReduceOp::FAdd, None),
            "fsub" => (ReduceOp::FAdd, Some(Op::FSub)),
            "fmin" => (ReduceOp::FMin, None),
            "fmax" => (ReduceOp::FMax, None),
            _ => return self.unsupported_call(call),
        };
        if ty == Type::VOID {
            return self.unsupported_call(call);
        }
        let total = self.out.typed(Op::Wave(WaveOp::Reduce(Reduction { op, span: Span::Wave })), ty, &[value]);
        let Some(subtract) = negation else { return Ok(total) };
        let zero = self.out.constant(ty, 0);
        Ok(self.out.op(subtract, &[zero, total]))
    }

    /// `ds.append` and `ds.consume`: moves a counter by the number of active lanes, and gives all its old value.
    pub fn count_lanes(&mut self, op: AtomicOp, call: &Call) -> Result<Value> {
        let ([pointer, _is_volatile], out) = (self.values(call)?, &mut self.out);
        let (active, own, zero) = (out.active_lanes(), out.lane_id(), out.constant(Type::I32, 0));
        let (first, count) = (out.first_of(active), out.op(Op::Popcount, &[active]));
        let (is_first, count) = (out.compare(IntCond::Eq, own, first), out.resize(count, 32, false));
        let access = Access { ordering: Ordering::Relaxed, scope: Scope::WorkGroup, ..Access::aligned(4) };
        let old = out.replace_if(is_first, &[zero], |out| {
            smallvec::smallvec![out.typed(Op::Atomic(op, access), Type::I32, &[pointer, count])]
        });
        Ok(out.op(Op::Wave(WaveOp::ReadFirstLane), &old))
    }
}

impl Emitter {
    fn active_lanes(&mut self) -> Value {
        let all = self.constant(Type::I1, 1);
        self.typed(Op::Wave(WaveOp::Ballot), Type::I64, &[all])
    }

    /// The number of the first lane of a mask that has some.
    fn first_of(&mut self, mask: Value) -> Value {
        let lane = self.flagged(Op::Ctz, Type::I64, wavelift_ir::Flags::NONZERO, &[mask]);
        self.resize(lane, 32, false)
    }
}
