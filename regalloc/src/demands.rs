//! What an instruction asks of its registers, by the table and by its own flags.

use wavelift_mc::{Accepts, Flags, Format, ValueType, op};
use wavelift_mir::{Class, Function, Inst, InstFlags, Op, Operand, VReg};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    None,
    Load,
    /// An atomic too.
    Store,
}

/// Slots are given by their numbers among the sources or among the results.
#[derive(Clone, Copy, Default)]
pub struct Demands {
    /// The source that must be in the registers of the first result.
    pub tied: Option<u8>,
    /// The source that allows a shorter encoding if it is.
    pub likes_tied: Option<u8>,
    /// The lane masks that allow a shorter encoding if they are in VCC.
    pub vcc_source: Option<u8>,
    pub vcc_result: Option<u8>,
    pub early_clobber: bool,
    /// Whether it could be half of a VOPD pair.
    pub may_pair: bool,
    pub access: Access,
}

impl Demands {
    #[inline]
    pub fn of(inst: &Inst) -> Demands {
        let mut demands =
            Demands { early_clobber: inst.flags.contains(InstFlags::EARLY_CLOBBER), ..Demands::default() };
        let Some(opcode) = inst.opcode() else {
            demands.likes_tied = (inst.op == Op::Copy).then_some(0);
            return demands;
        };
        let info = opcode.info();
        demands.tied = inst.tied_source();
        demands.may_pair = info.dual.is_some() || opcode == op::V_FMA_F32;
        match info.format {
            Format::Vopc => demands.vcc_result = Some(0),
            Format::Vop2 => {
                demands.vcc_source = (info.src[2].value == ValueType::Mask).then_some(2);
                demands.vcc_result = Some(1);
            }
            Format::Vop3 if matches!(opcode, op::V_MAD_F32 | op::V_FMA_F32 | op::V_MAD_F16 | op::V_FMA_F16) => {
                demands.likes_tied = Some(2);
            }
            Format::Vop3p if info.flags.intersects(Flags::WMMA | Flags::MFMA) => demands.likes_tied = Some(2),
            Format::Sop2 if matches!(opcode, op::S_ADD_I32 | op::S_MUL_I32) => demands.likes_tied = Some(0),
            _ if info.flags.contains(Flags::LOAD) => demands.access = Access::Load,
            _ if info.flags.intersects(Flags::STORE | Flags::ATOMIC) => demands.access = Access::Store,
            _ => {}
        }
        demands
    }
}

/// The value that an instruction sets to a constant, and its bits.
#[inline]
pub fn constant_of(function: &Function, inst: &Inst) -> Option<(VReg, u32)> {
    if !matches!(inst.op, Op::Real(op::S_MOV_B32 | op::V_MOV_B32)) || inst.mods != Default::default() {
        return None;
    }
    match (&function[inst.dst(0)], &function[inst.src(0)]) {
        ([result], &[Operand::Imm(bits)]) => Some((result.vreg()?, bits)),
        _ => None,
    }
}

/// The class of registers for a source slot that is all undefined.
pub fn undefined_source_class(inst: &Inst, source: usize) -> Class {
    let takes_vector = inst.opcode().is_some_and(|opcode| opcode.info().src[source].accepts.contains(Accepts::VGPR));
    if takes_vector { Class::Vector } else { Class::Scalar }
}
