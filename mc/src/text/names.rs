//! The names of registers and of the values of modifiers.

use crate::{Flags, Opcode, Reg};

/// Register pairs whose halves add `_lo` and `_hi`.
pub(super) const PAIRS: [(&str, Reg); 6] = [
    ("vcc", Reg::VCC),
    ("exec", Reg::EXEC),
    ("flat_scratch", Reg::FLAT_SCRATCH),
    ("xnack_mask", Reg::XNACK_MASK),
    ("tba", Reg::TBA),
    ("tma", Reg::TMA),
];

/// Registers with one name at any width. The assembler also takes them without `src_`.
pub(super) const SINGLES: [(&str, Reg); 11] = [
    ("m0", Reg::M0),
    ("null", Reg::NULL),
    ("src_shared_base", Reg::SHARED_BASE),
    ("src_shared_limit", Reg::SHARED_LIMIT),
    ("src_private_base", Reg::PRIVATE_BASE),
    ("src_private_limit", Reg::PRIVATE_LIMIT),
    ("src_pops_exiting_wave_id", Reg::POPS_EXITING_WAVE_ID),
    ("src_vccz", Reg::VCCZ),
    ("src_execz", Reg::EXECZ),
    ("src_scc", Reg::SCC),
    ("src_lds_direct", Reg::LDS_DIRECT),
];

pub(super) const SDWA_SELECTORS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) const SDWA_UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
pub(super) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
pub(super) const OUTPUT_MODIFIERS: [&str; 4] = ["", " mul:2", " mul:4", " div:2"];

/// The prefix of an operation's temporal hints, and the name of each. At system scope, hint 3 is `BYPASS`.
pub(super) fn temporal_hints(opcode: Opcode) -> (&'static str, [&'static str; 8]) {
    if opcode.is(Flags::ATOMIC) {
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
    } else if opcode.is(Flags::STORE) {
        ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""])
    }
}
