//! A priority queue of nodes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Ranks by a key, least first, and then by rank.
pub struct Queue {
    least: i64,
    /// Whether `least` is kept out of the heap. Often the entry that was added last is the next to go.
    is_held: bool,
    heap: BinaryHeap<Reverse<i64>>,
}

impl Default for Queue {
    fn default() -> Queue {
        Queue { least: Queue::VACANT, is_held: false, heap: BinaryHeap::new() }
    }
}

impl Queue {
    const VACANT: i64 = i64::MAX;

    pub fn clear(&mut self) {
        (self.least, self.is_held) = (Queue::VACANT, false);
        self.heap.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.least == Queue::VACANT
    }

    pub fn push(&mut self, key: i32, rank: u32) {
        let entry = i64::from(key) << 32 | i64::from(rank);
        let later = entry.max(self.least);
        if entry >= self.least || std::mem::replace(&mut self.is_held, true) {
            self.heap.push(Reverse(later));
        }
        self.least = entry.min(self.least);
    }

    /// `i32::MAX` if it is empty.
    pub fn least_key(&self) -> i32 {
        (self.least >> 32) as i32
    }

    pub fn pop(&mut self) -> Option<u32> {
        self.pop_until(i32::MAX - 1)
    }

    /// Takes the first entry, unless its key is above `limit`.
    pub fn pop_until(&mut self, limit: i32) -> Option<u32> {
        if self.least_key() > limit {
            return None;
        }
        if !std::mem::take(&mut self.is_held) {
            self.heap.pop();
        }
        Some(std::mem::replace(&mut self.least, self.heap.peek().map_or(Queue::VACANT, |next| next.0)) as u32)
    }
}
