//! Drops the machine instructions and parameters that nothing needs: those that patterns looked through, and the unused
//! halves of 64-bit values.

use cranelift_entity::EntityRef;
use wavelift_mc::Flags;
use wavelift_mir::{Block, Class, Exit, Function, Inst, InstFlags, Op, Operand, Operands};

/// After this many walks over a nest of loops, every loop-carried value counts as needed, to keep time linear.
const MAX_ROUNDS: u32 = 4;

#[derive(Default)]
pub struct DeadCode {
    /// By register.
    live: Vec<bool>,
    /// The instructions that are not needed so far, each with its block, last first.
    unneeded: Vec<(Block, u32)>,
}

impl DeadCode {
    /// Walks backwards, and repeats each loop nest until no more loop-carried values become needed.
    pub fn run(&mut self, function: &mut Function) {
        self.live.clear();
        self.live.resize(function.classes.len(), false);
        self.unneeded.clear();
        let mut end = function.blocks.len();
        while end > 0 {
            let last = Block::new(end - 1);
            let targets = function.blocks[last][Class::Scalar].succs.iter().map(|edge| edge.target.index());
            let (start, found_before) = (targets.fold(end, usize::min), self.unneeded.len());
            let blocks = || (start.min(end - 1)..end).rev().map(Block::new);
            for round in 1.. {
                self.unneeded.truncate(found_before);
                for block in blocks() {
                    self.mark_arguments(function, block, round == MAX_ROUNDS);
                    self.mark_instructions(function, block);
                }
                if start == end || !blocks().fold(false, |grew, it| self.mark_arguments(function, it, false) | grew) {
                    break;
                }
            }
            end = start.min(end - 1);
        }
        self.sweep(function);
    }

    /// Marks the arguments of live parameters, or of all loop-carried ones. Returns whether it marked a new one.
    fn mark_arguments(&mut self, function: &Function, block: Block, all_carried: bool) -> bool {
        let (live, mut grew) = (&mut self.live[..], false);
        for class in [Class::Scalar, Class::Vector] {
            for edge in function.blocks[block][class].succs.iter().filter(|edge| edge.args.len > 0) {
                let params = &function[function.blocks[edge.target][class].params];
                for (&arg, &param) in function[edge.args].iter().zip(params) {
                    if all_carried && edge.target <= block {
                        mark(live, param);
                    }
                    if is_live(live, param) {
                        grew |= !is_live(live, arg);
                        mark(live, arg);
                    }
                }
            }
        }
        grew
    }

    fn mark_instructions(&mut self, function: &Function, block: Block) {
        let (data, live) = (&function.blocks[block], &mut self.live[..]);
        let mut needs_scc = data.exit == Exit::IfScc;
        for (index, inst) in data.insts.iter().enumerate().rev() {
            let flags = inst.opcode().map_or(Flags::empty(), |opcode| opcode.info().flags);
            let is_needed = function[inst.defs()].iter().any(|&def| is_live(live, def))
                || needs_scc && flags.contains(Flags::WRITES_SCC)
                || has_effect(inst, flags);
            if !is_needed {
                self.unneeded.push((block, index as u32));
                continue;
            }
            function[inst.uses()].iter().for_each(|&operand| mark(live, operand));
            if flags.intersects(Flags::READS_SCC | Flags::WRITES_SCC) {
                needs_scc = flags.contains(Flags::READS_SCC);
            }
        }
    }

    fn sweep(&mut self, function: &mut Function) {
        let Function { blocks, operands, .. } = function;
        let is_needed = |param: Operand| is_live(&self.live, param);
        for unneeded in self.unneeded.chunk_by(|a, b| a.0 == b.0) {
            remove_at(&mut blocks[unneeded[0].0].insts, unneeded.iter().rev().map(|&(_, index)| index as usize));
        }
        for block in blocks.keys() {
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

/// Removes the instructions at some indices, which must be in order.
fn remove_at(insts: &mut Vec<Inst>, indices: impl IntoIterator<Item = usize>) {
    let (mut indices, mut removed) = (indices.into_iter().peekable(), 0);
    while let Some(index) = indices.next() {
        let next = indices.peek().copied().unwrap_or(insts.len());
        insts.copy_within(index + 1..next, index - removed);
        removed += 1;
    }
    insts.truncate(insts.len() - removed);
}

/// A physical register always is.
fn is_live(live: &[bool], operand: Operand) -> bool {
    operand.vreg().is_none_or(|reg| live[reg.index()])
}

fn mark(live: &mut [bool], operand: Operand) {
    if let Some(reg) = operand.vreg() {
        live[reg.index()] = true;
    }
}

/// Shortens a list to the indices where `params` has a needed parameter.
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
    matches!(inst.op, Op::Inputs | Op::Leave | Op::Drain(_) | Op::Group | Op::Call(_) | Op::Return)
        || flags.intersects(EFFECTS)
        || inst.flags.contains(InstFlags::ORDERED)
}
