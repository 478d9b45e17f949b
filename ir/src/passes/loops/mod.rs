//! Passes over the loops of a tidy body.

mod hoist;
mod rotate;
mod strides;
mod trips;
mod unroll;

pub use self::hoist::Hoister;
pub use self::rotate::Rotator;
pub use self::strides::StrengthReducer;
pub use self::unroll::Unroller;
use crate::Block;
use crate::cfg::{Cfg, Loop};

/// A tidy loop's preheader and latch.
fn ends(cfg: &Cfg, id: Loop) -> (Block, Block) {
    match *cfg.preds(cfg[id].header) {
        [preheader, latch] => (preheader, latch),
        _ => unreachable!("a tidy loop's header has two predecessors"),
    }
}
