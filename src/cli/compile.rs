//! `wavelift compile`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Compiler, Language, Library, Options, Page, Pass, Report, SourceLine, Target};
use annotate_snippets::Level;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use rayon::prelude::*;
use serde_json::Value;

use super::failure::{Failure, SourceFile};
use super::shader::ShaderOptions;
use super::{files, summary};

const EXAMPLES: &str = "Examples:
  wavelift compile saxpy.wir --mcpu gfx1100                 writes saxpy.hsaco
  wavelift compile kernel.ll --mcpu gfx803 --emit asm       prints the assembly
  wavelift compile kernel.ll --emit html                    writes kernel.html, to open in a browser
  wavelift compile kernel.bc --link ocml.bc                 with AMD's mathematical library
  wavelift compile *.ll --out-dir build                     each for the target that it names";

/// Compile kernels to a code object
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Compile {
    /// Source files; `-` is standard input
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The GPU, such as gfx803 or gfx906:xnack- [default: the one that the input names]
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<String>,
    /// Compile only this kernel, and any others so named
    #[arg(long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Take what the inputs use and do not define from this file, and any others so given
    #[arg(long = "link", value_name = "LIBRARY")]
    libraries: Vec<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "hsaco")]
    emit: Emit,
    /// Where to write [default: IN's name with .hsaco or .html, in this folder; standard output for the rest]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The folder for the outputs, each named after its input
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// The input's language [default: by its extension; wir for standard input]
    #[arg(short = 'x', long, value_parser = one_of(Language::ALL, Language::extension))]
    language: Option<Language>,
    /// Use waves of 64 lanes on a GPU that also has waves of 32
    #[arg(long)]
    wave64: bool,
    /// Keep source lines in the object, as DWARF; the code stays the same
    #[arg(short = 'g', long)]
    debug_info: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print each kernel's registers, LDS, scratch, occupancy, code size and spills
    #[arg(long, value_name = "FORM", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    summary: Option<summary::Form>,
    /// Print each kernel after a pass to standard error
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = one_of(Pass::ALL, Pass::name))]
    print_after: Vec<Pass>,
    /// Leave out an optional pass
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = optional_pass())]
    skip: Vec<Pass>,
    /// Print the time in each pass to standard error
    #[arg(long)]
    time_passes: bool,
    /// Check the compiler's own work after each pass
    #[arg(long)]
    self_check: bool,
    /// Do the whole job N times, for profiling
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    #[command(flatten)]
    shader: ShaderOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// A loadable code object
    Hsaco,
    /// The same as assembly text
    Asm,
    /// The input as Wavelift's IR
    Ir,
    /// Machine IR, before register allocation
    Mir,
    /// The control-flow graph for Graphviz, with divergent branches in red
    Dot,
    /// A page with the source, each pass's result and the assembly side by side
    Html,
}

impl Emit {
    /// The pass whose listing this is.
    fn pass(self) -> Option<Pass> {
        match self {
            Emit::Mir => Some(Pass::Addr64),
            Emit::Dot => Some(Pass::Uniformity),
            _ => None,
        }
    }

    /// Whether it goes to standard output by default, where those of several inputs may follow each other.
    fn is_printed(self) -> bool {
        !matches!(self, Emit::Hsaco | Emit::Html)
    }
}

/// What one input gave.
#[derive(Default)]
struct Product {
    bytes: Vec<u8>,
    /// For standard error.
    remarks: String,
    /// Each kernel's summary in JSON, if that is asked for.
    summaries: Vec<Value>,
}

fn one_of<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&it| name(it)))
        .map(move |text| *all.iter().find(|&&it| name(it) == text).expect("it is one of the possible values"))
}

/// Offers only the optional passes. It takes the others too, so that the compiler says why they cannot be skipped.
fn optional_pass() -> impl TypedValueParser<Value = Pass> {
    PossibleValuesParser::new(Pass::ALL.iter().map(|pass| PossibleValue::new(pass.name()).hide(!pass.is_optional())))
        .map(|text| *Pass::ALL.iter().find(|pass| pass.name() == text).expect("it is one of the possible values"))
}

/// The code object of a source file, with its lines.
pub fn to_object(path: &Path, source: &[u8], options: Options) -> Result<Vec<u8>, Failure> {
    let mut compiler = Compiler::with_options(Options { debug_info: true, source_path: files::name(path), ..options });
    Ok(compiler.compile_source(source, language_of(path)?).map_err(|error| source_failure(path, source, &error))?.bytes)
}

