//! Affinities: the registers in which a value would save a move or shorten an instruction.
//!
//! Values that should share a register (arguments and their parameter, a tied source and its result) form a *web*. A
//! web may in turn prefer a certain register, or an offset in the tuple of a later instruction. Affinities only bias
//! the assignment, so nothing checks that the members of a web do not interfere.

use cranelift_entity::EntityRef;
use wavelift_mc::Reg;
use wavelift_mir::{Class, Inst, Op, Operand, Operands, VReg};

use super::{LiveRanges, NEVER, Walk};
use crate::constraints::{Constraints, Traits};

/// An affinity for one dword of a tuple: a source that needs consecutive registers.
#[derive(Clone, Copy)]
pub struct TupleAffinity {
    start: u32,
    /// The position of the instruction.
    pub time: u32,
    /// Zero if there is no such affinity.
    pub len: u8,
    loop_depth: u8,
    pub offset: u8,
}

impl TupleAffinity {
    const NONE: TupleAffinity = TupleAffinity { start: 0, time: 0, len: 0, offset: 0, loop_depth: 0 };

    /// Takes the other affinity if missing it would cost more.
    fn consider(&mut self, other: TupleAffinity) {
        let cost = |it: &TupleAffinity| (it.loop_depth, it.len);
        if cost(&other) > cost(self) {
            *self = other;
        }
    }

    pub fn members(self) -> Operands {
        Operands { start: self.start, len: self.len.into() }
    }
}

#[derive(Clone, Copy)]
pub struct Web {
    pub first_def: u32,
    /// The last position at which a member is live: see [`LiveRanges::web_end`].
    end: u32,
    pub tuple: TupleAffinity,
    /// The register that it prefers, or that its first member got.
    pub reg: Option<Reg>,
    /// The member that stands for all, if there are several.
    leader: Option<VReg>,
}

/// Values that are alone and in no tuple share the [`Web::COMMON`] webs: one for no affinity, and one for VCC.
pub(super) const NO_AFFINITY: u32 = 0;
pub(super) const VCC_AFFINITY: u32 = 1;

impl Web {
    const EMPTY: Web = Web { first_def: NEVER, end: 0, tuple: TupleAffinity::NONE, reg: None, leader: None };
    pub(super) const COMMON: [Web; 2] = [Web::EMPTY, Web { reg: Some(Reg::VCC), ..Web::EMPTY }];
}

impl LiveRanges {
    /// The index of the value that stands for a value's web.
    pub fn web_number(&self, value: VReg) -> usize {
        self.web(value).leader.unwrap_or(value).index()
    }

    pub fn web(&self, value: VReg) -> &Web {
        &self.webs[self.values[value.index()].web as usize]
    }

    pub fn has_affinity(&self, value: VReg) -> bool {
        self.values[value.index()].web != NO_AFFINITY
    }

    /// Gives the value a web of its own first, if it has none.
    #[inline(always)]
    pub fn web_mut(&mut self, value: VReg) -> &mut Web {
        let entry = &mut self.values[value.index()];
        if entry.web > VCC_AFFINITY {
            return &mut self.webs[entry.web as usize];
        }
        let reg = (std::mem::replace(&mut entry.web, self.webs.len() as u32) == VCC_AFFINITY).then_some(Reg::VCC);
        let first_def = std::mem::replace(&mut entry.def, NEVER);
        self.webs.push_mut(Web { first_def, end: entry.end, reg, ..Web::EMPTY })
    }

    /// The last position at which a member of its web is live.
    pub fn web_end(&self, value: VReg) -> u32 {
        self.web(value).end.max(self.end(value))
    }

    /// Gives a value's web the register `reg` if it has none yet. If another member is still to be defined, returns
    /// the web's register and the position of that.
    pub fn note_def(&mut self, value: VReg, reg: Reg) -> Option<(Reg, u32)> {
        let entry = &self.values[value.index()];
        if entry.web <= VCC_AFFINITY {
            return None;
        }
        let reg = *self.webs[entry.web as usize].reg.get_or_insert(reg);
        (entry.def != NEVER).then_some((reg, entry.def))
    }

    fn is_alone(&self, value: VReg) -> bool {
        self.web(value).leader.is_none()
    }

    /// Moves `value` into the web of `host`.
    fn join(&mut self, value: VReg, host: VReg) {
        let (own, end) = (*self.web(value), self.web_end(value));
        let entry = &mut self.values[value.index()];
        let first_def = if entry.web > VCC_AFFINITY { own.first_def } else { std::mem::replace(&mut entry.def, NEVER) };
        let web = self.web_mut(host);
        web.first_def = web.first_def.min(first_def);
        web.end = web.end.max(end);
        web.reg = web.reg.or(own.reg);
        web.tuple.consider(own.tuple);
        web.leader.get_or_insert(host);
        self.values[value.index()].web = self.values[host.index()].web;
    }

