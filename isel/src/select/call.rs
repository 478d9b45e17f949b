//! Calls and returns, frames, and the registers in which a kernel hands its inputs down. See [`Convention`].

use wavelift_ir::{Axis, Block, Builtin, Func, Op, Slot, Value};
use wavelift_mc::{Opcode, Reg, op};
use wavelift_mir::{self as mir, Class, Clobbers, Convention, FrameFlags};

use super::{MachineValue, Part, Parts, Selection};
use crate::callees::named_callee;

/// The uniform inputs, each with its first register among [`Convention::inputs`] and its size.
const INPUTS: [(Builtin, u16, usize); 9] = [
    (Builtin::KernargPtr, 0, 2),
    (Builtin::ImplicitArgPtr, 2, 2),
    (Builtin::DispatchPtr, 4, 2),
    (Builtin::QueuePtr, 6, 2),
    (Builtin::DispatchId, 8, 2),
    (Builtin::GroupId(Axis::X), 10, 1),
    (Builtin::GroupId(Axis::Y), 11, 1),
    (Builtin::GroupId(Axis::Z), 12, 1),
    (Builtin::StaticLdsSize, 13, 1),
];
const _: () = assert!(INPUTS[8].1 + 1 == Convention::INPUT_SGPRS);

/// What a callee puts back before it returns.
#[derive(Clone, Copy, Default)]
pub(super) struct Saved {
    return_address: Option<MachineValue>,
    growth: Option<MachineValue>,
}

fn single(reg: Reg) -> MachineValue {
    MachineValue::physical(reg, 1)
}

fn scalar_move(dwords: usize) -> Opcode {
    if dwords == 1 { op::S_MOV_B32 } else { op::S_MOV_B64 }
}

fn in_argument_registers(parts: impl IntoIterator<Item = Part>) -> Parts {
    parts.into_iter().zip(0..).map(|(part, index)| part.fixed(Convention::FIRST_ARGUMENT.plus(index))).collect()
}

