//! Adds the instructions that change only speed: `s_clause` keeps adjacent loads together, and `s_delay_alu` lets
//! another wave issue while this one's source is still in the vector ALU.

use wavelift_mc::{Encoding, Flags, Format, Inst, Operand, Reg, op};

use super::operands::control;
use super::program::{Edit, Program};

/// For ordinary and for transcendental results: how many operations back a delay can name, and the code of the latest.
const PIPES: [(u32, u16); 2] = [(4, 1), (3, 5)];
/// The furthest that the second instruction of an `s_delay_alu` can be from its first.
const MAX_SKIP: usize = 5;

pub(super) fn add_hints(program: &mut Program) {
    if !program.target.has(op::S_CLAUSE) {
        return;
    }
    let has_delays = program.target.has(op::S_DELAY_ALU);
    program.edit(|program, edits| {
        let mut delays = Delays { results: [0; Reg::COUNT], issued: [0; 2], settled: [0; 2], open: None };
        for block in 0..program.blocks.len() {
            edits.record(block, |edits| {
                let range = program.blocks[block].insts.clone();
                delays.open = None;
                let mut place = range.start;
                while place < range.end {
                    let insts = &program.insts[place..range.end];
                    let format = insts[0].opcode.info().format;
                    let mut count = 1;
                    if format.is_valu() && has_delays {
                        count += usize::from(insts[0].encoding == Encoding::DualX);
                        delays.issue(&insts[..count], place, edits);
                    } else if format.is_vmem() || format == Format::Smem {
                        count = clause_length(insts, program.target.max_clause_length()).max(1);
                        if count > 1 {
                            edits.push(Edit::InsertBefore(place, control(op::S_CLAUSE, count as u16 - 1)));
                        }
                        delays.open = None;
                    }
                    delays.open = delays.open.map(|(edit, skip)| (edit, skip + 1)).filter(|open| open.1 <= MAX_SKIP);
                    place += count;
                }
            });
        }
    });
}

/// How many loads of one format start these instructions.
fn clause_length(insts: &[Inst], most: usize) -> usize {
    let format = insts[0].opcode.info().format;
    insts
        .iter()
        .take(most)
        .take_while(|inst| inst.opcode.info().format == format && inst.opcode.is(Flags::LOAD))
        .count()
}

/// Follows the code in layout order: a wrong guess at a join costs only time.
struct Delays {
    /// For each register, the last operation that wrote it: twice its number in its pipe, plus the pipe.
    results: [u32; Reg::COUNT],
    issued: [u32; 2],
    /// The operations up to these numbers have been waited for.
    settled: [u32; 2],
    /// An `s_delay_alu` with room for a second delay: its place among the edits, and the instructions since.
    open: Option<(usize, usize)>,
}

impl Delays {
    /// Takes in one VALU instruction, or a pair.
    fn issue(&mut self, insts: &[Inst], place: usize, edits: &mut Vec<Edit>) {
        let mut needed = [0; 2];
        for inst in insts {
            for source in inst.src {
                if let Operand::Reg(first, count) = source {
                    let result = self.results[usize::from(first.0)]
                        .max(self.results[usize::from(first.0) + usize::from(count) - 1]);
                    let pipe = result as usize % 2;
                    needed[pipe] = needed[pipe].max(result / 2);
                }
            }
        }
        for (pipe, (reach, latest)) in PIPES.into_iter().enumerate() {
            let back = self.issued[pipe] - needed[pipe];
            if needed[pipe] > self.settled[pipe] && back < reach {
                self.settled[pipe] = needed[pipe];
                self.delay(latest + back as u16, place, edits);
            }
        }
        let pipe = usize::from(insts[0].opcode.is(Flags::TRANSCENDENTAL));
        self.issued[pipe] += 1;
        for inst in insts {
            // Lane masks are forwarded at once.
            if let Operand::Reg(first, count) = inst.dst[0]
                && first.is_vector()
            {
                let result = self.issued[pipe] * 2 + pipe as u32;
                self.results[usize::from(first.0)] = result;
                self.results[usize::from(first.0) + usize::from(count) - 1] = result;
            }
        }
    }

    fn delay(&mut self, code: u16, place: usize, edits: &mut Vec<Edit>) {
        if let Some((edit, skip)) = self.open.take()
            && let Edit::InsertBefore(_, inst) = &mut edits[edit]
        {
            inst.mods.imm |= (skip as i32) << 4 | i32::from(code) << 7;
        } else {
            self.open = Some((edits.len(), 0));
            edits.push(Edit::InsertBefore(place, control(op::S_DELAY_ALU, code)));
        }
    }
}
