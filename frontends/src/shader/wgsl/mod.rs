//! WGSL, which naga parses and validates. The guards that WGSL promises and SPIR-V does not are all here.

mod expression;
mod function;
mod kernel;
mod long_arrays;
mod overrides;
mod stack;
mod statement;
mod subgroup;
mod table;

use std::collections::HashMap;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{ArraySize, Handle, ScalarKind, ShaderStage, Span, TypeInner};
use wavelift_ir::{Block, Error, Position, Type};

use self::long_arrays::LongArrays;
use super::lower::{Item, Layout, Lowering, Member};
use super::{Result, Settings};

pub fn read(text: &str, settings: &Settings, low: &mut Lowering) -> Result<()> {
    // A byte-order mark becomes as many spaces, so that positions still hold.
    let unmarked = text.strip_prefix('\u{feff}').map(|rest| format!("   {rest}"));
    let text = unmarked.as_deref().unwrap_or(text);
    stack::with_enough(text, || parse_and_translate(text, settings, low))
}

fn parse_and_translate(text: &str, settings: &Settings, low: &mut Lowering) -> Result<()> {
    let mut long_arrays = LongArrays::default();
    let mut shader = parse(text)
        .or_else(|error| parse(&long_arrays.hide(text).ok_or(error)?).map_err(|it| long_arrays.locate(it)))?;
    long_arrays.restore(&mut shader)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&shader).map_err(|error| {
        // The last span is the narrowest.
        let span = error.spans().last().map_or(Span::UNDEFINED, |&(span, _)| span);
        long_arrays.locate(Error::new(position(span), with_causes(error.as_inner())))
    })?;
    long_arrays.check_constants(&shader, &info)?;
    let (shader, info) = overrides::apply(&shader, &info, &settings.constants, &mut low.module)?;
    translate(&shader, &info, text.len(), low)
}

fn parse(text: &str) -> Result<naga::Module> {
    subgroup::parse(text).map_err(|error| {
        let (span, label) = error.labels().next().unwrap_or((Span::UNDEFINED, ""));
        let details = std::iter::once(label).chain(error.notes()).filter(|&text| !error.message().contains(text));
        Error::new(position(span), details.fold(error.message().to_owned(), |message, text| message + ": " + text))
    })
}

fn position(span: Span) -> Position {
    span.to_range().map_or(Position::UNKNOWN, |range| Position(range.start as u32))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |error| error.source());
    causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}"))
}

fn translate(shader: &naga::Module, info: &ModuleInfo, text_length: usize, low: &mut Lowering) -> Result<()> {
    let written = &table::written_globals(shader, info);
    let mut layouts = Vec::with_capacity(shader.types.len());
    for (_, ty) in shader.types.iter() {
        layouts.push(layout(&ty.inner, shader, &layouts, low));
    }
    for (index, entry) in shader.entry_points.iter().enumerate().filter(|(_, it)| it.stage == ShaderStage::Compute) {
        let (frame, layouts) = (Frame::new(&entry.function, info.get_entry_point(index)), &layouts);
        let globals = vec![None; shader.global_variables.len()];
        Translator { shader, info, text_length, written, layouts, low, frame, globals }.kernel(entry)?;
    }
    Ok(())
}

/// A type's layout, or why it has none.
type Supported = Result<Layout, &'static str>;

/// `earlier` has the layouts of the types before this one, which are all that it can name.
fn layout(ty: &TypeInner, shader: &naga::Module, earlier: &[Supported], low: &mut Lowering) -> Supported {
    Ok(match *ty {
        TypeInner::Scalar(scalar) => Layout::of(scalar_type(scalar)),
        TypeInner::Vector { size, scalar } => Layout::of(scalar_type(scalar).by(size.into())),
        TypeInner::Atomic(scalar) => Layout::Atomic(scalar_type(scalar)),
        TypeInner::Matrix { columns, rows, scalar } => {
            Layout::matrix(scalar_type(scalar).by(rows.into()), columns.into())
        }
        TypeInner::Array { base, size, stride } => {
            let length = match size.resolve(shader.to_ctx()) {
                Ok(naga::proc::IndexableLength::Known(length)) => length,
                _ if size == ArraySize::Dynamic => 0,
                _ => return Err("the length of this array is not a positive constant"),
            };
            low.array(earlier[base.index()]?, length, stride)
        }
        TypeInner::Struct { ref members, span } => {
            let member = |it: &naga::StructMember| Ok(Member { layout: earlier[it.ty.index()]?, offset: it.offset });
            low.structure(&members.iter().map(member).collect::<Result<Vec<_>, _>>()?, span)
        }
        TypeInner::Pointer { .. } | TypeInner::ValuePointer { .. } => return Err("a pointer cannot be stored"),
        TypeInner::Image { .. } | TypeInner::Sampler { .. } => return Err("textures and samplers are not supported"),
        TypeInner::BindingArray { .. } => return Err("arrays of bindings are not supported"),
        TypeInner::CooperativeMatrix { .. } => return Err("cooperative matrices are supported only in SPIR-V"),
        _ => return Err("ray tracing is not supported"),
    })
}

