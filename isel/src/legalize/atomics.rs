//! Read-modify-write operations: one instruction where there is one, and otherwise a compare-and-swap loop.

use wavelift_ir::eval::mask;
use wavelift_ir::{
    Access, AddressSpace, AtomicOp, BufferAccess, Error, Exit, Flags, Hints, IntCond, Op, Ordering, Scope, Type, Value,
    Width,
};
use wavelift_mc::op::GLOBAL_LOAD_DWORD;
use wavelift_mc::target::Memory;

use super::bits::BitString;
use super::memory::{Action, MemRef};
use super::{Lanes, Walk, register_type};
use crate::memory_opcodes::{Column, lds_atomic, vector_atomic};

/// An operation with its operands.
struct Update {
    kind: AtomicOp,
    ty: Type,
    operand: Lanes,
    /// The same as `operand`, except for a compare-and-swap.
    expected: Lanes,
}

impl Walk<'_> {
    pub(super) fn atomic(&mut self, value: Value, kind: AtomicOp) -> Result<(), Error> {
        let (ty, (mem, rest)) = (self.source.ty(value), self.mem_ref(value)?);
        let [operand, expected] = [rest[0], rest[rest.len() - 1]].map(|arg| Lanes::from_slice(self.lanes(arg)));
        let update = Update { kind, ty, operand, expected };
        let old = if self.memory_of(mem) == Memory::Private {
            let old = self.load_lanes(mem, ty, false)?;
            let new = self.updated(&update, &old);
            self.store_lanes(mem, ty, &new)?;
            old
        } else {
            self.check_atomic(mem, ty.bytes())?;
            if self.has_atomic(mem, kind, ty) {
                self.native_atomic(mem, &update)
            } else if kind == AtomicOp::Sub && self.has_atomic(mem, AtomicOp::Add, ty) {
                let operand = Lanes::from_slice(&[self.e.subtract_from(0, update.operand[0])]);
                self.native_atomic(mem, &Update { kind: AtomicOp::Add, operand, ..update })
            } else {
                self.atomic_loop(mem, &update)?
            }
        };
        self.define(value, &old);
        Ok(())
    }

    fn has_atomic(&self, mem: MemRef, kind: AtomicOp, ty: Type) -> bool {
        use AtomicOp::*;
        let memory = self.memory_of(mem);
        let (MemRef::Pointer(_, Access { hints, .. }) | MemRef::Buffer(_, BufferAccess { hints, .. })) = mem;
        let column = match mem {
            _ if memory == Memory::Flat => Column::Flat,
            MemRef::Pointer(..) if self.target.has(GLOBAL_LOAD_DWORD) => Column::Global,
            _ => Column::Buffer,
        };
        match kind {
            _ if memory == Memory::Local => lds_atomic(self.target, kind, ty, true).is_some(),
            _ if vector_atomic(self.target, kind, ty, column).is_none() => false,
            // The bus to the host's memory carries these three, and no others.
            Swap | CompareSwap | Add => true,
            _ if !self.memory_takes_all_atomics(mem, ty) => false,
            FAdd if !self.target.has_returning_float_add() => false,
            FAdd if ty == Type::F32 && memory != Memory::Flat => {
                self.target.atomic_f32_add_keeps_denormals()
                    || self.kernel.flush_f32_denormals
                    || hints.contains(Hints::MAY_FLUSH)
            }
            _ => true,
        }
    }

    /// Whether the hints and the scope of an atomic rule out remote and fine-grained memory, on which its instruction
    /// may fail. The rules are those of LLVM's AMDGPU back end.
    fn memory_takes_all_atomics(&self, mem: MemRef, ty: Type) -> bool {
        // A buffer atomic asks for the instruction itself.
        let MemRef::Pointer(_, Access { hints, scope, .. }) = mem else { return true };
        let is_own = hints.contains(Hints::NO_REMOTE);
        hints.contains(Hints::NO_FINE_GRAINED)
            || is_own && !ty.is_float()
            || self.target.has_fine_grained_atomics() && (is_own || scope < Scope::System)
    }

    fn native_atomic(&mut self, mem: MemRef, &Update { kind, ty, ref operand, ref expected }: &Update) -> Lanes {
        if ty.is_vector() {
            let string = self.bit_string(ty, operand);
            let dword = self.cut(&string, 0, 32);
            let pair = self.e.bitcast(ty, dword);
            let old = self.access(mem, Action::Atomic(kind), ty, &[pair]);
            let old = self.e.bitcast(Type::I32, old);
            return self.unpack(ty, old);
        }
        let mut operands = [operand[0], expected[0]];
        if matches!(kind, AtomicOp::Swap | AtomicOp::CompareSwap) {
            operands = operands.map(|operand| self.integer_of(operand));
        }
        let count = 1 + usize::from(kind == AtomicOp::CompareSwap);
        let old = self.access(mem, Action::Atomic(kind), self.e.ty(operands[0]), &operands[..count]);
        Lanes::from_slice(&[self.e.bitcast(ty, old)])
    }

    fn atomic_loop(&mut self, mem: MemRef, update: &Update) -> Result<Lanes, Error> {
        let (ty, word) = (update.ty, Type::int(32 * update.ty.dwords() as u8));
        let (mem, shift) = self.enclosing_word(mem, ty.bytes())?;
        // The first value is only a guess, so its load orders nothing.
        let unordered = match mem {
            MemRef::Pointer(pointer, access) => {
                MemRef::Pointer(pointer, Access { ordering: Ordering::Relaxed, ..access })
            }
            buffer => buffer,
        };
        let guess = self.access(unordered, Action::Load(Width::Whole), word, &[]);
        let [old] = self.repeat([guess], |walk, [old]| {
            let lanes = walk.field_of(old, shift, ty);
            let lanes = walk.updated(update, &lanes);
            let string = walk.bit_string(ty, &lanes);
            let dwords = walk.cut_dwords(&string, 0, ty.dwords());
            let dwords = walk.e.vector(&dwords);
            let mut new = walk.e.bitcast(word, dwords);
            if ty.bytes() < 4 {
                let field = walk.e.constant(word, mask(8 * ty.bytes()));
                let (field, moved) = (walk.e.binary(Op::Shl, field, shift), walk.e.binary(Op::Shl, new, shift));
                let others = walk.e.binary(Op::Xor, field, -1);
                let kept = walk.e.binary(Op::And, old, others);
                new = walk.e.binary(Op::Or, kept, moved);
            }
            let found = walk.access(mem, Action::Atomic(AtomicOp::CompareSwap), word, &[new, old]);
            ([found], walk.e.icmp(IntCond::Ne, found, old))
        });
        Ok(self.field_of(old, shift, ty))
    }

    /// A 64-bit flat atomic does not work on private memory, so lanes that point there load and store instead.
    pub(super) fn wide_flat_atomic(
        &mut self,
        pointer: Value,
        access: Access,
        action: Action,
        ty: Type,
        operands: &[Value],
    ) -> Value {
        let is_private = self.is_in_space(pointer, AddressSpace::Private);
        let (before, private, flat) = (self.e.block(), self.e.add_aside(), self.e.add_aside());
        let after = self.e.add_continuation();
        let result = (ty != Type::VOID).then(|| self.e.add_param(after, ty));
        self.e.body_mut().end(before, Exit::Branch(is_private), &[(private, &[]), (flat, &[])]);

        self.e.enter_continuation(private);
        let old = self.private_atomic(pointer, action, ty, operands).expect("any private access is legal");
        let old = result.map(|_| self.e.bitcast(ty, old));
        self.e.body_mut().end(private, Exit::Jump, &[(after, old.as_slice())]);

        self.e.enter_continuation(flat);
        let old = self.emit_access(MemRef::Pointer(pointer, access), action, ty, operands);
        self.e.body_mut().end(flat, Exit::Jump, &[(after, result.map(|_| old).as_slice())]);
        self.e.enter_continuation(after);
        result.unwrap_or(old)
    }

    /// Does an access of 64 bits through a flat pointer to private memory, and gives the old value.
    fn private_atomic(&mut self, pointer: Value, action: Action, ty: Type, operands: &[Value]) -> Result<Value, Error> {
        let ty = if ty == Type::F64 { ty } else { Type::I64 };
        let operands: Lanes = operands.iter().map(|&operand| self.e.bitcast(ty, operand)).collect();
        let mem = MemRef::Pointer(self.space_cast(pointer, Type::ptr(AddressSpace::Private))?, Access::aligned(8));
        let old = self.load_lanes(mem, ty, false)?;
        let kind = match action {
            Action::Load(_) => return Ok(old[0]),
            Action::Store(_) => AtomicOp::Swap,
            Action::Atomic(kind) => kind,
        };
        let [operand, expected] = [0, operands.len() - 1].map(|index| Lanes::from_slice(&[operands[index]]));
        let new = self.updated(&Update { kind, ty, operand, expected }, &old);
        self.store_lanes(mem, ty, &new)?;
        Ok(old[0])
    }

    /// The aligned word around an access, and the bit at which the access starts in it.
    fn enclosing_word(&mut self, mem: MemRef, bytes: u32) -> Result<(MemRef, Value), Error> {
        match mem {
            MemRef::Buffer(..) if bytes < 4 => Err(self.lacks("buffer atomics narrower than a dword")),
            MemRef::Pointer(pointer, access) if access.align() < 4 => {
                let address = self.integer_of(pointer);
                let bits = self.e.ty(address).bits();
                let within = self.e.binary(Op::And, address, 3);
                let back = self.e.subtract_from(0, within);
                let word = self.e.binary(Op::PtrAdd, pointer, back);
                let within = self.resize(Op::Trunc, within, bits, 32);
                Ok((MemRef::Pointer(word, Access { align_log2: 2, ..access }), self.e.binary(Op::Shl, within, 3)))
            }
            _ => Ok((mem, self.e.constant(Type::I32, 0))),
        }
    }

    fn field_of(&mut self, word: Value, shift: Value, ty: Type) -> Lanes {
        let string = if ty.bytes() > 4 {
            self.bit_string(Type::I64, &[word])
        } else {
            let mut string = BitString::default();
            string.push(self.e.binary(Op::LShr, word, shift), 32);
            string
        };
        self.cut_lanes(&string, 0, ty)
    }

    fn updated(&mut self, update: &Update, old: &[Value]) -> Lanes {
        let lanes = old.iter().zip(&update.operand).zip(&update.expected);
        lanes.map(|((&old, &operand), &expected)| self.updated_lane(update, old, operand, expected)).collect()
    }

    fn updated_lane(
        &mut self,
        &Update { kind, ty, .. }: &Update,
        old: Value,
        operand: Value,
        expected: Value,
    ) -> Value {
        let (ty, register) = (ty.lane(), register_type(ty));
        let apply = |walk: &mut Self, op, a, b| {
            if ty.is_float() {
                walk.any_float(op, ty, Flags::empty(), &[a, b])
            } else {
                walk.any_integer(op, ty.bits(), Flags::empty(), &[a, b])
            }
        };
        match kind {
            AtomicOp::Swap => operand,
            AtomicOp::CompareSwap => {
                let is_expected = self.compare(IntCond::Eq, ty, old, expected);
                self.e.select(register, is_expected, operand, old)
            }
            AtomicOp::Nand => {
                let both = self.e.binary(Op::And, old, operand);
                self.e.binary(Op::Xor, both, -1)
            }
            AtomicOp::IncWrap => {
                let (is_below, one) = (self.compare(IntCond::ULt, ty, old, operand), self.e.constant(register, 1));
                let next = apply(self, Op::Add, old, one);
                self.e.select(register, is_below, next, 0)
            }
            // Zero wraps to the largest value, which the minimum then turns into the operand.
            AtomicOp::DecWrap => {
                let one = self.e.constant(register, 1);
                let previous = apply(self, Op::Sub, old, one);
                apply(self, Op::UMin, previous, operand)
            }
            AtomicOp::USubCond => {
                let (fits, rest) = (self.compare(IntCond::UGe, ty, old, operand), apply(self, Op::Sub, old, operand));
                self.e.select(register, fits, rest, old)
            }
            _ => apply(self, kind.operation().expect("the others are one operation"), old, operand),
        }
    }
}
