//! Moves between lanes: DPP, the lane instructions, and the permutes that use the LDS hardware.

use wavelift_mc::{Extension, Family, Operand, Reg};

use crate::error::{Checked, unsupported};
use crate::instruction::{Instruction, required_vector};
use crate::registers::{LANES, Row, lanes_of};
use crate::wave::{Scalar, Wave};

/// Replaces each lane of a source by the one that DPP names, and returns the lanes that may write a result.
pub fn dpp(extension: Extension, rows: &mut [Row; 2], wave: &Wave) -> u64 {
    let (old, mut enabled) = (*rows, 0);
    for lane in 0..wave.lanes {
        let (from, selected, zero_if_absent, fetch_inactive) = match extension {
            Extension::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                let selected = row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1 != 0;
                (dpp_source(control.into(), lane), selected, bound_ctrl, fetch_inactive)
            }
            Extension::Dpp8 { lanes: [a, b, c], fetch_inactive } => {
                let from = u32::from_le_bytes([a, b, c, 0]) >> (lane % 8 * 3) & 7;
                (Some(lane & !7 | from as usize), true, true, fetch_inactive)
            }
            _ => (Some(lane), true, false, false),
        };
        let from = from.filter(|&from| from < wave.lanes && (fetch_inactive || wave.exec() >> from & 1 != 0));
        for (row, old) in rows.iter_mut().zip(&old) {
            row[lane] = from.map_or(0, |from| old[from]);
        }
        enabled |= u64::from(selected && (from.is_some() || zero_if_absent)) << lane;
    }
    enabled
}

fn dpp_source(control: usize, lane: usize) -> Option<usize> {
    let (row, column, amount) = (lane & !15, lane % 16, control % 16);
    match control {
        0..0x100 => Some(quad_source(control, lane)),
        0x100..0x110 => (column + amount < 16).then_some(lane + amount),
        0x110..0x120 => column.checked_sub(amount).map(|column| row + column),
        0x120..0x130 => Some(row + (column + 16 - amount) % 16),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % LANES),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + LANES - 1) % LANES),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..0x160 => Some(row + amount),
        0x160..0x170 => Some(lane ^ amount),
        _ => None,
    }
}

fn quad_source(pattern: usize, lane: usize) -> usize {
    lane & !3 | pattern >> (lane % 4 * 2) & 3
}

pub enum CrossLane {
    /// Without a lane, the first live one.
    Read {
        to: Operand,
        from: Reg,
        lane: Option<Scalar>,
    },
    Write {
        to: Reg,
        value: Scalar,
        lane: Scalar,
    },
    /// Each live lane takes another's value.
    Gather {
        to: Reg,
        from: Reg,
        pattern: Pattern,
        inactive: Inactive,
    },
    /// Each live lane sends its value to another. The highest sender wins.
    Scatter {
        to: Reg,
        from: Reg,
        pattern: Pattern,
    },
    /// In each run of `2 * half` lanes, the upper half of the first register trades with the lower half of the second.
    Swap {
        registers: [Reg; 2],
        half: usize,
        inactive: Inactive,
    },
}

/// Which other lane a lane is paired with.
pub enum Pattern {
    /// Four times the lane is in a register, plus an offset. It wraps within groups of `span` lanes.
    Address {
        address: Reg,
        offset: u32,
        span: usize,
    },
    Swizzle(usize),
    /// Sixteen 4-bit columns, in the lane's own row or with `flip` in its neighbour.
    Columns {
        selectors: [Scalar; 2],
        flip: usize,
    },
    /// The same, with each lane's column in a register.
    OwnColumn {
        selector: Reg,
        flip: usize,
    },
    OtherHalf,
}

/// What a gather makes of a lane that is off.
#[derive(Clone, Copy, PartialEq)]
pub enum Inactive {
    Fetch,
    Zero,
    KeepResult,
}

impl Inactive {
    /// What a reader gets from `lane` of `row`, or `None` if it keeps its value.
    fn fetch(self, row: &Row, lane: usize, exec: u64) -> Option<u32> {
        match self {
            _ if exec >> lane & 1 != 0 => Some(row[lane]),
            Inactive::Fetch => Some(row[lane]),
            Inactive::Zero => Some(0),
            Inactive::KeepResult => None,
        }
    }
}

