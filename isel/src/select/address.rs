//! Addressing modes: which instructions reach a pointer, and how much of its arithmetic they do themselves.

use std::ops::RangeInclusive;

use wavelift_ir::{AddressSpace, BufferAccess, Flags, Global, Op, Value};
use wavelift_mc::{CachePolicy, Opcode, Reg, op};
use wavelift_mir::{self as mir, BufferForm, Class, InstFlags};

use super::moves::Purpose;
use super::{MachineValue, Part, Selection};
use crate::addr64;

/// A sum with a uniform base holds two more VGPRs, which only more rows than this pay for.
const FEW_ROWS: u32 = 8;

/// A family of memory instructions. The order is that of the columns of the opcode tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Buffer(BufferForm),
    Flat,
    Global,
    Scratch,
    Local,
}

impl Unit {
    /// Picks from a row of MUBUF, FLAT, GLOBAL, SCRATCH and DS operations.
    pub fn pick<T: Copy>(self, row: [T; 5]) -> T {
        row[match self {
            Unit::Buffer(_) => 0,
            Unit::Flat => 1,
            Unit::Global => 2,
            Unit::Scratch => 3,
            Unit::Local => 4,
        }]
    }
}

/// The address operands of a memory instruction.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub unit: Unit,
    vector: MachineValue,
    /// A resource in two halves, or a scalar address in the first.
    scalar: [MachineValue; 2],
    scalar_offset: MachineValue,
    pub offset: i64,
}

/// How a memory instruction treats caches, and how freely it may move.
#[derive(Clone, Copy, Default)]
pub(super) struct Policy {
    pub cache: CachePolicy,
    pub flags: InstFlags,
    pub object: u8,
}

/// A pointer less the constant that an instruction adds.
struct Base {
    /// Absent if no value of the IR is just this.
    value: Option<Value>,
    val: MachineValue,
    offset: i64,
}

