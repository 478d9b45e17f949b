//! Loads a code object and runs a launch, between its constructors and destructors.

use wavelift_mc::object::{Image, KernelKind, LoadedKernel};

use crate::abi::Dispatch;
use crate::error::{Error, Finding};
use crate::host::Runtime;
use crate::launch::{Arg, Launch, Report};
use crate::machine::Machine;
use crate::memory::Global;
use crate::observer::Observer;
use crate::program::Program;
use crate::source::add_source_lines;

impl Launch {
    /// Loads a code object afresh and runs the kernel. The buffers of `args` keep what it wrote, even if it faults.
    pub fn run(&self, code_object: &[u8], args: &mut [Arg]) -> Result<Report, Error> {
        self.run_observed(code_object, args, &mut |_, _| {})
    }

    /// The same, telling `progress` after each work-group how many are done and how many there are.
    pub fn run_with_progress(
        &self,
        code_object: &[u8],
        args: &mut [Arg],
        mut progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Report, Error> {
        self.run_observed(code_object, args, &mut progress)
    }

    /// The same, telling `observer` what happens as it happens.
    pub fn run_observed(
        &self,
        code_object: &[u8],
        args: &mut [Arg],
        observer: &mut dyn Observer,
    ) -> Result<Report, Error> {
        let image = Image::read(code_object).map_err(|error| Error::Object(error.to_string()))?;
        let kernel = self.find_kernel(&image)?;
        let mut global = Global::default();
        let base = global.next_address();
        let writable = image.segments.iter().find(|segment| segment.writable);
        global.add(
            "the code object",
            image.load(base),
            writable.map_or(usize::MAX, |segment| segment.address as usize),
        );
        let mut loaded = Loaded { image: &image, base, global, runtime: Runtime::new(&image), warnings: Vec::new() };
        let main = loaded.prepare(kernel, self, args)?;
        let outcome = loaded.run_all(kernel, &main, self, observer);
        for (arg, address) in args.iter_mut().zip(&main.1.buffers) {
            if let Some(address) = *address {
                *arg = Arg::Buffer(loaded.global.take(address));
            }
        }
        let (warnings, printed) = (loaded.warnings, loaded.runtime.printed);
        let mut outcome = match outcome {
            Ok(report) => Ok(Report { warnings, printed, ..report }),
            Err(Error::Fault(finding)) => Err(Error::Fault(Box::new(Finding { printed, ..*finding }))),
            Err(error) => Err(error),
        };
        add_source_lines(findings(&mut outcome), code_object);
        outcome
    }

    pub(crate) fn find_kernel<'a>(&self, image: &'a Image<'a>) -> Result<&'a LoadedKernel<'a>, Error> {
        let found = match image.kernels.iter().filter(|kernel| kind(kernel).is_none()).collect::<Vec<_>>()[..] {
            [only] if self.kernel.is_empty() => Some(only),
            _ => image.kernel(&self.kernel),
        };
        found.ok_or_else(|| {
            let names: Vec<String> = image.kernels.iter().map(|kernel| format!("`{}`", kernel.name)).collect();
            Error::Launch(match &*self.kernel {
                _ if names.is_empty() => "the code object has no kernel".into(),
                "" => format!("name one of the kernels: {}", names.join(", ")),
                name => format!("there is no kernel `{name}`, only {}", names.join(", ")),
            })
        })
    }
}

/// The warnings or the fault of a run.
fn findings(outcome: &mut Result<Report, Error>) -> &mut [Finding] {
    match outcome {
        Ok(report) => &mut report.warnings,
        Err(Error::Fault(finding)) => std::slice::from_mut(finding),
        Err(_) => &mut [],
    }
}

/// Whether the runtime launches a kernel of its own accord, and when.
fn kind(kernel: &LoadedKernel) -> Option<KernelKind> {
    kernel.info.as_ref()?.kind
}

/// A loaded code object, with all that lasts from one of its kernels to the next.
struct Loaded<'a> {
    image: &'a Image<'a>,
    base: u64,
    global: Global,
    runtime: Runtime<'a>,
    warnings: Vec<Finding>,
}

type Prepared<'a> = (Program<'a>, Dispatch<'a>);

impl<'a> Loaded<'a> {
    fn prepare(&mut self, kernel: &'a LoadedKernel, launch: &Launch, args: &mut [Arg]) -> Result<Prepared<'a>, Error> {
        let program = Program::new(&self.image.segments, kernel, self.base)?;
        Ok((program, Dispatch::new(kernel, self.base, launch, args, &mut self.global, &mut self.runtime)?))
    }

    /// Runs the constructors, the kernel and the destructors. The counts are those of the kernel alone.
    fn run_all(
        &mut self,
        kernel: &LoadedKernel,
        prepared: &Prepared,
        launch: &Launch,
        observer: &mut dyn Observer,
    ) -> Result<Report, Error> {
        let single = Launch { step_limit: launch.step_limit, ..Launch::new("", &[1], &[1]) };
        let run_kind = |this: &mut Self, wanted| {
            let others = this.image.kernels.iter().filter(|other| other.name != kernel.name);
            others.filter(|other| kind(other) == Some(wanted)).try_for_each(|other| {
                let prepared = this.prepare(other, &single, &mut [])?;
                this.run(&prepared, &single, &mut |_, _| {}).map(drop)
            })
        };
        run_kind(self, KernelKind::Init)?;
        let report = self.run(prepared, launch, observer)?;
        run_kind(self, KernelKind::Fini).map(|()| report)
    }

    fn run(&mut self, prepared: &Prepared, launch: &Launch, observer: &mut dyn Observer) -> Result<Report, Error> {
        let ((program, dispatch), global) = (prepared, std::mem::take(&mut self.global));
        let mut machine = Machine::new(program, launch, dispatch.groups(), global, &mut self.runtime, observer);
        let outcome = machine.run(dispatch);
        let Machine { memory, mut report, .. } = machine;
        self.global = memory.global;
        self.warnings.append(&mut report.warnings);
        // After a fault the buffer's last records may be unfinished, and the fault is the one to report.
        let printing = self.runtime.end_dispatch(&mut self.global);
        self.global.end_dispatch();
        outcome.map_err(Error::Fault)?;
        printing.map(|()| report).map_err(|problem| Error::Output(problem.message))
    }
}
