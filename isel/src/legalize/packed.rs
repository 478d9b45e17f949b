//! Operations that work on several narrow lanes of one register.
//!
//! Lanes are kept apart between instructions all the same: packing what was just unpacked folds away.

use smallvec::SmallVec;
use wavelift_ir::{Dot, Flags, Inst, Op, Type, Value};
use wavelift_mc::{Opcode, Target, op};

use super::bits::BitString;
use super::{Lanes, Walk};

/// The sign bit of each byte of a dword.
const BYTE_SIGNS: u64 = 0x8080_8080;

/// The instruction for a dot product of vectors of type `from` into a `to`, if the target has one.
pub fn dot_opcode(dot: Dot, from: Type, to: Type, target: Target) -> Option<Opcode> {
    let candidates: &[Opcode] = match (from.lane(), to, dot.signed) {
        _ if from.bits() != 32 => &[],
        (Type::F16, Type::F32, _) => &[op::V_DOT2_F32_F16],
        (Type::F16, Type::F16, _) if !dot.clamp => &[op::V_DOT2_F16_F16],
        (Type::BF16, Type::F32, _) => &[op::V_DOT2_F32_BF16],
        (Type::I16, Type::I32, [true, true]) => &[op::V_DOT2_I32_I16],
        (Type::I16, Type::I32, [false, false]) => &[op::V_DOT2_U32_U16],
        (Type::I8, Type::I32, [false, false]) => &[op::V_DOT4_U32_U8],
        (Type::I8, Type::I32, [true, true]) => &[op::V_DOT4_I32_IU8, op::V_DOT4_I32_I8],
        (Type::I8, Type::I32, _) => &[op::V_DOT4_I32_IU8],
        (_, Type::I32, [false, false]) if from.lanes == 8 => &[op::V_DOT8_U32_U4],
        (_, Type::I32, [true, true]) if from.lanes == 8 => &[op::V_DOT8_I32_IU4, op::V_DOT8_I32_I4],
        (_, Type::I32, _) if from.lanes == 8 => &[op::V_DOT8_I32_IU4],
        _ => &[],
    };
    candidates.iter().copied().find(|&opcode| target.has(opcode))
}

