//! The instructions that have a result. The caller checks its type.

use spirv::{GlslStd450Op as Glsl, Op as Spv};
use wavelift_ir::{FloatCond, IntCond, Op, Rounding, Value};

use super::{Declaration, Decoder, Result, subgroup};
use crate::emitter::Values;
use crate::shader::lower::Item;

/// An instruction that is one operation of the IR, by what its operands and its result are.
#[derive(Clone, Copy)]
pub enum Simple {
    /// All of one type.
    Unary(Op),
    Binary(Op),
    Not,
    Shift(Op),
    Ints(IntCond),
    Floats(FloatCond),
    Conversion(Op),
}

pub fn simple(op: Spv) -> Option<Simple> {
    use Simple::*;
    const LESS: FloatCond = FloatCond::LESS;
    const EQUAL: FloatCond = FloatCond::EQUAL;
    const GREATER: FloatCond = FloatCond::GREATER;
    Some(match op {
        Spv::Not | Spv::LogicalNot => Not,
        Spv::FNegate => Unary(Op::FNeg),
        Spv::BitReverse => Unary(Op::BitReverse),
        Spv::IAdd => Binary(Op::Add),
        Spv::ISub => Binary(Op::Sub),
        Spv::IMul => Binary(Op::Mul),
        Spv::UDiv => Binary(Op::UDiv),
        Spv::SDiv => Binary(Op::SDiv),
        Spv::UMod => Binary(Op::URem),
        Spv::SRem => Binary(Op::SRem),
        Spv::FAdd => Binary(Op::FAdd),
        Spv::FSub => Binary(Op::FSub),
        Spv::FMul => Binary(Op::FMul),
        Spv::FDiv => Binary(Op::FDiv),
        Spv::FRem => Binary(Op::FRem),
        Spv::BitwiseAnd | Spv::LogicalAnd => Binary(Op::And),
        Spv::BitwiseOr | Spv::LogicalOr => Binary(Op::Or),
        Spv::BitwiseXor => Binary(Op::Xor),
        Spv::ShiftLeftLogical => Shift(Op::Shl),
        Spv::ShiftRightLogical => Shift(Op::LShr),
        Spv::ShiftRightArithmetic => Shift(Op::AShr),
        Spv::IEqual | Spv::LogicalEqual => Ints(IntCond::Eq),
        Spv::INotEqual | Spv::LogicalNotEqual => Ints(IntCond::Ne),
        Spv::ULessThan => Ints(IntCond::ULt),
        Spv::ULessThanEqual => Ints(IntCond::ULe),
        Spv::UGreaterThan => Ints(IntCond::UGt),
        Spv::UGreaterThanEqual => Ints(IntCond::UGe),
        Spv::SLessThan => Ints(IntCond::SLt),
        Spv::SLessThanEqual => Ints(IntCond::SLe),
        Spv::SGreaterThan => Ints(IntCond::SGt),
        Spv::SGreaterThanEqual => Ints(IntCond::SGe),
        Spv::FOrdEqual => Floats(EQUAL),
        Spv::FOrdNotEqual => Floats(LESS | GREATER),
        Spv::FOrdLessThan => Floats(LESS),
        Spv::FOrdLessThanEqual => Floats(LESS | EQUAL),
        Spv::FOrdGreaterThan => Floats(GREATER),
        Spv::FOrdGreaterThanEqual => Floats(GREATER | EQUAL),
        Spv::FUnordEqual => Floats(!(LESS | GREATER)),
        Spv::FUnordNotEqual => Floats(!EQUAL),
        Spv::FUnordLessThan => Floats(!(GREATER | EQUAL)),
        Spv::FUnordLessThanEqual => Floats(!GREATER),
        Spv::FUnordGreaterThan => Floats(!(LESS | EQUAL)),
        Spv::FUnordGreaterThanEqual => Floats(!LESS),
        Spv::ConvertFToU => Conversion(Op::FToU),
        Spv::ConvertFToS => Conversion(Op::FToS),
        Spv::ConvertUToF => Conversion(Op::UToF),
        Spv::ConvertSToF => Conversion(Op::SToF),
        _ => return None,
    })
}

