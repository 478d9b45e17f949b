//! Attributes. A function or a call names a list of groups, each for one parameter, the result or the function itself.

use wavelift_ir::Position;

use super::bits::Text;
use super::constant::skip_range;
use super::stream::{Entry, Extent, Record, damaged};
use super::{Parser, utf8};
use crate::llvm::attributes::{Attributes, ParamAttributes};
use crate::llvm::records::Run;
use crate::llvm::{Result, harmless, unsupported};

/// What a group is for, if not for the parameter with one less than that number.
const RESULT: u64 = 0;
const FUNCTION: u64 = u32::MAX as u64;

/// The keywords as text spells them, by their numbers from 1 on.
#[rustfmt::skip]
const KEYWORDS: [&str; 105] = [
    "align", "alwaysinline", "byval", "inlinehint", "inreg", "minsize", "naked", "nest", "noalias", "nobuiltin",
    "nocapture", "noduplicate", "noimplicitfloat", "noinline", "nonlazybind", "noredzone", "noreturn", "nounwind",
    "optsize", "readnone", "readonly", "returned", "returns_twice", "signext", "alignstack", "ssp", "sspreq",
    "sspstrong", "sret", "sanitize_address", "sanitize_thread", "sanitize_memory", "uwtable", "zeroext", "builtin",
    "cold", "optnone", "inalloca", "nonnull", "jumptable", "dereferenceable", "dereferenceable_or_null", "convergent",
    "safestack", "argmemonly", "swiftself", "swifterror", "norecurse", "inaccessiblememonly",
    "inaccessiblemem_or_argmemonly", "allocsize", "writeonly", "speculatable", "strictfp", "sanitize_hwaddress",
    "nocf_check", "optforfuzzing", "shadowcallstack", "speculative_load_hardening", "immarg", "willreturn", "nofree",
    "nosync", "sanitize_memtag", "preallocated", "nomerge", "null_pointer_is_valid", "noundef", "byref", "mustprogress",
    "nocallback", "hot", "noprofile", "vscale_range", "swiftasync", "nosanitize_coverage", "elementtype",
    "disable_sanitizer_instrumentation", "nosanitize_bounds", "allocalign", "allocptr", "allockind",
    "presplitcoroutine", "fn_ret_thunk_extern", "skipprofile", "memory", "nofpclass", "optdebug", "writable",
    "coro_only_destroy_when_complete", "dead_on_unwind", "range", "sanitize_numerical_stability", "initializes",
    "hybrid_patchable", "sanitize_realtime", "sanitize_realtime_blocking", "coro_elide_safe", "noext",
    "nodivergencesource", "sanitize_type", "captures", "dead_on_return", "sanitize_alloc_token",
    "nocreateundeforpoison",
];

#[derive(Clone, Copy)]
pub struct List {
    record: Record,
    /// Those of the first two arguments, once a call has needed them.
    aligns_log2: Option<[u8; 2]>,
}

#[derive(Clone, Copy)]
pub struct Group {
    id: u64,
    subject: u64,
    /// Its attributes in `Tables::attribute_fields`: their bytes, and where their wide fields start.
    bytes: Run,
    first_wide: usize,
    /// What it says of a function, once one has needed that.
    parsed: Option<Attributes>,
}

enum Attribute<'a> {
    /// With its number or its type, or else zero.
    Keyword(&'static str, u64),
    /// A key and a value.
    String(&'a str, &'a str),
}

/// The fields of a group that have yet to be taken.
struct GroupFields<'a> {
    bytes: &'a [u8],
    wide: &'a [u64],
    position: Position,
}

