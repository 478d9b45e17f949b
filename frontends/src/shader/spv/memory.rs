//! Pointers, loads, stores, atomics and barriers.

use spirv::{MemoryAccess, MemorySemantics, Op as Spv, StorageClass};
use wavelift_ir::{AtomicOp, Ordering, Scope, Spaces, Value};

use super::{Decoder, Result};
use crate::shader::lower::{Item, Lvalue};

/// How an atomic or a barrier orders the accesses around it.
#[derive(Clone, Copy)]
struct Order {
    scope: Scope,
    spaces: Spaces,
    acquires: bool,
    releases: bool,
}

impl<'a> Decoder<'a> {
    pub fn local_variable(&mut self, ty: u32, id: u32, operands: &'a [u32]) -> Result<Item> {
        let ([class], initial @ ([] | [_])) = self.leading(operands)? else { return self.wrong_operand_count() };
        if class != StorageClass::Function as u32 {
            return self.low.invalid("a variable in a function must have the storage class Function");
        }
        let layout = self.pointee(ty)?.layout;
        if let Some(table) = self.table(id, layout)? {
            return Ok(self.low.pointer(table));
        }
        let lvalue = self.low.local(layout)?;
        if let [initial] = *initial {
            self.item(initial).and_then(|item| self.low.store(lvalue, item))?;
        }
        Ok(self.low.pointer(lvalue))
    }

    pub fn access_chain(&mut self, operands: &'a [u32]) -> Result<Item> {
        let ([base], indices) = self.leading(operands)?;
        self.lvalue(base).and_then(|lvalue| self.follow_indices(lvalue, indices))
    }

    pub fn follow_indices(&mut self, mut lvalue: Lvalue, indices: &[u32]) -> Result<Item> {
        for &index in indices {
            if let Some(stride) = lvalue.layout.stride().filter(|_| lvalue.is_physical()) {
                lvalue = self.physical_element(lvalue, index, stride)?;
                continue;
            }
            let index = self.index(index)?;
            lvalue = match self.low.out.body.as_const(index).map(|index| index as u32) {
                // An index out of bounds is an error only in a structure.
                Some(index)
                    if lvalue.layout.stride().is_none() || lvalue.layout.length().is_none_or(|end| index < end) =>
                {
                    self.low.member(lvalue, index)?
                }
                _ => self.low.element(lvalue, index)?,
            };
        }
        Ok(self.low.pointer(lvalue))
    }

    /// An integer of any width.
    pub fn integer(&mut self, id: u32) -> Result<Value> {
        let value = self.value(id)?;
        let ty = self.low.out.body.ty(value);
        if ty.is_int() && !ty.is_vector() { Ok(value) } else { self.is_not(id, "an integer") }
    }

    pub fn index(&mut self, id: u32) -> Result<Value> {
        self.integer(id).map(|index| self.low.out.resize(index, 32, false))
    }

    pub fn load(&mut self, operands: &'a [u32]) -> Result<Item> {
        let ([pointer], rest) = self.leading(operands)?;
        self.accessed(pointer, rest).and_then(|lvalue| self.low.load(lvalue))
    }

    /// What a pointer points to, as an access with some memory operands sees it.
    pub fn accessed(&mut self, pointer: u32, memory_operands: &[u32]) -> Result<Lvalue> {
        let (mut lvalue, (is_volatile, align)) = (self.lvalue(pointer)?, self.memory_operands(memory_operands)?);
        if lvalue.is_physical() {
            lvalue = self.low.aligned(lvalue, align.unwrap_or(1));
        }
        Ok(if is_volatile { lvalue.volatile() } else { lvalue })
    }

    /// Whether other invocations must see an access at once, and the alignment that it states. A copy may have a
    /// second mask, for its source; the stricter of the two then counts for both.
    fn memory_operands(&self, mut memory_operands: &[u32]) -> Result<(bool, Option<u32>)> {
        let scoped = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        let volatile = MemoryAccess::VOLATILE | scoped;
        // Barriers order every access, private or not.
        let harmless = MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
        let (mut all, mut align) = (MemoryAccess::empty(), None::<u32>);
        while let Some((&bits, rest)) = memory_operands.split_first() {
            let mask = MemoryAccess::from_bits_retain(bits);
            let others = mask.difference(volatile | harmless);
            if !others.is_empty() {
                return self.low.unsupported(format!("the memory operand {others:?} is not supported"));
            }
            let own = rest.first().filter(|_| mask.contains(MemoryAccess::ALIGNED)).map_or(1, |&own| own.max(1));
            align = Some(align.map_or(own, |earlier| earlier.min(own)));
            let parameters = (mask & (MemoryAccess::ALIGNED | scoped)).bits().count_ones();
            let Some(rest) = rest.get(parameters as usize..) else { return self.wrong_operand_count() };
            (all, memory_operands) = (all | mask, rest);
        }
        Ok((all.intersects(volatile), align))
    }

