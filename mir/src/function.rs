//! A kernel as machine instructions, in SSA form until registers are assigned.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{Class, Frame, Inst, Op, Operand, Operands, VReg};

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// A block belongs to two graphs, as in Mesa's ACO.
///
/// The wave follows the *linear* graph, and so do scalar registers. A lane follows the *logical* graph, and so do
/// vector registers, because an instruction leaves alone the lanes that are elsewhere. A block that only moves masks
/// about is not in the logical graph. One that is has an [`Op::Leave`] if it has logical successors; where there are
/// two and `Leave` has no mask, they are also its linear successors, in the same order.
///
/// Selection numbers the blocks so that each loop is a run, with one edge back from its last logical block, and all
/// other edges lead forward. Critical edges are not split, but a block with one predecessor has no parameters.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The instructions, without the final branch.
    pub insts: Vec<Inst>,
    /// The final branch.
    pub exit: Exit,
    /// The linear graph, then the logical one: index with a [`Class`].
    pub links: [Links; 2],
    /// How many loops enclose it.
    pub loop_depth: u32,
}

/// A block's place in the graph of one register class.
#[derive(Clone, Debug, Default)]
pub struct Links {
    /// The block parameters, which stand for phis.
    pub params: Operands,
    /// The predecessors.
    pub preds: SmallVec<[Block; 2]>,
    /// The edges to the successors.
    pub succs: SmallVec<[Edge; 2]>,
}

/// An edge of one of the two graphs.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The successor.
    pub target: Block,
    /// For each parameter, a register of its class, a constant or `Undef`.
    pub args: Operands,
}

/// How the wave leaves a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// The wave ends, unless the block has returned.
    #[default]
    End,
    /// To the one linear successor.
    Jump,
    /// To the first linear successor if SCC is set, or else to the second.
    IfScc,
    /// To the first linear successor if any lane is active, or else to the second.
    IfAnyLane,
    /// As `IfAnyLane`, but running the first successor with no lanes is harmless if its instructions are.
    SkipIfNoLane,
}

/// A function in machine IR.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Every block, in the layout or not.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The blocks in the order of their code.
    pub layout: Vec<Block>,
    /// The register file of each virtual register.
    pub classes: PrimaryMap<VReg, Class>,
    /// The pool into which every [`Operands`] points.
    pub operands: Vec<Operand>,
    /// The private memory.
    pub frame: Frame,
    /// SGPRs below this number are never allocated.
    pub reserved_sgprs: u16,
    /// The same for VGPRs.
    pub reserved_vgprs: u16,
    /// The most work-items in a group, all of which must find registers at once.
    pub max_group_size: u32,
    /// The most VGPRs that the author wants it to have, with the AGPRs if they share a file. Zero sets no limit.
    pub max_vgprs: u32,
    /// LDS bytes for each group, which bound the occupancy that is worth aiming at.
    pub lds_size: u32,
    /// Whether any instruction is the user's own, from inline assembly.
    pub has_assembly: bool,
    /// Whether any instruction is an [`Op::Group`](crate::Op::Group).
    pub has_groups: bool,
    /// For each class, how many stores of a register to a spill slot the allocator has added.
    pub spills: [u32; 2],
    /// Emptied instruction lists, kept for their allocations.
    spare_lists: Vec<Vec<Inst>>,
}

impl Function {
    /// Empties the function and keeps its allocations.
    pub fn clear(&mut self) {
        for block in self.blocks.values_mut().rev() {
            block.insts.clear();
            self.spare_lists.push(std::mem::take(&mut block.insts));
        }
        self.blocks.clear();
        self.layout.clear();
        self.classes.clear();
        self.operands.clear();
        (self.frame, self.reserved_vgprs, self.spills) = Default::default();
        (self.has_assembly, self.has_groups) = (false, false);
    }

    /// Adds an empty block, which is not in the layout yet.
    pub fn add_block(&mut self) -> Block {
        let insts = self.spare_lists.pop().unwrap_or_default();
        self.blocks.push(BlockData { insts, ..BlockData::default() })
    }

    /// Appends to the pool.
    pub fn add_operands(&mut self, operands: &[Operand]) -> Operands {
        let start = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
        Operands { start, len: operands.len() as u32 }
    }

    /// An instruction with these result and source slots, which is in no block yet.
    pub fn new_inst(&mut self, op: Op, dst: &[&[Operand]], src: &[&[Operand]]) -> Inst {
        let start = self.operands.len();
        let mut add = |slot: Option<&&[Operand]>| {
            match slot.copied().unwrap_or_default() {
                [] => {}
                &[only] => self.operands.push(only),
                &[lo, hi] => self.operands.extend_from_slice(&[lo, hi]),
                tuple => self.operands.extend_from_slice(tuple),
            }
            self.operands.len()
        };
        let ends =
            [add(dst.first()), add(dst.get(1)), add(src.first()), add(src.get(1)), add(src.get(2)), add(src.get(3))];
        Inst::new(op, start, ends)
    }

    /// Adds an edge to the graph of one class.
    pub fn link(&mut self, class: Class, from: Block, target: Block, args: Operands) {
        self.blocks[from][class].succs.push(Edge { target, args });
        self.blocks[target][class].preds.push(from);
    }
}

impl Index<Operands> for Function {
    type Output = [Operand];

    fn index(&self, operands: Operands) -> &[Operand] {
        &self.operands[operands.range()]
    }
}

impl IndexMut<Operands> for Function {
    fn index_mut(&mut self, operands: Operands) -> &mut [Operand] {
        &mut self.operands[operands.range()]
    }
}

impl Index<Class> for BlockData {
    type Output = Links;

    fn index(&self, class: Class) -> &Links {
        &self.links[class as usize]
    }
}

impl IndexMut<Class> for BlockData {
    fn index_mut(&mut self, class: Class) -> &mut Links {
        &mut self.links[class as usize]
    }
}
