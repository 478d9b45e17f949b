//! Waves, their calls, and the order in which their lanes run blocks.

use cranelift_entity::{EntityRef, PrimaryMap};

use super::memory::{Memory, function_address, function_at};
use super::{Datum, Machine, each};
use crate::cfg::Cfg;
use crate::{Block, Body, Error, Exit, Func, Function, Inst, Linkage, Op, Position, Slot, Type, Value};

const MAX_CALL_DEPTH: usize = 1000;

/// A function, ready to run.
pub(super) struct Code<'a> {
    pub body: &'a Body,
    cfg: Cfg,
    /// Where each value's lanes start among those of a work-item, and where the last ends.
    offsets: Vec<usize>,
}

impl Code<'_> {
    pub fn new(body: &Body) -> Code<'_> {
        let mut cfg = Cfg::default();
        cfg.compute(body);
        let mut offsets = vec![0];
        for inst in body.insts.values() {
            offsets.push(offsets[offsets.len() - 1] + usize::from(inst.ty.lanes));
        }
        Code { body, cfg, offsets }
    }

    /// Lanes that take the edge run when no others wait with a lower turn. A loop's next round comes after its end.
    fn turn(&self, from: Block, to: Block) -> (u32, u32) {
        match self.cfg.loop_headed_by(to).filter(|&repeated| self.cfg.contains(repeated, from)) {
            Some(repeated) => (self.cfg[repeated].end, u32::MAX - 1 - self.cfg[repeated].depth),
            None => (self.cfg.index(to), u32::MAX),
        }
    }
}

/// A call, made by some lanes of a wave together.
pub(super) struct Frame<'a> {
    pub code: &'a Code<'a>,
    /// Value by value, then work-item by work-item.
    values: Vec<u64>,
    /// Which bits of those are poison.
    poison: Vec<u64>,
    items: usize,
    pub slots: PrimaryMap<Slot, u64>,
    /// For each work-item, how many objects of its private memory belong to the callers.
    pub earlier_objects: Vec<usize>,
    func: Func,
    pub return_address: u64,
    /// The lanes that made the call.
    callers: u64,
    /// At a call through pointers that differ, the lanes whose function has yet to run.
    uncalled: u64,
    /// The lanes that are running `block`.
    pub active: u64,
    block: Block,
    next: usize,
    /// The other lanes that have not returned, by turn.
    waiting: Vec<((u32, u32), Block, u64)>,
    /// Lanes that have come to a barrier before others of their wave, with the block and the instruction after it.
    early: Option<(Block, usize, u64)>,
    /// What each work-item has returned.
    returned: Vec<Vec<Datum>>,
    /// The same for the latest run of each call in this function.
    results: Vec<Vec<Vec<Datum>>>,
}

impl Frame<'_> {
    fn range(&self, value: Value, item: usize) -> std::ops::Range<usize> {
        let (start, end) = (self.code.offsets[value.index()], self.code.offsets[value.index() + 1]);
        let first = start * self.items + item * (end - start);
        first..first + end - start
    }

    pub fn get(&self, value: Value, item: usize) -> &[u64] {
        &self.values[self.range(value, item)]
    }

    pub fn poison(&self, value: Value, item: usize) -> &[u64] {
        &self.poison[self.range(value, item)]
    }

    /// Sets a value that is never poison.
    pub fn set(&mut self, value: Value, item: usize, lanes: &[u64]) {
        let range = self.range(value, item);
        self.values[range].copy_from_slice(lanes);
    }

    pub fn set_datum(&mut self, value: Value, item: usize, datum: &Datum) {
        self.set(value, item, &datum.bits);
        let range = self.range(value, item);
        self.poison[range].copy_from_slice(&datum.poison);
    }

    pub fn ty(&self, value: Value) -> Type {
        self.code.body.ty(value)
    }

    fn get_all(&self, values: &[Value], item: usize) -> Vec<Datum> {
        let datum = |&value| Datum { bits: self.get(value, item).into(), poison: self.poison(value, item).into() };
        values.iter().map(datum).collect()
    }

    fn set_params(&mut self, block: Block, item: usize, values: &[Datum]) {
        self.code.body.params(block).iter().zip(values).for_each(|(&param, datum)| self.set_datum(param, item, datum));
    }

    /// Sends each active lane along its edge.
    fn leave_block(&mut self) -> Result<(), Error> {
        let (body, block) = (self.code.body, self.block);
        for item in each(self.active) {
            let edge = match body[block].exit {
                Exit::Branch(value) | Exit::Switch(value, _) if self.poison(value, item) != [0] => {
                    return Err(Error::new(body[block].position, "branched on poison"));
                }
                Exit::Jump => 0,
                Exit::Branch(condition) => usize::from(self.get(condition, item)[0] == 0),
                Exit::Switch(selector, cases) => {
                    let selector = Some(self.get(selector, item)[0]);
                    body.list(cases).iter().position(|&case| body.as_const(case) == selector).map_or(0, |case| case + 1)
                }
                Exit::Return(values) => {
                    self.returned[item] = self.get_all(body.list(values), item);
                    continue;
                }
                Exit::Unreachable | Exit::Open => {
                    return Err(Error::new(body[block].position, "reached `unreachable`"));
                }
            };
            let edge = body[block].edges[edge];
            self.set_params(edge.target, item, &self.get_all(body.list(edge.args), item));
            let turn = self.code.turn(block, edge.target);
            match self.waiting.binary_search_by(|(other, ..)| turn.cmp(other)) {
                Ok(index) => self.waiting[index].2 |= 1 << item,
                Err(index) => self.waiting.insert(index, (turn, edge.target, 1 << item)),
            }
        }
        self.take_next_turn();
        Ok(())
    }

    fn take_next_turn(&mut self) {
        (_, self.block, self.active) = self.waiting.pop().unwrap_or(((0, 0), self.block, 0));
        self.next = 0;
    }

    /// Holds the active lanes at a barrier. The order of turns may bring some there first after an irreducible cycle.
    fn hold(&mut self) {
        self.early = Some((self.block, self.next, self.active | self.early.map_or(0, |early| early.2)));
        self.take_next_turn();
    }
}

