//! Registers for one instruction: first its sources, then its results.
//!
//! Usually the sources are in suitable registers already and the results find free ones. Otherwise the sources are
//! gathered and other values are evicted, all in one parallel move before the instruction. Every value is one dword, so
//! an evicted one fits anywhere; it is spilled if nothing is free.

use cranelift_entity::EntityRef;
use wavelift_mc::Reg;
use wavelift_mir::{Class, Inst, Op, Operand, Operands, VReg};

use super::Assigner;
use super::choose::Purpose;
use super::results::physical;
use crate::AllocError;
use crate::constraints::{Constraints, Traits};
use crate::moves::Loc;
use crate::regset::{CLASSES, RegSet, class_of, index_of, reg_at};

impl Assigner<'_> {
    pub(super) fn assign_inst(&mut self, inst: &Inst, mut constraints: Constraints) -> Result<(), AllocError> {
        if self.state.mover.unused_slot[Class::Vector as usize] > self.state.mover.area.agprs {
            self.reload_ahead();
        }
        if self.state.agprs.are_operands {
            constraints = self.use_agprs(inst, constraints);
        }
        match inst.op {
            Op::Leave => self.assign_leave(inst, constraints),
            Op::Call(clobbers) => self.assign_call(inst, constraints, clobbers),
            Op::Inputs => self.assign_inputs(inst, constraints),
            _ if constraints.is(Traits::IRREGULAR) || !self.sources_are_in_place(inst, constraints) => {
                self.assign_with_moves(inst, constraints)
            }
            _ => {
                let reads_unpaired = self.read_in_place(inst);
                self.protect_load_sources(inst, constraints);
                self.place_results(inst, constraints, reads_unpaired)
            }
        }
    }

    fn assign_with_moves(&mut self, inst: &Inst, constraints: Constraints) -> Result<(), AllocError> {
        let has_fixed_results = self.claim_fixed_results(inst);
        let may_clash = has_fixed_results && (constraints.is(Traits::EARLY_CLOBBER) || constraints.tied.is_some());
        if may_clash || !self.sources_are_in_place(inst, constraints) {
            self.gather_sources(inst, constraints)?;
        } else {
            self.read_in_place(inst);
        }
        self.protect_load_sources(inst, constraints);
        self.evict_for_results(inst, constraints, 0)
    }

    /// XNACK may replay a load, so overwriting its sources would cost a wait.
    fn protect_load_sources(&mut self, inst: &Inst, constraints: Constraints) {
        if constraints.is(Traits::LOAD) && self.target.xnack().may_be_on() {
            self.remember_reads(inst);
        }
    }

    /// Keeps everything else out of the registers that results are fixed to. Returns whether there are any.
    fn claim_fixed_results(&mut self, inst: &Inst) -> bool {
        let mut any = false;
        for operand in &self.function.operands[inst.defs().range()] {
            if let Operand::Fixed(_, reg) = *operand {
                self.state.files[class_of(reg) as usize].written.insert(index_of(reg));
                any = true;
            }
        }
        any
    }

    /// Evicts the owner of a register, if any. [`Assigner::emit_moves`] finds it another.
    pub(super) fn evict(&mut self, class: Class, index: usize) {
        let file = &mut self.state.files[class as usize];
        if file.taken.contains(index) {
            file.taken.remove(index);
            let value = file.owner(index);
            self.state.origins.push((value, self.source(value)));
            self.set_reg(class, value, None);
            self.state.evicted.push(value);
        }
    }

    /// All registers are free at the start of a function.
    pub(super) fn assign_inputs(&mut self, inst: &Inst, constraints: Constraints) -> Result<(), AllocError> {
        for at in inst.defs().range() {
            if let Operand::Fixed(_, reg) = self.function.operands[at] {
                if self.file(class_of(reg)).taken.contains(index_of(reg)) {
                    return Err(AllocError::FixedTwice(reg));
                }
                self.occupy(class_of(reg), Operands { start: at as u32, len: 1 }, index_of(reg));
            }
        }
        self.finish(inst, constraints);
        self.edit(true);
        Ok(())
    }

    /// Relocates the evicted values, emits the parallel move before the instruction, and releases its registers.
    pub(super) fn emit_moves(&mut self) {
        while let Some(value) = self.state.evicted.pop() {
            if self.state.allocations.of(value).reg().is_none() {
                self.relocate(value);
            }
        }
        if self.state.mover.moves.iter().any(|step| step.to != step.from) {
            let spare = CLASSES.map(|class| {
                let file = self.file(class);
                file.preferred - file.taken - file.read - file.copies
            });
            self.state.mover.emit(self.function, self.target, spare, &mut self.state.out);
            self.edit(false);
        }
        self.state.mover.moves.clear();
        self.state.origins.clear();
        for file in &mut self.state.files {
            file.read = RegSet::EMPTY;
            file.written = RegSet::EMPTY;
        }
    }

    fn relocate(&mut self, value: VReg) {
        let class = self.function.classes[value];
        let file = self.file(class);
        let barred = file.read | file.written;
        // Scattered, a tuple would cost a move for each member now and another at its next use.
        if self.state.uses.is_ready && self.is_tiled(value) {
            return self.spill_with_neighbours(value, &barred);
        }
        let free = self.lowest_free(class, 1, self.ranges.end(value), &barred);
        let Some(index) = free.or_else(|| self.spill_instead_of(class, value, barred)) else {
            return self.spill(value);
        };
        self.state.mover.push(Loc::Reg(reg_at(class, index)), self.source(value));
        self.set_home(class, index, value);
        let file = &mut self.state.files[class as usize];
        file.read.insert(index);
        file.copies.remove(index);
    }

    /// Notes where the moves of the logical edges will go. At a divergent branch they may need SGPRs to save EXEC.
    pub(super) fn assign_leave(&mut self, inst: &Inst, constraints: Constraints) -> Result<(), AllocError> {
        let mask = inst.src(0);
        let saved_exec = if mask.len == 0 { Reg::NULL } else { self.read_mask(inst, constraints)? };
        let removed = self.state.edits.iter().filter(|edit| edit.removes).count();
        let at = (self.index() + self.state.out.len() - removed) as u32;
        self.state.blocks[self.block.index()].leave = Some(super::edges::Leave { at, mask, saved_exec });
        self.edit(true);
        Ok(())
    }

    /// Gives the mask of a `Leave` its registers, and returns the first of as many free ones.
    fn read_mask(&mut self, inst: &Inst, constraints: Constraints) -> Result<Reg, AllocError> {
        let (class, mask) = (Class::Scalar, inst.src(0));
        let len = mask.len as usize;
        let is_in_place = self.sources_are_in_place(inst, constraints);
        if is_in_place {
            self.read_in_place(inst);
        } else {
            self.gather_sources(inst, constraints)?;
        }
        let mut read = self.file(class).read;
        physical(&self.function[mask]).for_each(|reg| read.insert(index_of(reg)));
        let free = self.lowest_free(class, len, 0, &read);
        if let Some(first) = free.filter(|_| is_in_place) {
            (first..first + len).for_each(|index| self.state.files[class as usize].copies.remove(index));
            return Ok(reg_at(class, first));
        }
        self.state.files[class as usize].read = read;
        let first = free.or_else(|| self.cheapest_run(class, mask, Purpose::Write, read));
        let first = first.ok_or(AllocError::TooFewRegisters(class))?;
        self.clear_for_writing(class, first, len);
        self.emit_moves();
        Ok(reg_at(class, first))
    }
}
