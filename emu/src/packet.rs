//! Runs a dispatch that a real runtime has put on a queue, in that runtime's memory.

use wavelift_mc::Target;
use wavelift_mc::object::{Field, Image};

use crate::abi::{Dispatch, UserData};
use crate::error::{Checked, Error, Finding};
use crate::host::Host;
use crate::launch::{Launch, Report};
use crate::machine::Machine;
use crate::memory::{Bus, Global, Resource, Shared};
use crate::plan::Plan;
use crate::program::Program;
use crate::resident::Resident;
use crate::scratch::Scratch;
use crate::source::add_source_lines;

/// What a dispatch takes from its queue.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    /// That of its `amd_queue_t`.
    pub address: u64,
    /// How many packets came before.
    pub dispatch_id: u64,
    /// The resource for scratch memory. The emulator keeps that memory itself, so it replaces the base.
    pub private_resource: [u32; 4],
    /// The most waves that the runtime expects at once. It has a packet for calls to the host for each.
    pub resident_waves: u64,
}

/// An HSA kernel dispatch packet, and the kernel that it points to.
pub struct Packet {
    /// The kernel's name and the sizes are the packet's. The settings of the emulator may be changed.
    pub launch: Launch,
    address: u64,
    resident: Resident,
    private_bytes: u32,
    lds_bytes: u32,
    kernarg: u64,
}

impl Packet {
    /// Reads the packet at `address`, for a GPU of the kind `device`.
    pub fn read(bus: &mut dyn Bus, address: u64, device: Target) -> Result<Packet, Error> {
        let mut words = [0u32; 12];
        load(bus, "the dispatch packet", address, &mut words)?;
        let [header, xy, z, _, _, _, private_bytes, lds_bytes, ..] = words;
        let [descriptor, kernarg] = [8, 10].map(|at| u64::from(words[at]) | u64::from(words[at + 1]) << 32);
        let resident = Resident::find(bus, descriptor, device)
            .ok_or_else(|| Error::Object(format!("no kernel for {device} is loaded at {descriptor:#x}")))?;
        let axes = (header >> 16 & 3) as usize;
        if axes == 0 {
            return Err(Error::Launch(format!("the dispatch of `{}` has no dimensions", resident.name)));
        }
        let launch = Launch::new(&resident.name, &words[3..][..axes], &[xy & 0xffff, xy >> 16, z & 0xffff][..axes]);
        Ok(Packet { launch, address, resident, private_bytes, lds_bytes, kernarg })
    }

    /// The lanes of the kernel's waves.
    pub fn wave_size(&self) -> u32 {
        self.resident.kernel().target.wave_size()
    }

    /// The scratch memory that the packet asks for, in bytes for each lane.
    pub fn private_bytes(&self) -> u32 {
        self.private_bytes
    }

    /// Where the kernel's code object is loaded.
    pub fn image_address(&self) -> u64 {
        self.resident.base
    }

    /// Gives the findings of a run their source lines, if this is the file that the kernel was loaded from.
    pub fn add_source_lines(&self, findings: &mut [Finding], code_object: &[u8]) {
        let code = self.resident.code();
        if Image::read(code_object).is_ok_and(|image| image.bytes_at(code.address) == Some(code.bytes)) {
            add_source_lines(findings, code_object);
        }
    }

    /// Runs the kernel. What it prints goes to the runtime, not into the report.
    pub fn run(&self, mut bus: Box<dyn Bus>, queue: &Queue) -> Result<Report, Error> {
        let (kernel, base, is_strict) = (self.resident.kernel(), self.resident.base, !self.resident.is_runtimes_own);
        let mut program = Program::new(&[self.resident.code()], &kernel, base)?;
        program.checks_hazards = is_strict;
        let mut preloaded = vec![0; kernel.descriptor.get(Field::PRELOAD_LENGTH) as usize];
        let first = self.kernarg.wrapping_add(4 * u64::from(kernel.descriptor.get(Field::PRELOAD_OFFSET)));
        load(&mut *bus, "the arguments", first, &mut preloaded)?;
        let mut plan = Plan::sized(&kernel, &self.launch)?;
        plan.set_lds_size(self.lds_bytes.into())?;
        let mut dispatch = Dispatch::sized(&plan, base, self.private_bytes, queue.resident_waves)?;
        dispatch.set_user_sgprs(&UserData {
            private_resource: Resource::moved(queue.private_resource, Scratch::AREA, kernel.target),
            packet: self.address,
            queue: queue.address,
            kernarg: self.kernarg,
            dispatch_id: queue.dispatch_id,
            preloaded,
        });
        // The user's limit is for the user's kernels: a large copy is a few long work-groups.
        let launch = if is_strict { &self.launch } else { &Launch { step_limit: u64::MAX, ..self.launch.clone() } };
        let (global, mut host, mut observer) = (Global::shared(Shared::new(bus, is_strict)), BusHost, |_, _| {});
        let mut machine = Machine::new(&program, launch, dispatch.groups(), global, &mut host, &mut observer);
        machine.run(&dispatch).map_err(Error::Fault)?;
        machine.report.warnings.retain(|_| is_strict);
        Ok(machine.report)
    }
}

fn load(bus: &mut dyn Bus, what: &str, address: u64, words: &mut [u32]) -> Result<(), Error> {
    let loaded = bus.load(address, bytemuck::cast_slice_mut(words));
    loaded.map_err(|denied| Error::Launch(format!("the load of {what} at {address:#x} {denied}")))
}

/// Passes interrupts on to the runtime's own listener.
struct BusHost;

impl Host for BusHost {
    fn interrupt(&mut self, event: u32, memory: &mut Global) -> Checked {
        if let Some(shared) = &mut memory.shared {
            shared.bus.interrupt(event);
        }
        Ok(())
    }
}
