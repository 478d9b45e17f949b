//! Cooperative matrices, of 16 by 16 elements.
//!
//! Each invocation has its share of one as a vector, laid out as the target's product takes it, so all that works
//! element by element needs nothing here. Lane `l` has part of *line* `l % 16`: a row of the left factor, or a column of
//! the right factor or of the sum. Which part is up to its *group*, `l / 16`.

use wavelift_ir::{Matrix, Op, Type, Value};

use super::memory::Address;
use super::{Item, Layout, Lowering, Lvalue, Result};
use crate::emitter::Values;

/// The number of rows and of columns.
pub const SIDE: u32 = 16;

/// A target's instructions for matrix products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixUnit {
    /// CDNA's.
    Mfma {
        /// It has a product of `bf16` that is 16 deep.
        has_bf16: bool,
        /// The depth of its product of bytes: 16 or 32.
        byte_depth: u8,
    },
    /// RDNA's.
    Wmma {
        /// The lanes of a wave.
        wave_size: u32,
        /// As on gfx11, each group of 16 lanes has all of the factors, and a 16-bit sum takes a whole register.
        repeats_factors: bool,
    },
}

/// What a matrix is in a product.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Left,
    Right,
    Sum,
}

/// Where a matrix is in memory.
#[derive(Clone, Copy)]
pub struct Tile {
    /// Its first element, in an array of scalars or vectors of any type.
    pub start: Lvalue,
    /// How many of that array's elements lie between the starts of two rows, or of two columns.
    pub stride: Value,
    pub is_row_major: bool,
}

/// How a product of integers treats them.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    pub factors: [bool; 2],
    /// `UAddSat` or `SAddSat`, if the sum saturates.
    pub saturation: Option<Op>,
}

impl MatrixUnit {
    pub(crate) fn wave_size(self) -> u32 {
        if let MatrixUnit::Wmma { wave_size, .. } = self { wave_size } else { 64 }
    }

    fn repeats_factors(self) -> bool {
        matches!(self, MatrixUnit::Wmma { repeats_factors: true, .. })
    }

    /// How many elements each invocation has.
    fn length(self, role: Role) -> u32 {
        if role != Role::Sum && self.repeats_factors() { SIDE } else { SIDE * SIDE / self.wave_size() }
    }
}

