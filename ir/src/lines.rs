//! What positions mean in the user's source: files, lines and the calls that code was inlined at.

use std::sync::Arc;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use smol_str::SmolStr;

use crate::Position;

/// A file of source code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFile {
    /// As the front end gave it.
    pub path: String,
    /// Its contents, if the front end gave them too.
    pub text: Option<Arc<str>>,
}

/// A [`SourceFile`] by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// A [`LocData`] by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

/// A location in source code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LocData {
    /// Its file.
    pub file: FileId,
    /// From 1. Zero is for code that an optimiser made from several lines.
    pub line: u32,
    /// In bytes, from 1. Zero is for the whole line.
    pub column: u32,
    /// The function that it is in. May be empty.
    pub function: SmolStr,
    /// The call that this copy of the function stands for. It has a lower number.
    pub inlined_at: Option<Loc>,
}

/// The positions from `start` to that of the next span.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: u32,
    loc: PackedOption<Loc>,
    /// The positions are offsets in the file's own text, so the column grows with them.
    is_text: bool,
}

/// Gives the positions of a module their locations.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// The files that the locations name.
    pub files: PrimaryMap<FileId, SourceFile>,
    /// The locations.
    pub locations: PrimaryMap<Loc, LocData>,
    spans: Vec<Span>,
}

impl SourceMap {
    /// Whether no position has a location.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Gives a location, or none, to the positions from `start` on. No earlier call may have had a later start.
    pub fn mark(&mut self, start: Position, loc: Option<Loc>) {
        self.spans.push(Span { start: start.0, loc: loc.into(), is_text: false });
    }

    /// Adds a file whose bytes are the next positions, and returns that of the first.
    pub fn add_text(&mut self, path: &str, text: &str) -> Position {
        let base = self.spans.last().map_or(0, |span| span.start);
        let offset = |at: usize| base.saturating_add(at.try_into().unwrap_or(u32::MAX));
        let file = self.files.push(SourceFile { path: path.into(), text: Some(text.into()) });
        let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).filter(|&at| !text[at..].starts_with("\r\n"));
        for (start, line) in [0].into_iter().chain(ends.map(|at| at + 1)).zip(1..) {
            let data = LocData { file, line, column: 1, function: SmolStr::default(), inlined_at: None };
            self.spans.push(Span { start: offset(start), loc: self.locations.push(data).into(), is_text: true });
        }
        self.mark(Position(offset(text.len() + 1)), None);
        Position(base)
    }

    /// The location of a position.
    pub fn locate(&self, position: Position) -> Option<LocData> {
        let span = self.spans[..self.spans.partition_point(|span| span.start <= position.0)].last()?;
        let mut data = self.locations[span.loc.expand().filter(|_| position != Position::UNKNOWN)?].clone();
        if span.is_text {
            data.column += position.0 - span.start;
        }
        Some(data)
    }
}
