//! Registers for one instruction.
//!
//! Usually the sources are in place and the results find free registers. If not, the sources are gathered and other
//! values are displaced, all in one parallel move before the instruction. Every value is one dword, so a displaced one
//! fits anywhere; it is spilled if nothing is free.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_mc::Reg;
use wavelift_mir::{Class, Inst, Op, Operand, Operands, VReg};

use super::Assigner;
use super::choose::Purpose;
use crate::AllocError;
use crate::demands::{Access, Demands, constant_of, undefined_source_class};
use crate::hints::NEVER;
use crate::moves::Loc;
use crate::regset::{CLASSES, RegSet, class_of, index_of, reg_at};

impl Assigner<'_> {
    #[inline]
    pub(super) fn assign_inst(&mut self, inst: &Inst) -> Result<(), AllocError> {
        if matches!(inst.op, Op::Copy | Op::Inputs) {
            return self.assign_copy(inst);
        }
        let demands = Demands::of(inst);
        let has_fixed_results = self.claim_fixed_results(inst);
        let is_cramped = has_fixed_results && (demands.early_clobber || demands.tied.is_some());
        if !is_cramped && self.sources_are_in_place(inst, demands) {
            self.read_in_place(inst);
        } else {
            self.gather_sources(inst, demands)?;
        }
        if demands.access == Access::Load && self.target.xnack().may_be_on() {
            self.remember_reads();
        }
        if let Some((value, bits)) = constant_of(self.function, inst) {
            self.state.values[value.index()].constant = Some(bits);
        }
        let tied = demands.tied.and_then(|source| match self.function[inst.src(source.into())].first() {
            Some(&Operand::Phys(reg)) => Some(index_of(reg)),
            _ => None,
        });
        if demands.may_pair && self.target.has_dual_issue() {
            self.place_pairable_result(inst.dst(0), tied, demands.early_clobber)?;
        } else {
            self.place_result(inst.dst(0), tied, demands.early_clobber)?;
        }
        self.place_result(inst.dst(1), None, demands.early_clobber)?;
        if inst.op == Op::Leave {
            self.note_leave(inst)?;
        } else {
            self.settle();
            self.state.out.push(*inst);
        }
        match demands.access {
            Access::None => self.state.files.iter_mut().for_each(|file| file.just_read = RegSet::EMPTY),
            Access::Load => {}
            Access::Store => self.remember_reads(),
        }
        self.finish(inst, demands.access == Access::Load);
        Ok(())
    }

    fn remember_reads(&mut self) {
        for file in &mut self.state.files {
            file.just_read |= file.read;
        }
    }

    /// Keeps everything else out of the registers that results are fixed to. Returns whether there are any.
    #[inline]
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

    #[inline]
    fn sources_are_in_place(&self, inst: &Inst, demands: Demands) -> bool {
        let operands = &self.function[inst.uses()];
        let base = inst.ends[Inst::RESULT_SLOTS - 1];
        let mut start = 0;
        for end in inst.ends[Inst::RESULT_SLOTS..].iter().map(|end| usize::from(end - base)) {
            let mut first = Reg(0);
            for (offset, operand) in (0..).zip(&operands[start..end]) {
                let reg = match *operand {
                    Operand::Virt(value) => self.state.values[value.index()].reg,
                    Operand::Fixed(value, reg) => self.state.values[value.index()].reg.filter(|&home| home == reg),
                    Operand::Undef => None,
                    Operand::Phys(_) | Operand::Imm(_) => break,
                };
                let Some(reg) = reg else { return false };
                if offset == 0 {
                    first = reg;
                } else if reg != first.plus(offset) || !self.is_aligned(class_of(reg), index_of(first), end - start) {
                    return false;
                }
            }
            start = end;
        }
        demands.tied.is_none_or(|source| {
            !demands.early_clobber && self.hints.dies[inst.src(source.into()).range()].iter().all(|&dies| dies)
        })
    }

    #[inline]
    fn read_in_place(&mut self, inst: &Inst) {
        let range = inst.uses().range();
        for (operand, &dies) in self.function.operands[range.clone()].iter_mut().zip(&self.hints.dies[range]) {
            let Some(reg) = operand.vreg().and_then(|value| self.state.values[value.index()].reg) else { continue };
            *operand = Operand::Phys(reg);
            let file = &mut self.state.files[class_of(reg) as usize];
            file.read.insert(index_of(reg));
            if dies {
                file.taken.remove(index_of(reg));
            }
        }
    }

    /// Frees the registers of the sources that die here. The parallel move can still read them.
    fn release_dying(&mut self, sources: Operands) {
        self.state.dying.clear();
        for at in sources.range() {
            let Some(value) = self.function.operands[at].vreg() else { continue };
            if self.hints.dies[at] {
                self.state.dying.push(value);
            }
            if let Some(reg) = self.state.values[value.index()].reg {
                self.state.sources[class_of(reg) as usize].insert(index_of(reg));
                if self.hints.dies[at] {
                    self.state.files[class_of(reg) as usize].taken.remove(index_of(reg));
                }
            }
        }
    }

    /// The register that a slot must start at, if it has one.
    #[inline]
    fn fixed_start(&self, slot: Operands) -> Option<usize> {
        match self.function[slot].first() {
            Some(&Operand::Fixed(_, reg)) => Some(index_of(reg)),
            _ => None,
        }
    }

    fn gather_sources(&mut self, inst: &Inst, demands: Demands) -> Result<(), AllocError> {
        self.release_dying(inst.uses());
        let mut sources = [0, 1, 2, 3].map(|source| {
            let (slot, is_tied) = (inst.src(source.into()), demands.tied == Some(source));
            let fixed = self.fixed_start(slot).or(self.fixed_start(inst.dst(0)).filter(|_| is_tied));
            (source, slot, is_tied, fixed)
        });
        // The fussiest go first.
        sources.sort_by_key(|&(_, slot, is_tied, fixed)| (fixed.is_none(), !is_tied, Reverse(slot.len)));
        for (source, slot, is_tied, fixed) in sources {
            let class = match self.function[slot].iter().find(|&&operand| operand != Operand::Undef) {
                Some(operand) => operand.vreg().map(|value| self.function.classes[value]),
                None => (slot.len != 0).then(|| undefined_source_class(inst, source.into())),
            };
            let Some(class) = class else { continue };
            let file = self.file(class);
            let barred = match (is_tied, demands.early_clobber) {
                (true, true) => file.written | file.read,
                (false, false) => RegSet::EMPTY,
                _ => file.written,
            };
            let purpose = if is_tied { Purpose::Tied } else { Purpose::Read };
            let first = fixed.or_else(|| self.cheapest_run(class, slot, purpose, barred));
            let first = first.ok_or(AllocError::TooFewRegisters(class))?;
            self.fill(class, slot, first, is_tied)?;
            if is_tied && demands.early_clobber {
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
            self.displace(class, index);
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
            && self.function[self.hints.web(value).tuple.members()] == self.function[slot];
        !file.read.contains(home) && (is_tight || is_better)
    }

    /// Turns the owner of a register, if any, out. [`Assigner::settle`] finds it another home.
    pub(super) fn displace(&mut self, class: Class, index: usize) {
        let file = &mut self.state.files[class as usize];
        if file.taken.contains(index) {
            file.taken.remove(index);
            let value = file.owner(index);
            self.state.origins.push((value, self.source(value)));
            self.state.values[value.index()].reg = None;
            self.state.displaced.push(value);
        }
    }

    #[inline]
    fn place_result(&mut self, slot: Operands, at: Option<usize>, early_clobber: bool) -> Result<(), AllocError> {
        let Some(value) = self.function[slot].iter().find_map(|operand| operand.vreg()) else { return Ok(()) };
        let class = self.function.classes[value];
        let file = self.file(class);
        let barred = if early_clobber { file.written | file.read } else { file.written };
        let first = match at.or_else(|| self.fixed_start(slot)).or_else(|| self.choose(class, slot, barred)) {
            Some(first) => first,
            None => self.cheapest_run(class, slot, Purpose::Write, barred).ok_or(AllocError::TooFewRegisters(class))?,
        };
        for (at, index) in slot.range().zip(first..) {
            if self.file(class).taken.contains(index) {
                self.displace(class, index);
            }
            let operand = std::mem::replace(&mut self.function.operands[at], Operand::Phys(reg_at(class, index)));
            let file = &mut self.state.files[class as usize];
            file.written.insert(index);
            file.copies.remove(index);
            match operand.vreg() {
                Some(value) => self.give_birth(class, index, value),
                None => self.hints.dies[at] = true,
            }
        }
        Ok(())
    }

    /// Two independent operations can issue as one only if one result is in an even register and the other in an odd.
    fn place_pairable_result(
        &mut self,
        slot: Operands,
        at: Option<usize>,
        early_clobber: bool,
    ) -> Result<(), AllocError> {
        let file = &mut self.state.files[Class::Vector as usize];
        let partner = self.state.unpaired.filter(|&index| !file.read.contains(index));
        file.clashing = partner.map_or(RegSet::EMPTY, RegSet::with_parity_of);
        self.place_result(slot, at, early_clobber)?;
        self.state.files[Class::Vector as usize].clashing = RegSet::EMPTY;
        if let [Operand::Phys(reg)] = self.function[slot] {
            let is_paired = partner.is_some_and(|partner| partner % 2 != index_of(reg) % 2);
            self.state.unpaired = (!is_paired).then_some(index_of(reg));
        }
        Ok(())
    }

    /// Gives a new value its register, and asks for the same one for the next member of its web.
    #[inline]
    pub(super) fn give_birth(&mut self, class: Class, index: usize, value: VReg) {
        self.set_home(class, index, value);
        let web_reg = *self.hints.web_mut(value).reg.get_or_insert(reg_at(class, index));
        let next_def = self.hints.next_def(value);
        if next_def != NEVER {
            self.state.files[class as usize].reserve(index_of(web_reg), self.now, next_def);
        }
    }

    /// A copy's sources need not be in registers, and it leaves nothing behind but moves.
    fn assign_copy(&mut self, inst: &Inst) -> Result<(), AllocError> {
        self.claim_fixed_results(inst);
        self.release_dying(inst.uses());
        self.state.sources = [RegSet::EMPTY; 2];
        for offset in 0..inst.dst(0).len + inst.dst(1).len {
            let slot = Operands { start: inst.start + offset, len: 1 };
            let from = self.function[inst.src(0)].get(offset as usize).and_then(|&operand| self.locate(operand));
            let mut at = None;
            if let Operand::Virt(value) = self.function[slot][0] {
                at = self.coalesce(value, from);
                if let Some(&Operand::Imm(bits)) = self.function[inst.src(0)].get(offset as usize) {
                    self.state.values[value.index()].constant = Some(bits);
                }
            }
            self.place_result(slot, at, false)?;
            if let (Operand::Phys(to), Some(from)) = (self.function[slot][0], from) {
                self.state.mover.push(Loc::Reg(to), from);
            }
        }
        self.settle();
        self.finish(inst, false);
        Ok(())
    }

    /// The register of a copy's source, if it is free and the result has no other wish.
    fn coalesce(&self, result: VReg, from: Option<Loc>) -> Option<usize> {
        let Some(Loc::Reg(reg)) = from else { return None };
        let (class, web) = (self.function.classes[result], self.hints.web(result));
        let file = self.file(class);
        let is_free = class == class_of(reg) && (file.usable - file.taken - file.written).contains(index_of(reg));
        (is_free && web.reg.is_none() && web.tuple.len == 0).then_some(index_of(reg))
    }

    /// Finds homes for the displaced values, and writes the moves that the instruction needs.
    #[inline]
    pub(super) fn settle(&mut self) {
        if self.state.displaced.is_empty() && self.state.mover.moves.is_empty() {
            return self.state.origins.clear();
        }
        while let Some(value) = self.state.displaced.pop() {
            if self.state.values[value.index()].reg.is_none() {
                self.rehome(value);
            }
        }
        let spare = CLASSES.map(|class| {
            let file = self.file(class);
            file.preferred - file.taken - file.read - file.copies
        });
        self.state.mover.emit(self.function, self.target, spare, &mut self.state.out);
        self.state.origins.clear();
    }

    fn rehome(&mut self, value: VReg) {
        let class = self.function.classes[value];
        let file = self.file(class);
        let barred = file.read | file.written;
        let free = self.lowest_free(class, 1, self.hints.end(value), file.taken | barred);
        let Some(index) = free.or_else(|| self.spill_instead_of(class, value, barred)) else {
            return self.spill(value);
        };
        self.state.mover.push(Loc::Reg(reg_at(class, index)), self.source(value));
        self.set_home(class, index, value);
        let file = &mut self.state.files[class as usize];
        file.read.insert(index);
        file.copies.remove(index);
    }

    /// Frees the registers of results that nothing uses.
    #[inline]
    fn finish(&mut self, inst: &Inst, is_load: bool) {
        for at in inst.defs().range() {
            if self.hints.dies[at]
                && let Operand::Phys(reg) = self.function.operands[at]
            {
                let file = &mut self.state.files[class_of(reg) as usize];
                file.taken.remove(index_of(reg));
                if is_load {
                    file.dead_loads.insert(index_of(reg));
                }
            }
        }
        for file in &mut self.state.files {
            file.read = RegSet::EMPTY;
            file.written = RegSet::EMPTY;
        }
    }

    /// Notes where the moves of the logical edges will go. If lanes part here, those may need somewhere to save EXEC.
    fn note_leave(&mut self, inst: &Inst) -> Result<(), AllocError> {
        let mask = inst.src(0);
        let mut saved_exec = Reg::NULL;
        if mask.len != 0 {
            let file = self.file(Class::Scalar);
            let (read, len) = (file.read, mask.len as usize);
            let first = (self.lowest_free(Class::Scalar, len, 0, file.taken | read))
                .or_else(|| self.cheapest_run(Class::Scalar, mask, Purpose::Write, read))
                .ok_or(AllocError::TooFewRegisters(Class::Scalar))?;
            for index in first..first + len {
                self.displace(Class::Scalar, index);
                let file = &mut self.state.files[Class::Scalar as usize];
                file.written.insert(index);
                file.copies.remove(index);
            }
            saved_exec = reg_at(Class::Scalar, first);
        }
        self.settle();
        let leave = super::edges::Leave { at: self.state.out.len() as u32, mask, saved_exec };
        self.state.blocks[self.block.index()].leave = Some(leave);
        Ok(())
    }
}
