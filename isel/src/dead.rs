//! Drops the machine instructions and parameters that nothing needs: those that patterns looked through, and the unused
//! halves of 64-bit values.

use cranelift_entity::SecondaryMap;
use wavelift_mc::Flags;
use wavelift_mir::{Block, Class, Exit, Function, Inst, InstFlags, Op, Operand, Operands, VReg};

/// Where a register comes from.
#[derive(Clone, Copy, Default)]
enum Source {
    /// Nothing defines it, or it is known to be needed already.
    #[default]
    Done,
    Inst(Block, u32),
    Param(Block, Class, u32),
}

#[derive(Default)]
pub struct DeadCode {
    sources: SecondaryMap<VReg, Source>,
    /// Where each block's instructions start in `needed`.
    starts: SecondaryMap<Block, u32>,
    needed: Vec<bool>,
    /// For each instruction that reads SCC, the one in its block that wrote it.
    scc_writers: Vec<Option<u32>>,
    work: Vec<Source>,
}

impl DeadCode {
    pub fn run(&mut self, function: &mut Function) {
        self.index(function);
        while let Some(source) = self.work.pop() {
            self.mark(function, source);
        }
        self.sweep(function);
    }

    /// Finds where everything is defined, and starts from what has effects.
    fn index(&mut self, function: &Function) {
        self.sources.clear();
        self.sources.resize(function.classes.len());
        self.needed.clear();
        self.scc_writers.clear();
        for (block, data) in &function.blocks {
            self.starts[block] = self.scc_writers.len() as u32;
            for class in [Class::Scalar, Class::Vector] {
                for (index, param) in (0..).zip(&function[data[class].params]) {
                    self.sources[param.vreg().expect("a parameter is a register")] = Source::Param(block, class, index);
                }
            }
            let mut scc_writer = None;
            for (index, inst) in (0..).zip(&data.insts) {
                let flags = inst.opcode().map_or(Flags::empty(), |opcode| opcode.info().flags);
                self.scc_writers.push(scc_writer.filter(|_| flags.contains(Flags::READS_SCC)));
                if flags.contains(Flags::WRITES_SCC) {
                    scc_writer = Some(index);
                }
                let mut is_root = has_effect(inst, flags);
                for def in &function[inst.defs()] {
                    match def.vreg() {
                        Some(reg) => self.sources[reg] = Source::Inst(block, index),
                        None => is_root = true,
                    }
                }
                if is_root {
                    self.work.push(Source::Inst(block, index));
                }
            }
            self.work.extend(scc_writer.filter(|_| data.exit == Exit::IfScc).map(|index| Source::Inst(block, index)));
        }
        self.needed.resize(self.scc_writers.len(), false);
    }

    fn mark(&mut self, function: &Function, source: Source) {
        match source {
            Source::Done => {}
            Source::Inst(block, index) => {
                let place = (self.starts[block] + index) as usize;
                if !std::mem::replace(&mut self.needed[place], true) {
                    function[function.blocks[block].insts[index as usize].uses()].iter().for_each(|&it| self.need(it));
                    self.work.extend(self.scc_writers[place].map(|writer| Source::Inst(block, writer)));
                }
            }
            Source::Param(block, class, index) => {
                for &pred in &function.blocks[block][class].preds {
                    for edge in function.blocks[pred][class].succs.iter().filter(|edge| edge.target == block) {
                        self.need(function[edge.args][index as usize]);
                    }
                }
            }
        }
    }

    #[inline]
    fn need(&mut self, operand: Operand) {
        match operand.vreg().map(|reg| std::mem::take(&mut self.sources[reg])) {
            None | Some(Source::Done) => {}
            Some(source) => self.work.push(source),
        }
    }

    fn sweep(&mut self, function: &mut Function) {
        let mut needed = self.needed.iter();
        let Function { blocks, operands, .. } = function;
        let is_needed = |param: Operand| param.vreg().is_some_and(|reg| matches!(self.sources[reg], Source::Done));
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
