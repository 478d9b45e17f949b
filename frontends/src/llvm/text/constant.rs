//! Operands and constants.

use half::{bf16, f16};
use smallvec::SmallVec;
use wavelift_ir::{Scalar, Type};

use super::cursor::{is_name, unescape};
use super::instruction::is_constant_expression;
use super::keywords::OPCODES;
use super::{Parser, scan};
use crate::llvm::records::{Instruction, Opcode, Run, Source, Use};
use crate::llvm::types::{BUFFER_RESOURCE, Shape, Ty, spell};
use crate::llvm::{Result, fail, unsupported};

impl Parser<'_> {
    /// A type, then a value of it, as the next operand.
    #[inline(always)]
    pub fn operand(&mut self) -> Result<()> {
        self.spaced_operand().map_or_else(|| self.any_operand(), Ok)
    }

    #[inline(never)]
    fn any_operand(&mut self) -> Result<()> {
        let ty = self.ty()?;
        self.any_value(ty)
    }

    /// A value of a known type, as the next operand.
    #[inline(always)]
    pub fn value(&mut self, ty: Ty) -> Result<()> {
        self.spaced_value(ty).map_or_else(|| self.any_value(ty), Ok)
    }

    #[inline(never)]
    fn any_value(&mut self, ty: Ty) -> Result<()> {
        // Nothing but constants may stand within a constant.
        if self.text.peek() == b'%' && self.depth == 0 {
            return self.local(ty);
        }
        let constant = self.constant(ty)?;
        self.out.operands.push(constant);
        Ok(())
    }

    #[inline(always)]
    pub fn constant(&mut self, ty: Ty) -> Result<Use> {
        let position = self.text.position();
        let value = match (self.text.peek(), ty) {
            (b'0'..=b'9' | b'-', Ty::Single(Type { scalar: Scalar::Int(_), lanes: 1 })) => {
                let is_negative = self.text.sigil_if(b'-');
                let bits = self.integer()?;
                Source::Bits(if is_negative { bits.wrapping_neg() } else { bits })
            }
            (b'0'..=b'9' | b'-' | b'+', Ty::Single(ty)) if ty.is_float() && !ty.is_vector() => {
                Source::Bits(self.float_literal(ty)?)
            }
            _ => self.other_constant(ty)?,
        };
        Ok(Use { value, ty, position })
    }

    /// Digits, modulo 2^64.
    fn integer(&mut self) -> Result<u64> {
        let Some((bits, length)) = self.text.peek_digits() else { return Err(self.text.expected("an integer")) };
        self.text.advance(length);
        Ok(bits)
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: Ty) -> Result<Source> {
        match (self.text.rest(), ty) {
            ([b'f', b'0', b'x', ..], Ty::Single(ty)) if ty.is_float() && !ty.is_vector() => {
                return self.float_literal(ty).map(Source::Bits);
            }
            ([b'0'..=b'9' | b'-', ..], Ty::Wide(bits)) => return self.wide_integer(bits),
            ([b'u' | b's', b'0', b'x', ..], Ty::Wide(_) | Ty::Single(Type { scalar: Scalar::Int(_), lanes: 1 })) => {
                return self.hexadecimal_integer(ty);
            }
            ([b'@', ..], _) => {
                let name = self.symbol_name()?;
                return self.reach(name).map(Source::Symbol);
            }
            ([b'c', b'"', ..], _) => return self.byte_string(ty),
            ([b'<' | b'[' | b'{', ..], _) => return self.enclosed(|parser| parser.members(ty)).map(Source::Members),
            _ => {}
        }
        let position = self.text.position();
        Ok(match (self.text.word(), ty) {
            ("undef" | "poison", _) => Source::Undef,
            ("zeroinitializer", _) | ("null", Ty::Single(BUFFER_RESOURCE) | Ty::Pointer(_)) => Source::Zero,
            ("null", Ty::Single(Type { scalar: Scalar::Ptr(_), lanes: 1 })) | ("false", Ty::Single(Type::I1)) => {
                Source::Bits(0)
            }
            ("true", Ty::Single(Type::I1)) => Source::Bits(1),
            ("splat", _) => {
                self.text.expect(b'(')?;
                let lane = self.enclosed(Self::operand)?;
                self.text.expect(b')').map(|()| Source::Splat(lane))?
            }
            (word @ ("blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth"), _) => {
                unsupported!(position, "`{word}` is not supported")
            }
            (word, _)
                if let Some((&syntax, _)) = OPCODES.get(word)
                    && is_constant_expression(syntax) =>
            {
                let mut inst = Instruction::new(Opcode::Unreachable, position);
                inst.operands = self.enclosed(|parser| parser.instruction(syntax, &mut inst))?;
                self.text.expect(b')')?;
                self.out.expressions.push(inst);
                Source::Expression(self.out.expressions.len() as u32 - 1)
            }
            _ => {
                self.text.seek(position);
                return Err(self.text.expected("a value of the type before it"));
            }
        })
    }

    /// Parses the operands of a constant, and moves them from among those of its user to `Records::constants`.
    fn enclosed(&mut self, parse: impl FnOnce(&mut Self) -> Result<()>) -> Result<Run> {
        let outer = self.out.operands.len();
        self.nested(parse)?;
        let first = self.out.constants.len();
        self.out.constants.extend(self.out.operands.drain(outer..));
        Ok(Run::new(first, self.out.constants.len()))
    }

    /// The brackets of a vector, an array or a structure, and the members in them.
    fn members(&mut self, ty: Ty) -> Result<()> {
        let ([open, close], is_packed) = match self.out.types.shape(ty) {
            None => (*b"<>", false),
            Some(Shape::Array { .. }) => (*b"[]", false),
            Some(Shape::Struct { .. }) => (*b"{}", self.text.eat(b'<')),
        };
        self.text.expect(open)?;
        self.list(close, |parser| parser.operand())?;
        if is_packed { self.text.expect(b'>') } else { Ok(()) }
    }

    /// `c"text"`
    fn byte_string(&mut self, ty: Ty) -> Result<Source> {
        let (position, first) = (self.text.position(), self.out.bytes.len());
        self.text.sigil(b'c')?;
        self.out.bytes.extend(unescape(self.text.string()?.of(self.text.source)));
        let count = self.out.bytes.len() - first;
        match self.out.types.shape(ty) {
            Some(Shape::Array { element: Ty::Single(Type::I8), length }) if length == count as u64 => {
                Ok(Source::Bytes(Run::new(first, first + count)))
            }
            _ => fail!(position, "this string needs the type `[{count} x i8]`"),
        }
    }

    fn wide_integer(&mut self, bits: u16) -> Result<Source> {
        let is_negative = self.text.sigil_if(b'-');
        let Some((_, length)) = self.text.peek_digits() else { return Err(self.text.expected("an integer")) };
        let mut limbs = SmallVec::<[u64; 2]>::from_elem(0, bits.div_ceil(64).into());
        for digit in &self.text.rest()[..length] {
            let digit = i128::from(digit - b'0');
            let mut carry = if is_negative { -digit } else { digit };
            for limb in &mut limbs {
                let sum = i128::from(*limb) * 10 + carry;
                (*limb, carry) = (sum as u64, sum >> 64);
            }
        }
        self.text.advance(length);
        let first = self.out.bytes.len();
        self.out.bytes.extend(limbs.into_iter().flat_map(u64::to_le_bytes).take(bits.div_ceil(8).into()));
        Ok(Source::Bytes(Run::new(first, self.out.bytes.len())))
    }

    /// `u0xFF`, or `s0xFF`, whose highest set bit is its sign.
    fn hexadecimal_integer(&mut self, ty: Ty) -> Result<Source> {
        let (position, word) = (self.text.position(), self.text.word());
        let digits: Option<Vec<u32>> = word[3..].chars().rev().map(|digit| digit.to_digit(16)).collect();
        let Some(digits) = digits.filter(|digits| !digits.is_empty()) else {
            fail!(position, "`{word:.40}` is not an integer");
        };
        let top = digits.iter().rposition(|&digit| digit != 0).map(|index| 4 * index + digits[index].ilog2() as usize);
        let bit = |index: usize| match top {
            Some(top) if index <= top => digits[index / 4] >> (index % 4) & 1 == 1,
            _ => top.is_some() && word.starts_with('s'),
        };
        let bits = |first: usize, count: usize| (0..count).fold(0, |bits, at| bits | u64::from(bit(first + at)) << at);
        let Ty::Wide(width) = ty else { return Ok(Source::Bits(bits(0, 64))) };
        let first = self.out.bytes.len();
        self.out.bytes.extend((0..usize::from(width.div_ceil(8))).map(|byte| bits(8 * byte, 8) as u8));
        Ok(Source::Bytes(Run::new(first, self.out.bytes.len())))
    }

    pub fn float_literal(&mut self, ty: Type) -> Result<u64> {
        // LLVM writes most floats as the bits of a double, whose end needs no search.
        if let Some([b'0', b'x', digits @ ..]) = self.text.window::<18>()
            && let Some(bits) = sixteen_digits(digits).and_then(|bits| narrowed(f64::from_bits(bits), ty, true))
            && self.text.eat_whole(18)
        {
            return Ok(bits);
        }
        let position = self.text.position();
        let mut length = self.text.run(|byte| is_name(byte) || byte == b'+');
        if let [b'(', payload @ ..] = &self.text.rest()[length..] {
            let digits = payload.iter().take_while(|&&byte| is_name(byte)).count();
            length += if payload.get(digits) == Some(&b')') { digits + 2 } else { 0 };
        }
        let literal = &self.text.source[position.0 as usize..][..length];
        let Some(bits) = float_bits(literal, ty) else {
            fail!(position, "`{literal:.40}` is not a value of type {}", spell(ty));
        };
        self.text.advance(length);
        Ok(bits)
    }
}

