//! The names of the passes, and the report of what they did.

use std::time::Duration;

const OPTIONAL: bool = true;
const REQUIRED: bool = false;

macro_rules! passes {
    ($($(#[doc = $doc:literal])* $variant:ident $name:literal $is_optional:ident,)*) => {
        /// A stage of the pipeline.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Pass {
            $($(#[doc = $doc])* $variant,)*
        }

        impl Pass {
            /// Every pass, in the order in which they first run.
            pub const ALL: &[Pass] = &[$(Pass::$variant,)*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$variant => $name,)*
                }
            }

            /// What it does.
            #[cfg(feature = "html")]
            pub(crate) fn about(self) -> &'static str {
                [$(concat!($($doc),*),)*][self as usize].trim()
            }

            /// Whether the code is right without it, so that [`Options::skip`](crate::Options::skip) may name it.
            pub fn is_optional(self) -> bool {
                [$($is_optional,)*][self as usize]
            }
        }
    };
}

passes! {
    /// Source to IR.
    Read "read" REQUIRED,
    /// Copies in what the kernels use of the libraries.
    Link "link" REQUIRED,
    /// Checks the module. It is the only guard: later passes trust it.
    Verify "verify" REQUIRED,
    /// Replaces calls with the bodies of their callees, as far as the code does not grow too much.
    Inline "inline" OPTIONAL,
    /// Keeps float operations from being moved, merged or folded where the mode may have changed.
    PinFloats "pin-floats" REQUIRED,
    /// Turns `alloca` into arithmetic, and growth of the frame.
    ExpandStack "expand-stack" REQUIRED,
    /// Turns slots into SSA values (mem2reg and scalar replacement).
    Promote "promote" OPTIONAL,
    /// Infers which memory a flat pointer reaches.
    AddressSpaces "address-spaces" OPTIONAL,
    /// Propagates constants, and drops the blocks that they make unreachable.
    Constants "constants" OPTIONAL,
    /// Moves the test at the top of a loop to its end.
    Rotate "rotate" OPTIONAL,
    /// Simplifies instructions and numbers values.
    Fold "fold" OPTIONAL,
    /// Drops dead code, makes control flow reducible and turns short branches into selects.
    SimplifyCfg "simplify-cfg" REQUIRED,
    /// Unrolls loops with constant trip counts, adding at most 10,000 instructions plus the kernel's own number.
    Unroll "unroll" OPTIONAL,
    /// Replaces a load with the value of an earlier access.
    Forward "forward" OPTIONAL,
    /// Rewrites computed indices into small arrays so that those can be promoted.
    ExpandArrays "expand-arrays" OPTIONAL,
    /// Packs the slots that are left. It prints the input of `legalize`.
    Prepare "prepare" REQUIRED,
    /// Rebuilds the body with only the target's types and operations, folding and numbering values as it goes.
    Legalize "legalize" REQUIRED,
    /// Joins neighbouring branches on one condition, and starts masked loads before the work on earlier ones.
    MaskedAccesses "masked-accesses" OPTIONAL,
    /// Gives each endless loop an exit that is never taken.
    EndlessLoops "endless-loops" REQUIRED,
    /// Moves invariant instructions out of loops.
    Hoist "hoist" OPTIONAL,
    /// Steps addresses through loops by additions.
    StrengthReduce "strength-reduce" OPTIONAL,
    /// Unrolls short loops of unknown length, so that the loads of several rounds are in flight together.
    Overlap "overlap" OPTIONAL,
    /// Merges neighbouring loads and stores into wider ones.
    Merge "merge" OPTIONAL,
    /// Joins like `f32` operations in packed ones.
    PairFloats "pair-floats" OPTIONAL,
    /// Drops the values that the passes above left dead. It prints the input of `select`.
    Optimize "optimize" REQUIRED,
    /// Finds which values differ between lanes, and plans the exec masks. It prints as a Graphviz graph.
    Uniformity "uniformity" REQUIRED,
    /// Has one lane do an atomic for its wave, if all have the same address.
    CombineAtomics "combine-atomics" OPTIONAL,
    /// Puts a buffer operation or a call in a loop over the different resources or callees that its lanes have.
    Waterfall "waterfall" REQUIRED,
    /// Expands reductions, scans, and the shuffles that the target has no instruction for.
    Collectives "collectives" REQUIRED,
    /// Patterns to machine IR, with explicit exec masks.
    Select "select" REQUIRED,
    /// Drops the instructions that patterns have absorbed.
    DeadCode "dead-code" REQUIRED,
    /// Joins two accesses to LDS in one instruction.
    PairLds "pair-lds" OPTIONAL,
    /// Rewrites ADDR64 accesses to FLAT where the target has none.
    Addr64 "addr64" REQUIRED,
    /// Finds the live registers and the register limits, for the next three passes.
    Liveness "liveness" REQUIRED,
    /// Orders each block to start loads early, within a cap on registers.
    Schedule "schedule" OPTIONAL,
    /// Finds the live ranges. Where VGPRs run short, computes cheap values again at their uses.
    Rematerialize "rematerialize" OPTIONAL,
    /// Assigns registers, spilling SGPRs to VGPR lanes and VGPRs to scratch.
    Regalloc "regalloc" REQUIRED,
    /// Pseudo-instructions to the generation's opcodes, in their shortest encodings.
    Lower "lower" REQUIRED,
    /// Threads jumps, and drops empty blocks and needless skips.
    Branches "branches" OPTIONAL,
    /// Inserts wait counts, which are exact but for a bound on what stays in flight between blocks.
    Waits "waits" REQUIRED,
    /// Forms VOPD pairs.
    DualIssue "dual-issue" OPTIONAL,
    /// Keeps apart the instructions that the hardware does not interlock.
    Hazards "hazards" REQUIRED,
    /// Adds `s_clause` and `s_delay_alu`.
    Hints "hints" OPTIONAL,
    /// Lengthens far branches and encodes. Operands get the assembler's checks under `--self-check`, and with inline
    /// assembly.
    Encode "encode" REQUIRED,
    /// Writes the ELF file. There is no linker.
    Object "object" REQUIRED,
}

/// What the passes did, as far as [`Options`](crate::Options) asks.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// By pass. It stays empty unless passes are timed.
    times: Vec<Duration>,
    pub(crate) listing: String,
    /// With debug information, each printout again with the position of each line, until those become locations.
    pub(crate) marked: Vec<(Pass, String)>,
}

impl Report {
    /// The time in each pass, summed over kernels.
    pub fn times(&self) -> impl Iterator<Item = (Pass, Duration)> {
        Pass::ALL.iter().map(|&pass| (pass, self.times.get(pass as usize).copied().unwrap_or_default()))
    }

    /// Each kernel as it was after the chosen passes.
    pub fn listing(&self) -> &str {
        &self.listing
    }

    /// Adds another report to this one.
    pub fn merge(&mut self, other: &Report) {
        Pass::ALL.iter().zip(&other.times).for_each(|(&pass, &time)| self.add_time(pass, time));
        self.listing += &other.listing;
    }

    pub(crate) fn add_time(&mut self, pass: Pass, time: Duration) {
        self.times.resize(Pass::ALL.len(), Duration::ZERO);
        self.times[pass as usize] += time;
    }
}
