//! Splits loads and stores into the accesses that their address space allows.

use wavelift_ir::eval::mask;
use wavelift_ir::{Access, AddressSpace, BufferAccess, Error, Flags, Hints, Inst, Op, Ordering, Type, Value, Width};
use wavelift_mc::target::{AccessLimits, Memory};

use super::bits::BitString;
use super::{Lanes, Walk, register_type};

/// Where an access goes, and how.
#[derive(Clone, Copy)]
pub(super) enum MemRef {
    Pointer(Value, Access),
    /// The resource, the offset, the scalar offset and the index.
    Buffer([Value; 4], BufferAccess),
}

/// What an instruction does with a [`MemRef`].
#[derive(Clone, Copy)]
pub(super) enum Action {
    Load(Width),
    Store(Width),
    Atomic(wavelift_ir::AtomicOp),
}

/// The width of an access of one `i32` or more.
fn width_of(bytes: u32, signed: bool) -> Width {
    match (bytes, signed) {
        (1, false) => Width::U8,
        (1, true) => Width::S8,
        (2, false) => Width::U16,
        (2, true) => Width::S16,
        _ => Width::Whole,
    }
}

/// The type of the dwords that a value is accessed as. Floats that stay whole need no casts.
fn dword_type(mem: MemRef, ty: Type) -> Type {
    if ty.lane() == Type::F32 && matches!(mem, MemRef::Pointer(..)) && mem.align() >= 4 { Type::F32 } else { Type::I32 }
}

impl MemRef {
    /// The type in memory of a value of type `ty`, and whether a load extends its sign.
    fn stored_type(self, ty: Type) -> (Type, bool) {
        let (MemRef::Pointer(_, Access { width, .. }) | MemRef::Buffer(_, BufferAccess { width, .. })) = self;
        match width {
            Width::Whole => (ty, false),
            Width::U8 | Width::S8 => (Type::I8, width == Width::S8),
            Width::U16 | Width::S16 => (Type::I16, width == Width::S16),
        }
    }

    pub(super) fn align(self) -> u32 {
        match self {
            MemRef::Pointer(_, access) => access.align(),
            MemRef::Buffer(..) => 4,
        }
    }
}

