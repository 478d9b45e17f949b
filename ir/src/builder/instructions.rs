//! Shorthands for instructions.

use super::{Builder, Operand};
use crate::eval::from_f64;
use crate::*;

/// Instructions.
impl Builder<'_> {
    /// The type of a value; [`Type::VOID`] for one that this function lacks.
    pub fn ty(&self, value: Value) -> Type {
        self.module.functions[self.func].body.insts.get(value).map_or(Type::VOID, |inst| inst.ty)
    }

    /// A value of a type. A number becomes a constant, in every lane of a vector.
    pub fn value(&mut self, ty: Type, operand: impl Into<Operand>) -> Value {
        let fits =
            |number: i128| (1..=64).contains(&ty.lane_bits()) && (-1..=1).contains(&(number >> (ty.lane_bits() - 1)));
        let bits = match operand.into() {
            Operand::Value(value) if self.ty(value) == ty => return value,
            Operand::Float(number) if ty.is_float() => from_f64(ty, number),
            Operand::Int(number) if ty.is_float() => from_f64(ty, number as f64),
            Operand::Int(number) if fits(number) => number as u64,
            Operand::Value(value) => return self.mismatch(ty, self.ty(value)),
            Operand::Int(number) => return self.mismatch(ty, number),
            Operand::Float(number) => return self.mismatch(ty, format_args!("{number:?}")),
        };
        let lane = self.body().constant(ty.lane(), bits);
        if ty.is_vector() { self.emit(Op::Vector, ty, &vec![lane; ty.lanes.into()]) } else { lane }
    }

    fn mismatch(&mut self, ty: Type, found: impl std::fmt::Display) -> Value {
        self.misuse(format!("expected a value of type {ty}, but found {found}"));
        self.body().undef(ty)
    }

    /// Two operands of one type: that of a value among them, or else `i32` or `f32`.
    pub(super) fn pair(&mut self, a: Operand, b: Operand) -> [Value; 2] {
        let ty = match (a, b) {
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.ty(value),
            (Operand::Int(_), Operand::Int(_)) => Type::I32,
            _ => Type::F32,
        };
        [self.value(ty, a), self.value(ty, b)]
    }

    /// Any operation, with the type of its result. The other methods are shorthands for this one.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let block = self.current();
        self.body().append(block, op, ty, Flags::empty(), args)
    }

    /// Adds flags, such as `nsw` or fast-math ones, to an instruction, and returns it.
    pub fn with_flags(&mut self, value: Value, flags: Flags) -> Value {
        self.body().insts.get_mut(value).into_iter().for_each(|inst| inst.flags |= flags);
        value
    }

    /// An operation whose result has the type of its operand, such as [`Op::Sqrt`].
    pub fn unary(&mut self, op: Op, value: Value) -> Value {
        self.emit(op, self.ty(value), &[value])
    }

    /// Arithmetic on two operands of one type, or a comparison of them.
    pub fn binary(&mut self, op: Op, a: impl Into<Operand>, b: impl Into<Operand>) -> Value {
        let args = self.pair(a.into(), b.into());
        let ty = self.ty(args[0]);
        self.emit(op, if matches!(op, Op::ICmp(_) | Op::FCmp(_)) { Type::I1.by(ty.lanes) } else { ty }, &args)
    }

    /// One of two operands. Both are computed.
    pub fn select(&mut self, condition: Value, if_true: impl Into<Operand>, if_false: impl Into<Operand>) -> Value {
        let [if_true, if_false] = self.pair(if_true.into(), if_false.into());
        self.emit(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Converts a number or a pointer to another type, as a cast in C does. `signed` is said of the integer, or of
    /// the source if both are integers.
    pub fn convert(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let (from, either) = (self.ty(value), |if_signed, if_unsigned| if signed { if_signed } else { if_unsigned });
        let op = match (from.is_float(), ty.is_float()) {
            _ if from == ty => return value,
            _ if from.space().is_some() && ty.space().is_some() => Op::SpaceCast,
            _ if from.space().is_some() || ty.space().is_some() => Op::Bitcast,
            (true, true) => Op::FConvert,
            (true, false) => either(Op::FToS, Op::FToU),
            (false, true) => either(Op::SToF, Op::UToF),
            (false, false) if ty.bits() < from.bits() => Op::Trunc,
            (false, false) => either(Op::SExt, Op::ZExt),
        };
        self.emit(op, ty, &[value])
    }

    /// A value that the dispatch provides.
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.emit(Op::Builtin(builtin), builtin.ty().unwrap_or(Type::VOID), &[])
    }

    /// The `i32` number of work-items in a whole group.
    pub fn group_size(&mut self, axis: Axis) -> Value {
        const SIZES: u32 = 12;
        let implicit_args = self.builtin(Builtin::ImplicitArgPtr);
        let size = self.load_element(Type::I16, implicit_args, SIZES / 2 + axis as u32);
        self.convert(size, Type::I32, false)
    }

    /// The `i32` position of the work-item in the grid.
    pub fn global_id(&mut self, axis: Axis) -> Value {
        let (group, size) = (self.builtin(Builtin::GroupId(axis)), self.group_size(axis));
        let (first, within) = (self.binary(Op::Mul, group, size), self.builtin(Builtin::LocalId(axis)));
        self.binary(Op::Add, first, within)
    }

    /// A pointer to an element of an array. An index that is narrower than the pointer is unsigned.
    pub fn element(&mut self, ty: Type, array: Value, index: impl Into<Operand>) -> Value {
        let pointer = self.ty(array);
        let integer = Type::int(pointer.lane_bits() as u8);
        let index = match index.into() {
            Operand::Value(index) if self.ty(index).is_int() => self.convert(index, integer, false),
            other => self.value(integer, other),
        };
        let offset = self.binary(Op::Mul, index, ty.bytes());
        self.emit(Op::PtrAdd, pointer, &[array, offset])
    }

    /// Loads from an address that is aligned for one lane of the type.
    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        self.emit(Op::Load(Access::aligned(ty.natural_align(false))), ty, &[pointer])
    }

    /// Stores to an address that is aligned for one lane of the value.
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.emit(Op::Store(Access::aligned(self.ty(value).natural_align(false))), Type::VOID, &[pointer, value]);
    }

    /// `array[index]`
    pub fn load_element(&mut self, ty: Type, array: Value, index: impl Into<Operand>) -> Value {
        let pointer = self.element(ty, array, index);
        self.load(ty, pointer)
    }

    /// `array[index] = value`
    pub fn store_element(&mut self, array: Value, index: impl Into<Operand>, value: Value) {
        let pointer = self.element(self.ty(value), array, index);
        self.store(pointer, value);
    }

    /// Updates memory atomically for the whole device, ordering nothing else. Gives the old value.
    ///
    /// It is right on any memory. To make a promise such as [`Hints::NO_FINE_GRAINED`](crate::Hints::NO_FINE_GRAINED),
    /// [`emit`](Self::emit) an [`Op::Atomic`].
    pub fn atomic(&mut self, op: AtomicOp, pointer: Value, value: Value) -> Value {
        let ty = self.ty(value);
        let access =
            Access { ordering: Ordering::Relaxed, scope: Scope::Device, ..Access::aligned(ty.natural_align(true)) };
        self.emit(Op::Atomic(op, access), ty, &[pointer, value])
    }

    /// Combines the values that the active lanes of the wave have: a reduction or a scan.
    pub fn reduce(&mut self, op: ReduceOp, span: Span, value: Value) -> Value {
        self.emit(Op::Wave(WaveOp::Reduce(Reduction { op, span })), self.ty(value), &[value])
    }

    /// Waits for the whole work-group, and makes what it has written to some memories visible to all of it.
    pub fn barrier(&mut self, spaces: Spaces) {
        self.emit(Op::Fence(Ordering::Release, Scope::WorkGroup, spaces), Type::VOID, &[]);
        self.emit(Op::Barrier, Type::VOID, &[]);
        self.emit(Op::Fence(Ordering::Acquire, Scope::WorkGroup, spaces), Type::VOID, &[]);
    }
}
