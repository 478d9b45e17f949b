//! SMEM, DS, MUBUF, FLAT, GLOBAL and SCRATCH.

use std::mem::take;

use super::decoder::{self, Decoder};
use super::encoder::{AGPR, EXEC, Encoder, LITERAL, NOT_ON_GPU, NOT_ON_INSTRUCTION, VGPR};
use super::registers::ScalarCodes;
use super::{DecodeError, Field, Place, Result};
use crate::Family::*;
use crate::Slot::{Dst0, Src0, Src1, Src2, Src3};
use crate::{CachePolicy, Family, Flags, Format, Info, ModifierFlags, Operand, Reg, Slot, Target, op};

const WORD: Field = Field(0, 32);
const NO: Field = Field::ABSENT;
const OFFSET: Place = Place::Modifier("offset");

const fn bit(position: u8) -> Field {
    Field(position, 1)
}

/// Where the parts of the cache policy are.
enum Cache {
    Flags { glc: Field, slc: Field, dlc: Field, scc: Field },
    Hints { th: Field, scope: Field, nv: Field },
}

const fn cache(glc: Field, slc: Field, dlc: Field, scc: Field) -> Cache {
    Cache::Flags { glc, slc, dlc, scc }
}

const VMEM_HINTS: Cache = Cache::Hints { th: Field(52, 3), scope: Field(50, 2), nv: bit(7) };

struct Smem {
    fixed: u32,
    opcode: Field,
    base: Field,
    data: Field,
    offset: Field,
    /// Set if `offset` is a number; otherwise it names a register.
    is_immediate: Field,
    soffset: Field,
    has_soffset: Field,
    cache: Cache,
}

impl Smem {
    const GFX8: Smem = Smem {
        fixed: 0xc000_0000,
        opcode: Field(18, 8),
        base: Field(0, 6),
        data: Field(6, 7),
        offset: Field(32, 20),
        is_immediate: bit(17),
        soffset: NO,
        has_soffset: NO,
        cache: cache(bit(16), NO, NO, NO),
    };
    const GFX9: Smem = Smem { offset: Field(32, 21), soffset: Field(57, 7), has_soffset: bit(14), ..Smem::GFX8 };
    const GFX10: Smem = Smem {
        fixed: 0xf400_0000,
        is_immediate: NO,
        has_soffset: NO,
        cache: cache(bit(16), NO, bit(14), NO),
        ..Smem::GFX9
    };

    fn of(family: Family) -> &'static Smem {
        match family {
            Gfx6 | Gfx7 => {
                &const {
                    let (opcode, base, data, offset) = (Field(22, 5), Field(9, 6), Field(15, 7), Field(0, 8));
                    Smem {
                        opcode,
                        base,
                        data,
                        offset,
                        is_immediate: bit(8),
                        cache: cache(NO, NO, NO, NO),
                        ..Smem::GFX8
                    }
                }
            }
            Gfx8 => &Smem::GFX8,
            Gfx9 | Gfx90a | Gfx942 => &Smem::GFX9,
            Gfx10_1 | Gfx10_3 => &Smem::GFX10,
            Gfx11 | Gfx11_5 => &const { Smem { cache: cache(bit(14), NO, bit(13), NO), ..Smem::GFX10 } },
            Gfx12 => {
                &const {
                    let cache = Cache::Hints { th: Field(23, 2), scope: Field(21, 2), nv: bit(20) };
                    Smem { opcode: Field(13, 6), offset: Field(32, 24), cache, ..Smem::GFX10 }
                }
            }
        }
    }
}

/// Whether a scalar offset in bytes is beyond the eight bits of gfx6 and gfx7.
pub(super) fn needs_literal(offset: i32) -> bool {
    offset as u32 / 4 > 0xff
}

struct Ds {
    opcode: Field,
    gds: Field,
    accumulates: Field,
}

impl Ds {
    const OFFSET: Field = Field(0, 16);
    const OPERANDS: [(Field, Slot); 4] =
        [(Field(32, 8), Src0), (Field(40, 8), Src1), (Field(48, 8), Src2), (Field(56, 8), Dst0)];

