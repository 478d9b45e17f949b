//! Values that have members: vectors, matrices, arrays and structures.
//!
//! A matrix, a structure or a constant is a list of items, and costs no instructions. Any other array is in a slot,
//! because it may be long and indexed at run time.

use std::ops::Range;

use wavelift_ir::{Op, Type, Value};

use super::memory::{Base, Root};
use super::{Item, Layout, Lowering, Lvalue, Result};
use crate::emitter::Values;

#[derive(Clone, Copy)]
pub(super) struct Aggregate {
    layout: Layout,
    contents: Contents,
    /// A pointer to memory that holds it, and does not change while it is in scope.
    copy: Option<Item>,
}

#[derive(Clone, Copy)]
enum Contents {
    Zero,
    /// In [`Lowering::parts`], from `first` on.
    Listed {
        first: u32,
        is_constant: bool,
    },
    /// Only in [`Aggregate::copy`].
    InMemory,
}

impl Lowering {
    fn aggregate(&mut self, layout: Layout, contents: Contents, copy: Option<Item>) -> Item {
        self.aggregates.push(Aggregate { layout, contents, copy });
        Item::Aggregate(self.aggregates.len() as u32 - 1)
    }

    pub fn layout_of(&self, item: Item) -> Result<Layout> {
        match item {
            Item::Value(value) => Ok(Layout::of(self.out.body.ty(value))),
            Item::Aggregate(number) => Ok(self.aggregates[number as usize].layout),
            Item::Pointer(_) => self.unsupported("this operation is not supported on pointers"),
        }
    }

    /// Whether an item has a type, whatever its offsets and strides. Members are checked when they are used.
    pub fn fits(&self, item: Item, layout: Layout) -> bool {
        match item {
            Item::Value(value) => layout.ty() == Some(self.out.body.ty(value)),
            Item::Aggregate(number) => {
                let own = self.aggregates[number as usize].layout;
                std::mem::discriminant(&own) == std::mem::discriminant(&layout) && own.length() == layout.length()
            }
            Item::Pointer(_) => false,
        }
    }

    pub fn zero(&mut self, layout: Layout) -> Item {
        match layout.ty() {
            Some(ty) => Item::Value(self.at_entry(|this| this.out.constant(ty, 0))),
            None => self.aggregate(layout, Contents::Zero, None),
        }
    }

    /// The value in some memory that no longer changes. An aggregate's members are loaded when they are used.
    pub fn value_in(&mut self, lvalue: Lvalue) -> Result<Item> {
        if lvalue.layout.ty().is_some() {
            return self.load(lvalue);
        }
        let copy = self.pointer(lvalue);
        Ok(self.aggregate(lvalue.layout, Contents::InMemory, Some(copy)))
    }

    pub fn is_constant(&self, item: Item) -> bool {
        let is_number = |&value: &Value| matches!(self.out.body[value].op, Op::Const(_) | Op::Undef);
        match item {
            Item::Value(value) if let (Op::Vector, lanes) = self.out.body.view(value) => lanes.iter().all(is_number),
            Item::Value(value) => is_number(&value),
            Item::Aggregate(number) => matches!(
                self.aggregates[number as usize].contents,
                Contents::Zero | Contents::Listed { is_constant: true, .. }
            ),
            Item::Pointer(_) => false,
        }
    }

    /// Makes a value of its members. One that is made of constants may be used anywhere in the function.
    pub fn compose(&mut self, layout: Layout, members: &[Item]) -> Result<Item> {
        let is_constant = members.iter().all(|&member| self.is_constant(member));
        if let Some(ty) = layout.ty() {
            let compose = |this: &mut Self| this.compose_vector(ty, members);
            return if is_constant { self.at_entry(compose) } else { compose(self) };
        }
        let fits = |(index, &item)| self.member_of(layout, index).is_ok_and(|member| self.fits(item, member.layout));
        if layout.length() != Some(members.len() as u32) || !(0..).zip(members).all(fits) {
            return self.invalid("these values are not the members of this type");
        }
        self.add_work(members.len())?;
        let first = self.parts.len() as u32;
        self.parts.extend_from_slice(members);
        if is_constant || !matches!(layout, Layout::Array { .. }) {
            return Ok(self.aggregate(layout, Contents::Listed { first, is_constant }, None));
        }
        let lvalue = self.local(layout)?;
        for (index, &item) in (0..).zip(members) {
            let member = self.member(lvalue, index)?;
            self.store(member, item)?;
        }
        self.value_in(lvalue)
    }