impl<'a> Decoder<'a> {
    pub fn operation(&mut self, op: Spv, ty: u32, operands: &'a [u32]) -> Result<Item> {
        let value = match simple(op) {
            Some(Simple::Not) => self.values(operands).map(|[x]| self.low.out.op_imm(Op::Xor, x, u64::MAX)),
            Some(Simple::Unary(op)) => self.values::<1>(operands).map(|args| self.low.apply(op, &args)),
            Some(Simple::Binary(op)) => self.values::<2>(operands).map(|args| self.low.apply(op, &args)),
            Some(Simple::Shift(op)) => self.values(operands).map(|[x, amount]| self.low.shift(op, x, amount)),
            Some(Simple::Ints(cond)) => self.values(operands).map(|[a, b]| self.low.out.compare(cond, a, b)),
            Some(Simple::Floats(cond)) => self.values(operands).map(|[a, b]| self.low.compare_floats(cond, a, b)),
            Some(Simple::Conversion(op)) => {
                let (args, ty) = (self.values::<1>(operands)?, self.ty(ty)?);
                Ok(self.low.out.typed(op, ty, &args))
            }
            None if op == Spv::Load => return self.load(operands),
            None if matches!(op, Spv::AccessChain | Spv::InBoundsAccessChain) => return self.access_chain(operands),
            None => return self.structural(op, ty, operands),
        };
        value.map(Item::Value)
    }

    /// An operation with the decoration `FPRoundingMode`.
    #[cold]
    pub fn rounded(&mut self, op: Spv, ty: u32, operands: &'a [u32], rounding: Rounding) -> Result<Item> {
        if op != Spv::FConvert {
            return self
                .low
                .unsupported(format!("the decoration FPRoundingMode is supported on OpFConvert, not on Op{op:?}"));
        }
        let ([x], to) = (self.values(operands)?, self.ty(ty)?);
        if !to.is_float() || to.lane_bits() >= self.low.out.body.ty(x).lane_bits() {
            return self.structural(op, ty, operands);
        }
        let narrow = self.low.out.narrow_float(x, to, rounding);
        Ok(Item::Value(if self.low.floats.flushes(to) { self.low.out.op(Op::Canonicalize, &[narrow]) } else { narrow }))
    }

    /// What takes or gives pointers and values that have members.
    fn structural(&mut self, op: Spv, ty: u32, operands: &'a [u32]) -> Result<Item> {
        match op {
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => self.pointer_access_chain(operands),
            Spv::Undef => self.undefined(ty),
            Spv::CopyObject | Spv::CopyLogical => self.item(self.exactly::<1>(operands)?[0]),
            Spv::CompositeConstruct => self.items(operands).and_then(|items| self.compose(ty, &items)),
            Spv::MatrixTimesScalar if self.role(ty).is_some() => self.cooperative(op, ty, operands).map(Item::Value),
            Spv::Select => {
                let [condition, a, b] = self.exactly(operands)?;
                let (layout, condition, items) =
                    (self.layout(ty)?, self.value(condition)?, [self.item(a)?, self.item(b)?]);
                self.low.select(condition, layout, items)
            }
            Spv::CompositeExtract => {
                let ([whole], indices) = self.leading(operands)?;
                let whole = self.item(whole)?;
                indices.iter().try_fold(whole, |whole, &index| self.low.part(whole, index))
            }
            Spv::CompositeInsert => {
                let ([new, whole], indices) = self.leading(operands)?;
                let (new, whole) = (self.item(new)?, self.item(whole)?);
                self.insert(whole, indices, new)
            }
            Spv::VectorTimesScalar
            | Spv::MatrixTimesScalar
            | Spv::VectorTimesMatrix
            | Spv::MatrixTimesVector
            | Spv::MatrixTimesMatrix => {
                let [left, right] = self.exactly(operands)?.map(|id| self.item(id));
                self.low.product(left?, right?)
            }
            Spv::OuterProduct => self.values(operands).and_then(|[column, row]| self.low.outer_product(column, row)),
            Spv::Transpose => self.item(self.exactly::<1>(operands)?[0]).and_then(|matrix| self.low.transpose(matrix)),
            Spv::IAddCarry | Spv::ISubBorrow | Spv::UMulExtended | Spv::SMulExtended => {
                let halves = self.values(operands).map(|args| self.double_width(op, args))?;
                self.low.compose(self.layout(ty)?, &halves.map(Item::Value))
            }
            Spv::ExtInst => self.extended(ty, operands),
            _ => self.arithmetic(op, ty, operands).map(Item::Value),
        }
    }

