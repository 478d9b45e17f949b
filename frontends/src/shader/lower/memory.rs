//! Variables and pointers, and loads and stores through them.

use spirv::BuiltIn;
use wavelift_ir::{
    Access, AddressSpace, Block, Flags, Global, GlobalData, Hints, IntCond, Op, Scalar, Scope, SlotData, Type, Value,
};

use super::layout::stored_type;
use super::{Item, Layout, Lowering, Member, Result};
use crate::emitter::Values;

/// The alignment of every buffer, variable and constant.
pub const ALIGN: u32 = 16;
/// The most bytes in one variable or constant, buffers aside.
const MAX_BYTES: u32 = 1 << 24;
const PRIVATE: Type = Type::ptr(AddressSpace::Private);
/// Every offset stays within its object.
const WITHIN: Flags = Flags::NUW.union(Flags::NSW);

/// What a pointer points to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lvalue {
    pub layout: Layout,
    pub(super) address: Address,
    /// For a vector variable of one invocation: its type, and the lane that is meant, if one is. It is always loaded
    /// and stored whole, because promotion would otherwise split it into lanes, which unpacks 16-bit ones.
    pub(super) vector: Option<(Type, Option<Value>)>,
}

/// Something at module scope, which every function can name. [`Lowering::root_value`] gives its value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    /// The address of the kernel's buffer with this number, and its size in bytes.
    Buffer(u16),
    BufferSize(u16),
    /// A buffer resource made of those two.
    Resource(u16),
    /// The address of a private variable, which is a stack slot of the kernel.
    Private {
        number: u32,
        size: u32,
    },
    /// The address of a stack slot that holds a built-in value.
    Input(BuiltIn),
    /// The address of work-group memory or constant data.
    Data(Global),
    Undefined,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Root(Root),
    /// A pointer in the current function.
    Value(Value),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub base: Base,
    /// Not added until an access, so that a chain of members costs one instruction.
    pub offset: u32,
    /// In a buffer whose bounds are checked, `base` stays its start, and this `i32` is the sum of the computed offsets.
    pub computed_offset: Option<Value>,
    /// Of `base`, and of `computed_offset`.
    pub align_log2: u8,
    pub hints: Hints,
    /// The number of the buffer that it is in.
    pub buffer: Option<u16>,
    /// It comes from a physical pointer.
    pub is_physical: bool,
}

impl Address {
    pub fn align(self) -> u32 {
        1 << self.offset.trailing_zeros().min(self.align_log2.into())
    }

    pub fn plus(self, bytes: u32) -> Address {
        Address { offset: self.offset.saturating_add(bytes), ..self }
    }
}

impl Lvalue {
    pub(super) fn new(layout: Layout, base: Base) -> Lvalue {
        let address = Address {
            base,
            offset: 0,
            computed_offset: None,
            align_log2: ALIGN.ilog2() as u8,
            hints: Hints::empty(),
            buffer: None,
            is_physical: false,
        };
        Lvalue { layout, address, vector: None }
    }

    /// A variable in a stack slot.
    fn variable(layout: Layout, base: Base) -> Lvalue {
        Lvalue { vector: layout.ty().filter(|ty| ty.is_vector()).map(|ty| (ty, None)), ..Lvalue::new(layout, base) }
    }

    /// For a pointer that is never dereferenced.
    pub fn undefined(layout: Layout) -> Lvalue {
        Lvalue::new(layout, Base::Root(Root::Undefined))
    }

    /// The same memory, for accesses that other invocations must see at once.
    pub fn volatile(mut self) -> Lvalue {
        self.address.hints = Hints::VOLATILE;
        self
    }
}

impl Lowering {
    pub(super) fn checked_size(&self, layout: Layout) -> Result<u32> {
        if layout.size() > MAX_BYTES {
            return self.over_limit(format!("this value is larger than the limit of {MAX_BYTES} bytes"));
        }
        Ok(layout.size())
    }

    /// A variable of the current function, with no value yet.
    pub fn local(&mut self, layout: Layout) -> Result<Lvalue> {
        let size = self.checked_size(layout)?;
        Ok(Lvalue::variable(layout, Base::Value(self.slot(size))))
    }

    pub(super) fn local_copy(&mut self, item: Item) -> Result<Lvalue> {
        let lvalue = self.local(self.layout_of(item)?)?;
        self.store(lvalue, item).map(|()| lvalue)
    }

