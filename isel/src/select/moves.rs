//! Moving values between constants, SGPRs and VGPRs. A move is made once, outside the loops that do not change it.

use cranelift_entity::EntityRef;
use wavelift_ir::Block;
use wavelift_ir::cfg::Loop;
use wavelift_mc::op;
use wavelift_mir::{self as mir, Class, Operand, VReg};

use super::{Parts, Selection, Val};

/// How many recent moves are remembered. Forgetting one only costs making it again, and shortens a live range.
const REMEMBERED: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Sgprs,
    Vgprs,
    /// The constant half of a resource, with this record count, for the base that is the key.
    Resource(u32),
}

#[derive(Clone, Copy)]
struct Move {
    purpose: Purpose,
    from: Val,
    to: Val,
    block: Block,
}

/// A loop around the block that is being selected.
#[derive(Clone, Copy)]
pub(super) struct OpenLoop {
    pub id: Loop,
    pub preheader: Block,
    pub machine_preheader: mir::Block,
    /// Registers below this one are defined before the loop.
    pub first_reg: VReg,
}

#[derive(Default)]
pub(super) struct Moves {
    recent: Vec<Option<Move>>,
    /// Outermost first.
    pub loops: Vec<OpenLoop>,
    hoisted: Vec<mir::Inst>,
}

impl Moves {
    pub fn clear(&mut self) {
        self.recent.clear();
        self.recent.resize(REMEMBERED, None);
        self.loops.clear();
    }
}

impl Selection<'_> {
    pub(super) fn is_in_loop(&self) -> bool {
        !self.state.moves.loops.is_empty()
    }

    /// A value in SGPRs. What is in VGPRs must be uniform.
    #[inline]
    pub(super) fn in_sgprs(&mut self, val: Val) -> Val {
        if val.iter().all(|&part| !matches!(part, Operand::Imm(_)) && !self.is_vector_part(part)) {
            return val;
        }
        if val.as_const().is_some() {
            return self.once(Purpose::Sgprs, val, |this| this.move_all(Class::Scalar, val));
        }
        val.map(|part| match part {
            Operand::Imm(_) => self.in_sgprs(Val::one(part))[0],
            _ => self.scalar_part(part),
        })
    }

    /// A uniform dword as a constant or in an SGPR.
    #[inline]
    pub(super) fn scalar_part(&mut self, part: Operand) -> Operand {
        if !self.is_vector_part(part) {
            return part;
        }
        let scalar = self.new_part(Class::Scalar);
        self.push(mir::Op::Real(op::V_READFIRSTLANE_B32), &[&[scalar]], &[&[part]]);
        scalar
    }

    #[inline]
    pub(super) fn in_vgprs(&mut self, val: Val) -> Val {
        if val.iter().all(|&part| self.is_vector_part(part)) {
            val
        } else if self.is_vector(&val) {
            val.map(|part| self.in_vgprs(Val::one(part))[0])
        } else {
            self.once(Purpose::Vgprs, val, |this| this.move_all(Class::Vector, val))
        }
    }

    /// A tuple in VGPRs. A wide one gets registers of its own, since shared ones would have to be copied into place.
    pub(super) fn tuple_in_vgprs(&mut self, parts: &[Operand]) -> Parts {
        if parts.len() <= 2 {
            Parts::from_slice(&self.in_vgprs(Val::of(parts)))
        } else {
            parts.iter().map(|&part| self.new_vector_part(part)).collect()
        }
    }

    /// A dword in a VGPR, moved here and now if it is not in one.
    pub(super) fn new_vector_part(&mut self, part: Operand) -> Operand {
        if self.is_vector_part(part) { part } else { self.move_all(Class::Vector, Val::one(part))[0] }
    }

    pub(super) fn move_all(&mut self, class: Class, from: Val) -> Val {
        let to = self.new_val(class, from.len());
        if class == Class::Scalar
            && from.len() == 2
            && from.as_const().is_some_and(|it| self.is_inline(op::S_MOV_B64, 0, it))
        {
            self.push(mir::Op::Real(op::S_MOV_B64), &[&to], &[&from]);
            return to;
        }
        let opcode = if class == Class::Scalar { op::S_MOV_B32 } else { op::V_MOV_B32 };
        for (&to, &from) in to.iter().zip(from.iter()) {
            self.push(mir::Op::Real(opcode), &[&[to]], &[&[from]]);
        }
        to
    }

    /// What `make` gives for `from`, which it is not asked for again while that is at hand. It must leave SCC alone.
    pub(super) fn once(&mut self, purpose: Purpose, from: Val, make: impl FnOnce(&mut Self) -> Val) -> Val {
        let place = place_of(purpose, from);
        let to = match self.state.moves.recent[place] {
            Some(old) if old.purpose == purpose && *old.from == *from && self.is_at_hand(old.block) => old.to,
            _ => {
                let start = self.func.blocks[self.current].insts.len();
                let to = make(self);
                let block = self.hoist(start, from);
                self.state.moves.recent[place] = Some(Move { purpose, from, to, block });
                to
            }
        };
        let mut to = to;
        (to.neg, to.abs) = (from.neg, from.abs);
        to
    }

    fn is_at_hand(&self, block: Block) -> bool {
        block == self.block || self.cfg.dominates(block, self.block)
    }

    /// Takes the instructions from `start` on out of the loops that do not define `from`. Returns where they are.
    fn hoist(&mut self, start: usize, from: Val) -> Block {
        let moves = &mut self.state.moves;
        let defining = from.newest().map_or(0, |reg| moves.loops.partition_point(|open| open.first_reg <= reg));
        let is_physical = from.iter().any(|part| matches!(part, Operand::Phys(_)));
        let Some(open) = moves.loops.get(defining).filter(|_| !is_physical) else { return self.block };
        moves.hoisted.extend(self.func.blocks[self.current].insts.drain(start..));
        let insts = &mut self.func.blocks[open.machine_preheader].insts;
        let leave = insts.iter().rposition(|inst| inst.op == mir::Op::Leave).expect("a preheader has a successor");
        insts.splice(leave..leave, moves.hoisted.drain(..));
        open.preheader
    }
}

fn place_of(purpose: Purpose, from: Val) -> usize {
    let seed = match purpose {
        Purpose::Sgprs => 1,
        Purpose::Vgprs => 2,
        Purpose::Resource(_) => 3,
    };
    let hash = from.iter().fold(seed, |hash: u32, part| {
        let bits = match *part {
            Operand::Imm(bits) => !bits,
            _ => part.vreg().map_or(0, |reg| (reg.index() as u32) << 2),
        };
        (hash ^ bits).wrapping_mul(0x9e37_79b9)
    });
    (hash >> (32 - REMEMBERED.ilog2())) as usize
}