impl Walk<'_> {
    /// Finds out whether flat pointers reach private memory, and aligns slots for wide swizzle elements.
    pub(super) fn prepare_slots(&mut self) {
        let source = self.source;
        if source.slots.is_empty() {
            return;
        }
        let is_private = |value| source.ty(value).space() == Some(AddressSpace::Private);
        let mut values = source.blocks.keys().flat_map(|block| source.insts(block));
        self.private_is_shared |=
            values.any(|&value| matches!(source.view(value), (Op::SpaceCast, &[x]) if is_private(x)));
        if !self.target.has_swizzle_elements() {
            return;
        }
        for slot in self.e.body_mut().slots.values_mut() {
            slot.align = slot.align.max(1 << slot.size.trailing_zeros().min(4));
        }
    }

    /// Copies an access that is legal on every target: an aligned dword of global or local memory.
    pub(super) fn dword_access(&mut self, value: Value) -> Option<Value> {
        let (Inst { mut op, ty, .. }, args) = (self.source[value], self.source.args(value));
        let (Op::Load(access) | Op::Store(access)) = &mut op else { return None };
        let is_legal = matches!(args.get(1).map_or(ty, |&data| self.source.ty(data)), Type::I32 | Type::F32)
            && matches!(self.source.ty(args[0]).space(), Some(AddressSpace::Global | AddressSpace::Local));
        if !is_legal || access.width != Width::Whole || access.align() < 4 {
            return None;
        }
        let legal = [self.scalar(args[0]), self.scalar(args[args.len() - 1])];
        access.align_log2 = access.align_log2.max(self.known_align_log2(legal[0]));
        Some(self.e.emit(op, ty, Flags::empty(), &legal[..args.len()]))
    }

    fn known_align_log2(&self, pointer: Value) -> u8 {
        self.e.known(pointer).trailing_zeros().min(4) as u8
    }

    /// The memory that a source instruction accesses, and its remaining arguments.
    pub(super) fn mem_ref(&mut self, value: Value) -> Result<(MemRef, Lanes), Error> {
        let (op, args) = self.source.view(value);
        let mut access = match op {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => access,
            Op::BufferLoad(access) | Op::BufferStore(access) | Op::BufferAtomic(_, access) => {
                let count = 3 + usize::from(access.structured);
                let address =
                    [self.pack(args[0]), self.scalar(args[1]), self.scalar(args[2]), self.scalar(args[count - 1])];
                return Ok((MemRef::Buffer(address, access), args[count..].into()));
            }
            _ => unreachable!("only accesses refer to memory"),
        };
        let pointer = self.scalar(args[0]);
        match self.e.ty(pointer).space() {
            Some(AddressSpace::Flat) if !self.target.has_flat_addressing() => {
                return Err(self.lacks("accesses through flat pointers"));
            }
            Some(AddressSpace::Private) => access.ordering = Ordering::NotAtomic,
            Some(AddressSpace::Constant) => access.hints |= Hints::INVARIANT,
            _ => {}
        }
        Ok((self.offset_by(MemRef::Pointer(pointer, access), 0), Lanes::from_slice(&args[1..])))
    }

    /// The memory `offset` bytes further on, with the best alignment that can be shown.
    fn offset_by(&mut self, mem: MemRef, offset: u32) -> MemRef {
        match mem {
            MemRef::Pointer(pointer, mut access) => {
                let pointer = self.offset_within(pointer, offset.into());
                let known = self.known_align_log2(pointer);
                access.align_log2 = access.align_log2.min(offset.trailing_zeros() as u8).max(known);
                MemRef::Pointer(pointer, access)
            }
            MemRef::Buffer(mut address, access) => {
                address[1] = self.e.binary(Op::Add, address[1], offset);
                MemRef::Buffer(address, access)
            }
        }
    }

    pub(super) fn memory_of(&self, mem: MemRef) -> Memory {
        let MemRef::Pointer(pointer, _) = mem else { return Memory::Global };
        match self.e.ty(pointer).space() {
            Some(AddressSpace::Constant) => Memory::Constant,
            Some(AddressSpace::Local) => Memory::Local,
            Some(AddressSpace::Private) => Memory::Private,
            Some(AddressSpace::Flat) => Memory::Flat,
            _ => Memory::Global,
        }
    }

    /// How many of `bytes` one instruction can access.
    fn piece(&mut self, mem: MemRef, bytes: u32) -> Result<u32, Error> {
        let memory = self.memory_of(mem);
        let mut limits = self.target.access_limits(memory);
        if self.private_is_shared
            && self.target.has_swizzle_elements()
            && matches!(memory, Memory::Private | Memory::Flat)
        {
            limits = AccessLimits { dwords: 1, ..limits };
        }
        if matches!(mem, MemRef::Pointer(_, access) if access.ordering != Ordering::NotAtomic) {
            self.check_atomic(mem, bytes)?;
            return Ok(bytes);
        }
        let size = limits.widest(bytes, mem.align());
        self.wide_private |= size > 4 && memory == Memory::Private && self.target.has_swizzle_elements();
        Ok(size)
    }

    pub(super) fn check_atomic(&self, mem: MemRef, bytes: u32) -> Result<(), Error> {
        let is_aligned = matches!(mem, MemRef::Buffer(..)) || mem.align() >= bytes;
        if bytes.is_power_of_two() && bytes <= 8 && is_aligned {
            return Ok(());
        }
        Err(self.lacks(format_args!("an atomic access of {bytes} bytes aligned to {}", mem.align())))
    }

    /// Emits one legal access.
    pub(super) fn access(&mut self, mem: MemRef, action: Action, ty: Type, operands: &[Value]) -> Value {
        match mem {
            MemRef::Pointer(pointer, access)
                if self.private_is_shared
                    && access.ordering != Ordering::NotAtomic
                    && self.memory_of(mem) == Memory::Flat
                    && operands.first().map_or(ty, |&data| self.e.ty(data)).bits() == 64 =>
            {
                self.wide_flat_atomic(pointer, access, action, ty, operands)
            }
            _ => self.emit_access(mem, action, ty, operands),
        }
    }

    pub(super) fn emit_access(&mut self, mem: MemRef, action: Action, ty: Type, operands: &[Value]) -> Value {
        let (op, address) = match mem {
            MemRef::Pointer(ref pointer, access) => {
                let op = match action {
                    Action::Load(width) => Op::Load(Access { width, ..access }),
                    Action::Store(width) => Op::Store(Access { width, ..access }),
                    Action::Atomic(kind) => Op::Atomic(kind, access),
                };
                (op, std::slice::from_ref(pointer))
            }
            MemRef::Buffer(ref address, access) => {
                let op = match action {
                    Action::Load(width) => Op::BufferLoad(BufferAccess { width, ..access }),
                    Action::Store(width) => Op::BufferStore(BufferAccess { width, ..access }),
                    Action::Atomic(kind) => Op::BufferAtomic(kind, access),
                };
                (op, &address[..3 + usize::from(access.structured)])
            }
        };
        let args: Lanes = address.iter().chain(operands).copied().collect();
        self.e.emit(op, ty, Flags::empty(), &args)
    }

    pub(super) fn load(&mut self, value: Value) -> Result<(), Error> {
        let (mem, _) = self.mem_ref(value)?;
        let (ty, extends_sign) = mem.stored_type(self.source.ty(value));
        let is_signed = extends_sign || ty == self.source.ty(value) && ty.bits() <= 16 && self.is_sign_needed(value);
        let mut lanes = self.load_lanes(mem, ty, is_signed)?;
        if ty != self.source.ty(value) {
            lanes[0] = self.resize(if extends_sign { Op::SExt } else { Op::ZExt }, lanes[0], ty.bits(), 32);
        }
        self.define(value, &lanes);
        Ok(())
    }

    pub(super) fn load_transposed(&mut self, value: Value) -> Result<(), Error> {
        let (Inst { op, ty, .. }, pointer) = (self.source[value], self.scalar(self.source.args(value)[0]));
        let dwords = self.e.emit(op, Type::I32.by(ty.dwords() as u8), Flags::empty(), &[pointer]);
        let lanes = self.unpack(ty, dwords);
        self.define(value, &lanes);
        Ok(())
    }

    /// Whether the first use of a value that cares about extension wants its sign.
    fn is_sign_needed(&mut self, value: Value) -> bool {
        let wishes = &mut self.tables.wants_sign;
        if wishes.is_empty() {
            wishes.resize(self.source.insts.len(), false);
            for user in (0..wishes.len() as u32).rev().map(Value::from_u32) {
                let wish = match self.source[user].op {
                    Op::SExt | Op::SToF | Op::AShr | Op::SDiv | Op::SRem | Op::SMin | Op::SMax | Op::Abs => true,
                    Op::ZExt | Op::UToF | Op::LShr | Op::UDiv | Op::URem | Op::UMin | Op::UMax => false,
                    Op::ICmp(cond) => cond.is_signed(),
                    _ => continue,
                };
                self.source.args(user).iter().for_each(|arg| wishes[arg.as_u32() as usize] = wish);
            }
        }
        wishes[value.as_u32() as usize]
    }

    pub(super) fn load_lanes(&mut self, mem: MemRef, ty: Type, is_signed: bool) -> Result<Lanes, Error> {
        if let MemRef::Pointer(pointer, access) = mem
            && access.hints.contains(Hints::INVARIANT)
            && let (base, offset) = self.e.base_and_offset(pointer)
            && let Some(segment) = self.segment_at(base)
        {
            return Ok(self.load_dispatch_data(segment, offset, ty));
        }
        let (mut string, mut offset, dword) = (BitString::default(), 0, dword_type(mem, ty));
        while offset < ty.bytes() {
            let mem = if offset == 0 { mem } else { self.offset_by(mem, offset) };
            let size = self.piece(mem, ty.bytes() - offset)?;
            if 8 * size == ty.bits() && size >= 4 && ty == register_type(ty) {
                return Ok(Lanes::from_slice(&[self.access(mem, Action::Load(Width::Whole), ty, &[])]));
            }
            offset += size;
            let width = width_of(size, is_signed && offset == ty.bytes());
            let loaded = self.access(mem, Action::Load(width), dword.by(size.div_ceil(4) as u8), &[]);
            if size < 4 {
                string.push(loaded, 8 * size);
            } else {
                self.push_dwords(&mut string, loaded);
            }
        }
        Ok(self.cut_lanes(&string, 0, ty))
    }

    pub(super) fn store(&mut self, value: Value) -> Result<(), Error> {
        let (mem, rest) = self.mem_ref(value)?;
        let lanes = Lanes::from_slice(self.lanes(rest[0]));
        self.store_lanes(mem, mem.stored_type(self.source.ty(rest[0])).0, &lanes)
    }

    pub(super) fn store_lanes(&mut self, mem: MemRef, ty: Type, lanes: &[Value]) -> Result<(), Error> {
        if ty == register_type(ty) && ty.bits() >= 32 && self.piece(mem, ty.bytes())? == ty.bytes() {
            self.access(mem, Action::Store(Width::Whole), Type::VOID, lanes);
            return Ok(());
        }
        let string = match dword_type(mem, ty) {
            Type::F32 => BitString::of_dwords(lanes),
            _ => self.bit_string(ty, lanes),
        };
        let mut offset = 0;
        while offset < ty.bytes() {
            let mem = self.offset_by(mem, offset);
            let size = self.piece(mem, ty.bytes() - offset)?;
            let data = if size < 4 {
                let data = self.cut(&string, 8 * offset, 8 * size);
                self.e.demand(data, mask(8 * size))
            } else {
                let dwords = self.cut_dwords(&string, 8 * offset, size / 4);
                self.e.vector(&dwords)
            };
            self.access(mem, Action::Store(width_of(size, false)), Type::VOID, &[data]);
            offset += size;
        }
        Ok(())
    }
}
