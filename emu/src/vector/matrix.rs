//! Matrix products: WMMA and MFMA, dense and sparse.
//!
//! Each sum is made in double precision and rounded once.

use half::{bf16, f16};
use wavelift_mc::{Family, Flags, ModifierFlags, Operand, Reg};

use super::float::Float;
use super::integer;
use super::matrix_layout::{self, Place};
use crate::error::{Checked, Rule, unsupported};
use crate::instruction::{Instruction, dwords, required_vector, vector_reg};
use crate::matrix_shape::{Element, Shape};
use crate::registers::Row;
use crate::small_float;
use crate::wave::{Scalar, Wave};

impl Element {
    /// The value in the low bits.
    fn value(self, raw: u64) -> f64 {
        match self {
            Element::F16 => f16::from_bits(raw as u16).wide(),
            Element::Bf16 => bf16::from_bits(raw as u16).to_f64(),
            Element::F32 => f32::from_bits(raw as u32).into(),
            Element::Xf32 => f32::from_bits(raw as u32 & !0x1fff).into(),
            Element::F64 => f64::from_bits(raw),
            Element::Small(format) => format.decode(raw as u32).into(),
            Element::Integer { bits, signed } => integer::element(raw as u32, 0, bits as u32, signed) as f64,
        }
    }

    fn raw(self, value: f64, clamp: bool) -> u64 {
        match self {
            Element::F16 => f16::round(value).to_bits().into(),
            Element::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            Element::F64 => value.to_bits(),
            Element::Integer { .. } => (integer::narrow::<i32>(value as i64, clamp) as u32).into(),
            _ => (value as f32).to_bits().into(),
        }
    }

    /// The element at `index` among those that one lane has from `first` on.
    fn read(self, wave: &Wave, first: Reg, (lane, index): Place) -> f64 {
        let (reg, shift) = (first.plus((index * self.bits() / 32) as u16), index * self.bits() % 32);
        let high = if shift + self.bits() > 32 { wave.row(reg.plus(1))[lane] } else { 0 };
        self.value((u64::from(wave.row(reg)[lane]) | u64::from(high) << 32) >> shift)
    }
}

/// A or B.
struct Factor {
    first: Reg,
    places: Vec<Place>,
    /// Whether the elements of even, and of odd, index are negated.
    negated: [bool; 2],
    /// The register and the byte with the scale of each 32 elements.
    scale: Option<(Reg, u8)>,
}

pub struct Matrix {
    shape: Shape,
    factors: [Factor; 2],
    /// For a sparse A: the register with two bits for each of a lane's elements, and where the first two are.
    indices: Option<(Reg, usize)>,
    replicated: bool,
    addend: Result<Reg, Scalar>,
    /// Whether the addend's magnitude is taken, and whether that is then negated.
    addend_signs: [bool; 2],
    result: Operand,
    layout: Vec<Place>,
    clamp: bool,
}

/// A bit for each source whose even elements are negated, and one for each whose odd ones are.
fn negations(instruction: &Instruction, shape: &Shape) -> Checked<[u8; 2]> {
    let mods = &instruction.inst.mods;
    match shape.factors[0] {
        Element::F64 if instruction.family() == Family::Gfx942 => Ok([mods.neg, mods.neg & 0b11]),
        _ if instruction.is(Flags::MFMA) => Ok([0; 2]),
        Element::F16 | Element::Bf16 => Ok([mods.neg, mods.abs]),
        // These bits tell whether the factors are signed.
        Element::Integer { .. } if mods.neg & 0b100 | mods.abs == 0 => Ok([0; 2]),
        Element::Small(_) if (mods.neg | mods.abs) & 0b11 == 0 => Ok([mods.neg, mods.abs]),
        _ => Err(unsupported("negation on this matrix instruction")),
    }
}

