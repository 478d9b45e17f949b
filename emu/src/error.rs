//! What can stop a run, and what it warns of.

use std::fmt::{self, Display};

use wavelift_mc::object::SourceLine;

use crate::printed::Printed;

/// Why a kernel could not be loaded or run to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a code object that a GPU's loader would take.
    #[error("{0}")]
    Object(String),
    /// The launch does not suit the kernel: its name, sizes or arguments.
    #[error("{0}")]
    Launch(String),
    /// The kernel ended, but what it left for the host is malformed or over a limit.
    #[error("{0}")]
    Output(String),
    /// The code did something that is wrong on a GPU.
    #[error("{0}")]
    Fault(Box<Finding>),
}

/// The rule that some code broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// A register was touched before the access that uses it had been waited for.
    Wait,
    /// Two instructions were too close together, or one met an erratum of its processor.
    Hazard,
    /// An operand is illegal, or beyond the registers that the descriptor declares.
    Operand,
    /// An address is outside every buffer, the declared LDS or the declared scratch, or is misaligned.
    Memory,
    /// Waves share memory without the synchronisation that it needs.
    Race,
    /// The instruction does not exist, or the emulator lacks it.
    Unknown,
    /// The kernel executed `s_trap`.
    Trap,
    /// The run passed its step limit.
    StepLimit,
    /// Every resident work-group waits at the global wave sync.
    Deadlock,
    /// A request to the host is malformed, or over a limit.
    Host,
}

/// A broken rule, and where it was broken: an error or a warning.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that was broken.
    pub rule: Rule,
    /// What went wrong, in words.
    pub message: String,
    /// The instruction's address in the code object, as a disassembler shows it.
    pub address: u64,
    /// The instruction as assembly text.
    pub instruction: String,
    /// If the code object has DWARF: the instruction's line, and then the calls that it was inlined at.
    pub source: Vec<SourceLine>,
    /// The address and text of an earlier instruction that has a part in it.
    pub earlier: Option<(u64, String)>,
    /// The lines of that instruction.
    pub earlier_source: Vec<SourceLine>,
    /// The work-group's id.
    pub group: [u32; 3],
    /// The wave's position in its work-group.
    pub wave: u32,
    /// The lane at fault, or the first live one where the rule is about the whole wave.
    pub lane: Option<u32>,
    /// For an error, what the kernel had printed until then, such as the message of a failed `assert`.
    pub printed: Printed,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.group;
        write!(f, "{}\n     at {:#x}: {}", self.message, self.address, self.instruction)?;
        SourceLine::trace(&self.source).fmt(f)?;
        if let Some((address, text)) = &self.earlier {
            write!(f, "\n  after {address:#x}: {text}{}", SourceLine::trace(&self.earlier_source))?;
        }
        write!(f, "\n     in work-group ({x}, {y}, {z}), wave {}", self.wave)?;
        self.lane.map_or(Ok(()), |lane| write!(f, ", lane {lane}"))
    }
}

/// A finding whose location is not yet filled in.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub rule: Rule,
    pub message: String,
    pub lane: Option<usize>,
    /// The program counter of an earlier instruction.
    pub earlier: Option<u64>,
}

pub(crate) type Checked<T = ()> = Result<T, Box<Problem>>;

impl Rule {
    #[cold]
    pub(crate) fn broken(self, message: impl Display) -> Box<Problem> {
        Box::new(Problem { rule: self, message: message.to_string(), lane: None, earlier: None })
    }

    pub(crate) fn require(self, holds: bool, message: impl Display) -> Checked {
        if holds { Ok(()) } else { Err(self.broken(message)) }
    }
}

impl Problem {
    pub fn in_lane(mut self: Box<Self>, lane: usize) -> Box<Self> {
        self.lane = Some(lane);
        self
    }

    pub fn after(mut self: Box<Self>, pc: u64) -> Box<Self> {
        self.earlier = Some(pc);
        self
    }
}

pub(crate) fn unsupported(what: impl Display) -> Box<Problem> {
    Rule::Unknown.broken(format_args!("the emulator does not support {what}"))
}
