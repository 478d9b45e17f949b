//! Which values differ between the lanes of a wave, and which blocks lanes may have to wait for.
//!
//! The wave runs the blocks in the order of [`Cfg`] and never passes one that lanes are waiting for, after Moll and
//! Hack's partial linearization (PLDI 2018). Uniform branches stay branches. The two questions depend on each other,
//! because the parameters of a block that lanes wait for may come from several edges at once, so one walk answers both.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bitflags::bitflags;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::cfg::{Cfg, Loop};
use wavelift_ir::{AddressSpace, Block, Body, Builtin, Exit, Op, Span, Value, WaveOp, intrinsic};

use crate::usage::Usage;

/// After this many walks over a nest of loops, every loop-carried value counts as divergent, to keep time linear.
const MAX_ROUNDS: u32 = 8;

/// How many operations back the proof that a value is still uniform after a divergent loop may look.
const MAX_STEPS_BACK: u32 = 8;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Uniformity: u8 {
        /// Lives in VGPRs or, if it is an `i1`, in a mask that is right only in the active lanes.
        const VECTOR = 1;
        const DIVERGENT = 1 << 1 | Uniformity::VECTOR.bits();
        /// Temporal divergence: is used after a loop that lanes leave at different times, each with its own value.
        const ESCAPES = 1 << 2;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockFlow {
    /// Lanes may wait for this block while the wave runs others.
    pub awaited: bool,
    /// Its branch may send lanes both ways.
    pub splits: bool,
    /// The first later block that lanes may be waiting for while this one runs.
    pub resume: PackedOption<Block>,
    /// The innermost loop around the block that lanes leave at different times.
    pub divergent_loop: PackedOption<Loop>,
}

#[derive(Clone, Copy, Debug, Default)]
struct LoopFlow {
    divergent: bool,
    /// The index in the block order of the first block that it leaves to.
    first_exit: Option<u32>,
}

/// The result of the analysis, and its reusable memory.
#[derive(Default)]
pub struct Divergence {
    pub(crate) values: SecondaryMap<Value, Uniformity>,
    pub(crate) blocks: SecondaryMap<Block, BlockFlow>,
    /// Each loop with each block that it leaves to, sorted.
    exits: Vec<(Loop, Block)>,
    loops: SecondaryMap<Loop, LoopFlow>,
    /// The indices in the block order of the blocks that lanes may be waiting for.
    waiting: BinaryHeap<Reverse<u32>>,
    /// A fact about an earlier block has changed, so the loop nest needs another walk.
    stale: bool,
    /// The index in the block order after the divergent loop that ends first. No value can escape before it.
    first_loop_end: u32,
}

impl Divergence {
    pub(crate) fn compute(&mut self, body: &Body, cfg: &Cfg, usage: &Usage) {
        self.values.clear();
        self.values.resize(body.insts.len());
        self.blocks.clear();
        self.blocks.resize(body.blocks.len());
        self.waiting.clear();
        self.first_loop_end = u32::MAX;
        self.find_exits(body, cfg);
        let mut start = 0;
        while let Some(&first) = cfg.order().get(start) {
            let end = cfg.loop_of(first).map_or(start + 1, |nest| cfg[nest].end as usize);
            for round in 1.. {
                if round == MAX_ROUNDS {
                    self.assume_divergent(body, cfg, &cfg.order()[start..end]);
                }
                self.stale = false;
                for &block in &cfg.order()[start..end] {
                    self.visit(body, cfg, usage, block);
                }
                if !self.stale {
                    break;
                }
            }
            start = end;
        }
    }

    /// The blocks that a loop leaves to.
    pub(crate) fn exits(&self, of: Loop) -> impl Iterator<Item = Block> + '_ {
        let first = self.exits.partition_point(|&(other, _)| other < of);
        self.exits[first..].iter().take_while(move |&&(other, _)| other == of).map(|&(_, exit)| exit)
    }

    /// Whether a use in `block` comes after a loop that defines `value` and that lanes leave at different times.
    pub(crate) fn has_escaped(&self, body: &Body, cfg: &Cfg, value: Value, block: Block) -> bool {
        if self.first_loop_end == u32::MAX {
            return false;
        }
        let Some(home) = body[value].block.expand().filter(|&home| home != block) else { return false };
        self.blocks[home].divergent_loop.expand().is_some_and(|around| !cfg.contains(around, block))
    }

    /// Whether every lane has the same value in `block`. One that has left a divergent loop does if it is
    /// loop-invariant.
    pub(crate) fn is_same_everywhere(&self, body: &Body, cfg: &Cfg, value: Value, block: Block) -> bool {
        let is_uniform = !self.values[value].contains(Uniformity::DIVERGENT);
        is_uniform && !self.has_escaped(body, cfg, value, block) || self.is_invariant(body, cfg, value, MAX_STEPS_BACK)
    }

    /// Whether a value is uniform and made outside all loops, or follows from such values in a few steps.
    fn is_invariant(&self, body: &Body, cfg: &Cfg, value: Value, steps: u32) -> bool {
        let (op, args) = body.view(value);
        let is_outside_loops = body[value].block.expand().is_none_or(|home| cfg.loop_of(home).is_none());
        let is_recomputed = steps > 0 && op.is_pure() && !args.is_empty();
        is_outside_loops && !self.values[value].contains(Uniformity::DIVERGENT)
            || is_recomputed && args.iter().all(|&arg| self.is_invariant(body, cfg, arg, steps - 1))
    }

    fn find_exits(&mut self, body: &Body, cfg: &Cfg) {
        self.exits.clear();
        self.loops.clear();
        self.loops.resize(cfg.loops().len());
        for &block in cfg.order() {
            for target in body.successors(block) {
                for left in loops_left(cfg, block, target) {
                    self.exits.push((left, target));
                    let first = &mut self.loops[left].first_exit;
                    *first = Some(first.unwrap_or(u32::MAX).min(cfg.index(target)));
                }
            }
        }
        tiny_sort::unstable::sort(&mut self.exits[..]);
        self.exits.dedup();
    }

    fn assume_divergent(&mut self, body: &Body, cfg: &Cfg, nest: &[Block]) {
        for &block in nest {
            for &param in body.params(block) {
                self.values[param] |= Uniformity::DIVERGENT;
            }
            if let Some(around) = cfg.loop_of(block) {
                self.loops[around].divergent = true;
            }
        }
    }

    fn visit(&mut self, body: &Body, cfg: &Cfg, usage: &Usage, block: Block) {
        self.enter(cfg, block);
        if self.blocks[block].awaited || block == Block::ENTRY {
            for &param in body.params(block) {
                self.values[param] |= Uniformity::DIVERGENT;
            }
        }
        if cfg.index(block) >= self.first_loop_end {
            for &value in body.insts(block) {
                let args =
                    body.args(value).iter().fold(Uniformity::empty(), |all, &it| all | self.read(body, cfg, it, block));
                self.values[value] |= result_uniformity(body, usage, value, args);
            }
        } else {
            let values = self.values.values_mut().into_slice();
            for &value in body.insts(block) {
                let args = body.args(value).iter().fold(Uniformity::empty(), |all, arg| all | values[arg.index()]);
                values[value.index()] |= result_uniformity(body, usage, value, args);
            }
        }
        self.leave(body, cfg, block);
    }

    fn enter(&mut self, cfg: &Cfg, block: Block) {
        while self.waiting.peek().is_some_and(|&Reverse(index)| index <= cfg.index(block)) {
            self.waiting.pop();
        }
        let mut divergent_loop = None;
        if let Some(around) = cfg.loop_of(block) {
            let LoopFlow { divergent, first_exit } = self.loops[around];
            divergent_loop = if block != cfg[around].header {
                self.blocks[cfg[around].header].divergent_loop.expand()
            } else if divergent {
                self.first_loop_end = self.first_loop_end.min(cfg[around].end);
                // Lanes that left in an earlier iteration are waiting already.
                first_exit.into_iter().for_each(|exit| self.wait_for(cfg.order()[exit as usize], cfg));
                Some(around)
            } else {
                cfg[around].parent.and_then(|parent| self.blocks[cfg[parent].header].divergent_loop.expand())
            };
        }
        self.blocks[block].divergent_loop = divergent_loop.into();
        self.blocks[block].resume = self.waiting.peek().map(|&Reverse(index)| cfg.order()[index as usize]).into();
    }

    fn leave(&mut self, body: &Body, cfg: &Cfg, block: Block) {
        let splits = match body[block].exit {
            Exit::Branch(condition) => self.read(body, cfg, condition, block).contains(Uniformity::DIVERGENT),
            _ => {
                body.exit_args(block).iter().for_each(|&result| _ = self.read(body, cfg, result, block));
                false
            }
        };
        self.blocks[block].splits = splits;
        let resume = self.blocks[block].resume.expand();
        let nearest = body.successors(block).map(|target| cfg.index(target)).min();
        for edge in &body[block].edges {
            let index = cfg.index(edge.target);
            if splits && Some(index) != nearest || resume.is_some_and(|resume| cfg.index(resume) <= index) {
                self.wait_for(edge.target, cfg);
            }
            for left in loops_left(cfg, block, edge.target) {
                if !self.loops[left].divergent && (splits || resume.is_some_and(|resume| cfg.contains(left, resume))) {
                    self.loops[left].divergent = true;
                    self.stale = true;
                }
            }
            for (&arg, &param) in body.list(edge.args).iter().zip(body.params(edge.target)) {
                let uniformity = self.read(body, cfg, arg, block);
                self.stale |= index <= cfg.index(block) && !self.values[param].contains(uniformity);
                self.values[param] |= uniformity;
            }
        }
    }

    fn wait_for(&mut self, block: Block, cfg: &Cfg) {
        self.blocks[block].awaited = true;
        self.waiting.push(Reverse(cfg.index(block)));
    }

    /// The uniformity of a value where `block` uses it.
    #[inline(always)]
    fn read(&mut self, body: &Body, cfg: &Cfg, value: Value, block: Block) -> Uniformity {
        if self.has_escaped(body, cfg, value, block) {
            self.values[value] |= Uniformity::ESCAPES;
            return Uniformity::DIVERGENT;
        }
        self.values[value] & Uniformity::DIVERGENT
    }
}

