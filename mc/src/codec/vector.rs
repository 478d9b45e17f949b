//! VOP1, VOP2, VOPC, VOP3 and VOP3P, with their SDWA and DPP words.

use std::mem::take;
use std::ops::RangeInclusive;

use super::decoder::{self, Decoder};
use super::encoder::{AGPR, EXEC, Encoder, FIRST_CONSTANT, LITERAL, NONE, NOT_ON_GPU, NOT_ON_INSTRUCTION, VCC, VGPR};
use super::{DecodeError, Field, Place, Result};
use crate::Family::*;
use crate::Slot::{Dst0, Dst1, Src0, Src1, Src2, Src3};
use crate::{
    Accepts, Encoding, Extension, Family, Flags, Format, Forms, Info, Inst, ModifierFlags, Opcode, Operand, Reg, Slot,
    Target, ValueType, Variant, op,
};

const WORD: Field = Field(0, 32);

// What the first source field holds when an extra word follows.
const SDWA_MARK: u32 = 0xf9;
const DPP_MARK: u32 = 0xfa;
const DPP8_MARK: u32 = 0xe9;
const DPP8_FETCH_INACTIVE_MARK: u32 = 0xea;

mod short {
    use super::{Field, Format};

    pub const SRC0: Field = Field(0, 9);
    pub const SRC1: Field = Field(9, 8);
    pub const DST: Field = Field(17, 8);

    /// A format's fixed bits and its opcode field.
    pub fn layout(format: Format) -> (u32, Field) {
        match format {
            Format::Vop1 => (0x7e00_0000, Field(9, 8)),
            Format::Vopc => (0x7c00_0000, Field(17, 8)),
            _ => (0, Field(25, 6)),
        }
    }
}

mod long {
    use super::Field;

    pub const DST: Field = Field(0, 8);
    pub const CARRY: Field = Field(8, 7);
    pub const ABS: Field = Field(8, 3);
    pub const OP_SEL: Field = Field(11, 4);
    pub const SOURCES: [Field; 3] = [Field(32, 9), Field(41, 9), Field(50, 9)];
    pub const OMOD: Field = Field(59, 2);
    pub const NEG: Field = Field(61, 3);

    pub const PACKED_OPCODE: Field = Field(16, 7);
    pub const PACKED_OP_SEL: Field = Field(11, 3);
    pub const PACKED_CLAMP: Field = Field(15, 1);
    /// MFMA keeps its first two AGPR bits in the first two, and the third in the place of `clamp`.
    pub const OP_SEL_HI: [Field; 3] = [Field(59, 1), Field(60, 1), Field(14, 1)];
}

mod sdwa {
    use super::Field;

    pub const SRC0: Field = Field(32, 8);
    pub const DST_SEL: Field = Field(40, 3);
    pub const DST_UNUSED: Field = Field(43, 2);
    pub const CLAMP: Field = Field(45, 1);
    pub const OMOD: Field = Field(46, 2);
    /// From gfx9, a comparison's result, with the top bit set. Zero means VCC.
    pub const MASK: Field = Field(40, 8);

    /// The selector, `sext`, `neg`, `abs` and "is scalar" of a source.
    pub fn source(index: usize) -> [Field; 5] {
        let base = 48 + 8 * index as u8;
        [Field(base, 3), Field(base + 3, 1), Field(base + 4, 1), Field(base + 5, 1), Field(base + 7, 1)]
    }
}

/// Fields within the DPP word.
mod dpp {
    use super::Field;

    pub const SRC0: Field = Field(0, 8);
    pub const LANES: Field = Field(8, 24);
    pub const CONTROL: Field = Field(8, 9);
    pub const FETCH_INACTIVE: Field = Field(18, 1);
    pub const BOUND_CTRL: Field = Field(19, 1);
    pub const NEG_ABS: [(Field, Field); 2] = [(Field(20, 1), Field(21, 1)), (Field(22, 1), Field(23, 1))];
    pub const BANK_MASK: Field = Field(24, 4);
    pub const ROW_MASK: Field = Field(28, 4);

    pub fn in_word(word: u8, field: Field) -> Field {
        Field(32 * word + field.0, field.1)
    }
}

