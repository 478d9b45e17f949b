//! Libraries to link with, and the settings of AMD's.

use std::fmt;
use std::sync::Arc;

use wavelift_ir::link::{self, Input, Setting, Symbols};
use wavelift_ir::{Func, Module, Type};
use wavelift_mc::Target;

use crate::source::Readers;
use crate::{Error, ErrorKind, Language, Options};

/// Functions and variables that other modules use by name. List it in [`Options::libraries`].
///
/// It is read once. Clones share it, across threads too, and each compilation copies only what its kernels reach.
#[derive(Clone)]
pub struct Library(Arc<Contents>);

struct Contents {
    name: String,
    module: Module,
    symbols: Symbols,
}

impl Library {
    /// Reads a library, which messages call `name`. In LLVM IR, a definition that Wavelift cannot take is an error only
    /// for a kernel that reaches it.
    pub fn read(name: impl Into<String>, source: impl AsRef<[u8]>, language: Language) -> Result<Library, Error> {
        let (source, mut module) = (source.as_ref(), Module::default());
        let symbols = Readers::default().read_to_link(source, language, None, &mut module);
        Library::with_symbols(name.into(), module, symbols.map_err(|error| error.in_source(source, language))?)
    }

    /// Makes a library of a module's exported functions and variables.
    pub fn new(name: impl Into<String>, module: Module) -> Result<Library, Error> {
        wavelift_ir::verify(&module)?;
        let symbols = Symbols::of(&module);
        Library::with_symbols(name.into(), module, symbols)
    }

    fn with_symbols(name: String, module: Module, symbols: Symbols) -> Result<Library, Error> {
        if link::has_constructors(&module) {
            return Err(Error::new(ErrorKind::Unsupported, "a library cannot have global constructors or destructors"));
        }
        Ok(Library(Arc::new(Contents { name, module, symbols })))
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Library").field(&self.0.name).finish()
    }
}

/// Replaces `out` with the chosen kernels of a module, and what they reach in it and in the libraries.
pub(crate) fn link(module: &Module, symbols: &Symbols, options: &Options, out: &mut Module) -> Result<(), Error> {
    let libraries =
        options.libraries.iter().map(|Library(it)| Input { name: &it.name, module: &it.module, symbols: &it.symbols });
    let inputs: Vec<Input> = [Input { name: "the input", module, symbols }].into_iter().chain(libraries).collect();
    let kernels = options.kernels_of(module)?;
    let target = options.target_for(module)?;
    inputs.iter().try_for_each(|input| crate::options::check_fixed_target(input.module, input.name, target))?;
    let settings = settings(target, module, &kernels);
    Ok(link::link(&inputs, &kernels, &settings, out)?)
}

/// What clang gives AMD's device libraries by linking their `oclc_*.bc` files. No accuracy is traded for speed.
fn settings(target: Target, module: &Module, kernels: &[Func]) -> [Setting; 8] {
    let flushes = |&func: &Func| module.functions[func].kernel.as_ref().is_some_and(|it| it.flush_f32_denormals);
    let flag = |name, is_on: bool| Setting { name, ty: Type::I8, default: is_on.into() };
    let number = |name, default| Setting { name, ty: Type::I32, default };
    [
        number("__oclc_ISA_version", isa_version(target.name())),
        number("__oclc_ABI_version", 100 * u32::from(target.code_object_version())),
        number("__oclc_wavefrontsize_log2", target.wave_size().ilog2()),
        flag("__oclc_wavefrontsize64", target.wave_size() == 64),
        flag("__oclc_daz_opt", kernels.iter().all(flushes)),
        flag("__oclc_correctly_rounded_sqrt32", true),
        flag("__oclc_finite_only_opt", false),
        flag("__oclc_unsafe_math_opt", false),
    ]
}

/// A processor's major version in thousands, its minor one in hundreds, and its stepping: gfx90a is 9010.
fn isa_version(processor: &str) -> u32 {
    let version = processor.trim_start_matches("gfx");
    let number = |digits, radix| u32::from_str_radix(digits, radix).unwrap_or(0);
    match version.strip_suffix("-generic") {
        // These two are numbered as the member that has least.
        Some("9-4") => 9402,
        Some("11") => 11003,
        Some(family) => {
            let (major, minor) = family.split_once('-').unwrap_or((family, "0"));
            1000 * number(major, 10) + 100 * number(minor, 10)
        }
        None => {
            let (major, rest) = version.split_at(version.len() - 2);
            1000 * number(major, 10) + 100 * number(&rest[..1], 16) + number(&rest[1..], 16)
        }
    }
}
