//! Turns a parallel move between registers, spill slots and constants into instructions that leave SCC alone.

use wavelift_mc::{Opcode, Reg, Target, op};
use wavelift_mir::{Class, Function, Inst, Op, Operand};

use crate::regset::{RegSet, class_of, index_of, reg_at};

/// The most dwords that one instruction stores to the frame or loads from it.
pub const WIDEST_SPILL: usize = 4;

/// Where a dword is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loc {
    Reg(Reg),
    /// A scalar's slot is a lane of a VGPR, and a vector's is an AGPR or a dword of the frame.
    Slot(Class, u32),
    Imm(u32),
}

impl Loc {
    /// A dense number for side tables. All constants share one, which is never written.
    pub fn key(self) -> usize {
        match self {
            Loc::Reg(reg) => reg.0.into(),
            Loc::Imm(_) => Reg::COUNT,
            Loc::Slot(class, slot) => Reg::COUNT + 1 + 2 * slot as usize + class as usize,
        }
    }

    fn class(self) -> Class {
        match self {
            Loc::Reg(reg) => class_of(reg),
            Loc::Slot(class, _) => class,
            Loc::Imm(_) => Class::Scalar,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Loc,
    pub from: Loc,
}

/// Where the spill slots are.
#[derive(Clone, Copy, Default)]
pub struct SpillArea {
    /// How many vector slots are AGPRs.
    pub agprs: u32,
    /// The byte of the frame at which the others start.
    pub frame_start: u32,
}

/// What is known of a location while a parallel move is put in order.
#[derive(Clone, Copy, Default)]
struct Traffic {
    readers: u32,
    /// The move that is still to write it, plus one.
    writer: u32,
}

#[derive(Default)]
pub struct Mover {
    /// The parallel move that [`Mover::emit`] will carry out.
    pub moves: Vec<Move>,
    pub area: SpillArea,
    /// The first slot of each class that no value has.
    pub unused_slot: [u32; 2],
    /// How many slots of each class the code so far touches.
    pub slots_touched: [u32; 2],
    /// The operands that name a VGPR of scalar slots, counting from `v0` until their true place is known.
    pub lane_operands: Vec<u32>,
    traffic: Vec<Traffic>,
    ordered: Vec<Step>,
    loads: Vec<Step>,
}

#[derive(Clone, Copy)]
enum Step {
    Move(Move),
    Swap(Reg, Reg),
}

impl Mover {
    pub fn start(&mut self, area: SpillArea) {
        self.moves.clear();
        self.lane_operands.clear();
        self.area = area;
        self.unused_slot = [0; 2];
        self.slots_touched = [0; 2];
    }

    pub fn push(&mut self, to: Loc, from: Loc) {
        self.moves.push(Move { to, from });
    }

    /// Appends the pending moves to `out`. The `spare` registers that no move names may be overwritten.
    pub fn emit(&mut self, function: &mut Function, target: &Target, mut spare: [RegSet; 2], out: &mut Vec<Inst>) {
        for loc in self.moves.iter().flat_map(|step| [step.to, step.from]) {
            if let Loc::Reg(reg) = loc {
                spare[class_of(reg) as usize].remove(index_of(reg));
            }
        }
        self.moves.retain(|step| step.to != step.from);
        let top_sgpr = Reg::sgpr(target.addressable_sgprs() as u16 - 2);
        let lowest = |class| spare[class as usize].find(|_| true).map(|index| reg_at(class, index));
        let temporaries = [lowest(Class::Scalar).or(Some(top_sgpr)), lowest(Class::Vector)];
        self.order(target, temporaries);

        let steps = std::mem::take(&mut self.ordered);
        let mut writer = Writer { mover: self, function, target, out, temporaries };
        let mut rest = &steps[..];
        while let [step, tail @ ..] = rest {
            if let count @ 2.. = writer.write_wide(rest) {
                rest = &rest[count..];
                continue;
            }
            rest = tail;
            match (*step, tail.first()) {
                (Step::Move(first), Some(&Step::Move(second))) if writer.write_pair(first, second) => rest = &tail[1..],
                (Step::Move(step), _) => writer.write_move(step),
                (Step::Swap(first, second), _) => writer.write_swap(first, second),
            }
        }
        self.ordered = steps;
        self.moves.clear();
    }

    /// Orders the moves so that none overwrites what a later one reads.
    fn order(&mut self, target: &Target, temporaries: [Option<Reg>; 2]) {
        self.ordered.clear();
        if let [only] = self.moves[..] {
            return self.ordered.push(Step::Move(only));
        }
        // Sorted, the halves of a pair come together.
        tiny_sort::unstable::sort_by_key(&mut self.moves, |step| step.to.key());
        let keys = self.moves.iter().map(|step| step.to.key().max(step.from.key()) + 1).max().unwrap_or(0);
        if self.traffic.len() < keys {
            self.traffic.resize(keys, Traffic::default());
        }
        for (number, step) in (1..).zip(&self.moves) {
            self.traffic[step.from.key()].readers += 1;
            self.traffic[step.to.key()].writer = number;
        }
        // Stores that can go at once go first, and loads that can wait go last, so that neighbours can be joined.
        for index in 0..self.moves.len() {
            if let Move { to: to @ Loc::Slot(..), from: Loc::Reg(_) } = self.moves[index]
                && self.traffic[to.key()].readers == 0
            {
                let store = self.take_move_to(to);
                self.ordered.extend(store.map(Step::Move));
            }
        }
        for index in 0..self.moves.len() {
            if let Move { to: to @ Loc::Reg(_), from: from @ Loc::Slot(..) } = self.moves[index]
                && self.traffic[from.key()].writer == 0
            {
                let load = self.take_move_to(to);
                self.loads.extend(load.map(Step::Move));
            }
        }
        for index in 0..self.moves.len() {
            let mut to = self.moves[index].to;
            while self.traffic[to.key()].readers == 0
                && let Some(step) = self.take_move_to(to)
            {
                self.ordered.push(Step::Move(step));
                to = step.from;
            }
        }
        for index in 0..self.moves.len() {
            self.order_cycle(self.moves[index].to, target, temporaries);
        }
        self.ordered.append(&mut self.loads);
    }

    fn take_move_to(&mut self, to: Loc) -> Option<Move> {
        let number = std::mem::take(&mut self.traffic[to.key()].writer);
        let step = self.moves[number.checked_sub(1)? as usize];
        self.traffic[step.from.key()].readers -= 1;
        Some(step)
    }

    fn order_cycle(&mut self, start: Loc, target: &Target, temporaries: [Option<Reg>; 2]) {
        let first = self.ordered.len();
        let (mut to, mut has_slots) = (start, false);
        while let Some(step) = self.take_move_to(to) {
            self.ordered.push(Step::Move(step));
            has_slots |= matches!(to, Loc::Slot(..));
            to = step.from;
        }
        if self.ordered.len() == first {
            return;
        }
        let class = start.class();
        let can_swap = class == Class::Vector && target.has(op::V_SWAP_B32);
        let temporary = match temporaries[class as usize] {
            // The spare register may have to carry one slot to another.
            _ if has_slots => Loc::Slot(class, self.unused_slot[class as usize]),
            Some(reg) if !can_swap => Loc::Reg(reg),
            _ => {
                self.ordered.pop();
                for step in &mut self.ordered[first..] {
                    if let Step::Move(Move { to: Loc::Reg(to), from: Loc::Reg(from) }) = *step {
                        *step = Step::Swap(to, from);
                    }
                }
                return;
            }
        };
        if let Some(Step::Move(last)) = self.ordered.last_mut() {
            last.from = temporary;
        }
        self.ordered.insert(first, Step::Move(Move { to: temporary, from: start }));
    }
}

struct Writer<'a> {
    mover: &'a mut Mover,
    function: &'a mut Function,
    target: &'a Target,
    out: &'a mut Vec<Inst>,
    temporaries: [Option<Reg>; 2],
}

impl Writer<'_> {
    fn write(&mut self, opcode: Opcode, dst: &[&[Operand]], src: &[&[Operand]]) {
        self.out.push(self.function.new_inst(Op::Real(opcode), dst, src));
    }

