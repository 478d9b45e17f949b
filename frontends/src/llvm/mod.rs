//! A reader of LLVM IR, as text or bitcode, from LLVM 15 onward. `docs/llvm-ir.md` lists what it takes.
//!
//! It has two halves. `text` and `bitcode` know a syntax and make `records`; `lower` knows what they mean and makes the IR.

mod attributes;
mod bitcode;
mod failures;
mod harmless;
mod lines;
mod lower;
mod records;
mod text;
mod types;

use hashbrown::HashSet;
use wavelift_ir::link::Symbols;
use wavelift_ir::{Error, Module, Position};

pub use self::bitcode::is_bitcode;
use self::failures::Failures;
pub use self::failures::Refusal;
pub use self::lines::source_map;

/// The most bytes of input.
const MAX_INPUT: usize = 1 << 28;
/// How deep types and constants may nest.
const MAX_DEPTH: u32 = 64;
/// The most parts of one value.
const MAX_PARTS: u32 = 1024;
/// The widest integer.
const MAX_INT_BITS: u32 = 1024;
/// The most IR instructions, constants and parts that one module may become.
const MAX_VALUES: usize = 1 << 23;
/// The most bytes in a stack slot, and in all of a module's variables together.
const MAX_DATA: u64 = 1 << 28;

// The error is boxed so that results fit in registers.
type Result<T> = std::result::Result<T, Box<Error>>;

#[cold]
fn error(position: Position, message: impl Into<Box<str>>) -> Box<Error> {
    Box::new(Error::new(position, message))
}

/// Returns an error for input that breaks a rule of LLVM's, at a position and with a formatted message.
macro_rules! fail {
    ($position:expr, $($message:tt)*) => {
        return Err($crate::llvm::error($position, format!($($message)*)))
    };
}

/// Like [`fail`], for input that needs something that Wavelift lacks.
macro_rules! unsupported {
    ($position:expr, $($message:tt)*) => {
        return Err(Box::new(wavelift_ir::Error::unsupported($position, format!($($message)*))))
    };
}

/// Like [`fail`], for input that is over a limit.
macro_rules! over_limit {
    ($position:expr, $($message:tt)*) => {
        return Err(Box::new(wavelift_ir::Error::limit($position, format!($($message)*))))
    };
}
use {fail, over_limit, unsupported};

#[cold]
fn too_large(position: Position) -> Box<Error> {
    Box::new(Error::limit(position, format!("the module grows past the limit of {MAX_VALUES} values")))
}

fn check_depth(depth: u32, position: Position) -> Result<()> {
    if depth > MAX_DEPTH {
        over_limit!(position, "types and constants may nest at most {MAX_DEPTH} deep");
    }
    Ok(())
}

/// The definitions that are read even if nothing refers to them.
#[derive(Clone, Copy, PartialEq)]
enum Roots<'a> {
    /// Kernels, and the variables that the host can look up.
    Exported,
    /// The kernels with these names.
    Named(&'a HashSet<&'a str>),
    All,
}

/// A module in one of LLVM's two forms.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// Text, as in a `.ll` file.
    Text(&'a str),
    /// Bitcode, as in a `.bc` file.
    Bitcode(&'a [u8]),
}

/// Reads LLVM IR. Keep one for many modules: it reuses its tables.
///
/// ```
/// let mut module = wavelift_ir::Module::default();
/// let text = "define amdgpu_kernel void @nothing() { ret void }";
/// wavelift_frontends::llvm::Reader::default().read(text, &mut module)?;
/// assert_eq!(module.functions.values().next().unwrap().name, "nothing");
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
#[derive(Default)]
pub struct Reader {
    text: text::Tables,
    bitcode: bitcode::Tables,
    records: records::Records,
    lowering: lower::Tables,
    failures: Failures,
}

impl Reader {
    /// Replaces the contents of `module` with the kernels and exported variables of `text`, and all that they refer to.
    /// Other functions and variables are skipped, and may hold anything. Positions are byte offsets in `text`.
    ///
    /// The module has yet to be verified. After an error it is incomplete.
    pub fn read(&mut self, text: &str, module: &mut Module) -> std::result::Result<(), Error> {
        self.read_from(Roots::Exported, Input::Text(text), module).map_err(Refusal::into_first)
    }

    /// Like [`Reader::read`], but takes every function and variable that is defined.
    pub fn read_all(&mut self, text: &str, module: &mut Module) -> std::result::Result<(), Error> {
        self.read_from(Roots::All, Input::Text(text), module).map_err(Refusal::into_first)
    }

    /// Like [`Reader::read`], but takes bitcode too, and reports every kernel that fails. If there are `names`, it reads
    /// only the kernels among them and what those refer to.
    pub fn read_kernels(
        &mut self,
        input: Input,
        names: &[String],
        module: &mut Module,
    ) -> std::result::Result<(), Refusal> {
        if names.is_empty() {
            return self.read_from(Roots::Exported, input, module);
        }
        self.read_from(Roots::Named(&names.iter().map(String::as_str).collect()), input, module)
    }

    /// Reads every definition for [linking](wavelift_ir::link), and imports what is not defined. The definitions that
    /// cannot be read are listed among the symbols.
    pub fn read_library(&mut self, input: Input, module: &mut Module) -> std::result::Result<Symbols, Error> {
        let mut symbols = Symbols::default();
        self.translate(Roots::All, input, module, Some(&mut symbols)).map_err(|error| *error)?;
        symbols.failures = self.failures.by_name(&self.records);
        Ok(symbols)
    }

    /// Like [`Reader::read_library`], since libraries may use any definition, but fails as [`Reader::read_kernels`] does.
    pub fn read_program(
        &mut self,
        input: Input,
        names: &[String],
        module: &mut Module,
    ) -> std::result::Result<Symbols, Refusal> {
        let symbols = self.read_library(input, module);
        let names: HashSet<&str> = names.iter().map(String::as_str).collect();
        self.failures.kernels.retain(|&kernel| names.is_empty() || names.contains(self.records.name(kernel)));
        let refusal = self.failures.refusal(&self.records, symbols.as_ref().err().cloned(), true);
        symbols.ok().filter(|_| refusal.errors.is_empty()).ok_or(refusal)
    }

    fn read_from(&mut self, roots: Roots, input: Input, module: &mut Module) -> std::result::Result<(), Refusal> {
        match self.translate(roots, input, module, None) {
            Ok(()) if self.failures.is_empty() => Ok(()),
            outcome => Err(self.failures.refusal(&self.records, outcome.err().map(|error| *error), false)),
        }
    }

    fn translate(
        &mut self,
        roots: Roots,
        input: Input,
        module: &mut Module,
        symbols: Option<&mut Symbols>,
    ) -> Result<()> {
        let Reader { records, lowering, failures, .. } = self;
        module.clear();
        failures.clear();
        failures.is_binary = matches!(input, Input::Bitcode(_));
        match input {
            Input::Text(text) => text::parse(text, roots, &mut self.text, records, failures)?,
            Input::Bitcode(_) if !cfg!(feature = "bitcode") => {
                unsupported!(wavelift_ir::Position::UNKNOWN, "reading bitcode needs the Cargo feature `bitcode`")
            }
            Input::Bitcode(bytes) => bitcode::parse(bytes, roots, &mut self.bitcode, records, failures)?,
        }
        lower::lower(records, lowering, module, symbols, failures)
    }
}
