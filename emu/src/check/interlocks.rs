//! Hazards that no fixed distance describes: most stay open until some particular instruction closes them.
//!
//! Sets of scalar registers are bits of a `u128`. Each open hazard keeps the address of the instruction that opened it.

use std::collections::VecDeque;

use wavelift_mc::{Encoding, Extension, Family, Flags, Format, Operand, Reg, ValueType};

use super::waits::{Counter, Waits, wait_counts};
use crate::cycles::wait_states;
use crate::error::{Checked, Problem, Rule};
use crate::instruction::Instruction;
use crate::registers::RegSet;

const ALL: u128 = u128::MAX;
const VCC: u128 = 3 << Reg::VCC.0;
const EXEC: u128 = 3 << Reg::EXEC.0;
/// The SGPRs and VCC.
const GENERAL: u128 = (1 << (Reg::VCC.0 + 2)) - 1;

// The fields of `s_waitcnt_depctr`.
const SA_SDST: u32 = 1;
const VA_VCC: u32 = 1 << 1;
const VM_VSRC: u32 = 7 << 2;
const VA_SDST: u32 = 7 << 9;
const VA_VDST: u32 = 15 << 12;

/// What would be slow to work out at each execution.
pub struct Facts {
    /// The immediate of `s_waitcnt_depctr`, or all ones.
    depctr: u32,
    /// The counters that it waits to reach 0, a bit for each.
    drains: u32,
    /// The lane mask or carry that it reads.
    mask: u128,
    /// It reads some other scalar register, or a literal.
    other_scalars: bool,
    replayed: bool,
    permlane: bool,
    float_atomic: bool,
    transcendental: bool,
    wmma: bool,
    accesses_memory: bool,
    /// The registers that it reads, less those of which it reads only the high half, and only the low half.
    half_reads: [RegSet; 2],
    /// The half of a VGPR that is its result.
    result_half: Option<usize>,
}

impl Facts {
    pub fn new(instruction: &Instruction) -> Facts {
        let Instruction { inst, name, format, target, .. } = *instruction;
        let is_mask = |slot: &usize| inst.opcode.info().src[*slot].value == ValueType::Mask;
        let mask = (0..4).find(is_mask).map_or(0, |slot| instruction.source(slot).scalar_bits());
        let drained = wait_counts(instruction).into_iter().filter(|&(_, count)| count == 0);
        let replays_vmem = format.is_vmem() && target.family() < Family::Gfx10_1;
        let info = inst.opcode.info();
        let half = |value: ValueType, bit: usize| {
            (value.is_16_bit() && format != Format::Vop3p).then_some(usize::from(inst.mods.op_sel >> bit & 1))
        };
        let source_half =
            |slot: usize| half(info.src[slot].value, if info.tied == Some(slot as u8) { 3 } else { slot });
        let half_reads = [0, 1].map(|wanted| {
            let slots = (0..3).filter(|&slot| source_half(slot).is_none_or(|half| half == wanted));
            slots.fold(instruction.reads - RegSet::of(&inst.src), |all, slot| all | instruction.source(slot))
        });
        Facts {
            half_reads,
            result_half: half(info.dst[0].value, 3),
            depctr: if name == "s_waitcnt_depctr" { inst.mods.imm as u32 } else { u32::MAX },
            drains: drained.map(|(counter, _)| 1 << counter as u32).sum(),
            mask,
            other_scalars: instruction.reads.scalar_bits() & !mask & !EXEC != 0 || inst.src.contains(&Operand::Literal),
            replayed: target.xnack().may_be_on() && (format == Format::Smem || replays_vmem),
            permlane: name.starts_with("v_permlane"),
            float_atomic: format.is_vmem() && name.contains("atomic_f"),
            transcendental: instruction.is(Flags::TRANSCENDENTAL),
            wmma: instruction.is(Flags::WMMA),
            accesses_memory: format.is_vmem() || format == Format::Ds,
        }
    }

    fn waits_for(&self, field: u32) -> bool {
        self.depctr & field == 0
    }

    fn drains(&self, counter: Counter) -> bool {
        self.drains >> counter as u32 & 1 != 0
    }
}

/// Scalar registers that are unsafe for some use.
#[derive(Clone, Copy, Default)]
struct Open {
    regs: u128,
    pc: u64,
}

