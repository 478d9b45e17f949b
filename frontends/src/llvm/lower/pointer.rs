//! Pointers of every address space, among them two that the IR lacks.
//!
//! A *fat* pointer, of address space 7, is an offset into a buffer resource, and its accesses are buffer operations.
//! One of address space 6 is the low half of a constant pointer.

use wavelift_ir::{AddressSpace, BufferAccess, Flags, Op, Ordering, Scalar, Scope, Spaces, Type, Value};

use super::Lowering;
use super::parts::{Operand, Parts};
use crate::emitter::{Emitter, Values};
use crate::llvm::Result;
use crate::llvm::types::{BUFFER_RESOURCE, FAT_POINTER, Ty};

const SHORT_POINTER: Ty = Ty::Pointer(Type::I32);

impl Emitter {
    /// A pointer to the start of a buffer.
    pub fn fat_pointer(&mut self, resource: Value) -> Value {
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| self.extract(resource, index));
        let zero = self.constant(Type::I32, 0);
        self.vector(&[zero, a, b, c, d])
    }

    /// What a buffer operation takes in place of a fat pointer.
    pub fn buffer_address(&mut self, pointer: Value) -> Values {
        let [offset, resource @ ..] = [0, 1, 2, 3, 4].map(|index| self.extract(pointer, index));
        [self.vector(&resource), offset, self.constant(Type::I32, 0)][..].into()
    }

    /// `PtrAdd`, for any pointer.
    pub fn add_bytes(&mut self, pointer: Value, bytes: Value, flags: Flags) -> Value {
        match self.body.ty(pointer) {
            FAT_POINTER => {
                let mut dwords = [0, 1, 2, 3, 4].map(|index| self.extract(pointer, index));
                dwords[0] = self.add_bytes(dwords[0], bytes, flags);
                self.vector(&dwords)
            }
            Type::I32 => self.flagged(Op::Add, Type::I32, flags & Flags::NUW, &[pointer, bytes]),
            ty => self.flagged(Op::PtrAdd, ty, flags, &[pointer, bytes]),
        }
    }

    /// The same with a constant.
    pub fn displace(&mut self, pointer: Value, bytes: u64, flags: Flags) -> Value {
        if bytes == 0 || self.body.ty(pointer).space().is_some() {
            return self.offset(pointer, bytes, flags);
        }
        let bytes = self.constant(Type::I32, bytes);
        self.add_bytes(pointer, bytes, flags)
    }

    /// A `Load`, `Store` or `Atomic`, whose pointer may be fat.
    #[inline(always)]
    pub fn access(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if self.body.ty(args[0]) == FAT_POINTER { self.fat_access(op, ty, args) } else { self.typed(op, ty, args) }
    }

    /// A buffer operation orders nothing, so fences go around it.
    fn fat_access(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) = op else { unreachable!("not an access") };
        let scope = if access.ordering == Ordering::NotAtomic { Scope::WorkItem } else { access.scope };
        let buffer = BufferAccess { hints: access.hints, scope, ..BufferAccess::RAW };
        let (op, acquires) = match op {
            Op::Load(_) => (Op::BufferLoad(buffer), access.ordering.acquires()),
            Op::Atomic(kind, _) => (Op::BufferAtomic(kind, buffer), access.ordering.acquires()),
            _ => (Op::BufferStore(buffer), false),
        };
        let mut operands = self.buffer_address(args[0]);
        operands.extend_from_slice(&args[1..]);
        if access.ordering.releases() {
            self.typed(Op::Fence(Ordering::Release, scope, Spaces::all()), Type::VOID, &[]);
        }
        let result = self.typed(op, ty, &operands);
        if acquires {
            self.typed(Op::Fence(Ordering::Acquire, scope, Spaces::all()), Type::VOID, &[]);
        }
        result
    }
}

impl Lowering<'_> {
    /// The pointer for [`Emitter::access`].
    #[inline(always)]
    pub fn accessed_pointer(&mut self, pointer: Operand) -> Result<Value> {
        match (pointer.ty, pointer.parts) {
            (Ty::Single(Type { scalar: Scalar::Ptr(_), lanes: 1 }) | Ty::Pointer(FAT_POINTER), Parts::One(value)) => {
                Ok(value)
            }
            (SHORT_POINTER, Parts::One(low)) => Ok(self.widened(low)),
            _ => self.invalid("this needs a pointer into memory"),
        }
    }

    fn widened(&mut self, low: Value) -> Value {
        let high = self.out.constant(Type::I32, self.high_bits.into());
        let halves = self.out.vector(&[low, high]);
        self.out.bitcast(halves, Type::ptr(AddressSpace::Constant))
    }

    pub fn space_cast(&mut self, from: Operand, to: Ty) -> Result<Parts> {
        let is_long =
            |ty| matches!(ty, Ty::Single(ty) if ty.space().is_some() && ty.lane_bits() == 64 && ty.lanes == 1);
        Ok(Parts::One(match (from.ty, to) {
            (Ty::Single(BUFFER_RESOURCE), Ty::Pointer(FAT_POINTER)) => self.out.fat_pointer(self.single(from)?),
            (SHORT_POINTER, Ty::Single(ty)) if is_long(to) => {
                let pointer = self.accessed_pointer(from)?;
                self.out.bitcast(pointer, ty)
            }
            (_, SHORT_POINTER) if is_long(from.ty) => return self.pointer_cast(from, Ty::Single(Type::I32), false),
            (Ty::Pointers(..), _) | (_, Ty::Pointers(..)) => {
                return self.each_lane(to, &[from], |this, to, from| this.space_cast(from[0], to));
            }
            (Ty::Pointer(_), _) | (_, Ty::Pointer(_)) => {
                return self.unsupported("a cast between these address spaces is not supported");
            }
            _ => return self.lanewise(Op::SpaceCast, Flags::empty(), to, &[from]),
        }))
    }

    /// Compares two pointers that the IR lacks, or two vectors of them.
    pub fn compare_as_integers(&mut self, op: Op, pointers: [Operand; 2]) -> Result<Parts> {
        if let ty @ Ty::Pointers(..) = pointers[0].ty {
            return self
                .each_lane(ty.booleans(), &pointers, |this, _, it| this.compare_as_integers(op, [it[0], it[1]]));
        }
        let ty =
            if pointers[0].ty == SHORT_POINTER { Ty::Single(Type::I32) } else { Ty::Wide(FAT_POINTER.bits() as u16) };
        let [a, b] = pointers.map(|pointer| self.pointer_cast(pointer, ty, false).map(|parts| Operand { ty, parts }));
        Ok(self.comparison(op, Flags::empty(), a?, b?)?.parts)
    }
}
