//! Loads, stores and atomics in each lane: buffer, flat, global, scratch and LDS instructions.

use wavelift_mc::{Family, Flags, Format, Operand, Reg};

use super::Memory;
use super::access::Use;
use super::address::{Address, Location, Locations};
use super::atomic::{Update, atomic};
use super::buffer::Resource;
use super::bus::{Bus, Denied};
use super::coherence::{Coherence, Scope, Writer};
use super::lds::Access;
use super::region::Bytes;
use super::transpose::Transpose;
use crate::check::{Counter, Issued};
use crate::cycles;
use crate::error::{Checked, Problem, Rule, unsupported};
use crate::instruction::{Instruction, dwords, required_vector};
use crate::registers::{LANES, RegSet, Row, lanes_of};
use crate::wave::Wave;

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
    data: Vec<Reg>,
    result: Operand,
    /// A load that goes to LDS and not to registers.
    to_lds: bool,
    transpose: Option<Transpose>,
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
        let mut name =
            instruction.name.split_once('_').unwrap_or_default().1.replace("_rtn", "").replace("load_lds", "load");
        let (to_lds, transpose) = (instruction.loads_to_lds(), Transpose::named(instruction.name));
        let half = [("_d16_hi", 16), ("_d16", 0)].into_iter().find(|(ending, _)| name.ends_with(ending));
        name.truncate(name.len() - half.map_or(0, |(ending, _)| ending.len()));
        let scale = if name.contains("st64") { 64 } else { 1 };
        if instruction.is(Flags::TWO_OFFSETS) {
            name = name.replace("st64", "").replace("2_", "_");
        }
        let parsed = match name.split_once('_').unwrap_or_default() {
            _ if let Some(transpose) = transpose => Some((Transfer::Load { signed: false }, transpose.size())),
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
            to_lds,
            transpose,
            scope: Scope::of(instruction),
            counter: match dwords(inst.dst[0]) {
                _ if lds => Counter::Lds,
                0 if !to_lds => Counter::Store,
                _ => Counter::Load,
            },
        })
    }

    #[inline(never)]
    pub fn execute(&self, instruction: &Instruction, wave: &mut Wave, memory: &mut Memory) -> Checked {
        // What is stored, and then what was loaded.
        let mut rows = [[0; LANES]; 4];
        for (row, &reg) in rows.iter_mut().zip(&self.data) {
            *row = wave.row(reg).map(|dword| dword >> self.half.unwrap_or(0));
        }
        if !matches!(self.transfer, Transfer::Load { .. }) {
            memory.coherence.release(wave);
        }
        let mut volatile = true;
        if let (Format::Mubuf, Operand::Reg(first, _)) = (instruction.format, instruction.inst.src[2]) {
            let resource = Resource::read(wave, first, instruction.family());
            volatile = !resource.is_nonvolatile;
            if resource.uses_atc {
                let message = "the resource has its ATC bit set, which works only on an APU behind an IOMMU";
                memory.warnings.push(*Rule::Memory.broken(message));
            }
        }
        if self.transpose.is_some() {
            let live = wave.exec().count_ones() as usize;
            Rule::Operand
                .require(live == 0 || live == wave.lanes, "a transposing load needs every lane of the wave")?;
        }
        let (mut locations, mut reached_lds) = ([Location::Nowhere; LANES], false);
        for (piece, &offset) in self.offsets.iter().enumerate() {
            self.address.resolve(wave, offset, &mut locations)?;
            if let Some(transpose) = self.transpose {
                locations[transpose.reading_lanes()..].fill(Location::Nowhere);
            }
            let rows = &mut rows[piece * self.size.div_ceil(4)..];
            let mut lanes =
                Lanes { locations: &locations, rows, wave, memory, scope: self.scope, volatile, pc: instruction.pc };
            // The same call, but compiled apart for the commonest accesses.
            reached_lds |= match (self.transfer, self.size) {
                (load @ Transfer::Load { .. }, 4) => lanes.transfer(load, 4),
                (load @ Transfer::Load { .. }, 8) => lanes.transfer(load, 8),
                (load @ Transfer::Load { .. }, 16) => lanes.transfer(load, 16),
                (Transfer::Store, 4) => lanes.transfer(Transfer::Store, 4),
                (Transfer::Store, 16) => lanes.transfer(Transfer::Store, 16),
                (transfer, size) => lanes.transfer(transfer, size),
            }?;
        }
        if let Some(transpose) = self.transpose {
            transpose.apply(&mut rows, wave.lanes);
        } else if self.to_lds {
            self.write_to_lds(instruction, &mut rows, wave, memory)?;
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

    /// Each lane has a dword after the address in M0 or, for wider loads, four. One that is out of range writes zeros.
    fn write_to_lds(&self, instruction: &Instruction, rows: &mut [Row], wave: &Wave, memory: &mut Memory) -> Checked {
        let (size, stride) = (self.size.max(4), if self.size > 4 { 16 } else { 4 });
        let base = wave.scalar(Reg::M0).wrapping_add_signed(self.offsets[0]);
        Rule::Memory
            .require(base.is_multiple_of(4), "the destination of a load into LDS must be aligned to 4 bytes")?;
        let access = Access::direct(wave, instruction.pc);
        for lane in lanes_of(wave.exec()) {
            let address = base.wrapping_add(stride * lane as u32);
            let bytes = memory.lds.bytes(address, size).map_err(|problem| problem.in_lane(lane))?;
            if Transfer::Store.apply(bytes, rows, lane)
                && let Err(race) = memory.lds.record(address, size, access)
            {
                memory.warnings.push(*race.in_lane(lane));
            }
        }
        Ok(())
    }
}

/// `ds_append` and `ds_consume`, which step the counter at M0 by the number of live lanes. Each lane gets its old value.
#[inline(never)]
pub fn count_lanes(instruction: &Instruction, wave: &mut Wave, memory: &mut Memory) -> Checked {
    let address = (wave.scalar(Reg::M0) & 0x3_ffff) + instruction.inst.mods.imm as u32;
    Rule::Memory.require(address.is_multiple_of(4), "a counter in LDS must be aligned to 4 bytes")?;
    let live = wave.exec().count_ones();
    if live > 0 {
        let mut rows = [[if instruction.name == "ds_append" { live } else { live.wrapping_neg() }; LANES]];
        memory.lds.check_loaded(address, 4, wave)?;
        Transfer::Atomic(|old, step, _| old + step).apply(memory.lds.bytes(address, 4)?, &mut rows, 0);
        let race = memory.lds.record(address, 4, Access::new(wave, instruction.pc, Use::Atomic));
        memory.warnings.extend(race.err().map(|race| *race));
        wave.write_row(required_vector(instruction.inst.dst[0])?, &[rows[0][0]; LANES], wave.exec());
    }
    let done = wave.cycles + cycles::LDS;
    wave.waits.issue(instruction, Issued { counter: Counter::Lds, also_lds: false, in_order: true, done })
}

/// What an access has to work with once its addresses are known.
struct Lanes<'a> {
    locations: &'a Locations,
    rows: &'a mut [Row],
    wave: &'a mut Wave,
    memory: &'a mut Memory,
    scope: Scope,
    /// Whether the cache lines that it makes are volatile.
    volatile: bool,
    pc: u64,
}

