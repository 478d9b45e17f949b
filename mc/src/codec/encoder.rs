//! What the encoders of all formats share: operands checked against the table, and modifiers that must be used up.

use std::mem::take;

use super::registers::ScalarCodes;
use super::{Bits, EncodeError, Field, InstPart, Result};
use crate::{
    Accepts, Encoding, Extension, Family, Flags, Format, Info, Inst, ModifierFlags, Modifiers, Operand, Reg, Slot,
    Target, Variant,
};

// An operand's code is that of a 9-bit source field, with two more ranges above.
pub(super) const VCC: u32 = 106;
pub(super) const EXEC: u32 = 126;
pub(super) const FIRST_CONSTANT: u32 = 128;
pub(super) const LITERAL: u32 = 255;
pub(super) const VGPR: u32 = 256;
pub(super) const AGPR: u32 = 512;
pub(super) const NONE: u32 = 1024;

pub(super) const NOT_ON_GPU: &str = "is not supported on this GPU";
pub(super) const NOT_ON_INSTRUCTION: &str = "is not supported by this instruction";

pub(super) struct Encoder<'a> {
    pub inst: &'a Inst,
    pub info: &'static Info,
    pub target: Target,
    pub family: Family,
    /// The modifiers that are not encoded yet.
    pub left: Modifiers,
    pub bits: Bits,
    pub codes: [u32; 6],
    /// How many sources are scalar registers or the literal.
    pub scalar_sources: u8,
}

impl<'a> Encoder<'a> {
    pub fn encode(inst: &'a Inst, target: Target) -> Result<Bits> {
        let Some(variant) = inst.opcode.on(target) else {
            return Err(InstPart::Instruction.error("instruction not supported on this GPU"));
        };
        let mut encoder = Encoder::new(inst, target);
        encoder.check_operands()?;
        encoder.format(variant)?;
        encoder.finish()?;
        Ok(encoder.bits)
    }

    pub fn new(inst: &'a Inst, target: Target) -> Encoder<'a> {
        let (info, family, bits) = (inst.opcode.info(), target.family(), Bits { value: 0, size: 4 });
        Encoder { inst, info, target, family, left: inst.mods, bits, codes: [NONE; 6], scalar_sources: 0 }
    }

    /// Finds the operands' codes, if they are of the kinds that the table allows.
    pub fn check_operands(&mut self) -> Result {
        let (inst, info) = (self.inst, self.info);
        // Written out, so that each slot's index is a constant.
        self.check_operand(Slot::Dst0)?;
        self.check_operand(Slot::Dst1)?;
        self.check_operand(Slot::Src0)?;
        self.check_operand(Slot::Src1)?;
        self.check_operand(Slot::Src2)?;
        self.check_operand(Slot::Src3)?;
        if let Some(index) = info.tied {
            let (slot, source) = (Slot::ALL[2 + usize::from(index)], inst.src[usize::from(index)]);
            let agrees = source == inst.dst[0] || source == Operand::None || inst.dst[0] == Operand::None;
            InstPart::Operand(slot).require(agrees, "must be the same register as the result")?;
        }
        Ok(())
    }

    fn format(&mut self, variant: Variant) -> Result {
        match (variant.format, self.inst.encoding) {
            (_, Encoding::DualX | Encoding::DualY) => Err(InstPart::Instruction.error("half of a VOPD pair is alone")),
            (format, _) if format.is_valu() => self.vector(variant),
            (_, Encoding::Vop3) => Err(InstPart::Instruction.error("instruction has no 64-bit form")),
            (format, _) if format.is_salu() || format == Format::Sopp => self.scalar(format, variant.number.into()),
            _ => self.access(variant),
        }
    }

    /// The memory formats.
    pub fn access(&mut self, variant: Variant) -> Result {
        let number = u32::from(variant.number);
        match variant.format {
            Format::Smem => self.smem(number),
            Format::Ds => self.ds(number),
            Format::Mubuf => self.mubuf(number),
            _ => self.flat(number),
        }
    }

    /// Notes a slot's code. The usual operands, which are the same on every target, are settled here.
    fn check_operand(&mut self, slot: Slot) -> Result {
        const COMMON_SGPRS: u32 = 102;
        let ty = self.info.operand_ref(slot);
        if let Operand::Reg(reg, count) = self.inst.operand(slot) {
            let (first, count) = (u32::from(reg.0), u32::from(count));
            let is_aligned = |mask| count == 1 || first & mask == 0;
            if count == ty.fixed_vgprs.into() && first >= VGPR && first + count <= AGPR && count <= 32 && is_aligned(1)
            {
                self.codes[slot as usize] = first;
                return Ok(());
            } else if count == ty.fixed_sgprs.into()
                && first + count <= COMMON_SGPRS
                && is_aligned(if count == 2 { 1 } else { 3 })
            {
                self.codes[slot as usize] = first;
                self.scalar_sources += u8::from(slot.source().is_some());
                return Ok(());
            }
        } else if matches!(self.inst.operand(slot), Operand::None) && ty.accepts.contains(Accepts::ABSENT) {
            return Ok(());
        }
        if self.check_other_operand(slot) { Ok(()) } else { Err(self.operand_error(slot)) }
    }

    fn check_other_operand(&mut self, slot: Slot) -> bool {
        let Ok(code) = self.operand_code(slot) else { return false };
        self.codes[slot as usize] = code;
        let is_scalar = code < VGPR && !matches!(self.inst.operand(slot), Operand::Inline(_));
        self.scalar_sources += u8::from(is_scalar && slot.source().is_some());
        true
    }

    #[cold]
    fn operand_error(&self, slot: Slot) -> EncodeError {
        InstPart::Operand(slot).error(self.operand_code(slot).err().unwrap_or_default())
    }

    fn operand_code(&self, slot: Slot) -> Result<u32, &'static str> {
        let (operand, ty) = (self.inst.operand(slot), self.info.operand(slot));
        let (kind, code) = match operand {
            Operand::None if self.may_omit(slot) => return Ok(NONE),
            Operand::None => return Err("the operand is missing"),
            Operand::Literal => (Accepts::LITERAL, LITERAL),
            Operand::Inline(248) if !self.target.has_inverse_two_pi() => {
                return Err("1/(2π) is not inline on this GPU");
            }
            Operand::Inline(code @ (128..=208 | 240..=248)) => (Accepts::INLINE, code.into()),
            Operand::Inline(_) => return Err("no such inline constant"),
            Operand::Reg(reg, count) => {
                let wanted = self.inst.dwords(slot, self.target);
                if count != wanted && reg != Reg::NULL {
                    return Err(expected_registers(wanted));
                }
                if reg.is_vector() { self.vector_code(reg, count)? } else { self.scalar_code(slot, reg, count)? }
            }
        };
        if ty.accepts.contains(kind) { Ok(code) } else { Err(expected_kind(ty.accepts)) }
    }

