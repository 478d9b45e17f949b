//! The instruction table, which `build.rs` makes from the files in `table/`.

mod operand;
mod sets;
mod variant;

use std::fmt;

pub use operand::{Accepts, OperandType, ValueType, Width, inline_constant, inline_value};
pub(crate) use sets::SET_OF_PROCESSOR;
pub use sets::Variants;
use variant::{BUCKETS, mnemonic_bucket};
pub use variant::{Format, Forms, Variant};

use crate::target::Feature;
use crate::{Family, Slot, Target};

/// A constant for each operation, named after its gfx9 mnemonic, or else after that of the oldest target with it.
pub mod op {
    use super::Opcode;

    include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));
}

include!(concat!(env!("OUT_DIR"), "/rows.rs"));
include!(concat!(env!("OUT_DIR"), "/mnemonics.rs"));
include!(concat!(env!("OUT_DIR"), "/names.rs"));

/// An operation, the same on every generation whatever its number and mnemonic there: a row of the table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(u16);

/// A constant array with an item for each operation, by [`Opcode::index`].
#[macro_export]
macro_rules! by_opcode {
    (|$opcode:ident| $item:expr) => {{
        const FIRST: $crate::Opcode = $crate::Opcode::at(0);
        let ($opcode, mut index) = (FIRST, 1);
        let mut table = [$item; $crate::Opcode::COUNT];
        while index < table.len() {
            let $opcode = $crate::Opcode::at(index);
            table[index] = $item;
            index += 1;
        }
        table
    }};
}

/// What holds for an operation on every target.
#[derive(Debug)]
pub struct Info {
    name: Name,
    /// A few operations move between VOP2 and VOP3: [`Opcode::on`] gives the format on a target.
    pub format: Format,
    /// The types of the results.
    pub dst: [OperandType; 2],
    /// The types of the sources.
    pub src: [OperandType; 4],
    /// Its other effects.
    pub flags: Flags,
    /// The source slot that is the same register as `dst[0]`.
    pub tied: Option<u8>,
    /// What its immediate means.
    pub immediate: Immediate,
    /// The opcode as a half of a VOPD pair. Only those below 16 can be the first half.
    pub dual: Option<u8>,
    /// A bit for each slot that exists and is not tied.
    pub(crate) own_slots: u8,
    swapped: Option<Opcode>,
}

/// The start and length of a part of `NAMES`. Unlike a `&str`, it needs no relocation when a process starts.
#[derive(Clone, Copy, Debug)]
struct Name(u16, u8);

impl Name {
    const fn as_str(self) -> &'static str {
        NAMES.split_at(self.0 as usize).1.split_at(self.1 as usize).0
    }
}

bitflags::bitflags! {
    /// What an operation does besides reading its sources and writing its results.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// Reads SCC.
        const READS_SCC = 1;
        /// Writes SCC.
        const WRITES_SCC = 1 << 1;
        /// Reads EXEC as a value, not only as the mask of a vector instruction.
        const READS_EXEC = 1 << 2;
        /// Writes EXEC, which is in no slot.
        const WRITES_EXEC = 1 << 3;
        /// Reads VCC, which is in no slot: the VCC branches.
        const READS_VCC = 1 << 4;
        /// On every target. Before gfx9, LDS accesses read M0 too.
        const READS_M0 = 1 << 5;
        /// Writes M0, which is in no slot.
        const WRITES_M0 = 1 << 6;
        /// A load. An atomic is neither a load nor a store here.
        const LOAD = 1 << 7;
        /// A store.
        const STORE = 1 << 8;
        /// An atomic update of memory.
        const ATOMIC = 1 << 9;
        /// A DS access with `offset0` and `offset1`.
        const TWO_OFFSETS = 1 << 10;
        /// A DS operation that always has the `gds` bit.
        const GDS = 1 << 11;
        /// May change the program counter.
        const BRANCH = 1 << 12;
        /// Ends the wave.
        const ENDS_PROGRAM = 1 << 13;
        /// Does something that no operand or other flag tells.
        const SIDE_EFFECT = 1 << 14;
        /// Runs on the transcendental unit.
        const TRANSCENDENTAL = 1 << 15;
        /// Runs at the rate of double precision.
        const DOUBLE = 1 << 16;
        /// A 32-bit integer multiply, or a 64-bit shift, multiply-add or sum of differences.
        const QUARTER_RATE = 1 << 17;
        /// A matrix product of RDNA.
        const WMMA = 1 << 18;
        /// A matrix product of CDNA.
        const MFMA = 1 << 19;
        /// The tied source is kept in part, but not read: a D16 load.
        const TIED_NOT_READ = 1 << 20;
        /// A vector operation that EXEC does not mask.
        const IGNORES_EXEC = 1 << 21;
        /// Moves values between lanes.
        const CROSS_LANE = 1 << 22;
        /// Mixed precision: `op_sel_hi` says which sources are halves, and `neg_hi` is `abs`.
        const MIX = 1 << 23;
        /// `op_sel` picks a byte: of the source in bits 0 and 1, of the result in bits 2 and 3.
        const BYTE_SELECT = 1 << 24;
    }
}

