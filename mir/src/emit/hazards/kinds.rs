//! The kinds of instruction that the rules of spacing name.

use wavelift_mc::{Accepts, Extension, Flags, Format, Inst, ModifierFlags, Modifiers, Opcode, ValueType, op};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Kind: u32 {
        const ANY = 1;
        const SALU = 1 << 1;
        /// Any vector ALU operation but an MFMA.
        const VALU = 1 << 2;
        const SMEM = 1 << 3;
        const VMEM = 1 << 4;
        const DS = 1 << 5;
        /// A VALU operation that writes a scalar register.
        const VALU_TO_SCALAR = 1 << 6;
        const SCALAR_BUFFER = 1 << 7;
        const WIDE_STORE = 1 << 8;
        /// `v_readlane`, `v_writelane` and `v_readfirstlane`.
        const LANE = 1 << 9;
        const DIV_FMAS = 1 << 10;
        const SETREG = 1 << 11;
        const GETREG = 1 << 12;
        const READS_M0 = 1 << 13;
        const TRANSCENDENTAL = 1 << 14;
        const DOT = 1 << 15;
        const MFMA = 1 << 16;
        const MFMA_F64 = 1 << 17;
        const DOUBLE = 1 << 18;
        const ATOMIC = 1 << 19;
        const DENORM_MODE = 1 << 20;
        const DPP = 1 << 21;
        /// Writes a part of a VGPR, by SDWA or `op_sel`.
        const PARTIAL = 1 << 22;
    }
}

impl Kind {
    #[inline]
    fn of_modifiers(mods: &Modifiers) -> Kind {
        const WHOLE_DWORD: u8 = 6;
        match mods.extension {
            // LLVM counts packed operations too, whose first `op_sel_hi` bit it keeps where it keeps the result's.
            Extension::None if mods.op_sel & 0b1000 != 0 || mods.op_sel_hi & 1 != 0 => Kind::PARTIAL,
            Extension::None if mods.flags.intersects(ModifierFlags::GDS | ModifierFlags::LDS) => Kind::READS_M0,
            Extension::None | Extension::Sdwa { dst_sel: WHOLE_DWORD, .. } => Kind::empty(),
            Extension::Sdwa { .. } => Kind::PARTIAL,
            Extension::Dpp { .. } | Extension::Dpp8 { .. } => Kind::DPP,
        }
    }

    #[cold]
    fn of(opcode: Opcode) -> Kind {
        let info = opcode.info();
        let is_mfma = opcode.is(Flags::MFMA);
        let is_valu = info.format.is_valu() && !is_mfma;
        let has_scalar_result = info.dst.iter().any(|result| result.accepts.contains(Accepts::SGPR));
        let kinds = [
            (Kind::SALU, info.format.is_salu()),
            (Kind::VALU, is_valu),
            (Kind::SMEM, info.format == Format::Smem),
            (Kind::VMEM, info.format.is_vmem()),
            (Kind::DS, info.format == Format::Ds),
            (Kind::VALU_TO_SCALAR, is_valu && (has_scalar_result || opcode.is(Flags::WRITES_EXEC))),
            (Kind::SCALAR_BUFFER, info.format == Format::Smem && info.src[1].dwords == 4),
            (Kind::WIDE_STORE, info.format.is_vmem() && info.src[1].dwords > 2),
            (Kind::LANE, matches!(opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::V_READFIRSTLANE_B32)),
            (Kind::DIV_FMAS, matches!(opcode, op::V_DIV_FMAS_F32 | op::V_DIV_FMAS_F64)),
            (Kind::SETREG, matches!(opcode, op::S_SETREG_B32 | op::S_SETREG_IMM32_B32)),
            (Kind::GETREG, opcode == op::S_GETREG_B32),
            (Kind::READS_M0, opcode.is(Flags::READS_M0)),
            (Kind::TRANSCENDENTAL, opcode.is(Flags::TRANSCENDENTAL)),
            (Kind::DOT, info.name.starts_with("v_dot")),
            (Kind::MFMA, is_mfma),
            (Kind::MFMA_F64, is_mfma && info.dst[0].value == ValueType::F64),
            (Kind::DOUBLE, is_valu && opcode.is(Flags::DOUBLE)),
            (Kind::ATOMIC, info.format.is_vmem() && opcode.is(Flags::ATOMIC)),
            (Kind::DENORM_MODE, opcode == op::S_DENORM_MODE),
            (Kind::PARTIAL, matches!(opcode, op::V_MAD_MIXHI_F16 | op::V_FMA_MIXHI_F16)),
        ];
        kinds.into_iter().filter(|kind| kind.1).fold(Kind::ANY, |all, kind| all | kind.0)
    }
}

#[derive(Debug, Default)]
pub(in crate::emit) struct Kinds {
    /// Empty for an operation that has not been met yet.
    of_opcode: Vec<Kind>,
    /// By place in the program.
    pub(super) of_inst: Vec<Kind>,
}

impl Kinds {
    /// Finds the kind of each instruction, and returns them all together.
    pub(super) fn find(&mut self, insts: &[Inst]) -> Kind {
        self.of_opcode.resize(Opcode::COUNT, Kind::empty());
        self.of_inst.clear();
        let mut all = Kind::empty();
        self.of_inst.extend(insts.iter().map(|inst| {
            let known = &mut self.of_opcode[inst.opcode.index()];
            if known.is_empty() {
                *known = Kind::of(inst.opcode);
            }
            let kind = *known | Kind::of_modifiers(&inst.mods);
            all |= kind;
            kind
        }));
        all
    }
}
