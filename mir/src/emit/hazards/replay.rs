//! With XNACK, a fault replays a whole run of adjacent memory instructions, so none of a run may write a register that
//! any of them reads, and a store may not follow a load. An `s_nop` ends a run.

use wavelift_mc::target::Hazards;
use wavelift_mc::{Flags, op};

use crate::emit::item::Item;
use crate::emit::kinds::Kind;
use crate::emit::operands::RegSet;
use crate::emit::program::{Edit, Program};

struct Run {
    /// Which of the two kinds of run it is.
    kind: Kind,
    read: RegSet,
    written: RegSet,
    /// Its first instruction overwrites its own source, which is safe only alone.
    is_closed: bool,
}

impl Run {
    fn admits(&self, inst: &Item) -> bool {
        let overwrites = inst.feeds(inst) || self.read.touches_any(&inst.dst);
        self.written == RegSet::default() && !overwrites
            || !(self.is_closed
                || overwrites
                || self.written.touches_any(&inst.src)
                || inst.opcode.is(Flags::STORE | Flags::ATOMIC))
    }
}

#[inline(never)]
pub(super) fn break_runs(program: &mut Program) {
    let mut replayed = Kind::empty();
    replayed.set(Kind::SMEM, program.target.hazards().contains(Hazards::REPLAYS_SCALAR_RUNS));
    replayed.set(Kind::VMEM, program.target.hazards().contains(Hazards::REPLAYS_VECTOR_RUNS));
    if replayed.is_empty() {
        return;
    }
    program.edit(|program, edits| {
        let mut run: Option<Run> = None;
        for block in 0..program.blocks.len() {
            edits.record(block, |edits| {
                for (place, inst) in program.items_of(block) {
                    let kind = inst.kind & replayed;
                    if kind.is_empty() {
                        run = None;
                        continue;
                    }
                    if run.take_if(|run| run.kind != kind || !run.admits(inst)).is_some_and(|run| run.kind == kind) {
                        edits.push(Edit::InsertBefore(place, Item::control(op::S_NOP, 0)));
                    }
                    let run = run.get_or_insert_with(|| {
                        let is_closed = inst.feeds(inst);
                        Run { kind, read: RegSet::default(), written: RegSet::default(), is_closed }
                    });
                    inst.src.iter().for_each(|&source| run.read.insert(source));
                    run.written.insert(inst.dst[0]);
                }
            });
            if program.ends_in_branch(block) {
                run = None;
            }
        }
    });
}
