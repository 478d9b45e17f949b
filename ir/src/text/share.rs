//! How several threads read one text: each reads all but the others' kernels.

use crate::{Error, Exit, Function, Kernel, Position};

/// The kernels that one of `count` readers takes. In its module, each other kernel is a stand-in with only a name.
///
/// A kernel is stepped over on a guess: that it ends at the first `}` that starts a line. The reader that takes it
/// checks the guess. So the shares mean something only if all succeed, and an error is a reason to read the text whole.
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
        // Steps of the golden ratio deal evenly even if every other kernel, or every third, is a large one.
        let turn = u64::from((kernel as u32).wrapping_mul(0x9e37_79b9));
        ((turn * self.count as u64) >> 32) as usize == self.index
    }

    /// Makes a function a stand-in for a kernel of another share, and gives the place of the kernel's closing brace.
    /// `start` is where its name ends.
    pub fn step_over(function: &mut Function, text: &str, start: Position) -> Result<Position, Error> {
        let entry = function.body.add_block();
        function.body[entry].exit = Exit::Unreachable;
        function.kernel = Some(Kernel::default());
        guess_end(text, start).ok_or_else(Share::refusal)
    }

    /// Checks that the other readers have guessed where a kernel ends.
    pub fn check_end(self, text: &str, start: Position, end: Position) -> Result<(), Error> {
        if self == Share::WHOLE || guess_end(text, start) == Some(end) { Ok(()) } else { Err(Share::refusal()) }
    }

    /// For what a stand-in cannot do, such as being called.
    pub fn require_whole(self) -> Result<(), Error> {
        if self == Share::WHOLE { Ok(()) } else { Err(Share::refusal()) }
    }

    fn refusal() -> Error {
        Error::new(Position::UNKNOWN, "this text cannot be read in shares")
    }
}

fn guess_end(text: &str, start: Position) -> Option<Position> {
    let (text, start) = (text.as_bytes(), start.0 as usize);
    let end = memchr::memchr_iter(b'}', &text[start..]).find(|&at| text[..start + at].ends_with(b"\n"))?;
    Some(Position((start + end) as u32))
}
