//! Builds a body while simplifying it.
//!
//! An [`Emitter`] copies the shape of a source body, and its owner refills the blocks in order. Each instruction is
//! folded, rewritten by local rules, given its [`Known`] bits and merged with an equal one that dominates it, all as it
//! is emitted. So one walk does the work of several passes, and leaves dead code and unreachable blocks to a later one.
//!
//! The rules are safe after legalization too: from operations on `i1`, `i32` and `i64` they make only plain arithmetic
//! of those types and `i32` bit fields, rotations, minima and maxima.

mod address;
mod arithmetic;
mod bitwise;
mod casts;
mod choices;
mod floats;
mod flow;
mod induction;
mod known;
mod numbers;
mod shorthand;
mod simplify;

use cranelift_entity::{EntityRef, SecondaryMap};

pub use known::Known;
pub use shorthand::Operand;
pub use simplify::Simplifier;

use crate::eval::{FloatMode, eval, mask};
use crate::{Block, Body, Flags, Hints, Op, Type, Value};

/// How far rules may call each other, which bounds the time and stack that one instruction takes.
const MAX_DEPTH: u32 = 10;

/// Appends simplified instructions to a body. It keeps its allocations from one body to the next.
#[derive(Default)]
pub struct Emitter {
    body: Body,
    known: SecondaryMap<Value, Known>,
    /// The length of `known`.
    room: usize,
    numbers: numbers::Numbers,
    flow: flow::Flow,
    mode: FloatMode,
    depth: u32,
}

/// A scalar instruction about to be emitted. Operands that it lacks repeat the last one that it has.
#[derive(Clone, Copy)]
struct Draft {
    op: Op,
    ty: Type,
    flags: Flags,
    a: Value,
    b: Value,
    c: Value,
    /// `b`, if it is a constant.
    k: Option<u64>,
}

impl Emitter {
    /// What has been emitted so far.
    #[inline]
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// For what the emitter has no view on: slots, lists and the current position.
    #[inline]
    pub fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    /// Exchanges the result for a body and a table that the next run may overwrite.
    pub fn finish(&mut self, body: &mut Body, known: &mut SecondaryMap<Value, Known>) {
        std::mem::swap(&mut self.body, body);
        std::mem::swap(&mut self.known, known);
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    #[inline]
    pub fn known(&self, value: Value) -> Known {
        self.known[value]
    }

    /// Records that a value is at most `max` and a multiple of two to the power `align_log2`.
    pub fn assume(&mut self, value: Value, max: u64, align_log2: u32) {
        self.known[value] = self.known[value].at_most(max).aligned(align_log2);
    }

    /// A scalar constant; bits beyond the type's are dropped. Equal constants are one value.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & mask(ty.lane_bits());
        let next = self.body.insts.next_key();
        let value = self.numbers.constant(ty, bits, next);
        if value == next {
            self.body.create(Op::Const(bits), ty, Flags::empty(), &[]);
            self.record(value, Known::constant(ty, bits));
        }
        value
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        let value = self.body.undef(ty);
        self.record(value, Known::nothing(ty))
    }

    /// A value equal to the instruction's, which is appended to the current block unless something simpler will do.
    pub fn emit(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        match op {
            Op::Const(bits) => self.constant(ty, bits),
            Op::Undef => self.undef(ty),
            Op::Load(access) if access.is_plain() && access.hints.contains(Hints::INVARIANT) => {
                self.number(op, ty, flags, args, Known::of_opaque(op, ty))
            }
            _ if !op.is_pure() => self.append(op, ty, flags, args, Known::of_opaque(op, ty)),
            _ if ty.is_vector() || args.first().is_none_or(|&first| self.ty(first).is_vector()) => {
                self.fold_vector(op, ty, args).unwrap_or_else(|| {
                    let known = self.known_of_halves(op, ty, args).unwrap_or(Known::of_opaque(op, ty));
                    self.number(op, ty, flags, args, known)
                })
            }
            _ => self.simplify(op, ty, flags, args),
        }
    }

