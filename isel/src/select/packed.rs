//! Patterns for pairs of values in one instruction.

use wavelift_ir::{Flags, Op, Type, Value};
use wavelift_mc::op::*;
use wavelift_mc::{Modifiers, Opcode};

use super::multiply_add::{Shape, Source, Terms};
use super::{MachineValue, Selection};

/// A pair that costs instructions to form is only worth it if more operations use it.
const MAX_USES_APART: u32 = 2;

/// A source of a packed operation: for each lane of the result, whether it takes the high lane, and whether negated.
#[derive(Clone, Copy)]
struct Pair {
    val: MachineValue,
    is_high: [bool; 2],
    negated: [bool; 2],
}

impl Pair {
    fn straight(val: MachineValue) -> Pair {
        Pair { val: val.unmodified(), is_high: [false, true], negated: [val.is_negated(); 2] }
    }

    fn negated_if(self, negated: bool) -> Pair {
        Pair { negated: self.negated.map(|own| own ^ negated), ..self }
    }
}

impl Selection<'_> {
    fn packed_valu(&mut self, opcode: Opcode, pairs: &[Pair]) -> MachineValue {
        let unused = 0b111 >> pairs.len() << pairs.len();
        let (mut mods, mut sources) =
            (Modifiers { op_sel_hi: unused, ..Modifiers::default() }, [MachineValue::NONE; 3]);
        for (index, &Pair { val, is_high, negated }) in pairs.iter().enumerate() {
            mods.op_sel |= u8::from(is_high[0]) << index;
            mods.op_sel_hi |= u8::from(is_high[1]) << index;
            mods.neg |= u8::from(negated[0]) << index;
            mods.abs |= u8::from(negated[1]) << index;
            sources[index] = self.packed_source(val);
        }
        self.modified_valu(opcode, &sources[..pairs.len()], mods)
    }

    /// A sum or product of `<2 x f32>`.
    fn packed_f32(&mut self, value: Value, terms: &Terms) -> MachineValue {
        if terms.values.iter().any(|&term| self.is_better_apart(term)) {
            let may_fuse = terms.shape == Shape::Sum && self.has_flag(value, Flags::CONTRACT);
            let [low, high] = [0, 1].map(|lane| {
                if let Some(sources) = may_fuse.then(|| self.fused_lane(terms, lane)).flatten() {
                    return self.combine(Shape::Fused, Type::F32, sources, None);
                }
                let sources =
                    [0, 1, 2].map(|it| self.lane_source(terms.values[it], lane).negated_if(terms.negated[it]));
                self.combine(terms.shape, Type::F32, sources, None)
            });
            return MachineValue::pair(low, high);
        }
        let mut pairs = [0, 1, 2].map(|it| self.pair_of_floats(terms.values[it]).negated_if(terms.negated[it]));
        let pairs = &mut pairs[..terms.count()];
        // One VGPR serves both lanes, wherever it is: `lower` selects it from its pair.
        for Pair { val, is_high, .. } in pairs.iter_mut().filter(|it| it.val.lo() == it.val.hi() && it.val.is_vector())
        {
            (*val, *is_high) = (val.lo(), [false, true]);
        }
        self.packed_valu(by_shape(terms.shape, [V_PK_MUL_F32, V_PK_ADD_F32, V_PK_FMA_F32]), pairs)
    }

    /// The factors and the addend of one lane of a sum, if a product was put in that lane for it alone.
    fn fused_lane(&self, sum: &Terms, lane: usize) -> Option<[Source; 3]> {
        [[0, 1], [1, 0]].into_iter().find_map(|[term, other]| {
            let (Op::Vector, lanes) = self.foldable(sum.values[term]) else { return None };
            let (product, [a, b]) = match self.foldable(lanes[lane]) {
                (Op::FMul, &[a, b]) => (lanes[lane], [a, b].map(|factor| self.mixed_source(factor))),
                (Op::Extract, &[pair, index]) if self.body[pair].block == self.block.into() => {
                    let ((Op::FMul, &[a, b]), index) = (self.view(pair), self.body.as_const(index)?) else {
                        return None;
                    };
                    (pair, [a, b].map(|factor| self.lane_source(factor, index as usize)))
                }
                _ => return None,
            };
            let addend = self.lane_source(sum.values[other], lane).negated_if(sum.negated[other]);
            self.has_flag(product, Flags::CONTRACT).then(|| [a.negated_if(sum.negated[term]), b, addend])
        })
    }

    fn lane_source(&self, pair: Value, lane: usize) -> Source {
        match self.view(pair) {
            (Op::Vector, lanes) => self.mixed_source(lanes[lane]),
            _ => Source::whole(if lane == 0 { self.get(pair).lo() } else { self.get(pair).hi() }),
        }
    }

    /// Whether two instructions on the lanes save the conversions or the moves that forming this pair would take.
    fn is_better_apart(&self, pair: Value) -> bool {
        let (Op::Vector, &[low, high]) = self.view(pair) else { return false };
        if self.input.uses[pair] > MAX_USES_APART {
            return false;
        }
        let is_bound = |lane| self.get(lane).is_vector() && self.place_in_tuple(lane).is_some();
        let val = self.get(pair);
        let needs_moves = val.is_vector() && !val.is_all_vector() || is_bound(low) || is_bound(high);
        needs_moves && low != high && self.tuple_pair([low, high]).is_none()
            || [low, high].iter().any(|&lane| self.mixed_source(lane).half.is_some())
    }

    /// The vector that a dword is a lane of, and its number there.
    fn place_in_tuple(&self, mut lane: Value) -> Option<(Value, usize)> {
        if let (Op::Bitcast, &[bits]) = self.view(lane) {
            lane = bits;
        }
        let (Op::Extract, &[vector, index]) = self.view(lane) else { return None };
        Some((vector, self.body.as_const(index)? as usize))
    }

    /// For two lanes from one aligned register pair of a vector: that pair, and whether each is its high register.
    fn tuple_pair(&self, lanes: [Value; 2]) -> Option<(MachineValue, [bool; 2])> {
        let ((vector, low), (other, high)) = self.place_in_tuple(lanes[0]).zip(self.place_in_tuple(lanes[1]))?;
        let parts = (vector == other && low / 2 == high / 2).then(|| self.parts(vector))?;
        Some((MachineValue::of(parts.get(low & !1..=low | 1)?), [low % 2 == 1, high % 2 == 1]))
    }

    fn pair_of_floats(&self, pair: Value) -> Pair {
        let (Op::Vector, &[low, high]) = self.view(pair) else { return Pair::straight(self.get(pair)) };
        let [(low, low_flips), (high, high_flips)] = [low, high].map(|lane| match self.view(lane) {
            (Op::FNeg, &[inner]) => (inner, true),
            _ => (lane, false),
        });
        let gathered = (MachineValue::pair(self.get(low), self.get(high)), [false, true]);
        let (val, is_high) = self.tuple_pair([low, high]).unwrap_or(gathered);
        Pair { val, is_high, negated: [low_flips, high_flips] }
    }

    fn pair_of_halves(&self, pair: Value) -> Pair {
        let (inner, signs) = self.strip_signs(pair);
        match self.view(inner) {
            (Op::Bitcast, &[word])
                if self.body.ty(word) == Type::I32
                    && let Some((word, is_high)) = self.shuffled_halves(word) =>
            {
                Pair { is_high, ..Pair::straight(signs.apply(self.get(word))) }
            }
            _ => Pair::straight(signs.apply(self.get(inner))),
        }
    }

    /// Constants go through an SGPR, because each generation values them over the two halves in its own way.
    pub(super) fn packed_source(&mut self, source: MachineValue) -> MachineValue {
        if source.as_const().is_some_and(|bits| bits != 0) { self.in_sgprs(source) } else { source }
    }

    /// Two `f32` rounded to 16 bits each.
    fn packed_conversion(&mut self, value: Value, pair: Value) -> MachineValue {
        let sources = match self.view(pair) {
            (Op::Vector, &[low, high]) => [low, high].map(|lane| self.float_source(lane)),
            _ => [self.get(pair).lo(), self.get(pair).hi()],
        };
        let is_half = self.body.ty(value).lane() == Type::F16;
        self.valu(if is_half { V_CVT_PK_F16_F32 } else { V_CVT_PK_BF16_F32 }, &sources)
    }

    pub(super) fn packed(&mut self, value: Value) -> Option<MachineValue> {
        let (op, args) = self.body.view(value);
        if op == Op::FConvert {
            return Some(self.packed_conversion(value, args[0]));
        } else if let Some(terms) = self.terms(value) {
            if self.body.ty(value).lane() == Type::F32 {
                return Some(self.packed_f32(value, &terms));
            }
            let pairs = [0, 1, 2].map(|it| self.pair_of_halves(terms.values[it]).negated_if(terms.negated[it]));
            let opcode = by_shape(terms.shape, [V_PK_MUL_F16, V_PK_ADD_F16, V_PK_FMA_F16]);
            return Some(self.packed_valu(opcode, &pairs[..terms.count()]));
        }
        let opcode = match op {
            Op::FNeg => return Some(self.bitwise(Op::Xor, self.get(args[0]), MachineValue::imm(0x8000_8000))),
            Op::FMin => V_PK_MIN_F16,
            Op::FMax => V_PK_MAX_F16,
            Op::Add => V_PK_ADD_U16,
            Op::Sub => V_PK_SUB_U16,
            Op::Mul => V_PK_MUL_LO_U16,
            Op::Shl => V_PK_LSHLREV_B16,
            Op::LShr => V_PK_LSHRREV_B16,
            Op::AShr => V_PK_ASHRREV_I16,
            Op::UMin => V_PK_MIN_U16,
            Op::UMax => V_PK_MAX_U16,
            Op::SMin => V_PK_MIN_I16,
            Op::SMax => V_PK_MAX_I16,
            _ => return None,
        };
        let [a, b] = [args[0], args[1]].map(|arg| self.pair_of_halves(arg));
        Some(self.packed_valu(opcode, &if matches!(op, Op::Shl | Op::LShr | Op::AShr) { [b, a] } else { [a, b] }))
    }
}

/// Picks from the instructions for a product, a sum and both.
fn by_shape(shape: Shape, [product, sum, both]: [Opcode; 3]) -> Opcode {
    match shape {
        Shape::Product => product,
        Shape::Sum => sum,
        Shape::Fused | Shape::Unfused => both,
    }
}
