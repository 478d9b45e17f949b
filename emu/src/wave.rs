//! The state of one wave.

use wavelift_mc::{Operand, Reg, ValueType, inline_value};

use crate::check::{Hazards, Waits};
use crate::cycles::Pipeline;
use crate::instruction::Instruction;
use crate::registers::{LANE_BITS, LANES, Row};
use crate::scratch::Scratch;

/// Scalar registers, the special ones included, are numbered below this.
pub const SCALARS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    /// It lets the other waves run before it goes on.
    Sleeping,
    AtBarrier,
    /// In the queue of a resource of the global wave sync.
    AtGws {
        resource: u8,
        place: u64,
    },
    Ended,
}

/// How far a wave is through a barrier, which from gfx12 is a signal and then a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Idle,
    Signalled,
    /// Every wave has signalled.
    Complete,
}

pub struct Wave {
    /// Its position in its work-group.
    pub index: usize,
    pub lanes: usize,
    pub pc: u64,
    pub status: Status,
    pub barrier: Barrier,
    pub mode: Mode,
    /// The operands that M0 indexes after `s_set_gpr_idx_on`.
    pub indexed_operands: u32,
    pub scalars: [u32; SCALARS],
    /// The VGPRs, then from 256 on any AGPRs.
    pub vectors: Vec<Row>,
    pub scratch: Scratch,
    pub waits: Waits,
    pub hazards: Hazards,
    pub pipeline: Pipeline,
    pub cycles: u64,
}

impl Wave {
    pub fn scalar(&self, reg: Reg) -> u32 {
        self.scalars[usize::from(reg.0) % SCALARS]
    }

    pub fn set_scalar(&mut self, reg: Reg, value: u32) {
        self.scalars[usize::from(reg.0) % SCALARS] = value;
    }

    pub fn pair(&self, reg: Reg) -> u64 {
        u64::from(self.scalar(reg)) | u64::from(self.scalar(reg.plus(1))) << 32
    }

    pub fn set_pair(&mut self, reg: Reg, value: u64) {
        self.set_scalar(reg, value as u32);
        self.set_scalar(reg.plus(1), (value >> 32) as u32);
    }

    /// Writes one or two scalar registers, or nothing to `null`.
    pub fn write(&mut self, to: Operand, value: u64) {
        match to {
            Operand::Reg(Reg::NULL, _) => {}
            Operand::Reg(reg, 1) => self.set_scalar(reg, value as u32),
            Operand::Reg(reg, _) => self.set_pair(reg, value),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn read(&self, scalar: Scalar) -> u64 {
        match scalar {
            Scalar::Constant(value) => value,
            Scalar::Single(reg) => self.scalar(reg).into(),
            Scalar::Pair(reg) => self.pair(reg),
            Scalar::IsZero(mask) => (self.mask(mask) == 0).into(),
        }
    }

    /// A bit for each lane of this wave.
    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (LANES - self.lanes)
    }

    pub fn mask(&self, reg: Reg) -> u64 {
        self.pair(reg) & self.all_lanes()
    }

    pub fn set_mask(&mut self, reg: Reg, mask: u64) {
        self.write(Operand::Reg(reg, (self.lanes / 32) as u8), mask);
    }

    pub fn exec(&self) -> u64 {
        self.mask(Reg::EXEC)
    }

    pub fn scc(&self) -> bool {
        self.scalar(Reg::SCC) != 0
    }

    pub fn row(&self, reg: Reg) -> &Row {
        &self.vectors[usize::from(reg.0) - SCALARS]
    }

    pub fn row_mut(&mut self, reg: Reg) -> &mut Row {
        &mut self.vectors[usize::from(reg.0) - SCALARS]
    }

    /// Writes the lanes of `mask`.
    pub fn write_row(&mut self, reg: Reg, values: &Row, mask: u64) {
        let halves = self.row_mut(reg).as_chunks_mut::<32>().0.iter_mut().zip(values.as_chunks::<32>().0);
        for ((old, new), mask) in halves.zip([mask as u32, (mask >> 32) as u32]) {
            if mask == u32::MAX {
                *old = *new;
            } else if mask != 0 {
                for lane in 0..32 {
                    let live = if mask & LANE_BITS[lane] != 0 { u32::MAX } else { 0 };
                    old[lane] = new[lane] & live | old[lane] & !live;
                }
            }
        }
    }
}

/// Where an inexact result goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Nearest,
    Up,
    Down,
    Zero,
}

/// The MODE register.
#[derive(Clone, Copy)]
pub struct Mode(pub u32);

impl Mode {
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    const FP16_OVFL: u32 = 1 << 23;

    /// Single precision has one field for each setting, and the other two widths share the next.
    fn field(self, first: u32, float_bits: u32) -> u32 {
        self.0 >> (first + if float_bits == 32 { 0 } else { 2 }) & 3
    }

    pub fn direction(self, float_bits: u32) -> Direction {
        [Direction::Nearest, Direction::Up, Direction::Down, Direction::Zero][self.field(0, float_bits) as usize]
    }

    /// Whether a finite result that overflows a half or an 8-bit float becomes the largest one.
    pub fn saturates(self) -> bool {
        self.0 & Mode::FP16_OVFL != 0
    }

    /// Whether all results are rounded as the host rounds them.
    pub fn rounds_as_host(self) -> bool {
        self.0 & (15 | Mode::FP16_OVFL) == 0
    }

    pub fn flushes_sources(self, float_bits: u32) -> bool {
        self.field(4, float_bits) & 1 == 0
    }

    pub fn flushes_results(self, float_bits: u32) -> bool {
        self.field(4, float_bits) & 2 == 0
    }
}

/// A source that is the same for every lane.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Constant(u64),
    Single(Reg),
    Pair(Reg),
    /// VCCZ or EXECZ.
    IsZero(Reg),
}

impl Scalar {
    /// The source in `slot`. An empty slot reads as 0. `signed` says how a literal is widened to a 64-bit integer.
    pub fn new(instruction: &Instruction, slot: usize, signed: bool) -> Scalar {
        let Instruction { inst, target, .. } = instruction;
        let value = inst.opcode.info().src[slot].value;
        Scalar::Constant(match inst.src[slot] {
            Operand::None | Operand::Reg(Reg::NULL, _) => 0,
            Operand::Reg(Reg::VCCZ, _) => return Scalar::IsZero(Reg::VCC),
            Operand::Reg(Reg::EXECZ, _) => return Scalar::IsZero(Reg::EXEC),
            Operand::Reg(reg, 1) => return Scalar::Single(reg),
            Operand::Reg(reg, _) => return Scalar::Pair(reg),
            Operand::Inline(code) => inline_value(code, value, *target),
            Operand::Literal if value == ValueType::F64 => u64::from(inst.literal) << 32,
            Operand::Literal if value == ValueType::I64 && signed => inst.literal as i32 as u64,
            Operand::Literal => inst.literal.into(),
        })
    }
}
