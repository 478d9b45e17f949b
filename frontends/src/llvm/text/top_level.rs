//! The scan of the top level, the worklist of symbols, and the definitions of variables and aliases.

use wavelift_ir::Position;

use super::Parser;
use super::cursor::{Span, unescape};
use crate::llvm::records::{Definition, Symbol, Use, Variable, role_of_list};
use crate::llvm::types::Ty;
use crate::llvm::{Result, Roots, fail, harmless, unsupported};

/// What is known of a name that starts with `@`.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    definition: Option<Position>,
    /// Its index among the records, once it has been reached.
    symbol: Option<u32>,
}

impl Parser<'_> {
    pub fn module(&mut self, roots: Roots) -> Result<()> {
        while !self.text.rest().is_empty() {
            self.locate(roots)?;
        }
        self.tables.groups.sort();
        self.tables.nodes.sort();
        self.named_metadata()?;
        let mut done = 0;
        while let Some(&(symbol, start)) = self.tables.worklist.get(done) {
            self.text.seek(start);
            self.failures.current = symbol;
            let parsed = if self.text.peek() == b'@' { self.data() } else { self.function() };
            if let Some((position, definition)) = self.failures.note(symbol, parsed)? {
                let symbol = &mut self.out.symbols[symbol as usize];
                (symbol.position, symbol.definition) = (position, Some(definition));
            } else {
                self.tables.locals.clear();
            }
            done += 1;
        }
        Ok(())
    }

    /// Notes where the next item is, and steps over it.
    fn locate(&mut self, roots: Roots) -> Result<()> {
        let position = self.text.position();
        match self.text.peek() {
            b'!' => self.locate_metadata(),
            b'@' => self.locate_data(roots),
            b'%' => self.locate_type(),
            // Comdats and summaries matter only to a linker.
            b'$' | b'^' => {
                self.text.skip(1);
                self.skip_item()
            }
            _ if self.text.eat_word("declare") => self.skip_declaration(),
            _ if self.text.eat_word("attributes") => self.locate_group(),
            _ if self.text.eat_word("define") => self.locate_function(roots),
            _ if self.text.eat_word("target") => self.target(),
            _ if self.text.eat_word("source_filename") => self.skip_item(),
            _ if self.text.eat_word("uselistorder") || self.text.eat_word("uselistorder_bb") => self.skip_item(),
            _ if self.text.at_word("module") => unsupported!(position, "`module asm` is not supported"),
            _ => Err(self.text.expected("a function, variable, type, attribute group or metadata")),
        }
    }

    /// Steps to the start of the next item.
    pub fn skip_item(&mut self) -> Result<()> {
        loop {
            let mut after = self.text;
            let is_next = match self.text.peek() {
                b'@' | b'%' | b'!' | b'$' | b'^' => {
                    after.skip(1);
                    after.peek() != b'{' && after.name().is_ok() && after.peek() == b'='
                }
                _ => match after.word() {
                    "define" | "declare" | "attributes" | "source_filename" => true,
                    "module" => after.peek() != b':',
                    "target" => after.peek() != b'(',
                    _ => self.text.rest().is_empty(),
                },
            };
            if is_next {
                return Ok(());
            } else if after.position() == self.text.position() {
                self.text.skip_token()?;
            } else {
                self.text = after;
            }
        }
    }

    /// Calls spell out their types, so a declaration says nothing new.
    fn skip_declaration(&mut self) -> Result<()> {
        // LLVM writes each on a line of its own, which ends with an attribute group.
        let rest = self.text.rest();
        if let Some(end) = memchr::memchr3(b'\n', b'{', b'=', rest)
            && let [.., b')', b' ', b'#', b'0'..=b'9', b'\n'] = rest[..=end]
            && rest.get(end + 1) == Some(&b'\n')
        {
            self.text.advance(end);
            return Ok(());
        }
        self.skip_item()
    }

    fn target(&mut self) -> Result<()> {
        let is_layout = self.text.eat_word("datalayout");
        if !is_layout {
            self.text.expect_word("triple")?;
        }
        self.text.expect(b'=')?;
        let span = self.text.string()?;
        if is_layout {
            self.out.types.set_data_layout(span.of(self.text.source));
            return Ok(());
        }
        self.out.set_triple(span.of(self.text.source), span.position())
    }

    fn locate_function(&mut self, roots: Roots) -> Result<()> {
        let (start, mut is_entry) = (self.text.position(), false);
        while !self.text.sigil_if(b'@') {
            match self.text.word() {
                "amdgpu_kernel" | "spir_kernel" => is_entry = true,
                // A shader is an entry point too, so it is refused rather than dropped.
                word if word.starts_with("amdgpu_") => is_entry |= !word.starts_with("amdgpu_gfx"),
                "" if !self.text.rest().is_empty() => self.text.skip_token()?,
                "" | "define" | "declare" => return Err(self.text.expected("the name of a function")),
                _ => {}
            }
        }
        let name = self.text.name()?;
        if let (Roots::Named(names), true) = (roots, is_entry) {
            let unescaped: Vec<u8> = unescape(name.of(self.text.source)).collect();
            is_entry = str::from_utf8(&unescaped).is_ok_and(|name| names.contains(name));
        }
        self.define_symbol(name, start, is_entry || roots == Roots::All)?;
        if is_entry {
            let kernel = self.reach(name)?;
            self.failures.kernels.push(kernel);
        }
        if !self.text.skip_to_brace() {
            self.text.skip_brackets()?;
        }
        // The body is in the first braces that are no metadata.
        while self.text.peek() != b'{' {
            if self.text.rest().is_empty() {
                return Err(self.text.expected("the body of a function"));
            }
            self.text.sigil_if(b'!');
            self.text.skip_token()?;
        }
        self.text.skip_body()
    }

    fn locate_data(&mut self, roots: Roots) -> Result<()> {
        let start = self.text.position();
        let name = self.symbol_name()?;
        self.text.expect(b'=')?;
        let linkage = self.linkage();
        if let Some(special) = name.of(self.text.source).strip_prefix("llvm.")
            && role_of_list(name.of(self.text.source)).is_none()
        {
            if !harmless::is_special_variable(special) {
                unsupported!(start, "`@llvm.{special:.60}` is not supported");
            }
            return self.skip_item();
        }
        let is_alias = self.text.at_word("alias");
        let is_in_lds = self.address_space()? == 3;
        // The host can look up a variable that no kernel uses.
        let is_exported = linkage.binding.is_some() && !(is_in_lds || is_alias || linkage.is_external);
        let is_list = role_of_list(name.of(self.text.source)).is_some();
        self.define_symbol(name, start, roots == Roots::All && !linkage.is_external)?;
        if is_exported && (is_list || !matches!(roots, Roots::Named(_))) {
            let symbol = self.reach(name)?;
            self.failures.exported.push(symbol);
        }
        self.skip_item()
    }

    fn define_symbol(&mut self, name: Span, start: Position, is_root: bool) -> Result<()> {
        let entry = self.tables.symbols.entry(self.text.source, name, Entry::default());
        if entry.definition.replace(start).is_some() {
            fail!(name.position(), "`@{}` clashes with an earlier definition", name.of(self.text.source));
        }
        if is_root { self.reach(name).map(drop) } else { Ok(()) }
    }

    pub fn symbol_name(&mut self) -> Result<Span> {
        self.text.sigil(b'@')?;
        self.text.name()
    }

    /// The symbol of a name. The first use puts its definition on the worklist.
    pub fn reach(&mut self, name: Span) -> Result<u32> {
        let known = self.tables.symbols.get(self.text.source, name).and_then(|entry| entry.symbol);
        let symbol = known.map_or_else(|| self.add_symbol(name), Ok)?;
        self.failures.add_use(symbol);
        Ok(symbol)
    }

    #[inline(never)]
    fn add_symbol(&mut self, name: Span) -> Result<u32> {
        let (symbol, spelled) = (self.out.symbols.len() as u32, self.add_string(name)?);
        let entry = self.tables.symbols.entry(self.text.source, name, Entry::default());
        entry.symbol = Some(symbol);
        self.tables.worklist.extend(entry.definition.map(|start| (symbol, start)));
        self.out.symbols.push(Symbol { name: spelled, position: name.position(), binding: None, definition: None });
        Ok(symbol)
    }

    /// `@name = ...`
    fn data(&mut self) -> Result<(Position, Definition)> {
        let position = self.text.position();
        self.symbol_name()?;
        self.text.expect(b'=')?;
        let linkage = self.own_linkage();
        if self.text.eat_word("alias") {
            return Ok((position, Definition::Alias(self.nested(Self::aliasee)?)));
        } else if matches!(self.text.peek_word(), "thread_local" | "ifunc") {
            unsupported!(self.text.position(), "`{}` is not supported", self.text.peek_word());
        }
        let pointer = self.pointer_ty()?;
        let is_set_by_host = self.text.eat_word("externally_initialized");
        let is_read_only = self.text.eat_word("constant");
        if !is_read_only {
            self.text.expect_word("global")?;
        }
        let ty = self.ty()?;
        let initializer = if linkage.is_external { None } else { Some(self.constant(ty)?) };
        let mut align = None;
        while self.text.eat(b',') {
            if !self.placement(&mut align)? {
                self.symbol_attachment()?;
            }
        }
        let is_constant = is_read_only && !is_set_by_host && (linkage.binding.is_none() || linkage.is_odr);
        let variable = Variable { ty, pointer, is_constant, align, initializer };
        Ok((position, Definition::Variable(variable)))
    }

    /// Takes a word that says where a symbol is put, with its argument, if there is one.
    pub fn placement(&mut self, align: &mut Option<u32>) -> Result<bool> {
        match self.text.peek_word() {
            "align" => {
                self.text.word();
                *align = Some(self.text.alignment()?);
            }
            "section" | "partition" | "code_model" => {
                self.text.word();
                self.text.string()?;
            }
            word @ ("comdat" | "no_sanitize_address") => self.text.skip_word_with_arguments(word)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn aliasee(&mut self) -> Result<Use> {
        while !self.text.eat(b',') && !self.text.rest().is_empty() {
            self.text.skip_token()?;
        }
        let is_untyped = matches!(self.text.peek_word(), "getelementptr" | "bitcast" | "addrspacecast");
        let ty = if is_untyped { Ty::VOID } else { self.ty()? };
        self.constant(ty)
    }
}
