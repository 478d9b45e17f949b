//! Values as strings of bits, so that they can be cut anywhere, not only between lanes.

use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;
use wavelift_ir::{Op, Scalar, Type, Value};

use super::{Lanes, Walk, register_type};

/// The low bits of an `i32`, and where in a string they end.
#[derive(Clone, Copy)]
struct Chunk {
    value: Value,
    bits: u32,
    end: u32,
}

/// The dword that a lane was cut from, and its first bit there.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Origin(PackedOption<Value>, u32);

#[derive(Default)]
pub(super) struct BitString(SmallVec<[Chunk; 16]>);

impl BitString {
    /// Dwords of any type, which may only be cut between them.
    pub(super) fn of_dwords(dwords: &[Value]) -> BitString {
        let mut string = BitString::default();
        dwords.iter().for_each(|&dword| string.push(dword, 32));
        string
    }

    /// The value that is the string's whole dword at bit `at`, if there is one and it is quickly found.
    fn dword_at(&self, at: u32) -> Option<Value> {
        let chunk = self.0.get(at as usize / 32)?;
        ((chunk.end, chunk.bits) == (at / 32 * 32 + 32, 32)).then_some(chunk.value)
    }

    /// Appends the low `bits` bits of an `i32`.
    pub(super) fn push(&mut self, value: Value, bits: u32) {
        let end = self.0.last().map_or(0, |last| last.end) + bits;
        self.0.push(Chunk { value, bits, end });
    }
}

