//! The dependences of a *region*: the instructions between two that nothing may pass.
//!
//! A node is a run of instructions that stay together, because SCC or a carry passes between them. The graph is built
//! backwards, so node 0 is the last, and every edge leads to a lower number.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_mc::{Format, ValueType};
use wavelift_mir::{Block, Function, Inst, InstFlags, VReg};

use super::effects::{Effects, Order, may_overlap};
use crate::liveness::Liveness;
use crate::regset::CLASSES;
use crate::reset;

/// An access is compared with this many others at most, and taken to overlap the rest.
const ALIAS_WINDOW: usize = 48;

const NONE: u32 = u32::MAX;

/// A count of values for each class.
pub type Pressure = [i32; 2];

#[derive(Clone, Copy)]
pub struct Node {
    /// Its instructions' indices in the block.
    pub first: u32,
    pub end: u32,
    /// Where its successors end in `succs`. They start where those of the previous node end.
    succs_end: u32,
    /// How many edges lead to it.
    pub preds: u32,
    pub latency: u16,
    pub order: Order,
    /// The values that it defines and that are used.
    born: [u8; 2],
    /// The values that no other node uses, and no later code.
    own_sources: [u8; 2],
    /// The values that are live after it in the present order.
    pub pressure: Pressure,
}

#[derive(Clone, Copy)]
pub struct Succ {
    pub node: u32,
    /// Whether it reads a result, or only has to come later.
    pub is_data: bool,
}

#[derive(Clone, Copy, Default)]
struct Value {
    /// The region that last met it. `uses` and `last_user` are for that one.
    region: u32,
    /// The uses that are not scheduled yet, and one more if it outlives the region.
    uses: u32,
    /// The head of a list in `users`.
    last_user: u32,
    /// The node that has it among its own sources, if any.
    sole_user: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    succs: Vec<Succ>,
    /// The highest pressure in the present order.
    pub peak: Pressure,
    /// The values that are live before the region.
    pub live: Pressure,
    pub has_loads: bool,

    values: Vec<Value>,
    /// A node that uses a value, and the value's previous entry.
    users: Vec<(u32, u32)>,
    /// Counts up through the function. A value is live if a region since `block_start` has met it.
    region: u32,
    block_start: u32,
    /// Later accesses that a store or a fence may have to precede, with their nodes.
    loads: Vec<(u32, Inst)>,
    invariant_loads: Vec<u32>,
    /// Later stores and fences, nearest last. Each precedes the one before it here.
    stores: Vec<(u32, Inst)>,
    fence: Option<u32>,
}

impl Graph {
    pub fn start_function(&mut self, function: &Function) {
        reset(&mut self.values, function.classes.len(), Value::default());
        self.region = 0;
    }

    /// Starts at the end of a block.
    pub fn start_block(&mut self, function: &Function, liveness: &Liveness, block: Block) {
        self.region += 1;
        self.block_start = self.region;
        self.live = [0; 2];
        for class in CLASSES {
            for edge in &function.blocks[block][class].succs {
                let args = function[edge.args].iter().filter_map(|arg| arg.vreg());
                for value in liveness.live_in(edge.target, class).chain(args) {
                    self.make_live(function, value);
                }
            }
        }
    }

    /// Builds the graph of the region that ends before `end`, and returns where it starts. A wall is a region alone.
    pub fn build(&mut self, function: &Function, insts: &[Inst], mut end: usize, mut is_scc_live: bool) -> usize {
        self.region += 1;
        self.peak = self.live;
        self.has_loads = false;
        self.fence = None;
        self.nodes.clear();
        self.succs.clear();
        self.users.clear();
        self.loads.clear();
        self.invariant_loads.clear();
        self.stores.clear();
        // The branch's condition must stay last.
        let mut order = if is_scc_live { Order::Wall } else { Order::Free };
        while end > 0 {
            let (mut first, mut latency) = (end, 0);
            loop {
                first -= 1;
                let effects = Effects::of(function, &insts[first]);
                is_scc_live = effects.reads_scc || is_scc_live && !effects.writes_scc;
                // An access in the middle of a node is too rare to be worth describing.
                let is_buried = first + 1 < end && effects.order.max(order) != Order::Free;
                order = if is_buried { Order::Wall } else { order.max(effects.order) };
                latency = latency.max(effects.latency);
                if first == 0 || !is_scc_live && !takes_mask(function, &insts[first - 1], &insts[first]) {
                    break;
                }
            }
            if order == Order::Wall && !self.nodes.is_empty() {
                break;
            }
            self.add_node(function, insts, first..end, order, latency);
            end = first;
            if std::mem::replace(&mut order, Order::Free) == Order::Wall {
                break;
            }
        }
        end
    }

