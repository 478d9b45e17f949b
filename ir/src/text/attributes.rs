//! The lists in square brackets. Each thing lists its attributes once, for reading and for writing.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use super::lexer::{Cursor, Lexeme, Token};
use super::names::{ALLOCA_ALIGN_LOG2, NATURAL};
use crate::*;

/// A way to visit attributes. One that has its default value is not written.
pub(super) trait Visitor {
    fn flag(&mut self, name: &str, value: &mut bool);

    /// A name followed by `N` numbers.
    fn numbers<T: Number, const N: usize>(&mut self, name: &str, value: &mut Option<[T; N]>);

    fn string<S: AsRef<str> + for<'s> From<&'s str>>(&mut self, name: &str, value: &mut S, default: &str);

    /// Refuses the value that was just read.
    fn refuse(&mut self, _name: &str, _why: &str) {}

    fn number<T: Number>(&mut self, name: &str, value: &mut T, default: T) {
        let mut given = (*value != default).then_some([*value]);
        self.numbers(name, &mut given);
        *value = given.map_or(default, |[number]| number);
    }

    fn alignment(&mut self, log2: &mut u8, default: u8) {
        let mut given = (*log2 != default).then_some([1u32.unbounded_shl((*log2).into())]);
        self.numbers("align", &mut given);
        match given {
            Some([align]) if align.is_power_of_two() => *log2 = align.trailing_zeros() as u8,
            Some(_) => self.refuse("align", "an alignment is a power of two"),
            None => {}
        }
    }

    fn choice<T: Copy + PartialEq>(&mut self, choices: &[(&str, T)], value: &mut T, default: T) {
        let mut taken = false;
        for &(name, choice) in choices {
            let mut chosen = *value == choice && choice != default;
            self.flag(name, &mut chosen);
            if chosen && std::mem::replace(&mut taken, true) {
                self.refuse(name, "this contradicts another attribute");
            } else if chosen {
                *value = choice;
            }
        }
    }

    fn set<T: bitflags::Flags + Copy>(&mut self, members: &[(&str, T)], value: &mut T) {
        for &(name, member) in members {
            let mut present = value.contains(member);
            self.flag(name, &mut present);
            value.set(member, present);
        }
    }
}

pub(super) trait Number: Copy + PartialEq + fmt::Display + TryFrom<i128> {}
impl<T: Copy + PartialEq + fmt::Display + TryFrom<i128>> Number for T {}

const FLAGS: &[(&str, Flags)] = &[
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nonzero", Flags::NONZERO),
    ("no_nans", Flags::NO_NANS),
    ("no_infs", Flags::NO_INFS),
    ("no_signed_zeros", Flags::NO_SIGNED_ZEROS),
    ("reciprocal", Flags::RECIPROCAL),
    ("contract", Flags::CONTRACT),
    ("reassociate", Flags::REASSOCIATE),
    ("approximate", Flags::APPROXIMATE),
    ("relaxed_accuracy", Flags::RELAXED),
    ("strict", Flags::STRICT),
];
const HINTS: &[(&str, Hints)] = &[
    ("volatile", Hints::VOLATILE),
    ("nontemporal", Hints::NONTEMPORAL),
    ("invariant", Hints::INVARIANT),
    ("no_fine_grained", Hints::NO_FINE_GRAINED),
    ("no_remote", Hints::NO_REMOTE),
    ("may_flush", Hints::MAY_FLUSH),
];
const UNUSED_SERVICES: &[(&str, Services)] = &[
    ("no_hostcall", Services::HOSTCALL),
    ("no_multigrid_sync", Services::MULTIGRID_SYNC),
    ("no_heap", Services::HEAP),
    ("no_default_queue", Services::DEFAULT_QUEUE),
    ("no_completion_action", Services::COMPLETION_ACTION),
];
const QUALIFIERS: &[(&str, Qualifiers)] =
    &[("is_const", Qualifiers::CONST), ("is_restrict", Qualifiers::RESTRICT), ("is_volatile", Qualifiers::VOLATILE)];
const WIDTHS: &[(&str, Width)] = &[("u8", Width::U8), ("s8", Width::S8), ("u16", Width::U16), ("s16", Width::S16)];
const SPACES: &[(&str, Spaces)] = &[("global", Spaces::GLOBAL), ("local", Spaces::LOCAL), ("none", Spaces::empty())];
const ORDERINGS: &[(&str, Ordering)] = &[
    ("not_atomic", Ordering::NotAtomic),
    ("relaxed", Ordering::Relaxed),
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcqRel),
    ("seq_cst", Ordering::SeqCst),
];
const SCOPES: &[(&str, Scope)] = &[
    ("work_item", Scope::WorkItem),
    ("wave", Scope::Wave),
    ("work_group", Scope::WorkGroup),
    ("device", Scope::Device),
    ("system", Scope::System),
];

