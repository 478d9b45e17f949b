//! Gives registers to the results of an instruction, once its sources have theirs.

use cranelift_entity::EntityRef;
use wavelift_mc::Reg;
use wavelift_mir::{Class, Inst, Operand, Operands, VReg};

use super::Assigner;
use super::choose::Purpose;
use crate::AllocError;
use crate::constraints::{Constraints, Traits};
use crate::regset::{RegSet, class_of, index_of, reg_at};

const VCC: usize = Reg::VCC.0 as usize;

impl Assigner<'_> {
    /// Puts the results in free registers, and turns to eviction only if there are none. The second result, if there is
    /// one, is a lane mask.
    pub(super) fn place_results(
        &mut self,
        inst: &Inst,
        constraints: Constraints,
        reads_unpaired: bool,
    ) -> Result<(), AllocError> {
        let mut barred = [RegSet::EMPTY; 2];
        if constraints.is(Traits::EARLY_CLOBBER) {
            for reg in physical(&self.function[inst.uses()]) {
                barred[class_of(reg) as usize].insert(index_of(reg));
            }
        }
        let (slot, carry) = (inst.dst(0), inst.dst(1));
        if let [Operand::Virt(value), ..] = self.function[slot] {
            let (class, partner) = (self.ranges.class(value), self.partner(constraints, reads_unpaired));
            let avoided = partner.or_else(|| self.co_source(value));
            let tied = self.tied_register(inst, constraints.tied);
            let Some(first) = tied.or_else(|| self.choose(class, slot, &barred[class as usize], avoided)) else {
                return self.evict_for_results(inst, constraints, 0);
            };
            self.occupy(class, slot, first);
            self.note_pairing(constraints, partner, reg_at(class, first));
        }
        if let [Operand::Virt(_), ..] = self.function[carry] {
            let (class, barred) = (Class::Scalar, &barred[Class::Scalar as usize]);
            if constraints.is(Traits::UNUSED_CARRY) && self.file(class).is_pair_available(VCC, barred) {
                for (half, index) in self.function[carry].iter_mut().zip(VCC..) {
                    *half = Operand::Phys(reg_at(class, index));
                    self.state.files[class as usize].copies.remove(index);
                }
            } else if let Some(first) = self.choose(class, carry, barred, None) {
                self.occupy(class, carry, first);
            } else {
                return self.evict_for_results(inst, constraints, 1);
            }
        }
        self.finish(inst, constraints);
        Ok(())
    }

    /// Allocations the results from slot `next` on, evicting what is in their way, and emits the instruction's moves.
    pub(super) fn evict_for_results(
        &mut self,
        inst: &Inst,
        constraints: Constraints,
        next: usize,
    ) -> Result<(), AllocError> {
        for reg in physical(&self.function[inst.uses()]) {
            self.state.files[class_of(reg) as usize].read.insert(index_of(reg));
        }
        for reg in physical(&self.function[inst.defs()]) {
            self.state.files[class_of(reg) as usize].written.insert(index_of(reg));
        }
        for result in next..Inst::RESULT_SLOTS {
            let slot = inst.dst(result);
            let Some(value) = self.function[slot].iter().find_map(|operand| operand.vreg()) else { continue };
            let class = self.function.classes[value];
            let file = self.file(class);
            let barred = if constraints.is(Traits::EARLY_CLOBBER) { file.written | file.read } else { file.written };
            let first = (self.tied_register(inst, constraints.tied_to(result)))
                .or_else(|| self.fixed_start(slot))
                .or_else(|| self.choose(class, slot, &barred, None))
                .or_else(|| self.clearable_place(class, slot, &barred))
                .or_else(|| self.place_in_cleared_tuple(class, slot, barred))
                .or_else(|| self.cheapest_run(class, slot, Purpose::Write, barred))
                .ok_or(AllocError::TooFewRegisters(class))?;
            self.clear_for_writing(class, first, slot.len as usize);
            self.occupy(class, slot, first);
        }
        self.emit_moves();
        self.finish(inst, constraints);
        Ok(())
    }

    pub(super) fn clear_for_writing(&mut self, class: Class, first: usize, len: usize) {
        for index in first..first + len {
            self.evict(class, index);
            let file = &mut self.state.files[class as usize];
            file.written.insert(index);
            file.copies.remove(index);
        }
    }

    /// The result of an earlier operation that could form a VOPD pair with this one, if their results differ in parity.
    fn partner(&self, constraints: Constraints, reads_unpaired: bool) -> Option<Reg> {
        self.state.unpaired.filter(|_| constraints.is(Traits::MAY_PAIR) && !reads_unpaired)
    }

    /// Notes what each value is first combined with by an operation that may be paired. If the two differ in parity, an
    /// exchange of sources clears any conflict of banks with another such operation.
    pub(super) fn find_co_sources(&mut self) {
        self.state.co_sources.clear();
        if !self.state.has_dual_issue {
            return;
        }
        self.state.co_sources.resize(self.function.classes.len(), None);
        for inst in self.function.blocks.values().flat_map(|block| &block.insts) {
            if Traits::of(inst).contains(Traits::MAY_PAIR)
                && let (&[Operand::Virt(a)], &[Operand::Virt(b)]) =
                    (&self.function[inst.src(0)], &self.function[inst.src(1)])
                && a != b
                && [a, b].iter().all(|&value| self.ranges.class(value) == Class::Vector)
            {
                self.state.co_sources[a.index()].get_or_insert(b);
                self.state.co_sources[b.index()].get_or_insert(a);
            }
        }
    }

    /// The register of a value's co-source, if it has one yet.
    fn co_source(&self, value: VReg) -> Option<Reg> {
        self.state.allocations.of((*self.state.co_sources.get(value.index())?)?).reg()
    }

    fn note_pairing(&mut self, constraints: Constraints, partner: Option<Reg>, result: Reg) {
        if self.state.has_dual_issue && constraints.is(Traits::MAY_PAIR) {
            let is_paired = partner.is_some_and(|partner| partner.0 % 2 != result.0 % 2);
            self.state.unpaired = (!is_paired).then_some(result);
        }
    }

    /// Where a result with a tied source must be, once the sources have their registers.
    fn tied_register(&self, inst: &Inst, source: Option<u8>) -> Option<usize> {
        match self.function[inst.src(source?.into())].first() {
            Some(&Operand::Phys(reg)) => Some(index_of(reg)),
            _ => None,
        }
    }

    /// Gives the values of a result slot the registers from `first` on, which are free.
    #[inline(always)]
    pub(super) fn occupy(&mut self, class: Class, slot: Operands, first: usize) {
        for (at, index) in slot.range().zip(first..) {
            self.state.files[class as usize].copies.remove(index);
            let result = std::mem::replace(&mut self.function.operands[at], Operand::Phys(reg_at(class, index)));
            if let Some(value) = result.vreg() {
                self.define(class, index, value);
            }
        }
    }

    /// Gives a new value its register, and reserves that of its web for the next member.
    #[inline(always)]
    pub(super) fn define(&mut self, class: Class, index: usize, value: VReg) {
        let (file, reg) = (&mut self.state.files[class as usize], reg_at(class, index));
        file.take(index, value);
        self.state.allocations.define(value, reg);
        if let Some((web_reg, next_def)) = self.ranges.note_def(value, reg) {
            file.reserve(index_of(web_reg), self.now, next_def);
        }
    }

    pub(super) fn remember_reads(&mut self, inst: &Inst) {
        for reg in physical(&self.function[inst.uses()]) {
            self.state.files[class_of(reg) as usize].just_read.insert(index_of(reg));
        }
        self.state.has_just_read = true;
    }

    /// Frees the registers of results that nothing uses, and notes which registers would cost a wait to reuse.
    #[inline(always)]
    pub(super) fn finish(&mut self, inst: &Inst, constraints: Constraints) {
        if constraints.is(Traits::STORE) {
            self.remember_reads(inst);
        } else if !constraints.is(Traits::LOAD) && std::mem::take(&mut self.state.has_just_read) {
            self.state.files.iter_mut().for_each(|file| file.just_read = RegSet::EMPTY);
        }
        if !constraints.is(Traits::DEAD_RESULTS) {
            return;
        }
        let range = inst.defs().range();
        for (operand, &dies) in self.function.operands[range.clone()].iter().zip(&self.ranges.dies[range]) {
            if let (Operand::Phys(reg), true) = (*operand, dies) {
                let file = &mut self.state.files[class_of(reg) as usize];
                file.taken.remove(index_of(reg));
                if constraints.is(Traits::LOAD) {
                    file.dead_loads.insert(index_of(reg));
                }
            }
        }
    }
}

/// The registers among some operands, except AGPRs, which are spill slots.
pub(super) fn physical(operands: &[Operand]) -> impl Iterator<Item = Reg> {
    operands.iter().filter_map(|operand| match *operand {
        Operand::Phys(reg) if !reg.is_agpr() => Some(reg),
        _ => None,
    })
}