/// What an operation's [`Modifiers::imm`](crate::Modifiers::imm) means, other than a memory offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    /// It has none.
    None,
    /// Printed in hexadecimal.
    Hex,
    /// Printed in hexadecimal, and never negative.
    Unsigned,
    /// Printed in decimal up to 64.
    Small,
    /// Printed in decimal, with a sign.
    Signed,
    /// Printed in decimal unless it is zero.
    Optional,
    /// Dwords from the next instruction.
    Branch,
    /// A [`Waitcnt`](crate::Waitcnt).
    Waitcnt,
    /// A [`Depctr`](crate::Depctr).
    Depctr,
    /// A [`Hwreg`](crate::Hwreg).
    Hwreg,
    /// The message of `s_sendmsg`.
    Sendmsg,
    /// The dependencies of `s_delay_alu`.
    Delay,
    /// The operands that M0 indexes.
    GprIdx,
    /// The microcode version of `s_version`.
    Version,
    /// The pattern of `ds_swizzle_b32`.
    Swizzle,
    /// The function of `v_bitop3`: bit `4a + 2b + c` is the result for the bits `a`, `b` and `c` of the sources.
    TruthTable,
}

impl Info {
    /// The name of the row. [`Opcode::mnemonic`] gives a target's own.
    pub const fn name(&self) -> &'static str {
        self.name.as_str()
    }

    /// The type of a slot.
    pub fn operand(&self, slot: Slot) -> OperandType {
        *self.operand_ref(slot)
    }

    pub(crate) fn operand_ref(&self, slot: Slot) -> &OperandType {
        match slot.source() {
            Some(index) => &self.src[index],
            None => &self.dst[slot as usize],
        }
    }

    /// Whether `slot` is the source that is tied to the result.
    pub fn is_tied(&self, slot: Slot) -> bool {
        matches!(self.tied, Some(tied) if tied + 2 == slot as u8)
    }

    /// How many of the first three sources are written out in assembly.
    pub(crate) fn source_count(&self) -> usize {
        (self.own_slots >> Slot::Src0 as u8 & 7).count_ones() as usize
    }
}

impl Opcode {
    /// The number of rows.
    pub const COUNT: usize = ROWS.len();

    /// Every operation of every target.
    pub fn all() -> impl Iterator<Item = Opcode> {
        (0..Opcode::COUNT as u16).map(Opcode)
    }

    /// The operation whose [`Opcode::index`] this is.
    pub const fn at(index: usize) -> Opcode {
        assert!(index < Opcode::COUNT);
        Opcode(index as u16)
    }