impl Open {
    fn add(&mut self, regs: u128, pc: u64) {
        if regs != 0 {
            *self = Open { regs: self.regs | regs, pc };
        }
    }

    fn close(&mut self, regs: u128, when: bool) {
        if when {
            self.regs &= !regs;
        }
    }

    fn forbid(self, regs: u128, what: &str) -> Checked {
        forbid((self.regs & regs != 0).then_some(self.pc), what)
    }
}

fn forbid(earlier: Option<u64>, what: &str) -> Checked {
    earlier.map_or(Ok(()), |pc| Err(Rule::Hazard.broken(format_args!("hazard: {what}")).after(pc)))
}

/// One of a run of adjacent accesses, which a page fault replays from its start.
struct Replayed {
    scalar: bool,
    reads: RegSet,
    writes: RegSet,
    pc: u64,
}

/// How far LLVM looks back along such a run, and how far the emulator does.
const PADDED_RUN: usize = 5;
const LONGEST_RUN: usize = 64;

/// The wait states after which a pair has been seen to read a DPP result correctly.
const DPP_TO_PAIR: u64 = 26;

/// The most VALU instructions after a transcendental one that leave its result unsafe to read.
const TRANSCENDENTAL_VALUS: u64 = 5;

#[derive(Clone, Copy)]
struct Transcendental {
    result: RegSet,
    half: Option<usize>,
    /// The count of VALU instructions just after it.
    valus: u64,
    pc: u64,
}

#[derive(Default)]
pub struct State {
    run: VecDeque<Replayed>,
    stale_vccz: Option<u64>,
    /// A comparison that wrote EXEC, with no other VALU instruction since.
    exec_compare: Option<u64>,
    /// A float atomic, and the wait states that it still needs.
    float_atomic: Option<(u64, u64)>,
    /// Whether the last access was to LDS, whether a branch followed, and the access's address.
    last_access: Option<(bool, bool, u64)>,
    read_by_vmem: Open,
    read_by_smem: Open,
    exec_read: Open,
    /// The registers whose next write is unsafe to read, and the unsafe writes by each unit.
    marked: u128,
    salu_wrote: Open,
    valu_wrote: Open,
    /// The count of VALU instructions, and the last two transcendental results.
    valus: u64,
    transcendentals: [Option<Transcendental>; 2],
    /// The latest VALU results, newest first, each with the number of SALU writes of EXEC before it.
    results: VecDeque<(RegSet, u64, u64)>,
    exec_writes: u64,
    wmma_result: Option<(RegSet, u64)>,
    /// Recent DPP results, each with the wait states that it still needs and its address.
    dpp_results: Vec<(RegSet, u64, u64)>,
    /// A trap that may have done nothing, and whether the wave has interrupted the host.
    trap: Option<u64>,
    is_interrupting: bool,
}

impl State {
    pub fn check(
        &mut self,
        instruction: &Instruction,
        facts: &Facts,
        waits: &Waits,
        warnings: &mut Vec<Problem>,
    ) -> Checked {
        let family = instruction.family();
        if facts.replayed {
            self.replay(instruction, warnings)?;
        } else {
            self.run.clear();
        }
        if family < Family::Gfx10_1 {
            return self.vccz(instruction, waits);
        }
        if family != Family::Gfx10_3 && instruction.format.is_valu() {
            self.adjacent_valus(instruction, facts)?;
        }
        if family < Family::Gfx11 {
            self.denormal_mode(instruction, facts)?;
        }
        if family == Family::Gfx10_1 {
            self.scalar_sources(instruction, facts, warnings)?;
            self.branch_between_accesses(instruction, facts)?;
        }
        if family == Family::Gfx11 {
            self.transcendental_use(instruction, facts, warnings)?;
            self.ignored_trap(instruction)?;
        }
        if family == Family::Gfx12 {
            self.sgpr_pairs(instruction, facts)?;
        } else if family >= Family::Gfx11 && instruction.target.wave_size() == 64 {
            self.partial_forwarding(instruction, facts)?;
            self.mask_write(instruction, facts)?;
        } else if family >= Family::Gfx11 {
            self.pair_after_dpp(instruction, warnings);
        }
        Ok(())
    }

