//! Waterfall loops, for buffer operations whose resource or scalar offset differs between lanes, and for calls whose
//! callee does.
//!
//! The hardware takes those from scalar registers. Each round of the loop serves the lanes that agree with the first
//! one that is left.

use smallvec::{SmallVec, smallvec};
use wavelift_ir::{Block, Body, Exit, Flags, Inst, IntCond, Op, Type, Value, WaveOp};

use crate::edit::expand_in_order;

type Values = SmallVec<[Value; 6]>;

/// Puts each of `accesses`, which are in the order of the code, in a loop. Control flow stays canonical.
pub fn wrap(body: &mut Body, accesses: &[Value]) {
    expand_in_order(body, accesses, |body, block, number| add_loop(body, block, accesses[number]));
}

/// Ends a block with the loop for an access, and returns the block that follows.
fn add_loop(body: &mut Body, before: Block, access: Value) -> Block {
    let Inst { op, ty, position, .. } = body[access];
    body.position = position;
    let [header, served, latch, after] = [(); 4].map(|()| body.add_block());
    let mut args = Values::from_slice(body.args(access));

    let mut agrees = None;
    let mut first_lane = |body: &mut Body, own: Value| {
        if matches!(body[own].op, Op::Const(_) | Op::Undef) {
            return own;
        }
        let first = body.compute(header, Op::Wave(WaveOp::ReadFirstLane), Type::I32, &[own]);
        let same = body.compute(header, Op::ICmp(IntCond::Eq), Type::I1, &[own, first]);
        agrees = Some(agrees.map_or(same, |others| body.compute(header, Op::And, Type::I1, &[others, same])));
        first
    };
    let (first_type, is_call) = (body.ty(args[0]), op == Op::CallDwords);
    let dwords_type = Type::I32.by(first_type.dwords() as u8);
    let whole = if is_call { body.compute(header, Op::Bitcast, dwords_type, &[args[0]]) } else { args[0] };
    let mut dwords = Values::new();
    for index in 0..dwords_type.lanes.into() {
        let dword = lane_of(body, header, whole, index);
        dwords.push(first_lane(body, dword));
    }
    if !is_call {
        args[2] = first_lane(body, args[2]);
    }
    args[0] = body.compute(header, Op::Vector, dwords_type, &dwords);
    if is_call {
        args[0] = body.compute(header, Op::Bitcast, first_type, &[args[0]]);
    }
    let agrees = agrees.expect("constants do not differ between lanes");

    // The access stays inside the loop, where what the first lane had is still uniform.
    let result = body.append(served, op, ty, Flags::empty(), &args);
    // In legal IR no vector passes along an edge.
    let has_dword_lanes = ty.is_vector() && ty.lane_bits() == 32;
    let pieces: Values = match ty {
        Type::VOID => Values::new(),
        _ if has_dword_lanes => (0..ty.lanes.into()).map(|index| lane_of(body, served, result, index)).collect(),
        _ if ty.is_vector() => smallvec![body.compute(served, Op::Bitcast, Type::I32, &[result])],
        _ => smallvec![result],
    };
    let nothing: Values = pieces.iter().map(|&piece| body.undef(body.ty(piece))).collect();
    let params: Values = pieces.iter().map(|&piece| body.add_param(latch, body.ty(piece))).collect();
    if ty != Type::VOID {
        body[access].op = if has_dword_lanes { Op::Vector } else { Op::Bitcast };
        body.set_args(access, &params);
        body.place(after, access);
    }
    body.end(before, Exit::Jump, &[(header, &[])]);
    body.end(header, Exit::Branch(agrees), &[(served, &[]), (latch, &nothing)]);
    body.end(served, Exit::Jump, &[(latch, &pieces)]);
    body.end(latch, Exit::Branch(agrees), &[(after, &[]), (header, &[])]);
    after
}

fn lane_of(body: &mut Body, block: Block, vector: Value, index: usize) -> Value {
    if let (Op::Vector, lanes) = body.view(vector) {
        return lanes[index];
    }
    let index = body.constant(Type::I32, index as u64);
    body.compute(block, Op::Extract, body.ty(vector).lane(), &[vector, index])
}