impl Lanes<'_> {
    /// Moves the data of each live lane, and returns whether any reached LDS.
    #[inline(always)]
    fn transfer(&mut self, transfer: Transfer, size: usize) -> Checked<bool> {
        let (mut lanes, mut reached_lds) = (self.wave.exec(), false);
        while let Some(lane) = lanes_of(lanes).next() {
            lanes = match self.locations[lane] {
                Location::Global(address) if self.memory.global.shared.is_none() => {
                    self.in_region(transfer, size, address, lanes)?
                }
                Location::Lds(_) => {
                    reached_lds = true;
                    self.in_lds(transfer, size, lanes)?
                }
                _ => self.elsewhere(transfer, size, lane).map(|()| lanes & (lanes - 1))?,
            };
        }
        Ok(reached_lds)
    }

    /// Takes lanes for as long as they reach the region of the `first` one's address, and returns those that are left.
    #[inline(always)]
    fn in_region(&mut self, transfer: Transfer, size: usize, first: u64, lanes: u64) -> Checked<u64> {
        let (Memory { global, coherence, warnings, is_ordered, .. }, kind) = (&mut *self.memory, transfer.kind());
        let (writer, rows, mut left) = (coherence.writer(self.wave, kind == Use::Atomic), &mut *self.rows, lanes);
        *is_ordered |= kind == Use::Atomic;
        if let Some(mut view) = global.view(first, kind) {
            while let Some(lane) = lanes_of(left).next()
                && let Location::Global(address) = self.locations[lane]
                && let Some((bytes, other)) = view.access(address, size, writer)
            {
                transfer.apply_to(bytes, rows, lane);
                if let Some(store) = other {
                    warnings.extend(doubt(coherence, store, (self.wave, lane), self.scope, self.volatile));
                }
                left &= left - 1;
            }
        }
        if left == lanes {
            return Err(global.refusal(first, size, kind).in_lane(lanes.trailing_zeros() as usize));
        }
        Ok(left)
    }

    /// The same for LDS.
    #[inline(always)]
    fn in_lds(&mut self, transfer: Transfer, size: usize, mut lanes: u64) -> Checked<u64> {
        let (Memory { lds, warnings, .. }, kind) = (&mut *self.memory, transfer.kind());
        let (access, rows, mut last) = (Access::new(self.wave, self.pc, kind), &mut *self.rows, None);
        while let Some(lane) = lanes_of(lanes).next()
            && let Location::Lds(address) = self.locations[lane]
        {
            let in_lane = |problem: Box<Problem>| problem.in_lane(lane);
            lds.check_loaded(address, size, self.wave).map_err(in_lane)?;
            let matters = transfer.apply(lds.bytes(address, size).map_err(in_lane)?, rows, lane);
            let repeated = last.replace(address) == Some(address) && kind == Use::Read;
            if matters
                && !repeated
                && let Err(race) = lds.record(address, size, access)
            {
                warnings.push(*in_lane(race));
            }
            lanes &= lanes - 1;
        }
        Ok(lanes)
    }

    /// One lane that reaches scratch, a real runtime's memory, or the end of a buffer's range.
    #[inline(never)]
    fn elsewhere(&mut self, transfer: Transfer, size: usize, lane: usize) -> Checked {
        let (Memory { global, coherence, warnings, .. }, kind) = (&mut *self.memory, transfer.kind());
        let in_lane = |problem: Box<Problem>| problem.in_lane(lane);
        let (address, present) = match self.locations[lane] {
            Location::Global(address) => (address, size),
            Location::Partial(address, present) => (address, present.into()),
            Location::Private(offset, element) => {
                transfer.apply(self.wave.scratch.bytes(lane, offset, size, element).map_err(in_lane)?, self.rows, lane);
                return Ok(());
            }
            _ => {
                self.rows.iter_mut().for_each(|row| row[lane] = 0);
                return Ok(());
            }
        };
        let writer = coherence.writer(self.wave, kind == Use::Atomic);
        if let Some(shared) = &mut global.shared {
            let moved = transfer.over_bus(&mut *shared.bus, address, present, self.rows, lane);
            moved.map_err(|denied| in_lane(denied.at(address, present, kind)))?;
            if let Some(store) = shared.record(address, present, kind, writer).filter(|_| present == size) {
                warnings.extend(doubt(coherence, store, (self.wave, lane), self.scope, self.volatile));
            }
        } else if let Some(mut view) = global.view(address, kind)
            && let Some((bytes, _)) = view.access(address, present, writer)
        {
            transfer.apply_to(bytes, self.rows, lane);
        } else {
            return Err(in_lane(global.refusal(address, present, kind)));
        }
        Ok(())
    }
}

