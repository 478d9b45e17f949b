//! The dependences of a *region*: the instructions between two scheduling boundaries.
//!
//! A node is a run of instructions that are glued together because SCC or a carry passes between them. The graph is
//! built backwards, so node 0 is the last, and every edge leads to a lower number.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_mc::target::Work;
use wavelift_mc::{Extension, Reg, Target};
use wavelift_mir::{Block, Class, Drain, Function, Inst, InstFlags, Op, Operand, VReg};

use super::effects::{Effects, Glue, Order, may_overlap};
use crate::counts::Counts;
use crate::liveness::Liveness;
use crate::regset::CLASSES;

/// An access is compared with this many others at most, and taken to overlap the rest.
const ALIAS_WINDOW: usize = 48;

/// The wait states between arithmetic and a DPP operation or an MFMA that reads its result.
const EARLY_READ_GAP: u8 = 2;

const NONE: u32 = u32::MAX;

/// A count of values for each class.
pub type Pressure = [i32; 2];

#[derive(Clone, Copy)]
pub struct Node {
    /// Its instructions' indices in the block.
    first: u32,
    end: u32,
    /// Its run of `succs`.
    succs_start: u32,
    succs_end: u32,
    /// Where its run of `uses` ends. It starts where that of the previous node ends.
    uses_end: u32,
    /// How many edges lead to it.
    pub preds: u32,
    /// The issue slots between it and a reader of its results.
    pub gap: u16,
    /// The least such gap between what it reads and itself.
    least_gap: u8,
    /// For how many slots it keeps the matrix unit busy.
    pub passes: u8,
    /// Whether its result goes to the next round of a loop.
    pub is_carried: bool,
    /// Whether it waits for asynchronous loads, which an earlier round of its loop is likely to have started.
    pub awaits_prefetch: bool,
    pub work: Work,
    pub order: Order,
    /// The values that it defines and that are used.
    pub defined: Counts,
    /// The values that are live after it in the present order.
    pub pressure: Counts,
}

#[derive(Clone, Copy)]
pub struct Succ {
    pub node: u32,
    /// The issue slots that should lie between the two.
    pub gap: u16,
    /// Whether it reads a result, or only has to come later.
    pub is_data: bool,
}

#[derive(Clone, Copy)]
struct Value {
    /// The region that last met it. The next two are for that one.
    region: u32,
    /// The uses that are not scheduled yet, and one more if it outlives the region.
    uses: u32,
    /// The head of a list in `uses`.
    last_use: u32,
    class: Class,
    /// Whether it is an argument of a back edge.
    is_carried: bool,
}

#[derive(Clone, Copy)]
struct Use {
    node: u32,
    value: VReg,
    /// The value's entry before this one.
    previous: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    succs: Vec<Succ>,
    /// The highest pressure in the present order.
    pub peak: Counts,
    /// The values that are live before the region.
    pub live: Counts,
    /// Whether any node has a gap.
    pub has_gaps: bool,
    /// Whether any is part of an asynchronous load into LDS.
    pub has_prefetch: bool,
    /// How many nodes access vector memory.
    pub vector_accesses: usize,

    values: Vec<Value>,
    uses: Vec<Use>,
    /// Counts up through the function. A value is live if a region since `block_start` has met it.
    region: u32,
    block_start: u32,
    quick_masks: Glue,
    accesses: Accesses,
}

/// The later accesses that an earlier one may have to precede.
#[derive(Default)]
struct Accesses {
    /// Each with its node.
    loads: Vec<(u32, Inst)>,
    invariant_loads: Vec<u32>,
    /// Nearest last. Each precedes the one before it here.
    stores: Vec<(u32, Inst)>,
    fence: Option<u32>,
    /// The next wait for asynchronous loads, and how many marks must still come between it and a load that it waits for.
    async_wait: Option<(u32, i32)>,
}

impl Graph {
    pub fn start_function(&mut self, target: &Target) {
        self.quick_masks = Glue::of_quick_masks(target);
        self.values.clear();
        self.region = 0;
    }

    /// Starts at the end of a block.
    pub fn start_block(&mut self, function: &Function, liveness: &Liveness, block: Block) {
        if self.values.is_empty() {
            let unseen = |&class| Value { region: 0, uses: 0, last_use: NONE, class, is_carried: false };
            self.values.extend(function.classes.values().map(unseen));
        }
        self.region += 1;
        self.block_start = self.region;
        let (values, region, mut live) = (&mut self.values[..], self.region, Counts::ZERO);
        for class in CLASSES {
            let mut previous = None;
            for edge in &function.blocks[block][class].succs {
                for value in liveness.difference(edge.target, previous.replace(edge.target), class) {
                    live += values[value.index()].meet(region);
                }
                for operand in &function[edge.args] {
                    let Some(value) = operand.vreg() else { continue };
                    live += values[value.index()].meet(region);
                    values[value.index()].is_carried = edge.target <= block;
                }
            }
        }
        self.live = live;
    }

