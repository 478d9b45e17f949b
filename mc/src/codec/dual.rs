//! VOPD: two vector operations in one instruction.

use super::decoder::{self, Decoder};
use super::encoder::{Encoder, NONE, VGPR};
use super::vector::{BUS_LIMIT, ConstantBus, second_source};
use super::{Bits, DecodeError, Decoded, Field, Place, Result};
use crate::Slot::{Dst0, Src0, Src1, Src2};
use crate::{Encoding, Family, Inst, Opcode, Target, op};

struct Half {
    opcode: Field,
    src0: Field,
    src1: Field,
}

const X: Half = Half { opcode: Field(22, 4), src0: Field(0, 9), src1: Field(9, 8) };
const Y: Half = Half { opcode: Field(17, 5), src0: Field(32, 9), src1: Field(41, 8) };
const DST_X: Field = Field(56, 8);
/// Without its lowest bit, which is the opposite of the other result's.
const DST_Y: Field = Field(49, 7);

fn encode_half<'a>(inst: &'a Inst, layout: &Half, target: Target) -> Result<Encoder<'a>> {
    let number = inst.opcode.info().dual.map(u32::from).filter(|&number| number <= layout.opcode.max());
    let number = number.ok_or_else(|| Place::Instruction.error("the operation cannot be this half of a VOPD pair"))?;
    let mut encoder = Encoder::new(inst, target);
    encoder.check_operands()?;
    let second = second_source(encoder.info);
    encoder.require_vgpr(second)?;
    encoder.implied_vcc(Src2)?;
    encoder.finish()?;
    encoder.put(layout.opcode, number);
    encoder.put_operand(layout.src0, Src0);
    encoder.put_operand(layout.src1, second);
    Ok(encoder)
}

/// Tells why an instruction can be the first half of no pair.
pub(crate) fn check_first_half(x: &Inst, target: Target) -> Result {
    encode_half(x, &X, target).map(drop)
}

pub(super) fn encode(x: &Inst, y: &Inst, target: Target) -> Result<Bits> {
    let has_vopd = target.family() >= Family::Gfx11 && target.wave_size() == 32;
    Place::Instruction.require(has_vopd, "VOPD needs gfx11 or later, and wave32")?;
    let (mut first, second) = (encode_half(x, &X, target)?, encode_half(y, &Y, target)?);
    // From gfx12 the second of two moves reads through the third port.
    let is_relaxed = target.family() >= Family::Gfx12;
    let are_moves = x.opcode == op::V_MOV_B32 && y.opcode == op::V_MOV_B32;
    for (slot, banks) in [(Dst0, 2), (Src0, 4), (Src1, 4), (Src2, 2)] {
        let codes = [&first, &second].map(|half| half.code(if half.info.is_tied(slot) { Dst0 } else { slot }));
        let are_vgprs = codes.iter().all(|code| (VGPR..NONE).contains(code));
        let is_exempt = is_relaxed && are_moves && slot == Src0;
        let reason = if banks == 2 { "one must be even and the other odd" } else { "must use different VGPR banks" };
        Place::Operand(slot).require(!are_vgprs || is_exempt || codes[0] % banks != codes[1] % banks, reason)?;
    }
    let mut bus = ConstantBus::default();
    for slot in [Src2, Src1, Src0] {
        Place::Operand(slot).require(bus.read(x.operand(slot), 2) && bus.read(y.operand(slot), 2), BUS_LIMIT)?;
    }
    first.bits = Bits { value: 0xc800_0000 | first.bits.value | second.bits.value, size: 8 };
    first.put(DST_X, first.code(Dst0));
    first.put(DST_Y, second.code(Dst0) >> 1);
    let mut literals = [x, y].into_iter().filter(|half| half.has_literal()).map(|half| half.encoded_literal());
    if let Some(literal) = literals.next() {
        Place::Instruction.require(literals.all(|other| other == literal), "only one unique literal is allowed")?;
        first.append(literal);
    }
    Ok(first.bits)
}

pub(super) fn decode(bits: u128, target: Target) -> decoder::Result<Decoded> {
    let reader = Decoder::new(bits, target);
    let half = |layout: &Half, encoding, result| -> decoder::Result<Inst> {
        let mut decoder = Decoder::new(bits, target);
        decoder.inst.opcode = Opcode::from_dual_number(reader.get(layout.opcode)).ok_or(DecodeError::Unknown)?;
        decoder.inst.encoding = encoding;
        decoder.implied_operands()?;
        decoder.operand(Dst0, VGPR + result)?;
        decoder.source(Src0, reader.get(layout.src0))?;
        decoder.operand(second_source(decoder.info()), VGPR + reader.get(layout.src1))?;
        decoder.literal(2);
        decoder.tie();
        Ok(decoder.inst)
    };
    let result = reader.get(DST_X);
    let (x, y) = (half(&X, Encoding::DualX, result)?, half(&Y, Encoding::DualY, reader.get(DST_Y) << 1 | !result & 1)?);
    Ok(Decoded { inst: x, dual: Some(y), size: reader.agrees_with(encode(&x, &y, target)?)? })
}
