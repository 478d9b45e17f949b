//! Turns `Alloca` and its kin into arithmetic.
//!
//! Private memory is each lane's own, so each lane counts the bytes that it has taken after the frame, in a slot. Only
//! the start of a callee's frame must be the same for the wave: the frame grows to the most that any lane has taken,
//! and does not shrink until the function returns.

use wavelift_ir::{Access, AddressSpace, Block, Body, Exit, IntCond, Op, Slot, Type, Value, WaveOp};

use crate::edit::expand_in_order;

const PRIVATE: Type = Type::ptr(AddressSpace::Private);
/// Frames, and so all that follows them, are aligned to this.
const ALIGN: u64 = 16;

/// `taken` is a new slot of four bytes.
pub(crate) fn expand(body: &mut Body, taken: Slot) {
    let insts = body.insts(Block::ENTRY).to_vec();
    body.set_insts(Block::ENTRY, &[]);
    let (taken, nothing) = (body.compute(Block::ENTRY, Op::SlotAddr(taken), PRIVATE, &[]), body.constant(PRIVATE, 0));
    body.compute(Block::ENTRY, Op::Store(Access::aligned(4)), Type::VOID, &[taken, nothing]);
    insts.into_iter().for_each(|value| body.place(Block::ENTRY, value));

    let mut values: Vec<Value> = body.blocks.keys().flat_map(|block| body.insts(block)).copied().collect();
    values.retain(|&value| {
        match body.view(value) {
            (Op::StackSave, _) => rewrite(body, value, Op::Load(Access::aligned(4)), &[taken]),
            (Op::StackRestore, &[saved]) => rewrite(body, value, Op::Store(Access::aligned(4)), &[taken, saved]),
            _ => {}
        }
        matches!(body[value].op, Op::Alloca(_))
    });
    expand_in_order(body, &values, |body, block, number| allocate(body, block, values[number], taken));
}

fn rewrite(body: &mut Body, value: Value, op: Op, args: &[Value]) {
    body[value].op = op;
    body.set_args(value, args);
}

/// Ends a block with the code for an `Alloca`, and returns the block that follows.
fn allocate(body: &mut Body, before: Block, alloca: Value, taken: Value) -> Block {
    let (Op::Alloca(align_log2), &[bytes]) = body.view(alloca) else { unreachable!("it is verified") };
    body.position = body[alloca].position;
    let (header, after, align) = (body.add_block(), body.add_block(), ALIGN.max(1 << align_log2));
    let add_and_round = |body: &mut Body, block, value, more: u64, align: u64| {
        let [more, mask] = [more, align.wrapping_neg()].map(|bits| body.constant(Type::I32, bits));
        let sum = body.compute(block, Op::Add, Type::I32, &[value, more]);
        body.compute(block, Op::And, Type::I32, &[sum, mask])
    };
    let size = add_and_round(body, before, bytes, align - 1, ALIGN);
    let start = body.compute(before, Op::Load(Access::aligned(4)), PRIVATE, &[taken]);
    let end = body.compute(before, Op::PtrAdd, PRIVATE, &[start, size]);
    body.compute(before, Op::Store(Access::aligned(4)), Type::VOID, &[taken, end]);
    let [start, end] = [start, end].map(|offset| body.compute(before, Op::Bitcast, Type::I32, &[offset]));
    body.end(before, Exit::Jump, &[(header, &[])]);

    // Each round serves the first lane that is left, and those that need no more.
    let first = body.compute(header, Op::Wave(WaveOp::ReadFirstLane), Type::I32, &[end]);
    let base = body.compute(header, Op::GrowFrame, PRIVATE, &[first]);
    let needs_more = body.compute(header, Op::ICmp(IntCond::UGt), Type::I1, &[end, first]);
    body.end(header, Exit::Branch(needs_more), &[(header, &[]), (after, &[])]);

    let base = body.compute(after, Op::Bitcast, Type::I32, &[base]);
    let address = body.compute(after, Op::Add, Type::I32, &[base, start]);
    let address = add_and_round(body, after, address, align - ALIGN, align);
    rewrite(body, alloca, Op::Bitcast, &[address]);
    body.place(after, alloca);
    after
}
