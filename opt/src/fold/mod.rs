//! Builds a body while simplifying it.
//!
//! An [`Emitter`] copies the shape of a source body, and its owner refills the blocks in order. Each instruction is
//! folded, rewritten by local rules, given its [`Known`] bits and merged with an equal one that dominates it, all as it
//! is emitted. So one walk does the work of several passes, and leaves dead code and unreachable blocks to a later one.
//!
//! A rule may rewrite one use of a value by its operands and flags, so that uses of poison disagree. None looks
//! through a `Freeze`.
//!
//! The rules are safe after legalization too: from operations on `i1`, `i32` and `i64` they make only basic arithmetic
//! of those types and `i32` bit fields, rotations, minima and maxima.

mod address;
mod arithmetic;
mod bitwise;
mod casts;
mod floats;
mod flow;
mod induction;
mod known_bits;
mod memory;
mod selects;
mod shorthand;
mod simplify;
mod value_numbers;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

pub use known_bits::Known;
pub use shorthand::Operand;
pub use simplify::Simplifier;

use wavelift_ir::eval::{FloatMode, eval, mask};
use wavelift_ir::{Args, Block, Body, Flags, Inst, Op, Type, Value, WaveOp};

/// How far rules may call each other, which bounds the time and stack that one instruction takes.
const MAX_DEPTH: u32 = 10;

/// Appends simplified instructions to a body. It keeps its allocations from one body to the next.
#[derive(Default)]
pub struct Emitter {
    body: Body,
    known: SecondaryMap<Value, Known>,
    numbers: value_numbers::Numbers,
    /// The commonest constants need no search.
    small_i32s: SmallConstants,
    /// The instructions of the current block, which gets them when the emitter moves on.
    placed: Vec<Value>,
    flow: flow::Flow,
    writes: memory::Writes,
    mode: FloatMode,
    depth: u32,
}

struct SmallConstants([PackedOption<Value>; 64]);

impl Default for SmallConstants {
    fn default() -> SmallConstants {
        SmallConstants([None.into(); 64])
    }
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
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// For what the emitter has no view on: slots, lists and the current position.
    pub fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    /// Exchanges the result for a body and a table that the next run may overwrite.
    pub fn finish(&mut self, body: &mut Body, known: &mut SecondaryMap<Value, Known>) {
        self.close_block();
        self.known.resize(self.body.insts.len());
        std::mem::swap(&mut self.body, body);
        std::mem::swap(&mut self.known, known);
    }

    /// The type of an emitted value.
    pub fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    /// The known bits of an emitted value.
    pub fn known(&self, value: Value) -> Known {
        self.known[value]
    }

    /// Records that a value is at most `max` and a multiple of two to the power `align_log2`.
    pub fn assume(&mut self, value: Value, max: u64, align_log2: u32) {
        self.known[value] = self.known[value].at_most(max).aligned(align_log2);
    }