impl Selection<'_> {
    fn convention(&self) -> Convention {
        Convention::of(self.target)
    }

    fn has(&self, flag: FrameFlags) -> bool {
        self.func.frame.flags.contains(flag)
    }

    pub(super) fn is_callee(&self) -> bool {
        self.has(FrameFlags::CALLEE)
    }

    /// The registers of a callee's parameters. They are inputs, since no edge brings them.
    pub(super) fn parameter_registers(&mut self) -> Parts {
        self.func.blocks[self.current][Class::Vector].params = Default::default();
        in_argument_registers(self.state.edges.param_values().map(MachineValue::part))
    }

    /// Follows the inputs of a function that has a part in calls.
    pub(super) fn start_frame(&mut self) {
        let Convention { return_address, frame_pointer, growth, .. } = self.convention();
        if self.is_callee() {
            let return_address = Some(self.salu(op::S_MOV_B64, &[MachineValue::physical(return_address, 2)]));
            let growth = self.has(FrameFlags::DYNAMIC).then(|| self.salu(op::S_MOV_B32, &[single(growth)]));
            self.state.saved = Saved { return_address, growth };
        } else {
            self.hand_down_inputs();
            self.salu_to(op::S_MOV_B32, single(frame_pointer), &[MachineValue::ZERO]);
        }
        if self.has(FrameFlags::DYNAMIC) {
            self.salu_to(op::S_MOV_B32, single(growth), &[MachineValue::ZERO]);
        }
    }

    fn hand_down_inputs(&mut self) {
        let needs = self.analyses.usage.callees.needs;
        for (builtin, offset, dwords) in INPUTS {
            if needs.has(builtin, self.target) {
                let (to, from) =
                    (MachineValue::physical(self.convention().inputs.plus(offset), dwords), self.builtin(builtin));
                self.salu_to(scalar_move(dwords), to, &[from]);
            }
        }
        let mut packed = None;
        for axis in [Axis::X, Axis::Y, Axis::Z].into_iter().filter(|&axis| needs.local_ids[axis as usize]) {
            let mut id = self.builtin(Builtin::LocalId(axis));
            if axis != Axis::X {
                id = self.valu(op::V_LSHLREV_B32, &[MachineValue::imm(10 * axis as u32), id]);
            }
            packed = Some(packed.map_or(id, |others| self.valu(op::V_OR_B32, &[others, id])));
        }
        if let Some(packed) = packed {
            self.push(mir::Op::Real(op::V_MOV_B32), single(Convention::LOCAL_IDS), &[packed]);
        }
    }

    /// A callee's copy of what its kernel or its caller has handed down, unless the hardware has it.
    pub(super) fn inherited(&mut self, builtin: Builtin) -> Option<MachineValue> {
        match builtin {
            Builtin::ReturnAddress => self.state.saved.return_address,
            Builtin::LocalId(axis) => {
                let packed = self.move_all(Class::Vector, single(Convention::LOCAL_IDS));
                Some(self.bit_field(false, [packed, MachineValue::imm(10 * axis as u32), MachineValue::imm(10)]))
            }
            _ => {
                let &(_, offset, dwords) = INPUTS.iter().find(|input| input.0 == builtin)?;
                let from = MachineValue::physical(self.convention().inputs.plus(offset), dwords);
                Some(self.salu(scalar_move(dwords), &[from]))
            }
        }
    }

    pub(super) fn function_address(&mut self, func: Func) -> MachineValue {
        let callees = self.input.callees;
        // Without an address that the program can see, only calls use this, and each makes its own.
        if !callees.graph.has_address(func) {
            return MachineValue::constant(0, 2);
        }
        self.symbol_address(callees.symbols[callees.graph.pointee(func)])
    }

    pub(super) fn call(&mut self, call: Value) {
        let (callees, (&pointer, args)) =
            (self.input.callees, self.body.args(call).split_first().expect("it is verified"));
        let args = self.dwords_to_pass(args);
        let callee = match named_callee(self.body, call) {
            Some(func) => self.symbol_address(callees.symbols[callees.graph.routine(func, self.kernel)]),
            None => self.in_sgprs(self.get(pointer)),
        };
        let results = self.new_parts(Class::Vector, self.body.ty(call).dwords() as usize);
        let op = mir::Op::Call(callees.summary(self.body, call).map_or(Clobbers::ALL, |summary| summary.clobbers()));
        self.push_slots::<&[Part]>(
            op,
            [&in_argument_registers(results.iter().copied()), &[]],
            &[&callee.parts(), &args],
        );
        self.state.offers.clear();
        // A copy of a constant is cheaper to make again than to keep.
        self.state.moves.forget();
        self.scc = None;
        self.lift_lds_bound_if_used();
        if !results.is_empty() {
            self.define_tuple(call, &results);
        }
    }

    fn dwords_to_pass(&mut self, values: &[Value]) -> Parts {
        in_argument_registers(values.iter().map(|&value| self.new_vector_part(self.get(value).part())))
    }

    pub(super) fn return_from(&mut self, block: Block) {
        let (results, convention) = (self.dwords_to_pass(self.body.exit_args(block)), self.convention());
        if let Some(saved) = self.state.saved.growth {
            self.salu_to(op::S_MOV_B32, single(convention.growth), &[saved]);
        }
        if let Some(saved) = self.state.saved.return_address.filter(|_| self.has(FrameFlags::CALLS)) {
            self.salu_to(op::S_MOV_B64, MachineValue::physical(convention.return_address, 2), &[saved]);
        }
        self.push_slots::<&[Part]>(mir::Op::Return, [&[], &[]], &[&results]);
    }

    /// The address of a byte of the frame.
    fn frame_address(&mut self, offset: MachineValue) -> MachineValue {
        let Convention { frame_pointer, shift, .. } = self.convention();
        match shift {
            _ if !self.is_callee() => offset,
            0 => self.salu(op::S_ADD_I32, &[single(frame_pointer), offset]),
            _ => {
                let start = self.salu(op::S_LSHR_B32, &[single(frame_pointer), MachineValue::imm(shift)]);
                self.add(start, offset)
            }
        }
    }

    pub(super) fn slot_address(&mut self, slot: Slot) -> MachineValue {
        let offset = self.analyses.layout.slot_offsets[slot];
        match self.slack(slot) {
            0 => self.frame_address(MachineValue::imm(offset)),
            slack => {
                let unaligned = self.frame_address(MachineValue::imm(offset + slack));
                self.salu(op::S_AND_B32, &[unaligned, MachineValue::imm(self.body.slots[slot].align.wrapping_neg())])
            }
        }
    }

    fn slack(&self, slot: Slot) -> u32 {
        crate::layout::slack(self.body.slots[slot], self.is_callee())
    }

    /// In a callee, a pointer as the frame pointer and an offset of at most `limit`, if it is that.
    pub(super) fn within_frame(&self, pointer: Value, limit: i64) -> Option<(MachineValue, i64)> {
        let (base, offset) = match self.body.view(pointer) {
            _ if !self.is_callee() => return None,
            (Op::PtrAdd, &[base, offset]) => (base, self.body.as_const(offset)?),
            _ => (pointer, 0),
        };
        let Op::SlotAddr(slot) = self.body[base].op else { return None };
        let offset = i64::from(self.analyses.layout.slot_offsets[slot]) + offset as i64;
        (offset <= limit && self.slack(slot) == 0).then(|| (single(self.convention().frame_pointer), offset))
    }

    pub(super) fn grow_frame(&mut self, bytes: Value) -> MachineValue {
        let (Convention { growth, shift, .. }, mut bytes) = (self.convention(), self.first_lane(self.get(bytes)));
        if shift != 0 {
            bytes = self.salu(op::S_LSHL_B32, &[bytes, MachineValue::imm(shift)]);
        }
        self.salu_to(op::S_MAX_U32, single(growth), &[single(growth), bytes]);
        let size = self.new_val(Class::Scalar, 1);
        self.push(mir::Op::FrameSize, size, &[]);
        self.frame_address(size)
    }
}
