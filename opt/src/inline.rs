//! Inlining: copies a function, with the calls that the [`CallGraph`] has chosen replaced by the bodies of their callees.
//!
//! The copy is made from the top down, and so takes time in proportion to the result.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::edit::Aliases;
use crate::{CallGraph, Origins};
use wavelift_ir::{
    Args, Block, Body, Edge, Error, Exit, Func, Linkage, Module, Op, Position, Slot, SlotData, Value, ValueList,
};

/// A copy of a function that is under way.
#[derive(Clone, Copy)]
struct Frame {
    func: Func,
    /// What is added to the numbers of its values, and of its blocks other than the entry.
    values: usize,
    blocks: usize,
    /// Its first position, if it gets new ones.
    positions: Option<u32>,
    /// The next instruction to copy.
    block: Block,
    place: usize,
    /// The copy of the call. Its arguments become the results, once they are known.
    call: PackedOption<Value>,
    /// Where the caller goes on: a block for several returns to jump to, or the block that held the only one.
    resume: PackedOption<Block>,
}

/// The inliner, and the memory that it reuses.
#[derive(Default)]
pub struct Inliner {
    /// For each function that has been copied, the number that its first slot has among those of all such.
    first_slots: SecondaryMap<Func, Option<u32>>,
    /// Those functions, so that no run takes time for the others of the module.
    copied: Vec<Func>,
    frames: Vec<Frame>,
    results: Vec<Value>,
    aliases: Aliases,
    /// For each slot of the copy, a number that it shares with the other copies of its original.
    origins: PrimaryMap<Slot, u32>,
    packed: Vec<PackedOption<Slot>>,
    spare_slots: PrimaryMap<Slot, SlotData>,
    /// If present, the copy gets new positions, which this explains.
    pub tracked: Option<Origins>,
}

impl Inliner {
    /// Makes `out` a copy of a function.
    pub fn run(&mut self, module: &Module, graph: &CallGraph, func: Func, out: &mut Body) -> Result<(), Error> {
        self.copied.drain(..).for_each(|func| self.first_slots[func] = None);
        self.packed.clear();
        self.frames.clear();
        self.results.clear();
        self.aliases.clear();
        out.clear();
        self.origins.clear();
        let mut current = out.add_block();
        let mut frame = self.enter(module, func, None, out);
        let source = &module.functions[func].body;
        out[current].params = shifted(source.params(Block::ENTRY), 0, &mut out.lists);
        source.params(Block::ENTRY).iter().for_each(|&param| out[param].block = current.into());
        loop {
            let source = &module.functions[frame.func].body;
            if let Some((callee, call)) = self.copy_until_call(source, graph, &mut frame, current, out) {
                if module.functions[callee].linkage == Linkage::Imported {
                    let message = format!("`{}` is called, but is only declared", module.functions[callee].name);
                    return Err(Error::unsupported(out[call].position, message));
                }
                self.frames.push(frame);
                frame = self.enter(module, callee, Some(call), out);
                continue;
            }
            copy_exit(source, &mut frame, current, out);
            (frame.block, frame.place) = (Block::new(frame.block.index() + 1), 0);
            if source.blocks.is_valid(frame.block) {
                current = Block::new(frame.block.index() + frame.blocks);
            } else if let Some(caller) = self.frames.pop() {
                (current, frame) = (frame.resume.unwrap(), caller);
            } else {
                break;
            }
        }
        for result in self.results.drain(..) {
            if let (Op::Result(number), &[call]) = out.view(result) {
                self.aliases.replace(result, out.args(call)[usize::from(number)]);
            }
        }
        self.aliases.apply(out);
        Ok(())
    }

    /// [`Inliner::run`], for a body that has no calls.
    pub fn copy(&mut self, source: &Body, out: &mut Body) {
        out.copy_from(source);
        self.origins.clear();
        source.slots.keys().for_each(|slot| _ = self.origins.push(slot.as_u32()));
        self.packed.resize(source.slots.len(), None.into());
    }

    /// Drops the slots that nothing uses any more, and gives all copies of one callee's slot the same memory: no
    /// two are live together. This waits until after promotion, which does better on separate slots.
    pub fn pack_slots(&mut self, body: &mut Body) {
        self.packed.fill(None.into());
        self.spare_slots.clear();
        for data in body.blocks.values() {
            for &value in data.insts.as_slice(&body.lists) {
                if let Op::SlotAddr(slot) = &mut body.insts[value].op {
                    let packed = &mut self.packed[self.origins[*slot] as usize];
                    *slot = packed.expand().unwrap_or_else(|| self.spare_slots.push(body.slots[*slot]));
                    *packed = (*slot).into();
                }
            }
        }
        std::mem::swap(&mut body.slots, &mut self.spare_slots);
    }

    /// Adds a slot to the copy, which shares its memory with no other.
    pub fn add_slot(&mut self, body: &mut Body, data: SlotData) -> Slot {
        self.origins.push(self.packed.len() as u32);
        self.packed.push(None.into());
        body.slots.push(data)
    }

