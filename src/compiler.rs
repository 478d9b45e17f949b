//! The compiler: a module in, a code object out.

use cranelift_entity::SecondaryMap;
use wavelift_ir::link::Symbols;
use wavelift_ir::{AddressSpace, Func, Global, Labels, Module, Verifier};
use wavelift_isel::Callees;
use wavelift_mc::Target;
use wavelift_mc::object::{Data, Image, KernelInfo, Object, Section, SymbolId};

use crate::functions::{Functions, short_symbol};
use crate::lines::{Lines, Resolver};
use crate::pipeline::{Finished, Job, Pipeline};
use crate::runner::Runner;
use crate::source::{Readers, source_map};
use crate::{Error, ErrorKind, Language, Options, Pass, Report, library, threads};

/// Compiles modules to code objects.
///
/// Keep one and reuse it: it holds on to its memory, and nothing else, between compilations. The same input always
/// gives the same bytes.
#[derive(Default)]
pub struct Compiler {
    /// The settings, which may be changed between compilations.
    pub options: Options,
    front: Front,
    back: Back,
}

/// A code object, and what is in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// An HSA code object of version 5 (6 for a generic target), as `hipModuleLoadData` and the HSA runtime take it.
    pub bytes: Vec<u8>,
    /// Each kernel's arguments, registers and memory, in the order of the module.
    pub kernels: Vec<KernelInfo>,
    /// The GPU that it is for.
    pub target: Target,
    /// What the passes did.
    pub report: Report,
    /// Where in the source the code comes from.
    pub lines: Lines,
}

impl Compiled {
    /// The whole object as assembly text, from which an assembler makes the same object again, less any DWARF.
    pub fn assembly(&self) -> Result<String, Error> {
        Image::read(&self.bytes).map(|image| image.assembly().to_string()).map_err(Error::from)
    }

    /// How many waves of a kernel each SIMD can hold, given its registers and its own LDS.
    pub fn occupancy(&self, kernel: &KernelInfo) -> u32 {
        self.target.occupancy(kernel.vgprs, kernel.sgprs, kernel.lds_size, kernel.max_group_size)
    }
}

impl Compiler {
    /// A compiler for one GPU, with the default settings.
    pub fn new(target: Target) -> Compiler {
        Compiler::with_options(Options { target: Some(target), ..Options::default() })
    }

    /// A compiler with settings of the caller's.
    pub fn with_options(options: Options) -> Compiler {
        Compiler { options, ..Compiler::default() }
    }

    /// Compiles the kernels of a module: all, or those in [`Options::kernels`].
    pub fn compile(&mut self, module: &Module) -> Result<Compiled, Error> {
        self.compile_module(module).map_err(|error| error.with_lines(&module.source_map))
    }

    fn compile_module(&mut self, module: &Module) -> Result<Compiled, Error> {
        let mut report = Report::default();
        let (front, runner) = (&mut self.front, &mut Runner { options: &self.options, report: &mut report });
        verify(&mut front.verifier, module, Pass::Read, runner)?;
        if self.options.libraries.is_empty() {
            return self.back.compile(&self.options, module, report);
        }
        runner.time(Pass::Link, || library::link(module, &Symbols::of(module), &self.options, &mut front.module))?;
        if self.options.has_lines() {
            front.module.source_map.clone_from(&module.source_map);
        }
        verify(&mut front.verifier, &front.module, Pass::Link, runner)?;
        self.back.compile(&self.options, &front.module, report)
    }

    /// Reads a module from source and compiles it.
    pub fn compile_source(&mut self, source: impl AsRef<[u8]>, language: Language) -> Result<Compiled, Error> {
        self.compile_bytes(source.as_ref(), language).map_err(|error| error.in_source(source.as_ref(), language))
    }

