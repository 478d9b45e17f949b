//! Addresses, loads, stores and constant data.

use naga::{Handle, Literal};
use smallvec::smallvec;
use wavelift_ir::{
    Access, AddressSpace, Flags, Global, GlobalData, Hints, IntCond, Op, Ordering, Scalar, Scope, SlotData, Type, Value,
};

use super::shape::{Lanes, Shape};
use super::{Expression, Item, MAX_BYTES, Result, Translator};

/// The alignment of every buffer, variable and constant.
pub const ALIGN: u32 = 16;
/// The largest array, in bytes, that is copied without a loop.
const MAX_UNROLLED: u32 = 256;

#[derive(Clone, Copy)]
pub struct Place {
    pub address: Value,
    pub access: Access,
    /// The size of the buffer that the place ends, and its offset there.
    pub buffer: Option<(Value, u32)>,
}

impl Place {
    pub fn new(address: Value) -> Place {
        Place { address, access: Access::aligned(ALIGN), buffer: None }
    }

    /// The place at an address that is a multiple of `step` further on.
    fn moved(self, address: Value, step: u32) -> Place {
        let align_log2 = self.access.align_log2.min(step.trailing_zeros() as u8);
        Place { address, access: Access { align_log2, ..self.access }, ..self }
    }
}

pub fn literal_bits(literal: Literal) -> u64 {
    match literal {
        Literal::F16(value) => value.to_bits().into(),
        Literal::F32(value) => value.to_bits().into(),
        Literal::F64(value) | Literal::AbstractFloat(value) => value.to_bits(),
        Literal::U16(value) => value.into(),
        Literal::I16(value) => value as u64,
        Literal::U32(value) => value.into(),
        Literal::I32(value) => value as u64,
        Literal::U64(value) => value,
        Literal::I64(value) | Literal::AbstractInt(value) => value as u64,
        Literal::Bool(value) => value.into(),
    }
}

impl<'a> Translator<'a> {
    fn checked_size(&self, shape: Shape) -> Result<u32> {
        if shape.size() > MAX_BYTES {
            return self.fail(format!("this value is larger than the limit of {MAX_BYTES} bytes"));
        }
        Ok(shape.size())
    }

    pub fn slot(&mut self, shape: Shape) -> Result<Place> {
        let size = self.checked_size(shape)?;
        let slot = self.out.body.slots.push(SlotData { size, align: ALIGN });
        Ok(Place::new(self.out.typed(Op::SlotAddr(slot), Type::ptr(AddressSpace::Private), &[])))
    }

    /// Adds a variable in local memory or, with `bytes`, constant data. Its size is rounded up to whole dwords.
    pub fn add_data(&mut self, name: Option<&str>, shape: Shape, bytes: Option<Vec<u8>>) -> Result<Global> {
        let data = GlobalData {
            name: format!("{}.{}", name.unwrap_or("data"), self.module.globals.len()),
            space: if bytes.is_some() { AddressSpace::Constant } else { AddressSpace::Local },
            size: self.checked_size(shape)?.next_multiple_of(4),
            align: ALIGN,
            bytes: bytes.unwrap_or_default(),
            pointers: Vec::new(),
            exported: false,
            position: self.out.body.position,
        };
        Ok(self.module.globals.push(data))
    }

    pub fn data_place(&mut self, global: Global) -> Place {
        Place::new(self.out.typed(Op::GlobalAddr(global), Type::ptr(self.module.globals[global].space), &[]))
    }

    pub fn member(&mut self, place: Place, shape: Shape, index: u32) -> Place {
        let offset = shape.offset(index);
        let address = self.out.offset(place.address, offset.into(), Flags::NUW | Flags::NSW);
        Place {
            buffer: place.buffer.map(|(size, at)| (size, at.saturating_add(offset))),
            ..place.moved(address, offset)
        }
    }