    /// Whether an operand that the table lists may be left out.
    fn may_omit(&self, slot: Slot) -> bool {
        match slot {
            Slot::Dst0 => self.writes_only_exec() || self.inst.mods.flags.contains(ModifierFlags::LDS),
            _ => self.info.is_tied(slot) && !self.info.flags.contains(Flags::ATOMIC),
        }
    }

    /// Whether this is a `v_cmpx` with no other result.
    pub fn writes_only_exec(&self) -> bool {
        self.inst.opcode.writes_only_exec(self.target)
    }

    fn vector_code(&self, reg: Reg, count: u8) -> Result<(Accepts, u32), &'static str> {
        if reg.index() + u16::from(count) > 256 || usize::from(reg.0) >= Reg::COUNT {
            Err("register index is out of range")
        } else if !u32::from(reg.0).is_multiple_of(self.target.vgpr_alignment(count.into()))
            && self.inst.opcode != crate::op::DS_READ_B96_TR_B6
        {
            Err("vector tuples must start at an even register")
        } else if !reg.is_agpr() {
            Ok((Accepts::VGPR, reg.0.into()))
        } else if self.target.has_agprs() {
            Ok((Accepts::AGPR, reg.0.into()))
        } else {
            Err("register not available on this GPU")
        }
    }

    fn scalar_code(&self, slot: Slot, reg: Reg, count: u8) -> Result<(Accepts, u32), &'static str> {
        const MISSING: &str = "register not available on this GPU";
        let table = ScalarCodes::of(self.target);
        let code = table.code(reg).ok_or(MISSING)?;
        if code >= FIRST_CONSTANT {
            // The read-only values, which go wherever a constant does.
            let is_valu_src0 = slot == Slot::Src0 && self.info.format.is_valu() && count == 1;
            if reg == Reg::LDS_DIRECT && !is_valu_src0 {
                return Err("lds_direct can only be the first source of a 32-bit vector operation");
            }
            if reg == Reg::LDS_DIRECT && self.info.name().contains("rev_") {
                return Err("lds_direct cannot be used with reversed operands");
            }
            let as_register = slot.source().is_some() && self.info.format == Format::Vop3;
            return Ok((if as_register { Accepts::SGPR } else { Accepts::INLINE }, code));
        }
        if count > 1 && reg != Reg::NULL {
            let last = reg.plus(u16::from(count) - 1);
            let is_ttmp = (Reg::TTMP0..Reg::M0).contains(&reg);
            let one_file = last.is_sgpr() || is_ttmp && last < Reg::M0 || count == 2 && reg != Reg::M0;
            if !code.is_multiple_of(if count == 2 { 2 } else { 4 }) {
                return Err("invalid register alignment");
            } else if !one_file || table.code(last).is_none() {
                return Err(MISSING);
            }
        }
        Ok((Accepts::SGPR, code))
    }

    /// The code of a slot's operand. Its low bits are zero if the slot is empty.
    pub fn code(&self, slot: Slot) -> u32 {
        self.codes[slot as usize]
    }

    pub fn literal_slot(&self) -> Option<Slot> {
        Slot::SOURCES.into_iter().find(|&slot| self.code(slot) == LITERAL)
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.code(slot) != NONE
    }

    /// Puts the low bits of `value` in a field.
    pub fn put(&mut self, field: Field, value: u32) {
        self.bits.value |= field.shifted(value);
    }

    /// Puts a slot's operand in a field, unless it is tied and so has none.
    pub fn put_operand(&mut self, field: Field, slot: Slot) {
        if !self.info.is_tied(slot) {
            self.put(field, self.code(slot));
        }
    }

    /// Puts a modifier's value in a field, if the generation has the field and the value fits.
    pub fn put_modifier(&mut self, field: Field, value: u32, name: &'static str) -> Result {
        if value != 0 {
            let reason = if field == Field::ABSENT { NOT_ON_GPU } else { "is out of range" };
            InstPart::Modifier(name).require(value <= field.max(), reason)?;
            self.put(field, value);
        }
        Ok(())
    }

    /// Uses up a flag, and tells whether it was set.
    pub fn take_flag(&mut self, flag: ModifierFlags) -> bool {
        let set = self.left.flags.contains(flag);
        self.left.flags.remove(flag);
        set
    }

    pub fn put_flag(&mut self, field: Field, flag: ModifierFlags, name: &'static str) -> Result {
        let set = self.take_flag(flag);
        self.put_modifier(field, set.into(), name)
    }

    pub fn take_immediate(&mut self) -> i32 {
        take(&mut self.left.imm)
    }

    /// Appends a word to the instruction.
    pub fn append(&mut self, word: u32) {
        self.put(Field(8 * self.bits.size as u8, 32), word);
        self.bits.size += 4;
    }

    /// Fails if a modifier is left over.
    pub fn finish(&self) -> Result {
        if self.left.is_empty() {
            return Ok(());
        }
        Err(InstPart::Modifier(first_modifier(&self.left)).error(NOT_ON_INSTRUCTION))
    }
}

