//! Values that are made of several parts, and values that are used before their definition.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_ir::{Args, Block, Body, Inst, Op, Value, ValueList};

use super::Lowering;
use crate::emitter::{Emitter, Values};
use crate::llvm::types::{CHUNK, Leaf, Leaves, Ty};
use crate::llvm::{MAX_PARTS, Result, over_limit};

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

impl Emitter {
    pub fn size(&self) -> usize {
        self.body.insts.len() + self.listed_parts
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

    /// A lane of any vector, or a scalar itself.
    pub fn element(&mut self, vector: Operand, lane: u32) -> Operand {
        match vector.ty.elements() {
            Some((ty @ Ty::Wide(bits), 2..)) => {
                let (length, values) = (usize::from(bits / 64), self.values(vector.parts));
                Operand { ty, parts: self.join(&values[lane as usize * length..][..length]) }
            }
            Some((ty @ Ty::Pointer(_), 2..)) => {
                Operand { ty, parts: Parts::One(self.part(vector.parts, lane as usize)) }
            }
            Some((ty, 2..)) => Operand { ty, parts: Parts::One(self.lane(vector.parts, lane)) },
            _ => vector,
        }
    }

    /// A vector of lanes of any type.
    pub fn join_elements(&mut self, lane_ty: Ty, lanes: &[Parts]) -> Parts {
        let mut values = SmallVec::<[Value; 16]>::new();
        for &lane in lanes {
            match lane {
                Parts::One(value) => values.push(value),
                Parts::Many(list) => values.extend_from_slice(self.body.list(list)),
            }
        }
        if let Ty::Single(_) = lane_ty { self.join_lanes(&values) } else { self.join(&values) }
    }

    /// Puts the instructions that were created from `first` to before `end` into a block.
    pub fn place_between(&mut self, first: Value, end: Value, block: Block) {
        let Body { insts, blocks, lists, .. } = &mut self.body;
        let created = (first.as_u32()..).zip(&mut insts.values_mut().into_slice()[first.index()..end.index()]);
        let placed = created.filter(|(_, inst)| !matches!(inst.op, Op::Const(_) | Op::Undef | Op::Param));
        let place = |(number, inst): (u32, &mut Inst)| {
            inst.block = block.into();
            Value::from_u32(number)
        };
        blocks[block].insts.extend(placed.map(place), lists);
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
                (moved.op, moved.args, moved.block) = (Op::Undef, Args::NONE, None.into());
            }
            _ => {
                let (args, position) = (Args::new(&[value], &mut body.lists), body.position);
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

impl Lowering<'_> {
    pub fn check_parts(&self, ty: Ty) -> Result<()> {
        if self.types.layout(ty).parts > MAX_PARTS {
            over_limit!(
                self.out.body.position,
                "a value may have at most {MAX_PARTS} members; keep this one in memory"
            );
        }
        Ok(())
    }

    /// The parts of a value of a type.
    pub fn leaves(&self, ty: Ty) -> Result<Leaves> {
        self.check_parts(ty)?;
        let mut leaves = Leaves::new();
        self.types.push_leaves(ty, 0, &mut leaves);
        Ok(leaves)
    }

    /// Makes a value of a type, part by part.
    pub fn each_leaf(&mut self, ty: Ty, mut make: impl FnMut(&mut Emitter, Leaf) -> Value) -> Result<Parts> {
        if let Ty::Single(ty) = ty {
            return Ok(Parts::One(make(&mut self.out, Leaf { ty, offset: 0 })));
        }
        let values: Values = self.leaves(ty)?.into_iter().map(|leaf| make(&mut self.out, leaf)).collect();
        Ok(self.out.join(&values))
    }
}
