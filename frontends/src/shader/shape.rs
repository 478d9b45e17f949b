//! naga's types, as far as their layout goes.

use naga::{ArraySize, Handle, ScalarKind, StructMember, TypeInner};
use wavelift_ir::Type;

use super::{Expression, Result, Translator};

/// A scalar or a vector.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub scalar: naga::Scalar,
    pub count: u8,
}

impl Lanes {
    pub fn ty(self) -> Type {
        if self.scalar.kind == ScalarKind::Bool { Type::I1.by(self.count) } else { self.stored_ty() }
    }

    /// In memory, each boolean has bytes of its own.
    pub fn stored_ty(self) -> Type {
        match (self.scalar.kind, self.scalar.width) {
            (ScalarKind::Float, 2) => Type::F16,
            (ScalarKind::Float, 4) => Type::F32,
            (ScalarKind::Float, _) => Type::F64,
            (_, width) => Type::int(8 * width),
        }
        .by(self.count)
    }

    pub fn is_signed(self) -> bool {
        self.scalar.kind == ScalarKind::Sint
    }

    /// The distance between such columns of a matrix.
    fn stride(self) -> u32 {
        u32::from(self.count.next_power_of_two() * self.scalar.width)
    }
}

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Lanes(Lanes),
    Atomic(Lanes),
    Matrix {
        column: Lanes,
        count: u8,
    },
    /// One with no length ends a buffer.
    Array {
        element: Handle<naga::Type>,
        length: Option<u32>,
        stride: u32,
    },
    Struct {
        members: &'a [StructMember],
        size: u32,
    },
}

impl Shape<'_> {
    pub fn size(self) -> u32 {
        match self {
            Shape::Lanes(lanes) | Shape::Atomic(lanes) => lanes.stored_ty().bytes(),
            Shape::Matrix { column, count } => column.stride() * u32::from(count),
            Shape::Array { length, stride, .. } => stride.saturating_mul(length.unwrap_or(1)),
            Shape::Struct { size, .. } => size,
        }
    }

    /// How many members it has, if that is fixed.
    pub fn length(self) -> Option<u32> {
        match self {
            Shape::Lanes(Lanes { count, .. }) | Shape::Matrix { count, .. } => Some(count.into()),
            Shape::Atomic(_) => Some(1),
            Shape::Array { length, .. } => length,
            Shape::Struct { members, .. } => Some(members.len() as u32),
        }
    }

    /// The distance between the members of anything but a structure.
    pub fn stride(self) -> u32 {
        match self {
            Shape::Lanes(lanes) | Shape::Atomic(lanes) => lanes.scalar.width.into(),
            Shape::Matrix { column, .. } => column.stride(),
            Shape::Array { stride, .. } => stride,
            Shape::Struct { .. } => 0,
        }
    }

    pub fn offset(self, index: u32) -> u32 {
        match self {
            Shape::Struct { members, .. } => members[index as usize].offset,
            _ => self.stride().saturating_mul(index),
        }
    }
}

impl<'a> Translator<'a> {
    /// The shape of a type, or of what it points to.
    pub fn shape(&self, ty: &'a TypeInner) -> Result<Shape<'a>> {
        Ok(match *ty {
            TypeInner::Scalar(scalar) | TypeInner::ValuePointer { size: None, scalar, .. } => {
                Shape::Lanes(Lanes { scalar, count: 1 })
            }
            TypeInner::Vector { size, scalar } | TypeInner::ValuePointer { size: Some(size), scalar, .. } => {
                Shape::Lanes(Lanes { scalar, count: size.into() })
            }
            TypeInner::Atomic(scalar) => Shape::Atomic(Lanes { scalar, count: 1 }),
            TypeInner::Matrix { columns, rows, scalar } => {
                Shape::Matrix { column: Lanes { scalar, count: rows.into() }, count: columns.into() }
            }
            TypeInner::Array { base, size: ArraySize::Constant(length), stride } => {
                Shape::Array { element: base, length: Some(length.get()), stride }
            }
            TypeInner::Array { base, size: ArraySize::Dynamic, stride } => {
                Shape::Array { element: base, length: None, stride }
            }
            TypeInner::Array { base, size, stride } => match size.resolve(self.shader.to_ctx()) {
                Ok(naga::proc::IndexableLength::Known(length)) => {
                    Shape::Array { element: base, length: Some(length), stride }
                }
                _ => return self.fail("the length of this array is not a positive constant"),
            },
            TypeInner::Struct { ref members, span } => Shape::Struct { members, size: span },
            TypeInner::Pointer { base, .. } => return self.named_shape(base),
            TypeInner::Image { .. } | TypeInner::Sampler { .. } => {
                return self.fail("textures and samplers are not supported");
            }
            TypeInner::BindingArray { .. } => return self.fail("arrays of bindings are not supported"),
            TypeInner::CooperativeMatrix { .. } => return self.fail("cooperative matrices are not supported"),
            _ => return self.fail("ray tracing is not supported"),
        })
    }

    pub fn named_shape(&self, ty: Handle<naga::Type>) -> Result<Shape<'a>> {
        self.shape(&self.shader.types[ty].inner)
    }

    pub fn type_of(&self, expression: Expression) -> &'a TypeInner {
        self.frame.info[expression].ty.inner_with(&self.shader.types)
    }

    pub fn shape_of(&self, expression: Expression) -> Result<Shape<'a>> {
        self.shape(self.type_of(expression))
    }

    /// The lanes of a scalar or a vector, or of a column of a matrix.
    pub fn lanes_of(&self, expression: Expression) -> Result<Lanes> {
        match self.shape_of(expression)? {
            Shape::Lanes(lanes) | Shape::Atomic(lanes) | Shape::Matrix { column: lanes, .. } => Ok(lanes),
            _ => self.fail("this operation is not supported on arrays or structures"),
        }
    }

    pub fn member_shape(&self, shape: Shape<'a>, index: u32) -> Result<Shape<'a>> {
        match shape {
            Shape::Lanes(lanes) | Shape::Atomic(lanes) => Ok(Shape::Lanes(Lanes { count: 1, ..lanes })),
            Shape::Matrix { column, .. } => Ok(Shape::Lanes(column)),
            Shape::Array { element, .. } => self.named_shape(element),
            Shape::Struct { members, .. } => self.named_shape(members[index as usize].ty),
        }
    }

    /// Whether a type ends in an array whose length only the buffer's size tells.
    pub fn is_open_ended(&self, ty: Handle<naga::Type>) -> bool {
        self.shader.types[ty].inner.is_dynamically_sized(&self.shader.types)
    }
}