    /// The member at an `i32` index, which is within bounds.
    pub fn element(&mut self, place: Place, stride: u32, index: Value) -> Place {
        // No buffer has 4 GiB, so the offset fits 32 bits, which is what the hardware adds best.
        let stride_value = self.out.constant(Type::I32, stride.into());
        let offset = self.out.flagged(Op::Mul, Type::I32, Flags::NUW, &[index, stride_value]);
        let pointer = self.out.body.ty(place.address);
        let offset = self.out.resize(offset, pointer.bits(), false);
        place.moved(self.out.flagged(Op::PtrAdd, pointer, Flags::NUW | Flags::NSW, &[place.address, offset]), stride)
    }

    /// How many elements the array at the end of a buffer has.
    pub fn open_length(&mut self, place: Place, shape: Shape) -> Result<Value> {
        let Some((size, offset)) = place.buffer else { return self.fail("an array with no length must end a buffer") };
        let bytes = if offset == 0 { size } else { self.out.op_imm(Op::USubSat, size, offset.into()) };
        Ok(self.out.op_imm(Op::UDiv, bytes, shape.stride().into()))
    }

    pub fn atomic_access(&self, place: Place) -> Access {
        let is_local = self.out.body.ty(place.address).space() == Some(AddressSpace::Local);
        let scope = if is_local { Scope::WorkGroup } else { Scope::Device };
        Access { ordering: Ordering::Relaxed, scope, hints: Hints::empty(), ..place.access }
    }

    pub fn load_lanes(&mut self, place: Place, lanes: Lanes) -> Value {
        let value = self.out.typed(Op::Load(place.access), lanes.stored_ty(), &[place.address]);
        if lanes.ty().scalar == Scalar::Int(1) { self.out.resize(value, 1, false) } else { value }
    }

    pub fn store_lanes(&mut self, place: Place, lanes: Lanes, mut value: Value) {
        if lanes.ty().scalar == Scalar::Int(1) {
            value = self.out.resize(value, lanes.stored_ty().lane_bits(), false);
        }
        self.out.typed(Op::Store(place.access), Type::VOID, &[place.address, value]);
    }

    pub fn load(&mut self, place: Place, shape: Shape<'a>) -> Result<Item> {
        Ok(match shape {
            Shape::Lanes(lanes) => Item::Value(self.load_lanes(place, lanes)),
            Shape::Atomic(lanes) => {
                Item::Value(self.load_lanes(Place { access: self.atomic_access(place), ..place }, lanes))
            }
            _ => {
                let copy = self.slot(shape)?;
                self.store(copy, shape, Some(Item::Place(place)))?;
                Item::Place(copy)
            }
        })
    }

    /// Stores a value, or else zeros. Padding stays as it is.
    pub fn store(&mut self, place: Place, shape: Shape<'a>, item: Option<Item>) -> Result<()> {
        let source = match (shape, item) {
            (Shape::Atomic(lanes), _) => {
                return self.store(Place { access: self.atomic_access(place), ..place }, Shape::Lanes(lanes), item);
            }
            (Shape::Lanes(lanes), _) => {
                let value = match item {
                    Some(Item::Value(value)) => value,
                    Some(Item::Place(source)) => self.load_lanes(source, lanes),
                    None => self.out.constant(lanes.ty(), 0),
                };
                self.store_lanes(place, lanes, value);
                return Ok(());
            }
            (_, Some(item)) => Some(self.as_place(item)?),
            (_, None) => None,
        };
        let Some(length) = shape.length() else { return self.fail("an array with no length cannot be copied") };
        if let Shape::Array { stride, .. } = shape
            && shape.size() > MAX_UNROLLED
        {
            let (first, element) = (self.out.constant(Type::I32, 0), self.member_shape(shape, 0)?);
            return self.count_up(first, length, 1, |this, index| {
                let source = source.map(|source| Item::Place(this.element(source, stride, index)));
                let place = this.element(place, stride, index);
                this.store(place, element, source)
            });
        }
        (0..length).try_for_each(|index| {
            let source = source.map(|source| Item::Place(self.member(source, shape, index)));
            let (place, member) = (self.member(place, shape, index), self.member_shape(shape, index)?);
            self.nested(|this| this.store(place, member, source))
        })
    }

