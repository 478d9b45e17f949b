//! Reads an allocated block beside the original: checks the form of each operand, and lists what happens to values.
//!
//! Original instructions are recognised by their place in the pool of operands. Between two of them lies a *gap*, where
//! the original has only markers, and the allocated block only what the allocator wrote.

use std::collections::{BTreeMap, BTreeSet};

use wavelift_mc::{Accepts, Flags, Reg, Slot, Target, op};
use wavelift_mir::{Block, Class, Clobbers, Function, Inst, InstFlags, Op, Operand, VReg};

use super::{Location, Value};

#[derive(Clone)]
pub(super) enum Event {
    Read(Location, Value),
    /// `Value::Any` leaves nothing of use there.
    Write(Location, Value),
    Move {
        to: Location,
        from: Location,
    },
    Swap(Location, Location),
    /// A callee runs, while these VGPRs wait in the frame.
    Call(Clobbers, Vec<Reg>),
    /// The start of a gap whose inputs arrive in this register.
    Holds(Reg),
    /// From here on, each key is another name for its value.
    Rename(BTreeMap<Value, Value>),
    /// Events under the lane mask of the logical edge with this number.
    OnlyFor(usize, Vec<Event>),
}

pub(super) struct Decoder<'a> {
    before: &'a Function,
    after: &'a Function,
    target: &'a Target,
    constants: BTreeMap<VReg, u32>,
    /// The VGPRs whose lanes hold scalars.
    lane_vgprs: BTreeSet<Reg>,
}

fn require(condition: bool, reason: impl FnOnce() -> String) -> Result<(), String> {
    if condition { Ok(()) } else { Err(reason()) }
}

fn is_marker(inst: &Inst) -> bool {
    matches!(inst.op, Op::Inputs | Op::Leave)
}

