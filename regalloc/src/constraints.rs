//! An instruction's register constraints and preferences, from the instruction table and from its own flags.

use wavelift_mc::{Accepts, Flags, Format, Opcode, ValueType, by_opcode, op};
use wavelift_mir::{Class, Inst, InstFlags};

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
        /// It is a pseudo-instruction, or has an operand that is fixed or undefined.
        const IRREGULAR = 1 << 6;
        const DEAD_RESULTS = 1 << 7;
        /// It is shorter, or needs no move, if the result replaces `src[0]`, or `src[2]`.
        const PREFERS_TIED_0 = 1 << 8;
        const PREFERS_TIED_2 = 1 << 9;
        /// It is shorter if its last result, or `src[2]`, is in VCC.
        const PREFERS_VCC_RESULT = 1 << 10;
        const PREFERS_VCC_SOURCE = 1 << 11;
        const MATRIX = 1 << 12;
        /// Some of its forms have a tied source.
        const MAY_TIE = 1 << 13;
        /// Its only unused result is the carry, which the short encoding puts in VCC.
        const UNUSED_CARRY = 1 << 14;
        /// Its second result is tied too: see [`Inst::swaps_lanes`].
        const SWAP = 1 << 15;
    }
}

static TRAITS: [Traits; Opcode::COUNT] = by_opcode!(|opcode| Traits::find(opcode));

impl Traits {
    /// What can be told without a look at the operands.
    pub fn of(inst: &Inst) -> Traits {
        let traits = inst.opcode().map_or(Traits::IRREGULAR, |opcode| TRAITS[opcode.index()]);
        traits | Traits::EARLY_CLOBBER.when(inst.flags.contains(InstFlags::EARLY_CLOBBER))
    }

    const fn when(self, condition: bool) -> Traits {
        if condition { self } else { Traits::empty() }
    }

    const fn find(opcode: Opcode) -> Traits {
        let info = opcode.info();
        let of_format = match (info.format, opcode) {
            (Format::Sop1, op::S_MOV_B32) => Traits::MOVE,
            (Format::Vop1, op::V_MOV_B32) => Traits::MOVE.union(Traits::MAY_TIE),
            _ if opcode.swaps_lanes() => Traits::SWAP.union(Traits::MAY_TIE).union(Traits::EARLY_CLOBBER),
            (Format::Sop2, op::S_ADD_I32 | op::S_MUL_I32) => Traits::PREFERS_TIED_0,
            (Format::Vopc, _) => Traits::PREFERS_VCC_RESULT,
            (Format::Vop2, _) => Traits::PREFERS_VCC_RESULT
                .union(Traits::PREFERS_VCC_SOURCE.when(matches!(info.src[2].value, ValueType::Mask))),
            (Format::Vop3, op::V_FMA_F32) => Traits::PREFERS_TIED_2.union(Traits::MAY_PAIR),
            (Format::Vop3, op::V_MAD_F32 | op::V_MAD_F16 | op::V_FMA_F16) => Traits::PREFERS_TIED_2,
            (Format::Vop3p, _) => Traits::MATRIX
                .union(Traits::PREFERS_TIED_2)
                .union(Traits::MAY_TIE)
                .when(opcode.is(Flags::WMMA.union(Flags::MFMA))),
            _ if opcode.is(Flags::LOAD) => Traits::LOAD,
            _ => Traits::STORE.when(opcode.is(Flags::STORE.union(Flags::ATOMIC))),
        };
        of_format.union(Traits::MAY_PAIR.when(info.dual.is_some())).union(Traits::MAY_TIE.when(info.tied.is_some()))
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(4))]
pub struct Constraints {
    /// The source that must be in the registers of the first result.
    pub tied: Option<u8>,
    pub traits: Traits,
}

impl Constraints {
    /// Whether it has any of `traits`.
    pub fn is(self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The source that must be in the registers of a result.
    pub fn tied_to(self, result: usize) -> Option<u8> {
        if result == 0 { self.tied } else { self.is(Traits::SWAP).then_some(0) }
    }

    /// The source that must or should be in the registers of the first result.
    pub fn best_tied(self) -> Option<u8> {
        self.tied.or(self.is(Traits::PREFERS_TIED_0).then_some(0)).or(self.is(Traits::PREFERS_TIED_2).then_some(2))
    }
}

/// The class of registers for a source slot that is all undefined.
pub fn undefined_source_class(inst: &Inst, source: usize) -> Class {
    let takes_vector = inst.opcode().is_some_and(|opcode| opcode.info().src[source].accepts.contains(Accepts::VGPR));
    if takes_vector { Class::Vector } else { Class::Scalar }
}
