//! Which values are live on entry to each block: scalars in the linear graph, vectors in the logical one.
//!
//! Each value is followed back from its uses to its definition (Brandner et al., "Computing Liveness Sets for SSA-Form
//! Programs"), so the work grows with the result and not with blocks times values. The order of the instructions
//! within a block does not matter to the result, which therefore survives scheduling.

use cranelift_entity::EntityRef;
use wavelift_mir::{Block, Class, Function, VReg};

use crate::reset;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Sightings {
    def_block: u32,
    /// The last block that was seen to define or use the value.
    last_block: u32,
    /// The head of a list in `outside_uses`.
    last_use: u32,
}

#[derive(Default)]
pub struct Liveness {
    values: Vec<Sightings>,
    /// A block that uses a value from elsewhere, and the value's previous entry.
    outside_uses: Vec<(Block, u32)>,
    /// The values that have an entry in `outside_uses`.
    travellers: Vec<VReg>,
    /// For each block, the last value that was followed into it.
    visitor: Vec<u32>,
    stack: Vec<Block>,
    /// A list's number and one of its members.
    found: Vec<(u32, VReg)>,
    /// Where each list begins in `live_in`. A block has one for each class.
    starts: Vec<u32>,
    live_in: Vec<VReg>,
}

fn list_number(block: Block, class: Class) -> usize {
    2 * block.index() + class as usize
}

impl Liveness {
    pub fn compute(&mut self, function: &Function) {
        self.find_outside_uses(function);
        self.follow_uses(function);
        self.sort_by_block(function.blocks.len());
    }

    /// The values that are live on entry to a block, its parameters aside.
    #[inline]
    pub fn live_in(&self, block: Block, class: Class) -> &[VReg] {
        let list = list_number(block, class);
        &self.live_in[self.starts[list] as usize..self.starts[list + 1] as usize]
    }

    #[inline]
    pub fn def_block(&self, value: VReg) -> Block {
        Block::from_u32(self.values[value.index()].def_block)
    }

    fn find_outside_uses(&mut self, function: &Function) {
        reset(&mut self.values, function.classes.len(), Sightings { def_block: 0, last_block: 0, last_use: NONE });
        self.outside_uses.clear();
        self.travellers.clear();
        // The entry block can use only its own values, which is what every value starts as.
        for (block, data) in function.blocks.iter().skip(1) {
            let here = Sightings { def_block: block.as_u32(), last_block: block.as_u32(), last_use: NONE };
            for links in &data.links {
                for value in function[links.params].iter().filter_map(|operand| operand.vreg()) {
                    self.values[value.index()] = here;
                }
            }
            for inst in &data.insts {
                for value in function[inst.uses()].iter().filter_map(|operand| operand.vreg()) {
                    self.note_use(value, block);
                }
                for value in function[inst.defs()].iter().filter_map(|operand| operand.vreg()) {
                    self.values[value.index()] = here;
                }
            }
            for edge in data.links.iter().flat_map(|links| &links.succs) {
                for value in function[edge.args].iter().filter_map(|operand| operand.vreg()) {
                    self.note_use(value, block);
                }
            }
        }
    }

    #[inline]
    fn note_use(&mut self, value: VReg, block: Block) {
        let seen = &mut self.values[value.index()];
        if seen.last_block != block.as_u32() {
            seen.last_block = block.as_u32();
            if seen.last_use == NONE {
                self.travellers.push(value);
            }
            self.outside_uses.push((block, seen.last_use));
            seen.last_use = self.outside_uses.len() as u32 - 1;
        }
    }

    fn follow_uses(&mut self, function: &Function) {
        reset(&mut self.visitor, function.blocks.len(), NONE);
        self.found.clear();
        for &value in &self.travellers {
            let class = function.classes[value];
            let Sightings { def_block, mut last_use, .. } = self.values[value.index()];
            self.visitor[def_block as usize] = value.as_u32();
            while let Some(&(block, previous)) = self.outside_uses.get(last_use as usize) {
                self.stack.push(block);
                last_use = previous;
            }
            while let Some(block) = self.stack.pop() {
                if std::mem::replace(&mut self.visitor[block.index()], value.as_u32()) != value.as_u32() {
                    self.found.push((list_number(block, class) as u32, value));
                    for &pred in &function.blocks[block][class].preds {
                        self.stack.push(pred);
                    }
                }
            }
        }
    }

    fn sort_by_block(&mut self, blocks: usize) {
        reset(&mut self.starts, 2 * blocks + 1, 0);
        for &(list, _) in &self.found {
            self.starts[list as usize] += 1;
        }
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        reset(&mut self.live_in, self.found.len(), VReg::new(0));
        for &(list, value) in self.found.iter().rev() {
            self.starts[list as usize] -= 1;
            self.live_in[self.starts[list as usize] as usize] = value;
        }
    }
}
