//! Computes cheap values again next to their uses, where keeping them would force spills.
//!
//! The typical ones are addresses that differ from one base by a constant mask or offset, and that were hoisted out of
//! a loop. Each is copied before its users, so only the base stays live.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_mc::{Extension, Flags, Reg, op};
use wavelift_mir::{Block, Class, Function, Inst, Op, Operand, VReg};

use crate::liveness::Liveness;
use crate::ranges::LiveRanges;
use crate::reset;

/// Only so many blocks are relieved, the most crowded first, which keeps the time linear.
const MAX_BLOCKS: usize = 32;

/// A copy serves the users among this many instructions after it.
const REACH: u32 = 24;

/// A value that would need more copies is better kept or spilled.
const MAX_COPIES: u32 = 16;

/// A source that would otherwise be dead is worth keeping for this many values.
const MIN_SHARERS: u32 = 3;

#[derive(Clone, Copy, Default)]
struct Value {
    /// Its definition's index in `defs`, if that can be repeated before each of its users.
    def: Option<u32>,
    /// The copies that it would need, and their weight by the depth of their loops.
    copies: u32,
    cost: u32,
    /// The last position that the latest copy serves, and that copy.
    served_until: u32,
    copy: Option<VReg>,
    /// How many candidates in the current block read it.
    sharers: u32,
    is_chosen: bool,
    /// Whether a chosen value reads it.
    is_source: bool,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Rematerializer {
    values: Vec<Value>,
    defs: Vec<Inst>,
    crowded: Vec<(Reverse<u32>, Block)>,
    candidates: Vec<VReg>,
    insts: Vec<Inst>,
}

fn is_cheap(inst: &Inst) -> bool {
    use op::*;
    #[rustfmt::skip]
    let is_simple = matches!(inst.op, Op::Real(
        V_MOV_B32 | V_AND_B32 | V_OR_B32 | V_XOR_B32 | V_ADD_U32 | V_SUB_U32 | V_SUBREV_U32 | V_LSHLREV_B32
        | V_LSHRREV_B32 | V_ASHRREV_I32 | V_BFE_U32 | V_MUL_U32_U24 | V_MAD_U32_U24 | V_OR3_B32 | V_ADD3_U32
        | V_AND_OR_B32 | V_LSHL_OR_B32 | V_LSHL_ADD_U32 | V_ADD_LSHL_U32 | V_XAD_U32
    ));
    is_simple && inst.mods.is_empty() && inst.flags.is_empty()
}

/// Whether an instruction reads its VGPRs in the active lanes alone, which are all that a copy would fill.
fn is_lanewise(inst: &Inst) -> bool {
    let crosses = Flags::CROSS_LANE | Flags::IGNORES_EXEC | Flags::WMMA | Flags::MFMA | Flags::SIDE_EFFECT;
    inst.opcode().is_some_and(|opcode| !opcode.is(crosses) && opcode != op::V_READFIRSTLANE_B32)
        && matches!(inst.mods.extension, Extension::None | Extension::Sdwa { .. })
}

fn writes_exec(function: &Function, inst: &Inst) -> bool {
    inst.opcode().is_some_and(|opcode| opcode.is(Flags::WRITES_EXEC))
        || function[inst.defs()].iter().any(|&result| matches!(result, Operand::Phys(reg) if reg.0 & !1 == Reg::EXEC.0))
}

impl Rematerializer {
    /// Aims at `limit` live VGPRs. Returns whether the function changed, which makes both analyses stale.
    pub fn run(&mut self, function: &mut Function, liveness: &Liveness, ranges: &LiveRanges, limit: u32) -> bool {
        self.find_candidates(function, liveness, ranges);
        self.crowded.clear();
        let pressures = ranges.blocks.iter().map(|span| span.pressure[Class::Vector as usize]);
        self.crowded.extend(pressures.map(Reverse).zip(function.blocks.keys()).filter(|it| it.0.0 > limit));
        tiny_sort::unstable::sort(&mut self.crowded[..]);
        for index in 0..self.crowded.len().min(MAX_BLOCKS) {
            let (Reverse(pressure), block) = self.crowded[index];
            self.relieve(function, liveness, block, (pressure - limit) as i32);
        }
        let has_chosen = self.values.iter().any(|value| value.is_chosen);
        if has_chosen {
            self.values.iter_mut().for_each(|value| value.served_until = 0);
            function.blocks.keys().for_each(|block| self.rewrite(function, block, ranges));
        }
        has_chosen
    }