    /// Goes back over instructions that keep their order, and returns the highest pressure among them.
    pub fn skip(&mut self, function: &Function, insts: &[Inst]) -> Pressure {
        let mut peak = self.live;
        for inst in insts.iter().rev() {
            for value in function[inst.defs()].iter().filter_map(|operand| operand.vreg()) {
                self.live[function.classes[value] as usize] -=
                    i32::from(self.values[value.index()].region == self.region);
            }
            for value in function[inst.uses()].iter().filter_map(|operand| operand.vreg()) {
                self.make_live(function, value);
            }
            peak = [0, 1].map(|class| peak[class].max(self.live[class]));
        }
        peak
    }

    /// For use before the block's first region is built.
    #[inline]
    fn make_live(&mut self, function: &Function, value: VReg) {
        if std::mem::replace(&mut self.values[value.index()].region, self.region) != self.region {
            self.live[function.classes[value] as usize] += 1;
        }
    }

    #[inline]
    fn add_node(&mut self, function: &Function, insts: &[Inst], range: Range<usize>, order: Order, latency: u16) {
        let (number, pressure) = (self.nodes.len() as u32, self.live);
        let (mut born, mut own_sources) = ([0u8; 2], [0u8; 2]);
        for inst in insts[range.clone()].iter().rev() {
            for value in function[inst.defs()].iter().filter_map(|operand| operand.vreg()) {
                let Value { region, mut last_user, .. } = self.values[value.index()];
                if region < self.block_start {
                    continue;
                }
                let class = function.classes[value] as usize;
                self.live[class] -= 1;
                born[class] = born[class].saturating_add(1);
                while region == self.region
                    && let Some(&(user, previous)) = self.users.get(last_user as usize)
                {
                    if user != number {
                        self.add_edge(user, true);
                    }
                    last_user = previous;
                }
            }
            for value in function[inst.uses()].iter().filter_map(|operand| operand.vreg()) {
                let (entry, class) = (&mut self.values[value.index()], function.classes[value] as usize);
                if entry.region < self.block_start {
                    self.live[class] += 1;
                    own_sources[class] = own_sources[class].wrapping_add(1);
                    *entry = Value { region: self.region, uses: 0, last_user: NONE, sole_user: number };
                } else if entry.region != self.region {
                    *entry = Value { region: self.region, uses: 1, last_user: NONE, sole_user: NONE };
                } else if let Some(user) = self.nodes.get_mut(entry.sole_user as usize) {
                    user.own_sources[class] = user.own_sources[class].saturating_sub(1);
                    entry.sole_user = NONE;
                }
                entry.uses += 1;
                let previous = std::mem::replace(&mut entry.last_user, self.users.len() as u32);
                self.users.push((number, previous));
            }
        }
        match order {
            Order::Free | Order::Wall => {}
            Order::Load => self.order_load(function, number, &insts[range.start]),
            Order::Store | Order::Fence => self.order_store(function, number, &insts[range.start], order),
        }
        let latency = if born == [0; 2] { 0 } else { latency };
        self.has_loads |= latency != 0;
        self.peak = [0, 1].map(|class| self.peak[class].max(self.live[class]));
        let (first, end, succs_end) = (range.start as u32, range.end as u32, self.succs.len() as u32);
        self.nodes.push(Node { first, end, succs_end, preds: 0, latency, order, born, own_sources, pressure });
    }