impl Lowering {
    /// The type of an invocation's share of a matrix, or why it has none.
    pub fn share_type(&mut self, element: Type, role: Role) -> Result<Type, &'static str> {
        let (processor, unit) = self.matrix_unit.ok_or(
            "cooperative matrices need a target with MFMA or WMMA: gfx908, gfx90a, gfx942, gfx950, gfx11 or gfx12",
        )?;
        self.module.processor.get_or_insert_with(|| processor.into());
        (self.module.wave_size, self.module.fixed_target) = (Some(unit.wave_size()), true);
        Ok(element.by(unit.length(role) as u8))
    }

    fn unit(&self) -> MatrixUnit {
        self.matrix_unit.expect("a matrix has a type only on a target with a unit").1
    }

    /// A partial subgroup would lack some shares of each matrix. Vulkan does not allow one either.
    fn check_whole_subgroups(&self) -> Result<()> {
        let (invocations, lanes) = (self.kernel.invocations(), self.unit().wave_size());
        if !invocations.is_multiple_of(lanes) {
            return self.invalid(format!(
                "cooperative matrices need whole subgroups, which have {lanes} invocations on this target, \
                 but the work-group has {invocations}"
            ));
        }
        Ok(())
    }

    pub fn load_matrix(&mut self, ty: Type, role: Role, tile: Tile) -> Result<Value> {
        let (runs, run) = self.runs(ty, role, tile)?;
        let load = |address| self.load(Lvalue { layout: Layout::of(run), address, vector: None });
        let runs = runs.into_iter().map(load).collect::<Result<Vec<_>>>()?;
        self.compose(Layout::of(ty), &runs).and_then(|share| self.value(share))
    }

    pub fn store_matrix(&mut self, share: Value, role: Role, tile: Tile) -> Result<()> {
        let (runs, run) = self.runs(self.out.body.ty(share), role, tile)?;
        for (address, index) in runs.into_iter().zip(0..) {
            let value = if run.is_vector() { share } else { self.out.extract(share, index) };
            self.store(Lvalue { layout: Layout::of(run), address, vector: None }, Item::Value(value))?;
        }
        Ok(())
    }

    /// The address of an invocation's share if that is contiguous, or else of each element; and the type found there.
    fn runs(
        &mut self,
        ty: Type,
        role: Role,
        Tile { start, stride, is_row_major }: Tile,
    ) -> Result<(Vec<Address>, Type)> {
        let Some(unit_of_stride) = start.layout.ty().filter(|_| start.vector.is_none()).map(Type::bytes) else {
            return self.invalid("a cooperative matrix must be in an array of scalars or vectors");
        };
        self.check_whole_subgroups()?;
        let lane = self.out.lane_id();
        let (line, (first, step)) = (self.out.op_imm(Op::And, lane, (SIDE - 1).into()), self.part_of_line(role, lane));
        let (is_along, bytes) = (is_row_major == (role == Role::Left), ty.lane().bytes());
        let (major, minor) = if is_along { (line, first) } else { (first, line) };
        let skipped = self.out.op(Op::Mul, &[major, stride]);
        let mut address = self.indexed(start.address, unit_of_stride, skipped);
        // Vulkan has the start and the stride aligned to 16 bytes, but real shaders pad their rows with less.
        address.align_log2 = address.align_log2.max(2);
        if is_along && step == 1 {
            let share = self.out.op_imm(Op::UDiv, minor, ty.lanes.into());
            return Ok((vec![self.indexed(address, ty.bytes(), share)], ty));
        }
        let address = self.indexed(address, bytes, minor);
        let element = |index: u32| {
            if is_along {
                return address.plus(index * step * bytes);
            }
            let skipped = self.out.op_imm(Op::Mul, stride, (index * step).into());
            Address { align_log2: address.align_log2, ..self.indexed(address, unit_of_stride, skipped) }
        };
        Ok(((0..ty.lanes.into()).map(element).collect(), ty.lane()))
    }

    /// The place in its line of a lane's first element, and the distance to each next one.
    fn part_of_line(&mut self, role: Role, lane: Value) -> (Value, u32) {
        let (unit, out) = (self.unit(), &mut self.out);
        let group = out.op_imm(Op::LShr, lane, SIDE.ilog2().into());
        match (unit, role) {
            (_, Role::Sum) if unit.repeats_factors() => (group, unit.wave_size() / SIDE),
            _ if unit.repeats_factors() => (out.constant(Type::I32, 0), 1),
            // The groups have the quarters 0, 2, 1 and 3. Factors may have any order, as long as both have the same.
            (MatrixUnit::Wmma { wave_size: 64, .. }, Role::Sum) => {
                let [odd, late] = [1, 2].map(|bit| out.op_imm(Op::And, group, bit));
                let parts = [out.op_imm(Op::Shl, odd, 3), out.op_imm(Op::Shl, late, 1)];
                (out.op(Op::Or, &parts), 1)
            }
            _ => (out.op_imm(Op::Mul, group, unit.length(role).into()), 1),
        }
    }

    /// `a * b + sum`, for matrices in those roles.
    pub fn multiply_add(&mut self, [a, b, sum]: [Value; 3], signs: Signs) -> Result<Value> {
        self.check_whole_subgroups()?;
        let types = [a, b, sum].map(|matrix| self.out.body.ty(matrix).lane());
        Ok(match (types, self.unit()) {
            ([Type::I8, Type::I8, Type::I32], _) => {
                let Some(add) = signs.saturation else { return Ok(self.byte_product([a, b, sum], signs.factors)) };
                let zero = self.out.constant(self.out.body.ty(sum), 0);
                let product = self.byte_product([a, b, zero], signs.factors);
                self.out.op(add, &[product, sum])
            }
            ([Type::F32, Type::F32, Type::F32], MatrixUnit::Mfma { .. }) => self.product_of_singles([a, b, sum]),
            ([left @ (Type::F16 | Type::BF16), right, total], _)
                if right == left && [Type::F16, Type::BF16, Type::F32].contains(&total) =>
            {
                self.product_of_halves([a, b, sum], left, total)
            }
            ([left, right, total], _) => {
                return self
                    .unsupported(format!("this target has no product of {left} and {right} that sums in {total}"));
            }
        })
    }

    fn product_of_halves(&mut self, [a, b, sum]: [Value; 3], factor: Type, total: Type) -> Value {
        match self.unit() {
            MatrixUnit::Wmma { repeats_factors: true, .. } if total == factor => {
                let (elements, unused) = (self.split(sum), self.out.body.undef(total));
                let spread: Values = elements.iter().flat_map(|&element| [element, unused]).collect();
                let spread = self.out.vector(&spread);
                let result = self.instruction(Matrix::PLAIN, [a, b, spread]);
                let elements: Values = self.split(result).into_iter().step_by(2).collect();
                self.out.vector(&elements)
            }
            MatrixUnit::Wmma { .. } if total == factor => self.instruction(Matrix::PLAIN, [a, b, sum]),
            MatrixUnit::Mfma { has_bf16: false, .. } if factor == Type::BF16 => {
                let singles = [a, b, sum].map(|matrix| self.converted(matrix, Type::F32));
                let result = self.product_of_singles(singles);
                self.converted(result, total)
            }
            _ => {
                let wide = self.converted(sum, Type::F32);
                let result = self.instruction(Matrix::PLAIN, [a, b, wide]);
                self.converted(result, total)
            }
        }
    }

    fn byte_product(&mut self, [a, b, sum]: [Value; 3], signed: [bool; 2]) -> Value {
        let (matrix, ty) = (Matrix { signed, ..Matrix::PLAIN }, self.out.body.ty(sum));
        match self.unit() {
            // An MFMA takes only signed bytes. Any byte is a half, and these sums are exact in an `f32`.
            MatrixUnit::Mfma { .. } if signed != [true; 2] => {
                let [a, b] = [(a, signed[0]), (b, signed[1])].map(|(factor, is_signed)| {
                    self.out.typed(if is_signed { Op::SToF } else { Op::UToF }, Type::F16.by(ty.lanes), &[factor])
                });
                let zero = self.out.constant(Type::F32.by(ty.lanes), 0);
                let product = self.instruction(Matrix::PLAIN, [a, b, zero]);
                let product = self.out.typed(Op::FToS, ty, &[product]);
                self.out.op(Op::Add, &[product, sum])
            }
            MatrixUnit::Mfma { byte_depth: 32, .. } => {
                let [a, b] = [a, b].map(|factor| {
                    let dword = self.out.bitcast(factor, Type::I32);
                    let padded = self.out.resize(dword, 64, false);
                    self.out.bitcast(padded, Type::I8.by(8))
                });
                self.instruction(Matrix { depth: 32, ..matrix }, [a, b, sum])
            }
            _ => self.instruction(matrix, [a, b, sum]),
        }
    }

    /// Each MFMA of `f32` takes one element of each lane.
    fn product_of_singles(&mut self, [a, b, sum]: [Value; 3]) -> Value {
        let pairs = self.split(a).into_iter().zip(self.split(b));
        pairs.fold(sum, |sum, (a, b)| self.instruction(Matrix { depth: 4, ..Matrix::PLAIN }, [a, b, sum]))
    }

    fn instruction(&mut self, matrix: Matrix, args: [Value; 3]) -> Value {
        self.out.typed(Op::Matrix(matrix), self.out.body.ty(args[2]), &args)
    }

    fn converted(&mut self, share: Value, element: Type) -> Value {
        let ty = self.out.body.ty(share);
        if ty.lane() == element { share } else { self.out.typed(Op::FConvert, element.by(ty.lanes), &[share]) }
    }
}
