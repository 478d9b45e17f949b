//! Turns an allocated function into real instructions of the target's generation.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_mc::object::SymbolId;
use wavelift_mc::target::Hazards;
use wavelift_mc::{
    Accepts, Encoding, Extension, Flags, Inst, ModifierFlags, Opcode, Operand, Reg, Slot, Target, ValueType, Variant,
    Variants, inline_constant, op,
};

use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::{add_unlisted, build, one, with_constant, with_immediate, without_unlisted};
use crate::program::{Block, Exit, Named, Program, Test};
use crate::scratch::{self, Slots};
use crate::{EmitError, accumulators, calls, clauses, shrink};
use wavelift_mir::{self as mir, BufferForm, Class, FrameFlags, Function, InstFlags, Op};

type Lowered<T> = Result<T, &'static str>;

pub(crate) fn lower(function: &Function, target: Target, program: &mut Program) -> Result<(), EmitError> {
    program.target = target;
    program.items.clear();
    // Room for what later passes add too, since doubling would waste more.
    let count: usize = function.blocks.values().map(|block| block.insts.len()).sum();
    program.items.reserve_exact(count + count / 4);
    program.blocks.clear();
    program.references.clear();
    (program.reserved_sgprs, program.spare_pair) = (function.reserved_sgprs, None);
    (program.kinds, program.named, program.has_assembly) = (Kind::empty(), Named::NONE, function.has_assembly);
    let mut positions: SmallVec<[u32; 128]> = SmallVec::from_elem(u32::MAX, function.blocks.len());
    for (block, position) in function.layout.iter().zip(0..) {
        positions[block.index()] = position;
    }

    program.is_callee = function.frame.flags.contains(FrameFlags::CALLEE);
    let prologue =
        if program.is_callee { calls::enter(function, program) } else { scratch::prologue(&function.frame, program) };
    prologue.map_err(|reason| error("the frame", reason))?;
    let mut start = 0;
    for &block in &function.layout {
        let lowered = lower_insts(function, &function.blocks[block].insts, program);
        lowered.map_err(|(inst, reason)| error(function.display_inst(inst), reason))?;
        let exit = exit(&function.blocks[block], &positions).map_err(|reason| error(block, reason))?;
        program.blocks.push(Block { items: start..program.items.len(), exit });
        start = program.items.len();
    }
    if program.kinds.contains(Kind::MFMA) && target.accumulates_only_in_agprs() {
        accumulators::move_to_agprs(program);
    }
    program.registers = program.named.registers();
    if program.blocks.is_empty() { Err(error("the function", "it has no blocks")) } else { Ok(()) }
}

#[cold]
fn error(what: impl ToString, reason: &str) -> EmitError {
    EmitError { instruction: what.to_string(), reason: reason.to_owned() }
}

