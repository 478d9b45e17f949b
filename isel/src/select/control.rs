//! Control flow: the two graphs, EXEC, and the masks of lanes that wait for a block.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Exit, Op, Type, Value};
use wavelift_mc::op;
use wavelift_mir::{self as mir, Class, Operand, Operands};

use super::moves::OpenLoop;
use super::{Parts, Selection, Val};
use crate::divergence::Spread;
use crate::structure::Entry;

/// Some of the active lanes: those in a mask or, if `inverted`, the others.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub mask: Val,
    pub inverted: bool,
}

/// The lanes that have gathered so far for a block.
#[derive(Clone, Copy)]
struct Gathered {
    block: Block,
    mask: Val,
}

/// An edge to a block that has no machine block yet.
#[derive(Clone)]
struct Arrival {
    from: mir::Block,
    class: Class,
    /// Its place among the successors of `from`.
    successor: usize,
    /// A run of [`Control::snapshots`].
    gathered: Range<usize>,
    previous: Option<usize>,
}

#[derive(Clone, Default)]
struct BlockState {
    last_arrival: Option<usize>,
    machine: Option<mir::Block>,
    saved_exec: Option<Val>,
    /// For an [`Entry::Remainder`], its share of the branch's lanes.
    share: Option<Lanes>,
}

#[derive(Default)]
pub(super) struct Control {
    blocks: SecondaryMap<Block, BlockState>,
    arrivals: Vec<Arrival>,
    /// Sorted by block.
    gathered: Vec<Gathered>,
    snapshots: Vec<Gathered>,
}

impl Control {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.arrivals.clear();
        self.gathered.clear();
        self.snapshots.clear();
    }

    fn arrivals(&self, block: Block, class: Class) -> SmallVec<[Arrival; 4]> {
        let indices = std::iter::successors(self.blocks[block].last_arrival, |&index| self.arrivals[index].previous);
        let mut all: SmallVec<_> = indices.map(|it| self.arrivals[it].clone()).filter(|it| it.class == class).collect();
        all.reverse();
        all
    }
}

/// The arguments of an edge, by [`Class`].
type EdgeArgs = [Parts; 2];

fn gathered_for(list: &[Gathered], block: Block) -> Option<Val> {
    list.binary_search_by_key(&block, |it| it.block).ok().map(|index| list[index].mask)
}

