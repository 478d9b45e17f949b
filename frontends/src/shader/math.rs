//! The built-in functions that work lane by lane, to the accuracy that WGSL asks for.

use std::f64::consts::{FRAC_PI_2, PI};

use naga::{MathFunction, ScalarKind};
use wavelift_ir::eval::from_f64;
use wavelift_ir::{Flags, FloatCond, Math, Op, Rounding, Type, Value};

use super::{Expression, Item, Result, Translator};
use crate::emitter::Values;

/// Hastings's polynomial in `x^2` for `atan(x) / x` on [0, 1], highest power first. Its error is below 1e-7.
const ARCTANGENT: [f64; 8] = [
    -0.0040540580,
    0.0218612288,
    -0.0559098861,
    0.0964200441,
    -0.1390853351,
    0.1994653599,
    -0.3332985605,
    0.9999993329,
];

impl Translator<'_> {
    /// An operation on floats, with the freedom that shaders have.
    pub fn float(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = self.out.body.ty(args[0]);
        let flags = match op {
            Op::FAdd | Op::FSub | Op::FMul => Flags::CONTRACT,
            Op::FDiv | Op::Sqrt if ty.lane() != Type::F64 => Flags::RELAXED,
            _ => Flags::empty(),
        };
        self.out.flagged(op, ty, flags, args)
    }

    /// A constant of the type of a float.
    pub fn like(&mut self, value: Value, number: f64) -> Value {
        let ty = self.out.body.ty(value);
        self.out.constant(ty, from_f64(ty.lane(), number))
    }

    pub fn with(&mut self, op: Op, value: Value, number: f64) -> Value {
        let constant = self.like(value, number);
        self.float(op, &[value, constant])
    }

    pub fn subtracted_from(&mut self, number: f64, value: Value) -> Value {
        let constant = self.like(value, number);
        self.float(Op::FSub, &[constant, value])
    }

    pub fn compare_floats(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.out.typed(Op::FCmp(cond), Type::I1.by(self.out.body.ty(a).lanes), &[a, b])
    }

    pub fn is_negative(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0.0);
        self.compare_floats(FloatCond::LESS, value, zero)
    }

    pub fn clamp(&mut self, value: Value, low: f64, high: f64) -> Value {
        let raised = self.with(Op::FMax, value, low);
        self.with(Op::FMin, raised, high)
    }

    pub fn math(&mut self, handle: Expression, fun: MathFunction, args: [Option<Expression>; 4]) -> Result<Item> {
        use MathFunction::*;
        let expressions: Vec<Expression> = args.into_iter().flatten().collect();
        if let Transpose | Determinant | Inverse = fun {
            return self.matrix_function(handle, fun, expressions[0]);
        }
        let lanes = self.lanes_of(expressions[0])?;
        let args = expressions.iter().map(|&arg| self.value(arg)).collect::<Result<Values>>()?;
        let pair = match (fun, &args[..]) {
            (Modf, &[x]) => {
                let whole = self.float(Op::Round(Rounding::TowardZero), &[x]);
                [self.float(Op::FSub, &[x, whole]), whole]
            }
            (Frexp, &[x]) => [
                self.float(Op::FrexpMantissa, &[x]),
                self.out.typed(Op::FrexpExponent, Type::I32.by(lanes.count), &[x]),
            ],
            (Outer, &[column, row]) => return self.outer_product(handle, column, row),
            _ => {
                let value = match lanes.scalar.kind {
                    ScalarKind::Float => {
                        self.float_function(fun, &args).or_else(|| self.geometric_function(fun, &args))
                    }
                    _ => self.int_function(fun, &args, lanes.is_signed()),
                };
                return value
                    .or_else(|| self.packing_function(fun, &args))
                    .map_or_else(|| self.unsupported(&fun), |it| Ok(Item::Value(it)));
            }
        };
        self.compose(self.shape_of(handle)?, &pair.map(Item::Value))
    }

    fn float_function(&mut self, fun: MathFunction, args: &[Value]) -> Option<Value> {
        use MathFunction::*;
        let direct = match fun {
            Abs => Op::FAbs,
            Min => Op::FMin,
            Max => Op::FMax,
            Ceil => Op::Round(Rounding::Ceil),
            Floor => Op::Round(Rounding::Floor),
            Round => Op::Round(Rounding::NearestEven),
            Trunc => Op::Round(Rounding::TowardZero),
            Fract => Op::Fract,
            Sqrt => Op::Sqrt,
            Fma => Op::FMulAdd,
            Ldexp => Op::Ldexp,
            Sin => Op::Math(Math::Sin),
            Cos => Op::Math(Math::Cos),
            Exp => Op::Math(Math::Exp),
            Exp2 => Op::Math(Math::Exp2),
            Log => Op::Math(Math::Log),
            Log2 => Op::Math(Math::Log2),
            _ => return self.composite_function(fun, args).or_else(|| self.transcendental_function(fun, args)),
        };
        Some(self.float(direct, args))
    }

    fn composite_function(&mut self, fun: MathFunction, args: &[Value]) -> Option<Value> {
        use MathFunction::*;
        Some(match (fun, args) {
            (Clamp, &[x, low, high]) => {
                let raised = self.float(Op::FMax, &[x, low]);
                self.float(Op::FMin, &[raised, high])
            }
            (Saturate, &[x]) => self.clamp(x, 0.0, 1.0),
            (Radians, &[x]) => self.with(Op::FMul, x, PI / 180.0),
            (Degrees, &[x]) => self.with(Op::FMul, x, 180.0 / PI),
            (InverseSqrt, &[x]) => self.inverse_root(x),
            (Sign, &[x]) => {
                let (zero, one) = (self.like(x, 0.0), self.like(x, 1.0));
                let (is_zero, unit) =
                    (self.compare_floats(FloatCond::EQUAL, x, zero), self.float(Op::CopySign, &[one, x]));
                self.out.select(is_zero, zero, unit)
            }
            (Step, &[edge, x]) => {
                let (zero, one) = (self.like(x, 0.0), self.like(x, 1.0));
                let is_below = self.compare_floats(FloatCond::LESS, x, edge);
                self.out.select(is_below, zero, one)
            }
            (Mix, &[a, b, t]) => {
                let t = self.widen(t, self.out.body.ty(a).lanes);
                let rest = self.subtracted_from(1.0, t);
                let (a, b) = (self.float(Op::FMul, &[a, rest]), self.float(Op::FMul, &[b, t]));
                self.float(Op::FAdd, &[a, b])
            }
            (SmoothStep, &[low, high, x]) => {
                let (past, width) = (self.float(Op::FSub, &[x, low]), self.float(Op::FSub, &[high, low]));
                let t = self.float(Op::FDiv, &[past, width]);
                let t = self.clamp(t, 0.0, 1.0);
                let (square, twice) = (self.float(Op::FMul, &[t, t]), self.with(Op::FMul, t, 2.0));
                let factor = self.subtracted_from(3.0, twice);
                self.float(Op::FMul, &[square, factor])
            }
            (QuantizeToF16, &[x]) => {
                let ty = self.out.body.ty(x);
                let half = self.out.typed(Op::FConvert, Type::F16.by(ty.lanes), &[x]);
                self.out.typed(Op::FConvert, ty, &[half])
            }
            _ => return None,
        })
    }

    pub fn inverse_root(&mut self, x: Value) -> Value {
        if self.out.body.ty(x).lane() != Type::F64 {
            return self.float(Op::Native(wavelift_ir::Native::Rsq), &[x]);
        }
        let (one, root) = (self.like(x, 1.0), self.float(Op::Sqrt, &[x]));
        self.float(Op::FDiv, &[one, root])
    }

    fn transcendental_function(&mut self, fun: MathFunction, args: &[Value]) -> Option<Value> {
        use MathFunction::*;
        Some(match (fun, args) {
            (Pow, &[x, y]) => {
                let logarithm = self.float(Op::Math(Math::Log2), &[x]);
                let product = self.float(Op::FMul, &[y, logarithm]);
                self.float(Op::Math(Math::Exp2), &[product])
            }
            (Tan, &[x]) => {
                let parts = [Math::Sin, Math::Cos].map(|math| self.float(Op::Math(math), &[x]));
                self.float(Op::FDiv, &parts)
            }
            (Sinh | Cosh | Tanh, &[x]) => {
                // Beyond this `tanh` is 1, and the powers would overflow even as halves.
                let x = if fun == Tanh { self.clamp(x, -10.0, 10.0) } else { x };
                let powers = [x, self.float(Op::FNeg, &[x])].map(|x| self.float(Op::Math(Math::Exp), &[x]));
                let [odd, even] = [Op::FSub, Op::FAdd].map(|op| self.float(op, &powers));
                match fun {
                    Sinh => self.with(Op::FMul, odd, 0.5),
                    Cosh => self.with(Op::FMul, even, 0.5),
                    _ => self.float(Op::FDiv, &[odd, even]),
                }
            }
            (Asinh | Acosh, &[x]) => {
                let (size, square) = (self.float(Op::FAbs, &[x]), self.float(Op::FMul, &[x, x]));
                let square = self.with(Op::FAdd, square, if fun == Asinh { 1.0 } else { -1.0 });
                let root = self.float(Op::Sqrt, &[square]);
                let sum = self.float(Op::FAdd, &[size, root]);
                let logarithm = self.float(Op::Math(Math::Log), &[sum]);
                self.float(Op::CopySign, &[logarithm, x])
            }
            (Atanh, &[x]) => {
                let parts = [self.with(Op::FAdd, x, 1.0), self.subtracted_from(1.0, x)];
                let ratio = self.float(Op::FDiv, &parts);
                let logarithm = self.float(Op::Math(Math::Log), &[ratio]);
                self.with(Op::FMul, logarithm, 0.5)
            }
            (Asin | Acos, &[x]) => {
                let parts = [self.with(Op::FAdd, x, 1.0), self.subtracted_from(1.0, x)];
                let square = self.float(Op::FMul, &parts);
                let other = self.float(Op::Sqrt, &[square]);
                if fun == Asin { self.angle(x, other) } else { self.angle(other, x) }
            }
            (Atan, &[x]) => {
                let one = self.like(x, 1.0);
                self.angle(x, one)
            }
            (Atan2, &[y, x]) => self.angle(y, x),
            _ => return None,
        })
    }

    /// `atan2`: the angle in the first octant, mirrored into place.
    fn angle(&mut self, y: Value, x: Value) -> Value {
        let sizes = [y, x].map(|side| self.float(Op::FAbs, &[side]));
        let sides = [Op::FMin, Op::FMax].map(|op| self.float(op, &sizes));
        let slope = self.float(Op::FDiv, &sides);
        // Also makes zero of the NaN at the origin.
        let slope = self.with(Op::FMax, slope, 0.0);
        let (square, mut sum) = (self.float(Op::FMul, &[slope, slope]), self.like(x, ARCTANGENT[0]));
        for coefficient in &ARCTANGENT[1..] {
            let coefficient = self.like(x, *coefficient);
            sum = self.float(Op::FMulAdd, &[sum, square, coefficient]);
        }
        let mut angle = self.float(Op::FMul, &[sum, slope]);
        let mirrors =
            [(self.compare_floats(FloatCond::GREATER, sizes[0], sizes[1]), FRAC_PI_2), (self.is_negative(x), PI)];
        for (is_mirrored, line) in mirrors {
            let mirrored = self.subtracted_from(line, angle);
            angle = self.out.select(is_mirrored, mirrored, angle);
        }
        self.float(Op::CopySign, &[angle, y])
    }
}
