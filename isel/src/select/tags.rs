//! Lanes that wait for an [`Entry::Tagged`] block hold its number in v0. All others, active or not, hold zero there.

use wavelift_ir::Block;
use wavelift_mc::{Reg, op};
use wavelift_mir::{self as mir, Class};

use super::control::Lanes;
use super::{MachineValue, Selection};
use crate::reconvergence::Entry;

/// An even number, so that tuples pack as they do without.
const RESERVED_VGPRS: u16 = 2;

fn tags() -> MachineValue {
    MachineValue::physical(Reg::vgpr(0), 1)
}

impl Selection<'_> {
    /// Whether an input comes in a register that is not allocated, and so must be moved out at once.
    pub(super) fn is_reserved(&self, input: Reg) -> bool {
        if input.is_vector() {
            self.analyses.reconvergence.has_tags && input.index() < RESERVED_VGPRS
                || input.index() < self.func.reserved_vgprs
        } else {
            input.index() < self.func.reserved_sgprs
        }
    }

    pub(super) fn start_tags(&mut self) {
        if self.analyses.reconvergence.has_tags {
            self.func.reserved_vgprs = RESERVED_VGPRS;
            self.func.frame.flags.set(mir::FrameFlags::TAGS, self.is_callee());
            let launched = self.copy_exec();
            self.set_exec(self.constant_mask(true));
            self.write_tags(MachineValue::ZERO);
            self.set_exec(launched);
        }
    }

    /// Makes all the active lanes wait for a block, if it is tagged.
    pub(super) fn tag(&mut self, block: Block) {
        if let Some(tag) = self.tag_of(block) {
            self.write_tags(tag);
        }
    }

    /// Makes `lanes` wait for one block and the other active ones for another, as far as those are tagged.
    pub(super) fn tag_sides(&mut self, lanes: Lanes, blocks: [Block; 2]) {
        let tags = blocks.map(|block| self.tag_of(block));
        if tags != [None; 2] {
            // These moves stay here: outside a loop, each would hold a register throughout it.
            let [own, other] = tags.map(|tag| tag.map_or(MachineValue::ZERO, |tag| self.move_all(Class::Vector, tag)));
            let sources = if lanes.inverted { [own, other, lanes.mask] } else { [other, own, lanes.mask] };
            let chosen = self.valu(op::V_CNDMASK_B32, &sources);
            self.write_tags(chosen);
        }
    }

    /// Sets EXEC to the lanes that wait for the current block.
    pub(super) fn wake_tagged(&mut self) {
        let tag = self.tag_of(self.block).expect("the block is tagged");
        let (tag, waiting) = (self.move_all(Class::Scalar, tag), self.new_val(Class::Scalar, self.mask_dwords()));
        self.set_exec(self.constant_mask(true));
        self.push(mir::Op::Real(op::V_CMP_EQ_U32), waiting, &[tag, tags()]);
        self.set_exec(waiting);
        self.write_tags(MachineValue::ZERO);
    }

    /// Never zero, because nothing waits for the first block.
    fn tag_of(&self, block: Block) -> Option<MachineValue> {
        (self.analyses.reconvergence.blocks[block].entry == Entry::Tagged)
            .then(|| MachineValue::imm(self.cfg.index(block)))
    }

    fn write_tags(&mut self, tag: MachineValue) {
        self.push(mir::Op::Real(op::V_MOV_B32), tags(), &[tag]);
    }
}
