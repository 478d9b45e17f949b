//! Wavelift's SSA IR, with its text form, verifier and interpreter.

#![warn(missing_docs)]

mod access;
mod body;
mod builder;
pub mod cfg;
mod edit;
mod error;
pub mod eval;
pub mod interpret;
pub mod intrinsic;
mod lines;
pub mod link;
mod list;
mod matrix;
mod module;
mod op;
mod reduction;
mod text;
mod types;
mod verify;

pub use access::{Access, AtomicOp, BufferAccess, Hints, LocalLoad, Ordering, Scope, Spaces, Width};
pub use body::{Block, BlockData, Body, Edge, Exit, Inst, Slot, SlotData, Value};
pub use builder::{Builder, Operand, Variable};
pub use error::{Error, ErrorKind, Position};
pub use intrinsic::Intrinsic;
pub use lines::{FileId, Loc, LocData, SourceFile, SourceMap};
pub use list::{Args, ValueList, ValuePool};
pub use matrix::{Element, Matrix};
pub use module::{
    Asm, AsmData, DataPointer, Effects, Func, Function, FunctionPointer, Global, GlobalData, Inlining, Kernel,
    KernelArg, Linkage, Module, Qualifiers, Returns, Role, Services, Signature, Specialization,
};
pub use op::{Axis, Builtin, Dot, Flags, FloatCond, IntCond, Math, ModeField, Native, Op, Rounding, WaveOp};
pub use reduction::{ReduceOp, Reduction, Span};
pub use text::{Labels, parse, parse_into};
pub use types::{AddressSpace, Scalar, Type};
pub use verify::{Verifier, verify};
