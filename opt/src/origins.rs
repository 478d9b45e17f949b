//! Keeps track of which call each instruction was inlined at.
//!
//! An instruction has room for one position. So each copy of a function, the kernel's own included, gets a run of new
//! positions: one for each of its values, and then one for each exit.

use cranelift_entity::EntityRef;
use wavelift_ir::{Block, Func, Module, Position, Value};

/// One copy of a function.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    /// The original.
    pub func: Func,
    /// The new position of the call, which is in an earlier instance. The kernel has none.
    pub call: Position,
    first: u32,
}

/// The meaning of the positions in a body that the inliner has made.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    instances: Vec<Instance>,
    end: u32,
}

impl Origins {
    /// In the order of their positions. With none, the positions are still the module's.
    pub fn instances(&self) -> &[Instance] {
        &self.instances
    }

    /// Adds an instance, and returns its first position.
    pub(crate) fn add(&mut self, module: &Module, func: Func, call: Position) -> u32 {
        let (body, first) = (&module.functions[func].body, self.end);
        self.instances.push(Instance { func, call, first });
        self.end += (body.insts.len() + body.blocks.len()) as u32;
        first
    }

    /// The number of the instance that a new position is in, and the position of the original in the module.
    pub fn find(&self, module: &Module, position: Position) -> Option<(usize, Position)> {
        let number = self.instances.partition_point(|instance| instance.first <= position.0).checked_sub(1)?;
        let Instance { func, first, .. } = self.instances[number];
        let (body, index) = (&module.functions[func].body, (position.0 - first) as usize);
        let original = match index.checked_sub(body.insts.len()) {
            None => body[Value::new(index)].position,
            Some(block) if block < body.blocks.len() => body[Block::new(block)].position,
            Some(_) => return None,
        };
        Some((number, original))
    }
}
