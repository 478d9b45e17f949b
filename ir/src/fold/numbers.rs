//! Finds the value that was last made with a given shape.

use std::hash::BuildHasher;
use std::mem::discriminant;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::{Body, Op, Type, Value};

#[derive(Default)]
pub(super) struct Numbers {
    /// With their hashes.
    instructions: HashTable<(u64, Value)>,
    constants: HashTable<(u64, Type, Value)>,
}

impl Numbers {
    /// Clearing takes time in proportion to the room, which one huge body must not leave behind for many small ones.
    pub(super) fn clear(&mut self, expected: usize) {
        let room = 8 * expected.max(256);
        self.instructions.clear();
        self.instructions.shrink_to(room, |&(hash, _)| hash);
        self.constants.clear();
        self.constants.shrink_to(room, |&(bits, ..)| hash(bits));
    }

    /// The entry for an instruction, which is `new` if there was none.
    #[inline]
    pub(super) fn instruction(&mut self, body: &Body, op: Op, ty: Type, args: &[Value], new: Value) -> &mut Value {
        let operands = args.iter().fold(0u64, |all, arg| all.rotate_left(21) ^ u64::from(arg.as_u32()));
        let key = match op {
            Op::GlobalAddr(_) | Op::SlotAddr(_) => hash(op),
            _ => hash((discriminant(&op), operands)),
        };
        let is_same = |&(hash, old): &(u64, Value)| {
            hash == key && body[old].op == op && body[old].ty == ty && body.args(old) == args
        };
        &mut self.instructions.entry(key, is_same, |&(hash, _)| hash).or_insert((key, new)).into_mut().1
    }

    /// The value of a constant, which is `new` if there was none.
    #[inline]
    pub(super) fn constant(&mut self, ty: Type, bits: u64, new: Value) -> Value {
        let is_same = |&(old_bits, old_ty, _): &(u64, Type, Value)| old_bits == bits && old_ty == ty;
        self.constants.entry(hash(bits), is_same, |&(bits, ..)| hash(bits)).or_insert((bits, ty, new)).get().2
    }
}

#[inline]
fn hash(key: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(key)
}