    fn of(family: Family) -> Ds {
        match family {
            Gfx8 | Gfx9 => Ds { opcode: Field(17, 8), gds: bit(16), accumulates: NO },
            Gfx90a | Gfx942 => Ds { opcode: Field(17, 8), gds: bit(16), accumulates: bit(25) },
            Gfx12 => Ds { opcode: Field(18, 8), gds: NO, accumulates: NO },
            _ => Ds { opcode: Field(18, 8), gds: bit(17), accumulates: NO },
        }
    }
}

struct Mubuf {
    fixed: u128,
    size: usize,
    opcode: Field,
    offset: Field,
    /// `offen`, `idxen`, `addr64`, `lds` and `tfe`.
    flags: [Field; 5],
    address: Field,
    data: Field,
    /// In units of four registers.
    resource: Field,
    soffset: Field,
    accumulates: Field,
    cache: Cache,
}

impl Mubuf {
    const FLAGS: [(ModifierFlags, &str); 5] = [
        (ModifierFlags::OFFEN, "offen"),
        (ModifierFlags::IDXEN, "idxen"),
        (ModifierFlags::ADDR64, "addr64"),
        (ModifierFlags::LDS, "lds"),
        (ModifierFlags::TFE, "tfe"),
    ];
    const GFX6: Mubuf = Mubuf {
        fixed: 0xe000_0000,
        size: 8,
        opcode: Field(18, 8),
        offset: Field(0, 12),
        flags: [bit(12), bit(13), bit(15), bit(16), bit(55)],
        address: Field(32, 8),
        data: Field(40, 8),
        resource: Field(48, 5),
        soffset: Field(56, 8),
        accumulates: NO,
        cache: cache(bit(14), bit(54), NO, NO),
    };
    const GFX8: Mubuf = Mubuf {
        flags: [bit(12), bit(13), NO, bit(16), bit(55)],
        cache: cache(bit(14), bit(17), NO, NO),
        ..Mubuf::GFX6
    };
    const CDNA: Mubuf = Mubuf {
        flags: [bit(12), bit(13), NO, bit(16), NO],
        accumulates: bit(55),
        cache: cache(bit(14), bit(17), NO, bit(15)),
        ..Mubuf::GFX8
    };
    const GFX10: Mubuf = Mubuf { cache: cache(bit(14), bit(54), bit(15), NO), ..Mubuf::GFX8 };
    const GFX11: Mubuf = Mubuf {
        flags: [bit(54), bit(55), NO, NO, bit(53)],
        cache: cache(bit(14), bit(12), bit(13), NO),
        ..Mubuf::GFX8
    };
    const GFX12: Mubuf = Mubuf {
        fixed: 0xc400_0000 | 1 << 55,
        size: 12,
        opcode: Field(14, 8),
        offset: Field(72, 23),
        flags: [bit(62), bit(63), NO, NO, bit(22)],
        address: Field(64, 8),
        data: Field(32, 8),
        resource: Field(43, 5),
        soffset: Field(0, 7),
        accumulates: NO,
        cache: VMEM_HINTS,
    };

    fn of(family: Family) -> &'static Mubuf {
        match family {
            Gfx6 | Gfx7 => &Mubuf::GFX6,
            Gfx8 | Gfx9 => &Mubuf::GFX8,
            Gfx90a | Gfx942 => &Mubuf::CDNA,
            Gfx10_1 | Gfx10_3 => &Mubuf::GFX10,
            Gfx11 | Gfx11_5 => &Mubuf::GFX11,
            Gfx12 => &Mubuf::GFX12,
        }
    }
}

struct Flat {
    fixed: u32,
    size: usize,
    opcode: Field,
    segment: Field,
    offset: Field,
    lds: Field,
    address: Field,
    data: Field,
    result: Field,
    base: Field,
    /// The value of `base` for `off`.
    no_base: u32,
    /// Set if a scratch access has a vector address. Without the field, it has one unless it has a scalar one.
    has_address: Field,
    accumulates: Field,
    cache: Cache,
}

