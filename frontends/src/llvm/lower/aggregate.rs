//! Taking vectors and aggregates apart, and putting them together.

use std::ops::Range;

use smallvec::SmallVec;
use wavelift_ir::{IntCond, Op, Scalar, Type, Value};

use super::Lowering;
use super::parts::{Operand, Parts};
use crate::llvm::records::{Source, Use};
use crate::llvm::types::{CHUNK, Ty};
use crate::llvm::{Result, fail};

impl Lowering<'_> {
    pub fn vector_shape(&self, vector: Operand) -> Result<(Scalar, u32)> {
        vector.ty.lanes().map_or_else(|| self.unsupported("this needs a vector whose lanes have at most 64 bits"), Ok)
    }

    fn lane_index(&mut self, index: Operand) -> Result<Value> {
        if index.ty.int_bits().is_none() {
            return self.invalid("the index of a lane must be an integer");
        }
        Ok(self.out.resize(self.out.part(index.parts, 0), 32, false))
    }

    /// Whether an index falls into a part of a long vector, and the lane within the part.
    fn locate(&mut self, index: Value, chunk: usize) -> (Value, Value) {
        let lane = self.out.op_imm(Op::Sub, index, chunk as u64 * u64::from(CHUNK));
        (self.out.compare_imm(IntCond::ULt, lane, CHUNK.into()), lane)
    }

    /// `a` if an index is `number`, or else `b`.
    fn if_lane(&mut self, index: Value, number: u32, a: Operand, b: Operand) -> Result<Parts> {
        let is_here = Parts::One(self.out.compare_imm(IntCond::Eq, index, number.into()));
        self.choose(Operand { ty: Ty::Single(Type::I1), parts: is_here }, a, b)
    }

    pub fn extract_element(&mut self, vector: Operand, index: Operand) -> Result<Parts> {
        let index = self.lane_index(index)?;
        if let Some((Ty::Wide(_) | Ty::Pointer(_), count)) = vector.ty.elements() {
            let mut result = self.out.element(vector, 0);
            for number in 1..count {
                let lane = self.out.element(vector, number);
                result.parts = self.if_lane(index, number, lane, result)?;
            }
            return Ok(result.parts);
        }
        let (scalar, count) = self.vector_shape(vector)?;
        let ty = Type::of(scalar);
        let extract = |this: &mut Self, chunk: Value, index: Value| match this.out.body.ty(chunk).lanes {
            1 => chunk,
            _ => this.out.typed(Op::Extract, ty, &[chunk, index]),
        };
        Ok(Parts::One(match (self.out.body.as_const(index), vector.parts) {
            (Some(lane), _) if lane >= count.into() => self.out.body.undef(ty),
            (_, Parts::One(vector)) => extract(self, vector, index),
            (Some(lane), parts) => self.out.lane(parts, lane as u32),
            (None, parts) => {
                let mut result = self.out.body.undef(ty);
                for (number, chunk) in self.out.values(parts).into_iter().enumerate() {
                    let (is_here, lane) = self.locate(index, number);
                    let lane = extract(self, chunk, lane);
                    result = if number == 0 { lane } else { self.out.select(is_here, lane, result) };
                }
                result
            }
        }))
    }

    pub fn insert_element(&mut self, vector: Operand, new: Operand, index: Operand) -> Result<Parts> {
        let index = self.lane_index(index)?;
        let Some((_, count)) = vector.ty.elements().filter(|&(lane, _)| lane == new.ty) else {
            return self.invalid("the new lane has another type than the vector's");
        };
        if let Ty::Wide(_) | Ty::Pointer(_) = new.ty {
            let mut lanes = Vec::new();
            for number in 0..count {
                let old = self.out.element(vector, number);
                lanes.push(self.if_lane(index, number, new, old)?);
            }
            return Ok(self.out.join_elements(new.ty, &lanes));
        }
        let new = self.single(new)?;
        let insert = |this: &mut Self, chunk: Value, index: Value| match this.out.body.ty(chunk).lanes {
            1 => new,
            _ => this.out.op(Op::Insert, &[chunk, new, index]),
        };
        match (self.out.body.as_const(index), vector.parts) {
            (Some(lane), parts) if lane >= count.into() => Ok(parts),
            (_, Parts::One(vector)) => Ok(Parts::One(insert(self, vector, index))),
            (constant, parts) => {
                let mut chunks = self.out.values(parts);
                for (number, chunk) in chunks.iter_mut().enumerate() {
                    match constant {
                        Some(lane) if lane as usize / CHUNK as usize != number => {}
                        Some(lane) => {
                            let lane = self.out.constant(Type::I32, lane % u64::from(CHUNK));
                            *chunk = insert(self, *chunk, lane);
                        }
                        None => {
                            let (is_here, lane) = self.locate(index, number);
                            let changed = insert(self, *chunk, lane);
                            *chunk = self.out.select(is_here, changed, *chunk);
                        }
                    }
                }
                Ok(self.out.join(&chunks))
            }
        }
    }

    pub fn shuffle(&mut self, a: &Use, b: &Use, mask: &Use) -> Result<Parts> {
        let (a, b) = (self.operand(a)?, self.operand(b)?);
        self.same_types(&[a, b])?;
        let Some((lane_ty, count)) = a.ty.elements() else { return self.invalid("a shuffle needs vectors") };
        let mut lanes = SmallVec::<[Parts; 16]>::new();
        let mut previous = None;
        for choice in self.mask(mask)? {
            let lane = match (choice, previous) {
                (_, Some((earlier, lane))) if earlier == choice => lane,
                (None, _) => self.each_leaf(lane_ty, |out, leaf| out.body.undef(leaf.ty))?,
                (Some(lane), _) if lane < count.into() => self.out.element(a, lane as u32).parts,
                (Some(lane), _) if lane < (2 * count).into() => self.out.element(b, lane as u32 - count).parts,
                _ => return self.invalid("the mask of a shuffle must hold numbers of its operands' lanes"),
            };
            previous = Some((choice, lane));
            lanes.push(lane);
        }
        Ok(self.out.join_elements(lane_ty, &lanes))
    }

    /// The lanes that a shuffle picks. One that is no constant is out of range.
    fn mask(&mut self, mask: &Use) -> Result<SmallVec<[Option<u64>; 16]>> {
        let Some((Scalar::Int(32), count)) = mask.ty.lanes() else {
            fail!(mask.position, "a mask is a vector of `i32`")
        };
        let choice = |source| match source {
            Source::Undef => None,
            Source::Zero => Some(0),
            Source::Bits(lane) => Some(lane),
            _ => Some(u64::MAX),
        };
        let mut lanes = SmallVec::new();
        match mask.value {
            Source::Members(members) => self.each_member(mask, members, |_, lane, _| {
                lanes.push(choice(lane.value));
                Ok(())
            })?,
            Source::Splat(lane) => lanes.resize(count as usize, choice(lane.of(&self.records.constants)[0].value)),
            all => lanes.resize(count as usize, choice(all)),
        }
        Ok(lanes)
    }

    /// The type of the member of an aggregate that some indices lead to, and which parts it has.
    fn member_path(&self, mut ty: Ty, path: &[Use]) -> Result<(Ty, Range<usize>)> {
        if path.is_empty() {
            return self.invalid("this needs the index of a member");
        }
        let mut first = 0;
        for index in path {
            let member = if let Source::Bits(number) = index.value { self.types.member(ty, number) } else { None };
            let Some(member) = member else { fail!(index.position, "there is no such member") };
            (ty, first) = (member.ty, first + member.first_part as usize);
        }
        Ok((ty, first..first + self.types.layout(ty).parts as usize))
    }

    pub fn extract_value(&mut self, whole: &Use, path: &[Use]) -> Result<Parts> {
        let whole = self.operand(whole)?;
        let (_, range) = self.member_path(whole.ty, path)?;
        Ok(self.out.join(&self.out.values(whole.parts)[range]))
    }

    pub fn insert_value(&mut self, whole: &Use, new: &Use, path: &[Use]) -> Result<Parts> {
        let (whole, new) = (self.operand(whole)?, self.operand(new)?);
        let (ty, range) = self.member_path(whole.ty, path)?;
        if !self.types.is_like(new.ty, ty) {
            return self.invalid("the new member has another type than the aggregate's");
        }
        let mut values = self.out.values(whole.parts);
        values[range].copy_from_slice(&self.out.values(new.parts));
        Ok(self.out.join(&values))
    }
}