    /// Goes back over the last instructions of the block, which keep their order. Returns their highest pressure.
    pub fn skip(&mut self, operands: &[Operand], insts: &[Inst]) -> Pressure {
        let (values, region, mut live) = (&mut self.values[..], self.region, self.live);
        let mut peak = live;
        for inst in insts.iter().rev() {
            let (defs, uses) = inst.split(operands);
            for operand in defs {
                let Some(value) = operand.vreg() else { continue };
                let entry = &values[value.index()];
                live -= Counts::one_if(entry.class, entry.region == region);
            }
            for operand in uses {
                let Some(value) = operand.vreg() else { continue };
                live += values[value.index()].meet(region);
            }
            live.raise(&mut peak);
        }
        self.live = live;
        peak.get()
    }

    /// Builds the graph of the region at the end of `insts`, and returns where it starts. A boundary is its own region.
    pub fn build(&mut self, function: &Function, target: &Target, insts: &[Inst], is_scc_live: bool) -> usize {
        self.region += 1;
        self.peak = self.live;
        (self.has_gaps, self.has_prefetch, self.vector_accesses) = (false, false, 0);
        self.nodes.clear();
        self.succs.clear();
        self.uses.clear();
        self.accesses.clear();
        let (operands, latencies) = (&function.operands[..], target.latencies());
        let mut end = insts.len();
        while let Some(last) = insts[..end].last() {
            let defs = &function[last.defs()];
            let (mut first, mut effects) = (end - 1, Effects::of(last, defs));
            let holds_branch = is_scc_live && end == insts.len();
            if holds_branch || effects.glue.intersects(Glue::READS_SCC | Glue::TAKES_MASK) {
                (first, effects) = gather(function, &insts[..end], holds_branch, self.quick_masks);
            }
            if effects.order == Order::Boundary && !self.nodes.is_empty() {
                break;
            }
            let passes = match last.opcode() {
                Some(opcode) if effects.work == Work::Mfma => target.matrix_passes(&wavelift_mc::Inst::new(opcode)),
                _ => 0,
            };
            let gap = (latencies.of(effects.work) + u16::from(passes)).saturating_sub(1);
            let (succs_start, pressure, mut defined) = (self.succs.len() as u32, self.live, Counts::ZERO);
            for inst in insts[first..end].iter().rev() {
                defined += self.add_operands(inst.split(operands), gap);
            }
            if !matches!(effects.order, Order::Free | Order::Boundary) {
                self.order_access(function, &insts[first], effects.order);
            }
            if matches!(effects.order, Order::Prefetch | Order::Fence) {
                self.follow_prefetch(last, gap);
            }
            let gap = if defined == Counts::ZERO && effects.order != Order::Prefetch { 0 } else { gap };
            let reads_early = passes != 0 || last.swaps_lanes() || matches!(last.mods.extension, Extension::Dpp { .. });
            self.has_gaps |= gap != 0 || reads_early || effects.order == Order::Fence;
            self.has_prefetch |= effects.order == Order::Prefetch;
            self.vector_accesses += usize::from(effects.work == Work::VectorMemory);
            self.live.raise(&mut self.peak);
            self.nodes.push(Node {
                first: first as u32,
                end: end as u32,
                succs_start,
                succs_end: self.succs.len() as u32,
                uses_end: self.uses.len() as u32,
                preds: 0,
                gap,
                least_gap: if reads_early { EARLY_READ_GAP } else { 0 },
                passes,
                awaits_prefetch: last.op == Op::Drain(Drain::ASYNC_LOADS),
                is_carried: matches!(defs, [Operand::Virt(value), ..] if self.values[value.index()].is_carried),
                work: effects.work,
                order: effects.order,
                defined,
                pressure,
            });
            end = first;
            if effects.order == Order::Boundary {
                break;
            }
        }
        end
    }