    /// [`Emitter::emit`] for a pure operation on one to three scalars.
    #[inline]
    pub fn emit_scalar(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        // Every rule for these needs a constant.
        if matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMulAdd)
            && args.iter().all(|&arg| self.body.as_const(arg).is_none())
        {
            return self.number(op, ty, flags, args, Known::nothing(ty).quiet_if(true));
        }
        self.simplify(op, ty, flags, args)
    }

    fn simplify(&mut self, mut op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let last = args.len() - 1;
        let (mut a, mut b, c) = (args[0], args[last.min(1)], args[last]);
        if let Some(first) = self.body.as_const(a) {
            if let (Some(second), Some(third)) = (self.body.as_const(b), self.body.as_const(c)) {
                let types = [a, b, c].map(|arg| self.ty(arg));
                if let Some(bits) = eval(op, ty, &types[..=last], &[first, second, third][..=last], self.mode) {
                    return self.constant(ty, bits);
                }
            }
            if let Some(swapped) = swapped(op) {
                (op, a, b) = (swapped, b, a);
            }
        }
        let c = if last == 1 { b } else { c };
        let mut draft = Draft { op, ty, flags, a, b, c, k: self.body.as_const(b) };
        let known = self.infer(&mut draft);
        if known.max() == 0 {
            return self.constant(ty, 0);
        }
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            let simpler = self.rewrite(&draft, known);
            self.depth -= 1;
            if let Some(value) = simpler {
                return value;
            }
        }
        self.number(op, ty, draft.flags, &[a, b, c][..=last], known)
    }

    fn rewrite(&mut self, draft: &Draft, known: Known) -> Option<Value> {
        use Op::*;
        let simpler = match draft.op {
            Add => self.fold_add(draft),
            Sub => self.fold_sub(draft),
            Mul => self.fold_mul(draft),
            UDiv | SDiv | URem | SRem => self.fold_division(draft),
            And => self.fold_and(draft),
            Or => self.fold_or(draft),
            Xor => self.fold_xor(draft),
            Shl | LShr | AShr => self.fold_shift(draft),
            UBitField | SBitField => self.fold_bit_field(draft),
            UMin | UMax | SMin | SMax => self.fold_extreme(draft),
            Select => self.fold_select(draft),
            ICmp(cond) => return self.fold_compare(cond, draft),
            Trunc => return self.fold_trunc(draft),
            ZExt | SExt => return self.fold_extension(draft),
            Bitcast => return self.fold_bitcast(draft.ty, draft.a),
            PtrAdd => return self.fold_ptr_add(draft),
            _ => return self.fold_float(draft),
        };
        simpler.or_else(|| if draft.ty == Type::I64 { self.narrow(draft, known) } else { None })
    }

    /// Finds an equal instruction that dominates this place, or else appends this one.
    #[inline]
    fn number(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value], known: Known) -> Value {
        let (next, body) = (self.body.insts.next_key(), &mut self.body);
        let latest = self.numbers.instruction(body, op, ty, args, next);
        if *latest != next && self.flow.reaches_here(body[*latest].block.unwrap()) {
            // It now stands for both, so it keeps only the promises that both make.
            body[*latest].flags &= flags;
            return *latest;
        }
        *latest = next;
        self.append(op, ty, flags, args, known)
    }

    #[inline]
    fn append(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value], known: Known) -> Value {
        let value = self.body.append(self.block(), op, ty, flags, args);
        self.record(value, known)
    }

    /// Gives a new value its facts.
    #[inline]
    fn record(&mut self, value: Value, known: Known) -> Value {
        // Left alone, the table would grow by one entry each time.
        if value.index() >= self.room {
            self.room = value.index() + 64;
            self.known.resize(self.room);
        }
        self.known[value] = known;
        value
    }

    /// The block that instructions go to.
    #[inline]
    pub fn block(&self) -> Block {
        self.flow.block()
    }

    /// The operation, first operand and constant second operand of a value of that shape.
    #[inline]
    fn with_const(&self, value: Value) -> Option<(Op, Value, u64)> {
        match self.body.view(value) {
            (op, &[x, k]) => Some((op, x, self.body.as_const(k)?)),
            _ => None,
        }
    }
}

/// The operation that gives the same result when its first two operands are exchanged.
fn swapped(op: Op) -> Option<Op> {
    use Op::*;
    match op {
        Add | Mul | UMulHi | SMulHi | And | Or | Xor | UMin | UMax | SMin | SMax | UAddSat | SAddSat => Some(op),
        FAdd | FMul | Fma | FMulAdd | FMin | FMax | FMinimum | FMaximum => Some(op),
        ICmp(cond) => Some(ICmp(cond.swapped())),
        FCmp(cond) => Some(FCmp(cond.swapped())),
        _ => None,
    }
}
