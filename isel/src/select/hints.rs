//! What the author says about the order of instructions: explicit waits and scheduling barriers.

use wavelift_ir::Value;
use wavelift_ir::intrinsic::Row;
use wavelift_mc::Waitcnt;
use wavelift_mc::target::CounterScheme;
use wavelift_mir::{self as mir, Drain, InstFlags};

use super::{MachineValue, Selection};

/// The bits of a scheduling barrier's mask that let all arithmetic pass: one for all, or one for each unit.
const ANY_ARITHMETIC: [u16; 2] = [0b1, 0b1110];

impl Selection<'_> {
    /// Selects the intrinsic if it is a wait or a scheduling barrier, and returns whether it is.
    pub(super) fn wait_or_barrier(&mut self, row: &Row, args: &[Value]) -> bool {
        let immediate = args.first().and_then(|&arg| self.body.as_const(arg)).unwrap_or(0) as u16;
        // A count is one of the author's instructions, which may have been merged here. So any count is taken as zero.
        let kinds = match row.name {
            "s.waitcnt" => self.counted_by(Waitcnt::unpack(immediate, self.target)),
            "s.wait.loadcnt" => Drain::VECTOR_LOADS,
            "s.wait.storecnt" => Drain::VECTOR_STORES,
            "s.wait.dscnt" => Drain::LDS,
            "s.wait.kmcnt" => Drain::SCALAR_LOADS,
            "sched.barrier" => Drain::empty(),
            "sched.group.barrier" => {
                let size = self.body.as_const(args[1]).unwrap_or(0).min(i16::MAX as u64) as i32;
                self.push(mir::Op::Group, MachineValue::NONE, &[]).mods.imm = size << 16 | i32::from(immediate);
                self.func.has_groups = true;
                return true;
            }
            _ => return false,
        };
        self.drain(kinds);
        if row.name == "sched.barrier" && ANY_ARITHMETIC.iter().all(|&bits| immediate & bits != bits) {
            self.last().flags |= InstFlags::ORDERED;
        }
        true
    }

    /// The accesses that an `s_waitcnt` waits for.
    fn counted_by(&self, counts: Waitcnt) -> Drain {
        let (none, mut kinds) = (Waitcnt::limits(self.target), Drain::empty());
        let counts_stores = self.target.counter_scheme() == CounterScheme::Combined;
        kinds.set(Drain::VECTOR_LOADS, counts.vm < none.vm);
        kinds.set(Drain::VECTOR_STORES, counts.vm < none.vm && counts_stores);
        kinds.set(Drain::LDS | Drain::SCALAR_LOADS, counts.lgkm < none.lgkm);
        kinds
    }
}
