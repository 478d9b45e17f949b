//! The command processor: a thread that takes the packets of one AQL queue in order, as the GPU's firmware does.
//!
//! The layouts are those of ROCr's `hsa.h`, `amd_hsa_queue.h` and `amd_hsa_signal.h`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use wavelift_emu::{Bus, Denied, Error, Finding, Packet, Rule};

use crate::bus::HostBus;
use crate::driver::Driver;
use crate::{code_objects, lock, os};

// Offsets in a queue.
const RING: u64 = 8;
const RING_PACKETS: u64 = 24;
const WRITE_INDEX: u64 = 56;
const LAST_COMPUTE_UNIT: u64 = 72;
const LAST_WAVE: u64 = 76;
const READ_INDEX: u64 = 128;
const PRIVATE_RESOURCE: u64 = 144;
const SCRATCH_PER_WAVE64_LANE: u64 = 176;
const INACTIVE_SIGNAL: u64 = 192;

// Offsets in a signal.
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT: u64 = 24;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;

// The types of packets, and the one of AMD's own formats that waits.
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
const BARRIER_VALUE: u8 = 2;
const PACKET_BYTES: u64 = 64;

// What the firmware tells the runtime through the queue's inactive signal.
const NEEDS_SCRATCH: u64 = 1;
const IN_WAVE32: u64 = 0x400;
const INVALID_CODE: u64 = 8;
const INVALID_PACKET: u64 = 32;
const MEMORY_VIOLATION: u64 = 1 << 29;
const ILLEGAL_INSTRUCTION: u64 = 1 << 30;
const TRAP: u64 = 1 << 31;

pub struct Processor {
    is_stopped: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Processor {
    /// Starts on the queue whose read index is at this address.
    pub fn start(driver: &'static Driver, read_index: u64) -> io::Result<Processor> {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let queue = Queue { driver, address: read_index.wrapping_sub(READ_INDEX), is_stopped: is_stopped.clone() };
        Ok(Processor {
            is_stopped,
            thread: thread::Builder::new().name("virtual-gpu".into()).spawn(move || queue.run())?,
        })
    }

    /// Also ends a kernel that is running.
    pub fn stop(self) {
        self.is_stopped.store(true, Relaxed);
        self.thread.thread().unpark();
        _ = self.thread.join();
    }
}

/// Why a queue cannot go on: what the runtime is told, and what the user is.
struct Fault(u64, String);

impl From<Denied> for Fault {
    fn from(denied: Denied) -> Fault {
        Fault(MEMORY_VIOLATION, format!("an access of a queue or a signal {denied}"))
    }
}

impl Fault {
    fn new(error: &Error, context: &str) -> Fault {
        let code = match error {
            Error::Fault(finding) if finding.rule == Rule::Memory => MEMORY_VIOLATION,
            Error::Fault(finding) if finding.rule == Rule::Trap => TRAP,
            Error::Fault(_) => ILLEGAL_INSTRUCTION,
            Error::Object(_) => INVALID_CODE,
            _ => INVALID_PACKET,
        };
        Fault(code, format!("{context}: {error}"))
    }
}

struct Queue {
    driver: &'static Driver,
    address: u64,
    is_stopped: Arc<AtomicBool>,
}

impl Queue {
    fn run(&self) {
        let mut last_busy = Instant::now();
        while !self.is_stopped.load(Relaxed) {
            let step = catch_unwind(AssertUnwindSafe(|| self.step()));
            match step.unwrap_or_else(|_| Err(Fault(ILLEGAL_INSTRUCTION, "the emulator has a bug".into()))) {
                Ok(true) => last_busy = Instant::now(),
                Ok(false) => thread::park_timeout((last_busy.elapsed() / 4).min(Duration::from_millis(2))),
                Err(_) if self.is_stopped.load(Relaxed) => return,
                Err(Fault(code, message)) => {
                    report("error", &message);
                    _ = self.tell_runtime(&mut self.bus(), code);
                    return;
                }
            }
        }
    }

    /// A thread must have only one at a time, or it could wait for a writer that waits for it.
    fn bus(&self) -> HostBus {
        HostBus::new(self.driver, self.is_stopped.clone())
    }

    /// Takes the next packet if it is ready, and returns whether it was.
    fn step(&self) -> Result<bool, Fault> {
        let mut bus = self.bus();
        let index = quad(&mut bus, self.address, READ_INDEX)?;
        if index >= quad(&mut bus, self.address, WRITE_INDEX)? {
            return Ok(false);
        }
        let slot = index % u64::from(dword(&mut bus, self.address, RING_PACKETS)?).max(1);
        let packet = quad(&mut bus, self.address, RING)?.wrapping_add(slot * PACKET_BYTES);
        let (started, [kind, _, format, _]) = (os::now(), dword(&mut bus, packet, 0)?.to_le_bytes());
        let is_done = match kind {
            INVALID => false,
            DISPATCH => {
                let has_run = self.dispatch(bus, packet, index)?;
                bus = self.bus();
                has_run
            }
            BARRIER_AND | BARRIER_OR => barrier_is_open(&mut bus, packet, kind == BARRIER_AND)?,
            VENDOR if format == BARRIER_VALUE => value_is_reached(&mut bus, packet)?,
            // The runtime's other packets flush caches.
            VENDOR => true,
            _ => return Err(Fault(INVALID_PACKET, format!("a GPU takes no packet of type {kind}"))),
        };
        if is_done {
            let completion = quad(&mut bus, packet, PACKET_BYTES - 8)?;
            bus.store(packet, &[INVALID, 0])?;
            bus.store(self.address + READ_INDEX, &(index + 1).to_le_bytes())?;
            if completion != 0 {
                bus.store(completion.wrapping_add(START_TIME), &started.to_le_bytes())?;
                bus.store(completion.wrapping_add(END_TIME), &os::now().to_le_bytes())?;
                self.signal(&mut bus, completion, |value| value.wrapping_sub(1))?;
            }
        }
        Ok(is_done)
    }