impl Flat {
    const SEGMENTS: [Format; 3] = [Format::Flat, Format::Scratch, Format::Global];
    /// The value of `base` for a gfx10.3 scratch access with no address at all.
    const NO_ADDRESS: u32 = 0x7f;
    const SCALE_OFFSET: Field = bit(48);
    const GFX7: Flat = Flat {
        fixed: 0xdc00_0000,
        size: 8,
        opcode: Field(18, 7),
        segment: NO,
        offset: NO,
        lds: NO,
        address: Field(32, 8),
        data: Field(40, 8),
        result: Field(56, 8),
        base: NO,
        no_base: 0x7f,
        has_address: NO,
        accumulates: NO,
        cache: cache(bit(16), bit(17), NO, NO),
    };
    const GFX9: Flat =
        Flat { segment: Field(14, 2), offset: Field(0, 13), lds: bit(13), base: Field(48, 7), ..Flat::GFX7 };
    const GFX90A: Flat = Flat { accumulates: bit(55), cache: cache(bit(16), bit(17), NO, bit(25)), ..Flat::GFX9 };
    const GFX942: Flat = Flat { lds: NO, has_address: bit(13), ..Flat::GFX90A };
    const GFX10: Flat =
        Flat { offset: Field(0, 12), no_base: 0x7d, cache: cache(bit(16), bit(17), bit(12), NO), ..Flat::GFX9 };
    const GFX11: Flat = Flat {
        segment: Field(16, 2),
        lds: NO,
        no_base: 0x7c,
        has_address: bit(55),
        cache: cache(bit(14), bit(15), bit(13), NO),
        ..Flat::GFX9
    };
    const GFX12: Flat = Flat {
        fixed: 0xec00_0000,
        size: 12,
        opcode: Field(14, 8),
        segment: Field(24, 2),
        offset: Field(72, 24),
        address: Field(64, 8),
        data: Field(55, 8),
        result: Field(32, 8),
        base: Field(0, 7),
        has_address: bit(49),
        cache: VMEM_HINTS,
        ..Flat::GFX11
    };

    fn of(family: Family) -> &'static Flat {
        match family {
            Gfx6 | Gfx7 | Gfx8 => &Flat::GFX7,
            Gfx9 => &Flat::GFX9,
            Gfx90a => &Flat::GFX90A,
            Gfx942 => &Flat::GFX942,
            Gfx10_1 | Gfx10_3 => &Flat::GFX10,
            Gfx11 | Gfx11_5 => &Flat::GFX11,
            Gfx12 => &Flat::GFX12,
        }
    }
}

/// The slot in the one data field of SMEM and MUBUF. An atomic has the same register in both.
fn data_slot(info: &Info) -> Slot {
    match (info.flags.contains(Flags::LOAD), info.format) {
        (true, _) => Dst0,
        (false, Format::Smem) if info.src[0].exists() => Src0,
        (false, Format::Smem) => Dst0,
        (false, _) => Src1,
    }
}

fn null_code(target: Target) -> u32 {
    ScalarCodes::of(target).code(Reg::NULL).unwrap_or(u32::MAX)
}

