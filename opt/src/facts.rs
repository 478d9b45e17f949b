//! Facts about a body that decide which passes it needs.

use wavelift_ir::{AddressSpace, Block, Body, Edge, Exit, Op, Value};

/// Whether it has variables in private memory.
pub fn has_slots(body: &Body) -> bool {
    !body.slots.is_empty()
}

/// Whether some value is a flat pointer.
pub fn has_flat_pointers(body: &Body) -> bool {
    body.insts.values().any(|inst| inst.ty.space() == Some(AddressSpace::Flat))
}

/// Whether a loop's header only tests a counter that its latch steps. An optimiser would have rotated that loop.
pub fn has_top_tested_loop(body: &Body) -> bool {
    let tests_counter = |header: Block| match body[header].exit {
        Exit::Branch(condition) if body.insts(header).len() <= 2 => {
            matches!(body[condition].op, Op::ICmp(_))
                && body.args(condition).iter().any(|&arg| is_param_of(body, arg, header))
        }
        _ => false,
    };
    let steps = |edge: &Edge| {
        let is_step = |&arg: &Value| body.args(arg).iter().any(|&from| is_param_of(body, from, edge.target));
        body.list(edge.args).iter().any(is_step)
    };
    body.blocks.iter().any(|(block, data)| {
        matches!((data.exit, &data.edges[..]), (Exit::Jump, [edge]) if edge.target < block && tests_counter(edge.target) && steps(edge))
    })
}

fn is_param_of(body: &Body, value: Value, block: Block) -> bool {
    matches!(body[value].op, Op::Param) && body[value].block == block.into()
}
