//! Expressions: members, operators and conversions.

use naga::{BinaryOperator, RelationalFunction, ScalarKind, TypeInner, UnaryOperator};
use wavelift_ir::{FloatCond, IntCond, Op, Type, Value};

use super::memory::{Place, literal_bits};
use super::shape::{Lanes, Shape};
use super::{Expression, Item, Result, Translator};
use crate::emitter::Values;

impl<'a> Translator<'a> {
    /// What an expression has become. One that no statement has evaluated is a constant or a name, and is made anew.
    #[inline]
    pub fn item(&mut self, expression: Expression) -> Result<Item> {
        match self.frame.items[expression.index()] {
            Some(item) => Ok(item),
            None => self.nested(|this| this.evaluate(expression)),
        }
    }

    #[inline]
    pub fn value(&mut self, expression: Expression) -> Result<Value> {
        match self.item(expression)? {
            Item::Value(value) => Ok(value),
            Item::Place(_) => self.fail("this operation is supported only on scalars and vectors"),
        }
    }

    pub fn place(&mut self, expression: Expression) -> Result<Place> {
        let item = self.item(expression)?;
        self.as_place(item)
    }

    pub fn as_place(&self, item: Item) -> Result<Place> {
        match item {
            Item::Place(place) => Ok(place),
            Item::Value(_) => self.fail("this operation is not supported on scalars and vectors"),
        }
    }

    /// The value in memory that no longer changes.
    pub fn held_in(&mut self, place: Place, shape: Shape) -> Item {
        match shape {
            Shape::Lanes(lanes) => Item::Value(self.load_lanes(place, lanes)),
            _ => Item::Place(place),
        }
    }

    pub fn evaluate(&mut self, handle: Expression) -> Result<Item> {
        use naga::Expression as E;
        let expression = &self.frame.function.expressions[handle];
        Ok(Item::Value(match *expression {
            E::Literal(literal) => self.literal(literal),
            E::Constant(constant) => return self.constant(constant),
            E::FunctionArgument(index) => return Ok(self.frame.arguments[index as usize]),
            E::LocalVariable(variable) if let Some(&place) = self.frame.variables.get(variable.index()) => {
                return Ok(Item::Place(place));
            }
            E::GlobalVariable(variable) => {
                let place = self.globals[variable.index()];
                // naga counts a variable as unused if its address is taken but never followed.
                let nowhere = || Place::new(self.out.body.undef(Type::ptr(wavelift_ir::AddressSpace::Private)));
                return Ok(Item::Place(place.unwrap_or_else(nowhere)));
            }
            E::Load { pointer } => {
                let place = self.place(pointer)?;
                return self.load(place, self.shape_of(pointer)?);
            }
            E::ZeroValue(ty) => match self.named_shape(ty)? {
                Shape::Lanes(lanes) => self.out.constant(lanes.ty(), 0),
                shape => {
                    let place = self.slot(shape)?;
                    return self.store(place, shape, None).map(|()| Item::Place(place));
                }
            },
            E::Compose { ty, ref components } => {
                let items = components.iter().map(|&component| self.item(component)).collect::<Result<Vec<_>>>()?;
                return self.compose(self.named_shape(ty)?, &items);
            }
            E::AccessIndex { base, index } => return self.fixed_member(base, index),
            E::Access { base, index } => return self.indexed_member(base, index),
            E::ArrayLength(array) => {
                let place = self.place(array)?;
                self.open_length(place, self.shape_of(array)?)?
            }
            E::Splat { size, value } => {
                let lane = self.value(value)?;
                self.out.splat(lane, size.into())
            }
            E::Swizzle { size, vector, pattern } => {
                let vector = self.value(vector)?;
                let lanes: Values =
                    pattern[..size as usize].iter().map(|&it| self.out.extract(vector, it as u32)).collect();
                self.out.vector(&lanes)
            }
            E::Unary { op, expr } => return self.map_columns(handle, expr, |this, value| this.unary(op, value)),
            E::Binary { op, left, right } => match (self.item(left)?, self.item(right)?) {
                (Item::Value(a), Item::Value(b)) => self.binary(op, self.lanes_of(left)?, a, b),
                _ => return self.matrix_binary(handle, op, left, right),
            },
            E::Select { condition, accept, reject } => {
                let (condition, accept, reject) = (self.value(condition)?, self.value(accept)?, self.value(reject)?);
                self.out.select(condition, accept, reject)
            }
            E::Relational { fun, argument } => {
                let value = self.value(argument)?;
                self.relational(fun, value)
            }
            E::Math { fun, arg, arg1, arg2, arg3 } => return self.math(handle, fun, [Some(arg), arg1, arg2, arg3]),
            E::As { expr, .. } => {
                let (from, to) = (self.lanes_of(expr)?, self.lanes_of(handle)?);
                return self.map_columns(handle, expr, |this, value| this.convert(value, from, to));
            }
            E::Bitcast { expr, .. } => {
                let value = self.value(expr)?;
                self.out.bitcast(value, self.lanes_of(handle)?.ty())
            }
            _ => return self.unsupported(expression),
        }))
    }

