//! Taking vectors and aggregates apart, and putting them together.

use std::ops::Range;

use smallvec::SmallVec;
use wavelift_ir::{IntCond, Op, Scalar, Type, Value};

use super::parts::{Operand, Parts};
use super::types::{CHUNK, Ty};
use super::{Parser, Result, fail};

impl Parser<'_> {
    pub fn vector_shape(&self, vector: Operand) -> Result<(Scalar, u32)> {
        vector.ty.lanes().map_or_else(|| self.invalid("this needs a vector whose lanes have at most 64 bits"), Ok)
    }

    fn lane_index(&mut self) -> Result<Value> {
        let index = self.next_operand()?;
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
        self.choose(Operand { ty: Ty::Plain(Type::I1), parts: is_here }, a, b)
    }

    pub fn extract_element(&mut self) -> Result<Parts> {
        let (vector, index) = (self.operand()?, self.lane_index()?);
        if let Some((Ty::Wide(_), count)) = vector.ty.elements() {
            let mut result = self.out.element(vector, 0);
            for number in 1..count {
                let lane = self.out.element(vector, number);
                result.parts = self.if_lane(index, number, lane, result)?;
            }
            return Ok(result.parts);
        }
        let (scalar, count) = self.vector_shape(vector)?;
        let ty = Type::of(scalar);
        let extract = |parser: &mut Self, chunk: Value, index: Value| match parser.out.body.ty(chunk).lanes {
            1 => chunk,
            _ => parser.out.typed(Op::Extract, ty, &[chunk, index]),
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

    pub fn insert_element(&mut self) -> Result<Parts> {
        let (vector, new, index) = (self.operand()?, self.next_operand()?, self.lane_index()?);
        let Some((_, count)) = vector.ty.elements().filter(|&(lane, _)| lane == new.ty) else {
            return self.invalid("the new lane has another type than the vector's");
        };
        if let Ty::Wide(_) = new.ty {
            let mut lanes = Vec::new();
            for number in 0..count {
                let old = self.out.element(vector, number);
                lanes.push(self.if_lane(index, number, new, old)?);
            }
            return Ok(self.out.join_elements(&lanes));
        }
        let new = self.plain(new)?;
        let insert = |parser: &mut Self, chunk: Value, index: Value| match parser.out.body.ty(chunk).lanes {
            1 => new,
            _ => parser.out.op(Op::Insert, &[chunk, new, index]),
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

    pub fn shuffle(&mut self) -> Result<Parts> {
        let (a, b) = (self.operand()?, self.next_operand()?);
        self.same_types(&[a, b])?;
        let (scalar, count) = self.vector_shape(a)?;
        let mut lanes = SmallVec::<[Value; 16]>::new();
        let mut previous = None;
        for choice in self.usual_mask().map_or_else(|| self.mask(), Ok)? {
            let lane = match (choice, previous) {
                (_, Some((earlier, lane))) if earlier == choice => lane,
                (None, _) => self.out.body.undef(Type::of(scalar)),
                (Some(lane), _) if lane < count.into() => self.out.lane(a.parts, lane as u32),
                (Some(lane), _) if lane < (2 * count).into() => self.out.lane(b.parts, lane as u32 - count),
                _ => return self.invalid("the mask of a shuffle must hold numbers of its operands' lanes"),
            };
            previous = Some((choice, lane));
            lanes.push(lane);
        }
        Ok(self.out.join_lanes(&lanes))
    }

    /// A comma, then the lanes that a shuffle picks. One that is no constant is out of range.
    fn mask(&mut self) -> Result<SmallVec<[Option<u64>; 16]>> {
        // Only its numbers matter, so it goes into no block.
        let block = self.out.block.take();
        let mask = self.nested(Self::next_operand)?;
        let lanes = (0..self.vector_shape(mask)?.1).map(|index| {
            let choice = self.out.lane(mask.parts, index);
            (self.out.body[choice].op != Op::Undef).then(|| self.out.body.as_const(choice).unwrap_or(u64::MAX))
        });
        let lanes = lanes.collect();
        self.out.block = block.into();
        Ok(lanes)
    }

    /// `, 1, 0`: the type of that member of an aggregate, and which parts it has.
    fn member_path(&mut self, mut ty: Ty) -> Result<(Ty, Range<usize>)> {
        let mut first = 0;
        self.text.expect(b',')?;
        loop {
            let (position, index) = (self.text.position(), self.text.number()?);
            let Some(member) = self.types.member(ty, index) else { fail!(position, "there is no member {index}") };
            (ty, first) = (member.ty, first + member.first_part as usize);
            if !self.text.eat_comma_before_operand() {
                return Ok((ty, first..first + self.types.layout(ty).parts as usize));
            }
        }
    }

    pub fn extract_member(&mut self) -> Result<Parts> {
        let whole = self.operand()?;
        let (_, range) = self.member_path(whole.ty)?;
        Ok(self.out.join(&self.out.values(whole.parts)[range]))
    }

    pub fn insert_member(&mut self) -> Result<Parts> {
        let (whole, new) = (self.operand()?, self.next_operand()?);
        let (ty, range) = self.member_path(whole.ty)?;
        if !self.types.is_like(new.ty, ty) {
            return self.invalid("the new member has another type than the aggregate's");
        }
        let mut values = self.out.values(whole.parts);
        values[range].copy_from_slice(&self.out.values(new.parts));
        Ok(self.out.join(&values))
    }
}
