//! Turns an allocated function into real instructions of the target's generation.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_mc::object::SymbolId;
use wavelift_mc::target::Hazards;
use wavelift_mc::{
    Accepts, Extension, Format, Inst, ModifierFlags, Operand, OperandType, Reg, Target, ValueType, inline_constant, op,
};

use super::operands::{add_unlisted, build, one, with_immediate};
use super::program::{Block, Exit, NOT_LDS, Program, Test, drain_marker};
use super::scratch::{self, Slots};
use super::{EmitError, shrink};
use crate::{self as mir, BufferForm, Class, Function, InstFlags, Op};

type Lowered<T> = Result<T, &'static str>;

pub(super) fn lower(function: &Function, target: Target, program: &mut Program) -> Result<(), EmitError> {
    program.target = target;
    program.insts.clear();
    program.blocks.clear();
    program.references.clear();
    program.spare_pair = None;
    let mut places: SmallVec<[u32; 128]> = SmallVec::from_elem(u32::MAX, function.blocks.len());
    for (block, place) in function.layout.iter().zip(0..) {
        places[block.index()] = place;
    }

    scratch::prologue(&function.frame, target, &mut program.insts).map_err(|reason| error("the frame", reason))?;
    let mut start = 0;
    for &block in &function.layout {
        let mut slots = Slots::default();
        for inst in &function.blocks[block].insts {
            let lowered = lower_inst(function, inst, &mut slots, program);
            lowered.map_err(|reason| error(function.display_inst(inst), reason))?;
        }
        let exit = exit(&function.blocks[block], &places).map_err(|reason| error(block, reason))?;
        program.blocks.push(Block { insts: start..program.insts.len(), exit });
        start = program.insts.len();
    }
    if program.blocks.is_empty() { Err(error("the function", "it has no blocks")) } else { Ok(()) }
}

#[cold]
fn error(what: impl ToString, reason: &str) -> EmitError {
    EmitError { instruction: what.to_string(), reason: reason.to_owned() }
}

fn exit(block: &mir::BlockData, places: &[u32]) -> Lowered<Exit> {
    let successor = |index: usize| {
        let place = block[Class::Scalar].succs.get(index).map(|edge| places[edge.target.index()]);
        place.filter(|&place| place != u32::MAX).map(|place| place as usize).ok_or("a successor is missing")
    };
    let test = match block.exit {
        mir::Exit::End => return Ok(Exit::End),
        mir::Exit::Jump => return Ok(Exit::Jump(successor(0)?)),
        mir::Exit::IfScc => Test::Scc,
        mir::Exit::IfAnyLane => Test::AnyLane,
        mir::Exit::SkipIfNoLane => Test::WorthRunning,
    };
    Ok(Exit::Branch { test, yes: successor(0)?, no: successor(1)? })
}

#[inline]
fn lower_inst(function: &Function, inst: &mir::Inst, slots: &mut Slots, program: &mut Program) -> Lowered<()> {
    let register = |slot: mir::Operands| match function[slot] {
        [mir::Operand::Phys(reg), ..] => Ok(reg),
        _ => Err("it needs a physical register"),
    };
    match inst.op {
        Op::Real(opcode) | Op::Buffer(opcode, _) => {
            let real = program.insts.push_mut(Inst::new(opcode));
            complete(real, inst, &function.operands[inst.start as usize..], program.target)?;
            add_unlisted(real);
        }
        Op::Spill => return slots.access(function, register(inst.src(1))?, inst.mods.imm, true, program),
        Op::Reload => return slots.access(function, register(inst.dst(0))?, inst.mods.imm, false, program),
        Op::Address(symbol) => {
            program.references.push((SymbolId(symbol.into()), inst.mods.imm));
            let (pair, number) = (register(inst.dst(0))?, program.references.len() as i32);
            program.insts.extend(read_pc(pair, program.target));
            for (opcode, half) in [(op::S_ADD_U32, one(pair)), (op::S_ADDC_U32, one(pair.plus(1)))] {
                program.insts.push(with_immediate(build(opcode, half, &[half, Operand::Literal]), number));
            }
        }
        Op::Drain(kinds) => program.insts.push(drain_marker(kinds)),
        Op::Inputs | Op::Copy | Op::Leave => return Err("the allocator must remove it"),
    }
    *slots = Slots::default();
    Ok(())
}

fn form_bits(form: BufferForm, target: Target) -> Lowered<ModifierFlags> {
    Ok(match form {
        BufferForm::Offset => ModifierFlags::empty(),
        BufferForm::Offen => ModifierFlags::OFFEN,
        BufferForm::Idxen => ModifierFlags::IDXEN,
        BufferForm::Bothen => ModifierFlags::OFFEN | ModifierFlags::IDXEN,
        BufferForm::Addr64 if target.has_addr64() => ModifierFlags::ADDR64,
        BufferForm::Addr64 => return Err("this target has no ADDR64 form"),
    })
}

/// Sets an SGPR pair to the address that follows the first of these instructions.
pub(super) fn read_pc(pair: Reg, target: Target) -> impl Iterator<Item = Inst> {
    let high = one(pair.plus(1));
    let extend = target.hazards().contains(Hazards::UNSIGNED_PC).then(|| build(op::S_SEXT_I32_I16, high, &[high]));
    [build(op::S_GETPC_B64, Operand::Reg(pair, 2), &[])].into_iter().chain(extend)
}

