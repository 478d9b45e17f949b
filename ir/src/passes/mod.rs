//! Passes that know nothing of the target. Each is a struct that keeps its memory from one body to the next.

mod edit;
mod inline;
mod promote;
mod spaces;
mod tidy;

pub use self::inline::{Inliner, MAX_INLINED_SIZE};
pub use self::promote::Promoter;
pub use self::spaces::SpaceInference;
pub use self::tidy::Tidy;
use crate::cfg::Cfg;
use crate::{AddressSpace, Body, Error, Func, Module, Op};

/// Everything that comes before legalization.
#[derive(Default)]
pub struct Preparer {
    body: Body,
    cfg: Cfg,
    inliner: Inliner,
    promoter: Promoter,
    spaces: SpaceInference,
}

impl Preparer {
    /// Gives a kernel's body without calls, with as few slots and flat pointers as can be. One that has none of these
    /// is not copied.
    pub fn run<'a>(&'a mut self, module: &'a Module, kernel: Func) -> Result<&'a Body, Error> {
        let source = &module.functions[kernel].body;
        let needs_work = |inst: &crate::Inst| matches!(inst.op, Op::Call(_)) || is_flat(inst);
        if source.slots.is_empty() && !source.insts.values().any(needs_work) {
            return Ok(source);
        }
        let body = &mut self.body;
        self.inliner.run(module, kernel, body)?;
        self.cfg.compute(body);
        self.promoter.run(body, &self.cfg);
        if body.insts.values().any(is_flat) {
            self.spaces.run(body, &self.cfg);
        }
        self.inliner.pack_slots(body);
        Ok(body)
    }
}

fn is_flat(inst: &crate::Inst) -> bool {
    inst.ty.space() == Some(AddressSpace::Flat)
}
