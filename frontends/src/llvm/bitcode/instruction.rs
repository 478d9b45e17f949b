//! The records of instructions. Operands go to the end of `Records::operands`, in the order of LLVM's text.
//!
//! An operand is mostly given by how many values back it is. Its type is left out if it is known by then, so this file
//! must work out the type of each result.

use wavelift_ir::{AtomicOp, Op, Ordering, Scope, Type};

use super::constant::Value;
use super::operators::{self, fast_math};
use super::stream::Extent;
use super::{Fields, Parser, signed, types};
use crate::llvm::records::{Callee, Instruction, Memory, Opcode, Source, Use, scope_named};
use crate::llvm::types::Ty;
use crate::llvm::{Result, unsupported};

const BINARY: u32 = 2;
const CAST: u32 = 3;
const EXTRACT_ELEMENT: u32 = 6;
const INSERT_ELEMENT: u32 = 7;
const SHUFFLE: u32 = 8;
const RETURN: u32 = 10;
const BRANCH: u32 = 11;
const SWITCH: u32 = 12;
const UNREACHABLE: u32 = 15;
const PHI: u32 = 16;
const ALLOCA: u32 = 19;
const LOAD: u32 = 20;
const VA_ARG: u32 = 23;
const EXTRACT_VALUE: u32 = 26;
const INSERT_VALUE: u32 = 27;
const COMPARE: u32 = 28;
const SELECT: u32 = 29;
const CALL: u32 = 34;
const FENCE: u32 = 36;
const ATOMIC_LOAD: u32 = 41;
const GEP: u32 = 43;
const STORE: u32 = 44;
const ATOMIC_STORE: u32 = 45;
const CMPXCHG: u32 = 46;
const NEGATE: u32 = 56;
const FREEZE: u32 = 58;
const ATOMIC_RMW: u32 = 59;

const BOOL: Ty = Ty::Single(Type::I1);

/// The operations of `atomicrmw`, by their numbers.
const ATOMIC_OPS: [AtomicOp; 21] = {
    use AtomicOp::*;
    [
        Swap, Add, Sub, And, Nand, Or, Xor, SMax, SMin, UMax, UMin, FAdd, FSub, FMax, FMin, IncWrap, DecWrap, USubCond,
        USubSat, FMaximum, FMinimum,
    ]
};

fn lane_count(ty: Ty) -> u32 {
    ty.elements().map_or(1, |(_, count)| count)
}