    /// A scalar constant; bits beyond the type's are dropped. Equal constants are one value.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let small = self.small_i32s.0.get(bits as usize).filter(|_| ty == Type::I32);
        small.and_then(|value| value.expand()).unwrap_or_else(|| self.find_constant(ty, bits))
    }

    #[inline(never)]
    fn find_constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & mask(ty.lane_bits());
        let (next, body) = (self.body.insts.next_key(), &self.body);
        let value = match self.small_i32s.0.get_mut(bits as usize).filter(|_| ty == Type::I32) {
            Some(small) => {
                *small = small.expand().unwrap_or(next).into();
                small.unwrap()
            }
            None => *self.numbers.entry(value_numbers::hash(bits), &[], next, |old| {
                body.as_const(old) == Some(bits) && body.ty(old) == ty
            }),
        };
        if value == next {
            self.body.create(Op::Const(bits), ty, Flags::empty(), &[]);
            self.record(value, Known::constant(ty, bits));
        }
        value
    }

    /// A poison value.
    pub fn undef(&mut self, ty: Type) -> Value {
        let value = self.body.undef(ty);
        self.record(value, Known::nothing(ty))
    }

    /// A value equal to the instruction's, which is appended to the current block unless something simpler will do.
    pub fn emit(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        match *args {
            _ if matches!(op, Op::Intrinsic(_)) => self.emit_other(op, ty, flags, args),
            [a, ..] if op.is_pure() && !ty.is_vector() && !self.ty(a).is_vector() => self.simplify(op, ty, flags, args),
            _ => self.emit_other(op, ty, flags, args),
        }
    }

    fn emit_other(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let simpler = self.simpler_operands(op, args);
        let args = simpler.as_deref().unwrap_or(args);
        let (oldest, known) = match op {
            Op::Const(bits) => return self.constant(ty, bits),
            Op::Undef => return self.undef(ty),
            Op::Wave(WaveOp::ReadFirstLane) => (self.oldest_equal(op, args), Some(self.known[args[0]])),
            Op::Bitcast | Op::Extract | Op::Insert | Op::Vector => match self.fold_vector(op, ty, args) {
                Some(value) => return value,
                None => (Some(0), self.known_of_halves(op, ty, args)),
            },
            _ if op.is_pure() => (Some(0), None),
            _ if op.has_effect() => {
                self.note_effect(op, args);
                (None, None)
            }
            _ => (self.oldest_equal(op, args), None),
        };
        let known = known.unwrap_or_else(|| Known::of_opaque(op, ty));
        let held = Args::new(args, &mut self.body.lists);
        let hash =
            || if args.is_empty() { value_numbers::hash_leaf(&op) } else { value_numbers::hash_instruction(&op, args) };
        if let Some(value) = oldest.and_then(|oldest| self.find_equal(&op, ty, flags, held, hash(), oldest)) {
            return value;
        }
        self.append(op, ty, flags, held, known)
    }

    /// [`Emitter::emit`] for a pure operation on one to three scalars.
    pub fn simplify(&mut self, mut op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let (mut a, mut b, c) = match *args {
            [a] => (a, a, a),
            [a, b] => (a, b, b),
            _ => (args[0], args[1], args[2]),
        };
        if self.body.as_const(a).is_some() {
            if let Some(bits) = evaluate(op, ty, constant_operands(&self.body, args), self.mode) {
                return self.constant(ty, bits);
            }
            if let Some(swapped) = swapped(op) {
                (op, a, b) = (swapped, b, a);
            }
        }
        let c = if args.len() == 2 { b } else { c };
        let mut draft = Draft { op, ty, flags, a, b, c, k: self.body.as_const(b) };
        let known = self.infer(&mut draft);
        if known.max() == 0 {
            return self.constant(ty, 0);
        }
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            let simpler = self.rewrite(&draft, &known);
            self.depth -= 1;
            if let Some(value) = simpler {
                return value;
            }
        }
        self.number(&draft, args.len(), &known)
    }

    fn number(&mut self, &Draft { ref op, ty, flags, a, b, c, .. }: &Draft, count: usize, known: &Known) -> Value {
        let hashed = if commutes(op) && a > b { [b, a, a] } else { [a, b, c] };
        let (args, hash) = (Args::first([a, b, c], count), value_numbers::hash_instruction(op, &hashed));
        self.find_equal(op, ty, flags, args, hash, 0).unwrap_or_else(|| self.append(*op, ty, flags, args, *known))
    }

    fn rewrite(&mut self, draft: &Draft, known: &Known) -> Option<Value> {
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
            Freeze => return self.fold_freeze(draft),
            ICmp(cond) => return self.fold_compare(cond, draft),
            Trunc => return self.fold_trunc(draft),
            ZExt | SExt => return self.fold_extension(draft),
            Bitcast => return self.fold_bitcast(draft.ty, draft.a),
            PtrAdd => return self.fold_ptr_add(draft),
            _ => return self.fold_float(draft),
        };
        simpler.or_else(|| if draft.ty == Type::I64 { self.narrow(draft, *known) } else { None })
    }

    /// An equal instruction that dominates this place, numbered `oldest` or more. If there is none, this one must be
    /// appended next.
    #[inline(always)]
    fn find_equal(&mut self, op: &Op, ty: Type, flags: Flags, args: Args, hash: u32, oldest: u32) -> Option<Value> {
        let (next, body) = (self.body.insts.next_key(), &mut self.body);
        let latest = self.numbers.entry(hash, args.as_slice(&body.lists), next, |old| is_same(body, old, op, ty, args));
        if *latest != next && latest.as_u32() >= oldest && self.flow.reaches_here(body[*latest].block.unwrap()) {
            // It now stands for both, so it keeps only the promises that both make.
            body[*latest].flags &= flags;
            return Some(*latest);
        }
        *latest = next;
        None
    }

    #[inline(always)]
    fn append(&mut self, op: Op, ty: Type, flags: Flags, args: Args, known: Known) -> Value {
        let (block, position) = (self.block().into(), self.body.position);
        let value = self.body.insts.push(Inst { op, ty, flags, args, block, position });
        self.placed.push(value);
        self.record(value, known)
    }

    fn close_block(&mut self) {
        if !self.placed.is_empty() {
            let block = self.block();
            self.body[block].insts = self.body.new_list(&self.placed);
            self.placed.clear();
        }
    }

    /// Gives a new value its facts.
    fn record(&mut self, value: Value, known: Known) -> Value {
        match self.known.values_mut().into_slice().get_mut(value.index()) {
            Some(entry) => *entry = known,
            None => {
                // Left alone, the table would grow by one entry each time.
                std::hint::cold_path();
                self.known.resize(value.index() + 64);
                self.known[value] = known;
            }
        }
        value
    }

    /// The block that instructions go to.
    pub fn block(&self) -> Block {
        self.flow.block()
    }

    /// The operation, first operand and constant second operand of a value of that shape.
    fn with_const(&self, value: Value) -> Option<(Op, Value, u64)> {
        match self.body.view(value) {
            (op, &[x, k]) => Some((op, x, self.body.as_const(k)?)),
            _ => None,
        }
    }
}

/// The result of an operation, given the type of each operand and its bits, if they are all scalar constants.
pub fn evaluate(op: Op, ty: Type, operands: impl Iterator<Item = (Type, Option<u64>)>, mode: FloatMode) -> Option<u64> {
    let (mut types, mut constants, mut count) = ([ty; 3], [0; 3], 0);
    for (ty, bits) in operands {
        (*constants.get_mut(count)?, types[count]) = (bits?, ty);
        count += 1;
    }
    (op.is_pure() && !ty.is_vector()).then(|| eval(op, ty, &types[..count], &constants[..count], mode))?
}

/// Operands as [`evaluate`] takes them.
pub(crate) fn constant_operands(body: &Body, args: &[Value]) -> impl Iterator<Item = (Type, Option<u64>)> {
    args.iter().map(|&arg| (body.ty(arg), body.as_const(arg)))
}

fn is_same(body: &Body, value: Value, op: &Op, ty: Type, args: Args) -> bool {
    let (own, args) = (body.args(value).iter(), args.as_slice(&body.lists));
    body[value].op == *op && body.ty(value) == ty && (own.clone().eq(args) || commutes(op) && own.rev().eq(args))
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

/// Whether value numbering ignores the order of the operands. They stay as given, since other passes look at the first.
fn commutes(op: &Op) -> bool {
    matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor)
}
