//! Wavelift's folding, analyses and target-free passes.
//!
//! Each pass is a method of a [`Unit`], which is one function under optimisation. The crate `wavelift` decides which
//! of them run, and in what order.

#![warn(missing_docs)]

mod address_spaces;
mod alias;
mod atomics;
mod calls;
mod collectives;
mod edit;
pub mod facts;
pub mod fold;
mod forward;
mod inline;
mod loops;
mod masked;
mod origins;
mod pair_floats;
mod pin;
mod promote;
mod simplify_cfg;
mod stack;
#[cfg(test)]
mod tests;
mod unit;
mod waterfall;
mod wave;

pub use self::alias::{AliasAnalysis, Extent, Objects, ParamNumber, entry_param_number};
pub use self::atomics::UniformAtomic;
pub use self::calls::{CallGraph, Policy, Routine, Traits};
pub use self::collectives::{Collective, ROW_BCAST_15, Waves};
pub use self::loops::UnrollBudget;
pub use self::origins::{Instance, Origins};
pub use self::unit::{Optimizer, Unit};
