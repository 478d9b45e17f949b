//! Addresses, stack slots, loads, stores, atomics and fences.

use smallvec::SmallVec;
use wavelift_ir::{
    Access, AddressSpace, AtomicOp, Block, Flags, Hints, IntCond, Op, Ordering, Scalar, Scope, SlotData, Spaces, Type,
    Value,
};

use super::keywords::ORDERINGS;
use super::parts::{Operand, Parts};
use super::types::{Shape, Ty};
use super::{MAX_DATA, Parser, Result, fail};
use crate::emitter::Emitter;

/// What the keywords of a `getelementptr` promise.
#[derive(Clone, Copy)]
pub struct AddressFlags {
    /// About scaling an index.
    pub scaling: Flags,
    /// About adding an offset to the pointer.
    pub adding: Flags,
}

/// The access to a part that lies `offset` bytes into a value.
pub fn access_at(access: Access, offset: u64) -> Access {
    Access { align_log2: access.align_log2.min(offset.trailing_zeros() as u8), ..access }
}

impl Emitter {
    /// `pointer + index * size`
    #[inline]
    pub fn add_scaled(&mut self, pointer: Value, index: Value, size: u64, flags: AddressFlags) -> Value {
        let ty = self.body.ty(pointer);
        let mut bytes = self.resize(index, ty.lane_bits(), true);
        if size != 1 {
            let int = self.body.ty(bytes);
            let (op, by) = if size.is_power_of_two() { (Op::Shl, size.ilog2().into()) } else { (Op::Mul, size) };
            let by = self.scalar(int, by);
            bytes = self.flagged(op, int, flags.scaling, &[bytes, by]);
        }
        self.flagged(Op::PtrAdd, ty, flags.adding, &[pointer, bytes])
    }
}

