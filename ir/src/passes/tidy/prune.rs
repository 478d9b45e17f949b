//! A first, rough cut for the graph that inlining and promotion leave, where a round of tidying would cost much more.

use super::Tidy;
use crate::eval::{FloatMode, eval};
use crate::{Block, Body, Exit, Op, Type, Value};

impl Tidy {
    /// In one walk, drops the blocks that constant conditions cut off and merges those that only continue another.
    /// `cfg` must be current, and is so afterwards.
    pub(in crate::passes) fn prune(&mut self, body: &mut Body) {
        let is_needless = |&block: &Block| {
            matches!(*self.cfg.preds(block), [pred] if matches!(body[pred].exit, Exit::Jump))
                || only_edge(body, block, |value| value).is_some()
        };
        if !self.cfg.is_reducible() || !self.cfg.order().iter().any(is_needless) {
            return;
        }
        self.entries.clear();
        self.entries.resize(body.blocks.len());
        self.sources.resize(body.blocks.len(), Block::ENTRY);
        self.blocks.clear();
        for place in 0..self.cfg.order().len() {
            let mut block = self.cfg.order()[place];
            // Edges that lead backwards are not counted yet.
            let source = self.sources[block.as_u32() as usize];
            match self.entries[block] {
                0 if block != Block::ENTRY => continue,
                1 if matches!(body[source].exit, Exit::Jump) && self.cfg.loop_headed_by(block).is_none() => {
                    self.absorb_successor(body, source);
                    block = source;
                }
                _ => self.blocks.push(block),
            }
            if let Some(edge) = only_edge(body, block, |value| self.aliases.resolve(value)) {
                body.set_jump(block, body[block].edges[edge]);
            }
            for target in body.successors(block) {
                self.entries[target] += 1;
                self.sources[target.as_u32() as usize] = block;
            }
        }
        self.keep_blocks(body);
        self.aliases.apply(body);
    }
}

/// The edge that a block must take, if it chooses by a constant or by a comparison of two.
fn only_edge(body: &Body, block: Block, mut resolve: impl FnMut(Value) -> Value) -> Option<usize> {
    let (Exit::Branch(value) | Exit::Switch(value, _)) = body[block].exit else { return None };
    let bits = match body.view(resolve(value)) {
        (Op::Const(bits), _) => bits,
        (op @ Op::ICmp(_), &[a, b]) => {
            let bits = [body.as_const(resolve(a))?, body.as_const(resolve(b))?];
            eval(op, Type::I1, &[body.ty(a); 2], &bits, FloatMode::default())?
        }
        _ => return None,
    };
    Some(match body[block].exit {
        Exit::Switch(_, cases) => {
            body.list(cases).iter().position(|&case| body.as_const(case) == Some(bits)).map_or(0, |case| case + 1)
        }
        _ => usize::from(bits == 0),
    })
}
