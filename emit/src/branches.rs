//! Removes the control flow that structuring and allocation leave and nothing needs.
//!
//! One walk from the last block to the first drops dead changes of EXEC, short skips and the edges into empty blocks,
//! each of which can expose the others. A second drops the blocks that are no longer reached.

use wavelift_mc::{Flags, Format, Operand, Reg};

use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::program::{Block, Exit, Program, Test};

/// The most instructions that run with no lanes to save a branch. A taken branch costs about as much as eight.
const MAX_SKIPPED: usize = 6;
const UNREACHED: usize = usize::MAX;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// The block to which a jump to this one may go.
    shortcut: usize,
    reads_exec: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Simplifier {
    entries: Vec<Entry>,
    new_positions: Vec<usize>,
    stack: Vec<usize>,
}

impl Simplifier {
    pub fn run(&mut self, program: &mut Program) {
        self.entries.clear();
        self.entries.extend((0..program.blocks.len()).map(|shortcut| Entry { shortcut, reads_exec: true }));
        for block in (0..program.blocks.len()).rev() {
            self.simplify(block, program);
        }
        for block in 0..program.blocks.len() {
            program.blocks[block].exit = self.thread(program.blocks[block].exit, program);
        }
        self.drop_unreached(program);
        let mut ends_early = false;
        for block in 0..program.blocks.len() {
            if matches!(program.blocks[block].exit, Exit::Jump(to) if to != block + 1 && only_ends(to, program)) {
                program.blocks[block].exit = Exit::End;
                ends_early = true;
            }
        }
        if ends_early {
            self.drop_unreached(program);
        }
    }

    fn simplify(&mut self, block: usize, program: &mut Program) {
        let mut exit = program.blocks[block].exit.map(|to| self.entries[to].shortcut);
        match exit {
            Exit::Branch { yes, no, .. } if only_ends(yes, program) && only_ends(no, program) => exit = Exit::Jump(yes),
            Exit::Branch { test: Test::WorthRunning, yes, no } if is_cheap_to_run(yes, no, program) => {
                exit = Exit::Jump(yes);
            }
            _ => {}
        }
        program.blocks[block].exit = exit;
        self.entries[block].reads_exec = self.drop_dead_code(block, program);
        if let Exit::Jump(to) = exit
            && program.blocks[block].items.is_empty()
        {
            self.entries[block].shortcut = to;
        }
    }

    /// Drops unread writes of EXEC, and arithmetic that only the end follows. Returns whether the block's first EXEC
    /// may be read.
    fn drop_dead_code(&self, block: usize, program: &mut Program) -> bool {
        let Block { items: ref range, exit } = program.blocks[block];
        let mut range = range.clone();
        if exit.successors().all(|to| to > block && only_ends(to, program)) {
            range.end -= program.items[range.clone()].iter().rev().take_while(|item| item.is(Kind::PURE)).count();
        }
        let mut exec_is_read = matches!(exit, Exit::Branch { test: Test::AnyLane | Test::WorthRunning, .. })
            || exit.successors().any(|to| self.entries[to].reads_exec);
        let whole_exec = Operand::Reg(Reg::EXEC, (program.target.wave_size() / 32) as u8);
        let sets_exec =
            |item: &Item| item.writes.meets(Footprint::EXEC) && item.dst[0] == whole_exec && item.is(Kind::SALU);
        let reads_exec = |item: &Item| item.is(Kind::READS_EXEC) || item.reads.meets(Footprint::EXEC);

        // What is kept is `items[..unseen]` and `items[kept..]`.
        let items = &mut program.items[range.clone()];
        let (mut unseen, mut kept) = (items.len(), items.len());
        loop {
            let writer = items[..unseen].iter().rposition(sets_exec);
            let after = writer.map_or(0, |position| position + 1)..unseen;
            exec_is_read = exec_is_read || items[after.clone()].iter().any(reads_exec);
            kept -= after.len();
            if kept != after.start {
                items.copy_within(after, kept);
            }
            let Some(position) = writer else { break };
            let item = &items[position];
            let is_scc_read = || {
                let next = items[kept..].iter().find(|item| item.is(Kind::READS_SCC | Kind::WRITES_SCC));
                next.map_or(matches!(exit, Exit::Branch { test: Test::Scc, .. }), |item| item.is(Kind::READS_SCC))
            };
            if exec_is_read || !item.is(Kind::PURE) || item.is(Kind::WRITES_SCC) && is_scc_read() {
                exec_is_read = reads_exec(item);
                kept -= 1;
                if kept != position {
                    items[kept] = items[position];
                }
            }
            unseen = position;
        }
        program.blocks[block].items = range.start + kept..range.end;
        exec_is_read
    }

