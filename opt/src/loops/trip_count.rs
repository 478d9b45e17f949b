//! How many times a loop runs, where constants decide that.

use super::ends;
use crate::fold;
use wavelift_ir::cfg::{Cfg, Loop};
use wavelift_ir::eval::{FloatMode, mask, sign_extend};
use wavelift_ir::{Block, Body, Exit, IntCond, Op, Value};

/// A counter that does more than add a constant is followed for this many rounds.
const MAX_SIMULATED: u64 = 64;
/// The most instructions between a counter and its test or its next value.
const MAX_CHAIN: u32 = 4;

/// How often `test` runs, in a canonical loop where each round passes it, unless something else leaves first.
pub(super) fn trip_count(body: &Body, cfg: &Cfg, id: Loop, test: Block) -> Option<u64> {
    let (header, (preheader, latch)) = (cfg[id].header, ends(cfg, id));
    let Exit::Branch(condition) = body[test].exit else { return None };
    let repeats_if = cfg.contains(id, body[test].edges[0].target);
    let counter = std::iter::successors(Some(condition), |&value| body.args(value).first().copied());
    let counter = counter.take(MAX_CHAIN as usize + 1).last()?;
    let place = body.params(header).iter().position(|&param| param == counter)?;
    let first = body.as_const(body.list(body.edge(preheader, header).args)[place])?;
    let next = body.list(body.edge(latch, header).args)[place];
    let at = |value, count| value_at(body, value, counter, count, MAX_CHAIN);
    if let Some(trips) = count_additions(body, condition, repeats_if, (counter, next), first) {
        return Some(trips);
    }
    let mut count = first;
    for trips in 1..=MAX_SIMULATED {
        if (at(condition, count)? != 0) != repeats_if {
            return Some(trips);
        }
        count = at(next, count)?;
    }
    None
}

/// For a counter that goes up by a constant until it, or its next value, reaches a constant.
fn count_additions(
    body: &Body,
    condition: Value,
    repeats_if: bool,
    (counter, next): (Value, Value),
    first: u64,
) -> Option<u64> {
    let ((Op::ICmp(cond), &[tested, limit]), (Op::Add, &[from, step])) = (body.view(condition), body.view(next)) else {
        return None;
    };
    if from != counter || (tested != counter && tested != next) {
        return None;
    }
    let (cond, bits) = (if repeats_if { cond } else { cond.negated() }, body.ty(counter).bits());
    // Far from the ends of the type, nothing wraps and signed and unsigned agree.
    let small = |bits_of: u64| u64::try_from(sign_extend(bits_of, bits)).ok().filter(|&value| value < mask(bits) / 4);
    let (step, limit) = (small(body.as_const(step)?)?, small(body.as_const(limit)?)?);
    let distance = limit.checked_sub(small(first)? + if tested == next { step } else { 0 })?;
    let repeats = match cond {
        _ if step == 0 => return None,
        IntCond::Ne if distance.is_multiple_of(step) => distance / step,
        IntCond::ULt | IntCond::SLt => distance.div_ceil(step),
        IntCond::ULe | IntCond::SLe => distance / step + 1,
        _ => return None,
    };
    Some(repeats + 1)
}

/// An integer that depends only on the counter, through first operands, when the counter is `count`.
fn value_at(body: &Body, value: Value, counter: Value, count: u64, depth: u32) -> Option<u64> {
    if value == counter {
        return Some(count);
    }
    let (op, &[first, ref rest @ ..]) = body.view(value) else { return None };
    // Integers do not depend on the float mode.
    let depth = depth.checked_sub(1).filter(|_| body.ty(value).is_int() && body.ty(first).is_int())?;
    let first = (body.ty(first), value_at(body, first, counter, count, depth));
    fold::evaluate(
        op,
        body.ty(value),
        [first].into_iter().chain(fold::constant_operands(body, rest)),
        FloatMode::default(),
    )
}
