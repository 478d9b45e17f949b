//! Float arithmetic: 16-bit types through `f32`, and the operations that are a few instructions.

use wavelift_ir::eval::{from_f64, to_f64};
use wavelift_ir::{Flags, FloatCond, IntCond, Math, Native, Op, Rounding, Type, Value, WaveOp};
use wavelift_mc::Opcode;

use super::{Lanes, Walk};

/// How many instructions deep the search for a signalling NaN goes.
const QUIET_DEPTH: u32 = 5;

impl Walk<'_> {
    /// An operation whose first operand is a float of type `ty`.
    pub(super) fn any_float(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let op = match op {
            _ if ty != Type::F16 => op,
            Op::Math(Math::Exp2) => Op::Native(Native::Exp2),
            Op::Math(Math::Log2) => Op::Native(Native::Log2),
            Op::Sqrt if flags.intersects(Flags::APPROXIMATE | Flags::RELAXED) => Op::Native(Native::Sqrt),
            _ => op,
        };
        let is_native = match ty {
            Type::F16 => {
                let needs_range = matches!(op, Op::Ldexp | Op::FrexpMantissa | Op::FrexpExponent);
                let needs_precision = matches!(op, Op::FDiv | Op::FRem | Op::Sqrt | Op::Math(_));
                self.target.has_f16_arithmetic() && !needs_range && !needs_precision
            }
            _ => ty != Type::BF16,
        };
        if is_native { self.float(op, flags, args) } else { self.promoted(op, ty, flags, args) }
    }

    /// An `f32` is wide enough that rounding a sum, product, quotient or root twice changes nothing.
    fn promoted(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        match op {
            Op::FNeg | Op::FAbs | Op::CopySign => return self.change_sign(op, ty, args),
            Op::FClass => return self.classify(ty, args[0], args[1]),
            Op::FMulAdd => {
                let product = self.promoted(Op::FMul, ty, flags, &args[..2]);
                return self.promoted(Op::FAdd, ty, flags, &[product, args[2]]);
            }
            _ => {}
        }
        let wide = if op == Op::Fma { Type::F64 } else { Type::F32 };
        let mut args = Lanes::from_slice(args);
        for arg in args.iter_mut().take(if op == Op::Ldexp { 1 } else { 3 }) {
            *arg = self.float_to_float(*arg, ty, wide);
        }
        // Every `f16` is a normal `f32`, and the hardware's error is far below its last place.
        let result = match op {
            Op::FDiv if ty == Type::F16 => self.divide_halves(flags, args[0], args[1]),
            Op::Math(_) if ty == Type::F16 => self.float(op, Flags::APPROXIMATE, &args),

            Op::Fract => self.fraction(ty, args[0]),
            Op::FCmp(_) | Op::FrexpExponent => return self.float(op, flags, &args),
            _ => self.float(op, flags - Flags::CONTRACT, &args),
        };
        self.float_to_float(result, wide, ty)
    }

    fn change_sign(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let bits = self.integer_of(args[0]);
        let mut result =
            if op == Op::FNeg { self.e.binary(Op::Xor, bits, 0x8000) } else { self.e.binary(Op::And, bits, 0x7fff) };
        if op == Op::CopySign {
            let other = self.integer_of(args[1]);
            let sign = self.e.binary(Op::And, other, 0x8000);
            result = self.e.binary(Op::Or, result, sign);
        }
        self.lane_of(ty, result)
    }

    /// `FClass` on the bits of a 16-bit float.
    fn classify(&mut self, ty: Type, value: Value, classes: Value) -> Value {
        let bits = self.integer_of(value);
        let e = &mut *self.e;
        let (infinity, quiet_nan) = (from_f64(ty, f64::INFINITY), from_f64(ty, f64::NAN));
        let (magnitude, sign) = (e.binary(Op::And, bits, 0x7fff), e.binary(Op::And, bits, 0x8000));
        let is_negative = e.icmp(IntCond::Ne, sign, 0);
        let mut class = e.select(Type::I32, is_negative, 1 << 5, 1 << 6);
        let smallest_normal = 2 * (quiet_nan - infinity);
        let starts = [(1, 4, 7), (smallest_normal, 3, 8), (infinity, 2, 9), (infinity + 1, 0, 0), (quiet_nan, 1, 1)];
        for (start, negative, positive) in starts {
            let is_reached = e.icmp(IntCond::UGe, magnitude, start);
            let next = e.select(Type::I32, is_negative, 1 << negative, 1 << positive);
            class = e.select(Type::I32, is_reached, next, class);
        }
        let common = e.binary(Op::And, class, classes);
        e.icmp(IntCond::Ne, common, 0)
    }

    /// An operation on a type that the target has arithmetic for.
    pub(super) fn float(&mut self, op: Op, flags: Flags, args: &[Value]) -> Value {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        let ty = self.e.ty(a);
        let lacks_rounding = ty == Type::F64 && !self.target.has_f64_rounding();
        let has_minimum = ty == Type::F32 && self.target.has(wavelift_mc::op::V_MINIMUM3_F32);
        match op {
            Op::FCmp(_) | Op::FClass => self.e.emit(op, Type::I1, flags, args),
            Op::FMin | Op::FMax => {
                let [a, b] = [a, b].map(|arg| self.quieted(arg, flags));
                self.e.flagged(op, flags, a, b)
            }
            Op::FMinimum | Op::FMaximum if has_minimum && !flags.contains(Flags::NO_NANS) => {
                self.e.flagged(op, flags, a, b)
            }
            Op::FMinimum | Op::FMaximum => {
                let extreme = self.e.flagged(if op == Op::FMinimum { Op::FMin } else { Op::FMax }, flags, a, b);
                if flags.contains(Flags::NO_NANS) {
                    return extreme;
                }
                let is_nan = self.e.fcmp(FloatCond::UNORDERED, a, b);
                self.e.select(ty, is_nan, f64::NAN, extreme)
            }
            Op::Round(Rounding::NearestAway) => self.round_away(a),
            Op::Round(rounding) if lacks_rounding => self.round_by_adding(rounding, a),
            Op::Fract if lacks_rounding => self.fraction(ty, a),
            Op::FrexpMantissa | Op::FrexpExponent => self.frexp(op, a),
            Op::FDiv => self.divide_floats(flags, a, b),
            Op::FRem => self.remainder(flags, a, b),
            Op::Sqrt => self.square_root(flags, a),
            Op::Math(function) => self.math(function, flags, a),
            _ => self.e.emit(op, ty, flags, args),
        }
    }

    /// An operand for a minimum or maximum.
    pub(super) fn quieted(&mut self, value: Value, flags: Flags) -> Value {
        let is_safe = !self.minds_signalling(flags) || self.is_quiet(value, QUIET_DEPTH);
        if is_safe { value } else { self.e.unary(Op::Canonicalize, value) }
    }

    /// Whether an operand of a minimum is no signalling NaN. Known bits lose that in vectors and between lanes.
    fn is_quiet(&self, value: Value, depth: u32) -> bool {
        let body = self.e.body();
        let all = |args: &[Value]| depth > 0 && args.iter().all(|&arg| self.is_quiet(arg, depth - 1));
        let is_dword = |value| matches!(body.ty(value), Type::I32 | Type::F32);
        match body.view(value) {
            _ if self.e.known(value).is_quiet() => true,
            _ if !is_dword(value) => false,
            (Op::Undef, _) => true,
            (Op::Const(bits), _) => !f32::from_bits(bits as u32).is_nan(),
            (Op::Bitcast | Op::FNeg | Op::FAbs, &[x]) => is_dword(x) && all(&[x]),
            (Op::Extract, &[pair, _]) => match body.view(pair) {
                (Op::Intrinsic(it), args)
                    if super::intrinsic_opcode(it.row(), self.target).is_some_and(Opcode::swaps_lanes) =>
                {
                    all(&args[..2])
                }
                (op, _) => matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma),
            },
            (Op::Select | Op::Wave(WaveOp::BackPermute | WaveOp::Shuffle), args) => all(&args[1..]),
            (Op::Wave(WaveOp::Dpp { .. } | WaveOp::PermLane16 { .. }), args) => all(&args[..2]),
            (Op::Wave(WaveOp::ReadLane | WaveOp::Swizzle(_) | WaveOp::PermLane64), args) => all(&args[..1]),
            _ => false,
        }
    }

    pub(super) fn minds_signalling(&self, flags: Flags) -> bool {
        self.target.min_max_signal() && !self.kernel.no_ieee_mode && !flags.contains(Flags::NO_NANS)
    }

    pub(super) fn round(&mut self, rounding: Rounding, value: Value) -> Value {
        self.float(Op::Round(rounding), Flags::empty(), &[value])
    }

    fn round_away(&mut self, value: Value) -> Value {
        let whole = self.round(Rounding::TowardZero, value);
        let e = &mut *self.e;
        let rest = e.binary(Op::FSub, value, whole);
        let rest = e.unary(Op::FAbs, rest);
        let goes_away = e.fcmp(FloatCond::GREATER | FloatCond::EQUAL, rest, 0.5);
        let step = e.select(e.ty(value), goes_away, 1.0, 0.0);
        let step = e.binary(Op::CopySign, step, value);
        e.binary(Op::FAdd, whole, step)
    }

    /// An `f64` of 2^52 or more has no fraction, so adding that much rounds to the nearest integer.
    fn round_by_adding(&mut self, rounding: Rounding, value: Value) -> Value {
        const WHOLE: f64 = (1u64 << 52) as f64;
        let e = &mut *self.e;
        let magnitude = e.unary(Op::FAbs, value);
        let raised = e.binary(Op::FAdd, magnitude, WHOLE);
        let (nearest, is_small) = (e.binary(Op::FSub, raised, WHOLE), e.fcmp(FloatCond::LESS, magnitude, WHOLE));
        let nearest = e.select(Type::F64, is_small, nearest, magnitude);
        let signed = e.binary(Op::CopySign, nearest, value);
        let (nearest, is_wrong, step) = match rounding {
            Rounding::Floor => (signed, e.fcmp(FloatCond::GREATER, signed, value), -1.0),
            Rounding::Ceil => (signed, e.fcmp(FloatCond::LESS, signed, value), 1.0),
            Rounding::TowardZero => (nearest, e.fcmp(FloatCond::GREATER, nearest, magnitude), -1.0),
            _ => return signed,
        };
        let step = e.select(Type::F64, is_wrong, step, 0.0);
        let corrected = e.binary(Op::FAdd, nearest, step);
        e.binary(Op::CopySign, corrected, value)
    }

    /// `Fract`, kept below 1 even when rounded to `ty`.
    fn fraction(&mut self, ty: Type, value: Value) -> Value {
        let below_one = to_f64(ty, from_f64(ty, 1.0) - 1);
        let floor = self.round(Rounding::Floor, value);
        let fraction = self.e.binary(Op::FSub, value, floor);
        let is_too_large = self.e.fcmp(FloatCond::GREATER, fraction, below_one);
        self.e.select(self.e.ty(value), is_too_large, below_one, fraction)
    }

    pub(super) fn frexp(&mut self, op: Op, value: Value) -> Value {
        let ty = if op == Op::FrexpExponent { Type::I32 } else { self.e.ty(value) };
        let part = self.e.convert(op, ty, value);
        if !self.target.has_frexp_fault() {
            return part;
        }
        let is_finite = self.is_finite(value);
        let otherwise = if op == Op::FrexpExponent { self.e.constant(ty, 0) } else { value };
        self.e.select(ty, is_finite, part, otherwise)
    }

    pub(super) fn is_finite(&mut self, value: Value) -> Value {
        let magnitude = self.e.unary(Op::FAbs, value);
        self.e.fcmp(FloatCond::LESS, magnitude, f64::INFINITY)
    }
}