    /// Emits a loop over the numbers below `end`, of which `first` is one.
    pub fn count_up(
        &mut self,
        first: Value,
        end: u32,
        step: u32,
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let head = self.out.start_loop(&[first]);
        let index = self.out.body.params(head)[0];
        self.nested(|this| body(this, index))?;
        let next = self.out.op_imm(Op::Add, index, step.into());
        let again = self.out.compare_imm(IntCond::ULt, next, end.into());
        self.out.end_loop(head, again, &[next]);
        Ok(())
    }

    /// A constant of the module: a scalar or a vector as itself, and any other as constant data.
    pub fn constant(&mut self, handle: Handle<naga::Constant>) -> Result<Item> {
        let constant = &self.shader.constants[handle];
        if let Some(global) = self.constants[handle.index()] {
            return Ok(Item::Place(self.data_place(global)));
        }
        let (item, global) = self.global_expression(constant.init, constant.name.as_deref())?;
        self.constants[handle.index()] = global;
        Ok(item)
    }

    pub fn global_expression(&mut self, expression: Expression, name: Option<&str>) -> Result<(Item, Option<Global>)> {
        if let naga::Expression::Literal(literal) = self.shader.global_expressions[expression] {
            return Ok((Item::Value(self.literal(literal)), None));
        }
        let shape = self.global_shape(expression)?;
        let mut bytes = vec![0; self.checked_size(shape)? as usize];
        self.work += bytes.len() / 64;
        self.write_constant(expression, &mut bytes)?;
        let Shape::Lanes(lanes) = shape else {
            let global = self.add_data(name, shape, Some(bytes))?;
            return Ok((Item::Place(self.data_place(global)), Some(global)));
        };
        let mut values: crate::emitter::Values = smallvec![];
        for lane in bytes.chunks(lanes.scalar.width.into()) {
            let bits = lane.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            values.push(self.out.constant(lanes.ty().lane(), bits));
        }
        Ok((Item::Value(self.out.vector(&values)), None))
    }

    pub fn literal(&mut self, literal: Literal) -> Value {
        self.out.body.constant(Lanes { scalar: literal.scalar(), count: 1 }.ty(), literal_bits(literal))
    }

    fn global_shape(&self, expression: Expression) -> Result<Shape<'a>> {
        self.shape(self.info[expression].inner_with(&self.shader.types))
    }

    /// Writes a constant at the start of some bytes, which are zero.
    fn write_constant(&mut self, expression: Expression, bytes: &mut [u8]) -> Result<()> {
        let shape = self.global_shape(expression)?;
        let write = |this: &mut Self, part, offset: u32, bytes: &mut [u8]| {
            this.nested(|this| this.write_constant(part, bytes.get_mut(offset as usize..).unwrap_or_default()))
        };
        match self.shader.global_expressions[expression] {
            naga::Expression::ZeroValue(_) => {}
            naga::Expression::Literal(literal) => {
                let own = literal_bits(literal).to_le_bytes().into_iter().take(literal.width().into());
                bytes.iter_mut().zip(own).for_each(|(byte, own)| *byte = own);
            }
            naga::Expression::Constant(constant) => write(self, self.shader.constants[constant].init, 0, bytes)?,
            naga::Expression::Splat { size, value } => {
                (0..size.into()).try_for_each(|lane| write(self, value, shape.offset(lane), bytes))?;
            }
            naga::Expression::Compose { ref components, .. } => {
                let mut index = 0;
                for &component in components {
                    write(self, component, shape.offset(index), bytes)?;
                    // A vector may be made of shorter ones.
                    index += match (shape, self.global_shape(component)?) {
                        (Shape::Lanes(_), Shape::Lanes(part)) => part.count.into(),
                        _ => 1,
                    };
                }
            }
            _ => return self.fail("this constant expression is not supported"),
        }
        Ok(())
    }
}
