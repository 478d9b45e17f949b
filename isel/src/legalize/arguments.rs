//! What the dispatch provides: the kernel's arguments, the implicit ones, and the other built-in values.

use wavelift_ir::{
    Access, AddressSpace, Axis, Block, Body, Builtin, Error, Flags, Hints, Kernel, Op, Type, Value, WaveOp,
};

use super::bits::BitString;
use super::pointers::SMALL_ADDRESS_MAX;
use super::{ArgSlot, Lanes, Walk, register_type};

const CONSTANT_POINTER: Type = Type::ptr(AddressSpace::Constant);
/// Scalar loads reach this far with an immediate offset.
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;
/// Three `u16` each, in the implicit arguments and in the dispatch packet.
const IMPLICIT_GROUP_SIZES: u64 = 12;
const IMPLICIT_REMAINDERS: u64 = 18;
const PACKET_GROUP_SIZES: u64 = 4;
/// Three `u32`.
const PACKET_GRID_SIZES: u64 = 12;

/// Data of the dispatch, which never changes and may be read in whole dwords.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Segment {
    /// For a function, which does not know how many others there are, only the implicit ones.
    Arguments,
    /// The end of `Arguments`. It has a pointer of its own, which outlives legalization only if it is used for more
    /// than loads at constant offsets.
    Implicit,
    Packet,
    Queue,
}

/// Places each argument at its natural alignment, and gives the offset of the implicit ones.
pub(super) fn lay_out(kernel: &Kernel, body: &Body, slots: &mut Vec<ArgSlot>) -> Result<u32, Error> {
    slots.clear();
    let mut end = 0u64;
    for (arg, &param) in kernel.args.iter().zip(body.params(Block::ENTRY)) {
        let natural = body.ty(param).bytes().next_power_of_two();
        let (size, align) = arg.in_place.map_or((natural, natural), |data| (data.size, data.align));
        let offset = end.next_multiple_of(align.into());
        end = offset + u64::from(size);
        if end > MAX_ARGUMENT_BYTES {
            return Err(Error::limit(body[param].position, "the kernel's arguments take more than 1 MiB"));
        }
        slots.push(ArgSlot { offset: offset as u32, size, align });
    }
    Ok(end.next_multiple_of(8) as u32)
}