/// `natural` is the alignment that an access has by default.
pub(super) fn instruction(v: &mut impl Visitor, op: &mut Op, flags: &mut Flags, natural: u8) {
    let ordering = if matches!(op, Op::Atomic(..)) { Ordering::SeqCst } else { Ordering::NotAtomic };
    match op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
            v.choice(WIDTHS, &mut access.width, Width::Whole);
            v.alignment(&mut access.align_log2, natural);
            v.choice(ORDERINGS, &mut access.ordering, ordering);
            v.choice(SCOPES, &mut access.scope, Scope::System);
            v.set(HINTS, &mut access.hints);
            v.numbers("field", &mut access.field);
        }
        Op::BufferLoad(access) | Op::BufferStore(access) | Op::BufferAtomic(_, access) => buffer(v, access),
        Op::LoadToLocal(load) => {
            v.number("bytes", &mut load.bytes, 4);
            v.flag("async", &mut load.is_async);
            buffer(v, &mut load.source);
        }
        Op::AsyncWait(groups) => v.number("leave", groups, 0),
        Op::LoadTransposed(bits) => v.number("element_bits", bits, 16),
        Op::Fence(ordering, scope, spaces) => {
            v.choice(ORDERINGS, ordering, Ordering::SeqCst);
            v.choice(SCOPES, scope, Scope::System);
            v.choice(SPACES, spaces, Spaces::all());
        }
        Op::Wave(WaveOp::Swizzle(pattern)) => v.number("pattern", pattern, 0),
        Op::Wave(WaveOp::Dpp8(selectors)) => v.number("selectors", selectors, 0),
        Op::Wave(WaveOp::Dpp { control, row_mask, bank_mask, bound_ctrl }) => {
            v.number("control", control, 0);
            v.number("row_mask", row_mask, 15);
            v.number("bank_mask", bank_mask, 15);
            v.flag("bound_ctrl", bound_ctrl);
        }
        Op::Wave(WaveOp::PermLane16 { cross, fetch_inactive, bound_ctrl }) => {
            v.flag("cross", cross);
            v.flag("fetch_inactive", fetch_inactive);
            v.flag("bound_ctrl", bound_ctrl);
        }
        Op::Wave(WaveOp::Reduce(reduction)) => span(v, &mut reduction.span),
        Op::Dot(dot) => product(v, &mut dot.signed, &mut dot.clamp),
        Op::Matrix(matrix) => {
            v.number("size", &mut matrix.size, 16);
            v.number("depth", &mut matrix.depth, 16);
            product(v, &mut matrix.signed, &mut matrix.clamp);
            v.flag("high_half", &mut matrix.high_half);
            v.flag("tied", &mut matrix.tied);
            for (name, element) in ["a", "b"].into_iter().zip(&mut matrix.elements) {
                matrix_element(v, name, element);
            }
            v.number("cbsz", &mut matrix.cbsz, 0);
            v.number("abid", &mut matrix.abid, 0);
            v.number("blgp", &mut matrix.blgp, 0);
            v.number("scale_byte_a", &mut matrix.scale_bytes[0], 0);
            v.number("scale_byte_b", &mut matrix.scale_bytes[1], 0);
        }
        Op::GetMode(field) | Op::SetMode(field) => {
            v.number("offset", &mut field.offset, ModeField::ROUNDING.offset);
            v.number("width", &mut field.width, ModeField::ROUNDING.width);
        }
        Op::Kernarg(offset) => v.number("offset", offset, 0),
        Op::Alloca(align_log2) => v.alignment(align_log2, ALLOCA_ALIGN_LOG2),
        Op::Result(index) => v.number("index", index, 0),
        _ => {}
    }
    v.set(FLAGS, flags);
}

/// Reads the list after an instruction.
pub(super) fn read_instruction(cursor: &mut Cursor, inst: &mut Inst) -> Result<(), Error> {
    // The most common, which any instruction may have.
    if cursor.eat_text(b"[nuw, nsw]") {
        inst.flags = Flags::NUW | Flags::NSW;
        return Ok(());
    }
    Reader::read(cursor, |v| instruction(v, &mut inst.op, &mut inst.flags, NATURAL))
}

fn buffer(v: &mut impl Visitor, access: &mut BufferAccess) {
    v.choice(WIDTHS, &mut access.width, Width::Whole);
    v.flag("structured", &mut access.structured);
    v.number("cache_policy", &mut access.cache_policy, 0);
    v.choice(SCOPES, &mut access.scope, Scope::WorkItem);
    v.set(HINTS, &mut access.hints);
}

