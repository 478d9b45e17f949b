//! The text form of a [`Function`](crate::Function), for reading and for tests. It prints and parses back.
//!
//! A line is the function's settings, a block's label, its `params`, an instruction, or an exit:
//!
//! ```text
//! function reserved_sgprs=4 frame=16 wave_offset=s7
//! block1: depth=1
//!     params linear %s1
//!     params logical %v2, %v3
//!     %v4, [%s5 %s6] = v_add_co_u32 %s1, %v2    ; results, then sources, a slot at a time
//!     buffer_store_dword.offen %v3, %v4, s[0:3], 0 ! imm=16 cache=1 ordered
//!     leave [%s5 %s6]
//!     logical block1(%v4, undef), block2
//!     if_any_lane block1(%s1), block2
//! ```
//!
//! `%s1` is a scalar virtual register and `%v2` a vector one; `%s1:s6` is fixed to `s6`; `_` is an empty slot.

mod parse;
mod print;

pub use parse::{ParseError, parse};
use wavelift_mc::Reg;

use crate::{BufferForm, Exit, Op};

const EXITS: [(Exit, &str); 5] = [
    (Exit::End, "end"),
    (Exit::Jump, "jump"),
    (Exit::IfScc, "if_scc"),
    (Exit::IfAnyLane, "if_any_lane"),
    (Exit::SkipIfNoLane, "skip_if_no_lane"),
];

const FORMS: [(BufferForm, &str); 5] = [
    (BufferForm::Offset, "offset"),
    (BufferForm::Offen, "offen"),
    (BufferForm::Idxen, "idxen"),
    (BufferForm::Bothen, "bothen"),
    (BufferForm::Addr64, "addr64"),
];

/// The pseudo-instructions that have no parameter.
const PSEUDOS: [(Op, &str); 7] = [
    (Op::Group, "group"),
    (Op::Inputs, "inputs"),
    (Op::Leave, "leave"),
    (Op::Spill, "spill"),
    (Op::Reload, "reload"),
    (Op::Return, "return"),
    (Op::FrameSize, "frame_size"),
];

/// Single registers with names.
const SINGLES: [(Reg, &str); 3] = [(Reg::M0, "m0"), (Reg::NULL, "null"), (Reg::SCC, "scc")];

/// Pairs with names. Their halves end in `_lo` and `_hi`.
const PAIRS: [(Reg, &str); 5] = [
    (Reg::VCC, "vcc"),
    (Reg::EXEC, "exec"),
    (Reg::FLAT_SCRATCH, "flat_scratch"),
    (Reg::SHARED_BASE, "shared_base"),
    (Reg::PRIVATE_BASE, "private_base"),
];

/// Numbered registers, by the first of each file, from the highest down. `r` covers those with no other name.
const FILES: [(Reg, &str); 5] =
    [(Reg::agpr(0), "a"), (Reg::vgpr(0), "v"), (Reg::M0, "r"), (Reg::TTMP0, "ttmp"), (Reg::sgpr(0), "s")];

fn name_of<T: PartialEq>(table: &[(T, &'static str)], item: T) -> Option<&'static str> {
    table.iter().find(|entry| entry.0 == item).map(|entry| entry.1)
}

fn named<T: Copy>(table: &[(T, &str)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
}