/// The loops that an edge leaves, innermost first.
fn loops_left(cfg: &Cfg, from: Block, to: Block) -> impl Iterator<Item = Loop> + '_ {
    std::iter::successors(cfg.loop_of(from), |&inner| cfg[inner].parent).take_while(move |&it| !cfg.contains(it, to))
}

/// The uniformity of an instruction's result, given the union of its arguments'.
#[inline(always)]
fn result_uniformity(body: &Body, usage: &Usage, value: Value, args: Uniformity) -> Uniformity {
    use Op::*;
    if args == Uniformity::DIVERGENT && !matches!(body[value].op, Wave(_) | Intrinsic(_)) {
        return args;
    }
    match body.view(value) {
        (Builtin(self::Builtin::LocalId(_)), _) => Uniformity::DIVERGENT,
        (Kernarg(_) | Wave(WaveOp::Ballot | WaveOp::ReadFirstLane | WaveOp::ReadLane), _) => Uniformity::empty(),
        (Wave(WaveOp::Reduce(reduction)), _) if reduction.span == Span::Wave => Uniformity::empty(),
        (Intrinsic(intrinsic), _) => match intrinsic.row().divergence {
            intrinsic::Divergence::OfArguments => args | Uniformity::VECTOR,
            intrinsic::Divergence::Uniform => Uniformity::empty(),
            intrinsic::Divergence::Divergent => Uniformity::DIVERGENT,
        },
        (Wave(_) | Matrix(_) | Atomic(..) | BufferAtomic(..) | Asm(_) | CallDwords, _) => Uniformity::DIVERGENT,
        (Load(_), &[pointer]) => match body.ty(pointer).space() {
            Some(AddressSpace::Private | AddressSpace::Flat) => Uniformity::DIVERGENT,
            _ if usage.may_load_as_scalar(value) => args,
            _ => args | Uniformity::VECTOR,
        },
        // A resource may add the lane's number to the address.
        (BufferLoad(_), _) => Uniformity::DIVERGENT,
        (LoadTransposed(_), _) => Uniformity::DIVERGENT,
        // An integer made from a uniform float often becomes an address, so it is worth moving to an SGPR.
        (FToU | FToS, _) if !args.contains(Uniformity::DIVERGENT) => Uniformity::empty(),
        (ICmp(cond), &[a, _]) if cond.is_signed() && body.ty(a).bits() == 64 => args | Uniformity::VECTOR,
        (FNeg | FAbs | CopySign | Bitcast | Select | Extract | Freeze | Pin, _) => args,
        (FCmp(_) | FClass | FrexpExponent | Dot(_) | BytePermute, _) => args | Uniformity::VECTOR,
        _ if body.ty(value).is_float() || body.ty(value).is_vector() && body.ty(value).lane_bits() == 16 => {
            args | Uniformity::VECTOR
        }
        _ => args,
    }
}
