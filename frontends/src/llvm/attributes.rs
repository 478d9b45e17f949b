//! Linkage, and the attributes of parameters and functions. Most promise things that nothing here uses.

use wavelift_ir::{Func, Position};

use super::cursor::Span;
use super::types::Ty;
use super::{Parser, Result, fail, scan};

#[derive(Default)]
pub struct Linkage {
    /// Other modules cannot see the symbol.
    pub is_internal: bool,
    /// A variable is only declared.
    pub is_external: bool,
}

#[derive(Default)]
pub struct ParamAttributes {
    pub no_alias: bool,
    pub read_only: bool,
    pub align: Option<u32>,
    /// The callee gets its own copy of what the pointer points to.
    pub by_value: Option<Ty>,
    pub by_reference: Option<Ty>,
}

/// What attributes say about a kernel.
#[derive(Clone, Copy, Default)]
pub struct KernelAttributes {
    max_group_size: Option<u32>,
    whole_groups: Option<bool>,
    flush_denormals: Option<bool>,
    flush_f32_denormals: Option<bool>,
    processor: Option<Span>,
    wave_size: Option<u32>,
}

impl KernelAttributes {
    fn or(self, other: KernelAttributes) -> KernelAttributes {
        KernelAttributes {
            max_group_size: self.max_group_size.or(other.max_group_size),
            whole_groups: self.whole_groups.or(other.whole_groups),
            flush_denormals: self.flush_denormals.or(other.flush_denormals),
            flush_f32_denormals: self.flush_f32_denormals.or(other.flush_f32_denormals),
            processor: self.processor.or(other.processor),
            wave_size: self.wave_size.or(other.wave_size),
        }
    }
}

/// Attribute groups follow the kernels that use them, so they are applied last.
#[derive(Default)]
pub struct Groups {
    /// Each with its number and place, and what it says once a kernel has needed that.
    defined: Vec<(u64, Position, Option<KernelAttributes>)>,
    /// Each kernel with the attributes that it spells out.
    pub kernels: Vec<(Func, KernelAttributes)>,
    /// An index in `kernels`, and a group that it names.
    uses: Vec<(usize, u64, Position)>,
}

impl Groups {
    pub fn clear(&mut self) {
        self.defined.clear();
        self.kernels.clear();
        self.uses.clear();
    }
}

/// The attributes that may be spelled out after a function or a call. Within a group, any word is one.
const FUNCTION_ATTRIBUTES: &str = "alignstack allockind allocsize alwaysinline argmemonly builtin cold convergent \
    denormal_fpenv hot inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint memory minsize mustprogress \
    nobuiltin nocallback nocreateundeforpoison nodivergencesource noduplicate nofree noimplicitfloat noinline nomerge \
    norecurse noreturn nosync nounwind null_pointer_is_valid optnone optsize readnone readonly speculatable ssp \
    sspstrong uwtable willreturn writeonly";

