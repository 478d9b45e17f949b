//! How often each instruction ran, and what it cost.

use std::collections::BTreeMap;

use crate::observer::Observer;

/// The sums for one instruction, over all waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// How often a wave executed it.
    pub executions: u64,
    /// The lanes that were active.
    pub lanes: u64,
    /// The cycles of the model. A stall counts for the instruction that waits, not for the one that it waits for.
    pub cycles: u64,
}

/// An [`Observer`] that sums up each instruction of a launch that has [`profile`](crate::Launch::profile) set.
#[derive(Clone, Debug, Default)]
pub struct Profile(BTreeMap<u64, Counts>);

impl Profile {
    /// The counts of the instruction at an address of the code object. They are zero if it never ran.
    pub fn at(&self, address: u64) -> Counts {
        self.0.get(&address).copied().unwrap_or_default()
    }

    /// The instructions that ran, by address.
    pub fn iter(&self) -> impl Iterator<Item = (u64, Counts)> {
        self.0.iter().map(|(&address, &counts)| (address, counts))
    }
}

impl Observer for Profile {
    fn executed(&mut self, address: u64, lanes: u32, cycles: u64) {
        let counts = self.0.entry(address).or_default();
        counts.executions += 1;
        counts.lanes += u64::from(lanes);
        counts.cycles += cycles;
    }
}
