//! Rules for instructions that are not pure: loads, buffer operations and operations between lanes.

use smallvec::SmallVec;

use super::Emitter;
use wavelift_ir::{AddressSpace, Hints, Op, Ordering, Type, Value, WaveOp};

/// For global, local and private memory, the number of the first value that was emitted after the latest write.
#[derive(Default)]
pub(super) struct Writes([u32; 3]);

/// The entries of [`Writes`] that a pointer may reach.
fn memories(space: Option<AddressSpace>) -> std::ops::Range<usize> {
    match space {
        Some(AddressSpace::Constant) => 0..0,
        Some(AddressSpace::Global) => 0..1,
        Some(AddressSpace::Local) => 1..2,
        Some(AddressSpace::Private) => 2..3,
        Some(AddressSpace::Flat) | None => 0..3,
    }
}

impl Emitter {
    /// The number of the oldest value that may stand for an instruction that is not pure. `None` if none may.
    ///
    /// Blocks are emitted in an order in which a path leads back only to a loop's header, and entering one counts as a
    /// write. So any write on a path between two loads is also between them in that order.
    pub(super) fn oldest_equal(&self, op: Op, args: &[Value]) -> Option<u32> {
        let since_write = |space| self.writes.0[memories(space)].iter().copied().max().unwrap_or(0);
        match op {
            Op::Load(access) if access.is_plain() && access.hints.contains(Hints::INVARIANT) => Some(0),
            Op::Load(access) if access.is_plain() => Some(since_write(self.ty(args[0]).space())),
            Op::BufferLoad(access) if access.is_plain() && access.hints.contains(Hints::INVARIANT) => Some(0),
            Op::BufferLoad(access) if access.is_plain() => Some(since_write(Some(AddressSpace::Global))),
            // Other lanes may take part in another block, or after inline assembly, which counts as writing everything.
            Op::Wave(_) => {
                let start = self.placed.first().copied().unwrap_or(self.body.insts.next_key());
                Some(start.as_u32().max(since_write(Some(AddressSpace::Private))))
            }
            _ => None,
        }
    }

    /// Notes what an instruction with an effect may write, or let this work-item see the writes of.
    pub(super) fn note_effect(&mut self, op: Op, args: &[Value]) {
        self.note_write(match op {
            Op::Store(access) if access.ordering == Ordering::NotAtomic => self.ty(args[0]).space(),
            Op::BufferStore(_) => Some(AddressSpace::Global),
            _ => None,
        });
    }

    /// `None` stands for all memory.
    pub(super) fn note_write(&mut self, space: Option<AddressSpace>) {
        self.writes.0[memories(space)].fill(self.body.insts.len() as u32);
    }

    /// Better operands for a buffer operation or one between lanes, if there are any.
    pub(super) fn simpler_operands(&mut self, op: Op, args: &[Value]) -> Option<SmallVec<[Value; 6]>> {
        let (place, simpler) = match op {
            Op::BufferLoad(_) | Op::BufferStore(_) | Op::BufferAtomic(..) => (1, self.buffer_offset(args[1])?),
            Op::Wave(kind) if writes_every_lane(kind) => (0, self.undef(self.ty(args[0]))),
            _ => return None,
        };
        let mut args = SmallVec::from_slice(args);
        args[place] = simpler;
        Some(args)
    }

    /// A masked access chooses between its offset and one that is out of range.
    fn buffer_offset(&mut self, offset: Value) -> Option<Value> {
        let (Op::Select, &[mask, yes, no]) = self.body.view(offset) else { return self.with_constant_last(offset) };
        let yes = self.body.as_const(no).and_then(|_| self.with_constant_last(yes))?;
        Some(self.select(Type::I32, mask, yes, no))
    }
}

/// Whether an operation has an `old` operand that no lane keeps.
fn writes_every_lane(kind: WaveOp) -> bool {
    match kind {
        WaveOp::Dpp { row_mask, bank_mask, bound_ctrl, .. } => row_mask & bank_mask == 0xf && bound_ctrl,
        WaveOp::PermLane16 { fetch_inactive, bound_ctrl, .. } => fetch_inactive || bound_ctrl,
        _ => false,
    }
}