    /// A variable of one invocation that all functions share, with no value yet.
    pub fn private(&mut self, layout: Layout) -> Result<Lvalue> {
        self.kernel.private_variables += 1;
        let root = Root::Private { number: self.kernel.private_variables, size: self.checked_size(layout)? };
        Ok(Lvalue::variable(layout, Base::Root(root)))
    }

    fn slot(&mut self, size: u32) -> Value {
        let slot = self.out.body.slots.push(SlotData { size, align: ALIGN });
        self.out.body.append(Block::ENTRY, Op::SlotAddr(slot), PRIVATE, Flags::empty(), &[])
    }

    /// The value of a root in the current function. What belongs to the kernel becomes a parameter of a callee.
    pub(super) fn root_value(&mut self, root: Root) -> Value {
        if let Some(&value) = self.frame.roots.get(&root) {
            return value;
        }
        let ty = match root {
            Root::Buffer(number) => Type::ptr(self.kernel.buffer_space(number)),
            Root::BufferSize(_) => Type::I32,
            Root::Resource(_) => Type::I32.by(4),
            Root::Data(global) => Type::ptr(self.module.globals[global].space),
            Root::Private { .. } | Root::Input(_) | Root::Undefined => PRIVATE,
        };
        let value = self.at_entry(|this| match root {
            Root::Undefined => this.out.body.undef(ty),
            Root::Data(global) => this.out.typed(Op::GlobalAddr(global), ty, &[]),
            _ if !this.callers.is_empty() => {
                this.frame.captures.push(root);
                this.out.body.add_param(Block::ENTRY, ty)
            }
            Root::Input(builtin) => {
                let value = this.builtin_value(builtin);
                let slot = this.slot(this.out.body.ty(value).bytes());
                this.out.typed(Op::Store(Access::aligned(ALIGN)), Type::VOID, &[slot, value]);
                slot
            }
            Root::Private { size, .. } => this.slot(size),
            Root::Resource(buffer) => this.resource(buffer),
            // It joins the kernel's parameters once their order is known.
            Root::Buffer(_) | Root::BufferSize(_) => this.out.body.create(Op::Param, ty, Flags::empty(), &[]),
        });
        self.frame.roots.insert(root, value);
        value
    }

    fn base_value(&mut self, base: Base) -> Value {
        match base {
            Base::Root(root) => self.root_value(root),
            Base::Value(value) => value,
        }
    }

    /// A variable of the work-group, with no value yet.
    pub fn shared(&mut self, name: Option<&str>, layout: Layout) -> Result<Lvalue> {
        self.add_data(name, layout, None).map(|global| Lvalue::new(layout, Base::Root(Root::Data(global))))
    }

    /// A variable of the work-group that starts at the same address as all the others of its kind.
    pub fn shared_block(&mut self, name: Option<&str>, layout: Layout) -> Result<Lvalue> {
        let global = self.kernel.shared_block.map_or_else(|| self.add_data(name, layout, None), Ok)?;
        self.kernel.shared_block = Some(global);
        let size = self.checked_size(layout)?.next_multiple_of(4);
        let data = &mut self.module.globals[global];
        data.size = data.size.max(size);
        Ok(Lvalue::new(layout, Base::Root(Root::Data(global))))
    }

    /// Adds a variable in local memory or, with `bytes`, constant data. Its size is rounded up to whole dwords.
    pub(super) fn add_data(&mut self, name: Option<&str>, layout: Layout, bytes: Option<Vec<u8>>) -> Result<Global> {
        let name = format!("{}.{}", name.unwrap_or("data"), self.module.globals.len());
        let space = if bytes.is_some() { AddressSpace::Constant } else { AddressSpace::Local };
        let data = GlobalData::new(name, space, self.checked_size(layout)?.next_multiple_of(4), ALIGN);
        let (bytes, position) = (bytes.unwrap_or_default(), self.out.body.position);
        Ok(self.module.globals.push(GlobalData { bytes, position, ..data }))
    }

    pub fn member(&mut self, lvalue: Lvalue, index: u32) -> Result<Lvalue> {
        let Member { layout, offset } = self.member_of(lvalue.layout, index)?;
        Ok(match lvalue.vector {
            Some((ty, _)) => {
                Lvalue { layout, vector: Some((ty, Some(self.out.scalar(Type::I32, index.into())))), ..lvalue }
            }
            None => Lvalue { layout, address: lvalue.address.plus(offset), vector: None },
        })
    }