fn scalar_type(scalar: naga::Scalar) -> Type {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => Type::I1,
        (ScalarKind::Float, 2) => Type::F16,
        (ScalarKind::Float, 4) => Type::F32,
        (ScalarKind::Float, _) => Type::F64,
        (_, width) => Type::int(8 * width),
    }
}

type Expression = Handle<naga::Expression>;

/// A function whose body is being lowered.
struct Frame<'a> {
    function: &'a naga::Function,
    info: &'a FunctionInfo,
    /// By expression, once it has been evaluated.
    items: Vec<Option<Item>>,
    arguments: Vec<Item>,
    variables: Vec<Item>,
    /// The constants that it has used.
    constants: HashMap<Handle<naga::Constant>, Item>,
    /// Where `break` and `continue` go.
    after_break: Option<Block>,
    after_continue: Option<Block>,
}

impl<'a> Frame<'a> {
    fn new(function: &'a naga::Function, info: &'a FunctionInfo) -> Frame<'a> {
        Frame {
            function,
            info,
            items: vec![None; function.expressions.len()],
            arguments: Vec::new(),
            variables: Vec::new(),
            constants: HashMap::new(),
            after_break: None,
            after_continue: None,
        }
    }
}

/// The state for one kernel.
struct Translator<'a> {
    shader: &'a naga::Module,
    info: &'a ModuleInfo,
    /// Spans beyond this are of what [`LongArrays`] has added.
    text_length: usize,
    /// By global variable, whether anything may write to it.
    written: &'a [bool],
    /// By type.
    layouts: &'a [Supported],
    low: &'a mut Lowering,
    frame: Frame<'a>,
    /// By global variable, for those that the kernel uses.
    globals: Vec<Option<Item>>,
}

impl Translator<'_> {
    fn locate(&mut self, span: Span) {
        if span.to_range().is_some_and(|range| range.start < self.text_length) {
            self.low.locate(position(span));
        }
    }

    /// Translates one level deeper in the recursion.
    fn nested<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.low.descend()?;
        let result = translate(self);
        self.low.ascend();
        result
    }

    fn layout(&self, ty: Handle<naga::Type>) -> Result<Layout> {
        self.layouts[ty.index()].or_else(|why| self.low.unsupported(why))
    }

    /// The layout of a structure that an expression gives.
    fn layout_of(&self, expression: Expression) -> Result<Layout> {
        match self.frame.info[expression].ty.handle() {
            Some(ty) => self.layout(ty),
            None => Ok(Layout::of(self.type_of(expression)?)),
        }
    }

    /// What the lanes of a scalar, a vector or a matrix are.
    fn scalar_of(&self, expression: Expression) -> Result<naga::Scalar> {
        let scalar = self.frame.info[expression].ty.inner_with(&self.shader.types).scalar();
        scalar.map_or_else(|| self.low.unsupported("this operation is not supported on arrays or structures"), Ok)
    }

    /// The type of a scalar or a vector, or of a column of a matrix.
    fn type_of(&self, expression: Expression) -> Result<Type> {
        let lanes = match *self.frame.info[expression].ty.inner_with(&self.shader.types) {
            TypeInner::Vector { size, .. } | TypeInner::Matrix { rows: size, .. } => size.into(),
            _ => 1,
        };
        Ok(scalar_type(self.scalar_of(expression)?).by(lanes))
    }

    /// An error that names a statement or an expression as naga does.
    fn unsupported<T>(&self, what: &dyn std::fmt::Debug) -> Result<T> {
        let name: String = format!("{what:?}").chars().take_while(char::is_ascii_alphanumeric).collect();
        self.low.unsupported(format!("the operation {name} is not supported"))
    }
}
