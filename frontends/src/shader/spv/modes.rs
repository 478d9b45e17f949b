//! An entry point's execution modes. Each is honoured, harmless or refused.

use spirv::{ExecutionMode, Op as Spv};

use super::{Decoder, Result, position};
use crate::shader::lower::{FloatControls, Widths};

impl<'a> Decoder<'a> {
    /// The size of the work-group, and the rules for floats.
    pub fn execution_modes(&mut self, function: u32) -> Result<([u32; 3], FloatControls)> {
        use ExecutionMode::*;
        let (mut size, mut ids, mut floats) = (None, None, FloatControls::default());
        let (mut contracted, mut is_contraction_off) = (None, false);
        let notes = self.annotations(function).filter(|it| matches!(it.op, Spv::ExecutionMode | Spv::ExecutionModeId));
        for note in notes.collect::<smallvec::SmallVec<[_; 4]>>() {
            self.low.locate(position(note.at));
            let ([_, number], operands) = self.leading(note.operands)?;
            let Some(mode) = ExecutionMode::from_u32(number) else {
                return self.low.unsupported(format!("the execution mode {number} is unknown"));
            };
            match mode {
                LocalSize => size = Some(self.exactly(operands)?),
                LocalSizeId => ids = Some(operands),
                DenormPreserve => floats.preserved |= self.width(operands)?,
                DenormFlushToZero => floats.flushed |= self.width(operands)?,
                ContractionOff => is_contraction_off = true,
                // Once one type has a default, a type without one has no freedom.
                FPFastMathDefault => {
                    let [ty, mask] = self.exactly(operands)?;
                    let width = self.width(&[self.ty(ty)?.lane_bits()])?;
                    contracted.get_or_insert(Widths::empty()).set(width, self.allows_contraction(self.literal(mask)?)?);
                }
                // These always hold.
                RoundingModeRTE | SignedZeroInfNanPreserve => {}
                SubgroupUniformControlFlowKHR | MaximallyReconvergesKHR => {}
                LocalSizeHint | LocalSizeHintId => {}
                // Only derivatives, which are refused, could tell. `DerivativeGroupQuadsKHR` would change the quads.
                QuadDerivativesKHR | DerivativeGroupLinearKHR => {}
                DerivativeGroupQuadsKHR if !self.t.has_quads => {}
                _ => return self.low.unsupported(format!("the execution mode {mode:?} is not supported")),
            }
            if !floats.is_possible() {
                return self.low.unsupported(
                    "DenormPreserve and DenormFlushToZero conflict: \
                     the hardware has one mode for 32 bits, and one for both 16 and 64",
                );
            }
        }
        floats.uncontracted = if is_contraction_off { Widths::all() } else { !contracted.unwrap_or(Widths::all()) };
        let narrow = |length: u64| length.try_into().unwrap_or(u32::MAX);
        if let Some(id) = self.t.group_size {
            size = Some(self.triple(id)?.map(narrow));
        } else if let Some(ids) = ids {
            let [x, y, z] = self.exactly(ids)?.map(|id| self.literal(id).map(narrow));
            size = Some([x?, y?, z?]);
        }
        size.map_or_else(|| self.low.invalid("this shader has no work-group size"), |size| Ok((size, floats)))
    }

    fn width(&self, operands: &[u32]) -> Result<Widths> {
        match *operands {
            [bits @ (16 | 32 | 64)] => Ok(Widths::from_bits_retain(bits)),
            _ => self.low.invalid("this execution mode needs floats of 16, 32 or 64 bits"),
        }
    }
}
