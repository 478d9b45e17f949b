//! Operands: uses of named values, and constants of every kind.

use half::{bf16, f16};
use smallvec::SmallVec;
use wavelift_ir::{Position, Scalar, Type, Value};

use super::cursor::{is_name, unescape};
use super::keywords::{OPCODES, Opcode};
use super::parts::{Operand, Parts};
use super::types::{Member, Shape, Ty};
use super::{Parser, Result, fail, scan};
use crate::emitter::Values;

impl Parser<'_> {
    /// A type, then a value of it.
    #[inline(always)]
    pub fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    #[inline(always)]
    pub fn operand_of(&mut self, ty: Ty) -> Result<Operand> {
        Ok(Operand { ty, parts: self.value(ty)? })
    }

    #[inline(never)]
    pub fn value(&mut self, ty: Ty) -> Result<Parts> {
        // Nothing but constants may stand within a constant.
        if self.text.peek() == b'%' && self.depth == 0 { self.local_value(ty) } else { self.constant(ty) }
    }

    /// A comma, then an operand.
    #[inline(always)]
    pub fn next_operand(&mut self) -> Result<Operand> {
        self.text.expect(b',')?;
        self.operand()
    }

    /// The value of an operand whose type the IR has.
    #[inline]
    pub fn plain(&self, operand: Operand) -> Result<Value> {
        match operand {
            Operand { ty: Ty::Plain(_), parts: Parts::One(value) } => Ok(value),
            _ => self.invalid("this instruction is not supported on aggregates, long vectors or wide integers"),
        }
    }

    #[inline]
    pub fn plain_operand(&mut self) -> Result<Value> {
        let operand = self.operand()?;
        self.plain(operand)
    }

    #[inline(always)]
    pub fn constant(&mut self, ty: Ty) -> Result<Parts> {
        if let (b'0'..=b'9' | b'-', Ty::Plain(ty @ Type { scalar: Scalar::Int(_), lanes: 1 })) = (self.text.peek(), ty)
        {
            let is_negative = self.text.sigil_if(b'-');
            let Some((bits, length)) = self.text.peek_digits() else { return Err(self.text.expected("an integer")) };
            self.text.advance(length);
            return Ok(Parts::One(self.out.scalar(ty, if is_negative { bits.wrapping_neg() } else { bits })));
        }
        self.other_constant(ty)
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: Ty) -> Result<Parts> {
        let float = match ty {
            Ty::Plain(ty) if ty.is_float() && !ty.is_vector() => Some(ty),
            _ => None,
        };
        match (self.text.rest(), ty, float) {
            ([b'0'..=b'9' | b'-' | b'+', ..] | [b'f', b'0', b'x', ..], _, Some(ty)) => return self.float_constant(ty),
            ([b'0'..=b'9' | b'-', ..], Ty::Wide(_), _) => return self.wide_constant(ty),
            ([b'@', ..], Ty::Plain(ty), _) => return self.address_of_variable(ty).map(Parts::One),
            ([b'<' | b'[' | b'{', ..] | [b'c', b'"', ..], Ty::Aggregate(_), _) => {
                return self.nested(|parser| parser.aggregate_constant(ty));
            }
            ([b'<', ..], ..) => return self.nested(|parser| parser.vector_constant(ty)),
            _ => {}
        }
        let position = self.text.position();
        match (self.text.word(), ty) {
            ("undef" | "poison", _) => self.each_leaf(ty, |out, leaf| out.body.undef(leaf.ty)),
            ("zeroinitializer", _) => self.each_leaf(ty, |out, leaf| out.constant(leaf.ty, 0)),
            ("null", Ty::Plain(ty)) if ty.space().is_some() || ty == super::types::BUFFER_RESOURCE => {
                Ok(Parts::One(self.out.constant(ty, 0)))
            }
            (word @ ("true" | "false"), Ty::Plain(Type::I1)) => {
                Ok(Parts::One(self.out.constant(Type::I1, (word == "true").into())))
            }
            ("splat", _) => self.nested(|parser| parser.splat_constant(ty)),
            (opcode, _) => match self.nested(|parser| parser.constant_expression(opcode, position))? {
                result if self.types.is_like(result.ty, ty) => Ok(result.parts),
                _ => fail!(position, "this expression has another type than its use says"),
            },
        }
    }

    pub fn constant_expression(&mut self, opcode: &str, position: Position) -> Result<Operand> {
        let result = match opcode {
            "getelementptr" => {
                let flags = self.address_flags()?;
                self.text.expect(b'(')?;
                self.element_address(flags)?
            }
            "trunc" | "zext" | "sext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast" => {
                self.text.expect(b'(')?;
                self.cast(OPCODES.get(opcode).unwrap_or(Opcode::Bitcast))?
            }
            "add" | "sub" | "mul" | "shl" | "lshr" | "ashr" | "and" | "or" | "xor" => {
                let flags = self.flags();
                self.text.expect(b'(')?;
                let (a, b) = (self.operand()?, self.next_operand()?);
                let op = super::keywords::binary_op(opcode).ok_or_else(|| self.text.expected("an operation"))?;
                self.same_types(&[a, b])?;
                Operand { ty: a.ty, parts: self.lanewise(op, flags, a.ty, &[a, b])? }
            }
            "icmp" => {
                let op = self.int_predicate()?;
                self.text.expect(b'(')?;
                let (a, b) = (self.operand()?, self.next_operand()?);
                self.same_types(&[a, b])?;
                self.comparison(op, Default::default(), a, b)?
            }
            "select" => {
                self.text.expect(b'(')?;
                self.select()?
            }
            _ => {
                self.text.seek(position);
                return Err(self.text.expected("a value of the type before it"));
            }
        };
        self.text.expect(b')')?;
        Ok(result)
    }

    fn lane_constant(&mut self, ty: Ty) -> Result<Parts> {
        let (position, lane) = (self.text.position(), self.operand()?);
        if lane.ty != ty {
            fail!(position, "this lane has another type than its vector says");
        }
        Ok(lane.parts)
    }

    fn vector_constant(&mut self, ty: Ty) -> Result<Parts> {
        let position = self.text.position();
        let Some((lane, count)) = ty.elements() else { fail!(position, "this vector is not of the type before it") };
        self.text.expect(b'<')?;
        let mut lanes = SmallVec::<[Parts; 16]>::new();
        self.list(b'>', |parser| parser.lane_constant(lane).map(|lane| lanes.push(lane)))?;
        if lanes.len() != count as usize {
            fail!(position, "this vector has {} lanes, not {count}", lanes.len());
        }
        Ok(self.out.join_elements(&lanes))
    }

    fn splat_constant(&mut self, ty: Ty) -> Result<Parts> {
        let Some((lane, count)) = ty.elements() else { fail!(self.text.position(), "only a vector can be a `splat`") };
        self.text.expect(b'(')?;
        let lane = self.lane_constant(lane)?;
        self.text.expect(b')')?;
        Ok(self.out.join_elements(&SmallVec::<[Parts; 16]>::from_elem(lane, count as usize)))
    }

    fn aggregate_constant(&mut self, ty: Ty) -> Result<Parts> {
        // Refuses a value of too many parts.
        self.leaves(ty)?;
        let mut values = Values::new();
        if self.text.peek() == b'c' {
            values.extend(self.byte_string(ty)?.into_iter().map(|byte| self.out.constant(Type::I8, byte.into())));
        } else {
            self.members(ty, |parser, member| {
                let parts = parser.constant(member.ty)?;
                values.extend(parser.out.values(parts));
                Ok(())
            })?;
        }
        Ok(self.out.join(&values))
    }

    /// `c"text"`, as a constant of an array type.
    pub fn byte_string(&mut self, ty: Ty) -> Result<Vec<u8>> {
        let position = self.text.position();
        self.text.sigil(b'c')?;
        let bytes: Vec<u8> = unescape(self.text.string()?.of(self.text.source)).collect();
        match self.types.shape(ty) {
            Some(Shape::Array { element: Ty::Plain(Type::I8), length }) if length == bytes.len() as u64 => Ok(bytes),
            _ => fail!(position, "this string needs the type `[{} x i8]`", bytes.len()),
        }
    }

    /// The brackets of an aggregate constant and the types of its members; `value` reads the value of each.
    pub fn members(&mut self, ty: Ty, mut value: impl FnMut(&mut Self, Member) -> Result<()>) -> Result<()> {
        let start = self.text.position();
        let is_array = matches!(self.types.shape(ty), Some(Shape::Array { .. }));
        let is_packed = !is_array && self.text.eat(b'<');
        self.text.expect(if is_array { b'[' } else { b'{' })?;
        let mut count = 0;
        self.list(if is_array { b']' } else { b'}' }, |parser| {
            let (position, written) = (parser.text.position(), parser.ty()?);
            let Some(member) = parser.types.member(ty, count) else { fail!(position, "its type has no more members") };
            if !parser.types.is_like(written, member.ty) {
                fail!(position, "this member has another type than its aggregate says");
            }
            count += 1;
            value(parser, member)
        })?;
        if count != self.types.length(ty) {
            fail!(start, "this constant has {count} members, not {}", self.types.length(ty));
        }
        if is_packed { self.text.expect(b'>') } else { Ok(()) }
    }

    fn wide_constant(&mut self, ty: Ty) -> Result<Parts> {
        let is_negative = self.text.sigil_if(b'-');
        let Some((_, length)) = self.text.peek_digits() else { return Err(self.text.expected("an integer")) };
        let mut limbs = SmallVec::<[u64; 2]>::from_elem(0, self.types.layout(ty).parts as usize);
        for digit in &self.text.rest()[..length] {
            let digit = i128::from(digit - b'0');
            let mut carry = if is_negative { -digit } else { digit };
            for limb in &mut limbs {
                let sum = i128::from(*limb) * 10 + carry;
                (*limb, carry) = (sum as u64, sum >> 64);
            }
        }
        self.text.advance(length);
        self.each_leaf(ty, |out, leaf| out.constant(leaf.ty, limbs[leaf.offset as usize / 8]))
    }

    fn float_constant(&mut self, ty: Type) -> Result<Parts> {
        let bits = self.float_literal(ty)?;
        Ok(Parts::One(self.out.scalar(ty, bits)))
    }

    pub fn float_literal(&mut self, ty: Type) -> Result<u64> {
        let position = self.text.position();
        let length = self.text.run(|byte| is_name(byte) || byte == b'+');
        let literal = &self.text.source[position.0 as usize..][..length];
        let Some(bits) = float_bits(literal, ty) else {
            fail!(position, "`{literal:.40}` is not a value of type {}", super::types::spell(ty));
        };
        self.text.advance(length);
        Ok(bits)
    }
}

