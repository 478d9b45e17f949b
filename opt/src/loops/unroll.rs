//! Unrolling of innermost loops that run a constant number of times: wholly if that is short, or else by a factor,
//! so that the loads of several rounds can be in flight together. Rounds that the factor leaves over run first.
//!
//! A loop that indexes private memory may also have other loops inside it, or a `break`, if it vanishes wholly.
//!
//! The copies go before the original, so the values that are used after the loop stay as they are.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::trip_count::trip_count;
use super::{ends, is_canonical};
use crate::edit::Copier;
use wavelift_ir::cfg::{Cfg, Loop};
use wavelift_ir::{AddressSpace, Block, Body, Edge, Op, Value};

/// The most instructions that a loop may become when it vanishes. It is worth more if it loads, since each
/// round that stays waits for memory, or if constant offsets would pair its accesses to local memory. It is worth most
/// if they would turn private memory into registers.
const MAX_WHOLE: u64 = 400;
const MAX_WHOLE_MEMORY: u64 = 1000;
const MAX_WHOLE_PRIVATE: u64 = 2500;
/// For the sake of private memory, a loop of so few rounds vanishes whatever its size, as far as the budget goes.
const FEW_ROUNDS: u64 = 4;
/// The most instructions and copies in a loop that stays.
const MAX_PARTIAL: u64 = 400;
const MAX_FACTOR: u64 = 16;
/// Loops are unrolled from the inside out, up to this many levels.
const MAX_LEVELS: u32 = 4;
/// No larger nest of loops is looked at, which bounds the work for a deep one.
const MAX_NEST_BLOCKS: usize = 256;
/// Unrolling may add this many instructions to a function, and as many again as it has.
const MAX_GROWTH: u64 = 10_000;

/// How much further a function may be unrolled.
pub struct UnrollBudget {
    instructions: u64,
    levels_done: u32,
}

impl UnrollBudget {
    /// The budget of a body that has not been unrolled.
    pub fn new(body: &Body) -> UnrollBudget {
        UnrollBudget { instructions: MAX_GROWTH + body.insts.len() as u64, levels_done: 0 }
    }
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Unroller {
    copier: Copier,
    /// For each block of the loop: which of a round's new blocks it is, unless it continues the one before.
    copies: Vec<Option<usize>>,
    /// The loops around those that have changed, which the graph no longer describes.
    is_stale: SecondaryMap<Loop, bool>,
}

/// A loop that can be unrolled.
struct Counted {
    /// The block that tests the count, and how often that runs if no `break` is taken.
    test: Block,
    tests: u64,
    size: u64,
    is_short: bool,
    has_loads: bool,
}

impl Unroller {
    /// Unrolls one level. Returns whether it did, in which case the graph is no longer canonical.
    pub fn run(
        &mut self,
        body: &mut Body,
        cfg: &Cfg,
        uses: &SecondaryMap<Value, u32>,
        budget: &mut UnrollBudget,
    ) -> bool {
        if budget.levels_done == MAX_LEVELS {
            return false;
        }
        // A loop around one that was unrolled already has several loads in flight.
        let partly = budget.levels_done == 0;
        let mut changed = false;
        self.is_stale.clear();
        let nests = cfg.loops().rev().filter(|&id| is_nest(cfg, id) && cfg.loop_blocks(id).len() <= MAX_NEST_BLOCKS);
        for id in cfg.loops().filter(|&id| !is_nest(cfg, id)).chain(nests) {
            if self.is_stale[id] {
                continue;
            }
            let Some(Counted { test, tests, size, is_short, has_loads }) = counted(body, cfg, uses, id) else {
                continue;
            };
            let most = (MAX_PARTIAL / size).min(MAX_FACTOR);
            let factor = match () {
                _ if is_short => tests,
                _ if !partly || !has_loads || most < 2 || test != ends(cfg, id).1 => continue,
                _ => (2..=most).rev().find(|&factor| tests.is_multiple_of(factor)).unwrap_or(most),
            };
            if let Some(left) = budget.instructions.checked_sub((tests % factor + factor - 1) * size) {
                budget.instructions = left;
                self.unroll(body, cfg, id, test, factor, tests);
                changed = true;
                for outer in std::iter::successors(cfg[id].parent, |&outer| cfg[outer].parent) {
                    if std::mem::replace(&mut self.is_stale[outer], true) {
                        break;
                    }
                }
            }
        }
        budget.levels_done += u32::from(changed);
        changed
    }

    fn unroll(&mut self, body: &mut Body, cfg: &Cfg, id: Loop, test: Block, factor: u64, tests: u64) {
        let (header, (mut current, _)) = (cfg[id].header, ends(cfg, id));
        let inside = usize::from(!cfg.contains(id, body[test].edges[0].target));
        self.plan_blocks(body, cfg, id, test);
        self.copier.clear();
        // `current` is yet to end, with this edge to the header.
        let (mut edge, mut new_header) = (body[current].edges[0], header);
        for copies_left in (1..tests % factor + factor).rev() {
            if copies_left == factor - 1 && factor < tests {
                new_header = body.add_block();
                let args = self.copier.copy_list(body, edge.args);
                body.set_jump(current, Edge { target: new_header, args });
                self.copier.copy_params(body, header, new_header);
                current = new_header;
            } else {
                self.copier.pass(body, edge);
            }
            (current, edge) = self.copy_round(body, cfg, id, (test, inside), current);
        }
        let args = self.copier.copy_list(body, edge.args);
        body.set_jump(current, Edge { target: header, args });
        if factor == tests {
            body.set_jump(test, body[test].edges[1 - inside]);
        } else {
            body[test].edges[inside].target = new_header;
        }
    }