impl Encoder<'_> {
    #[inline]
    fn cache(&mut self, layout: &Cache) -> Result {
        let policy = take(&mut self.left.cache);
        if self.info.flags.contains(Flags::ATOMIC) {
            let agrees = policy.contains(CachePolicy::GLC) == self.has(Dst0);
            Place::Instruction.require(agrees, "an atomic returns a value exactly if its cache policy says so")?;
        }
        if policy.is_empty() {
            return Ok(());
        }
        let bits = u32::from(policy.bits());
        let known = match *layout {
            Cache::Flags { glc, slc, dlc, scc } => {
                let names = CachePolicy::names(self.target, self.info.format);
                for (field, (flag, name)) in [glc, slc, dlc, scc].into_iter().zip(names) {
                    let in_vector_format = flag == CachePolicy::SLC && field == NO;
                    Place::Modifier(name).require(!(in_vector_format && policy.contains(flag)), NOT_ON_INSTRUCTION)?;
                    self.put_modifier(field, policy.contains(flag).into(), name)?;
                }
                CachePolicy::TH | CachePolicy::SCC
            }
            Cache::Hints { th, scope, nv } => {
                self.put_modifier(th, bits & 7, "th")?;
                self.put(scope, bits >> 3);
                self.put(nv, bits >> 5);
                CachePolicy::TH | CachePolicy::SCOPE | CachePolicy::NV
            }
        };
        Place::Modifier("cache policy").require(known.contains(policy), "has an unknown bit")
    }

    #[inline]
    fn offset(&mut self, field: Field, signed: bool) -> Result {
        let offset = self.take_immediate();
        if offset != 0 {
            OFFSET.require(field != NO, NOT_ON_GPU)?;
            let bias = if signed { field.max() / 2 + 1 } else { 0 };
            OFFSET.require((offset as u32).wrapping_add(bias) <= field.max(), offset_range(field, signed))?;
            self.put(field, offset as u32);
        }
        Ok(())
    }

    /// Sets the bit that moves all data operands to the AGPRs.
    #[inline]
    fn data_file(&mut self, field: Field, slots: &[Slot]) -> Result {
        if field != NO && slots.iter().any(|&slot| self.code(slot) & AGPR != 0) {
            for &slot in slots {
                Place::Operand(slot).require(self.code(slot) & VGPR == 0, "data must be all VGPRs or all AGPRs")?;
            }
            self.put(field, 1);
        }
        Ok(())
    }

    /// Checks that a load has a result unless it loads to LDS.
    #[inline]
    fn load_destination(&self) -> Result {
        let is_load = self.info.flags.contains(Flags::LOAD) && self.info.dst[0].exists();
        if self.inst.mods.flags.contains(ModifierFlags::LDS) {
            let small = is_load && self.info.dst[0].dwords == 1 && self.info.tied.is_none();
            Place::Modifier("lds")
                .require(small || self.inst.opcode == op::BUFFER_STORE_LDS_DWORD, NOT_ON_INSTRUCTION)?;
            Place::Operand(Dst0).require(!self.has(Dst0), "a load to LDS has no result")?;
        }
        Ok(())
    }

    pub(super) fn smem(&mut self, number: u32) -> Result {
        let layout = Smem::of(self.family);
        self.bits.size = if self.family <= Gfx7 { 4 } else { 8 };
        self.put(WORD, layout.fixed | number << layout.opcode.0);
        self.put(layout.base, self.code(Src1) / 2);
        let data = data_slot(self.info);
        if self.code(data) == LITERAL {
            Place::Operand(data).require(self.inst.literal <= layout.data.max(), "expected 0 to 127")?;
            self.put(layout.data, self.inst.literal);
        } else {
            let special = matches!(self.inst.operand(data), Operand::Reg(reg, _) if reg == Reg::M0 || reg.0 / 2 == Reg::EXEC.0 / 2);
            Place::Operand(data).require(!special, "scalar memory cannot use m0 or exec as data")?;
            self.put(layout.data, self.code(data));
        }
        if self.info.flags.intersects(Flags::LOAD | Flags::STORE | Flags::ATOMIC) {
            self.cache(&layout.cache)?;
        }
        if self.info.src[2].exists() { self.smem_offset(layout) } else { Ok(()) }
    }

    fn smem_offset(&mut self, layout: &Smem) -> Result {
        let has_offset = self.left.imm != 0 || layout.has_soffset != NO && self.take_flag(ModifierFlags::ZERO_OFFSET);
        if layout.is_immediate == NO {
            self.put(layout.soffset, if self.has(Src2) { self.code(Src2) } else { null_code(self.target) });
        } else if self.has(Src2) && !has_offset {
            self.put(layout.offset, self.code(Src2));
            return Ok(());
        } else if self.has(Src2) {
            OFFSET.require(layout.has_soffset != NO, "cannot be added to a register on this GPU")?;
            self.put(layout.has_soffset, 1);
            self.put(layout.soffset, self.code(Src2));
        }
        if self.family <= Gfx7 {
            let offset = self.left.imm;
            OFFSET.require(offset >= 0 && offset % 4 == 0, "must be a positive number of dwords")?;
            self.left.imm /= 4;
            if self.family == Gfx7 && needs_literal(offset) {
                let dwords = self.take_immediate();
                self.put(layout.offset, LITERAL);
                self.append(dwords as u32);
                return Ok(());
            }
        }
        self.put(layout.is_immediate, 1);
        let is_buffer = self.info.src[1].dwords == 4;
        match layout.offset {
            field if self.family <= Gfx8 => self.offset(field, false),
            Field(position, width) if is_buffer => self.offset(Field(position, width - 1), false),
            field => self.offset(field, true),
        }
    }

    pub(super) fn ds(&mut self, number: u32) -> Result {
        let layout = Ds::of(self.family);
        self.bits.size = 8;
        self.put(WORD, 0xd800_0000 | number << layout.opcode.0);
        for (field, slot) in Ds::OPERANDS {
            self.put_operand(field, slot);
        }
        let (needs_gds, gds) = (self.info.flags.contains(Flags::GDS), self.left.flags.contains(ModifierFlags::GDS));
        Place::Modifier("gds").require(gds || !needs_gds, "is required")?;
        let is_permutation = self.info.flags.contains(Flags::CROSS_LANE) && self.has(Src1);
        Place::Modifier("gds").require(!(gds && is_permutation), NOT_ON_INSTRUCTION)?;
        if needs_gds && !self.has(Dst0) {
            // The operand of a global wave sync is data, in the place of the address.
            self.data_file(layout.accumulates, &[Src0])?;
            Place::Operand(Src0).require(layout.accumulates == NO || self.code(Src0) & 1 == 0, "must be even")?;
        } else {
            Place::Operand(Src0).require(self.code(Src0) & AGPR == 0, "expected a VGPR")?;
            self.data_file(layout.accumulates, &[Dst0, Src1, Src2])?;
        }
        self.put_flag(if self.target.has_agprs() && !needs_gds { NO } else { layout.gds }, ModifierFlags::GDS, "gds")?;
        self.offset(Ds::OFFSET, false)
    }

    pub(super) fn mubuf(&mut self, number: u32) -> Result {
        let layout = Mubuf::of(self.family);
        (self.bits.value, self.bits.size) = (layout.fixed, layout.size);
        self.put(layout.opcode, number);
        self.cache(&layout.cache)?;
        if !self.has(Src2) {
            return Ok(());
        }
        let flags = self.left.flags;
        for (field, (flag, name)) in layout.flags.into_iter().zip(Mubuf::FLAGS) {
            self.put_flag(field, flag, name)?;
        }
        let indexed = flags.intersects(ModifierFlags::OFFEN | ModifierFlags::IDXEN);
        let addr64 = flags.contains(ModifierFlags::ADDR64);
        Place::Modifier("addr64").require(!(indexed && addr64), "excludes offen and idxen")?;
        Place::Operand(Src0).require(self.has(Src0) == (indexed || addr64), "expected a vector address")?;
        let may_fail = self.has(Dst0) && self.info.flags.contains(Flags::LOAD);
        Place::Modifier("tfe").require(may_fail || !flags.contains(ModifierFlags::TFE), NOT_ON_INSTRUCTION)?;
        let lds_agrees = flags.contains(ModifierFlags::LDS) || self.inst.opcode != op::BUFFER_STORE_LDS_DWORD;
        Place::Modifier("lds").require(lds_agrees, "is required")?;
        self.load_destination()?;
        let soffset = self.code(Src3);
        let kinds = if self.family >= Gfx12 { "expected a scalar register" } else { "a literal is not allowed here" };
        Place::Operand(Src3).require(soffset <= layout.soffset.max() && soffset != LITERAL, kinds)?;
        Place::Operand(Src2).require(self.code(Src2) != null_code(self.target), "expected a descriptor")?;
        self.put(layout.soffset, soffset);
        self.put(layout.resource, self.code(Src2) / 4);
        self.put(layout.address, self.code(Src0));
        self.put(layout.data, self.code(data_slot(self.info)));
        self.data_file(layout.accumulates, &[Dst0, Src1])?;
        self.offset(layout.offset, false)
    }

    pub(super) fn flat(&mut self, number: u32) -> Result {
        let (layout, format) = (Flat::of(self.family), self.info.format);
        self.bits.size = layout.size;
        self.put(WORD, layout.fixed | number << layout.opcode.0);
        self.put(layout.segment, Flat::SEGMENTS.iter().position(|&segment| segment == format).unwrap_or(0) as u32);
        self.put(layout.address, self.code(Src0));
        self.put_operand(layout.data, Src1);
        self.put(layout.result, self.code(Dst0));
        self.data_file(layout.accumulates, &[Dst0, Src1])?;
        if format == Format::Flat && self.family >= Gfx12 {
            self.put(Flat::SCALE_OFFSET, self.left.cache.contains(CachePolicy::SCALE_OFFSET).into());
            self.left.cache.remove(CachePolicy::SCALE_OFFSET);
        }
        self.cache(&layout.cache)?;
        self.load_destination()?;
        let (has_address, has_base) = (self.has(Src0), self.has(Src2));
        let is_reserved = self.code(Src2) == layout.no_base || self.code(Src2) & !1 == EXEC;
        Place::Operand(Src2).require(!is_reserved, "this register cannot be an address")?;
        let mut base = if has_base { self.code(Src2) } else { layout.no_base };
        if format != Format::Scratch {
            Place::Operand(Src0).require(has_address == self.info.src[0].exists(), "expected a vector address")?;
        } else if layout.has_address != NO {
            self.put(layout.has_address, has_address.into());
        } else if self.family == Gfx10_3 && !has_address && !has_base {
            base = Flat::NO_ADDRESS;
        } else {
            let exactly_one = has_address != has_base;
            Place::Operand(Src0).require(exactly_one, "this GPU takes either a vector or a scalar address")?;
        }
        if format != Format::Flat {
            self.put_flag(layout.lds, ModifierFlags::LDS, "lds")?;
        }
        if format != Format::Flat || self.family >= Gfx10_1 {
            self.put(layout.base, base);
        }
        match (format, self.family, layout.offset) {
            // gfx10.1 has the field, but ignores it.
            (Format::Flat, Gfx7 | Gfx8 | Gfx10_1, _) => self.offset(NO, false),
            (Format::Flat, Gfx12, field) => self.offset(field, true),
            (Format::Flat, _, Field(position, width)) => self.offset(Field(position, width - 1), false),
            (_, _, field) => self.offset(field, true),
        }
    }
}