/// One to sixteen hexadecimal digits.
fn hex(digits: &str) -> Option<u64> {
    if let (&[high, low], []) = digits.as_bytes().as_chunks()
        && let Some((high, low)) = scan::hexadecimal(high).zip(scan::hexadecimal(low))
    {
        return Some(u64::from(high) << 32 | u64::from(low));
    }
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

pub fn float_bits(literal: &str, ty: Type) -> Option<u64> {
    let own_bits = |digits: &str| hex(digits).filter(|bits| bits.unbounded_shr(ty.bits()) == 0);
    let (double, is_exact) = match (literal.as_bytes(), ty.scalar) {
        ([b'0', b'x', b'H', ..], Scalar::F16)
        | ([b'0', b'x', b'R', ..], Scalar::Bf16)
        | ([b'f', b'0', b'x', ..], _) => {
            return own_bits(&literal[3..]);
        }
        ([b'0', b'x', ..], _) => (f64::from_bits(hex(&literal[2..])?), true),
        (b"+qnan", _) => (f64::from_bits(0x7ff8 << 48), true),
        (b"-qnan", _) => (f64::from_bits(0xfff8 << 48), true),
        // Straight to `f32`, since rounding twice can be off by one.
        (_, Scalar::F32) => return literal.parse::<f32>().ok().map(|float| float.to_bits().into()),
        _ => (literal.parse().ok()?, false),
    };
    let (bits, back, fraction_bits) = match ty.scalar {
        Scalar::F16 => (f16::from_f64(double).to_bits().into(), f16::from_f64(double).to_f64(), 10),
        Scalar::Bf16 => (bf16::from_f64(double).to_bits().into(), bf16::from_f64(double).to_f64(), 7),
        Scalar::F32 => ((double as f32).to_bits().into(), (double as f32).into(), 23),
        _ => return Some(double.to_bits()),
    };
    if double.is_nan() {
        // A conversion would quiet it; the sign and the top of the payload carry over as they are.
        let (sign, fraction) = (1u64 << (ty.bits() - 1), (1u64 << fraction_bits) - 1);
        let payload = (double.to_bits() >> (52 - fraction_bits)) & fraction;
        return (payload != 0).then_some(((double.to_bits() >> 63) * sign) | ((sign - 1) & !fraction) | payload);
    }
    (!is_exact || back == double).then_some(bits)
}