impl Parser<'_> {
    #[inline]
    pub fn address_flags(&mut self) -> Result<AddressFlags> {
        let (mut scaling, mut adding) = (Flags::empty(), Flags::empty());
        loop {
            if self.text.eat_word("inbounds") {
                (scaling, adding) = (scaling | Flags::NSW, adding | Flags::NSW);
            } else if self.text.eat_word("nuw") {
                (scaling, adding) = (scaling | Flags::NUW, adding | Flags::NUW);
            } else if self.text.eat_word("nusw") {
                scaling |= Flags::NSW;
            } else if self.text.at_word("inrange") {
                self.text.skip_word_with_arguments("inrange")?;
            } else {
                return Ok(AddressFlags { scaling, adding });
            }
        }
    }

    /// A `getelementptr`: one addition for each variable index, then one for all constant ones.
    pub fn element_address(&mut self, mut flags: AddressFlags) -> Result<Operand> {
        let mut ty = self.ty()?;
        let base = self.next_operand()?;
        let Some((scalar @ Scalar::Ptr(_), mut lanes)) = base.ty.lanes() else {
            return self
                .invalid("`getelementptr` needs a pointer into global, constant, local, private or flat memory");
        };
        let mut terms = SmallVec::<[(Parts, u64); 2]>::new();
        let (mut constant, mut is_first) = (0u64, true);
        while self.text.eat_comma_before_operand() {
            let (position, index) = (self.text.position(), self.operand()?);
            let count = match index.ty.lanes() {
                Some((Scalar::Int(_), count)) if count == 1 || lanes == 1 || count == lanes => count,
                _ => fail!(position, "an index must be an integer of up to 64 bits, or a vector like the others"),
            };
            lanes = lanes.max(count);
            let known = self.out.int_constant(self.out.part(index.parts, 0), true);
            if !std::mem::take(&mut is_first) {
                ty = match (self.types.shape(ty), ty.lanes()) {
                    (Some(Shape::Array { element, .. }), _) => element,
                    (Some(Shape::Struct { .. }), _) => {
                        let number = self.out.lane(index.parts, 0);
                        let member = self.out.body.as_const(number).and_then(|number| self.types.member(ty, number));
                        let Some(member) = member else { fail!(position, "this is not the number of a member") };
                        (ty, constant) = (member.ty, constant.wrapping_add(member.offset));
                        continue;
                    }
                    (None, Some((scalar, 2..))) => Ty::Plain(Type::of(scalar)),
                    _ => fail!(position, "this index goes into a type that has no members"),
                };
            }
            let size = self.types.layout(ty).size;
            match known {
                Some(index) => constant = constant.wrapping_add(index.wrapping_mul(size)),
                None if size == 0 => {}
                None => {
                    // The constant moves behind this index, so the sum between them may leave the object, unless no
                    // offset is negative.
                    if constant != 0 && !flags.adding.contains(Flags::NUW) {
                        flags.adding = Flags::empty();
                    }
                    terms.push((index.parts, size));
                }
            }
        }
        let address = |out: &mut Emitter, lane: u32| {
            let mut pointer = out.lane(base.parts, lane);
            for &(index, size) in &terms {
                let index = out.lane(index, lane);
                pointer = out.add_scaled(pointer, index, size, flags);
            }
            out.offset(pointer, constant, flags.adding)
        };
        if lanes == 1 {
            return Ok(Operand { ty: base.ty, parts: Parts::One(address(&mut self.out, 0)) });
        }
        let addresses: Vec<Value> = (0..lanes).map(|lane| address(&mut self.out, lane)).collect();
        Ok(Operand { ty: Ty::vector(scalar, lanes), parts: self.out.join_lanes(&addresses) })
    }

    pub fn checked_size(&self, size: u64) -> Result<u32> {
        if size > MAX_DATA {
            return self.invalid(format!("this is larger than the limit of {MAX_DATA} bytes"));
        }
        Ok(size as u32)
    }

    /// The address of a new slot, as a private or a flat pointer.
    pub fn stack_slot(&mut self, size: u64, align: u32, pointer: Type) -> Result<Value> {
        let size = self.checked_size(size)?.max(1);
        let slot = self.out.body.slots.push(SlotData { size, align });
        let address = self.out.typed(Op::SlotAddr(slot), Type::ptr(AddressSpace::Private), &[]);
        match pointer.space() {
            Some(AddressSpace::Private) => Ok(address),
            Some(AddressSpace::Flat) => Ok(self.out.typed(Op::SpaceCast, pointer, &[address])),
            _ => self.invalid("the stack is in address space 5, or reached through address space 0"),
        }
    }

    pub fn alloca(&mut self) -> Result<Parts> {
        let ty = self.ty()?;
        let layout = self.types.layout(ty);
        let (mut size, mut align, mut pointer) = (layout.size, layout.align, Type::ptr(AddressSpace::Flat));
        while self.text.eat_comma_before_operand() {
            if self.text.eat_word("align") {
                align = self.text.alignment()?;
            } else if self.text.at_word("addrspace") {
                pointer = self.pointer_ty()?;
            } else {
                let count = self.plain_operand()?;
                let Some(count) = self.out.int_constant(count, false) else {
                    return self.invalid("an `alloca` whose size is not constant is not supported");
                };
                size = size.saturating_mul(count);
            }
        }
        let late = self.out.block.expand().filter(|&block| block != Block::ENTRY);
        self.flow.late_allocas.extend(late.map(|block| (block, self.out.body.position)));
        self.stack_slot(size, align, pointer).map(Parts::One)
    }

    #[inline]
    fn volatility(&mut self) -> Hints {
        if self.text.eat_word("volatile") { Hints::VOLATILE } else { Hints::empty() }
    }

    fn scope(&mut self) -> Result<Scope> {
        if !self.text.eat_word("syncscope") {
            return Ok(Scope::System);
        }
        self.text.expect(b'(')?;
        let span = self.text.string()?;
        self.text.expect(b')')?;
        // A scope that orders only one address space is taken as the stronger one that orders all.
        let name = span.of(self.text.source);
        Ok(match name.strip_suffix("-one-as").unwrap_or(name) {
            "singlethread" => Scope::WorkItem,
            "wavefront" => Scope::Wave,
            "workgroup" => Scope::WorkGroup,
            "agent" | "cluster" => Scope::Device,
            "" | "one-as" => Scope::System,
            _ => fail!(span.position(), "the scope `{name:.40}` is not supported"),
        })
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let ordering = self.text.keyword(&ORDERINGS);
        ordering.ok_or_else(|| self.text.expected("an ordering, such as `monotonic` or `seq_cst`"))
    }

    /// What follows the operands of a memory instruction: the scope and ordering of an atomic one, and the alignment.
    #[inline]
    fn access(&mut self, ty: Ty, hints: Hints, is_atomic: bool) -> Result<Access> {
        let mut access = Access { hints, ..Access::aligned(1) };
        if is_atomic {
            if !matches!(ty, Ty::Plain(_)) {
                return self.invalid("atomic accesses of more than 64 bits are not supported");
            }
            (access.scope, access.ordering) = (self.scope()?, self.ordering()?);
        }
        self.aligned(access, ty)
    }

    #[inline]
    fn aligned(&mut self, access: Access, ty: Ty) -> Result<Access> {
        let align = if self.text.eat_comma_before_operand() {
            self.text.expect_word("align")?;
            self.text.alignment()?
        } else {
            self.types.layout(ty).align
        };
        Ok(Access { align_log2: align.trailing_zeros() as u8, ..access })
    }

    #[inline]
    fn address(&mut self) -> Result<Value> {
        let pointer = self.operand()?;
        match pointer {
            Operand { ty: Ty::Plain(Type { scalar: Scalar::Ptr(_), lanes: 1 }), parts: Parts::One(value) } => Ok(value),
            _ => self.invalid("this needs a pointer into global, constant, local, private or flat memory"),
        }
    }

    pub fn load(&mut self) -> Result<Parts> {
        let (is_atomic, hints, ty) = (self.text.eat_word("atomic"), self.volatility(), self.ty()?);
        self.text.expect(b',')?;
        let (pointer, access) = (self.address()?, self.access(ty, hints, is_atomic)?);
        self.load_parts(ty, pointer, access)
    }

    #[inline]
    pub fn load_parts(&mut self, ty: Ty, pointer: Value, access: Access) -> Result<Parts> {
        self.each_leaf(ty, |out, leaf| out.load_at(leaf.ty, pointer, leaf.offset, access))
    }

    pub fn store(&mut self) -> Result<()> {
        let (is_atomic, hints, value) = (self.text.eat_word("atomic"), self.volatility(), self.operand()?);
        self.text.expect(b',')?;
        let (pointer, access) = (self.address()?, self.access(value.ty, hints, is_atomic)?);
        if let (Ty::Plain(_), Parts::One(value)) = (value.ty, value.parts) {
            self.out.store_at(value, pointer, 0, access);
            return Ok(());
        }
        for (leaf, part) in self.leaves(value.ty)?.into_iter().zip(self.out.values(value.parts)) {
            self.out.store_at(part, pointer, leaf.offset, access);
        }
        Ok(())
    }

    pub fn atomic_update(&mut self) -> Result<Parts> {
        let hints = self.volatility();
        let (position, name) = (self.text.position(), self.text.word());
        let Some(op) = atomic_op(name) else { fail!(position, "the atomic operation `{name:.40}` is not supported") };
        let (pointer, value) = (self.address()?, self.next_operand()?);
        let (access, value) = (self.access(value.ty, hints, true)?, self.plain(value)?);
        Ok(Parts::One(self.out.typed(Op::Atomic(op, access), self.out.body.ty(value), &[pointer, value])))
    }

    pub fn compare_exchange(&mut self) -> Result<Parts> {
        self.text.eat_word("weak");
        let hints = self.volatility();
        let (pointer, expected, new) = (self.address()?, self.next_operand()?, self.next_operand()?);
        let scope = self.scope()?;
        let ordering = match (self.ordering()?, self.ordering()?) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Relaxed, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (on_success, _) => on_success,
        };
        let access = self.aligned(Access { hints, ordering, scope, ..Access::aligned(1) }, new.ty)?;
        let (expected, new) = (self.plain(expected)?, self.plain(new)?);
        let op = Op::Atomic(AtomicOp::CompareSwap, access);
        let old = self.out.typed(op, self.out.body.ty(new), &[pointer, new, expected]);
        let succeeded = self.out.compare(IntCond::Eq, old, expected);
        Ok(self.out.join(&[old, succeeded]))
    }

    pub fn fence(&mut self) -> Result<()> {
        let (scope, ordering) = (self.scope()?, self.ordering()?);
        self.out.typed(Op::Fence(ordering, scope, Spaces::all()), Type::VOID, &[]);
        Ok(())
    }
}

