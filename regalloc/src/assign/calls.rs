//! Calls. A value that outlives one must be in a register that the callee leaves alone, or else in a slot.

use wavelift_mc::Reg;
use wavelift_mir::{Class, Clobbers, FrameFlags, Inst, Op};

use super::Assigner;
use crate::AllocError;
use crate::constraints::Constraints;
use crate::regset::{CLASSES, index_of};

/// The calls of a function.
#[derive(Default)]
pub struct Calls {
    /// The position of each that is yet to come, last first.
    positions: Vec<u32>,
    /// For each class, how many registers from the first on its callees overwrite. Those that overwrite all aside.
    pub clobbered: [usize; 2],
    has_unknown_callee: bool,
}

fn count(clobbers: Clobbers, class: Class) -> usize {
    1 + usize::from(if class == Class::Scalar { clobbers.last_sgpr } else { clobbers.last_vgpr })
}

impl Assigner<'_> {
    pub(super) fn find_calls(&mut self) {
        let calls = &mut self.state.calls;
        calls.positions.clear();
        (calls.clobbered, calls.has_unknown_callee) = ([0; 2], false);
        if !self.function.frame.flags.contains(FrameFlags::CALLS) {
            return;
        }
        for (data, span) in self.function.blocks.values().zip(&self.ranges.blocks) {
            for (inst, position) in data.insts.iter().zip(span.start + 1..) {
                match inst.op {
                    Op::Call(Clobbers::ALL) => calls.has_unknown_callee = true,
                    Op::Call(it) => {
                        calls.clobbered = CLASSES.map(|class| count(it, class).max(calls.clobbered[class as usize]))
                    }
                    _ => continue,
                }
                calls.positions.push(position);
            }
        }
        calls.positions.reverse();
    }

    /// Steers the values that will outlive the next call away from the registers that callees overwrite.
    pub(super) fn reserve_for_call(&mut self) {
        let Some(position) = self.state.calls.positions.pop() else { return };
        for (file, clobbered) in self.state.files.iter_mut().zip(self.state.calls.clobbered) {
            (0..clobbered).for_each(|index| file.reserve(index, self.now, position));
        }
    }

    pub(super) fn assign_call(
        &mut self,
        inst: &Inst,
        constraints: Constraints,
        clobbers: Clobbers,
    ) -> Result<(), AllocError> {
        if self.sources_are_in_place(inst, constraints) {
            self.read_in_place(inst);
        } else {
            self.gather_sources(inst, constraints)?;
        }
        CLASSES.into_iter().for_each(|class| self.clear_for_writing(class, 0, count(clobbers, class)));
        self.clear_for_writing(Class::Scalar, index_of(Reg::VCC), 2);
        self.evict_for_results(inst, constraints, 0)?;
        self.reserve_for_call();
        Ok(())
    }

    /// Where to put `count` VGPRs for spilled scalars, from `first` on and below `end`: out of the callees' reach if
    /// there is room.
    pub(super) fn place_lanes(&mut self, first: u16, count: u16, end: u16) -> u16 {
        let (calls, frame) = (&self.state.calls, &mut self.function.frame);
        let clobbered = calls.clobbered[Class::Vector as usize] as u16;
        let first = if clobbered + count <= end { first.max(clobbered) } else { first };
        frame.lanes = [first, first + count];
        frame.flags.set(FrameFlags::SAVES_LANES, first < clobbered || calls.has_unknown_callee);
        first
    }
}