/// A run of DPP controls other than `quad_perm`, which has those below 0x100.
pub(crate) struct DppControl {
    pub name: &'static str,
    pub first: u16,
    /// The arguments of the controls in the run, if they have any.
    pub arguments: Option<RangeInclusive<u16>>,
    pub families: RangeInclusive<Family>,
}

const fn control(
    name: &'static str,
    first: u16,
    arguments: Option<RangeInclusive<u16>>,
    families: RangeInclusive<Family>,
) -> DppControl {
    DppControl { name, first, arguments, families }
}

pub(crate) static DPP_CONTROLS: [DppControl; 14] = [
    control("row_shl", 0x101, Some(1..=15), Gfx8..=Gfx12),
    control("row_shr", 0x111, Some(1..=15), Gfx8..=Gfx12),
    control("row_ror", 0x121, Some(1..=15), Gfx8..=Gfx12),
    control("wave_shl", 0x130, Some(1..=1), Gfx8..=Gfx942),
    control("wave_rol", 0x134, Some(1..=1), Gfx8..=Gfx942),
    control("wave_shr", 0x138, Some(1..=1), Gfx8..=Gfx942),
    control("wave_ror", 0x13c, Some(1..=1), Gfx8..=Gfx942),
    control("row_mirror", 0x140, None, Gfx8..=Gfx12),
    control("row_half_mirror", 0x141, None, Gfx8..=Gfx12),
    control("row_bcast", 0x142, Some(15..=15), Gfx8..=Gfx942),
    control("row_bcast", 0x143, Some(31..=31), Gfx8..=Gfx942),
    control("row_newbcast", 0x150, Some(0..=15), Gfx90a..=Gfx942),
    control("row_share", 0x150, Some(0..=15), Gfx10_1..=Gfx12),
    control("row_xmask", 0x160, Some(0..=15), Gfx10_1..=Gfx12),
];

impl DppControl {
    pub fn find(control: u16, target: Target) -> Option<&'static DppControl> {
        DPP_CONTROLS.iter().find(|run| {
            let count = run.arguments.as_ref().map_or(1, ExactSizeIterator::len) as u16;
            (run.first..run.first + count).contains(&control) && run.families.contains(&target.family())
        })
    }
}

/// Where VOP3 numbers a short format's operations from.
fn vop3_base(format: Format, family: Family) -> u32 {
    match (format, family) {
        (Format::Vop2, _) => 0x100,
        (Format::Vop1, Gfx8 | Gfx9 | Gfx90a | Gfx942) => 0x140,
        (Format::Vop1, _) => 0x180,
        _ => 0,
    }
}

/// VOP3's fixed bits, opcode field and `clamp` bit.
fn vop3_layout(family: Family, has_carry: bool) -> (u32, Field, Field) {
    match family {
        Gfx6 | Gfx7 => (0xd000_0000, Field(17, 9), if has_carry { Field::ABSENT } else { Field(11, 1) }),
        Gfx8 | Gfx9 | Gfx90a | Gfx942 => (0xd000_0000, Field(16, 10), Field(15, 1)),
        _ => (0xd400_0000, Field(16, 10), Field(15, 1)),
    }
}

/// The slot in the second source field of a short format.
pub(super) fn second_source(info: &Info) -> Slot {
    if info.src[1].is_mandatory_literal() { Src2 } else { Src1 }
}

/// The bits of the sources that take `neg` and `abs`.
fn modified_sources(info: &Info) -> u8 {
    Slot::SOURCES.into_iter().filter(|&slot| info.operand(slot).modifiers).map(Slot::bit).sum()
}

/// The scalar values that vector instructions read, each counted once.
#[derive(Default)]
pub(super) struct ConstantBus {
    seen: [Option<Operand>; 2],
    count: usize,
}

impl ConstantBus {
    #[inline]
    pub fn read(&mut self, operand: Operand, limit: usize) -> bool {
        let uses_bus = match operand {
            Operand::Reg(reg, _) => !reg.is_vector() && reg != Reg::NULL && reg != Reg::LDS_DIRECT,
            other => other == Operand::Literal,
        };
        if !uses_bus || self.seen.contains(&Some(operand)) {
            return true;
        }
        self.seen[self.count % 2] = Some(operand);
        self.count += 1;
        self.count <= limit
    }
}

