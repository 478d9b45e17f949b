//! Drops the machine instructions and parameters that nothing needs: those that patterns looked through, and the unused
//! halves of 64-bit values.

use cranelift_entity::EntityRef;
use wavelift_mc::Flags;
use wavelift_mir::{Block, Class, Exit, Function, Inst, InstFlags, Op, Operand, Operands};

/// After this many walks over a nest of loops, all that it carries round counts as needed, to keep time linear.
const MAX_ROUNDS: u32 = 4;

#[derive(Default)]
pub struct DeadCode {
    /// By register.
    live: Vec<bool>,
    /// By instruction, in the order of the blocks.
    needed: Vec<bool>,
    /// Where each block's instructions start in `needed`.
    starts: Vec<usize>,
}

impl DeadCode {
    /// Walks backwards, and over a nest of loops again while that makes more of what its headers receive needed.
    pub fn run(&mut self, function: &mut Function) {
        self.live.clear();
        self.live.resize(function.classes.len(), false);
        self.starts.clear();
        self.needed.clear();
        for data in function.blocks.values() {
            self.starts.push(self.needed.len());
            self.needed.resize(self.needed.len() + data.insts.len(), false);
        }
        let mut end = function.blocks.len();
        while end > 0 {
            let last = Block::new(end - 1);
            let targets = function.blocks[last][Class::Scalar].succs.iter().map(|edge| edge.target.index());
            let start = targets.fold(end - 1, usize::min);
            let blocks = || (start..end).rev().map(Block::new);
            for round in 1.. {
                for block in blocks() {
                    self.mark_arguments(function, block, round == MAX_ROUNDS);
                    self.mark_instructions(function, block);
                }
                if !blocks().fold(false, |grew, block| self.mark_arguments(function, block, false) | grew) {
                    break;
                }
            }
            end = start;
        }
        self.sweep(function);
    }

    /// Marks the arguments of live parameters, or of all that are carried round. Returns whether any is news.
    fn mark_arguments(&mut self, function: &Function, block: Block, all_carried: bool) -> bool {
        let mut grew = false;
        for class in [Class::Scalar, Class::Vector] {
            for edge in &function.blocks[block][class].succs {
                for (&arg, &param) in
                    function[edge.args].iter().zip(&function[function.blocks[edge.target][class].params])
                {
                    if all_carried && edge.target <= block {
                        self.mark(param);
                    }
                    if self.is_live(param) {
                        grew |= !self.is_live(arg);
                        self.mark(arg);
                    }
                }
            }
        }
        grew
    }

    fn mark_instructions(&mut self, function: &Function, block: Block) {
        let data = &function.blocks[block];
        let mut needs_scc = data.exit == Exit::IfScc;
        for (index, inst) in data.insts.iter().enumerate().rev() {
            let flags = inst.opcode().map_or(Flags::empty(), |opcode| opcode.info().flags);
            let place = self.starts[block.index()] + index;
            if !self.needed[place] {
                let is_needed = function[inst.defs()].iter().any(|&def| self.is_live(def))
                    || needs_scc && flags.contains(Flags::WRITES_SCC)
                    || has_effect(inst, flags);
                if !is_needed {
                    continue;
                }
                self.needed[place] = true;
                function[inst.uses()].iter().for_each(|&operand| self.mark(operand));
            }
            needs_scc = flags.contains(Flags::READS_SCC) || needs_scc && !flags.contains(Flags::WRITES_SCC);
        }
    }

    /// A physical register always is.
    #[inline]
    fn is_live(&self, operand: Operand) -> bool {
        operand.vreg().is_none_or(|reg| self.live[reg.index()])
    }

    #[inline]
    fn mark(&mut self, operand: Operand) {
        if let Some(reg) = operand.vreg() {
            self.live[reg.index()] = true;
        }
    }

    fn sweep(&mut self, function: &mut Function) {
        let mut needed = self.needed.iter();
        let Function { blocks, operands, .. } = function;
        let is_needed = |param: Operand| self.is_live(param);
        for block in blocks.keys() {
            blocks[block].insts.retain(|_| needed.next() == Some(&true));
            for class in [Class::Scalar, Class::Vector] {
                let params = blocks[block][class].params;
                if operands[params.range()].iter().all(|&param| is_needed(param)) {
                    continue;
                }
                for index in 0..blocks[block][class].preds.len() {
                    let pred = blocks[block][class].preds[index];
                    for edge in blocks[pred][class].succs.iter_mut().filter(|edge| edge.target == block) {
                        keep(operands, &mut edge.args, params, is_needed);
                    }
                }
                keep(operands, &mut blocks[block][class].params, params, is_needed);
            }
        }
    }
}

/// Shortens a list to the places where `params` has a needed parameter.
fn keep(operands: &mut [Operand], list: &mut Operands, params: Operands, is_needed: impl Fn(Operand) -> bool) {
    let mut kept = 0;
    for (item, param) in list.range().zip(params.range()) {
        if is_needed(operands[param]) {
            operands[(list.start + kept) as usize] = operands[item];
            kept += 1;
        }
    }
    list.len = kept;
}

fn has_effect(inst: &Inst, flags: Flags) -> bool {
    const EFFECTS: Flags = Flags::STORE
        .union(Flags::ATOMIC)
        .union(Flags::SIDE_EFFECT)
        .union(Flags::WRITES_EXEC)
        .union(Flags::ENDS_PROGRAM);
    matches!(inst.op, Op::Inputs | Op::Leave | Op::Drain(_))
        || flags.intersects(EFFECTS)
        || inst.flags.contains(InstFlags::ORDERED)
}
