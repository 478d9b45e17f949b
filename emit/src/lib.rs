//! From allocated machine IR to machine code.

#![warn(missing_docs)]

mod accumulators;
mod branches;
mod calls;
mod check;
mod clauses;
mod encode;
mod flow;
mod hazards;
mod hints;
mod item;
mod kinds;
mod lower;
mod operands;
mod pair;
mod program;
mod scratch;
mod shrink;
mod waits;

use std::fmt;

pub use check::{CheckError, Snapshot};
use program::Program;
use wavelift_mc::Target;
use wavelift_mc::object::Code;
use wavelift_mir::{Function, Stage, VerifyError};

/// Finds the first fault of a function in machine IR, including operands that no encoding takes.
pub fn verify(function: &Function, target: &Target, stage: Stage) -> Result<(), VerifyError> {
    wavelift_mir::verify(function, target, stage, lower::check_encoding)
}

/// A function that has no machine code. The fault is in an earlier pass, not in the user's input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot emit `{instruction}`: {reason}")]
pub struct EmitError {
    /// The instruction or block, as text.
    pub instruction: String,
    /// Why it has no code.
    pub reason: String,
}

/// The passes that follow register allocation, with the code that they work on. Call them in the order in which they
/// are listed; those that are marked optional may be left out. It prints as that code, and keeps its allocations.
#[derive(Debug, Default)]
pub struct Emitter {
    program: Program,
    branches: branches::Simplifier,
    waits: waits::Inserter,
    hazards: hazards::Avoider,
    encoder: encode::Encoder,
}

impl Emitter {
    /// Takes in an allocated function, and makes real instructions of it in their shortest encodings.
    pub fn lower(&mut self, function: &Function, target: &Target) -> Result<(), EmitError> {
        lower::lower(function, *target, &mut self.program)
    }

    /// Removes the branches, blocks and changes of EXEC that nothing needs. Optional.
    pub fn simplify_branches(&mut self) {
        self.branches.run(&mut self.program);
    }

    /// Waits for each load before its result is used, and for the accesses that a fence covers.
    pub fn insert_waits(&mut self) {
        self.waits.run(&mut self.program);
    }

    /// Pairs vector instructions for dual issue, where the target has it. Optional.
    pub fn pair(&mut self) {
        pair::pair(&mut self.program);
    }

    /// Keeps apart the instructions that the hardware does not interlock.
    pub fn avoid_hazards(&mut self) {
        self.hazards.run(&mut self.program);
    }

    /// Adds `s_clause` and `s_delay_alu`, where the target has them. Optional.
    pub fn add_hints(&mut self) {
        hints::add_hints(&mut self.program);
    }

    /// Chooses the form of each branch, encodes the instructions and counts the registers.
    ///
    /// The instructions are checked as an assembler would check them if `check` is set, or if any came from assembly.
    pub fn encode(&mut self, check: bool) -> Result<&Code, EmitError> {
        self.encoder.run(&self.program, check || self.program.has_assembly)
    }

    /// With a list here, [`Emitter::encode`] fills it with offsets in the code, each with the
    /// [position](wavelift_mir::Inst::position) of the code from there to the next.
    pub fn positions(&mut self) -> &mut Option<Vec<(u32, u32)>> {
        &mut self.encoder.positions
    }
}

impl fmt::Display for Emitter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.program.fmt(f)
    }
}