fn offset_range(field: Field, signed: bool) -> &'static str {
    match (field.1, signed) {
        (8, false) => "must be from 0 to 255",
        (11, false) => "must be from 0 to 2047",
        (12, false) => "must be from 0 to 4095",
        (16, false) => "must be from 0 to 65535",
        (20, false) => "must be from 0 to 0xfffff",
        (23, false) => "must be from 0 to 0x7fffff",
        (12, true) => "must be from -2048 to 2047",
        (13, true) => "must be from -4096 to 4095",
        (21, true) => "must be from -0x100000 to 0xfffff",
        (24, true) => "must be from -0x800000 to 0x7fffff",
        _ => "is out of range",
    }
}

impl Decoder {
    fn cache(&mut self, layout: &Cache) {
        let bits = match *layout {
            Cache::Flags { glc, slc, dlc, scc } => {
                self.get(glc) | self.get(slc) << 1 | self.get(dlc) << 2 | self.get(scc) << 4
            }
            Cache::Hints { th, scope, nv } => self.get(th) | self.get(scope) << 3 | self.get(nv) << 5,
        };
        self.inst.mods.cache = CachePolicy::from_bits_retain(bits as u8);
    }

    fn has_result(&self) -> bool {
        let returns = !self.inst.opcode.is(Flags::ATOMIC) || self.inst.mods.cache.contains(CachePolicy::GLC);
        returns && !self.inst.mods.flags.contains(ModifierFlags::LDS)
    }