    fn insert(&mut self, whole: Item, indices: &[u32], new: Item) -> Result<Item> {
        let mut path = smallvec::SmallVec::<[Item; 4]>::new();
        let mut inner = whole;
        for &index in indices {
            path.push(inner);
            inner = self.low.part(inner, index)?;
        }
        path.into_iter().zip(indices).rev().try_fold(new, |new, (whole, &index)| self.low.with_part(whole, index, new))
    }

    fn extended(&mut self, ty: u32, operands: &'a [u32]) -> Result<Item> {
        let ([set, number], args) = self.leading(operands)?;
        let Some(fun) = Glsl::from_u32(number).filter(|_| self.declaration(set) == Declaration::Glsl) else {
            return self.low.unsupported("only the extended instructions of GLSL.std.450 are supported");
        };
        let layout = self.layout(ty)?;
        let (Glsl::Modf | Glsl::Frexp, &[x, pointer]) = (fun, args) else {
            return self.items(args).and_then(|items| self.low.function(fun, &items, layout));
        };
        // These store the second of their results.
        let (x, lvalue) = (self.value(x)?, self.lvalue(pointer)?);
        let [first, second] = self.low.two_parts(fun, x).map(Item::Value);
        self.low.store(lvalue, second).map(|()| first)
    }

    /// What takes and gives scalars and vectors, and is more than one operation.
    fn arithmetic(&mut self, op: Spv, ty: u32, operands: &'a [u32]) -> Result<Value> {
        match op {
            Spv::SNegate => self.values(operands).map(|[x]| self.low.negate(x)),
            Spv::SMod => self.values(operands).map(|[a, b]| self.signed_modulo(a, b)),
            Spv::FMod => self.values(operands).map(|[a, b]| self.float_modulo(a, b)),
            Spv::Dot => self.values(operands).map(|[a, b]| self.low.dot(a, b)),
            Spv::Any => self.values(operands).map(|[x]| self.low.reduce(Op::Or, x)),
            Spv::All => self.values(operands).map(|[x]| self.low.reduce(Op::And, x)),
            Spv::IsNan => self.values(operands).map(|[x]| self.low.compare_floats(FloatCond::UNORDERED, x, x)),
            Spv::IsInf => self.values(operands).map(|[x]| self.low.is_infinite(x)),
            Spv::QuantizeToF16 => self.values(operands).map(|[x]| self.low.quantize(x)),
            Spv::BitFieldInsert => self.values(operands).map(|args| self.low.insert_bits(args)),
            Spv::BitFieldSExtract => self.values(operands).map(|args| self.low.extract_bits(args, true)),
            Spv::BitFieldUExtract => self.values(operands).map(|args| self.low.extract_bits(args, false)),
            Spv::Bitcast
            | Spv::ConvertPtrToU
            | Spv::ConvertUToPtr
            | Spv::UConvert
            | Spv::SConvert
            | Spv::FConvert
            | Spv::BitCount => {
                let ([x], ty, out) = (self.values(operands)?, self.ty(ty)?, &mut self.low.out);
                let x = if op == Spv::BitCount { out.op(Op::Popcount, &[x]) } else { x };
                Ok(match op {
                    _ if out.body.ty(x) == ty => x,
                    Spv::Bitcast => out.bitcast(x, ty),
                    Spv::FConvert => out.typed(Op::FConvert, ty, &[x]),
                    _ => out.resize(x, ty.lane_bits(), op == Spv::SConvert),
                })
            }
            Spv::VectorExtractDynamic => {
                let [vector, index] = self.exactly(operands)?;
                let (vector, index) = (self.value(vector)?, self.index(index)?);
                self.low.lane(vector, index)
            }
            Spv::VectorInsertDynamic => {
                let [vector, new, index] = self.exactly(operands)?;
                let (vector, new, index) = (self.value(vector)?, self.value(new)?, self.index(index)?);
                self.low.with_lane(vector, index, new)
            }
            Spv::VectorShuffle => self.shuffle(operands),
            Spv::ArrayLength => {
                let [pointer, member] = self.exactly(operands)?;
                let lvalue = self.lvalue(pointer).and_then(|lvalue| self.low.member(lvalue, member))?;
                self.low.runtime_length(lvalue)
            }
            Spv::SDot | Spv::UDot | Spv::SUDot | Spv::SDotAccSat | Spv::UDotAccSat | Spv::SUDotAccSat => {
                self.integer_dot(op, ty, operands)
            }
            Spv::CooperativeMatrixLoadKHR | Spv::CooperativeMatrixMulAddKHR | Spv::CooperativeMatrixLengthKHR => {
                self.cooperative(op, ty, operands)
            }
            _ if let Some(is_scoped) = subgroup::is_scoped(op) => self.subgroup(op, ty, is_scoped, operands),
            _ => self.atomic(op, ty, operands),
        }
    }