    /// Reads a module from source, links it and checks it, without compiling it.
    pub fn read(&mut self, source: impl AsRef<[u8]>, language: Language) -> Result<Module, Error> {
        let (source, front) = (source.as_ref(), &mut self.front);
        let read = front.read(source, language, &Options { print_after: Vec::new(), ..self.options.clone() });
        let read = read.and_then(|_| self.options.kernels_of(&front.module));
        read.map(|_| std::mem::take(&mut front.module)).map_err(|error| error.in_source(source, language))
    }

    fn compile_bytes(&mut self, source: &[u8], language: Language) -> Result<Compiled, Error> {
        let error = match self.front.read(source, language, &self.options) {
            Ok(report) => return self.back.compile(&self.options, &self.front.module, report),
            Err(error) if self.front.readers.readable.is_empty() => return Err(error),
            Err(error) => error,
        };
        // The kernels that could be read may still fail later, which the same run should tell.
        let options = Options { kernels: std::mem::take(&mut self.front.readers.readable), ..self.options.clone() };
        let read = self.front.read(source, language, &options);
        let later = read.and_then(|report| self.back.compile(&options, &self.front.module, report));
        Err(later.err().into_iter().fold(error, Error::and))
    }
}

fn at_least<T: Default>(states: &mut Vec<T>, count: usize) -> &mut [T] {
    if states.len() < count {
        states.resize_with(count, T::default);
    }
    &mut states[..count]
}

/// What reads, links and verifies a module.
#[derive(Default)]
struct Front {
    readers: Readers,
    /// The module as it was read, if it is then linked.
    unlinked: Module,
    module: Module,
    verifier: Verifier,
}

impl Front {
    fn read(&mut self, source: &[u8], language: Language, options: &Options) -> Result<Report, Error> {
        let mut report = Report::default();
        let mut runner = Runner { options, report: &mut report };
        let Front { readers, unlinked, module, verifier } = self;
        #[cfg(feature = "spirv")]
        readers.prepare_for(options.target_for(&Module::default()).ok());
        readers.configure(options, language)?;
        let last = if options.libraries.is_empty() {
            runner.time(Pass::Read, || readers.read(source, language, &options.kernels, module))?;
            Pass::Read
        } else {
            let symbols =
                runner.time(Pass::Read, || readers.read_to_link(source, language, Some(&options.kernels), unlinked))?;
            runner.time(Pass::Link, || library::link(unlinked, &symbols, options, module))?;
            Pass::Link
        };
        if options.has_lines() {
            module.source_map = runner.time(Pass::Read, || source_map(source, language, &options.source_path));
        }
        verify(verifier, module, last, &mut runner)?;
        Ok(report)
    }
}

/// Prints and checks the module that a pass has made.
fn verify(verifier: &mut Verifier, module: &Module, pass: Pass, runner: &mut Runner) -> Result<(), Error> {
    runner.print(pass, "the module", module);
    Ok(runner.time(Pass::Verify, || verifier.module(module))?)
}

/// What turns verified IR into a code object.
#[derive(Default)]
struct Back {
    /// One for each thread.
    pipelines: Vec<Pipeline>,
    symbols: SecondaryMap<Global, u16>,
    functions: Functions,
    object: Object,
}

