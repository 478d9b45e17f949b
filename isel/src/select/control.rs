//! Control flow: the two graphs, EXEC, and the masks of lanes that wait for a block.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Exit, Op, Type, Value};
use wavelift_mc::op;
use wavelift_mir::{self as mir, Class, Operands};

use super::moves::OpenLoop;
use super::val::Slot;
use super::{Part, Selection, Val};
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
#[derive(Clone, Copy)]
struct Arrival {
    from: mir::Block,
    /// Its place among the successors of `from`.
    successor: usize,
    /// A run of [`Control::snapshots`].
    gathered: Operands,
    /// The next edge to the same block, in the same graph.
    next: Option<u32>,
}

#[derive(Clone, Default)]
struct BlockState {
    /// By [`Class`], the first and the last.
    arrivals: [Option<(u32, u32)>; 2],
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
    /// The parameters of a block, or the arguments of an edge.
    values: Vec<(Class, Val)>,
}

impl Control {
    pub fn clear(&mut self, blocks: usize) {
        self.blocks.clear();
        self.blocks.resize(blocks);
        self.arrivals.clear();
        self.gathered.clear();
        self.snapshots.clear();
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
fn extended(func: &mut mir::Function, list: Operands, more: impl Iterator<Item = Val>) -> Operands {
    let start = func.operands.len();
    func.operands.extend_from_within(list.range());
    more.for_each(|val| val.append_to(&mut func.operands));
    Operands { start: start as u32, len: (func.operands.len() - start) as u32 }
}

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
        self.state.control.values.clear();
        for &param in self.body.params(block) {
            let (class, dwords) = self.param_home(param, block);
            let val = self.new_val(class, dwords);
            self.state.control.values.push((class, val));
        }
        self.join_linear_edges();
        if entry != Entry::Direct {
            self.wake_lanes(entry);
        }
        self.state.control.blocks[block].machine = Some(self.current);
        self.complete_edges(Class::Vector);
        for (index, &param) in self.body.params(block).iter().enumerate() {
            let (_, mut val) = self.state.control.values[index];
            if self.body.ty(param) == Type::I1 && entry != Entry::Direct {
                self.keep_lane_copy(param, &[val.part()]);
                val = self.valu(op::V_CMP_NE_U32, &[Val::ZERO, val]);
            }
            self.define(param, val);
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
    fn join_linear_edges(&mut self) {
        self.complete_edges(Class::Scalar);
        let (no_lanes, carried) = (Val::constant(0, self.mask_dwords()), self.carried_masks(self.block));
        let mut gathered = std::mem::take(&mut self.state.control.gathered);
        gathered.clear();
        for arrival in self.state.control.arrivals(self.block, Class::Scalar) {
            gathered.extend(self.state.control.gathered_on(arrival));
        }
        gathered.extend(carried.iter().map(|&block| Gathered { block, mask: no_lanes }));
        gathered.sort_by_key(|it| it.block);
        gathered.dedup_by_key(|it| it.block);
        let mut merged = SmallVec::<[Gathered; 4]>::new();
        for it in &mut gathered {
            let control = &self.state.control;
            let differs = |arrival| gathered_for(control.gathered_on(arrival), it.block) != Some(it.mask);
            if carried.contains(&it.block) || control.arrivals(self.block, Class::Scalar).any(differs) {
                it.mask = self.new_val(Class::Scalar, self.mask_dwords());
                merged.push(*it);
            }
        }
        self.state.control.gathered = gathered;
        if merged.is_empty() {
            return;
        }
        let (control, func) = (&self.state.control, &mut *self.func);
        let params = func.blocks[self.current][Class::Scalar].params;
        func.blocks[self.current][Class::Scalar].params = extended(func, params, merged.iter().map(|it| it.mask));
        for arrival in control.arrivals(self.block, Class::Scalar) {
            let masks =
                merged.iter().map(|it| gathered_for(control.gathered_on(arrival), it.block).unwrap_or(no_lanes));
            let args = func.blocks[arrival.from][Class::Scalar].succs[arrival.successor].args;
            func.blocks[arrival.from][Class::Scalar].succs[arrival.successor].args = extended(func, args, masks);
        }
    }

    /// The blocks after a divergent loop whose masks grow from one iteration to the next, sorted.
    #[inline]
    fn carried_masks(&self, header: Block) -> SmallVec<[Block; 4]> {
        let divergence = &self.found.divergence;
        match divergence.blocks[header].divergent_loop.expand() {
            Some(id) if self.cfg[id].header == header => {
                divergence.exits(id).filter(|&exit| self.found.structure.blocks[exit].entry == Entry::Gather).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// Gives the current machine block the parameters and the edges of one graph.
    fn complete_edges(&mut self, class: Class) {
        let (control, func) = (&self.state.control, &mut *self.func);
        func.blocks[self.current][class].params = control.list_values(class, func);
        for arrival in control.arrivals(self.block, class) {
            func.blocks[arrival.from][class].succs[arrival.successor].target = self.current;
            func.blocks[self.current][class].preds.push(arrival.from);
        }
    }

    /// Sets EXEC to the lanes that wait for the block, skips it if there may be none, and starts its logical part.
    fn wake_lanes(&mut self, entry: Entry) {
        let (block, exec) = (self.block, self.exec());
        let saved = |this: &Self, source: Block| this.state.control.blocks[source].saved_exec.expect("it is planned");
        match entry {
            Entry::Direct | Entry::Ignore => {}
            Entry::Restore(source) => self.set_exec(saved(self, source)),
            Entry::Remainder(source) => {
                let share = self.state.control.blocks[block].share.expect("the branch came first");
                self.narrow(exec, saved(self, source), share);
            }
            Entry::Gather => {
                let gathered = &mut self.state.control.gathered;
                let mask = gathered_for(gathered, block).unwrap_or(Val::constant(0, exec.len()));
                gathered.retain(|it| it.block != block);
                self.set_exec(mask);
            }
            Entry::Tagged => self.wake_tagged(),
        }
        let (prologue, logical) = (self.current, self.func.blocks.next_key());
        self.func.blocks[prologue][Class::Scalar].succs.push(mir::Edge { target: logical, args: Operands::default() });
        self.func.blocks[prologue].exit = mir::Exit::Jump;
        if let (Entry::Remainder(_) | Entry::Gather | Entry::Tagged, Some(resume)) = (entry, self.resume()) {
            self.func.blocks[prologue].exit = mir::Exit::SkipIfNoLane;
            self.link(Class::Scalar, resume, Operands::default());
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
        self.tag(edge.target);
        self.end_logical_part(Val::NONE);
        if may_save {
            self.save_exec();
        }
        self.func.blocks[self.current].exit = mir::Exit::Jump;
        self.link(Class::Vector, edge.target, vector_args);
        if self.is_awaited(edge.target) {
            self.park(edge.target, None);
            self.link(Class::Scalar, self.first_awaited(edge.target), Operands::default());
        } else {
            self.link(Class::Scalar, edge.target, scalar_args);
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
                self.link(Class::Vector, edge.target, vector_args);
                self.link(Class::Scalar, edge.target, scalar_args);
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
        self.tag_sides(lanes, [near.target, far.target]);
        self.end_logical_part(lanes.mask);
        let logical = [(near.target, near_vectors), (far.target, far_vectors)];
        for (target, args) in if lanes.inverted { [logical[1], logical[0]] } else { logical } {
            self.link(Class::Vector, target, args);
        }
        self.park(far.target, Some(Lanes { inverted: !lanes.inverted, ..lanes }));
        if self.is_awaited(near.target) {
            self.save_exec();
            self.park(near.target, Some(lanes));
            self.func.blocks[self.current].exit = mir::Exit::Jump;
            return self.link(Class::Scalar, self.first_awaited(near.target), Operands::default());
        }
        self.keep_lanes(lanes);
        let repeats = self.cfg.index(near.target) <= self.cfg.index(self.block);
        self.func.blocks[self.current].exit = if repeats { mir::Exit::IfAnyLane } else { mir::Exit::SkipIfNoLane };
        self.link(Class::Scalar, near.target, near_scalars);
        self.link(Class::Scalar, self.first_awaited(far.target), Operands::default());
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

    pub(super) fn set_exec(&mut self, mask: Val) {
        self.salu_to(self.for_mask(op::S_MOV_B32, op::S_MOV_B64), self.exec(), &[mask]);
    }

    pub(super) fn copy_exec(&mut self) -> Val {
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
        self.push(mir::Op::Leave, Val::NONE, &[mask]);
        self.scc = None;
    }

    fn edge_args(&mut self, edge: Edge) -> EdgeArgs {
        if edge.args.is_empty() {
            return EdgeArgs::default();
        }
        self.state.control.values.clear();
        for (&arg, &param) in self.body.list(edge.args).iter().zip(self.body.params(edge.target)) {
            let (class, dwords) = self.param_home(param, edge.target);
            let val = match class {
                _ if matches!(self.body[arg].op, Op::Undef) => Val::of(&[Part::UNDEFINED; 2][..dwords]),
                Class::Vector => self.lane_values(arg),
                Class::Scalar if self.body.ty(arg) == Type::I1 => self.mask(arg),
                Class::Scalar => self.get(arg),
            };
            self.state.control.values.push((class, val));
        }
        let control = &self.state.control;
        [control.list_values(Class::Scalar, self.func), control.list_values(Class::Vector, self.func)]
    }

    /// Adds an edge from the current machine block to where `target` starts in the graph of one class.
    fn link(&mut self, class: Class, target: Block, mut args: Operands) {
        if let Some(header) = self.state.control.blocks[target].machine {
            let carried = if class == Class::Scalar { self.carried_masks(target) } else { SmallVec::new() };
            if !carried.is_empty() {
                let mask = |&exit| gathered_for(&self.state.control.gathered, exit).expect("the header made it");
                args = extended(self.func, args, carried.iter().map(mask));
            }
            return self.func.link(class, self.current, header, args);
        }
        let successors = &mut self.func.blocks[self.current][class].succs;
        successors.push(mir::Edge { target: self.current, args });
        let control = &mut self.state.control;
        let mut gathered = Operands { start: control.snapshots.len() as u32, len: 0 };
        if class == Class::Scalar && !control.gathered.is_empty() {
            control.snapshots.extend_from_slice(&control.gathered);
            gathered.len = control.gathered.len() as u32;
        }
        let index = control.arrivals.len() as u32;
        let (_, last) = control.blocks[target].arrivals[class as usize].get_or_insert((index, index));
        if let Some(earlier) = control.arrivals.get_mut(std::mem::replace(last, index) as usize) {
            earlier.next = Some(index);
        }
        control.arrivals.push(Arrival { from: self.current, successor: successors.len() - 1, gathered, next: None });
    }
}