    /// Takes in an instruction of the node that is being built, and returns the live values that it defines.
    fn add_operands(&mut self, (defs, uses): (&[Operand], &[Operand]), gap: u16) -> Counts {
        let (values, nodes) = (&mut self.values[..], &mut self.nodes[..]);
        let (number, region, block_start) = (nodes.len() as u32, self.region, self.block_start);
        let (mut defined, mut dying, mut previous_user) = (Counts::ZERO, Counts::ZERO, NONE);
        for operand in defs {
            let Some(value) = operand.vreg() else { continue };
            let entry = &values[value.index()];
            defined += Counts::one_if(entry.class, entry.region >= block_start);
            let mut next = if entry.region == region { entry.last_use } else { NONE };
            while let Some(&Use { node, previous, .. }) = self.uses.get(next as usize) {
                // One edge will do for the dwords of a tuple. The node itself is not in the list yet.
                if let Some(user) = nodes.get_mut(node as usize).filter(|_| node != previous_user) {
                    user.preds += 1;
                    self.succs.push(Succ { node, gap: gap.max(user.least_gap.into()), is_data: true });
                }
                (next, previous_user) = (previous, node);
            }
        }
        for operand in uses {
            let Some(value) = operand.vreg() else { continue };
            let entry = &mut values[value.index()];
            if entry.region != region {
                let dies = entry.region < block_start;
                dying += Counts::one_if(entry.class, dies);
                *entry = Value { region, uses: u32::from(!dies), last_use: NONE, ..*entry };
            }
            entry.uses += 1;
            let previous = std::mem::replace(&mut entry.last_use, self.uses.len() as u32);
            self.uses.push(Use { node: number, value, previous });
        }
        self.live += dying - defined;
        defined
    }

    fn order_access(&mut self, function: &Function, access: &Inst, order: Order) {
        let number = self.nodes.len() as u32;
        // A load into LDS needs a wait state after the write to M0.
        let gap = u16::from(function[access.defs()] == [Operand::Phys(Reg::M0)]);
        let add_edge = |node: u32| {
            self.succs.push(Succ { node, gap, is_data: false });
            self.nodes[node as usize].preds += 1;
        };
        if order == Order::Load {
            self.accesses.add_load(function, number, access, add_edge);
        } else {
            self.accesses.add_store(function, number, access, order, add_edge);
        }
    }

    /// Puts the latency of an asynchronous load between it and its wait.
    fn follow_prefetch(&mut self, inst: &Inst, gap: u16) {
        match (inst.op, &mut self.accesses.async_wait) {
            (Op::Drain(Drain::ASYNC_LOADS), wait) => *wait = Some((self.nodes.len() as u32, inst.mods.imm + 1)),
            (Op::Drain(Drain::ASYNC_MARK), Some((_, marks))) => *marks -= 1,
            (_, &mut Some((node, ..=0))) if inst.flags.contains(InstFlags::ASYNC) => {
                self.succs.push(Succ { node, gap, is_data: false });
                self.nodes[node as usize].preds += 1;
                self.accesses.async_wait = None;
            }
            _ => {}
        }
    }

    pub fn succs(&self, node: &Node) -> &[Succ] {
        &self.succs[node.succs_start as usize..node.succs_end as usize]
    }

    pub fn inputs(&self, node: usize) -> impl Iterator<Item = VReg> {
        self.uses[uses_of(&self.nodes, node)].iter().map(|it| it.value)
    }

    fn uses_of_value(&self, value: VReg) -> impl Iterator<Item = &Use> {
        let first = self.uses.get(self.values[value.index()].last_use as usize);
        std::iter::successors(first, |it| self.uses.get(it.previous as usize))
    }

    /// The nodes that read one of the [`Graph::inputs`], each once.
    pub fn users(&self, value: VReg) -> impl Iterator<Item = u32> {
        let mut previous = NONE;
        self.uses_of_value(value).map(|it| it.node).filter(move |&node| std::mem::replace(&mut previous, node) != node)
    }

    /// The uses of a value that are not consumed, and one more if it outlives the region.
    pub fn uses_left(&self, value: VReg) -> u32 {
        self.values[value.index()].uses
    }

    /// The values whose last use is in the region. No node may be consumed.
    pub fn dying(&self, class: Class) -> impl Iterator<Item = VReg> {
        self.uses.iter().filter(|it| it.previous == NONE).map(|it| it.value).filter(move |&value| {
            let entry = &self.values[value.index()];
            entry.class == class && entry.uses as usize == self.uses_of_value(value).count()
        })
    }

    /// Counts a node's uses as past, and returns by how much it changes the pressure.
    pub fn consume(&mut self, node: usize) -> Counts {
        let mut change = self.nodes[node].defined;
        for Use { value, .. } in &self.uses[uses_of(&self.nodes, node)] {
            let entry = &mut self.values[value.index()];
            entry.uses -= 1;
            change -= Counts::one_if(entry.class, entry.uses == 0);
        }
        change
    }

