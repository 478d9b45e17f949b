//! Accesses, which stay inside their objects and never race.
//!
//! The shared part of the output has a counter for each kind of atomic and then a cell for each work-item. A record
//! has results and then the work-item's global region.

use wavelift_ir::{
    Access, AddressSpace, AtomicOp, Axis, BufferAccess, Builtin, Flags, GlobalData, Hints, IntCond, Op, Ordering,
    Scope, Spaces, Type, Value, Width,
};

use super::{Generator, REGION_BYTES, Statement};
use crate::random::case::{DYNAMIC_LDS, RECORD_BYTES, SHARED_BYTES};

const RESULT_BYTES: u32 = RECORD_BYTES - REGION_BYTES;
const COUNTER_BYTES: u32 = 256;
const QUAD: Type = Type::I32.by(4);

/// The type in which a value is kept in memory.
fn stored(ty: Type) -> Type {
    if ty.lane_bits().is_multiple_of(8) {
        ty
    } else {
        Type::int((ty.lane_bits() as u8).next_multiple_of(8)).by(ty.lanes)
    }
}

impl Generator<'_> {
    pub(super) fn make_regions(&mut self, lane: Value) {
        for &space in &self.plan.spaces {
            let region = match space {
                AddressSpace::Global => self.offset(self.record, RESULT_BYTES.into(), true),
                AddressSpace::Private => self.private_region(),
                AddressSpace::Local => {
                    let all = self.b.add_global(GlobalData::new("regions", space, self.plan.group * REGION_BYTES, 16));
                    let all = self.b.address_of(all);
                    let region = self.b.element(Type::I32.by(16), all, lane);
                    self.fill(region)
                }
                _ => {
                    let region = self.choose(&self.regions.clone());
                    self.b.convert(region, Type::ptr(space), false)
                }
            };
            self.regions.push(region);
        }
        if self.plan.statements.contains(&Statement::Exchange) {
            let size = self.choose(&[0, DYNAMIC_LDS]);
            let cells = self.b.add_global(GlobalData::new("cells", AddressSpace::Local, size, 16));
            let is_argument = self.rng.u8(..4) == 0;
            self.shared = Some(if is_argument {
                self.b.param("cells", Type::ptr(AddressSpace::Local))
            } else {
                self.b.address_of(cells)
            });
        }
    }

    pub(super) fn private_region(&mut self) -> Value {
        let must_be_small = self.plan.calls.have_unknown_depth() || self.plan.statements.contains(&Statement::Alloca);
        let extra = self.choose(&[0, 0, 0, 16, if must_be_small && !self.is_kernel { 32 } else { 4096 }]);
        let slot = self.b.private_memory(extra + REGION_BYTES, 16);
        let region = self.offset(slot, extra.into(), true);
        self.fill(region)
    }

    pub(super) fn fill(&mut self, region: Value) -> Value {
        let start = 16 * self.rng.i64(0..20);
        let source = self.offset(self.record, start, true);
        for index in 0..REGION_BYTES / 16 {
            let quad = self.b.load_element(QUAD, source, index);
            let pointer = self.b.element(QUAD, region, index);
            self.b.emit(Op::Store(Access::aligned(16)), Type::VOID, &[pointer, quad]);
        }
        region
    }

    /// Records a sum of what local and private memory hold.
    pub(super) fn record_regions(&mut self) {
        for region in self.regions.clone() {
            if self.b.ty(region).bits() == 32 && self.rng.u8(..4) > 0 {
                let quads: Vec<Value> =
                    (0..REGION_BYTES / 16).map(|index| self.b.load_element(QUAD, region, index)).collect();
                let sum = quads.into_iter().reduce(|sum, quad| self.b.binary(Op::Add, sum, quad));
                self.record(sum.unwrap());
            }
        }
    }

    /// Stores a value among the work-item's results.
    pub(super) fn record(&mut self, mut value: Value) {
        if self.b.ty(value).space().is_some() {
            value = self.b.load(Type::I32, value);
        }
        let (value, ty) = (self.definite(value), stored(self.b.ty(value)));
        let value = self.b.convert(value, ty, self.rng.bool());
        let align = ty.bytes().next_power_of_two().min(self.choose(&[4, 16]));
        let start =
            Some(self.recorded.next_multiple_of(align)).filter(|start| start + ty.bytes() <= RESULT_BYTES).unwrap_or(0);
        self.recorded = start + ty.bytes();
        let pointer = self.offset(self.record, start.into(), true);
        self.b.emit(Op::Store(Access::aligned(align)), Type::VOID, &[pointer, value]);
    }

    fn offset(&mut self, pointer: Value, bytes: i64, is_inside: bool) -> Value {
        let bytes = self.b.value(Type::int(self.b.ty(pointer).bits() as u8), bytes);
        self.step(pointer, bytes, is_inside)
    }

    pub(super) fn step(&mut self, pointer: Value, bytes: Value, is_inside: bool) -> Value {
        let result = self.b.emit(Op::PtrAdd, self.b.ty(pointer), &[pointer, bytes]);
        self.b.with_flags(result, if is_inside && self.rng.bool() { Flags::NSW } else { Flags::empty() })
    }

    /// A pointer at most `room` bytes after `base` and a multiple of `align` from it, reached in one of many ways.
    fn address(&mut self, base: Value, room: u32, align: u32, is_uniform: bool) -> Value {
        let (places, integer) = (room / align, Type::int(self.b.ty(base).bits() as u8));
        let varying = if self.rng.u8(..3) == 0 { 0 } else { self.rng.u32(..=places) };
        let fixed = i64::from(self.rng.u32(..=places - varying) * align);
        if varying == 0 {
            return self.offset(base, fixed, true);
        }
        // The index is moved by a bias that the constant part takes back, so either may be negative or large.
        let is_index_uniform = is_uniform || self.be_uniform();
        let bias = self.choose(&[0, 0, 0, 0, 1, -1, -i64::from(varying), 300, -300, 5000, -70_000]);
        let index = self.small(varying, is_index_uniform);
        let index = self.b.binary(Op::Add, index, bias);
        self.b.with_flags(index, if self.rng.bool() { Flags::NSW } else { Flags::empty() });
        let signed = bias < 0 || self.rng.bool();
        let index = if self.rng.bool() { self.b.convert(index, integer, signed) } else { index };
        let bytes = self.b.binary(Op::Shl, index, align.trailing_zeros());
        let (bytes, fixed) = (self.b.convert(bytes, integer, signed), fixed - bias * i64::from(align));
        match self.rng.u8(..3) {
            0 => {
                let partial = self.step(base, bytes, bias == 0);
                self.offset(partial, fixed, bias == 0)
            }
            1 => {
                let partial = self.offset(base, fixed, bias == 0);
                self.step(partial, bytes, bias == 0)
            }
            _ => {
                let sum = self.b.binary(Op::Add, bytes, fixed);
                self.step(base, sum, true)
            }
        }
    }

    /// How to reach a value of a type in memory, and the bytes that it takes there.
    fn manner(&mut self, ty: Type) -> (Access, u32) {
        let narrow = [Width::U8, Width::S8, Width::U16, Width::S16];
        let width = if ty == Type::I32 && self.rng.u8(..3) == 0 { self.choose(&narrow) } else { Width::Whole };
        let size = width.in_memory(ty).bytes();
        let natural = size.next_power_of_two().min(16);
        let align = if self.rng.u8(..4) == 0 { self.choose(&[1, 2, 4, 8]) } else { natural };
        let hints =
            if self.rng.u8(..16) == 0 { self.choose(&[Hints::VOLATILE, Hints::NONTEMPORAL]) } else { Hints::empty() };
        (Access { width, hints, ..Access::aligned(align) }, size)
    }

    pub(super) fn load_any_input(&mut self) -> Value {
        let (ty, is_uniform) = (self.any_type(), self.be_uniform());
        self.load_input(ty, is_uniform)
    }

    pub(super) fn load_input(&mut self, ty: Type, is_uniform: bool) -> Value {
        let constant = Type::ptr(AddressSpace::Constant);
        let (mut base, mut bytes) = match self.rng.u8(..12) {
            0 => {
                let table = self.b.address_of(self.plan.table);
                (self.b.load(constant, table), 176)
            }
            1 | 2 => (self.b.convert(self.input, constant, false), SHARED_BYTES),
            _ => (self.input, self.choose(&[160, 160, SHARED_BYTES])),
        };
        if !is_uniform && bytes != 176 {
            let lane = self.b.builtin(Builtin::LocalId(Axis::X));
            (base, bytes) = (self.b.element(QUAD, base, lane), bytes.min(SHARED_BYTES / 2));
        }
        let (access, size) = self.manner(stored(ty));
        let is_fixed = self.rng.u8(..4) > 0;
        let pointer = if is_fixed {
            let offset = self.rng.u32(..=bytes - size) & !(access.align() - 1);
            self.offset(base, offset.into(), true)
        } else {
            self.address(base, bytes - size, access.align(), is_uniform)
        };
        let value = self.b.emit(Op::Load(access), stored(ty), &[pointer]);
        let value = self.b.convert(value, ty, false);
        self.add(value, is_uniform)
    }

    /// A pointer to a region, perhaps chosen at run time or cast.
    pub(super) fn region(&mut self) -> Value {
        let (ty, other) = (self.any_pointer_type(), self.any_pointer_type());
        let region = self.pick(ty, false);
        if self.rng.u8(..3) > 0 {
            return region;
        }
        let other = self.pick(if ty.space() == Some(AddressSpace::Flat) { other } else { ty }, false);
        let is_uniform = self.be_uniform();
        let (other, condition) = (self.b.convert(other, ty, false), self.pick(Type::I1, is_uniform));
        let chosen = self.b.select(condition, region, other);
        self.add(chosen, false)
    }

    /// Compares flat pointers that may be null, or far outside the region that they come from.
    pub(super) fn compare_pointers(&mut self) {
        let (region, flat) = (self.region(), Type::ptr(AddressSpace::Flat));
        let region = self.b.convert(region, flat, false);
        let [a, b] = [(); 2].map(|()| {
            if self.rng.u8(..4) == 0 {
                let (is_null, null) = (self.pick(Type::I1, false), self.b.value(flat, 0));
                return self.b.select(is_null, null, region);
            }
            let (index, scale) = (self.small(3, false), self.choose(&[0, 4, -4, -100_000, 1i64 << 31, -1 << 32]));
            let index = self.b.convert(index, Type::I64, false);
            let bytes = self.b.binary(Op::Mul, index, scale);
            self.step(region, bytes, (0..=4).contains(&scale))
        });
        let cond = self.choose(&[IntCond::Eq, IntCond::Ne, IntCond::ULt, IntCond::UGe]);
        let result = self.b.binary(Op::ICmp(cond), a, b);
        self.record(result);
    }

    /// One load or store, or a run of them next to each other.
    pub(super) fn access(&mut self) {
        let ty = Some(stored(self.any_type())).filter(|ty| ty.bytes() <= REGION_BYTES).unwrap_or(Type::I32);
        let ((mut access, size), region) = (self.manner(ty), self.region());
        if matches!(size, 1 | 2 | 4 | 8) && access.align() >= size && self.rng.u8(..12) == 0 {
            (access.ordering, access.scope) = (self.choose(&[Ordering::Relaxed, Ordering::SeqCst]), self.scope());
        }
        let stride = size.next_multiple_of(access.align());
        let count = self.choose(&[1, 1, 1, 2, 3, 4]).min(REGION_BYTES / stride);
        let (first, is_store) =
            (self.address(region, REGION_BYTES - count * stride, access.align(), false), self.rng.bool());
        for index in 0..count {
            let pointer = self.offset(first, (index * stride).into(), true);
            if is_store ^ (self.rng.u8(..8) == 0) {
                let value = self.operand(ty, false);
                let value = self.definite(value);
                self.b.emit(Op::Store(access), Type::VOID, &[pointer, value]);
            } else {
                let value = self.b.emit(Op::Load(access), ty, &[pointer]);
                self.add(value, false);
            }
        }
    }

    fn scope(&mut self) -> Scope {
        self.choose(&[Scope::WorkItem, Scope::Wave, Scope::WorkGroup, Scope::Device, Scope::Device, Scope::System])
    }

    /// The operands of an atomic after its address.
    fn update(&mut self, op: AtomicOp, ty: Type) -> Vec<Value> {
        let count = 1 + usize::from(op == AtomicOp::CompareSwap);
        (0..count).map(|_| self.operand(ty, false)).collect()
    }

    pub(super) fn atomic(&mut self) {
        use AtomicOp::*;
        use Ordering::*;
        let ty = self.choose(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I32, Type::I64, Type::I64]);
        let ordering = self.choose(&[Relaxed, Relaxed, Acquire, Release, AcqRel, SeqCst]);
        let hints = self.choose(&[Hints::empty(), Hints::NO_REMOTE, Hints::NO_FINE_GRAINED | Hints::MAY_FLUSH]);
        let mut access = Access { hints, ordering, scope: self.scope(), ..Access::aligned(ty.bytes()) };
        if self.rng.u8(..3) == 0 {
            // All work-items update one counter, in any order.
            let counters = [Add, Sub, And, Or, Xor, UMin, UMax, SMin, SMax];
            let index = self.rng.usize(..counters.len());
            let pointer = self.offset(self.output, 16 * index as i64 + if ty == Type::I64 { 8 } else { 0 }, true);
            let (ty, is_uniform) = (if ty == Type::I64 { ty } else { Type::I32 }, self.rng.bool());
            access = Access { scope: access.scope.max(Scope::Device), hints, ordering, ..Access::aligned(ty.bytes()) };
            let value = self.operand(ty, is_uniform);
            self.b.emit(Op::Atomic(counters[index], access), ty, &[pointer, value]);
            return;
        }
        let region = self.region();
        let pointer = self.address(region, REGION_BYTES - ty.bytes(), ty.bytes(), false);
        let old = if ty != Type::I8 && self.rng.u8(..4) == 0 {
            // Whole numbers, so that neither a NaN nor a denormal is left in memory.
            let float = [Type::F16, Type::F32, Type::F64][ty.bytes() as usize / 4];
            let [first, operand] = [(); 2].map(|()| {
                let number = self.small(255, false);
                self.b.convert(number, float, false)
            });
            self.b.store(pointer, first);
            let op = self.choose(&[FAdd, FAdd, FSub, FMin, FMax, FMinimum, FMaximum, Swap]);
            self.b.emit(Op::Atomic(op, access), float, &[pointer, operand])
        } else {
            let op = self.choose(&[
                Swap,
                CompareSwap,
                CompareSwap,
                Add,
                Sub,
                And,
                Nand,
                Or,
                Xor,
                UMin,
                UMax,
                SMin,
                SMax,
                IncWrap,
                DecWrap,
                USubCond,
                USubSat,
            ]);
            let mut args = [vec![pointer], self.update(op, ty)].concat();
            if op == CompareSwap && self.rng.bool() {
                args[2] = self.b.load(ty, pointer);
            }
            self.b.emit(Op::Atomic(op, access), ty, &args)
        };
        self.add(old, false);
    }

    /// A load from the input, or an update of a work-item's own region, through a buffer resource.
    pub(super) fn buffer_access(&mut self) {
        let ty = self.choose(&[Type::I32, Type::I32, Type::F32, Type::I32.by(2), QUAD, Type::I16, Type::I8]);
        let (structured, choice) = (self.rng.bool(), self.rng.u8(..4));
        let is_input = choice < 2;
        let (base, stride, records) = match (is_input, structured) {
            // gfx8 counts the size in bytes and not in records, so there every index is kept in range.
            (true, true) if self.plan.target.name().starts_with("gfx8") => (self.input, 32, 512),
            (true, true) => (self.input, 32, 12),
            (true, false) => (self.input, 0, 384),
            (false, _) => (self.output, if structured { RECORD_BYTES } else { 0 }, i32::MAX),
        };
        let halves = self.b.emit(Op::Bitcast, Type::I32.by(2), &[base]);
        let [low, high] = [0, 1].map(|index| {
            let index = self.b.value(Type::I32, index);
            self.b.emit(Op::Extract, Type::I32, &[halves, index])
        });
        let format =
            if self.plan.target.has_wave32() { if structured { 0x1101_6fac } else { 0x3101_6fac } } else { 0x2_7fac };
        let words = [
            low,
            self.b.binary(Op::Or, high, stride << 16),
            self.b.value(Type::I32, records),
            self.b.value(Type::I32, format),
        ];
        let resource = self.b.emit(Op::Vector, QUAD, &words);
        let (index, size, start) = match is_input {
            true => (self.small(15, false), 32, 0),
            false => (self.b.global_id(Axis::X), RECORD_BYTES, RESULT_BYTES),
        };
        let index = self.b.binary(Op::Add, index, if is_input { 0 } else { SHARED_BYTES / RECORD_BYTES });
        let offset = if structured { self.b.value(Type::I32, 0) } else { self.b.binary(Op::Mul, index, size) };
        let start = start + self.choose(&[0, 16]);
        let offset = self.b.binary(Op::Add, offset, start);
        let scalar_offset = if is_input { 0 } else { self.choose(&[0, 16, 32]) };
        let mut args = vec![resource, offset, self.b.value(Type::I32, scalar_offset)];
        args.extend(structured.then_some(index));
        let access = BufferAccess { structured, ..BufferAccess::RAW };
        let result = match choice {
            2 => {
                let value = self.pick(ty, false);
                args.push(self.definite(value));
                self.b.emit(Op::BufferStore(access), Type::VOID, &args);
                return;
            }
            3 if self.rng.bool() => {
                let op =
                    self.choose(&[AtomicOp::Add, AtomicOp::Swap, AtomicOp::CompareSwap, AtomicOp::SMax, AtomicOp::Xor]);
                args.extend(self.update(op, Type::I32));
                self.b.emit(Op::BufferAtomic(op, access), Type::I32, &args)
            }
            _ => self.b.emit(Op::BufferLoad(access), ty, &args),
        };
        self.add(result, false);
    }

    /// Each work-item gives a value to another of its group, through local or global memory.
    pub(super) fn exchange(&mut self) {
        let Some(local) = self.shared else { return };
        let (cells, spaces) = if self.rng.u8(..3) > 0 {
            (local, self.choose(&[Spaces::LOCAL, Spaces::all()]))
        } else {
            let group = self.b.builtin(Builtin::GroupId(Axis::X));
            let start = self.b.binary(Op::Mul, group, DYNAMIC_LDS);
            let start = self.b.binary(Op::Add, start, COUNTER_BYTES);
            (self.b.element(Type::I8, self.output, start), self.choose(&[Spaces::GLOBAL, Spaces::all()]))
        };
        let ty = self.choose(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I32.by(3)]);
        let (value, lane) = (self.pick(ty, false), self.b.builtin(Builtin::LocalId(Axis::X)));
        self.b.store_element(cells, lane, value);
        self.b.barrier(spaces);
        let is_uniform = self.be_uniform();
        let other = self.small(self.plan.group - 1, is_uniform);
        let taken = self.b.load_element(ty, cells, other);
        self.b.barrier(spaces);
        self.add(taken, is_uniform);
    }
}
