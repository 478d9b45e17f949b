//! Follows each instruction that can start a hazard until the hazard has passed.

use wavelift_mc::target::Hazards as H;
use wavelift_mc::{
    Counter as Alu, Depctr, Encoding, Extension, Flags, Format, Inst, Operand, Reg, Target, ValueType, op,
};

use super::Step::{self, Continue, Safe, Wrong};
use super::waits::{Counter, count};
use super::{Checked, Code, Progress, format, is_vector_access, names_exec, writes_exec};
use crate::operands::{accumulator, any_overlap, is_vector, multiplied, scalar_bits};

const VCC: u128 = 3 << Reg::VCC.0;
/// The SGPRs and VCC.
const GENERAL: u128 = (1 << (Reg::VCC.0 + 2)) - 1;

pub(super) fn check(code: &Code) -> Checked {
    let marked = if code.target.hazards().contains(H::SGPR_READ) { pairs_read_by_valu(code) } else { Vec::new() };
    for position in 0..code.items.len() {
        wait_states(code, position)?;
        memory_sources(code, position)?;
        vector_results(code, position)?;
        scalar_results(code, position, marked.get(position).copied().unwrap_or(0))?;
    }
    Ok(())
}

fn is_valu(inst: &Inst) -> bool {
    format(inst).is_valu() && !inst.opcode.is(Flags::MFMA)
}

fn is_dpp(inst: &Inst) -> bool {
    matches!(inst.mods.extension, Extension::Dpp { .. } | Extension::Dpp8 { .. })
}

fn is_lane_access(inst: &Inst) -> bool {
    matches!(inst.opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::V_READFIRSTLANE_B32)
}

fn waits_for(inst: &Inst, counter: Alu) -> bool {
    inst.opcode == op::S_WAITCNT_DEPCTR && Depctr(inst.mods.imm as u16).get(counter) == Some(0)
}

fn feeds_vector(first: &Inst, operands: &[Operand]) -> bool {
    first.dst.iter().any(|&result| is_vector(result) && any_overlap(&[result], operands))
}

fn verdict(is_wrong: bool, is_safe: bool) -> Step {
    match () {
        _ if is_wrong => Wrong,
        _ if is_safe => Safe,
        _ => Continue,
    }
}

/// Counts the wait states of an instruction. A pair issues as one.
fn advance(progress: &mut Progress, inst: &Inst) {
    let more = if inst.opcode == op::S_NOP { inst.mods.imm as u32 & 7 } else { 0 };
    progress.distance += more + u32::from(inst.encoding != Encoding::DualX);
}

fn wait_states(code: &Code, position: usize) -> Checked {
    let (first, target) = (&code.items[position], code.target);
    if !target.hazards().intersects(H::GCN | H::ATOMIC_DENORM_MODE) {
        return Ok(());
    }
    let reach = if first.opcode.is(Flags::MFMA) { u32::from(target.matrix_passes(first)) + 10 } else { 5 };
    code.follow(position, "too few wait states", |_, second, progress| {
        let is_short = progress.distance < needed(first, second, target);
        advance(progress, second);
        verdict(is_short, progress.distance >= reach)
    })
}

