//! Dot products of integers.

use wavelift_ir::{Dot, Op, Type, Value};

use super::Lowering;

impl Lowering {
    /// The factors are vectors, or `i32`s that pack four bytes. Adding a `sum` saturates.
    pub fn integer_dot(&mut self, factors: [Value; 2], signed: [bool; 2], ty: Type, sum: Option<Value>) -> Value {
        let out = &mut self.out;
        let [a, b] = factors.map(|it| if out.body.ty(it).is_vector() { it } else { out.bitcast(it, Type::I8.by(4)) });
        if ty == Type::I32 && out.body.ty(a).bits() == 32 {
            let args = [a, b, sum.unwrap_or_else(|| out.constant(ty, 0))];
            return out.typed(Op::Dot(Dot { signed, clamp: sum.is_some() }), ty, &args);
        }
        let wide = [(a, signed[0]), (b, signed[1])].map(|(factor, signed)| out.resize(factor, ty.lane_bits(), signed));
        let products = out.op(Op::Mul, &wide);
        let total = self.reduce(Op::Add, products);
        sum.map_or(total, |sum| self.out.op(if signed[0] { Op::SAddSat } else { Op::UAddSat }, &[total, sum]))
    }
}