    /// Fills the slots that the one data field of SMEM and MUBUF stands for.
    fn data(&mut self, code: u32) -> decoder::Result {
        let slot = data_slot(self.info());
        if slot != Dst0 && self.info().operand(slot).exists() {
            self.set_operand(slot, code)?;
        }
        if self.has_result() { self.operand(Dst0, code) } else { Ok(()) }
    }

    fn vector_file(&self, accumulates: Field) -> u32 {
        if self.is_set(accumulates) { AGPR } else { VGPR }
    }

    pub(super) fn smem(&mut self) -> decoder::Result {
        let layout = Smem::of(self.family);
        self.opcode(Format::Smem, layout.opcode)?;
        self.cache(&layout.cache);
        self.operand(Src1, self.get(layout.base) * 2)?;
        if self.info().src[0].is_mandatory_literal() {
            (self.inst.src[0], self.inst.literal) = (Operand::Literal, self.get(layout.data));
        } else {
            self.data(self.get(layout.data))?;
        }
        if !self.uses(Src2) {
            return Ok(());
        }
        let (offset, soffset) = (self.get(layout.offset), self.get(layout.soffset));
        if layout.is_immediate != NO && !self.is_set(layout.is_immediate) {
            if self.family == Gfx7 && offset == LITERAL {
                self.inst.mods.imm = self.get(Field(32, 32)).wrapping_mul(4) as i32;
                return Ok(());
            }
            return self.operand(Src2, offset & 0x7f);
        }
        self.inst.mods.imm = match self.family {
            Gfx6 | Gfx7 => offset as i32 * 4,
            Gfx8 => offset as i32,
            _ => self.get_signed(layout.offset),
        };
        let has_soffset = self.is_set(layout.has_soffset);
        self.inst.mods.flags.set(ModifierFlags::ZERO_OFFSET, has_soffset && offset == 0);
        if has_soffset || layout.is_immediate == NO && soffset != null_code(self.target) {
            self.operand(Src2, soffset)?;
        }
        Ok(())
    }