    /// Copies a function's values and slots, and makes its blocks. Its entry block is the caller's current one.
    fn enter(&mut self, module: &Module, func: Func, call: Option<Value>, out: &mut Body) -> Frame {
        let source = &module.functions[func].body;
        let (values, blocks, slots) = (out.insts.len(), out.blocks.len() - 1, out.slots.len());
        let first_slot = *self.first_slots[func].get_or_insert_with(|| {
            self.copied.push(func);
            self.packed.len() as u32
        });
        self.packed.resize(self.packed.len().max(first_slot as usize + source.slots.len()), None.into());
        for (slot, &data) in &source.slots {
            out.slots.push(data);
            self.origins.push(first_slot + slot.as_u32());
        }
        for &(mut inst) in source.insts.values() {
            inst.args = inst.args.shifted(values as u32, &source.lists, &mut out.lists);
            if let Op::SlotAddr(slot) = &mut inst.op {
                *slot = Slot::new(slot.index() + slots);
            }
            out.insts.push(inst);
        }
        let call_position = call.map_or(Position::UNKNOWN, |call| out[call].position);
        let positions = self.tracked.as_mut().map(|origins| origins.add(module, func, call_position));
        if let Some(first) = positions {
            out.insts.values_mut().skip(values).zip(first..).for_each(|(inst, new)| inst.position = Position(new));
        }
        for data in source.blocks.values().skip(1) {
            let block = out.add_block();
            out[block].params = shifted(source.list(data.params), values, &mut out.lists);
            source.list(data.params).iter().for_each(|&param| out[shift(param, values)].block = block.into());
        }
        let mut resume = None;
        if let Some(call) = call {
            for (&param, &arg) in source.params(Block::ENTRY).iter().zip(out.args(call)) {
                self.aliases.replace(shift(param, values), arg);
            }
            if source.blocks.values().filter(|data| matches!(data.exit, Exit::Return(_))).count() != 1 {
                let block = out.add_block();
                module.functions[func].results.iter().for_each(|&ty| _ = out.add_param(block, ty));
                out[call].args = Args::from_list(out[block].params, &mut out.lists);
                resume = Some(block);
            }
        }
        Frame {
            func,
            values,
            blocks,
            positions,
            block: Block::ENTRY,
            place: 0,
            call: call.into(),
            resume: resume.into(),
        }
    }

    /// Places the rest of the frame's block in `current`, or stops after a call to inline and returns it.
    fn copy_until_call(
        &mut self,
        source: &Body,
        graph: &CallGraph,
        frame: &mut Frame,
        current: Block,
        out: &mut Body,
    ) -> Option<(Func, Value)> {
        for &value in &source.insts(frame.block)[frame.place..] {
            frame.place += 1;
            let copy = shift(value, frame.values);
            match source[value].op {
                Op::Call(callee) if graph.is_inlined(callee) => return Some((callee, copy)),
                Op::Result(_) if matches!(source[source.args(value)[0]].op, Op::Call(it) if graph.is_inlined(it)) => {
                    self.results.push(copy)
                }
                _ => out.place(current, copy),
            }
        }
        None
    }
}

fn copy_exit(source: &Body, frame: &mut Frame, current: Block, out: &mut Body) {
    let (data, values) = (&source[frame.block], frame.values);
    let mut copy_list = |list| shifted(source.list(list), values, &mut out.lists);
    let exit = match data.exit {
        Exit::Branch(condition) => Exit::Branch(shift(condition, values)),
        Exit::Switch(value, cases) => Exit::Switch(shift(value, values), copy_list(cases)),
        Exit::Return(results) => Exit::Return(copy_list(results)),
        exit @ (Exit::Open | Exit::Jump | Exit::Unreachable) => exit,
    };
    let copy_edge =
        |edge: &Edge| Edge { target: Block::new(edge.target.index() + frame.blocks), args: copy_list(edge.args) };
    let edges = data.edges.iter().map(copy_edge).collect();
    let copy = &mut out[current];
    let new_position = |first| Position(first + source.insts.len() as u32 + frame.block.as_u32());
    (copy.exit, copy.edges, copy.position) = (exit, edges, frame.positions.map_or(data.position, new_position));
    if let (Exit::Return(results), Some(call)) = (exit, frame.call.expand()) {
        match frame.resume.expand() {
            Some(resume) => out.set_jump(current, Edge { target: resume, args: results }),
            None => (out[call].args, frame.resume) = (Args::from_list(results, &mut out.lists), current.into()),
        }
    }
}

fn shift(value: Value, by: usize) -> Value {
    Value::new(value.index() + by)
}

fn shifted(values: &[Value], by: usize, pool: &mut wavelift_ir::ValuePool) -> ValueList {
    let mut list = ValueList::from_slice(values, pool);
    list.as_mut_slice(pool).iter_mut().for_each(|value| *value = shift(*value, by));
    list
}
