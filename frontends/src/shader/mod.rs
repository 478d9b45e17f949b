//! WGSL and SPIR-V compute shaders. naga parses and validates them, and each entry point becomes a kernel.
//! `docs/shaders.md` gives the order of its arguments.
//!
//! Variables become stack slots, which the compiler promotes to registers. So do arrays, structures and matrices that
//! are values. A call becomes a copy of the function's body, which so sees the kernel's buffers and private variables.

mod expression;
mod kernel;
mod linear;
mod math;
mod memory;
mod packing;
mod shape;
mod statement;

use naga::back::pipeline_constants::process_overrides;
use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{Handle, ShaderStage, Span};
use wavelift_ir::{Block, Error, Global, Module, Position, Value};

use self::memory::Place;
use crate::emitter::Emitter;

/// How deep statements, calls, types and constants may nest, all together.
const MAX_DEPTH: u32 = 200;
/// The most IR values that a module may become, with every call expanded.
const MAX_VALUES: usize = 1 << 22;
/// The most bytes in one variable or constant, buffers aside.
const MAX_BYTES: u32 = 1 << 24;

type Result<T> = std::result::Result<T, Error>;

/// Replaces the contents of `module` with the compute shaders of a WGSL text. Positions are byte offsets in it.
///
/// Indices are kept within bounds, variables start as zero, and division and conversion are defined for all operands.
///
/// ```
/// let mut module = wavelift_ir::Module::default();
/// wavelift_frontends::shader::read_wgsl("@compute @workgroup_size(64) fn main() {}", &mut module)?;
/// assert_eq!(module.functions.values().next().unwrap().name, "main");
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
#[cfg(feature = "wgsl")]
pub fn read_wgsl(text: &str, module: &mut Module) -> Result<()> {
    // A byte-order mark becomes as many spaces, so that positions still hold.
    let unmarked = text.strip_prefix('\u{feff}').map(|rest| format!("   {rest}"));
    let shader = naga::front::wgsl::parse_str(unmarked.as_deref().unwrap_or(text)).map_err(|error| {
        let (span, label) = error.labels().next().unwrap_or((Span::UNDEFINED, ""));
        let details = std::iter::once(label).chain(error.notes()).filter(|&text| !error.message().contains(text));
        Error::new(position(span), details.fold(error.message().to_owned(), |message, text| message + ": " + text))
    })?;
    translate(&shader, true, module)
}

/// Replaces the contents of `module` with the compute shaders of a SPIR-V binary. Positions are byte offsets in it.
///
/// What SPIR-V leaves undefined, such as an index out of bounds, is not guarded against.
#[cfg(feature = "spirv")]
pub fn read_spirv(bytes: &[u8], module: &mut Module) -> Result<()> {
    let unreadable = |why: &str| Error::new(Position::UNKNOWN, format!("this SPIR-V cannot be read: {why}"));
    let options = naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
    // naga's parser panics on some malformed binaries.
    let shader = std::panic::catch_unwind(|| naga::front::spv::parse_u8_slice(bytes, &options))
        .map_err(|_| unreadable("it is malformed"))?
        .map_err(|error| unreadable(&with_causes(&error)))?;
    translate(&shader, false, module)
}

fn position(span: Span) -> Position {
    span.to_range().map_or(Position::UNKNOWN, |range| Position(range.start as u32))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |error| error.source());
    causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}"))
}

fn translate(shader: &naga::Module, is_guarded: bool, module: &mut Module) -> Result<()> {
    module.clear();
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(shader).map_err(|error| {
        // The last span is the narrowest.
        let span = error.spans().last().map_or(Span::UNDEFINED, |&(span, _)| span);
        Error::new(position(span), with_causes(error.as_inner()))
    })?;
    let resolved;
    let (shader, info) = if shader.overrides.is_empty() {
        (shader, &info)
    } else {
        resolved = process_overrides(shader, &info, None, &Default::default())
            .map_err(|error| Error::new(Position::UNKNOWN, with_causes(&error)))?;
        (&*resolved.0, &*resolved.1)
    };
    let mut entries = shader.entry_points.iter().enumerate().filter(|(_, it)| it.stage == ShaderStage::Compute);
    let Some(first) = entries.next() else {
        return Err(Error::new(Position::UNKNOWN, "there is no compute shader here; other stages are not supported"));
    };
    let mut translator = Translator {
        shader,
        info,
        is_guarded,
        module,
        out: Emitter::default(),
        frame: Frame::new(&first.1.function, info.get_entry_point(first.0)),
        globals: Vec::new(),
        constants: vec![None; shader.constants.len()],
        depth: 0,
        work: 0,
    };
    [first]
        .into_iter()
        .chain(entries)
        .try_for_each(|(index, entry)| translator.kernel(entry, info.get_entry_point(index)))
}

/// What an expression has become.
#[derive(Clone, Copy)]
enum Item {
    /// A scalar or a vector.
    Value(Value),
    /// A pointer, or the slot that holds any other value and never changes while that is in scope.
    Place(Place),
}

/// One copy of a function's body.
struct Frame<'a> {
    function: &'a naga::Function,
    info: &'a FunctionInfo,
    /// By expression, once it has been evaluated.
    items: Vec<Option<Item>>,
    arguments: Vec<Item>,
    variables: Vec<Place>,
    result: Option<Place>,
    /// Where `return`, `break` and `continue` go. A kernel has no block to return to.
    after_return: Option<Block>,
    after_break: Option<Block>,
    after_continue: Option<Block>,
}

impl<'a> Frame<'a> {
    fn new(function: &'a naga::Function, info: &'a FunctionInfo) -> Frame<'a> {
        Frame {
            function,
            info,
            items: Vec::new(),
            arguments: Vec::new(),
            variables: Vec::new(),
            result: None,
            after_return: None,
            after_break: None,
            after_continue: None,
        }
    }
}

type Expression = Handle<naga::Expression>;

struct Translator<'a> {
    shader: &'a naga::Module,
    info: &'a ModuleInfo,
    /// WGSL's guarantees must hold.
    is_guarded: bool,
    module: &'a mut Module,
    out: Emitter,
    frame: Frame<'a>,
    /// By global variable, for those that the kernel uses.
    globals: Vec<Option<Place>>,
    /// By constant: the data that holds it, if it is no scalar or vector.
    constants: Vec<Option<Global>>,
    depth: u32,
    /// What counts against [`MAX_VALUES`] beside the current kernel's values.
    work: usize,
}

impl Translator<'_> {
    fn fail<T>(&self, message: impl Into<Box<str>>) -> Result<T> {
        Err(Error::new(self.out.body.position, message))
    }

    fn locate(&mut self, span: Span) {
        if span.is_defined() {
            self.out.body.position = position(span);
        }
    }

    /// Translates something that may hold more of its kind.
    fn nested<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.work += 1;
        if self.depth == MAX_DEPTH {
            return self.fail(format!("statements, calls and types may nest at most {MAX_DEPTH} deep"));
        } else if self.work + self.out.body.insts.len() > MAX_VALUES {
            return self
                .fail(format!("with its calls expanded, the shader grows past the limit of {MAX_VALUES} values"));
        }
        self.depth += 1;
        let result = translate(self);
        self.depth -= 1;
        result
    }
}
