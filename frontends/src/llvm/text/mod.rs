//! The syntax of LLVM IR text: it turns text into [`Records`], and gives no instruction a meaning.
//!
//! A first scan only locates what stands at the top level. Each function, variable, type, attribute group and metadata
//! node is then parsed when something refers to it, starting from the roots. There are no tokens: the parser matches
//! bytes at a [`Cursor`].

mod attributes;
mod constant;
mod cursor;
mod function;
mod instruction;
mod keywords;
mod lines;
mod metadata;
mod names;
mod scan;
mod spaced;
mod top_level;
mod types;

use wavelift_ir::Position;

use self::cursor::{Cursor, Span, unescape};
pub use self::lines::map_lines;
use self::names::{Locals, NameTable};
use super::attributes::Attributes;
use super::failures::Failures;
use super::records::{Records, Run};
use super::{MAX_INPUT, Result, Roots, check_depth, error};

/// Where things are written, and what has been parsed of them.
#[derive(Default)]
pub struct Tables {
    locals: Locals,
    symbols: NameTable<top_level::Entry>,
    /// The symbols that have been reached, each with where its definition starts.
    worklist: Vec<(u32, Position)>,
    types: NameTable<types::Named>,
    groups: Numbered<Attributes>,
    /// The items of each node, and whether those of its children are there too.
    nodes: Numbered<(Run, bool)>,
    named_metadata: Vec<(Span, Position)>,
}

/// Replaces the contents of `out` with what the roots of a text can reach.
pub fn parse(text: &str, roots: Roots, tables: &mut Tables, out: &mut Records, failures: &mut Failures) -> Result<()> {
    if text.len() > MAX_INPUT {
        super::over_limit!(Position(0), "the text is longer than the limit of {MAX_INPUT} bytes");
    }
    out.clear();
    tables.locals.clear();
    tables.symbols.clear();
    tables.worklist.clear();
    tables.types.clear();
    tables.groups.0.clear();
    tables.nodes.0.clear();
    tables.named_metadata.clear();
    Parser { text: Cursor::new(text), tables, out, failures, depth: 0 }.module(roots)
}

/// Definitions that are known by number: each one's number, its position and, once it has been parsed, its contents.
struct Numbered<T>(Vec<(u64, Position, Option<T>)>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered(Vec::new())
    }
}

impl<T> Numbered<T> {
    fn sort(&mut self) {
        if !self.0.is_sorted_by_key(|entry| entry.0) {
            tiny_sort::stable::sort_by_key(&mut self.0, |entry| entry.0);
        }
    }

    /// The index of a number, once they are sorted. LLVM leaves no gaps, so it is mostly the number itself.
    fn find(&self, number: u64) -> Option<usize> {
        match self.0.get(number as usize) {
            Some(entry) if entry.0 == number => Some(number as usize),
            _ => self.0.binary_search_by_key(&number, |entry| entry.0).ok(),
        }
    }
}

/// Each file of this module adds the methods for its part of the grammar.
struct Parser<'a> {
    text: Cursor<'a>,
    tables: &'a mut Tables,
    out: &'a mut Records,
    failures: &'a mut Failures,
    /// How many types, constants or nodes enclose the cursor.
    depth: u32,
}

impl Parser<'_> {
    /// Parses something that may hold more of its kind.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1, self.text.position())?;
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Parses something that stands elsewhere in the text, and comes back.
    fn detour<T>(&mut self, position: Position, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let resume = self.text.position();
        self.text.seek(position);
        let result = self.nested(parse);
        self.text.seek(resume);
        result
    }

    /// Parses items with commas between them, and the bracket that closes them.
    #[inline(always)]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.text.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.text.eat(b',') {
                return self.text.expect(close);
            }
        }
    }

    /// Records the text that a name or string stands for.
    fn add_string(&mut self, span: Span) -> Result<Run> {
        let string = span.of(self.text.source);
        if scan::find(string.as_bytes(), |word| scan::equal(word, b'\\')).is_none() {
            return Ok(self.out.add_string(string));
        }
        let string = String::from_utf8(unescape(string).collect());
        Ok(self.out.add_string(&string.map_err(|_| error(span.position(), "this text is not UTF-8"))?))
    }
}
