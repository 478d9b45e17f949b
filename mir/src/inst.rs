//! Machine instructions over virtual registers.

use cranelift_entity::entity_impl;
use wavelift_mc::{Modifiers, Opcode, Reg, op};

use crate::Clobbers;

/// A 32-bit virtual register, defined once. A wider value is a list of these, which the allocator brings together in
/// consecutive registers wherever one operand slot names them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "%");

/// A register file. Each has its own control-flow graph: see [`crate::BlockData`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// SGPRs, with one value for the wave.
    Scalar,
    /// VGPRs, with a value for each lane.
    Vector,
}

/// One dword of an operand slot. A slot holds registers of one class, or constants, never both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A virtual register.
    Virt(VReg),
    /// A virtual register that must be in this register at this instruction.
    Fixed(VReg, Reg),
    /// Before allocation, only a register that is never allocated: EXEC, M0, null and the like.
    Phys(Reg),
    /// The bits of a constant. The dwords of a slot together make one inline constant or literal.
    Imm(u32),
    /// Any value will do: a dword of a register tuple, or an argument of an edge.
    Undef,
}

impl Operand {
    /// The virtual register, if it is one.
    pub fn vreg(self) -> Option<VReg> {
        match self {
            Operand::Virt(reg) | Operand::Fixed(reg, _) => Some(reg),
            _ => None,
        }
    }
}

/// How a MUBUF instruction forms its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferForm {
    /// No vector address.
    Offset,
    /// An offset in a VGPR.
    Offen,
    /// An index in a VGPR.
    Idxen,
    /// An index, then an offset.
    Bothen,
    /// A 64-bit address in VGPRs.
    Addr64,
}

/// An operation of the table, or a pseudo-instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// An operation of the table, with its operands in the slots that [`wavelift_mc::Inst`] describes. A VALU
    /// operation takes its shortest encoding once its registers are known.
    Real(Opcode),
    /// A MUBUF operation in one of its addressing forms.
    Buffer(Opcode, BufferForm),
    /// First in the entry block: defines, as `Fixed` operands, the registers that the hardware or the caller fills.
    Inputs,
    /// Where the lanes of a logical block leave it; only scalar instructions follow. With a lane mask in `src[0]`,
    /// the lanes in it take the first logical edge and the others the second. SCC is dead here.
    Leave,
    /// Stores the one to four VGPRs in `src[1]` at byte `mods.imm` of the frame.
    Spill,
    /// Loads one to four VGPRs from byte `mods.imm` of the frame.
    Reload,
    /// Defines an SGPR pair as the address of a symbol of the code object plus `mods.imm`. Clobbers SCC.
    Address(u16),
    /// Waits until earlier accesses are done, for the memory model. Nothing that touches memory moves across it.
    Drain(Drain),
    /// Asks the scheduler for a group of instructions. The low half of `mods.imm` has their kinds, as the mask of
    /// `sched.group.barrier`, and the high half their number.
    Group,
    /// Calls the address in `src[0]`, with the `Fixed` arguments in `src[1]` and the `Fixed` results in `dst[0]`.
    Call(Clobbers),
    /// Last in a callee: returns with the `Fixed` results in `src[0]`.
    Return,
    /// Defines an SGPR as [`Frame::total`](crate::Frame::total).
    FrameSize,
}

bitflags::bitflags! {
    /// Kinds of memory access that a fence waits for.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Drain: u8 {
        /// Loads from global or private memory.
        const VECTOR_LOADS = 1;
        /// Stores to them.
        const VECTOR_STORES = 1 << 1;
        /// Any access to LDS.
        const LDS = 1 << 2;
        /// Loads through the scalar cache.
        const SCALAR_LOADS = 1 << 3;
        /// Asynchronous loads into LDS that have more than `mods.imm` marks after them.
        const ASYNC_LOADS = 1 << 4;
        /// No access: this is such a mark.
        const ASYNC_MARK = 1 << 5;
    }

    /// What the scheduler and the allocator must know beyond the table.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstFlags: u8 {
        /// A load from memory that no store of this kernel can change before it: it may pass stores.
        const INVARIANT = 1;
        /// Volatile or atomic: it keeps its place among memory accesses and is never dropped. No instruction at all
        /// passes an [`Op::Drain`] that has this.
        const ORDERED = 1 << 1;
        /// The results may share no register with a source that is not tied. A matrix product may
        /// still have the very registers of its accumulator.
        const EARLY_CLOBBER = 1 << 2;
        /// A FLAT access whose address is never in LDS, so that it counts as vector memory alone, in order.
        const NOT_LDS = 1 << 3;
        /// A matrix product whose result must have the registers of its accumulator.
        const IN_PLACE = 1 << 5;
        /// A load into LDS, which later accesses to LDS and fences for it wait for.
        const TO_LDS = 1 << 6;
        /// A load into LDS that only [`Drain::ASYNC_LOADS`] waits for.
        const ASYNC = 1 << 7;
    }
}

impl InstFlags {
    /// A load into LDS has one of these, and so has the write to M0 that gives it its destination.
    pub const LOADS_INTO_LDS: InstFlags = InstFlags::TO_LDS.union(InstFlags::ASYNC);
}