impl<'a> Decoder<'a> {
    pub fn new(before: &'a Function, after: &'a Function, target: &'a Target) -> Decoder<'a> {
        let mut decoder = Decoder { before, after, target, constants: BTreeMap::new(), lane_vgprs: BTreeSet::new() };
        for inst in before.blocks.values().flat_map(|data| &data.insts) {
            let is_move = matches!(inst.op, Op::Real(op::S_MOV_B32 | op::V_MOV_B32));
            if is_move && inst.mods == Default::default() {
                for (result, source) in before[inst.defs()].iter().zip(&before[inst.uses()]) {
                    if let (Some(value), Operand::Imm(bits)) = (result.vreg(), *source) {
                        decoder.constants.insert(value, bits);
                    }
                }
            }
        }
        for inst in after.blocks.values().flat_map(|data| &data.insts) {
            if inst.op == Op::Real(op::V_WRITELANE_B32)
                && decoder.is_new(inst)
                && let [Operand::Phys(vgpr)] = after[inst.defs()]
            {
                decoder.lane_vgprs.insert(vgpr);
            }
        }
        decoder
    }

    fn is_new(&self, inst: &Inst) -> bool {
        inst.start as usize >= self.before.operands.len() && inst.defs().len + inst.uses().len != 0
    }

    /// What an original operand stands for.
    pub fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Virt(value) | Operand::Fixed(value, _) => {
                self.constants.get(&value).map_or(Value::Virt(value), |&bits| Value::Constant(bits))
            }
            Operand::Phys(reg) => Value::Held(reg),
            Operand::Imm(bits) => Value::Constant(bits),
            Operand::Undef => Value::Any,
        }
    }

    pub fn block(&self, block: Block) -> Result<Vec<Event>, String> {
        let mut originals = self.before.blocks.get(block).map_or(&[][..], |data| &data.insts);
        let mut insts = &self.after.blocks[block].insts[..];
        let mut events = Vec::new();
        loop {
            let (markers, new);
            (markers, originals) = originals.split_at(originals.iter().take_while(|inst| is_marker(inst)).count());
            (new, insts) = insts.split_at(insts.iter().take_while(|inst| self.is_new(inst)).count());
            self.gap(markers, new, &mut events)?;
            if new.iter().any(|inst| self.depends_on_exec(inst)) {
                self.check_exec_is_right(block, markers, insts.first())?;
            }
            match (originals.split_off_first(), insts.split_off_first()) {
                (None, None) => return Ok(events),
                (Some(original), Some(inst)) if (original.op, original.start) == (inst.op, inst.start) => {
                    self.inst(inst, &mut events).map_err(|reason| format!("{:?}: {reason}", inst.op))?;
                }
                (original, _) => return Err(format!("{:?} is not in its place", original.map(|inst| inst.op))),
            }
        }
    }

    fn has_vectors(&self, inst: &Inst) -> bool {
        let operands = self.after[inst.defs()].iter().chain(&self.after[inst.uses()]);
        operands.into_iter().any(|operand| matches!(operand, Operand::Phys(reg) if reg.is_vector()))
    }

    fn depends_on_exec(&self, inst: &Inst) -> bool {
        self.has_vectors(inst) && !matches!(inst.op, Op::Real(op::V_READLANE_B32 | op::V_WRITELANE_B32))
    }

    /// New vector code must be where the original shows that the block's lanes are active.
    fn check_exec_is_right(&self, block: Block, markers: &[Inst], next: Option<&Inst>) -> Result<(), String> {
        let is_logical_split =
            !self.before.blocks.is_valid(block) && self.after.blocks[block][Class::Vector].succs.len() == 1;
        let is_witness = |inst: &Inst| matches!(inst.op, Op::Leave | Op::Call(_)) || self.has_vectors(inst);
        require(is_logical_split || markers.iter().chain(next).any(is_witness), || "vector code is out of place".into())
    }

    fn inst(&self, inst: &Inst, events: &mut Vec<Event>) -> Result<(), String> {
        for slot in (Inst::RESULT_SLOTS..inst.ends.len()).chain(0..Inst::RESULT_SLOTS) {
            if let (Op::Call(clobbers), 0) = (inst.op, slot) {
                events.push(Event::Call(
                    clobbers,
                    self.after.frame.saved_for_call(clobbers).map(|(vgpr, _)| vgpr).collect(),
                ));
            }
            let (before, after) = (&self.before[inst.slot(slot)], &self.after[inst.slot(slot)]);
            if before.iter().all(|operand| matches!(operand, Operand::Phys(_) | Operand::Imm(_))) {
                require(before == after, || format!("{before:?} became {after:?}"))?;
                continue;
            }
            let first = self.tuple(after)?;
            for (&operand, reg) in before.iter().zip((0..).map(|offset| first.plus(offset))) {
                let class = Location::Reg(reg).class();
                let is_right = match operand {
                    Operand::Fixed(_, fixed) => reg == fixed,
                    _ if reg.is_agpr() => self.may_be_agpr(inst, slot, reg),
                    Operand::Virt(value) => self.before.classes[value] == class && self.is_allocatable(reg),
                    _ => self.is_allocatable(reg),
                };
                require(is_right, || format!("{operand:?} is in {reg:?}"))?;
                let event = if slot < Inst::RESULT_SLOTS { Event::Write } else { Event::Read };
                events.push(event(Location::Reg(reg), self.value(operand)));
            }
        }
        let overlap = |first, second| {
            let is_virtual = !matches!(self.before[first], [Operand::Phys(_), ..]);
            let mut defined =
                self.after[second].iter().zip(&self.before[second]).filter(|pair| *pair.1 != Operand::Undef);
            is_virtual && defined.any(|(reg, _)| self.after[first].contains(reg))
        };
        require(!overlap(inst.dst(0), inst.dst(1)), || "the results overlap".into())?;
        let tied = inst.tied_source().map(usize::from);
        let is_matrix = inst.opcode().is_some_and(|opcode| opcode.is(Flags::WMMA | Flags::MFMA));
        let accumulates_in_place = is_matrix && self.after[inst.src(2)] == self.after[inst.dst(0)];
        for source in 0..4 {
            if let Some(result) = [tied, inst.swaps_lanes().then_some(0)].iter().position(|&it| it == Some(source)) {
                let is_tied = self.after[inst.src(source)].starts_with(&self.after[inst.dst(result)]);
                require(is_tied, || "the tied source is not in the result's registers".into())?;
            } else if inst.flags.contains(InstFlags::EARLY_CLOBBER) && !(source == 2 && accumulates_in_place) {
                let is_apart = !overlap(inst.dst(0), inst.src(source)) && !overlap(inst.dst(1), inst.src(source));
                require(is_apart, || "a result overlaps a source".into())?;
            }
        }
        Ok(())
    }

    /// The first of some consecutive and aligned registers.
    fn tuple(&self, operands: &[Operand]) -> Result<Reg, String> {
        let &[Operand::Phys(first), ..] = operands else { return Err(format!("{operands:?} are not registers")) };
        let len = operands.len() as u32;
        let alignment =
            if first.is_vector() { self.target.vgpr_alignment(len) } else { self.target.sgpr_alignment(len) };
        let is_run = (0..).zip(operands).all(|(offset, &operand)| operand == Operand::Phys(first.plus(offset)));
        require(is_run && u32::from(first.index()) % alignment == 0, || format!("{operands:?} are no tuple"))?;
        Ok(first)
    }

    fn may_be_agpr(&self, inst: &Inst, slot: usize, reg: Reg) -> bool {
        let Some(opcode) = inst.opcode() else { return false };
        let is_vgpr = |operand: &Operand| matches!(operand, Operand::Phys(reg) if reg.is_vector() && !reg.is_agpr());
        // A product's result and accumulator must be in one file.
        let paired = [0, Inst::RESULT_SLOTS + opcode.accumulator_source()];
        let has_vgprs = |&slot: &usize| self.after[inst.slot(slot)].iter().any(is_vgpr);
        let is_split = opcode.is(Flags::MFMA) && paired.contains(&slot) && paired.iter().any(has_vgprs);
        opcode.info().operand(Slot::ALL[slot]).accepts.contains(Accepts::AGPR)
            && !is_split
            && self.target.has_unified_vgpr_file()
            && u32::from(reg.index()) < self.target.max_agprs_for_group(self.before.max_group_size)
    }

    fn is_allocatable(&self, reg: Reg) -> bool {
        let index = u32::from(reg.index());
        if reg.is_vector() {
            let most = self.target.max_vgprs_for_group(self.before.max_group_size);
            return !reg.is_agpr()
                && (self.before.reserved_vgprs.into()..most).contains(&index)
                && !self.lane_vgprs.contains(&reg);
        }
        let numbered = u32::from(self.before.reserved_sgprs)..self.target.addressable_sgprs() - 2;
        numbered.contains(&index) || [Reg::VCC, Reg::VCC.plus(1)].contains(&reg)
    }

    /// The inputs of a gap act as one renaming, which the new instructions must have made true by its end.
    fn gap(&self, markers: &[Inst], mut new: &[Inst], events: &mut Vec<Event>) -> Result<(), String> {
        let mut names = BTreeMap::new();
        let mut named_registers = BTreeSet::new();
        let mut mask = Vec::new();
        for marker in markers {
            let resolve = |&operand: &Operand| names.get(&self.value(operand)).copied().unwrap_or(self.value(operand));
            let results = &self.before[marker.defs()];
            let sources: Vec<Value> = match marker.op {
                Op::Inputs => self.after[marker.defs()].iter().map(|&operand| self.value(operand)).collect(),
                _ => self.before[marker.uses()].iter().map(resolve).collect(),
            };
            let held = |value: Value| if let Value::Held(reg) = value { Some(reg) } else { None };
            let named = results.iter().map(|&result| self.value(result)).chain(sources.iter().copied());
            named_registers.extend(named.filter_map(held));
            for (&result, &source) in results.iter().zip(&sources) {
                let is_moved =
                    matches!(result, Operand::Fixed(_, reg) if marker.op == Op::Inputs && source != Value::Held(reg));
                require(!is_moved, || format!("the input {result:?} is elsewhere"))?;
                names.insert(self.value(result), source);
            }
            if marker.op == Op::Leave {
                mask = sources;
            }
        }
        events.extend(named_registers.iter().map(|&reg| Event::Holds(reg)));
        while !new.is_empty() {
            if !self.masked_moves(&mut new, &mask, events)? {
                self.move_or_swap(&mut new, events)?;
            }
        }
        if !names.is_empty() {
            events.push(Event::Rename(names));
        }
        Ok(())
    }

    /// Takes moves under an edge's mask from the front of `new`, if there are any. Only they may change SCC.
    fn masked_moves(&self, new: &mut &[Inst], mask: &[Value], events: &mut Vec<Event>) -> Result<bool, String> {
        let operands = |inst: &Inst| (&self.after[inst.defs()], &self.after[inst.uses()]);
        let exec =
            &[Operand::Phys(Reg::EXEC), Operand::Phys(Reg::EXEC.plus(1))][..self.target.wave_size() as usize / 32];
        let is_mov = |inst: &Inst| matches!(inst.op, Op::Real(op::S_MOV_B32 | op::S_MOV_B64));
        let (edge, saved, mask_regs, mut rest) = match *new {
            [first, rest @ ..] if matches!(first.op, Op::Real(op::S_AND_SAVEEXEC_B32 | op::S_AND_SAVEEXEC_B64)) => {
                (0, operands(first).0, operands(first).1, rest)
            }
            [save, not, rest @ ..] if matches!(not.op, Op::Real(op::S_ANDN2_B32 | op::S_ANDN2_B64)) => {
                let is_right =
                    is_mov(save) && [operands(save).1, operands(not).0, &self.after[not.src(0)]] == [exec; 3];
                require(is_right, || "EXEC is not saved".into())?;
                (1, operands(save).0, &self.after[not.src(1)], rest)
            }
            _ => return Ok(false),
        };
        require(mask.len() == exec.len(), || "moves are masked where lanes do not part".into())?;
        let (saved_first, mask_first) = (self.tuple(saved)?, self.tuple(mask_regs)?);
        for (half, &value) in (0..).zip(mask) {
            events.push(Event::Write(Location::Reg(saved_first.plus(half)), Value::Any));
            events.push(Event::Read(Location::Reg(mask_first.plus(half)), value));
        }
        let mut inner = Vec::new();
        while rest.first().is_some_and(|inst| self.depends_on_exec(inst)) {
            self.move_or_swap(&mut rest, &mut inner)?;
        }
        let is_restored = rest.split_off_first().is_some_and(|last| is_mov(last) && operands(last) == (exec, saved));
        require(is_restored, || "EXEC is not restored".into())?;
        events.push(Event::OnlyFor(edge, inner));
        *new = rest;
        Ok(true)
    }

    /// Takes one move or swap from the front of `new`.
    fn move_or_swap(&self, new: &mut &[Inst], events: &mut Vec<Event>) -> Result<(), String> {
        use Location::{Frame, Lane};
        use Operand::{Imm, Phys};

        let Some(inst) = new.split_off_first() else { return Ok(()) };
        let (results, sources) = (&self.after[inst.defs()], &self.after[inst.uses()]);
        let reg = Location::Reg;
        let event = match (inst.op, results, sources) {
            (Op::Spill, [], data) | (Op::Reload, data, []) => {
                let first = self.tuple(data)?;
                for offset in 0..data.len() as u16 {
                    let (byte, data) = (inst.mods.imm + 4 * i32::from(offset), reg(first.plus(offset)));
                    let is_slot = (self.before.frame.size..self.after.frame.size).contains(&(byte as u32));
                    require(is_slot, || format!("byte {byte} of the frame is no spill slot"))?;
                    let (to, from) = if inst.op == Op::Spill { (Frame(byte), data) } else { (data, Frame(byte)) };
                    events.push(Event::Move { to, from });
                }
                return Ok(());
            }
            (Op::Real(op::V_WRITELANE_B32), &[Phys(to)], &[Phys(from), Imm(lane), Phys(tied)]) if to == tied => {
                let [first, end] = self.after.frame.lanes;
                require((first..end).contains(&to.index()), || format!("{to:?} would not be saved for a caller"))?;
                Event::Move { to: Lane(to, lane % self.target.wave_size()), from: reg(from) }
            }
            (Op::Real(op::V_READLANE_B32), &[Phys(to)], &[Phys(from), Imm(lane)]) => {
                Event::Move { to: reg(to), from: Lane(from, lane % self.target.wave_size()) }
            }
            (Op::Real(op::V_SWAP_B32), &[Phys(first)], &[Phys(second)]) => Event::Swap(reg(first), reg(second)),
            (Op::Real(op::V_XOR_B32), &[Phys(first)], &[Phys(same), Phys(second)]) if first == same => {
                for to in [second, first] {
                    let is_next = new.split_off_first().is_some_and(|next| {
                        next.op == inst.op
                            && self.after[next.defs()] == [Phys(to)]
                            && self.after[next.uses()] == *sources
                    });
                    require(is_next, || "a swap is cut short".into())?;
                }
                Event::Swap(reg(first), reg(second))
            }
            (Op::Real(op::S_MOV_B32 | op::S_MOV_B64 | op::V_MOV_B32 | op::V_MOV_B64), ..)
            | (Op::Real(op::V_ACCVGPR_READ_B32 | op::V_ACCVGPR_WRITE_B32), ..) => {
                let first = self.tuple(results)?;
                require(!self.lane_vgprs.contains(&first), || format!("{first:?} holds spilled scalars"))?;
                if matches!(sources, [Phys(_), ..]) {
                    self.tuple(sources)?;
                }
                for (to, source) in (0..).map(|offset| reg(first.plus(offset))).zip(sources) {
                    events.push(match *source {
                        Phys(from) => Event::Move { to, from: reg(from) },
                        constant => Event::Write(to, self.value(constant)),
                    });
                }
                return Ok(());
            }
            _ => return Err(format!("{:?} {results:?}, {sources:?} is no move", inst.op)),
        };
        events.push(event);
        Ok(())
    }
}