#[inline(always)]
fn sixteen_digits(digits: &[u8; 16]) -> Option<u64> {
    let &[high, low] = digits.as_chunks().0 else { return None };
    Some(u64::from(scan::hexadecimal(high)?) << 32 | u64::from(scan::hexadecimal(low)?))
}

/// One to sixteen hexadecimal digits.
fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// `+qnan`, `+nan(0x1)` or `+snan(0x1)`, without the sign. The payload lies below the quiet bit.
fn nan_bits(literal: &str, ty: Type) -> Option<u64> {
    let quiet = 1 << (fraction_bits(ty) - 1);
    let payload = |rest: &str| hex(rest.strip_prefix("(0x")?.strip_suffix(')')?).filter(|&payload| payload < quiet);
    let fraction = match literal.split_once("nan")? {
        ("q", "") => quiet,
        ("", rest) => quiet | payload(rest)?,
        ("s", rest) => payload(rest).filter(|&payload| payload != 0)?,
        _ => return None,
    };
    Some(((1 << (ty.bits() - 1)) - 2 * quiet) | fraction)
}

/// `1.8p-3`, after the `0x`, if a `double` holds it exactly.
fn hexadecimal_float(literal: &str) -> Option<f64> {
    let (digits, exponent) = literal.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.')?;
    let fraction = fraction.trim_end_matches('0');
    let significand = hex(&[whole, fraction].concat()).filter(|&it| it as f64 as u128 == it.into())? as f64;
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    // In two steps, since the whole scale may be out of range.
    let power = |exponent: i64| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
    let (first, second) = (power(exponent / 2), power(exponent - exponent / 2));
    Some(significand * first * second).filter(|value| value / second / first == significand)
}

