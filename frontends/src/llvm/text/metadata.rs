//! Metadata. The scan only locates nodes; those that an attachment of a known kind names are parsed on first use.

use wavelift_ir::{Position, Type};

use super::{Parser, scan};
use crate::llvm::records::{Attachment, Item, Kind, Metadata, Run};
use crate::llvm::{Result, fail};

/// `!0 = !{...}` on a line of its own: its number, and the text from its node on and from the next line on.
fn tuple_line(text: &[u8]) -> Option<(u64, &[u8], &[u8])> {
    let text = text.strip_prefix(b"!")?;
    let (number, length) = match scan::digits(text)? {
        (number, length @ ..4) => (number.into(), length),
        _ => Some(scan::many_digits(text)).filter(|&(_, length)| length < 20)?,
    };
    let node = text[length..].strip_prefix(b" = ")?;
    let node = node.strip_prefix(b"distinct ").unwrap_or(node);
    let inside = node.strip_prefix(b"!{")?;
    let end = scan::find(inside, |word| {
        scan::below(word, b' ') | scan::above(word, b'z') | scan::equal(word, b';') | scan::equal(word, b'/')
    })?;
    Some((number, node, inside[end..].strip_prefix(b"}\n")?))
}

impl Parser<'_> {
    /// `!name = !{ ... }` or `!0 = distinct !DIFile(...)`.
    pub fn locate_metadata(&mut self) -> Result<()> {
        let (all, mut rest) = (self.text.rest().len(), self.text.rest());
        while let Some((number, node, after)) = tuple_line(rest) {
            self.tables.nodes.0.push((number, self.text.ahead(all - node.len()), None));
            rest = after;
        }
        if rest.len() < all {
            self.text.advance(all - rest.len());
            return Ok(());
        }
        self.text.sigil(b'!')?;
        let (number, name) = (self.text.peek_digits(), self.text.name()?);
        self.text.expect(b'=')?;
        self.text.eat_word("distinct");
        match number {
            Some((number, _)) => self.tables.nodes.0.push((number, self.text.position(), None)),
            None => self.tables.named_metadata.push((name, self.text.position())),
        }
        self.skip_node().map(drop)
    }

    pub fn named_metadata(&mut self) -> Result<()> {
        let first = self.out.attachments.len();
        for index in 0..self.tables.named_metadata.len() {
            let (name, node) = self.tables.named_metadata[index];
            if let Some(kind) = Kind::of_module(name.of(self.text.source), name.position())? {
                self.text.seek(node);
                self.attach(Some(kind))?;
            }
        }
        self.out.named_metadata = Run::new(first, self.out.attachments.len());
        Ok(())
    }

    /// `!kind !0`, on a function or a variable.
    pub fn symbol_attachment(&mut self) -> Result<()> {
        let position = self.text.position();
        self.text.sigil(b'!')?;
        let kind = Kind::of_symbol(self.text.word(), position)?;
        self.attach(kind)
    }

    /// `, !kind !0`, as often as it comes.
    pub fn instruction_attachments(&mut self) -> Result<Run> {
        let first = self.out.attachments.len();
        while self.text.eat(b',') {
            self.text.sigil(b'!')?;
            let kind = Kind::of_instruction(self.text.word());
            self.attach(kind)?;
        }
        Ok(Run::new(first, self.out.attachments.len()))
    }

    /// `metadata !0`, whose node holds the name of a register.
    pub fn register_name(&mut self) -> Result<Run> {
        self.text.expect_word("metadata")?;
        let (position, number) = (self.text.position(), self.skip_node()?);
        match self.items(number, position, false)?.of(&self.out.items) {
            &[Item { value: Metadata::String(name), .. }] => Ok(name),
            _ => fail!(position, "this metadata must hold the name of a register"),
        }
    }

    /// Takes a node, and records it if its kind matters.
    #[inline(always)]
    fn attach(&mut self, kind: Option<Kind>) -> Result<()> {
        let (position, number) = (self.text.position(), self.skip_node()?);
        let Some(kind) = kind else { return Ok(()) };
        let items = match kind {
            Kind::Hint(_) => Run::default(),
            // A tag that cannot be read only makes no promise.
            Kind::Tbaa => self.items(number, position, false).unwrap_or_default(),
            _ => self.items(number, position, kind.is_list())?,
        };
        self.out.attachments.push(Attachment { kind, items, position });
        Ok(())
    }

    /// Steps over `!0`, `!{...}` or `!DIFile(...)`, and returns its number if it has one.
    #[inline(always)]
    fn skip_node(&mut self) -> Result<Option<u64>> {
        self.text.sigil(b'!')?;
        if self.text.peek().is_ascii_digit() {
            self.text.number().map(Some)
        } else {
            self.skip_literal().map(|()| None)
        }
    }

    fn skip_literal(&mut self) -> Result<()> {
        if self.text.peek() != b'{' {
            self.text.word();
        }
        self.text.skip_braces()
    }

    /// The items of the node that has a number, or else is written where it is `used`.
    fn items(&mut self, number: Option<u64>, used: Position, is_list: bool) -> Result<Run> {
        let Some(number) = number else { return self.detour(used, |parser| parser.tuple(is_list)) };
        let Some(index) = self.tables.nodes.find(number) else {
            fail!(used, "the metadata `!{number}` is never defined");
        };
        match self.tables.nodes.0[index] {
            (_, _, Some((items, has_children))) if has_children || !is_list => Ok(items),
            (_, position, _) => {
                let items = self.detour(position, |parser| parser.tuple(is_list));
                self.tables.nodes.0[index].2 = Some((*items.as_ref().unwrap_or(&Run::default()), is_list));
                items
            }
        }
    }

    fn tuple(&mut self, is_list: bool) -> Result<Run> {
        let first = self.out.items.len();
        self.text.sigil(b'!')?;
        self.text.expect(b'{')?;
        self.list(b'}', |parser| parser.item().map(|item| parser.out.items.push(item)))?;
        let end = self.out.items.len();
        for index in (first..end).filter(|_| is_list) {
            if let Item { value: Metadata::Node { number, .. }, position } = self.out.items[index] {
                let items = self.items(number.map(u64::from), position, false)?;
                self.out.items[index].value = Metadata::Node { number, items };
            }
        }
        Ok(Run::new(first, end))
    }

    fn item(&mut self) -> Result<Item> {
        let mut position = self.text.position();
        let value = match self.text.rest() {
            [b'!', b'"', ..] => {
                self.text.skip(1);
                let span = self.text.string()?;
                position = span.position();
                self.add_string(span).map_or(Metadata::Other, Metadata::String)
            }
            [b'!', ..] => match self.skip_node()?.map(u32::try_from).transpose() {
                Ok(number) => Metadata::Node { number, items: Run::default() },
                Err(_) => Metadata::Other,
            },
            [b'<', ..] => self.type_item(position),
            _ => match self.text.word() {
                "i32" | "i64" if self.text.peek().is_ascii_digit() => {
                    self.text.number().map_or(Metadata::Other, Metadata::Int)
                }
                _ if matches!(self.text.peek_word(), "poison" | "undef") => self.type_item(position),
                "i1" => Metadata::Int(matches!(self.text.word(), "true" | "1").into()),
                "float" => Metadata::Float(f32::from_bits(self.float_literal(Type::F32)? as u32)),
                _ => Metadata::Other,
            },
        };
        if !matches!(self.text.peek(), b',' | b'}') {
            self.text.skip_list_item()?;
        }
        Ok(Item { value, position })
    }

    /// The type of the item at `position`, where the cursor is left.
    fn type_item(&mut self, position: Position) -> Metadata {
        self.text.seek(position);
        let ty = self.ty();
        self.text.seek(position);
        ty.map_or(Metadata::Other, Metadata::Type)
    }
}