impl<'a> GroupFields<'a> {
    fn new(all: &'a Text, bytes: Run, first_wide: usize, position: Position) -> GroupFields<'a> {
        GroupFields { bytes: bytes.of(&all.bytes), wide: &all.wide[first_wide..], position }
    }

    #[inline(always)]
    fn take(&mut self) -> Result<u64> {
        let field = match self.bytes.split_off_first() {
            Some(&Text::WIDE) => self.wide.split_off_first().copied(),
            byte => byte.map(|&byte| byte.into()),
        };
        field.map_or_else(|| damaged(self.position, "a record has too few fields"), Ok)
    }

    fn attribute(&mut self) -> Result<Attribute<'a>> {
        let form = self.take()?;
        if let 3 | 4 = form {
            return Ok(Attribute::String(self.c_string()?, if form == 4 { self.c_string()? } else { "" }));
        }
        let number = self.take()?;
        let Some(word) = KEYWORDS.get(number.wrapping_sub(1) as usize).filter(|_| form <= 8) else {
            unsupported!(self.position, "the attribute with code {number} is newer than this reader");
        };
        let argument = match form {
            1 | 6 => self.take()?,
            // A range, or a list of them.
            7 | 8 => {
                let (count, width) = (if form == 8 { self.take()? } else { 1 }, self.take()?);
                (0..count).try_for_each(|_| skip_range(width, || self.take())).map(|()| 0)?
            }
            _ => 0,
        };
        Ok(Attribute::Keyword(word, argument))
    }

    fn c_string(&mut self) -> Result<&'a str> {
        let length = memchr::memchr(0, self.bytes).unwrap_or(self.bytes.len());
        let text;
        (text, self.bytes) = self.bytes.split_at(length);
        self.take().and_then(|_zero| utf8(text, self.position))
    }
}

