//! Addresses, stack slots, loads, stores, atomics and fences.

use smallvec::SmallVec;
use wavelift_ir::{Access, AtomicOp, Flags, Hints, IntCond, Op, Ordering, Scalar, Spaces, Type, Value};

use super::Lowering;
use super::parts::{Operand, Parts};
use crate::emitter::Emitter;
use crate::llvm::records::{Definition, Instruction, Memory, Source, Use};
use crate::llvm::types::{Shape, Ty};
use crate::llvm::{MAX_DATA, Result, fail, over_limit};

/// The IR's greatest alignment. To promise less of an address is always right.
pub const MAX_PROMISED_ALIGN: u32 = 1 << 16;

/// What the keywords of a `getelementptr` promise.
#[derive(Clone, Copy)]
struct AddressFlags {
    /// About scaling an index.
    scaling: Flags,
    /// About adding an offset to the pointer.
    adding: Flags,
}

/// The access to a part that lies `offset` bytes into a value.
pub fn access_at(access: Access, offset: u64) -> Access {
    Access { align_log2: access.align_log2.min(offset.trailing_zeros() as u8), ..access }
}

impl Emitter {
    /// `pointer + index * size`
    fn add_scaled(&mut self, pointer: Value, index: Value, size: u64, flags: AddressFlags) -> Value {
        let mut bytes = self.resize(index, self.body.ty(pointer).lane_bits(), true);
        if size != 1 {
            let int = self.body.ty(bytes);
            let (op, by) = if size.is_power_of_two() { (Op::Shl, size.ilog2().into()) } else { (Op::Mul, size) };
            let by = self.scalar(int, by);
            bytes = self.flagged(op, int, flags.scaling, &[bytes, by]);
        }
        self.add_bytes(pointer, bytes, flags.adding)
    }
}