    fn replay(&mut self, instruction: &Instruction, warnings: &mut Vec<Problem>) -> Checked {
        let Instruction { mut reads, mut writes, pc, .. } = *instruction;
        let (scalar, stores) = (instruction.format == Format::Smem, instruction.is(Flags::STORE | Flags::ATOMIC));
        let (mut loaded, own) = (false, Replayed { scalar, reads, writes, pc });
        for (distance, earlier) in self.run.iter().take_while(|earlier| earlier.scalar == scalar).enumerate() {
            (reads, writes) = (reads | earlier.reads, writes | earlier.writes);
            loaded |= !earlier.writes.is_empty();
            let what = "XNACK cannot replay a run of accesses that overwrites its own source or ends in a store";
            match forbid((loaded && (stores || reads.meets(&writes))).then_some(earlier.pc), what) {
                Err(problem) if distance >= PADDED_RUN => warnings.push(*problem),
                outcome => outcome?,
            }
        }
        self.run.truncate(LONGEST_RUN);
        self.run.push_front(own);
        Ok(())
    }

    fn vccz(&mut self, instruction: &Instruction, waits: &Waits) -> Checked {
        let corrupted_by_loads = instruction.family() < Family::Gfx8;
        if instruction.format == Format::Sopp && instruction.reads.scalar_bits() & VCC != 0 {
            return forbid(self.stale_vccz, "VCCZ is stale until all of VCC is written with no scalar load in flight");
        }
        match instruction.writes.scalar_bits() & VCC {
            _ if corrupted_by_loads && instruction.format == Format::Smem => self.stale_vccz = Some(instruction.pc),
            0 => {}
            VCC if corrupted_by_loads && waits.scalar_in_flight() => {}
            VCC => self.stale_vccz = None,
            _ => self.stale_vccz = Some(instruction.pc),
        }
        Ok(())
    }

    fn adjacent_valus(&mut self, instruction: &Instruction, facts: &Facts) -> Checked {
        if facts.permlane {
            forbid(self.exec_compare, "v_permlane follows v_cmpx with no other VALU instruction between")?;
        }
        if instruction.writes.scalar_bits() & EXEC != 0 {
            self.exec_compare = Some(instruction.pc);
        } else if self.exec_compare.is_some() && instruction.name != "v_nop" {
            self.exec_compare = None;
        }
        if facts.wmma {
            let indices = instruction.source(2).when(instruction.name.starts_with("v_swmmac"));
            let factors = instruction.source(0) | instruction.source(1) | indices;
            let earlier = self.wmma_result.filter(|(result, _)| result.meets(&factors)).map(|(_, pc)| pc);
            forbid(earlier, "a WMMA multiplies the result of the one before, with no VALU instruction between")?;
            self.wmma_result = Some((instruction.writes, instruction.pc));
        } else {
            self.wmma_result = None;
        }
        Ok(())
    }

    fn denormal_mode(&mut self, instruction: &Instruction, facts: &Facts) -> Checked {
        if let Some((pc, needed)) = self.float_atomic {
            let what = "s_denorm_mode needs 3 wait states after a float atomic";
            forbid((instruction.name == "s_denorm_mode").then_some(pc), what)?;
            let closed = instruction.format.is_valu() || instruction.name.starts_with("s_waitcnt");
            let needed = needed.saturating_sub(wait_states(instruction));
            self.float_atomic = (needed > 0 && !closed).then_some((pc, needed));
        }
        if facts.float_atomic {
            self.float_atomic = Some((instruction.pc, 3));
        }
        Ok(())
    }

