//! What the scheduler must keep in order, and what it should not.

use wavelift_mc::{Flags, Format, Reg, op};
use wavelift_mir::{Function, Inst, Op, Operand};
use wavelift_regalloc::{Allocator, Budget};

use crate::case;

fn is(inst: &Inst, flags: Flags) -> bool {
    inst.opcode().is_some_and(|opcode| opcode.is(flags))
}

/// Whether the two instructions of a random function must stay in this order, their values aside.
fn conflict(function: &Function, first: &Inst, second: &Inst) -> bool {
    let format = |inst: &Inst| inst.opcode().map(|opcode| opcode.info().format);
    let is_wall = |inst: &Inst| inst.op == Op::Leave || function[inst.defs()].contains(&Operand::Phys(Reg::M0));
    let is_barrier = |inst: &Inst| inst.op == Op::Real(op::S_BARRIER);
    let writes = |inst: &Inst| is(inst, Flags::STORE | Flags::ATOMIC) || is_barrier(inst);
    let accesses = |inst: &Inst| writes(inst) || is(inst, Flags::LOAD);
    let sees_lds = |inst: &Inst| matches!(format(inst), Some(Format::Ds | Format::Flat)) || is_barrier(inst);
    let sees_global = |inst: &Inst| format(inst) != Some(Format::Ds);
    let share_memory = sees_lds(first) && sees_lds(second) || sees_global(first) && sees_global(second);
    is_wall(first)
        || is_wall(second)
        || accesses(first) && accesses(second) && (writes(first) || writes(second)) && share_memory
}

#[test]
fn effects_keep_their_order() {
    let (mut allocator, mut swaps) = (Allocator::default(), 0);
    for seed in 0..100 {
        let (before, target) = case(seed);
        let mut after = before.clone();
        allocator.prepare(&after, &target, Budget::default());
        allocator.schedule(&mut after);
        for (block, data) in before.blocks.iter() {
            let mut places: Vec<Option<&Inst>> = after.blocks[block].insts.iter().map(Some).collect();
            let mut take = |inst: &Inst| {
                let is_same = |other: &Option<&Inst>| other.is_some_and(|o| (o.op, o.start) == (inst.op, inst.start));
                places.iter().position(is_same).inspect(|&place| places[place] = None).expect("nothing is lost")
            };
            let moved: Vec<usize> = data.insts.iter().map(&mut take).collect();
            for (late, second) in data.insts.iter().enumerate() {
                assert!(!is(second, Flags::READS_SCC) || moved[late] == moved[late - 1] + 1, "seed {seed}: SCC");
                for (_, first) in data.insts[..late].iter().enumerate().filter(|&(early, _)| moved[early] > moved[late])
                {
                    assert!(!conflict(&before, first, second), "seed {seed}: {:?} and {:?}", first.op, second.op);
                    swaps += 1;
                }
            }
        }
    }
    assert!(swaps > 300, "only {swaps} pairs changed places");
}
