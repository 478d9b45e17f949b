//! The rules that make the emulator strict. They share nothing with the compiler's passes that obey them.

mod errata;
mod interlocks;
pub mod operands;
mod wait_states;
mod waits;

use wavelift_mc::Family;

use crate::error::{Checked, Problem};
use crate::instruction::Instruction;
pub use errata::{check_errata, spoils_high_half};
pub use waits::{Counter, Issued, Waits};

/// What the hazard checks need to know of one instruction, worked out when it is decoded.
pub struct HazardFacts {
    spacing: wait_states::Spacing,
    interlocks: interlocks::Facts,
}

impl HazardFacts {
    pub fn new(instruction: &Instruction) -> HazardFacts {
        HazardFacts { spacing: wait_states::Spacing::new(instruction), interlocks: interlocks::Facts::new(instruction) }
    }
}

/// What a wave has lately executed.
#[derive(Default)]
pub struct Hazards {
    timeline: wait_states::Timeline,
    interlocks: interlocks::State,
}

impl Hazards {
    /// Forgets all, for a new wave.
    pub fn reset(&mut self) {
        self.timeline.reset();
        self.interlocks = Default::default();
    }

    #[inline]
    pub fn check(
        &mut self,
        instruction: &Instruction,
        facts: &HazardFacts,
        waits: &Waits,
        warnings: &mut Vec<Problem>,
    ) -> Checked {
        if instruction.family() < Family::Gfx10_1 {
            self.timeline.check(instruction.pc, &facts.spacing, warnings)?;
        }
        self.interlocks.check(instruction, &facts.interlocks, waits, warnings)
    }
}