/// The wait states that must lie between two instructions.
fn needed(a: &Inst, b: &Inst, target: Target) -> u32 {
    let (hazards, mut most) = (target.hazards(), 0);
    let mut rule =
        |on: H, states: u32, applies: bool| most = most.max(if applies && hazards.contains(on) { states } else { 0 });
    let (feeds, feeds_scalar) = (any_overlap(&a.dst, &b.src), scalar_bits(&a.dst) & scalar_bits(&b.src) != 0);
    let touches = feeds_vector(a, &b.src) || feeds_vector(a, &b.dst);
    let is_matrix = b.opcode.is(Flags::MFMA);
    if is_valu(a) {
        let is_partial = match a.mods.extension {
            Extension::Sdwa { dst_sel, .. } => dst_sel != 6,
            Extension::None => a.mods.op_sel & 8 != 0,
            _ => false,
        };
        let is_transcendental = |inst: &Inst| inst.opcode.is(Flags::TRANSCENDENTAL);
        let accumulates = a.opcode == b.opcode && !any_overlap(&a.dst, &b.src[..2]) && a.dst[0] == b.src[2];
        rule(H::GCN, 5, format(b).is_vmem() && feeds_scalar || is_dpp(b) && writes_exec(a));
        rule(H::GCN, 4, is_lane_access(b) && any_overlap(&a.dst, &b.src[1..2]));
        rule(H::GCN, 4, matches!(b.opcode, op::V_DIV_FMAS_F32 | op::V_DIV_FMAS_F64) && scalar_bits(&a.dst) & VCC != 0);
        rule(H::GCN, 2, is_dpp(b) && feeds_vector(a, &b.src));
        rule(H::SCALAR_LOAD_SOURCE, 4, format(b) == Format::Smem && feeds);
        rule(H::NO_FORWARDING, 1, is_valu(b) && is_transcendental(a) && !is_transcendental(b) && feeds);
        rule(H::NO_FORWARDING, 1, is_valu(b) && is_partial && touches);
        rule(H::NO_FORWARDING, 2, is_valu(b) && feeds_scalar);
        rule(H::NO_FORWARDING, 1, is_lane_access(b) && feeds_vector(a, &b.src[..1]));
        rule(H::NO_FORWARDING, 4, is_lane_access(b) && writes_exec(a));
        for (on, is_second) in
            [(H::AGPR_MOVES, b.opcode == op::V_ACCVGPR_WRITE_B32), (H::LANE_SWAP, b.opcode.swaps_lanes())]
        {
            rule(on, 2, is_second && feeds);
            rule(on, 4, is_second && writes_exec(a));
        }
        rule(H::AGPR_MOVES, 3, a.opcode == op::V_ACCVGPR_WRITE_B32 && any_overlap(&a.dst, &b.src[..2]));
        rule(H::AGPR_MOVES, 2, a.opcode == op::V_ACCVGPR_READ_B32 && is_vector_access(b) && feeds);
        rule(H::MATRIX, 3, touches && !accumulates && a.opcode.info().name().starts_with("v_dot"));
        rule(H::MATRIX, 2, is_matrix && feeds);
        rule(H::MATRIX, 4, is_matrix && writes_exec(a));
    } else if a.opcode.is(Flags::MFMA) {
        let [passes, latency] = [target.matrix_passes(a), target.matrix_latency(a)].map(u32::from);
        let is_double = a.opcode.info().dst[0].value == ValueType::F64;
        rule(H::MATRIX, latency + 3, if is_matrix { any_overlap(&a.dst, &multiplied(b)) } else { touches });
        rule(H::MATRIX, latency + 1, is_matrix && feeds && (a.dst[0] != accumulator(b) || a.opcode != b.opcode));
        rule(H::MATRIX, passes - 1, is_valu(b) && any_overlap(&[accumulator(a)], &b.dst));
        rule(H::MATRIX, passes + 10, is_double && is_vector_access(b) && feeds);
    } else if format(a).is_vmem() {
        let loses_data =
            matches!(a.src[1], Operand::Reg(_, 3..)) && format(b).is_valu() && any_overlap(&a.src[1..2], &b.dst);
        rule(H::WIDE_STORE, 1, loses_data && !matches!(a.src[3], Operand::Reg(..)));
        rule(H::SLOW_WIDE_STORE, 2, loses_data);
        rule(H::ATOMIC_DENORM_MODE, 3, a.opcode.is(Flags::ATOMIC) && b.opcode == op::S_DENORM_MODE);
    } else if format(a).is_salu() {
        let sets = |inst: &Inst| matches!(inst.opcode, op::S_SETREG_B32 | op::S_SETREG_IMM32_B32);
        rule(H::GCN, 2, sets(a) && (sets(b) || b.opcode == op::S_GETREG_B32) && a.mods.imm % 64 == b.mods.imm % 64);
        let reads_m0 = b.opcode.is(Flags::READS_M0) || b.mods.flags.contains(wavelift_mc::ModifierFlags::LDS);
        rule(H::GCN, 1, a.dst[0] == Operand::Reg(Reg::M0, 1) && reads_m0);
        rule(H::SCALAR_LOAD_SOURCE, 4, format(b) == Format::Smem && matches!(b.src[1], Operand::Reg(_, 4)) && feeds);
    }
    most
}