impl Parser<'_> {
    pub fn linkage(&mut self) -> Linkage {
        let mut linkage = Linkage::default();
        loop {
            let word = self.text.peek_word();
            match word {
                "private" | "internal" => linkage.is_internal = true,
                "external" | "extern_weak" => linkage.is_external = true,
                "available_externally" | "linkonce" | "linkonce_odr" | "weak" | "weak_odr" | "common" | "appending" => {
                }
                "dso_local" | "dso_preemptable" | "default" | "hidden" | "protected" => {}
                "unnamed_addr" | "local_unnamed_addr" => {}
                _ => return linkage,
            }
            self.text.advance(word.len());
        }
    }

    /// Reads the calling convention, if there is one; returns whether it is a kernel's.
    pub fn calling_convention(&mut self) -> Result<bool> {
        if !matches!(self.text.rest(), [b'a' | b'c' | b's', ..] | [b'f', b'a', ..]) {
            return Ok(false);
        }
        let word = self.text.peek_word();
        let is_kernel = match word {
            "amdgpu_kernel" | "spir_kernel" => true,
            "ccc" | "fastcc" | "coldcc" | "spir_func" | "amdgpu_gfx" => false,
            _ if word.starts_with("amdgpu_") || word.starts_with("cc") => {
                fail!(self.text.position(), "the calling convention `{word}` is not supported; use `amdgpu_kernel`")
            }
            _ => return Ok(false),
        };
        self.text.advance(word.len());
        Ok(is_kernel)
    }

    /// The attributes of a parameter, an argument or a result.
    #[inline]
    pub fn param_attributes(&mut self) -> Result<ParamAttributes> {
        match self.text.rest() {
            [b'i', b'0'..=b'9', ..] | [b'f' | b'v' | b'p', ..] => Ok(ParamAttributes::default()),
            [b'a'..=b'z' | b'"', ..] => self.some_param_attributes(),
            _ => Ok(ParamAttributes::default()),
        }
    }

    fn some_param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut found = ParamAttributes::default();
        loop {
            if matches!(self.text.peek(), b'%' | b',' | b')') {
                return Ok(found);
            }
            let word = self.text.peek_word();
            match word {
                "align" => {
                    self.text.advance(word.len());
                    let has_parentheses = self.text.eat(b'(');
                    found.align = Some(self.text.alignment()?);
                    if has_parentheses {
                        self.text.expect(b')')?;
                    }
                    continue;
                }
                "byval" | "byref" => {
                    self.text.advance(word.len());
                    self.text.expect(b'(')?;
                    *(if word == "byval" { &mut found.by_value } else { &mut found.by_reference }) = Some(self.ty()?);
                    self.text.expect(b')')?;
                    continue;
                }
                "" if self.text.peek() == b'"' => {
                    self.string_attribute()?;
                    continue;
                }
                "noalias" => found.no_alias = true,
                "readonly" | "readnone" => found.read_only = true,
                "noundef" | "captures" | "nocapture" | "writeonly" | "nonnull" | "nofree" | "dereferenceable"
                | "range" => {}
                "dereferenceable_or_null" | "initializes" | "nofpclass" | "immarg" | "inreg" | "returned" => {}
                "signext" | "zeroext" | "noext" | "sret" | "writable" | "dead_on_unwind" | "dead_on_return" => {}
                "elementtype" | "alignstack" | "allocalign" | "allocptr" | "nofreeobj" => {}
                _ => return Ok(found),
            }
            self.text.skip_word_with_arguments(word)?;
        }
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<(Span, Option<Span>)> {
        let key = self.text.string()?;
        Ok((key, if self.text.eat(b'=') { Some(self.text.string()?) } else { None }))
    }

    /// The attributes after the parentheses of a function or a call. Those of a kernel are noted for it.
    pub fn function_attributes(&mut self, kernel: Option<usize>) -> Result<()> {
        let mut found = KernelAttributes::default();
        loop {
            match self.text.rest() {
                [b'#', b'0'..=b'9', ..] => {
                    let position = self.text.position();
                    self.text.sigil(b'#')?;
                    let number = self.text.number()?;
                    self.groups.uses.extend(kernel.map(|kernel| (kernel, number, position)));
                }
                [b'"', ..] if !self.at_label() => self.kernel_attribute(&mut found)?,
                [b'a'..=b'z', ..] if self.at_function_attribute() => self.kernel_attribute(&mut found)?,
                _ => break,
            }
        }
        if let Some(kernel) = kernel {
            let (_, attributes) = &mut self.groups.kernels[kernel];
            *attributes = found.or(*attributes);
        }
        Ok(())
    }

    fn at_function_attribute(&self) -> bool {
        match self.text.peek_word() {
            // What most often follows, to spare the search.
            "store" | "br" | "tail" | "call" | "fence" | "ret" | "declare" | "define" | "attributes" => false,
            word => FUNCTION_ATTRIBUTES.split(' ').any(|attribute| attribute == word),
        }
    }

    /// `#0 = { ... }`
    pub fn attribute_group(&mut self) -> Result<()> {
        self.text.sigil(b'#')?;
        let number = self.text.number()?;
        self.text.expect(b'=')?;
        self.groups.defined.push((number, self.text.position(), None));
        self.text.skip_braces()
    }

    fn group(&mut self, number: u64, used: Position) -> Result<KernelAttributes> {
        let Ok(index) = self.groups.defined.binary_search_by_key(&number, |group| group.0) else {
            fail!(used, "the attribute group `#{number}` is never defined");
        };
        if let (_, _, Some(found)) = self.groups.defined[index] {
            return Ok(found);
        }
        let mut found = KernelAttributes::default();
        self.detour(self.groups.defined[index].1, |parser| {
            parser.text.expect(b'{')?;
            while !parser.text.eat(b'}') {
                parser.text.skip(idle_attributes(parser.text.rest()));
                parser.kernel_attribute(&mut found)?;
            }
            Ok(())
        })?;
        self.groups.defined[index].2 = Some(found);
        Ok(found)
    }

    #[inline]
    fn kernel_attribute(&mut self, found: &mut KernelAttributes) -> Result<()> {
        if self.text.peek() != b'"' {
            return match self.text.peek_word() {
                "" => Err(self.text.expected("an attribute")),
                "denormal_fpenv" => self.denormal_environment(found),
                word => {
                    self.text.skip_word_with_arguments(word)?;
                    if self.text.eat(b'=') { self.text.number().map(drop) } else { Ok(()) }
                }
            };
        }
        let (key, span) = self.string_attribute()?;
        let value = span.map_or("", |span| span.of(self.text.source));
        let flushes = || flushes(value.split(',').next().unwrap_or_default(), key.position());
        match key.of(self.text.source) {
            "amdgpu-flat-work-group-size" => match value.split_once(',').map(|(_, most)| most.trim().parse()) {
                Some(Ok(most @ 1..=1024)) => found.max_group_size = Some(most),
                _ => fail!(key.position(), "expected the least and the most work-items of a group, within \"1,1024\""),
            },
            "uniform-work-group-size" => found.whole_groups = Some(value != "false"),
            "denormal-fp-math" => found.flush_denormals = Some(flushes()?),
            "denormal-fp-math-f32" => found.flush_f32_denormals = Some(flushes()?),
            "target-cpu" => found.processor = span.filter(|_| !matches!(value, "" | "generic" | "generic-hsa")),
            "target-features" if value.contains("+wavefrontsize64") => found.wave_size = Some(64),
            "target-features" if value.contains("+wavefrontsize32") => found.wave_size = Some(32),
            _ => {}
        }
        Ok(())
    }

    /// `denormal_fpenv(ieee, float: preservesign|preservesign)`, which replaces the two strings after LLVM 22.
    fn denormal_environment(&mut self, found: &mut KernelAttributes) -> Result<()> {
        self.text.word();
        self.text.expect(b'(')?;
        self.list(b')', |Parser { text, .. }| {
            let is_f32 = text.eat_word("float") && text.eat(b':');
            let position = text.position();
            let mode = if is_f32 { &mut found.flush_f32_denormals } else { &mut found.flush_denormals };
            *mode = Some(flushes(text.word(), position)?);
            if text.eat(b'|') {
                flushes(text.word(), position)?;
            }
            Ok(())
        })
    }

    pub fn apply_attribute_groups(&mut self) -> Result<()> {
        self.groups.defined.sort_by_key(|group| group.0);
        for index in 0..self.groups.uses.len() {
            let (kernel, number, position) = self.groups.uses[index];
            self.groups.kernels[kernel].1 = self.groups.kernels[kernel].1.or(self.group(number, position)?);
        }
        let mut shared = KernelAttributes::default();
        let name = |attributes: KernelAttributes| attributes.processor.map(|span| span.of(self.text.source));
        for &(func, found) in &self.groups.kernels {
            let function = &mut self.module.functions[func];
            shared = shared.or(found);
            if name(found.or(shared)) != name(shared) || found.or(shared).wave_size != shared.wave_size {
                fail!(function.position, "this kernel is for another processor or wave size than an earlier one");
            }
            let Some(kernel) = &mut function.kernel else { continue };
            kernel.max_group_size = found.max_group_size.unwrap_or(kernel.max_group_size);
            kernel.whole_groups = found.whole_groups.unwrap_or(false);
            kernel.flush_f16_f64_denormals = found.flush_denormals.unwrap_or(false);
            kernel.flush_f32_denormals = found.flush_f32_denormals.or(found.flush_denormals).unwrap_or(false);
        }
        self.module.processor = name(shared).map(str::to_owned).or(self.module.processor.take());
        self.module.wave_size = shared.wave_size;
        Ok(())
    }
}

/// The length of the attributes at the start of some text that say nothing of use and that another follows: single words,
/// and the names of inputs that a kernel does not need.
fn idle_attributes(text: &[u8]) -> usize {
    let mut rest = text;
    loop {
        let end = match rest.strip_prefix(b"\"amdgpu-no-") {
            Some(name) => scan::find(name, |word| scan::equal(word, b'"')).map(|length| &name[length + 1..]),
            None if rest.starts_with(b"denormal") => None,
            None => scan::find(rest, scan::non_letters).map(|length| &rest[length..]),
        };
        match end {
            Some([b' ', next @ ..]) if matches!(next, [b'"' | b'a'..=b'z', ..]) => rest = next,
            _ => return text.len() - rest.len(),
        }
    }
}

/// Whether a denormal mode flushes results.
fn flushes(mode: &str, position: Position) -> Result<bool> {
    match mode {
        "preserve-sign" | "preservesign" => Ok(true),
        // These allow flushing but do not ask for it, or flush in a way that the hardware cannot.
        "ieee" | "dynamic" | "positive-zero" | "positivezero" | "" => Ok(false),
        _ => fail!(position, "`{mode:.40}` is not a denormal mode"),
    }
}