    /// A dense number below [`Opcode::COUNT`], for side tables.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The operation's row.
    pub const fn info(self) -> &'static Info {
        &ROWS[self.index()]
    }

    /// Whether the operation has any of `flags`.
    pub const fn is(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    /// The operation that gives the same result with sources 0 and 1 exchanged. A target may lack it.
    pub fn commuted(self) -> Option<Opcode> {
        self.info().swapped
    }

    /// The operation's format, number and forms on `target`, if it is there.
    pub fn on(self, target: Target) -> Option<Variant> {
        Variants::of(target).get(self)
    }

    /// Whether this is a `v_cmpx` that has no result but EXEC, as from gfx10.
    pub fn writes_only_exec(self, target: Target) -> bool {
        self.is(Flags::WRITES_EXEC) && self.info().format == Format::Vopc && target.has_feature(Feature::NoSdstCmpx)
    }

    /// Whether this exchanges lanes between its two operands, and so reads and writes both.
    pub const fn swaps_lanes(self) -> bool {
        matches!(self, op::V_PERMLANE16_SWAP_B32 | op::V_PERMLANE32_SWAP_B32)
    }

    /// Whether this is a matrix product whose first factor is sparse.
    pub fn is_sparse(self) -> bool {
        self.is(Flags::MFMA | Flags::WMMA) && self.info().tied.is_some()
    }

    /// Whether this is an MFMA whose `cbsz` and `blgp` give the formats of its factors.
    pub fn has_formats(self) -> bool {
        self.info().src[0].width == Width::Format
    }

    /// Whether this is an MFMA with [scales](crate::Inst::scales).
    pub fn has_scales(self) -> bool {
        self.info().src[3].width == Width::Scales
    }

    /// The source that a matrix or dot product adds to.
    pub fn accumulator_source(self) -> usize {
        2 + usize::from(self.is_sparse())
    }

    /// The rows of a matrix product's result, which its name gives: 16 for `v_mfma_f32_16x16x4_f32`.
    pub fn matrix_rows(self) -> u8 {
        let name = self.info().name().as_bytes();
        match name[..name.iter().position(|&letter| letter == b'x').unwrap_or(0)] {
            [.., b'_', b'4'] => 4,
            [.., b'1', b'6'] => 16,
            _ => 32,
        }
    }

    /// Whether a slot's VGPR is, from gfx11, one half of a register.
    pub(crate) fn takes_half(self, slot: Slot) -> bool {
        let is_shift = slot == Slot::Src2 && matches!(self, op::V_ALIGNBIT_B32 | op::V_ALIGNBYTE_B32);
        is_shift || self.info().operand(slot).value.is_16_bit()
    }

    fn has_form(self, form: Forms, target: Target) -> bool {
        self.on(target).is_some_and(|variant| variant.forms.contains(form))
    }

    /// The bits of `op_sel` that the 64-bit form has.
    pub(crate) fn op_sel_bits(self, target: Target) -> u8 {
        let info = self.info();
        let sources = (1 << info.source_count()) - 1;
        let halves = Slot::ALL.into_iter().filter(|&slot| self.takes_half(slot)).map(Slot::bit).sum();
        match info.format {
            _ if self.has_formats() => 0,
            _ if self.is(Flags::MFMA) => 0b1111,
            // The sparse index's key, or which half holds the accumulator.
            _ if self.is(Flags::WMMA) && info.tied.is_some() => 0b11,
            _ if self.is(Flags::WMMA) => 4 * u8::from(info.dst[0].dwords == 8 && info.dst[0].value.is_packed()),
            // `fi` and `bound_ctrl`.
            _ if self.is(Flags::CROSS_LANE) => 0b11 * u8::from(self.has_form(Forms::OPSEL, target)),
            _ if self.is(Flags::BYTE_SELECT) => {
                if info.tied.is_some() {
                    0b1100
                } else {
                    0b11
                }
            }
            Format::Vop3p => sources * u8::from(self.has_form(Forms::OPSEL, target)),
            Format::Vop3 if info.src[0].value.is_packed() && target.has_register_halves() => halves,
            Format::Vopc if self.has_form(Forms::OPSEL, target) => sources,
            _ if self.has_form(Forms::OPSEL, target) => 8 | if info.tied == Some(2) { 7 } else { sources },
            _ if target.family() >= Family::Gfx11 => halves,
            _ => 0,
        }
    }

    /// Whether a VOP3P operation has `op_sel_hi`. Without it, the bits are all set.
    pub(crate) fn has_op_sel_hi(self, target: Target) -> bool {
        self.has_form(Forms::OPSEL, target) && !self.is(Flags::WMMA | Flags::MFMA)
    }

    /// Whether a VOP3P operation has `neg_lo` and `neg_hi`.
    pub(crate) fn has_packed_modifiers(self) -> bool {
        !matches!(self, op::V_ACCVGPR_READ_B32 | op::V_ACCVGPR_WRITE_B32 | op::V_MFMA_LD_SCALE_B32)
            && !self.is(Flags::MFMA)
    }

    /// The operation's name in `target`'s assembly, without a suffix such as `_e32`.
    pub fn mnemonic(self, target: Target) -> &'static str {
        let end = RENAMES.partition_point(|&(opcode, first, _)| (opcode, first) <= (self, target.family() as u8));
        RENAMES[..end].last().filter(|rename| rename.0 == self).map_or(self.info().name, |rename| rename.2).as_str()
    }

    /// The operation whose row is called `name`, as in [`Info::name`].
    pub fn from_name(name: &str) -> Option<Opcode> {
        Opcode::called(name).map(|(_, opcode)| opcode).find(|opcode| opcode.info().name() == name)
    }

    /// The operation that `target` knows as `mnemonic`, by its own name for it or an older one.
    pub fn from_mnemonic(mnemonic: &str, target: Target) -> Option<Opcode> {
        let known = |&(first, opcode): &(usize, Opcode)| first <= target.family() as usize && target.has(opcode);
        Opcode::called(mnemonic).find(known).map(|(_, opcode)| opcode)
    }

    /// Each operation that some family calls `mnemonic`, with the first such family, latest first.
    pub(crate) fn called(mnemonic: &str) -> impl Iterator<Item = (usize, Opcode)> {
        let bucket = mnemonic_bucket(mnemonic);
        let entries = MNEMONICS[BUCKET_STARTS[bucket].into()..BUCKET_STARTS[bucket + 1].into()].iter();
        let entries = entries.filter(move |entry| entry.0.as_str() == mnemonic);
        entries.map(|&(_, first, opcode)| (first.into(), opcode))
    }

    /// The operation with this opcode number in VOPD.
    pub(crate) fn from_dual_number(number: u32) -> Option<Opcode> {
        const BY_NUMBER: [Option<Opcode>; 32] = {
            let (mut table, mut row) = ([None; 32], 0);
            while row < Opcode::COUNT {
                if let Some(number) = ROWS[row].dual {
                    table[number as usize] = Some(Opcode(row as u16));
                }
                row += 1;
            }
            table
        };
        *BY_NUMBER.get(number as usize)?
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.info().name())
    }
}