/// The hazards of instructions that read their sources late, or again.
fn memory_sources(code: &Code, position: usize) -> Checked {
    const LONGEST_RUN: u32 = 64;
    let (a, target, hazards) = (&code.items[position], code.target, code.target.hazards());
    let replayed = |inst: &Inst| match format(inst) {
        Format::Smem => hazards & H::REPLAYS_SCALAR_RUNS,
        format if format.is_vmem() => hazards & H::REPLAYS_VECTOR_RUNS,
        _ => H::empty(),
    };
    if !replayed(a).is_empty() {
        code.follow(position, "XNACK cannot replay this run", |_, b, progress| {
            let overwrites = [a, b].iter().any(|it| any_overlap(&it.dst, &a.src) || any_overlap(&it.dst, &b.src));
            let stores = a.dst[0] != Operand::None && b.opcode.is(Flags::STORE | Flags::ATOMIC);
            let is_in_run = replayed(b) == replayed(a);
            advance(progress, b);
            verdict(is_in_run && (overwrites || stores), !is_in_run || progress.distance > LONGEST_RUN)
        })?;
    }
    if hazards.contains(H::LATE_SCALAR_READ) && !is_valu(a) {
        let rule = "a scalar source is overwritten before it is read";
        let overwrites = |b: &Inst| scalar_bits(&a.src) & scalar_bits(&b.dst) & !(1 << Reg::NULL.0) != 0;
        if is_vector_access(a) {
            code.follow(position, rule, |_, b, _| {
                verdict(!is_valu(b) && (overwrites(b) || writes_exec(b)), is_valu(b) || waits_for(b, Alu::VmVsrc))
            })?;
        } else if format(a) == Format::Smem {
            code.follow(position, rule, |_, b, _| {
                let is_salu = format(b).is_salu() && b.opcode != op::S_WAITCNT_VSCNT;
                verdict(is_valu(b) && overwrites(b), is_salu || count(b, Counter::Lds, target) == Some(0))
            })?;
        } else if names_exec(a) {
            code.follow(position, rule, |_, b, _| {
                verdict(is_valu(b) && writes_exec(b), waits_for(b, Alu::SaSdst) || format(b).is_salu() && names_exec(b))
            })?;
        }
    }
    let reaches_lds =
        |inst: &Inst| (is_vector_access(inst) && format(inst) != Format::Flat).then(|| format(inst) == Format::Ds);
    if hazards.contains(H::LDS_BRANCH_VMEM) && reaches_lds(a).is_some() {
        code.follow(position, "a branch lies between LDS and vector memory", |_, b, progress| {
            progress.phase |= u16::from(b.opcode.is(Flags::BRANCH));
            let is_access = reaches_lds(b).is_some();
            let is_wrong = is_access && reaches_lds(b) != reaches_lds(a) && progress.phase == 1;
            verdict(is_wrong, is_access || count(b, Counter::Store, target) == Some(0))
        })?;
    }
    Ok(())
}

/// The hazards between VALU operations from gfx10 on.
fn vector_results(code: &Code, position: usize) -> Checked {
    let (a, hazards) = (&code.items[position], code.target.hazards());
    if !is_valu(a) {
        return Ok(());
    }
    let settles = |b: &Inst| is_vector_access(b) || waits_for(b, Alu::VaVdst);
    let count_valu = |progress: &mut Progress, b: &Inst| {
        progress.distance += u32::from(is_valu(b) && b.encoding != Encoding::DualX);
        progress.distance
    };
    if hazards.contains(H::CMPX_PERMLANE) && writes_exec(a) {
        code.follow(position, "v_permlane follows v_cmpx", |_, b, _| {
            verdict(b.opcode.info().name().starts_with("v_permlane"), is_valu(b) && b.opcode != op::V_NOP)
        })?;
    }
    if hazards.contains(H::WMMA_SOURCE) && a.opcode.is(Flags::WMMA) {
        code.follow(position, "a WMMA multiplies the result of the one before", |_, b, _| {
            verdict(b.opcode.is(Flags::WMMA) && feeds_vector(a, &multiplied(b)), is_valu(b))
        })?;
    }
    if hazards.contains(H::TRANSCENDENTAL_USE) && a.opcode.is(Flags::TRANSCENDENTAL) {
        code.follow(position, "a transcendental result is read too soon", |_, b, progress| {
            progress.phase += u16::from(b.opcode.is(Flags::TRANSCENDENTAL));
            let has_passed = count_valu(progress, b) > 5 || progress.phase > 1;
            verdict(is_valu(b) && feeds_vector(a, &b.src), has_passed || settles(b))
        })?;
    }
    if hazards.contains(H::PARTIAL_FORWARDING) {
        let rule = "a result from before a change of EXEC is read with one from after it";
        let mut after_change = Vec::new();
        code.follow(position, rule, |position, b, progress| {
            progress.phase |= u16::from(format(b).is_salu() && writes_exec(b));
            after_change.extend((is_valu(b) && progress.phase == 1).then_some(position));
            verdict(false, count_valu(progress, b) > 2 || settles(b))
        })?;
        for second in after_change {
            code.follow(second, rule, |_, c, progress| {
                let reads_both = is_valu(c) && feeds_vector(a, &c.src) && feeds_vector(&code.items[second], &c.src);
                verdict(reads_both, count_valu(progress, c) > 4 || settles(c))
            })?;
        }
    }
    if hazards.contains(H::PAIR_AFTER_DPP) && is_dpp(a) {
        code.follow(position, "a pair reads a DPP result too soon", |_, b, progress| {
            let is_half = matches!(b.encoding, Encoding::DualX | Encoding::DualY);
            advance(progress, b);
            verdict(is_half && feeds_vector(a, &b.src), progress.distance >= 26 || b.dst[0] == a.dst[0])
        })?;
    }
    if a.encoding == Encoding::DualX {
        code.follow(position, "the halves of a pair conflict", |_, b, _| {
            let shares_parity = a.src.iter().zip(&b.src).take(2).any(|sources| {
                matches!(sources, (Operand::Reg(x, _), Operand::Reg(y, _)) if x.is_vector() && y.is_vector() && x.0 % 2 == y.0 % 2)
            });
            verdict(feeds_vector(a, &b.src) || shares_parity && hazards.contains(H::PAIR_SOURCE_PARITY), true)
        })?;
    }
    Ok(())
}

