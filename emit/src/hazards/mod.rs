//! Keeps apart the instructions that the hardware does not interlock, on every path. It follows wait insertion,
//! because a wait is a wait state and cures some hazards itself.
//!
//! The rules are those of AMD's ISA manuals, LLVM and Mesa's ACO; where they differ, all are obeyed.
//!
//! A hazard that a few wait states cure is cured before a call or a return, and so are the VALU's writes in
//! [`sgpr_read`]. Any other is taken to be open after one.

mod dependencies;
mod replay;
mod sgpr_read;
mod spacing;

use crate::flow::Flow;
use crate::program::Program;

#[derive(Debug, Default)]
pub(super) struct Avoider {
    recent: Flow<spacing::Recent>,
    open: Flow<dependencies::Open>,
    sgprs: Flow<sgpr_read::Sgprs>,
}

impl Avoider {
    pub fn run(&mut self, program: &mut Program) {
        replay::break_runs(program);
        dependencies::resolve(program, &mut self.open);
        sgpr_read::resolve(program, &mut self.sgprs);
        spacing::pad(program, &mut self.recent);
    }
}

pub(super) use dependencies::{MEMORY_SOURCES, SALU_RESULTS, wait_for_alu};
