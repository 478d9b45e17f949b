//! The latency scheduler: an order of a region in which few instructions wait for their sources.
//!
//! It starts from a *base* order, in which each node has a *rank*. A node's deadline is its time in that order, or
//! earlier if the latencies of what depends on it demand that, so the critical path comes first. A list scheduler takes
//! the earliest deadline among the nodes that would not stall. A node goes ahead of its rank only if the pressure stays
//! within a cap over all the nodes that it passes, so the result never needs more registers than the cap or the base
//! order. Times are in issue slots.

use wavelift_mc::target::Work;

use super::Sequence;
use super::effects::Order;
use super::graph::{Graph, Pressure};
use super::queue::Queue;
use crate::counts::Counts;

/// No node passes more than this many, which bounds the work for each.
const REACH: usize = 400;

/// How much more a slot of latency counts in a deadline than a slot of the base order. With more, chains that follow
/// each other there advance side by side, and the last is not left to run alone; but they want more registers.
const LATENCY_WEIGHT: i32 = 2;

/// How long after the start of a region a prefetch is taken to arrive. So much other work goes before the wait for it.
const PREFETCH_DELAY: i32 = 40;

/// That delay is a slot less for every so many passes of the matrix unit after the wait: the prefetch has had their time
/// in the round before, and the other work is better done beside them.
const PASSES_PER_DELAY: i32 = 4;

/// A deadline before all others.
const AT_ONCE: i32 = i32::MIN / 2;

/// Why a node would go ahead of its rank.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// For arithmetic.
    #[default]
    Arithmetic,
    /// For a load from LDS or through the scalar cache.
    ShortLoad,
    /// For a load from vector memory.
    LongLoad,
}

/// For each [`Urgency`], the most values that may be live because of it. The last is for clauses of stores.
pub type Caps = [Pressure; 4];

/// Loads leave arithmetic this many of the VGPRs that they may take, so that it can still be interleaved among them.
pub const VGPRS_LEFT_BY_LOADS: i32 = 4;

#[derive(Clone, Copy, Default)]
struct Job {
    rank: u32,
    deadline: i32,
    /// When its sources will have arrived.
    ready_at: i32,
    waits_for: u32,
    urgency: Urgency,
    is_product: bool,
    is_done: bool,
}

/// A node in its new place.
#[derive(Clone, Copy)]
pub struct Step {
    pub node: u32,
    pub time: i32,
    /// The values that are live after it.
    pub live: Counts,
}

#[derive(Default)]
pub struct LatencyScheduler {
    jobs: Vec<Job>,
    /// By deadline: the nodes that can go.
    ready: Queue,
    /// The same for those that also need the matrix unit to be free.
    products: Queue,
    /// By time: those whose sources are on their way.
    stalled: Queue,
    /// By the rank from which it is worth trying again: those that lacked registers.
    denied: Queue,
    /// The nodes in their new order.
    pub steps: Vec<Step>,
}

impl LatencyScheduler {
    /// Fills `self.steps`. What loads take of their caps is added to the others.
    pub fn run(&mut self, graph: &mut Graph, base: &mut Sequence, caps: &mut Caps) {
        for queue in [&mut self.ready, &mut self.products, &mut self.stalled, &mut self.denied] {
            queue.clear();
        }
        self.set_deadlines(graph, base);
        self.steps.clear();
        let (mut clock, mut cursor, mut live, mut matrix_free_at) = (0, 0, graph.live, 0);
        while cursor < base.nodes.len() {
            while let Some(rank) = self.stalled.pop_until(clock).or_else(|| self.denied.pop_until(cursor as i32)) {
                self.make_ready(self.jobs[base.nodes[rank as usize] as usize]);
            }
            // The matrix unit is never left idle, since the rest can go while it works.
            let product = if clock >= matrix_free_at { self.products.pop() } else { None };
            let Some(rank) = product.or_else(|| self.ready.pop()) else {
                clock = self.stalled.least_key().min(if self.products.is_empty() { i32::MAX } else { matrix_free_at });
                assert!(clock != i32::MAX, "the first node of the base order is on its way");
                continue;
            };
            let number = base.nodes[rank as usize] as usize;
            let (change, urgency) = (graph.consume(number), self.jobs[number].urgency);
            if rank as usize != cursor && change != Counts::ZERO || rank as usize > cursor + REACH {
                // A counter that steps before the last use of its old value would have to be moved back.
                let is_step = urgency == Urgency::Arithmetic && graph.nodes[number].is_carried;
                let [sgprs, vgprs] = if is_step { [0; 2] } else { caps[urgency as usize] };
                let cap = [sgprs, vgprs - if urgency == Urgency::LongLoad { VGPRS_LEFT_BY_LOADS } else { 0 }];
                if let Err(retry) = base.hoist(rank as usize, cursor, live, change, cap) {
                    graph.restore(number);
                    self.denied.push(retry as i32, rank);
                    continue;
                }
            }
            live += change;
            if urgency != Urgency::Arithmetic {
                let taken = caps[urgency as usize][1].min(live.get()[1] + VGPRS_LEFT_BY_LOADS);
                caps[..urgency as usize].iter_mut().for_each(|cap| cap[1] = cap[1].max(taken));
            }
            let node = &graph.nodes[number];
            self.steps.push(Step { node: number as u32, time: clock, live });
            if node.passes != 0 {
                matrix_free_at = clock + i32::from(node.passes);
            }
            clock += node.insts().len() as i32;
            self.release_succs(graph, number, clock);
            while base.nodes.get(cursor).is_some_and(|&node| self.jobs[node as usize].is_done) {
                cursor += 1;
            }
        }
    }

