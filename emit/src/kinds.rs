//! What the passes ask about an instruction, a bit for each question.

use wavelift_mc::{Accepts, Extension, Flags, Format, ModifierFlags, Modifiers, Opcode, ValueType, by_opcode, op};

use crate::operands::is_swap;
use crate::shrink::accumulating;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Kind: u64 {
        const ANY = 1;
        const SALU = 1 << 1;
        /// Any vector ALU operation but an MFMA.
        const VALU = 1 << 2;
        const MFMA = 1 << 3;
        const SMEM = 1 << 4;
        const VMEM = 1 << 5;
        const DS = 1 << 6;
        const VECTOR_ALU = Kind::VALU.bits() | Kind::MFMA.bits();
        const ALU = Kind::SALU.bits() | Kind::VECTOR_ALU.bits();

        /// Arithmetic that does nothing but write its results.
        const PURE = 1 << 7;
        const READS_SCC = 1 << 8;
        const WRITES_SCC = 1 << 9;
        /// Depends on EXEC without naming it.
        const READS_EXEC = 1 << 10;
        /// Changes EXEC without naming it.
        const WRITES_EXEC = 1 << 11;
        const LOAD = 1 << 12;
        /// A FLAT access whose address may be in LDS.
        const MAY_REACH_LDS = 1 << 13;
        /// Stands for a fence until waits are inserted. Its immediate is a [`Drain`](wavelift_mir::Drain), and in the
        /// second byte the marks that it leaves.
        const DRAIN = 1 << 14;
        /// Could be half of a VOPD pair, and is not yet.
        const PAIRABLE = 1 << 15;
        /// Is not encoded alone: a half of a pair, a relocation, an erratum to avoid, or operands that no slot lists.
        const SPECIAL = 1 << 16;
        /// An addition whose literal is a distance to a symbol. Its immediate counts the program's references.
        const REFERENCE = 1 << 17;
        /// Starts or ends a hazard with the very next VALU operation.
        const ADJACENT = 1 << 18;

        /// Its registers alone do not tell which encoding it needs, or it has a shorter twin.
        const IRREGULAR = 1 << 19;
        /// A comparison, whose short encoding has its result in VCC.
        const COMPARES = 1 << 20;
        const TAKES_MASK = 1 << 21;
        /// Loads into LDS, as [`InstFlags`](wavelift_mir::InstFlags) tells them apart.
        const TO_LDS = 1 << 41;
        const ASYNC = 1 << 42;
        /// A call or a return: code of another function runs next.
        const CALL = 1 << 50;

        // The rest serve the table of wait states in `hazards/spacing.rs`.
        /// A VALU operation that writes a scalar register.
        const VALU_TO_SCALAR = 1 << 22;
        const SCALAR_BUFFER = 1 << 23;
        const WIDE_STORE = 1 << 24;
        /// `v_readlane`, `v_writelane` and `v_readfirstlane`.
        const LANE = 1 << 25;
        const DIV_FMAS = 1 << 26;
        const SETREG = 1 << 27;
        const GETREG = 1 << 28;
        const READS_M0 = 1 << 29;
        const TRANSCENDENTAL = 1 << 30;
        const DOT = 1 << 31;
        const MFMA_F64 = 1 << 32;
        const DOUBLE = 1 << 33;
        const ATOMIC = 1 << 34;
        const DENORM_MODE = 1 << 35;
        const DPP = 1 << 36;
        /// Writes a part of a VGPR, by SDWA or `op_sel`.
        const PARTIAL = 1 << 37;
        const AGPR_READ = 1 << 38;
        const AGPR_WRITE = 1 << 39;
        const LANE_SWAP = 1 << 40;
    }
}

// Each kind has a bit of its own, but for the two unions.
const _: () = assert!(Kind::all().bits().count_ones() as usize + 2 == <Kind as bitflags::Flags>::FLAGS.len());

static KINDS: [Kind; Opcode::COUNT] = by_opcode!(|opcode| Kind::find(opcode));

impl Kind {
    pub fn of(opcode: Opcode) -> Kind {
        KINDS[opcode.index()]
    }

    /// The kind of the same operation with modifiers.
    pub fn modified(self, mods: &Modifiers) -> Kind {
        const WHOLE_DWORD: u8 = 6;
        let added = match mods.extension {
            // A conversion that fills one byte numbers it with two bits of `op_sel`.
            // LLVM counts packed operations too, whose first `op_sel_hi` bit it keeps where it keeps the result's.
            Extension::None if mods.op_sel & 0b1100 != 0 || mods.op_sel_hi & 1 != 0 => Kind::PARTIAL,
            Extension::None if mods.flags.intersects(ModifierFlags::GDS | ModifierFlags::LDS) => Kind::READS_M0,
            Extension::None => Kind::empty(),
            Extension::Sdwa { dst_sel: WHOLE_DWORD, .. } => Kind::SPECIAL,
            Extension::Sdwa { .. } => Kind::PARTIAL | Kind::SPECIAL,
            Extension::Dpp { .. } | Extension::Dpp8 { .. } => Kind::DPP | Kind::SPECIAL,
        };
        (self - Kind::PAIRABLE) | added
    }

