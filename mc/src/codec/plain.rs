//! A shortcut for most of a compiler's output: an ordinary ALU operation on ordinary operands, with no modifier.
//!
//! It declines whatever it is not sure of, and the full encoder takes over. Debug builds compare the two.

use super::encoder::{AGPR, COMMON_SGPRS, EXEC, FIRST_CONSTANT, LITERAL, NONE, VCC, VGPR};
use super::vector::{long, short};
use super::{Bits, Field, scalar};
use crate::{
    Accepts, Encoding, Family, Flags, Format, Forms, Immediate, Info, Inst, Modifiers, Opcode, Operand, OperandType,
    Target, ValueType, Variant, Width,
};

/// Whether an operation has no rule of its own in the full encoder.
const fn is_ordinary(info: &Info) -> bool {
    const fn is_whole(ty: OperandType) -> bool {
        use ValueType::*;
        matches!(ty.value, None | I32 | F32 | I64 | F64 | Mask) && ty.accepts.bits() != Accepts::LITERAL.bits()
    }
    let is_regular = match info.format {
        Format::Sopp => !matches!(info.immediate, Immediate::GprIdx),
        Format::Sop1 | Format::Sop2 | Format::Sopc => info.tied.is_none() && matches!(info.immediate, Immediate::None),
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 => {
            !info.flags.intersects(Flags::READS_M0.union(Flags::CROSS_LANE).union(Flags::WRITES_EXEC))
        }
        _ => false,
    };
    let [first, second, third, fourth] = info.src;
    is_regular && is_whole(info.dst[0]) && is_whole(first) && is_whole(second) && is_whole(third) && fourth.dwords == 0
}

static IS_ORDINARY: [bool; Opcode::COUNT] = {
    let (mut table, mut index) = ([false; Opcode::COUNT], 0);
    while index < Opcode::COUNT {
        table[index] = is_ordinary(Info::at(index));
        index += 1;
    }
    table
};

/// The code of an operand that is right on every target.
#[inline(always)]
fn code(operand: Operand, ty: &OperandType, target: Target) -> Option<u32> {
    let Operand::Reg(reg, count) = operand else {
        let (kind, code) = match operand {
            Operand::None => (Accepts::ABSENT, NONE),
            Operand::Inline(code @ (128..=208 | 240..=247)) => (Accepts::INLINE, code.into()),
            Operand::Literal => (Accepts::LITERAL, LITERAL),
            _ => return None,
        };
        return ty.accepts.contains(kind).then_some(code);
    };
    let first = u32::from(reg.0);
    let is_aligned = count == 1 || count == 2 && first & 1 == 0;
    let is_right = if first >= VGPR {
        count == ty.plain_vgprs && first < AGPR
    } else {
        let has_width =
            count == ty.plain_sgprs || ty.width == Width::Mask && u32::from(count) == target.wave_size() / 32;
        has_width && (first < COMMON_SGPRS || first == VCC || first == EXEC)
    };
    (is_aligned && is_right).then_some(first)
}

#[inline]
pub(super) fn encode(inst: &Inst, Variant { format, number, forms }: Variant, target: Target) -> Option<Bits> {
    let (info, number) = (inst.opcode.info(), u32::from(number));
    let is_unmodified = Modifiers { imm: 0, ..inst.mods }.is_empty() && matches!(inst.src[3], Operand::None);
    let limit = if format == Format::Sopp && info.immediate != Immediate::None { 0xffff } else { 0 };
    if !IS_ORDINARY[inst.opcode.index()] || !is_unmodified || inst.mods.imm as u32 > limit {
        return None;
    }
    let (result, carry) = (code(inst.dst[0], &info.dst[0], target)?, code(inst.dst[1], &info.dst[1], target)?);
    let (first, second) = (code(inst.src[0], &info.src[0], target)?, code(inst.src[1], &info.src[1], target)?);
    let mut third = code(inst.src[2], &info.src[2], target)?;
    if info.tied.is_some() {
        third = (third == result).then_some(NONE)?;
    }
    let has_literal = first == LITERAL || second == LITERAL || third == LITERAL;
    let is_rdna = target.family() >= Family::Gfx10_1;
    let is_scalar = |code| u8::from(code < FIRST_CONSTANT || code == LITERAL);
    let fits_bus = || {
        is_scalar(first) + is_scalar(second) + is_scalar(third)
            <= 1 + u8::from(is_rdna && !info.flags.contains(Flags::QUARTER_RATE))
    };
    let put = |field: Field, value: u32| field.place(value) as u64;
    let (word, size) = match (format, inst.encoding) {
        (Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopp, Encoding::Native) => {
            let (fixed, opcode) = scalar::layout(format);
            let operands = put(scalar::DST, result) | put(scalar::SRC0, first) | put(scalar::SRC1, second);
            (u64::from(fixed | number << opcode.0 | inst.mods.imm as u32) | operands, 4)
        }
        (Format::Vop1 | Format::Vop2 | Format::Vopc, Encoding::Native) => {
            let (mask, result) = if format == Format::Vopc { (result, NONE) } else { (carry, result) };
            if second < VGPR || !matches!((mask, third), (NONE | VCC, NONE | VCC)) || !fits_bus() {
                return None;
            }
            let (fixed, opcode) = short::layout(format);
            let operands = put(short::DST, result) | put(short::SRC0, first) | put(short::SRC1, second);
            (u64::from(fixed | number << opcode.0) | operands, 4)
        }
        (_, Encoding::Native | Encoding::Vop3) if format.is_valu() => {
            if forms.contains(Forms::SHORT) || has_literal && !is_rdna || !fits_bus() {
                return None;
            }
            let (fixed, opcode, _) = long::vop3_layout(target.family(), false);
            let number = long::vop3_base(format, target.family()) + number;
            let sources = put(long::SOURCES[0], first) | put(long::SOURCES[1], second) | put(long::SOURCES[2], third);
            (u64::from(fixed | number << opcode.0) | put(long::DST, result) | put(long::CARRY, carry) | sources, 8)
        }
        _ => return None,
    };
    Some(match (has_literal, size) {
        (false, _) => Bits { value: word.into(), size },
        (true, 4) => Bits { value: (word | u64::from(inst.literal) << 32).into(), size: 8 },
        (true, _) => Bits { value: u128::from(word) | u128::from(inst.literal) << 64, size: 12 },
    })
}
