//! Operands: uses of a function's values and blocks, and constants of every kind.

use smallvec::SmallVec;
use wavelift_ir::{Block, Flags, Op, Type, Value};

use super::Lowering;
use super::parts::{Operand, Parts};
use crate::emitter::Values;
use crate::llvm::records::{Run, Source, Use};
use crate::llvm::types::{Ty, spell};
use crate::llvm::{Result, fail};

/// What a value or block of the function has become. A use may come before the definition.
#[derive(Clone, Copy)]
pub enum Local {
    Unset,
    Value(Parts),
    Block(Block),
}

impl Lowering<'_> {
    #[inline(always)]
    pub fn operand(&mut self, used: &Use) -> Result<Operand> {
        let parts =
            self.simple_operand(used).map_or_else(|| self.other_operand(used), |value| Ok(Parts::One(value)))?;
        Ok(Operand { ty: used.ty, parts })
    }

    /// The value of an operand that is a number, or a local that has one part of the right type. Most are.
    #[inline(always)]
    pub fn simple_operand(&mut self, used: &Use) -> Option<Value> {
        match (&used.value, &used.ty) {
            (&Source::Local(local), &Ty::Single(ty)) => match self.tables.locals.get(local as usize)? {
                &Local::Value(Parts::One(value)) if self.out.body.ty(value) == ty => Some(value),
                _ => None,
            },
            (&Source::Bits(bits), &Ty::Single(ty)) => Some(self.out.scalar(ty, bits)),
            _ => None,
        }
    }

    /// The value of an operand whose type the IR has.
    pub fn single(&self, operand: Operand) -> Result<Value> {
        match operand {
            Operand { ty: Ty::Single(_) | Ty::Pointer(_), parts: Parts::One(value) } => Ok(value),
            _ => self.unsupported("this instruction is not supported on aggregates, long vectors or wide integers"),
        }
    }

    pub fn single_operand(&mut self, used: &Use) -> Result<Value> {
        let operand = self.operand(used)?;
        self.single(operand)
    }

    fn other_operand(&mut self, used: &Use) -> Result<Parts> {
        let (Use { ty, position, .. }, records) = (*used, self.records);
        let parts = match used.value {
            Source::Local(local) => self.local_value(local, used)?,
            Source::Symbol(symbol) => self.address_of(symbol, used)?,
            Source::Expression(index) => self.nested(position, |this| {
                let inst = &records.expressions[index as usize];
                this.expression(inst, inst.operands.of(&records.constants))
            })?,
            Source::Undef => return self.each_leaf(ty, |out, leaf| out.body.undef(leaf.ty)),
            Source::Zero => return self.each_leaf(ty, |out, leaf| out.constant(leaf.ty, 0)),
            Source::Bytes(bytes) => {
                return self.each_leaf(ty, |out, leaf| {
                    let bytes = &bytes.of(&records.bytes)[leaf.offset as usize..][..leaf.ty.bytes() as usize];
                    out.constant(leaf.ty, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
                });
            }
            Source::Members(members) => return self.nested(position, |this| this.composite(used, members)),
            Source::Splat(lane) => {
                return self.nested(position, |this| this.splat(used, &lane.of(&records.constants)[0]));
            }
            Source::Bits(_) | Source::Register(_) | Source::Text(_) | Source::Opaque => {
                fail!(position, "this is no value of a type that is supported here")
            }
        };
        // An alias need not say what type it has.
        if ty == Ty::VOID || self.has_type(parts, ty)? {
            return Ok(parts);
        }
        if let (Parts::One(value), Ty::Single(ty)) = (parts, ty) {
            fail!(position, "this value has type {}, not {}", spell(self.out.body.ty(value)), spell(ty));
        }
        fail!(position, "this value has another type than its use says")
    }

    #[inline(always)]
    pub fn has_type(&self, parts: Parts, ty: Ty) -> Result<bool> {
        match (parts, ty) {
            (Parts::One(value), Ty::Single(ty)) => Ok(self.out.body.ty(value) == ty),
            _ => self.has_leaves(parts, ty),
        }
    }

    fn has_leaves(&self, parts: Parts, ty: Ty) -> Result<bool> {
        let types = self.out.values(parts).into_iter().map(|value| self.out.body.ty(value));
        Ok(types.eq(self.leaves(ty)?.iter().map(|leaf| leaf.ty)))
    }

    /// Checks the members of a constant against its type, and calls `each` with every one and its offset in bits.
    pub fn each_member(
        &mut self,
        whole: &Use,
        members: Run,
        mut each: impl FnMut(&mut Self, &Use, u64) -> Result<()>,
    ) -> Result<()> {
        let (members, lanes) = (members.of(&self.records.constants), whole.ty.elements());
        let count = lanes.map_or(self.types.length(whole.ty), |(_, count)| count.into());
        if members.len() as u64 != count {
            let noun = if lanes.is_some() { "lanes" } else { "members" };
            fail!(whole.position, "this constant has {} {noun}, not {count}", members.len());
        }
        for (index, member) in (0..).zip(members) {
            let expected = match lanes {
                Some((lane, _)) => lane.bits().map(|bits| (lane, index * u64::from(bits))),
                None => self.types.member(whole.ty, index).map(|it| (it.ty, it.offset.saturating_mul(8))),
            };
            match expected {
                Some((ty, offset)) if self.types.is_like(ty, member.ty) => each(self, member, offset)?,
                _ => fail!(member.position, "this member has another type than its vector or aggregate says"),
            }
        }
        Ok(())
    }

    /// A constant vector or aggregate.
    fn composite(&mut self, whole: &Use, members: Run) -> Result<Parts> {
        self.check_parts(whole.ty)?;
        let mut parts = SmallVec::<[Parts; 16]>::new();
        self.each_member(whole, members, |this, member, _| this.operand(member).map(|it| parts.push(it.parts)))?;
        if let Some((lane_ty, _)) = whole.ty.elements() {
            return Ok(self.out.join_elements(lane_ty, &parts));
        }
        let values: Values = parts.into_iter().flat_map(|parts| self.out.values(parts)).collect();
        Ok(self.out.join(&values))
    }

    fn splat(&mut self, whole: &Use, lane: &Use) -> Result<Parts> {
        let Some((_, count)) = whole.ty.elements().filter(|&(ty, _)| ty == lane.ty) else {
            fail!(lane.position, "a `splat` must be a vector of this type");
        };
        let lane = self.operand(lane)?;
        Ok(self.out.join_elements(lane.ty, &SmallVec::<[Parts; 16]>::from_elem(lane.parts, count as usize)))
    }

    /// A value that is defined further on gets a placeholder for each part: a `Param` of no block.
    fn local_value(&mut self, local: u32, used: &Use) -> Result<Parts> {
        match self.tables.locals[local as usize] {
            Local::Value(parts) => Ok(parts),
            Local::Block(_) => fail!(used.position, "this is a block, not a value"),
            Local::Unset => {
                let parts =
                    self.each_leaf(used.ty, |out, leaf| out.body.create(Op::Param, leaf.ty, Flags::empty(), &[]))?;
                self.tables.locals[local as usize] = Local::Value(parts);
                Ok(parts)
            }
        }
    }

    /// Defines a local as the result of the instruction that created the values from `first_new` on.
    #[inline(always)]
    pub fn define(&mut self, local: u32, parts: Parts, first_new: Value) -> Result<()> {
        match self.tables.locals[local as usize] {
            Local::Unset => self.tables.locals[local as usize] = Local::Value(parts),
            earlier => self.fill_placeholders(earlier, parts, first_new)?,
        }
        Ok(())
    }

    fn fill_placeholders(&mut self, earlier: Local, parts: Parts, first_new: Value) -> Result<()> {
        let types =
            |values: &Values| values.iter().map(|&value| self.out.body.ty(value)).collect::<SmallVec<[Type; 4]>>();
        if let Local::Value(awaited) = earlier
            && let (placeholders, values) = (self.out.values(awaited), self.out.values(parts))
            && types(&placeholders) == types(&values)
        {
            for (&placeholder, &value) in placeholders.iter().zip(&values) {
                self.out.fill_placeholder(placeholder, value, values.len() == 1 && value >= first_new);
            }
            return Ok(());
        }
        self.invalid("this value has another type than an earlier use says")
    }

    /// The block that a label or a use of one stands for. Its first mention creates it.
    pub fn block(&mut self, used: &Use) -> Result<Block> {
        let Source::Local(local) = used.value else { fail!(used.position, "this must be a block") };
        let local = &mut self.tables.locals[local as usize];
        if let Local::Unset = local {
            *local = Local::Block(self.out.body.add_block());
        }
        if let Local::Block(block) = *local {
            Ok(block)
        } else {
            fail!(used.position, "this is used as a value and as a block")
        }
    }
}
