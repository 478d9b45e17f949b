//! Mends the clauses that the allocator has split, with moves that put a buffer access's resource or data together.

use wavelift_mc::{Reg, op};

use crate::item::Item;
use crate::kinds::Kind;
use crate::operands::{any_overlap, one};

/// The most moves that go up together, and the most accesses that they pass.
const MAX_MOVES: usize = 4;
const MAX_ACCESSES: usize = 16;

/// Takes a block as far as an access. If only moves part that from earlier accesses, they go above those if they can.
pub(crate) fn hoist_moves(items: &mut [Item]) {
    let [before @ .., _] = items else { return };
    let is_move = |item: &&Item| {
        matches!(item.opcode, op::S_MOV_B32 | op::S_MOV_B64 | op::V_MOV_B32)
            && item.mods.is_empty()
            && !item.writes_exec()
            && item.dst[0] != one(Reg::M0)
    };
    let count = before.iter().rev().take(MAX_MOVES).take_while(is_move).count();
    if count == 0 {
        return;
    }
    let (earlier, moves) = before.split_at(before.len() - count);
    let can_pass = |access: &&Item| {
        let is_apart = |moved: &Item| {
            !access.feeds(moved) && !any_overlap(&moved.dst, &access.src) && !any_overlap(&moved.dst, &access.dst)
        };
        access.is(Kind::VMEM) && moves.iter().all(is_apart)
    };
    let start = earlier.len() - earlier.iter().rev().take(MAX_ACCESSES).take_while(can_pass).count();
    before[start..].rotate_right(count);
}