    /// Joins the webs of an edge's argument and its parameter. If both have other members, only a back edge does.
    pub(super) fn coalesce(&mut self, arg: VReg, param: VReg, is_back_edge: bool) {
        if self.is_alone(arg) {
            self.join(arg, param);
        } else if self.is_alone(param) || is_back_edge {
            self.join(param, arg);
        }
    }
}

impl Walk<'_> {
    pub(super) fn note_fixed(&mut self, inst: &Inst) {
        for &operand in &self.function[inst.uses()] {
            if let Operand::Fixed(value, reg) = operand {
                self.ranges.web_mut(value).reg = Some(reg);
                if reg == Reg::VCC {
                    self.ranges.values[value.index()].as_result = Traits::PREFERS_VCC_RESULT;
                }
            }
        }
    }

    pub(super) fn note_affinities(&mut self, inst: &Inst, mut constraints: Constraints) -> Constraints {
        if constraints.is(Traits::MAY_TIE) {
            constraints.tied = inst.tied_source();
            constraints.traits.set(Traits::MAY_TIE, constraints.tied.is_some());
        }
        if constraints.is(Traits::MOVE)
            && let (&[Operand::Virt(value)], &[Operand::Imm(bits)]) = inst.split(&self.function.operands)
            && inst.mods.is_empty()
        {
            self.ranges.constants.push((value, bits));
        }
        // A matrix product may replace its whole accumulator, and overlap nothing else.
        if constraints.traits.contains(Traits::EARLY_CLOBBER | Traits::MATRIX) {
            let accumulator = &self.ranges.dies[inst.src(2).range()];
            if accumulator.len() == inst.dst(0).len as usize && !accumulator.contains(&false) {
                constraints.tied = Some(2);
            }
        }
        if let Some(source) = constraints.best_tied() {
            self.share_register(inst.src(source.into()), inst.dst(0));
            if let Some(source) = constraints.tied_to(1) {
                self.share_register(inst.src(source.into()), inst.dst(1));
            }
        }
        if constraints.is(Traits::PREFERS_VCC_SOURCE)
            && let Some(mask) = self.function[inst.src(2)].first().and_then(|operand| operand.vreg())
        {
            self.ranges.values[mask.index()].as_result = Traits::PREFERS_VCC_RESULT;
        }
        constraints
    }

    /// Puts sources that die into the webs of the results that replace them.
    fn share_register(&mut self, sources: Operands, results: Operands) {
        let operands = &self.function.operands;
        for (source_index, result_index) in sources.range().zip(results.range()) {
            if let (Some(source), Some(result)) = (operands[source_index].vreg(), operands[result_index].vreg())
                && self.ranges.dies[source_index]
                && self.ranges.is_alone(source)
                && self.ranges.class(source) == self.ranges.class(result)
            {
                self.ranges.join(source, result);
            }
        }
    }

    pub(super) fn note_tuples(&mut self, inst: &Inst) {
        for members in inst.tuples() {
            let (start, len) = (members.start, members.len as u8);
            if len > self.ranges.widest
                && self.function[members][0].vreg().is_some_and(|value| self.ranges.class(value) == Class::Vector)
            {
                self.ranges.widest = len;
            }
            let mut affinity = TupleAffinity { start, time: self.now, len, offset: 0, loop_depth: self.loop_depth };
            for &member in &self.function[members] {
                if let Operand::Virt(value) = member {
                    self.ranges.web_mut(value).tuple.consider(affinity);
                }
                affinity.offset += 1;
            }
        }
    }

    /// The default of a masked load gets its registers first, and must get a run that the load can write.
    pub(super) fn note_wide_result(&mut self, results: Operands) {
        let (start, len) = (results.start, results.len as u8);
        for (offset, result) in (0..).zip(&self.function[results]) {
            if let Some(value) = result.vreg()
                && !self.ranges.is_alone(value)
                && self.ranges.web(value).tuple.len == 0
            {
                self.ranges.web_mut(value).tuple = TupleAffinity { start, time: self.now, len, offset, loop_depth: 0 };
            }
        }
    }

    /// Gives VCC to a lane mask that dies before the next one that has it. This greedy choice serves the most masks.
    pub(super) fn offer_vcc(&mut self, inst: &Inst, constraints: Constraints) {
        let mask = &self.function[inst.dst(usize::from(inst.dst(1).len != 0))];
        let Some(value) = mask.first().and_then(|operand| operand.vreg()) else { return };
        let entry = &self.ranges.values[value.index()];
        let web = self.ranges.web(value);
        if matches!(mask[0], Operand::Fixed(_, Reg::VCC)) || web.reg == Some(Reg::VCC) {
            self.next_vcc_def = self.now;
        } else if constraints.is(Traits::PREFERS_VCC_RESULT)
            && entry.end <= self.next_vcc_def
            && web.leader.is_none()
            && mask.len() <= 2
            && inst.op != Op::Inputs
        {
            match entry.web {
                NO_AFFINITY => self.ranges.values[value.index()].web = VCC_AFFINITY,
                _ => self.ranges.web_mut(value).reg = Some(Reg::VCC),
            }
            self.next_vcc_def = self.now;
        }
    }
}