/// For each instruction, the SGPR pairs that it or any VALU operation before it may have read.
fn pairs_read_by_valu(code: &Code) -> Vec<u128> {
    let (mut marked, mut is_changed) = (vec![0; code.items.len() + 1], true);
    while std::mem::take(&mut is_changed) {
        for (position, (item, &(falls_through, to))) in code.items.iter().zip(&code.successors).enumerate() {
            let read = if is_valu(item) { scalar_bits(&item.src) & GENERAL } else { 0 };
            marked[position] |= ((read | read >> 1) & (u128::MAX / 3)) * 3;
            for next in falls_through.then_some(position + 1).into_iter().chain(to) {
                is_changed |= next <= position && marked[position] & !marked[next] != 0;
                marked[next] |= marked[position];
            }
        }
    }
    marked
}

/// On gfx11 and gfx12, some writes of scalar registers that the VALU has read must be waited for.
fn scalar_results(code: &Code, position: usize, marked: u128) -> Checked {
    let a = &code.items[position];
    let mut writes = vec![(position, marked); usize::from(marked & scalar_bits(&a.dst) != 0)];
    let mask = |inst: &Inst| {
        let slot = inst.opcode.info().src.iter().position(|kind| kind.value == ValueType::Mask);
        slot.filter(|_| is_valu(inst)).map_or(0, |slot| scalar_bits(&inst.src[slot..=slot]) & GENERAL)
    };
    let rule = "a scalar register that the VALU has read is rewritten and read without a wait";
    if code.target.hazards().contains(H::MASK_WRITE) && mask(a) != 0 {
        code.follow(position, rule, |position, b, _| {
            let is_rewritten = scalar_bits(&b.dst) & mask(a) != 0;
            writes.extend(is_rewritten.then_some((position, mask(a))));
            verdict(false, is_rewritten || mask(b) == mask(a))
        })?;
    }
    for (position, marked) in writes.into_iter().filter(|&(position, _)| format(&code.items[position]) != Format::Smem)
    {
        let writer = &code.items[position];
        for written in
            [VCC, !VCC].map(|part| scalar_bits(&writer.dst) & marked & part).into_iter().filter(|&it| it != 0)
        {
            let counter = match () {
                _ if !is_valu(writer) => Alu::SaSdst,
                _ if written & VCC != 0 => Alu::VaVcc,
                _ => Alu::VaSdst,
            };
            code.follow(position, rule, |_, b, _| {
                // The SALU does wait for what the VALU writes.
                let is_exposed = is_valu(b) || format(b).is_salu() && !is_valu(writer);
                let flushes = format(b).is_vmem() || format(b) == Format::Smem;
                let is_safe = waits_for(b, counter) || flushes || written & !scalar_bits(&b.dst) == 0;
                verdict(is_exposed && scalar_bits(&b.src) & written != 0, is_safe)
            })?;
        }
    }
    Ok(())
}
