//! The built-in functions on integers, and those that pack several numbers into a dword.

use naga::MathFunction;
use wavelift_ir::{IntCond, Op, Rounding, Type, Value};

use super::Translator;

impl Translator<'_> {
    pub fn int_function(&mut self, fun: MathFunction, args: &[Value], is_signed: bool) -> Option<Value> {
        use MathFunction::*;
        let (min, max) = if is_signed { (Op::SMin, Op::SMax) } else { (Op::UMin, Op::UMax) };
        let (ty, out) = (self.out.body.ty(args[0]), &mut self.out);
        Some(match (fun, args) {
            (Abs, &[x]) if !is_signed => x,
            (Abs, _) => out.op(Op::Abs, args),
            (Min, _) => out.op(min, args),
            (Max, _) => out.op(max, args),
            (Clamp, &[x, low, high]) => {
                let raised = out.op(max, &[x, low]);
                out.op(min, &[raised, high])
            }
            (Sign, &[x]) => {
                let raised = out.op_imm(Op::SMax, x, u64::MAX);
                out.op_imm(Op::SMin, raised, 1)
            }
            (Dot, _) => {
                let products = out.op(Op::Mul, args);
                self.reduce(Op::Add, products)
            }
            (CountTrailingZeros, _) => out.op(Op::Ctz, args),
            (CountLeadingZeros, _) => out.op(Op::Clz, args),
            (CountOneBits, _) => out.op(Op::Popcount, args),
            (ReverseBits, _) => out.op(Op::BitReverse, args),
            (FirstTrailingBit, &[x]) => {
                let (is_zero, none) = (out.compare_imm(IntCond::Eq, x, 0), out.constant(ty, u64::MAX));
                let position = out.op(Op::Ctz, args);
                out.select(is_zero, none, position)
            }
            (FirstLeadingBit, &[mut x]) => {
                let top = out.constant(ty, (ty.lane_bits() - 1).into());
                if is_signed {
                    let sign = out.op(Op::AShr, &[x, top]);
                    x = out.op(Op::Xor, &[x, sign]);
                }
                let zeros = out.op(Op::Clz, &[x]);
                out.op(Op::Sub, &[top, zeros])
            }
            (ExtractBits, &[x, offset, count]) => {
                let (offset, unused, is_empty) = self.field(ty, offset, count);
                let above = self.out.op(Op::Sub, &[unused, offset]);
                let raised = self.out.op(Op::Shl, &[x, above]);
                let field = self.out.op(if is_signed { Op::AShr } else { Op::LShr }, &[raised, unused]);
                let zero = self.out.constant(ty, 0);
                self.out.select(is_empty, zero, field)
            }
            (InsertBits, &[x, new, offset, count]) => {
                let (offset, unused, is_empty) = self.field(ty, offset, count);
                let out = &mut self.out;
                let ones = out.constant(ty, u64::MAX);
                let ones = out.op(Op::LShr, &[ones, unused]);
                let [mask, new] = [ones, new].map(|bits| out.op(Op::Shl, &[bits, offset]));
                let changes = out.op(Op::Xor, &[x, new]);
                let changes = out.op(Op::And, &[changes, mask]);
                let changed = out.op(Op::Xor, &[x, changes]);
                out.select(is_empty, x, changed)
            }
            _ => return None,
        })
    }

    /// A bit field, cut to fit in a type: its offset, how many bits lie outside it, and whether that is all of them.
    fn field(&mut self, ty: Type, offset: Value, count: Value) -> (Value, Value, Value) {
        let width = self.out.constant(Type::I32, ty.lane_bits().into());
        let offset = self.out.op(Op::UMin, &[offset, width]);
        let room = self.out.op(Op::Sub, &[width, offset]);
        let count = self.out.op(Op::UMin, &[count, room]);
        let [offset, unused] = [offset, self.out.op(Op::Sub, &[width, count])].map(|bits| {
            let bits = self.out.resize(bits, ty.lane_bits(), false);
            self.widen(bits, ty.lanes)
        });
        (offset, unused, self.out.compare_imm(IntCond::Eq, count, 0))
    }

    pub fn packing_function(&mut self, fun: MathFunction, args: &[Value]) -> Option<Value> {
        use MathFunction::*;
        let (x, bytes, shorts, halves) = (args[0], Type::I8.by(4), Type::I16.by(2), Type::F16.by(2));
        let is_signed = matches!(fun, Pack4x8snorm | Pack2x16snorm | Unpack4x8snorm | Unpack2x16snorm | Unpack4xI8);
        let narrow = match fun {
            Pack4x8snorm | Pack4x8unorm => self.normalized(x, bytes, is_signed),
            Pack2x16snorm | Pack2x16unorm => self.normalized(x, shorts, is_signed),
            Pack2x16float => self.out.typed(Op::FConvert, halves, &[x]),
            Pack4xI8 | Pack4xU8 => self.out.resize(x, 8, false),
            Pack4xU8Clamp => {
                let capped = self.out.op_imm(Op::UMin, x, 255);
                self.out.resize(capped, 8, false)
            }
            Pack4xI8Clamp => {
                let raised = self.out.op_imm(Op::SMax, x, -128i64 as u64);
                let capped = self.out.op_imm(Op::SMin, raised, 127);
                self.out.resize(capped, 8, false)
            }
            Unpack4x8snorm | Unpack4x8unorm => return Some(self.denormalized(x, bytes, is_signed)),
            Unpack2x16snorm | Unpack2x16unorm => return Some(self.denormalized(x, shorts, is_signed)),
            Unpack2x16float => {
                let narrow = self.out.bitcast(x, halves);
                return Some(self.out.typed(Op::FConvert, Type::F32.by(2), &[narrow]));
            }
            Unpack4xI8 | Unpack4xU8 => {
                let narrow = self.out.bitcast(x, bytes);
                return Some(self.out.resize(narrow, 32, is_signed));
            }
            Dot4I8Packed | Dot4U8Packed => {
                let args =
                    [self.out.bitcast(x, bytes), self.out.bitcast(args[1], bytes), self.out.constant(Type::I32, 0)];
                let dot = wavelift_ir::Dot { signed: [fun == Dot4I8Packed; 2], clamp: false };
                return Some(self.out.typed(Op::Dot(dot), Type::I32, &args));
            }
            _ => return None,
        };
        Some(self.out.bitcast(narrow, Type::I32))
    }

    /// Floats from -1 or 0 to 1, as integers that span a narrow type.
    fn normalized(&mut self, x: Value, narrow: Type, is_signed: bool) -> Value {
        let clamped = self.clamp(x, if is_signed { -1.0 } else { 0.0 }, 1.0);
        let scaled = self.with(Op::FMul, clamped, greatest(narrow, is_signed));
        let raised = self.with(Op::FAdd, scaled, 0.5);
        let rounded = self.float(Op::Round(Rounding::Floor), &[raised]);
        let whole = self.out.typed(Op::FToS, Type::I32.by(narrow.lanes), &[rounded]);
        self.out.resize(whole, narrow.lane_bits(), false)
    }

    fn denormalized(&mut self, dword: Value, narrow: Type, is_signed: bool) -> Value {
        let lanes = self.out.bitcast(dword, narrow);
        let whole = self.out.typed(if is_signed { Op::SToF } else { Op::UToF }, Type::F32.by(narrow.lanes), &[lanes]);
        let scaled = self.with(Op::FMul, whole, 1.0 / greatest(narrow, is_signed));
        if is_signed { self.with(Op::FMax, scaled, -1.0) } else { scaled }
    }
}

fn greatest(ty: Type, is_signed: bool) -> f64 {
    f64::from((1u32 << (ty.lane_bits() - u32::from(is_signed))) - 1)
}
