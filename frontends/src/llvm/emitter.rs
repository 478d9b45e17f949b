//! Appends instructions to the function being read, and holds the values that are made of several parts.

use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;
use wavelift_ir::{Block, Body, Exit, Flags, IntCond, Op, Scalar, Type, Value, ValueList};

use super::types::{CHUNK, Leaf, Ty};
use super::{Parser, Result};

/// The IR values that one LLVM value has become.
#[derive(Clone, Copy)]
pub enum Parts {
    One(Value),
    /// None, or more than one.
    Many(ValueList),
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: Ty,
    pub parts: Parts,
}

pub type Values = SmallVec<[Value; 4]>;

#[derive(Default)]
pub struct Emitter {
    pub body: Body,
    /// Where instructions go. With none, they wait for [`Emitter::place_since`] or are only looked at.
    pub block: PackedOption<Block>,
    /// How many parts have been put in lists.
    pub listed_parts: usize,
}

impl Emitter {
    pub fn size(&self) -> usize {
        self.body.insts.len() + self.listed_parts
    }

    #[inline]
    pub fn flagged(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let value = self.body.create(op, ty, flags, args);
        if let Some(block) = self.block.expand() {
            self.body.place(block, value);
        }
        value
    }

    pub fn typed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.flagged(op, ty, Flags::empty(), args)
    }

    /// An operation whose result has the type of its first argument.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.typed(op, self.body.ty(args[0]), args)
    }

    /// An operation between a value and a constant of its type.
    pub fn op_imm(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.body.ty(value), bits);
        self.op(op, &[value, constant])
    }

    pub fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.typed(Op::ICmp(cond), Type::I1.by(self.body.ty(a).lanes), &[a, b])
    }

    pub fn compare_imm(&mut self, cond: IntCond, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.body.ty(value), bits);
        self.compare(cond, value, constant)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.typed(Op::Select, self.body.ty(if_true), &[condition, if_true, if_false])
    }

    /// The same bits in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = self.body.constant(ty.lane(), bits);
        self.splat(lane, ty.lanes)
    }

    pub fn splat(&mut self, lane: Value, lanes: u8) -> Value {
        self.vector(&[lane; CHUNK as usize][..lanes.into()])
    }

    /// A vector of 2 to 16 lanes, or the only lane.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        match *lanes {
            [only] => only,
            _ => self.typed(Op::Vector, self.body.ty(lanes[0]).by(lanes.len() as u8), lanes),
        }
    }

    /// A lane of a vector, or a scalar itself.
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        match (self.body.ty(vector), self.body.view(vector)) {
            (Type { lanes: 1, .. }, _) => vector,
            (_, (Op::Vector, lanes)) => lanes[lane as usize],
            (ty, (Op::Undef, _)) => self.body.undef(ty.lane()),
            (ty, _) => {
                let index = self.body.constant(Type::I32, lane.into());
                self.typed(Op::Extract, ty.lane(), &[vector, index])
            }
        }
    }

    /// A lane of a vector of any length.
    pub fn lane(&mut self, vector: Parts, lane: u32) -> Value {
        self.extract(self.part(vector, (lane / CHUNK) as usize), lane % CHUNK)
    }

    /// A vector of any length.
    pub fn join_lanes(&mut self, lanes: &[Value]) -> Parts {
        let chunks: Values = lanes.chunks(CHUNK as usize).map(|chunk| self.vector(chunk)).collect();
        self.join(&chunks)
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.body.ty(value) == ty { value } else { self.typed(Op::Bitcast, ty, &[value]) }
    }

    /// An integer, truncated or extended to a width.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let from = self.body.ty(value);
        // A width that no integer has comes only from a mistyped call, which the verifier will refuse.
        let to = Type::int(bits.clamp(1, 64) as u8).by(from.lanes);
        if from == to {
            return value;
        }
        if let Some(constant) = self.int_constant(value, signed) {
            return self.body.constant(to, constant);
        }
        let extension = if signed { Op::SExt } else { Op::ZExt };
        self.typed(if bits < from.lane_bits() { Op::Trunc } else { extension }, to, &[value])
    }

    /// An integer constant, extended to 64 bits.
    #[inline]
    pub fn int_constant(&self, value: Value, signed: bool) -> Option<u64> {
        let (Scalar::Int(width), bits) = (self.body.ty(value).scalar, self.body.as_const(value)?) else { return None };
        let unused = 64 - width;
        Some(if signed { ((bits << unused) as i64 >> unused) as u64 } else { bits })
    }

    /// A pointer some bytes further on.
    pub fn offset(&mut self, pointer: Value, bytes: u64, flags: Flags) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let ty = self.body.ty(pointer);
        let bytes = self.body.constant(Type::int(ty.lane_bits() as u8), bytes);
        self.flagged(Op::PtrAdd, ty, flags, &[pointer, bytes])
    }

    /// Ends the current block.
    pub fn end(&mut self, exit: Exit, edges: &[(Block, &[Value])]) {
        if let Some(block) = self.block.take() {
            self.body.end(block, exit, edges);
        }
    }

    /// Emits a loop that runs at least once, and goes on in a new block after it. From the values of one round, `step`
    /// gives the condition for another and the values for it, the last of which are returned.
    pub fn repeat(&mut self, initial: &[Value], step: impl FnOnce(&mut Self, &[Value]) -> (Value, Values)) -> Values {
        let (head, after) = (self.body.add_block(), self.body.add_block());
        let params: Values = initial.iter().map(|&value| self.body.add_param(head, self.body.ty(value))).collect();
        self.end(Exit::Jump, &[(head, initial)]);
        self.block = head.into();
        let (again, next) = step(self, &params);
        self.end(Exit::Branch(again), &[(head, &next), (after, &[])]);
        self.block = after.into();
        next
    }

    /// Emits code that runs only if a condition holds, and goes on in a new block after it.
    pub fn only_if(&mut self, condition: Value, code: impl FnOnce(&mut Self)) {
        self.replace_if(condition, &[], |out| {
            code(out);
            Values::new()
        });
    }

    /// The same for code that gives values; they are `otherwise` if it does not run.
    pub fn replace_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        code: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let (then, after) = (self.body.add_block(), self.body.add_block());
        self.end(Exit::Branch(condition), &[(then, &[]), (after, otherwise)]);
        self.block = then.into();
        let values = code(self);
        self.end(Exit::Jump, &[(after, &values)]);
        self.block = after.into();
        otherwise.iter().map(|&value| self.body.add_param(after, self.body.ty(value))).collect()
    }

    /// Puts the instructions that were created from `first` on into a block.
    pub fn place_since(&mut self, first: Value, block: Block) {
        for value in (first.as_u32()..self.body.insts.len() as u32).map(Value::from_u32) {
            if !matches!(self.body[value].op, Op::Const(_) | Op::Undef | Op::Param) {
                self.body.place(block, value);
            }
        }
    }

    /// Makes a placeholder stand for a value. A value that nothing refers to yet and that ends its block moves into the
    /// placeholder; any other is copied.
    pub fn fill_placeholder(&mut self, placeholder: Value, value: Value, is_unused: bool) {
        let (Some(block), body) = (self.block.expand(), &mut self.body) else { return };
        let data = &mut body.blocks[block];
        let list = if body.insts[value].op == Op::Param { &mut data.params } else { &mut data.insts };
        match list.as_mut_slice(&mut body.lists).last_mut() {
            Some(last) if is_unused && *last == value => {
                *last = placeholder;
                body.insts[placeholder] = body.insts[value];
                let moved = &mut body.insts[value];
                (moved.op, moved.args, moved.block) = (Op::Undef, ValueList::new(), None.into());
            }
            _ => {
                let (args, position) = (body.new_list(&[value]), body.position);
                let inst = &mut body[placeholder];
                (inst.op, inst.args, inst.position) = (Op::Bitcast, args, position);
                body.place(block, placeholder);
            }
        }
    }

    pub fn values(&self, parts: Parts) -> Values {
        match parts {
            Parts::One(value) => smallvec::smallvec![value],
            Parts::Many(list) => Values::from_slice(self.body.list(list)),
        }
    }

    /// One of the parts. The only part of a value answers to any index.
    #[inline]
    pub fn part(&self, parts: Parts, index: usize) -> Value {
        match parts {
            Parts::One(value) => value,
            Parts::Many(list) => self.body.list(list)[index],
        }
    }

    pub fn join(&mut self, values: &[Value]) -> Parts {
        if let [only] = *values {
            return Parts::One(only);
        }
        self.listed_parts += values.len();
        Parts::Many(self.body.new_list(values))
    }
}

impl Parser<'_> {
    /// Makes a value of a type, part by part.
    #[inline]
    pub fn each_leaf(&mut self, ty: Ty, mut make: impl FnMut(&mut Emitter, Leaf) -> Value) -> Result<Parts> {
        if let Ty::Plain(ty) = ty {
            return Ok(Parts::One(make(&mut self.out, Leaf { ty, offset: 0 })));
        }
        let values: Values = self.leaves(ty)?.into_iter().map(|leaf| make(&mut self.out, leaf)).collect();
        Ok(self.out.join(&values))
    }
}
