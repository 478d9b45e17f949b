//! Unrolling of short loops whose trip count is not known, so that the loads of several rounds are in flight together.
//! Legal IR stays legal, and the graph canonical.
//!
//! An unrolled loop runs while enough rounds are left, and a plain copy does the rest:
//!
//! ```text
//! limit = bound - (factor - 1) * step
//! if i < limit && limit < bound {
//!     do { round; round; round; round } while i < limit
//!     if i >= bound { goto end }
//! }
//! do { round } while i < bound
//! end:
//! ```
//!
//! The loop's own block becomes `end`, and its values the parameters of that, so their later uses stay as they are.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::ends;
use crate::alias::{AliasAnalysis, Objects};
use crate::edit::{Copier, bare_edge};
use crate::fold::Known;
use wavelift_ir::eval::sign_extend;
use wavelift_ir::{AddressSpace, Block, Body, Edge, Exit, Flags, IntCond, Op, Type, Value, ValueList};

/// The most instructions and parameters of a loop that is unrolled four times, and twice.
const MAX_SIZES: [usize; 2] = [32, 64];
/// The most loops of a function that are unrolled.
const MAX_LOOPS: usize = 16;
/// A loop that counts up to less than this is short, or is what an earlier unrolling left over.
const MIN_BOUND: u64 = 8;
/// Sums of constants below this do not overflow.
const SMALL: u64 = 1 << 24;

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Overlapper {
    copier: Copier,
}

/// A loop of one block, which repeats while `cond(tested, bound)` holds.
struct Counter {
    cond: IntCond,
    /// The counter or its next value.
    tested: Value,
    first: Value,
    step: Value,
    bound: Value,
}

impl Overlapper {
    /// Takes a canonical body whose invariants are hoisted. Returns whether it changed. It leaves dead values.
    pub fn run(
        &mut self,
        body: &mut Body,
        memory: &AliasAnalysis,
        uses: &SecondaryMap<Value, u32>,
        known: &mut SecondaryMap<Value, Known>,
    ) -> bool {
        let mut count = 0;
        for id in memory.cfg.loops() {
            let (preheader, block) = ends(memory.cfg, id);
            let size = body.params(block).len() + body.insts(block).len();
            if block == memory.cfg[id].header
                && size <= MAX_SIZES[1]
                && count < MAX_LOOPS
                && let Some(counter) = find_counter(body, preheader, block)
                && (is_descending(body, counter.step) || known[counter.bound].max() >= MIN_BOUND)
                && has_independent_load(body, memory, block)
                && body.insts(block).iter().all(|&value| can_leave(body, uses, block, value))
            {
                self.unroll(body, known, [preheader, block], counter, if size <= MAX_SIZES[0] { 4 } else { 2 });
                count += 1;
            }
        }
        count > 0
    }

    fn unroll(
        &mut self,
        body: &mut Body,
        known: &mut SecondaryMap<Value, Known>,
        [preheader, block]: [Block; 2],
        mut counter: Counter,
        factor: u64,
    ) {
        let inside = usize::from(body[block].edges[0].target != block);
        let (entry, back, exit) = (body[preheader].edges[0], body[block].edges[inside], body[block].edges[1 - inside]);
        let values = body.params(block).iter().chain(body.insts(block)).filter(|&&value| can_be_param(body.ty(value)));
        let values: SmallVec<[Value; MAX_SIZES[1]]> = values.copied().collect();
        let results = body.new_list(&values);
        let [before_unrolled, unrolled, after_unrolled, before_rest, rest] = [(); 5].map(|()| body.add_block());
        body.position = body[block].position;
        for value in [&mut counter.step, &mut counter.bound] {
            if let (true, &[operand]) = (body[*value].block == block.into(), body.args(*value)) {
                *value = body.compute(preheader, body[*value].op, body.ty(*value), &[operand]);
            }
        }

        let (limit, has_room, cond) = counter.guard(body, preheader, factor);
        let skip = body.copy_edge(Edge { target: before_rest, ..entry });
        body.set_branch(preheader, has_room, [bare_edge(before_unrolled), skip]);
        body.set_jump(before_unrolled, Edge { target: unrolled, ..entry });

        self.copier.clear();
        self.copy_params(body, known, block, unrolled);
        for round in 0..factor {
            if round > 0 {
                self.copier.pass(body, back);
            }
            self.copy_round(body, known, block, unrolled);
        }
        let tested = self.copier.translate(counter.tested);
        let has_room = body.compute(unrolled, Op::ICmp(cond), Type::I1, &[tested, limit]);
        let edges = [self.edge(body, unrolled, back.args), bare_edge(after_unrolled)];
        body.set_branch(unrolled, has_room, edges);
        let has_rest = body.compute(after_unrolled, Op::ICmp(counter.cond), Type::I1, &[tested, counter.bound]);
        let edges = [self.edge(body, before_rest, back.args), self.edge(body, block, results)];
        body.set_branch(after_unrolled, has_rest, edges);

        self.copy_params(body, known, block, before_rest);
        let edge = self.edge(body, rest, body[block].params);
        body.set_jump(before_rest, edge);
        self.copy_params(body, known, block, rest);
        self.copy_round(body, known, block, rest);
        self.copier.copy_exit(body, block, rest);
        body[rest].edges[inside].target = rest;
        body[rest].edges[1 - inside] = self.edge(body, block, results);

        for &value in &values {
            body[value].op = Op::Param;
            body[value].flags = Flags::empty();
            body.set_args(value, &[]);
        }
        (body[block].params, body[block].insts) = (results, ValueList::new());
        body.set_jump(block, exit);
    }