pub(super) const BUS_LIMIT: &str = "too many scalar sources (violates constant bus restrictions)";

impl Encoder<'_> {
    #[inline]
    pub(super) fn vector(&mut self, variant: Variant) -> Result {
        self.constant_bus()?;
        if self.inst.opcode == op::V_PK_FMAC_F16 && self.family >= Gfx11 {
            let is_float = (240..=248).contains(&self.code(Src0));
            Place::Operand(Src0).require(!is_float, "an inline float would fill both halves; write `lit(...)`")?;
        }
        let only_exec = self.writes_only_exec();
        Place::Operand(Dst0).require(!(only_exec && self.has(Dst0)), "v_cmpx writes only exec on this GPU")?;
        match (variant.format, self.inst.encoding) {
            (Format::Vop3p, _) => self.vop3p(variant),
            (Format::Vop3, _) | (_, Encoding::Vop3) => self.vop3(variant),
            _ => self.short_vector(variant),
        }
    }

    #[inline]
    fn constant_bus(&self) -> Result {
        let opcode = self.inst.opcode;
        let is_wide_shift = matches!(opcode, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64);
        let limit = if self.family < Gfx10_1 || is_wide_shift { 1 } else { 2 };
        let mut bus = ConstantBus::default();
        if opcode.is(Flags::READS_M0) {
            bus.read(Operand::Reg(Reg::M0, 1), limit);
        }
        for slot in [Src3, Src2, Src0, Src1] {
            if self.code(slot) < VGPR {
                let operand = self.inst.operand(slot);
                let is_free = opcode == op::V_WRITELANE_B32 && slot == Src1 && operand == Operand::Reg(Reg::M0, 1);
                Place::Operand(slot).require(is_free || bus.read(operand, limit), BUS_LIMIT)?;
            }
        }
        Ok(())
    }

    /// Checks a lane mask that has no field.
    #[inline]
    pub(super) fn implied_vcc(&self, slot: Slot) -> Result {
        let is_other = self.info.operand(slot).value == ValueType::Mask && !matches!(self.code(slot), VCC | NONE);
        Place::Operand(slot).require(!is_other, "this form needs vcc")
    }

    #[inline]
    pub(super) fn require_vgpr(&self, slot: Slot) -> Result {
        Place::Operand(slot).require(self.code(slot) >= VGPR, "this form needs a VGPR")
    }

    /// A slot's code in a short format, where from gfx11 a 16-bit VGPR has its half in bit 7.
    #[inline]
    fn short_code(&mut self, slot: Slot) -> Result<u32> {
        let code = self.code(slot);
        if self.family < Gfx11 || code & VGPR == 0 || !self.info.operand(slot).value.is_16_bit() {
            // An AGPR is one by the operation alone.
            return Ok(if code & AGPR != 0 { code - AGPR + VGPR } else { code });
        }
        Place::Operand(slot).require(code < VGPR + 128, "this form needs one of v0 to v127")?;
        let is_high = self.left.op_sel & slot.bit() != 0;
        self.left.op_sel &= !slot.bit();
        Ok(code | u32::from(is_high) << 7)
    }

    /// Appends the literal, if there is one.
    #[inline]
    fn vector_literal(&mut self, allowed: bool) -> Result {
        let mut sources = Slot::SOURCES.into_iter().filter(|&slot| self.code(slot) == LITERAL);
        if let Some(slot) = sources.next() {
            Place::Operand(slot).require(allowed, "literal operands are not supported in this form on this GPU")?;
            self.append(self.inst.encoded_literal());
        }
        Ok(())
    }

    #[inline]
    fn short_vector(&mut self, Variant { format, number, forms }: Variant) -> Result {
        let (fixed, opcode) = short::layout(format);
        self.put(WORD, fixed | u32::from(number) << opcode.0);
        let is_sdwa = matches!(self.left.extension, Extension::Sdwa { .. });
        let sdwa_takes_scalars = is_sdwa && self.family >= Gfx9;
        self.implied_vcc(Dst1)?;
        self.implied_vcc(Src2)?;
        if format != Format::Vopc {
            let code = self.short_code(Dst0)?;
            self.put(short::DST, code);
        } else if !sdwa_takes_scalars {
            self.implied_vcc(Dst0)?;
        }
        let second = second_source(self.info);
        let is_lane_number = self.inst.opcode.is(Flags::IGNORES_EXEC);
        if is_lane_number || sdwa_takes_scalars {
            Place::Operand(second).require(self.code(second) != LITERAL, "a literal is not allowed here")?;
        } else {
            self.require_vgpr(second)?;
        }
        let code = self.short_code(second)?;
        self.put(short::SRC1, code);
        let first = self.short_code(Src0)?;
        if self.left.extension == Extension::None {
            self.put(short::SRC0, first);
            self.vector_literal(true)
        } else if is_sdwa {
            self.sdwa(format, forms)
        } else {
            self.dpp(forms, short::SRC0, first)?;
            let (neg, abs) = self.take_source_modifiers();
            for (index, (neg_field, abs_field)) in dpp::NEG_ABS.into_iter().enumerate() {
                self.put(dpp::in_word(1, neg_field), neg >> index);
                self.put(dpp::in_word(1, abs_field), abs >> index);
            }
            Ok(())
        }
    }

    /// Uses up `neg` and `abs` of the sources that take them.
    #[inline]
    fn take_source_modifiers(&mut self) -> (u32, u32) {
        if self.left.neg | self.left.abs == 0 {
            return (0, 0);
        }
        let allowed = modified_sources(self.info);
        let taken = (u32::from(self.left.neg & allowed), u32::from(self.left.abs & allowed));
        self.left.neg &= !allowed;
        self.left.abs &= !allowed;
        taken
    }

    fn sdwa(&mut self, format: Format, forms: Forms) -> Result {
        let Extension::Sdwa { dst_sel, dst_unused, src_sel, sext } = take(&mut self.left.extension) else {
            return Ok(());
        };
        let place = Place::Modifier("sdwa");
        place.require((Gfx8..Gfx11).contains(&self.family), NOT_ON_GPU)?;
        place.require(forms.contains(Forms::SDWA), NOT_ON_INSTRUCTION)?;
        place.require(dst_sel <= 6 && dst_unused <= 2 && src_sel[0] <= 6 && src_sel[1] <= 6, "is out of range")?;
        self.bits.size = 8;
        self.put(short::SRC0, SDWA_MARK);
        self.put(sdwa::SRC0, self.code(Src0));
        let (neg, abs) = self.take_source_modifiers();
        let integers = [Src0, Src1].map(|slot| self.has(slot) && !self.info.operand(slot).value.is_float());
        let extended =
            if self.inst.opcode == op::V_CNDMASK_B32 { 0 } else { u8::from(integers[0]) | u8::from(integers[1]) << 1 };
        Place::Modifier("dst_sel").require(self.info.tied.is_none() || dst_sel == 6, "must be DWORD here")?;
        Place::Modifier("sext").require(sext & !extended == 0, "applies to integer sources")?;
        for (index, slot) in [Src0, Src1].into_iter().enumerate() {
            if !self.has(slot) {
                continue;
            }
            let code = self.code(slot);
            let is_allowed = code >= VGPR || self.family >= Gfx9 && code < LITERAL - 1;
            Place::Operand(slot).require(is_allowed, "SDWA cannot take this source")?;
            let values =
                [src_sel[index].into(), u32::from(sext) >> index, neg >> index, abs >> index, (code < VGPR).into()];
            sdwa::source(index).into_iter().zip(values).for_each(|(field, value)| self.put(field, value));
        }
        if format == Format::Vopc && self.family >= Gfx9 {
            if !matches!(self.code(Dst0), VCC | NONE) {
                self.put(sdwa::MASK, 0x80 | self.code(Dst0));
            }
            return Ok(());
        }
        if format != Format::Vopc && self.has(Dst0) {
            self.put(sdwa::DST_SEL, dst_sel.into());
            self.put(sdwa::DST_UNUSED, dst_unused.into());
        }
        if self.family >= Gfx9 && forms.contains(Forms::OMOD) {
            let omod = take(&mut self.left.omod);
            self.put_modifier(sdwa::OMOD, omod.into(), "output")?;
        }
        self.put_flag(sdwa::CLAMP, ModifierFlags::CLAMP, "clamp")
    }

    /// Appends the DPP word, which holds the first source, and marks it in that source's usual field.
    fn dpp(&mut self, forms: Forms, marked: Field, first: u32) -> Result {
        let place = Place::Modifier("dpp");
        place.require(self.family >= if self.bits.size == 4 { Gfx8 } else { Gfx11 }, NOT_ON_GPU)?;
        place.require(forms.contains(Forms::DPP), NOT_ON_INSTRUCTION)?;
        self.require_vgpr(Src0)?;
        if self.family < Gfx11_5 {
            self.require_vgpr(Src1)?;
        }
        self.vector_literal(false)?;
        let word = self.bits.size as u8 / 4;
        self.append(first & dpp::SRC0.max());
        let field = |field| dpp::in_word(word, field);
        match take(&mut self.left.extension) {
            Extension::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                let run = DppControl::find(control, self.target);
                place.require(control < 0x100 || run.is_some(), "has a control that this GPU lacks")?;
                let is_wide = self.info.dst[0].dwords > 1 && !self.info.dst[0].accepts.contains(Accepts::SGPR)
                    || self.info.src[0].dwords > 1;
                place.require(!is_wide || control >> 4 == 0x15, "must be row_newbcast for 64 bits")?;
                Place::Modifier("fi").require(!fetch_inactive || self.family >= Gfx10_1, NOT_ON_GPU)?;
                self.put(marked, DPP_MARK);
                self.put(field(dpp::CONTROL), control.into());
                self.put(field(dpp::BOUND_CTRL), bound_ctrl.into());
                self.put(field(dpp::FETCH_INACTIVE), fetch_inactive.into());
                self.put_modifier(field(dpp::ROW_MASK), row_mask.into(), "row_mask")?;
                self.put_modifier(field(dpp::BANK_MASK), bank_mask.into(), "bank_mask")
            }
            Extension::Dpp8 { lanes: [low, middle, high], fetch_inactive } => {
                Place::Modifier("dpp8").require(self.family >= Gfx10_1, NOT_ON_GPU)?;
                Place::Modifier("dpp8")
                    .require(word == 2 || self.left.neg | self.left.abs == 0, "excludes neg and abs")?;
                self.put(marked, if fetch_inactive { DPP8_FETCH_INACTIVE_MARK } else { DPP8_MARK });
                self.put(field(dpp::LANES), u32::from_le_bytes([low, middle, high, 0]));
                Ok(())
            }
            _ => Err(Place::Modifier("sdwa").error("has no 64-bit form")),
        }
    }

    /// The result, the sources and the third word of VOP3 and VOP3P.
    #[inline]
    fn long_operands(&mut self, forms: Forms) -> Result {
        self.bits.size = 8;
        self.put(long::DST, if self.writes_only_exec() { EXEC } else { self.code(Dst0) });
        let has_dpp = self.left.extension != Extension::None;
        for (field, slot) in long::SOURCES.into_iter().zip(Slot::SOURCES).skip(has_dpp.into()) {
            if !self.info.is_tied(slot) {
                let code = self.code(slot);
                self.put(field, if code & AGPR != 0 { code | VGPR } else { code });
            }
        }
        if has_dpp {
            self.dpp(forms, long::SOURCES[0], self.code(Src0))
        } else {
            self.vector_literal(self.family >= Gfx10_1)
        }
    }

    fn vop3(&mut self, Variant { format, number, forms }: Variant) -> Result {
        Place::Instruction.require(!forms.contains(Forms::SHORT), "instruction has no 64-bit form")?;
        let (fixed, opcode, clamp) = vop3_layout(self.family, self.has(Dst1));
        self.put(WORD, fixed | (vop3_base(format, self.family) + u32::from(number)) << opcode.0);
        self.implied_vcc(Src3)?;
        self.long_operands(forms)?;
        let (neg, abs) = self.take_source_modifiers();
        self.put(long::NEG, neg);
        if self.has(Dst1) {
            Place::Modifier("abs").require(abs == 0, NOT_ON_INSTRUCTION)?;
            self.put(long::CARRY, self.code(Dst1));
        } else {
            self.put(long::ABS, abs);
        }
        if forms.contains(Forms::CLAMP) {
            self.put_flag(clamp, ModifierFlags::CLAMP, "clamp")?;
        }
        if forms.contains(Forms::OMOD) {
            let omod = take(&mut self.left.omod);
            self.put_modifier(long::OMOD, omod.into(), "output")?;
        }
        if self.left.op_sel != 0 {
            let allowed = self.inst.opcode.op_sel_bits(self.target);
            self.put(long::OP_SEL, u32::from(self.left.op_sel & allowed));
            self.left.op_sel &= !allowed;
        }
        Ok(())
    }

    fn vop3p(&mut self, Variant { number, forms, .. }: Variant) -> Result {
        self.put(WORD, if self.family < Gfx10_1 { 0xd380_0000 } else { 0xcc00_0000 });
        self.put(long::PACKED_OPCODE, number.into());
        self.long_operands(forms)?;
        let is_mfma = self.inst.opcode.is(Flags::MFMA);
        let sources = (1 << self.info.source_count()) - 1;
        let Inst { mods, .. } = self.inst;
        if self.inst.opcode.has_packed_modifiers() || is_mfma {
            self.put(long::NEG, u32::from(mods.neg & sources));
            self.put(long::ABS, u32::from(mods.abs & sources));
            self.left.neg &= !sources;
            self.left.abs &= !sources;
        }
        let selectable = self.inst.opcode.op_sel_bits(self.target);
        self.put(long::OP_SEL, u32::from(mods.op_sel & selectable));
        self.left.op_sel &= !selectable;
        let high = take(&mut self.left.op_sel_hi);
        if is_mfma {
            let is_agpr = |slot| self.code(slot) & AGPR != 0;
            let same_file = self.code(Src2) < VGPR || self.info.tied.is_some() || is_agpr(Src2) == is_agpr(Dst0);
            Place::Operand(Src2).require(same_file, "must be in the same register file as the result")?;
            let is_partial = (1..self.info.dst[0].dwords.into()).contains(&self.code(Src2).abs_diff(self.code(Dst0)));
            let may_overlap = self.info.dst[0].dwords <= 4 || self.info.tied.is_some() || self.code(Src2) < VGPR;
            Place::Operand(Src2).require(may_overlap || !is_partial, "must not overlap the result in part")?;
            let bits = [
                (long::OP_SEL_HI[0], is_agpr(Src0)),
                (long::OP_SEL_HI[1], is_agpr(Src1)),
                (long::PACKED_CLAMP, is_agpr(Dst0)),
            ];
            bits.into_iter().for_each(|(field, set)| self.put(field, set.into()));
            return Ok(());
        }
        let high = if self.inst.opcode.has_op_sel_hi(self.target) { high | !sources } else { u8::MAX };
        for (index, field) in long::OP_SEL_HI.into_iter().enumerate() {
            self.put(field, u32::from(high) >> index);
        }
        if forms.contains(Forms::CLAMP) {
            self.put_flag(long::PACKED_CLAMP, ModifierFlags::CLAMP, "clamp")
        } else {
            Ok(())
        }
    }
}

