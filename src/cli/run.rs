//! `wavelift run`: executes a kernel on the emulator or on a GPU.

use std::collections::HashSet;
use std::fmt::{Display, Write};
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use wavelift_emu::{Approximation, Arg, Error, Launch, Observer, Printed, Profile, Report};
use wavelift_mc::object::Image;

use super::argument::{Array, Spec};
use super::failure::Failure;
use super::shader::ShaderOptions;
use super::{compile, disasm, files};
use crate::runtime::Device;
use crate::{Options, Page, demangle};

const EXAMPLES: &str = "\
Arguments:
  f32:2.5          a scalar: i8 to i64, u8 to u64, f16, f32 or f64
  'f32[]:1,2,3'    a buffer with these elements
  'f32[64]'        a buffer of zeros; 'f32[64]:1.5' repeats a value, and 'i32[64]:0..' counts up
  x.npy            a buffer from a NumPy file
  bytes:0a0b0c0d   a vector or a structure, passed by value
  local:1024       a pointer to so many bytes of LDS

Examples:
  wavelift run square.ll --device 0 --repeat 100 --grid 4096 --block 64 --arg 'f32[4096]:0..'
  wavelift run saxpy.hsaco --grid 64 --block 64 --arg f32:2 --arg 'f32[]:1,2,3,4' --arg 'f32[4]:10' --arg u32:4";

/// A run shows no progress bar until it has taken this long.
const PATIENCE: Duration = Duration::from_millis(500);

/// Run a kernel on the emulator, or on a GPU
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// A code object, or a source file to compile first
    input: PathBuf,
    /// The processor to compile a source file for, such as gfx1100; a code object names its own
    #[arg(long)]
    mcpu: Option<String>,
    /// Compile a source file with waves of 64 lanes
    #[arg(long)]
    wave64: bool,
    /// Run on this GPU through HIP, and compile for it unless --mcpu is given; `wavelift targets` lists them
    #[arg(long, value_name = "N")]
    #[arg(conflicts_with_all = ["trace", "html", "approximate", "seed", "step_limit", "deny_warnings"])]
    device: Option<u32>,
    /// Launch so many times on the GPU, each from the given buffers, and print the kernel's time
    #[arg(long, value_name = "N", requires = "device")]
    repeat: Option<NonZeroUsize>,
    /// The kernel, if there are several; a name of C++ may be demangled, such as `blur<float>`
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The work-items in all
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    grid: Axes<u32>,
    /// The work-items in each work-group
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    block: Axes<u32>,
    /// What is added to the global ids
    #[arg(long, value_name = "X[,Y,Z]", value_parser = axes::<u64>)]
    offset: Option<Axes<u64>>,
    /// The next argument of the kernel
    #[arg(long = "arg", value_name = "SPEC", value_parser = Spec::parse)]
    args: Vec<Spec>,
    /// Dynamic LDS for each work-group
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// More stack for each work-item, if the kernel cannot say how much it needs
    #[arg(long, value_name = "BYTES", default_value_t = Launch::STACK)]
    stack: u32,
    /// Keep all work-groups resident together, for those that wait for each other without sleeping
    #[arg(long)]
    cooperative: bool,
    /// Write each buffer here as argN.npy instead of printing it
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Write the counts of instructions and cycles, or the times on a GPU
    #[arg(long, value_name = "FILE.json")]
    stats: Option<PathBuf>,
    /// Write each instruction that wave 0 of work-group 0 executes
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write the page of `compile --emit html`, with each instruction's count and cycles
    #[arg(long, value_name = "FILE.html")]
    html: Option<PathBuf>,
    /// Put approximate instructions, such as v_rcp_f32, off by one unit in the last place
    #[arg(long, value_enum, value_name = "HOW", default_value = "exact")]
    approximate: Approximate,
    /// Shuffle the order of work-groups and waves
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this many instructions in which no work-group has ended
    #[arg(long, value_name = "N", default_value_t = Launch::STEP_LIMIT)]
    step_limit: u64,
    /// How many threads the emulator may use, which changes no result [default: one for each core]
    #[arg(short, long, value_name = "N", conflicts_with = "device")]
    jobs: Option<NonZeroUsize>,
    /// Fail on a race, or on a hazard that LLVM does not pad either
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    shader: ShaderOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Approximate {
    Exact,
    Low,
    High,
    Random,
}

#[derive(Clone)]
struct Axes<T>(Vec<T>);

fn axes<T: std::str::FromStr>(text: &str) -> Result<Axes<T>, &'static str> {
    let values: Option<Vec<T>> = text.split(',').map(|axis| axis.trim().parse().ok()).collect();
    values
        .filter(|values| values.len() <= 3)
        .map(Axes)
        .ok_or("expected one to three whole numbers, such as 64 or 16,16")
}

