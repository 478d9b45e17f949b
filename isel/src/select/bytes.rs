//! Patterns that follow bytes through shifts, masks and casts: permutes, halves and dot products.

use smallvec::SmallVec;
use wavelift_ir::eval::mask;
use wavelift_ir::{Dot, Op, Type, Value};
use wavelift_mc::op::*;

use super::{MachineValue, Selection, are_scalar};
use crate::legalize::dot_opcode;

/// How many instructions a byte is followed through.
const DEPTH: u32 = 8;

/// The selector of `v_perm_b32` for a byte of zeros.
const ZEROS: u32 = 12;

/// For each byte of a dword, the value and the byte of it that it is a copy of, or `None` if it is zero.
type Bytes = [Option<(Value, usize)>; 4];

/// A byte or an aligned half of a dword, extended to 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub word: Value,
    pub offset: u32,
    pub bits: u32,
    pub signed: bool,
}

/// The operands of a tree of additions.
#[derive(Default)]
struct Addends {
    products: SmallVec<[[Field; 2]; 4]>,
    others: SmallVec<[Value; 8]>,
}

impl Selection<'_> {
    /// The bits of a value of at most 32 that may be set, a byte at a time.
    fn possible_bytes(&self, value: Value) -> [u8; 4] {
        ((self.known(value).possible_bits() & mask(self.body.ty(value).bits())) as u32).to_le_bytes()
    }

    fn share_no_byte(&self, a: Value, b: Value) -> bool {
        self.possible_bytes(a).into_iter().zip(self.possible_bytes(b)).all(|(a, b)| a == 0 || b == 0)
    }

    /// Where the bytes of a value come from. An `Or` is looked through only with `joins`.
    fn bytes(&self, value: Value, joins: bool, depth: u32) -> Bytes {
        let possible = self.possible_bytes(value);
        let mut bytes: Bytes = std::array::from_fn(|index| (possible[index] != 0).then_some((value, index)));
        let in_bytes =
            |bits| self.body.as_const(bits).filter(|bits| bits % 8 == 0 && *bits < 32).map(|it| it as usize / 8);
        let inner = |value| self.bytes(value, joins, depth - 1);
        // The bytes in `range` are those of `from`, starting at `first`.
        let (from, first, range) = match self.view(value) {
            _ if depth == 0 => return bytes,
            (Op::Bitcast | Op::Trunc | Op::ZExt, &[x]) => match self.body.ty(x) {
                Type::I16 | Type::F16 | Type::I32 | Type::F32 => (inner(x), 0, 0..4),
                _ => return bytes,
            },
            (Op::And, &[x, kept]) if let Some(kept) = self.body.as_const(kept) => {
                let (kept, possible) = ((kept as u32).to_le_bytes(), self.possible_bytes(x));
                if (0..4).any(|index| kept[index] != 0 && possible[index] & !kept[index] != 0) {
                    return bytes;
                }
                let from = inner(x);
                (std::array::from_fn(|index| from[index].filter(|_| kept[index] != 0)), 0, 0..4)
            }
            (Op::Shl, &[x, amount]) if let Some(amount) = in_bytes(amount) => (inner(x), 0, amount..4),
            (Op::LShr | Op::AShr, &[x, amount]) if let Some(amount) = in_bytes(amount) => {
                (inner(x), amount, 0..4 - amount)
            }
            (Op::UBitField | Op::SBitField, &[x, offset, width])
                if let Some((offset, width)) = in_bytes(offset).zip(in_bytes(width)) =>
            {
                (inner(x), offset, 0..width.min(4 - offset))
            }
            (Op::FunnelShr, &[high, low, amount]) if let Some(amount) = in_bytes(amount) => {
                let mut from = inner(low);
                if high != low {
                    from[..amount].copy_from_slice(&inner(high)[..amount]);
                }
                from.rotate_left(amount);
                (from, 0, 0..4)
            }
            (Op::Or, &[a, b]) if joins && self.share_no_byte(a, b) => (join(inner(a), inner(b)), 0, 0..4),
            _ => return bytes,
        };
        for (byte, from) in bytes[range].iter_mut().zip(&from[first..]) {
            *byte = byte.and(*from);
        }
        bytes
    }

    /// The value whose register has a 16-bit value, and whether that is its high half.
    pub(super) fn half_of(&self, value: Value) -> (Value, bool) {
        let [low, high, ..] = self.bytes(value, true, DEPTH);
        as_half(low, high).unwrap_or((value, false))
    }

    /// For a dword whose halves are both halves of one other: that one, and whether each is its high half.
    pub(super) fn shuffled_halves(&self, value: Value) -> Option<(Value, [bool; 2])> {
        let [a, b, c, d] = self.bytes(value, true, DEPTH);
        let (low, high) = as_half(a, b).zip(as_half(c, d))?;
        (low.0 == high.0).then_some((low.0, [low.1, high.1]))
    }

    /// `a | b` and the shifts and masks that place their bytes, in one instruction.
    pub(super) fn permute(&mut self, a: Value, b: Value) -> Option<MachineValue> {
        if !self.share_no_byte(a, b) || !self.target.has(V_PERM_B32) || are_scalar(&[self.get(a), self.get(b)]) {
            return None;
        }
        let (sides, words) = [true, false].into_iter().find_map(|joins| {
            let sides = [a, b].map(|side| self.bytes(side, joins, DEPTH));
            Some((sides, two_words(join(sides[0], sides[1]))?))
        })?;
        let bytes = join(sides[0], sides[1]);
        if bytes == [0, 1, 2, 3].map(|byte| Some((words[0], byte))) {
            return Some(self.get(words[0]));
        } else if let (Some((low, false)), Some((high, false))) =
            (as_half(bytes[0], bytes[1]), as_half(bytes[2], bytes[3]))
            && let Some(pair) = self.narrow_to_high_half(low, high)
        {
            return Some(pair);
        }
        // `v_lshl_or_b32` and `v_and_or_b32` do one step, and need no selector.
        let steps = |side: Value, bytes: Bytes| {
            let is_all_from = |word: Value| bytes.iter().flatten().all(|byte| byte.0 == word);
            match self.foldable(side) {
                _ if is_all_from(side) => 0,
                (Op::Shl | Op::And, &[word, _]) if is_all_from(word) && self.target.has(V_LSHL_OR_B32) => 1,
                _ => 2,
            }
        };
        let [low, high] = words.map(|word| self.get(word));
        if steps(a, sides[0]) + steps(b, sides[1]) < 2 || !low.is_vector() || !high.is_vector() {
            return None;
        }
        let select = |(word, byte): (Value, usize)| byte as u32 + if word == words[0] { 0 } else { 4 };
        let selectors = bytes.iter().rev().fold(0, |all, byte| all << 8 | byte.map_or(ZEROS, select));
        Some(self.valu(V_PERM_B32, &[high, low, MachineValue::imm(selectors)]))
    }

    /// The field that an `i32` is, if it is one.
    pub(super) fn field(&self, value: Value) -> Option<Field> {
        let constant = |value| self.body.as_const(value).map(|bits| bits as u32);
        let (op, args) = self.view(value);
        let (word, offset, bits) = match (op, args) {
            (Op::And, &[word, kept]) => {
                (word, 0, constant(kept).filter(|it| matches!(it, 0xff | 0xffff))?.count_ones())
            }
            (Op::LShr | Op::AShr, &[word, amount]) => (word, constant(amount)?, 32u32.checked_sub(constant(amount)?)?),
            (Op::UBitField | Op::SBitField, &[word, offset, width]) => (word, constant(offset)?, constant(width)?),
            _ => return None,
        };
        let signed = matches!(op, Op::AShr | Op::SBitField);
        matches!((offset, bits), (0 | 8 | 16 | 24, 8) | (0 | 16, 16)).then_some(Field { word, offset, bits, signed })
    }

    /// The factors of a product of the same byte of two dwords.
    pub(super) fn byte_factors(&self, value: Value) -> Option<[Field; 2]> {
        let (Op::Mul, &[a, b]) = self.foldable(value) else { return None };
        let (a, b) = (self.field(a).filter(|a| a.bits == 8)?, self.field(b).filter(|b| b.bits == 8)?);
        (a.offset == b.offset).then_some(if (a.word, a.signed) <= (b.word, b.signed) { [a, b] } else { [b, a] })
    }

    fn adds_byte_product(&self, value: Value, depth: u32) -> bool {
        match self.foldable(value) {
            (Op::Add, terms) => depth > 0 && terms.iter().any(|&term| self.adds_byte_product(term, depth - 1)),
            _ => self.byte_factors(value).is_some(),
        }
    }

    /// Sorts the operands of a sum, and those of the sums below it until four are products of bytes.
    fn gather(&self, terms: [Value; 2], addends: &mut Addends, depth: u32) {
        let [a, b] = terms;
        for term in if self.byte_factors(a).is_some() { [a, b] } else { [b, a] } {
            match self.foldable(term) {
                _ if addends.products.len() == 4 => addends.others.push(term),
                (Op::Add, &[x, y]) if depth > 0 && self.adds_byte_product(term, 2) => {
                    self.gather([x, y], addends, depth - 1);
                }
                _ if let Some(factors) = self.byte_factors(term) => addends.products.push(factors),
                _ => addends.others.push(term),
            }
        }
    }

    /// `a + b` as a dot product, if it sums the products of all four bytes of two dwords and at most one other value.
    pub(super) fn dot_of_bytes(&mut self, a: Value, b: Value) -> Option<MachineValue> {
        let mut addends = Addends::default();
        self.gather([a, b], &mut addends, 3);
        let Addends { products, others } = addends;
        let key = |factors: &[Field; 2]| factors.map(|field| (field.word, field.signed));
        let [(x, x_is_signed), (y, y_is_signed)] = key(products.first()?);
        let offsets = products.iter().filter(|it| key(it) == key(&products[0])).map(|it| 1 << (it[0].offset / 8));
        let factors = [self.get(x), self.get(y)];
        if offsets.fold(0, |all, offset| all | offset) != 0b1111 || others.len() > 1 || are_scalar(&factors) {
            return None;
        }
        let dot = Dot { signed: [x_is_signed, y_is_signed], clamp: false };
        let opcode = dot_opcode(dot, Type::I8.by(4), Type::I32, self.target)?;
        let sum = others.first().map_or(MachineValue::ZERO, |&other| self.get(other));
        Some(self.dot_instruction(opcode, dot, factors, sum))
    }
}

/// The bytes of an `Or` whose operands share none.
fn join(a: Bytes, b: Bytes) -> Bytes {
    std::array::from_fn(|index| a[index].or(b[index]))
}

fn as_half(low: Option<(Value, usize)>, high: Option<(Value, usize)>) -> Option<(Value, bool)> {
    let (word, byte) = low?;
    (byte % 2 == 0 && high == Some((word, byte + 1))).then_some((word, byte == 2))
}

/// The values that the bytes come from, if they are one or two.
fn two_words(bytes: Bytes) -> Option<[Value; 2]> {
    let mut words = bytes.into_iter().flatten().map(|(word, _)| word);
    let first = words.next()?;
    let second = words.find(|&word| word != first).unwrap_or(first);
    words.all(|word| word == first || word == second).then_some([first, second])
}
