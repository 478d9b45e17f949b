//! Scalar loads, and messages that return a value. They ignore EXEC, and may finish in any order.

use wavelift_mc::{Operand, Reg};

use super::Memory;
use super::buffer::Resource;
use super::vector::access_type;
use crate::check::{Counter, Issued};
use crate::cycles;
use crate::error::{Checked, Rule, unsupported};
use crate::instruction::Instruction;
use crate::wave::{Scalar, Wave};

// The messages that ask for the number of the queue's doorbell, the time, and the wave's shader engine.
const GET_DOORBELL: i32 = 128;
const GET_REALTIME: i32 = 131;
const GET_SE_AID_ID: i32 = 135;

enum Origin {
    Pointer(Reg),
    Buffer(Reg),
    Cycles,
    RealTime,
    Zero,
}

pub struct ScalarLoad {
    origin: Origin,
    offset: Scalar,
    size: usize,
    signed: bool,
}

impl ScalarLoad {
    pub fn new(instruction: &Instruction) -> Checked<ScalarLoad> {
        let (origin, kind) = match (instruction.name.split_once("load_"), instruction.inst.src[1]) {
            (Some(("s_", kind)), Operand::Reg(base, _)) => (Origin::Pointer(base), kind),
            (Some(("s_buffer_", kind)), Operand::Reg(resource, _)) => (Origin::Buffer(resource), kind),
            _ if instruction.name == "s_memtime" => (Origin::Cycles, "b64"),
            _ if instruction.name == "s_memrealtime" => (Origin::RealTime, "b64"),
            _ if let Some(kind) = instruction.name.strip_prefix("s_sendmsg_rtn_") => match instruction.inst.mods.imm {
                GET_REALTIME => (Origin::RealTime, kind),
                GET_DOORBELL | GET_SE_AID_ID => (Origin::Zero, kind),
                _ => return Err(unsupported("this message")),
            },
            _ => return Err(unsupported("this instruction")),
        };
        let (size, signed) = access_type(kind).ok_or_else(|| unsupported("this instruction"))?;
        Ok(ScalarLoad { origin, offset: Scalar::new(instruction, 2, false), size, signed })
    }

    /// `now` is the real time, which all waves share.
    #[inline(never)]
    pub fn execute(&self, instruction: &Instruction, wave: &mut Wave, memory: &mut Memory, now: u64) -> Checked {
        let offset = wave.read(self.offset) as i64 + i64::from(instruction.inst.mods.imm);
        let mut bytes = [0; 64];
        let (base, size) = match self.origin {
            Origin::Pointer(base) => (wave.pair(base), self.size),
            Origin::Buffer(resource) => {
                let resource = Resource::read(wave, resource, instruction.family());
                let room = (i64::from(resource.records) * i64::from(resource.stride.max(1)) - offset).max(0) as usize;
                (resource.base, self.size.min(room & !(self.size.min(4) - 1)))
            }
            Origin::Cycles | Origin::RealTime => {
                let time = if matches!(self.origin, Origin::Cycles) { wave.cycles } else { now };
                memory.is_ordered |= matches!(self.origin, Origin::RealTime);
                bytes[..8].copy_from_slice(&time.to_le_bytes());
                (0, 0)
            }
            Origin::Zero => (0, 0),
        };
        if size > 0 {
            Rule::Memory.require(offset >= 0, "the offset of a scalar load must not be negative")?;
            let address = base.wrapping_add_signed(offset) & !(self.size.min(4) as u64 - 1);
            let may_straddle = instruction.target.xnack().may_be_on() && !address.is_multiple_of(self.size as u64);
            Rule::Hazard.require(
                !(may_straddle && instruction.writes.meets(&instruction.reads)),
                "hazard: XNACK cannot replay a scalar load that overwrites its source and is not aligned to its size",
            )?;
            if memory.global.read_scalar(address, &mut bytes[..size])? {
                let message = "a scalar load reads memory that this dispatch has written, so its cache may be stale";
                memory.warnings.push(*Rule::Race.broken(message));
            }
        }
        if self.signed && bytes[self.size - 1] >= 0x80 {
            bytes[self.size..4].fill(0xff);
        }
        if let Operand::Reg(first, count) = instruction.inst.dst[0] {
            for (index, word) in (0..count).zip(bytes.as_chunks().0) {
                wave.set_scalar(first.plus(index.into()), u32::from_le_bytes(*word));
            }
        }
        let done = wave.cycles + cycles::SCALAR_MEMORY;
        wave.waits.issue(instruction, Issued { counter: Counter::Scalar, also_lds: false, in_order: false, done })
    }
}
