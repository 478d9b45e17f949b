//! What an instruction asks of its registers, by the table and by its own flags.

use wavelift_mc::{Accepts, Flags, Format, ValueType, op};
use wavelift_mir::{Class, Inst, InstFlags, Op};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Traits: u16 {
        const EARLY_CLOBBER = 1;
        const LOAD = 1 << 1;
        /// An atomic too.
        const STORE = 1 << 2;
        const MOVE = 1 << 3;
        /// It could be half of a VOPD pair.
        const MAY_PAIR = 1 << 4;
        /// A source has several dwords.
        const TUPLES = 1 << 5;
        /// It is no real instruction, clobbers early, or has an operand that is fixed or undefined.
        const IRREGULAR = 1 << 6;
        const DEAD_RESULTS = 1 << 7;
        /// It is shorter, or needs no move, if the result replaces `src[0]`, or `src[2]`.
        const LIKES_TIED_0 = 1 << 8;
        const LIKES_TIED_2 = 1 << 9;
        /// It is shorter if its last result, or `src[2]`, is in VCC.
        const LIKES_VCC_RESULT = 1 << 10;
        const LIKES_VCC_SOURCE = 1 << 11;
        const MATRIX = 1 << 12;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Demands {
    /// The source that must be in the registers of the first result.
    pub tied: Option<u8>,
    pub traits: Traits,
}

impl Demands {
    /// What can be told without a look at the operands.
    #[inline]
    pub fn of(inst: &Inst) -> Demands {
        let when = |condition: bool, traits| if condition { traits } else { Traits::empty() };
        let mut traits = when(inst.flags.contains(InstFlags::EARLY_CLOBBER), Traits::EARLY_CLOBBER | Traits::IRREGULAR);
        // The ends never fall, so one subtraction gives the lengths of all four sources.
        let [_, results, a, b, c, d] = inst.ends;
        let lens = u32::from_le_bytes([a, b, c, d]) - u32::from_le_bytes([results, a, b, c]);
        traits |= when(lens & 0xfefe_fefe != 0 && inst.op != Op::Copy, Traits::TUPLES);
        let Some(opcode) = inst.opcode() else {
            return Demands {
                tied: None,
                traits: traits | Traits::IRREGULAR | when(inst.op == Op::Copy, Traits::LIKES_TIED_0),
            };
        };
        let info = opcode.info();
        traits |= when(info.dual.is_some(), Traits::MAY_PAIR);
        traits |= match (info.format, opcode) {
            (Format::Sop1 | Format::Vop1, op::S_MOV_B32 | op::V_MOV_B32) => Traits::MOVE,
            (Format::Sop2, op::S_ADD_I32 | op::S_MUL_I32) => Traits::LIKES_TIED_0,
            (Format::Vopc, _) => Traits::LIKES_VCC_RESULT,
            (Format::Vop2, _) => {
                Traits::LIKES_VCC_RESULT | when(info.src[2].value == ValueType::Mask, Traits::LIKES_VCC_SOURCE)
            }
            (Format::Vop3, op::V_FMA_F32) => Traits::LIKES_TIED_2 | Traits::MAY_PAIR,
            (Format::Vop3, op::V_MAD_F32 | op::V_MAD_F16 | op::V_FMA_F16) => Traits::LIKES_TIED_2,
            (Format::Vop3p, _) => {
                when(info.flags.intersects(Flags::WMMA | Flags::MFMA), Traits::MATRIX | Traits::LIKES_TIED_2)
            }
            _ if info.flags.contains(Flags::LOAD) => Traits::LOAD,
            _ => when(info.flags.intersects(Flags::STORE | Flags::ATOMIC), Traits::STORE),
        };
        Demands { tied: inst.tied_source(), traits }
    }

    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The source that must or should be in the registers of the first result.
    #[inline]
    pub fn best_tied(self) -> Option<u8> {
        self.tied.or(self.is(Traits::LIKES_TIED_0).then_some(0)).or(self.is(Traits::LIKES_TIED_2).then_some(2))
    }
}

/// The class of registers for a source slot that is all undefined.
pub fn undefined_source_class(inst: &Inst, source: usize) -> Class {
    let takes_vector = inst.opcode().is_some_and(|opcode| opcode.info().src[source].accepts.contains(Accepts::VGPR));
    if takes_vector { Class::Vector } else { Class::Scalar }
}