    pub fn compose(&mut self, shape: Shape<'a>, items: &[Item]) -> Result<Item> {
        if let Shape::Lanes(_) = shape {
            let mut lanes = Values::new();
            for &item in items {
                let Item::Value(value) = item else { return self.fail("a vector is made of scalars and vectors") };
                lanes.extend(self.split(value));
            }
            return Ok(Item::Value(self.out.vector(&lanes)));
        }
        let place = self.slot(shape)?;
        for (index, &item) in (0..).zip(items) {
            let member = self.member(place, shape, index);
            self.store(member, self.member_shape(shape, index)?, Some(item))?;
        }
        Ok(Item::Place(place))
    }

    pub fn split(&mut self, vector: Value) -> Values {
        (0..self.out.body.ty(vector).lanes.into()).map(|lane| self.out.extract(vector, lane)).collect()
    }

    /// A pointer's member is a pointer; a value's is a value.
    fn selected(&mut self, base: Expression, member: Place, index: u32) -> Result<Item> {
        if matches!(self.type_of(base), TypeInner::Pointer { .. } | TypeInner::ValuePointer { .. }) {
            return Ok(Item::Place(member));
        }
        Ok(self.held_in(member, self.member_shape(self.shape_of(base)?, index)?))
    }

    fn fixed_member(&mut self, base: Expression, index: u32) -> Result<Item> {
        match (self.item(base)?, self.shape_of(base)?) {
            (Item::Value(vector), _) => Ok(Item::Value(self.out.extract(vector, index))),
            (Item::Place(place), shape @ Shape::Array { length: None, .. }) if self.is_guarded && index > 0 => {
                let index = self.out.constant(Type::I32, index.into());
                self.guarded_element(place, shape, index).map(Item::Place)
            }
            (Item::Place(place), shape) => {
                let member = self.member(place, shape, index);
                self.selected(base, member, index)
            }
        }
    }

    fn indexed_member(&mut self, base: Expression, index: Expression) -> Result<Item> {
        let (item, shape, index) = (self.item(base)?, self.shape_of(base)?, self.value(index)?);
        let index = self.out.resize(index, 32, false);
        match item {
            Item::Value(vector) => {
                let ty = self.out.body.ty(vector);
                let index = self.out.op_imm(Op::UMin, index, (ty.lanes - 1).into());
                Ok(Item::Value(self.out.typed(Op::Extract, ty.lane(), &[vector, index])))
            }
            Item::Place(place) => {
                let member = self.guarded_element(place, shape, index)?;
                self.selected(base, member, 0)
            }
        }
    }

    /// In WGSL, an index out of bounds picks the last element.
    fn guarded_element(&mut self, place: Place, shape: Shape, mut index: Value) -> Result<Place> {
        if self.is_guarded {
            let last = match shape.length() {
                Some(length) => self.out.constant(Type::I32, (length - 1).into()),
                None => self.open_length(place, shape).map(|length| self.out.op_imm(Op::USubSat, length, 1))?,
            };
            index = self.out.op(Op::UMin, &[index, last]);
        }
        Ok(self.element(place, shape.stride(), index))
    }

    fn unary(&mut self, op: UnaryOperator, value: Value) -> Value {
        let ty = self.out.body.ty(value);
        match op {
            UnaryOperator::Negate if ty.is_float() => self.float(Op::FNeg, &[value]),
            UnaryOperator::Negate => {
                let zero = self.out.constant(ty, 0);
                self.out.op(Op::Sub, &[zero, value])
            }
            UnaryOperator::LogicalNot | UnaryOperator::BitwiseNot => self.out.op_imm(Op::Xor, value, u64::MAX),
        }
    }

