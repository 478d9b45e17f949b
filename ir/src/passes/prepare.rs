//! Everything that comes before legalization, in order. Optimised input needs none of it, and pays only for a look.
//!
//! Legalization folds, and tidying follows it. So both are done here only where another pass depends on them.

use super::loops::Outlook;
use super::repeats::Repeats;
use super::{Forwarder, Inliner, Memory, Promoter, Rotator, SpaceInference, Tidy, Unroller};
use crate::fold::Simplifier;
use crate::{AddressSpace, Block, Body, Edge, Error, Exit, Func, Inst, Kernel, Module, Op, Value};

/// Loops are unrolled from the inside out, up to this many levels.
const UNROLLED_LEVELS: u32 = 4;
/// Unrolling may add this many instructions to a kernel, and as many again as it has.
const UNROLLING_BUDGET: u64 = 10_000;

/// The passes, and the memory that they reuse.
#[derive(Default)]
pub struct Preparer {
    body: Body,
    inliner: Inliner,
    promoter: Promoter,
    spaces: SpaceInference,
    simplifier: Simplifier,
    /// Its graph serves all the passes.
    tidy: Tidy,
    rotator: Rotator,
    unroller: Unroller,
    repeats: Repeats,
    forwarder: Forwarder,
}

impl Preparer {
    /// Gives a kernel's body without calls, and with as few slots and flat pointers as can be. If it shows signs of
    /// coming straight from a front end, it is optimised too. One that needs nothing is not copied.
    pub fn run<'a>(&'a mut self, module: &'a Module, func: Func) -> Result<&'a Body, Error> {
        let function = &module.functions[func];
        let Some(kernel) = &function.kernel else {
            return Err(Error::new(function.position, format!("`{}` is not a kernel", function.name)));
        };
        let source = &function.body;
        let is_naive = module.unoptimised || has_naive_loop(source);
        let needs_copy = |inst: &Inst| matches!(inst.op, Op::Call(_)) || is_flat(inst);
        let has_calls_or_flat = source.insts.values().any(needs_copy);
        if source.slots.is_empty() && !has_calls_or_flat {
            if !is_naive {
                return Ok(source);
            }
            let cfg = self.tidy.analyse(source);
            if cfg.loops().len() == 0 && !self.repeats.are_likely(source, cfg) {
                return Ok(source);
            }
        }
        if has_calls_or_flat {
            self.inliner.run(module, func, &mut self.body)?;
        } else {
            self.inliner.copy(source, &mut self.body);
        }
        let cfg = self.tidy.analyse(&self.body);
        let had_variables = self.promoter.run(&mut self.body, cfg);
        if has_calls_or_flat && self.body.insts.values().any(is_flat) {
            self.spaces.run(&mut self.body, cfg);
        }
        if is_naive || had_variables {
            self.optimize(module, kernel);
        }
        if self.promoter.left_slots() {
            self.promote_arrays();
            self.inliner.pack_slots(&mut self.body);
        } else {
            self.body.slots.clear();
        }
        Ok(&self.body)
    }

    fn optimize(&mut self, module: &Module, kernel: &Kernel) {
        let Preparer { body, tidy, unroller, .. } = self;
        tidy.prune(body);
        let mut budget = UNROLLING_BUDGET + body.insts.len() as u64;
        let outlook = unroller.outlook(body, tidy.cfg());
        if outlook == Outlook::Everything && unroller.run(body, tidy.cfg(), false, &mut budget) {
            tidy.analyse(body);
        }
        let cfg = tidy.cfg();
        let needs_folding = outlook == Outlook::Unsure
            || !cfg.is_reducible()
            || self.promoter.left_slots()
            || self.repeats.are_likely(body, cfg);
        let jumps_back = |&latch: &Block| matches!(body[latch].exit, Exit::Jump);
        let unrotated = cfg.loops().filter(|&id| cfg.preds(cfg[id].header).last().is_some_and(jumps_back)).count();
        let may_rotate_more = self.rotator.run(body, cfg) < unrotated;
        if needs_folding {
            self.simplify(kernel);
            if may_rotate_more && self.rotator.run(&mut self.body, self.tidy.cfg()) > 0 {
                self.simplify(kernel);
            }
            self.unroll_and_forward(module, kernel, budget);
        } else if may_rotate_more {
            // A header that is several blocks, as `&&` makes it, may become one.
            tidy.run(body);
            self.rotator.run(body, tidy.cfg());
        }
    }

    /// Takes a body that is folded and tidy.
    fn unroll_and_forward(&mut self, module: &Module, kernel: &Kernel, mut budget: u64) {
        for level in 0..UNROLLED_LEVELS {
            // A loop around one that was unrolled already has several loads in flight.
            if !self.unroller.run(&mut self.body, self.tidy.cfg(), level == 0, &mut budget) {
                break;
            }
            self.simplify(kernel);
        }
        let argument =
            &|body: &Body, value: Value| body.params(Block::ENTRY).iter().take(64).position(|&param| param == value);
        self.forwarder.run(&mut self.body, &Memory { module, kernel, cfg: self.tidy.cfg(), argument });
    }

    /// Folds and tidies, and promotes the slots whose offsets that makes constant.
    fn simplify(&mut self, kernel: &Kernel) {
        let body = &mut self.body;
        self.simplifier.simplify(body, kernel.float_mode());
        self.tidy.run(body);
        if self.promoter.left_slots() && self.promoter.run(body, self.tidy.cfg()) {
            // Pointers that were in memory have come into sight.
            if body.insts.values().any(is_flat) {
                self.spaces.run(body, self.tidy.cfg());
            }
            self.simplifier.simplify(body, kernel.float_mode());
            self.tidy.run(body);
        }
    }

    fn promote_arrays(&mut self) {
        let cfg = self.tidy.analyse(&self.body);
        if self.promoter.expand_indexed(&mut self.body, cfg) {
            self.promoter.run(&mut self.body, cfg);
        }
    }
}

fn is_flat(inst: &Inst) -> bool {
    inst.ty.space() == Some(AddressSpace::Flat)
}

/// Whether a block jumps back to one that does little but test a counter, which no optimiser leaves so.
fn has_naive_loop(body: &Body) -> bool {
    let tests_counter = |header: Block| match body[header].exit {
        Exit::Branch(condition) if body.insts(header).len() <= 2 => {
            matches!(body[condition].op, Op::ICmp(_))
                && body.args(condition).iter().any(|&arg| is_param_of(body, arg, header))
        }
        _ => false,
    };
    let steps = |edge: &Edge| {
        let is_step = |&arg: &Value| body.args(arg).iter().any(|&from| is_param_of(body, from, edge.target));
        body.list(edge.args).iter().any(is_step)
    };
    body.blocks.iter().any(|(block, data)| {
        matches!((data.exit, &data.edges[..]), (Exit::Jump, [edge]) if edge.target < block && tests_counter(edge.target) && steps(edge))
    })
}

fn is_param_of(body: &Body, value: Value, block: Block) -> bool {
    matches!(body[value].op, Op::Param) && body[value].block == block.into()
}
