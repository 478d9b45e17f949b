//! Forward dataflow for the passes that insert instructions.
//!
//! A block is walked again whenever more can be pending at its start, and the edits of its last walk stand. What is
//! pending at a start only grows, so this ends, though an edit can make less pending after it. A nest of loops is
//! finished before the code after it, so the states of its blocks can then serve other blocks.

use crate::program::{Edit, Program};

/// What may be pending at a point, over all paths to it.
pub(crate) trait State: Default {
    /// Makes nothing pending, and keeps any allocation.
    fn clear(&mut self);

    fn is_empty(&self) -> bool;

    /// Adds what is pending in `other`, and returns whether that could call for other edits.
    fn merge(&mut self, other: &Self) -> bool;
}

#[derive(Debug, Default)]
pub(crate) struct Flow<S> {
    states: Vec<S>,
    /// The states that no block has.
    spare: Vec<usize>,
    /// For each unfinished block at whose start something is pending, its state.
    at_start: Vec<Option<usize>>,
    is_stale: Vec<bool>,
    loop_ends: Vec<usize>,
    current: S,
}

/// For the first block of each loop, finds the block after its last. Other blocks get zero.
pub(crate) fn find_loop_ends(program: &Program, ends: &mut Vec<usize>) {
    ends.clear();
    ends.resize(program.blocks.len(), 0);
    for (index, block) in program.blocks.iter().enumerate() {
        block.exit.successors().filter(|&to| to <= index).for_each(|to| ends[to] = index + 1);
    }
}

impl<S: State> Flow<S> {
    /// Edits the program by `walk`, which takes a state from a block's start to its end and pushes the block's edits.
    pub fn run(&mut self, program: &mut Program, mut walk: impl FnMut(&Program, usize, &mut S, &mut Vec<Edit>)) {
        let count = program.blocks.len();
        self.spare.clear();
        self.spare.extend((0..self.states.len()).rev());
        self.at_start.clear();
        self.at_start.resize(count, None);
        self.is_stale.clear();
        self.is_stale.resize(count, true);
        find_loop_ends(program, &mut self.loop_ends);
        program.edit(|program, edits| {
            // The current nest, or a block in no loop, and the block at which its next sweep starts.
            let (mut nest, mut block, mut again) = (0..0, 0, None);
            while block < count {
                nest.end = nest.end.max(self.loop_ends[block]).max(block + 1);
                if std::mem::take(&mut self.is_stale[block]) {
                    self.current.clear();
                    if let Some(state) = self.at_start[block] {
                        self.current.merge(&self.states[state]);
                    }
                    edits.record(block, |edits| walk(program, block, &mut self.current, edits));
                    for to in program.blocks[block].exit.successors() {
                        if self.pass_on(to) && to <= block {
                            again = Some(to.min(again.unwrap_or(to)));
                        }
                    }
                }
                block += 1;
                if block == nest.end {
                    block = again.take().unwrap_or_else(|| {
                        self.spare.extend(self.at_start[std::mem::replace(&mut nest, block..block)].iter().flatten());
                        block
                    });
                }
            }
        });
    }

    /// Adds the current state to that at the start of a block. Returns whether the block needs another walk for that.
    fn pass_on(&mut self, to: usize) -> bool {
        if self.current.is_empty() {
            return false;
        }
        let state = *self.at_start[to].get_or_insert_with(|| {
            let state = self.spare.pop().unwrap_or(self.states.len());
            self.states.resize_with(self.states.len().max(state + 1), S::default);
            self.states[state].clear();
            state
        });
        let has_grown = self.states[state].merge(&self.current);
        self.is_stale[to] |= has_grown;
        has_grown
    }
}