#[cold]
fn first_modifier(mods: &Modifiers) -> &'static str {
    let names = [
        (mods.flags.contains(ModifierFlags::CLAMP), "clamp"),
        (mods.flags.contains(ModifierFlags::OFFEN), "offen"),
        (mods.flags.contains(ModifierFlags::IDXEN), "idxen"),
        (mods.flags.contains(ModifierFlags::ADDR64), "addr64"),
        (mods.flags.contains(ModifierFlags::GDS), "gds"),
        (mods.flags.contains(ModifierFlags::LDS), "lds"),
        (mods.flags.contains(ModifierFlags::TFE), "tfe"),
        (!mods.cache.is_empty(), "cache policy"),
        (mods.neg != 0, "neg"),
        (mods.abs != 0, "abs"),
        (mods.op_sel != 0, "op_sel"),
        (mods.op_sel_hi != 0, "op_sel_hi"),
        (mods.omod != 0, "output"),
        (matches!(mods.extension, Extension::Sdwa { .. }), "sdwa"),
        (mods.extension != Extension::None, "dpp"),
    ];
    names.into_iter().find(|(present, _)| *present).map_or("offset", |(_, name)| name)
}

#[cold]
fn expected_registers(count: u8) -> &'static str {
    match count {
        0 => "expected no register here",
        1 => "expected one register",
        2 => "expected a pair of registers",
        3 => "expected 3 registers",
        4 => "expected 4 registers",
        8 => "expected 8 registers",
        16 => "expected 16 registers",
        32 => "expected 32 registers",
        _ => "wrong number of registers",
    }
}

#[cold]
fn expected_kind(accepts: Accepts) -> &'static str {
    let has = |kind| accepts.contains(kind);
    match (has(Accepts::SGPR), has(Accepts::VGPR), has(Accepts::INLINE)) {
        (true, true, _) => "expected an SGPR, a VGPR or a constant",
        (true, false, true) => "expected a scalar register or a constant",
        (true, false, false) => "expected a scalar register",
        (false, true, true) => "expected a vector register or an inline constant",
        (false, true, false) => "expected a vector register",
        _ if has(Accepts::AGPR) => "expected an accumulation register",
        _ if has(Accepts::LITERAL) => "expected a constant",
        _ => "expected no operand here",
    }
}