fn exit(block: &mir::BlockData, positions: &[u32]) -> Lowered<Exit> {
    let successor = |index: usize| {
        let position = block[Class::Scalar].succs.get(index).map(|edge| positions[edge.target.index()]);
        position
            .filter(|&position| position != u32::MAX)
            .map(|position| position as usize)
            .ok_or("a successor is missing")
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

fn lower_insts<'a>(
    function: &Function,
    insts: &'a [mir::Inst],
    program: &mut Program,
) -> Result<(), (&'a mir::Inst, &'static str)> {
    let (mut slots, variants) = (Slots::default(), Variants::of(program.target));
    let (start, has_clauses) = (program.items.len(), program.target.has(op::S_CLAUSE) && !function.has_assembly);
    for inst in insts {
        let lowered = match inst.opcode() {
            Some(opcode) => lower_operation(opcode, inst, &function[inst.all()], variants, program),
            None => lower_pseudo(function, inst, &mut slots, program),
        };
        lowered.map_err(|reason| (inst, reason))?;
        if has_clauses && matches!(inst.op, Op::Buffer(..)) {
            clauses::hoist_moves(&mut program.items[start..]);
        }
    }
    Ok(())
}

fn lower_pseudo(function: &Function, inst: &mir::Inst, slots: &mut Slots, program: &mut Program) -> Lowered<()> {
    let register = |slot: mir::Operands| match function[slot] {
        [mir::Operand::Phys(reg), ..] => Ok(reg),
        _ => Err("it needs a physical register"),
    };
    let tuple = |slot: mir::Operands| register(slot).map(|first| (first, slot.len as u8));
    match inst.op {
        Op::Spill => return slots.access(function, tuple(inst.src(1))?, inst.mods.imm, true, program),
        Op::Reload => return slots.access(function, tuple(inst.dst(0))?, inst.mods.imm, false, program),
        Op::Address(symbol) => {
            let (pair, number) = (register(inst.dst(0))?, program.references.len() as i32);
            program.references.push((SymbolId(symbol.into()), inst.mods.imm));
            read_pc(pair, program.target).for_each(|inst| _ = program.push(inst));
            for (opcode, half) in [(op::S_ADD_U32, one(pair)), (op::S_ADDC_U32, one(pair.plus(1)))] {
                let addition = with_immediate(build(opcode, half, &[half, Operand::Literal]), number);
                program.push(addition).kind |= Kind::REFERENCE | Kind::SPECIAL;
            }
        }
        Op::Call(_) | Op::Return => {
            let first = program.items.len();
            match inst.op {
                Op::Call(clobbers) => calls::call(function, register(inst.src(0))?, clobbers, program)?,
                _ => calls::leave(function, program)?,
            }
            program.items[first..].iter_mut().for_each(|item| item.source = inst.position);
        }
        Op::FrameSize => {
            program.push(with_constant(
                op::S_MOV_B32,
                register(inst.dst(0))?,
                None,
                function.frame.total(),
                program.target,
            ));
        }
        Op::Drain(kinds) => {
            let immediate = u16::from_le_bytes([kinds.bits(), inst.mods.imm.try_into().unwrap_or(u8::MAX)]);
            program.items.push_mut(Item::control(op::S_WAITCNT, immediate)).kind |= Kind::DRAIN;
        }
        Op::Group => {}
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
pub(crate) fn read_pc(pair: Reg, target: Target) -> impl Iterator<Item = Inst> {
    let high = one(pair.plus(1));
    let extend = target.hazards().contains(Hazards::UNSIGNED_PC).then(|| build(op::S_SEXT_I32_I16, high, &[high]));
    [build(op::S_GETPC_B64, Operand::Reg(pair, 2), &[])].into_iter().chain(extend)
}

/// Lowers one operation and checks it as an assembler would. `operands` are its own.
pub(crate) fn check_encoding(inst: &mir::Inst, operands: &[mir::Operand], target: Target) -> Result<(), String> {
    let mut program = Program::default();
    program.target = target;
    let opcode = inst.opcode().ok_or("it is a pseudo-instruction")?;
    lower_operation(opcode, inst, operands, Variants::of(target), &mut program)?;
    let mut real = without_unlisted(&program.items[0]);
    if opcode.is(Flags::MFMA) && target.accumulates_only_in_agprs() {
        real = accumulators::on_twins(real);
    }
    real.check(target).map_err(|error| error.to_string())
}

#[inline(always)]
fn lower_operation(
    opcode: Opcode,
    inst: &mir::Inst,
    operands: &[mir::Operand],
    variants: &Variants,
    program: &mut Program,
) -> Lowered<()> {
    let variant = variants.get(opcode).ok_or("the target lacks this operation")?;
    let item = program.items.push_mut(Item { source: inst.position, ..Item::bare(opcode, inst.mods) });
    let mut filler = Filler { operands, ends: &inst.ends, named: &mut program.named, left: 0 };
    let real = &mut item.inst;
    item.writes = filler.fill(real, Slot::Dst0) | filler.fill(real, Slot::Dst1);
    item.reads = filler.fill(real, Slot::Src0) | filler.fill(real, Slot::Src1);
    if inst.ends[5] != inst.ends[3] {
        item.reads |= filler.fill(real, Slot::Src2) | filler.fill(real, Slot::Src3);
    }
    let has_literal = filler.left != 0 && filler.fill_others(item, program.target)?;
    if item.is(Kind::VECTOR_ALU) {
        let is_settled = !item.is(Kind::IRREGULAR | Kind::SPECIAL)
            && inst.mods.is_empty()
            && !(has_literal && opcode == op::V_MOV_B32)
            && (!variant.format.is_short_valu() || shrink::has_short_operands(item, item.kind));
        if !is_settled {
            complete_vector(item, variant, program.target);
        }
    } else if !item.is(Kind::SALU) {
        complete_access(item, inst, program.target)?;
    } else if has_literal {
        shrink::scalar(&mut item.inst, program.target);
        item.kind = Kind::of(item.opcode);
    }
    program.kinds |= item.kind;
    Ok(())
}

/// Chooses the encoding of a VALU instruction, and sums it up again.
fn complete_vector(item: &mut Item, variant: Variant, target: Target) {
    let real = &mut item.inst;
    let is_unmodified = real.mods.is_empty();
    // The old value of a DPP result is a source to the allocator alone.
    if !matches!(real.mods.extension, Extension::None) && !real.opcode.info().src[2].exists() {
        real.src[2] = Operand::None;
    }
    if real.opcode.swaps_lanes() {
        *real = without_unlisted(real);
    }
    if matches!(real.opcode, op::V_PK_MUL_F32 | op::V_PK_ADD_F32 | op::V_PK_FMA_F32) {
        complete_packed_f32(real);
        item.reads = Footprint::of(&real.src);
    }
    shrink::vector(real, variant, is_unmodified, target);
    item.kind = Kind::of(real.opcode);
    if !is_unmodified && !real.mods.is_empty() {
        item.kind = item.kind.modified(&real.mods);
    }
    if real.encoding != Encoding::Native {
        item.kind -= Kind::PAIRABLE;
    }
    if item.kind.contains(Kind::SPECIAL) && add_unlisted(real) {
        (item.reads, item.writes) = (Footprint::of(&real.src), Footprint::of(&real.dst));
    }
}

/// A source of one VGPR is for both lanes. It becomes the aligned pair that holds it, with `op_sel` to pick it out.
fn complete_packed_f32(real: &mut Inst) {
    let mods = &mut real.mods;
    for (index, source) in real.src.iter_mut().enumerate() {
        if let Operand::Reg(reg, 1) = *source
            && reg.is_vector()
        {
            *source = Operand::Reg(Reg(reg.0 & !1), 2);
            for selects in [&mut mods.op_sel, &mut mods.op_sel_hi] {
                *selects = *selects & !(1 << index) | u8::from(reg.0 % 2 == 1) << index;
            }
        }
    }
    // gfx950 may misread the second source under `op_sel:[0,1]`. All three operations commute.
    if mods.op_sel & 0b11 == 0b10 {
        real.src.swap(0, 1);
        for bits in [&mut mods.op_sel, &mut mods.op_sel_hi, &mut mods.neg, &mut mods.abs] {
            *bits = *bits & !0b11 | (*bits & 1) << 1 | *bits >> 1 & 1;
        }
    }
}

fn complete_access(item: &mut Item, inst: &mir::Inst, target: Target) -> Lowered<()> {
    if !inst.mods.flags.is_empty() {
        item.kind = item.kind.modified(&inst.mods);
    }
    if inst.flags.contains(InstFlags::NOT_LDS) {
        item.kind -= Kind::MAY_REACH_LDS;
    }
    if inst.flags.contains(InstFlags::ASYNC) {
        item.kind |= Kind::ASYNC;
    } else if inst.flags.contains(InstFlags::TO_LDS) {
        item.kind |= Kind::TO_LDS;
    }
    if let Op::Buffer(_, form) = inst.op {
        item.inst.mods.flags |= form_bits(form, target)?;
    }
    // Only MUBUF has a fourth source.
    if item.src[3] == ZERO {
        item.inst.src[3] = zero_soffset(target);
    }
    Ok(())
}

/// Gives a real instruction the operands of an allocated one.
struct Filler<'a> {
    operands: &'a [mir::Operand],
    ends: &'a [u8; 6],
    named: &'a mut Named,
    /// A bit for each slot that is left for [`Filler::fill_others`].
    left: u8,
}

impl Filler<'_> {
    fn bounds(&self, slot: Slot) -> (u8, u8) {
        (if slot == Slot::Dst0 { 0 } else { self.ends[slot as usize - 1] }, self.ends[slot as usize])
    }

    /// Fills a slot that has registers or a small number.
    fn fill(&mut self, real: &mut Inst, slot: Slot) -> Footprint {
        let (start, end) = self.bounds(slot);
        if start == end {
            return Footprint::EMPTY;
        }
        let (head, count) = (self.operands.get(usize::from(start)), end.wrapping_sub(start));
        if let Some(&mir::Operand::Phys(first)) = head {
            *real.operand_mut(slot) = Operand::Reg(first, count);
            self.named.note(first, count);
            return Footprint::of_tuple(first, count);
        }
        if let Some(&mir::Operand::Imm(small @ 0..=64)) = head
            && count == 1
            && slot.source().is_some_and(|source| real.opcode.info().src[source].accepts.contains(Accepts::INLINE))
        {
            *real.operand_mut(slot) = Operand::Inline(FIRST_INLINE + small as u8);
        } else {
            self.left |= 1 << slot as u8;
        }
        Footprint::EMPTY
    }

    /// Fills the slots that are left, and returns whether one has a literal.
    fn fill_others(mut self, item: &mut Item, target: Target) -> Lowered<bool> {
        let mut literal = None;
        while self.left != 0 {
            let slot = Slot::ALL[self.left.trailing_zeros() as usize];
            self.left &= self.left - 1;
            let source = slot.source().ok_or("a result is not a physical register")?;
            let (start, end) = self.bounds(slot);
            let kind = &item.opcode.info().src[source];
            item.inst.src[source] = match self.operands[start.into()..end.into()] {
                [mir::Operand::Imm(bits)]
                    if matches!(kind.value, ValueType::I32 | ValueType::F32)
                        && item.opcode.info().tied != Some(source as u8) =>
                {
                    constant(bits.into(), ValueType::I32, kind.accepts, &mut literal, target)?
                }
                ref dwords => constant_or_undefined(item, source, dwords, &mut literal, target)?,
            };
            if let Operand::Reg(first, count) = item.src[source] {
                self.named.note(first, count);
                item.reads |= Footprint::of_tuple(first, count);
            }
        }
        item.inst.literal = literal.unwrap_or(0);
        Ok(literal.is_some())
    }
}

/// The code of the inline constant 0, which those up to 64 follow.
const FIRST_INLINE: u8 = 128;
const ZERO: Operand = Operand::Inline(FIRST_INLINE);

pub(crate) fn zero_soffset(target: Target) -> Operand {
    if target.allows_constant_soffset() { ZERO } else { one(Reg::NULL) }
}

/// A slot that does not start with a register.
fn constant_or_undefined(
    real: &Inst,
    source: usize,
    dwords: &[mir::Operand],
    literal: &mut Option<u32>,
    target: Target,
) -> Lowered<Operand> {
    let info = real.opcode.info();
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
        Some(bits) => constant(bits, kind.value, kind.accepts, literal, target),
        None if kind.accepts.contains(Accepts::INLINE) && kind.value != ValueType::Mask => Ok(ZERO),
        None if kind.accepts.contains(Accepts::VGPR) => Ok(Operand::Reg(Reg::vgpr(0), count)),
        None => Ok(Operand::Reg(Reg::sgpr(0), count)),
    }
}

/// How a slot holds the constant whose first two dwords are `bits`. `literal` is that of the instruction so far.
fn constant(
    bits: u64,
    value: ValueType,
    accepts: Accepts,
    literal: &mut Option<u32>,
    target: Target,
) -> Lowered<Operand> {
    if let Some(code) = inline_constant(bits, value, target).filter(|_| accepts.contains(Accepts::INLINE)) {
        return Ok(Operand::Inline(code));
    }
    let word = match value {
        _ if !accepts.contains(Accepts::LITERAL) => return Err("the slot cannot take this constant"),
        ValueType::F64 if bits as u32 == 0 => (bits >> 32) as u32,
        _ if value.is_16_bit() => bits as u32 & 0xffff,
        _ if value != ValueType::F64 && bits >> 32 == 0 => bits as u32,
        _ => return Err("no literal gives this 64-bit constant"),
    };
    if *literal.get_or_insert(word) == word { Ok(Operand::Literal) } else { Err("it needs two literals") }
}
