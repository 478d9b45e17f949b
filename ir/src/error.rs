//! Errors in a program, with the place that they come from.

/// A byte offset in the source text. A front end without text may give any number that means something to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(pub u32);

impl Position {
    pub const UNKNOWN: Position = Position(u32::MAX);
}

impl Default for Position {
    fn default() -> Position {
        Position::UNKNOWN
    }
}

/// Input that is malformed, invalid or unsupported.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub position: Position,
    // Boxed, so that a `Result` stays small.
    pub message: Box<str>,
}

impl Error {
    #[cold]
    pub fn new(position: Position, message: impl Into<Box<str>>) -> Error {
        Error { position, message: message.into() }
    }
}
