//! Pairs LDS accesses that share an address register into the two-address instructions.

use smallvec::SmallVec;
use wavelift_mc::op::*;
use wavelift_mc::{Flags, Format, Opcode};
use wavelift_mir::{Function, Inst, InstFlags, Op, Operand};

use crate::dead::remove_at;

/// How many unpaired accesses are kept in mind.
const WINDOW: usize = 8;

/// A single access, its bytes, and the paired forms whose offsets count elements and 64 elements.
const FORMS: [(Opcode, i32, Opcode, Opcode); 4] = [
    (DS_READ_B32, 4, DS_READ2_B32, DS_READ2ST64_B32),
    (DS_READ_B64, 8, DS_READ2_B64, DS_READ2ST64_B64),
    (DS_WRITE_B32, 4, DS_WRITE2_B32, DS_WRITE2ST64_B32),
    (DS_WRITE_B64, 8, DS_WRITE2_B64, DS_WRITE2ST64_B64),
];

/// A load joins an earlier one, and a store a later one, so nothing is needed sooner than it is ready.
pub fn run(function: &mut Function) {
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut open = SmallVec::<[usize; WINDOW]>::new();
        let mut joined = SmallVec::<[usize; 64]>::new();
        for index in 0..insts.len() {
            let inst = insts[index];
            if !touches_lds(&inst) {
                continue;
            }
            let is_single = inst.opcode().is_some_and(|opcode| FORMS.iter().any(|form| form.0 == opcode));
            let is_load = |inst: &Inst| inst.opcode().is_some_and(|opcode| opcode.is(Flags::LOAD));
            if !is_single || inst.flags.contains(InstFlags::ORDERED) {
                open.retain(|&mut earlier| is_load(&insts[earlier]) && is_load(&inst) && inst.flags.is_empty());
                continue;
            }
            let found =
                open.iter().enumerate().find_map(|(at, &earlier)| Some((at, pair(function, &insts[earlier], &inst)?)));
            match found {
                Some((at, paired)) => {
                    let earlier = open.remove(at);
                    let (kept, gone) = if is_load(&inst) { (earlier, index) } else { (index, earlier) };
                    insts[kept] = paired;
                    joined.push(gone);
                }
                None => {
                    // Only loads pass each other.
                    open.retain(|&mut earlier| is_load(&insts[earlier]) && is_load(&inst));
                    if open.len() == WINDOW {
                        open.remove(0);
                    }
                    open.push(index);
                }
            }
        }
        tiny_sort::unstable::sort(&mut joined[..]);
        remove_at(&mut insts, joined);
        function.blocks[block].insts = insts;
    }
}

/// Whether an instruction reads or writes LDS, or orders those that do.
fn touches_lds(inst: &Inst) -> bool {
    match inst.opcode().map(Opcode::info) {
        Some(_) if inst.flags.intersects(InstFlags::LOADS_INTO_LDS) => true,
        Some(info) => matches!(info.format, Format::Ds | Format::Flat) || info.flags.contains(Flags::SIDE_EFFECT),
        None => matches!(inst.op, Op::Drain(_)),
    }
}

fn pair(function: &mut Function, first: &Inst, second: &Inst) -> Option<Inst> {
    if first.op != second.op || function[first.src(0)] != function[second.src(0)] || first.mods.imm == second.mods.imm {
        return None;
    }
    let &(_, bytes, near, far) = FORMS.iter().find(|form| Some(form.0) == first.opcode())?;
    // Keeping the order of addresses keeps the dwords of a vector in the order in which it is used.
    let (low, high) = if first.mods.imm < second.mods.imm { (first, second) } else { (second, first) };
    let offsets = [low.mods.imm, high.mods.imm];
    let fits = |unit: i32| offsets.iter().all(|offset| offset % unit == 0 && offset / unit < 256);
    let (opcode, unit) = [(near, bytes), (far, 64 * bytes)].into_iter().find(|&(_, unit)| fits(unit))?;
    let copy = |operands| SmallVec::<[Operand; 4]>::from_slice(&function[operands]);
    let (mut results, address, data) = (copy(low.defs()), copy(low.src(0)), [copy(low.src(1)), copy(high.src(1))]);
    results.extend_from_slice(&function[high.defs()]);
    let mut paired = function.new_inst(Op::Real(opcode), &[&results], &[&address, &data[0], &data[1]]);
    (paired.mods.imm, paired.object) = ((offsets[0] / unit) | ((offsets[1] / unit) << 8), first.object);
    Some(Inst { position: first.position, ..paired })
}
