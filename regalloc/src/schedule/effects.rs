//! What, besides its operands, limits the reordering of an instruction.

use wavelift_mc::target::Work;
use wavelift_mc::{Flags, Format, Opcode, Reg, Target, ValueType, by_opcode, op};
use wavelift_mir::{Drain, Function, Inst, InstFlags, Op, Operand};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Free,
    Load,
    /// An atomic too.
    Store,
    /// A step of an asynchronous load into LDS: its write to M0, the load or its mark. It is a fence, except that later
    /// loads from LDS pass it, since they cannot rely on its data.
    Prefetch,
    /// No access to memory passes it.
    Fence,
    /// A scheduling boundary: nothing passes it.
    Boundary,
}

bitflags::bitflags! {
    /// The flags and masks that glue an instruction to its neighbour, so that they are scheduled as one.
    #[derive(Clone, Copy, Default)]
    pub struct Glue: u8 {
        const READS_SCC = 1;
        const WRITES_SCC = 1 << 1;
        /// `src[2]` is a carry or a select mask.
        const TAKES_MASK = 1 << 2;
        /// It has a short form, if the carry that it gives is in VCC.
        const GIVES_CARRY = 1 << 3;
        /// The same for a comparison.
        const GIVES_CONDITION = 1 << 4;
    }
}

#[derive(Clone, Copy)]
#[repr(align(4))]
pub struct Effects {
    pub order: Order,
    pub glue: Glue,
    pub work: Work,
}

static EFFECTS: [Effects; Opcode::COUNT] = by_opcode!(|opcode| Effects::find(opcode));

impl Effects {
    /// What can be told from the operation alone.
    pub fn of_op(op: Op) -> Effects {
        match op {
            Op::Real(opcode) | Op::Buffer(opcode, _) => EFFECTS[opcode.index()],
            _ => Effects::of_pseudo(op),
        }
    }

    fn of_pseudo(op: Op) -> Effects {
        let (order, glue) = match op {
            Op::Address(_) => (Order::Free, Glue::WRITES_SCC),
            Op::Group | Op::FrameSize => (Order::Free, Glue::empty()),
            Op::Drain(Drain::ASYNC_MARK) => (Order::Prefetch, Glue::empty()),
            Op::Drain(_) => (Order::Fence, Glue::empty()),
            _ => (Order::Boundary, Glue::empty()),
        };
        Effects { order, glue, work: Work::Scalar }
    }

    /// `defs` are the instruction's results.
    #[inline(always)]
    pub fn of(inst: &Inst, defs: &[Operand]) -> Effects {
        let mut effects = Effects::of_op(inst.op);
        if inst.flags.contains(InstFlags::ORDERED) && (inst.opcode().is_none() || effects.order != Order::Fence) {
            std::hint::cold_path();
            if inst.flags.intersects(InstFlags::LOADS_INTO_LDS) {
                let order = if inst.flags.contains(InstFlags::ASYNC) { Order::Prefetch } else { Order::Fence };
                return Effects { order, ..effects };
            }
            effects.order = if effects.work.is_access() { Order::Fence } else { Order::Boundary };
        }
        // A slot is all physical or not at all.
        let is_physical = |result: &Operand| matches!(*result, Operand::Phys(reg) if reg != Reg::NULL);
        if defs.first().is_some_and(is_physical) || defs.last().is_some_and(is_physical) {
            effects.order = Order::Boundary;
        }
        effects
    }

    const fn find(opcode: Opcode) -> Effects {
        let info = opcode.info();
        let work = Work::of(opcode);
        let order = match opcode {
            op::S_BARRIER | op::S_BARRIER_SIGNAL | op::S_BARRIER_WAIT => Order::Fence,
            _ if opcode.swaps_lanes() => Order::Free,
            _ if !work.is_access()
                && opcode.is(Flags::SIDE_EFFECT.union(Flags::WRITES_EXEC).union(Flags::WRITES_M0)) =>
            {
                Order::Boundary
            }
            _ if opcode.is(Flags::SIDE_EFFECT) => Order::Fence,
            _ if opcode.is(Flags::STORE.union(Flags::ATOMIC)) => Order::Store,
            _ if opcode.is(Flags::LOAD) => Order::Load,
            _ => Order::Free,
        };
        let glue = (Glue::READS_SCC.when(opcode.is(Flags::READS_SCC)))
            .union(Glue::WRITES_SCC.when(opcode.is(Flags::WRITES_SCC)))
            .union(Glue::TAKES_MASK.when(matches!(info.src[2].value, ValueType::Mask)))
            .union(Glue::GIVES_CARRY.when(matches!(info.format, Format::Vop2)))
            .union(Glue::GIVES_CONDITION.when(matches!(info.format, Format::Vopc)));
        Effects { order, glue, work }
    }
}

impl Glue {
    /// The masks that are passed on at once, so that there is no use in putting other work before their readers.
    pub fn of_quick_masks(target: &Target) -> Glue {
        let (mask, vector) = (target.latencies().of(Work::Mask), target.latencies().of(Work::Vector));
        Glue::GIVES_CARRY.when(mask <= vector).union(Glue::GIVES_CONDITION.when(mask == 1))
    }

    const fn when(self, condition: bool) -> Glue {
        if condition { self } else { Glue::empty() }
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
