//! Moves the constant parts of an address outermost, where a memory instruction can take them as its offset.

use super::{Draft, Emitter};
use wavelift_ir::eval::{mask, sign_extend};
use wavelift_ir::{Flags, Op, Type, Value};

/// How many instructions deep the search for a constant goes.
const SEARCH_DEPTH: u32 = 7;
const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);

/// An integer as `rest + offset`.
#[derive(Clone, Copy)]
struct Split {
    rest: Value,
    offset: u64,
    /// The ways in which the sum does not wrap.
    exact: Flags,
}

impl Split {
    fn whole(rest: Value) -> Split {
        Split { rest, offset: 0, exact: NO_WRAP }
    }

    fn new(ty: Type, rest: Value, offset: i128, exact: Flags) -> Split {
        let fits = i128::from(sign_extend(offset as u64, ty.bits())) == offset;
        Split { rest, offset: offset as u64 & mask(ty.bits()), exact: if fits { exact } else { exact - Flags::NSW } }
    }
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
        let unsplit = (base != a).then_some(Split::whole(b));
        let Some(split) = self.split(b, SEARCH_DEPTH).or(unsplit) else { return self.gather_offsets(flags, a, b) };
        // The pointer in between is inside the object only if both steps go upwards.
        if !(split.exact & flags).contains(Flags::NUW) {
            flags = Flags::empty();
        }
        let between = self.flagged(Op::PtrAdd, flags, base, split.rest);
        Some(self.flagged(Op::PtrAdd, flags, between, outer.wrapping_add(split.offset)))
    }

    /// An integer as a sum with its constant part last. `None` if it has no such part.
    pub(super) fn with_constant_last(&mut self, value: Value) -> Option<Value> {
        let Split { rest, offset, exact } = self.split(value, SEARCH_DEPTH)?;
        Some(self.flagged(Op::Add, exact, rest, offset))
    }

    /// The address of a local variable or a slot becomes a constant too, so all that is added to it is summed first.
    /// The same goes for a pointer that a loop carries, as from one buffer to the next: the sum can then leave the loop.
    fn gather_offsets(&mut self, flags: Flags, pointer: Value, offset: Value) -> Option<Value> {
        let (Op::PtrAdd, &[object, first]) = self.body.view(pointer) else { return None };
        let comes_last = matches!(self.body[object].op, Op::GlobalAddr(_) | Op::SlotAddr(_) | Op::Param);
        (comes_last && self.ty(object).bits() == 32).then(|| {
            let flags = flags & self.body[pointer].flags;
            let sum = self.sum_earlier_first(flags & Flags::NUW, first, offset);
            self.flagged(Op::PtrAdd, flags, object, sum)
        })
    }

    /// `a + b`. Terms from earlier blocks are added to each other first, since their sum may be invariant in a loop.
    fn sum_earlier_first(&mut self, flags: Flags, a: Value, b: Value) -> Value {
        let is_earlier = |value: Value| self.body[value].block.expand().is_some_and(|block| block != self.block());
        if let (Op::Add, &[x, y]) = self.body.view(a)
            && is_earlier(b)
            && is_earlier(x) != is_earlier(y)
        {
            let (flags, (earlier, later)) = (flags & self.body[a].flags, if is_earlier(x) { (x, y) } else { (y, x) });
            let sum = self.flagged(Op::Add, flags, earlier, b);
            return self.flagged(Op::Add, flags, later, sum);
        }
        self.flagged(Op::Add, flags, a, b)
    }

    /// `None` if no constant is found. Otherwise the rest is emitted, perhaps in vain.
    fn split(&mut self, value: Value, depth: u32) -> Option<Split> {
        let depth = depth.checked_sub(1)?;
        let (ty, flags) = (self.ty(value), self.body[value].flags);
        let signed = |bits| i128::from(sign_extend(bits, ty.bits()));
        // `stays_above` says that the rest cannot fall below the least signed value.
        let (op, [x, y], offset, mut exact, stays_above) = if let Some((x, y, flags)) = self.as_sum(value) {
            let left = self.split(x, depth);
            if let Some(k) = self.body.as_const(y) {
                let left = left.unwrap_or(Split::whole(x));
                return Some(Split::new(ty, left.rest, signed(left.offset) + signed(k), left.exact & flags));
            }
            let right = self.split(y, depth);
            left.or(right)?;
            let (left, right) = (left.unwrap_or(Split::whole(x)), right.unwrap_or(Split::whole(y)));
            let stays_above = self.known[left.rest].is_non_negative() || self.known[right.rest].is_non_negative();
            let offset = signed(left.offset) + signed(right.offset);
            (Op::Add, [left.rest, right.rest], offset, flags & left.exact & right.exact, stays_above)
        } else {
            match self.body.view(value) {
                (op @ (Op::Shl | Op::Mul), &[x, y]) => {
                    let k = self.body.as_const(y)?;
                    let factor = if op == Op::Mul { signed(k) } else { (k < ty.bits().into()).then(|| 1 << k)? };
                    let inner = self.split(x, depth)?;
                    let stays_above = factor > 0 && self.known[inner.rest].is_non_negative();
                    (op, [inner.rest, y], signed(inner.offset) * factor, flags & inner.exact, stays_above)
                }
                (op @ (Op::ZExt | Op::SExt), &[x]) => return self.split_extended(op, ty, flags, x, depth),
                _ => return None,
            }
        };
        if offset < 0 || !stays_above {
            exact -= Flags::NSW;
        }
        let rest = self.flagged(op, exact, x, y);
        Some(Split::new(ty, rest, offset, exact))
    }

    /// A constant leaves an extension if adding it does not wrap in the extension's own sense.
    fn split_extended(&mut self, op: Op, ty: Type, flags: Flags, x: Value, depth: u32) -> Option<Split> {
        let bits = self.ty(x).bits();
        // A zero extension of a value that is not negative is also a sign extension.
        let is_signed = op == Op::SExt || flags.contains(Flags::NUW) || self.known[x].is_non_negative();
        for depth in [depth, 1] {
            let Split { rest, offset, mut exact } = self.split(x, depth)?;
            let known = self.known[rest];
            let has_no_carry = offset & known.possible_bits() == 0;
            if has_no_carry || known.max().saturating_add(offset) <= mask(bits - 1) {
                exact = NO_WRAP;
            }
            if op == Op::ZExt && exact.contains(Flags::NUW) {
                return Some(Split { rest: self.convert(op, ty, rest), offset, exact: NO_WRAP });
            }
            if is_signed && exact.contains(Flags::NSW) {
                let (rest, offset) = (self.convert(Op::SExt, ty, rest), sign_extend(offset, bits));
                return Some(Split::new(ty, rest, offset.into(), Flags::NSW));
            }
        }
        None
    }
}