impl Emitter {
    #[inline]
    pub fn load_at(&mut self, ty: Type, pointer: Value, offset: u64, access: Access) -> Value {
        let address = self.offset(pointer, offset, Flags::NUW | Flags::NSW);
        self.typed(Op::Load(access_at(access, offset)), ty, &[address])
    }

    #[inline]
    pub fn store_at(&mut self, value: Value, pointer: Value, offset: u64, access: Access) {
        let address = self.offset(pointer, offset, Flags::NUW | Flags::NSW);
        self.typed(Op::Store(access_at(access, offset)), Type::VOID, &[address, value]);
    }
}

/// An operation as `atomicrmw` spells it.
pub fn atomic_op(name: &str) -> Option<AtomicOp> {
    Some(match name {
        "xchg" => AtomicOp::Swap,
        "add" => AtomicOp::Add,
        "sub" => AtomicOp::Sub,
        "and" => AtomicOp::And,
        "nand" => AtomicOp::Nand,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "umin" => AtomicOp::UMin,
        "umax" => AtomicOp::UMax,
        "min" => AtomicOp::SMin,
        "max" => AtomicOp::SMax,
        "uinc_wrap" => AtomicOp::IncWrap,
        "udec_wrap" => AtomicOp::DecWrap,
        "usub_cond" => AtomicOp::USubCond,
        "usub_sat" => AtomicOp::USubSat,
        "fadd" => AtomicOp::FAdd,
        "fsub" => AtomicOp::FSub,
        "fmin" => AtomicOp::FMin,
        "fmax" => AtomicOp::FMax,
        "fminimum" => AtomicOp::FMinimum,
        "fmaximum" => AtomicOp::FMaximum,
        _ => return None,
    })
}