impl Back {
    fn compile(&mut self, options: &Options, module: &Module, mut report: Report) -> Result<Compiled, Error> {
        let Back { pipelines, symbols, functions, object } = self;
        let mut resolver = options.has_lines().then(|| Resolver::new(module, &mut report));
        let mut runner = Runner { options, report: &mut report };
        options.check_skips()?;
        if options.debug_info && !options.has_lines() {
            return Err(Error::new(ErrorKind::Unsupported, "debug information needs the Cargo feature `debug-info`"));
        }
        let work = options.kernels_of(module)?;
        let target = options.target_for(module)?;
        object.clear();
        runner.time(Pass::Inline, || functions.declare(module, &work, target, options, object))?;
        runner.time(Pass::Object, || add_data(module, &functions.callees, object, symbols))?;
        let pipelines = at_least(pipelines, options.jobs.min(work.len()).max(1));
        let labels = (!options.print_after.is_empty()).then(|| Labels::new(module));
        let labels = labels.as_ref();

        // Follows the addition of some code to the object.
        let mut note =
            |runner: &mut Runner, object: &Object, Finished { func, code, report, positions, .. }: &mut Finished| {
                runner.report.merge(report);
                if let Some(resolver) = resolver.as_mut().filter(|_| options.has_lines()) {
                    let size = code.bytes.len() as u32;
                    resolver.add_function(*func, object.size(Section::Text) - u64::from(size), size, positions, report);
                }
            };
        functions.compile(
            module,
            |callees, routine| {
                pipelines[0].compile(
                    Job { module, labels, symbols, callees, target, options },
                    routine.func,
                    Some(&routine.kernel()),
                )
            },
            |symbol, mut finished| {
                object.define_function(symbol, &finished.code)?;
                note(&mut runner, object, &mut finished);
                Ok(())
            },
        )?;

        let compile = |pipeline: &mut Pipeline, &func: &Func| {
            let finished = pipeline.compile(
                Job { module, labels, symbols, callees: &functions.callees, target, options },
                func,
                None,
            );
            let finished = finished.and_then(|finished| functions.check(&finished.summary).map(|()| finished));
            finished.map_err(|error| error.in_kernel(&module.functions[func].name))
        };
        let mut kernels = Vec::with_capacity(work.len());
        let printf_formats = &module.printf_formats;
        object.start_kernels(work.len(), !printf_formats.is_empty());
        let mut errors = Vec::new();
        let add = |finished: Result<Finished, Error>| {
            let Ok(mut finished) = finished.map_err(|error| errors.push(error)) else { return Ok(()) };
            let Finished { info, descriptor, code, .. } = &mut finished;
            runner.time(Pass::Object, || object.add_kernel(&target, info, *descriptor, code))?;
            note(&mut runner, object, &mut finished);
            kernels.push(finished.info);
            Ok::<(), Error>(())
        };
        threads::in_order(pipelines, &work, compile, add)?;
        errors.into_iter().reduce(Error::and).map_or(Ok(()), Err)?;

        let (mut bytes, lines) = (Vec::new(), resolver.map(Resolver::finish).unwrap_or_default());
        let written = runner.time(Pass::Object, || {
            object.end_kernels(&target, printf_formats);
            object.write_with(&target, &mut bytes, &|text| lines.sections(text))
        });
        written?;
        Ok(Compiled { bytes, kernels, target, report, lines })
    }
}

/// Puts the data that is not in LDS into the object.
fn add_data(
    module: &Module,
    callees: &Callees,
    object: &mut Object,
    symbols: &mut SecondaryMap<Global, u16>,
) -> Result<(), Error> {
    let in_memory = || module.globals.iter().filter(|(_, data)| data.space != AddressSpace::Local);
    for (global, data) in in_memory() {
        // A pointer must lie among the bytes that are in the file.
        let end = data.pointer_offsets().map(|offset| offset as usize + 8).max().unwrap_or(0);
        let padded = (end > data.bytes.len()).then(|| [&data.bytes[..], &vec![0; end - data.bytes.len()]].concat());
        let symbol = object.add_data(&Data {
            name: &data.name,
            bytes: padded.as_deref().unwrap_or(&data.bytes),
            size: data.size.into(),
            alignment: data.align.into(),
            writable: data.space != AddressSpace::Constant || end > 0,
            global: data.exported,
        });
        symbols[global] =
            symbol.map_err(Error::from).and_then(short_symbol).map_err(|error| error.at(data.position))?;
    }
    let symbol = |global: Global| SymbolId(symbols[global].into());
    for (global, data) in in_memory() {
        for pointer in &data.pointers {
            object.add_pointer(symbol(global), pointer.offset.into(), symbol(pointer.target), pointer.addend);
        }
        for pointer in &data.functions {
            let function = SymbolId(callees.symbols[callees.graph.pointee(pointer.target)].into());
            object.add_pointer(symbol(global), pointer.offset.into(), function, 0);
        }
    }
    Ok(())
}
