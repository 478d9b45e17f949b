//! Dead instructions, and block parameters that are dead or always get the same value.

use super::Tidy;
use crate::cfg::Cfg;
use crate::passes::edit::retain;
use crate::{Block, Body, Exit, Op, Value};

impl Tidy {
    pub(super) fn drop_trivial_params(&mut self, body: &mut Body) {
        for place in 1..self.cfg.order().len() {
            self.drop_trivial_params_of(body, self.cfg.order()[place]);
        }
        // A value that passes unchanged through a nest of loops shows as trivial from the inside out.
        let mut changed = false;
        for id in self.cfg.loops().rev() {
            changed |= self.drop_trivial_params_of(body, self.cfg[id].header);
        }
        if changed {
            for place in 1..self.cfg.order().len() {
                self.drop_trivial_params_of(body, self.cfg.order()[place]);
            }
        }
    }

    fn drop_trivial_params_of(&mut self, body: &mut Body, block: Block) -> bool {
        let mut changed = false;
        for (place, &param) in body.params(block).iter().enumerate() {
            if let Some(value) = self.only_argument(body, block, place) {
                self.aliases.replace(param, value);
                changed = true;
            }
        }
        if changed {
            drop_params(body, &self.cfg, block, &mut self.kept, |param| !self.aliases.contains(param));
        }
        changed
    }

    /// The one value that a parameter can be replaced with, if there is one.
    fn only_argument(&mut self, body: &Body, block: Block, place: usize) -> Option<Value> {
        let param = body.params(block)[place];
        let (mut only, mut undef) = (None, None);
        for &pred in self.cfg.preds(block) {
            let arg = self.aliases.resolve(body.list(body.edge(pred, block).args)[place]);
            if body[arg].op == Op::Undef {
                undef = Some(arg);
            } else if arg != param && !body.same(*only.get_or_insert(arg), arg) {
                return None;
            }
        }
        let Some(value) = only else { return undef };
        // A value that only some edges bring need not exist on the others.
        let is_available = |home: Block| home != block && self.cfg.dominates(home, block);
        (undef.is_none() || body[value].block.expand().is_none_or(is_available)).then_some(value)
    }

    /// Counts the uses that effects and exits lead to, and drops the rest. Returns whether that emptied a block.
    pub(super) fn drop_dead_values(&mut self, body: &mut Body) -> bool {
        self.aliases.apply(body);
        self.count_uses(body);
        let mut emptied = false;
        for &block in self.cfg.order() {
            let is_used = |value| self.uses[value] > 0;
            if block != Block::ENTRY && !body.params(block).iter().all(|&param| is_used(param)) {
                drop_params(body, &self.cfg, block, &mut self.kept, is_used);
            }
            let data = &mut body.blocks[block];
            if !data.insts.is_empty() {
                retain(&mut data.insts, &mut body.lists, |_, value| {
                    is_used(value) || body.insts[value].op.has_effect()
                });
                emptied |= data.insts.is_empty() && matches!(data.exit, Exit::Jump);
            }
        }
        emptied
    }

    fn count_uses(&mut self, body: &Body) {
        let Tidy { cfg, uses, values: live, param_places, .. } = self;
        uses.clear();
        uses.resize(body.insts.len());
        param_places.resize(body.insts.len());
        let mut count = |value: Value, live: &mut Vec<Value>| {
            let uses = &mut uses[value];
            *uses += 1;
            if *uses == 1 && !body[value].op.has_effect() {
                live.push(value);
            }
        };
        for &block in cfg.order() {
            body.params(block).iter().zip(0..).for_each(|(&param, place)| param_places[param] = place);
            live.extend(body.insts(block).iter().filter(|&&value| body[value].op.has_effect()));
            body.exit_args(block).iter().for_each(|&value| count(value, live));
        }
        while let Some(value) = live.pop() {
            let inst = &body[value];
            if matches!(inst.op, Op::Param) {
                let block = inst.block.unwrap();
                for &pred in cfg.preds(block) {
                    count(body.list(body.edge(pred, block).args)[param_places[value] as usize], live);
                }
            } else {
                body.list(inst.args).iter().for_each(|&arg| count(arg, live));
            }
        }
    }
}

/// Keeps some parameters of a block, and their arguments. `kept` is scratch space.
fn drop_params(body: &mut Body, cfg: &Cfg, block: Block, kept: &mut Vec<bool>, keep: impl Fn(Value) -> bool) {
    kept.clear();
    kept.extend(body.params(block).iter().map(|&param| keep(param)));
    retain(&mut body.blocks[block].params, &mut body.lists, |place, _| kept[place]);
    for &pred in cfg.preds(block) {
        for edge in body.blocks[pred].edges.iter_mut().filter(|edge| edge.target == block) {
            retain(&mut edge.args, &mut body.lists, |place, _| kept[place]);
        }
    }
}
