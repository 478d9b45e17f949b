//! Moves the constant parts of an address outermost, where a memory instruction can take them as its offset.

use super::{Draft, Emitter};
use crate::eval::{mask, sign_extend};
use crate::{Flags, Op, Value};

/// How many instructions deep the search for a constant goes.
const SEARCH_DEPTH: u32 = 5;

/// An integer as `rest + offset`.
#[derive(Clone, Copy)]
struct Split {
    rest: Value,
    offset: u64,
    /// The sum has no unsigned wrap.
    is_exact: bool,
}

impl Emitter {
    /// A pointer as a base and a constant number of bytes.
    pub fn base_and_offset(&self, pointer: Value) -> (Value, u64) {
        match self.with_const(pointer) {
            Some((Op::PtrAdd, base, offset)) => (base, offset),
            _ => (pointer, 0),
        }
    }

    pub(super) fn fold_ptr_add(&mut self, &Draft { flags, a, b, k, .. }: &Draft) -> Option<Value> {
        let (base, outer) = self.base_and_offset(a);
        let mut flags = if base == a { flags } else { flags & self.body[a].flags };
        match k {
            Some(0) => return Some(a),
            Some(k) => return (base != a).then(|| self.flagged(Op::PtrAdd, flags, base, outer.wrapping_add(k))),
            None => {}
        }
        let unsplit = (base != a).then_some(Split { rest: b, offset: 0, is_exact: true });
        let split = self.split(b, false, SEARCH_DEPTH).or(unsplit)?;
        // The pointer in between is inside the object only if both steps go upwards.
        if !split.is_exact || !flags.contains(Flags::NUW) {
            flags = Flags::empty();
        }
        let between = self.flagged(Op::PtrAdd, flags, base, split.rest);
        Some(self.flagged(Op::PtrAdd, flags, between, outer.wrapping_add(split.offset)))
    }

    fn split(&mut self, value: Value, must_be_exact: bool, depth: u32) -> Option<Split> {
        let depth = depth.checked_sub(1)?;
        let (ty, flags) = (self.ty(value), self.body[value].flags);
        let unsigned_flags = |is_exact| if is_exact { Flags::NUW } else { Flags::empty() };
        if let Some((x, y, flags)) = self.as_sum(value) {
            let is_exact = flags.contains(Flags::NUW);
            if must_be_exact && !is_exact {
                return None;
            }
            let whole = |rest| Split { rest, offset: 0, is_exact: true };
            let left = self.split(x, must_be_exact, depth);
            if let Some(k) = self.body.as_const(y) {
                let left = left.unwrap_or(whole(x));
                return Some(Split {
                    offset: left.offset.wrapping_add(k),
                    is_exact: is_exact && left.is_exact,
                    ..left
                });
            }
            let right = self.split(y, must_be_exact, depth);
            left.or(right)?;
            let (left, right) = (left.unwrap_or(whole(x)), right.unwrap_or(whole(y)));
            let is_exact = is_exact && left.is_exact && right.is_exact;
            let rest = self.flagged(Op::Add, unsigned_flags(is_exact), left.rest, right.rest);
            return Some(Split { rest, offset: left.offset.wrapping_add(right.offset), is_exact });
        }
        match self.body.view(value) {
            (op @ (Op::Shl | Op::Mul), &[x, y]) if flags.contains(Flags::NUW) || !must_be_exact => {
                let k = self.body.as_const(y)?;
                let factor = if op == Op::Mul { k } else { (k < ty.bits().into()).then(|| 1 << k)? };
                let inner = self.split(x, must_be_exact, depth)?;
                let is_exact = inner.is_exact && flags.contains(Flags::NUW);
                let rest = self.flagged(op, unsigned_flags(is_exact), inner.rest, y);
                Some(Split { rest, offset: inner.offset.wrapping_mul(factor), is_exact })
            }
            (op @ (Op::ZExt | Op::SExt), &[x]) => {
                let bits = self.ty(x).bits();
                if op == Op::ZExt
                    && let Some(inner) = self.split(x, true, depth)
                {
                    let rest = self.convert(op, ty, inner.rest);
                    return Some(Split { rest, offset: inner.offset & mask(bits), is_exact: true });
                }
                // A zero extension of a value that is not negative is also a sign extension.
                let (rest, k, sum_flags) = self.as_sum(x)?;
                let offset = sign_extend(self.body.as_const(k)?, bits) as u64;
                let is_signed = op == Op::SExt || flags.contains(Flags::NUW);
                (is_signed && sum_flags.contains(Flags::NSW) && !must_be_exact).then(|| Split {
                    rest: self.convert(Op::SExt, ty, rest),
                    offset,
                    is_exact: false,
                })
            }
            _ => None,
        }
    }
}