    /// The member at an `i32` index, which is within bounds.
    pub fn element(&mut self, lvalue: Lvalue, index: Value) -> Result<Lvalue> {
        let Some(stride) = lvalue.layout.stride() else {
            return self.invalid("only a vector, a matrix or an array can have this index");
        };
        let layout = self.member_of(lvalue.layout, 0)?.layout;
        Ok(match lvalue.vector {
            Some((ty, _)) => Lvalue { layout, vector: Some((ty, Some(index))), ..lvalue },
            None => Lvalue { layout, address: self.indexed(lvalue.address, stride, index), vector: None },
        })
    }

    pub(super) fn indexed(&mut self, address: Address, stride: u32, index: Value) -> Address {
        // No buffer has 4 GiB, so the offset fits 32 bits, which is what the hardware adds best.
        let (op, factor) = if stride.is_power_of_two() { (Op::Shl, stride.ilog2()) } else { (Op::Mul, stride) };
        let factor = self.out.body.constant(Type::I32, factor.into());
        let address = Address { align_log2: address.align_log2.min(stride.trailing_zeros() as u8), ..address };
        if self.checked_buffer(address).is_some() {
            let offset = self.out.op(op, &[index, factor]);
            let sum = address.computed_offset.map_or(offset, |earlier| self.out.op(Op::Add, &[earlier, offset]));
            return Address { computed_offset: Some(sum), ..address };
        }
        let offset = self.out.flagged(op, Type::I32, Flags::NUW, &[index, factor]);
        let base = self.base_value(address.base);
        Address { base: Base::Value(self.add_offset(base, offset, WITHIN)), ..address }
    }

    /// A pointer, plus an unsigned `i32` number of bytes.
    fn add_offset(&mut self, pointer: Value, bytes: Value, flags: Flags) -> Value {
        let ty = self.out.body.ty(pointer);
        let bytes = self.out.resize(bytes, ty.bits(), false);
        self.out.flagged(Op::PtrAdd, ty, flags, &[pointer, bytes])
    }

    /// An address as a value, with the logarithm of its alignment.
    pub(super) fn address_value(&mut self, address: Address) -> (Value, u8) {
        let base = self.base_value(address.base);
        let pointer = if address.computed_offset.is_some() {
            let offset = self.buffer_offset(address);
            self.add_offset(base, offset, Flags::empty())
        } else {
            self.out.offset(base, address.offset.into(), WITHIN)
        };
        (pointer, address.align().ilog2() as u8)
    }

    /// The pointer and the attributes for a load, a store or an atomic.
    pub(super) fn access(&mut self, address: Address, writes: bool) -> Result<(Value, Access)> {
        if let Some(buffer) = address.buffer {
            self.use_buffer(buffer, writes)?;
        } else if writes && matches!(address.base, Base::Root(Root::Input(_))) {
            return self.invalid("a built-in value cannot be written");
        }
        let (pointer, align_log2) = self.address_value(address);
        // Nothing can observe that private memory is volatile, and the hint would prevent its promotion.
        let hints = if self.out.body.ty(pointer) == PRIVATE { Hints::empty() } else { address.hints };
        Ok((pointer, Access { align_log2, hints, ..Access::aligned(1) }))
    }

    /// A private boolean keeps its type, so that it is promoted to a lane mask rather than a byte.
    fn memory_type(&self, pointer: Value, ty: Type) -> Type {
        if ty == Type::I1 && self.out.body.ty(pointer) == PRIVATE { ty } else { stored_type(ty) }
    }

    pub fn load(&mut self, lvalue: Lvalue) -> Result<Item> {
        match lvalue.layout {
            _ if let Some((ty, Some(lane))) = lvalue.vector => {
                let whole = self.load_lanes(lvalue.address, ty, ty.lane().bytes())?;
                self.lane(whole, lane).map(Item::Value)
            }
            Layout::Lanes { ty, step } => self.load_lanes(lvalue.address, ty, step).map(Item::Value),
            Layout::Atomic(_) => self.atomic_load(lvalue, Scope::Device).map(Item::Value),
            _ => self.load_aggregate(lvalue),
        }
    }

