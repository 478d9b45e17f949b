//! The quick way to the bytes of an instruction that is known to be legal, as the compiler's are.
//!
//! The usual forms go straight into their fields. All others take the way of [`encode`], checks and all.

use super::encoder::{Encoder, LITERAL, NONE};
use super::registers::ScalarCodes;
use super::{Result, dual, encode, scalar, vector};
use crate::{Accepts, Encoding, Extension, Flags, Format, Immediate, Info, Inst, Opcode, Operand, Target, Variant};

/// Whether each of an operation's slots has the field that its format usually gives it.
const fn is_regular(info: &Info) -> bool {
    let has_halves = info.dst[0].value.is_16_bit() || info.src[0].value.is_16_bit() || info.src[1].value.is_16_bit();
    if has_halves || info.src[0].is_mandatory_literal() || info.src[1].is_mandatory_literal() {
        return false;
    }
    match info.format {
        Format::Sopp | Format::Sopk => true,
        Format::Sop1 | Format::Sop2 | Format::Sopc => info.tied.is_none() && matches!(info.immediate, Immediate::None),
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 => {
            !info.flags.contains(Flags::WRITES_EXEC) && !info.dst[0].accepts.contains(Accepts::AGPR)
        }
        Format::Vop3p => false,
        Format::Smem | Format::Ds | Format::Mubuf | Format::Flat | Format::Global | Format::Scratch => true,
    }
}

static IS_REGULAR: [bool; Opcode::COUNT] = crate::by_opcode!(|opcode| is_regular(opcode.info()));

/// Appends the bytes of instructions for one target, without most of the checks of [`encode`].
///
/// It gives the same bytes for whatever `encode` accepts. For anything else it may give an error or nonsense.
#[derive(Clone, Copy)]
pub struct Packer {
    target: Target,
    scalars: &'static ScalarCodes,
}

impl Packer {
    pub fn new(target: Target) -> Packer {
        Packer { target, scalars: ScalarCodes::of(target) }
    }

    #[inline(always)]
    pub fn pack(&self, inst: &Inst, out: &mut Vec<u8>) -> Result {
        let is_usual = IS_REGULAR[inst.opcode.index()] && matches!(inst.mods.extension, Extension::None);
        let Some(variant) = inst.opcode.on(self.target).filter(|_| is_usual) else {
            return encode(inst, self.target, out);
        };
        let [first, second] = [self.code(inst.src[0]), self.code(inst.src[1])];
        let mut has_literal = first == LITERAL || second == LITERAL;
        if variant.format.is_valu() {
            let (result, third) = (self.code(inst.dst[0]), inst.src[2]);
            has_literal |= matches!(third, Operand::Literal);
            if variant.format.is_short_valu() && inst.encoding == Encoding::Native {
                out.extend_from_slice(&vector::pack_short(variant, result, first, second).to_le_bytes());
            } else {
                let codes = [result, self.code(inst.dst[1]), first, second, self.code(third)];
                out.extend_from_slice(&vector::pack_long(inst, variant, codes, self.target.family()).to_le_bytes());
            }
        } else if variant.format.is_salu() || variant.format == Format::Sopp {
            has_literal |= matches!(inst.src[2], Operand::Literal);
            let word = scalar::pack(variant, [self.code(inst.dst[0]), first, second], inst.mods.imm as u16);
            out.extend_from_slice(&word.to_le_bytes());
        } else {
            return self.pack_access(inst, variant, out);
        }
        if has_literal {
            out.extend_from_slice(&inst.encoded_literal().to_le_bytes());
        }
        Ok(())
    }

    /// Only the operands are taken on trust here: an offset that does not fit is still an error.
    #[inline(never)]
    fn pack_access(&self, inst: &Inst, variant: Variant, out: &mut Vec<u8>) -> Result {
        let mut encoder = Encoder::new(inst, self.target);
        encoder.codes = self.codes(inst);
        encoder.access(variant)?;
        encoder.finish()?;
        encoder.bits.append_to(out);
        Ok(())
    }

    /// Appends a VOPD pair.
    pub fn pack_dual(&self, x: &Inst, y: &Inst, out: &mut Vec<u8>) {
        dual::pack([x, y], self).append_to(out);
    }

    #[inline(always)]
    fn codes(&self, inst: &Inst) -> [u32; 6] {
        let ([result, carry], [a, b, c, d]) = (inst.dst, inst.src);
        [self.code(result), self.code(carry), self.code(a), self.code(b), self.code(c), self.code(d)]
    }

    #[inline(always)]
    pub(super) fn code(&self, operand: Operand) -> u32 {
        if let Operand::Reg(reg, _) = operand {
            self.scalars.any_code(reg)
        } else if let Operand::Inline(code) = operand {
            code.into()
        } else if matches!(operand, Operand::None) {
            NONE
        } else {
            LITERAL
        }
    }
}
