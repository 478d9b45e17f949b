//! Forms *clauses*: runs of loads or of stores with no arithmetic between them, which the caches serve together.
//!
//! The latency scheduler starts each access as soon as its address is there. Here it sinks to the next one instead, if
//! nothing in between needs it and there are registers for its sources meanwhile.

use wavelift_mc::Target;
use wavelift_mc::target::Work;

use super::effects::Order;
use super::graph::Graph;
use super::latency::{Caps, Step};
use crate::counts::Counts;
use crate::reset;

/// The accesses that have been brought together so far.
struct Clause {
    order: Order,
    /// Its steps.
    start: usize,
    end: usize,
    /// When the first was to issue.
    time: i32,
    /// The first step that must follow it.
    needed_at: usize,
    /// What its accesses do to the pressure.
    change: Counts,
}

#[derive(Default)]
pub struct ClauseFormer {
    /// Each node's step as the latency scheduler left it.
    places: Vec<u32>,
}

impl ClauseFormer {
    pub fn run(&mut self, graph: &Graph, steps: &mut [Step], caps: &Caps, target: &Target) {
        reset(&mut self.places, steps.len(), 0);
        (0..).zip(&*steps).for_each(|(place, step)| self.places[step.node as usize] = place);
        let latency = i32::from(target.latencies().of(Work::VectorMemory));
        let (mut open, mut live): (Option<Clause>, _) = (None, graph.live);
        for place in 0..steps.len() {
            let step = steps[place];
            let (node, change) =
                (&graph.nodes[step.node as usize], step.live - std::mem::replace(&mut live, step.live));
            if node.work != Work::VectorMemory {
                continue;
            }
            let can_sink = |clause: &Clause| {
                // Nothing waits for a store, but a load that is late holds its user up.
                let (most_delay, cap) =
                    if node.order == Order::Load { (latency / 4, caps[2]) } else { (latency, caps[3]) };
                let fits = |passed: &Step| {
                    clause.change.signed()[1] >= 0 || (passed.live - clause.change).signed()[1] <= cap[1]
                };
                clause.order == node.order
                    && node.order <= Order::Store
                    && place < clause.needed_at
                    && clause.end - clause.start < target.max_clause_length()
                    && step.time - clause.time <= most_delay
                    && steps[clause.end..place].iter().all(fits)
            };
            let mut clause = open.filter(can_sink).unwrap_or(Clause {
                order: node.order,
                start: place,
                end: place,
                time: step.time,
                needed_at: usize::MAX,
                change: Counts::ZERO,
            });
            steps[clause.start..place].rotate_left(clause.end - clause.start);
            (clause.start, clause.end) = (clause.start + place - clause.end, place + 1);
            clause.change += change;
            // The accesses keep their order among themselves anyway.
            for succ in graph.succs(node) {
                if succ.is_data || graph.nodes[succ.node as usize].work != Work::VectorMemory {
                    clause.needed_at = clause.needed_at.min(self.places[succ.node as usize] as usize);
                }
            }
            open = Some(clause);
        }
    }
}