    /// The instructions that have no result.
    pub fn effect(&mut self, op: Spv, operands: &'a [u32]) -> Result<()> {
        match (op, operands) {
            (Spv::Store, &[pointer, _, ..]) if self.is_table(pointer) => Ok(()),
            (Spv::Store, &[pointer, value, ref rest @ ..]) => {
                let (lvalue, item) = (self.accessed(pointer, rest)?, self.item(value)?);
                self.low.store(lvalue, item)
            }
            (Spv::CopyMemory, &[target, source, ref rest @ ..]) => {
                let (target, source) = (self.accessed(target, rest)?, self.accessed(source, rest)?);
                self.low.load(source).and_then(|item| self.low.store(target, item))
            }
            (Spv::AtomicStore, &[pointer, scope, semantics, value]) => {
                let (lvalue, value) = (self.lvalue(pointer)?, self.value(value)?);
                self.ordered(scope, semantics, |this, scope| this.low.atomic_store(lvalue, scope, value))
            }
            (Spv::MemoryBarrier, &[scope, semantics]) => {
                self.order(scope, semantics).map(|order| self.low.fence(Ordering::AcqRel, order.scope, order.spaces))
            }
            (Spv::ControlBarrier, &[waiting, scope, semantics]) => {
                let Order { scope, spaces, .. } = self.order(scope, semantics)?;
                match self.scope(waiting)? {
                    Scope::WorkGroup => self.low.barrier(scope.max(Scope::WorkGroup), spaces),
                    Scope::Wave if scope > Scope::Wave && !spaces.is_empty() => {
                        self.low.wave_barrier();
                        self.low.fence(Ordering::AcqRel, scope, spaces);
                    }
                    Scope::Wave => self.low.wave_barrier(),
                    _ => return self.low.invalid("only a work-group or a subgroup can wait at a barrier"),
                }
                Ok(())
            }
            _ => self.wrong_operand_count(),
        }
    }

    /// The atomics that have a result, or else an error that the operation is not supported.
    pub fn atomic(&mut self, op: Spv, ty: u32, operands: &'a [u32]) -> Result<Value> {
        let kind = match op {
            Spv::AtomicLoad | Spv::AtomicExchange => AtomicOp::Swap,
            Spv::AtomicCompareExchange => AtomicOp::CompareSwap,
            Spv::AtomicIAdd | Spv::AtomicIIncrement => AtomicOp::Add,
            Spv::AtomicISub | Spv::AtomicIDecrement => AtomicOp::Sub,
            Spv::AtomicSMin => AtomicOp::SMin,
            Spv::AtomicUMin => AtomicOp::UMin,
            Spv::AtomicSMax => AtomicOp::SMax,
            Spv::AtomicUMax => AtomicOp::UMax,
            Spv::AtomicAnd => AtomicOp::And,
            Spv::AtomicOr => AtomicOp::Or,
            Spv::AtomicXor => AtomicOp::Xor,
            Spv::AtomicFAddEXT => AtomicOp::FAdd,
            _ => return self.unsupported(op),
        };
        let ([pointer, scope, semantics], rest) = self.leading(operands)?;
        let lvalue = self.lvalue(pointer)?;
        let (value, expected) = match (op, rest) {
            (Spv::AtomicLoad, []) => {
                return self.ordered(scope, semantics, |this, scope| this.low.atomic_load(lvalue, scope));
            }
            (Spv::AtomicIIncrement | Spv::AtomicIDecrement, []) => (self.low.out.constant(self.ty(ty)?, 1), None),
            // A failure is never ordered more strongly than a success.
            (Spv::AtomicCompareExchange, &[_, new, expected]) => (self.value(new)?, Some(self.value(expected)?)),
            (Spv::AtomicLoad | Spv::AtomicIIncrement | Spv::AtomicIDecrement, _) => return self.wrong_operand_count(),
            _ => (self.values::<1>(rest)?[0], None),
        };
        self.ordered(scope, semantics, |this, scope| this.low.atomic(kind, lvalue, scope, value, expected))
    }

    /// Puts the fences that an atomic asks for around it.
    fn ordered<T>(
        &mut self,
        scope: u32,
        semantics: u32,
        access: impl FnOnce(&mut Self, Scope) -> Result<T>,
    ) -> Result<T> {
        let Order { scope, spaces, acquires, releases } = self.order(scope, semantics)?;
        if releases {
            self.low.fence(Ordering::Release, scope, spaces);
        }
        let result = access(self, scope)?;
        if acquires {
            self.low.fence(Ordering::Acquire, scope, spaces);
        }
        Ok(result)
    }

    fn order(&self, scope: u32, semantics: u32) -> Result<Order> {
        use MemorySemantics as Bits;
        let (mask, mut spaces) = (self.literal(semantics)?, Spaces::empty());
        // A fence always makes writes available and visible, and the other memories cannot be reached.
        let Some(bits) = Bits::from_bits(mask as u32) else {
            return self.low.unsupported(format!("the memory semantics {mask:#x} are unknown"));
        };
        spaces.set(Spaces::GLOBAL, bits.intersects(Bits::UNIFORM_MEMORY | Bits::CROSS_WORKGROUP_MEMORY));
        spaces.set(Spaces::LOCAL, bits.contains(Bits::WORKGROUP_MEMORY));
        let both = Bits::ACQUIRE_RELEASE | Bits::SEQUENTIALLY_CONSISTENT;
        let [acquires, releases] = [Bits::ACQUIRE, Bits::RELEASE].map(|one| bits.intersects(one | both));
        Ok(Order { scope: self.scope(scope)?, spaces, acquires, releases })
    }

    fn scope(&self, id: u32) -> Result<Scope> {
        Ok(match self.literal(id)?.try_into().ok().and_then(spirv::Scope::from_u32) {
            Some(spirv::Scope::CrossDevice) => Scope::System,
            Some(spirv::Scope::Device | spirv::Scope::QueueFamily) => Scope::Device,
            Some(spirv::Scope::Workgroup) => Scope::WorkGroup,
            Some(spirv::Scope::Subgroup) => Scope::Wave,
            Some(spirv::Scope::Invocation) => Scope::WorkItem,
            _ => return self.is_not(id, "a scope of compute shaders"),
        })
    }
}