    fn edge(&self, body: &mut Body, target: Block, args: ValueList) -> Edge {
        Edge { target, args: self.copier.copy_list(body, args) }
    }

    fn copy_params(&mut self, body: &mut Body, known: &mut SecondaryMap<Value, Known>, from: Block, to: Block) {
        self.copier.copy_params(body, from, to);
        body.params(from).iter().zip(body.params(to)).for_each(|(&param, &copy)| known[copy] = known[param]);
    }

    fn copy_round(&mut self, body: &mut Body, known: &mut SecondaryMap<Value, Known>, from: Block, to: Block) {
        self.copier.copy_insts(body, from, to);
        for place in 0..body.insts(from).len() {
            let value = body.insts(from)[place];
            let copy = self.copier.translate(value);
            known[copy] = known[value];
            add_constants(body, copy);
        }
    }
}

impl Counter {
    /// Computes the limit, and whether the unrolled loop may start. While the tested value compares with the limit by
    /// the condition that is returned, `factor` more rounds run.
    fn guard(&self, body: &mut Body, block: Block, factor: u64) -> (Value, Value, IntCond) {
        let ty = body.ty(self.step);
        let cond = match self.cond {
            IntCond::Ne if is_descending(body, self.step) => IntCond::UGt,
            IntCond::Ne => IntCond::ULt,
            cond => cond,
        };
        let reach = match body.as_const(self.step) {
            Some(step) => body.constant(ty, step.wrapping_mul(factor - 1)),
            None => (2..factor).fold(self.step, |sum, _| body.compute(block, Op::Add, ty, &[sum, self.step])),
        };
        let limit = match (body.as_const(self.bound), body.as_const(reach)) {
            (Some(bound), Some(reach)) => body.constant(ty, bound.wrapping_sub(reach)),
            _ => body.compute(block, Op::Sub, ty, &[self.bound, reach]),
        };
        // The last two tests are that the limit did not wrap, and that the reach did not.
        let largest = body.constant(ty, 1 << (ty.bits() - 2));
        let tests = [(cond, self.first, limit), (cond, limit, self.bound), (IntCond::ULt, self.step, largest)];
        let [head, tail @ ..] = tests.map(|(cond, a, b)| body.compute(block, Op::ICmp(cond), Type::I1, &[a, b]));
        let needed = &tail[..1 + usize::from(body.as_const(self.step).is_none())];
        (limit, needed.iter().fold(head, |all, &test| body.compute(block, Op::And, Type::I1, &[all, test])), cond)
    }
}

fn is_descending(body: &Body, step: Value) -> bool {
    body.as_const(step).is_some_and(|bits| sign_extend(bits, body.ty(step).bits()) < 0)
}

/// Whether a loop of one block leaves a value as it is. The hoister leaves conversions in the loop.
fn is_invariant(body: &Body, block: Block, value: Value) -> bool {
    let is_outside = |value: Value| body[value].block != block.into();
    is_outside(value) || matches!(body.view(value), (Op::ZExt | Op::Trunc, &[operand]) if is_outside(operand))
}

