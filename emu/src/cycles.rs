//! The cycle model: a yardstick that is the same for any compiler's code, not a prediction of time.
//!
//! Each wave runs alone and in order. A wait issues, then stalls until the accesses that it covers are done.

use wavelift_mc::{Family, Flags};

use crate::instruction::Instruction;

pub const TAKEN_BRANCH: u64 = 32;

// From the issue of an access until it is done.
pub const SCALAR_MEMORY: u64 = 40;
pub const LDS: u64 = 64;
pub const VECTOR_MEMORY: u64 = 320;

/// Whether this is a wait, a nop or a hint, which the count of instructions leaves out.
pub fn is_padding(instruction: &Instruction) -> bool {
    let name = instruction.name;
    matches!(name, "s_nop" | "v_nop" | "ds_nop" | "s_delay_alu" | "s_clause" | "s_setprio" | "s_version")
        || name.starts_with("s_wait")
        || name.contains("prefetch")
}

/// The cycles that an instruction takes to issue.
pub fn issue(instruction: &Instruction) -> u64 {
    let unit = match instruction.family() {
        family if family < Family::Gfx10_1 => 4,
        _ if instruction.is_vector() => u64::from(instruction.target.wave_size() / 32),
        _ => 1,
    };
    let slow = Flags::TRANSCENDENTAL | Flags::QUARTER_RATE | Flags::DOUBLE;
    unit * match instruction.name {
        "s_delay_alu" | "s_clause" => 0,
        "s_nop" => wait_states(instruction),
        "s_mul_i32" | "s_mulk_i32" | "s_mul_hi_u32" | "s_mul_hi_i32" | "s_mul_u64" => 4,
        "s_lshl_b64" | "s_lshr_b64" | "s_ashr_i64" => 4,
        _ if instruction.is(Flags::WMMA | Flags::MFMA) => 16,
        _ if instruction.is(slow) => 4,
        _ => 1,
    }
}

/// The issue slots that an instruction fills. Before gfx8 `s_nop` reads three bits of its count, and then four.
pub fn wait_states(instruction: &Instruction) -> u64 {
    let limit = if instruction.family() < Family::Gfx8 { 8 } else { 16 };
    1 + if instruction.name == "s_nop" { instruction.inst.mods.imm as u64 % limit } else { 0 }
}