fn sizes(text: &str) -> Result<Axes<u32>, &'static str> {
    Some(axes(text)?).filter(|sizes| !sizes.0.contains(&0)).ok_or("a size must be at least 1")
}

impl Run {
    pub fn run(mut self) -> Result<(), Failure> {
        let inputs = self.args.iter().filter_map(Spec::file).chain([&*self.input]);
        let outputs: Vec<_> = self.stats.iter().chain(&self.trace).chain(&self.html).collect();
        files::refuse_overwrite(inputs, &outputs)?;
        let mut seen = HashSet::new();
        if let Some(path) = outputs.into_iter().find(|&path| files::is_ordinary(path) && !seen.insert(path)) {
            return Err(Failure::usage(format!("two outputs would both be written to {}", path.display())));
        }
        let device = self.device.map(Device::open).transpose().map_err(Failure::new)?;
        let (code_object, page) = self.code_object(device.as_ref())?;
        let name = self.kernel.take().filter(|name| !name.is_empty());
        self.kernel = name.map(|name| self.symbol_of(&name, &code_object)).transpose()?;
        let loaded: Result<Vec<_>, _> = std::mem::take(&mut self.args).into_iter().map(Spec::load).collect();
        let (mut args, arrays): (Vec<Arg>, Vec<Option<Array>>) = loaded?.into_iter().unzip();
        let stats = match device {
            Some(device) => self.on_device(&device, &code_object, &mut args)?,
            None => self.on_emulator(&code_object, page, &mut args)?,
        };
        self.write_buffers(&args, &arrays)?;
        self.stats.map_or(Ok(()), |path| files::write(&path, format!("{stats:#}\n").as_bytes()))
    }

    /// Returns what `--stats` writes.
    fn on_emulator(&self, code_object: &[u8], page: Option<Page>, args: &mut [Arg]) -> Result<Value, Failure> {
        let (launch, mut watcher) = (self.launch(), Watcher::new());
        let outcome = launch.run_observed(code_object, args, &mut watcher);
        watcher.bar.inspect(ProgressBar::finish_and_clear);
        if let Some(path) = self.trace.as_ref().filter(|_| !watcher.trace.is_empty()) {
            files::write(path, watcher.trace.as_bytes())?;
        }
        let (printed, findings) = match &outcome {
            Ok(report) => (&report.printed, &report.warnings[..]),
            Err(Error::Fault(finding)) => (&finding.printed, std::slice::from_ref(&**finding)),
            Err(error) => return Err(self.failure(error)),
        };
        print(printed)?;
        if let Some((path, page)) = self.html.as_ref().zip(page) {
            let page = page.with_run(&launch, watcher.profile, findings);
            files::write(path, files::html(&page, Some(path))?.as_bytes())?;
        }
        let report = outcome.map_err(|error| self.failure(error))?;
        for warning in &report.warnings {
            eprintln!("warning: {}: {warning}", files::name(&self.input));
        }
        if self.deny_warnings && !report.warnings.is_empty() {
            return Err(Failure::new("the run has warnings, and --deny-warnings is given"));
        }
        let Report { instructions, cycles, waves, warnings, .. } = report;
        Ok(json!({ "instructions": instructions, "cycles": cycles, "waves": waves, "warnings": warnings.len() }))
    }

    /// Returns what `--stats` writes.
    fn on_device(&self, device: &Device, code_object: &[u8], args: &mut [Arg]) -> Result<Value, Failure> {
        let (module, launch) = (device.load(code_object).map_err(|error| self.failure(error))?, self.launch());
        let run = |args: &mut [Arg]| module.run(&launch, args).map_err(|error| self.failure(error));
        let launches = self.repeat.map_or(1, NonZeroUsize::get);
        let mut times = (1..launches).map(|_| run(&mut args.to_vec())).collect::<Result<Vec<_>, _>>()?;
        times.push(run(args)?);
        times.sort();
        let [least, median, most] = [0, launches / 2, launches - 1].map(|rank| times[rank].as_nanos() as f64 / 1e3);
        if self.repeat.is_some() {
            let plural = if launches == 1 { "" } else { "es" };
            eprintln!("{launches} launch{plural}: median {median:.1} µs, least {least:.1} µs, most {most:.1} µs");
        }
        Ok(json!({ "launches": launches, "median_us": median, "least_us": least, "most_us": most }))
    }

    fn failure(&self, error: impl Display) -> Failure {
        Failure::new(format!("{}: {error}", files::name(&self.input)))
    }