    /// Writes two moves as one instruction if they make up an aligned pair.
    fn write_pair(&mut self, first: Move, second: Move) -> bool {
        let (low, high) = if first.to.key() < second.to.key() { (first, second) } else { (second, first) };
        let opcode = if low.to.class() == Class::Scalar { op::S_MOV_B64 } else { op::V_MOV_B64 };
        if !self.target.has(opcode) {
            return false;
        }
        let pair = |low, high| match (low, high) {
            (Loc::Reg(low), Loc::Reg(high)) if is_pair(low, high) => Some([low, high].map(Operand::Phys)),
            (Loc::Imm(low), Loc::Imm(high)) if (-16..=64).contains(&(i64::from(high) << 32 | i64::from(low))) => {
                Some([low, high].map(Operand::Imm))
            }
            _ => None,
        };
        let (Some(to), Some(from)) = (pair(low.to, high.to), pair(low.from, high.from)) else { return false };
        self.write(opcode, &[&to], &[&from]);
        true
    }

    /// Writes the first few steps as one access to the frame, if they are neighbours. Returns how many that took.
    fn write_wide(&mut self, steps: &[Step]) -> usize {
        let access = |step: &Step| match *step {
            Step::Move(Move { to: Loc::Slot(Class::Vector, slot), from: Loc::Reg(reg) }) => {
                Some((Op::Spill, slot, reg))
            }
            Step::Move(Move { to: Loc::Reg(reg), from: Loc::Slot(Class::Vector, slot) }) => {
                Some((Op::Reload, slot, reg))
            }
            _ => None,
        };
        let Some((op, slot, reg)) = steps.first().and_then(access) else { return 0 };
        let follows =
            |&(step, offset): &(&Step, u16)| access(step) == Some((op, slot + u32::from(offset), reg.plus(offset)));
        let count = steps.iter().zip(0..WIDEST_SPILL as u16).take_while(follows).count();
        // Through a buffer resource, the lanes are interleaved dword by dword.
        let is_possible = self.target.has(op::SCRATCH_LOAD_DWORD)
            && slot >= self.mover.area.agprs
            && u32::from(reg.index()).is_multiple_of(self.target.vgpr_alignment(count as u32));
        if count < 2 || !is_possible {
            return 0;
        }
        let data = &[0, 1, 2, 3].map(|offset| Operand::Phys(reg.plus(offset)))[..count];
        self.touch(Class::Vector, slot + count as u32 - 1);
        if op == Op::Spill {
            self.function.spills[Class::Vector as usize] += count as u32;
            self.access_frame(op, slot, &[], &[&[], data]);
        } else {
            self.access_frame(op, slot, &[data], &[]);
        }
        count
    }

