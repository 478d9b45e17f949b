//! Loads, stores and atomics in each lane: buffer, flat, global, scratch and LDS instructions.

use wavelift_mc::{Family, Flags, Format, Operand};

use super::address::{Address, Place};
use super::atomic::{Update, atomic};
use super::coherence::Scope;
use super::lds::Access;
use super::{Memory, Use};
use crate::check::{Counter, Issued};
use crate::cycles;
use crate::error::{Checked, Rule, unsupported};
use crate::instruction::{Instruction, RegSet, dwords};
use crate::wave::{LANES, Row, Wave, lanes_of};

#[derive(Clone, Copy)]
enum Transfer {
    Load { signed: bool },
    Store,
    Atomic(Update),
}

pub struct VectorAccess {
    address: Address,
    /// One offset in bytes, or two for the LDS instructions with two addresses.
    offsets: Vec<i32>,
    transfer: Transfer,
    /// Bytes at each address.
    size: usize,
    /// Where a D16 access has its half of the register.
    half: Option<u32>,
    /// With SRAM ECC, a D16 load zeroes the other half.
    keeps_other_half: bool,
    /// What is stored, or the operands of an atomic.
    data: Vec<wavelift_mc::Reg>,
    result: Operand,
    counter: Counter,
    scope: Scope,
}

/// The size of an access of a type such as `sshort`, `dwordx2` or `b96`, and whether it is signed.
pub(super) fn access_type(name: &str) -> Option<(usize, bool)> {
    let size = match name {
        "ubyte" | "sbyte" | "byte" => 1,
        "ushort" | "sshort" | "short" => 2,
        "dword" => 4,
        _ => match name.strip_prefix("dwordx") {
            Some(count) => 4 * count.parse::<usize>().ok()?,
            None => name.strip_prefix(['b', 'u', 'i'])?.parse::<usize>().ok()? / 8,
        },
    };
    Some((size, name.starts_with('i') || matches!(name, "sbyte" | "sshort")))
}

impl VectorAccess {
    pub fn new(instruction: &Instruction, wgp_mode: bool) -> Checked<VectorAccess> {
        let (inst, lds) = (&instruction.inst, instruction.format == Format::Ds);
        let mut name = instruction.name.split_once('_').unwrap_or_default().1.replace("_rtn", "");
        let half = [("_d16_hi", 16), ("_d16", 0)].into_iter().find(|(ending, _)| name.ends_with(ending));
        name.truncate(name.len() - half.map_or(0, |(ending, _)| ending.len()));
        let scale = if name.contains("st64") { 64 } else { 1 };
        if instruction.is(Flags::TWO_OFFSETS) {
            name = name.replace("st64", "").replace("2_", "_");
        }
        let parsed = match name.split_once('_').unwrap_or_default() {
            ("load" | "read", kind) => access_type(kind).map(|(size, signed)| (Transfer::Load { signed }, size)),
            ("store" | "write", kind) => access_type(kind).map(|(size, _)| (Transfer::Store, size)),
            _ => atomic(name.trim_start_matches("atomic_")).map(|(update, size)| (Transfer::Atomic(update), size)),
        };
        let (transfer, size) = parsed.ok_or_else(|| unsupported("this instruction"))?;
        let offsets = match instruction.is(Flags::TWO_OFFSETS) {
            true => [0, 8].map(|shift| (inst.mods.imm >> shift & 0xff) * scale * size as i32).to_vec(),
            false => vec![inst.mods.imm],
        };
        let data = [instruction.source(1).when(!instruction.is(Flags::LOAD)), instruction.source(2).when(lds)];
        Ok(VectorAccess {
            address: Address::new(instruction, size, wgp_mode)?,
            offsets,
            transfer,
            size,
            half: half.map(|(_, shift)| shift),
            keeps_other_half: !instruction.target.sramecc().may_be_on(),
            data: data.into_iter().flat_map(RegSet::iter).collect(),
            result: inst.dst[0],
            scope: Scope::of(instruction),
            counter: match dwords(inst.dst[0]) {
                _ if lds => Counter::Lds,
                0 => Counter::Store,
                _ => Counter::Load,
            },
        })
    }