fn span(v: &mut impl Visitor, span: &mut Span) {
    v.choice(&[("inclusive", Span::Inclusive), ("exclusive", Span::Exclusive)], span, Span::Wave);
    let mut cluster = if let Span::Cluster(size) = *span { Some([size]) } else { None };
    v.numbers("cluster", &mut cluster);
    match (cluster, *span) {
        (Some(_), Span::Inclusive | Span::Exclusive) => v.refuse("cluster", "a scan has no clusters"),
        (Some([size]), _) => *span = Span::Cluster(size),
        (None, _) => {}
    }
}

fn matrix_element(v: &mut impl Visitor, factor: &str, element: &mut Option<Element>) {
    let mut name = element.map_or("", |element| Element::ALL[element as usize].1).to_owned();
    v.string(factor, &mut name, "");
    *element = Element::named(&name);
    if element.is_none() && !name.is_empty() {
        v.refuse(factor, "no element of a matrix has this name");
    }
}

fn product(v: &mut impl Visitor, signed: &mut [bool; 2], clamp: &mut bool) {
    v.flag("signed_a", &mut signed[0]);
    v.flag("signed_b", &mut signed[1]);
    v.flag("clamp", clamp);
}

/// The alignment of an access that states none: that of one lane, or of the whole of an atomic.
pub(super) fn natural_alignment(body: &Body, value: Value) -> u8 {
    let (access, ty) = match body.view(value) {
        (Op::Load(access) | Op::Atomic(_, access), _) => (access, body.ty(value)),
        (Op::Store(access), &[_, stored, ..]) if body.insts.is_valid(stored) => (access, body.ty(stored)),
        (Op::Store(_), _) => return 0,
        _ => return NATURAL,
    };
    access.width.in_memory(ty).natural_align(access.ordering != Ordering::NotAtomic).trailing_zeros() as u8
}

pub(super) fn function(v: &mut impl Visitor, linkage: &mut Linkage, effects: &mut Effects, inlining: &mut Inlining) {
    v.choice(&[("exported", Linkage::Exported), ("imported", Linkage::Imported)], linkage, Linkage::Internal);
    v.choice(&[("read_only", Effects::ReadOnly), ("no_memory", Effects::None)], effects, Effects::Any);
    v.choice(&[("always_inline", Inlining::Always), ("no_inline", Inlining::Never)], inlining, Inlining::Auto);
}

pub(super) fn kernel(v: &mut impl Visitor, kernel: &mut Kernel) {
    v.numbers("group_size", &mut kernel.group_size);
    v.number("max_group_size", &mut kernel.max_group_size, 1024);
    v.number("min_waves", &mut kernel.min_waves, 0);
    v.number("max_vgprs", &mut kernel.max_vgprs, 0);
    v.flag("whole_groups", &mut kernel.whole_groups);
    v.flag("flush_f32_denormals", &mut kernel.flush_f32_denormals);
    v.flag("flush_f16_f64_denormals", &mut kernel.flush_f16_f64_denormals);
    v.flag("no_ieee_mode", &mut kernel.no_ieee_mode);
    v.flag("no_dx10_clamp", &mut kernel.no_dx10_clamp);
    v.set(UNUSED_SERVICES, &mut kernel.unused_services);
    v.choice(&[("init", Role::Init), ("fini", Role::Fini)], &mut kernel.role, Role::Normal);
    v.numbers("opencl_version", &mut kernel.opencl_version);
    v.numbers("group_size_hint", &mut kernel.group_size_hint);
    v.string("vector_type_hint", &mut kernel.vector_type_hint, "");
}

/// `label` is the name of the parameter's value.
pub(super) fn kernel_arg(v: &mut impl Visitor, arg: &mut KernelArg, label: &str) {
    v.string("name", &mut arg.name, if label.starts_with(|c: char| c.is_ascii_digit()) { "" } else { label });
    v.flag("no_alias", &mut arg.no_alias);
    v.flag("read_only", &mut arg.read_only);
    v.alignment(&mut arg.align_log2, 0);
    let mut in_place = arg.in_place.map(|slot| [slot.size, slot.align]);
    v.numbers("in_place", &mut in_place);
    arg.in_place = in_place.map(|[size, align]| SlotData { size, align });
    v.string("type_name", &mut arg.type_name, "");
    v.set(QUALIFIERS, &mut arg.qualifiers);
    v.numbers("binding", &mut arg.binding);
    v.numbers("size_of", &mut arg.size_of);
}

pub(super) fn specialization(v: &mut impl Visitor, constant: &mut Specialization) {
    let mut id = constant.id.map(|id| [id]);
    v.numbers("id", &mut id);
    constant.id = id.map(|[id]| id);
    v.string("name", &mut constant.name, "");
    v.string("type_name", &mut constant.type_name, "");
    v.string("value", &mut constant.value, "");
}

