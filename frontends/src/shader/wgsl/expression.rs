//! Expressions: constants, members, operators and conversions.

use naga::{BinaryOperator, Handle, Literal, RelationalFunction, ScalarKind, UnaryOperator};
use smallvec::SmallVec;
use wavelift_ir::{FloatCond, IntCond, Op, Type, Value};

use super::{Expression, Result, Translator, scalar_type};
use crate::emitter::Values;
use crate::shader::lower::{Item, Layout, Lvalue};

type Items = SmallVec<[Item; 4]>;

impl Translator<'_> {
    /// What an expression has become. One that no statement has evaluated is a constant or a name, and is made anew.
    pub fn item(&mut self, expression: Expression) -> Result<Item> {
        match self.frame.items[expression.index()] {
            Some(item) => Ok(item),
            None => self.nested(|this| this.evaluate(expression)),
        }
    }

    pub fn value(&mut self, expression: Expression) -> Result<Value> {
        self.item(expression).and_then(|item| self.low.value(item))
    }

    pub fn lvalue(&mut self, expression: Expression) -> Result<Lvalue> {
        self.item(expression).and_then(|item| self.low.lvalue(item))
    }

    pub fn evaluate(&mut self, handle: Expression) -> Result<Item> {
        use naga::Expression as E;
        let expression = &self.frame.function.expressions[handle];
        Ok(Item::Value(match *expression {
            E::Literal(literal) => self.literal(literal),
            E::Constant(constant) => return self.constant(constant),
            E::FunctionArgument(index) => return Ok(self.frame.arguments[index as usize]),
            E::LocalVariable(variable) if let Some(&item) = self.frame.variables.get(variable.index()) => {
                return Ok(item);
            }
            E::GlobalVariable(variable) => return self.global(variable),
            E::Load { pointer } => return self.lvalue(pointer).and_then(|lvalue| self.low.load(lvalue)),
            E::ZeroValue(ty) => return self.layout(ty).map(|layout| self.low.zero(layout)),
            E::Compose { ty, ref components } => {
                let items = components.iter().map(|&component| self.item(component)).collect::<Result<Items>>()?;
                return self.low.compose(self.layout(ty)?, &items);
            }
            E::AccessIndex { base, index } => return self.item(base).and_then(|base| self.fixed_member(base, index)),
            E::Access { base, index } => {
                let (base, index) = (self.item(base)?, self.value(index)?);
                return self.indexed_member(base, index);
            }
            E::ArrayLength(array) => self.lvalue(array).and_then(|lvalue| self.low.runtime_length(lvalue))?,
            E::Splat { size, value } => self.value(value).map(|lane| self.low.out.splat(lane, size.into()))?,
            E::Swizzle { size, vector, pattern } => {
                let vector = self.value(vector)?;
                let lanes: Values =
                    pattern[..size as usize].iter().map(|&it| self.low.out.extract(vector, it as u32)).collect();
                self.low.out.vector(&lanes)
            }
            E::Unary { op, expr } => return self.map_columns(expr, |this, value| this.unary(op, value)),
            E::Binary { op, left, right } => match (self.item(left)?, self.item(right)?, self.scalar_of(left)?.kind) {
                (Item::Value(a), Item::Value(b), kind) => self.binary(op, kind, a, b),
                (a, b, _) => return self.matrix_binary(op, a, b),
            },
            E::Select { condition, accept, reject } => {
                let (condition, accept, reject) = (self.value(condition)?, self.value(accept)?, self.value(reject)?);
                self.low.out.select(condition, accept, reject)
            }
            E::Relational { fun, argument } => self.value(argument).map(|value| self.relational(fun, value))?,
            E::Math { fun, arg, arg1, arg2, arg3 } => return self.math(handle, fun, [Some(arg), arg1, arg2, arg3]),
            E::As { expr, .. } => {
                let (from, to) = (self.scalar_of(expr)?, self.scalar_of(handle)?);
                return self.map_columns(expr, |this, value| this.convert(value, from, to));
            }
            E::Bitcast { expr, .. } => {
                let (value, ty) = (self.value(expr)?, self.type_of(handle)?);
                self.low.out.bitcast(value, ty)
            }
            _ => return self.unsupported(expression),
        }))
    }

    fn literal(&mut self, literal: Literal) -> Value {
        self.low.out.body.constant(scalar_type(literal.scalar()), literal_bits(literal))
    }

    fn constant(&mut self, handle: Handle<naga::Constant>) -> Result<Item> {
        if let Some(&item) = self.frame.constants.get(&handle) {
            return Ok(item);
        }
        let item = self.global_expression(self.shader.constants[handle].init)?;
        self.frame.constants.insert(handle, item);
        Ok(item)
    }

    pub fn global_expression(&mut self, expression: Expression) -> Result<Item> {
        use naga::Expression as E;
        self.nested(|this| match this.shader.global_expressions[expression] {
            E::Literal(literal) => Ok(Item::Value(this.literal(literal))),
            E::Constant(constant) => this.constant(constant),
            E::ZeroValue(ty) => this.layout(ty).map(|layout| this.low.zero(layout)),
            E::Splat { size, value } => {
                let lane = this.global_expression(value)?;
                let ty = this.low.out.body.ty(this.low.value(lane)?).by(size.into());
                this.low.compose(Layout::of(ty), &[lane; 4][..size as usize])
            }
            E::Compose { ty, ref components } => {
                let items = components.iter().map(|&it| this.global_expression(it)).collect::<Result<Items>>()?;
                this.low.compose(this.layout(ty)?, &items)
            }
            _ => this.low.unsupported("this constant expression is not supported"),
        })
    }

    fn global(&mut self, variable: Handle<naga::GlobalVariable>) -> Result<Item> {
        if let Some(item) = self.globals[variable.index()] {
            return Ok(item);
        }
        // naga counts a variable as unused if its address is taken but never followed.
        let lvalue = Lvalue::undefined(self.layout(self.shader.global_variables[variable].ty)?);
        Ok(self.low.pointer(lvalue))
    }

    /// A pointer's member is a pointer; a value's is a value.
    fn fixed_member(&mut self, base: Item, index: u32) -> Result<Item> {
        let Item::Pointer(_) = base else { return self.low.part(base, index) };
        let lvalue = self.low.lvalue(base)?;
        if index > 0 && lvalue.layout.length().is_none_or(|length| index >= length) {
            let index = self.low.out.constant(Type::I32, index.into());
            return self.indexed_member(base, index);
        }
        self.low.member(lvalue, index).map(|member| self.low.pointer(member))
    }

    /// An index out of bounds picks the last element.
    fn indexed_member(&mut self, base: Item, index: Value) -> Result<Item> {
        let low = &mut *self.low;
        let lvalue = matches!(base, Item::Pointer(_)).then(|| low.lvalue(base)).transpose()?;
        let layout = lvalue.map_or_else(|| low.layout_of(base), |lvalue| Ok(lvalue.layout))?;
        let last = match (layout.length(), lvalue) {
            (None, Some(lvalue)) => low.runtime_length(lvalue).map(|length| low.out.op_imm(Op::USubSat, length, 1))?,
            (length, _) => low.out.constant(Type::I32, length.unwrap_or(0).saturating_sub(1).into()),
        };
        let index = low.out.resize(index, 32, false);
        let index = low.out.op(Op::UMin, &[index, last]);
        match lvalue {
            Some(lvalue) => low.element(lvalue, index).map(|member| low.pointer(member)),
            None => low.indexed_part(base, index),
        }
    }

    fn map_columns(&mut self, operand: Expression, mut change: impl FnMut(&mut Self, Value) -> Value) -> Result<Item> {
        let columns = self.item(operand).and_then(|item| self.low.columns(item))?;
        let columns: Values = columns.into_iter().map(|column| change(self, column)).collect();
        self.low.join_columns(&columns)
    }

    fn unary(&mut self, op: UnaryOperator, value: Value) -> Value {
        match op {
            UnaryOperator::Negate if self.low.out.body.ty(value).is_float() => self.low.apply(Op::FNeg, &[value]),
            UnaryOperator::Negate => self.low.negate(value),
            UnaryOperator::LogicalNot | UnaryOperator::BitwiseNot => self.low.out.op_imm(Op::Xor, value, u64::MAX),
        }
    }

    fn matrix_binary(&mut self, op: BinaryOperator, a: Item, b: Item) -> Result<Item> {
        match op {
            BinaryOperator::Multiply => self.low.product(a, b),
            BinaryOperator::Add | BinaryOperator::Subtract => {
                let pairs = self.low.columns(a)?.into_iter().zip(self.low.columns(b)?);
                let columns: Values = pairs.map(|(a, b)| self.binary(op, ScalarKind::Float, a, b)).collect();
                self.low.join_columns(&columns)
            }
            _ => self.low.unsupported(format!("the operator {op:?} is not supported on matrices")),
        }
    }

    /// `kind` is that of `a`.
    fn binary(&mut self, op: BinaryOperator, kind: ScalarKind, a: Value, b: Value) -> Value {
        use BinaryOperator::*;
        let low = &mut *self.low;
        let count = low.out.body.ty(a).lanes.max(low.out.body.ty(b).lanes);
        let (a, b) = (low.widen(a, count), low.widen(b, count));
        let (is_float, is_signed) = (kind == ScalarKind::Float, kind == ScalarKind::Sint);
        let mut compare = |float, signed, unsigned| match is_float {
            true => low.compare_floats(float, a, b),
            false => low.out.compare(if is_signed { signed } else { unsigned }, a, b),
        };
        let op = match op {
            Equal => return compare(FloatCond::EQUAL, IntCond::Eq, IntCond::Eq),
            NotEqual => return compare(!FloatCond::EQUAL, IntCond::Ne, IntCond::Ne),
            Less => return compare(FloatCond::LESS, IntCond::SLt, IntCond::ULt),
            LessEqual => return compare(FloatCond::LESS | FloatCond::EQUAL, IntCond::SLe, IntCond::ULe),
            Greater => return compare(FloatCond::GREATER, IntCond::SGt, IntCond::UGt),
            GreaterEqual => return compare(FloatCond::GREATER | FloatCond::EQUAL, IntCond::SGe, IntCond::UGe),
            Add if is_float => Op::FAdd,
            Subtract if is_float => Op::FSub,
            Multiply if is_float => Op::FMul,
            Divide if is_float => Op::FDiv,
            Modulo if is_float => Op::FRem,
            Add => Op::Add,
            Subtract => Op::Sub,
            Multiply => Op::Mul,
            Divide => return self.divide(if is_signed { Op::SDiv } else { Op::UDiv }, a, b),
            Modulo => return self.divide(if is_signed { Op::SRem } else { Op::URem }, a, b),
            And | LogicalAnd => Op::And,
            InclusiveOr | LogicalOr => Op::Or,
            ExclusiveOr => Op::Xor,
            ShiftLeft => return low.shift(Op::Shl, a, b),
            ShiftRight => return low.shift(if is_signed { Op::AShr } else { Op::LShr }, a, b),
        };
        low.apply(op, &[a, b])
    }

    /// A division that has no answer divides by one.
    fn divide(&mut self, op: Op, a: Value, b: Value) -> Value {
        let out = &mut self.low.out;
        let ty = out.body.ty(b);
        let mut fails = out.compare_imm(IntCond::Eq, b, 0);
        if matches!(op, Op::SDiv | Op::SRem) {
            let is_least = out.compare_imm(IntCond::Eq, a, 1 << (ty.lane_bits() - 1));
            let is_minus_one = out.compare_imm(IntCond::Eq, b, u64::MAX);
            let overflows = out.op(Op::And, &[is_least, is_minus_one]);
            fails = out.op(Op::Or, &[fails, overflows]);
        }
        let one = out.constant(ty, 1);
        let divisor = out.select(fails, one, b);
        out.op(op, &[a, divisor])
    }

    fn relational(&mut self, fun: RelationalFunction, value: Value) -> Value {
        match fun {
            RelationalFunction::All => self.low.reduce(Op::And, value),
            RelationalFunction::Any => self.low.reduce(Op::Or, value),
            RelationalFunction::IsNan => self.low.compare_floats(FloatCond::UNORDERED, value, value),
            RelationalFunction::IsInf => self.low.is_infinite(value),
        }
    }

    fn convert(&mut self, value: Value, from: naga::Scalar, to: naga::Scalar) -> Value {
        use ScalarKind::{Bool, Float, Sint};
        let low = &mut *self.low;
        let ty = scalar_type(to).by(low.out.body.ty(value).lanes);
        match (from.kind, to.kind) {
            _ if scalar_type(from) == ty.lane() => value,
            (Float, Float) => low.out.typed(Op::FConvert, ty, &[value]),
            (Float, Bool) => {
                let zero = low.like(value, 0.0);
                low.compare_floats(!FloatCond::EQUAL, value, zero)
            }
            (_, Bool) => low.out.compare_imm(IntCond::Ne, value, 0),
            (Float, kind) => {
                let (least, most) = naga::proc::min_max_float_representable_by(from, to);
                let raised = low.out.op_imm(Op::FMax, value, literal_bits(least));
                let clamped = low.out.op_imm(Op::FMin, raised, literal_bits(most));
                low.out.typed(if kind == Sint { Op::FToS } else { Op::FToU }, ty, &[clamped])
            }
            (kind, Float) => low.out.typed(if kind == Sint { Op::SToF } else { Op::UToF }, ty, &[value]),
            (kind, _) => low.out.resize(value, ty.lane_bits(), kind == Sint),
        }
    }
}

pub fn literal_bits(literal: Literal) -> u64 {
    match literal {
        Literal::F16(value) => value.to_bits().into(),
        Literal::F32(value) => value.to_bits().into(),
        Literal::F64(value) | Literal::AbstractFloat(value) => value.to_bits(),
        Literal::U16(value) => value.into(),
        Literal::I16(value) => value as u64,
        Literal::U32(value) => value.into(),
        Literal::I32(value) => value as u64,
        Literal::U64(value) => value,
        Literal::I64(value) | Literal::AbstractInt(value) => value as u64,
        Literal::Bool(value) => value.into(),
    }
}