    pub fn execute(&self, instruction: &Instruction, wave: &mut Wave, memory: &mut Memory) -> Checked {
        // What is stored, and then what was loaded.
        let mut rows = [[0; LANES]; 4];
        for (row, &reg) in rows.iter_mut().zip(&self.data) {
            *row = wave.row(reg).map(|dword| dword >> self.half.unwrap_or(0));
        }
        if !matches!(self.transfer, Transfer::Load { .. }) {
            memory.coherence.release(wave);
        }
        let (mut places, mut reached_lds) = ([Place::Nowhere; LANES], false);
        for (piece, &offset) in self.offsets.iter().enumerate() {
            self.address.resolve(wave, offset, &mut places)?;
            let rows = &mut rows[piece * self.size.div_ceil(4)..];
            for lane in lanes_of(wave.exec()) {
                reached_lds |= matches!(places[lane], Place::Lds(_));
                self.access(places[lane], lane, rows, instruction.pc, wave, memory)
                    .map_err(|problem| problem.in_lane(lane))?;
            }
        }
        if let Operand::Reg(first, count) = self.result {
            if let Some(shift) = self.half {
                let kept = if self.keeps_other_half { !(0xffff << shift) } else { 0 };
                rows[0] = std::array::from_fn(|lane| (rows[0][lane] & 0xffff) << shift | wave.row(first)[lane] & kept);
            }
            // A buffer compare-and-swap names its whole operand, but returns the first half only.
            let returned = self.size.div_ceil(4) * self.offsets.len();
            for (index, row) in (0..count).zip(&rows[..returned]) {
                wave.write_row(first.plus(index.into()), row, wave.exec());
            }
        }
        let also_lds = reached_lds && self.counter != Counter::Lds;
        let latency = if self.counter == Counter::Lds { cycles::LDS } else { cycles::VECTOR_MEMORY };
        let in_order = !also_lds || instruction.family() >= Family::Gfx10_1;
        wave.waits.issue(instruction, Issued { counter: self.counter, also_lds, in_order, done: wave.cycles + latency })
    }

    #[inline(always)]
    fn access(
        &self,
        place: Place,
        lane: usize,
        rows: &mut [Row],
        pc: u64,
        wave: &mut Wave,
        memory: &mut Memory,
    ) -> Checked {
        let kind = match self.transfer {
            Transfer::Load { .. } => Use::Read,
            Transfer::Store => Use::Write,
            Transfer::Atomic(_) => Use::Atomic,
        };
        let mut global = |address, size| {
            let by = memory.coherence.writer(wave, kind == Use::Atomic);
            let (bytes, other) = memory.global.bytes(address, size, kind, by)?;
            if let Some(doubt) = other.and_then(|store| memory.coherence.doubt(store, wave.index, self.scope)) {
                memory.warnings.push(*Rule::Race.broken(doubt).in_lane(lane));
            }
            self.transfer.apply(bytes, rows, lane);
            Ok(())
        };
        let bytes = match place {
            Place::Global(address) => return global(address, self.size),
            Place::Partial(address, size) => return global(address, size.into()),
            Place::Lds(address) => memory.lds.bytes(address, self.size)?,
            Place::Private(offset, element) => wave.scratch.bytes(lane, offset, self.size, element)?,
            Place::Nowhere => {
                rows.iter_mut().for_each(|row| row[lane] = 0);
                return Ok(());
            }
        };
        let matters = self.transfer.apply(bytes, rows, lane);
        if let (Place::Lds(address), true) = (place, matters) {
            let access =
                Access { ticket: wave.waits.next_ticket(Counter::Lds), pc, wave: wave.index as u8, bytes: 0, kind };
            if let Err(race) = memory.lds.record(address, self.size, access) {
                memory.warnings.push(*race.in_lane(lane));
            }
        }
        Ok(())
    }
}

impl Transfer {
    /// Moves one lane's data. Returns false for a store of what was there already, which can race with nothing.
    #[inline(always)]
    fn apply(self, bytes: &mut [u8], rows: &mut [Row], lane: usize) -> bool {
        let (words, rest) = bytes.as_chunks_mut::<4>();
        match self {
            Transfer::Load { signed } => match *rest {
                [byte] => rows[0][lane] = if signed { byte as i8 as u32 } else { byte.into() },
                [low, high] if signed => rows[0][lane] = i16::from_le_bytes([low, high]) as u32,
                [low, high] => rows[0][lane] = u16::from_le_bytes([low, high]).into(),
                _ => words.iter().zip(rows).for_each(|(word, row)| row[lane] = u32::from_le_bytes(*word)),
            },
            Transfer::Store => {
                let mut changed = false;
                for (byte, new) in rest.iter_mut().zip(rows[0][lane].to_le_bytes()) {
                    changed |= std::mem::replace(byte, new) != new;
                }
                for (word, new) in words.iter_mut().zip(rows.iter().map(|row| row[lane].to_le_bytes())) {
                    changed |= std::mem::replace(word, new) != new;
                }
                return changed;
            }
            Transfer::Atomic(update) => {
                let count = words.len();
                let join = |dword: &dyn Fn(usize) -> u32| {
                    (0..count).map(|index| u64::from(dword(index)) << (32 * index)).sum()
                };
                let operand = |first: usize| join(&|index| rows.get(first + index).map_or(0, |row| row[lane]));
                let old = join(&|index| u32::from_le_bytes(words[index]));
                let new = update(old, operand(0), operand(count));
                for (index, (word, row)) in words.iter_mut().zip(rows).enumerate() {
                    row[lane] = (old >> (32 * index)) as u32;
                    *word = ((new >> (32 * index)) as u32).to_le_bytes();
                }
            }
        }
        true
    }
}