/// What a parameter of a loop of one block gains each round, if that is always the same.
fn step_of(body: &Body, block: Block, place: usize) -> Option<Value> {
    let (param, next) = (body.params(block)[place], body.list(body.edge(block, block).args)[place]);
    let step = match body.view(next) {
        (Op::Add | Op::PtrAdd, &[a, b]) if a == param => b,
        (Op::Add, &[a, b]) if b == param => a,
        _ => return None,
    };
    is_invariant(body, block, step).then_some(step)
}

fn find_counter(body: &Body, preheader: Block, block: Block) -> Option<Counter> {
    use IntCond::*;
    let Exit::Branch(condition) = body[block].exit else { return None };
    let (Op::ICmp(cond), &[a, b]) = body.view(condition) else { return None };
    let cond = if body[block].edges[0].target == block { cond } else { cond.negated() };
    let (cond, tested, bound) = if is_invariant(body, block, b) { (cond, a, b) } else { (cond.swapped(), b, a) };
    let nexts = body.list(body.edge(block, block).args);
    let place = (0..nexts.len()).find(|&place| tested == nexts[place] || tested == body.params(block)[place])?;
    let (first, step) = (body.list(body.edge(preheader, block).args)[place], step_of(body, block, place)?);
    let is_suitable = match body.as_const(step) {
        Some(bits) => (1..SMALL).contains(&sign_extend(bits, body.ty(step).bits()).unsigned_abs()),
        // Otherwise the loop need not look at its step, which may be poison.
        None => tested == nexts[place],
    };
    let approaches = match cond {
        Eq => false,
        Ne => true,
        ULt | ULe | SLt | SLe => !is_descending(body, step),
        UGt | UGe | SGt | SGe => is_descending(body, step),
    };
    (is_suitable && approaches && matches!(body.ty(tested), Type::I32 | Type::I64) && is_invariant(body, block, bound))
        .then_some(Counter { cond, tested, first, step, bound })
}

/// Whether a loop of one block may be copied, writes nothing that it loads from global memory, and has such a load
/// whose address needs no earlier round but for counting.
fn has_independent_load(body: &Body, memory: &AliasAnalysis, block: Block) -> bool {
    let params = body.params(block).iter().enumerate();
    let mut carried: SmallVec<[Value; MAX_SIZES[1]]> =
        params.filter(|&(place, _)| step_of(body, block, place).is_none()).map(|(_, &param)| param).collect();
    let (mut read, mut written, mut has_load) = (Objects::NONE, Objects::NONE, false);
    for &value in body.insts(block) {
        let (op, args) = body.view(value);
        let is_carried = args.iter().any(|arg| carried.contains(arg));
        match op {
            Op::Load(access) if access.is_plain() => {
                if matches!(body.ty(args[0]).space(), Some(AddressSpace::Global | AddressSpace::Constant)) {
                    read |= memory.read(body, value);
                    has_load |= !is_carried;
                }
            }
            Op::Store(_) | Op::Atomic(..) => written |= memory.written(body, value),
            _ if op.is_pure() => {}
            _ => return false,
        }
        if is_carried {
            carried.push(value);
        }
    }
    has_load && !read.overlaps(written)
}

fn can_be_param(ty: Type) -> bool {
    matches!(ty, Type::I1 | Type::I32 | Type::I64 | Type::F16 | Type::F32 | Type::F64)
        || ty.space().is_some() && !ty.is_vector()
}

/// Whether a value of a block can be a parameter in legal IR, or else has no use outside it.
fn can_leave(body: &Body, uses: &SecondaryMap<Value, u32>, block: Block, value: Value) -> bool {
    let operands = body.insts(block).iter().flat_map(|&user| body.args(user));
    can_be_param(body.ty(value)) || operands.filter(|&&operand| operand == value).count() == uses[value] as usize
}

/// Makes `(x + a) + b` one addition, so that the accesses of all rounds are at constant offsets from one base.
fn add_constants(body: &mut Body, value: Value) {
    let (op @ (Op::Add | Op::PtrAdd), &[inner, b]) = body.view(value) else { return };
    let (inner_op, &[x, a]) = body.view(inner) else { return };
    let (true, Some(first), Some(second)) = (inner_op == op, body.as_const(a), body.as_const(b)) else { return };
    let sum = body.constant(body.ty(b), first.wrapping_add(second));
    let flags = if first | second < SMALL { body[inner].flags } else { Flags::empty() };
    body[value].flags &= flags;
    body.set_args(value, &[x, sum]);
}
