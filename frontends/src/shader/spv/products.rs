//! Cooperative matrices and integer dot products.

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, Op as Spv};
use wavelift_ir::{Op, Type, Value};

use super::{Declaration, Decoder, Id, Result};
use crate::shader::lower::{Item, Role, SIDE, Signs, Tile};

impl<'a> Decoder<'a> {
    /// Declares the role of a matrix type. Gives the type of an invocation's share, or why the type cannot be used.
    pub fn matrix_type(&mut self, id: u32, operands: &[u32]) -> Result<Result<Type, &'static str>> {
        let [element, scope, rows, columns, role] = self.exactly(operands)?;
        let role = match self.literal(role)?.try_into().ok().and_then(CooperativeMatrixUse::from_u32) {
            Some(CooperativeMatrixUse::MatrixAKHR) => Role::Left,
            Some(CooperativeMatrixUse::MatrixBKHR) => Role::Right,
            Some(CooperativeMatrixUse::MatrixAccumulatorKHR) => Role::Sum,
            None => return self.is_not(role, "the use of a matrix"),
        };
        let ty = match self.type_data(element)? {
            &super::TypeData::Unsupported(why) => return Ok(Err(why)),
            _ => self.ty(element)?,
        };
        if ty.is_vector() || ty == Type::I1 {
            return self.is_not(element, "the type of a number");
        } else if self.literal(scope)? != spirv::Scope::Subgroup as u64 {
            return Ok(Err("cooperative matrices are supported only with the scope Subgroup"));
        }
        let share = self.low.share_type(ty, role);
        if share.is_ok() && [self.literal(rows)?, self.literal(columns)?] != [SIDE.into(); 2] {
            return Ok(Err("a cooperative matrix must be 16 by 16; set the constants that give its size"));
        }
        self.entry_mut(id)?.role = share.is_ok().then_some(role);
        Ok(share)
    }

    /// The role of a type or of a value, if it is a cooperative matrix.
    pub fn role(&self, id: u32) -> Option<Role> {
        match self.declaration(id) {
            Declaration::Global(at) => self.t.ids[Id(self.words[at as usize + 1])].role,
            _ => self.t.ids[Id(id)].role,
        }
    }

    fn matrix(&mut self, id: u32) -> Result<(Value, Role)> {
        let share = self.value(id)?;
        self.role(id).map_or_else(|| self.is_not(id, "a cooperative matrix"), |role| Ok((share, role)))
    }

    /// The type of an invocation's share, and the role.
    fn share(&self, ty: u32) -> Result<(Type, Role)> {
        match (self.ty(ty)?, self.declaration(ty), self.role(ty)) {
            (share, Declaration::Type(_), Some(role)) => Ok((share, role)),
            _ => self.is_not(ty, "the type of a cooperative matrix"),
        }
    }

    /// A value of a type, from its members. A cooperative matrix has one, for all its elements.
    pub fn compose(&mut self, ty: u32, members: &[Item]) -> Result<Item> {
        match (self.layout(ty)?, members) {
            (layout, &[element]) if self.role(ty).is_some() => {
                self.low.compose(layout, &[element; SIDE as usize][..self.ty(ty)?.lanes.into()])
            }
            (layout, _) => self.low.compose(layout, members),
        }
    }

    pub fn cooperative(&mut self, op: Spv, ty: u32, operands: &'a [u32]) -> Result<Value> {
        match (op, operands) {
            (Spv::CooperativeMatrixLengthKHR, &[matrix]) => {
                self.share(matrix).map(|(share, _)| self.low.out.constant(Type::I32, share.lanes.into()))
            }
            (Spv::CooperativeMatrixLoadKHR, &[pointer, ref rest @ ..]) => {
                let ((share, role), tile) = (self.share(ty)?, self.tile(pointer, rest)?);
                self.low.load_matrix(share, role, tile)
            }
            (Spv::CooperativeMatrixMulAddKHR, &[a, b, sum, ref flags @ ..]) if flags.len() < 2 => {
                let matrices = [self.matrix(a)?, self.matrix(b)?, self.matrix(sum)?];
                if matrices.map(|it| it.1) != [Role::Left, Role::Right, Role::Sum] {
                    return self.low.invalid("a product takes the matrices A, B and an accumulator, in this order");
                } else if self.share(ty)? != (self.low.out.body.ty(matrices[2].0), Role::Sum) {
                    return self.low.unsupported("the result of a product must have the type of its accumulator");
                }
                let signs = self.signs(flags.first().copied().unwrap_or(0))?;
                self.low.multiply_add(matrices.map(|it| it.0), signs)
            }
            (Spv::MatrixTimesScalar, &[matrix, factor]) => {
                let ((share, _), [matrix, factor]) = (self.share(ty)?, self.values(&[matrix, factor])?);
                let factor = self.low.widen(factor, share.lanes);
                Ok(self.low.apply(if share.is_float() { Op::FMul } else { Op::Mul }, &[matrix, factor]))
            }
            _ => self.wrong_operand_count(),
        }
    }

    pub fn store_matrix(&mut self, operands: &'a [u32]) -> Result<()> {
        let ([pointer, matrix], rest) = self.leading(operands)?;
        let ((share, role), tile) = (self.matrix(matrix)?, self.tile(pointer, rest)?);
        self.low.store_matrix(share, role, tile)
    }

    fn tile(&mut self, pointer: u32, operands: &'a [u32]) -> Result<Tile> {
        let ([layout, stride], memory_operands) = self.leading(operands)?;
        let is_row_major = match self.literal(layout)?.try_into().ok().and_then(CooperativeMatrixLayout::from_u32) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => true,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => false,
            _ => return self.low.unsupported("a cooperative matrix must be row-major or column-major in memory"),
        };
        Ok(Tile { start: self.accessed(pointer, memory_operands)?, stride: self.index(stride)?, is_row_major })
    }

    fn signs(&self, bits: u32) -> Result<Signs> {
        use CooperativeMatrixOperands as Bits;
        let Some(bits) = Bits::from_bits(bits) else {
            return self.low.unsupported(format!("the cooperative matrix operands {bits:#x} are unknown"));
        };
        let factors = [Bits::MATRIX_A_SIGNED_COMPONENTS_KHR, Bits::MATRIX_B_SIGNED_COMPONENTS_KHR];
        let add = if bits.contains(Bits::MATRIX_RESULT_SIGNED_COMPONENTS_KHR) { Op::SAddSat } else { Op::UAddSat };
        let saturation = bits.contains(Bits::SATURATING_ACCUMULATION_KHR).then_some(add);
        Ok(Signs { factors: factors.map(|bit| bits.contains(bit)), saturation })
    }

    pub fn integer_dot(&mut self, op: Spv, ty: u32, operands: &'a [u32]) -> Result<Value> {
        let signed = [!matches!(op, Spv::UDot | Spv::UDotAccSat), matches!(op, Spv::SDot | Spv::SDotAccSat)];
        let (factors, mut rest) = self.leading::<2>(operands)?;
        let (factors, mut sum) = (self.values(&factors)?, None);
        if matches!(op, Spv::SDotAccSat | Spv::UDotAccSat | Spv::SUDotAccSat) {
            let id;
            ([id], rest) = self.leading(rest)?;
            sum = Some(self.value(id)?);
        }
        match *rest {
            [] | [0] => self.ty(ty).map(|ty| self.low.integer_dot(factors, signed, ty, sum)),
            [format] => self.low.unsupported(format!("the packed vector format {format} is unknown")),
            _ => self.wrong_operand_count(),
        }
    }
}
