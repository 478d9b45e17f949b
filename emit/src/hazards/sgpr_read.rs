//! [`Hazards::SGPR_READ`]: once a VALU has read an SGPR pair, a write of it must be waited for before the next read.

use wavelift_mc::Format;
use wavelift_mc::target::Hazards;

use super::dependencies::{
    SALU_RESULTS, SGPR_BITS, VALU_SCALAR_RESULTS, VALU_VCC, VCC_BITS, valu_writes_wait, wait_for_alu,
};
use crate::flow::{Flow, State};
use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::scalar_bits;
use crate::program::{Edit, Program};

const EVEN_BITS: u128 = u128::MAX / 3;

/// Scalar registers, a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sgprs {
    /// Whole pairs.
    read_by_valu: u128,
    written_by_salu: u128,
    written_by_valu: u128,
}

impl State for Sgprs {
    fn clear(&mut self) {
        *self = Sgprs::default();
    }

    fn is_empty(&self) -> bool {
        // Nothing counts as written until it has been read.
        self.read_by_valu == 0
    }

    fn merge(&mut self, other: &Sgprs) -> bool {
        let merged = Sgprs {
            read_by_valu: self.read_by_valu | other.read_by_valu,
            written_by_salu: self.written_by_salu | other.written_by_salu,
            written_by_valu: self.written_by_valu | other.written_by_valu,
        };
        std::mem::replace(self, merged) != merged
    }
}

impl Sgprs {
    /// After a call or a return, before which the VALU's writes are waited for.
    const UNKNOWN: Sgprs = Sgprs { read_by_valu: SGPR_BITS, written_by_salu: SGPR_BITS, written_by_valu: 0 };

    /// Takes in an instruction, and returns the fields of `s_wait_alu` that it must wait for.
    fn step(&mut self, item: &Item) -> u16 {
        if !item.is(Kind::ALU) {
            if matches!(item.opcode.info().format, Format::Smem | Format::Mubuf) {
                (self.written_by_salu, self.written_by_valu) = (0, 0);
            }
            return 0;
        }
        let (is_valu, mut wait) = (!item.is(Kind::SALU), 0);
        if item.reads.meets(Footprint::SCALARS) && (is_valu || self.written_by_salu != 0) {
            let read = scalar_bits(&item.src) & SGPR_BITS;
            if read & self.written_by_salu != 0 {
                (wait, self.written_by_salu) = (SALU_RESULTS, 0);
            }
            if is_valu && read & self.written_by_valu != 0 {
                wait |= valu_writes_wait(read & self.written_by_valu);
                self.written_by_valu &= if wait & VALU_VCC != 0 { !VCC_BITS } else { !0 };
                self.written_by_valu &= if wait & VALU_SCALAR_RESULTS != 0 { VCC_BITS } else { !0 };
            }
            if is_valu {
                let pairs = (read | read >> 1) & EVEN_BITS;
                self.read_by_valu |= pairs | pairs << 1;
            }
        }
        if item.writes.meets(Footprint::SCALARS) {
            let written = scalar_bits(&item.dst) & self.read_by_valu;
            *(if is_valu { &mut self.written_by_valu } else { &mut self.written_by_salu }) |= written;
        }
        wait
    }
}

pub(super) fn resolve(program: &mut Program, flow: &mut Flow<Sgprs>) {
    if !program.target.hazards().contains(Hazards::SGPR_READ) {
        return;
    }
    flow.run(program, |program, block, sgprs, edits| {
        if program.is_entered_from_caller(block) {
            *sgprs = Sgprs::UNKNOWN;
        }
        for (position, item) in program.items_of(block) {
            let mut fields = if item.touches().meets(Footprint::SCALARS) { sgprs.step(item) } else { 0 };
            if item.is(Kind::CALL) {
                fields |= valu_writes_wait(std::mem::replace(sgprs, Sgprs::UNKNOWN).written_by_valu);
            }
            if fields != 0 {
                edits.push(Edit::InsertBefore(program.start_of_issue(position), wait_for_alu(fields)));
            }
        }
    });
}