impl Matrix {
    pub fn new(instruction: &Instruction) -> Checked<Matrix> {
        let (inst, mods) = (&instruction.inst, &instruction.inst.mods);
        let shape = Shape::of(instruction).ok_or_else(|| unsupported("this instruction"))?;
        let [even, odd] = negations(instruction, &shape)?;
        let factor = |slot: usize| -> Checked<Factor> {
            let byte = mods.op_sel >> slot & 1 | (mods.op_sel_hi >> slot & 1) << 1;
            Ok(Factor {
                first: required_vector(inst.src[slot])?,
                places: matrix_layout::factor(instruction, &shape, slot)?,
                negated: [even, odd].map(|bits| bits >> slot & 1 != 0),
                scale: inst.scales().map(|scales| (scales[slot], byte)),
            })
        };
        // The register has room for several sets of indices, of which `abid` or `index_key` picks one.
        let set = if instruction.is(Flags::MFMA) && mods.abs & 0b11 != 0 { 0 } else { usize::from(mods.op_sel) };
        let first_index = set * 2 * matrix_layout::factor_sizes(instruction, &shape, 0).1 % 32;
        required_vector(inst.dst[0])?;
        Ok(Matrix {
            shape,
            factors: [factor(0)?, factor(1)?],
            indices: if shape.sparse { Some((required_vector(inst.src[2])?, first_index)) } else { None },
            replicated: matrix_layout::is_replicated(instruction),
            addend: vector_reg(inst.src[shape.addend()]).ok_or(Scalar::new(instruction, 2, false)),
            addend_signs: [odd, even].map(|bits| bits & 0b100 != 0),
            result: inst.dst[0],
            layout: matrix_layout::result(instruction, &shape),
            clamp: instruction.has(ModifierFlags::CLAMP),
        })
    }

    /// Each row of A or column of B, with its inner dimension contiguous.
    fn values(&self, wave: &Wave, slot: usize) -> Vec<f64> {
        let (Factor { first, places, negated, scale }, Shape { side, depth, .. }) = (&self.factors[slot], self.shape);
        let value = |(at, &place): (usize, &Place)| {
            let value = self.shape.factors[slot].read(wave, *first, place);
            let scale = scale.map_or(1.0, |(reg, byte)| {
                small_float::scale((wave.row(reg)[at / depth + side * (at % depth / 32)] >> (8 * byte)) as u8)
            });
            if negated[place.1 % 2] { -value * scale } else { value * scale }
        };
        places.iter().enumerate().map(value).collect()
    }

    /// The inner index of each element of a sparse A.
    fn sparse_indices(&self, wave: &Wave) -> Option<Vec<usize>> {
        let ((reg, first), stored) = (self.indices?, self.shape.depth / 2);
        let inner = |(at, &(lane, index)): (usize, &Place)| {
            at % stored / 2 * 4 + (wave.row(reg)[lane] >> (first + 2 * index) & 0b11) as usize
        };
        Some(self.factors[0].places.iter().enumerate().map(inner).collect())
    }

    #[inline(never)]
    pub fn execute(&self, wave: &mut Wave) -> Checked {
        let Shape { side, depth, sum, .. } = self.shape;
        if self.replicated {
            self.check_copies(wave)?;
        }
        let ([a, b], indices) = ([0, 1].map(|slot| self.values(wave, slot)), self.sparse_indices(wave));
        let first = required_vector(self.result)?;
        let mut rows: Vec<Row> = (0..dwords(self.result)).map(|index| *wave.row(first.plus(index as u16))).collect();
        for (at, &(lane, index)) in self.layout.iter().enumerate() {
            let addend = match self.addend {
                Ok(reg) => sum.read(wave, reg, (lane, index)),
                Err(constant) => sum.value(wave.read(constant)),
            };
            let addend = if self.addend_signs[0] { addend.abs() } else { addend };
            let addend = if self.addend_signs[1] { -addend } else { addend };
            let (row, column) = (at / side, &b[(at / (side * side) * side + at % side) * depth..][..depth]);
            let total = match &indices {
                None => a[row * depth..].iter().zip(column).fold(addend, |total, (a, b)| total + a * b),
                Some(indices) => (row * depth / 2..(row + 1) * depth / 2)
                    .fold(addend, |total, stored| total + a[stored] * column[indices[stored]]),
            };
            let raw = sum.raw(total, self.clamp);
            let (reg, shift) = (index * sum.bits() / 32, index * sum.bits() % 32);
            let kept = if sum.bits() == 16 { rows[reg][lane] & !(0xffff << shift) } else { 0 };
            rows[reg][lane] = kept | (raw as u32) << shift;
            if sum == Element::F64 {
                rows[reg + 1][lane] = (raw >> 32) as u32;
            }
        }
        for (index, row) in rows.iter().enumerate() {
            wave.write_row(first.plus(index as u16), row, wave.all_lanes());
        }
        Ok(())
    }

    fn check_copies(&self, wave: &Wave) -> Checked {
        let regs = (self.shape.depth * self.shape.factors[0].bits() / 32) as u16;
        for row in self.factors.iter().flat_map(|factor| (0..regs).map(|index| wave.row(factor.first.plus(index)))) {
            if let Some(lane) = (16..wave.lanes).find(|&lane| row[lane] != row[lane % 16]) {
                return Err(Rule::Operand
                    .broken("lanes from 16 on must repeat the A and B of lanes 0 to 15")
                    .in_lane(lane));
            }
        }
        Ok(())
    }
}
