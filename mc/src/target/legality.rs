//! Which operations and memory accesses a processor can do in one instruction.

use super::Feature::*;
use super::Target;
use crate::codec::DppControl;
use crate::op;

/// The way that an access reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names of the address spaces")]
pub enum Memory {
    Global,
    Constant,
    Local,
    Private,
    Flat,
}

/// The accesses that one instruction can make to a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessLimits {
    /// The widest, in dwords.
    pub dwords: u32,
    /// Low address bits are honoured, so an access may be less aligned than its size or a dword.
    pub unaligned: bool,
    /// An access of several dwords must be aligned to its size all the same.
    pub natural: bool,
    /// There are accesses of 96 bits.
    pub three_dwords: bool,
}

impl AccessLimits {
    /// The bytes that the widest access can take out of `bytes` at an address that is a multiple of `align`.
    pub fn widest(self, bytes: u32, align: u32) -> u32 {
        let is_possible = |&size: &u32| {
            let needed = match size {
                8.. if self.natural => size.next_power_of_two(),
                // Only scalar loads are wider than this, and they ignore the low address bits.
                ..=16 if self.unaligned => 1,
                _ => size.min(4),
            };
            size <= bytes.min(4 * self.dwords) && align >= needed && (size != 12 || self.three_dwords)
        };
        [64, 32, 16, 12, 8, 4, 2].into_iter().find(is_possible).unwrap_or(1)
    }
}

impl Target {
    /// The table by which loads and stores are split.
    pub fn access_limits(&self, memory: Memory) -> AccessLimits {
        let has = |feature| self.has_feature(feature);
        let (dwords, unaligned, natural) = match memory {
            Memory::Global => (4, has(UnalignedBufferAccess), false),
            Memory::Constant => (16, has(UnalignedBufferAccess), false),
            // Less aligned LDS accesses are slow or wrong, and the two-address forms serve them better.
            Memory::Local => (if has(EnableDs128) { 4 } else { 2 }, has(UnalignedDsAccess), true),
            Memory::Private => (4, has(UnalignedScratchAccess), has(SwizzleElements)),
            // It may reach LDS, and is then held to the alignment that LDS needs.
            Memory::Flat => (4, has(UnalignedDsAccess), !has(UnalignedDsAccess) || has(LdsMisalignedBug)),
        };
        AccessLimits { dwords, unaligned, natural, three_dwords: has(CiInsts) }
    }

    /// Whether `v_perm_b32` exists.
    pub fn has_byte_permute(&self) -> bool {
        self.has(op::V_PERM_B32)
    }

    /// Whether the clamp bit saturates 32-bit additions and subtractions.
    pub fn has_saturating_add(&self, signed: bool) -> bool {
        self.has_feature(if signed { Gfx9Insts } else { IntClampInsts })
    }

    /// Whether `f64` has rounding instructions, and a `v_fract_f64` that stays below 1.
    pub fn has_f64_rounding(&self) -> bool {
        self.has(op::V_FLOOR_F64)
    }

    /// Whether `f64` arithmetic is as quick as `f32`. On most processors it takes 16 or 32 times as long.
    pub fn has_fast_f64(&self) -> bool {
        self.has(op::V_FMAC_F64)
    }

    /// Whether an instruction can read a byte or a half of a register through SDWA.
    pub fn has_sdwa(&self) -> bool {
        (crate::Family::Gfx8..crate::Family::Gfx11).contains(&self.family())
    }

    /// Whether SDWA can also read SGPRs and inline constants, and compare into any SGPR.
    pub fn has_scalar_sdwa(&self) -> bool {
        self.has_sdwa() && self.has_feature(Gfx9Insts)
    }

    /// Whether an atomic addition of `f32` in global memory keeps denormals.
    pub fn atomic_f32_add_keeps_denormals(&self) -> bool {
        self.has_feature(MemoryAtomicFaddF32DenormalSupport)
    }

    /// Whether the atomic subtraction that stops at zero works only in the form that returns the old value.
    pub fn clamped_atomic_must_return(&self) -> bool {
        !self.has(op::FLAT_ATOMIC_CSUB)
    }

    /// Whether each lane can load so many bytes straight into LDS.
    pub fn has_lds_load(&self, bytes: u8) -> bool {
        self.has_feature(VmemToLdsLoadInsts) && (bytes <= 4 || self.has(op::GLOBAL_LOAD_LDS_DWORDX4))
    }

    /// Whether `ds_permute_b32` and `ds_bpermute_b32` exist.
    pub fn has_lane_permute(&self) -> bool {
        self.has(op::DS_BPERMUTE_B32)
    }

    /// Whether DPP exists and has this pattern.
    pub fn has_dpp_control(&self, control: u16) -> bool {
        self.has_feature(Gfx8Insts) && control < 0x100 || DppControl::find(control, *self).is_some()
    }

    /// Whether DPP can permute each eight lanes freely.
    pub fn has_dpp8(&self) -> bool {
        self.family() >= crate::Family::Gfx10_1
    }

    /// Whether `ds_bpermute_b32` exists and reaches every lane of the wave.
    pub fn permutes_whole_wave(&self) -> bool {
        let has_halves =
            self.wave_size() == 64 && (crate::Family::Gfx10_1..crate::Family::Gfx12).contains(&self.family());
        self.has_lane_permute() && !has_halves
    }

    /// Whether `v_permlane16_b32` and `v_permlanex16_b32` exist.
    pub fn has_permlane16(&self) -> bool {
        self.has(op::V_PERMLANE16_B32)
    }

    /// Whether `v_permlane64_b32` exists.
    pub fn has_permlane64(&self) -> bool {
        self.has(op::V_PERMLANE64_B32)
    }
}