impl Decoder {
    /// Fills a slot from a field that holds a register of the one file that the slot takes.
    fn register(&mut self, slot: Slot, index: u32) -> decoder::Result {
        let accepts = self.info().operand(slot).accepts;
        let file = [(Accepts::VGPR, VGPR), (Accepts::AGPR, AGPR)].into_iter().find(|(kind, _)| accepts.contains(*kind));
        self.operand(slot, index + file.map_or(0, |(_, base)| base))
    }

    /// Fills a slot from a 9-bit source field.
    pub(super) fn source(&mut self, slot: Slot, code: u32) -> decoder::Result {
        if code >= VGPR && self.info().operand(slot).accepts == Accepts::AGPR {
            return self.register(slot, code - VGPR);
        }
        self.operand(slot, code)
    }

    /// Fills the slots that have no field in a short format: lane masks and a mandatory literal.
    pub(super) fn implied_operands(&mut self) -> decoder::Result {
        let info = self.info();
        if info.dst[0].value == ValueType::Mask && !self.inst.opcode.writes_only_exec(self.target) {
            self.operand(Dst0, VCC)?;
        }
        self.operand(Dst1, VCC)?;
        for slot in [Src1, Src2] {
            match info.operand(slot) {
                ty if ty.value == ValueType::Mask => self.operand(slot, VCC)?,
                ty if ty.is_mandatory_literal() => self.operand(slot, LITERAL)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn short_vector(&mut self) -> decoder::Result {
        let format = match self.get(Field(25, 6)) {
            0x3f => Format::Vop1,
            0x3e => Format::Vopc,
            _ => Format::Vop2,
        };
        self.opcode(format, short::layout(format).1)?;
        self.implied_operands()?;
        if format != Format::Vopc {
            self.register(Dst0, self.get(short::DST))?;
        }
        self.register(second_source(self.info()), self.get(short::SRC1))?;
        match self.get(short::SRC0) {
            SDWA_MARK => self.sdwa(format)?,
            mark @ (DPP_MARK | DPP8_MARK | DPP8_FETCH_INACTIVE_MARK) => self.dpp(mark, 1)?,
            code => self.source(Src0, code)?,
        }
        self.literal(1);
        if self.family >= Gfx11 {
            for slot in [Dst0, Src0, second_source(self.info())] {
                let is_half = self.info().operand(slot).value.is_16_bit();
                if let Operand::Reg(reg, _) = self.inst.operand_mut(slot)
                    && is_half
                    && *reg >= Reg::vgpr(128)
                {
                    reg.0 -= 128;
                    self.inst.mods.op_sel |= slot.bit();
                }
            }
        }
        Ok(())
    }

    fn sdwa(&mut self, format: Format) -> decoder::Result {
        let (mut src_sel, mut sext) = ([6; 2], 0);
        for (index, (slot, register)) in [(Src0, sdwa::SRC0), (Src1, short::SRC1)].into_iter().enumerate() {
            let [selector, extends, neg, abs, is_scalar] = sdwa::source(index).map(|field| self.get(field) as u8);
            if self.uses(slot) {
                self.operand(slot, self.get(register) + if is_scalar == 0 { VGPR } else { 0 })?;
                src_sel[index] = selector;
                sext |= extends << index;
                self.inst.mods.neg |= neg << index;
                self.inst.mods.abs |= abs << index;
            }
        }
        let (mut dst_sel, mut dst_unused) = (6, 0);
        if format == Format::Vopc && self.family >= Gfx9 {
            if self.is_set(sdwa::MASK) {
                self.operand(Dst0, self.get(sdwa::MASK) & 0x7f)?;
            }
        } else {
            self.flag(sdwa::CLAMP, ModifierFlags::CLAMP);
            self.inst.mods.omod = self.get(sdwa::OMOD) as u8;
        }
        if format != Format::Vopc {
            (dst_sel, dst_unused) = (self.get(sdwa::DST_SEL) as u8, self.get(sdwa::DST_UNUSED) as u8);
        }
        self.inst.mods.extension = Extension::Sdwa { dst_sel, dst_unused, src_sel, sext };
        Ok(())
    }

    fn dpp(&mut self, mark: u32, word: u8) -> decoder::Result {
        self.operand(Src0, VGPR + self.get(dpp::in_word(word, dpp::SRC0)))?;
        let get = |field| self.get(dpp::in_word(word, field));
        if mark != DPP_MARK {
            let [low, middle, high, _] = get(dpp::LANES).to_le_bytes();
            self.inst.mods.extension =
                Extension::Dpp8 { lanes: [low, middle, high], fetch_inactive: mark != DPP8_MARK };
            return Ok(());
        }
        let [(neg0, abs0), (neg1, abs1)] = dpp::NEG_ABS.map(|(neg, abs)| (get(neg) as u8, get(abs) as u8));
        self.inst.mods.extension = Extension::Dpp {
            control: get(dpp::CONTROL) as u16,
            row_mask: get(dpp::ROW_MASK) as u8,
            bank_mask: get(dpp::BANK_MASK) as u8,
            bound_ctrl: get(dpp::BOUND_CTRL) != 0,
            fetch_inactive: get(dpp::FETCH_INACTIVE) != 0,
        };
        self.inst.mods.neg |= neg0 | neg1 << 1;
        self.inst.mods.abs |= abs0 | abs1 << 1;
        Ok(())
    }

    fn long_operands(&mut self) -> decoder::Result {
        if self.inst.opcode.writes_only_exec(self.target) {
            self.ignore(long::DST);
        } else {
            self.register(Dst0, self.get(long::DST))?;
        }
        for (field, slot) in long::SOURCES.into_iter().zip(Slot::SOURCES) {
            match self.get(field) {
                // Some assemblers put the constant zero in an unused field.
                FIRST_CONSTANT if !self.uses(slot) => self.ignore(field),
                mark @ (DPP_MARK | DPP8_MARK | DPP8_FETCH_INACTIVE_MARK) if slot == Src0 => self.dpp(mark, 2)?,
                code => self.source(slot, code)?,
            }
        }
        self.inst.mods.neg = self.get(long::NEG) as u8;
        self.literal(2);
        Ok(())
    }

    pub(super) fn vop3(&mut self) -> decoder::Result {
        let number = self.get(vop3_layout(self.family, false).1);
        let find = |format| {
            let opcode = Opcode::from_number(format, number.checked_sub(vop3_base(format, self.family))?, self.target);
            Some((opcode?, if format == Format::Vop3 { Encoding::Native } else { Encoding::Vop3 }))
        };
        let found = [Format::Vop3, Format::Vopc, Format::Vop2, Format::Vop1].into_iter().find_map(find);
        (self.inst.opcode, self.inst.encoding) = found.ok_or(DecodeError::Unknown)?;
        self.long_operands()?;
        self.operand(Src3, VCC)?;
        self.flag(vop3_layout(self.family, self.uses(Dst1)).2, ModifierFlags::CLAMP);
        self.inst.mods.omod = self.get(long::OMOD) as u8;
        if self.uses(Dst1) {
            return self.operand(Dst1, self.get(long::CARRY));
        }
        self.inst.mods.abs = self.get(long::ABS) as u8;
        if self.family >= Gfx9 {
            self.inst.mods.op_sel = self.get(long::OP_SEL) as u8;
        }
        Ok(())
    }

    pub(super) fn vop3p(&mut self) -> decoder::Result {
        self.opcode(Format::Vop3p, long::PACKED_OPCODE)?;
        self.long_operands()?;
        self.inst.mods.abs = self.get(long::ABS) as u8;
        if self.inst.opcode.is(Flags::MFMA) {
            self.inst.mods.op_sel = self.get(long::OP_SEL) as u8;
            let accumulator = if self.info().tied.is_some() { Field::ABSENT } else { long::PACKED_CLAMP };
            let files = [
                (Src0, long::OP_SEL_HI[0]),
                (Src1, long::OP_SEL_HI[1]),
                (Src2, accumulator),
                (Dst0, long::PACKED_CLAMP),
            ];
            for (slot, field) in files {
                let is_agpr = self.is_set(field);
                if let Operand::Reg(reg, _) = self.inst.operand_mut(slot)
                    && is_agpr
                    && reg.is_vector()
                {
                    *reg = Reg::agpr(reg.index());
                }
            }
            return Ok(());
        }
        self.inst.mods.op_sel = self.get(long::PACKED_OP_SEL) as u8;
        self.flag(long::PACKED_CLAMP, ModifierFlags::CLAMP);
        let selects = self.inst.opcode.has_op_sel_hi(self.target);
        for (field, slot) in long::OP_SEL_HI.into_iter().zip(Slot::SOURCES) {
            if !selects || !self.uses(slot) {
                self.ignore(field);
            }
            if self.uses(slot) && (!selects || self.is_set(field)) {
                self.inst.mods.op_sel_hi |= slot.bit();
            }
        }
        Ok(())
    }
}
