//! Why a compilation failed.

use std::fmt;

use wavelift_ir::{ErrorKind, Position, SourceMap};

use wavelift_mc::object::{ObjectError, SourceLine};
use wavelift_mc::target::TargetError;
use wavelift_regalloc::AllocError;

use crate::Language;
use crate::lines::MAX_DEPTH;
use crate::source::embedded_lines;

/// The most errors of one compilation that get source lines. Showing a line takes a search of its file.
const MAX_WITH_LINES: usize = 100;

/// Why a compilation failed. If several kernels fail, this is the first error, and [`Error::all`] has every one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    position: Position,
    location: Option<Location>,
    source_lines: Box<[SourceLine]>,
    kernel: Option<Box<str>>,
    others: Vec<Error>,
}

/// A place in source text. Both numbers start at 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl Error {
    /// An error about no one place.
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error {
            kind,
            message: message.to_string(),
            position: Position::UNKNOWN,
            location: None,
            source_lines: Box::default(),
            kernel: None,
            others: Vec::new(),
        }
    }

    pub(crate) fn at(self, position: Position) -> Error {
        Error { position, ..self }
    }

    /// What sort of failure it is. Another compiler may succeed after any kind but [`ErrorKind::Invalid`].
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The byte offset in the source text or, for a module that was built, the position that the builder was given.
    pub fn position(&self) -> Option<usize> {
        (self.position != Position::UNKNOWN).then_some(self.position.0 as usize)
    }

    /// The line and column, if the module was read from text.
    pub fn location(&self) -> Option<Location> {
        self.location
    }

    /// The line of the user's code that the input was made from, and then the calls that it was inlined at.
    ///
    /// They come from `!dbg`, `OpLine` or [`Module::add_source`](crate::ir::Module::add_source), with the Cargo feature
    /// `debug-info`.
    pub fn source_lines(&self) -> &[SourceLine] {
        &self.source_lines
    }

    /// The kernel that failed, unless the fault is the whole module's.
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// This error, and then those of the other kernels that failed.
    pub fn all(&self) -> impl Iterator<Item = &Error> {
        std::iter::once(self).chain(&self.others)
    }

    pub(crate) fn and(mut self, mut other: Error) -> Error {
        let rest = std::mem::take(&mut other.others);
        self.others.extend([other].into_iter().chain(rest));
        self
    }

    pub(crate) fn in_kernel(self, name: &str) -> Error {
        Error { kernel: Some(name.into()), ..self.in_function(name) }
    }

    pub(crate) fn in_function(self, name: &str) -> Error {
        Error { message: format!("in @{name}: {}", self.message), ..self }
    }

    /// Gives each error its source lines.
    pub(crate) fn with_lines(mut self, map: &SourceMap) -> Error {
        if cfg!(feature = "debug-info") {
            let others = self.others.iter_mut().map(|other| (other.position, &mut other.source_lines));
            for (position, lines) in
                [(self.position, &mut self.source_lines)].into_iter().chain(others).take(MAX_WITH_LINES)
            {
                let frames =
                    std::iter::successors(map.locate(position), |it| Some(map.locations[it.inlined_at?].clone()));
                let frames = frames.take(MAX_DEPTH as usize).map(|frame| {
                    let file = &map.files[frame.file];
                    let text = file.text.as_deref().map(str::as_bytes);
                    SourceLine::new(&file.path, frame.line, frame.column, &frame.function, text)
                });
                *lines = frames.collect();
            }
        }
        self
    }

    /// Finds the line and column of each error, in one walk over the text, and its source lines.
    pub(crate) fn in_source(mut self, source: &[u8], language: Language) -> Error {
        if cfg!(feature = "debug-info") && self.all().any(|error| error.position().is_some()) {
            self = self.with_lines(&embedded_lines(source, language));
        }
        let Some(text) = str::from_utf8(source).ok().filter(|_| language.is_text()) else { return self };
        let others = self.others.iter_mut().map(|other| (other.position, &mut other.location));
        let mut places: Vec<_> = others.chain([(self.position, &mut self.location)]).collect();
        tiny_sort::stable::sort_by_key(&mut places, |(position, _)| position.0);
        let (mut here, mut characters) = (Location { line: 1, column: 1 }, text.char_indices().peekable());
        characters.next_if_eq(&(0, '\u{feff}'));
        for (position, location) in places.into_iter().filter(|(position, _)| *position != Position::UNKNOWN) {
            while let Some((at, character)) = characters.next_if(|&(at, it)| at + it.len_utf8() <= position.0 as usize)
            {
                match character {
                    '\n' if text[..at].ends_with('\r') => {}
                    '\n' | '\r' => here = Location { line: here.line + 1, column: 1 },
                    _ => here.column += 1,
                }
            }
            *location = Some(here);
        }
        self
    }
}

impl From<wavelift_ir::Error> for Error {
    fn from(error: wavelift_ir::Error) -> Error {
        Error::new(error.kind, error.message).at(error.position)
    }
}

impl From<TargetError> for Error {
    fn from(error: TargetError) -> Error {
        let is_malformed = matches!(error, TargetError::NoProcessor(_) | TargetError::Setting(_));
        Error::new(if is_malformed { ErrorKind::Invalid } else { ErrorKind::Unsupported }, error)
    }
}

impl From<ObjectError> for Error {
    fn from(error: ObjectError) -> Error {
        Error::new(if error == ObjectError::TooLarge { ErrorKind::Limit } else { ErrorKind::Invalid }, error)
    }
}

impl From<AllocError> for Error {
    fn from(error: AllocError) -> Error {
        let kind = match error {
            AllocError::TooFewRegisters(_) | AllocError::TooManyScalars(_) => ErrorKind::Limit,
            // Only the constraints of inline assembly can ask for this.
            AllocError::FixedTwice(_) => ErrorKind::Invalid,
            AllocError::Undefined(_) => ErrorKind::Internal,
        };
        Error::new(kind, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Location { line, column }) = self.location {
            write!(formatter, "{line}:{column}: ")?;
        }
        formatter.write_str(&self.message)?;
        if cfg!(feature = "debug-info") {
            self.source_lines.iter().try_for_each(|line| write!(formatter, "; from {line}"))?;
        }
        self.others.iter().try_for_each(|other| write!(formatter, "\n{other}"))
    }
}

impl std::error::Error for Error {}
