//! Orders the instructions of each block before registers are assigned: first to need few registers, if the given
//! order needs many, and then to hide latency within a cap on registers.

mod bottom_up;
mod clauses;
mod effects;
mod graph;
mod groups;
mod latency;
mod pressure;
mod queue;

use wavelift_mc::op;
use wavelift_mc::target::{Latencies, Work};
use wavelift_mir::{Block, Class, Exit, Function, Inst, InstFlags};

use self::clauses::ClauseFormer;
use self::effects::{Effects, Glue};
use self::graph::{Graph, Pressure};
use self::latency::{Caps, LatencyScheduler, VGPRS_LEFT_BY_LOADS};
use self::pressure::PressureScheduler;
use crate::counts::Counts;
use crate::limits::{FREE_VGPRS, Limits};
use crate::liveness::Liveness;

/// Any kernel may use this many VGPRs to have loads in flight, and twice as many if they cost no wave.
const VGPRS_FOR_LOADS: i32 = 48;

/// What one more chain of arithmetic is likely to keep live.
const VGPRS_FOR_CHAIN: i32 = 4;

/// Where a lane mask needs wait states before its use, this many more SGPRs let comparisons be interleaved.
const SGPRS_FOR_MASKS: i32 = 16;

/// With no more waves than this on a SIMD, losing one costs more than early loads gain.
const FEW_WAVES: u32 = 4;

/// How many instructions after a block's last slow one are searched for work to do while it is under way.
const FILLER_REACH: usize = 16;

/// An order of a graph's nodes, with the pressure of each class after each.
#[derive(Default)]
struct Sequence {
    nodes: Vec<u32>,
    pressure: Vec<Counts>,
}

impl Sequence {
    fn clear(&mut self) {
        self.nodes.clear();
        self.pressure.clear();
    }

    fn push(&mut self, node: u32, pressure: Counts) {
        self.nodes.push(node);
        self.pressure.push(pressure);
    }

    fn keep_order_of(&mut self, graph: &Graph) {
        self.clear();
        self.nodes.extend((0..graph.nodes.len() as u32).rev());
        self.pressure.extend(graph.nodes.iter().rev().map(|node| node.pressure));
    }
}

#[derive(Default)]
pub struct Scheduler {
    graph: Graph,
    base: Sequence,
    pressure: PressureScheduler,
    latency: LatencyScheduler,
    clauses: ClauseFormer,
    reordered: Vec<Inst>,
    /// The VGPRs that the regions so far need, whatever is done.
    needed_vgprs: i32,
    /// The VGPRs that they may have taken to hide latency, which cost the other regions nothing.
    taken_vgprs: i32,
}

impl Scheduler {
    pub fn run(&mut self, function: &mut Function, limits: &Limits, liveness: &Liveness) {
        self.graph.start_function(&limits.target);
        (self.needed_vgprs, self.taken_vgprs) = (0, 0);
        // The longest block is likely to need the most registers, which the others can then use for nothing.
        let longest = function.blocks.keys().max_by_key(|&block| function.blocks[block].insts.len());
        for block in longest.into_iter().chain(function.blocks.keys().filter(|&block| Some(block) != longest)) {
            let data = &function.blocks[block];
            let end = if function.has_groups {
                data.insts.len()
            } else {
                end_of_slow_work(&data.insts, block, limits.target.latencies())
            };
            if end != 0 || data.insts.len() > FREE_VGPRS as usize {
                self.schedule_block(function, limits, liveness, block, end);
            }
        }
    }