/// The same, in a page that shows how it was made.
pub fn to_page(path: &Path, source: &[u8], options: &Options) -> Result<Page, Failure> {
    let page = Page::compile(options, &files::name(path), source, language_of(path)?);
    page.map_err(|error| source_failure(path, source, &error))
}

pub fn target(mcpu: Option<&str>) -> Result<Option<Target>, Failure> {
    mcpu.map(Target::parse).transpose().map_err(Failure::new)
}

fn library(path: &Path) -> Result<Library, Failure> {
    let (language, source) = (language_of(path)?, files::read(path)?);
    Library::read(files::name(path), &source, language).map_err(|error| source_failure(path, &source, &error))
}

fn language_of(path: &Path) -> Result<Language, Failure> {
    Language::of_path(path).or(files::is_stream(path).then_some(Language::Wir)).ok_or_else(|| {
        let known: Vec<_> = Language::ALL.iter().map(|language| format!(".{}", language.extension())).collect();
        Failure::new(format!(
            "cannot tell the language of {}: its extension is none of {}",
            path.display(),
            known.join(" ")
        ))
    })
}

fn source_failure(path: &Path, source: &[u8], error: &crate::Error) -> Failure {
    let name = files::name(path);
    let file = SourceFile::new(&name, str::from_utf8(source).unwrap_or_default());
    let show = |error: &crate::Error| match (error.position(), error.location()) {
        (Some(at), Some(_)) => file.show(Level::ERROR, at..at + 1, error.message()),
        (Some(at), None) => format!("error: {name}: at byte {at}: {}", error.message()),
        _ => format!("error: {name}: {}", error.message()),
    };
    let with_lines = |error: &crate::Error| {
        let mut lines = error.source_lines().to_vec();
        lines.iter_mut().for_each(SourceLine::read_text);
        format!("{}{}", show(error), SourceLine::trace(&lines))
    };
    Failure::shown(&error.all().map(with_lines).collect::<Vec<_>>())
}

impl Compile {
    pub fn run(self) -> Result<(), Failure> {
        let outputs = self.outputs()?;
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let options = Options {
            target: target(self.mcpu.as_deref())?,
            wave64: self.wave64,
            debug_info: self.debug_info,
            jobs: if self.inputs.len() == 1 { jobs } else { 1 },
            self_check: self.self_check || Options::default().self_check,
            print_after: self.emit.pass().map_or_else(|| self.print_after.clone(), |pass| vec![pass]),
            skip: self.skip.clone(),
            kernels: self.kernels.clone(),
            libraries: self.libraries.iter().map(|path| library(path)).collect::<Result<_, _>>()?,
            time_passes: self.time_passes,
            ..self.shader.options()
        };
        let products = self.build_all(&options, jobs)?;
        if let Some(folder) = &self.out_dir {
            std::fs::create_dir_all(folder)
                .map_err(|error| Failure::new(format!("cannot make {}: {error}", folder.display())))?;
        }
        for (product, output) in products.iter().zip(&outputs) {
            let _ = std::io::stderr().write_all(product.remarks.as_bytes());
            files::write(output, &product.bytes)?;
        }
        if self.summary == Some(summary::Form::Json) {
            let summaries: Value = products.into_iter().flat_map(|product| product.summaries).collect();
            files::write(Path::new("-"), format!("{summaries:#}\n").as_bytes())?;
        }
        Ok(())
    }

    /// Where each input's product goes.
    fn outputs(&self) -> Result<Vec<PathBuf>, Failure> {
        let extension = match self.emit {
            Emit::Hsaco => "hsaco",
            Emit::Asm => "s",
            Emit::Ir => "wir",
            Emit::Mir => "mir",
            Emit::Dot => "dot",
            Emit::Html => "html",
        };
        let output_of = |input: &PathBuf| match (&self.output, &self.out_dir, input.file_name()) {
            (Some(output), ..) => output.clone(),
            (_, None, _) if self.emit.is_printed() => "-".into(),
            (_, folder, Some(name)) if !files::is_stream(input) => {
                folder.clone().unwrap_or_default().join(name).with_extension(extension)
            }
            _ => "-".into(),
        };
        let outputs: Vec<PathBuf> = self.inputs.iter().map(output_of).collect();
        let mut seen = std::collections::HashSet::new();
        for output in &outputs {
            if files::is_stream(output) && self.summary == Some(summary::Form::Json) {
                return Err(Failure::usage("--summary=json takes standard output, so name the output with -o"));
            }
            let is_text_stream = files::is_stream(output) && self.emit.is_printed();
            if !is_text_stream && !seen.insert(output) {
                return Err(Failure::usage(format!("two inputs would both be written to {}", output.display())));
            }
        }
        files::refuse_overwrite(self.inputs.iter().chain(&self.libraries), &outputs)?;
        Ok(outputs)
    }

