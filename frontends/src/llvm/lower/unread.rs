//! Stack variables that are only written.
//!
//! Unoptimised C++ stores the value of a `constexpr` pointer to a function for the debugger, and then calls the
//! function directly. Such a store is dropped, so the function needs no address, and no code of its own.

use hashbrown::HashMap;
use wavelift_ir::Op;

use crate::llvm::records::{Instruction, Opcode, Records, Source, Use};

pub struct Unread {
    /// For each `alloca` and each cast of one, the local of the `alloca`.
    slots: HashMap<u32, u32>,
}

impl Unread {
    pub fn find(records: &Records, instructions: &[Instruction]) -> Unread {
        let mut found = Unread { slots: HashMap::new() };
        for inst in instructions {
            let slot = match (inst.opcode, inst.operands.of(&records.operands)) {
                (Opcode::Alloca(_), _) => inst.result,
                (Opcode::Cast(Op::SpaceCast), [pointer]) => found.slot(pointer),
                _ => None,
            };
            found.slots.extend(inst.result.zip(slot));
        }
        let mut read = hashbrown::HashSet::new();
        for inst in instructions {
            let uses = match (inst.opcode, inst.operands.of(&records.operands)) {
                (Opcode::Cast(_), _) if inst.result.is_some_and(|cast| found.slots.contains_key(&cast)) => &[],
                (Opcode::Store, [value, _]) => std::slice::from_ref(value),
                (_, uses) => uses,
            };
            read.extend(uses.iter().filter_map(|used| found.slot(used)));
        }
        found.slots.retain(|_, slot| !read.contains(slot));
        found
    }

    /// The `alloca` that a pointer is the address of, if nothing reads that.
    pub fn slot(&self, pointer: &Use) -> Option<u32> {
        let Source::Local(local) = pointer.value else { return None };
        self.slots.get(&local).copied()
    }
}
