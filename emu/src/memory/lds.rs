//! A work-group's local memory, and the search for races on it.
//!
//! An access is ordered before another wave's if its own wave waited for it and then took part in a barrier.
//! A load straight into LDS counts as a vector load, and its own wave too must wait for it.

use super::access::{Use, dwords_touched, each_dword};
use crate::check::Counter;
use crate::error::{Checked, Problem, Rule};
use crate::junk::fill_with_junk;
use crate::wave::Wave;

/// One wave's access of one dword.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pc: u64,
    /// Its number on the wave's counter. 0 stands for no access.
    ticket: u32,
    /// It is a load straight into LDS.
    is_direct: bool,
    wave: u8,
    /// A bit for each byte.
    bytes: u8,
    kind: Use,
}

impl Access {
    const NONE: Access = Access { pc: 0, ticket: 0, is_direct: false, wave: 0, bytes: 0, kind: Use::Read };

    /// The wave's next access.
    pub fn new(wave: &Wave, pc: u64, kind: Use) -> Access {
        Access { pc, ticket: wave.waits.next_ticket(Counter::Lds) as u32, wave: wave.index as u8, kind, ..Access::NONE }
    }

    /// The write of the wave's next vector load.
    pub fn direct(wave: &Wave, pc: u64) -> Access {
        let ticket = wave.waits.next_ticket(Counter::Load) as u32;
        Access { ticket, is_direct: true, ..Access::new(wave, pc, Use::Write) }
    }
}

/// The most waves in a work-group.
const WAVES: usize = 32;

/// The last write of a dword, and the last reads by two different waves.
#[derive(Clone, Copy)]
struct History {
    write: Access,
    reads: [Access; 2],
}

pub struct Lds {
    bytes: Vec<u8>,
    /// Empty where a group is a single wave, until it loads straight into LDS.
    history: Vec<History>,
    has_direct_loads: bool,
    /// For each wave, the last access that it had waited for at its latest barrier, and at the last complete one:
    /// on the counter of LDS, and on that of vector loads.
    arrived: [[u32; 2]; WAVES],
    released: [[u32; 2]; WAVES],
}

impl Lds {
    pub fn new(size: usize) -> Lds {
        let (history, has_direct_loads, arrived, released) = Default::default();
        Lds { bytes: vec![0; size], history, has_direct_loads, arrived, released }
    }

    /// Makes ready for a new work-group.
    pub fn reset(&mut self, waves: usize, random: &mut fastrand::Rng) {
        fill_with_junk(&mut self.bytes, random);
        self.history.clear();
        if waves > 1 {
            self.keep_history();
        }
        (self.has_direct_loads, self.arrived, self.released) = Default::default();
    }

    fn keep_history(&mut self) {
        self.history.resize(self.bytes.len().div_ceil(4), History { write: Access::NONE, reads: [Access::NONE; 2] });
    }

    pub fn arrive(&mut self, wave: usize, retired: [u64; 2]) {
        self.arrived[wave] = retired.map(|ticket| ticket as u32);
    }

    pub fn complete_barrier(&mut self) {
        self.released = self.arrived;
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self, address: u32, size: usize) -> Checked<&mut [u8]> {
        let declared = self.bytes.len();
        self.bytes.get_mut(address as usize..address as usize + size).ok_or_else(|| {
            let address = address as i32;
            Rule::Memory
                .broken(format_args!("{size} bytes at LDS address {address} are outside the {declared} declared"))
        })
    }

    /// Fails if the wave is still loading into any of these bytes.
    #[inline(always)]
    pub(super) fn check_loaded(&self, address: u32, size: usize, wave: &Wave) -> Checked {
        if self.has_direct_loads { self.check_direct_loads(address, size, wave) } else { Ok(()) }
    }

    #[inline(never)]
    fn check_direct_loads(&self, address: u32, size: usize, wave: &Wave) -> Checked {
        let retired = wave.waits.retired(Counter::Load) as u32;
        let writes =
            dwords_touched(address as usize, size).filter_map(|(dword, _)| Some(self.history.get(dword)?.write));
        let mut in_flight =
            writes.filter(|it| it.is_direct && usize::from(it.wave) == wave.index && it.ticket > retired);
        in_flight.next().map_or(Ok(()), |load| {
            let message = format!("LDS address {address} is accessed before the load into it has been waited for");
            Err(Rule::Wait.broken(message).after(load.pc))
        })
    }

    /// Notes an access of bytes that exist, and fails if it races with an earlier one.
    #[inline(always)]
    pub(super) fn record(&mut self, address: u32, size: usize, access: Access) -> Checked {
        if access.is_direct && !std::mem::replace(&mut self.has_direct_loads, true) {
            self.keep_history();
        }
        let mut race = None;
        each_dword(
            address as usize,
            size,
            #[inline(always)]
            |dword, bytes| {
                let Some(history) = self.history.get_mut(dword) else { return };
                let races = |earlier: &Access| {
                    earlier.ticket > self.released[usize::from(earlier.wave) % WAVES][usize::from(earlier.is_direct)]
                        && earlier.wave != access.wave
                        && earlier.bytes & bytes != 0
                        && (earlier.kind, access.kind) != (Use::Atomic, Use::Atomic)
                };
                if races(&history.write) {
                    race.get_or_insert_with(|| report(address, access, history.write));
                }
                if access.kind == Use::Read {
                    if history.reads[0].wave != access.wave {
                        history.reads[1] = history.reads[0];
                    }
                    history.reads[0] = Access { bytes, ..access };
                } else {
                    if let Some(&read) = history.reads.iter().find(|read| races(read)) {
                        race.get_or_insert_with(|| report(address, access, read));
                    }
                    history.write = Access { bytes, ..access };
                }
            },
        );
        race.map_or(Ok(()), Err)
    }
}

#[cold]
#[inline(never)]
fn report(address: u32, access: Access, earlier: Access) -> Box<Problem> {
    let (noun, other, wave) = (access.kind.noun(), earlier.kind.noun(), earlier.wave);
    let message = format!(
        "this {noun} at LDS address {address} races with wave {wave}'s {other}: no wait and barrier lie between"
    );
    Rule::Race.broken(message).after(earlier.pc)
}