/// The warning for a lane's load of another wave's store, if it may miss that.
#[inline(never)]
fn doubt(
    coherence: &Coherence,
    store: Writer,
    (wave, lane): (&Wave, usize),
    scope: Scope,
    volatile: bool,
) -> Option<Problem> {
    coherence.doubt(store, wave.index, scope, volatile).map(|doubt| *Rule::Race.broken(doubt).in_lane(lane))
}

impl Transfer {
    fn kind(self) -> Use {
        match self {
            Transfer::Load { .. } => Use::Read,
            Transfer::Store => Use::Write,
            Transfer::Atomic(_) => Use::Atomic,
        }
    }

    #[inline(always)]
    fn apply_to(self, bytes: Bytes, rows: &mut [Row], lane: usize) {
        match bytes {
            Bytes::Readable(bytes) => load(bytes, matches!(self, Transfer::Load { signed: true }), rows, lane),
            Bytes::Writable(bytes) => _ = self.apply(bytes, rows, lane),
        }
    }

    fn over_bus(
        self,
        bus: &mut dyn Bus,
        address: u64,
        size: usize,
        rows: &mut [Row],
        lane: usize,
    ) -> Result<(), Denied> {
        let bytes = &mut [0; 16][..size];
        match self {
            Transfer::Load { .. } => bus.load(address, bytes).map(|()| _ = self.apply(bytes, rows, lane)),
            Transfer::Store => {
                self.apply(bytes, rows, lane);
                bus.store(address, bytes)
            }
            Transfer::Atomic(_) => {
                // A try that loses against another thread has overwritten the operands with its result.
                let operands: [u32; 4] = std::array::from_fn(|index| rows.get(index).map_or(0, |row| row[lane]));
                bus.update(address, size, &mut |old| {
                    rows.iter_mut().zip(operands).for_each(|(row, operand)| row[lane] = operand);
                    let mut number = old.to_le_bytes();
                    self.apply(&mut number[..size], rows, lane);
                    u64::from_le_bytes(number)
                })
            }
        }
    }

