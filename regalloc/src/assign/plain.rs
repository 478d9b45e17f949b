//! The quick way through an instruction whose sources are in place and whose results find free registers.

use cranelift_entity::EntityRef;
use wavelift_mir::{Class, Inst, Operand, Operands};

use super::Assigner;
use crate::AllocError;
use crate::demands::{Demands, Traits};
use crate::regset::{RegSet, class_of, index_of, reg_at};

impl Assigner<'_> {
    #[inline]
    pub(super) fn assign_inst(&mut self, inst: &Inst, demands: Demands) -> Result<(), AllocError> {
        if demands.is(Traits::MOVE) {
            self.note_constant(inst);
        }
        // Until something is spilled, every value has a register.
        let needs_look = demands.is(Traits::TUPLES) || demands.tied.is_some() || self.state.uses.is_ready;
        if demands.is(Traits::IRREGULAR) || needs_look && !self.sources_are_in_place(inst, demands) {
            return self.assign_with_moves(inst, demands);
        }
        let reads_unpaired = self.read_in_place(inst);
        if demands.is(Traits::LOAD) && self.target.xnack().may_be_on() {
            self.remember_reads(inst);
        }

        // Two independent operations can issue as one only if one result is in an even register and one in an odd.
        let may_pair = demands.is(Traits::MAY_PAIR) && self.state.has_dual_issue;
        let partner = self.state.unpaired.filter(|_| may_pair && !reads_unpaired);
        for result in 0..Inst::RESULT_SLOTS {
            let slot = inst.dst(result);
            if slot.len == 0 {
                continue;
            }
            let Operand::Virt(value) = self.function.operands[slot.start as usize] else { continue };
            let class = self.function.classes[value];
            let first = match self.tied_register(inst, demands).filter(|_| result == 0) {
                Some(first) => first,
                None => match self.choose(class, slot, &RegSet::EMPTY, partner.map(index_of)) {
                    Some(first) => first,
                    None => return self.place_results_with_moves(inst, demands, result),
                },
            };
            self.occupy(class, slot, first);
            if may_pair {
                let is_paired = partner.is_some_and(|partner| index_of(partner) % 2 != first % 2);
                self.state.unpaired = (!is_paired).then_some(reg_at(class, first));
            }
        }
        self.state.out.push(*inst);
        self.finish(inst, demands);
        Ok(())
    }

    fn note_constant(&mut self, inst: &Inst) {
        if let (&[Operand::Virt(value)], &[Operand::Imm(bits)]) =
            (&self.function[inst.defs()], &self.function[inst.uses()])
            && inst.mods == Default::default()
        {
            self.state.values[value.index()].constant = Some(bits);
        }
    }

    #[inline]
    pub(super) fn sources_are_in_place(&self, inst: &Inst, demands: Demands) -> bool {
        let register = |operand: Operand| match operand {
            Operand::Virt(value) => self.state.values[value.index()].place.reg(),
            Operand::Fixed(value, reg) => self.state.values[value.index()].place.reg().filter(|&home| home == reg),
            _ => None,
        };
        // A single value that may be anywhere is in place unless it is spilled.
        let shortest = if demands.is(Traits::IRREGULAR) || self.state.uses.is_ready { 1 } else { 2 };
        for slot in (0..4).map(|source| inst.src(source)).filter(|slot| slot.len >= shortest) {
            let [head, tail @ ..] = &self.function[slot] else { continue };
            if matches!(head, Operand::Phys(_) | Operand::Imm(_)) {
                continue;
            }
            let Some(first) = register(*head) else { return false };
            if !self.is_aligned(class_of(first), index_of(first), slot.len as usize)
                || !(1..).zip(tail).all(|(offset, &operand)| register(operand) == Some(first.plus(offset)))
            {
                return false;
            }
        }
        demands.tied.is_none_or(|source| {
            !demands.is(Traits::EARLY_CLOBBER)
                && self.hints.dies[inst.src(source.into()).range()].iter().all(|&dies| dies)
        })
    }

    /// Names the registers of the sources and frees those that die. Returns whether the unpaired result is among them.
    #[inline(always)]
    pub(super) fn read_in_place(&mut self, inst: &Inst) -> bool {
        let range = inst.uses().range();
        let (values, unpaired) = (&self.state.values[..], self.state.unpaired);
        let mut reads_unpaired = false;
        for (operand, &dies) in self.function.operands[range.clone()].iter_mut().zip(&self.hints.dies[range]) {
            let Some(reg) = operand.vreg().and_then(|value| values[value.index()].place.reg()) else { continue };
            *operand = Operand::Phys(reg);
            reads_unpaired |= unpaired == Some(reg);
            if dies {
                self.state.files[class_of(reg) as usize].taken.remove(index_of(reg));
            }
        }
        reads_unpaired
    }

    /// Where the first result must be, once the sources have their registers.
    #[inline]
    pub(super) fn tied_register(&self, inst: &Inst, demands: Demands) -> Option<usize> {
        match self.function[inst.src(demands.tied?.into())].first() {
            Some(&Operand::Phys(reg)) => Some(index_of(reg)),
            _ => None,
        }
    }

    /// Gives the values of a result slot the registers from `first` on, which are free.
    #[inline(always)]
    pub(super) fn occupy(&mut self, class: Class, slot: Operands, first: usize) {
        for (at, index) in slot.range().zip(first..) {
            let operand = std::mem::replace(&mut self.function.operands[at], Operand::Phys(reg_at(class, index)));
            self.state.files[class as usize].copies.remove(index);
            if let Some(value) = operand.vreg() {
                self.give_birth(class, index, value);
            }
        }
    }

    pub(super) fn remember_reads(&mut self, inst: &Inst) {
        for operand in &self.function.operands[inst.uses().range()] {
            if let Operand::Phys(reg) = *operand {
                self.state.files[class_of(reg) as usize].just_read.insert(index_of(reg));
            }
        }
        self.state.has_just_read = true;
    }

    /// Frees the registers of results that nothing uses, and notes which registers would cost a wait to reuse.
    #[inline(always)]
    pub(super) fn finish(&mut self, inst: &Inst, demands: Demands) {
        if demands.is(Traits::STORE) {
            self.remember_reads(inst);
        } else if !demands.is(Traits::LOAD) && std::mem::take(&mut self.state.has_just_read) {
            self.state.files.iter_mut().for_each(|file| file.just_read = RegSet::EMPTY);
        }
        if !demands.is(Traits::DEAD_RESULTS) {
            return;
        }
        for at in inst.defs().range().filter(|&at| self.hints.dies[at]) {
            if let Operand::Phys(reg) = self.function.operands[at] {
                let file = &mut self.state.files[class_of(reg) as usize];
                file.taken.remove(index_of(reg));
                if demands.is(Traits::LOAD) {
                    file.dead_loads.insert(index_of(reg));
                }
            }
        }
    }
}