pub(super) fn storage(v: &mut impl Visitor, size: &mut u32, align: &mut u32) {
    v.number("size", size, 0);
    v.number("align", align, 16);
}

/// Collects the text between the brackets.
#[derive(Default)]
pub(super) struct Writer(String);

impl Writer {
    fn add(&mut self, text: fmt::Arguments) {
        let separator = if self.0.is_empty() { "" } else { ", " };
        write!(self.0, "{separator}{text}").expect("a string takes any text");
    }
}

impl Visitor for Writer {
    fn flag(&mut self, name: &str, value: &mut bool) {
        if *value {
            self.add(format_args!("{name}"));
        }
    }

    fn numbers<T: Number, const N: usize>(&mut self, name: &str, value: &mut Option<[T; N]>) {
        if let Some(numbers) = value {
            self.add(format_args!("{name} {}", numbers.map(|number| number.to_string()).join(" ")));
        }
    }

    fn string<S: AsRef<str> + for<'s> From<&'s str>>(&mut self, name: &str, value: &mut S, default: &str) {
        if value.as_ref() != default {
            self.add(format_args!("{name} {:?}", value.as_ref()));
        }
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(f, " [{}]", self.0) }
    }
}

struct Attribute<'a> {
    name: Lexeme<'a>,
    values: SmallVec<[Lexeme<'a>; 1]>,
    used: bool,
}

/// The attributes that were written, each of which must be asked for.
pub(super) struct Reader<'a> {
    list: SmallVec<[Attribute<'a>; 4]>,
    /// The [`initial`] of each. Most names that are asked for are absent, and this tells so quickly.
    initials: u64,
    error: Option<Error>,
}

fn initial(name: &str) -> u64 {
    1 << ((usize::from(name.as_bytes()[0]) + 7 * name.len()) % 64)
}

impl<'a> Reader<'a> {
    /// Reads a list, if there is one, and has `visit` take its attributes.
    pub fn read(cursor: &mut Cursor<'a>, visit: impl FnOnce(&mut Reader<'a>)) -> Result<(), Error> {
        let mut reader = Reader { list: SmallVec::new(), initials: 0, error: None };
        let present = cursor.eat(b'[');
        while present && cursor.more(reader.list.is_empty(), b']')? {
            let name = cursor.expect(Token::Word, "an attribute")?;
            let mut values = SmallVec::new();
            while cursor.at(Token::Number) || cursor.at(Token::String) {
                values.push(cursor.advance());
            }
            reader.initials |= initial(name.text);
            reader.list.push(Attribute { name, values, used: false });
        }
        visit(&mut reader);
        let unused = reader.list.iter().find(|attribute| !attribute.used).map(|Attribute { name, .. }| {
            name.error(format!("the attribute `{:.40}` is unknown here, or is given twice", name.text))
        });
        reader.error.or(unused).map_or(Ok(()), Err)
    }

    fn take<const N: usize>(&mut self, name: &str) -> Option<[Lexeme<'a>; N]> {
        if self.initials & initial(name) == 0 { None } else { self.find(name) }
    }

    fn find<const N: usize>(&mut self, name: &str) -> Option<[Lexeme<'a>; N]> {
        let attribute = self.list.iter_mut().find(|attribute| attribute.name.text == name)?;
        attribute.used = true;
        let values = attribute.values.as_slice().try_into().ok();
        if values.is_none() {
            self.refuse(name, &format!("`{name}` takes {N} value{}", if N == 1 { "" } else { "s" }));
        }
        values
    }

    fn keep<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.error = self.error.take().or(Some(error))).ok()
    }
}

impl Visitor for Reader<'_> {
    fn flag(&mut self, name: &str, value: &mut bool) {
        *value = self.take::<0>(name).is_some();
    }

    fn numbers<T: Number, const N: usize>(&mut self, name: &str, value: &mut Option<[T; N]>) {
        *value = self.take::<N>(name).and_then(|values| {
            let numbers: Result<SmallVec<[T; N]>, Error> = values.iter().map(Lexeme::integer).collect();
            self.keep(numbers)?.into_inner().ok()
        });
    }

    fn string<S: AsRef<str> + for<'s> From<&'s str>>(&mut self, name: &str, value: &mut S, default: &str) {
        let given = self.take(name).and_then(|[string]| self.keep(string.unquoted()));
        *value = given.as_deref().unwrap_or(default).into();
    }

    fn refuse(&mut self, name: &str, why: &str) {
        let attribute = self.list.iter().find(|attribute| attribute.name.text == name);
        self.error = self.error.take().or(attribute.map(|attribute| attribute.name.error(why)));
    }
}
