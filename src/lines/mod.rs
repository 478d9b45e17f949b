//! Where in the source each piece of compiled code comes from.

#[cfg(feature = "debug-info")]
mod dwarf;
mod resolve;

use cranelift_entity::PrimaryMap;
pub use wavelift_ir::{FileId, Loc, LocData, SourceFile};
use wavelift_mc::object::{ObjectError, UnloadedSection};

pub(crate) use self::resolve::{MAX_DEPTH, Positions, Resolver};
use crate::Pass;

/// The source lines of a compilation. It is empty without [`Options::debug_info`](crate::Options::debug_info).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lines {
    /// The files that the locations name.
    pub files: PrimaryMap<FileId, SourceFile>,
    /// The locations. Each is there once.
    pub locations: PrimaryMap<Loc, LocData>,
    /// The code of each function in the object.
    pub functions: Vec<FunctionLines>,
    /// What [`Options::print_after`](crate::Options::print_after) asks for, in the order in which it was printed.
    pub printouts: Vec<Printout>,
}

impl Lines {
    /// The sections of DWARF for an object whose `.text` has this address.
    #[cfg_attr(not(feature = "debug-info"), allow(unused_variables))]
    pub(crate) fn sections(&self, text: u64) -> Result<Vec<UnloadedSection>, ObjectError> {
        #[cfg(feature = "debug-info")]
        return dwarf::sections(self, text);
        #[cfg(not(feature = "debug-info"))]
        Ok(Vec::new())
    }
}

/// The locations of one function's machine code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionLines {
    /// Its symbol.
    pub name: String,
    /// Where it is defined.
    pub definition: Option<Loc>,
    /// Where its code starts in `.text`.
    pub start: u64,
    /// The size of its code in bytes.
    pub size: u32,
    /// Offsets from its start, from 0 upward, each with the location of the code from there to the next.
    pub rows: Vec<(u32, Option<Loc>)>,
}

impl FunctionLines {
    /// The location of the instruction at an offset from the function's start.
    pub fn at(&self, offset: u32) -> Option<Loc> {
        self.rows[..self.rows.partition_point(|row| row.0 <= offset)].last()?.1
    }
}

/// Code as it was after a pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Printout {
    /// The pass.
    pub pass: Pass,
    /// The index in [`Lines::functions`], unless this is the whole module.
    pub function: Option<usize>,
    /// The code. Values of the IR have their own numbers, which last from pass to pass.
    pub text: String,
    /// One for each line of the text.
    pub locations: Vec<Option<Loc>>,
}