/// What each work-item of a wave has of its own.
pub(super) struct Item {
    pub id: [u32; 3],
    /// The number of its wave in the group.
    pub wave: u32,
    pub private: Memory,
}

pub(super) struct Wave<'a> {
    items: Vec<Item>,
    frames: Vec<Frame<'a>>,
    /// How often it has signalled the work-group's barrier, and how often it has begun to wait there.
    pub signals: u64,
    pub waits: u64,
}

impl Wave<'_> {
    pub fn has_ended(&self) -> bool {
        self.frames.is_empty()
    }
}

impl<'a> Machine<'a> {
    pub(super) fn start_wave(&mut self, kernel: Func, number: u32, ids: &[[u32; 3]]) -> Result<Wave<'a>, Error> {
        let items = ids.iter().map(|&id| Item { id, wave: number, private: Memory::starting_at(0) }).collect();
        let mut wave = Wave { items, frames: Vec::new(), signals: 0, waits: 0 };
        let frame = self.enter(&mut wave, kernel, crate::eval::mask(ids.len() as u32), Position::UNKNOWN)?;
        let params: Vec<Datum> = self.params.iter().cloned().map(Datum::from).collect();
        (0..ids.len()).for_each(|item| frame.set_params(Block::ENTRY, item, &params));
        Ok(wave)
    }

    fn enter<'w>(
        &mut self,
        wave: &'w mut Wave<'a>,
        func: Func,
        active: u64,
        at: Position,
    ) -> Result<&'w mut Frame<'a>, Error> {
        let (code, items) = (&self.code[func], wave.items.len());
        if wave.frames.len() == MAX_CALL_DEPTH {
            return Err(Error::limit(at, format!("calls nest more than {MAX_CALL_DEPTH} deep")));
        }
        let values = vec![0; code.offsets[code.body.insts.len()] * items];
        let mut frame = Frame {
            code,
            poison: values.clone(),
            values,
            items,
            slots: PrimaryMap::new(),
            earlier_objects: wave.items.iter().map(|item| item.private.objects.len()).collect(),
            func,
            return_address: wave.frames.last().map_or(0, |caller| function_address(caller.func) + 4),
            callers: active,
            uncalled: 0,
            active,
            block: Block::ENTRY,
            next: 0,
            waiting: Vec::new(),
            early: None,
            returned: vec![Vec::new(); items],
            results: vec![Vec::new(); code.body.insts.len()],
        };
        for slot in code.body.slots.values() {
            // A slot has one address, though the work-items may have allocated different amounts.
            let (free, mut address) = (wave.items.iter().map(|item| item.private.end()).fold(0, u64::max), 0);
            for item in &mut wave.items {
                address = item.private.add_undefined(free, slot.size, slot.align, &mut self.junk);
            }
            frame.slots.push(address);
        }
        for (value, inst) in code.body.insts.iter() {
            match inst.op {
                Op::Const(bits) => each(active).for_each(|item| frame.set(value, item, &[bits])),
                Op::Undef => each(active).for_each(|item| frame.set_datum(value, item, &self.junk.poison(inst.ty))),
                _ => {}
            }
        }
        Ok(wave.frames.push_mut(frame))
    }

    /// Enters the callee of the first lane that has yet to make a call, with all lanes that have the same.
    fn call(&mut self, wave: &mut Wave<'a>, call: Value) -> Result<(), Error> {
        let frame = wave.frames.last_mut().expect("the wave is running");
        let body = frame.code.body;
        let ((op, mut args), position) = (body.view(call), body[call].position);
        let mut lanes = if frame.uncalled == 0 { frame.active } else { frame.uncalled };
        let func = if let Op::Call(func) = op {
            func
        } else {
            let pointer = *args.split_off_first().expect("it is verified");
            let address = frame.get(pointer, lanes.trailing_zeros() as usize)[0];
            let is_poison = each(lanes).any(|item| frame.poison(pointer, item) != [0]);
            let func = function_at(address).filter(|&func| self.code.is_valid(func) && !is_poison);
            let func = func.ok_or_else(|| Error::new(position, "called a pointer that names no function"))?;
            frame.uncalled =
                each(lanes).filter(|&item| frame.get(pointer, item) != [address]).map(|item| 1 << item).sum();
            lanes &= !frame.uncalled;
            func
        };
        let Function { name, linkage, results, .. } = &self.module.functions[func];
        let types = |body: &Body, values: &[Value]| values.iter().map(|&value| body.ty(value)).collect::<Vec<_>>();
        let callee = self.code[func].body;
        if *linkage == Linkage::Imported {
            return Err(Error::unsupported(position, format!("`{name}` is called, but is only declared")));
        } else if types(body, args) != types(callee, callee.params(Block::ENTRY))
            || self.module.results_of(op) != Some(results)
        {
            return Err(Error::new(position, format!("`{name}` has another type than this call says")));
        }
        let args: Vec<_> = each(lanes).map(|item| frame.get_all(args, item)).collect();
        let callee = self.enter(wave, func, lanes, position)?;
        each(lanes).zip(args).for_each(|(item, args)| callee.set_params(Block::ENTRY, item, &args));
        Ok(())
    }

    pub(super) fn run_to_barrier(&mut self, wave: &mut Wave<'a>) -> Result<(), Error> {
        while let Some(frame) = wave.frames.last_mut() {
            if frame.active == 0 {
                if let Some(early) = frame.early.take() {
                    (frame.block, frame.next, frame.active) = early;
                    let body = frame.code.body;
                    return wave.arrive(&body[body.insts(early.0)[early.1 - 1]]);
                }
                wave.finish_call();
                continue;
            }
            let body = frame.code.body;
            self.steps += 1;
            if self.steps > self.dispatch.step_limit {
                return Err(Error::limit(body[frame.block].position, "the kernel ran past the step limit"));
            }
            let Some(&value) = body.insts(frame.block).get(frame.next) else {
                frame.leave_block()?;
                // Between the halves of a barrier, it may spin on what another wave does after its own wait.
                if wave.signals > wave.waits {
                    return Ok(());
                }
                continue;
            };
            frame.next += 1;
            let (position, active) = (body[value].position, frame.active);
            match body.view(value) {
                (Op::Barrier | Op::BarrierSignal | Op::BarrierWait, _) => frame.hold(),
                (Op::Call(_) | Op::CallIndirect(_), _) => self.call(wave, value)?,
                (Op::Result(index), &[call]) => each(active).for_each(|item| {
                    let result = frame.results[call.index()][item][usize::from(index)].clone();
                    frame.set_datum(value, item, &result);
                }),
                (op, _) => self
                    .execute(frame, &mut wave.items, value)
                    .map_err(|why| Error::new(position, format!("`{}` {why}", op.mnemonic())))?,
            }
        }
        Ok(())
    }
}

impl Wave<'_> {
    /// Counts a barrier, or a half of one.
    fn arrive(&mut self, barrier: &Inst) -> Result<(), Error> {
        if (barrier.op == Op::BarrierWait) != (self.signals > self.waits) {
            return Err(Error::new(barrier.position, "signals of the barrier and waits for it must alternate"));
        }
        self.signals += u64::from(barrier.op != Op::BarrierWait);
        self.waits += u64::from(barrier.op != Op::BarrierSignal);
        Ok(())
    }

    fn finish_call(&mut self) {
        let Some((callee, caller)) = self.frames.pop().zip(self.frames.last_mut()) else { return };
        for (item, &kept) in self.items.iter_mut().zip(&callee.earlier_objects) {
            item.private.objects.truncate(kept);
        }
        let results = &mut caller.results[caller.code.body.insts(caller.block)[caller.next - 1].index()];
        results.resize(self.items.len(), Vec::new());
        each(callee.callers).for_each(|item| results[item].clone_from(&callee.returned[item]));
        caller.next -= usize::from(caller.uncalled != 0);
    }
}