    fn write_swap(&mut self, first: Reg, second: Reg) {
        let (first, second) = (&[Operand::Phys(first)][..], &[Operand::Phys(second)][..]);
        if self.target.has(op::V_SWAP_B32) {
            return self.write(op::V_SWAP_B32, &[first], &[second]);
        }
        for to in [first, second, first] {
            self.write(op::V_XOR_B32, &[to], &[first, second]);
        }
    }

    fn write_move(&mut self, Move { to, from }: Move) {
        match (to, from) {
            (Loc::Reg(to), Loc::Reg(from)) => self.copy(to, Operand::Phys(from)),
            (Loc::Reg(to), Loc::Imm(bits)) => self.copy(to, Operand::Imm(bits)),
            (Loc::Reg(to), Loc::Slot(class, slot)) if class == class_of(to) => self.load(to, slot),
            (Loc::Slot(_, slot), Loc::Reg(from)) => self.store(slot, from),
            (Loc::Slot(Class::Vector, slot), Loc::Imm(0)) if slot < self.mover.area.agprs => {
                self.touch(Class::Vector, slot);
                self.write(op::V_ACCVGPR_WRITE_B32, &[&[Operand::Phys(Reg::agpr(slot as u16))]], &[&[Operand::Imm(0)]]);
            }
            _ => self.move_through_register(to, from),
        }
    }

