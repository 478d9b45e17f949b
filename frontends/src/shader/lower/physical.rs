//! Physical pointers: addresses in global memory that a shader computes for itself. As values they are `i64`s.

use wavelift_ir::{AddressSpace, Op, Type, Value};

use super::memory::{Address, Base};
use super::{Layout, Lowering, Lvalue};

const GLOBAL: Type = Type::ptr(AddressSpace::Global);

impl Lvalue {
    pub fn is_physical(self) -> bool {
        self.address.is_physical
    }
}

impl Lowering {
    /// What is at an `i64` address, which is a multiple of `align`.
    pub fn physical(&mut self, address: Value, layout: Layout, align: u32) -> Lvalue {
        let mut lvalue = Lvalue::new(layout, Base::Value(self.out.bitcast(address, GLOBAL)));
        lvalue.address.is_physical = true;
        self.aligned(lvalue, align)
    }

    pub fn physical_address(&mut self, lvalue: Lvalue) -> Value {
        let pointer = self.address_value(lvalue.address).0;
        self.out.bitcast(pointer, Type::I64)
    }

    /// The same memory, for an access that states its own alignment.
    pub fn aligned(&mut self, lvalue: Lvalue, align: u32) -> Lvalue {
        let (base, align_log2) =
            (Base::Value(self.address_value(lvalue.address).0), align.trailing_zeros().min(4) as u8);
        Lvalue { address: Address { base, offset: 0, align_log2, ..lvalue.address }, ..lvalue }
    }

    /// The memory a signed number of strides further on, which may be more than 4 GiB away.
    pub fn stepped(&mut self, lvalue: Lvalue, index: Value, stride: u32) -> Lvalue {
        let (pointer, align_log2) = self.address_value(lvalue.address);
        let index = self.out.resize(index, 64, true);
        let bytes = self.out.op_imm(Op::Mul, index, stride.into());
        let base = Base::Value(self.out.op(Op::PtrAdd, &[pointer, bytes]));
        let align_log2 = align_log2.min(stride.trailing_zeros() as u8);
        Lvalue { address: Address { base, offset: 0, align_log2, ..lvalue.address }, ..lvalue }
    }
}
