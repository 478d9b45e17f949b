//! The start of a kernel: the registers that the hardware fills, and the arguments, loaded all at once.

use wavelift_ir::{AddressSpace, Builtin};
use wavelift_mc::{Reg, op};
use wavelift_mir::{self as mir, Class, InstFlags};

use super::address::Policy;
use super::{MachineValue, Part, Selection};
use crate::abi::Abi;

/// More argument dwords than this would crowd the SGPRs, so they are loaded where they are used.
const MAX_PRELOADED: usize = 56;

#[derive(Default)]
pub(super) struct Inputs {
    builtins: Vec<(Builtin, MachineValue)>,
    /// One for each of `Usage::kernarg_dwords`, or none if they are loaded at their uses.
    kernargs: Vec<Part>,
}

impl Selection<'_> {
    pub(super) fn receive_inputs(&mut self, abi: &Abi) {
        self.state.inputs.builtins.clear();
        let mut fixed = self.parameter_registers();
        for &(builtin, first, dwords) in &abi.inputs {
            if self.is_reserved(first) {
                continue;
            }
            let val = self.new_val(if first.is_vector() { Class::Vector } else { Class::Scalar }, dwords);
            fixed.extend_from_slice(&val.fixed(first).parts());
            self.state.inputs.builtins.push((builtin, val));
        }
        self.push_slots::<&[Part]>(mir::Op::Inputs, [&fixed, &[]], &[]);
        for &(builtin, first, dwords) in &abi.inputs {
            if self.is_reserved(first) {
                let from = MachineValue::physical(first, dwords);
                let class = if first.is_vector() { Class::Vector } else { Class::Scalar };
                let moved = if dwords == 2 { self.salu(op::S_MOV_B64, &[from]) } else { self.move_all(class, from) };
                self.state.inputs.builtins.push((builtin, moved));
            }
        }
        if !abi.frame.flags.is_empty() {
            self.start_frame();
        }
        self.start_tags();
        self.preload_kernargs(abi.kernarg_size / 4);
        self.lift_lds_bound_if_used();
    }

    pub(super) fn lift_lds_bound_if_used(&mut self) {
        let usage = &self.analyses.usage;
        if self.target.bounds_lds_with_m0() && (usage.needs.local_memory || usage.needs.flat_memory) {
            self.lift_lds_bound();
        }
    }

    pub(super) fn lift_lds_bound(&mut self) {
        self.salu_to(op::S_MOV_B32, MachineValue::physical(Reg::M0, 1), &[MachineValue::imm(u32::MAX)]);
    }

    /// Covers the dwords that are read with few loads, which may take in others but stay within `dwords`.
    fn preload_kernargs(&mut self, dwords: u32) {
        self.state.inputs.kernargs.clear();
        let mut wanted = &self.analyses.usage.kernarg_dwords[..];
        if wanted.len() > MAX_PRELOADED || wanted.last().is_none_or(|&last| last >= dwords) {
            return;
        }
        while let Some(&first) = wanted.first() {
            // A pair must start at an even register.
            let even = first & !1;
            let room = 1 << (dwords - even).min(self.widest_scalar_load()).ilog2();
            let covered = wanted.partition_point(|&dword| dword < even + room);
            let (start, count) =
                if covered == 1 { (first, 1) } else { (even, (wanted[covered - 1] + 1 - even).next_power_of_two()) };
            let parts = self.new_parts(Class::Scalar, count as usize);
            self.load_kernargs(&parts, 4 * start);
            self.state.inputs.kernargs.extend(wanted[..covered].iter().map(|&dword| parts[(dword - start) as usize]));
            wanted = &wanted[covered..];
        }
    }

    fn load_kernargs(&mut self, parts: &[Part], mut offset: u32) {
        let (start, start_align) =
            if self.is_callee() { (Builtin::ImplicitArgPtr, 8) } else { (Builtin::KernargPtr, 16) };
        let (mut base, align) = (self.builtin(start), 1 << (offset | start_align).trailing_zeros());
        if !self.target.scalar_load_offsets().contains(&offset.into()) {
            (base, offset) = (self.add64(base, MachineValue::constant(offset.into(), 2)), 0);
        }
        let policy = Policy { flags: InstFlags::INVARIANT, ..Policy::default() };
        self.scalar_load(parts, (base, MachineValue::NONE, offset as i32), align, policy);
    }

    /// One or two dwords of the arguments, which are loaded now if they were not at the start.
    pub(super) fn kernarg(&mut self, offset: u32, dwords: usize) -> MachineValue {
        let first = self.analyses.usage.kernarg_dwords.partition_point(|&dword| dword < offset / 4);
        self.state.inputs.kernargs.get(first..first + dwords).map(MachineValue::of).unwrap_or_else(|| {
            let parts = self.new_parts(Class::Scalar, dwords);
            self.load_kernargs(&parts, offset);
            MachineValue::of(&parts)
        })
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> MachineValue {
        let received = |this: &Self, builtin| {
            let found = this.state.inputs.builtins.iter().find(|&&(other, _)| other == builtin);
            found.expect("the usage analysis saw it").1
        };
        match builtin {
            _ if self.is_callee()
                && let Some(inherited) = self.inherited(builtin) =>
            {
                inherited
            }
            Builtin::LocalId(axis) if self.target.has_packed_local_ids() => {
                let packed = received(self, Builtin::LocalId(wavelift_ir::Axis::X));
                // The ids of further axes are only filled in if the descriptor asks for them.
                let is_alone = self.analyses.usage.needs.local_ids == [true, false, false];
                if is_alone {
                    packed
                } else {
                    self.bit_field(false, [packed, MachineValue::imm(10 * axis as u32), MachineValue::imm(10)])
                }
            }
            Builtin::GroupId(axis) if self.target.has_group_ids_in_ttmps() => {
                let [x, y_and_z] = [9, 7].map(|index| MachineValue::physical(Reg::TTMP0.plus(index), 1));
                match axis as u32 {
                    0 => self.salu(op::S_MOV_B32, &[x]),
                    half => self.bit_field(false, [y_and_z, MachineValue::imm(16 * (half - 1)), MachineValue::imm(16)]),
                }
            }
            Builtin::WaveId => {
                let ids = MachineValue::physical(Reg::TTMP0.plus(8), 1);
                self.bit_field(false, [ids, MachineValue::imm(25), MachineValue::imm(5)])
            }
            Builtin::StaticLdsSize => MachineValue::imm(self.analyses.layout.lds_size),
            Builtin::Aperture(space) => {
                let base = if space == AddressSpace::Local { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE };
                self.salu(op::S_MOV_B64, &[MachineValue::physical(base, 2)]).hi()
            }
            Builtin::ImplicitArgPtr => {
                let arguments = received(self, Builtin::KernargPtr);
                self.add64(arguments, MachineValue::constant(self.input.legal.implicit_offset.into(), 2))
            }
            _ => received(self, builtin),
        }
    }
}
