//! The compiler: a module in, a code object out.

use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_entity::SecondaryMap;
use wavelift_ir::{AddressSpace, Func, Global, Module, Verifier};
use wavelift_mc::Target;
use wavelift_mc::object::{Data, Image, KernelInfo, Object, SymbolId};

use crate::pass::Runner;
use crate::pipeline::{Finished, Job, Pipeline};
use crate::source::Readers;
use crate::{Error, Language, Options, Pass, Report};

/// Compiles modules to code objects.
///
/// Keep one and reuse it: it holds on to its memory, and nothing else, between compilations. The same input always
/// gives the same bytes.
#[derive(Default)]
pub struct Compiler {
    /// The settings, which may be changed between compilations.
    pub options: Options,
    readers: Readers,
    module: Module,
    verifier: Verifier,
    /// One for each thread.
    pipelines: Vec<Pipeline>,
    symbols: SecondaryMap<Global, u16>,
    object: Object,
}

/// A code object, and what is in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// An HSA code object of version 5, as `hipModuleLoadData` and the HSA runtime take it.
    pub bytes: Vec<u8>,
    /// Each kernel's arguments, registers and memory, in the order of the module.
    pub kernels: Vec<KernelInfo>,
    /// The GPU that it is for.
    pub target: Target,
    /// What the passes did.
    pub report: Report,
}

impl Compiled {
    /// The whole object as assembly text, from which an assembler makes the same object again.
    pub fn assembly(&self) -> Result<String, Error> {
        Image::read(&self.bytes).map(|image| image.assembly().to_string()).map_err(Error::general)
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

    /// Compiles every kernel of a module.
    pub fn compile(&mut self, module: &Module) -> Result<Compiled, Error> {
        self.compile_module(module, Report::default())
    }

    /// Reads a module from source and compiles it.
    pub fn compile_source(&mut self, source: impl AsRef<[u8]>, language: Language) -> Result<Compiled, Error> {
        let (source, mut report) = (source.as_ref(), Report::default());
        let mut module = std::mem::take(&mut self.module);
        let mut runner = Runner { options: &self.options, report: &mut report };
        let read = runner.time(Pass::Read, || self.readers.read(source, language, &mut module));
        let compiled = read.and_then(|()| self.compile_module(&module, report));
        self.module = module;
        compiled.map_err(|error| error.in_source(source, language))
    }

    /// Reads a module from source and checks it, without compiling it.
    pub fn read(&mut self, source: impl AsRef<[u8]>, language: Language) -> Result<Module, Error> {
        let (source, mut module) = (source.as_ref(), Module::default());
        let read = self.readers.read(source, language, &mut module);
        let read = read.and_then(|()| Ok(self.verifier.module(&module)?));
        read.map(|()| module).map_err(|error| error.in_source(source, language))
    }

    fn compile_module(&mut self, module: &Module, mut report: Report) -> Result<Compiled, Error> {
        let Compiler { options, verifier, pipelines, symbols, object, .. } = self;
        let mut runner = Runner { options, report: &mut report };
        runner.print(Pass::Read, "the module", module);
        runner.time(Pass::Verify, || verifier.module(module))?;
        let target = options.target_for(module)?;
        object.clear();
        runner.time(Pass::Object, || add_data(module, object, symbols))?;

        let finished = compile_kernels(Job { module, symbols, target, options }, pipelines)?;
        let mut kernels = Vec::with_capacity(finished.len());
        for Finished { mut info, descriptor, code, report } in finished {
            runner.report.merge(&report);
            runner
                .time(Pass::Object, || object.add_kernel(&target, &mut info, descriptor, &code))
                .map_err(Error::general)?;
            kernels.push(info);
        }
        let mut bytes = Vec::new();
        let written = runner.time(Pass::Object, || {
            object.end_kernels(&target, &kernels);
            object.write(&target, &mut bytes)
        });
        written.map_err(Error::general)?;
        Ok(Compiled { bytes, kernels, target, report })
    }
}

/// Puts the data that is not in LDS into the object.
fn add_data(module: &Module, object: &mut Object, symbols: &mut SecondaryMap<Global, u16>) -> Result<(), Error> {
    let in_memory = || module.globals.iter().filter(|(_, data)| data.space != AddressSpace::Local);
    for (global, data) in in_memory() {
        // A pointer must lie among the bytes that are in the file.
        let end = data.pointers.iter().map(|pointer| pointer.offset as usize + 8).max().unwrap_or(0);
        let padded = (end > data.bytes.len()).then(|| [&data.bytes[..], &vec![0; end - data.bytes.len()]].concat());
        let symbol = object.add_data(&Data {
            name: &data.name,
            bytes: padded.as_deref().unwrap_or(&data.bytes),
            size: data.size.into(),
            alignment: data.align.into(),
            writable: data.space != AddressSpace::Constant || !data.pointers.is_empty(),
            global: data.exported,
        });
        let SymbolId(symbol) = symbol.map_err(|error| Error::new(data.position, error))?;
        symbols[global] =
            symbol.try_into().map_err(|_| Error::new(data.position, "a module may have at most 65,536 globals"))?;
    }
    let symbol = |global: Global| SymbolId(symbols[global].into());
    for (global, data) in in_memory() {
        for pointer in &data.pointers {
            object.add_pointer(symbol(global), pointer.offset.into(), symbol(pointer.target), pointer.addend);
        }
    }
    Ok(())
}

/// Compiles the kernels, on several threads if there are several of both. The first error in the module's order wins.
fn compile_kernels(job: Job<'_>, pipelines: &mut Vec<Pipeline>) -> Result<Vec<Finished>, Error> {
    let functions = &job.module.functions;
    let kernels: Vec<Func> = functions.keys().filter(|&func| functions[func].kernel.is_some()).collect();
    let threads = job.options.jobs.min(kernels.len()).max(1);
    pipelines.resize_with(pipelines.len().max(threads), Pipeline::default);
    let compile = |pipeline: &mut Pipeline, func: Func| {
        pipeline.compile(job, func).map_err(|error| error.in_kernel(&functions[func].name))
    };
    let (own, others) = pipelines[..threads].split_first_mut().expect("there is at least one");
    if others.is_empty() {
        return kernels.into_iter().map(|func| compile(own, func)).collect();
    }
    let next = AtomicUsize::new(0);
    let work = |pipeline: &mut Pipeline| -> Vec<_> {
        let claimed = std::iter::from_fn(|| kernels.get(next.fetch_add(1, Ordering::Relaxed)));
        claimed.map(|&func| (func, compile(pipeline, func))).collect()
    };
    let mut results = std::thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let start = |pipeline| std::thread::Builder::new().spawn_scoped(scope, move || work(pipeline)).ok();
        let workers: Vec<_> = others.iter_mut().filter_map(start).collect();
        let mut results = work(own);
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|&(func, _)| func);
    results.into_iter().map(|(_, result)| result).collect()
}
