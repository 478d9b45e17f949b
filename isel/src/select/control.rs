//! Control flow: where the wave goes, EXEC, and the masks of lanes that wait for a block.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Exit, Value};
use wavelift_mc::op;
use wavelift_mir::{self as mir, Class, Operands};

use super::edges::{Gathered, gathered_for};
use super::moves::OpenLoop;
use super::{MachineValue, Selection};
use crate::reconvergence::Entry;

/// Some of the active lanes: those in a mask or, if `inverted`, the others.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub mask: MachineValue,
    pub inverted: bool,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    saved_exec: Option<MachineValue>,
    /// For an [`Entry::Remainder`], its share of the branch's lanes.
    share: Option<Lanes>,
}

#[derive(Default)]
pub(super) struct Control {
    blocks: SecondaryMap<Block, BlockState>,
}

impl Control {
    pub fn clear(&mut self) {
        self.blocks.clear();
    }
}

impl Selection<'_> {
    /// Starts a block: joins the edges into it, sets EXEC and defines its parameters.
    pub(super) fn enter(&mut self, block: Block) {
        self.block = block;
        self.track_loops();
        let entry = self.analyses.reconvergence.blocks[block].entry;
        self.start_machine_block(block);
        self.begin_block();
        if entry != Entry::Direct {
            self.wake_lanes(entry);
        }
        self.begin_logical_part();
    }

    fn track_loops(&mut self) {
        let (cfg, block) = (self.cfg, self.block);
        while self.state.moves.loops.pop_if(|open| !cfg.contains(open.id, block)).is_some() {}
        if let Some(id) = cfg.loop_headed_by(block) {
            let preheader = cfg.idom(block).expect("a loop has a preheader");
            let machine_preheader = self.state.edges.machine_block(preheader).expect("the preheader came first");
            let first_reg = self.func.classes.next_key();
            self.state.moves.loops.push(OpenLoop { id, preheader, machine_preheader, first_reg, hoisted: 0 });
        }
    }

    /// Continues in a new machine block, which is in the loops that `like` is in.
    fn start_machine_block(&mut self, like: Block) {
        self.current = self.func.add_block();
        self.func.layout.push(self.current);
        self.func.blocks[self.current].loop_depth = self.cfg.loop_of(like).map_or(0, |around| self.cfg[around].depth);
        self.scc = None;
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
                let gathered = &mut self.state.edges.gathered;
                let mask = gathered_for(gathered, block).unwrap_or(MachineValue::constant(0, exec.len()));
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
    fn narrow(&mut self, dst: MachineValue, all: MachineValue, lanes: Lanes) {
        let opcode = match lanes.inverted {
            true => self.for_mask(op::S_ANDN2_B32, op::S_ANDN2_B64),
            false => self.for_mask(op::S_AND_B32, op::S_AND_B64),
        };
        self.salu_to(opcode, dst, &[all, lanes.mask]);
    }

    fn resume(&self) -> Option<Block> {
        self.analyses.divergence.blocks[self.block].resume.expand()
    }

    /// Where the wave goes once lanes wait for `target`.
    fn first_awaited(&self, target: Block) -> Block {
        self.resume().filter(|&resume| self.cfg.index(resume) < self.cfg.index(target)).unwrap_or(target)
    }

    fn is_awaited(&self, block: Block) -> bool {
        self.analyses.divergence.blocks[block].awaited
    }

    /// Ends the current block.
    pub(super) fn leave(&mut self) {
        let data = &self.body[self.block];
        match (data.exit, &data.edges[..]) {
            (Exit::Jump, &[edge]) => self.jump(edge, true),
            (Exit::Branch(condition), &[taken, other]) if self.analyses.divergence.blocks[self.block].splits => {
                self.split(condition, [taken, other]);
            }
            (Exit::Branch(condition), &[taken, other]) => self.branch(condition, [taken, other]),
            _ if self.is_callee() => self.return_from(self.block),
            _ => self.func.blocks[self.current].exit = mir::Exit::End,
        }
    }

    /// Sends all the active lanes along an edge.
    fn jump(&mut self, edge: Edge, may_save: bool) {
        let [scalar_args, vector_args] = self.edge_args(edge);
        self.tag(edge.target);
        self.end_logical_part(MachineValue::NONE);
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
        self.end_logical_part(MachineValue::NONE);
        self.save_exec();
        match mask {
            Some(mask) => drop(self.active_part(mask)),
            None => self.set_scc(condition),
        }
        let from = self.current;
        self.func.blocks[from].exit = mir::Exit::IfScc;
        let gathered = SmallVec::<[Gathered; 4]>::from_slice(&self.state.edges.gathered);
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
            self.state.edges.gathered.clear();
            self.state.edges.gathered.extend_from_slice(&gathered);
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
        if self.analyses.reconvergence.blocks[self.block].saves_exec && self.target.has(both) {
            self.state.control.blocks[self.block].saved_exec = Some(self.salu(both, &[lanes.mask]));
        } else {
            self.save_exec();
            self.narrow(self.exec(), self.exec(), lanes);
        }
    }

    fn save_exec(&mut self) {
        if self.analyses.reconvergence.blocks[self.block].saves_exec {
            self.state.control.blocks[self.block].saved_exec = Some(self.copy_exec());
        }
    }

    pub(super) fn set_exec(&mut self, mask: MachineValue) {
        self.salu_to(self.for_mask(op::S_MOV_B32, op::S_MOV_B64), self.exec(), &[mask]);
    }

    pub(super) fn copy_exec(&mut self) -> MachineValue {
        self.salu(self.for_mask(op::S_MOV_B32, op::S_MOV_B64), &[self.exec()])
    }

    /// Notes that some of the active lanes, or all, now wait for `block`.
    fn park(&mut self, block: Block, lanes: Option<Lanes>) {
        match self.analyses.reconvergence.blocks[block].entry {
            Entry::Remainder(_) => self.state.control.blocks[block].share = lanes,
            Entry::Gather => {
                let index = self.state.edges.gathered.binary_search_by_key(&block, |it| it.block);
                let new = match lanes {
                    Some(lanes) => {
                        let new = self.new_val(Class::Scalar, self.mask_dwords());
                        self.narrow(new, self.exec(), lanes);
                        new
                    }
                    None if index.is_ok() => self.exec(),
                    None => self.copy_exec(),
                };
                match index {
                    Ok(index) => {
                        let old = self.state.edges.gathered[index].mask;
                        let union = self.salu(self.for_mask(op::S_OR_B32, op::S_OR_B64), &[old, new]);
                        self.state.edges.gathered[index].mask = union;
                    }
                    Err(index) => self.state.edges.gathered.insert(index, Gathered { block, mask: new }),
                }
            }
            _ => {}
        }
    }

    fn end_logical_part(&mut self, mask: MachineValue) {
        self.push(mir::Op::Leave, MachineValue::NONE, &[mask]);
        self.scc = None;
    }
}
