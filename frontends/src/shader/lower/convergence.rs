//! Keeps subgroup operations in the loops in which the source has them.
//!
//! The statements before a `break` or a `return` are part of their loop in a shader, so the invocations of each round
//! run them by themselves. In the IR they follow the loop, where the lanes of all rounds have met. An edge back to the
//! header, which is never taken, makes them part of it again.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Body, Exit, IntCond, Op, Type, WaveOp};

use super::Lowering;

#[derive(Clone, Copy)]
pub(super) struct SourceLoop {
    header: Block,
    after: Block,
}

impl Lowering {
    /// Records a loop of the source. `after` is where `break` goes.
    pub fn note_loop(&mut self, header: Block, after: Block) {
        self.frame.loops.push(SourceLoop { header, after });
    }
}

pub(super) fn keep_in_loops(body: &mut Body, loops: &[SourceLoop]) {
    let mut cfg = Cfg::default();
    cfg.compute(body);
    let (mut headers, mut ends) = (EntitySet::new(), SecondaryMap::<Block, PackedOption<Block>>::new());
    for &SourceLoop { header, after } in loops.iter().filter(|it| cfg.loop_headed_by(it.header).is_some()) {
        headers.insert(header);
        ends[after] = header.into();
    }
    // The header of the innermost loop around each block, apart from the one that the block heads.
    let mut around = SecondaryMap::<Block, PackedOption<Block>>::new();
    for &block in cfg.preorder() {
        let Some(parent) = cfg.idom(block) else { continue };
        around[block] = match ends[block].expand() {
            Some(header) if cfg.dominates(header, block) => around[header],
            _ if headers.contains(parent) => parent.into(),
            _ => around[parent],
        };
    }
    let mut convergent_headers = EntitySet::new();
    for &block in cfg.preorder().iter().rev() {
        let Some(header) = around[block].expand() else { continue };
        let is_convergent = |&value: &_| match body.view(value).0 {
            Op::Wave(WaveOp::MaskCountLow | WaveOp::MaskCountHigh) => false,
            op => matches!(op, Op::Wave(_) | Op::Call(_)),
        };
        if convergent_headers.contains(block) || body.insts(block).iter().any(is_convergent) {
            convergent_headers.insert(header);
            if cfg.loop_headed_by(header).is_some_and(|natural| !cfg.contains(natural, block)) {
                add_idle_edge(body, block, header);
            }
        }
    }
}

/// No pass folds the ballot that decides it.
fn add_idle_edge(body: &mut Body, from: Block, to: Block) {
    let rest = body.add_block();
    let (exit, edges, position) = (body[from].exit, std::mem::take(&mut body[from].edges), body[from].position);
    (body[rest].exit, body[rest].edges, body[rest].position, body.position) = (exit, edges, position, position);
    let [no, zero] = [Type::I1, Type::I32].map(|ty| body.constant(ty, 0));
    let nobody = body.compute(from, Op::Wave(WaveOp::Ballot), Type::I32, &[no]);
    let never = body.compute(from, Op::ICmp(IntCond::Ne), Type::I1, &[nobody, zero]);
    let unchanged = body.params(to).to_vec();
    body.end(from, Exit::Branch(never), &[(to, &unchanged), (rest, &[])]);
}
