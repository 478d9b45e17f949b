//! Moving values between constants, SGPRs and VGPRs. A move is made once, outside the loops that do not change it.

use wavelift_ir::Block;
use wavelift_ir::cfg::Loop;
use wavelift_mc::op;
use wavelift_mir::{self as mir, Class, VReg};

use super::{MachineValue, Part, Parts, Selection};

/// How many recent moves are remembered. Forgetting one only costs making it again, and shortens a live range.
const REMEMBERED: usize = 64;

/// The most moves that leave one loop. Each holds registers throughout it, and more would only be spilled.
const MAX_HOISTED: u32 = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Sgprs,
    Vgprs,
    /// The constant half of a resource, with these bits, for the base that is the key.
    Resource(u64),
}

#[derive(Clone, Copy)]
struct Move {
    purpose: Purpose,
    from: MachineValue,
    to: MachineValue,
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
    pub hoisted: u32,
}

#[derive(Default)]
pub(super) struct Moves {
    recent: Vec<Option<Move>>,
    /// The block, the constant and the width of the last store, if it was wide and had that constant throughout.
    fill: Option<(mir::Block, Part, usize)>,
    fill_registers: Parts,
    /// Outermost first.
    pub loops: Vec<OpenLoop>,
}

impl Moves {
    pub fn clear(&mut self) {
        self.forget();
        self.loops.clear();
    }

    pub fn forget(&mut self) {
        self.recent.clear();
        self.recent.resize(REMEMBERED, None);
        self.fill = None;
    }
}

