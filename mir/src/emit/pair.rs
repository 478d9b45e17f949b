//! Makes VOPD pairs of independent vector operations whose registers allow it.
//!
//! A later operation moves up to its partner past other arithmetic only. Waits are in place by now, so no result of a
//! load is needed any sooner.

use wavelift_mc::{Encoding, Flags, Inst, Operand, Target, encode_dual, op};

use super::operands::{EXEC, any_overlap, is_plain, is_vector};
use super::program::Program;

/// How far ahead a partner is sought.
const WINDOW: usize = 8;
/// Operations with a VOPD number from this on can only be the second half.
const FIRST_Y_ONLY: u8 = 16;

/// `bytes` is room for trial encodings.
pub(super) fn pair(program: &mut Program, bytes: &mut Vec<u8>) {
    if !program.target.has_dual_issue() {
        return;
    }
    for block in &program.blocks {
        let insts = &mut program.insts[block.insts.clone()];
        for first in 0..insts.len() {
            if is_candidate(&insts[first]) {
                let end = insts.len().min(first + 1 + WINDOW);
                pair_first(&mut insts[first..end], program.target, bytes);
            }
        }
    }
}

#[inline]
fn is_candidate(inst: &Inst) -> bool {
    inst.opcode.info().dual.is_some() && inst.encoding == Encoding::Native && is_plain(inst)
}

/// Pairs the first of these instructions with another, if one fits.
fn pair_first(insts: &mut [Inst], target: Target, bytes: &mut Vec<u8>) {
    for second in 1..insts.len() {
        let (first, inst) = (&insts[0], &insts[second]);
        if is_candidate(inst)
            && bank(first.dst[0], 2) != bank(inst.dst[0], 2)
            && !any_overlap(&first.dst[..1], &inst.src)
            && insts[1..second].iter().all(|between| are_independent(between, inst))
            && let Some(pair) = as_pair(first, inst, target, bytes)
        {
            insts[1..=second].rotate_right(1);
            return insts[..2].copy_from_slice(&pair);
        }
        let info = inst.opcode.info();
        let is_arithmetic = info.format.is_valu() || info.format.is_salu();
        if !is_arithmetic || inst.opcode.is(Flags::SIDE_EFFECT | Flags::WRITES_EXEC) || any_overlap(&[EXEC], &inst.dst)
        {
            return;
        }
    }
}

fn are_independent(earlier: &Inst, later: &Inst) -> bool {
    let result = &later.dst[..1];
    !(any_overlap(&earlier.dst, &later.src) || any_overlap(result, &earlier.src) || any_overlap(result, &earlier.dst))
}

fn bank(operand: Operand, banks: u16) -> Option<u16> {
    match operand {
        Operand::Reg(reg, _) if reg.is_vector() => Some(reg.0 % banks),
        _ => None,
    }
}

fn commuted(inst: &Inst) -> Option<Inst> {
    let opcode = inst.opcode.commuted().filter(|opcode| opcode.info().dual.is_some() && is_vector(inst.src[0]))?;
    Some(Inst { opcode, src: [inst.src[1], inst.src[0], inst.src[2], inst.src[3]], ..*inst })
}

/// The two as X and Y, with sources exchanged if their banks need it.
fn as_pair(first: &Inst, second: &Inst, target: Target, bytes: &mut Vec<u8>) -> Option<[Inst; 2]> {
    let can_be_x = |inst: &Inst| inst.opcode.info().dual < Some(FIRST_Y_ONLY);
    let (x, y) = if can_be_x(first) { (first, second) } else { Some((second, first)).filter(|_| can_be_x(second))? };
    let mut fit = |x: Inst, y: Inst| {
        bytes.clear();
        let pair = [Inst { encoding: Encoding::DualX, ..x }, Inst { encoding: Encoding::DualY, ..y }];
        // The encoder decides, but most failures are quicker to see.
        let clash = |slot: usize| is_vector(x.src[slot]) && bank(x.src[slot], 4) == bank(y.src[slot], 4);
        ((x.opcode == op::V_MOV_B32 && y.opcode == x.opcode || !clash(0))
            && !clash(1)
            && encode_dual(&x, &y, target, bytes).is_ok())
        .then_some(pair)
    };
    fit(*x, *y).or_else(|| fit(*x, commuted(y)?)).or_else(|| fit(commuted(x)?, *y))
}
