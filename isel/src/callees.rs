//! What a caller knows of the functions that it calls, which are compiled before it.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Body, Func, Global, Op, Value};
use wavelift_mc::object::RegisterUse;
use wavelift_mir::Clobbers;
use wavelift_opt::CallGraph;

use crate::usage::Needs;

/// What a function takes and changes, with all that it calls.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// The registers that it names.
    pub registers: RegisterUse,
    /// The bytes of its deepest chain of frames, if none repeats or grows.
    pub stack: u32,
    /// Some do.
    pub has_dynamic_stack: bool,
    /// The number of a routine that could not be compiled, and that it may reach.
    pub failure: Option<usize>,
    pub(crate) needs: Needs,
}

impl Summary {
    /// Makes it cover another function too.
    pub fn add(&mut self, other: &Summary) {
        self.registers.add(other.registers);
        self.stack = self.stack.max(other.stack);
        self.has_dynamic_stack |= other.has_dynamic_stack;
        self.failure = self.failure.or(other.failure);
        self.needs.add(other.needs);
    }

    pub(crate) fn clobbers(&self) -> Clobbers {
        let [last_sgpr, last_vgpr] =
            [self.registers.sgprs, self.registers.vgprs].map(|count| count.saturating_sub(1) as u8);
        Clobbers { last_sgpr, last_vgpr }
    }
}

/// The functions of a module that have code of their own. It keeps its allocations for the next module.
#[derive(Default)]
pub struct Callees {
    /// Which those are.
    pub graph: CallGraph,
    /// The code object's symbol for each of the graph's routines.
    pub symbols: Vec<u16>,
    /// One for each of the graph's groups that has been compiled.
    pub summaries: Vec<Summary>,
    /// Each kernel with each variable in LDS that it shares with them, sorted.
    pub(crate) locals: Vec<(Func, Global)>,
    /// Where those variables are, in every kernel that shares them.
    pub(crate) lds_offsets: SecondaryMap<Global, u32>,
}

impl Callees {
    /// That of the callee of a legal call, unless the call is recursive.
    pub(crate) fn summary(&self, body: &Body, call: Value) -> Option<&Summary> {
        self.summaries.get(self.graph.group(named_callee(body, call)))
    }
}

/// The function that a legal call enters, if that is known.
pub(crate) fn named_callee(body: &Body, call: Value) -> Option<Func> {
    if let Op::FuncAddr(func) = body[body.args(call)[0]].op { Some(func) } else { None }
}