    /// The instructions from `end` on stay as they are, unless they need too many registers.
    fn schedule_block(
        &mut self,
        function: &mut Function,
        limits: &Limits,
        liveness: &Liveness,
        block: Block,
        mut end: usize,
    ) {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        self.graph.start_block(function, liveness, block);
        let peak = self.graph.skip(&function.operands, &insts[end..]);
        if end < insts.len() && self.excess(limits, peak) != [0; 2] {
            self.graph.start_block(function, liveness, block);
            end = insts.len();
        } else {
            self.needed_vgprs = self.needed_vgprs.max(peak[1]);
        }
        let mut later = insts[end..].iter().take_while(|_| end > 0).map(|inst| Effects::of_op(inst.op).glue);
        let next_scc = later.find(|glue| glue.intersects(Glue::READS_SCC | Glue::WRITES_SCC));
        let mut is_scc_live =
            next_scc.map_or(function.blocks[block].exit == Exit::IfScc, |glue| glue.contains(Glue::READS_SCC));
        while end > 0 {
            let start = self.graph.build(function, &limits.target, &insts[..end], std::mem::take(&mut is_scc_live));
            if self.graph.nodes.len() > 1 {
                self.schedule_region(function, limits, &mut insts[..end], start);
            }
            end = start;
        }
        function.blocks[block].insts = insts;
    }

    /// By how much a pressure exceeds the registers that the kernel has anyway: vectors first, since they matter more.
    fn excess(&self, limits: &Limits, peak: Pressure) -> [i32; 2] {
        let [sgprs, vgprs] = limits.room();
        let free_vgprs = self.needed_vgprs.max(FREE_VGPRS as i32).min(vgprs);
        [(peak[1] - free_vgprs).max(0), (peak[0] - sgprs).max(0)]
    }

    fn schedule_region(&mut self, function: &Function, limits: &Limits, insts: &mut [Inst], start: usize) {
        let mut peak = self.graph.peak.get();
        let mut is_reordered = false;
        let excess = self.excess(limits, peak);
        if excess != [0; 2] {
            let class = if excess[0] > 0 { Class::Vector } else { Class::Scalar };
            let reduced = self.pressure.order(&mut self.graph, class, &mut self.base);
            is_reordered = self.excess(limits, reduced) < excess;
            if is_reordered {
                peak = reduced;
            }
        }
        self.needed_vgprs = self.needed_vgprs.max(peak[1]);

        if self.graph.has_gaps || function.has_groups {
            if !is_reordered {
                self.base.keep_order_of(&self.graph);
            }
            self.hide_latency(function, limits);
        } else if !is_reordered {
            return;
        }
        if function.has_groups {
            groups::arrange(&self.graph, insts, start, &mut self.base.nodes);
        }
        self.reordered.clear();
        for &node in &self.base.nodes {
            match &insts[self.graph.nodes[node as usize].insts()] {
                &[only] => self.reordered.push(only),
                several => self.reordered.extend_from_slice(several),
            }
        }
        insts[start..].copy_from_slice(&self.reordered);
    }

    /// Reorders the nodes of `self.base`.
    fn hide_latency(&mut self, function: &Function, limits: &Limits) {
        let mut caps = self.caps(function, limits);
        self.latency.run(&mut self.graph, &mut self.base, &mut caps);
        self.taken_vgprs = caps[0][1];
        if self.graph.vector_accesses > 1 && limits.target.has(op::S_CLAUSE) {
            self.clauses.run(&self.graph, &mut self.latency.steps, &caps, &limits.target);
        }
        self.base.nodes.clear();
        self.base.nodes.extend(self.latency.steps.iter().map(|step| step.node));
    }

