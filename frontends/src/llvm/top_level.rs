//! What stands outside functions, and the checks that need the whole module.

use super::names::Symbol;
use super::{Parser, Result, fail};

impl Parser<'_> {
    pub fn module(&mut self) -> Result<()> {
        while !self.text.rest().is_empty() {
            match self.text.peek() {
                b'!' => self.metadata_definition()?,
                b'@' => self.variable()?,
                b'%' => self.type_definition()?,
                b'$' => self.comdat()?,
                _ if self.text.eat_word("declare") => self.declaration()?,
                _ if self.text.eat_word("attributes") => self.attribute_group()?,
                _ if self.text.eat_word("define") => self.definition()?,
                _ if self.text.eat_word("target") => self.target()?,
                _ if self.text.eat_word("source_filename") => {
                    self.text.expect(b'=')?;
                    self.text.string()?;
                }
                _ if self.text.at_word("module") => fail!(self.text.position(), "`module asm` is not supported"),
                _ if self.text.rest().starts_with(b"BC") => {
                    fail!(self.text.position(), "this is LLVM bitcode; make text of it with `llvm-dis`")
                }
                _ => return Err(self.text.expected("a function, variable, type, attribute group or metadata")),
            }
        }
        self.check_symbols_defined()?;
        self.apply_attribute_groups()?;
        self.apply_metadata()
    }

    /// `$name = comdat any`, which matters only to a linker.
    fn comdat(&mut self) -> Result<()> {
        self.text.sigil(b'$')?;
        self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_word("comdat")?;
        self.text.name().map(drop)
    }

    fn target(&mut self) -> Result<()> {
        let is_layout = self.text.eat_word("datalayout");
        if !is_layout {
            self.text.expect_word("triple")?;
        }
        self.text.expect(b'=')?;
        let span = self.text.string()?;
        let string = span.of(self.text.source);
        if is_layout {
            self.types.aligns_wide_to_16 = string.contains("i128:128");
            return Ok(());
        }
        let mut fields = string.split('-');
        let (architecture, system) = (fields.next().unwrap_or_default(), fields.nth(1).unwrap_or_default());
        let version = architecture.strip_prefix("amdgpu");
        if !(matches!(architecture, "amdgcn" | "") || version.is_some()) || !matches!(system, "amdhsa" | "unknown" | "")
        {
            fail!(span.position(), "this module is for `{string:.60}`, not for `amdgcn-amd-amdhsa`");
        }
        // `amdgpu11.00` is gfx1100.
        if let Some((major, minor)) = version.and_then(|version| version.split_once('.')) {
            self.module.processor = Some(format!("gfx{major}{minor}"));
        }
        Ok(())
    }

    fn check_symbols_defined(&self) -> Result<()> {
        let is_undefined = |symbol| {
            matches!(symbol, Symbol::Function { defined: false, .. } | Symbol::Variable { defined: false, .. })
        };
        let undefined = self.symbols.iter().filter(|&(_, symbol)| is_undefined(symbol));
        match undefined.min_by_key(|(name, _)| name.position().0) {
            Some((name, _)) => Err(self.undefined_symbol(name)),
            None => Ok(()),
        }
    }
}