impl CrossLane {
    pub fn new(instruction: &Instruction) -> Checked<CrossLane> {
        let (inst, name) = (&instruction.inst, instruction.name);
        let scalar = |slot| Scalar::new(instruction, slot, false);
        let vector = |slot: usize| required_vector(inst.src[slot]);
        if name.starts_with("v_read") {
            let lane = (name == "v_readlane_b32").then(|| scalar(1));
            return Ok(CrossLane::Read { to: inst.dst[0], from: vector(0)?, lane });
        }
        let to = required_vector(inst.dst[0])?;
        let gather = |from, pattern, inactive| CrossLane::Gather { to, from, pattern, inactive };
        let span = match instruction.family() {
            Family::Gfx10_1 | Family::Gfx10_3 | Family::Gfx11 | Family::Gfx11_5 => 32,
            _ => instruction.target.wave_size() as usize,
        };
        let address = || vector(0).map(|address| Pattern::Address { address, offset: inst.mods.imm as u32, span });
        let flip = if name.starts_with("v_permlanex") { 16 } else { 0 };
        // The first two op_sel bits of a permlane are "fetch inactive" and "bound control".
        let inactive = [Inactive::KeepResult, Inactive::Fetch, Inactive::Zero, Inactive::Fetch];
        let inactive = inactive[usize::from(inst.mods.op_sel % 4)];
        Ok(match name {
            "v_writelane_b32" => CrossLane::Write { to, value: scalar(0), lane: scalar(1) },
            "v_permlane16_b32" | "v_permlanex16_b32" => {
                gather(vector(0)?, Pattern::Columns { selectors: [scalar(1), scalar(2)], flip }, inactive)
            }
            "v_permlane16_var_b32" | "v_permlanex16_var_b32" => {
                gather(vector(0)?, Pattern::OwnColumn { selector: vector(1)?, flip }, inactive)
            }
            "v_permlane16_swap_b32" => CrossLane::Swap { registers: [to, vector(0)?], half: 16, inactive },
            "v_permlane32_swap_b32" => CrossLane::Swap { registers: [to, vector(0)?], half: 32, inactive },
            // In wave32 it does nothing.
            "v_permlane64_b32" if instruction.target.wave_size() == 32 => {
                gather(to, Pattern::OtherHalf, Inactive::Fetch)
            }
            "v_permlane64_b32" => gather(vector(0)?, Pattern::OtherHalf, Inactive::Fetch),
            "ds_swizzle_b32" => gather(vector(0)?, Pattern::Swizzle(inst.mods.imm as usize), Inactive::Zero),
            "ds_bpermute_b32" => gather(vector(1)?, address()?, Inactive::Zero),
            "ds_bpermute_fi_b32" => gather(vector(1)?, address()?, Inactive::Fetch),
            "ds_permute_b32" => CrossLane::Scatter { to, from: vector(1)?, pattern: address()? },
            _ => return Err(unsupported("this instruction")),
        })
    }

    #[inline(never)]
    pub fn execute(&self, wave: &mut Wave) {
        let (exec, mut values) = (wave.exec(), [0; LANES]);
        match self {
            CrossLane::Read { to, from, lane } => {
                let lane = lane.map_or(exec.trailing_zeros().into(), |lane| wave.read(lane));
                wave.write(*to, wave.row(*from)[lane as usize % wave.lanes].into());
            }
            CrossLane::Write { to, value, lane } => {
                let (value, lane) = (wave.read(*value) as u32, wave.read(*lane) as usize % wave.lanes);
                wave.row_mut(*to)[lane] = value;
            }
            CrossLane::Gather { to, from, pattern, inactive } => {
                for lane in lanes_of(exec) {
                    let other = pattern.partner(wave, lane);
                    values[lane] = inactive.fetch(wave.row(*from), other, exec).unwrap_or(wave.row(*to)[lane]);
                }
                wave.write_row(*to, &values, exec);
            }
            CrossLane::Swap { registers, half, inactive } => {
                let old = registers.map(|reg| *wave.row(reg));
                for lane in lanes_of(exec) {
                    let side = usize::from(lane & half == 0);
                    if let Some(value) = inactive.fetch(&old[1 - side], lane ^ half, exec) {
                        wave.row_mut(registers[side])[lane] = value;
                    }
                }
            }
            CrossLane::Scatter { to, from, pattern } => {
                lanes_of(exec).for_each(|lane| values[pattern.partner(wave, lane)] = wave.row(*from)[lane]);
                wave.write_row(*to, &values, exec);
            }
        }
    }
}

impl Pattern {
    fn partner(&self, wave: &Wave, lane: usize) -> usize {
        match *self {
            Pattern::Address { address, offset, span } => {
                lane / span * span + wave.row(address)[lane].wrapping_add(offset) as usize / 4 % span
            }
            Pattern::Swizzle(pattern) => lane & 32 | swizzle_source(pattern, lane % 32),
            Pattern::Columns { selectors, flip } => {
                (lane & !15 ^ flip) + (wave.read(selectors[lane / 8 % 2]) >> (lane % 8 * 4)) as usize % 16
            }
            Pattern::OwnColumn { selector, flip } => (lane & !15 ^ flip) + wave.row(selector)[lane] as usize % 16,
            Pattern::OtherHalf => (lane ^ 32) % wave.lanes,
        }
    }
}

fn swizzle_source(pattern: usize, lane: usize) -> usize {
    let [mask, second, third] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    match pattern {
        // The order of an FFT, a rotation, a permutation of each quad, and three masks.
        0xe000.. => usize::from((lane as u8).reverse_bits() >> 3) >> mask.count_ones() | lane & mask,
        0xc000.. => lane & mask | ((lane + if third & 1 != 0 { 32 - second } else { second }) % 32) & !mask,
        0x8000.. => quad_source(pattern, lane),
        _ => (lane & mask | second) ^ third,
    }
}
