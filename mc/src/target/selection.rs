//! What instruction selection asks of a target: operand rules, address ranges and the memory model.

use std::ops::RangeInclusive;

use super::{Feature, Target};
use crate::{CachePolicy, Opcode, op};

/// The work-items that must see an access, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names of the memory scopes")]
pub enum Coherence {
    Wave,
    WorkGroup,
    Device,
    System,
}

/// What a memory instruction does, as far as its cache policy is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It does both as one step.
    Atomic {
        /// Whether it gives the old value.
        returns: bool,
    },
}

/// A hierarchy of caches, with the policy bits and instructions that control it. Each is named after its first GPU.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caches {
    Gfx6,
    Gfx9,
    Gfx90a,
    Gfx942,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// An instruction that writes a cache back or invalidates it.
pub type CacheControl = (Opcode, CachePolicy);

const NONE: CachePolicy = CachePolicy::empty();
const GLC: CachePolicy = CachePolicy::GLC;
const SLC: CachePolicy = CachePolicy::SLC;
const DLC: CachePolicy = CachePolicy::DLC;
const SC1: CachePolicy = CachePolicy::SC1;

// By `Coherence`. A work-group of gfx12 spans two compute units.
const GFX942_SCOPES: [CachePolicy; 4] = [NONE, CachePolicy::SC0, SC1, CachePolicy::SC0.union(SC1)];
const GFX12_SCOPES: [CachePolicy; 4] = [NONE, CachePolicy::SCOPE_SE, CachePolicy::SCOPE_DEV, CachePolicy::SCOPE_SYS];

impl Target {
    /// How many different SGPRs and literals a VALU instruction may read.
    pub fn scalar_source_limit(&self, opcode: Opcode) -> u32 {
        let is_wide_shift = matches!(opcode, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64);
        if self.has_feature(Feature::Gfx10Insts) && !is_wide_shift { 2 } else { 1 }
    }

    /// The last word of a resource for unformatted global memory: a data format that is not 0, which would turn accesses off.
    ///
    /// The memory type and the ATC bit are 0, as in ROCr's own resource. ROCr sets ATC only for an APU that the driver
    /// runs through the IOMMU, which Linux has not done since 6.5.
    pub fn global_resource_format(&self) -> u32 {
        0xf000
    }

    /// The last word of a resource whose range check compares each offset with a size in bytes. Its channels are in
    /// order and its format is `32_FLOAT`. From gfx10 on, `OOB_SELECT` is 3 and `RESOURCE_LEVEL` 1, as LLVM has them.
    pub fn raw_buffer_format(&self) -> u32 {
        if self.has_feature(Feature::Gfx10Insts) { 0x3101_6fac } else { 0x2_7fac }
    }

    /// Whether the `soffset` of a MUBUF instruction may be a constant.
    pub fn allows_constant_soffset(&self) -> bool {
        !self.has_feature(Feature::RestrictedSoffset)
    }

    /// The immediate offsets, in bytes, that selection gives a scalar load.
    pub fn scalar_load_offsets(&self) -> RangeInclusive<i64> {
        0..=self.isa().smem_offset.into()
    }

    /// The same for a MUBUF instruction.
    pub fn buffer_offsets(&self) -> RangeInclusive<i64> {
        0..=self.isa().buffer_offset.into()
    }

    /// The same for a global or scratch instruction.
    pub fn global_offsets(&self) -> RangeInclusive<i64> {
        let last = i64::from(self.isa().global_offset);
        if last == 0 { 0..=0 } else { -last - 1..=last }
    }

    /// The same for a FLAT instruction.
    pub fn flat_offsets(&self) -> RangeInclusive<i64> {
        if self.has_feature(Feature::FlatSegmentOffsetBug) { 0..=0 } else { 0..=self.isa().global_offset.into() }
    }

    /// Whether all the waves of a work-group share one first-level cache, which keeps their accesses in order.
    pub fn group_shares_cache(&self) -> bool {
        matches!(self.isa().caches, Caches::Gfx6 | Caches::Gfx9 | Caches::Gfx90a | Caches::Gfx942)
    }

