//! The stack: `alloca`, and variable arguments.
//!
//! Those are passed as LLVM does on AMD GPUs: in memory of the caller's, each at a multiple of four bytes. The pointer
//! to them is one more parameter, and a `va_list` is such a pointer.

use wavelift_ir::{Access, AddressSpace, Block, Builtin, Flags, Op, SlotData, Type, Value};

use super::Lowering;
use super::call::Call;
use super::parts::Parts;
use crate::llvm::Result;
use crate::llvm::records::{Instruction, Use};
use crate::llvm::types::Ty;

pub const ARGUMENT_LIST: Type = Type::ptr(AddressSpace::Flat);
const PRIVATE: Type = Type::ptr(AddressSpace::Private);
const ARGUMENT_ALIGN: u32 = 4;

/// How many blocks with an `alloca` are searched for a loop around them. Any others are taken to be in one.
const MAX_SEARCHES: usize = 64;

impl Lowering<'_> {
    /// The address of a new slot, as a private or a flat pointer.
    pub fn stack_slot(&mut self, size: u64, align: u32, pointer: Type) -> Result<Value> {
        let address = self.new_slot(size, align)?;
        self.stack_pointer(address, pointer)
    }

    fn new_slot(&mut self, size: u64, align: u32) -> Result<Value> {
        let size = self.checked_size(size)?.max(1);
        let slot = self.out.body.slots.push(SlotData { size, align });
        Ok(self.out.typed(Op::SlotAddr(slot), PRIVATE, &[]))
    }

    fn stack_pointer(&mut self, address: Value, ty: Type) -> Result<Value> {
        match ty.space() {
            _ if self.out.body.ty(address) == ty => Ok(address),
            Some(AddressSpace::Flat | AddressSpace::Private) => Ok(self.out.typed(Op::SpaceCast, ty, &[address])),
            _ => self.invalid("the stack is in address space 5, or reached through address space 0"),
        }
    }

    pub fn alloca(&mut self, inst: &Instruction, pointer: Type, count: &[Use]) -> Result<Parts> {
        let layout = self.types.layout(inst.ty);
        let align = inst.memory.align_log2.map_or(layout.align, |log2| 1 << log2);
        let count = count.first().map(|count| self.single_operand(count)).transpose()?;
        let address = match (count, count.map_or(Some(1), |count| self.out.int_constant(count, false))) {
            (Some(count), None) if !self.out.body.ty(count).is_int() || self.out.body.ty(count).is_vector() => {
                return self.invalid("the count of an `alloca` must be an integer");
            }
            (Some(count), None) => {
                let (count, size) = (self.out.resize(count, 32, false), self.checked_size(layout.size)?);
                let bytes = self.out.op_imm(Op::Mul, count, size.into());
                self.out.typed(Op::Alloca(align.ilog2() as u8), PRIVATE, &[bytes])
            }
            (_, count) => {
                let address = self.new_slot(layout.size.saturating_mul(count.unwrap_or(1)), align)?;
                let is_late = self.out.block.expand().is_some_and(|block| block != Block::ENTRY);
                self.tables.flow.late_allocas.extend(is_late.then_some(address));
                address
            }
        };
        self.stack_pointer(address, pointer).map(Parts::One)
    }

    /// A slot is only right for an `alloca` that runs at most once. One in a loop must give new memory each time.
    pub fn repeat_late_allocas(&mut self) {
        let (body, mut searches, mut last) = (&mut self.out.body, 0, None);
        for &address in &self.tables.flow.late_allocas {
            let (Op::SlotAddr(slot), Some(block)) = (body[address].op, body[address].block.expand()) else { continue };
            let repeats = match last {
                Some((earlier, repeats)) if earlier == block => repeats,
                _ if searches == MAX_SEARCHES => true,
                _ => {
                    searches += 1;
                    let (mut is_seen, mut waiting) = (vec![false; body.blocks.len()], vec![block]);
                    while let Some(next) = waiting.pop() {
                        let is_new = |target: &Block| !std::mem::replace(&mut is_seen[target.as_u32() as usize], true);
                        waiting.extend(body.successors(next).filter(is_new));
                    }
                    is_seen[block.as_u32() as usize]
                }
            };
            last = Some((block, repeats));
            if repeats {
                let SlotData { size, align } = body.slots[slot];
                let bytes = body.constant(Type::I32, size.into());
                body[address].op = Op::Alloca(align.ilog2() as u8);
                body.set_args(address, &[bytes]);
            }
        }
    }

    /// The intrinsics about the stack and `va_list`.
    pub fn stack_intrinsic(&mut self, call: &Call) -> Result<Option<Parts>> {
        let (list, start) = match call.name {
            "stacksave" => {
                let saved = self.out.typed(Op::StackSave, PRIVATE, &[]);
                return self.stack_pointer(saved, self.single_result(call)?).map(|it| Some(Parts::One(it)));
            }
            "stackrestore" => {
                let [saved] = self.values(call)?;
                let saved = self.stack_pointer(saved, PRIVATE)?;
                self.out.typed(Op::StackRestore, Type::VOID, &[saved]);
                return Ok(None);
            }
            // As in LLVM, what cannot be found is null.
            "returnaddress" | "frameaddress" => {
                let ([depth], ty) = (self.values(call)?, self.single_result(call)?);
                let is_known = call.name == "returnaddress" && self.immediate(call, depth)? == 0;
                let address = is_known.then(|| self.out.typed(Op::Builtin(Builtin::ReturnAddress), ty, &[]));
                return Ok(Some(Parts::One(address.unwrap_or_else(|| self.out.constant(ty, 0)))));
            }
            "va_start" => match (self.values(call)?, self.variable_arguments) {
                ([list], Some(start)) => (list, start),
                _ => return self.invalid("`llvm.va_start` needs a function that takes variable arguments"),
            },
            _ => {
                let [list, original] = self.values(call)?;
                (list, self.out.typed(Op::Load(Access::aligned(8)), ARGUMENT_LIST, &[original]))
            }
        };
        self.out.typed(Op::Store(Access::aligned(8)), Type::VOID, &[list, start]);
        Ok(None)
    }

    fn argument_size(&self, ty: Ty) -> Result<u64> {
        Ok(self.checked_size(self.types.layout(ty).size)?.next_multiple_of(ARGUMENT_ALIGN).into())
    }

    /// Stores the variable arguments of a call, and gives the pointer to them.
    pub fn pack_arguments(&mut self, uses: &[Use]) -> Result<Value> {
        let size = uses.iter().map(|used| self.argument_size(used.ty)).sum::<Result<u64>>()?;
        let (start, mut offset) = (self.new_slot(size, ARGUMENT_ALIGN)?, 0);
        for used in uses {
            let parts = self.operand(used)?.parts;
            for (leaf, part) in self.leaves(used.ty)?.into_iter().zip(self.out.values(parts)) {
                self.out.store_at(part, start, offset + leaf.offset, Access::aligned(ARGUMENT_ALIGN));
            }
            offset += self.argument_size(used.ty)?;
            self.check_size()?;
        }
        self.stack_pointer(start, ARGUMENT_LIST)
    }

    /// `va_arg`.
    pub fn next_argument(&mut self, ty: Ty, list: &Use) -> Result<Parts> {
        let (list, size) = (self.single_operand(list)?, self.argument_size(ty)?);
        let at = self.out.typed(Op::Load(Access::aligned(8)), ARGUMENT_LIST, &[list]);
        let next = self.out.offset(at, size, Flags::NUW | Flags::NSW);
        self.out.typed(Op::Store(Access::aligned(8)), Type::VOID, &[list, next]);
        self.load_parts(ty, at, Access::aligned(ARGUMENT_ALIGN))
    }
}