    fn move_through_register(&mut self, to: Loc, from: Loc) {
        let class = if matches!(from, Loc::Imm(_)) { to.class() } else { from.class() };
        let spare = self.temporaries[class as usize];
        let via = spare.unwrap_or(Reg::vgpr(0));
        // The slot before this one may be breaking a cycle.
        let parking = self.mover.unused_slot[class as usize] + 1;
        if spare.is_none() {
            self.store(parking, via);
        }
        self.write_move(Move { to: Loc::Reg(via), from });
        self.write_move(Move { to, from: Loc::Reg(via) });
        if spare.is_none() {
            self.load(via, parking);
        }
    }

    fn copy(&mut self, to: Reg, from: Operand) {
        let opcode = if to.is_vector() { op::V_MOV_B32 } else { op::S_MOV_B32 };
        self.write(opcode, &[&[Operand::Phys(to)]], &[&[from]]);
    }

    fn store(&mut self, slot: u32, from: Reg) {
        let data = &[Operand::Phys(from)][..];
        self.touch(class_of(from), slot);
        self.function.spills[class_of(from) as usize] += 1;
        if !from.is_vector() {
            let (vgpr, lane) = self.lane(slot);
            let start = self.function.operands.len() as u32;
            self.mover.lane_operands.extend([start, start + 3]);
            self.write(op::V_WRITELANE_B32, &[&[vgpr]], &[data, &[lane], &[vgpr]]);
        } else if slot < self.mover.area.agprs {
            self.write(op::V_ACCVGPR_WRITE_B32, &[&[Operand::Phys(Reg::agpr(slot as u16))]], &[data]);
        } else {
            self.access_frame(Op::Spill, slot, &[], &[&[], data]);
        }
    }

    fn load(&mut self, to: Reg, slot: u32) {
        let result = &[Operand::Phys(to)][..];
        self.touch(class_of(to), slot);
        if !to.is_vector() {
            let (vgpr, lane) = self.lane(slot);
            self.mover.lane_operands.push(self.function.operands.len() as u32 + 1);
            self.write(op::V_READLANE_B32, &[result], &[&[vgpr], &[lane]]);
        } else if slot < self.mover.area.agprs {
            self.write(op::V_ACCVGPR_READ_B32, &[result], &[&[Operand::Phys(Reg::agpr(slot as u16))]]);
        } else {
            self.access_frame(Op::Reload, slot, &[result], &[]);
        }
    }

    fn touch(&mut self, class: Class, slot: u32) {
        let touched = &mut self.mover.slots_touched[class as usize];
        *touched = (slot + 1).max(*touched);
    }

    fn lane(&self, slot: u32) -> (Operand, Operand) {
        let lanes = self.target.wave_size();
        (Operand::Phys(Reg::vgpr((slot / lanes).min(255) as u16)), Operand::Imm(slot % lanes))
    }

    fn access_frame(&mut self, op: Op, slot: u32, dst: &[&[Operand]], src: &[&[Operand]]) {
        let mut inst = self.function.new_inst(op, dst, src);
        inst.mods.imm = (self.mover.area.frame_start + 4 * (slot - self.mover.area.agprs)) as i32;
        self.out.push(inst);
    }
}

/// Whether one operand can name both registers.
fn is_pair(low: Reg, high: Reg) -> bool {
    low != Reg::M0 && low.0.is_multiple_of(2) && high == low.plus(1)
}