    /// A vector may be made of shorter ones.
    fn compose_vector(&mut self, ty: Type, members: &[Item]) -> Result<Item> {
        let mut lanes = Values::new();
        for &member in members {
            let value = self.value(member)?;
            lanes.extend(self.split(value));
        }
        if lanes.len() != ty.lanes.into() || lanes.iter().any(|&lane| self.out.body.ty(lane) != ty.lane()) {
            return self.invalid(format!("these values are not the lanes of a {ty}"));
        }
        Ok(Item::Value(self.out.vector(&lanes)))
    }

    pub fn split(&mut self, vector: Value) -> Values {
        (0..self.out.body.ty(vector).lanes.into()).map(|lane| self.out.extract(vector, lane)).collect()
    }

    /// The lane at an `i32` index, or the last one if that is out of bounds.
    pub fn lane(&mut self, vector: Value, index: Value) -> Result<Value> {
        let index = self.lane_index(vector, index)?;
        Ok(self.out.typed(Op::Extract, self.out.body.ty(vector).lane(), &[vector, index]))
    }

    /// A vector in which the lane that [`Lowering::lane`] picks is replaced.
    pub fn with_lane(&mut self, vector: Value, index: Value, new: Value) -> Result<Value> {
        let index = self.lane_index(vector, index)?;
        Ok(self.out.op(Op::Insert, &[vector, new, index]))
    }

    fn lane_index(&mut self, vector: Value, index: Value) -> Result<Value> {
        match u64::from(self.out.body.ty(vector).lanes - 1) {
            0 => self.invalid("a scalar has no lanes"),
            last if self.out.body.as_const(index).is_some_and(|lane| lane <= last) => Ok(index),
            last => Ok(self.out.op_imm(Op::UMin, index, last)),
        }
    }

    pub fn part(&mut self, whole: Item, index: u32) -> Result<Item> {
        let member = self.member_of(self.layout_of(whole)?, index)?;
        let Item::Aggregate(number) = whole else {
            return self.value(whole).map(|vector| Item::Value(self.out.extract(vector, index)));
        };
        match self.aggregates[number as usize].contents {
            Contents::Zero => Ok(self.zero(member.layout)),
            Contents::Listed { first, .. } => Ok(self.parts[(first + index) as usize]),
            Contents::InMemory => {
                let lvalue = self.in_memory(number).and_then(|lvalue| self.member(lvalue, index))?;
                self.value_in(lvalue)
            }
        }
    }

    /// The member at an `i32` index, which is within bounds.
    pub fn indexed_part(&mut self, whole: Item, index: Value) -> Result<Item> {
        let Item::Aggregate(number) = whole else {
            return self.value(whole).and_then(|vector| self.lane(vector, index)).map(Item::Value);
        };
        if let Contents::Zero = self.aggregates[number as usize].contents {
            return self.part(whole, 0);
        }
        let lvalue = self.in_memory(number).and_then(|lvalue| self.element(lvalue, index))?;
        self.value_in(lvalue)
    }

    /// A copy in which one member is replaced.
    pub fn with_part(&mut self, whole: Item, index: u32, new: Item) -> Result<Item> {
        let layout = self.layout_of(whole)?;
        self.member_of(layout, index)?;
        if let Item::Value(vector) = whole {
            let (index, new) = (self.out.constant(Type::I32, index.into()), self.value(new)?);
            return self.with_lane(vector, index, new).map(Item::Value);
        }
        if let Layout::Array { .. } = layout {
            let copy = self.local_copy(whole)?;
            self.member(copy, index).and_then(|member| self.store(member, new))?;
            return self.value_in(copy);
        }
        let mut members = self.parts_of(whole, 0..layout.length().unwrap_or(0))?;
        members[index as usize] = new;
        self.compose(layout, &members)
    }

