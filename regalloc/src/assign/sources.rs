//! Brings the sources of an instruction to registers that it can read: aligned tuples, fixed and tied registers.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_mc::Reg;
use wavelift_mir::{Class, Inst, Operand, Operands, VReg};

use super::Assigner;
use super::choose::Purpose;
use crate::AllocError;
use crate::constraints::{Constraints, Traits, undefined_source_class};
use crate::moves::Loc;
use crate::regset::{RegSet, class_of, index_of, reg_at};

impl Assigner<'_> {
    /// Whether each source of several dwords is in aligned and consecutive registers.
    fn tuples_are_in_place(&self, inst: &Inst) -> bool {
        let allocations = &self.state.allocations.current[..];
        let register = |operand: &Operand| operand.vreg().and_then(|value| allocations[value.index()].reg());
        inst.tuples().all(|slot| match &self.function[slot] {
            [] | [Operand::Phys(_) | Operand::Imm(_), ..] => true,
            [head, tail @ ..] => register(head).is_some_and(|first| {
                self.is_aligned(class_of(first), index_of(first), slot.len as usize)
                    && (1..).zip(tail).all(|(offset, operand)| register(operand) == Some(first.plus(offset)))
            }),
        })
    }

    #[inline(always)]
    pub(super) fn sources_are_in_place(&self, inst: &Inst, constraints: Constraints) -> bool {
        let is_in_place = |operand: &Operand| match *operand {
            Operand::Virt(value) => self.state.allocations.of(value).reg().is_some(),
            Operand::Fixed(value, reg) => self.state.allocations.of(value).reg() == Some(reg),
            Operand::Phys(_) | Operand::Imm(_) => true,
            Operand::Undef => false,
        };
        // Until spilling begins, only a fixed or undefined source can be out of place.
        let are_sure = !constraints.is(Traits::IRREGULAR) && !self.state.uses.is_ready;
        (are_sure || self.function[inst.uses()].iter().all(is_in_place))
            && (!constraints.is(Traits::TUPLES) || self.tuples_are_in_place(inst))
            && constraints.tied.is_none_or(|source| {
                !constraints.is(Traits::EARLY_CLOBBER)
                    && self.ranges.dies[inst.src(source.into()).range()].iter().all(|&dies| dies)
            })
    }

    /// Names the registers of the sources and frees those that die. Returns whether `State::unpaired` is among them.
    #[inline(always)]
    pub(super) fn read_in_place(&mut self, inst: &Inst) -> bool {
        let range = inst.uses().range();
        let (allocations, files) = (&self.state.allocations.current[..], &mut self.state.files);
        let (unpaired, mut reads_unpaired) = (self.state.unpaired.unwrap_or(Reg::NULL), false);
        for (operand, &dies) in self.function.operands[range.clone()].iter_mut().zip(&self.ranges.dies[range]) {
            let Some(value) = operand.vreg() else { continue };
            let reg = allocations[value.index()].known_reg();
            *operand = Operand::Phys(reg);
            reads_unpaired |= reg == unpaired;
            files[class_of(reg) as usize].taken.remove_if(index_of(reg), dies);
        }
        reads_unpaired
    }

    /// Frees the registers of the sources that die here. The parallel move can still read them.
    fn release_dying(&mut self, sources: Operands) {
        self.state.dying.clear();
        for at in sources.range() {
            let Some(value) = self.function.operands[at].vreg() else { continue };
            if self.ranges.dies[at] {
                self.state.dying.push(value);
            }
            if let Some(reg) = self.state.allocations.of(value).reg() {
                self.state.sources[class_of(reg) as usize].insert(index_of(reg));
                if self.ranges.dies[at] {
                    self.state.files[class_of(reg) as usize].taken.remove(index_of(reg));
                }
            }
        }
    }

    /// The register that a slot must start at, if it has one.
    pub(super) fn fixed_start(&self, slot: Operands) -> Option<usize> {
        match self.function[slot].first() {
            Some(&Operand::Fixed(_, reg)) => Some(index_of(reg)),
            _ => None,
        }
    }

    pub(super) fn gather_sources(&mut self, inst: &Inst, constraints: Constraints) -> Result<(), AllocError> {
        self.release_dying(inst.uses());
        let mut sources = [0, 1, 2, 3].map(|source| {
            let (slot, is_tied) =
                (inst.src(source.into()), [constraints.tied, constraints.tied_to(1)].contains(&Some(source)));
            let fixed = self.fixed_start(slot).or(self.fixed_start(inst.dst(0)).filter(|_| is_tied));
            (source, slot, is_tied, fixed)
        });
        // A value that is read twice must come from the same SGPRs, or it would count twice on the constant bus.
        let is_free = |source: usize| !sources[source].2 && sources[source].3.is_none() && sources[source].1.len != 0;
        let twins = [0, 1, 2, 3].map(|source| {
            let slot = &self.function[inst.src(source)];
            let is_twin = |&earlier: &usize| is_free(earlier) && self.function[inst.src(earlier)] == *slot;
            (0..source).find(is_twin).filter(|_| is_free(source) && slot[0].vreg().is_some())
        });
        // The most constrained go first.
        tiny_sort::unstable::sort_by_key(&mut sources, |&(source, slot, is_tied, fixed)| {
            (fixed.is_none(), !is_tied, Reverse(slot.len), source)
        });
        for (source, slot, is_tied, fixed) in sources {
            if let Some(twin) = twins[usize::from(source)] {
                self.function.operands.copy_within(inst.src(twin).range(), slot.start as usize);
                continue;
            }
            let class = match self.function[slot].iter().find(|&&operand| operand != Operand::Undef) {
                Some(operand) => operand.vreg().map(|value| self.function.classes[value]),
                None => (slot.len != 0).then(|| undefined_source_class(inst, source.into())),
            };
            let Some(class) = class else { continue };
            let file = self.file(class);
            let barred = match (is_tied, constraints.is(Traits::EARLY_CLOBBER)) {
                (true, true) => file.written | file.read,
                (false, false) => RegSet::EMPTY,
                _ => file.written,
            };
            let purpose = if is_tied { Purpose::Tied } else { Purpose::Read };
            let first = fixed.or_else(|| self.cheapest_run(class, slot, purpose, barred));
            let first = first.ok_or(AllocError::TooFewRegisters(class))?;
            self.fill(class, slot, first, is_tied)?;
            if is_tied && constraints.is(Traits::EARLY_CLOBBER) {
                self.state.files[class as usize].written |= RegSet::range(first..first + inst.dst(0).len as usize);
            }
        }
        self.state.sources = [RegSet::EMPTY; 2];
        Ok(())
    }

    /// Brings the values of a source slot to the registers from `first` on.
    fn fill(&mut self, class: Class, slot: Operands, first: usize, is_tied: bool) -> Result<(), AllocError> {
        for (at, index) in slot.range().zip(first..) {
            let Some(value) = self.function.operands[at].vreg() else { continue };
            let file = &mut self.state.files[class as usize];
            if file.read.contains(index) {
                if file.owner(index) != value {
                    return Err(AllocError::FixedTwice(reg_at(class, index)));
                }
                continue;
            }
            file.read.insert(index);
            if file.is_home(index, value) {
                continue;
            }
            let (has_copy, source) = (file.has_copy(index, value), self.source(value));
            self.evict(class, index);
            if !has_copy {
                self.state.mover.push(Loc::Reg(reg_at(class, index)), source);
            }
            if is_tied || self.state.dying.contains(&value) {
                self.state.files[class as usize].lend(index, value);
            } else if self.should_move(class, value, slot) {
                if let Some(home) = self.home(class, value) {
                    self.state.files[class as usize].taken.remove(home);
                }
                self.state.origins.push((value, source));
                self.set_home(class, index, value);
            } else {
                self.state.files[class as usize].keep_copy(index, value);
            }
        }
        for (operand, index) in self.function[slot].iter_mut().zip(first..) {
            *operand = Operand::Phys(reg_at(class, index));
        }
        Ok(())
    }

    /// Whether a value that lives on should stay where `slot` needs it, or only be copied there.
    fn should_move(&self, class: Class, value: VReg, slot: Operands) -> bool {
        let Some(home) = self.home(class, value) else { return true };
        let file = self.file(class);
        let is_tight = (file.usable - file.taken - file.read).len() < 2 * slot.len as usize;
        // A value from another block would have to move back at the next join.
        let is_better = self.liveness.def_block(value) == self.block
            && self.function[self.ranges.web(value).tuple.members()] == self.function[slot];
        !file.read.contains(home) && (is_tight || is_better)
    }
}
