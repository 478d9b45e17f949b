//! Calls, parameters and results, as dwords.
//!
//! The first few dwords travel in registers. If there are more, either way, the last register among the arguments
//! points to a buffer in the caller's frame, which takes the other arguments in and the other results out.

use wavelift_ir::{Access, AddressSpace, Block, Error, Flags, Op, SlotData, Type, Value};

use super::bits::BitString;
use super::{Lanes, Walk};

const PRIVATE: Type = Type::ptr(AddressSpace::Private);

/// The part that a body has in calls.
#[derive(Clone, Copy, Default)]
pub struct Calling<'a> {
    /// The types that it returns, if it is no kernel.
    pub results: Option<&'a [Type]>,
    /// Whether other functions may see its private memory, or it theirs.
    pub shares_stack: bool,
    /// A cap on the VGPRs for arguments and for results, which all functions must agree on.
    pub vgpr_budget: u32,
}

fn dwords_of(types: impl Iterator<Item = Type>) -> usize {
    types.map(|ty| ty.dwords() as usize).sum()
}

impl Walk<'_> {
    fn most_registers(&self) -> usize {
        self.calling.vgpr_budget.clamp(1, Type::MAX_LANES.into()) as usize
    }

    /// How many dwords of the arguments are in registers, and the size of the buffer in dwords.
    fn passing(&self, arguments: usize, results: usize) -> (usize, usize) {
        let most = self.most_registers();
        if arguments.max(results) <= most {
            return (arguments, 0);
        }
        let in_registers = arguments.min(most - 1);
        (in_registers, (arguments - in_registers).max(results.saturating_sub(most)))
    }

    fn split_into_dwords(&mut self, originals: &[Value]) -> Vec<Value> {
        let mut dwords = Vec::new();
        for &original in originals {
            let string = self.bit_string_of(original);
            dwords.extend(self.cut_dwords(&string, 0, self.source.ty(original).dwords()));
        }
        dwords
    }

    /// Defines a source value as the first of some dwords.
    fn join_dwords(&mut self, original: Value, dwords: &[Value]) {
        let ty = self.source.ty(original);
        let lanes = self.cut_lanes(&BitString::of_dwords(&dwords[..ty.dwords() as usize]), 0, ty);
        self.define(original, &lanes);
    }

    fn store_dwords(&mut self, buffer: Value, dwords: &[Value]) {
        for (offset, &dword) in (0..).step_by(4).zip(dwords) {
            let pointer = self.offset_within(buffer, offset);
            self.e.emit(Op::Store(Access::aligned(4)), Type::VOID, Flags::empty(), &[pointer, dword]);
        }
    }

    /// Loads dwords from a buffer until there are `count`.
    fn load_more_dwords(&mut self, buffer: Value, dwords: &mut Vec<Value>, count: usize) {
        for offset in (0..).step_by(4).take(count - dwords.len()) {
            let pointer = self.offset_within(buffer, offset);
            dwords.push(self.e.convert(Op::Load(Access::aligned(4)), Type::I32, pointer));
        }
    }

    pub(super) fn receive_parameters(&mut self, results: &[Type]) {
        let params = self.source.params(Block::ENTRY);
        let count = dwords_of(params.iter().map(|&param| self.source.ty(param)));
        let (in_registers, buffer_size) = self.passing(count, dwords_of(results.iter().copied()));
        let mut dwords: Vec<Value> = (0..in_registers).map(|_| self.e.add_param(Block::ENTRY, Type::I32)).collect();
        if buffer_size > 0 {
            let address = self.e.add_param(Block::ENTRY, Type::I32);
            let buffer = self.e.bitcast(PRIVATE, address);
            self.load_more_dwords(buffer, &mut dwords, count);
            self.callers_buffer = Some(buffer);
        }
        params.iter().fold(0, |first, &param| {
            self.join_dwords(param, &dwords[first..]);
            first + self.source.ty(param).dwords() as usize
        });
    }

    /// Gives the dwords to return in registers.
    pub(super) fn pass_results(&mut self, results: &[Value]) -> Vec<Value> {
        let mut dwords = self.split_into_dwords(results);
        if let Some(buffer) = self.callers_buffer {
            let others = dwords.split_off(dwords.len().min(self.most_registers()));
            self.store_dwords(buffer, &others);
        }
        dwords
    }

    pub(super) fn call(&mut self, call: Value) -> Result<(), Error> {
        let (op, mut originals) = self.source.view(call);
        let Some(results) = self.module.results_of(op) else {
            return Err(self.unsupported("`call_dwords` is only for the compiler's own use".into()));
        };
        let callee = match op {
            Op::Call(func) => self.e.emit(Op::FuncAddr(func), Type::ptr(AddressSpace::Flat), Flags::empty(), &[]),
            _ => self.scalar(*originals.split_off_first().expect("it is verified")),
        };
        let (mut args, count) = (self.split_into_dwords(originals), dwords_of(results.iter().copied()));
        let (in_registers, buffer_size) = self.passing(args.len(), count);
        let buffer = (buffer_size > 0).then(|| {
            let buffer = self.own_buffer(4 * buffer_size as u32);
            self.store_dwords(buffer, &args.split_off(in_registers));
            args.push(self.e.bitcast(Type::I32, buffer));
            buffer
        });
        args.insert(0, callee);
        let registers = count.min(self.most_registers()) as u8;
        let ty = if registers == 0 { Type::VOID } else { Type::I32.by(registers) };
        let returned = self.e.emit(Op::CallDwords, ty, Flags::empty(), &args);
        let dword = |index| if registers == 1 { returned } else { self.e.extract(returned, index) };
        let mut dwords: Vec<Value> = (0..registers.into()).map(dword).collect();
        buffer.into_iter().for_each(|buffer| self.load_more_dwords(buffer, &mut dwords, count));

        let tables = &mut *self.tables;
        tables.ends[call] = tables.result_starts.len() as u32;
        results.iter().fold(tables.lanes.len(), |start, ty| {
            tables.result_starts.push(start);
            start + ty.dwords() as usize
        });
        tables.lanes.extend(dwords);
        Ok(())
    }

    pub(super) fn call_result(&mut self, value: Value, call: Value, index: u16) {
        let start = self.tables.result_starts[self.tables.ends[call] as usize + usize::from(index)];
        let dwords = Lanes::from_slice(&self.tables.lanes[start..][..self.source.ty(value).dwords() as usize]);
        self.join_dwords(value, &dwords);
    }

    /// The address of the one slot that all calls share as their buffer.
    fn own_buffer(&mut self, size: u32) -> Value {
        let slots = &mut self.e.body_mut().slots;
        let slot = *self.own_buffer.get_or_insert_with(|| slots.push(SlotData { size, align: 16 }));
        slots[slot].size = slots[slot].size.max(size);
        self.address_of(Op::SlotAddr(slot), PRIVATE)
    }
}
