//! Patterns for 64-bit integers and pointers, which are mostly worked on a half at a time.

use wavelift_ir::{Op, Type, Value};
use wavelift_mc::Opcode;
use wavelift_mc::op::*;
use wavelift_mir::InstFlags;

use super::{MachineValue, Selection, are_scalar};

/// A 64-bit product of two 32-bit factors.
struct Product {
    factors: [MachineValue; 2],
    signed: bool,
}

impl Selection<'_> {
    pub(super) fn int64(&mut self, value: Value) -> Option<MachineValue> {
        let (op, args) = self.body.view(value);
        let is_narrow = self.unsigned_bits(value) <= 32;
        let result = match (op, args) {
            (Op::ZExt | Op::SExt, &[from]) => {
                let is_bool = self.body.ty(from) == Type::I1;
                let lo = if is_bool { self.widen_bool(op, from) } else { self.get(from) };
                match op {
                    Op::ZExt => MachineValue::pair(lo, MachineValue::ZERO),
                    _ if is_bool => MachineValue::pair(lo, lo),
                    _ => self.sign_extend(lo),
                }
            }
            (Op::Add | Op::PtrAdd, &[a, b]) if is_narrow => {
                MachineValue::pair(self.add(self.get(a).lo(), self.get(b).lo()), MachineValue::ZERO)
            }
            (Op::Add, &[a, b]) if let Some(sum) = self.add_carry(a, b).or_else(|| self.add_carry(b, a)) => sum,
            (Op::PtrAdd, &[a, b]) if let Some(sum) = self.column_first(a, b) => sum,
            (Op::Add | Op::PtrAdd, &[a, b]) if let Some(sum) = self.shift_add(a, b) => sum,
            (Op::Add | Op::PtrAdd, &[a, b]) => match self.add_product(b, a).or_else(|| self.add_product(a, b)) {
                Some(sum) => sum,
                None => self.add64(self.get(a), self.get(b)),
            },
            (Op::Sub, &[a, b]) => {
                self.with_carry([S_SUB_U32, S_SUBB_U32], [V_SUB_CO_U32, V_SUBB_CO_U32], [self.get(a), self.get(b)])
            }
            (Op::Mul, &[a, b]) => self.multiply64(value, a, b),
            (Op::And | Op::Or | Op::Xor, &[a, b]) => self.bitwise64(op, self.get(a), self.get(b)),
            (Op::Shl | Op::LShr | Op::AShr, &[x, amount]) => self.shift64(op, self.get(x), self.get(amount).lo()),
            _ => return None,
        };
        Some(if is_narrow { result.with_top(MachineValue::ZERO) } else { result })
    }

    /// `base + (index << n)` for `n` up to 4, where a 64-bit vector addition is one instruction.
    fn shift_add(&mut self, base: Value, offset: Value) -> Option<MachineValue> {
        if !self.target.has(V_LSHL_ADD_U64) || are_scalar(&[self.get(base), self.get(offset)]) {
            return None;
        }
        let (index, amount) = match self.view(offset) {
            (Op::Shl, &[index, amount]) if let Some(amount @ ..=4) = self.body.as_const(amount) => (index, amount),
            (Op::Mul, _) => return None,
            _ => (offset, 0),
        };
        Some(self.valu(V_LSHL_ADD_U64, &[self.get(index), MachineValue::imm(amount as u32), self.get(base)]))
    }

    fn sign_extend(&mut self, lo: MachineValue) -> MachineValue {
        MachineValue::pair(lo, self.shift(Op::AShr, lo, MachineValue::imm(31)))
    }

    pub(super) fn add64(&mut self, a: MachineValue, b: MachineValue) -> MachineValue {
        match (a.lo().is_zero(), b.lo().is_zero()) {
            (true, _) => MachineValue::pair(b.lo(), self.add(a.hi(), b.hi())),
            (_, true) => MachineValue::pair(a.lo(), self.add(a.hi(), b.hi())),
            // That instruction takes no literal.
            _ if self.target.has(V_LSHL_ADD_U64) && !are_scalar(&[a, b]) && b.as_const().is_none() => {
                self.valu(V_LSHL_ADD_U64, &[b, MachineValue::ZERO, a])
            }
            _ => self.with_carry([S_ADD_U32, S_ADDC_U32], [V_ADD_CO_U32, V_ADDC_CO_U32], [a, b]),
        }
    }

    fn with_carry(&mut self, scalar: [Opcode; 2], vector: [Opcode; 2], [a, b]: [MachineValue; 2]) -> MachineValue {
        if are_scalar(&[a, b]) {
            let lo = self.salu(scalar[0], &[a.lo(), b.lo()]);
            return MachineValue::pair(lo, self.salu(scalar[1], &[a.hi(), b.hi()]));
        }
        let lo = self.valu(vector[0], &[a.lo(), b.lo()]);
        MachineValue::pair(lo, self.valu(vector[1], &[a.hi(), b.hi(), self.carry]))
    }

    fn bitwise64(&mut self, op: Op, a: MachineValue, b: MachineValue) -> MachineValue {
        match op {
            _ if !a.is_all_scalar() || !b.is_all_scalar() => {
                MachineValue::pair(self.bitwise(op, a.lo(), b.lo()), self.bitwise(op, a.hi(), b.hi()))
            }
            Op::And => self.salu(S_AND_B64, &[a, b]),
            Op::Or => self.salu(S_OR_B64, &[a, b]),
            _ => self.salu(S_XOR_B64, &[a, b]),
        }
    }

    fn shift64(&mut self, op: Op, x: MachineValue, amount: MachineValue) -> MachineValue {
        let (imm, pair) = (MachineValue::imm, MachineValue::pair);
        // Two 32-bit instructions are quicker than a 64-bit shift, and either may turn out to be dead.
        match (op, amount.as_const().map(|amount| amount as u32 % 64)) {
            (_, Some(0)) => x,
            (Op::Shl, Some(amount @ 32..)) => pair(MachineValue::ZERO, self.shift(op, x.lo(), imm(amount - 32))),
            (Op::LShr, Some(amount @ 32..)) => pair(self.shift(op, x.hi(), imm(amount - 32)), MachineValue::ZERO),
            (_, Some(amount @ 32..)) => pair(self.shift(op, x.hi(), imm(amount - 32)), self.sign_extend(x.hi()).hi()),
            (Op::Shl, Some(amount)) if x.hi().is_zero() => {
                let hi = self.shift(Op::LShr, x.lo(), imm(32 - amount));
                pair(self.shift(op, x.lo(), imm(amount)), hi)
            }
            (Op::LShr, Some(amount)) if !x.is_all_scalar() => {
                let lo = self.funnel_shift(x.hi(), x.lo(), imm(amount));
                pair(lo, self.shift(op, x.hi(), imm(amount)))
            }
            _ if are_scalar(&[x, amount]) => match op {
                Op::Shl => self.salu(S_LSHL_B64, &[x, amount]),
                Op::LShr => self.salu(S_LSHR_B64, &[x, amount]),
                _ => self.salu(S_ASHR_I64, &[x, amount]),
            },
            _ => {
                let (forward, reversed) = match op {
                    Op::Shl => (V_LSHL_B64, V_LSHLREV_B64),
                    Op::LShr => (V_LSHR_B64, V_LSHRREV_B64),
                    _ => (V_ASHR_I64, V_ASHRREV_I64),
                };
                if self.target.has(reversed) {
                    self.valu(reversed, &[amount, x])
                } else {
                    self.valu(forward, &[x, amount])
                }
            }
        }
    }

    /// A multiplication or a constant left shift whose operands fit 32 bits.
    fn as_product(&self, value: Value) -> Option<Product> {
        let (a, factor, unsigned_bits, signed_bits) = match self.view(value) {
            (Op::Mul, &[a, b]) => (a, self.get(b).lo(), self.unsigned_bits(b), self.signed_bits(b)),
            (Op::Shl, &[a, amount]) => {
                (a, MachineValue::imm(1 << self.body.as_const(amount).filter(|&it| it < 31)?), 31, 32)
            }
            _ => return None,
        };
        let signed = self.unsigned_bits(a).max(unsigned_bits) > 32;
        let fits = !signed || self.signed_bits(a).max(signed_bits) <= 32;
        fits.then(|| Product { factors: [self.get(a).lo(), factor], signed })
    }

    /// `product + addend` in one instruction, if the lanes have products of their own.
    fn add_product(&mut self, product: Value, addend: Value) -> Option<MachineValue> {
        let is_cheap_to_repeat = self.body[product].op == Op::Shl || self.foldable(product).0 == Op::Mul;
        if !is_cheap_to_repeat || !self.target.has(V_MAD_U64_U32) {
            return None;
        } else if let Some(exact) = self.as_product(product) {
            return (!are_scalar(&exact.factors)).then(|| self.mad64(exact, self.get(addend)));
        }
        let (Op::Mul, &[a, b]) = self.view(product) else { return None };
        let (x, y) = (self.get(a), self.get(b));
        (!are_scalar(&[x.lo(), y.lo()])).then(|| {
            let sum = self.mad64(Product { factors: [x.lo(), y.lo()], signed: false }, self.get(addend));
            self.add_cross_products(sum, x, y)
        })
    }

    /// A lane of a vector, if it is the high half of a product whose low half nothing needs.
    pub(super) fn high_product(&mut self, halves: Value, lane: Value) -> Option<MachineValue> {
        let (Op::Bitcast, &[whole]) = self.foldable(halves) else { return None };
        let (Op::Mul, &[a, b]) = self.foldable(whole) else { return None };
        let is_high = self.body.ty(whole) == Type::I64 && self.body.as_const(lane) == Some(1);
        let signed = is_high.then(|| self.as_product(whole))??.signed;
        Some(self.multiply_high(a, b, signed))
    }

    fn mad64(&mut self, Product { factors: [a, b], signed }: Product, addend: MachineValue) -> MachineValue {
        let sum = self.valu(if signed { V_MAD_I64_I32 } else { V_MAD_U64_U32 }, &[a, b, addend]);
        if self.target.has_mad64_overlap_bug() {
            self.last().flags |= InstFlags::EARLY_CLOBBER;
        }
        sum
    }

    fn multiply64(&mut self, value: Value, a: Value, b: Value) -> MachineValue {
        let (x, y) = (self.get(a), self.get(b));
        let lows = [x.lo(), y.lo()];
        let exact = self.as_product(value);
        let signed = exact.as_ref().is_some_and(|product| product.signed);
        let narrow = self.for_24_bits(a, b, V_MUL_U32_U24, V_MUL_I32_I24).filter(|_| !are_scalar(&lows));
        let product = if let Some(opcode) = narrow {
            MachineValue::pair(self.valu(opcode, &lows), self.multiply_high(a, b, signed))
        } else if !are_scalar(&lows) && self.target.has(V_MAD_U64_U32) && self.unsigned_bits(value) > 32 {
            self.mad64(Product { factors: lows, signed }, MachineValue::constant(0, 2))
        } else {
            MachineValue::pair(self.multiply_low(x.lo(), y.lo()), self.multiply_high(a, b, signed))
        };
        if exact.is_some() { product } else { self.add_cross_products(product, x, y) }
    }

    /// Adds what the high halves of two factors give to a product.
    fn add_cross_products(&mut self, product: MachineValue, x: MachineValue, y: MachineValue) -> MachineValue {
        let crosses = [self.multiply_low(x.lo(), y.hi()), self.multiply_low(x.hi(), y.lo())];
        let hi = match crosses.iter().all(|cross| !cross.is_zero()) && !are_scalar(&[x, y]) {
            true => self.try_valu(V_ADD3_U32, [product.hi(), crosses[0], crosses[1]]),
            false => None,
        };
        let hi = hi.unwrap_or_else(|| crosses.into_iter().fold(product.hi(), |sum, cross| self.add(sum, cross)));
        product.with_top(hi)
    }
}
