//! Finds the variables that nothing writes. One that starts as an array of constants can be constant data.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, Expression, Function, Module};

use super::Translator;
use crate::shader::lower::{Item, Layout};

impl Translator<'_> {
    pub fn is_table(&self, initial: Item, layout: Layout) -> bool {
        matches!(layout, Layout::Array { .. }) && self.low.is_constant(initial)
    }
}

/// By global variable. Only a private one with an initial value is ever found not to be written.
pub fn written_globals(shader: &Module, info: &ModuleInfo) -> Vec<bool> {
    let variables = shader.global_variables.iter();
    let mut written: Vec<_> = variables.map(|(_, it)| it.space != AddressSpace::Private || it.init.is_none()).collect();
    if written.contains(&false) {
        let functions = shader.functions.iter().map(|(handle, function)| (function, &info[handle]));
        let entries = shader.entry_points.iter().enumerate().map(|(at, it)| (&it.function, info.get_entry_point(at)));
        for variable in functions.chain(entries).flat_map(|(function, info)| maybe_written(function, info)) {
            if let Expression::GlobalVariable(handle) = variable {
                written[handle.index()] = true;
            }
        }
    }
    written
}

pub fn written_locals(function: &Function, info: &FunctionInfo) -> Vec<bool> {
    let mut written = vec![false; function.local_variables.len()];
    for variable in maybe_written(function, info) {
        if let Expression::LocalVariable(handle) = variable {
            written[handle.index()] = true;
        }
    }
    written
}

/// The roots of the expressions that have a use other than in a load or in an access to a member. For a pointer, any
/// such use is by a store, an atomic or a call.
fn maybe_written<'a>(function: &'a Function, info: &FunctionInfo) -> Vec<&'a Expression> {
    // By expression: its root, and how many of its uses are not yet accounted for.
    let mut uses = Vec::<(&Expression, usize)>::with_capacity(function.expressions.len());
    for (handle, expression) in function.expressions.iter() {
        let mut root = expression;
        if let Expression::Access { base, .. }
        | Expression::AccessIndex { base, .. }
        | Expression::Load { pointer: base } = *expression
        {
            let (outer, count) = &mut uses[base.index()];
            *count -= 1;
            if !matches!(expression, Expression::Load { .. }) {
                root = *outer;
            }
        }
        uses.push((root, info[handle].ref_count));
    }
    uses.into_iter().filter(|&(_, count)| count > 0).map(|(root, _)| root).collect()
}
