//! Runs the old code and the new side by side, for every outcome of their tests. They must execute the same
//! instructions, less writes of EXEC that nothing reads and arithmetic that only the end follows.

use std::collections::HashSet;

use wavelift_mc::{Flags, Inst, Operand, Reg};

use super::{CheckError, Checked, Snapshot, format, is_vector_access, names_exec, text, writes_exec};
use crate::program::{Block, Exit, Program, Test};

/// A block, and the position of its next instruction.
type Position = (usize, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    old: Position,
    new: Position,
    /// For SCC and for EXEC: the outcome of a test since the last instruction, and whether a write was dropped.
    outcomes: [Option<bool>; 2],
    is_stale: [bool; 2],
}

fn tested(test: Test) -> usize {
    usize::from(test != Test::Scc)
}

fn start(blocks: &[Block], block: usize) -> Position {
    (block, blocks[block].items.start)
}

/// The old position of each instruction that is left. The pass moves those of a block towards its end.
fn origins(old: &Snapshot, new: &Program) -> Option<Vec<usize>> {
    let mut origins = vec![0; new.items.len()];
    for block in &new.blocks {
        let mut end = block.items.end;
        for position in block.items.clone().rev() {
            end = old.items[..end].iter().rposition(|item| item.inst == new.items[position].inst)?;
            origins[position] = end;
        }
    }
    Some(origins)
}

pub(super) fn check(old: &Snapshot, new: &Program) -> Checked {
    let origins = origins(old, new).ok_or_else(|| CheckError("an instruction is new".into()))?;
    let whole_exec = Operand::Reg(Reg::EXEC, (new.target.wave_size() / 32) as u8);
    let (old_start, new_start) = (start(&old.blocks, 0), start(&new.blocks, 0));
    let mut states = vec![State { old: old_start, new: new_start, outcomes: [None; 2], is_stale: [false; 2] }];
    let mut seen = HashSet::new();
    while let Some(mut state) = states.pop() {
        let (old_block, new_block) = (&old.blocks[state.old.0], &new.blocks[state.new.0]);
        let wrong = |what: &str| Err(CheckError(format!("in .L{}, {what}", state.new.0)));
        // The old position of the next instruction that the new code executes.
        let next = new_block.items.contains(&state.new.1).then(|| origins[state.new.1]);
        if next.is_none() && new_block.exit != Exit::End {
            if matches!(new_block.exit, Exit::Branch { test, .. } if state.is_stale[tested(test)]) {
                return wrong("the branch tests what a dropped instruction wrote");
            }
            let taken = exits(new_block.exit, state).map(|(to, state)| State { new: start(&new.blocks, to), ..state });
            states.extend(taken.filter(|&state| seen.insert(state)));
        } else if old_block.items.contains(&state.old.1) {
            let inst: &Inst = &old.items[state.old.1];
            let sets = [inst.opcode.is(Flags::WRITES_SCC), format(inst).is_salu() && inst.dst[0] == whole_exec];
            let is_kept = next == Some(state.old.1);
            if is_kept {
                let uses_exec = inst.opcode.is(Flags::BRANCH)
                    || names_exec(inst)
                    || format(inst).is_valu()
                    || is_vector_access(inst);
                if state.is_stale[0] && inst.opcode.is(Flags::READS_SCC) || state.is_stale[1] && uses_exec {
                    return wrong(&format!("`{}` reads what a dropped instruction wrote", text(inst, new.target)));
                }
            } else {
                let is_alu = format(inst).is_salu() || format(inst).is_valu();
                if !is_alu || inst.opcode.is(Flags::SIDE_EFFECT) || !sets[1] && next.is_some() {
                    return wrong(&format!("a path misses `{}`", text(inst, new.target)));
                }
            }
            for (index, changes) in [sets[0], writes_exec(inst)].into_iter().enumerate() {
                state.outcomes[index].take_if(|_| is_kept || changes);
                state.is_stale[index] = if sets[index] { !is_kept } else { state.is_stale[index] };
            }
            state.old.1 += 1;
            state.new.1 += usize::from(is_kept);
            states.push(state);
        } else if old_block.exit != Exit::End {
            let exit = match old_block.exit {
                // Such a branch only saves time, so the new code need not take it.
                Exit::Branch { test: Test::WorthRunning, yes, no }
                    if state.outcomes[1].is_none() || next.is_some_and(|next| leads_to(old, yes, no, next)) =>
                {
                    Exit::Jump(yes)
                }
                exit => exit,
            };
            let taken = exits(exit, state).map(|(to, state)| State { old: start(&old.blocks, to), ..state });
            states.extend(taken.filter(|&state| seen.insert(state)));
        } else if next.is_some() {
            return wrong("a path goes on past the end");
        }
    }
    Ok(())
}

/// Where an exit can lead in a state, with the outcome of its test noted.
fn exits(exit: Exit, state: State) -> impl Iterator<Item = (usize, State)> {
    exit.successors().zip([true, false]).filter_map(move |(to, outcome)| {
        let mut state = state;
        let Exit::Branch { test, .. } = exit else { return Some((to, state)) };
        (*state.outcomes[tested(test)].get_or_insert(outcome) == outcome).then_some((to, state))
    })
}

/// Whether the instruction at `position` is among the first few blocks that a skip from `first` to `join` passes over.
fn leads_to(code: &Snapshot, first: usize, join: usize, position: usize) -> bool {
    const MOST_BLOCKS: usize = 64;
    let blocks = std::iter::successors(Some(first), |&block| code.blocks[block].exit.successors().next());
    blocks
        .take(MOST_BLOCKS)
        .take_while(|&block| block != join)
        .any(|block| code.blocks[block].items.contains(&position))
}
