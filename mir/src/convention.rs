//! The calling convention, which `docs/architecture.md` describes: the registers that it sets aside, and frames.

use wavelift_mc::{Reg, Target, op};

/// The registers that every function of a call chain leaves alone, kernels included.
#[derive(Clone, Copy, Debug)]
pub struct Convention {
    /// A pair, which a call overwrites.
    pub return_address: Reg,
    /// Where the current function's frame starts.
    pub frame_pointer: Reg,
    /// How far a [dynamic](FrameFlags::DYNAMIC) frame has grown. Such a function restores it before it returns.
    pub growth: Reg,
    /// The first of [`Convention::INPUT_SGPRS`] that hold the kernel's uniform inputs.
    pub inputs: Reg,
    /// The frame pointer and the growth count bytes shifted by this: a MUBUF offset counts those of all lanes.
    pub shift: u32,
}

impl Convention {
    /// How many SGPRs hold inputs.
    pub const INPUT_SGPRS: u16 = 14;
    /// The three ids of the work-item, in ten bits each.
    pub const LOCAL_IDS: Reg = Reg::vgpr(1);
    /// The first argument, and the first result.
    pub const FIRST_ARGUMENT: Reg = Reg::vgpr(2);
    /// Frames start and end at multiples of this.
    pub const FRAME_ALIGN: u32 = 16;

    /// That of a target. It starts after the private resource, if there is one.
    pub fn of(target: Target) -> Convention {
        let (first, shift) = if target.has(op::SCRATCH_LOAD_DWORD) { (0, 0) } else { (4, target.wave_size().ilog2()) };
        let [return_address, frame_pointer, growth, inputs] = [0, 2, 3, 4].map(|offset| Reg::sgpr(first + offset));
        Convention { return_address, frame_pointer, growth, inputs, shift }
    }

    /// The first SGPR that is left for values.
    pub fn reserved_sgprs(self) -> u16 {
        self.inputs.index() + Convention::INPUT_SGPRS
    }
}

/// What a call may overwrite: VCC, SCC and M0, and the registers that are not set aside, up to these. Of a VGPR it
/// changes only the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clobbers {
    /// The number of the last SGPR.
    pub last_sgpr: u8,
    /// The number of the last VGPR.
    pub last_vgpr: u8,
}

impl Clobbers {
    /// Those of a callee that is not known yet.
    pub const ALL: Clobbers = Clobbers { last_sgpr: Reg::VCC.0 as u8 - 1, last_vgpr: u8::MAX };
}

bitflags::bitflags! {
    /// The part that a function has in calls.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FrameFlags: u8 {
        /// It is no kernel: its frame starts at the frame pointer, and it returns.
        const CALLEE = 1;
        /// It makes calls.
        const CALLS = 1 << 1;
        /// Its frame grows as it runs.
        const DYNAMIC = 1 << 2;
        /// Memory after its frame is used, by that growth or by its callees.
        const STACK = 1 << 3;
        /// It is a callee that writes all lanes of `v0`.
        const TAGS = 1 << 4;
        /// A callee may overwrite [`Frame::lanes`].
        const SAVES_LANES = 1 << 5;
    }
}

/// A work-item's private memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// In bytes. The allocator adds its spill slots at the end. Saved registers come after those.
    pub size: u32,
    /// Where scratch is reached through a resource in `s[0:3]`: the SGPR that holds the wave's offset on entry.
    pub wave_offset: Option<Reg>,
    /// The SGPR pair that holds the flat-scratch base on entry, if the kernel needs it set up.
    pub flat_scratch_init: Option<Reg>,
    /// The resource's swizzle elements must be 16 bytes, not the runtime's 4.
    pub wide_elements: bool,
    /// Its part in calls.
    pub flags: FrameFlags,
    /// The number of the first VGPR whose lanes hold spilled scalars, and of the one after the last.
    pub lanes: [u16; 2],
}

impl Frame {
    /// The VGPRs that a callee saves for its caller, in all lanes, each with its byte of the frame. Its inactive lanes
    /// hold values of lanes that wait elsewhere.
    pub fn saved_on_entry(self) -> impl Iterator<Item = (Reg, u32)> {
        let tags = self.flags.contains(FrameFlags::TAGS).then_some(0);
        let lanes = (self.lanes[0]..self.lanes[1]).filter(move |_| self.flags.contains(FrameFlags::CALLEE));
        tags.into_iter().chain(lanes).map(Reg::vgpr).zip((self.size..).step_by(4))
    }

    /// The same for those that a caller saves for itself, round a call.
    pub fn saved_for_call(self, clobbers: Clobbers) -> impl Iterator<Item = (Reg, u32)> {
        let end = if self.flags.contains(FrameFlags::SAVES_LANES) { self.lanes[1] } else { 0 };
        let first_byte = self.size + 4 * self.saved_on_entry().count() as u32;
        (self.lanes[0]..end.min(u16::from(clobbers.last_vgpr) + 1)).map(Reg::vgpr).zip((first_byte..).step_by(4))
    }

    /// The bytes of the whole frame, once registers are assigned.
    pub fn total(self) -> u32 {
        let saved = self.saved_on_entry().count() + self.saved_for_call(Clobbers::ALL).count();
        (self.size + 4 * saved as u32).next_multiple_of(Convention::FRAME_ALIGN)
    }
}