    /// `lanes` are those of `a`. A scalar beside a vector stands for each lane.
    pub fn binary(&mut self, op: BinaryOperator, lanes: Lanes, a: Value, b: Value) -> Value {
        use BinaryOperator::*;
        let count = lanes.count.max(self.out.body.ty(b).lanes);
        let (a, b) = (self.widen(a, count), self.widen(b, count));
        let (is_float, is_signed) = (lanes.scalar.kind == ScalarKind::Float, lanes.is_signed());
        let mut compare = |float, signed, unsigned| match is_float {
            true => self.compare_floats(float, a, b),
            false => self.out.compare(if is_signed { signed } else { unsigned }, a, b),
        };
        match op {
            Equal => compare(FloatCond::EQUAL, IntCond::Eq, IntCond::Eq),
            NotEqual => compare(!FloatCond::EQUAL, IntCond::Ne, IntCond::Ne),
            Less => compare(FloatCond::LESS, IntCond::SLt, IntCond::ULt),
            LessEqual => compare(FloatCond::LESS | FloatCond::EQUAL, IntCond::SLe, IntCond::ULe),
            Greater => compare(FloatCond::GREATER, IntCond::SGt, IntCond::UGt),
            GreaterEqual => compare(FloatCond::GREATER | FloatCond::EQUAL, IntCond::SGe, IntCond::UGe),
            Add if is_float => self.float(Op::FAdd, &[a, b]),
            Subtract if is_float => self.float(Op::FSub, &[a, b]),
            Multiply if is_float => self.float(Op::FMul, &[a, b]),
            Divide if is_float => self.float(Op::FDiv, &[a, b]),
            Modulo if is_float => self.float(Op::FRem, &[a, b]),
            Add => self.out.op(Op::Add, &[a, b]),
            Subtract => self.out.op(Op::Sub, &[a, b]),
            Multiply => self.out.op(Op::Mul, &[a, b]),
            Divide => self.divide(if is_signed { Op::SDiv } else { Op::UDiv }, a, b),
            Modulo => self.divide(if is_signed { Op::SRem } else { Op::URem }, a, b),
            And | LogicalAnd => self.out.op(Op::And, &[a, b]),
            InclusiveOr | LogicalOr => self.out.op(Op::Or, &[a, b]),
            ExclusiveOr => self.out.op(Op::Xor, &[a, b]),
            ShiftLeft => self.shift(Op::Shl, a, b),
            ShiftRight => self.shift(if is_signed { Op::AShr } else { Op::LShr }, a, b),
        }
    }

    pub fn widen(&mut self, value: Value, lanes: u8) -> Value {
        if self.out.body.ty(value).lanes < lanes { self.out.splat(value, lanes) } else { value }
    }

    /// In WGSL, a division that has no answer divides by one.
    fn divide(&mut self, op: Op, a: Value, mut b: Value) -> Value {
        if self.is_guarded {
            let ty = self.out.body.ty(b);
            let mut fails = self.out.compare_imm(IntCond::Eq, b, 0);
            if matches!(op, Op::SDiv | Op::SRem) {
                let is_least = self.out.compare_imm(IntCond::Eq, a, 1 << (ty.lane_bits() - 1));
                let is_minus_one = self.out.compare_imm(IntCond::Eq, b, u64::MAX);
                let overflows = self.out.op(Op::And, &[is_least, is_minus_one]);
                fails = self.out.op(Op::Or, &[fails, overflows]);
            }
            let one = self.out.constant(ty, 1);
            b = self.out.select(fails, one, b);
        }
        self.out.op(op, &[a, b])
    }

    /// The amount counts modulo the width, as the IR's does from 32 bits on.
    fn shift(&mut self, op: Op, value: Value, amount: Value) -> Value {
        let bits = self.out.body.ty(value).lane_bits();
        let amount = self.out.resize(amount, bits, false);
        let amount = if bits < 32 { self.out.op_imm(Op::And, amount, (bits - 1).into()) } else { amount };
        self.out.op(op, &[value, amount])
    }

    fn relational(&mut self, fun: RelationalFunction, value: Value) -> Value {
        match fun {
            RelationalFunction::All => self.reduce(Op::And, value),
            RelationalFunction::Any => self.reduce(Op::Or, value),
            RelationalFunction::IsNan => self.compare_floats(FloatCond::UNORDERED, value, value),
            RelationalFunction::IsInf => {
                let (size, infinity) = (self.float(Op::FAbs, &[value]), self.like(value, f64::INFINITY));
                self.compare_floats(FloatCond::EQUAL, size, infinity)
            }
        }
    }

    /// Combines the lanes of a vector.
    pub fn reduce(&mut self, op: Op, vector: Value) -> Value {
        let lanes = self.split(vector);
        let combine = |total, &lane| {
            if op == Op::FAdd { self.float(op, &[total, lane]) } else { self.out.op(op, &[total, lane]) }
        };
        lanes[1..].iter().fold(lanes[0], combine)
    }

    fn convert(&mut self, mut value: Value, from: Lanes, to: Lanes) -> Value {
        use ScalarKind::{Bool, Float};
        let ty = to.ty();
        match (from.scalar.kind, to.scalar.kind) {
            _ if from.ty() == ty => value,
            (Float, Float) => self.out.typed(Op::FConvert, ty, &[value]),
            (Float, Bool) => {
                let zero = self.like(value, 0.0);
                self.compare_floats(!FloatCond::EQUAL, value, zero)
            }
            (_, Bool) => self.out.compare_imm(IntCond::Ne, value, 0),
            (Float, _) => {
                if self.is_guarded {
                    let (least, most) = naga::proc::min_max_float_representable_by(from.scalar, to.scalar);
                    value = self.out.op_imm(Op::FMax, value, literal_bits(least));
                    value = self.out.op_imm(Op::FMin, value, literal_bits(most));
                }
                self.out.typed(if to.is_signed() { Op::FToS } else { Op::FToU }, ty, &[value])
            }
            (_, Float) => self.out.typed(if from.is_signed() { Op::SToF } else { Op::UToF }, ty, &[value]),
            _ => self.out.resize(value, ty.lane_bits(), from.is_signed()),
        }
    }
}