impl Walk<'_> {
    /// A legal scalar as an `i32` or `i64` with the same low bits.
    pub(super) fn integer_of(&mut self, value: Value) -> Value {
        match self.e.ty(value) {
            Type::I1 => self.e.convert(Op::ZExt, Type::I32, value),
            Type::F16 => {
                let short = self.e.bitcast(Type::I16, value);
                self.e.convert(Op::ZExt, Type::I32, short)
            }
            ty => self.e.bitcast(Type::int(ty.bits() as u8), value),
        }
    }

    /// The inverse of [`Walk::integer_of`], for a lane of type `ty`.
    pub(super) fn lane_of(&mut self, ty: Type, integer: Value) -> Value {
        match ty.scalar {
            Scalar::Int(1) => {
                let bit = self.e.binary(Op::And, integer, 1);
                self.e.icmp(wavelift_ir::IntCond::Ne, bit, 0)
            }
            Scalar::F16 => {
                let short = self.e.convert(Op::Trunc, Type::I16, integer);
                self.e.bitcast(Type::F16, short)
            }
            _ => self.e.bitcast(register_type(ty), integer),
        }
    }

    pub(super) fn bit_string(&mut self, ty: Type, lanes: &[Value]) -> BitString {
        let mut string = BitString::default();
        let bits = ty.lane_bits();
        for group in lanes.chunks((32 / bits).max(1) as usize) {
            if bits > 32 {
                string.push(self.e.low(group[0]), 32);
                string.push(self.e.high(group[0]), bits - 32);
            } else if let Some(dword) = self.common_origin(group, bits) {
                string.push(dword, 32);
            } else {
                group.iter().for_each(|&lane| string.push(self.integer_of(lane), bits));
            }
        }
        string
    }

    /// The dword that these lanes are all of, in order. Most vectors are only moved, and folding their shifts and casts
    /// away would take several times as long.
    fn common_origin(&self, lanes: &[Value], bits: u32) -> Option<Value> {
        let dword = self.tables.origins[*lanes.last()?].0.expand()?;
        let is_in_place = |(&lane, number): (&Value, u32)| {
            self.tables.origins[lane] == Origin(dword.into(), number * bits) || number == 0 && lane == dword
        };
        (lanes.len() as u32 * bits == 32 && lanes.iter().zip(0..).all(is_in_place)).then_some(dword)
    }

    /// Four bytes as a dword, if that takes no instruction.
    pub(super) fn free_dword(&mut self, bytes: &[Value]) -> Option<Value> {
        let append = |all: u64, &byte| Some(all << 8 | self.e.body().as_const(byte)? & 0xff);
        match bytes.iter().rev().try_fold(0, append) {
            Some(bits) => Some(self.e.constant(Type::I32, bits)),
            None => self.common_origin(bytes, 8),
        }
    }

    pub(super) fn bit_string_of(&mut self, original: Value) -> BitString {
        let lanes = Lanes::from_slice(self.lanes(original));
        self.bit_string(self.source.ty(original), &lanes)
    }

    /// An `i32` whose low `bits` bits are those of the string from `start` on, with zeros past its end.
    pub(super) fn cut(&mut self, string: &BitString, start: u32, bits: u32) -> Value {
        // Most strings are of whole dwords, and are cut between them.
        let whole = string.dword_at(start).filter(|_| bits == 32 && start.is_multiple_of(32));
        whole.unwrap_or_else(|| self.cut_anywhere(string, start, bits))
    }

    fn cut_anywhere(&mut self, string: &BitString, start: u32, bits: u32) -> Value {
        let first = string.0.partition_point(|chunk| chunk.end <= start);
        let mut result = None;
        let mut done = 0;
        for chunk in &string.0[first..] {
            let available = chunk.end - (start + done);
            let mut part = chunk.value;
            if available < chunk.bits {
                part = self.e.binary(Op::LShr, part, chunk.bits - available);
            }
            if done + available < bits {
                part = self.zero_extend(part, available);
            }
            if let Some(lower) = result {
                let upper = self.e.binary(Op::Shl, part, done);
                part = self.e.binary(Op::Or, upper, lower);
            }
            (result, done) = (Some(part), done + available);
            if done >= bits {
                break;
            }
        }
        result.expect("a cut starts inside the string")
    }

    /// `count` dwords of the string, from `start` on.
    pub(super) fn cut_dwords(&mut self, string: &BitString, start: u32, count: u32) -> Lanes {
        (0..count).map(|index| self.cut(string, start + 32 * index, 32)).collect()
    }

    /// The value of type `ty` that the string has from `start` on.
    pub(super) fn cut_lanes(&mut self, string: &BitString, start: u32, ty: Type) -> Lanes {
        let bits = ty.lane_bits();
        let cut_lane = |lane| {
            let (start, first_new) = (start + lane * bits, self.e.body().insts.next_key());
            let mut integer = self.cut(string, start, bits.min(32));
            if bits > 32 {
                let high = self.cut(string, start + 32, bits - 32);
                integer = self.e.join(integer, high);
            }
            let lane = self.lane_of(ty, integer);
            // An older value or a constant may be used where the dword is not available.
            if lane >= first_new
                && self.e.body()[lane].block.is_some()
                && start % 32 + bits <= 32
                && let Some(dword) = string.dword_at(start).filter(|&dword| self.e.ty(dword) == Type::I32)
            {
                self.tables.origins[lane] = Origin(dword.into(), start % 32);
            }
            lane
        };
        (0..ty.lanes.into()).map(cut_lane).collect()
    }

    /// A value of at most 16 dwords as one `i32` or `<N x i32>`.
    pub(super) fn pack(&mut self, original: Value) -> Value {
        let string = self.bit_string_of(original);
        let dwords = self.cut_dwords(&string, 0, self.source.ty(original).dwords());
        self.e.vector(&dwords)
    }

    /// Appends an `i32` or the lanes of a `<N x i32>`.
    pub(super) fn push_dwords(&mut self, string: &mut BitString, dwords: Value) {
        for lane in 0..self.e.ty(dwords).lanes {
            string.push(self.e.extract(dwords, lane.into()), 32);
        }
    }

    /// The inverse of [`Walk::pack`].
    pub(super) fn unpack(&mut self, ty: Type, dwords: Value) -> Lanes {
        let mut string = BitString::default();
        self.push_dwords(&mut string, dwords);
        self.cut_lanes(&string, 0, ty)
    }
}
