//! Combines the atomics that the lanes of a wave make on one address, which memory would serve one after another.
//!
//! If the operand is uniform too, the first lane does the work of all, and each lane works out what it would have got.
//! Otherwise the wave reduces the operands first, provided that no lane wants the old value. Floats are left alone:
//! their sum would round otherwise. Legal IR stays legal.

use wavelift_ir::cfg::Cfg;
use wavelift_ir::{
    AddressSpace, AtomicOp, Block, Body, Builtin, Exit, Flags, Hints, IntCond, Op, ReduceOp, Reduction, Span, Type,
    Value, WaveOp,
};

use crate::edit::expand_in_order;
use crate::wave::{Dwords, WaveBuilder};

/// An atomic whose address is the same in all lanes.
#[derive(Clone, Copy)]
pub struct UniformAtomic {
    /// The instruction.
    pub value: Value,
    /// Its operand is the same in all lanes too.
    pub has_uniform_operand: bool,
}

impl UniformAtomic {
    /// Whether it can be combined, and that is likely to pay.
    pub fn is_worth_combining(self, body: &Body, cfg: &Cfg, is_used: bool, has_dpp: bool) -> bool {
        let (Op::Atomic(kind, access), &[pointer, _]) = body.view(self.value) else { return false };
        let (ty, space) = (body.ty(self.value), body.ty(pointer).space());
        let has_form = if self.has_uniform_operand {
            let is_sum = matches!(kind, AtomicOp::Add | AtomicOp::Sub);
            matches!(space, Some(AddressSpace::Global | AddressSpace::Local)) && (ty == Type::I32 || is_sum)
        } else {
            // LDS serves a wave in about the time that the reduction takes.
            space == Some(AddressSpace::Global) && ty == Type::I32 && !is_used && has_dpp
        };
        let mut dominators = std::iter::successors(body[self.value].block.expand(), |&block| cfg.idom(block)).take(4);
        has_form
            && reduction(kind).is_some()
            && !access.hints.contains(Hints::VOLATILE)
            && !dominators.any(|block| matches!(*cfg.preds(block), [pred] if elects_a_lane(body, pred, block)))
    }
}

/// Whether an edge is taken where a lane's number equals something, as when the program has combined the lanes itself.
fn elects_a_lane(body: &Body, from: Block, to: Block) -> bool {
    fn is_lane_number(body: &Body, value: Value, depth: u32) -> bool {
        match body.view(value) {
            (Op::Builtin(Builtin::LocalId(_)) | Op::Wave(WaveOp::MaskCountLow | WaveOp::MaskCountHigh), _) => true,
            (Op::And | Op::Or | Op::Add, args) => {
                depth > 0 && args.iter().any(|&it| is_lane_number(body, it, depth - 1))
            }
            _ => false,
        }
    }
    let Exit::Branch(condition) = body[from].exit else { return false };
    let (equal, both) = if body[from].edges[0].target == to { (IntCond::Eq, Op::And) } else { (IntCond::Ne, Op::Or) };
    let tests = if body[condition].op == both { body.args(condition) } else { std::slice::from_ref(&condition) };
    let elects = |&test: &Value| body.args(test).iter().any(|&arg| is_lane_number(body, arg, 2));
    tests.iter().filter(|&&test| body[test].op == Op::ICmp(equal)).any(elects)
}

/// What combines the operands of an atomic, if they can be combined.
fn reduction(kind: AtomicOp) -> Option<ReduceOp> {
    ReduceOp::of(if kind == AtomicOp::Sub { Op::Add } else { kind.operation()? }).filter(|op| !op.is_float())
}

/// Rewrites atomics that are worth it, given in the order of the code. Control flow stays canonical.
pub fn combine(body: &mut Body, atomics: &[UniformAtomic], wave_size: u32) {
    let values: Vec<Value> = atomics.iter().map(|atomic| atomic.value).collect();
    expand_in_order(body, &values, |body, block, number| {
        WaveBuilder { body, block, wave_size }.combine_atomic(atomics[number])
    });
}

impl WaveBuilder<'_> {
    /// Returns the block in which the code goes on.
    fn combine_atomic(mut self, UniformAtomic { value, has_uniform_operand }: UniformAtomic) -> Block {
        let (atomic @ Op::Atomic(kind, _), &[pointer, operand]) = self.body.view(value) else { unreachable!() };
        let (op, reduction) = kind.operation().zip(reduction(kind)).expect("it is worth combining");
        let ty = self.body.ty(value);
        self.body.position = self.body[value].position;
        let active = self.active_lanes();
        let halves = self.dwords(active);
        let below = self.count_below(&halves);
        let is_first = self.with(Op::ICmp(IntCond::Eq), below, 0);
        let total = if has_uniform_operand {
            let counts: Dwords = halves.iter().map(|&half| self.emit(Op::Popcount, Type::I32, &[half])).collect();
            let count = if let [only] = counts[..] { only } else { self.emit(Op::Add, Type::I32, &counts) };
            self.repeated(op, operand, count).unwrap_or(operand)
        } else {
            self.emit(Op::Wave(WaveOp::Reduce(Reduction { op: reduction, span: Span::Wave })), ty, &[operand])
        };

        let [leader, after] = [(); 2].map(|()| self.body.add_block());
        let found = self.body.append(leader, atomic, ty, Flags::empty(), &[pointer, total]);
        let (nothing, param) = (self.body.undef(ty), self.body.add_param(after, ty));
        self.body.end(self.block, Exit::Branch(is_first), &[(leader, &[]), (after, &[nothing])]);
        self.body.end(leader, Exit::Jump, &[(after, &[found])]);
        self.block = after;
        if has_uniform_operand {
            let old = self.moved(WaveOp::ReadFirstLane, None, param, &[]);
            let (result, args) = match self.repeated(op, operand, below) {
                Some(earlier) => (op, vec![old, earlier]),
                None => (Op::Select, vec![is_first, old, self.emit(op, ty, &[old, operand])]),
            };
            self.body[value].op = result;
            self.body.set_args(value, &args);
            self.body.place(after, value);
        }
        after
    }

    /// The operand that does as much as `count` operations with this one. `None` if any number do as much as one.
    fn repeated(&mut self, op: Op, operand: Value, mut count: Value) -> Option<Value> {
        let ty = self.body.ty(operand);
        match op {
            Op::Add | Op::Sub if ty == Type::I64 => count = self.emit(Op::ZExt, ty, &[count]),
            Op::Add | Op::Sub => {}
            Op::Xor => count = self.with(Op::And, count, 1),
            _ => return None,
        }
        Some(if self.body.as_const(operand) == Some(1) { count } else { self.emit(Op::Mul, ty, &[count, operand]) })
    }
}
