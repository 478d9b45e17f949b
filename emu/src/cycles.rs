//! The cycle model: a yardstick that is the same for any compiler's code, not a prediction of time.
//!
//! Each wave runs alone and in order. An instruction stalls until its unit is free and the arithmetic that it reads
//! is done. A wait issues, then stalls until the accesses that it covers are done.

use wavelift_mc::{Family, Flags, Reg};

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

/// What an instruction takes, in cycles.
pub struct Cost {
    issue: u64,
    /// From the end of its issue until its results can be read. Those of accesses are the business of waits.
    delay: u64,
    /// How long it keeps the matrix unit, beside which the wave goes on.
    matrix: u64,
    reads: Vec<Reg>,
    /// The registers that the delay is for.
    results: Vec<Reg>,
}

impl Cost {
    pub fn of(instruction: &Instruction) -> Cost {
        let is_rdna = instruction.family() >= Family::Gfx10_1;
        let unit = match is_rdna {
            false => 4,
            true if instruction.is_vector() => u64::from(instruction.target.wave_size() / 32),
            true => 1,
        };
        let matrix = if instruction.is(Flags::MFMA) { unit * matrix_issues(instruction) } else { 0 };
        let delay = match instruction.format {
            _ if !is_rdna => matrix.saturating_sub(unit),
            _ if instruction.is(Flags::TRANSCENDENTAL) => 6,
            format if format.is_valu() => 4,
            format => u64::from(format.is_salu()),
        };
        let (reads, results) =
            (instruction.reads.iter().collect(), instruction.writes.when(delay != 0).iter().collect());
        Cost { issue: unit * issues(instruction), delay, matrix, reads, results }
    }
}

/// How many simple instructions could issue in the time that this one does.
fn issues(instruction: &Instruction) -> u64 {
    let (family, processor) = (instruction.family(), instruction.target.name());
    let is_for_compute = matches!(family, Family::Gfx90a | Family::Gfx942);
    let has_fast_doubles = matches!(processor, "gfx600" | "gfx701" | "gfx906" | "gfx908");
    let double = match family {
        _ if is_for_compute => 1,
        _ if has_fast_doubles => 4,
        _ if family >= Family::Gfx11 => 32,
        _ => 16,
    };
    match instruction.name {
        "s_delay_alu" | "s_clause" => 0,
        "s_nop" => wait_states(instruction),
        "v_fma_f32" if family < Family::Gfx9 && !has_fast_doubles => 16,
        _ if instruction.is(Flags::MFMA) => 1,
        _ if instruction.is(Flags::WMMA) && family < Family::Gfx12 => 32,
        _ if instruction.is(Flags::WMMA) => 16,
        _ if instruction.is(Flags::TRANSCENDENTAL) && instruction.is(Flags::DOUBLE) => double.max(4),
        _ if instruction.is(Flags::DOUBLE) => double,
        _ if instruction.is(Flags::TRANSCENDENTAL) || instruction.is(Flags::QUARTER_RATE) && !is_for_compute => 4,
        _ => 1,
    }
}

/// The same for the time that an MFMA spends in the matrix unit.
fn matrix_issues(instruction: &Instruction) -> u64 {
    let name = instruction.name;
    let by_shape = [("_4x4x", 2), ("_16x16x", 8)].iter().find(|shape| name.contains(shape.0)).map_or(16, |it| it.1);
    let has_narrow_factors = !name.ends_with("f64") && (name.ends_with("xf32") || !name.ends_with("f32"));
    if instruction.family() == Family::Gfx942 && has_narrow_factors && by_shape > 2 { by_shape / 2 } else { by_shape }
}

/// The arithmetic that a wave has under way. Its clock runs on from one wave to the next, so nothing needs clearing.
pub struct Pipeline {
    /// For each register, the time from which it can be read.
    ready_at: Box<[u64; Reg::COUNT]>,
    matrix_free_at: u64,
    /// The time of the wave's cycle 0, and one by which all that has been issued is done.
    origin: u64,
    horizon: u64,
}

impl Pipeline {
    pub fn new() -> Pipeline {
        Pipeline { ready_at: Box::new([0; Reg::COUNT]), matrix_free_at: 0, origin: 0, horizon: 0 }
    }

    /// Makes ready for a new wave.
    pub fn reset(&mut self) {
        self.origin = self.horizon.max(self.matrix_free_at);
    }

    /// Issues an instruction at the cycle `now` or as soon after as it can, and returns when the next one may.
    pub fn issue(&mut self, cost: &Cost, now: u64) -> u64 {
        let sources = cost.reads.iter().map(|reg| self.ready_at[usize::from(reg.0)]);
        let mut start = sources.fold(self.origin + now, u64::max);
        if cost.matrix != 0 {
            start = start.max(self.matrix_free_at);
            self.matrix_free_at = start + cost.matrix;
        }
        let done = start + cost.issue + cost.delay;
        for reg in &cost.results {
            let ready_at = &mut self.ready_at[usize::from(reg.0)];
            (*ready_at, self.horizon) = (done.max(*ready_at), done.max(self.horizon));
        }
        start + cost.issue - self.origin
    }
}

/// The issue slots that an instruction fills. Before gfx8 `s_nop` reads three bits of its count, and then four.
pub fn wait_states(instruction: &Instruction) -> u64 {
    let limit = if instruction.family() < Family::Gfx8 { 8 } else { 16 };
    1 + if instruction.name == "s_nop" { instruction.inst.mods.imm as u64 % limit } else { 0 }
}
