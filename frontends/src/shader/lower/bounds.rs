//! Robust buffer access: outside its buffer, a load or an atomic gives zero and nothing is written. This is Vulkan's
//! `robustBufferAccess2`, which also satisfies `robustBufferAccess`.
//!
//! A load or a store at a computed offset in a buffer of no fixed size goes through a buffer resource, whose bounds the
//! hardware checks at no cost. Any other access that may be outside is behind a branch. That keeps uniform loads
//! scalar and atomics as they are, and the branch folds away where the offset's range is known.

use wavelift_ir::{BufferAccess, Builtin, Exit, IntCond, Op, Type, Value};

use super::memory::{Address, Root};
use super::{Lowering, Result};
use crate::emitter::Values;

impl Lowering {
    /// The buffer that an address must be kept within.
    pub(super) fn checked_buffer(&self, address: Address) -> Option<u16> {
        address.buffer.filter(|&number| self.is_robust && self.kernel.is_bound(number))
    }

    /// How far an address is from the start of its checked buffer. A sum that wraps is checked like any other.
    pub(super) fn buffer_offset(&mut self, address: Address) -> Value {
        match (address.computed_offset, address.offset) {
            (None, offset) => self.out.scalar(Type::I32, offset.into()),
            (Some(computed), 0) => computed,
            (Some(computed), offset) => self.out.op_imm(Op::Add, computed, offset.into()),
        }
    }

    pub(super) fn resource(&mut self, buffer: u16) -> Value {
        let [base, size] = [Root::Buffer(buffer), Root::BufferSize(buffer)].map(|root| self.root_value(root));
        let stride = self.out.scalar(Type::I32, 0);
        let format = self.out.typed(Op::Builtin(Builtin::RawBufferFormat), Type::I32, &[]);
        self.out.buffer_resource([base, stride, size, format])
    }

    /// Whether loads and stores at an address go through a buffer resource.
    pub(super) fn is_checked_by_hardware(&self, address: Address) -> bool {
        address.computed_offset.is_some() && address.buffer.is_some_and(|number| self.kernel.has_size(number))
    }

    /// Loads a scalar or a vector through a buffer resource, or stores one.
    pub(super) fn through_resource(&mut self, address: Address, ty: Type, stored: Option<Value>) -> Result<Value> {
        // The back end takes a buffer operation to be aligned to a dword, or to its size if that is less.
        if ty.is_vector() && address.align() < ty.bytes().next_power_of_two().min(4) {
            let access = |lane| {
                let stored = stored.map(|vector| self.out.extract(vector, lane));
                self.through_resource(address.plus(lane * ty.lane().bytes()), ty.lane(), stored)
            };
            let lanes = (0..ty.lanes.into()).map(access).collect::<Result<Values>>()?;
            return Ok(if stored.is_some() { lanes[0] } else { self.out.vector(&lanes) });
        }
        let buffer = address.buffer.expect("only an address in a buffer is checked");
        self.use_buffer(buffer, stored.is_some())?;
        let (resource, offset) = (self.root_value(Root::Resource(buffer)), self.buffer_offset(address));
        let (zero, access) =
            (self.out.scalar(Type::I32, 0), BufferAccess { hints: address.hints, ..BufferAccess::RAW });
        Ok(match stored {
            Some(value) => self.out.typed(Op::BufferStore(access), Type::VOID, &[resource, offset, zero, value]),
            None => self.out.typed(Op::BufferLoad(access), ty, &[resource, offset, zero]),
        })
    }

    /// Emits an access of some bytes, behind a branch if they may be outside their buffer.
    pub(super) fn guarded(&mut self, address: Address, bytes: u32, op: Op, ty: Type, args: &[Value]) -> Value {
        let may_be_outside = |&number: &u16| {
            address.computed_offset.is_some() || address.offset.saturating_add(bytes) > self.kernel.least_size(number)
        };
        let Some(buffer) = self.checked_buffer(address).filter(may_be_outside) else {
            return self.out.typed(op, ty, args);
        };
        let (size, offset) = (self.root_value(Root::BufferSize(buffer)), self.buffer_offset(address));
        let end = self.out.op_imm(Op::USubSat, size, bytes.saturating_sub(1).into());
        let is_inside = self.out.compare(IntCond::ULt, offset, end);
        let [inside, after] = [(); 2].map(|()| self.out.body.add_block());
        let result = (ty != Type::VOID).then(|| self.out.body.add_param(after, ty));
        let zero = result.map(|_| self.out.constant(ty, 0));
        self.out.end(Exit::Branch(is_inside), &[(inside, &[]), (after, zero.as_slice())]);
        self.out.block = inside.into();
        let access = self.out.typed(op, ty, args);
        self.out.end(Exit::Jump, &[(after, result.and(Some(access)).as_slice())]);
        self.out.block = after.into();
        result.unwrap_or(access)
    }
}