impl Parser<'_> {
    /// Fills in the record of an instruction, and returns the type of its result.
    #[inline(always)]
    pub fn instruction(&mut self, code: u32, fields: &mut Fields, inst: &mut Instruction) -> Result<Ty> {
        let (opcode, ty) = match code {
            BINARY => {
                let ty = self.operand_pair(fields)?;
                return self.binary(inst, ty, fields.take()?, fields.optional().unwrap_or(0)).map(|()| ty);
            }
            COMPARE => {
                let ty = self.operand_pair(fields)?;
                self.compare(inst, fields.take()?, fields.optional().unwrap_or(0))?;
                return Ok(ty.booleans());
            }
            CAST => {
                self.operand(fields)?;
                inst.ty = self.ty(fields.take()?)?;
                return self.cast(inst, fields.take()?, fields.optional().unwrap_or(0)).map(|()| inst.ty);
            }
            GEP => return self.element_pointer(fields, inst),
            NEGATE => {
                let (ty, _operator) = (self.operand(fields)?, fields.take()?);
                inst.flags = fast_math(fields.optional().unwrap_or(0));
                (Opcode::Arithmetic(Op::FNeg), ty)
            }
            FREEZE => (Opcode::Freeze, self.operand(fields)?),
            SELECT => {
                let (ty, _) = (self.operand_pair(fields)?, self.operand(fields)?);
                self.last_operands::<3>().rotate_right(1);
                inst.flags = fast_math(fields.optional().unwrap_or(0));
                (Opcode::Select, ty)
            }
            EXTRACT_ELEMENT => {
                let (vector, _) = (self.operand(fields)?, self.operand(fields)?);
                (Opcode::ExtractElement, self.lane(vector)?)
            }
            INSERT_ELEMENT => {
                let vector = self.operand(fields)?;
                self.operand_of(self.lane(vector)?, fields.take()?)?;
                self.operand(fields).map(|_| (Opcode::InsertElement, vector))?
            }
            SHUFFLE => {
                let (vector, mask) = (self.operand_pair(fields)?, self.operand(fields)?);
                (Opcode::ShuffleVector, self.lane(vector)?.by(lane_count(mask).into(), self.position)?)
            }
            EXTRACT_VALUE => {
                let whole = self.operand(fields)?;
                (Opcode::ExtractValue, self.path(whole, fields.rest)?)
            }
            INSERT_VALUE => {
                let (whole, _) = (self.operand(fields)?, self.operand(fields)?);
                self.path(whole, fields.rest).map(|_| (Opcode::InsertValue, whole))?
            }
            LOAD | ATOMIC_LOAD => {
                self.operand(fields)?;
                inst.ty = self.ty(fields.take()?)?;
                self.access(fields, &mut inst.memory, code == ATOMIC_LOAD).map(|()| (Opcode::Load, inst.ty))?
            }
            STORE | ATOMIC_STORE => {
                (_, inst.ty) = (self.operand(fields)?, self.operand(fields)?);
                self.last_operands::<2>().reverse();
                self.access(fields, &mut inst.memory, code == ATOMIC_STORE).map(|()| (Opcode::Store, Ty::VOID))?
            }
            ALLOCA => self.alloca(fields, inst)?,
            ATOMIC_RMW => self.atomic_rmw(fields, &mut inst.memory)?,
            CMPXCHG => self.cmpxchg(fields, &mut inst.memory)?,
            FENCE => self.atomicity(fields, &mut inst.memory).map(|()| (Opcode::Fence, Ty::VOID))?,
            CALL => (self.call(fields, inst)?, inst.ty),
            VA_ARG => {
                let list = self.ty(fields.take()?)?;
                self.operand_of(list, fields.take()?)?;
                inst.ty = self.ty(fields.take()?)?;
                (Opcode::VaArg, inst.ty)
            }
            PHI => {
                inst.ty = self.ty(fields.take()?)?;
                // A last field on its own has fast-math flags.
                for &[distance, block] in fields.rest.as_chunks().0 {
                    self.operand_of(inst.ty, signed(distance))?;
                    self.label(block);
                }
                (Opcode::Phi, inst.ty)
            }
            BRANCH => {
                match *fields.rest {
                    [then, otherwise, condition] => {
                        self.operand_of(BOOL, condition)?;
                        self.label(then);
                        self.label(otherwise);
                    }
                    _ => self.label(fields.take()?),
                }
                (Opcode::Br, Ty::VOID)
            }
            SWITCH => self.switch(fields).map(|()| (Opcode::Switch, Ty::VOID))?,
            RETURN if fields.rest.is_empty() => (Opcode::Ret, Ty::VOID),
            RETURN => self.operand(fields).map(|_| (Opcode::Ret, Ty::VOID))?,
            UNREACHABLE => (Opcode::Unreachable, Ty::VOID),
            _ => return self.unknown_instruction(code),
        };
        inst.opcode = opcode;
        Ok(ty)
    }

    #[cold]
    fn unknown_instruction<T>(&self, code: u32) -> Result<T> {
        let name = match code {
            13 => "invoke",
            31 => "indirectbr",
            39 => "resume",
            47 => "landingpad",
            57 => "callbr",
            _ => unsupported!(self.position, "the instruction with code {code} is not supported"),
        };
        unsupported!(self.position, "the instruction `{name}` is not supported")
    }

    /// The number of the value that is so many back. Distances wrap in 32 bits, and so can point ahead.
    #[inline(always)]
    fn absolute(&self, distance: u64) -> u64 {
        (self.tables.values.len() as u32).wrapping_sub(distance as u32).into()
    }

    /// Takes an operand, which has a type after it if it is defined later. Returns its type.
    #[inline(always)]
    fn operand(&mut self, fields: &mut Fields) -> Result<Ty> {
        let id = self.absolute(fields.take()?);
        let Some(&Value::Known(value, ty)) = self.tables.values.get(id as usize) else {
            return self.new_operand(id, fields);
        };
        self.out.operands.push(Use { value, ty, position: self.position });
        Ok(ty)
    }

    #[inline(never)]
    fn new_operand(&mut self, id: u64, fields: &mut Fields) -> Result<Ty> {
        let used = if id < self.tables.values.len() as u64 {
            self.value(id)?
        } else {
            Use { value: self.body.value(id), ty: self.ty(fields.take()?)?, position: self.position }
        };
        self.out.operands.push(used);
        Ok(used.ty)
    }

    /// Adds an operand whose type is known.
    #[inline(always)]
    fn operand_of(&mut self, ty: Ty, distance: u64) -> Result<()> {
        let id = self.absolute(distance);
        match (self.tables.values.get(id as usize), ty) {
            (Some(&Value::Known(value, Ty::Single(own))), Ty::Single(expected)) if own == expected => {
                self.out.operands.push(Use { value, ty, position: self.position });
                Ok(())
            }
            _ => self.new_operand_of(ty, id),
        }
    }

    #[inline(never)]
    fn new_operand_of(&mut self, ty: Ty, id: u64) -> Result<()> {
        let used = if id < self.tables.values.len() as u64 {
            self.value(id).and_then(|used| self.expect(used, ty))?
        } else {
            Use { value: self.body.value(id), ty, position: self.position }
        };
        self.out.operands.push(used);
        Ok(())
    }

    /// Two operands of one type.
    #[inline(always)]
    fn operand_pair(&mut self, fields: &mut Fields) -> Result<Ty> {
        let ty = self.operand(fields)?;
        self.operand_of(ty, fields.take()?).map(|()| ty)
    }

    fn label(&mut self, block: u64) {
        self.out.operands.push(Use { value: self.body.block(block), ty: Ty::VOID, position: self.position });
    }

    fn last_operands<const N: usize>(&mut self) -> &mut [Use; N] {
        self.out.operands.last_chunk_mut().expect("the caller has added them")
    }

    fn lane(&self, vector: Ty) -> Result<Ty> {
        vector.elements().map_or_else(|| self.damaged("expected a vector"), |(lane, _)| Ok(lane))
    }

    /// Adds the indices of a member as operands, and returns its type.
    fn path(&mut self, whole: Ty, indices: &[u64]) -> Result<Ty> {
        indices.iter().try_fold(whole, |ty, &index| {
            self.out.operands.push(self.member(Source::Bits(index), Ty::Single(Type::I64)));
            self.out.types.member(ty, index).map_or_else(|| self.damaged("a member does not exist"), |it| Ok(it.ty))
        })
    }

    fn element_pointer(&mut self, fields: &mut Fields, inst: &mut Instruction) -> Result<Ty> {
        operators::element_pointer(inst, fields.take()?);
        inst.ty = self.ty(fields.take()?)?;
        let mut ty = self.operand(fields)?;
        while !fields.rest.is_empty() {
            if let lanes @ 2.. = lane_count(self.operand(fields)?) {
                ty = self.lane(ty)?.by(lanes.into(), self.position)?;
            }
        }
        Ok(ty)
    }

    #[inline(always)]
    fn access(&mut self, fields: &mut Fields, memory: &mut Memory, is_atomic: bool) -> Result<()> {
        (memory.align_log2, memory.is_volatile) = (self.align_log2(fields.take()?)?, fields.take()? != 0);
        if is_atomic { self.atomicity(fields, memory) } else { Ok(()) }
    }

    pub fn locate_scopes(&mut self, block: Extent) -> Result<()> {
        let mut block = block.open();
        while let Some(record) = self.next_record(&mut block, 0)? {
            self.tables.scopes.push(record);
        }
        Ok(())
    }

    /// An ordering and a scope.
    fn atomicity(&mut self, fields: &mut Fields, memory: &mut Memory) -> Result<()> {
        memory.ordering = self.ordering(fields.take()?)?;
        memory.scope = match fields.take()? {
            0 => Scope::WorkItem,
            1 => Scope::System,
            id => match self.tables.scopes.get(id as usize) {
                Some(&record) => scope_named(self.text(record, 0)?.0, fields.position)?,
                None => return self.damaged("a scope is never defined"),
            },
        };
        Ok(())
    }

    fn ordering(&self, field: u64) -> Result<Ordering> {
        Ok(match field {
            1 | 2 => Ordering::Relaxed,
            3 => Ordering::Acquire,
            4 => Ordering::Release,
            5 => Ordering::AcqRel,
            6 => Ordering::SeqCst,
            _ => return self.damaged("an ordering does not exist"),
        })
    }

    fn atomic_rmw(&mut self, fields: &mut Fields, memory: &mut Memory) -> Result<(Opcode, Ty)> {
        let (_, ty, code) = (self.operand(fields)?, self.operand(fields)?, fields.take()?);
        let Some(&op) = ATOMIC_OPS.get(code as usize) else {
            unsupported!(self.position, "the atomic operation with code {code} is not supported");
        };
        memory.is_volatile = fields.take()? != 0;
        self.atomicity(fields, memory)?;
        memory.align_log2 = self.align_log2(fields.optional().unwrap_or(0))?;
        Ok((Opcode::AtomicRmw(op), ty))
    }

    fn cmpxchg(&mut self, fields: &mut Fields, memory: &mut Memory) -> Result<(Opcode, Ty)> {
        let (_, ty) = (self.operand(fields)?, self.operand_pair(fields)?);
        memory.is_volatile = fields.take()? != 0;
        self.atomicity(fields, memory)?;
        let (on_failure, _is_weak) = (self.ordering(fields.take()?)?, fields.take()?);
        memory.align_log2 = self.align_log2(fields.optional().unwrap_or(0))?;
        Ok((Opcode::CmpXchg(on_failure), self.out.types.structure(&[ty, BOOL], false, self.position)?))
    }

    fn alloca(&mut self, fields: &mut Fields, inst: &mut Instruction) -> Result<(Opcode, Ty)> {
        inst.ty = self.ty(fields.take()?)?;
        // The count has its own number, not a distance.
        let (count_ty, count, packed) = (self.ty(fields.take()?)?, fields.take()?, fields.take()?);
        self.operand_of(count_ty, self.absolute(count))?;
        self.out.operands.pop_if(|count| count.value == Source::Bits(1));
        inst.memory.align_log2 = self.align_log2(packed & 0x1f | (packed >> 8 & 0b111) << 5)?;
        match Ty::pointer(fields.optional().unwrap_or(self.alloca_space), self.position)? {
            ty @ Ty::Single(pointer) => Ok((Opcode::Alloca(pointer), ty)),
            _ => unsupported!(self.position, "no variable can be in this address space"),
        }
    }

    fn switch(&mut self, fields: &mut Fields) -> Result<()> {
        let ty = self.ty(fields.take()?)?;
        self.operand_of(ty, fields.take()?)?;
        self.label(fields.take()?);
        for &[case, block] in fields.rest.as_chunks().0 {
            let case = self.constant(case)?;
            self.out.operands.push(case);
            self.label(block);
        }
        Ok(())
    }

    #[inline(never)]
    fn call(&mut self, fields: &mut Fields, inst: &mut Instruction) -> Result<Opcode> {
        const HAS_FAST_MATH: u64 = 1 << 17;
        let list = fields.take()?;
        if fields.take()? & HAS_FAST_MATH != 0 {
            inst.flags = fast_math(fields.take()?);
        }
        let signature = self.signature(fields.take()?)?;
        let distance = fields.take()?;
        let callee = self.callee(self.absolute(distance))?;
        if callee == Callee::Pointer {
            self.new_operand(self.absolute(distance), fields)?;
        }
        for index in signature.parameters.indices() {
            let (ty, distance) = (self.tables.parameter_types[index], fields.take()?);
            let value = match self.unread_code(ty) {
                Some(types::METADATA) => {
                    self.metadata_argument(self.absolute(distance), self.reads_register(callee))?
                }
                Some(types::TOKEN) => Source::Opaque,
                _ => {
                    let ty = self.ty(ty)?;
                    self.operand_of(ty, distance)?;
                    continue;
                }
            };
            self.out.operands.push(self.member(value, Ty::VOID));
        }
        while !fields.rest.is_empty() {
            self.operand(fields)?;
        }
        inst.ty = signature.result;
        let (has_bundles, mut fixed) = (std::mem::take(&mut self.body.has_bundles), None);
        if signature.is_variadic {
            let count = signature.parameters.indices().len();
            self.check_variable_arguments(list, count)?;
            fixed = crate::llvm::records::fixed_arguments(count, self.position)?;
        }
        Ok(Opcode::Call { callee, aligns_log2: self.argument_alignments(list)?, has_bundles, fixed })
    }

    fn reads_register(&self, callee: Callee) -> bool {
        matches!(callee, Callee::Symbol(symbol) if self.out.name(symbol).starts_with("llvm.read_"))
    }
}
