//! An order of a region that hides the latency of its loads.
//!
//! It starts from a *base* order, in which each node has a *rank*. A node's deadline is its time in that order, or
//! earlier if a load that depends on it would otherwise come too late for its user. A list scheduler takes the earliest
//! deadline among the nodes that would not stall. A node goes ahead of its rank only if the pressure stays within a
//! cap over all the nodes that it passes, so the result never needs more registers than the cap or the base order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Sequence;
use super::effects::VECTOR_LATENCY;
use super::graph::{Graph, Pressure};
use crate::reset;

/// No node passes more than this many, which bounds the work for each.
const REACH: usize = 400;

/// Why a node would go ahead of its rank.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// To fill a stall.
    #[default]
    Filler,
    /// For a load from LDS or through the scalar cache.
    ShortLoad,
    /// For a load from vector memory.
    LongLoad,
}

/// For each [`Urgency`], the most values that may be live because of it.
pub type Caps = [Pressure; 3];

#[derive(Clone, Copy, Default)]
struct Job {
    rank: u32,
    deadline: i32,
    /// When its sources will have arrived.
    ready_at: i32,
    waits_for: u32,
    urgency: Urgency,
    is_done: bool,
}

/// Nodes by a key, least first, and then by rank.
#[derive(Default)]
struct Queue(BinaryHeap<Reverse<i64>>);

impl Queue {
    #[inline]
    fn push(&mut self, key: i32, rank: u32) {
        self.0.push(Reverse(i64::from(key) << 32 | i64::from(rank)));
    }

    #[inline]
    fn least_key(&self) -> Option<i32> {
        self.0.peek().map(|entry| (entry.0 >> 32) as i32)
    }

    /// Takes the first rank if its key is at most `limit`.
    #[inline]
    fn pop(&mut self, limit: i32) -> Option<u32> {
        self.least_key().filter(|&key| key <= limit)?;
        self.0.pop().map(|entry| entry.0 as u32)
    }
}

#[derive(Default)]
pub struct Hider {
    jobs: Vec<Job>,
    /// By deadline: the nodes that can go.
    ready: Queue,
    /// By time: those whose sources are on their way.
    stalled: Queue,
    /// By the rank from which it is worth trying again: those that lacked registers.
    denied: Queue,
    /// The nodes in their new order.
    pub order: Vec<u32>,
}

impl Hider {
    /// Fills `self.order`. An instruction issues in `issue` cycles.
    pub fn run(&mut self, graph: &Graph, base: &mut Sequence, caps: Caps, issue: i32) {
        self.set_deadlines(graph, base, issue);
        self.order.clear();
        let (mut clock, mut cursor) = (0, 0);
        while cursor < base.nodes.len() {
            while let Some(rank) = self.stalled.pop(clock).or_else(|| self.denied.pop(cursor as i32)) {
                self.ready.push(self.jobs[base.nodes[rank as usize] as usize].deadline, rank);
            }
            let Some(rank) = self.ready.pop(i32::MAX) else {
                clock = self.stalled.least_key().expect("the first node of the base order is on its way");
                continue;
            };
            let node = base.nodes[rank as usize] as usize;
            let cap = caps[self.jobs[node].urgency as usize];
            if let Err(retry) = base.hoist(rank as usize, cursor, graph.nodes[node].most_growth(), cap) {
                self.denied.push(retry as i32, rank);
                continue;
            }
            self.order.push(node as u32);
            self.jobs[node].is_done = true;
            clock += issue * graph.nodes[node].insts().len() as i32;
            self.release_succs(graph, node, clock);
            while base.nodes.get(cursor).is_some_and(|&node| self.jobs[node as usize].is_done) {
                cursor += 1;
            }
        }
    }

    fn set_deadlines(&mut self, graph: &Graph, base: &Sequence, issue: i32) {
        reset(&mut self.jobs, graph.nodes.len(), Job::default());
        let mut time = 0;
        for (rank, &node) in base.nodes.iter().enumerate().rev() {
            let data = &graph.nodes[node as usize];
            let (duration, latency) = (issue * data.insts().len() as i32, i32::from(data.latency));
            let succs = graph.succs(node as usize);
            // A result that only later code uses may be wanted at once.
            let mut deadline = if succs.iter().any(|succ| succ.is_data) { time } else { time.min(-latency) };
            let mut urgency = match data.latency {
                0 => Urgency::Filler,
                VECTOR_LATENCY => Urgency::LongLoad,
                _ => Urgency::ShortLoad,
            };
            for succ in succs {
                let job = &self.jobs[succ.node as usize];
                deadline = deadline.min(job.deadline - if succ.is_data { latency } else { 0 });
                urgency = urgency.max(job.urgency);
            }
            let deadline = deadline - duration;
            time -= duration;
            let (rank, waits_for) = (rank as u32, data.preds);
            self.jobs[node as usize] = Job { rank, deadline, ready_at: 0, waits_for, urgency, is_done: false };
            if waits_for == 0 {
                self.ready.push(deadline, rank);
            }
        }
    }

    #[inline]
    fn release_succs(&mut self, graph: &Graph, node: usize, clock: i32) {
        let arrival = clock + i32::from(graph.nodes[node].latency);
        for succ in graph.succs(node) {
            let job = &mut self.jobs[succ.node as usize];
            if succ.is_data {
                job.ready_at = job.ready_at.max(arrival);
            }
            job.waits_for -= 1;
            if job.waits_for == 0 && job.ready_at > clock {
                self.stalled.push(job.ready_at, job.rank);
            } else if job.waits_for == 0 {
                self.ready.push(job.deadline, job.rank);
            }
        }
    }
}

impl Sequence {
    /// Accounts for the node of `rank` going before that of `cursor`, or returns the cursor at which it may fit.
    #[inline]
    fn hoist(&mut self, rank: usize, cursor: usize, change: Pressure, cap: Pressure) -> Result<(), usize> {
        if rank == cursor {
            return Ok(());
        }
        if rank - cursor > REACH {
            return Err(rank - REACH);
        }
        for class in [1, 0].into_iter().filter(|&class| change[class] > 0) {
            let (passed, room) = (&self.pressure[class][cursor..rank], cap[class] - change[class]);
            // The first test has no early exit, so it runs in vector instructions.
            if passed.iter().fold(false, |is_over, &pressure| is_over | (pressure > room))
                && let Some(at) = passed.iter().rposition(|&pressure| pressure > room)
            {
                return Err(cursor + at + 1);
            }
        }
        for class in [1, 0].into_iter().filter(|&class| change[class] != 0) {
            self.pressure[class][cursor..rank].iter_mut().for_each(|pressure| *pressure += change[class]);
        }
        Ok(())
    }
}