    /// Adds an edge from the node that is being built.
    #[inline]
    fn add_edge(&mut self, node: u32, is_data: bool) {
        self.succs.push(Succ { node, is_data });
        self.nodes[node as usize].preds += 1;
    }

    fn order_load(&mut self, function: &Function, number: u32, load: &Inst) {
        let mut stores = self.stores.iter().rev().enumerate();
        let store = stores.find(|&(far, (_, store))| far == ALIAS_WINDOW || may_overlap(function, load, store));
        if let Some(next) = store.map(|(_, store)| store.0).or(self.fence) {
            self.add_edge(next, false);
        }
        if load.flags.contains(InstFlags::INVARIANT) {
            self.invariant_loads.push(number);
        } else {
            self.loads.push((number, *load));
        }
    }

    fn order_store(&mut self, function: &Function, number: u32, store: &Inst, order: Order) {
        if let Some(next) = self.stores.last().map(|store| store.0).or(self.fence) {
            self.add_edge(next, false);
        }
        let mut loads = std::mem::take(&mut self.loads);
        let mut far = loads.len();
        loads.retain(|(node, load)| {
            far -= 1;
            let must_wait = order == Order::Fence || far >= ALIAS_WINDOW || may_overlap(function, store, load);
            if must_wait {
                self.add_edge(*node, false);
            }
            !must_wait
        });
        self.loads = loads;
        if order == Order::Fence {
            while let Some(node) = self.invariant_loads.pop() {
                self.add_edge(node, false);
            }
            self.stores.clear();
            self.fence = Some(number);
        } else {
            self.stores.push((number, *store));
        }
    }

    #[inline]
    pub fn succs(&self, node: usize) -> &[Succ] {
        let start = node.checked_sub(1).map_or(0, |previous| self.nodes[previous].succs_end);
        &self.succs[start as usize..self.nodes[node].succs_end as usize]
    }

    /// Counts a node's uses as past, and returns by how much it changes the pressure.
    #[inline]
    pub fn consume(&mut self, function: &Function, insts: &[Inst], node: usize) -> Pressure {
        let mut change = self.nodes[node].born.map(i32::from);
        for inst in &insts[self.nodes[node].insts()] {
            for value in function[inst.uses()].iter().filter_map(|operand| operand.vreg()) {
                let uses = &mut self.values[value.index()].uses;
                *uses -= 1;
                if *uses == 0 {
                    change[function.classes[value] as usize] -= 1;
                }
            }
        }
        change
    }

    /// Undoes [`Graph::consume`].
    pub fn restore(&mut self, function: &Function, insts: &[Inst], node: usize) {
        for inst in &insts[self.nodes[node].insts()] {
            for value in function[inst.uses()].iter().filter_map(|operand| operand.vreg()) {
                self.values[value.index()].uses += 1;
            }
        }
    }
}

impl Node {
    /// The most that it adds to the pressure, wherever it goes.
    #[inline]
    pub fn most_growth(&self) -> Pressure {
        [0, 1].map(|class| i32::from(self.born[class]) - i32::from(self.own_sources[class]))
    }

    #[inline]
    pub fn insts(&self) -> Range<usize> {
        self.first as usize..self.end as usize
    }
}

/// Whether `inst` takes its carry or its select mask from the vector instruction before it. Together they can use VCC.
#[inline]
fn takes_mask(function: &Function, before: &Inst, inst: &Inst) -> bool {
    let Some(opcode) = inst.opcode() else { return false };
    opcode.info().src[2].value == ValueType::Mask
        && before.opcode().is_some_and(|opcode| matches!(opcode.info().format, Format::Vop2 | Format::Vopc))
        && function[inst.src(2)]
            .last()
            .and_then(|mask| mask.vreg())
            .is_some_and(|mask| function[before.defs()].last().and_then(|result| result.vreg()) == Some(mask))
}