    fn shuffle(&mut self, operands: &'a [u32]) -> Result<Value> {
        let ([a, b], picks @ ([_, _] | [_, _, _] | [_, _, _, _])) = self.leading(operands)? else {
            return self.wrong_operand_count();
        };
        let ([a, b], out) = (self.values(&[a, b])?, &mut self.low.out);
        let [first, second] = [a, b].map(|vector| u32::from(out.body.ty(vector).lanes));
        let pick = |&lane: &u32| match lane {
            u32::MAX => Some(out.body.undef(out.body.ty(a).lane())),
            _ if lane < first => Some(out.extract(a, lane)),
            _ => (lane - first < second).then(|| out.extract(b, lane - first)),
        };
        match picks.iter().map(pick).collect::<Option<Values>>() {
            Some(lanes) => Ok(out.vector(&lanes)),
            None => self.low.invalid("this shuffle picks a lane that its vectors lack"),
        }
    }

    /// The low half of a result, and the high half or the carry.
    fn double_width(&mut self, op: Spv, [a, b]: [Value; 2]) -> [Value; 2] {
        let out = &mut self.low.out;
        let (low, [less, more]) = match op {
            Spv::IAddCarry => {
                let sum = out.op(Op::Add, &[a, b]);
                (sum, [sum, a])
            }
            Spv::ISubBorrow => (out.op(Op::Sub, &[a, b]), [a, b]),
            Spv::UMulExtended => return [Op::Mul, Op::UMulHi].map(|op| out.op(op, &[a, b])),
            _ => return [Op::Mul, Op::SMulHi].map(|op| out.op(op, &[a, b])),
        };
        let wraps = out.compare(IntCond::ULt, less, more);
        [low, out.resize(wraps, out.body.ty(a).lane_bits(), false)]
    }

    /// The remainder that has the sign of the divisor.
    fn signed_modulo(&mut self, a: Value, b: Value) -> Value {
        let out = &mut self.low.out;
        let remainder = out.op(Op::SRem, &[a, b]);
        let signs = out.op(Op::Xor, &[remainder, b]);
        let tests = [out.compare_imm(IntCond::SLt, signs, 0), out.compare_imm(IntCond::Ne, remainder, 0)];
        let (is_opposed, moved) = (out.op(Op::And, &tests), out.op(Op::Add, &[remainder, b]));
        out.select(is_opposed, moved, remainder)
    }

    /// `a - b * floor(a / b)`
    fn float_modulo(&mut self, a: Value, b: Value) -> Value {
        let quotient = self.low.apply(Op::FDiv, &[a, b]);
        let whole = self.low.apply(Op::Round(Rounding::Floor), &[quotient]);
        let multiple = self.low.apply(Op::FMul, &[whole, b]);
        self.low.apply(Op::FSub, &[a, multiple])
    }
}
