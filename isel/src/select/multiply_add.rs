//! Float sums and products: which of them fuse, and the mixed forms that read or write `f16`.

use wavelift_ir::{Flags, Op, Type, Value};
use wavelift_mc::op::*;
use wavelift_mc::{Modifiers, Opcode};
use wavelift_mir::{self as mir, Class};

use super::float::by_type;
use super::{MachineValue, Part, Selection};

/// A conversion with more uses is made once, since its users then have short encodings, and can be paired.
/// With dual issue, nearly any two of them can, so the limit is one less.
const MAX_MIXED_USES: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// `a * b`.
    Product,
    /// `a + b`.
    Sum,
    /// `a * b + c`, rounded once.
    Fused,
    /// The same rounded twice, by `v_mad_f32`, which always flushes denormals.
    Unfused,
}

/// The arithmetic that one instruction can do for a value.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub shape: Shape,
    /// Of two, the second is repeated.
    pub values: [Value; 3],
    pub negated: [bool; 3],
}

impl Terms {
    pub fn count(&self) -> usize {
        if matches!(self.shape, Shape::Product | Shape::Sum) { 2 } else { 3 }
    }
}

/// An operand of a sum or product.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub val: MachineValue,
    /// For an `f16` that the instruction widens: whether it is the high half of `val`.
    pub half: Option<bool>,
}

impl Source {
    const ONE: Source = Source { val: MachineValue::imm(0x3c00), half: Some(false) };

    pub fn whole(val: MachineValue) -> Source {
        Source { val, half: None }
    }

    pub fn negated_if(self, negated: bool) -> Source {
        Source { val: if negated { self.val.negated() } else { self.val }, ..self }
    }
}