    /// The policy of an atomic access to global memory.
    pub fn atomic_policy(&self, transfer: Transfer, coherence: Coherence) -> CachePolicy {
        let is_gfx10 = self.isa().caches == Caches::Gfx10;
        let returning = if transfer == (Transfer::Atomic { returns: true }) { GLC } else { NONE };
        match (transfer, coherence) {
            _ if self.isa().caches == Caches::Gfx12 => returning | GFX12_SCOPES[coherence as usize],
            (Transfer::Atomic { .. }, Coherence::System) if self.isa().caches == Caches::Gfx942 => returning | SC1,
            (Transfer::Atomic { .. }, _) => returning,
            _ if self.isa().caches == Caches::Gfx942 => GFX942_SCOPES[coherence as usize],
            (Transfer::Load, Coherence::WorkGroup) if !self.group_shares_cache() => GLC,
            (Transfer::Load, Coherence::Device | Coherence::System) if is_gfx10 => GLC | DLC,
            (Transfer::Load, Coherence::Device | Coherence::System) => GLC,
            _ => NONE,
        }
    }

    /// The bits that a buffer operation may ask for.
    pub fn buffer_policy_bits(&self, transfer: Transfer) -> CachePolicy {
        let first_level = if matches!(transfer, Transfer::Atomic { .. }) { NONE } else { GLC };
        let others = match self.isa().caches {
            Caches::Gfx12 => DLC | CachePolicy::SCOPE,
            Caches::Gfx942 => SC1,
            Caches::Gfx11 => DLC,
            Caches::Gfx10 if transfer == Transfer::Load => DLC,
            _ => NONE,
        };
        first_level | SLC | others
    }

    /// The policy of a volatile load or store, which must reach memory.
    pub fn volatile_policy(&self, transfer: Transfer) -> CachePolicy {
        let last_level = if self.isa().caches == Caches::Gfx11 { DLC } else { NONE };
        self.atomic_policy(transfer, Coherence::System) | last_level
    }

    /// The policy of a load or store whose data will not be used again.
    pub fn nontemporal_policy(&self, transfer: Transfer) -> CachePolicy {
        let last_level = if self.isa().caches == Caches::Gfx11 { DLC } else { NONE };
        let first_level = if transfer == Transfer::Load && !self.group_shares_cache() { NONE } else { GLC };
        match self.isa().caches {
            Caches::Gfx942 => CachePolicy::NT,
            // Temporal hint 1.
            Caches::Gfx12 => CachePolicy::from_bits_retain(1),
            _ => first_level | SLC | last_level,
        }
    }

    /// What a release must write back before it waits.
    pub fn release_write_back(&self, coherence: Coherence) -> Option<CacheControl> {
        match (self.isa().caches, coherence) {
            (Caches::Gfx90a, Coherence::System) => Some((op::BUFFER_WBL2, NONE)),
            (Caches::Gfx942, Coherence::Device | Coherence::System) => {
                Some((op::BUFFER_WBL2, GFX942_SCOPES[coherence as usize]))
            }
            (Caches::Gfx12, Coherence::System) => Some((op::GLOBAL_WB, CachePolicy::SCOPE_SYS)),
            _ => None,
        }
    }

    /// What an acquire must invalidate after it waits.
    pub fn acquire_invalidations(&self, coherence: Coherence) -> impl Iterator<Item = CacheControl> + use<> {
        let (opcodes, policy): (&[Opcode], _) = match (self.isa().caches, coherence) {
            (_, Coherence::Wave) => (&[], NONE),
            (_, Coherence::WorkGroup) if self.group_shares_cache() => (&[], NONE),
            // The `_vol` form drops only volatile lines, and a load through a resource of memory type 0 makes none.
            (Caches::Gfx6, _) => (&[op::BUFFER_WBINVL1], NONE),
            (Caches::Gfx90a, Coherence::System) => (&[op::BUFFER_INVL2, op::BUFFER_WBINVL1_VOL], NONE),
            (Caches::Gfx942, _) => (&[op::BUFFER_INV], GFX942_SCOPES[coherence as usize]),
            (Caches::Gfx12, _) => (&[op::GLOBAL_INV], GFX12_SCOPES[coherence as usize]),
            _ if self.group_shares_cache() => (&[op::BUFFER_WBINVL1_VOL], NONE),
            (_, Coherence::WorkGroup) => (&[op::BUFFER_GL0_INV], NONE),
            _ => (&[op::BUFFER_GL1_INV, op::BUFFER_GL0_INV], NONE),
        };
        opcodes.iter().map(move |&opcode| (opcode, policy))
    }
}