impl Walk<'_> {
    /// Whether a value of this type is worked on, and passed along edges, two lanes to a register.
    pub(super) fn is_packed(&self, ty: Type) -> bool {
        ty.is_vector() && ty.lane_bits() == 16 && self.target.has(op::V_PK_ADD_F16)
    }

    /// The lanes of a vector operation that is done several at a time, but for those left over. Empty for any other.
    pub(super) fn paired_lanes(&mut self, value: Value) -> Lanes {
        use Op::*;
        let Inst { op, ty, flags, .. } = self.source[value];
        let args = self.source.args(value);
        if ty.lane() == Type::F32
            && matches!(op, FAdd | FSub | FMul | Fma | FMulAdd)
            && self.target.has(op::V_PK_FMA_F32)
        {
            return (0..usize::from(ty.lanes / 2)).flat_map(|pair| self.float_pair(value, pair)).collect();
        }
        if op == FConvert
            && ty.is_vector()
            && self.source.ty(args[0]).lane() == Type::F32
            && self.rounds_in_pairs(ty.lane())
        {
            let mut results = BitString::default();
            for pair in 0..usize::from(ty.lanes / 2) {
                let singles = [0, 1].map(|lane| self.lanes(args[0])[2 * pair + lane]);
                results.push(self.round_pair(singles, ty.lane()), 32);
            }
            return self.cut_lanes(&results, 0, ty.by(ty.lanes & !1));
        }
        if ty.lane() == Type::I8
            && ty.lanes >= 4
            && matches!(op, Add | Sub | And | Or | Xor | UAddSat | SAddSat | SSubSat)
        {
            return self.byte_lanes(op, ty, [args[0], args[1]]).unwrap_or_default();
        }
        let has_packed_form = match op {
            FAdd | FSub | FMul | Fma | FMulAdd | FMin | FMax | FNeg | FAbs => ty.lane() == Type::F16,
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | UMin | UMax | SMin | SMax => true,
            Select => !self.source.ty(args[0]).is_vector(),
            _ => false,
        };
        if !has_packed_form || !self.is_packed(ty) {
            return Lanes::new();
        }
        let strings: SmallVec<[BitString; 3]> =
            args[usize::from(op == Select)..].iter().map(|&arg| self.bit_string_of(arg)).collect();
        let mut results = BitString::default();
        for pair in 0..u32::from(ty.lanes / 2) {
            let words: Lanes = strings.iter().map(|string| self.cut(string, 32 * pair, 32)).collect();
            let result = match op {
                Select => {
                    let condition = self.scalar(args[0]);
                    self.e.select(Type::I32, condition, words[0], words[1])
                }
                And | Or | Xor => self.e.binary(op, words[0], words[1]),
                FAbs => self.e.binary(And, words[0], 0x7fff_7fff),
                _ => self.packed_arithmetic(op, ty.by(2), flags, words),
            };
            results.push(result, 32);
        }
        self.cut_lanes(&results, 0, ty.by(ty.lanes & !1))
    }

    /// An operation on bytes, four at a time, if its operands are in dwords already and nothing can saturate.
    fn byte_lanes(&mut self, op: Op, ty: Type, args: [Value; 2]) -> Option<Lanes> {
        let mut results = BitString::default();
        for first in (0..usize::from(ty.lanes & !3)).step_by(4) {
            let [a, b] = args.map(|arg| {
                let lanes = Lanes::from_slice(&self.lanes(arg)[first..first + 4]);
                self.free_dword(&lanes)
            });
            results.push(self.bytewise(op, a?, b?)?, 32);
        }
        Some(self.cut_lanes(&results, 0, ty.by(ty.lanes & !3)))
    }

    /// The low seven bits of each byte are added or subtracted with room for their carry. The signs follow by `Xor`.
    fn bytewise(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let known_signs = |word| match self.e.body().as_const(word) {
            Some(bits) => Some(bits & BYTE_SIGNS),
            None => (self.e.known(word).possible_bits() & BYTE_SIGNS == 0).then_some(0),
        };
        let signs = known_signs(a).zip(known_signs(b));
        let subtracts = match op {
            Op::And | Op::Or | Op::Xor => return Some(self.e.binary(op, a, b)),
            Op::Add | Op::Sub => op == Op::Sub,
            Op::UAddSat if signs == Some((0, 0)) => false,
            Op::SAddSat if signs.is_some_and(|(a, b)| a ^ b == BYTE_SIGNS) => false,
            Op::SSubSat if signs.is_some_and(|(a, b)| a == b) => true,
            _ => return None,
        };
        let differing = match signs {
            Some((a, b)) => self.e.constant(Type::I32, a ^ b),
            None => self.e.binary(Op::Xor, a, b),
        };
        let flips = self.e.binary(Op::Xor, differing, if subtracts { BYTE_SIGNS } else { 0 });
        let flips = self.e.binary(Op::And, flips, BYTE_SIGNS);
        let a = if subtracts { self.e.binary(Op::Or, a, BYTE_SIGNS) } else { self.e.binary(Op::And, a, !BYTE_SIGNS) };
        let b = self.e.binary(Op::And, b, !BYTE_SIGNS);
        let rest = self.e.binary(if subtracts { Op::Sub } else { Op::Add }, a, b);
        Some(self.e.binary(Op::Xor, rest, flips))
    }

    /// A choice between a constant and the high half of a dword, made there. The shift then often folds into its user,
    /// as it does after rounding to `bf16`.
    pub(super) fn select_high_half(&mut self, args: &[Value]) -> Option<Value> {
        let body = self.e.body();
        let unshifted = |value| match body.view(value) {
            (Op::LShr, &[word, amount]) if body.as_const(amount) == Some(16) => Some(word),
            _ => None,
        };
        let (word, constant, is_word_first) = match (unshifted(args[1]), unshifted(args[2])) {
            (Some(word), None) => (word, body.as_const(args[2])?, true),
            (None, Some(word)) => (word, body.as_const(args[1])?, false),
            _ => return None,
        };
        let raised = self.e.constant(Type::I32, constant << 16);
        let [first, second] = if is_word_first { [word, raised] } else { [raised, word] };
        let chosen = self.e.select(Type::I32, args[0], first, second);
        Some(self.e.binary(Op::LShr, chosen, 16))
    }

    /// Whether one instruction rounds two `f32` to this type.
    pub(super) fn rounds_in_pairs(&self, to: Type) -> bool {
        to.bits() == 16 && self.target.has(if to == Type::F16 { op::V_CVT_PK_F16_F32 } else { op::V_CVT_PK_BF16_F32 })
    }

    /// The dword that that instruction gives.
    pub(super) fn round_pair(&mut self, singles: [Value; 2], to: Type) -> Value {
        let pair = self.e.emit(Op::Vector, Type::F32.by(2), Flags::empty(), &singles);
        let rounded = self.e.convert(Op::FConvert, to.by(2), pair);
        self.e.bitcast(Type::I32, rounded)
    }

    /// Two lanes of `f32` arithmetic as one instruction on register pairs.
    fn float_pair(&mut self, value: Value, pair: usize) -> [Value; 2] {
        let (Inst { op, flags, .. }, ty) = (self.source[value], Type::F32.by(2));
        let mut args = Lanes::new();
        for &arg in self.source.args(value) {
            let lanes = [0, 1].map(|lane| self.lanes(arg)[2 * pair + lane]);
            args.push(self.e.emit(Op::Vector, ty, Flags::empty(), &lanes));
        }
        let result = self.e.emit(if op == Op::FMulAdd { Op::Fma } else { op }, ty, flags, &args);
        [0, 1].map(|lane| {
            let index = self.e.constant(Type::I32, lane);
            self.e.emit(Op::Extract, Type::F32, Flags::empty(), &[result, index])
        })
    }

    fn packed_arithmetic(&mut self, op: Op, ty: Type, flags: Flags, mut args: Lanes) -> Value {
        let needs_quiet = matches!(op, Op::FMin | Op::FMax) && self.minds_signalling(flags);
        for arg in &mut args {
            *arg = self.e.bitcast(ty, *arg);
            let is_quiet = matches!(self.e.body()[*arg].op, Op::FAdd | Op::FMul | Op::Fma | Op::FMin | Op::FMax);
            if needs_quiet && !is_quiet {
                *arg = self.e.binary(Op::FMax, *arg, *arg);
            }
        }
        let op = match op {
            Op::FMulAdd => Op::Fma,
            Op::FSub => {
                args[1] = self.e.unary(Op::FNeg, args[1]);
                Op::FAdd
            }
            _ => op,
        };
        let result = self.e.emit(op, ty, flags, &args);
        self.e.bitcast(Type::I32, result)
    }

    pub(super) fn packed_dot(&mut self, dot: Dot, ty: Type, args: &[Value]) -> Option<Value> {
        let from = self.source.ty(args[0]);
        dot_opcode(dot, from, ty, self.target)?;
        let [a, b] = [args[0], args[1]].map(|arg| {
            let word = self.pack(arg);
            self.e.bitcast(from, word)
        });
        let accumulator = self.scalar(args[2]);
        Some(self.e.emit(Op::Dot(dot), ty, Flags::empty(), &[a, b, accumulator]))
    }
}
