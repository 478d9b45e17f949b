//! How many registers a function may use, and how many it should.

use std::ops::Range;

use wavelift_mc::target::Hazards;
use wavelift_mc::{Flags, Target};
use wavelift_mir::{Class, FrameFlags, Function, Inst};

/// A kernel with no more VGPRs than this runs as many waves as any target can.
pub const FREE_VGPRS: u32 = 24;

/// SGPRs at the top that are left for long branches, large frame offsets and cycles of moves.
const TEMPORARY_SGPRS: u32 = 2;

/// More SGPRs than any instruction's tuples can need beyond the values that are live.
const SGPR_MARGIN: u32 = 32;

/// A cap on the registers that values may have, below the target's own. Tests use it to force spilling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Not counting VCC or those that the function reserves.
    pub sgprs: u32,
    /// Not counting those that the function reserves, or whose lanes hold spilled scalars.
    pub vgprs: u32,
}

impl Default for Budget {
    /// All that the target allows.
    fn default() -> Budget {
        Budget { sgprs: u32::MAX, vgprs: u32::MAX }
    }
}

pub struct Limits {
    pub target: Target,
    sgprs: Range<usize>,
    /// The VGPRs that values may have if no scalar is spilled.
    vgprs: Range<u32>,
    /// The most VGPRs with which a work-group can start.
    pub most_vgprs: u32,
    /// The AGPRs that fit beside those.
    pub agprs: u32,
    has_calls: bool,
}

impl Limits {
    pub fn new(function: &Function, target: &Target, budget: Budget) -> Limits {
        let first = u32::from(function.reserved_sgprs);
        let end = (target.addressable_sgprs() - TEMPORARY_SGPRS).min(first.saturating_add(budget.sgprs));
        let first_vgpr = u32::from(function.reserved_vgprs);
        let wanted = wanted_vgprs(function);
        let most_vgprs = target.max_vgprs_for_group(function.max_group_size).min(wanted);
        // Where accumulators must be in AGPRs, each AGPR is kept as the twin of a VGPR.
        let is_mfma = |inst: &Inst| inst.opcode().is_some_and(|opcode| opcode.is(Flags::MFMA));
        let are_twins =
            target.accumulates_only_in_agprs() && function.blocks.values().flat_map(|block| &block.insts).any(is_mfma);
        // A callee may use any AGPR.
        let has_calls = function.frame.flags.contains(FrameFlags::CALLS);
        let agprs = if are_twins || has_calls { 0 } else { target.max_agprs_for_group(function.max_group_size) };
        let agprs = agprs.min(if target.has_unified_vgpr_file() { wanted - most_vgprs } else { wanted });
        // The register after the amount of a 64-bit shift must exist, so no value may have the last VGPR.
        let for_values = most_vgprs - u32::from(agprs == 0 && target.hazards().contains(Hazards::SHIFT_AMOUNT));
        Limits {
            target: *target,
            sgprs: first as usize..end as usize,
            vgprs: first_vgpr..for_values.min(first_vgpr.saturating_add(budget.vgprs)),
            most_vgprs,
            agprs,
            has_calls,
        }
    }

    /// Whether there are AGPRs that matrix products, loads and stores can all use.
    pub fn has_agpr_operands(&self) -> bool {
        self.agprs > 0 && self.target.has_unified_vgpr_file()
    }

    /// How many registers of each class there are for values.
    pub fn room(&self) -> [i32; 2] {
        [self.sgprs.len() as i32, self.vgprs.len() as i32]
    }

    /// The registers that values may have, given the highest pressure of each class.
    pub fn usable(&self, class: Class, pressure: [u32; 2]) -> Range<usize> {
        if class == Class::Scalar {
            return self.sgprs.clone();
        }
        let scalars = pressure[Class::Scalar as usize] + SGPR_MARGIN;
        let lanes = if scalars as usize > self.sgprs.len() || self.has_calls {
            scalars.div_ceil(self.target.wave_size())
        } else {
            0
        };
        self.vgprs.start as usize..self.vgprs.end.min(self.most_vgprs.saturating_sub(lanes).max(FREE_VGPRS)) as usize
    }

    /// A soft limit on registers: the assignment adds moves rather than exceed it.
    pub fn preferred(&self, class: Class, pressure: [u32; 2]) -> usize {
        let needed = pressure[class as usize];
        match class {
            Class::Scalar => self.sgprs.len(),
            Class::Vector if needed < 64 => FREE_VGPRS.max(needed + needed / 32 + 2) as usize,
            // Room for gaps is not worth a wave.
            Class::Vector => {
                let waves = self.target.occupancy(needed + 2, 0, 0, 1);
                (needed + needed / 32 + 2).min(self.target.max_vgprs_for_waves(waves).max(needed + 2)) as usize
            }
        }
    }
}

/// The author's limit on VGPRs. It is only a hint, so it gives way to what a single instruction needs.
fn wanted_vgprs(function: &Function) -> u32 {
    if function.max_vgprs == 0 || function.has_assembly {
        return u32::MAX;
    }
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    let widest = insts.map(|inst| inst.defs().len + inst.uses().len).max().unwrap_or(0);
    function.max_vgprs.max(FREE_VGPRS).max(widest + u32::from(function.reserved_vgprs) + 8)
}