impl Selection<'_> {
    pub(super) fn is_in_loop(&self) -> bool {
        !self.state.moves.loops.is_empty()
    }

    /// Whether the innermost loop around the current block leaves a value unchanged.
    pub(super) fn is_loop_invariant(&self, val: MachineValue) -> bool {
        let innermost = self.state.moves.loops.last();
        innermost.is_some_and(|open| !val.is_physical() && val.newest().is_some_and(|reg| reg < open.first_reg))
    }

    /// A value in SGPRs. What is in VGPRs must be uniform.
    pub(super) fn in_sgprs(&mut self, val: MachineValue) -> MachineValue {
        if !val.needs_move_to_sgprs() {
            return val;
        } else if val.as_const().is_some() {
            return self.once(Purpose::Sgprs, val, Class::Scalar, val);
        }
        val.map(|part| match part.as_const() {
            Some(_) => self.in_sgprs(MachineValue::one(part)).part(),
            None => self.scalar_part(part),
        })
    }

    /// A uniform value as constants or in SGPRs.
    pub(super) fn first_lane(&mut self, val: MachineValue) -> MachineValue {
        val.unmodified().map(|part| self.scalar_part(part))
    }

    /// A uniform dword as a constant or in an SGPR.
    pub(super) fn scalar_part(&mut self, part: Part) -> Part {
        if !part.is_vector() {
            return part;
        }
        let scalar = self.new_part(Class::Scalar);
        self.push(mir::Op::Real(op::V_READFIRSTLANE_B32), MachineValue::one(scalar), &[MachineValue::one(part)]);
        scalar
    }

    pub(super) fn in_vgprs(&mut self, val: MachineValue) -> MachineValue {
        if val.is_all_vector() {
            val
        } else if val.is_vector() {
            val.map(|part| self.in_vgprs(MachineValue::one(part)).part())
        } else {
            self.once(Purpose::Vgprs, val, Class::Vector, val)
        }
    }

    /// Moves a tuple to VGPRs. A wide one gets registers of its own, since shared ones would have to be copied.
    pub(super) fn tuple_to_vgprs(&mut self, parts: &mut [Part]) {
        match parts {
            [only] => *only = self.in_vgprs(MachineValue::one(*only)).part(),
            [lo, hi] => {
                let moved = self.in_vgprs(MachineValue::of(&[*lo, *hi]));
                (*lo, *hi) = (moved.part(), moved.hi().part());
            }
            _ => parts.iter_mut().for_each(|part| *part = self.new_vector_part(*part)),
        }
    }

    /// The same for the data of a store. Stores that fill memory with one constant share its registers.
    pub(super) fn data_to_vgprs(&mut self, parts: &mut Parts) {
        let is_fill = parts.len() > 2 && parts.iter().all(|&part| part == parts[0] && part.as_const().is_some());
        let key = is_fill.then(|| (self.current, parts[0], parts.len()));
        if key.is_some() && key == self.state.moves.fill {
            return parts.clone_from(&self.state.moves.fill_registers);
        }
        self.tuple_to_vgprs(parts);
        self.state.moves.fill = key;
        if is_fill {
            self.state.moves.fill_registers.clone_from(parts);
        }
    }

    /// A dword in a VGPR, moved here and now if it is not in one.
    pub(super) fn new_vector_part(&mut self, part: Part) -> Part {
        if part.is_vector() { part } else { self.move_all(Class::Vector, MachineValue::one(part)).part() }
    }

    pub(super) fn move_all(&mut self, class: Class, from: MachineValue) -> MachineValue {
        let to = self.new_val(class, from.len());
        if class == Class::Scalar
            && from.is_pair()
            && from.as_const().is_some_and(|it| self.is_inline(op::S_MOV_B64, 0, it))
        {
            self.push(mir::Op::Real(op::S_MOV_B64), to, &[from]);
            return to;
        }
        let op = mir::Op::Real(if class == Class::Scalar { op::S_MOV_B32 } else { op::V_MOV_B32 });
        self.push(op, to.lo(), &[from.lo()]);
        if from.is_pair() {
            self.push(op, to.hi(), &[from.hi()]);
        }
        to
    }

    /// `moved` in new registers, with the modifiers of `key`. An earlier copy for that key is reused.
    pub(super) fn once(
        &mut self,
        purpose: Purpose,
        key: MachineValue,
        class: Class,
        moved: MachineValue,
    ) -> MachineValue {
        let (from, bucket) = (key.unmodified(), bucket_of(purpose, key));
        // A bucket shares its room with its neighbour, so that two moves that take turns do not displace each other.
        let mut recent = [bucket, bucket ^ 1].into_iter().filter_map(|bucket| self.state.moves.recent[bucket].as_ref());
        let to = match recent.find(|old| old.purpose == purpose && old.from == from && self.is_available(old)) {
            Some(old) => old.to,
            None => {
                let start = self.func.blocks[self.current].insts.len();
                let to = self.move_all(class, moved);
                let block = self.hoist(start, from);
                let recent = &mut self.state.moves.recent;
                recent[bucket ^ 1] = recent[bucket].replace(Move { purpose, from, to, block }).or(recent[bucket ^ 1]);
                to
            }
        };
        to.with_modifiers_of(key)
    }

    /// SGPRs are not reused after the loop that set them: its last round may have skipped their block.
    fn is_available(&self, old: &Move) -> bool {
        let is_in_scope = || self.cfg.loop_of(old.block).is_none_or(|around| self.cfg.contains(around, self.block));
        old.block == self.block || self.cfg.dominates(old.block, self.block) && (old.to.is_vector() || is_in_scope())
    }

    /// Takes the instructions from `start` on out of the loops that do not define `from`. Returns where they are.
    fn hoist(&mut self, start: usize, from: MachineValue) -> Block {
        let moves = &mut self.state.moves;
        let defining = from.newest().map_or(0, |reg| moves.loops.partition_point(|open| open.first_reg <= reg));
        let open = moves.loops.get_mut(defining).filter(|open| !from.is_physical() && open.hoisted < MAX_HOISTED);
        let Some(open) = open else { return self.block };
        open.hoisted += 1;
        let preheader = &self.func.blocks[open.machine_preheader].insts;
        let leave = preheader.iter().rposition(|inst| matches!(inst.op, mir::Op::Leave));
        let leave = leave.expect("a preheader has a successor");
        while self.func.blocks[self.current].insts.len() > start {
            let last = self.func.blocks[self.current].insts.pop().expect("it is not empty");
            self.func.blocks[open.machine_preheader].insts.insert(leave, last);
        }
        open.preheader
    }
}

fn bucket_of(purpose: Purpose, from: MachineValue) -> usize {
    let seed = match purpose {
        Purpose::Sgprs => 1,
        Purpose::Vgprs => 2,
        Purpose::Resource(_) => 3,
    };
    let mix = |hash: u32, part: Part| {
        let bits = part.as_const().map_or(part.vreg().map_or(0, |reg| reg.as_u32() << 2), |bits| !bits);
        (hash ^ bits).wrapping_mul(0x9e37_79b9)
    };
    let hash = mix(seed, from.part());
    let hash = if from.is_pair() { mix(hash, from.hi().part()) } else { hash };
    (hash >> (32 - REMEMBERED.ilog2())) as usize
}
