//! The edges of the two graphs, with their parameters. A linear edge also carries the masks of gathered lanes.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Op, Type, Value};
use wavelift_mc::op;
use wavelift_mir::{self as mir, Class, Operands};

use super::machine_value::Slot;
use super::{MachineValue, Part, Selection};
use crate::divergence::Uniformity;
use crate::reconvergence::Entry;

/// The lanes that have gathered so far for a block.
#[derive(Clone, Copy)]
pub(super) struct Gathered {
    pub block: Block,
    pub mask: MachineValue,
}

/// An edge to a block that has no machine block yet.
#[derive(Clone, Copy)]
struct Arrival {
    from: mir::Block,
    /// Its index among the successors of `from`.
    successor: usize,
    /// A run of [`Edges::snapshots`].
    gathered: Operands,
    /// The next edge to the same block, in the same graph.
    next: Option<u32>,
}

#[derive(Clone, Default)]
struct BlockState {
    /// By [`Class`], the first and the last.
    arrivals: [Option<(u32, u32)>; 2],
    machine: Option<mir::Block>,
}

#[derive(Default)]
pub(super) struct Edges {
    blocks: SecondaryMap<Block, BlockState>,
    arrivals: Vec<Arrival>,
    /// Sorted by block.
    pub gathered: Vec<Gathered>,
    snapshots: Vec<Gathered>,
    /// The parameters of a block, or the arguments of an edge.
    values: Vec<(Class, MachineValue)>,
}

impl Edges {
    pub fn clear(&mut self, blocks: usize) {
        self.blocks.clear();
        self.blocks.resize(blocks);
        self.arrivals.clear();
        self.gathered.clear();
        self.snapshots.clear();
    }

    /// Where a block's logical part starts, once it has been entered.
    pub fn machine_block(&self, block: Block) -> Option<mir::Block> {
        self.blocks[block].machine
    }

    /// The registers of the parameters of the block that was begun last.
    pub fn param_values(&self) -> impl Iterator<Item = MachineValue> {
        self.values.iter().map(|&(_, val)| val)
    }

    fn arrivals(&self, block: Block, class: Class) -> impl Iterator<Item = &Arrival> {
        let first = self.blocks[block].arrivals[class as usize].map(|(first, _)| first);
        let arrival = |index: u32| &self.arrivals[index as usize];
        std::iter::successors(first.map(arrival), move |earlier| earlier.next.map(arrival))
    }

    fn gathered_on(&self, arrival: &Arrival) -> &[Gathered] {
        &self.snapshots[arrival.gathered.range()]
    }

    /// Adds those of `values` that are of one class to a function's pool.
    fn list_values(&self, class: Class, func: &mut mir::Function) -> Operands {
        let start = func.operands.len();
        for &(_, val) in self.values.iter().filter(|&&(other, _)| other == class) {
            val.append_to(&mut func.operands);
        }
        Operands { start: start as u32, len: (func.operands.len() - start) as u32 }
    }
}

/// The arguments of an edge, by [`Class`].
type EdgeArgs = [Operands; 2];

/// A list with more dwords at its end.
fn extended(func: &mut mir::Function, list: Operands, more: impl Iterator<Item = MachineValue>) -> Operands {
    let start = func.operands.len();
    func.operands.extend_from_within(list.range());
    more.for_each(|val| val.append_to(&mut func.operands));
    Operands { start: start as u32, len: (func.operands.len() - start) as u32 }
}

pub(super) fn gathered_for(list: &[Gathered], block: Block) -> Option<MachineValue> {
    list.binary_search_by_key(&block, |it| it.block).ok().map(|index| list[index].mask)
}

