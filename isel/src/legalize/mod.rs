//! Rewrites a kernel or a function into the types and operations that its target has, in one walk through the folding
//! emitter.
//!
//! The input has no `Alloca`. The output passes the verifier, may hold dead code and unreachable blocks, and has:
//!
//! - The types `i1`, `i32`, `i64`, `f16`, `f32`, `f64` and pointers. Other integers and `bf16` are in the low bits of
//!   the next wider integer, whose high bits are unspecified. `i16` appears only in casts between `f16` and `i32`.
//!   An intrinsic keeps the types of its row.
//! - Vectors only as the `<N x i32>` that an access, a buffer resource or a 64-bit scalar needs, made by `Vector` and
//!   read by `Extract` with a constant index; and as bit casts of dwords, for packed 16-bit arithmetic, dot products,
//!   matrices, intrinsics and inline assembly.
//!   `<N x f32>` is made and read in the first way, for accesses, and for packed `f32` arithmetic and conversions.
//! - In a kernel, no parameters on the entry block: the arguments are `Kernarg` instructions. A function takes and
//!   returns up to 16 `i32`s, and its `Kernarg`s count from the implicit arguments. Calls are `CallDwords`.
//! - Only loads, stores and atomics that are one instruction, except that an aligned constant load has up to 16 dwords.
//! - Only arithmetic that is one instruction or a fixed short sequence. `FDiv` is correctly rounded.
//! - Reductions and scans of `i32`, `i64`, `f32` and `f64`, and shuffles of `i32`, whatever the target. The pass
//!   `collectives` expands them once uniformity is known.

mod arguments;
mod atomics;
mod bits;
mod calls;
mod control;
mod conversions;
mod division;
mod floats;
mod functions;
mod integers;
mod intrinsics;
mod memory;
mod packed;
mod pointers;
mod shuffles;
#[cfg(test)]
mod tests;
mod vectors;
mod wave;

use cranelift_entity::packed_option::ReservedValue;
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::eval::FloatMode;
use wavelift_ir::{Block, Body, Error, Exit, Flags, Inst, Kernel, Module, Op, Scalar, Slot, Type, Value, WaveOp};
use wavelift_mc::Target;
use wavelift_opt::fold::{self, Emitter, Known};

pub use calls::Calling;
pub(crate) use control::MEMORY_VIOLATION;
pub(crate) use intrinsics::{intrinsic_opcode, intrinsic_sources};
pub(crate) use packed::dot_opcode;
pub(crate) use pointers::placed_align;

/// How many instructions deep the search for poison goes, above a `Freeze`.
const FREEZE_DEPTH: u32 = 5;

/// A kernel that the selector can take.
#[derive(Default)]
pub struct Legal {
    /// Its code, in the form that the [module](self) describes.
    pub body: Body,
    /// The known bits of its values.
    pub known: SecondaryMap<Value, Known>,
    /// Where each argument is in the kernarg segment.
    pub args: Vec<ArgSlot>,
    /// Where the implicit arguments start.
    pub(crate) implicit_offset: u32,
    /// Some private access is wider than a dword and needs 16-byte swizzle elements.
    pub(crate) wide_private: bool,
    /// It is no kernel.
    pub(crate) is_callee: bool,
}

/// The number of the kernel's argument that a legal value is, if it is one.
pub fn argument_number(slots: &[ArgSlot], kernel: &Kernel, body: &Body, value: Value) -> Option<usize> {
    let Op::Kernarg(offset) = body[value].op else { return None };
    let number = slots.binary_search_by_key(&offset, |slot| slot.offset).ok()?;
    kernel.args[number].in_place.is_none().then_some(number)
}

/// Where an argument is in the kernarg segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgSlot {
    pub(crate) offset: u32,
    pub(crate) size: u32,
    pub(crate) align: u32,
}

/// The pass. It keeps its allocations from one kernel to the next.
#[derive(Default)]
pub struct Legalizer {
    emitter: Emitter,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    /// The legal value of each source scalar, or the reserved value for one not seen yet.
    scalars: Vec<Value>,
    /// Where in `lanes` each source vector ends, or 0 for one not seen yet.
    ends: SecondaryMap<Value, u32>,
    lanes: Vec<Value>,
    /// By legal value.
    origins: SecondaryMap<Value, bits::Origin>,
    /// Where in `lanes` the dwords of each result of a call start. `ends` has the index of the call's first.
    result_starts: Vec<usize>,
    edge_args: Vec<Value>,
    /// The latest 64-bit divisions of the source block: the operands, then the quotient and the remainder.
    divisions: Vec<[[Value; 2]; 2]>,
    /// The legal addresses of shuffles, and what can do each without one.
    shuffles: Vec<(Value, Option<WaveOp>)>,
    /// By source value: whether a narrow load of it should extend its sign. Empty until the first such load.
    wants_sign: Vec<bool>,
}