impl Lowering<'_> {
    /// A `getelementptr`: one addition for each variable index, then one for all constant ones.
    pub fn element_address(&mut self, inst: &Instruction, nusw: bool, base: &Use, indices: &[Use]) -> Result<Parts> {
        let scaling = if nusw { inst.flags | Flags::NSW } else { inst.flags };
        let (mut flags, mut ty, base) = (AddressFlags { scaling, adding: inst.flags }, inst.ty, self.operand(base)?);
        let Some((lane_ty @ (Ty::Single(Type { scalar: Scalar::Ptr(_), .. }) | Ty::Pointer(_)), mut lanes)) =
            base.ty.elements()
        else {
            return self.invalid("`getelementptr` needs a pointer into memory");
        };
        let mut terms = SmallVec::<[(Operand, u64); 2]>::new();
        let (mut constant, mut is_first) = (0u64, true);
        for index in indices {
            let (position, index) = (index.position, self.operand(index)?);
            let count = match index.ty.lanes() {
                Some((Scalar::Int(_), count)) if count == lanes || count.min(lanes) == 1 => count,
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
                    (None, Some((scalar, 2..))) => Ty::Single(Type::of(scalar)),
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
                    terms.push((index, size));
                }
            }
        }
        let address = |out: &mut Emitter, lane: u32| {
            let pick = |out: &mut Emitter, from: Operand| {
                let picked = if lanes == 1 { from } else { out.element(from, lane) };
                out.part(picked.parts, 0)
            };
            let mut pointer = pick(out, base);
            for &(index, size) in &terms {
                let index = pick(out, index);
                pointer = out.add_scaled(pointer, index, size, flags);
            }
            out.displace(pointer, constant, flags.adding)
        };
        if lanes == 1 {
            return Ok(Parts::One(address(&mut self.out, 0)));
        }
        let addresses: Vec<Parts> = (0..lanes).map(|lane| Parts::One(address(&mut self.out, lane))).collect();
        Ok(self.out.join_elements(lane_ty, &addresses))
    }

    pub fn checked_size(&self, size: u64) -> Result<u32> {
        if size > MAX_DATA {
            over_limit!(self.out.body.position, "this is larger than the limit of {MAX_DATA} bytes");
        }
        Ok(size as u32)
    }

    fn access(&self, memory: Memory, ty: Ty) -> Result<Access> {
        if memory.ordering != Ordering::NotAtomic && !matches!(ty, Ty::Single(_)) {
            return self.unsupported("atomic accesses of more than 64 bits are not supported");
        }
        let align_log2 = memory.align_log2.unwrap_or_else(|| self.types.layout(ty).align.trailing_zeros() as u8);
        let hints = if memory.is_volatile { Hints::VOLATILE } else { Hints::empty() };
        let align_log2 = align_log2.min(MAX_PROMISED_ALIGN.ilog2() as u8);
        Ok(Access { align_log2, hints, ordering: memory.ordering, scope: memory.scope, ..Access::aligned(1) })
    }

    fn address(&mut self, pointer: &Use) -> Result<Value> {
        let pointer = self.operand(pointer)?;
        self.accessed_pointer(pointer)
    }

    pub fn load(&mut self, inst: &Instruction, pointer: &Use) -> Result<Parts> {
        // The device libraries test such constants to choose among code for different targets, which must not remain.
        if let Source::Symbol(symbol) = pointer.value
            && let Some(Definition::Variable(variable)) = &self.records.symbols[symbol as usize].definition
            && let Some(value @ Use { value: Source::Bits(_), .. }) = &variable.initializer
            && variable.is_constant
            && variable.ty == inst.ty
            && !inst.memory.is_volatile
            && inst.memory.ordering == Ordering::NotAtomic
        {
            return Ok(self.operand(value)?.parts);
        }
        let (ty, pointer, access) = (inst.ty, self.address(pointer)?, self.access(inst.memory, inst.ty)?);
        self.load_parts(ty, pointer, access)
    }

    pub fn load_parts(&mut self, ty: Ty, pointer: Value, access: Access) -> Result<Parts> {
        self.each_leaf(ty, |out, leaf| out.load_at(leaf.ty, pointer, leaf.offset, access))
    }

    pub fn store(&mut self, inst: &Instruction, value: &Use, pointer: &Use) -> Result<()> {
        let value = self.operand(value)?;
        let (pointer, access) = (self.address(pointer)?, self.access(inst.memory, value.ty)?);
        if let (Ty::Single(_), Parts::One(value)) = (value.ty, value.parts) {
            self.out.store_at(value, pointer, 0, access);
            return Ok(());
        }
        for (leaf, part) in self.leaves(value.ty)?.into_iter().zip(self.out.values(value.parts)) {
            self.out.store_at(part, pointer, leaf.offset, access);
        }
        Ok(())
    }

    pub fn atomic_rmw(&mut self, inst: &Instruction, op: AtomicOp, pointer: &Use, value: &Use) -> Result<Parts> {
        let (pointer, access) = (self.address(pointer)?, self.access(inst.memory, value.ty)?);
        let value = self.single_operand(value)?;
        Ok(Parts::One(self.out.access(Op::Atomic(op, access), self.out.body.ty(value), &[pointer, value])))
    }

    pub fn cmpxchg(
        &mut self,
        inst: &Instruction,
        on_failure: Ordering,
        [pointer, expected, new]: [&Use; 3],
    ) -> Result<Parts> {
        let ordering = match (inst.memory.ordering, on_failure) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Relaxed, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (on_success, _) => on_success,
        };
        let (pointer, access) = (self.address(pointer)?, self.access(Memory { ordering, ..inst.memory }, new.ty)?);
        let (expected, new) = (self.single_operand(expected)?, self.single_operand(new)?);
        let op = Op::Atomic(AtomicOp::CompareSwap, access);
        let old = self.out.access(op, self.out.body.ty(new), &[pointer, new, expected]);
        let succeeded = self.out.compare(IntCond::Eq, old, expected);
        Ok(self.out.join(&[old, succeeded]))
    }

    pub fn fence(&mut self, memory: Memory) {
        self.out.typed(Op::Fence(memory.ordering, memory.scope, Spaces::all()), Type::VOID, &[]);
    }
}

impl Emitter {
    pub fn load_at(&mut self, ty: Type, pointer: Value, offset: u64, access: Access) -> Value {
        let address = self.displace(pointer, offset, Flags::NUW | Flags::NSW);
        self.access(Op::Load(access_at(access, offset)), ty, &[address])
    }

    pub fn store_at(&mut self, value: Value, pointer: Value, offset: u64, access: Access) {
        let address = self.displace(pointer, offset, Flags::NUW | Flags::NSW);
        self.access(Op::Store(access_at(access, offset)), Type::VOID, &[address, value]);
    }
}
