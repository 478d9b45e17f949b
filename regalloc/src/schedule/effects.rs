//! What, besides its operands, ties an instruction to its place.

use wavelift_mc::{Flags, Format, Reg, op};
use wavelift_mir::{Function, Inst, InstFlags, Op, Operand};

/// Cycles from the issue of a load to its result.
const SCALAR_LATENCY: u16 = 40;
const LDS_LATENCY: u16 = 64;
pub const VECTOR_LATENCY: u16 = 320;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Free,
    Load,
    /// An atomic too.
    Store,
    /// No access to memory passes it.
    Fence,
    /// Nothing passes it.
    Wall,
}

#[derive(Clone, Copy)]
pub struct Effects {
    pub order: Order,
    pub reads_scc: bool,
    pub writes_scc: bool,
    /// The cycles that its results take, if it is worth waiting for them.
    pub latency: u16,
}

impl Effects {
    #[inline(always)]
    pub fn of(function: &Function, inst: &Inst) -> Effects {
        let mut effects = Effects { order: Order::Free, reads_scc: false, writes_scc: false, latency: 0 };
        match inst.op {
            Op::Real(opcode) | Op::Buffer(opcode, _) => {
                let info = opcode.info();
                effects.reads_scc = info.flags.contains(Flags::READS_SCC);
                effects.writes_scc = info.flags.contains(Flags::WRITES_SCC);
                effects.latency = latency_of(info.format);
                if effects.latency != 0 {
                    effects.order = match info.flags {
                        flags if flags.contains(Flags::SIDE_EFFECT) => Order::Fence,
                        _ if inst.flags.contains(InstFlags::ORDERED) => Order::Fence,
                        flags if flags.intersects(Flags::STORE | Flags::ATOMIC) => Order::Store,
                        flags if flags.contains(Flags::LOAD) => Order::Load,
                        _ => Order::Free,
                    };
                } else if matches!(opcode, op::S_BARRIER | op::S_BARRIER_SIGNAL | op::S_BARRIER_WAIT) {
                    effects.order = Order::Fence;
                } else if info.flags.intersects(Flags::SIDE_EFFECT | Flags::WRITES_EXEC | Flags::WRITES_M0)
                    || inst.flags.contains(InstFlags::ORDERED)
                {
                    effects.order = Order::Wall;
                }
            }
            Op::Copy => {}
            Op::Address(_) => effects.writes_scc = true,
            Op::Drain(_) => effects.order = Order::Fence,
            Op::Inputs | Op::Leave | Op::Spill | Op::Reload => effects.order = Order::Wall,
        }
        if function[inst.defs()].iter().any(|&result| matches!(result, Operand::Phys(reg) if reg != Reg::NULL)) {
            effects.order = Order::Wall;
        }
        effects
    }
}

#[inline]
pub fn latency_of(format: Format) -> u16 {
    match format {
        Format::Smem => SCALAR_LATENCY,
        Format::Ds => LDS_LATENCY,
        Format::Mubuf | Format::Flat | Format::Global | Format::Scratch => VECTOR_LATENCY,
        _ => 0,
    }
}

/// Whether two accesses may touch the same bytes.
pub fn may_overlap(function: &Function, first: &Inst, second: &Inst) -> bool {
    let (Some(first_op), Some(second_op)) = (first.opcode(), second.opcode()) else { return true };
    if first.object != second.object && first.object != 0 && second.object != 0 {
        return false;
    }
    let format = first_op.info().format;
    match (format, second_op.info().format) {
        (one, other) if one == other => {}
        (Format::Flat, _) | (_, Format::Flat) => return true,
        (Format::Ds, _) | (_, Format::Ds) => return false,
        (Format::Global | Format::Smem, Format::Scratch) | (Format::Scratch, Format::Global | Format::Smem) => {
            return false;
        }
        _ => return true,
    }
    // With the same address registers, the offsets decide.
    let address_slots: &[usize] = if format == Format::Ds { &[0] } else { &[0, 2, 3] };
    let form = |inst: &Inst| if let Op::Buffer(_, form) = inst.op { Some(form) } else { None };
    let has_one_base = !first_op.is(Flags::TWO_OFFSETS)
        && !second_op.is(Flags::TWO_OFFSETS)
        && form(first) == form(second)
        && address_slots.iter().all(|&slot| function[first.src(slot)] == function[second.src(slot)]);
    let end = |inst: &Inst| inst.mods.imm + 4 * inst.dst(0).len.max(inst.src(1).len) as i32;
    !has_one_base || first.mods.imm < end(second) && second.mods.imm < end(first)
}