/// The legal values of a source value's lanes.
type Lanes = SmallVec<[Value; 16]>;

/// The state of one run.
struct Walk<'a> {
    e: &'a mut Emitter,
    tables: &'a mut Tables,
    module: &'a Module,
    kernel: &'a Kernel,
    source: &'a Body,
    target: Target,
    mode: FloatMode,
    implicit_offset: u32,
    /// A flat pointer may reach private memory.
    private_is_shared: bool,
    wide_private: bool,
    calling: Calling<'a>,
    /// For the arguments and results that have no register: those of its own calls, and those of its caller.
    own_buffer: Option<Slot>,
    callers_buffer: Option<Value>,
}

impl Legalizer {
    /// Fails on an operation that the target lacks and that has no expansion.
    pub fn legalize(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        calling: Calling,
        body: &Body,
        target: Target,
        out: &mut Legal,
    ) -> Result<(), Error> {
        out.implicit_offset = arguments::lay_out(kernel, body, &mut out.args)?;
        self.emitter.begin(body, kernel.float_mode());
        self.tables.ends.clear();
        self.tables.ends.resize(body.insts.len());
        self.tables.scalars.clear();
        self.tables.scalars.resize(body.insts.len(), Value::reserved_value());
        self.tables.lanes.clear();
        self.tables.origins.clear();
        self.tables.result_starts.clear();
        self.tables.shuffles.clear();
        self.tables.wants_sign.clear();
        let mut walk = Walk {
            e: &mut self.emitter,
            tables: &mut self.tables,
            module,
            kernel,
            source: body,
            target,
            mode: kernel.float_mode(),
            implicit_offset: out.implicit_offset,
            private_is_shared: calling.shares_stack,
            wide_private: false,
            calling,
            own_buffer: None,
            callers_buffer: None,
        };
        walk.run(&out.args)?;
        (out.wide_private, out.is_callee) = (walk.wide_private, calling.results.is_some());
        self.emitter.finish(&mut out.body, &mut out.known);
        Ok(())
    }
}

/// The type of the legal value that holds one lane.
fn register_type(ty: Type) -> Type {
    match ty.scalar {
        Scalar::Int(2..=32) | Scalar::Bf16 => Type::I32,
        Scalar::Int(33..) => Type::I64,
        _ => ty.lane(),
    }
}

/// Most instructions need no rewriting, or none but into lanes, and are worth a short cut.
#[inline(always)]
fn is_legal_everywhere(body: &Body, inst: &Inst) -> bool {
    use Op::*;
    let from = || body.ty(inst.args.as_slice(&body.lists)[0]).scalar;
    match inst.op {
        Add | Sub | Mul | Shl | LShr | AShr => matches!(inst.ty.scalar, Scalar::Int(32 | 64)),
        And | Or | Xor => matches!(inst.ty.scalar, Scalar::Int(1 | 32 | 64)),
        FAdd | FSub | FMul | Fma | FMulAdd | FNeg | FAbs => matches!(inst.ty.scalar, Scalar::F32 | Scalar::F64),
        UMin | UMax | SMin | SMax => matches!(inst.ty.scalar, Scalar::Int(32)),
        Select => matches!(inst.ty.scalar, Scalar::Int(1 | 32 | 64) | Scalar::F32),
        PtrAdd => true,
        ICmp(_) => matches!(from(), Scalar::Int(32 | 64)),
        FCmp(_) => matches!(from(), Scalar::F32 | Scalar::F64),
        ZExt | SExt => matches!((from(), inst.ty.scalar), (Scalar::Int(32), Scalar::Int(64))),
        Trunc => matches!((from(), inst.ty.scalar), (Scalar::Int(64), Scalar::Int(32))),
        _ => false,
    }
}

/// Whether every use of a value is sure to see the same bits. That holds for a load, as none is forwarded from here on.
fn is_one_number(body: &Body, value: Value, depth: u32) -> bool {
    match body.view(value) {
        // A vector has too many operands to follow.
        (Op::Undef | Op::Vector, _) => false,
        (Op::Param, _) => body[value].block == Block::ENTRY.into(),
        (Op::Load(_) | Op::Freeze, _) => true,
        (op, args) => {
            let has_no_promise = op.is_pure() && body[value].flags.is_empty();
            has_no_promise && args.iter().all(|&arg| depth > 0 && is_one_number(body, arg, depth - 1))
        }
    }
}

