//! Atomics and barriers.

use wavelift_ir::{Access, AddressSpace, AtomicOp, Hints, Op, Ordering, Scope, Spaces, Type, Value};

use super::memory::Home;
use super::{Lowering, Place, Result};

impl Lowering {
    fn reach_atomically(&mut self, place: Place, writes: bool) -> Result<(Value, Access, Type)> {
        let (Home::Memory(address), Some(ty)) = (place.home, place.shape.ty()) else {
            return self.fail("an atomic must be a scalar in a buffer or in work-group memory");
        };
        let (pointer, access) = self.reach(address, writes)?;
        let is_local = self.out.body.ty(pointer).space() == Some(AddressSpace::Local);
        let scope = if is_local { Scope::WorkGroup } else { Scope::Device };
        Ok((pointer, Access { ordering: Ordering::Relaxed, scope, hints: Hints::empty(), ..access }, ty))
    }

    pub fn atomic_load(&mut self, place: Place) -> Result<Value> {
        let (pointer, access, ty) = self.reach_atomically(place, false)?;
        Ok(self.out.typed(Op::Load(access), ty, &[pointer]))
    }

    pub fn atomic_store(&mut self, place: Place, value: Value) -> Result<()> {
        let (pointer, access, ty) = self.reach_atomically(place, true)?;
        if self.out.body.ty(value) != ty {
            return self.fail(format!("this atomic takes a value of type {ty}"));
        }
        self.out.typed(Op::Store(access), Type::VOID, &[pointer, value]);
        Ok(())
    }

    /// Gives the old value. `expected` is for a compare-and-swap.
    pub fn atomic(&mut self, op: AtomicOp, place: Place, value: Value, expected: Option<Value>) -> Result<Value> {
        let (pointer, access, ty) = self.reach_atomically(place, true)?;
        let args = [pointer, value, expected.unwrap_or(value)];
        Ok(self.out.typed(Op::Atomic(op, access), ty, &args[..2 + usize::from(expected.is_some())]))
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
