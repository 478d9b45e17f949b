//! Unrolling of innermost loops that run a constant number of times: wholly if that is short, or else by a factor,
//! so that the loads of several rounds can be in flight together. Rounds that the factor leaves over run first.
//!
//! The copies go before the original, so the values that are used after the loop stay as they are.

use cranelift_entity::EntityRef;

use super::ends;
use super::trips::trip_count;
use crate::cfg::{Cfg, Loop};
use crate::passes::edit::Copier;
use crate::{AddressSpace, Block, Body, Op};

/// The most instructions that a loop may become when it vanishes. It is worth more if it loads, since each
/// round that stays waits for memory, or if constant offsets would pair its accesses to local memory. It is worth most
/// if they would turn private memory into registers.
const MAX_WHOLE: u64 = 400;
const MAX_WHOLE_MEMORY: u64 = 1000;
const MAX_WHOLE_PRIVATE: u64 = 2500;
/// The most instructions and copies in a loop that stays.
const MAX_PARTIAL: u64 = 400;
const MAX_FACTOR: u64 = 16;

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Unroller {
    copier: Copier,
}

/// What a loop holds.
#[derive(Default)]
struct Contents {
    size: u64,
    max_whole: u64,
    has_loads: bool,
}

impl Unroller {
    /// Takes a tidy body, and leaves it untidy if it returns true. Adds at most `budget` instructions, and takes them
    /// off it. `partly` allows loops to be unrolled by a factor.
    pub fn run(&mut self, body: &mut Body, cfg: &Cfg, partly: bool, budget: &mut u64) -> bool {
        let mut changed = false;
        for id in cfg.loops() {
            let Some(contents) = contents(body, cfg, id) else { continue };
            let Some(trips) = trip_count(body, cfg, id) else { continue };
            let factor = if trips.saturating_mul(contents.size) <= contents.max_whole {
                trips
            } else {
                let most = (MAX_PARTIAL / contents.size).min(MAX_FACTOR);
                if !partly || !contents.has_loads || most < 2 {
                    continue;
                }
                (2..=most).rev().find(|&factor| trips.is_multiple_of(factor)).unwrap_or(most)
            };
            if let Some(left) = budget.checked_sub((trips % factor + factor - 1) * contents.size) {
                *budget = left;
                self.unroll(body, cfg, id, factor, trips);
                changed = true;
            }
        }
        changed
    }

    fn unroll(&mut self, body: &mut Body, cfg: &Cfg, id: Loop, factor: u64, trips: u64) {
        let (header, (preheader, latch)) = (cfg[id].header, ends(cfg, id));
        let back = usize::from(body[latch].edges[0].target != header);
        let copies = trips % factor + factor - 1;
        let first = if copies > 0 { body.blocks.next_key() } else { header };
        let mut new_header = header;
        for copies_left in (1..=copies).rev() {
            let start = body.blocks.len();
            if copies_left == factor - 1 {
                new_header = Block::new(start);
            }
            let copy_of = |block| Block::new(start + (cfg.index(block) - cfg.index(header)) as usize);
            for &block in cfg.loop_blocks(id) {
                let copy = body.add_block();
                for place in 0..body.params(block).len() {
                    let param = body.params(block)[place];
                    self.copier.set(param, body.add_param(copy, body.ty(param)));
                }
                self.copier.copy_block(body, block, copy);
                if block == latch {
                    body.set_jump(copy, body[copy].edges[back]);
                    body[copy].edges[0].target = if copies_left > 1 { body.blocks.next_key() } else { header };
                } else {
                    body[copy].edges.iter_mut().for_each(|edge| edge.target = copy_of(edge.target));
                }
            }
            self.copier.clear();
        }
        body[preheader].edges[0].target = first;
        if factor == trips {
            body.set_jump(latch, body[latch].edges[1 - back]);
        } else {
            body[latch].edges[back].target = new_header;
        }
    }
}

/// `None` unless the loop is innermost, only its latch leaves it, and all of it may be copied.
fn contents(body: &Body, cfg: &Cfg, id: Loop) -> Option<Contents> {
    let (_, latch) = ends(cfg, id);
    let mut contents = Contents { max_whole: MAX_WHOLE, ..Contents::default() };
    for &block in cfg.loop_blocks(id) {
        if cfg.loop_of(block) != Some(id) || (block != latch && body.successors(block).any(|to| !cfg.contains(id, to)))
        {
            return None;
        }
        contents.size += 1 + body.params(block).len() as u64 / 8;
        for &value in body.insts(block) {
            contents.size += match body.view(value) {
                // Assembly may define a label.
                (Op::Asm(_), _) => return None,
                (Op::Load(_) | Op::BufferLoad(_), _) => {
                    contents.has_loads = true;
                    contents.max_whole = contents.max_whole.max(MAX_WHOLE_MEMORY);
                    1
                }
                (Op::PtrAdd, &[_, bytes]) if body.as_const(bytes).is_none() => {
                    contents.max_whole = contents.max_whole.max(match body.ty(value).space() {
                        Some(AddressSpace::Private) => MAX_WHOLE_PRIVATE,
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
    Some(contents)
}