    pub(super) fn ds(&mut self) -> decoder::Result {
        let layout = Ds::of(self.family);
        self.opcode(Format::Ds, layout.opcode)?;
        self.flag(layout.gds, ModifierFlags::GDS);
        self.inst.mods.imm = self.get(Ds::OFFSET) as i32;
        let is_sync = self.inst.opcode.is(Flags::GDS) && !self.uses(Dst0);
        Ds::OPERANDS.into_iter().try_for_each(|(field, slot)| {
            let file = if slot == Src0 && !is_sync { VGPR } else { self.vector_file(layout.accumulates) };
            self.operand(slot, file + self.get(field))
        })
    }

    pub(super) fn mubuf(&mut self) -> decoder::Result {
        let layout = Mubuf::of(self.family);
        self.opcode(Format::Mubuf, layout.opcode)?;
        self.cache(&layout.cache);
        for (field, (flag, _)) in layout.flags.into_iter().zip(Mubuf::FLAGS) {
            self.flag(field, flag);
        }
        self.inst.mods.imm = self.get(layout.offset) as i32;
        if self.inst.dwords(Src0, self.target) > 0 {
            self.operand(Src0, VGPR + self.get(layout.address))?;
        }
        self.data(self.vector_file(layout.accumulates) + self.get(layout.data))?;
        self.operand(Src2, self.get(layout.resource) * 4)?;
        self.operand(Src3, self.get(layout.soffset))
    }

    pub(super) fn flat(&mut self) -> decoder::Result {
        let layout = Flat::of(self.family);
        let format = *Flat::SEGMENTS.get(self.get(layout.segment) as usize).ok_or(DecodeError::Unknown)?;
        self.opcode(format, layout.opcode)?;
        self.cache(&layout.cache);
        self.flag(layout.lds, ModifierFlags::LDS);
        if self.family >= Gfx12 && self.is_set(Flat::SCALE_OFFSET) {
            self.inst.mods.cache |= CachePolicy::SCALE_OFFSET;
        }
        self.inst.mods.imm = self.get_signed(layout.offset);
        let base = self.get(layout.base);
        let has_address = match format {
            Format::Scratch if layout.has_address != NO => self.is_set(layout.has_address),
            Format::Scratch => base == layout.no_base,
            _ => true,
        };
        if base != layout.no_base && (base != Flat::NO_ADDRESS || layout.has_address != NO) {
            self.operand(Src2, base)?;
        }
        if has_address {
            self.operand(Src0, VGPR + self.get(layout.address))?;
        }
        let file = self.vector_file(layout.accumulates);
        self.operand(Src1, file + self.get(layout.data))?;
        if self.has_result() { self.operand(Dst0, file + self.get(layout.result)) } else { Ok(()) }
    }
}