    /// Builds every input before anything is written, so that a failure leaves all outputs as they were.
    fn build_all(&self, options: &Options, jobs: usize) -> Result<Vec<Product>, Failure> {
        let compiler = || Compiler::with_options(options.clone());
        if let [input] = &self.inputs[..] {
            // The process is about to end, which frees its memory much faster.
            return Ok(vec![self.build(&mut ManuallyDrop::new(compiler()), input)?]);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build().map_err(Failure::new)?;
        let results: Vec<_> = pool.install(|| {
            self.inputs.par_iter().map_init(compiler, |compiler, input| self.build(compiler, input)).collect()
        });
        let (mut products, mut failures) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(product) => products.push(product),
                Err(failure) => failures.push(failure),
            }
        }
        failures.into_iter().reduce(Failure::and).map_or(Ok(products), Err)
    }

    fn build(&self, compiler: &mut Compiler, input: &Path) -> Result<Product, Failure> {
        let language = self.language.map_or_else(|| language_of(input), Ok)?;
        let source = files::read(input)?;
        compiler.options.source_path = files::name(input);
        let failure = |error: crate::Error| source_failure(input, &source, &error);
        let ir = |compiler: &mut Compiler| compiler.read(&source, language).map(|module| module.to_string().into());
        if self.emit == Emit::Ir && self.summary.is_none() {
            return Ok(Product { bytes: ir(compiler).map_err(failure)?, ..Product::default() });
        }
        let mut compiled = compiler.compile_source(&source, language).map_err(failure)?;
        let (listing, mut total) = (compiled.report.listing().to_owned(), compiled.report.clone());
        for _ in 1..self.repeat.get() {
            compiled = compiler.compile_source(&source, language).map_err(failure)?;
            if self.time_passes {
                total.merge(&compiled.report);
            }
        }
        let mut remarks = if self.emit.pass().is_some() { String::new() } else { listing.clone() };
        if compiled.kernels.is_empty() {
            // Not an error, because build systems compile every file of a project.
            let _ = writeln!(remarks, "warning: {}: there is no kernel in it", files::name(input));
        }
        let mut summaries = Vec::new();
        match self.summary {
            Some(summary::Form::Text) => remarks += &summary::text(&compiled),
            Some(summary::Form::Json) => summaries = summary::json(&compiled, &files::name(input)),
            None => {}
        }
        if self.time_passes {
            remarks += &times(&total, self.repeat.get());
        }
        let bytes = match self.emit {
            Emit::Asm => compiled.assembly().map_err(failure)?.into(),
            Emit::Mir | Emit::Dot => listing.into(),
            Emit::Html => {
                let page = Page::compile(&compiler.options, &files::name(input), &source, language);
                files::html(&page.map_err(failure)?, self.output.as_deref())?.into()
            }
            Emit::Ir => ir(compiler).map_err(failure)?,
            Emit::Hsaco => compiled.bytes,
        };
        Ok(Product { bytes, remarks, summaries })
    }
}

/// The mean time of each pass that ran, over `rounds` compilations.
fn times(report: &Report, rounds: usize) -> String {
    let total: Duration = report.times().map(|(_, time)| time).sum();
    let mut text = String::new();
    let ran = report.times().filter(|(_, time)| !time.is_zero());
    for (name, time) in ran.map(|(pass, time)| (pass.name(), time)).chain([("total", total)]) {
        let (microseconds, share) = (time.as_secs_f64() * 1e6 / rounds as f64, 100.0 * time.div_duration_f64(total));
        let _ = writeln!(text, "{name:<16}{microseconds:>10.1} µs{share:>7.1}%");
    }
    text
}