    /// One of two values of one type. Only between vectors can each lane have its own condition.
    pub fn select(&mut self, condition: Value, layout: Layout, [a, b]: [Item; 2]) -> Result<Item> {
        if let (Item::Value(a), Item::Value(b)) = (a, b) {
            return Ok(Item::Value(self.out.select(condition, a, b)));
        }
        let is_valid = self.out.body.ty(condition) == Type::I1 && self.fits(a, layout) && self.fits(b, layout);
        let Some(length) = layout.length().filter(|_| is_valid) else {
            return self.invalid("this selection needs one boolean, and two values of its own type");
        };
        if layout.is_long_array() {
            let (chosen, first) = (self.local(layout)?, self.out.constant(Type::I32, 0));
            self.counted_loop(first, length, 1, |this, index| {
                let (parts, lvalue) =
                    ([this.indexed_part(a, index)?, this.indexed_part(b, index)?], this.element(chosen, index)?);
                this.select(condition, lvalue.layout, parts).and_then(|part| this.store(lvalue, part))
            })?;
            return self.value_in(chosen);
        }
        let select = |index| {
            let (parts, member) = ([self.part(a, index)?, self.part(b, index)?], self.member_of(layout, index)?);
            self.nested(|this| this.select(condition, member.layout, parts))
        };
        let members = (0..length).map(select).collect::<Result<Vec<_>>>()?;
        self.compose(layout, &members)
    }

    pub(super) fn parts_of(&mut self, whole: Item, indices: Range<u32>) -> Result<Vec<Item>> {
        indices.map(|index| self.part(whole, index)).collect()
    }

    /// Constant data that stands for a variable which only ever holds one array of constants.
    pub fn table(&mut self, item: Item, layout: Layout) -> Result<Lvalue> {
        match item {
            Item::Aggregate(number) if self.is_constant(item) && self.fits(item, layout) => self.in_memory(number),
            _ => self.invalid("this variable's value is not a constant of its type"),
        }
    }

    pub(super) fn in_memory(&mut self, number: u32) -> Result<Lvalue> {
        let (Aggregate { layout, copy, .. }, item) = (self.aggregates[number as usize], Item::Aggregate(number));
        if let Some(copy) = copy {
            return self.lvalue(copy);
        }
        if !self.is_constant(item) {
            // This copy is not kept, since it need not dominate the next use.
            return self.local_copy(item);
        }
        let mut bytes = vec![0; self.checked_size(layout)? as usize];
        self.add_work(bytes.len() / 64)?;
        self.write_constant(item, layout, &mut bytes)?;
        let global =
            self.tables.get(&bytes).copied().map_or_else(|| self.add_data(None, layout, Some(bytes.clone())), Ok)?;
        self.tables.insert(bytes, global);
        let lvalue = Lvalue::new(layout, Base::Root(Root::Data(global)));
        self.aggregates[number as usize].copy = Some(self.pointer(lvalue));
        Ok(lvalue)
    }

    /// Writes a constant at the start of some bytes, which are zero.
    fn write_constant(&mut self, item: Item, layout: Layout, bytes: &mut [u8]) -> Result<()> {
        match item {
            _ if !self.fits(item, layout) => return self.invalid("this constant does not have its member's type"),
            Item::Value(value) if let Some(bits) = self.out.body.as_const(value) => {
                let own = bits.to_le_bytes().into_iter().take(layout.size() as usize);
                bytes.iter_mut().zip(own).for_each(|(byte, own)| *byte = own);
            }
            Item::Aggregate(number) if let Contents::Zero = self.aggregates[number as usize].contents => {}
            _ => {
                for index in 0..layout.length().unwrap_or(0) {
                    let (part, member) = (self.part(item, index)?, self.member_of(layout, index)?);
                    let bytes = bytes.get_mut(member.offset as usize..).unwrap_or_default();
                    self.nested(|this| this.write_constant(part, member.layout, bytes))?;
                }
            }
        }
        Ok(())
    }
}