    /// Sends a branch past an empty block that tests the same thing.
    fn thread(&self, exit: Exit, program: &Program) -> Exit {
        let exit = exit.map(|to| self.entries[to].shortcut);
        let Exit::Branch { test: test @ (Test::AnyLane | Test::WorthRunning), yes, no } = exit else { return exit };
        let outcomes = |to: usize| match program.blocks[to].exit {
            Exit::Branch { test, yes, no } if test != Test::Scc && program.blocks[to].items.is_empty() => (yes, no),
            _ => (to, to),
        };
        // Only a branch that must be made says that the other way has lanes.
        let yes = if test == Test::AnyLane { outcomes(yes).0 } else { yes };
        Exit::Branch { test, yes, no: outcomes(no).1 }.map(|to| to)
    }

    fn drop_unreached(&mut self, program: &mut Program) {
        self.new_positions.clear();
        self.new_positions.resize(program.blocks.len(), UNREACHED);
        self.stack.push(0);
        while let Some(block) = self.stack.pop() {
            if std::mem::replace(&mut self.new_positions[block], 0) == UNREACHED {
                self.stack.extend(program.blocks[block].exit.successors());
            }
        }
        if !self.new_positions.contains(&UNREACHED) {
            return;
        }
        let mut count = 0;
        for (block, position) in
            self.new_positions.iter_mut().enumerate().filter(|(_, position)| **position != UNREACHED)
        {
            program.blocks.swap(count, block);
            *position = count;
            count += 1;
        }
        program.blocks.truncate(count);
        for block in &mut program.blocks {
            block.exit = block.exit.map(|to| self.new_positions[to]);
        }
    }
}

fn only_ends(block: usize, program: &Program) -> bool {
    program.blocks[block].exit == Exit::End && program.blocks[block].items.is_empty()
}

/// Whether only jumps and a few instructions that do nothing with no lanes lead from `block` to `join`.
fn is_cheap_to_run(mut block: usize, join: usize, program: &Program) -> bool {
    let mut count = 0;
    while block != join {
        let insts = &program.items[program.blocks[block].items.clone()];
        count += insts.len().max(1);
        if count > MAX_SKIPPED || !insts.iter().all(|inst| is_harmless(inst, program)) {
            return false;
        }
        match program.blocks[block].exit {
            Exit::Jump(to) if to > block || to == join => block = to,
            Exit::End => return only_ends(join, program),
            _ => return false,
        }
    }
    true
}

/// Whether an instruction is harmless with no lanes, and quick: nothing will wait for it.
fn is_harmless(inst: &Item, program: &Program) -> bool {
    let format = inst.opcode.info().format;
    let is_alu = format.is_salu() || format.is_valu();
    let is_store =
        format != Format::Smem && inst.opcode.is(Flags::STORE | Flags::ATOMIC) && inst.dst[0] == Operand::None;
    let ignores_lanes = Flags::SIDE_EFFECT | Flags::BRANCH | Flags::IGNORES_EXEC | Flags::CROSS_LANE;
    // An `alloca` that no lane reaches must not grow the frame.
    let is_lasting = matches!(inst.dst[0], Operand::Reg(reg, _) if reg.0 < program.reserved_sgprs);
    (is_alu || is_store) && !is_lasting && !inst.opcode.is(ignores_lanes | Flags::MFMA | Flags::WMMA)
}
