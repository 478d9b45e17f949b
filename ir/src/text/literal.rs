//! Constants as they are written among operands, and the types that they take from their places.

use std::fmt;

use super::lexer::{Lexeme, Token};
use crate::eval::{from_f64, mask, sign_extend, to_f64};
use crate::{Body, Error, Op, Type, Value, WaveOp, Width};

/// The type of a constant that is written without one as argument `index`.
///
/// `type_of` gives the type of another argument, unless that is a constant too.
pub(super) fn implied_type(op: Op, ty: Type, index: usize, type_of: impl Fn(usize) -> Option<Type>) -> Option<Type> {
    use Op::*;
    match (op, index) {
        (Select, 0) | (Wave(WaveOp::Ballot), _) => Some(Type::I1),
        (Ldexp | FClass | Extract | Wave(WaveOp::ReadLane), 1) | (Insert, 2) => Some(Type::I32),
        (Wave(WaveOp::Permute | WaveOp::BackPermute | WaveOp::Shuffle), 0) => Some(Type::I32),
        (Wave(WaveOp::PermLane16 { .. }), 2 | 3) => Some(Type::I32),
        (Alloca(_) | GrowFrame, _) => Some(Type::I32),
        (Vector, _) | (Insert, 1) => Some(ty.lane()),
        (PtrAdd, 1) => Some(Type::int(ty.lane_bits() as u8)),
        (ICmp(_) | FCmp(_), 0 | 1) => type_of(1 - index),
        (Store(access), 1) if access.width != Width::Whole => Some(Type::I32),
        (BufferLoad(access) | BufferStore(access) | BufferAtomic(_, access), 1..)
            if index < 3 + usize::from(access.structured) =>
        {
            Some(Type::I32)
        }
        (Atomic(..) | BufferAtomic(..), 1..) | (Dot(_) | Matrix(_), 2) if ty != Type::VOID => Some(ty),
        (Trunc | ZExt | SExt | FConvert | FToU | FToS | UToF | SToF | Bitcast | SpaceCast | IsInSpace(_), _) => None,
        (FrexpExponent | FClass | Extract | Load(_) | Atomic(..) | Dot(_) | Matrix(_) | Result(_), _) => None,
        (LoadToLocal(load), 1..) if index < 3 + usize::from(load.source.structured) => Some(Type::I32),
        (BufferLoad(_) | BufferAtomic(..) | Intrinsic(_) | LoadTransposed(_) | CallDwords, _) => None,
        _ => (ty != Type::VOID).then_some(ty),
    }
}

/// The type of a value that has a name, as constants have not.
pub(super) fn named_type(body: &Body, value: Value) -> Option<Type> {
    body.insts.get(value).filter(|inst| !matches!(inst.op, Op::Const(_) | Op::Undef)).map(|inst| inst.ty)
}

pub(super) fn is_literal(lexeme: &Lexeme) -> bool {
    lexeme.token == Token::Number || matches!(lexeme.text, "undef" | "true" | "false" | "null" | "inf" | "nan")
}

pub(super) fn parse_literal(literal: &Lexeme, ty: Type) -> Result<Op, Error> {
    let mismatch = || literal.error(format!("`{:.40}` is not a constant of type {ty}", literal.text));
    let bits = match (literal.text, ty.space()) {
        ("undef", _) => return Ok(Op::Undef),
        _ if ty.is_vector() => return Err(literal.error("a constant is a scalar; make a vector with `vector`")),
        ("true" | "false", _) if ty == Type::I1 => (literal.text == "true").into(),
        ("null", Some(space)) => space.null(),
        (text, _) if ty.is_float() && !text.starts_with("0x") => {
            let value = if ty == Type::F32 { text.parse::<f32>().map(f64::from) } else { text.parse() };
            let bits = from_f64(ty, value.map_err(|_| mismatch())?);
            if to_f64(ty, bits).is_infinite() && !text.ends_with("inf") {
                return Err(literal.error(format!("the number is too large for {ty}")));
            }
            bits
        }
        _ => match literal.integer::<i128>() {
            Ok(value) if (-1 << (ty.bits() - 1)..1 << ty.bits()).contains(&value) => value as u64 & mask(ty.bits()),
            _ => return Err(mismatch()),
        },
    };
    Ok(Op::Const(bits))
}

pub(super) fn write_literal(f: &mut fmt::Formatter<'_>, ty: Type, bits: u64) -> fmt::Result {
    if ty.is_vector() || !(1..=64).contains(&ty.bits()) || bits > mask(ty.bits()) {
        return write!(f, "{bits:#x}");
    }
    if ty.is_float() {
        return match to_f64(ty, bits) {
            _ if bits == from_f64(ty, f64::NAN) => f.write_str("nan"),
            value if value.is_nan() => write!(f, "{bits:#x}"),
            value if ty == Type::F64 => write!(f, "{value:?}"),
            value => write!(f, "{:?}", value as f32),
        };
    }
    match sign_extend(bits, ty.bits()) {
        _ if ty == Type::I1 => write!(f, "{}", bits != 0),
        _ if ty.space().is_some_and(|space| space.null() == bits) => f.write_str("null"),
        small @ -0xfffe..=0xfffe => write!(f, "{small}"),
        _ => write!(f, "{bits:#x}"),
    }
}