    /// Undoes [`Graph::consume`].
    pub fn restore(&mut self, node: usize) {
        for Use { value, .. } in &self.uses[uses_of(&self.nodes, node)] {
            self.values[value.index()].uses += 1;
        }
    }
}

fn uses_of(nodes: &[Node], node: usize) -> Range<usize> {
    nodes.get(node.wrapping_sub(1)).map_or(0, |previous| previous.uses_end as usize)..nodes[node].uses_end as usize
}

impl Value {
    /// For use before the block's first region is built. Returns what it adds to the live values.
    fn meet(&mut self, region: u32) -> Counts {
        Counts::one_if(self.class, std::mem::replace(&mut self.region, region) != region)
    }
}

impl Accesses {
    fn clear(&mut self) {
        self.loads.clear();
        self.invariant_loads.clear();
        self.stores.clear();
        (self.fence, self.async_wait) = (None, None);
    }

    fn add_load(&mut self, function: &Function, number: u32, load: &Inst, add_edge: impl FnMut(u32)) {
        let mut stores = self.stores.iter().rev().enumerate();
        let store = stores.find(|&(far, (_, store))| far == ALIAS_WINDOW || may_overlap(function, load, store));
        store.map(|(_, store)| store.0).or(self.fence).into_iter().for_each(add_edge);
        if load.flags.contains(InstFlags::INVARIANT) {
            self.invariant_loads.push(number);
        } else {
            self.loads.push((number, *load));
        }
    }

    /// Takes in a store or a fence.
    fn add_store(
        &mut self,
        function: &Function,
        number: u32,
        store: &Inst,
        order: Order,
        mut add_edge: impl FnMut(u32),
    ) {
        if let Some(next) = self.stores.last().map(|store| store.0).or(self.fence) {
            add_edge(next);
        }
        let mut far = self.loads.len();
        self.loads.retain(|(node, load)| {
            far -= 1;
            let must_wait = far >= ALIAS_WINDOW
                || match order {
                    Order::Store => may_overlap(function, store, load),
                    Order::Prefetch => Effects::of_op(load.op).work != Work::Lds,
                    _ => true,
                };
            if must_wait {
                add_edge(*node);
            }
            !must_wait
        });
        if order != Order::Store {
            self.invariant_loads.drain(..).rev().for_each(add_edge);
            self.stores.clear();
            self.fence = Some(number);
        } else {
            self.stores.push((number, *store));
        }
    }
}

impl Node {
    pub fn insts(&self) -> Range<usize> {
        self.first as usize..self.end as usize
    }
}

/// Where the node at the end of `insts` starts, and its effects. What sets the condition of a branch must stay last.
fn gather(function: &Function, insts: &[Inst], holds_branch: bool, quick_masks: Glue) -> (usize, Effects) {
    let order = if holds_branch { Order::Boundary } else { Order::Free };
    let (mut first, mut is_scc_live, mut all) = (
        insts.len(),
        holds_branch,
        Effects { order, glue: Glue::empty(), work: Effects::of_op(insts[insts.len() - 1].op).work },
    );
    loop {
        first -= 1;
        let inst = &insts[first];
        let Effects { order, glue, .. } = Effects::of(inst, &function[inst.defs()]);
        is_scc_live = glue.contains(Glue::READS_SCC) || is_scc_live && !glue.contains(Glue::WRITES_SCC);
        // An access in the middle of a node is rare, so such a node is simply made a boundary.
        let is_buried = first + 1 < insts.len() && order.max(all.order) != Order::Free;
        all.order = if is_buried { Order::Boundary } else { all.order.max(order) };
        if first == 0
            || !(is_scc_live
                || glue.contains(Glue::TAKES_MASK) && gives_mask(function, &insts[first - 1], inst, quick_masks))
        {
            return (first, all);
        }
    }
}

/// Whether `inst` takes its carry or its select mask from the vector instruction before it, and should stay next to
/// that. Together they can use VCC, and where an operand is fixed they must.
fn gives_mask(function: &Function, before: &Inst, inst: &Inst, quick_masks: Glue) -> bool {
    let glue = Effects::of_op(before.op).glue & (Glue::GIVES_CARRY | Glue::GIVES_CONDITION);
    let (Some(given), Some(taken)) = (function[before.defs()].last(), function[inst.src(2)].last()) else {
        return false;
    };
    let is_fixed = matches!(given, Operand::Fixed(..)) || matches!(taken, Operand::Fixed(..));
    (glue.intersects(quick_masks) || is_fixed && !glue.is_empty())
        && taken.vreg().is_some()
        && given.vreg() == taken.vreg()
}