fn fraction_bits(ty: Type) -> u32 {
    match ty.scalar {
        Scalar::Bf16 => 7,
        Scalar::F16 => 10,
        Scalar::F32 => 23,
        _ => 52,
    }
}

fn float_bits(literal: &str, ty: Type) -> Option<u64> {
    let own_bits = |digits: &str| hex(digits).filter(|bits| bits.unbounded_shr(ty.bits()) == 0);
    let (double, is_exact) = match (literal.as_bytes(), ty.scalar) {
        ([b'0', b'x', b'H', ..], Scalar::F16)
        | ([b'0', b'x', b'R', ..], Scalar::Bf16)
        | ([b'f', b'0', b'x', ..], _) => {
            return own_bits(&literal[3..]);
        }
        ([b'0', b'x', ..], _) if let Some(bits) = hex(&literal[2..]) => (f64::from_bits(bits), true),
        ([b'0', b'x', ..], _) => (hexadecimal_float(&literal[2..])?, false),
        ([sign @ (b'+' | b'-'), b'0', b'x', ..], _) => {
            (hexadecimal_float(&literal[3..])?.copysign(if *sign == b'-' { -1.0 } else { 1.0 }), false)
        }
        ([sign @ (b'+' | b'-'), b'q' | b'n' | b's', ..], _) => {
            return Some(u64::from(*sign == b'-') << (ty.bits() - 1) | nan_bits(&literal[1..], ty)?);
        }
        // Straight to `f32`, since rounding twice can be off by one.
        (_, Scalar::F32) => return literal.parse::<f32>().ok().map(|float| float.to_bits().into()),
        _ => (literal.parse().ok()?, false),
    };
    narrowed(double, ty, is_exact)
}

/// The bits of a number in a type of float. One that `is_exact` must lose nothing.
fn narrowed(double: f64, ty: Type, is_exact: bool) -> Option<u64> {
    let (bits, back) = match ty.scalar {
        Scalar::F16 => (f16::from_f64(double).to_bits().into(), f16::from_f64(double).to_f64()),
        Scalar::Bf16 => (bf16::from_f64(double).to_bits().into(), bf16::from_f64(double).to_f64()),
        Scalar::F32 => ((double as f32).to_bits().into(), (double as f32).into()),
        _ => return Some(double.to_bits()),
    };
    if double.is_nan() {
        // A conversion would quiet it; the sign and the top of the payload carry over as they are.
        let (sign, fraction) = (1u64 << (ty.bits() - 1), (1u64 << fraction_bits(ty)) - 1);
        let payload = (double.to_bits() >> (52 - fraction_bits(ty))) & fraction;
        return (payload != 0).then_some(((double.to_bits() >> 63) * sign) | ((sign - 1) & !fraction) | payload);
    }
    (!is_exact || back == double).then_some(bits)
}