    const fn with(self, kind: Kind, condition: bool) -> Kind {
        if condition { self.union(kind) } else { self }
    }

    const fn find(opcode: Opcode) -> Kind {
        let info = opcode.info();
        let (is_salu, is_smem, is_vmem) =
            (info.format.is_salu(), matches!(info.format, Format::Smem), info.format.is_vmem());
        let is_mfma = opcode.is(Flags::MFMA);
        let is_valu = info.format.is_valu() && !is_mfma;
        let has_scalar_result = info.dst[0].accepts.union(info.dst[1].accepts).contains(Accepts::SGPR);
        let is_wide_shift = matches!(opcode, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64);
        let has_halves = info.dst[0].value.is_16_bit() || info.src[0].value.is_16_bit();
        Kind::ANY
            .with(Kind::CALL.union(Kind::READS_EXEC), matches!(opcode, op::S_SWAPPC_B64 | op::S_SETPC_B64))
            .with(Kind::SALU, is_salu)
            .with(Kind::VALU, is_valu)
            .with(Kind::MFMA, is_mfma)
            .with(Kind::SMEM, is_smem)
            .with(Kind::VMEM, is_vmem)
            .with(Kind::DS, matches!(info.format, Format::Ds))
            .with(Kind::PURE, (is_salu || info.format.is_valu()) && !opcode.is(Flags::SIDE_EFFECT.union(Flags::BRANCH)))
            .with(Kind::READS_SCC, opcode.is(Flags::READS_SCC))
            .with(Kind::WRITES_SCC, opcode.is(Flags::WRITES_SCC))
            .with(Kind::READS_EXEC, !(is_salu || is_smem) || opcode.is(Flags::READS_EXEC))
            .with(Kind::WRITES_EXEC, opcode.is(Flags::WRITES_EXEC))
            .with(Kind::LOAD, opcode.is(Flags::LOAD))
            .with(Kind::MAY_REACH_LDS, matches!(info.format, Format::Flat))
            .with(Kind::PAIRABLE, info.dual.is_some())
            .with(Kind::SPECIAL, is_wide_shift || is_swap(opcode) || matches!(opcode, op::S_GETPC_B64))
            .with(
                Kind::IRREGULAR,
                is_valu && (has_halves || info.src[1].is_mandatory_literal() || accumulating(opcode).is_some()),
            )
            .with(Kind::COMPARES, matches!(info.format, Format::Vopc))
            .with(Kind::TAKES_MASK, matches!(info.src[2].value, ValueType::Mask))
            .with(Kind::ADJACENT, is_valu && opcode.is(Flags::WMMA.union(Flags::CROSS_LANE)))
            .with(Kind::VALU_TO_SCALAR, is_valu && (has_scalar_result || opcode.is(Flags::WRITES_EXEC)))
            .with(Kind::SCALAR_BUFFER, is_smem && info.src[1].dwords == 4)
            .with(Kind::WIDE_STORE, is_vmem && info.src[1].dwords > 2)
            .with(Kind::LANE, matches!(opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::V_READFIRSTLANE_B32))
            .with(Kind::DIV_FMAS, matches!(opcode, op::V_DIV_FMAS_F32 | op::V_DIV_FMAS_F64))
            .with(Kind::SETREG, matches!(opcode, op::S_SETREG_B32 | op::S_SETREG_IMM32_B32))
            .with(Kind::GETREG, matches!(opcode, op::S_GETREG_B32))
            .with(Kind::READS_M0, opcode.is(Flags::READS_M0))
            .with(Kind::TRANSCENDENTAL, opcode.is(Flags::TRANSCENDENTAL))
            .with(Kind::DOT, matches!(info.name().as_bytes(), [b'v', b'_', b'd', b'o', b't', ..]))
            .with(Kind::MFMA_F64, is_mfma && matches!(info.dst[0].value, ValueType::F64))
            .with(Kind::DOUBLE, is_valu && opcode.is(Flags::DOUBLE))
            .with(Kind::ATOMIC, is_vmem && opcode.is(Flags::ATOMIC))
            .with(Kind::DENORM_MODE, matches!(opcode, op::S_DENORM_MODE))
            .with(Kind::PARTIAL, matches!(opcode, op::V_MAD_MIXHI_F16 | op::V_FMA_MIXHI_F16))
            .with(Kind::PARTIAL, info.tied.is_some() && converts_to_fp4(info.name().as_bytes()))
            .with(Kind::AGPR_READ, matches!(opcode, op::V_ACCVGPR_READ_B32))
            .with(Kind::AGPR_WRITE, matches!(opcode, op::V_ACCVGPR_WRITE_B32))
            .with(Kind::LANE_SWAP, opcode.swaps_lanes())
    }
}

/// Whether a name ends in `4_` and the type of a source, as in `v_cvt_scalef32_pk_fp4_bf16`.
const fn converts_to_fp4(name: &[u8]) -> bool {
    matches!(name, [.., b'4', b'_', b'f', _, _] | [.., b'4', b'_', b'b', b'f', _, _])
}
