//! Linear algebra: the geometric functions, and matrices, which are worked on as lists of columns.

use naga::{BinaryOperator, MathFunction};
use wavelift_ir::{Op, Value};

use super::shape::Shape;
use super::{Expression, Item, Result, Translator};
use crate::emitter::Values;

impl Translator<'_> {
    fn dot(&mut self, a: Value, b: Value) -> Value {
        let products = self.float(Op::FMul, &[a, b]);
        self.reduce(Op::FAdd, products)
    }

    fn scaled(&mut self, vector: Value, factor: Value) -> Value {
        let factor = self.widen(factor, self.out.body.ty(vector).lanes);
        self.float(Op::FMul, &[vector, factor])
    }

    fn length(&mut self, x: Value) -> Value {
        if !self.out.body.ty(x).is_vector() {
            return self.float(Op::FAbs, &[x]);
        }
        let square = self.dot(x, x);
        self.float(Op::Sqrt, &[square])
    }

    /// `a * d - b * c`
    fn difference_of_products(&mut self, [a, b, c, d]: [Value; 4]) -> Value {
        let products = [[a, d], [b, c]].map(|pair| self.float(Op::FMul, &pair));
        self.float(Op::FSub, &products)
    }

    pub fn geometric_function(&mut self, fun: MathFunction, args: &[Value]) -> Option<Value> {
        use MathFunction::*;
        Some(match (fun, args) {
            (Dot, &[a, b]) => self.dot(a, b),
            (Length, &[x]) => self.length(x),
            (Distance, &[a, b]) => {
                let difference = self.float(Op::FSub, &[a, b]);
                self.length(difference)
            }
            (Normalize, &[x]) => {
                let square = self.dot(x, x);
                let factor = self.inverse_root(square);
                self.scaled(x, factor)
            }
            (Cross, &[a, b]) => {
                let (a, b) = (self.split(a), self.split(b));
                let lanes =
                    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| self.difference_of_products([a[i], a[j], b[i], b[j]]));
                self.out.vector(&lanes)
            }
            (FaceForward, &[normal, incident, reference]) => {
                let (cosine, flipped) = (self.dot(incident, reference), self.float(Op::FNeg, &[normal]));
                let faces = self.is_negative(cosine);
                self.out.select(faces, normal, flipped)
            }
            (Reflect, &[incident, normal]) => {
                let cosine = self.dot(normal, incident);
                let twice = self.with(Op::FMul, cosine, 2.0);
                let turn = self.scaled(normal, twice);
                self.float(Op::FSub, &[incident, turn])
            }
            (Refract, &[incident, normal, ratio]) => self.refract(incident, normal, ratio),
            _ => return None,
        })
    }

    fn refract(&mut self, incident: Value, normal: Value, ratio: Value) -> Value {
        let cosine = self.dot(normal, incident);
        let [cosine_squared, ratio_squared] = [cosine, ratio].map(|x| self.float(Op::FMul, &[x, x]));
        let sine_squared = self.subtracted_from(1.0, cosine_squared);
        let bent = self.float(Op::FMul, &[ratio_squared, sine_squared]);
        let square = self.subtracted_from(1.0, bent);
        let root = self.float(Op::Sqrt, &[square]);
        let factor = self.float(Op::FMulAdd, &[ratio, cosine, root]);
        let parts = [self.scaled(incident, ratio), self.scaled(normal, factor)];
        let (ray, zero) = (self.float(Op::FSub, &parts), self.like(incident, 0.0));
        let is_reflected = self.is_negative(square);
        self.out.select(is_reflected, zero, ray)
    }

    /// The columns of a matrix. A scalar or a vector is its only one.
    fn columns(&mut self, expression: Expression) -> Result<Values> {
        match (self.item(expression)?, self.shape_of(expression)?) {
            (Item::Place(place), shape @ Shape::Matrix { column, count }) => {
                let places: Vec<_> = (0..count.into()).map(|index| self.member(place, shape, index)).collect();
                Ok(places.into_iter().map(|place| self.load_lanes(place, column)).collect())
            }
            _ => Ok(smallvec::smallvec![self.value(expression)?]),
        }
    }

    /// The value of an expression, from its columns.
    fn join_columns(&mut self, handle: Expression, columns: &[Value]) -> Result<Item> {
        if let [only] = *columns {
            return Ok(Item::Value(only));
        }
        let items: Vec<Item> = columns.iter().copied().map(Item::Value).collect();
        self.compose(self.shape_of(handle)?, &items)
    }

    pub fn map_columns(
        &mut self,
        handle: Expression,
        operand: Expression,
        mut change: impl FnMut(&mut Self, Value) -> Value,
    ) -> Result<Item> {
        let columns: Values = self.columns(operand)?.into_iter().map(|column| change(self, column)).collect();
        self.join_columns(handle, &columns)
    }

    pub fn outer_product(&mut self, handle: Expression, column: Value, row: Value) -> Result<Item> {
        let columns: Values = self.split(row).into_iter().map(|factor| self.scaled(column, factor)).collect();
        self.join_columns(handle, &columns)
    }

    /// An operator with a matrix on either side.
    pub fn matrix_binary(
        &mut self,
        handle: Expression,
        op: BinaryOperator,
        left: Expression,
        right: Expression,
    ) -> Result<Item> {
        let (a, b, lanes) = (self.columns(left)?, self.columns(right)?, self.lanes_of(left)?);
        let columns: Values = match (op, &a[..], &b[..]) {
            (BinaryOperator::Multiply, &[factor], matrix) | (BinaryOperator::Multiply, matrix, &[factor])
                if !self.out.body.ty(factor).is_vector() =>
            {
                matrix.iter().map(|&column| self.scaled(column, factor)).collect()
            }
            (BinaryOperator::Multiply, &[row], matrix) => {
                let lanes: Values = matrix.iter().map(|&column| self.dot(row, column)).collect();
                return Ok(Item::Value(self.out.vector(&lanes)));
            }
            (BinaryOperator::Multiply, matrix, columns) => {
                columns.iter().map(|&it| self.transform(matrix, it)).collect()
            }
            (BinaryOperator::Add | BinaryOperator::Subtract, ..) => {
                a.iter().zip(&b).map(|(&a, &b)| self.binary(op, lanes, a, b)).collect()
            }
            _ => return self.fail(format!("the operator {op:?} is not supported on matrices")),
        };
        self.join_columns(handle, &columns)
    }

    fn transform(&mut self, matrix: &[Value], vector: Value) -> Value {
        let factors = self.split(vector);
        let terms: Values = matrix.iter().zip(factors).map(|(&column, factor)| self.scaled(column, factor)).collect();
        terms[1..].iter().fold(terms[0], |sum, &term| self.float(Op::FAdd, &[sum, term]))
    }

    /// `Transpose`, `Determinant` or `Inverse`.
    pub fn matrix_function(&mut self, handle: Expression, fun: MathFunction, matrix: Expression) -> Result<Item> {
        let entries: Vec<Values> = self.columns(matrix)?.into_iter().map(|column| self.split(column)).collect();
        let determinant = (fun != MathFunction::Transpose).then(|| self.determinant(&entries));
        if let (MathFunction::Determinant, Some(determinant)) = (fun, determinant) {
            return Ok(Item::Value(determinant));
        }
        // The inverse is the transpose of the cofactors, over the determinant.
        let mut columns = Values::new();
        for row in 0..entries[0].len() {
            let entry = |column: usize| match determinant {
                None => entries[column][row],
                Some(determinant) => {
                    let cofactor = self.cofactor(&entries, column, row);
                    self.float(Op::FDiv, &[cofactor, determinant])
                }
            };
            let lanes: Values = (0..entries.len()).map(entry).collect();
            columns.push(self.out.vector(&lanes));
        }
        self.join_columns(handle, &columns)
    }

    fn determinant(&mut self, entries: &[Values]) -> Value {
        let mut sum = entries[0][0];
        for (column, top) in entries.iter().map(|column| column[0]).enumerate().filter(|_| entries.len() > 1) {
            let cofactor = self.cofactor(entries, column, 0);
            let term = self.float(Op::FMul, &[top, cofactor]);
            sum = if column == 0 { term } else { self.float(Op::FAdd, &[sum, term]) };
        }
        sum
    }

    fn cofactor(&mut self, entries: &[Values], column: usize, row: usize) -> Value {
        let mut minor = entries.to_vec();
        minor.remove(column);
        for column in &mut minor {
            column.remove(row);
        }
        let determinant = self.determinant(&minor);
        if (column + row).is_multiple_of(2) { determinant } else { self.float(Op::FNeg, &[determinant]) }
    }
}