    fn plan_blocks(&mut self, body: &Body, cfg: &Cfg, id: Loop, test: Block) {
        let mut numbers = 0..;
        self.copies.clear();
        self.copies.push(None);
        self.copies.extend(cfg.loop_blocks(id).array_windows().map(|&[before, block]| {
            let continues = cfg.preds(block) == [before] && (before == test || body[before].edges.len() == 1);
            if continues { None } else { numbers.next() }
        }));
    }

    /// Appends a round that does not test. Returns its last block, which has not ended, and the edge to the header.
    fn copy_round(
        &mut self,
        body: &mut Body,
        cfg: &Cfg,
        id: Loop,
        (test, inside): (Block, usize),
        mut current: Block,
    ) -> (Block, Edge) {
        let (blocks, start) = (cfg.loop_blocks(id), body.blocks.len());
        self.copies.iter().flatten().for_each(|_| _ = body.add_block());
        let copy_of = |block| {
            let number = self.copies[(cfg.index(block) - cfg.index(blocks[0])) as usize];
            Block::new(start + number.expect("a block that is jumped to has a copy"))
        };
        for (place, &block) in blocks.iter().enumerate() {
            if self.copies[place].is_some() {
                current = copy_of(block);
                self.copier.copy_params(body, block, current);
            }
            self.copier.copy_insts(body, block, current);
            let edge = body[block].edges[if block == test { inside } else { 0 }];
            match self.copies.get(place + 1) {
                None => return (current, edge),
                Some(None) => self.copier.pass(body, edge),
                Some(Some(_)) => {
                    self.copier.copy_exit(body, block, current);
                    if block == test {
                        body.set_jump(current, body[current].edges[inside]);
                    }
                    let staying = body[current].edges.iter_mut().filter(|edge| cfg.contains(id, edge.target));
                    staying.for_each(|edge| edge.target = copy_of(edge.target));
                }
            }
        }
        unreachable!("a loop has blocks")
    }
}

/// Whether a loop has others inside it. The first of those has the next number.
fn is_nest(cfg: &Cfg, id: Loop) -> bool {
    id.index() + 1 < cfg.loops().len() && cfg[Loop::new(id.index() + 1)].parent == Some(id)
}

/// `None` unless the loop may be copied, and is left by a count that each round tests.
fn counted(body: &Body, cfg: &Cfg, uses: &SecondaryMap<Value, u32>, id: Loop) -> Option<Counted> {
    let blocks = cfg.loop_blocks(id);
    if !is_canonical(body, cfg, id) {
        return None;
    }
    let (_, latch) = ends(cfg, id);
    let is_own = |block| cfg.loop_of(block) == Some(id);
    let exits = || blocks.iter().copied().filter(|&block| body.successors(block).any(|to| !cfg.contains(id, to)));
    let has_breaks = exits().nth(1).is_some();
    let mut tests = exits().filter(|&test| is_own(test) && cfg.dominates(test, latch));
    let (test, tests) = tests.find_map(|test| Some((test, trip_count(body, cfg, id, test)?)))?;
    if test != latch && body[latch].edges.len() > 1 || has_breaks && !keeps_its_values(body, cfg, uses, id) {
        return None;
    }
    let (mut size, mut max_whole, mut has_loads) = (0, MAX_WHOLE, false);
    for &block in blocks {
        size += 1 + body.params(block).len() as u64 / 8;
        for &value in body.insts(block) {
            size += match body.view(value) {
                // Assembly may define a label.
                (Op::Asm(_), _) => return None,
                (Op::Load(_) | Op::BufferLoad(_), _) => {
                    (has_loads, max_whole) = (true, max_whole.max(MAX_WHOLE_MEMORY));
                    1
                }
                (Op::PtrAdd, &[_, bytes]) if body.as_const(bytes).is_none() => {
                    max_whole = max_whole.max(match body.ty(value).space() {
                        Some(AddressSpace::Private) if is_own(block) => MAX_WHOLE_PRIVATE,
                        Some(AddressSpace::Local) => MAX_WHOLE_MEMORY,
                        _ => MAX_WHOLE,
                    });
                    1
                }
                (Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::FDiv | Op::FRem | Op::Sqrt | Op::Math(_), _) => 8,
                _ => 1,
            };
        }
    }
    let is_short = tests.saturating_mul(size) <= max_whole || max_whole == MAX_WHOLE_PRIVATE && tests <= FEW_ROUNDS;
    let is_plain = !has_breaks && !is_nest(cfg, id);
    (is_plain || is_short && max_whole == MAX_WHOLE_PRIVATE).then_some(Counted {
        test,
        tests,
        size,
        is_short,
        has_loads,
    })
}

/// Whether a loop's values leave it only as the arguments of edges. The copy of a `break` can then pass on its own.
fn keeps_its_values(body: &Body, cfg: &Cfg, uses: &SecondaryMap<Value, u32>, id: Loop) -> bool {
    let is_inside = |value: &&Value| body[**value].block.expand().is_some_and(|block| cfg.contains(id, block));
    let (mut all_uses, mut own_uses) = (0, 0);
    for &block in cfg.loop_blocks(id) {
        all_uses += body.params(block).iter().chain(body.insts(block)).map(|&it| uses[it] as usize).sum::<usize>();
        let args = body.insts(block).iter().flat_map(|&value| body.args(value)).chain(body.exit_args(block));
        own_uses +=
            args.chain(body[block].edges.iter().flat_map(|edge| body.list(edge.args))).filter(is_inside).count();
    }
    all_uses == own_uses
}
