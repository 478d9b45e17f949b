//! What the hardware leaves to software: wait counters, and sequences of instructions that go wrong.

use super::{Feature, Target};
use crate::{Inst, Slot, ValueType};

bitflags::bitflags! {
    /// The sequences that a processor does not interlock, and its errata. An arrow reads "followed too soon by".
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Hazards: u32 {
        /// The wait states that all of gfx6 to gfx9 need.
        const GCN = 1;
        /// A write of an SGPR → a scalar load that reads it.
        const SCALAR_LOAD_SOURCE = 1 << 1;
        /// A store of more than 64 bits → a VALU write of its data.
        const WIDE_STORE = 1 << 2;
        /// The same, for longer and whatever the store's `soffset`.
        const SLOW_WIDE_STORE = 1 << 3;
        /// A VALU result that is not forwarded → its use by the next VALU.
        const NO_FORWARDING = 1 << 4;
        /// The wait states around MFMA and dot products.
        const MATRIX = 1 << 5;
        /// A fault replays a run of scalar memory instructions.
        const REPLAYS_SCALAR_RUNS = 1 << 6;
        /// The same for vector memory.
        const REPLAYS_VECTOR_RUNS = 1 << 7;
        /// A memory instruction reads a scalar register → the other ALU overwrites it.
        const LATE_SCALAR_READ = 1 << 8;
        /// LDS, a branch, then vector memory, or the reverse.
        const LDS_BRANCH_VMEM = 1 << 9;
        /// A branch goes wrong if its offset is 0x3f.
        const BRANCH_OFFSET = 1 << 10;
        /// `v_cmpx` → `v_permlane`.
        const CMPX_PERMLANE = 1 << 11;
        /// A float atomic → `s_denorm_mode`.
        const ATOMIC_DENORM_MODE = 1 << 12;
        /// A transcendental result → its use.
        const TRANSCENDENTAL_USE = 1 << 13;
        /// VALU results from before and after a change of EXEC → a VALU that reads both.
        const PARTIAL_FORWARDING = 1 << 14;
        /// A VALU reads a lane mask → a write of it.
        const MASK_WRITE = 1 << 15;
        /// A VALU has read an SGPR pair; then any write of it → a read.
        const SGPR_READ = 1 << 16;
        /// A WMMA result → the next WMMA's A or B.
        const WMMA_SOURCE = 1 << 17;
        /// A 64-bit shift reads the VGPR after its amount, if the amount is the last of eight.
        const SHIFT_AMOUNT = 1 << 18;
        /// `s_getpc_b64` does not extend the sign of the 48-bit address.
        const UNSIGNED_PC = 1 << 19;
        /// A store reads its data late, and counts on `expcnt` until it has.
        const LATE_STORE_DATA = 1 << 20;
        /// A FLAT access completes out of order with other vector memory.
        const UNORDERED_FLAT = 1 << 21;
        /// Two vector loads may write one VGPR out of order.
        const UNORDERED_LOAD_WRITES = 1 << 22;
        /// Nothing may be in flight at `s_barrier`.
        const BARRIER_DRAINS = 1 << 23;
        /// Nothing may be in flight at a store of system scope.
        const SYSTEM_STORE_DRAINS = 1 << 24;
        /// A VOPD pair may not wait for a source if the other half has one of the same parity in that slot.
        const PAIR_SOURCE_PARITY = 1 << 25;
        /// A DPP result → a VOPD pair that reads it.
        const PAIR_AFTER_DPP = 1 << 26;
        /// The wait states around `v_accvgpr_read` and `v_accvgpr_write`, where AGPRs are a file of their own.
        const AGPR_MOVES = 1 << 30;
        /// A VALU result, or a `v_cmpx` → `v_permlane16_swap` or `v_permlane32_swap`.
        const LANE_SWAP = 1 << 31;
    }
}

/// How memory accesses in flight are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterScheme {
    /// `s_waitcnt` has all counters. Stores count with loads, and scalar memory with LDS.
    Combined,
    /// The same, but stores have their own counter and `s_waitcnt_vscnt`.
    SeparateStores,
    /// Loads, stores, LDS and scalar memory each have a counter and an instruction.
    Split,
}

impl Target {
    /// The processor's hazards in this wave size and XNACK setting.
    pub fn hazards(&self) -> Hazards {
        use Hazards as H;
        let of_wave32 = H::PAIR_SOURCE_PARITY | H::PAIR_AFTER_DPP;
        let mut hazards =
            self.isa().hazards - if self.wave64 { of_wave32 } else { H::PARTIAL_FORWARDING | H::MASK_WRITE };
        if !self.xnack.may_be_on() {
            hazards -= H::REPLAYS_SCALAR_RUNS | H::REPLAYS_VECTOR_RUNS;
        }
        hazards
    }

    /// Which wait counters there are.
    pub fn counter_scheme(&self) -> CounterScheme {
        self.isa().counters
    }

    /// The passes that an MFMA makes through the matrix unit, from which its wait states follow.
    pub fn matrix_passes(&self, inst: &Inst) -> u8 {
        let info = inst.opcode.info();
        let (results, rows) = (info.dst[0].dwords, inst.opcode.matrix_rows());
        if info.dst[0].value == ValueType::F64 {
            return if results == 2 { 4 } else { 8 << u8::from(self.has_feature(Feature::LateMatrixResults)) };
        } else if rows == 4 {
            return 2;
        }
        let (passes, block_results) = if rows == 16 { (8, 4) } else { (16, 16) };
        let is_doubled = if inst.opcode.has_formats() {
            // Neither factor has 8-bit elements.
            [Slot::Src0, Slot::Src1].iter().all(|&factor| inst.dwords(factor, *self) < 8)
        } else {
            self.has_feature(Feature::Gfx940Insts) && results == block_results && info.src[0].dwords > 1
        };
        if is_doubled { passes / 2 } else { passes }
    }

    /// The same for the rules about its result, which on gfx950 comes one step later unless the factors are `f32` or `f64`.
    pub fn matrix_latency(&self, inst: &Inst) -> u8 {
        let name = inst.opcode.info().name();
        self.matrix_passes(inst)
            + u8::from(self.has_feature(Feature::LateMatrixResults) && !name.ends_with("f32") && !name.ends_with("f64"))
    }

    /// Whether an MFMA's accumulator and result cannot be in VGPRs.
    pub fn accumulates_only_in_agprs(&self) -> bool {
        self.has_agprs() && !self.has_unified_vgpr_file()
    }

    /// Whether two vector operations can issue together, as VOPD.
    pub fn has_dual_issue(&self) -> bool {
        self.has_feature(Feature::Vopd) && !self.wave64
    }

    /// The most instructions that one `s_clause` may cover.
    pub fn max_clause_length(&self) -> usize {
        self.isa().clause
    }
}