impl Selection<'_> {
    /// Starts a block: joins the edges into it, sets EXEC and defines its parameters.
    pub(super) fn enter(&mut self, block: Block) {
        self.block = block;
        self.track_loops();
        let entry = self.found.structure.blocks[block].entry;
        self.start_machine_block(block);
        let mut params = EdgeArgs::default();
        let homes: SmallVec<[Parts; 4]> = (self.body.params(block).iter())
            .map(|&param| {
                let (class, dwords) = self.param_home(param, block);
                let parts = self.new_parts(class, dwords);
                params[class as usize].extend_from_slice(&parts);
                parts
            })
            .collect();
        let [scalar_params, vector_params] = params;
        self.join_linear_edges(scalar_params);
        if entry != Entry::Direct {
            self.wake_lanes(entry);
        }
        self.state.control.blocks[block].machine = Some(self.current);
        self.func.blocks[self.current][Class::Vector].params = self.func.add_operands(&vector_params);
        for arrival in self.state.control.arrivals(block, Class::Vector) {
            self.complete(&arrival);
        }
        for (&param, parts) in self.body.params(block).iter().zip(&homes) {
            if self.body.ty(param) == Type::I1 && entry != Entry::Direct {
                self.state.lane_copies[param] = self.store_parts(parts);
                let mask = self.valu(op::V_CMP_NE_U32, &[Val::ZERO, Val::of(parts)]);
                self.define(param, &mask);
            } else {
                self.define(param, parts);
            }
        }
    }

    fn track_loops(&mut self) {
        let (cfg, block) = (self.cfg, self.block);
        while self.state.moves.loops.pop_if(|open| !cfg.contains(open.id, block)).is_some() {}
        if let Some(id) = cfg.loop_headed_by(block) {
            let preheader = cfg.idom(block).expect("a loop has a preheader");
            let machine_preheader = self.state.control.blocks[preheader].machine.expect("the preheader came first");
            let first_reg = self.func.classes.next_key();
            self.state.moves.loops.push(OpenLoop { id, preheader, machine_preheader, first_reg });
        }
    }

    /// Continues in a new machine block, which is in the loops that `like` is in.
    fn start_machine_block(&mut self, like: Block) {
        self.current = self.func.add_block();
        self.func.layout.push(self.current);
        self.func.blocks[self.current].loop_depth = self.cfg.loop_of(like).map_or(0, |around| self.cfg[around].depth);
        self.scc = None;
    }

    /// The class and size of a parameter. Lanes that wait hold an `i1` as 0 or 1, since masks move on without them.
    fn param_home(&self, param: Value, block: Block) -> (Class, usize) {
        let is_vector = self.found.divergence.values[param].contains(Spread::VECTOR);
        match self.body.ty(param) {
            Type::I1 if !self.found.divergence.blocks[block].awaited => (Class::Scalar, self.mask_dwords()),
            ty => (if is_vector { Class::Vector } else { Class::Scalar }, ty.dwords() as usize),
        }
    }

    /// Links the linear edges into the current block, with a further parameter for each mask that they disagree on.
    fn join_linear_edges(&mut self, mut params: Parts) {
        let arrivals = self.state.control.arrivals(self.block, Class::Scalar);
        let no_lanes = Val::constant(0, self.mask_dwords());
        let carried = self.carried_masks(self.block);
        let control = &mut self.state.control;
        let mut gathered = std::mem::take(&mut control.gathered);
        gathered.clear();
        for arrival in &arrivals {
            gathered.extend_from_slice(&control.snapshots[arrival.gathered.clone()]);
        }
        gathered.extend(carried.iter().map(|&block| Gathered { block, mask: no_lanes }));
        gathered.sort_by_key(|it| it.block);
        gathered.dedup_by_key(|it| it.block);

        let mut merged = SmallVec::<[Block; 4]>::new();
        for Gathered { block, mask } in &mut gathered {
            let on_edge =
                |arrival: &Arrival| gathered_for(&self.state.control.snapshots[arrival.gathered.clone()], *block);
            if carried.contains(block) || arrivals.iter().any(|arrival| on_edge(arrival) != Some(*mask)) {
                *mask = self.new_val(Class::Scalar, self.mask_dwords());
                params.extend_from_slice(mask);
                merged.push(*block);
            }
        }
        self.state.control.gathered = gathered;
        self.func.blocks[self.current][Class::Scalar].params = self.func.add_operands(&params);
        for arrival in &arrivals {
            if !merged.is_empty() {
                let old = self.func.blocks[arrival.from][Class::Scalar].succs[arrival.successor].args;
                let mut args = Parts::from_slice(&self.func[old]);
                let on_edge = &self.state.control.snapshots[arrival.gathered.clone()];
                merged.iter().for_each(|&it| args.extend_from_slice(&gathered_for(on_edge, it).unwrap_or(no_lanes)));
                let args = self.func.add_operands(&args);
                self.func.blocks[arrival.from][Class::Scalar].succs[arrival.successor].args = args;
            }
            self.complete(arrival);
        }
    }

    /// The blocks after a divergent loop whose masks grow from one iteration to the next, sorted.
    fn carried_masks(&self, header: Block) -> SmallVec<[Block; 4]> {
        let divergence = &self.found.divergence;
        let divergent =
            self.cfg.loop_headed_by(header).filter(|&id| divergence.blocks[header].divergent_loop == id.into());
        let exits = divergent.into_iter().flat_map(|id| divergence.exits(id));
        exits.filter(|&exit| self.found.structure.blocks[exit].entry == Entry::Gather).collect()
    }

    fn complete(&mut self, arrival: &Arrival) {
        self.func.blocks[arrival.from][arrival.class].succs[arrival.successor].target = self.current;
        self.func.blocks[self.current][arrival.class].preds.push(arrival.from);
    }

    /// Sets EXEC to the lanes that wait for the block, skips it if there may be none, and starts its logical part.
    fn wake_lanes(&mut self, entry: Entry) {
        let (block, exec) = (self.block, self.exec());
        let saved = |this: &Self, source: Block| this.state.control.blocks[source].saved_exec.expect("it is planned");
        let copy = self.for_mask(op::S_MOV_B32, op::S_MOV_B64);
        match entry {
            Entry::Direct | Entry::Ignore => {}
            Entry::Restore(source) => self.salu_to(copy, exec, &[saved(self, source)]),
            Entry::Remainder(source) => {
                let share = self.state.control.blocks[block].share.expect("the branch came first");
                self.narrow(exec, saved(self, source), share);
            }
            Entry::Gather => {
                let gathered = &mut self.state.control.gathered;
                let mask = gathered_for(gathered, block).unwrap_or(Val::constant(0, exec.len()));
                gathered.retain(|it| it.block != block);
                self.salu_to(copy, exec, &[mask]);
            }
        }
        let (prologue, logical) = (self.current, self.func.blocks.next_key());
        self.func.blocks[prologue][Class::Scalar].succs.push(mir::Edge { target: logical, args: Operands::default() });
        self.func.blocks[prologue].exit = mir::Exit::Jump;
        if let (Entry::Remainder(_) | Entry::Gather, Some(resume)) = (entry, self.resume()) {
            self.func.blocks[prologue].exit = mir::Exit::SkipIfNoLane;
            self.link(Class::Scalar, resume, &[]);
        }
        self.start_machine_block(block);
        self.func.blocks[logical][Class::Scalar].preds.push(prologue);
    }

    /// `dst = all & lanes`.
    fn narrow(&mut self, dst: Val, all: Val, lanes: Lanes) {
        let opcode = match lanes.inverted {
            true => self.for_mask(op::S_ANDN2_B32, op::S_ANDN2_B64),
            false => self.for_mask(op::S_AND_B32, op::S_AND_B64),
        };
        self.salu_to(opcode, dst, &[all, lanes.mask]);
    }

    fn resume(&self) -> Option<Block> {
        self.found.divergence.blocks[self.block].resume.expand()
    }

    /// Where the wave goes once lanes wait for `target`.
    fn first_awaited(&self, target: Block) -> Block {
        self.resume().filter(|&resume| self.cfg.index(resume) < self.cfg.index(target)).unwrap_or(target)
    }

    fn is_awaited(&self, block: Block) -> bool {
        self.found.divergence.blocks[block].awaited
    }

    /// Ends the current block.
    pub(super) fn leave(&mut self) {
        let data = &self.body[self.block];
        match (data.exit, &data.edges[..]) {
            (Exit::Jump, &[edge]) => self.jump(edge, true),
            (Exit::Branch(condition), &[taken, other]) if self.found.divergence.blocks[self.block].splits => {
                self.split(condition, [taken, other]);
            }
            (Exit::Branch(condition), &[taken, other]) => self.branch(condition, [taken, other]),
            _ => self.func.blocks[self.current].exit = mir::Exit::End,
        }
    }

    /// Sends all the active lanes along an edge.
    fn jump(&mut self, edge: Edge, may_save: bool) {
        let [scalar_args, vector_args] = self.edge_args(edge);
        self.end_logical_part(Val::NONE);
        if may_save {
            self.save_exec();
        }
        self.func.blocks[self.current].exit = mir::Exit::Jump;
        self.link(Class::Vector, edge.target, &vector_args);
        if self.is_awaited(edge.target) {
            self.park(edge.target, None);
            self.link(Class::Scalar, self.first_awaited(edge.target), &[]);
        } else {
            self.link(Class::Scalar, edge.target, &scalar_args);
        }
    }

    /// A branch that all the active lanes take the same way.
    fn branch(&mut self, condition: Value, edges: [Edge; 2]) {
        let args = edges.map(|edge| (!self.is_awaited(edge.target)).then(|| self.edge_args(edge)));
        let mask = (!self.is_scalar_bool(condition)).then(|| self.mask(condition));
        self.end_logical_part(Val::NONE);
        self.save_exec();
        match mask {
            Some(mask) => drop(self.active_part(mask)),
            None => self.set_scc(condition),
        }
        let from = self.current;
        self.func.blocks[from].exit = mir::Exit::IfScc;
        let gathered = SmallVec::<[Gathered; 4]>::from_slice(&self.state.control.gathered);
        for (edge, args) in edges.into_iter().zip(args) {
            if let Some([scalar_args, vector_args]) = args {
                self.current = from;
                self.link(Class::Vector, edge.target, &vector_args);
                self.link(Class::Scalar, edge.target, &scalar_args);
                continue;
            }
            // The lanes start to wait in a block of the edge's own, whose moves nothing after it can reuse.
            self.start_machine_block(edge.target);
            self.func.link(Class::Scalar, from, self.current, Operands::default());
            self.func.link(Class::Vector, from, self.current, Operands::default());
            self.jump(edge, false);
            self.state.control.gathered.clear();
            self.state.control.gathered.extend_from_slice(&gathered);
        }
    }

    /// A branch that may send lanes both ways. The wave goes on with those bound for the earlier block.
    fn split(&mut self, condition: Value, [taken, other]: [Edge; 2]) {
        let is_reversed = self.cfg.index(other.target) < self.cfg.index(taken.target);
        let (near, far) = if is_reversed { (other, taken) } else { (taken, other) };
        let ([near_scalars, near_vectors], [_, far_vectors]) = (self.edge_args(near), self.edge_args(far));
        let lanes = self.lanes_where(condition, !is_reversed);
        self.end_logical_part(lanes.mask);
        let mut logical = [(near.target, near_vectors), (far.target, far_vectors)];
        logical.rotate_left(usize::from(lanes.inverted));
        for (target, args) in logical {
            self.link(Class::Vector, target, &args);
        }
        self.park(far.target, Some(Lanes { inverted: !lanes.inverted, ..lanes }));
        if self.is_awaited(near.target) {
            self.save_exec();
            self.park(near.target, Some(lanes));
            self.func.blocks[self.current].exit = mir::Exit::Jump;
            return self.link(Class::Scalar, self.first_awaited(near.target), &[]);
        }
        self.keep_lanes(lanes);
        let repeats = self.cfg.index(near.target) <= self.cfg.index(self.block);
        self.func.blocks[self.current].exit = if repeats { mir::Exit::IfAnyLane } else { mir::Exit::SkipIfNoLane };
        self.link(Class::Scalar, near.target, &near_scalars);
        self.link(Class::Scalar, self.first_awaited(far.target), &[]);
    }

    /// Switches the other lanes off, saving EXEC first if the plan asks for it.
    fn keep_lanes(&mut self, lanes: Lanes) {
        let both = match lanes.inverted {
            true => self.for_mask(op::S_ANDN1_SAVEEXEC_B32, op::S_ANDN1_SAVEEXEC_B64),
            false => self.for_mask(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64),
        };
        if self.found.structure.blocks[self.block].saves_exec && self.target.has(both) {
            self.state.control.blocks[self.block].saved_exec = Some(self.salu(both, &[lanes.mask]));
        } else {
            self.save_exec();
            self.narrow(self.exec(), self.exec(), lanes);
        }
    }

    fn save_exec(&mut self) {
        if self.found.structure.blocks[self.block].saves_exec {
            self.state.control.blocks[self.block].saved_exec = Some(self.copy_exec());
        }
    }

    fn copy_exec(&mut self) -> Val {
        self.salu(self.for_mask(op::S_MOV_B32, op::S_MOV_B64), &[self.exec()])
    }

    /// Notes that some of the active lanes, or all, now wait for `block`.
    fn park(&mut self, block: Block, lanes: Option<Lanes>) {
        match self.found.structure.blocks[block].entry {
            Entry::Remainder(_) => self.state.control.blocks[block].share = lanes,
            Entry::Gather => {
                let place = self.state.control.gathered.binary_search_by_key(&block, |it| it.block);
                let new = match lanes {
                    Some(lanes) => {
                        let new = self.new_val(Class::Scalar, self.mask_dwords());
                        self.narrow(new, self.exec(), lanes);
                        new
                    }
                    None if place.is_ok() => self.exec(),
                    None => self.copy_exec(),
                };
                match place {
                    Ok(index) => {
                        let old = self.state.control.gathered[index].mask;
                        let union = self.salu(self.for_mask(op::S_OR_B32, op::S_OR_B64), &[old, new]);
                        self.state.control.gathered[index].mask = union;
                    }
                    Err(index) => self.state.control.gathered.insert(index, Gathered { block, mask: new }),
                }
            }
            _ => {}
        }
    }

    fn end_logical_part(&mut self, mask: Val) {
        self.push(mir::Op::Leave, &[], &[&mask]);
        self.scc = None;
    }

    fn edge_args(&mut self, edge: Edge) -> EdgeArgs {
        let mut args = EdgeArgs::default();
        for (&arg, &param) in self.body.list(edge.args).iter().zip(self.body.params(edge.target)) {
            let (class, dwords) = self.param_home(param, edge.target);
            let parts = match class {
                _ if self.body[arg].op == Op::Undef => Parts::from_elem(Operand::Undef, dwords),
                Class::Vector => self.lane_values(arg),
                Class::Scalar if self.body.ty(arg) == Type::I1 => Parts::from_slice(&self.mask(arg)),
                Class::Scalar => self.parts(arg),
            };
            args[class as usize].extend_from_slice(&parts);
        }
        args
    }

    /// Adds an edge from the current machine block to where `target` starts in the graph of one class.
    fn link(&mut self, class: Class, target: Block, args: &[Operand]) {
        if self.cfg.index(target) <= self.cfg.index(self.block) {
            let mut args = Parts::from_slice(args);
            for exit in self.carried_masks(target).into_iter().filter(|_| class == Class::Scalar) {
                args.extend_from_slice(&gathered_for(&self.state.control.gathered, exit).expect("the header made it"));
            }
            let (header, args) = (self.state.control.blocks[target].machine, self.func.add_operands(&args));
            return self.func.link(class, self.current, header.expect("the header came first"), args);
        }
        let args = self.func.add_operands(args);
        let successors = &mut self.func.blocks[self.current][class].succs;
        successors.push(mir::Edge { target: self.current, args });
        let control = &mut self.state.control;
        let start = control.snapshots.len();
        if class == Class::Scalar {
            control.snapshots.extend_from_slice(&control.gathered);
        }
        let previous = control.blocks[target].last_arrival.replace(control.arrivals.len());
        let (successor, gathered) = (successors.len() - 1, start..control.snapshots.len());
        control.arrivals.push(Arrival { from: self.current, class, successor, gathered, previous });
    }
}