    fn make_ready(&mut self, Job { deadline, rank, is_product, .. }: Job) {
        let queue = if is_product { &mut self.products } else { &mut self.ready };
        queue.push(deadline, rank);
    }

    /// Notes that a node has issued just before `clock`.
    fn release_succs(&mut self, graph: &Graph, number: usize, clock: i32) {
        self.jobs[number].is_done = true;
        let node = &graph.nodes[number];
        for succ in graph.succs(node) {
            let job = &mut self.jobs[succ.node as usize];
            job.ready_at = job.ready_at.max(clock + i32::from(succ.gap));
            job.waits_for -= 1;
            // Work between the steps of a barrier would only hold up the other waves, and the loads that follow it.
            if node.order == Order::Fence && graph.nodes[succ.node as usize].order == Order::Fence {
                job.deadline = AT_ONCE;
            }
            if job.waits_for == 0 && job.ready_at > clock {
                self.stalled.push(job.ready_at, job.rank);
            } else if job.waits_for == 0 {
                let job = *job;
                self.make_ready(job);
            }
        }
    }

    fn set_deadlines(&mut self, graph: &Graph, base: &Sequence) {
        self.jobs.resize(self.jobs.len().max(graph.nodes.len()), Job::default());
        let (mut time, mut matrix_time) = (0, 0);
        for (rank, &number) in base.nodes.iter().enumerate().rev() {
            let node = &graph.nodes[number as usize];
            let mut urgency = match node.work {
                Work::VectorMemory if node.gap != 0 => Urgency::LongLoad,
                Work::Lds | Work::ScalarMemory if node.gap != 0 => Urgency::ShortLoad,
                _ => Urgency::Arithmetic,
            };
            // A result that only later code uses may be wanted at once.
            let mut deadline = time.min(-i32::from(node.gap) * LATENCY_WEIGHT);
            for succ in graph.succs(node) {
                let job = &self.jobs[succ.node as usize];
                deadline = deadline.min(job.deadline - i32::from(succ.gap) * LATENCY_WEIGHT);
                urgency = urgency.max(job.urgency);
            }
            let length = node.insts().len() as i32;
            let (rank, deadline, waits_for) = (rank as u32, deadline - length, node.preds);
            // With the matrix unit's time counted, the first factors go ahead of a prefetch, which then hides behind them.
            let passes = if graph.has_prefetch { i32::from(node.passes) } else { 0 };
            (time, matrix_time) = (time - length - passes, matrix_time + passes);
            let delay = (PREFETCH_DELAY - matrix_time / PASSES_PER_DELAY).max(0);
            let (ready_at, is_product) = (if node.awaits_prefetch { delay } else { 0 }, node.passes != 0);
            let job = Job { rank, deadline, ready_at, waits_for, urgency, is_product, is_done: false };
            self.jobs[number as usize] = job;
            if waits_for == 0 && ready_at > 0 {
                self.stalled.push(ready_at, rank);
            } else if waits_for == 0 {
                self.make_ready(job);
            }
        }
    }
}

impl Sequence {
    /// Accounts for the node of `rank` going before that of `cursor`, or returns the cursor at which it may fit.
    fn hoist(&mut self, rank: usize, cursor: usize, live: Counts, change: Counts, cap: Pressure) -> Result<(), usize> {
        if rank - cursor > REACH {
            return Err(rank - REACH);
        }
        let (passed, growth) = (&mut self.pressure[cursor..rank], change.signed());
        if growth[0] > 0 || growth[1] > 0 {
            let room = [0, 1].map(|class| if growth[class] > 0 { cap[class] - growth[class] } else { 1 << 30 });
            let room = Counts::new(room);
            if live.exceeds(room) || Counts::any_exceeds(passed, room) {
                return Err(cursor + 1 + passed.iter().rposition(|pressure| pressure.exceeds(room)).unwrap_or(0));
            }
        }
        passed.iter_mut().for_each(|pressure| *pressure += change);
        Ok(())
    }
}
