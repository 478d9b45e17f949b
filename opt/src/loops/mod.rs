//! Passes over the loops of a canonical body.

mod hoist;
mod overlap;
mod rotate;
mod strength_reduce;
mod trip_count;
mod unroll;

pub use self::hoist::Hoister;
pub use self::overlap::Overlapper;
pub use self::rotate::Rotator;
pub use self::strength_reduce::StrengthReducer;
pub use self::unroll::{UnrollBudget, Unroller};
use wavelift_ir::cfg::{Cfg, Loop};
use wavelift_ir::{Block, Body, Exit};

/// Whether a loop has one preheader and one latch, as in a canonical body.
fn is_canonical(body: &Body, cfg: &Cfg, id: Loop) -> bool {
    let &[preheader, latch] = cfg.preds(cfg[id].header) else { return false };
    cfg.is_reducible() && matches!(body[preheader].exit, Exit::Jump) && cfg.loop_of(latch) == Some(id)
}

/// A canonical loop's preheader and latch.
fn ends(cfg: &Cfg, id: Loop) -> (Block, Block) {
    match *cfg.preds(cfg[id].header) {
        [preheader, latch] => (preheader, latch),
        _ => unreachable!("a canonical loop's header has two predecessors"),
    }
}
