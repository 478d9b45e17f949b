//! The order that an author asks for with `sched.group.barrier`: so many instructions of one kind, then so many of
//! another. Each group takes the first instructions of its kinds that are left, after whatever those depend on.
//! Instructions of a kind that no group names keep their place among the rest.

use wavelift_mc::Flags;
use wavelift_mc::target::Work;
use wavelift_mir::{Inst, Op};

use super::graph::Graph;

/// The bits of a group's mask.
const KINDS: usize = 11;

/// The bits of a mask that an instruction answers to, as LLVM defines them.
fn kinds(inst: &Inst) -> u16 {
    const ALU: u16 = 1;
    let Some(opcode) = inst.opcode() else { return 0 };
    let access = |any: u16| any | any << if opcode.is(Flags::STORE | Flags::ATOMIC) { 2 } else { 1 };
    match Work::of(opcode) {
        Work::VectorMemory => access(0x10),
        Work::Lds => access(0x80),
        Work::ScalarMemory => 0,
        Work::Scalar if opcode.is(Flags::SIDE_EFFECT) => 0,
        Work::Scalar => ALU | 0x4,
        Work::Mfma | Work::Wmma => ALU | 0x8,
        Work::Transcendental => ALU | 0x400,
        _ => ALU | 0x2,
    }
}

/// The mask and the size of the group that an instruction asks for.
fn group(inst: &Inst) -> Option<(u16, u16)> {
    (inst.op == Op::Group).then_some((inst.mods.imm as u16, (inst.mods.imm >> 16) as u16))
}

struct Placer {
    /// For each node that is not placed, those predecessors that have not been visited.
    preds: Vec<Option<Vec<u32>>>,
    placed: Vec<u32>,
}

impl Placer {
    /// Places a node after all that it depends on.
    fn place(&mut self, node: u32) {
        let mut stack = vec![node];
        while let Some(&node) = stack.last() {
            if let Some(pred) = self.preds[node as usize].as_mut().and_then(Vec::pop) {
                stack.push(pred);
            } else {
                self.placed.extend(self.preds[node as usize].take().map(|_| node));
                stack.pop();
            }
        }
    }
}

/// Rearranges `order`, which has the nodes of the region that starts at `start`.
#[cold]
pub fn arrange(graph: &Graph, insts: &[Inst], start: usize, order: &mut Vec<u32>) {
    let groups = || insts[start..].iter().filter_map(group);
    let named = groups().fold(0, |all, (mask, _)| all | mask);
    let kinds_of = |node: u32| kinds(&insts[graph.nodes[node as usize].insts().end - 1]);
    let mut placer = Placer { preds: vec![Some(Vec::new()); order.len()], placed: Vec::new() };
    for &node in order.iter().rev() {
        for succ in graph.succs(&graph.nodes[node as usize]) {
            placer.preds[succ.node as usize].get_or_insert_default().push(node);
        }
    }
    // No node before `head` is left, and none of a kind before the cursor of that.
    let (mut head, mut cursors) = (0, [0; KINDS]);
    for (mask, size) in groups() {
        for _ in 0..size {
            let is_left =
                |placer: &Placer, node: u32, mask| placer.preds[node as usize].is_some() && kinds_of(node) & mask != 0;
            while let Some(&node) = order.get(head).filter(|&&node| !is_left(&placer, node, named)) {
                placer.place(node);
                head += 1;
            }
            let firsts =
                cursors.iter_mut().enumerate().filter(|&(bit, _)| mask >> bit & 1 != 0).map(|(bit, cursor)| {
                    *cursor += order[*cursor..].iter().take_while(|&&node| !is_left(&placer, node, 1 << bit)).count();
                    *cursor
                });
            let Some(&next) = firsts.min().and_then(|rank| order.get(rank)) else { break };
            placer.place(next);
        }
    }
    order.iter().for_each(|&node| placer.place(node));
    *order = placer.placed;
}
