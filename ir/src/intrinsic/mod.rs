//! AMDGPU's regular intrinsics: those that are one machine instruction. Each is a [`Row`] of a table, which is all that
//! the readers, the verifier and instruction selection know of it. `docs/extending.md` says how to add one.

mod arithmetic;
mod control;
mod floats;
mod lanes;
mod memory;
mod row;

use std::fmt;

pub use row::{Behaviour, Divergence, Field, Param, Role, Row};

use crate::Type;

/// Rows of one name stand together.
static TOPICS: [&[Row]; 5] = [arithmetic::ROWS, lanes::ROWS, control::ROWS, floats::ROWS, memory::ROWS];

const TOPIC_COUNT: u16 = TOPICS.len() as u16;
const SLOTS: usize = 1024;

/// A hash table of the rows, with linear probing. Zero is a free slot, and the rest count the rows across the topics.
static BY_NAME: [u16; SLOTS] = {
    let (mut slots, mut topic, mut used) = ([0; SLOTS], 0, 0);
    while topic < TOPICS.len() {
        let mut index = 0;
        while index < TOPICS[topic].len() {
            let mut slot = hash(TOPICS[topic][index].name);
            while slots[slot % SLOTS] != 0 {
                slot += 1;
            }
            slots[slot % SLOTS] = 1 + (index * TOPICS.len() + topic) as u16;
            (index, used) = (index + 1, used + 1);
            assert!(used < SLOTS * 3 / 4, "the rows need more slots");
        }
        topic += 1;
    }
    slots
};

const fn hash(name: &str) -> usize {
    let (mut hash, mut rest) = (0u32, name.as_bytes());
    while let [byte, after @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x9e37_79b1), after);
    }
    (hash >> (32 - SLOTS.ilog2())) as usize
}

/// A row of the table. It displays as in the text form, with [`Intrinsic::PREFIX`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Intrinsic {
    topic: u8,
    /// The row's, copied so that telling whether an operation is pure needs no table.
    behaviour: Behaviour,
    index: u16,
}

impl Intrinsic {
    /// What the text form writes before a row's name.
    pub const PREFIX: &str = "amdgcn.";

    /// Every row.
    pub fn all() -> impl Iterator<Item = Intrinsic> {
        (0..).zip(TOPICS).flat_map(|(topic, rows)| {
            (0..).zip(rows).map(move |(index, row)| Intrinsic { topic, behaviour: row.behaviour, index })
        })
    }

    /// The first row with this name, such as `trig.preop`.
    pub fn named(name: &str) -> Option<Intrinsic> {
        let mut probes = (hash(name)..).map_while(|slot| BY_NAME[slot % SLOTS].checked_sub(1));
        probes.find_map(|number| {
            let (topic, index) = ((number % TOPIC_COUNT) as u8, number / TOPIC_COUNT);
            let row = &TOPICS[usize::from(topic)][usize::from(index)];
            (row.name == name).then_some(Intrinsic { topic, behaviour: row.behaviour, index })
        })
    }

    /// Among the rows of this name from this one on, the one that has these types.
    pub fn overload(self, args: &[Type], result: Type) -> Option<Intrinsic> {
        let rows = (self.index..).zip(&TOPICS[usize::from(self.topic)][self.index.into()..]);
        let (index, row) = rows
            .take_while(|(_, row)| row.name == self.row().name)
            .find(|(_, row)| row.ty() == result && row.params.iter().map(|param| &param.ty).eq(args))?;
        Some(Intrinsic { topic: self.topic, behaviour: row.behaviour, index })
    }

    /// Its types, instructions and effects.
    pub fn row(self) -> &'static Row {
        &TOPICS[usize::from(self.topic)][usize::from(self.index)]
    }

    /// How freely it may be moved or dropped.
    pub fn behaviour(self) -> Behaviour {
        self.behaviour
    }
}

impl fmt::Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Intrinsic::PREFIX, self.row().name)
    }
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