    pub(super) fn load_lanes(&mut self, address: Address, ty: Type, step: u32) -> Result<Value> {
        if step != ty.lane().bytes() {
            // A column of a row-major matrix.
            let load = |lane| self.load_lanes(address.plus(step.saturating_mul(lane)), ty.lane(), ty.lane().bytes());
            let lanes = (0..ty.lanes.into()).map(load).collect::<Result<Values>>()?;
            return Ok(self.out.vector(&lanes));
        }
        let value = if self.is_checked_by_hardware(address) {
            self.through_resource(address, stored_type(ty), None)?
        } else {
            let (pointer, access) = self.access(address, false)?;
            let ty = self.memory_type(pointer, ty);
            self.guarded(address, ty.bytes(), Op::Load(access), ty, &[pointer])
        };
        Ok(if ty.scalar == Scalar::Int(1) { self.out.resize(value, 1, false) } else { value })
    }

    fn load_aggregate(&mut self, lvalue: Lvalue) -> Result<Item> {
        self.checked_size(lvalue.layout)?;
        if let Base::Root(Root::Data(global)) = lvalue.address.base
            && self.module.globals[global].space == AddressSpace::Constant
        {
            return self.value_in(lvalue);
        } else if let Layout::Array { .. } = lvalue.layout {
            let copy = self.value_in(lvalue).and_then(|original| self.local_copy(original))?;
            return self.value_in(copy);
        }
        let load = |index| self.nested(|this| this.member(lvalue, index).and_then(|member| this.load(member)));
        let members = (0..lvalue.layout.length().unwrap_or(0)).map(load).collect::<Result<Vec<_>>>()?;
        self.compose(lvalue.layout, &members)
    }

    /// Padding stays as it is.
    pub fn store(&mut self, lvalue: Lvalue, item: Item) -> Result<()> {
        if !self.fits(item, lvalue.layout) {
            return self.invalid("this value does not have the type of the memory that it is stored to");
        }
        match (lvalue.layout, item) {
            (_, Item::Value(value)) if let Some((ty, Some(lane))) = lvalue.vector => {
                let whole = self.load_lanes(lvalue.address, ty, ty.lane().bytes())?;
                self.with_lane(whole, lane, value).and_then(|whole| self.store_lanes(lvalue.address, whole))
            }
            (Layout::Atomic(_), Item::Value(value)) => self.atomic_store(lvalue, Scope::Device, value),
            (Layout::Lanes { ty, step }, Item::Value(value)) if step == ty.lane().bytes() => {
                self.store_lanes(lvalue.address, value)
            }
            _ => self.store_members(lvalue, item),
        }
    }

    pub(super) fn store_lanes(&mut self, address: Address, mut value: Value) -> Result<()> {
        let ty = self.out.body.ty(value);
        let direct = (!self.is_checked_by_hardware(address)).then(|| self.access(address, true)).transpose()?;
        let stored = direct.map_or(stored_type(ty), |(pointer, _)| self.memory_type(pointer, ty));
        if stored != ty {
            value = self.out.resize(value, 8, false);
        }
        match direct {
            Some((pointer, access)) => {
                self.guarded(address, stored.bytes(), Op::Store(access), Type::VOID, &[pointer, value])
            }
            None => self.through_resource(address, stored, Some(value))?,
        };
        Ok(())
    }

    fn store_members(&mut self, lvalue: Lvalue, item: Item) -> Result<()> {
        let Some(length) = lvalue.layout.length() else {
            return self.invalid("an array with no length cannot be copied");
        };
        if lvalue.layout.is_long_array() {
            let first = self.out.constant(Type::I32, 0);
            return self.counted_loop(first, length, 1, |this, index| {
                let (part, lvalue) = (this.indexed_part(item, index)?, this.element(lvalue, index)?);
                this.store(lvalue, part)
            });
        }
        (0..length).try_for_each(|index| {
            let (part, lvalue) = (self.part(item, index)?, self.member(lvalue, index)?);
            self.nested(|this| this.store(lvalue, part))
        })
    }

    /// Emits a loop over the numbers below `end`, of which `first` is one.
    pub(super) fn counted_loop(
        &mut self,
        first: Value,
        end: u32,
        step: u32,
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let head = self.out.start_loop(&[first]);
        let index = self.out.body.params(head)[0];
        self.nested(|this| body(this, index))?;
        let next = self.out.op_imm(Op::Add, index, step.into());
        let again = self.out.compare_imm(IntCond::ULt, next, end.into());
        self.out.end_loop(head, again, &[next]);
        Ok(())
    }
}
