//! Reconvergence: how each block that lanes wait for restores EXEC. Every block must lead to the one that returns.

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Body};

use crate::divergence::Divergence;

/// Masks, of up to two dwords, may take half of the SGPRs beyond these. Without a bound they would also take quadratic
/// time, since each edge passes on all of them.
const WORKING_SGPRS: u32 = 20;

/// What EXEC becomes at the start of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry {
    /// No lane waits for the block: those that jump to it are all.
    #[default]
    Direct,
    /// The block only ends the program, so it does not matter.
    Ignore,
    /// All the lanes that ran this dominator: the end of an `if` or a loop.
    Restore(Block),
    /// Those that this block's branch did not send the other way: an `else`.
    Remainder(Block),
    /// Each edge adds its lanes to a mask.
    Gather,
    /// Each edge writes the block's number to a VGPR that is kept for the purpose. That is slower than a mask, but
    /// any number of blocks can share it.
    Tagged,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockPlan {
    pub entry: Entry,
    /// A later block needs the lanes that ran this one.
    pub saves_exec: bool,
}

#[derive(Default)]
pub struct Reconvergence {
    pub blocks: SecondaryMap<Block, BlockPlan>,
    /// Forward edges as indices in the block order, sorted by source. Those already passed are removed lazily.
    open_edges: Vec<(u32, u32)>,
    /// For each mask that may be live at once, the index in the block order from which it is free.
    masks: Vec<u32>,
    pub has_tags: bool,
}

impl Reconvergence {
    pub fn compute(&mut self, body: &Body, cfg: &Cfg, divergence: &Divergence, is_callee: bool, sgprs: u32) {
        let most_masks = (sgprs.saturating_sub(WORKING_SGPRS) / 4) as usize;
        self.masks.clear();
        self.has_tags = false;
        self.blocks.clear();
        self.blocks.resize(body.blocks.len());
        self.open_edges.clear();
        for (index, &block) in (0..).zip(cfg.order()) {
            while self.open_edges.pop_if(|&mut (_, to)| to <= index).is_some() {}
            if divergence.blocks[block].awaited {
                let only_ends = !is_callee && body[block].edges.is_empty() && body.insts(block).is_empty();
                let entry = if only_ends { Entry::Ignore } else { self.entry(cfg, divergence, block, most_masks) };
                self.has_tags |= entry == Entry::Tagged;
                self.blocks[block].entry = entry;
                if let Entry::Restore(source) | Entry::Remainder(source) = entry {
                    self.blocks[source].saves_exec = true;
                }
            }
            self.open_edges.extend(body.successors(block).map(|target| (index, cfg.index(target))));
        }
    }

    fn entry(&mut self, cfg: &Cfg, divergence: &Divergence, block: Block, most_masks: usize) -> Entry {
        let parent = |block| cfg.idom(block).expect("only the entry has no dominator, and nothing waits for it");
        let mut dominator = parent(block);
        while let Some(inner) = cfg.loop_of(dominator).filter(|&inner| !cfg.contains(inner, block)) {
            dominator = parent(cfg[inner].header);
        }
        match self.masks.iter().position(|&free| free <= cfg.index(dominator)) {
            Some(mask) => self.masks[mask] = cfg.index(block),
            None if self.masks.len() < most_masks => self.masks.push(cfg.index(block)),
            None => return Entry::Tagged,
        }
        // All that lies between the two is dominated by the first, so a lane can only miss `block` by jumping over it.
        if self.open_edges.last().is_none_or(|&(from, _)| from < cfg.index(dominator)) {
            return Entry::Restore(dominator);
        }
        let is_else = cfg.preds(block) == [dominator] && divergence.blocks[dominator].splits;
        if is_else { Entry::Remainder(dominator) } else { Entry::Gather }
    }
}