impl Selection<'_> {
    pub(super) fn global_address(&mut self, global: Global) -> MachineValue {
        let data = &self.input.module.globals[global];
        match data.space {
            _ if self.is_callee() && crate::layout::is_dynamic(data) => {
                self.builtin(wavelift_ir::Builtin::StaticLdsSize)
            }
            AddressSpace::Local => MachineValue::imm(self.analyses.layout.lds_offsets[global]),
            _ => self.symbol_address(self.input.symbols[global]),
        }
    }

    pub(super) fn symbol_address(&mut self, symbol: u16) -> MachineValue {
        let address = self.new_val(Class::Scalar, 2);
        self.push(mir::Op::Address(symbol), address, &[]);
        self.scc = None;
        address
    }

    /// Appends a memory instruction. `data` are its first and, for DS, second data operand.
    pub(super) fn access(&mut self, opcode: Opcode, at: Address, dst: &[Part], data: [&[Part]; 2], policy: Policy) {
        let op = if let Unit::Buffer(form) = at.unit { mir::Op::Buffer(opcode, form) } else { mir::Op::Real(opcode) };
        let inst = self.push_with(op, |this| {
            let (loaded, vector, stored) = (this.slot(dst), this.slot(at.vector), this.slot(data[0]));
            if at.unit == Unit::Local {
                this.slot(data[1]);
            }
            this.slot(at.scalar[0]);
            [loaded, loaded, vector, stored, this.slot(at.scalar[1]), this.slot(at.scalar_offset)]
        });
        (inst.mods.imm, inst.mods.cache) = (at.offset as i32, policy.cache);
        (inst.flags, inst.object) = (policy.flags, policy.object);
    }

    /// The address `extra` bytes after a pointer, for a vector or LDS instruction.
    pub(super) fn address(&mut self, pointer: Value, extra: i64) -> Address {
        let by_vgprs = |unit, vector, offset| Address {
            unit,
            vector,
            scalar: [MachineValue::NONE; 2],
            scalar_offset: MachineValue::NONE,
            offset,
        };
        match self.body.ty(pointer).space() {
            Some(AddressSpace::Local) => {
                let (base, offset) = self.short_base(pointer, 0xffff, self.target.allows_negative_lds_base());
                by_vgprs(Unit::Local, self.in_vgprs(base), offset)
            }
            Some(AddressSpace::Private) => self.private_address(pointer),
            Some(AddressSpace::Flat) => {
                // The base alone picks the aperture, so it must be in the same object.
                let offsets = if self.has_flag(pointer, Flags::NSW) { self.target.flat_offsets() } else { 0..=0 };
                let base = self.base(pointer, extra, offsets);
                by_vgprs(Unit::Flat, self.in_vgprs(base.val), base.offset)
            }
            _ if self.target.has(op::GLOBAL_LOAD_DWORD) => {
                self.global_segment_address(pointer, extra, self.target.global_offsets())
            }
            _ => self.global_buffer_address(pointer, extra),
        }
    }

    /// Global memory through a GLOBAL instruction, with an immediate among `offsets`.
    pub(super) fn global_segment_address(
        &mut self,
        pointer: Value,
        extra: i64,
        offsets: RangeInclusive<i64>,
    ) -> Address {
        let (scalar, vector, offset) = self.far_offset(pointer, extra, &offsets).unwrap_or_else(|| {
            let base = self.base(pointer, extra, offsets);
            let (scalar, vector) = self.scalar_and_lane(&base, 32).unwrap_or((MachineValue::NONE, base.val));
            (scalar, vector, base.offset)
        });
        let (scalar, vector) = ([self.in_sgprs(scalar), MachineValue::NONE], self.in_vgprs(vector));
        Address { unit: Unit::Global, vector, scalar, scalar_offset: MachineValue::NONE, offset }
    }

    /// The scalar base, the vector part and the immediate of a pointer whose constant offset is above `offsets`. A round
    /// part of that is added to the vector part, once for a run of neighbours.
    fn far_offset(
        &mut self,
        pointer: Value,
        extra: i64,
        offsets: &RangeInclusive<i64>,
    ) -> Option<(MachineValue, MachineValue, i64)> {
        let (Op::PtrAdd, &[start, bytes]) = self.view(pointer) else { return None };
        let (bytes, step) = ((self.body.as_const(bytes)? as i64).wrapping_add(extra), offsets.end() + 1);
        if !(step..1 << 31).contains(&bytes) || !self.get(start).is_vector() {
            return None;
        }
        // Two numbers of 31 bits have a sum of 32.
        let base = Base { value: Some(start), val: self.get(start), offset: 0 };
        let (scalar, vector) = self.scalar_and_lane(&base, 31).unwrap_or((MachineValue::NONE, base.val));
        let round = MachineValue::constant((bytes - bytes % step) as u64, vector.len());
        Some((scalar, self.shared_sum(vector, round), bytes % step))
    }

    /// A sum that the next few addresses are likely to need too.
    fn shared_sum(&mut self, vector: MachineValue, addend: MachineValue) -> MachineValue {
        let key = (self.current, vector, addend);
        let sum = match self.last_shared_sum {
            Some((last, sum)) if last == key => sum,
            _ if vector.is_pair() => self.add64(vector, addend),
            _ => self.add(vector, addend),
        };
        self.last_shared_sum = Some((key, sum));
        sum
    }

    /// `(base + row) + column` as `(base + column) + row`, where several rows have that base and column.
    pub(super) fn column_first(&mut self, pointer: Value, column: Value) -> Option<MachineValue> {
        let (Op::PtrAdd, &[base, row]) = self.foldable(pointer) else { return None };
        // A row from this block may be fused into its addition.
        let is_hoisted = self.body[row].block.expand().is_some_and(|block| block != self.block);
        let are_shared = [base, column].iter().all(|&it| self.input.uses[it] > 1 && self.body.as_const(it).is_none());
        let pays = self.get(base).is_vector()
            || self.get(row).is_vector() && self.get(column).is_vector() && self.input.uses[base] > FEW_ROWS;
        (is_hoisted && are_shared && pays).then(|| {
            let shared = self.shared_sum(self.get(base), self.get(column));
            self.add64(shared, self.get(row))
        })
    }

    /// Global memory through MUBUF, with as much of the address in the resource as is uniform.
    fn global_buffer_address(&mut self, pointer: Value, extra: i64) -> Address {
        let base = self.base(pointer, extra, self.target.buffer_offsets());
        // An offset of 31 bits stays below the record count.
        let (form, scalar, vector) = match self.scalar_and_lane(&base, 31) {
            Some((scalar, lane)) if lane.is_zero() => (BufferForm::Offset, scalar, MachineValue::NONE),
            Some((scalar, lane)) => (BufferForm::Offen, scalar, lane),
            None => {
                let form = addr64::twin(BufferForm::Offset).expect("OFFSET is in the table");
                if !self.target.has_addr64() {
                    // It will become FLAT, which has no use for a resource and takes no offset.
                    let whole = if base.offset == 0 { base.val } else { self.base(pointer, extra, 0..=0).val };
                    let unused = [MachineValue::of(&[Part::UNDEFINED; 2]); 2];
                    let vector = self.in_vgprs(whole);
                    return Address {
                        unit: Unit::Buffer(form),
                        vector,
                        scalar: unused,
                        scalar_offset: MachineValue::ZERO,
                        offset: 0,
                    };
                }
                let (scalar, vector) =
                    self.scalar_and_lane(&base, 64).unwrap_or((MachineValue::constant(0, 2), base.val));
                (form, scalar, vector)
            }
        };
        let records = if form == BufferForm::Addr64 { 0 } else { u32::MAX };
        let rest =
            MachineValue::pair(MachineValue::imm(records), MachineValue::imm(self.target.global_resource_format()));
        let rest = self.once(Purpose::Resource(records.into()), scalar, Class::Scalar, rest);
        let (scalar, vector) = ([self.in_sgprs(scalar), rest], self.in_vgprs(vector));
        Address { unit: Unit::Buffer(form), vector, scalar, scalar_offset: MachineValue::ZERO, offset: base.offset }
    }

    fn private_address(&mut self, pointer: Value) -> Address {
        let may_be_negative = self.target.allows_negative_scratch_base();
        let mut at = Address {
            unit: Unit::Scratch,
            vector: MachineValue::NONE,
            scalar: [MachineValue::NONE; 2],
            scalar_offset: MachineValue::NONE,
            offset: 0,
        };
        if self.target.has(op::SCRATCH_LOAD_DWORD) {
            let limit = *self.target.global_offsets().end();
            let in_frame = self.within_frame(pointer, limit);
            let (base, offset) = in_frame.unwrap_or_else(|| self.short_base(pointer, limit, may_be_negative));
            match () {
                _ if base.is_vector() => at.vector = base,
                _ if base.is_zero() && self.target.allows_bare_scratch_offset() => {}
                _ => at.scalar[0] = self.in_sgprs(base),
            }
            return Address { offset, ..at };
        }
        let limit = *self.target.buffer_offsets().end();
        let (scalar_offset, (base, offset)) = match self.within_frame(pointer, limit) {
            Some((frame_pointer, offset)) => (frame_pointer, (MachineValue::ZERO, offset)),
            None => (MachineValue::ZERO, self.short_base(pointer, limit, may_be_negative)),
        };
        let (form, vector) =
            if base.is_zero() { (BufferForm::Offset, MachineValue::NONE) } else { (BufferForm::Offen, base) };
        let scalar = [0, 2].map(|first| MachineValue::physical(Reg::sgpr(first), 2));
        Address { unit: Unit::Buffer(form), vector: self.in_vgprs(vector), scalar, scalar_offset, offset }
    }

    /// The address of a buffer operation, whose arguments start with `resource, offset, scalar offset[, index]`.
    pub(super) fn buffer_address(&mut self, value: Value, access: BufferAccess) -> Address {
        self.buffer_address_within(value, access, *self.target.buffer_offsets().end())
    }

    /// The same, with an immediate offset of at most `limit`.
    pub(super) fn buffer_address_within(&mut self, value: Value, access: BufferAccess, limit: i64) -> Address {
        let args = self.body.args(value);
        let resource = self.parts(args[0]);
        let rest = MachineValue::of(&resource[2..]);
        let mut base = self.in_sgprs(MachineValue::of(&resource[..2]));
        let rest = match rest.as_const() {
            // With registers of its own, the resource need not be put together again in each iteration.
            Some(bits) if self.is_loop_invariant(base) => {
                let rest = self.once(Purpose::Resource(bits), base, Class::Scalar, rest);
                base = self.once(Purpose::Sgprs, base, Class::Scalar, base);
                rest
            }
            // The same where only the size is not a constant.
            None if resource[3].as_const().is_some()
                && [base, MachineValue::one(resource[2])]
                    .into_iter()
                    .all(|part| self.is_loop_invariant(part) && !part.needs_move_to_sgprs()) =>
            {
                base = self.once(Purpose::Sgprs, base, Class::Scalar, base);
                self.once(Purpose::Sgprs, rest, Class::Scalar, rest)
            }
            _ => self.in_sgprs(rest),
        };
        // The bounds check sees the sum before it wraps.
        let (lane, offset) = match self.view(args[1]) {
            (Op::Const(offset), _) if offset as i64 <= limit => (MachineValue::ZERO, offset as i64),
            (Op::Add, &[lane, offset])
                if let Some(offset) = self.body.as_const(offset).filter(|&offset| offset as i64 <= limit)
                    && (self.has_flag(args[1], Flags::NUW) || self.known(lane).is_non_negative()) =>
            {
                (self.get(lane), offset as i64)
            }
            _ => (self.get(args[1]), 0),
        };
        let (form, vector) = match (access.structured, lane.is_zero()) {
            (false, true) => (BufferForm::Offset, MachineValue::NONE),
            (false, false) => (BufferForm::Offen, lane),
            (true, true) => (BufferForm::Idxen, self.get(args[3])),
            (true, false) => (BufferForm::Bothen, MachineValue::pair(self.get(args[3]), lane)),
        };
        let scalar_offset = match self.get(args[2]).as_const() {
            Some(0) if !self.target.allows_constant_soffset() => MachineValue::physical(Reg::NULL, 1),
            Some(small @ 0..=64) if self.target.allows_constant_soffset() => MachineValue::imm(small as u32),
            _ => self.in_sgprs(self.get(args[2])),
        };
        Address { unit: Unit::Buffer(form), vector: self.in_vgprs(vector), scalar: [base, rest], scalar_offset, offset }
    }

    /// The base, the SGPR offset and the immediate of a scalar load `extra` bytes after a uniform pointer.
    pub(super) fn scalar_address(&mut self, pointer: Value, extra: i64) -> (MachineValue, MachineValue, i32) {
        let mut base = self.base(pointer, extra, self.target.scalar_load_offsets());
        // The hardware drops the low bits of each part, not of the sum.
        if base.offset % 4 != 0 {
            base = self.base(pointer, extra, 0..=0);
        }
        if (base.offset == 0 || self.target.allows_two_scalar_load_offsets())
            && let Some((Op::PtrAdd, &[start, index])) = base.value.map(|value| self.view(value))
            && self.body.as_const(index).is_none()
            && self.unsigned_bits(index) < 32
            && self.known(index).trailing_zeros() >= 2
        {
            return (self.in_sgprs(self.get(start)), self.in_sgprs(self.get(index).lo()), base.offset as i32);
        }
        (self.in_sgprs(base.val), MachineValue::NONE, base.offset as i32)
    }

    /// Splits `pointer + extra` into a 64-bit base and a constant among `offsets`.
    fn base(&mut self, pointer: Value, extra: i64, offsets: RangeInclusive<i64>) -> Base {
        if let (Op::PtrAdd, &[start, offset]) = self.view(pointer)
            && let Some(offset) = self.body.as_const(offset).map(|it| (it as i64).wrapping_add(extra))
            && offsets.contains(&offset)
        {
            return Base { value: Some(start), val: self.get(start), offset };
        }
        if offsets.contains(&extra) {
            return Base { value: Some(pointer), val: self.pointer(pointer), offset: extra };
        }
        let val = self.pointer(pointer);
        Base { value: None, val: self.add64(val, MachineValue::constant(extra as u64, 2)), offset: 0 }
    }

    /// A pointer in registers. A constant offset is added here if it was deferred to an access that cannot hold it, or
    /// if the pointer is from another block: many such pointers share a base, which is cheaper to keep than all.
    fn pointer(&mut self, pointer: Value) -> MachineValue {
        match *self.body.args(pointer) {
            [start, offset] if self.analyses.usage.is_deferred(pointer) || self.is_worth_rematerializing(pointer) => {
                let (start, offset) = (self.get(start), self.get(offset));
                if start.is_pair() { self.add64(start, offset) } else { self.add(start, offset) }
            }
            _ => self.get(pointer),
        }
    }

    /// Whether a 64-bit pointer with a constant offset is made in another block of the same loop.
    fn is_worth_rematerializing(&self, pointer: Value) -> bool {
        let (Op::PtrAdd, &[_, offset]) = self.view(pointer) else { return false };
        let is_elsewhere = |home| home != self.block && self.cfg.loop_of(home) == self.cfg.loop_of(self.block);
        self.body.as_const(offset).is_some()
            && self.body.ty(pointer).bits() == 64
            && self.body[pointer].block.expand().is_some_and(is_elsewhere)
    }

    pub(super) fn is_scalar_pointer(&self, pointer: Value) -> bool {
        let is_deferred = self.analyses.usage.is_deferred(pointer);
        !self.get(if is_deferred { self.body.args(pointer)[0] } else { pointer }).is_vector()
    }

    /// A base as a uniform pointer plus each lane's unsigned offset of at most `bits` bits.
    fn scalar_and_lane(&self, base: &Base, bits: u32) -> Option<(MachineValue, MachineValue)> {
        if !base.val.is_vector() {
            return Some((base.val, MachineValue::ZERO));
        }
        let (Op::PtrAdd, &[start, lane]) = self.view(base.value?) else { return None };
        let (start, offset) = (self.get(start), self.get(lane));
        let fits = !start.is_vector() && self.unsigned_bits(lane) <= bits;
        fits.then(|| (start, if bits <= 32 { offset.lo() } else { offset }))
    }

    /// Splits a 32-bit pointer into a base and a constant up to `limit`, which is one less than a power of two.
    pub(super) fn short_base(&mut self, pointer: Value, limit: i64, may_be_negative: bool) -> (MachineValue, i64) {
        let constant = if self.is_scalar_pointer(pointer) { self.pointer(pointer).as_const() } else { None };
        if let Some(address) = constant {
            return (MachineValue::imm((address as i64 & !limit) as u32), address as i64 & limit);
        }
        // The address of a variable is a constant too, so there may be two to take.
        let (mut base, mut offset) = (pointer, 0);
        while let (Op::PtrAdd, &[a, b]) = self.view(base) {
            let (rest, constant, is_safe) = match (self.get(a).as_const(), self.get(b).as_const()) {
                (_, Some(constant)) => (a, constant, self.body[base].flags.intersects(Flags::NUW | Flags::NSW)),
                (Some(constant), _) => (b, constant, self.has_flag(base, Flags::NUW)),
                _ => break,
            };
            let is_safe = may_be_negative || is_safe || self.known(rest).is_non_negative();
            if !is_safe || offset + constant as i64 > limit {
                break;
            }
            (base, offset) = (rest, offset + constant as i64);
        }
        (self.pointer(base), offset)
    }
}
