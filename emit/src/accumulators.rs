//! On gfx908 the accumulator and the result of an MFMA must be in AGPRs, which no other operation can use.
//!
//! The allocator gives them VGPRs, as on any target. This pass puts each MFMA on the AGPRs of the same numbers, their
//! twins, and copies between the two only where the other side needs the value, so a chain of products stays in AGPRs.
//! Every value is back in its VGPR before EXEC changes, before a call or a return, and at the end of its block.

use wavelift_mc::{Inst, Operand, Reg, op};

use crate::kinds::Kind;
use crate::operands::{build, one};
use crate::program::Program;

/// Which of a VGPR and its twin have the value.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Vgpr,
    Agpr,
    Both,
}

struct Twins([Holder; 256]);

/// The numbers of an operand's VGPRs.
fn vgprs(operand: Operand) -> std::ops::Range<u16> {
    match operand {
        Operand::Reg(first, count) if first.is_vector() => first.index()..first.index() + u16::from(count),
        _ => 0..0,
    }
}

/// An MFMA with AGPRs for its result and its accumulator.
pub(crate) fn on_twins(mut inst: Inst) -> Inst {
    for operand in [&mut inst.dst[0], &mut inst.src[2]] {
        if let Operand::Reg(first, _) = operand {
            *first = Reg::agpr(first.index());
        }
    }
    inst
}

impl Twins {
    /// Copies those of some registers that only `from` has.
    fn share(&mut self, numbers: impl Iterator<Item = u16>, from: Holder, program: &mut Program) {
        for number in numbers {
            let (holder, vgpr, agpr) =
                (&mut self.0[usize::from(number)], one(Reg::vgpr(number)), one(Reg::agpr(number)));
            if *holder == from {
                *holder = Holder::Both;
                program.push(match from {
                    Holder::Vgpr => build(op::V_ACCVGPR_WRITE_B32, agpr, &[vgpr]),
                    _ => build(op::V_ACCVGPR_READ_B32, vgpr, &[agpr]),
                });
            }
        }
    }

    fn overwrite(&mut self, operand: Operand, holder: Holder) {
        vgprs(operand).for_each(|number| self.0[usize::from(number)] = holder);
    }

    fn leave_agprs(&mut self, program: &mut Program) {
        self.share(0..256, Holder::Agpr, program);
        self.0.fill(Holder::Vgpr);
    }
}

pub(crate) fn move_to_agprs(program: &mut Program) {
    let (items, mut twins) = (std::mem::take(&mut program.items), Twins([Holder::Vgpr; 256]));
    for block in 0..program.blocks.len() {
        let start = program.items.len();
        for &item in &items[program.blocks[block].items.clone()] {
            if item.is(Kind::MFMA) {
                twins.share(item.src[..2].iter().copied().flat_map(vgprs), Holder::Agpr, program);
                twins.share(vgprs(item.src[2]), Holder::Vgpr, program);
                twins.overwrite(item.dst[0], Holder::Agpr);
                program.push(on_twins(item.inst)).source = item.source;
                continue;
            }
            if item.writes_exec() || item.is(Kind::CALL) {
                twins.leave_agprs(program);
            }
            twins.share(item.src.into_iter().flat_map(vgprs), Holder::Agpr, program);
            item.dst.into_iter().for_each(|result| twins.overwrite(result, Holder::Vgpr));
            program.items.push(item);
        }
        twins.leave_agprs(program);
        program.blocks[block].items = start..program.items.len();
    }
}