impl Walk<'_> {
    fn run(&mut self, args: &[ArgSlot]) -> Result<(), Error> {
        self.prepare_slots();
        for block in self.source.blocks.keys().skip(1) {
            for &param in self.source.params(block) {
                let Inst { ty, position, .. } = self.source[param];
                self.e.body_mut().position = position;
                let (count, register) = self.edge_registers(ty);
                for _ in 0..count {
                    self.e.add_param(block, register);
                }
            }
        }
        let mut cursor = 0;
        while let Some(block) = self.e.next_block(&mut cursor) {
            self.tables.divisions.clear();
            match (block, self.calling.results) {
                (Block::ENTRY, None) => self.load_arguments(args),
                (Block::ENTRY, Some(results)) => self.receive_parameters(results),
                _ => self.enter_params(block),
            }
            for &value in self.source.insts(block) {
                let inst = &self.source[value];
                self.e.body_mut().position = inst.position;
                if !inst.ty.is_vector() && is_legal_everywhere(self.source, inst) {
                    self.copy(value, inst);
                } else {
                    self.instruction(value)?;
                }
            }
            self.exit(block);
        }
        Ok(())
    }

    /// How many parameters stand for one of type `ty`, and their type.
    fn edge_registers(&self, ty: Type) -> (u32, Type) {
        if self.is_packed(ty) { (ty.dwords(), Type::I32) } else { (ty.lanes.into(), register_type(ty)) }
    }

    fn enter_params(&mut self, block: Block) {
        let (source, mut position) = (self.source, 0);
        for (index, &original) in source.params(block).iter().enumerate() {
            let ty = source.ty(original);
            let same_type = (ty == register_type(ty)).then_some(index);
            let mut lanes = Lanes::new();
            for _ in 0..self.edge_registers(ty).0 {
                let param = self.e.body().params(block)[position];
                lanes.push(self.e.enter_param(param, source, same_type, |value| self.tables.scalar(value)));
                position += 1;
            }
            if self.is_packed(ty) {
                let string = self.bit_string(Type::I32, &lanes);
                lanes = self.cut_lanes(&string, 0, ty);
            }
            self.define(original, &lanes);
        }
    }

    fn exit(&mut self, block: Block) {
        let source = self.source;
        self.e.body_mut().position = source[block].position;
        let exit = match source[block].exit {
            Exit::Branch(condition) => Exit::Branch(self.scalar(condition)),
            Exit::Switch(value, cases) => {
                let ty = source.ty(value);
                let mut extend = |value| {
                    let value = self.scalar(value);
                    self.resize(Op::ZExt, value, ty.bits(), ty.bits().max(32))
                };
                let (value, cases) = (extend(value), source.list(cases).iter().map(|&case| extend(case)));
                let cases: Lanes = cases.collect();
                Exit::Switch(value, self.e.body_mut().new_list(&cases))
            }
            Exit::Return(results) if !results.is_empty() => {
                let dwords = self.pass_results(source.list(results));
                Exit::Return(self.e.body_mut().new_list(&dwords))
            }
            exit => exit,
        };
        let mut args = std::mem::take(&mut self.tables.edge_args);
        for index in self.e.end(exit) {
            let edge = source[block].edges[index];
            args.clear();
            for &arg in source.list(edge.args) {
                if self.is_packed(source.ty(arg)) {
                    let string = self.bit_string_of(arg);
                    args.extend(self.cut_dwords(&string, 0, source.ty(arg).dwords()));
                } else if self.source.ty(arg).is_vector() {
                    args.extend(self.lanes(arg));
                } else {
                    args.push(self.scalar(arg));
                }
            }
            self.e.add_edge(edge.target, &args);
        }
        self.tables.edge_args = args;
    }

    fn copy(&mut self, value: Value, &Inst { op, ty, flags, .. }: &Inst) {
        let (originals, mut args) = (self.source.args(value), [value; 3]);
        for (arg, &original) in args.iter_mut().zip(originals) {
            *arg = self.scalar(original);
        }
        let legal = self.e.simplify(op, ty, flags, &args[..originals.len()]);
        self.tables.scalars[value.index()] = legal;
    }

    fn instruction(&mut self, value: Value) -> Result<(), Error> {
        let Inst { op, ty, .. } = self.source[value];
        let args = self.source.args(value);
        let only = match op {
            Op::Builtin(builtin) => self.builtin(builtin, ty),
            Op::Kernarg(offset) => self.kernarg(offset, ty),
            Op::GlobalAddr(_) | Op::FuncAddr(_) | Op::SlotAddr(_) => self.address_of(op, ty),
            Op::BarrierSignal | Op::BarrierWait if !self.target.has(wavelift_mc::op::S_BARRIER_SIGNAL) => {
                return Err(self.lacks("split barriers"));
            }
            Op::Fence(..) | Op::Barrier | Op::BarrierSignal | Op::BarrierWait | Op::Trap => {
                self.e.emit(op, ty, Flags::empty(), &[])
            }
            Op::GetMode(_) | Op::SetMode(_) | Op::GrowFrame => {
                let args: Lanes = args.iter().map(|&arg| self.scalar(arg)).collect();
                self.e.emit(op, ty, Flags::empty(), &args)
            }
            Op::Load(_) | Op::Store(_) if let Some(access) = self.dword_access(value) => access,
            Op::Load(_) | Op::BufferLoad(_) => return self.load(value),
            Op::Store(_) | Op::BufferStore(_) => return self.store(value),
            Op::Atomic(kind, _) | Op::BufferAtomic(kind, _) => return self.atomic(value, kind),
            Op::LoadToLocal(load) if !self.target.has_lds_load(load.bytes) => {
                return Err(self.lacks(format_args!("loads of {} bytes straight into LDS", load.bytes)));
            }
            Op::LoadToLocal(_) | Op::AsyncMark | Op::AsyncWait(_) => return self.pass_through(value),
            Op::LoadTransposed(_) => return self.load_transposed(value),
            Op::Wave(kind) => return self.wave(value, kind),
            Op::Dot(dot) => self.packed_dot(dot, ty, args).unwrap_or_else(|| self.dot(dot, ty, args)),
            Op::Call(_) | Op::CallIndirect(_) | Op::CallDwords => return self.call(value),
            Op::Result(index) if matches!(self.source[args[0]].op, Op::Call(_) | Op::CallIndirect(_)) => {
                self.call_result(value, args[0], index);
                return Ok(());
            }
            Op::Bitcast | Op::Vector | Op::Extract | Op::Insert => {
                self.rearrange(value);
                return Ok(());
            }
            Op::Intrinsic(intrinsic) if let Some(expanded) = self.control_intrinsic(intrinsic, args) => expanded,
            Op::Intrinsic(intrinsic) if intrinsic_opcode(intrinsic.row(), self.target).is_none() => {
                return Err(self.lacks(format_args!("the intrinsic `llvm.{intrinsic}`")));
            }
            Op::Intrinsic(_) | Op::Matrix(_) | Op::Asm(_) | Op::Result(_) => return self.pass_through(value),
            _ if ty.is_vector() => return self.lane_by_lane(value),
            _ => self.lane(value, 0)?,
        };
        self.tables.scalars[value.index()] = only;
        Ok(())
    }

    /// One lane of an operation that works lane by lane.
    fn lane(&mut self, value: Value, lane: usize) -> Result<Value, Error> {
        let Inst { op, ty, flags, .. } = self.source[value];
        let originals = self.source.args(value);
        let mut args = [value; 3];
        for (arg, &original) in args.iter_mut().zip(originals) {
            *arg =
                if self.source.ty(original).is_vector() { self.lanes(original)[lane] } else { self.scalar(original) };
        }
        let args = &args[..originals.len()];
        let (ty, from) = (ty.lane(), self.source.ty(originals[0]).lane());
        Ok(match op {
            _ if let Some(constant) = self.fold_floats(op, ty, from, args) => constant,
            // Then work on the frozen value and on the other can be shared.
            Op::Freeze if is_one_number(self.source, originals[0], FREEZE_DEPTH) => args[0],
            Op::Select
                if ty.bits() == 16
                    && let Some(chosen) = self.select_high_half(args) =>
            {
                chosen
            }
            Op::Select | Op::PtrAdd | Op::Freeze | Op::Pin => self.e.emit(op, register_type(ty), flags, args),
            Op::SpaceCast => self.space_cast(args[0], ty)?,
            Op::IsInSpace(space) => self.is_in_space(args[0], space),
            Op::ZExt if from == Type::I32 => self.e.emit(op, Type::I64, flags, args),
            Op::Trunc | Op::ZExt | Op::SExt => self.resize(op, args[0], from.bits(), ty.bits()),
            Op::FConvert => self.float_to_float(args[0], from, ty),
            Op::FToU | Op::FToS => self.float_to_int(op, args[0], from, ty.bits()),
            Op::UToF | Op::SToF => self.int_to_float(op, args[0], from.bits(), ty),
            Op::ICmp(cond) => self.compare(cond, from, args[0], args[1]),
            Op::Math(function) if from == Type::F64 => return Err(self.lacks(format_args!("{function:?} on f64"))),
            Op::FDiv if let Some(result) = self.reciprocal_sqrt(value, lane) => result,
            _ if from.is_float() => self.any_float(op, from, flags, args),
            _ => self.any_integer(op, from.bits(), flags, args),
        })
    }

    /// The result of an operation on constant floats. Its expansion might hide that, in a loop or an approximation.
    fn fold_floats(&mut self, op: Op, ty: Type, from: Type, args: &[Value]) -> Option<Value> {
        let body = self.e.body();
        let types = [from].into_iter().chain(args[1..].iter().map(|&arg| body.ty(arg)));
        let operands = types.zip(args.iter().map(|&arg| body.as_const(arg)));
        let bits = from.is_float().then(|| fold::evaluate(op, ty, operands, self.mode))??;
        Some(self.e.constant(register_type(ty), bits))
    }

    fn define(&mut self, value: Value, lanes: &[Value]) {
        if let [only] = *lanes {
            self.tables.scalars[value.index()] = only;
        } else {
            self.tables.lanes.extend_from_slice(lanes);
            self.tables.ends[value] = self.tables.lanes.len() as u32;
        }
    }

    fn lanes(&mut self, value: Value) -> &[Value] {
        let ty = self.source.ty(value);
        if !ty.is_vector() {
            self.scalar(value);
            return std::slice::from_ref(&self.tables.scalars[value.index()]);
        }
        if self.tables.ends[value] == 0 {
            let undefined = self.e.undef(register_type(ty));
            self.define(value, &Lanes::from_elem(undefined, ty.lanes.into()));
        }
        let end = self.tables.ends[value] as usize;
        &self.tables.lanes[end - usize::from(ty.lanes)..end]
    }

    #[inline(always)]
    fn scalar(&mut self, value: Value) -> Value {
        self.tables.scalar(value).unwrap_or_else(|| self.constant(value))
    }

    /// Constants are in no block, so each is made when first used.
    fn constant(&mut self, value: Value) -> Value {
        let ty = register_type(self.source.ty(value));
        let legal = match self.source.as_const(value) {
            Some(bits) => self.e.constant(ty, bits),
            None => self.e.undef(ty),
        };
        self.tables.scalars[value.index()] = legal;
        legal
    }

    /// Emits a loop of one block. `round` takes the parameters, and gives their next values and whether to go on.
    fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        round: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (body, after) = (self.e.add_continuation(), self.e.add_continuation());
        let params = initial.map(|value| self.e.add_param(body, self.e.ty(value)));
        let before = self.e.block();
        self.e.body_mut().end(before, Exit::Jump, &[(body, &initial)]);
        self.e.enter_continuation(body);
        let (next, again) = round(self, params);
        let latch = self.e.block();
        self.e.body_mut().end(latch, Exit::Branch(again), &[(body, &next), (after, &[])]);
        self.e.enter_continuation(after);
        next
    }

    /// Emits a branch. `arm` makes the results of each side, given whether the condition holds there.
    fn branch<const N: usize>(
        &mut self,
        condition: Value,
        ty: Type,
        mut arm: impl FnMut(&mut Self, bool) -> [Value; N],
    ) -> [Value; N] {
        let (before, yes, no) = (self.e.block(), self.e.add_aside(), self.e.add_aside());
        let after = self.e.add_continuation();
        let params = [(); N].map(|()| self.e.add_param(after, ty));
        self.e.body_mut().end(before, Exit::Branch(condition), &[(yes, &[]), (no, &[])]);
        for block in [yes, no] {
            self.e.enter_continuation(block);
            let results = arm(self, block == yes);
            self.e.body_mut().end(block, Exit::Jump, &[(after, &results)]);
        }
        self.e.enter_continuation(after);
        params
    }

    fn unsupported(&self, message: String) -> Error {
        Error::unsupported(self.e.body().position, message)
    }

    fn lacks(&self, what: impl std::fmt::Display) -> Error {
        self.unsupported(format!("{} does not support {what}", self.target.name()))
    }
}

impl Tables {
    fn scalar(&self, value: Value) -> Option<Value> {
        Some(self.scalars[value.index()]).filter(|legal| !legal.is_reserved_value())
    }
}