/// A run of operands in a function's pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operands {
    /// The index of the first.
    pub start: u32,
    /// How many there are.
    pub len: u32,
}

impl Operands {
    /// Their indices in the pool.
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// An instruction. Its operands lie together in the pool, slot after slot: two of results, then four of sources.
///
/// SCC is no operand: it lives only within a block, from an instruction that the table says writes it to those that
/// read it, or to the block's branch. Code put in between must leave it alone.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// The operation.
    pub op: Op,
    /// Constraints on scheduling and allocation.
    pub flags: InstFlags,
    /// Accesses with different non-zero numbers never overlap.
    pub object: u8,
    /// The index of its first operand in the pool.
    pub start: u32,
    /// Where each slot ends, counted from `start`.
    pub ends: [u8; 6],
    /// The modifiers, as the real instruction has them.
    pub mods: Modifiers,
    /// The position of the IR instruction that it comes from, or [`Inst::NO_POSITION`].
    pub position: u32,
}

impl Inst {
    /// How many of the slots are results.
    pub const RESULT_SLOTS: usize = 2;
    /// For a move, spill or wait that only serves its neighbours. In the end it counts as the next instruction.
    pub const NO_POSITION: u32 = u32::MAX;

    /// An instruction without flags or modifiers. `start` and the `ends` of its slots are indices in the operand pool.
    pub fn new(op: Op, start: usize, ends: [usize; 6]) -> Inst {
        let end = |slot: usize| (ends[slot] - start) as u8;
        let ends = [end(0), end(1), end(2), end(3), end(4), end(5)];
        let (flags, mods) = (InstFlags::empty(), Modifiers::default());
        Inst { op, flags, object: 0, start: start as u32, ends, mods, position: Inst::NO_POSITION }
    }

    /// Slots `first..end`.
    fn slots(&self, first: usize, end: usize) -> Operands {
        let from = if first == 0 { 0 } else { u32::from(self.ends[first - 1]) };
        Operands { start: self.start + from, len: u32::from(self.ends[end - 1]) - from }
    }

    /// The results, then the sources.
    pub fn all(&self) -> Operands {
        self.slots(0, self.ends.len())
    }

    /// A slot, counting results and then sources.
    pub fn slot(&self, slot: usize) -> Operands {
        self.slots(slot, slot + 1)
    }

    /// A result slot.
    pub fn dst(&self, index: usize) -> Operands {
        self.slot(index)
    }

    /// A source slot.
    pub fn src(&self, index: usize) -> Operands {
        self.slot(Inst::RESULT_SLOTS + index)
    }

    /// All results.
    pub fn defs(&self) -> Operands {
        self.slots(0, Inst::RESULT_SLOTS)
    }

    /// All sources.
    pub fn uses(&self) -> Operands {
        self.slots(Inst::RESULT_SLOTS, self.ends.len())
    }

    /// The results and the sources, or their items in any table that is indexed like the pool.
    pub fn split<'a, T>(&self, pool: &'a [T]) -> (&'a [T], &'a [T]) {
        pool[self.all().range()].split_at(self.ends[Inst::RESULT_SLOTS - 1].into())
    }

    /// The source slots that have several dwords.
    pub fn tuples(&self) -> impl Iterator<Item = Operands> + use<> {
        // The ends never fall, so one subtraction gives the lengths of all four.
        let ([_, starts @ .., _], [_, _, ends @ ..]) = (&self.ends, &self.ends);
        let (base, starts) = (self.start, u32::from_le_bytes(*starts));
        let lens = u32::from_le_bytes(*ends) - starts;
        let mut wide = lens & 0xfefe_fefe;
        std::iter::from_fn(move || {
            let shift = (wide != 0).then(|| wide.trailing_zeros() & !7)?;
            wide &= !(0xff << shift);
            Some(Operands { start: base + (starts >> shift & 0xff), len: lens >> shift & 0xff })
        })
    }

    /// The source slot that must be in the registers of the first result: by the table, by a flag, or as the old
    /// value of a DPP move.
    pub fn tied_source(&self) -> Option<u8> {
        match self.opcode()? {
            op::V_MOV_B32 => (self.src(2).len != 0).then_some(2),
            _ if self.flags.contains(InstFlags::IN_PLACE) => Some(2),
            opcode if opcode.swaps_lanes() => Some(3),
            // An atomic that returns nothing has no result to tie.
            opcode => opcode.info().tied.filter(|_| self.dst(0).len != 0),
        }
    }

    /// Whether it exchanges lanes between two registers. The first result is then tied to the fourth source, and the
    /// second result to the first source.
    pub fn swaps_lanes(&self) -> bool {
        matches!(self.op, Op::Real(opcode) if opcode.swaps_lanes())
    }

    /// The row of the table, unless this is a pseudo-instruction that has none.
    pub fn opcode(&self) -> Option<Opcode> {
        match self.op {
            Op::Real(opcode) | Op::Buffer(opcode, _) => Some(opcode),
            _ => None,
        }
    }
}
