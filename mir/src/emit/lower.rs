//! Turns an allocated function into real instructions of the target's generation.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_mc::object::SymbolId;
use wavelift_mc::target::Hazards;
use wavelift_mc::{
    Accepts, Encoding, Extension, Format, Inst, ModifierFlags, Opcode, Operand, OperandType, Reg, Slot, Target,
    ValueType, inline_constant, op,
};

use super::item::{Footprint, Item};
use super::kinds::Kind;
use super::operands::{add_unlisted, build, one, with_immediate, without_unlisted};
use super::program::{Block, Exit, Named, Program, Test};
use super::scratch::{self, Slots};
use super::{EmitError, shrink};
use crate::{self as mir, BufferForm, Class, Function, InstFlags, Op};

type Lowered<T> = Result<T, &'static str>;

pub(super) fn lower(function: &Function, target: Target, program: &mut Program) -> Result<(), EmitError> {
    program.target = target;
    program.items.clear();
    program.blocks.clear();
    program.references.clear();
    program.spare_pair = None;
    (program.kinds, program.named, program.has_assembly) = (Kind::empty(), Named::NONE, function.has_assembly);
    let mut places: SmallVec<[u32; 128]> = SmallVec::from_elem(u32::MAX, function.blocks.len());
    for (block, place) in function.layout.iter().zip(0..) {
        places[block.index()] = place;
    }

    scratch::prologue(&function.frame, program).map_err(|reason| error("the frame", reason))?;
    let mut start = 0;
    for &block in &function.layout {
        let mut slots = Slots::default();
        for inst in &function.blocks[block].insts {
            let lowered = match inst.opcode() {
                Some(opcode) => lower_operation(opcode, inst, &function.operands[inst.start as usize..], program),
                None => lower_pseudo(function, inst, &mut slots, program),
            };
            lowered.map_err(|reason| error(function.display_inst(inst), reason))?;
        }
        let exit = exit(&function.blocks[block], &places).map_err(|reason| error(block, reason))?;
        program.blocks.push(Block { items: start..program.items.len(), exit });
        start = program.items.len();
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

#[inline(never)]
fn lower_pseudo(function: &Function, inst: &mir::Inst, slots: &mut Slots, program: &mut Program) -> Lowered<()> {
    let register = |slot: mir::Operands| match function[slot] {
        [mir::Operand::Phys(reg), ..] => Ok(reg),
        _ => Err("it needs a physical register"),
    };
    match inst.op {
        Op::Spill => return slots.access(function, register(inst.src(1))?, inst.mods.imm, true, program),
        Op::Reload => return slots.access(function, register(inst.dst(0))?, inst.mods.imm, false, program),
        Op::Address(symbol) => {
            let (pair, number) = (register(inst.dst(0))?, program.references.len() as i32);
            program.references.push((SymbolId(symbol.into()), inst.mods.imm));
            read_pc(pair, program.target).for_each(|inst| _ = program.push(inst));
            for (opcode, half) in [(op::S_ADD_U32, one(pair)), (op::S_ADDC_U32, one(pair.plus(1)))] {
                let addition = with_immediate(build(opcode, half, &[half, Operand::Literal]), number);
                program.push(addition).kind |= Kind::REFERENCE | Kind::SPECIAL;
            }
        }
        Op::Drain(kinds) => {
            program.items.push_mut(Item::control(op::S_WAITCNT, kinds.bits().into())).kind |= Kind::DRAIN;
        }
        _ => return Err("the allocator must remove it"),
    }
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
    let mut program = Program::default();
    program.target = target;
    lower_operation(inst.opcode().ok_or("it is a pseudo-instruction")?, inst, operands, &mut program)?;
    Ok(without_unlisted(&program.items[0]))
}

#[inline(always)]
fn lower_operation(opcode: Opcode, inst: &mir::Inst, operands: &[mir::Operand], program: &mut Program) -> Lowered<()> {
    let target = program.target;
    let variant = opcode.on(target).ok_or("the target lacks this operation")?;
    let item = program.items.push_mut(Item::control(opcode, 0));
    let (real, ends) = (&mut item.inst, inst.ends);
    let mut filler = Filler { operands, ends, named: &mut program.named, literal: None, target };
    item.writes = filler.fill(real, Slot::Dst0)? | filler.fill(real, Slot::Dst1)?;
    item.reads = filler.fill(real, Slot::Src0)? | filler.fill(real, Slot::Src1)?;
    if ends[5] != ends[3] {
        item.reads |= filler.fill(real, Slot::Src2)? | filler.fill(real, Slot::Src3)?;
    }
    let has_literal = filler.literal.is_some();

    let is_plain = inst.mods.is_empty();
    if !is_plain {
        real.mods = inst.mods;
        // The old value of a DPP result is a source to the allocator alone.
        if !matches!(inst.mods.extension, Extension::None) && !opcode.info().src[2].exists() {
            real.src[2] = Operand::None;
        }
    }
    if variant.format.is_valu() {
        shrink::vector(real, variant, is_plain, target);
    } else if variant.format.is_salu() {
        if has_literal {
            shrink::scalar(real, target);
        }
    } else if variant.format == Format::Mubuf {
        if let Op::Buffer(_, form) = inst.op {
            real.mods.flags |= form_bits(form, target)?;
        }
        if real.src[3] == ZERO {
            real.src[3] = zero_soffset(target);
        }
    }
    let mut kind = Kind::of(real.opcode);
    if !is_plain && !real.mods.is_empty() {
        kind = kind.modified(&real.mods);
    }
    kind.remove(if real.encoding == Encoding::Native { Kind::empty() } else { Kind::PAIRABLE });
    kind.remove(if inst.flags.contains(InstFlags::NOT_LDS) { Kind::MAY_REACH_LDS } else { Kind::empty() });
    if kind.contains(Kind::SPECIAL) && add_unlisted(real) {
        (item.reads, item.writes) = (Footprint::of(&real.src), Footprint::of(&real.dst));
    }
    item.kind = kind;
    program.kinds |= kind;
    Ok(())
}

/// Gives a real instruction the operands of an allocated one.
struct Filler<'a> {
    operands: &'a [mir::Operand],
    ends: [u8; 6],
    named: &'a mut Named,
    literal: Option<u32>,
    target: Target,
}

impl Filler<'_> {
    #[inline(always)]
    fn fill(&mut self, real: &mut Inst, slot: Slot) -> Lowered<Footprint> {
        let start = if slot == Slot::Dst0 { 0 } else { self.ends[slot as usize - 1] };
        let (start, count) = (usize::from(start), self.ends[slot as usize].wrapping_sub(start));
        if count == 0 {
            return Ok(Footprint::EMPTY);
        }
        let takes_inline = || real.opcode.info().operand(slot).accepts.contains(Accepts::INLINE);
        let operand = match self.operands[start] {
            mir::Operand::Phys(first) => Operand::Reg(first, count),
            mir::Operand::Imm(small @ 0..=64) if count == 1 && takes_inline() => {
                Operand::Inline(FIRST_INLINE + small as u8)
            }
            _ => {
                let (dwords, mut literal) = (&self.operands[start..][..count.into()], self.literal);
                let operand = constant_or_undefined(real, slot, dwords, &mut literal, self.target)?;
                (self.literal, real.literal) = (literal, literal.unwrap_or(0));
                operand
            }
        };
        *real.operand_mut(slot) = operand;
        let Operand::Reg(first, count) = operand else { return Ok(Footprint::EMPTY) };
        self.named.note(first, count);
        Ok(Footprint::of_tuple(first, count))
    }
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
    slot: Slot,
    dwords: &[mir::Operand],
    literal: &mut Option<u32>,
    target: Target,
) -> Lowered<Operand> {
    let info = real.opcode.info();
    let source = slot.source().ok_or("a result is not a physical register")?;
    let kind = &info.src[source];
    if info.tied == Some(source as u8) && real.dst[0] != Operand::None {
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