impl Walk<'_> {
    pub(super) fn load_arguments(&mut self, slots: &[ArgSlot]) {
        for ((&param, arg), slot) in self.source.params(Block::ENTRY).iter().zip(&self.kernel.args).zip(slots) {
            self.e.body_mut().position = self.source[param].position;
            let ty = self.source.ty(param);
            if arg.in_place.is_some() {
                let pointer = self.pointer_into(Segment::Arguments, slot.offset.into());
                self.define(param, &[pointer]);
                continue;
            }
            let lanes = self.load_dispatch_data(Segment::Arguments, slot.offset.into(), ty);
            if let (Some(space), &[pointer]) = (ty.space(), &lanes[..]) {
                let max = if space == AddressSpace::Local { SMALL_ADDRESS_MAX } else { u64::MAX };
                self.e.assume(pointer, max, arg.align_log2.into());
            }
            self.define(param, &lanes);
        }
    }

    pub(super) fn kernarg(&mut self, offset: u32, ty: Type) -> Value {
        if self.calling.results.is_none() {
            return self.load_dispatch_data(Segment::Arguments, offset.into(), ty)[0];
        }
        let start = self.builtin(Builtin::KernargPtr, CONSTANT_POINTER);
        let pointer = self.offset_within(start, offset.into());
        self.load_invariant(pointer, register_type(ty))
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, ty: Type) -> Value {
        let (max, align_log2) = match builtin {
            Builtin::RawBufferFormat => return self.e.constant(ty, self.target.raw_buffer_format().into()),
            Builtin::WaveSize => return self.e.constant(ty, self.target.wave_size().into()),
            Builtin::ReturnAddress if self.calling.results.is_none() => return self.e.constant(ty, 0),
            Builtin::WaveId if !self.target.has_group_ids_in_ttmps() => return self.wave_id_from_local_ids(),
            Builtin::WaveId => (31, 0),
            Builtin::LocalId(axis) => {
                match self.kernel.group_size.map_or(self.kernel.max_group_size, |size| size[axis as usize]) {
                    0 | 1 => return self.e.constant(ty, 0),
                    size => (u64::from(size) - 1, 0),
                }
            }
            Builtin::KernargPtr | Builtin::ImplicitArgPtr | Builtin::DispatchPtr | Builtin::QueuePtr => (u64::MAX, 2),
            _ => (u64::MAX, 0),
        };
        let value = self.e.emit(Op::Builtin(builtin), ty, Flags::empty(), &[]);
        self.e.assume(value, max, align_log2);
        value
    }

    fn wave_id_from_local_ids(&mut self) -> Value {
        let mut item = self.builtin(Builtin::LocalId(Axis::Z), Type::I32);
        let sizes = self.load_dwords(Segment::Packet, PACKET_GROUP_SIZES, Type::I32);
        for axis in [Axis::Y, Axis::X] {
            let size = self.e.binary(Op::LShr, sizes, 16 * axis as u64);
            let size = self.e.binary(Op::And, size, 0xffff);
            let grid = self.load_dwords(Segment::Packet, PACKET_GRID_SIZES + 4 * axis as u64, Type::I32);
            let [group, local] = [Builtin::GroupId(axis), Builtin::LocalId(axis)].map(|id| self.builtin(id, Type::I32));
            // The last group of a row may be smaller.
            let start = self.e.binary(Op::Mul, group, size);
            let left = self.e.binary(Op::Sub, grid, start);
            let size = self.e.binary(Op::UMin, size, left);
            let before = self.e.binary(Op::Mul, item, size);
            item = self.e.binary(Op::Add, before, local);
        }
        let first = self.e.unary(Op::Wave(WaveOp::ReadFirstLane), item);
        self.e.binary(Op::LShr, first, u64::from(self.target.wave_size().ilog2()))
    }

    /// The high half of the flat addresses of local or private memory.
    pub(super) fn aperture(&mut self, space: AddressSpace) -> Value {
        if self.target.has_aperture_registers() {
            return self.builtin(Builtin::Aperture(space), Type::I32);
        }
        let offset = self.implicit_offset + if space == AddressSpace::Private { 192 } else { 196 };
        self.load_dwords(Segment::Arguments, offset.into(), Type::I32)
    }

    /// The segment that a pointer is the start of.
    pub(super) fn segment_at(&self, pointer: Value) -> Option<Segment> {
        match self.e.body()[pointer].op {
            Op::Builtin(Builtin::KernargPtr) if self.calling.results.is_none() => Some(Segment::Arguments),
            Op::Builtin(Builtin::ImplicitArgPtr) => Some(Segment::Implicit),
            Op::Builtin(Builtin::DispatchPtr) => Some(Segment::Packet),
            Op::Builtin(Builtin::QueuePtr) => Some(Segment::Queue),
            _ => None,
        }
    }

    fn pointer_into(&mut self, segment: Segment, offset: u64) -> Value {
        let start = match segment {
            Segment::Arguments if self.calling.results.is_none() => Builtin::KernargPtr,
            Segment::Arguments | Segment::Implicit => Builtin::ImplicitArgPtr,
            Segment::Packet => Builtin::DispatchPtr,
            Segment::Queue => Builtin::QueuePtr,
        };
        let start = self.builtin(start, CONSTANT_POINTER);
        self.offset_within(start, offset)
    }

    pub(super) fn load_dispatch_data(&mut self, segment: Segment, offset: u64, ty: Type) -> Lanes {
        if segment == Segment::Implicit {
            return self.load_dispatch_data(Segment::Arguments, offset.wrapping_add(self.implicit_offset.into()), ty);
        }
        let skipped = (offset % 4) as u32;
        let first = offset - u64::from(skipped);
        if skipped == 0 && ty == register_type(ty) && ty.bits() >= 32 {
            return Lanes::from_slice(&[self.load_dwords(segment, offset, ty)]);
        }
        let mut string = BitString::default();
        for index in 0..(skipped + ty.bytes()).div_ceil(4) {
            let offset = first.wrapping_add(4 * u64::from(index));
            let dword = self.load_dwords(segment, offset, Type::I32);
            match [offset, offset + 2].map(|offset| self.fixed_short(segment, offset)) {
                [None, None] => string.push(dword, 32),
                [low, high] => {
                    let upper = self.e.binary(Op::LShr, dword, 16);
                    for (fixed, loaded) in [(low, dword), (high, upper)] {
                        string.push(fixed.map_or(loaded, |fixed| self.e.constant(Type::I32, fixed.into())), 16);
                    }
                }
            }
        }
        self.cut_lanes(&string, 8 * skipped, ty)
    }

    /// A `u16` of the dispatch's data that the kernel's attributes give.
    fn fixed_short(&self, segment: Segment, offset: u64) -> Option<u32> {
        let axis = |start: u64| offset.checked_sub(start).filter(|&within| within < 6).map(|within| within / 2);
        let implicit = u64::from(self.implicit_offset);
        let sizes = match segment {
            Segment::Packet => PACKET_GROUP_SIZES,
            Segment::Arguments => {
                if self.kernel.whole_groups && axis(implicit + IMPLICIT_REMAINDERS).is_some() {
                    return Some(0);
                }
                implicit + IMPLICIT_GROUP_SIZES
            }
            Segment::Implicit | Segment::Queue => return None,
        };
        Some(self.kernel.group_size?[axis(sizes)? as usize])
    }

    fn load_dwords(&mut self, segment: Segment, offset: u64, ty: Type) -> Value {
        if segment == Segment::Arguments && offset < 2 * MAX_ARGUMENT_BYTES {
            return self.e.emit(Op::Kernarg(offset as u32), ty, Flags::empty(), &[]);
        }
        let pointer = self.pointer_into(segment, offset);
        self.load_invariant(pointer, ty)
    }

    fn load_invariant(&mut self, pointer: Value, ty: Type) -> Value {
        self.e.convert(Op::Load(Access { hints: Hints::INVARIANT, ..Access::aligned(4) }), ty, pointer)
    }
}
