//! Passes that know nothing of the target. Each is a struct that keeps its memory from one body to the next.

mod edit;
mod forward;
mod inline;
mod loops;
mod memory;
mod prepare;
mod promote;
mod repeats;
mod spaces;
#[cfg(test)]
mod tests;
mod tidy;

pub use self::forward::Forwarder;
pub use self::inline::{Inliner, MAX_INLINED_SIZE};
pub use self::loops::{Hoister, Rotator, StrengthReducer, Unroller};
pub use self::memory::{Extent, Memory, Objects};
pub use self::prepare::Preparer;
pub use self::promote::Promoter;
pub use self::spaces::SpaceInference;
pub use self::tidy::Tidy;
