//! The SSA IR: make a [`Module`] with a [`Builder`] or [`parse`] one, then compile or [`interpret`] it.
//!
//! This is the part of the crate `wavelift-ir` that stays compatible between releases. How a function's body is stored
//! is not part of it.

pub use wavelift_ir::{
    Access, AddressSpace, Asm, AsmData, AtomicOp, Axis, Block, BufferAccess, Builder, Builtin, DataPointer, Dot,
    Effects, Element, Error, ErrorKind, Flags, FloatCond, Func, Function, FunctionPointer, Global, GlobalData, Hints,
    Inlining, IntCond, Kernel, KernelArg, Linkage, LocalLoad, Math, Matrix, ModeField, Module, Native, Op, Operand,
    Ordering, Position, Qualifiers, ReduceOp, Reduction, Returns, Role, Rounding, Scalar, Scope, Services, SlotData,
    Spaces, Span, Specialization, Type, Value, Variable, WaveOp, Width, parse, verify,
};

/// Runs a kernel's IR directly. It is the reference for what the IR means.
pub mod interpret {
    pub use wavelift_ir::interpret::{Argument, Dispatch};
}