    fn find_candidates(&mut self, function: &Function, liveness: &Liveness, ranges: &LiveRanges) {
        reset(&mut self.values, function.classes.len(), Value::default());
        self.defs.clear();
        // An SGPR from elsewhere than the entry may have changed, or been skipped, by the time that a lane needs it.
        let lasts = |source: &Operand| match *source {
            Operand::Virt(value) => function.classes[value] == Class::Vector || liveness.def_block(value).index() == 0,
            other => matches!(other, Operand::Imm(_)),
        };
        for (data, span) in function.blocks.values().zip(&ranges.blocks) {
            for (inst, now) in data.insts.iter().zip(span.start + 1..) {
                let (results, sources) = inst.split(&function.operands);
                for source in sources.iter().filter_map(|source| source.vreg()) {
                    let value = &mut self.values[source.index()];
                    if value.served_until < now {
                        value.served_until = span.end.min(now + REACH);
                        value.copies += 1;
                        value.cost = value.cost.saturating_add(1 << (3 * data.loop_depth.min(6)));
                    }
                    value.def = value.def.filter(|_| is_lanewise(inst) && value.copies <= MAX_COPIES);
                }
                if let [Operand::Virt(result)] = *results
                    && is_cheap(inst)
                    && sources.iter().all(lasts)
                {
                    self.values[result.index()].def = Some(self.defs.len() as u32);
                    self.defs.push(*inst);
                }
            }
            let args = data[Class::Vector].succs.iter().flat_map(|edge| &function[edge.args]);
            args.filter_map(|arg| arg.vreg()).for_each(|arg| self.values[arg.index()].def = None);
        }
    }

    /// Chooses the cheapest of the values that are live on entry to a block, until `excess` registers are saved.
    fn relieve(&mut self, function: &Function, liveness: &Liveness, block: Block, mut excess: i32) {
        let Rematerializer { values, defs, candidates, .. } = self;
        let vector_sources = |def: Option<u32>| {
            let sources = def.map_or(&[][..], |def| &function[defs[def as usize].uses()]);
            let sources = sources.iter().filter_map(|source| source.vreg());
            sources.filter(|&source| function.classes[source] == Class::Vector)
        };
        candidates.clear();
        candidates.extend(liveness.live_in(block, Class::Vector).filter(|value| values[value.index()].def.is_some()));
        tiny_sort::unstable::sort_by_key(&mut candidates[..], |&value| {
            let Value { is_chosen, cost, .. } = values[value.index()];
            (!is_chosen, cost, Reverse(value))
        });
        for &candidate in &*candidates {
            vector_sources(values[candidate.index()].def).for_each(|it| values[it.index()].sharers += 1);
        }
        let is_live = |value| liveness.is_live_in(block, Class::Vector, value);
        for &candidate in &*candidates {
            let Value { def, is_source, .. } = values[candidate.index()];
            let is_worth_keeping = |source: VReg| {
                let Value { is_chosen, sharers, .. } = values[source.index()];
                !is_chosen && (sharers >= MIN_SHARERS || is_live(source))
            };
            if excess > 0 && !is_source && vector_sources(def).all(is_worth_keeping) {
                values[candidate.index()].is_chosen = true;
                excess -= 1;
                for source in vector_sources(def) {
                    let is_new = !std::mem::replace(&mut values[source.index()].is_source, true);
                    excess += i32::from(is_new && !is_live(source));
                }
            }
        }
        for &candidate in &*candidates {
            vector_sources(values[candidate.index()].def).for_each(|it| values[it.index()].sharers = 0);
        }
    }

    fn rewrite(&mut self, function: &mut Function, block: Block, ranges: &LiveRanges) {
        let span = ranges.blocks[block.index()];
        let mut same_lanes_since = function.classes.next_key();
        std::mem::swap(&mut self.insts, &mut function.blocks[block].insts);
        for (inst, now) in self.insts.drain(..).zip(span.start + 1..) {
            if matches!(function[inst.defs()], [Operand::Virt(result)] if self.values[result.index()].is_chosen) {
                continue;
            }
            for at in inst.uses().range() {
                let (Operand::Virt(source) | Operand::Fixed(source, _)) = &function.operands[at] else { continue };
                let value = &mut self.values[source.index()];
                let Some(def) = value.def.filter(|_| value.is_chosen) else { continue };
                let copy = match value.copy {
                    Some(copy) if now <= value.served_until && copy >= same_lanes_since => copy,
                    _ => {
                        value.served_until = span.end.min(now + REACH);
                        *value.copy.insert(repeat(function, block, self.defs[def as usize]))
                    }
                };
                if let Operand::Virt(source) | Operand::Fixed(source, _) = &mut function.operands[at] {
                    *source = copy;
                }
            }
            function.blocks[block].insts.push(inst);
            // A copy holds only the lanes that were active for it.
            if writes_exec(function, &inst) {
                same_lanes_since = function.classes.next_key();
            }
        }
    }
}

/// Appends a copy of `def` to a block, and returns its result.
fn repeat(function: &mut Function, block: Block, def: Inst) -> VReg {
    let (result, start) = (function.classes.push(Class::Vector), function.operands.len());
    function.operands.extend_from_within(def.all().range());
    function.operands[start] = Operand::Virt(result);
    function.blocks[block].insts.push(Inst { start: start as u32, ..def });
    result
}