    /// Arithmetic and short loads get no more VGPRs than leave the occupancy as it is. Long loads may lower it, unless
    /// it is low already; but what the given order took they may have back, since that may be the author's prefetch.
    fn caps(&self, function: &Function, limits: &Limits) -> Caps {
        let (target, [sgprs, vgprs], needed) = (&limits.target, limits.room(), self.needed_vgprs);
        if needed > vgprs && limits.has_agpr_operands() && self.graph.nodes.iter().any(|node| node.work == Work::Mfma) {
            // Accumulators and factors will be in AGPRs, which leaves VGPRs free.
            let for_loads = (needed + VGPRS_FOR_LOADS / 2).min(less_slack(vgprs + limits.agprs as i32));
            return [less_slack(vgprs), for_loads, for_loads, for_loads].map(|cap| [sgprs * 3 / 4, cap]);
        }
        // A prefetch into LDS takes no registers, but it follows loads from LDS. Those get room even if it costs a wave.
        let least = if self.graph.has_prefetch { (needed + VGPRS_FOR_LOADS / 2).min(vgprs) } else { needed };
        let assigned = limits.preferred(Class::Vector, [0, least as u32]) as u32;
        let waves = target.occupancy(assigned, 0, function.lds_size, function.max_group_size);
        let [free, affordable] = [waves, waves.min(FEW_WAVES)]
            .map(|waves| less_slack((target.max_vgprs_for_waves(waves) as i32).min(vgprs)));
        // The longer arithmetic takes, the more chains of it must be interleaved.
        let chains = i32::from(target.latencies().of(Work::Vector));
        let for_arithmetic =
            (needed.max(VGPRS_FOR_CHAIN * chains) + VGPRS_FOR_CHAIN * chains).max(less_slack(FREE_VGPRS as i32));
        let for_short_loads = for_arithmetic.max(needed + 8).max(VGPRS_FOR_LOADS);
        let for_long_loads = for_short_loads.max(needed + needed / 3 + 12).max(free.min(2 * VGPRS_FOR_LOADS));
        let most = less_slack(vgprs + if needed > vgprs { limits.agprs as i32 } else { 0 });
        let as_given = if self.graph.has_prefetch { 0 } else { self.graph.peak.get()[1] + VGPRS_LEFT_BY_LOADS };
        // Where scalars spill anyway, a few more spills cost less than chains that cannot be interleaved.
        let scalars = self.graph.peak.get()[0];
        let has_slow_masks = target.latencies().of(Work::Mask) > target.latencies().of(Work::Vector);
        let for_masks = if has_slow_masks { (scalars + SGPRS_FOR_MASKS).min(less_slack(sgprs)) } else { 0 };
        let scalars = if scalars > sgprs { scalars + chains - 1 } else { for_masks.max(sgprs * 3 / 4) };
        let for_stores = for_long_loads.min(free);
        [for_arithmetic.min(free), for_short_loads.min(free), for_long_loads.min(affordable.max(as_given)), for_stores]
            .map(|cap| [scalars, cap.max(needed).max(self.taken_vgprs).min(most)])
    }
}

/// The end of the part of a block in which latency can be hidden. It is zero if only loads are slow, and those are all
/// together already.
fn end_of_slow_work(insts: &[Inst], block: Block, latencies: &Latencies) -> usize {
    let (mut groups, mut end, mut first, mut last, mut has_arithmetic) = (0, 0, None, None, false);
    for (index, inst) in insts.iter().enumerate() {
        let work = Effects::of_op(inst.op).work;
        if latencies.of(work) > 1 && (inst.defs().len != 0 || inst.flags.intersects(InstFlags::LOADS_INTO_LDS)) {
            has_arithmetic |= !work.is_access();
            groups += usize::from(groups == 0 || end < index);
            (end, first, last) = (index + 1, first.or(Some(work)), Some(work));
        }
    }
    // The first loads of a kernel fetch its arguments, which those from vector memory must wait for anyway.
    let arguments = block.as_u32() == 0 && first == Some(Work::ScalarMemory) && last == Some(Work::VectorMemory);
    let is_worthwhile = has_arithmetic && insts.len() > 2 || groups > 1 + usize::from(arguments);
    if is_worthwhile { insts.len().min(end + FILLER_REACH) } else { 0 }
}

/// The pressure that is likely to fit in so many VGPRs, given that tuples leave gaps.
fn less_slack(vgprs: i32) -> i32 {
    vgprs - (vgprs / 12).min(8)
}
