//! How several threads read one text: each reads all but the bodies of the others' kernels.

use crate::{Error, Position};

/// The kernels that one of `count` readers takes. In its module, each other kernel has an entry block that is
/// unreachable, and nothing else.
///
/// A body is stepped over on a guess: that it ends at the first `}` that starts a line. The reader that takes it checks
/// the guess. So the shares mean something only if all succeed, and an error is a reason to read the text whole.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub index: usize,
    pub count: usize,
}

impl Share {
    pub const WHOLE: Share = Share { index: 0, count: 1 };

    /// Whether it has the kernel that so many others come before.
    pub fn takes(self, kernel: usize) -> bool {
        kernel % self.count == self.index
    }

    /// Where the closing brace is, of the body that starts at a place.
    pub fn guess_end(text: &str, start: Position) -> Result<Position, Error> {
        let (text, start) = (text.as_bytes(), start.0 as usize);
        let end = memchr::memchr_iter(b'}', &text[start..]).find(|&at| text[..start + at].ends_with(b"\n"));
        end.map(|at| Position((start + at) as u32)).ok_or_else(Share::refusal)
    }

    /// Checks that the other readers have guessed where a body ends.
    pub fn check_end(self, text: &str, start: Position, end: Position) -> Result<(), Error> {
        if self == Share::WHOLE || Share::guess_end(text, start)? == end { Ok(()) } else { Err(Share::refusal()) }
    }

    /// A call of a kernel needs its body.
    pub fn check_call_of_kernel(self) -> Result<(), Error> {
        if self == Share::WHOLE { Ok(()) } else { Err(Share::refusal()) }
    }

    fn refusal() -> Error {
        Error::new(Position::UNKNOWN, "this text cannot be read in shares")
    }
}