    /// Moves one lane's data. Returns false for a store of what was there already, which can race with nothing.
    #[inline(always)]
    fn apply(self, bytes: &mut [u8], rows: &mut [Row], lane: usize) -> bool {
        match self {
            Transfer::Load { signed } => load(bytes, signed, rows, lane),
            Transfer::Store => {
                let ((words, rest), mut changed) = (bytes.as_chunks_mut::<4>(), false);
                for (byte, new) in rest.iter_mut().zip(rows[0][lane].to_le_bytes()) {
                    changed |= std::mem::replace(byte, new) != new;
                }
                for (word, new) in words.iter_mut().zip(rows.iter().map(|row| row[lane].to_le_bytes())) {
                    changed |= std::mem::replace(word, new) != new;
                }
                return changed;
            }
            Transfer::Atomic(update) => {
                let words = bytes.as_chunks_mut::<4>().0;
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

#[inline(always)]
fn load(bytes: &[u8], signed: bool, rows: &mut [Row], lane: usize) {
    match bytes.as_chunks::<4>() {
        (_, &[byte]) => rows[0][lane] = if signed { byte as i8 as u32 } else { byte.into() },
        (_, &[low, high]) if signed => rows[0][lane] = i16::from_le_bytes([low, high]) as u32,
        (_, &[low, high]) => rows[0][lane] = u16::from_le_bytes([low, high]).into(),
        (words, _) => words.iter().zip(rows).for_each(|(word, row)| row[lane] = u32::from_le_bytes(*word)),
    }
}
