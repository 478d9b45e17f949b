//! The built-in functions. Most have a counterpart in SPIR-V.

use naga::{MathFunction, ScalarKind};
use smallvec::SmallVec;
use spirv::GlslStd450Op as Glsl;
use wavelift_ir::{Op, Type, Value};

use super::{Expression, Result, Translator};
use crate::emitter::Values;
use crate::shader::lower::Item;

impl Translator<'_> {
    pub fn math(&mut self, handle: Expression, fun: MathFunction, args: [Option<Expression>; 4]) -> Result<Item> {
        let kind = self.scalar_of(args[0].unwrap_or(handle))?.kind;
        let items = args.into_iter().flatten().map(|arg| self.item(arg)).collect::<Result<SmallVec<[Item; 4]>>>()?;
        if let Some(counterpart) = counterpart(fun, kind) {
            return self.low.function(counterpart, &items, self.layout_of(handle)?);
        } else if fun == MathFunction::Transpose {
            return self.low.transpose(items[0]);
        }
        let args = items.iter().map(|&item| self.low.value(item)).collect::<Result<Values>>()?;
        self.own_function(fun, kind, &args).map(Item::Value)
    }

    fn own_function(&mut self, fun: MathFunction, kind: ScalarKind, args: &[Value]) -> Result<Value> {
        use MathFunction::*;
        let (low, bytes) = (&mut *self.low, Type::I8.by(4));
        Ok(match (fun, args) {
            (Abs, &[unsigned]) => unsigned,
            (Saturate, &[x]) => low.clamp(x, 0.0, 1.0),
            (QuantizeToF16, &[x]) => low.quantize(x),
            (Dot, &[a, b]) if kind == ScalarKind::Float => low.dot(a, b),
            (Dot, _) => {
                let products = low.apply(Op::Mul, args);
                low.reduce(Op::Add, products)
            }
            (CountTrailingZeros, _) => low.apply(Op::Ctz, args),
            (CountLeadingZeros, _) => low.apply(Op::Clz, args),
            (CountOneBits, _) => low.apply(Op::Popcount, args),
            (ReverseBits, _) => low.apply(Op::BitReverse, args),
            (ExtractBits, &[x, offset, count]) => low.extract_bits([x, offset, count], kind == ScalarKind::Sint),
            (InsertBits, &[x, new, offset, count]) => low.insert_bits([x, new, offset, count]),
            (Pack4xI8 | Pack4xU8 | Pack4xI8Clamp | Pack4xU8Clamp, &[mut x]) => {
                if fun == Pack4xU8Clamp {
                    x = low.out.op_imm(Op::UMin, x, 255);
                } else if fun == Pack4xI8Clamp {
                    x = low.out.op_imm(Op::SMax, x, -128i64 as u64);
                    x = low.out.op_imm(Op::SMin, x, 127);
                }
                let narrow = low.out.resize(x, 8, false);
                low.out.bitcast(narrow, Type::I32)
            }
            (Unpack4xI8 | Unpack4xU8, &[x]) => {
                let narrow = low.out.bitcast(x, bytes);
                low.out.resize(narrow, 32, fun == Unpack4xI8)
            }
            (Dot4I8Packed | Dot4U8Packed, &[a, b]) => {
                low.integer_dot([a, b], [fun == Dot4I8Packed; 2], Type::I32, None)
            }
            _ => return self.unsupported(&fun),
        })
    }
}

/// The function of `GLSL.std.450` that does the same to operands of a kind.
fn counterpart(fun: MathFunction, kind: ScalarKind) -> Option<Glsl> {
    use MathFunction::*;
    let by_kind = |float, signed, unsigned| match kind {
        ScalarKind::Float => float,
        ScalarKind::Sint => signed,
        _ => unsigned,
    };
    macro_rules! same_names {
        ($($name:ident)*) => {
            match fun {
                $($name => Glsl::$name,)*
                _ => return None,
            }
        };
    }
    Some(match fun {
        Abs if kind == ScalarKind::Float => Glsl::FAbs,
        Abs if kind == ScalarKind::Sint => Glsl::SAbs,
        Min => by_kind(Glsl::FMin, Glsl::SMin, Glsl::UMin),
        Max => by_kind(Glsl::FMax, Glsl::SMax, Glsl::UMax),
        Clamp => by_kind(Glsl::FClamp, Glsl::SClamp, Glsl::UClamp),
        Sign => by_kind(Glsl::FSign, Glsl::SSign, Glsl::SSign),
        FirstLeadingBit if kind == ScalarKind::Sint => Glsl::FindSMsb,
        FirstLeadingBit => Glsl::FindUMsb,
        FirstTrailingBit => Glsl::FindILsb,
        Mix => Glsl::FMix,
        Modf => Glsl::ModfStruct,
        Frexp => Glsl::FrexpStruct,
        Pack4x8snorm => Glsl::PackSnorm4x8,
        Pack4x8unorm => Glsl::PackUnorm4x8,
        Pack2x16snorm => Glsl::PackSnorm2x16,
        Pack2x16unorm => Glsl::PackUnorm2x16,
        Pack2x16float => Glsl::PackHalf2x16,
        Unpack4x8snorm => Glsl::UnpackSnorm4x8,
        Unpack4x8unorm => Glsl::UnpackUnorm4x8,
        Unpack2x16snorm => Glsl::UnpackSnorm2x16,
        Unpack2x16unorm => Glsl::UnpackUnorm2x16,
        Unpack2x16float => Glsl::UnpackHalf2x16,
        _ => same_names!(
            Ceil Floor Round Trunc Fract Ldexp Fma Step SmoothStep Sqrt InverseSqrt Pow Exp Exp2 Log Log2
            Radians Degrees Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh
            Length Distance Normalize Cross FaceForward Reflect Refract Determinant
        ),
    })
}