impl Selection<'_> {
    /// Gives the block's parameters their registers, and joins its linear edges in the current machine block.
    pub(super) fn begin_block(&mut self) {
        let block = self.block;
        self.state.edges.values.clear();
        for &param in self.body.params(block) {
            let (class, dwords) = self.param_home(param, block);
            let val = self.new_val(class, dwords);
            self.state.edges.values.push((class, val));
        }
        self.join_linear_edges();
    }

    /// Joins the block's logical edges in the current machine block, and defines its parameters.
    pub(super) fn begin_logical_part(&mut self) {
        let block = self.block;
        self.state.edges.blocks[block].machine = Some(self.current);
        self.complete_edges(Class::Vector);
        for (index, &param) in self.body.params(block).iter().enumerate() {
            let (_, mut val) = self.state.edges.values[index];
            if self.body.ty(param) == Type::I1 && self.analyses.divergence.blocks[block].awaited {
                self.keep_lane_copy(param, &[val.part()]);
                val = self.valu(op::V_CMP_NE_U32, &[MachineValue::ZERO, val]);
            }
            self.define(param, val);
        }
    }

    /// The class and size of a parameter. Lanes that wait hold an `i1` as 0 or 1, since masks move on without them.
    fn param_home(&self, param: Value, block: Block) -> (Class, usize) {
        let is_vector = self.analyses.divergence.values[param].contains(Uniformity::VECTOR);
        match self.body.ty(param) {
            Type::I1 if !self.analyses.divergence.blocks[block].awaited => (Class::Scalar, self.mask_dwords()),
            ty => (if is_vector { Class::Vector } else { Class::Scalar }, ty.dwords() as usize),
        }
    }

    /// Links the linear edges into the current block, with a further parameter for each mask that they disagree on.
    fn join_linear_edges(&mut self) {
        self.complete_edges(Class::Scalar);
        let (no_lanes, carried) = (MachineValue::constant(0, self.mask_dwords()), self.carried_masks(self.block));
        let mut gathered = std::mem::take(&mut self.state.edges.gathered);
        gathered.clear();
        for arrival in self.state.edges.arrivals(self.block, Class::Scalar) {
            gathered.extend(self.state.edges.gathered_on(arrival));
        }
        gathered.extend(carried.iter().map(|&block| Gathered { block, mask: no_lanes }));
        gathered.sort_by_key(|it| it.block);
        gathered.dedup_by_key(|it| it.block);
        let mut merged = SmallVec::<[Gathered; 4]>::new();
        for it in &mut gathered {
            let edges = &self.state.edges;
            let differs = |arrival| gathered_for(edges.gathered_on(arrival), it.block) != Some(it.mask);
            if carried.contains(&it.block) || edges.arrivals(self.block, Class::Scalar).any(differs) {
                it.mask = self.new_val(Class::Scalar, self.mask_dwords());
                merged.push(*it);
            }
        }
        self.state.edges.gathered = gathered;
        if merged.is_empty() {
            return;
        }
        let (edges, func) = (&self.state.edges, &mut *self.func);
        let params = func.blocks[self.current][Class::Scalar].params;
        func.blocks[self.current][Class::Scalar].params = extended(func, params, merged.iter().map(|it| it.mask));
        for arrival in edges.arrivals(self.block, Class::Scalar) {
            let masks = merged.iter().map(|it| gathered_for(edges.gathered_on(arrival), it.block).unwrap_or(no_lanes));
            let args = func.blocks[arrival.from][Class::Scalar].succs[arrival.successor].args;
            func.blocks[arrival.from][Class::Scalar].succs[arrival.successor].args = extended(func, args, masks);
        }
    }

    /// The blocks after a divergent loop whose masks grow from one iteration to the next, sorted.
    fn carried_masks(&self, header: Block) -> SmallVec<[Block; 4]> {
        let divergence = &self.analyses.divergence;
        match divergence.blocks[header].divergent_loop.expand() {
            Some(id) if self.cfg[id].header == header => divergence
                .exits(id)
                .filter(|&exit| self.analyses.reconvergence.blocks[exit].entry == Entry::Gather)
                .collect(),
            _ => SmallVec::new(),
        }
    }

    /// Gives the current machine block the parameters and the edges of one graph.
    fn complete_edges(&mut self, class: Class) {
        let (edges, func) = (&self.state.edges, &mut *self.func);
        func.blocks[self.current][class].params = edges.list_values(class, func);
        for arrival in edges.arrivals(self.block, class) {
            func.blocks[arrival.from][class].succs[arrival.successor].target = self.current;
            func.blocks[self.current][class].preds.push(arrival.from);
        }
    }

    /// Whether an undefined argument needs no move. A uniform VGPR or mask needs one, since its lanes must agree.
    fn takes_any_bits(&self, param: Value) -> bool {
        let uniformity = self.analyses.divergence.values[param];
        uniformity.contains(Uniformity::DIVERGENT)
            || !uniformity.contains(Uniformity::VECTOR) && self.body.ty(param) != Type::I1
    }

    pub(super) fn edge_args(&mut self, edge: Edge) -> EdgeArgs {
        if edge.args.is_empty() {
            return EdgeArgs::default();
        }
        self.state.edges.values.clear();
        // The constants of a whole tile are left to the allocator, which sets them on this edge alone.
        let is_wide = self.body.list(edge.args).len() >= 16;
        for (&arg, &param) in self.body.list(edge.args).iter().zip(self.body.params(edge.target)) {
            let (class, dwords) = self.param_home(param, edge.target);
            let val = match class {
                _ if matches!(self.body[arg].op, Op::Undef) && self.takes_any_bits(param) => {
                    MachineValue::of(&[Part::UNDEFINED; 2][..dwords])
                }
                Class::Vector if is_wide && self.body.as_const(arg).is_some() && self.body.ty(arg) != Type::I1 => {
                    self.get(arg)
                }
                Class::Vector => self.lane_values(arg),
                Class::Scalar if self.body.ty(arg) == Type::I1 => self.mask(arg),
                Class::Scalar => self.get(arg),
            };
            self.state.edges.values.push((class, val));
        }
        let edges = &self.state.edges;
        [edges.list_values(Class::Scalar, self.func), edges.list_values(Class::Vector, self.func)]
    }

    /// Adds an edge from the current machine block to where `target` starts in the graph of one class.
    pub(super) fn link(&mut self, class: Class, target: Block, mut args: Operands) {
        if let Some(header) = self.state.edges.blocks[target].machine {
            let carried = if class == Class::Scalar { self.carried_masks(target) } else { SmallVec::new() };
            if !carried.is_empty() {
                let mask = |&exit| gathered_for(&self.state.edges.gathered, exit).expect("the header made it");
                args = extended(self.func, args, carried.iter().map(mask));
            }
            return self.func.link(class, self.current, header, args);
        }
        let successors = &mut self.func.blocks[self.current][class].succs;
        successors.push(mir::Edge { target: self.current, args });
        let edges = &mut self.state.edges;
        let mut gathered = Operands { start: edges.snapshots.len() as u32, len: 0 };
        if class == Class::Scalar && !edges.gathered.is_empty() {
            edges.snapshots.extend_from_slice(&edges.gathered);
            gathered.len = edges.gathered.len() as u32;
        }
        let index = edges.arrivals.len() as u32;
        let (_, last) = edges.blocks[target].arrivals[class as usize].get_or_insert((index, index));
        if let Some(earlier) = edges.arrivals.get_mut(std::mem::replace(last, index) as usize) {
            earlier.next = Some(index);
        }
        edges.arrivals.push(Arrival { from: self.current, successor: successors.len() - 1, gathered, next: None });
    }
}
