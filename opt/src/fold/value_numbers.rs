//! The hash table of value numbering: finds the latest instruction with a given operation and operands.
//!
//! Nearly every search ends by adding an entry, and none removes one, so a bare table with linear probing takes a
//! third of the work of a general one. In a large body each probe of that would miss the cache. So an instruction's
//! first probe is in another table, at a place that follows its newest operand, which is usually a recent value.

use std::hash::{BuildHasher, Hash};
use std::mem::discriminant;

use foldhash::fast::FixedState;

use wavelift_ir::{Op, Value};

/// A value with its hash, which is odd.
type Entry = (u32, Value);

/// The places in `Numbers::near` that the users of one value share with those of its neighbours.
const WINDOW: usize = 32;

#[derive(Default)]
pub(super) struct Numbers {
    /// Two places for each value.
    near: Vec<Entry>,
    /// The entries whose place in `near` was taken. A power of two of places, at most half in use.
    far: Vec<Entry>,
    far_used: usize,
}

fn vacant() -> Entry {
    (0, Value::from_u32(0))
}

impl Numbers {
    pub(super) fn clear(&mut self, expected: usize) {
        self.near.clear();
        self.near.resize(2 * expected + WINDOW, vacant());
        self.clear_far(expected);
    }

    fn clear_far(&mut self, places: usize) {
        self.far.clear();
        self.far.resize(places.max(256).next_power_of_two(), vacant());
        self.far_used = 0;
    }

    /// The entry with this hash and these operands whose value `is_same` accepts. One is added for `new` if there is none.
    #[inline(always)]
    pub(super) fn entry(
        &mut self,
        hash: u32,
        args: &[Value],
        new: Value,
        is_same: impl Fn(Value) -> bool,
    ) -> &mut Value {
        let newest = args.iter().fold(0, |newest, arg| newest.max(arg.as_u32() as usize));
        let place = 2 * newest + (hash >> (u32::BITS - WINDOW.ilog2())) as usize;
        if place >= self.near.len() {
            std::hint::cold_path();
            self.near.resize(place + 8 * WINDOW, vacant());
        }
        match self.near[place] {
            (0, _) => self.near[place] = (hash, new),
            (other, value) if other == hash && is_same(value) => {}
            _ => return self.far_entry(hash, new, is_same),
        }
        &mut self.near[place].1
    }

    #[inline(always)]
    fn far_entry(&mut self, hash: u32, new: Value, is_same: impl Fn(Value) -> bool) -> &mut Value {
        if 2 * self.far_used >= self.far.len() {
            self.grow();
        }
        let mut place = hash as usize >> 1;
        loop {
            place &= self.far.len() - 1;
            match self.far[place] {
                (0, _) => {
                    self.far_used += 1;
                    self.far[place] = (hash, new);
                    break;
                }
                (other, value) if other == hash && is_same(value) => break,
                _ => place += 1,
            }
        }
        &mut self.far[place].1
    }

    #[cold]
    fn grow(&mut self) {
        let old: Vec<_> = self.far.iter().copied().filter(|&(hash, _)| hash != 0).collect();
        self.clear_far(4 * old.len());
        for (hash, value) in old {
            self.far_entry(hash, value, |_| false);
        }
    }
}

pub(super) fn hash_instruction(op: &Op, args: &[Value]) -> u32 {
    hash((discriminant(op), args.iter().fold(0u64, |all, arg| all.rotate_left(21) ^ u64::from(arg.as_u32()))))
}

/// For an instruction without operands, which only its operation tells from others.
pub(super) fn hash_leaf(op: &Op) -> u32 {
    match op {
        Op::GlobalAddr(global) => hash((0u8, global)),
        Op::SlotAddr(slot) => hash((1u8, slot)),
        Op::Kernarg(offset) => hash((2u8, offset)),
        Op::FuncAddr(func) => hash((3u8, func)),
        _ => hash(discriminant(op)),
    }
}

pub(super) fn hash(key: impl Hash) -> u32 {
    FixedState::default().hash_one(key) as u32 | 1
}