/// An operation of the table in its shortest encoding. `operands` starts with its own.
pub(crate) fn real_instruction(inst: &mir::Inst, operands: &[mir::Operand], target: Target) -> Lowered<Inst> {
    let mut real = Inst::new(inst.opcode().ok_or("it is a pseudo-instruction")?);
    complete(&mut real, inst, operands, target).map(|()| real)
}

/// Gives a bare operation its operands, modifiers and encoding.
#[inline(always)]
fn complete(real: &mut Inst, inst: &mir::Inst, operands: &[mir::Operand], target: Target) -> Lowered<()> {
    let variant = real.opcode.on(target).ok_or("the target lacks this operation")?;
    real.mods = inst.mods;
    if let Op::Buffer(_, form) = inst.op {
        real.mods.flags |= form_bits(form, target)?;
    }
    let mut literal = None;
    let mut fill = |real: &mut Inst, slot: usize, start: u8| {
        let (start, count) = (usize::from(start), inst.ends[slot].wrapping_sub(start));
        match operands.get(start) {
            _ if count == 0 => Ok(Operand::None),
            Some(&mir::Operand::Phys(first)) => Ok(Operand::Reg(first, count)),
            _ => constant_or_undefined(real, slot, &operands[start..][..count.into()], &mut literal, target),
        }
    };
    real.dst[0] = fill(real, 0, 0)?;
    real.dst[1] = fill(real, 1, inst.ends[0])?;
    real.src[0] = fill(real, 2, inst.ends[1])?;
    real.src[1] = fill(real, 3, inst.ends[2])?;
    real.src[2] = fill(real, 4, inst.ends[3])?;
    real.src[3] = fill(real, 5, inst.ends[4])?;
    // The old value of a DPP result is a source to the allocator alone.
    if !matches!(inst.mods.extension, Extension::None) && !real.opcode.info().src[2].exists() {
        real.src[2] = Operand::None;
    }
    real.literal = literal.unwrap_or(0);
    if variant.format.is_valu() {
        shrink::vector(real, variant, target);
    } else if literal.is_some() && variant.format.is_salu() {
        shrink::scalar(real, target);
    } else if variant.format == Format::Mubuf && real.src[3] == ZERO {
        real.src[3] = zero_soffset(target);
    } else if variant.format == Format::Flat && inst.flags.contains(InstFlags::NOT_LDS) {
        real.literal = NOT_LDS;
    }
    Ok(())
}

/// The code of the inline constant 0, which those up to 64 follow.
const FIRST_INLINE: u8 = 128;
const ZERO: Operand = Operand::Inline(FIRST_INLINE);

pub(super) fn zero_soffset(target: Target) -> Operand {
    if target.allows_constant_soffset() { ZERO } else { one(Reg::NULL) }
}

/// A slot that does not start with a register.
#[inline(never)]
fn constant_or_undefined(
    real: &Inst,
    slot: usize,
    dwords: &[mir::Operand],
    literal: &mut Option<u32>,
    target: Target,
) -> Lowered<Operand> {
    let info = real.opcode.info();
    let source = slot.checked_sub(mir::Inst::RESULT_SLOTS).ok_or("a result is not a physical register")?;
    let kind = &info.src[source];
    if let [mir::Operand::Imm(small @ 0..=64)] = *dwords
        && kind.accepts.contains(Accepts::INLINE)
    {
        return Ok(Operand::Inline(FIRST_INLINE + small as u8));
    } else if info.tied == Some(source as u8) && real.dst[0] != Operand::None {
        return Ok(real.dst[0]);
    }
    let count = dwords.len() as u8;
    let mut bits = None;
    for (&dword, index) in dwords.iter().zip(0..) {
        match dword {
            mir::Operand::Phys(reg) if reg.index() >= index => return Ok(Operand::Reg(Reg(reg.0 - index), count)),
            mir::Operand::Imm(value) if index < 2 => bits = Some(bits.unwrap_or(0) | u64::from(value) << (32 * index)),
            mir::Operand::Imm(_) | mir::Operand::Undef => {}
            _ => return Err("it has a register that is not allocated"),
        }
    }
    match bits {
        Some(bits) => match constant(bits, kind, target)? {
            Constant::Inline(code) => Ok(Operand::Inline(code)),
            Constant::Literal(value) if *literal.get_or_insert(value) == value => Ok(Operand::Literal),
            Constant::Literal(_) => Err("it needs two literals"),
        },
        None if kind.accepts.contains(Accepts::INLINE) && kind.value != ValueType::Mask => Ok(ZERO),
        None if kind.accepts.contains(Accepts::VGPR) => Ok(Operand::Reg(Reg::vgpr(0), count)),
        None => Ok(Operand::Reg(Reg::sgpr(0), count)),
    }
}

enum Constant {
    Inline(u8),
    Literal(u32),
}

/// How a slot of this type holds the constant whose first two dwords are `bits`.
#[inline]
fn constant(bits: u64, kind: &OperandType, target: Target) -> Lowered<Constant> {
    if let Some(code) = inline_constant(bits, kind.value, target).filter(|_| kind.accepts.contains(Accepts::INLINE)) {
        return Ok(Constant::Inline(code));
    }
    match kind.value {
        _ if !kind.accepts.contains(Accepts::LITERAL) => Err("the slot cannot take this constant"),
        ValueType::F64 if bits as u32 == 0 => Ok(Constant::Literal((bits >> 32) as u32)),
        value if value.is_16_bit() => Ok(Constant::Literal(bits as u32 & 0xffff)),
        value if value != ValueType::F64 && bits >> 32 == 0 => Ok(Constant::Literal(bits as u32)),
        _ => Err("no literal gives this 64-bit constant"),
    }
}
