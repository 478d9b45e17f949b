//! Linkage, calling conventions, and the attributes of parameters and functions.

use wavelift_ir::link::Binding;

use super::Parser;
use super::cursor::Span;
use crate::llvm::attributes::{Attributes, ParamAttributes, is_keyword};
use crate::llvm::{Result, fail, harmless, unsupported};

pub struct Linkage {
    /// None if other modules cannot see the symbol.
    pub binding: Option<Binding>,
    /// A variable is only declared.
    pub is_external: bool,
    /// Every definition of the symbol is the same.
    pub is_odr: bool,
}

impl Parser<'_> {
    pub fn linkage(&mut self) -> Linkage {
        let mut linkage = Linkage { binding: Some(Binding::Strong), is_external: false, is_odr: false };
        loop {
            let word = self.text.peek_word();
            match word {
                "private" | "internal" => linkage.binding = None,
                "external" | "extern_weak" => linkage.is_external = true,
                "available_externally" => linkage.binding = Some(Binding::Fallback),
                "linkonce" | "weak" | "common" => linkage.binding = Some(Binding::Weak),
                "linkonce_odr" | "weak_odr" => (linkage.binding, linkage.is_odr) = (Some(Binding::Weak), true),
                "appending" | "dso_local" | "dso_preemptable" | "default" | "hidden" | "protected" => {}
                "unnamed_addr" | "local_unnamed_addr" => {}
                _ => return linkage,
            }
            self.text.advance(word.len());
        }
    }

    /// The same for the symbol that is being defined, which keeps its binding even if the rest cannot be read.
    pub fn own_linkage(&mut self) -> Linkage {
        let linkage = self.linkage();
        self.out.symbols[self.failures.current as usize].binding = linkage.binding;
        linkage
    }

    /// Reads the calling convention, if there is one; returns whether it is a kernel's.
    #[inline(always)]
    pub fn calling_convention(&mut self) -> Result<bool> {
        match self.text.window() {
            Some([b'a' | b'c' | b's', _] | [b'f', b'a']) => self.named_convention(),
            _ => Ok(false),
        }
    }

    fn named_convention(&mut self) -> Result<bool> {
        let word = self.text.peek_word();
        let is_kernel = match word {
            "amdgpu_kernel" | "spir_kernel" => true,
            "ccc" | "fastcc" | "coldcc" | "spir_func" | "amdgpu_gfx" => false,
            _ if word.starts_with("amdgpu_") || word.starts_with("cc") => {
                unsupported!(
                    self.text.position(),
                    "the calling convention `{word}` is not supported; use `amdgpu_kernel`"
                )
            }
            _ => return Ok(false),
        };
        self.text.advance(word.len());
        Ok(is_kernel)
    }

    /// The attributes of a parameter, an argument or a result.
    #[inline(always)]
    pub fn param_attributes(&mut self) -> Result<ParamAttributes> {
        self.text.eat_word("noundef");
        if self.may_be_at_attribute() { self.some_param_attributes() } else { Ok(ParamAttributes::default()) }
    }

    /// No attribute of a parameter starts as the common types and values do.
    #[inline(always)]
    fn may_be_at_attribute(&self) -> bool {
        match self.text.window() {
            Some([b'i', b'0'..=b'9'] | [b'f' | b'v', _] | [b'p', b't' | b'o']) => false,
            next => matches!(next, Some([b'a'..=b'z' | b'"', _])),
        }
    }

    fn some_param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut found = ParamAttributes::default();
        while self.may_be_at_attribute() {
            if self.text.eat_word("noundef") {
                continue;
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
                    let (key, _) = self.string_attribute()?;
                    let name = key.of(self.text.source);
                    if !harmless::is_string_attribute(name) {
                        unsupported!(key.position(), "the attribute `{name:.60}` is not supported");
                    }
                    continue;
                }
                "noalias" => found.no_alias = true,
                "readonly" | "readnone" => found.read_only = true,
                _ if harmless::is_parameter_attribute(word) => {}
                "nest" | "inalloca" | "preallocated" | "swiftself" | "swiftasync" | "swifterror" => {
                    unsupported!(self.text.position(), "the attribute `{word}` is not supported")
                }
                _ => break,
            }
            self.text.skip_word_with_arguments(word)?;
        }
        Ok(found)
    }

    /// `"key"` or `"key"="value"`.
    #[inline(always)]
    fn string_attribute(&mut self) -> Result<(Span, Option<Span>)> {
        let key = self.text.string()?;
        Ok((key, if self.text.eat(b'=') { Some(self.text.string()?) } else { None }))
    }

    /// The attributes after the parentheses of a definition, or of a call. A call's groups are not read.
    pub fn function_attributes(&mut self, mut definition: Option<&mut Attributes>) -> Result<()> {
        loop {
            let is_attribute = match self.text.rest() {
                [b'#', b'0'..=b'9', ..] => true,
                [b'"', ..] => !self.at_label(),
                [b'a'..=b'z', ..] => is_keyword(self.text.peek_word()),
                _ => false,
            };
            match (is_attribute, &mut definition) {
                (false, _) => return Ok(()),
                (_, Some(found)) if self.text.peek() == b'#' => **found = found.or(self.group()?),
                (_, Some(found)) => self.attribute(found)?,
                (_, None) if self.text.sigil_if(b'#') => drop(self.text.number()?),
                (_, None) => self.attribute(&mut Attributes::default())?,
            }
        }
    }

    /// `#0 = { ... }`
    pub fn locate_group(&mut self) -> Result<()> {
        self.text.sigil(b'#')?;
        let number = self.text.number()?;
        self.text.expect(b'=')?;
        self.tables.groups.0.push((number, self.text.position(), None));
        self.text.skip_braces()
    }

    /// `#0`. A group is parsed on its first use.
    fn group(&mut self) -> Result<Attributes> {
        let used = self.text.position();
        self.text.sigil(b'#')?;
        let number = self.text.number()?;
        let Some(index) = self.tables.groups.find(number) else {
            fail!(used, "the attribute group `#{number}` is never defined");
        };
        if let (_, _, Some(found)) = self.tables.groups.0[index] {
            return Ok(found);
        }
        let mut found = Attributes::default();
        self.detour(self.tables.groups.0[index].1, |parser| {
            parser.text.expect(b'{')?;
            while !parser.text.eat(b'}') {
                parser.attribute(&mut found)?;
            }
            Ok(())
        })?;
        self.tables.groups.0[index].2 = Some(found);
        Ok(found)
    }

    fn attribute(&mut self, found: &mut Attributes) -> Result<()> {
        if self.text.peek() == b'"' {
            let (key, value) = self.string_attribute()?;
            let positions = [key.position(), value.unwrap_or(key).position()];
            let value = value.map_or("", |value| value.of(self.text.source));
            return found.add_string(key.of(self.text.source), value, positions, self.out);
        }
        let (position, word) = (self.text.position(), self.text.peek_word());
        match word {
            "" => return Err(self.text.expected("an attribute")),
            "denormal_fpenv" => return self.denormal_environment(found),
            _ => found.add_keyword(word, position)?,
        }
        self.text.skip_word_with_arguments(word)?;
        if self.text.eat(b'=') { self.text.number().map(drop) } else { Ok(()) }
    }

    /// `denormal_fpenv(ieee, float: preservesign|preservesign)`, which replaces two string attributes after LLVM 22.
    fn denormal_environment(&mut self, found: &mut Attributes) -> Result<()> {
        let position = self.text.name()?.position();
        self.text.expect(b'(')?;
        self.list(b')', |Parser { text, .. }| {
            let is_f32 = text.eat_word("float") && text.eat(b':');
            let modes = [text.word(), if text.eat(b'|') { text.word() } else { "" }];
            found.set_denormals(is_f32, modes, ("denormal_fpenv", position))
        })
    }
}
