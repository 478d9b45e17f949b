//! Addresses, and casts between address spaces.

use wavelift_ir::{AddressSpace, Error, Flags, GlobalData, IntCond, Op, Type, Value};

use super::Walk;

/// No target has LDS or private addresses beyond this.
pub(super) const SMALL_ADDRESS_MAX: u64 = (1 << 22) - 1;

/// The alignment that a variable gets. More than it asks for lets LDS accesses be wider.
pub(crate) fn placed_align(data: &GlobalData) -> u32 {
    if data.space == AddressSpace::Local && data.size >= 16 { data.align.max(16) } else { data.align }
}

impl Walk<'_> {
    /// `GlobalAddr`, `FuncAddr` and `SlotAddr`.
    pub(super) fn address_of(&mut self, op: Op, ty: Type) -> Value {
        let align = match op {
            Op::GlobalAddr(global) => placed_align(&self.module.globals[global]),
            Op::SlotAddr(slot) => self.e.body().slots[slot].align,
            _ => 1,
        };
        let address = self.e.emit(op, ty, Flags::empty(), &[]);
        self.e.assume(address, if ty.bits() == 32 { SMALL_ADDRESS_MAX } else { u64::MAX }, align.trailing_zeros());
        address
    }

    /// A pointer further into the same object.
    pub(super) fn offset_within(&mut self, pointer: Value, offset: u64) -> Value {
        if offset == 0 { pointer } else { self.e.flagged(Op::PtrAdd, Flags::NUW | Flags::NSW, pointer, offset) }
    }

    pub(super) fn space_cast(&mut self, pointer: Value, ty: Type) -> Result<Value, Error> {
        let spaces = self.e.ty(pointer).space().zip(ty.space());
        let (from, to) = spaces.expect("a space cast is between pointers");
        let address = self.integer_of(pointer);
        let cast = match (from, to) {
            _ if from == to || from.pointer_bits() == 64 && to.pointer_bits() == 64 => {
                return Ok(self.e.bitcast(ty, pointer));
            }
            (AddressSpace::Flat, _) => self.e.low(address),
            (_, AddressSpace::Flat) => {
                let aperture = self.aperture(from);
                self.e.join(address, aperture)
            }
            _ => return Err(self.unsupported(format!("cannot cast a pointer from {from:?} to {to:?} memory"))),
        };
        let cast = self.e.bitcast(ty, cast);
        if self.is_inside_small_object(pointer) {
            return Ok(cast);
        }
        let is_valid = self.e.icmp(IntCond::Ne, address, from.null());
        Ok(self.e.select(ty, is_valid, cast, to.null()))
    }

    /// Whether a pointer is a few in-bounds steps from a slot or a local variable, and so is not null.
    fn is_inside_small_object(&self, pointer: Value) -> bool {
        let body = self.e.body();
        let step = |&pointer: &Value| match body.view(pointer) {
            (Op::PtrAdd, &[base, _]) if body[pointer].flags.contains(Flags::NSW) => Some(base),
            _ => None,
        };
        let mut bases = std::iter::successors(Some(pointer), step).take(4);
        body.ty(pointer).bits() == 32 && bases.any(|base| self.e.known(base).is_non_negative())
    }

    pub(super) fn is_in_space(&mut self, pointer: Value, space: AddressSpace) -> Value {
        let (high, aperture) = (self.e.high(pointer), self.aperture(space));
        self.e.icmp(IntCond::Eq, high, aperture)
    }
}
