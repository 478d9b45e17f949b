//! The instruction sets: which rows of the table each processor has.
//!
//! A row gives its opcode for each family, and may need a feature too. Processors of one family that agree in those
//! features share a set. All of it is worked out when the crate is compiled.

use super::Opcode;
use super::variant::{ABSENT, COLUMNS, Format, Forms, Variant};
use crate::Target;
use crate::target::{Feature, Isa, PROCESSORS};

// `NEEDS`: each row that needs a feature, with that feature.
include!(concat!(env!("OUT_DIR"), "/needs.rs"));

/// For each family, the packed variant of each row.
const PACKED: &[[u8; 4]] = include_bytes!(concat!(env!("OUT_DIR"), "/variants.bin")).as_chunks().0;
const _: () = assert!(PACKED.len() == COLUMNS.len() * Opcode::COUNT);

/// The set of each processor, and the number of sets.
const NUMBERING: ([u8; PROCESSORS.len()], usize) = {
    let (mut needed, mut index) = (0, 0);
    while index < NEEDS.len() {
        needed |= NEEDS[index].1.bit();
        index += 1;
    }
    let (mut sets, mut count, mut index) = ([0; PROCESSORS.len()], 0, 0);
    while index < sets.len() {
        let (isa, mut first) = (&PROCESSORS[index].isa, 0);
        while PROCESSORS[first].isa.family as u8 != isa.family as u8
            || (PROCESSORS[first].isa.features ^ isa.features) & needed != 0
        {
            first += 1;
        }
        sets[index] = if first == index { count as u8 } else { sets[first] };
        count += (first == index) as usize;
        index += 1;
    }
    (sets, count)
};

/// For each processor, the index of its instruction set.
pub(crate) static SET_OF_PROCESSOR: [u8; PROCESSORS.len()] = NUMBERING.0;

static SETS: [Variants; NUMBERING.1] = {
    let (mut sets, mut count, mut index) = ([Variants::EMPTY; NUMBERING.1], 0, 0);
    while index < PROCESSORS.len() {
        if NUMBERING.0[index] as usize == count {
            sets[count].fill(&PROCESSORS[index].isa);
            count += 1;
        }
        index += 1;
    }
    sets
};

/// No opcode number reaches this, and only those of VOP3 reach 256.
const NUMBERS: usize = 1024;
const NO_ROW: u16 = u16::MAX;
/// No set has more rows. The crate does not compile if one does.
const MAX_ROWS: usize = 1300;

const fn decoding_slot(format: Format, number: usize) -> usize {
    let block = if matches!(format, Format::Vop3) { Format::ALL.len() } else { format as usize };
    block * 256 + number
}

/// What each operation is on one instruction set. A loop that asks about many saves a look-up by keeping this.
pub struct Variants {
    by_row: [Option<Variant>; Opcode::COUNT],
    /// The rows that the set has, in the order of [`decoding_slot`], and then [`NO_ROW`].
    in_order: [u16; MAX_ROWS],
}

impl Variants {
    const EMPTY: Variants = Variants { by_row: [None; _], in_order: [NO_ROW; _] };

    const fn fill(&mut self, isa: &Isa) {
        let (mut rows, mut row, mut need) = ([NO_ROW; decoding_slot(Format::Vop3, NUMBERS)], 0, 0);
        while row < Opcode::COUNT {
            let [low, high, format, forms] = PACKED[isa.family as usize * Opcode::COUNT + row];
            let is_gated = need < NEEDS.len() && NEEDS[need].0 == row;
            if format != ABSENT[2] && !(is_gated && isa.features & NEEDS[need].1.bit() == 0) {
                let (format, number) = (Format::ALL[format as usize], u16::from_le_bytes([low, high]));
                self.by_row[row] = Some(Variant { format, number, forms: Forms::from_bits_retain(forms) });
                let slot = &mut rows[decoding_slot(format, number as usize)];
                // The message names a row that shares its opcode number with an earlier one.
                assert!(*slot == NO_ROW, "{}", Opcode::at(row).info().name());
                *slot = row as u16;
            }
            (row, need) = (row + 1, need + is_gated as usize);
        }
        let (mut slot, mut count) = (0, 0);
        while slot < rows.len() {
            if rows[slot] != NO_ROW {
                (self.in_order[count], count) = (rows[slot], count + 1);
            }
            slot += 1;
        }
    }

    /// The instruction set of `target`.
    pub fn of(target: Target) -> &'static Variants {
        &SETS[target.instruction_set()]
    }

    /// The same as [`Opcode::on`].
    pub fn get(&self, opcode: Opcode) -> Option<Variant> {
        self.by_row[opcode.index()]
    }
}

impl Opcode {
    /// The operation with this opcode number in its own format.
    pub fn from_number(format: Format, number: u32, target: Target) -> Option<Opcode> {
        let is_in_range = (number as usize) < if format == Format::Vop3 { NUMBERS } else { 256 };
        let (set, wanted) = (Variants::of(target), is_in_range.then(|| decoding_slot(format, number as usize))?);
        let slot_of = |&row: &u16| {
            let variant = set.by_row.get(usize::from(row)).copied().flatten();
            variant.map_or(usize::MAX, |it| decoding_slot(it.format, it.number.into()))
        };
        set.in_order.binary_search_by_key(&wanted, slot_of).ok().map(|index| Opcode(set.in_order[index]))
    }
}
