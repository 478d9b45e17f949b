//! A greedy order of a region from its end: the next node to go is the one that makes the fewest values live.
//!
//! It finds what a depth-first order cannot, that independent chains which share their inputs should advance together.
//! In a tiled matrix product, all accumulators then take one step before the factors of the next step are loaded.

use cranelift_entity::EntityRef;
use wavelift_mir::Class;

use super::effects::Order;
use super::graph::Graph;
use super::queue::Queue;

/// More growth than this makes no difference.
const MAX_GROWTH: i32 = 1023;

#[derive(Clone, Copy)]
struct Candidate {
    /// The VGPRs that are live before it, less those after it, if it were to go next.
    growth: i32,
    /// How many fences follow it in the given order.
    fences: i32,
    /// Its successors that are yet to be placed.
    waits_for: u32,
    /// Whether it is in `changed`.
    has_changed: bool,
    is_placed: bool,
}

#[derive(Default)]
pub struct BottomUp {
    candidates: Vec<Candidate>,
    /// For each value: whether the region has its last use, and no user is placed yet. All false between runs.
    is_unborn: Vec<bool>,
    /// A node is entered again whenever its growth falls. Of equals, the last in the given order is taken.
    ready: Queue,
    changed: Vec<u32>,
    /// The nodes, last first.
    pub order: Vec<u32>,
}

impl BottomUp {
    /// Fills `self.order`. No node of the graph may be consumed.
    pub fn run<'a>(&mut self, graph: &Graph, preds: impl Fn(usize) -> &'a [u32]) {
        self.start(graph);
        while let Some(node) = self.ready.pop() {
            if std::mem::replace(&mut self.candidates[node as usize].is_placed, true) {
                continue;
            }
            self.order.push(node);
            for value in graph.inputs(node as usize) {
                if self.is_unborn.get_mut(value.index()).is_some_and(std::mem::take) {
                    for user in graph.users(value) {
                        self.change(user).growth -= 1;
                    }
                }
            }
            for &pred in preds(node as usize) {
                self.change(pred).waits_for -= 1;
            }
            self.offer_changed();
        }
    }

    fn start(&mut self, graph: &Graph) {
        self.order.clear();
        self.candidates.clear();
        let mut fences = 0;
        for node in &graph.nodes {
            let (growth, waits_for) = (-node.defined.get()[Class::Vector as usize], graph.succs(node).len() as u32);
            self.candidates.push(Candidate { growth, fences, waits_for, has_changed: true, is_placed: false });
            fences += i32::from(node.order == Order::Fence);
        }
        for value in graph.dying(Class::Vector) {
            self.is_unborn.resize(self.is_unborn.len().max(value.index() + 1), false);
            self.is_unborn[value.index()] = true;
            graph.users(value).for_each(|user| self.candidates[user as usize].growth += 1);
        }
        self.changed.extend(0..graph.nodes.len() as u32);
        self.offer_changed();
    }

    fn change(&mut self, node: u32) -> &mut Candidate {
        let candidate = &mut self.candidates[node as usize];
        if !std::mem::replace(&mut candidate.has_changed, true) {
            self.changed.push(node);
        }
        candidate
    }

    fn offer_changed(&mut self) {
        for node in self.changed.drain(..) {
            let candidate = &mut self.candidates[node as usize];
            candidate.has_changed = false;
            if let Candidate { growth, fences, waits_for: 0, is_placed: false, .. } = *candidate {
                // Work that sank below a fence would keep the loads above the fence live.
                let delay = if growth > 0 { fences.min(1 << 20) * MAX_GROWTH } else { 0 };
                self.ready.push(delay + growth.min(MAX_GROWTH), node);
            }
        }
    }
}