impl Parser<'_> {
    pub fn locate_attribute_lists(&mut self, block: Extent) -> Result<()> {
        let mut block = block.open();
        while let Some(record) = self.next_record(&mut block, 0)? {
            self.tables.attribute_lists.push(List { record, aligns_log2: None });
        }
        Ok(())
    }

    pub fn locate_attribute_groups(&mut self, block: Extent) -> Result<()> {
        if !self.tables.attribute_groups.is_empty() {
            return self.damaged("there are two blocks of attribute groups");
        }
        let mut block = block.open();
        // Stepping over a group would cost half of what decoding it does, and nearly all are needed.
        loop {
            let all = &mut self.tables.attribute_fields;
            let (first, first_wide) = (all.bytes.len(), all.wide.len());
            let Some(entry) = self.tables.stream.next_text(self.bytes, &mut block, all)? else { break };
            let Entry::Record(record) = entry else { continue };
            let end = all.bytes.len();
            let mut fields = GroupFields::new(all, Run::new(first, end), first_wide, record.position());
            let (id, subject) = (fields.take()?, fields.take()?);
            let (bytes, first_wide) = (Run::new(first + 2, end), all.wide.len() - fields.wide.len());
            self.tables.attribute_groups.push(Group { id, subject, bytes, first_wide, parsed: None });
            self.spend(end - first)?;
        }
        if !self.tables.attribute_groups.is_sorted_by_key(|group| group.id) {
            tiny_sort::stable::sort_by_key(&mut self.tables.attribute_groups, |group| group.id);
        }
        Ok(())
    }

    /// Calls `each` with the index and the subject of every group in a list. List 0 is empty.
    fn each_group(&mut self, list: u64, mut each: impl FnMut(&mut Self, usize, u64) -> Result<()>) -> Result<()> {
        let Some(list) = list.checked_sub(1) else { return Ok(()) };
        let Some(&List { record, .. }) = self.tables.attribute_lists.get(list as usize) else {
            return self.damaged("a list of attributes is never defined");
        };
        self.fields(record)?.iter().try_for_each(|id| {
            match self.tables.attribute_groups.binary_search_by_key(id, |group| group.id) {
                Ok(index) => each(self, index, self.tables.attribute_groups[index].subject),
                Err(_) => self.damaged("a group of attributes is never defined"),
            }
        })
    }

    fn each_attribute(&mut self, group: usize, mut each: impl FnMut(&mut Self, Attribute) -> Result<()>) -> Result<()> {
        let Group { bytes, first_wide, .. } = self.tables.attribute_groups[group];
        self.spend(bytes.indices().len() + 1)?;
        let all = std::mem::take(&mut self.tables.attribute_fields);
        let (mut fields, mut outcome) = (GroupFields::new(&all, bytes, first_wide, self.position), Ok(()));
        while outcome.is_ok() && !fields.bytes.is_empty() {
            outcome = fields.attribute().and_then(|attribute| each(self, attribute));
        }
        self.tables.attribute_fields = all;
        outcome
    }

    /// Returns the attributes of a definition, and gives its parameters theirs.
    pub fn function_attributes(&mut self, list: u64, parameters: Run) -> Result<Attributes> {
        let mut found = Attributes::default();
        self.each_group(list, |parser, group, subject| {
            match subject {
                FUNCTION => found = found.or(parser.function_group(group)?),
                RESULT => {}
                _ => {
                    let Some(index) = parameters.indices().nth(subject as usize - 1) else {
                        return parser.damaged("attributes belong to no parameter");
                    };
                    parser.out.parameters[index].attributes = parser.parameter_group(group)?;
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn function_group(&mut self, group: usize) -> Result<Attributes> {
        if let Some(found) = self.tables.attribute_groups[group].parsed {
            return Ok(found);
        }
        let (mut found, position) = (Attributes::default(), self.position);
        self.each_attribute(group, |parser, attribute| match attribute {
            Attribute::Keyword(word, _) => found.add_keyword(word, position),
            Attribute::String(key, value) => found.add_string(key, value, [position; 2], parser.out),
        })?;
        self.tables.attribute_groups[group].parsed = Some(found);
        Ok(found)
    }

    fn parameter_group(&mut self, group: usize) -> Result<ParamAttributes> {
        let mut found = ParamAttributes::default();
        self.each_attribute(group, |parser, attribute| {
            match attribute {
                // Zig writes this for no alignment.
                Attribute::Keyword("align", 0) => {}
                Attribute::Keyword("align", bytes) => match u32::try_from(bytes) {
                    Ok(bytes) if bytes.is_power_of_two() => found.align = Some(bytes),
                    _ => return parser.damaged("an alignment is too large, or no power of two"),
                },
                Attribute::Keyword("byval", ty) => found.by_value = Some(parser.ty(ty)?),
                Attribute::Keyword("byref", ty) => found.by_reference = Some(parser.ty(ty)?),
                Attribute::Keyword("noalias", _) => found.no_alias = true,
                Attribute::Keyword("readonly" | "readnone", _) => found.read_only = true,
                Attribute::Keyword(word, _) if harmless::is_parameter_attribute(word) => {}
                Attribute::Keyword(word, _) => unsupported!(parser.position, "the attribute `{word}` is not supported"),
                Attribute::String(key, _) if harmless::is_string_attribute(key) => {}
                Attribute::String(key, _) => {
                    unsupported!(parser.position, "the attribute `{key:.60}` is not supported")
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Checks the attributes of a call's arguments after the first `fixed`.
    pub fn check_variable_arguments(&mut self, list: u64, fixed: usize) -> Result<()> {
        self.each_group(list, |parser, group, subject| {
            if subject != FUNCTION && subject > fixed as u64 && parser.parameter_group(group)?.by_value.is_some() {
                return crate::llvm::records::variable_argument_by_value(parser.position);
            }
            Ok(())
        })
    }

    /// What the attributes of a call say of its first two arguments.
    pub fn argument_alignments(&mut self, list: u64) -> Result<[u8; 2]> {
        let index = list.wrapping_sub(1) as usize;
        if let Some(&List { aligns_log2: Some(known), .. }) = self.tables.attribute_lists.get(index) {
            return Ok(known);
        }
        let mut aligns_log2 = [0; 2];
        self.each_group(list, |parser, group, subject| {
            if let 1 | 2 = subject {
                aligns_log2[subject as usize - 1] = parser.parameter_group(group)?.align.unwrap_or(1).ilog2() as u8;
            }
            Ok(())
        })?;
        if let Some(list) = self.tables.attribute_lists.get_mut(index) {
            list.aligns_log2 = Some(aligns_log2);
        }
        Ok(aligns_log2)
    }
}