    fn write_buffers(&self, args: &[Arg], arrays: &[Option<Array>]) -> Result<(), Failure> {
        let buffers = arrays.iter().zip(args).enumerate();
        let buffers = buffers.filter_map(|(position, (array, arg))| Some((position, array.as_ref()?, arg.bytes())));
        if let Some(folder) = &self.out_dir {
            let failed = |error| Failure::new(format!("cannot write to {}: {error}", folder.display()));
            std::fs::create_dir_all(folder).map_err(failed)?;
            for (position, array, bytes) in buffers {
                files::write(&folder.join(format!("arg{position}.npy")), &array.npy(bytes))?;
            }
        } else {
            let mut text = String::new();
            for (position, array, bytes) in buffers {
                let _ = writeln!(text, "arg{position} = {}", array.text(bytes));
            }
            files::write(Path::new("-"), text.as_bytes())?;
        }
        Ok(())
    }

    /// With its page, if one is asked for.
    fn code_object(&self, device: Option<&Device>) -> Result<(Vec<u8>, Option<Page>), Failure> {
        let bytes = files::read(&self.input)?;
        let target = compile::target(self.mcpu.as_deref())?;
        if !Image::is_elf(&bytes) {
            let target = target.map(Ok).or(device.map(Device::target)).transpose().map_err(Failure::new)?;
            let options = Options { target, wave64: self.wave64, ..self.shader.options() };
            if self.html.is_none() {
                return Ok((compile::to_object(&self.input, &bytes, options)?, None));
            }
            let page = compile::to_page(&self.input, &bytes, &options)?;
            return Ok((page.code_object().to_vec(), Some(page)));
        } else if self.shader.are_given() {
            return Err(self.failure("it is already compiled, so the options for shaders cannot change it"));
        }
        disasm::read_object(&self.input, &bytes, target)?;
        let page = self.html.is_some().then(|| Page::of_object(&files::name(&self.input), bytes.clone()));
        Ok((bytes, page))
    }

    /// The symbol of the kernel that the user means by a name.
    fn symbol_of(&self, name: &str, code_object: &[u8]) -> Result<String, Failure> {
        let image = Image::read(code_object).map_err(|error| self.failure(error))?;
        let symbols: Vec<&str> = image.kernels.iter().map(|kernel| kernel.name).collect();
        let list = |symbols: &[&str]| {
            symbols.iter().map(|symbol| format!("`{}`", demangle::readable(symbol))).collect::<Vec<_>>().join(", ")
        };
        match demangle::meant_by(name, &symbols)[..] {
            [symbol] => Ok(symbol.to_owned()),
            [] if symbols.is_empty() => Err(self.failure("the code object has no kernel")),
            [] => Err(self.failure(format_args!("there is no kernel `{name}`, only {}", list(&symbols)))),
            ref several => Err(self.failure(format_args!("`{name}` could be any of {}", list(several)))),
        }
    }

    fn launch(&self) -> Launch {
        let mut launch = Launch::new(self.kernel.as_deref().unwrap_or_default(), &self.grid.0, &self.block.0);
        launch.offset = self.offset.clone().map_or(Vec::new(), |offset| offset.0);
        (launch.lds, launch.seed, launch.step_limit) = (self.lds, self.seed, self.step_limit);
        (launch.trace, launch.cooperative, launch.stack) = (self.trace.is_some(), self.cooperative, self.stack);
        launch.profile = self.html.is_some();
        launch.jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        launch.approximation = match self.approximate {
            Approximate::Exact => Approximation::Exact,
            Approximate::Low => Approximation::Low,
            Approximate::High => Approximation::High,
            Approximate::Random => Approximation::Random,
        };
        launch
    }
}

fn print(printed: &Printed) -> Result<(), Failure> {
    files::write(Path::new("-"), &printed.stdout)?;
    eprint!("{}", String::from_utf8_lossy(&printed.stderr));
    Ok(())
}

/// Shows a long run's progress, and keeps the trace and the profile.
struct Watcher {
    /// When the bar appears, if there is a terminal for it.
    bar_due: Option<Instant>,
    bar: Option<ProgressBar>,
    trace: String,
    profile: Profile,
}

impl Watcher {
    fn new() -> Watcher {
        let bar_due = std::io::stderr().is_terminal().then(|| Instant::now() + PATIENCE);
        Watcher { bar_due, bar: None, trace: String::new(), profile: Profile::default() }
    }
}

impl Observer for Watcher {
    fn progress(&mut self, done: u64, total: u64) {
        if self.bar_due.is_some_and(|due| Instant::now() > due) {
            let style = || ProgressStyle::with_template("{wide_bar} {pos}/{len} work-groups, {eta} left");
            let new = || ProgressBar::new(total).with_style(style().expect("the template is valid"));
            self.bar.get_or_insert_with(new).set_position(done);
        }
    }

    fn instruction(&mut self, text: &str) {
        self.trace.extend([text, "\n"]);
    }

    fn executed(&mut self, address: u64, lanes: u32, cycles: u64) {
        self.profile.executed(address, lanes, cycles);
    }
}