    /// Runs a kernel, unless the runtime must first give the queue more scratch memory.
    fn dispatch(&self, mut bus: HostBus, packet: u64, dispatch_id: u64) -> Result<bool, Fault> {
        let inactive = quad(&mut bus, self.address, INACTIVE_SIGNAL)?;
        if quad(&mut bus, inactive, VALUE)? != 0 {
            return Ok(false);
        }
        let packet = Packet::read(&mut bus, packet, self.driver.target);
        let mut packet = packet.map_err(|error| Fault::new(&error, "in a dispatch"))?;
        let mut field = |offset| dword(&mut bus, self.address, offset);
        let scratch_per_wave = 64 * u64::from(field(SCRATCH_PER_WAVE64_LANE)?);
        if u64::from(packet.private_bytes()) * u64::from(packet.wave_size()) > scratch_per_wave {
            self.tell_runtime(&mut bus, NEEDS_SCRATCH | if packet.wave_size() == 32 { IN_WAVE32 } else { 0 })?;
            return Ok(false);
        }
        let [first, second, third, fourth] = [0, 4, 8, 12].map(|offset| field(PRIVATE_RESOURCE + offset));
        let queue = wavelift_emu::Queue {
            address: self.address,
            dispatch_id,
            private_resource: [first?, second?, third?, fourth?],
            resident_waves: (u64::from(field(LAST_COMPUTE_UNIT)?) + 1).saturating_mul(u64::from(field(LAST_WAVE)?) + 1),
        };
        packet.launch.step_limit = self.driver.step_limit;
        let context = format!("in kernel `{}`", packet.launch.kernel);
        let add_lines = |findings: &mut [Finding]| {
            if let Some(file) = code_objects::file_at(packet.image_address()) {
                packet.add_source_lines(findings, &file);
            }
        };
        let outcome = packet.run(Box::new(bus), &queue).map_err(|mut error| {
            if let Error::Fault(finding) = &mut error {
                add_lines(std::slice::from_mut(finding));
            }
            Fault::new(&error, &context)
        });
        static GIVEN: Mutex<BTreeSet<(String, u64)>> = Mutex::new(BTreeSet::new());
        let mut warnings = outcome?.warnings;
        warnings.retain(|warning| lock(&GIVEN).insert((context.clone(), warning.address)));
        if !warnings.is_empty() {
            add_lines(&mut warnings);
        }
        warnings.iter().for_each(|warning| report("warning", &format!("{context}: {warning}")));
        Ok(true)
    }

    fn tell_runtime(&self, bus: &mut HostBus, code: u64) -> Result<(), Denied> {
        let inactive = quad(bus, self.address, INACTIVE_SIGNAL)?;
        self.signal(bus, inactive, |value| value | code)
    }

    /// Changes a signal's value, and wakes those that wait for it.
    fn signal(&self, bus: &mut HostBus, signal: u64, mut new: impl FnMut(u64) -> u64) -> Result<(), Denied> {
        // Once it has changed, the signal may be destroyed.
        let (mailbox, event) = (quad(bus, signal, MAILBOX)?, dword(bus, signal, EVENT)?);
        bus.update(signal.wrapping_add(VALUE), 8, &mut new)?;
        if mailbox != 0 {
            self.driver.events.set(event);
        }
        Ok(())
    }
}

/// Whether `all` of a barrier's five signals are 0, or any is. A null one counts for neither.
fn barrier_is_open(bus: &mut HostBus, packet: u64, all: bool) -> Result<bool, Denied> {
    let mut are_zero = Vec::new();
    for index in 1..=5 {
        match quad(bus, packet, 8 * index)? {
            0 => {}
            signal => are_zero.push(quad(bus, signal, VALUE)? == 0),
        }
    }
    Ok(if all { !are_zero.contains(&false) } else { are_zero.contains(&true) })
}

/// Whether some bits of a signal compare with a value as a barrier asks.
fn value_is_reached(bus: &mut HostBus, packet: u64) -> Result<bool, Denied> {
    let (signal, wanted, mask) = (quad(bus, packet, 8)?, quad(bus, packet, 16)? as i64, quad(bus, packet, 24)?);
    if signal == 0 {
        return Ok(true);
    }
    let value = (quad(bus, signal, VALUE)? & mask) as i64;
    Ok(match dword(bus, packet, 32)? {
        0 => value == wanted,
        1 => value != wanted,
        2 => value < wanted,
        _ => value >= wanted,
    })
}

fn dword(bus: &mut HostBus, base: u64, offset: u64) -> Result<u32, Denied> {
    let mut bytes = [0; 4];
    bus.load(base.wrapping_add(offset), &mut bytes).map(|()| u32::from_le_bytes(bytes))
}

fn quad(bus: &mut HostBus, base: u64, offset: u64) -> Result<u64, Denied> {
    let mut bytes = [0; 8];
    bus.load(base.wrapping_add(offset), &mut bytes).map(|()| u64::from_le_bytes(bytes))
}

/// In one write, so that the program's own output does not split it.
fn report(level: &str, message: &str) {
    _ = io::stderr().write_all(format!("{level}: virtual GPU: {message}\n").as_bytes());
}