    /// On gfx10.1, other units read their scalar sources late.
    fn scalar_sources(&mut self, instruction: &Instruction, facts: &Facts, warnings: &mut Vec<Problem>) -> Checked {
        let Instruction { format, pc, .. } = *instruction;
        let reads = instruction.reads.scalar_bits() | if facts.accesses_memory { EXEC } else { 0 };
        let writes = instruction.writes.scalar_bits();
        if format.is_valu() {
            self.read_by_smem.forbid(writes, "the VALU overwrites an SGPR that a scalar load may not have read")?;
            self.exec_read.forbid(writes, "the VALU overwrites an EXEC that another unit may not have read")?;
            self.read_by_vmem.close(ALL, true);
            self.exec_read.close(ALL, writes != 0);
            return Ok(());
        }
        let what = "a scalar register is overwritten that a vector memory or LDS access may not have read";
        if let Err(problem) = self.read_by_vmem.forbid(writes, what) {
            // LLVM pads only for a result that is an operand, which the EXEC of `s_and_saveexec` is not.
            self.read_by_vmem.forbid(RegSet::of(&instruction.inst.dst).scalar_bits(), what)?;
            warnings.push(*problem);
        }
        let drains_all = facts.drains(Counter::Load) && facts.drains(Counter::Lds) && instruction.inst.mods.imm == 0;
        self.read_by_vmem.close(ALL, facts.waits_for(VM_VSRC) || drains_all);
        let is_salu_work = format.is_salu() && !instruction.name.starts_with("s_waitcnt");
        self.read_by_smem.close(ALL, is_salu_work || facts.drains(Counter::Lds));
        self.exec_read.close(ALL, facts.waits_for(SA_SDST));
        self.exec_read.add(reads & EXEC, pc);
        if facts.accesses_memory {
            self.read_by_vmem.add(reads, pc);
        } else if format == Format::Smem {
            self.read_by_smem.add(reads, pc);
        }
        Ok(())
    }

    fn branch_between_accesses(&mut self, instruction: &Instruction, facts: &Facts) -> Checked {
        if facts.accesses_memory && instruction.format != Format::Flat {
            let lds = instruction.format == Format::Ds;
            let earlier = self.last_access.filter(|&(was_lds, branched, _)| branched && was_lds != lds);
            forbid(
                earlier.map(|(.., pc)| pc),
                "a branch between LDS and vector memory accesses needs a wait for vscnt",
            )?;
            self.last_access = Some((lds, false, instruction.pc));
        } else if facts.drains(Counter::Store) {
            self.last_access = None;
        } else if let Some((_, branched, _)) = &mut self.last_access {
            *branched |= instruction.format == Format::Sopp && instruction.is(Flags::BRANCH);
        }
        Ok(())
    }

