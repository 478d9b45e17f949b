//! Atomics and barriers.

use wavelift_ir::{Access, AddressSpace, AtomicOp, Hints, Op, Ordering, Scope, Spaces, Type, Value};

use super::{Lowering, Lvalue, Result};

impl Lowering {
    /// Atomics on a buffer have at least the device's scope, and those on work-group memory the work-group's.
    fn atomic_access(&mut self, lvalue: Lvalue, scope: Scope, writes: bool) -> Result<(Value, Access, Type)> {
        let (pointer, access) = self.access(lvalue.address, writes)?;
        let (ty, scope) = match (lvalue.layout.ty(), self.out.body.ty(pointer).space()) {
            (Some(ty), Some(AddressSpace::Local)) => (ty, Scope::WorkGroup),
            (Some(ty), Some(AddressSpace::Global | AddressSpace::Constant)) => (ty, scope.max(Scope::Device)),
            _ => return self.invalid("an atomic must be a scalar in a buffer or in work-group memory"),
        };
        Ok((pointer, Access { ordering: Ordering::Relaxed, scope, hints: Hints::empty(), ..access }, ty))
    }

    pub fn atomic_load(&mut self, lvalue: Lvalue, scope: Scope) -> Result<Value> {
        let (pointer, access, ty) = self.atomic_access(lvalue, scope, false)?;
        Ok(self.guarded(lvalue.address, ty.bytes(), Op::Load(access), ty, &[pointer]))
    }

    pub fn atomic_store(&mut self, lvalue: Lvalue, scope: Scope, value: Value) -> Result<()> {
        let (pointer, access, ty) = self.atomic_access(lvalue, scope, true)?;
        if self.out.body.ty(value) != ty {
            return self.invalid(format!("this atomic takes a value of type {ty}"));
        }
        self.guarded(lvalue.address, ty.bytes(), Op::Store(access), Type::VOID, &[pointer, value]);
        Ok(())
    }

    /// Gives the old value. `expected` is for a compare-and-swap.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        lvalue: Lvalue,
        scope: Scope,
        value: Value,
        expected: Option<Value>,
    ) -> Result<Value> {
        let (pointer, access, ty) = self.atomic_access(lvalue, scope, true)?;
        let args = [pointer, value, expected.unwrap_or(value)];
        Ok(self.guarded(
            lvalue.address,
            ty.bytes(),
            Op::Atomic(op, access),
            ty,
            &args[..2 + usize::from(expected.is_some())],
        ))
    }

    pub fn fence(&mut self, ordering: Ordering, scope: Scope, spaces: Spaces) {
        if !spaces.is_empty() {
            self.out.typed(Op::Fence(ordering, scope, spaces), Type::VOID, &[]);
        }
    }

    /// Waits for the work-group. `scope` is who sees the writes that came before.
    pub fn barrier(&mut self, scope: Scope, spaces: Spaces) {
        self.fence(Ordering::Release, scope, spaces);
        self.out.typed(Op::Barrier, Type::VOID, &[]);
        self.fence(Ordering::Acquire, scope, spaces);
    }

    /// The lanes of a wave need not wait for each other.
    pub fn wave_barrier(&mut self) {
        self.fence(Ordering::AcqRel, Scope::Wave, Spaces::all());
    }
}
