//! Pointers of the storage class `PhysicalStorageBuffer`.
//!
//! One is an `i64`, in memory and as an operand. Only an access chain gives an [`Lvalue`], since that also has the
//! layout which a structure gives to its matrices.

use spirv::{Decoration, Op as Spv, StorageClass};
use wavelift_ir::{Type, Value};

use super::{Declaration, Decoder, Id, Result};
use crate::shader::lower::{Item, Lvalue};

pub const PHYSICAL: u32 = StorageClass::PhysicalStorageBuffer as u32;
/// Loads and stores state their own alignment. An atomic is aligned to its size, which is at most this.
const ATOMIC_ALIGN: u32 = 8;

impl<'a> Decoder<'a> {
    /// The type of a physical pointer, and the type that it points to.
    fn pointer_types(&self, id: u32) -> Result<[u32; 2]> {
        let ty = match self.declaration(id) {
            Declaration::Global(_) => self.declaring(id)?.operands[0],
            _ => self.t.ids[Id(id)].ty,
        };
        match self.type_instruction(ty).map(|it| (it.op, it.operands))? {
            (Spv::TypePointer, &[_, PHYSICAL, pointee]) => Ok([ty, pointee]),
            _ => self.is_not(id, "a pointer"),
        }
    }

    pub fn pointed_to(&mut self, id: u32, address: Value) -> Result<Lvalue> {
        let data = *self.data(self.pointer_types(id)?[1])?;
        let lvalue = self.low.physical(address, data.layout, ATOMIC_ALIGN);
        let is_volatile = data.qualifiers.is_volatile || self.t.ids[Id(id)].decorations.is_volatile;
        Ok(if is_volatile { lvalue.volatile() } else { lvalue })
    }

    #[cold]
    pub fn address(&mut self, id: u32, lvalue: Lvalue) -> Result<Item> {
        if self.layout(self.pointer_types(id)?[1])? != lvalue.layout {
            return self.low.unsupported("a physical pointer into a matrix with unusual strides cannot be copied");
        }
        Ok(Item::Value(self.low.physical_address(lvalue)))
    }

    /// The member of a vector, a matrix or an array at a signed index of any width.
    pub fn physical_element(&mut self, lvalue: Lvalue, index: u32, stride: u32) -> Result<Lvalue> {
        let (first, index) = (self.low.member(lvalue, 0)?, self.integer(index)?);
        Ok(self.low.stepped(first, index, stride))
    }

    /// `OpPtrAccessChain`, whose first index steps over whole objects.
    pub fn pointer_access_chain(&mut self, operands: &'a [u32]) -> Result<Item> {
        let ([base, element], indices) = self.leading(operands)?;
        let (lvalue, element) = (self.lvalue(base)?, self.integer(element)?);
        if !lvalue.is_physical() {
            return self.low.unsupported("pointers that vary are not supported");
        }
        let stride =
            self.annotations(self.pointer_types(base)?[0]).find_map(|note| note.number_of(Decoration::ArrayStride));
        let Some(stride) = stride else { return self.low.invalid("the type of this pointer needs an ArrayStride") };
        let lvalue = self.low.stepped(lvalue, element, stride);
        self.follow_indices(lvalue, indices)
    }

    /// Whether an item is the result of an access chain that has a physical pointer's type.
    pub fn is_physical(&self, item: Item, ty: Option<Type>) -> bool {
        ty == Some(Type::I64)
            && matches!(item, Item::Pointer(_))
            && self.low.lvalue(item).is_ok_and(Lvalue::is_physical)
    }
}