    fn transcendental_use(&mut self, instruction: &Instruction, facts: &Facts, warnings: &mut Vec<Problem>) -> Checked {
        if facts.accesses_memory || facts.waits_for(VA_VDST) {
            self.transcendentals = [None; 2];
        } else if instruction.format.is_valu() {
            if self.transcendentals[0].as_ref().is_some_and(|latest| self.valus - latest.valus <= TRANSCENDENTAL_VALUS)
            {
                self.transcendental_sources(instruction, facts, warnings)?;
            }
            self.valus += 1;
            if facts.transcendental {
                let Instruction { writes: result, pc, .. } = *instruction;
                let latest = Transcendental { result, half: facts.result_half, valus: self.valus, pc };
                self.transcendentals = [Some(latest), self.transcendentals[0]];
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn transcendental_sources(&self, instruction: &Instruction, facts: &Facts, warnings: &mut Vec<Problem>) -> Checked {
        for earlier in self.transcendentals.iter().flatten() {
            let too_soon =
                self.valus - earlier.valus <= TRANSCENDENTAL_VALUS && earlier.result.meets(&instruction.reads);
            let what = "a transcendental result is read this soon without va_vdst(0)";
            if let Err(problem) = forbid(too_soon.then_some(earlier.pc), what) {
                // LLVM takes the halves of a VGPR as two registers. Mesa waits for either.
                if earlier.half.is_none_or(|half| earlier.result.meets(&facts.half_reads[half])) {
                    return Err(problem);
                }
                warnings.push(*problem);
            }
        }
        Ok(())
    }

    /// On gfx11.0 a wave must follow `s_trap 2` with an interrupt and a halt.
    fn ignored_trap(&mut self, instruction: &Instruction) -> Checked {
        const INTERRUPT: i32 = 1;
        match instruction.name {
            _ if instruction.format != Format::Sopp => {}
            "s_trap" if instruction.inst.mods.imm == 2 => self.trap = Some(instruction.pc),
            "s_sendmsg" if instruction.inst.mods.imm == INTERRUPT => self.is_interrupting = true,
            "s_sethalt" if self.is_interrupting => {}
            "s_sethalt" | "s_endpgm" => forbid(
                self.trap,
                "the kernel trapped, but on gfx11.0 only an interrupt and a halt are sure to stop it",
            )?,
            _ => {}
        }
        Ok(())
    }

    fn pair_after_dpp(&mut self, instruction: &Instruction, warnings: &mut Vec<Problem>) {
        self.dpp_results.retain_mut(|(result, needed, pc)| {
            if instruction.inst.encoding == Encoding::DualX && result.meets(&instruction.reads) {
                warnings.push(*Rule::Hazard.broken("hazard: a pair reads a DPP result this soon").after(*pc));
            }
            *needed = needed.saturating_sub(wait_states(instruction));
            *needed > 0 && !result.meets(&instruction.writes)
        });
        if matches!(instruction.inst.mods.extension, Extension::Dpp { .. } | Extension::Dpp8 { .. }) {
            self.dpp_results.push((instruction.writes.vectors(), DPP_TO_PAIR, instruction.pc));
        }
    }

    fn partial_forwarding(&mut self, instruction: &Instruction, facts: &Facts) -> Checked {
        if facts.accesses_memory || facts.waits_for(VA_VDST) {
            self.results.clear();
        } else if instruction.format.is_valu() {
            let (mut unseen, mut second) = (instruction.reads.vectors(), None);
            for (age, &(result, exec_writes, pc)) in self.results.iter().enumerate() {
                if result.meets(&unseen) {
                    unseen = unseen - result;
                    let (second_age, later_writes) = *second.get_or_insert((age, exec_writes));
                    let close = second_age <= 4 && age - second_age <= 3 && exec_writes < later_writes;
                    forbid(close.then_some(pc), "sources from either side of a change of EXEC need va_vdst(0)")?;
                }
            }
            self.results.truncate(7);
            self.results.push_front((instruction.writes, self.exec_writes, instruction.pc));
        } else if instruction.writes.scalar_bits() & EXEC != 0 {
            self.exec_writes += 1;
        }
        Ok(())
    }

    fn mask_write(&mut self, instruction: &Instruction, facts: &Facts) -> Checked {
        self.marked_writes(instruction, facts, "a lane mask that the VALU read is rewritten and read without a wait")?;
        // Only the first write after the read is at risk. LLVM carries no mark across a call or a return.
        let leaves = instruction.format == Format::Sop1 && instruction.is(Flags::BRANCH);
        self.marked &= if leaves { 0 } else { !instruction.writes.scalar_bits() };
        if instruction.format.is_valu() {
            self.marked = if facts.other_scalars { 0 } else { self.marked } | facts.mask & GENERAL;
        }
        Ok(())
    }

    fn sgpr_pairs(&mut self, instruction: &Instruction, facts: &Facts) -> Checked {
        if instruction.format.is_valu() {
            const EVEN: u128 = ALL / 3;
            let reads = instruction.reads.scalar_bits() & GENERAL;
            self.marked |= ((reads | reads >> 1) & EVEN) * 3;
        } else if instruction.format.is_vmem() || instruction.format == Format::Smem {
            (self.salu_wrote, self.valu_wrote) = Default::default();
        }
        self.marked_writes(
            instruction,
            facts,
            "an SGPR that the VALU has read is rewritten and read without s_wait_alu",
        )
    }

    /// A write of a marked register is not safe to read until a wait for its unit.
    fn marked_writes(&mut self, instruction: &Instruction, facts: &Facts, what: &str) -> Checked {
        let (reads, writes) = (instruction.reads.scalar_bits(), instruction.writes.scalar_bits() & self.marked);
        self.salu_wrote.close(ALL, facts.waits_for(SA_SDST));
        self.valu_wrote.close(VCC, facts.waits_for(VA_VCC));
        self.valu_wrote.close(!VCC, facts.waits_for(VA_SDST));
        if instruction.format.is_valu() {
            self.salu_wrote.forbid(reads, what)?;
            self.valu_wrote.forbid(reads, what)?;
            self.salu_wrote.close(writes & VCC, true);
            self.valu_wrote.add(writes, instruction.pc);
        } else if instruction.format.is_salu() || instruction.format == Format::Sopp {
            self.salu_wrote.forbid(reads, what)?;
            // The SALU does wait for the VALU's writes.
            self.valu_wrote.close(VCC, (reads | writes) & VCC != 0);
            self.valu_wrote.close(!VCC, reads & GENERAL & !VCC != 0);
            self.salu_wrote.add(writes, instruction.pc);
        }
        Ok(())
    }
}
