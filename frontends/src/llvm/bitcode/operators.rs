//! The numbers of operators and their flags, which instructions and constant expressions share.

use wavelift_ir::{Flags, FloatCond, IntCond, Op};

use super::Parser;
use crate::llvm::records::{Instruction, Opcode};
use crate::llvm::types::Ty;
use crate::llvm::{Result, unsupported};

/// The flags that the bits of a field stand for, from the lowest.
fn flags_of(field: u64, meanings: &[Flags]) -> Flags {
    let set = meanings.iter().enumerate().filter(|(bit, _)| field >> bit & 1 == 1);
    set.fold(Flags::empty(), |all, (_, &flag)| all | flag)
}

pub fn fast_math(field: u64) -> Flags {
    const MEANINGS: [Flags; 7] = [
        Flags::NO_NANS,
        Flags::NO_INFS,
        Flags::NO_SIGNED_ZEROS,
        Flags::RECIPROCAL,
        Flags::CONTRACT,
        Flags::APPROXIMATE,
        Flags::REASSOCIATE,
    ];
    // The lowest bit is an old spelling of all the others.
    flags_of(if field & 1 == 1 { u64::MAX } else { field >> 1 }, &MEANINGS)
}

fn wrapping(field: u64) -> Flags {
    flags_of(field, &[Flags::NUW, Flags::NSW])
}

/// Sets the opcode and flags of a `getelementptr`.
pub fn element_pointer(inst: &mut Instruction, flags: u64) {
    inst.flags = flags_of(flags, &[Flags::NSW, Flags::empty(), Flags::NUW]);
    inst.opcode = Opcode::GetElementPtr { nusw: flags & 0b11 == 0b10 };
}

impl Parser<'_> {
    #[inline(always)]
    pub fn binary(&self, inst: &mut Instruction, ty: Ty, operator: u64, flags: u64) -> Result<()> {
        use Op::*;
        const INTEGER: [Op; 13] = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
        let is_float = ty.lanes().is_some_and(|(scalar, _)| wavelift_ir::Type::of(scalar).is_float());
        let (op, flags) = match (INTEGER.get(operator as usize), is_float) {
            (Some(Add), true) => (FAdd, fast_math(flags)),
            (Some(Sub), true) => (FSub, fast_math(flags)),
            (Some(Mul), true) => (FMul, fast_math(flags)),
            (Some(SDiv), true) => (FDiv, fast_math(flags)),
            (Some(SRem), true) => (FRem, fast_math(flags)),
            (Some(&op @ (Add | Sub | Mul | Shl)), false) => (op, wrapping(flags)),
            (Some(&op @ (UDiv | SDiv | LShr | AShr)), false) => (op, flags_of(flags, &[Flags::EXACT])),
            (Some(Or), false) => (Or, flags_of(flags, &[Flags::DISJOINT])),
            (Some(&op), false) => (op, Flags::empty()),
            _ => return self.damaged("an operator does not exist for its type"),
        };
        (inst.opcode, inst.flags) = (Opcode::Arithmetic(op), flags);
        Ok(())
    }

    pub fn cast(&self, inst: &mut Instruction, operator: u64, flags: u64) -> Result<()> {
        let (non_negative, none) = (flags_of(flags, &[Flags::NUW]), Flags::empty());
        (inst.opcode, inst.flags) = match operator {
            0 => (Opcode::Cast(Op::Trunc), wrapping(flags)),
            1 => (Opcode::Cast(Op::ZExt), non_negative),
            2 => (Opcode::Cast(Op::SExt), none),
            3 => (Opcode::Cast(Op::FToU), none),
            4 => (Opcode::Cast(Op::FToS), none),
            5 => (Opcode::Cast(Op::UToF), non_negative),
            6 => (Opcode::Cast(Op::SToF), none),
            7 | 8 => (Opcode::Cast(Op::FConvert), fast_math(flags)),
            9 | 13 => (Opcode::PtrToInt, none),
            10 => (Opcode::IntToPtr, none),
            11 => (Opcode::Bitcast, none),
            12 => (Opcode::Cast(Op::SpaceCast), none),
            _ => unsupported!(self.position, "the cast with code {operator} is newer than this reader"),
        };
        Ok(())
    }

    pub fn compare(&self, inst: &mut Instruction, predicate: u64, flags: u64) -> Result<()> {
        use IntCond::*;
        const INTEGER: [IntCond; 10] = [Eq, Ne, UGt, UGe, ULt, ULe, SGt, SGe, SLt, SLe];
        inst.opcode = Opcode::Compare(match predicate {
            0..16 => {
                inst.flags = fast_math(flags);
                // LLVM's bits are equal, greater, less and unordered. The IR's start with less.
                let bits = (predicate & 0b11) << 1 | predicate >> 2 & 1 | predicate & 0b1000;
                Op::FCmp(FloatCond::from_bits_retain(bits as u8))
            }
            32..42 => Op::ICmp(INTEGER[predicate as usize - 32]),
            _ => return self.damaged("a comparison does not exist"),
        });
        Ok(())
    }
}