impl Selection<'_> {
    /// `None` unless the value is a float sum or product, of scalars or of pairs.
    pub(super) fn terms(&self, value: Value) -> Option<Terms> {
        let has_unfused =
            || self.kernel.flush_f32_denormals && self.body.ty(value) == Type::F32 && self.target.has(V_MAD_F32);
        let (shape, values, negated) = match self.body.view(value) {
            (Op::FMul, &[a, b]) => (Shape::Product, [a, b, b], [false; 3]),
            (Op::FMulAdd, &[a, b, c]) if has_unfused() => (Shape::Unfused, [a, b, c], [false; 3]),
            (Op::Fma | Op::FMulAdd, &[a, b, c]) => (Shape::Fused, [a, b, c], [false; 3]),
            (op @ (Op::FAdd | Op::FSub), &[a, b]) => {
                let subtracts = op == Op::FSub;
                for (term, addend, signs) in [(a, b, [false, subtracts]), (b, a, [subtracts, false])] {
                    let (product, flips) = match self.foldable(term) {
                        (Op::FNeg, &[inner]) => (inner, true),
                        _ => (term, false),
                    };
                    let (Op::FMul, &[p, q]) = self.foldable(product) else { continue };
                    let shape = if has_unfused() { Shape::Unfused } else { Shape::Fused };
                    if shape == Shape::Unfused || [value, product].iter().all(|&it| self.has_flag(it, Flags::CONTRACT))
                    {
                        return Some(Terms {
                            shape,
                            values: [p, q, addend],
                            negated: [signs[0] ^ flips, false, signs[1]],
                        });
                    }
                }
                (Shape::Sum, [a, b, b], [false, subtracts, false])
            }
            _ => return None,
        };
        Some(Terms { shape, values, negated })
    }

    /// An `f32` operand. One that was widened from `f16` is taken from before that, where that pays.
    pub(super) fn mixed_source(&self, value: Value) -> Source {
        let (inner, signs) = self.strip_signs(value);
        match self.body.view(inner) {
            (Op::FConvert, &[narrow]) if self.body.ty(narrow) == Type::F16 && self.may_mix(inner) => {
                let source = self.half_source(narrow);
                Source { val: signs.apply(source.val), ..source }
            }
            _ => Source::whole(signs.apply(self.get(inner))),
        }
    }

    fn may_mix(&self, widened: Value) -> bool {
        self.target.has(V_FMA_MIX_F32)
            && self.body[widened].block == self.block.into()
            && self.input.uses[widened] <= MAX_MIXED_USES - u32::from(self.target.has_dual_issue())
    }

    /// An `f16` as a half of the dword that it came from.
    fn half_source(&self, value: Value) -> Source {
        let (inner, signs) = self.strip_signs(value);
        let (word, is_high) = self.half_of(inner);
        Source { val: signs.apply(self.get(word)), half: Some(is_high) }
    }

    fn sources(&self, terms: &Terms, ty: Type) -> [Source; 3] {
        let may_mix = ty == Type::F32 && terms.shape != Shape::Unfused;
        let source = |index: usize| {
            let value = terms.values[index];
            let source = if may_mix { self.mixed_source(value) } else { Source::whole(self.float_source(value)) };
            source.negated_if(terms.negated[index])
        };
        let (first, second) = (source(0), source(1));
        [first, second, if terms.count() == 3 { source(2) } else { second }]
    }

    /// A scalar sum or product, with the modifiers of its result, if any.
    pub(super) fn multiply_add(&mut self, terms: &Terms, ty: Type, mods: Option<Modifiers>) -> MachineValue {
        self.combine(terms.shape, ty, self.sources(terms, ty), mods)
    }

    pub(super) fn combine(
        &mut self,
        shape: Shape,
        ty: Type,
        sources: [Source; 3],
        mods: Option<Modifiers>,
    ) -> MachineValue {
        if sources.iter().any(|source| source.half.is_some()) {
            return self.mix(V_FMA_MIX_F32, shape, sources, MachineValue::NONE, mods.unwrap_or_default());
        }
        let [a, b, c] = [sources[0].val, sources[1].val, sources[2].val];
        let (opcode, sources): (_, &[_]) = match (shape, by_type(ty, [Some(V_SUB_F16), Some(V_SUB_F32), None])) {
            (Shape::Product, _) => (by_type(ty, [V_MUL_F16, V_MUL_F32, V_MUL_F64]), &[a, b]),
            // A subtraction has a short encoding where a negated operand does not.
            (Shape::Sum, Some(sub)) if b.is_negated() => (sub, &[a, b.negated()]),
            (Shape::Sum, Some(sub)) if a.is_negated() => (sub, &[b, a.negated()]),
            (Shape::Sum, _) => (by_type(ty, [V_ADD_F16, V_ADD_F32, V_ADD_F64]), &[a, b]),
            (Shape::Unfused, _) if mods.is_none() => return self.unfused([a, b, c]),
            (Shape::Unfused, _) => (V_MAD_F32, &[a, b, c]),
            (Shape::Fused, _) => {
                (by_type(ty, [V_FMA_F16, V_FMA_F32, V_FMA_F64]), &if b.is_vector() { [a, b, c] } else { [b, a, c] })
            }
        };
        match mods {
            Some(mods) => self.modified_valu(opcode, sources, mods),
            None => self.valu(opcode, sources),
        }
    }

    /// `v_mad_f32`. Where VOP3 takes no literal, two encodings made for the purpose do.
    fn unfused(&mut self, [a, b, c]: [MachineValue; 3]) -> MachineValue {
        let (a, b) = if b.is_vector() { (a, b) } else { (b, a) };
        if b.is_vector() && ![a, b, c].iter().any(|source| source.has_modifiers()) {
            let is_literal =
                |source: MachineValue| source.as_const().is_some_and(|bits| !self.is_inline(V_MAD_F32, 0, bits));
            let is_off_bus =
                |source: MachineValue| source.is_vector() || source.as_const().is_some() && !is_literal(source);
            let short = match () {
                _ if is_literal(c) && is_off_bus(a) => Some((V_MADAK_F32, [a, b, c])),
                _ if is_literal(a) && c.is_vector() => Some((V_MADMK_F32, [b, a, c])),
                _ => None,
            };
            if let Some((short, [a, b, c])) = short {
                let result = self.new_val(Class::Vector, 1);
                self.push(mir::Op::Real(short), result, &[a, b, c]);
                return result;
            }
        }
        self.valu(V_MAD_F32, &[a, b, c])
    }

    /// A `v_fma_mix*`. Those that write one half take the `other` from a register.
    ///
    /// Multiplying by 1 and adding -0 change nothing when rounding to nearest, not even the sign of a zero.
    fn mix(
        &mut self,
        opcode: Opcode,
        shape: Shape,
        [a, b, c]: [Source; 3],
        other: MachineValue,
        mut mods: Modifiers,
    ) -> MachineValue {
        // On gfx942, the result needs a wait state if the first source is a half.
        let (a, b) = if a.half.is_some() && b.half.is_none() { (b, a) } else { (a, b) };
        let given = match shape {
            Shape::Product => [a, b, Source::whole(MachineValue::ZERO.negated())],
            Shape::Sum => [a, Source::ONE, b],
            Shape::Fused | Shape::Unfused => [a, b, c],
        };
        let mut sources = [other; 4];
        for (index, Source { val, half }) in given.into_iter().enumerate() {
            mods.op_sel |= u8::from(half == Some(true)) << index;
            mods.op_sel_hi |= u8::from(half.is_some()) << index;
            sources[index] = if half == Some(false) { val } else { self.packed_source(val) };
        }
        self.modified_valu(opcode, &sources[..3 + other.len()], mods)
    }

    /// An `f16` in the high half of a dword as an `f32`, where `v_cvt_f32_f16` cannot read it there.
    pub(super) fn widen_high_half(&mut self, narrow: Value) -> Option<MachineValue> {
        let source = self.half_source(narrow);
        let pays =
            source.half == Some(true) && !self.reads_high_halves(V_CVT_F32_F16) && self.target.has(V_FMA_MIX_F32);
        pays.then(|| self.combine(Shape::Product, Type::F32, [source, Source::ONE, Source::ONE], None))
    }

    /// The arithmetic that makes an `f32`, if the instruction that rounds it to `f16` may do that too.
    fn narrowed_terms(&self, wide: Value) -> Option<(Shape, [Source; 3])> {
        let may_fuse = self.foldable(wide).0 != Op::Param && self.has_flag(wide, Flags::CONTRACT);
        let terms = may_fuse.then(|| self.terms(wide))?.filter(|terms| terms.shape != Shape::Unfused)?;
        Some((terms.shape, self.sources(&terms, Type::F32)))
    }

    /// An `f32` sum or product and its rounding to `f16`, in one instruction.
    pub(super) fn narrow_to_low_half(&mut self, wide: Value) -> Option<MachineValue> {
        let (shape, sources) = self.target.has(V_FMA_MIXLO_F16).then(|| self.narrowed_terms(wide))??;
        Some(self.mix(V_FMA_MIXLO_F16, shape, sources, MachineValue::one(Part::UNDEFINED), Modifiers::default()))
    }

    /// The low halves of two values in one dword, if `high` is a rounded `f32`, which can then go straight there.
    pub(super) fn narrow_to_high_half(&mut self, low: Value, high: Value) -> Option<MachineValue> {
        let rounded = |value| match self.foldable(value) {
            (Op::FConvert, &[wide]) if self.body.ty(value) == Type::F16 => Some(wide),
            _ => None,
        };
        // The rounding moves down to here, where the mode may be another.
        let wide = rounded(high).filter(|_| !self.analyses.usage.needs.sets_mode)?;
        if let Some(other) = rounded(low).filter(|_| self.target.has(V_CVT_PK_F16_F32)) {
            return Some(self.valu(V_CVT_PK_F16_F32, &[self.float_source(other), self.float_source(wide)]));
        } else if !self.target.has(V_FMA_MIXHI_F16) {
            return None;
        }
        let unchanged = || (Shape::Product, [Source::whole(self.float_source(wide)), Source::ONE, Source::ONE]);
        let (shape, sources) = self.narrowed_terms(wide).unwrap_or_else(unchanged);
        let low = self.in_vgprs(self.get(low));
        Some(self.mix(V_FMA_MIXHI_F16, shape, sources, low, Modifiers::default()))
    }
}
