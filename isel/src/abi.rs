//! What a kernel asks of the hardware and the runtime: its initial registers, descriptor and argument metadata.

use smallvec::SmallVec;
use wavelift_ir::{AddressSpace, Axis, Builtin, Qualifiers, Role, Services, Specialization};
use wavelift_mc::object::{self, Argument, ArgumentKind, Descriptor, Field, KernelInfo, KernelKind};
use wavelift_mc::{Reg, op};
use wavelift_mir::{Convention, Frame, FrameFlags};

use crate::Input;
use crate::layout::Layout;
use crate::usage::Usage;

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
const IMPLICIT_BYTES: u32 = 256;

pub struct Abi {
    /// Each value that the hardware provides, with its first register and its size in dwords.
    pub inputs: SmallVec<[(Builtin, Reg, usize); 10]>,
    pub descriptor: Descriptor,
    pub frame: Frame,
    pub reserved_sgprs: u16,
    pub reserved_vgprs: u16,
    pub kernarg_size: u32,
}

impl Abi {
    pub fn new(input: Input<'_>, usage: &Usage, layout: &Layout) -> Abi {
        let Input { target, legal, kernel, .. } = input;
        let explicit_end = legal.args.last().map_or(0, |arg| arg.offset + arg.size).next_multiple_of(4);
        let reads_implicit = usage.needs.any_kernarg
            || usage.needs.implicit_dwords != 0
            || usage.kernarg_dwords.last().is_some_and(|last| 4 * last >= explicit_end);
        let mut abi = Abi {
            inputs: SmallVec::new(),
            descriptor: Descriptor::new(&target),
            frame: Frame { size: layout.frame_size, wide_elements: legal.wide_private, ..Frame::default() },
            reserved_sgprs: 0,
            reserved_vgprs: 0,
            kernarg_size: if reads_implicit { legal.implicit_offset + IMPLICIT_BYTES } else { explicit_end },
        };
        let (flags, callees) = (&mut abi.frame.flags, &usage.callees);
        flags.set(FrameFlags::CALLEE, legal.is_callee);
        flags.set(FrameFlags::CALLS, !usage.calls.is_empty());
        flags.set(FrameFlags::DYNAMIC, usage.grows_frame);
        flags.set(FrameFlags::STACK, usage.grows_frame || callees.stack > 0 || callees.has_dynamic_stack);
        if !legal.is_callee {
            abi.assign_sgprs(input, usage);
            abi.assign_vgprs(input, usage);
        }
        if !abi.frame.flags.is_empty() {
            (abi.reserved_sgprs, abi.reserved_vgprs) =
                (Convention::of(target).reserved_sgprs(), Convention::FIRST_ARGUMENT.index());
        }
        let denormal_mode = |flushes| if flushes { 0 } else { 3 };
        abi.descriptor.set(Field::DENORMALS_32, denormal_mode(kernel.flush_f32_denormals));
        abi.descriptor.set(Field::DENORMALS_16_64, denormal_mode(kernel.flush_f16_f64_denormals));
        if target.min_max_signal() {
            abi.descriptor.set(Field::IEEE_MODE, (!kernel.no_ieee_mode).into());
            abi.descriptor.set(Field::DX10_CLAMP, (!kernel.no_dx10_clamp).into());
        }
        abi
    }

    /// Scratch is always provided for: only the allocator knows whether anything spills, and unused SGPRs cost nothing.
    fn assign_sgprs(&mut self, Input { target, .. }: Input<'_>, usage: &Usage) {
        let is_manual = !target.has_architected_scratch();
        let has_scratch_instructions = target.has(op::SCRATCH_LOAD_DWORD);
        let needs_resource = is_manual && !has_scratch_instructions;
        let has_variables = self.frame.size > 0 || self.frame.flags.contains(FrameFlags::STACK);
        let needs_init = is_manual && (has_scratch_instructions || usage.needs.flat_memory && has_variables);
        let needs_queue = usage.needs.has(Builtin::QueuePtr, target);
        if needs_resource {
            self.descriptor.set(Field::PRIVATE_RESOURCE, 1);
            self.reserved_sgprs = 4;
        }
        let mut next = self.reserved_sgprs;
        for (wanted, field, builtin) in [
            (usage.needs.dispatch_ptr, Field::DISPATCH_POINTER, Builtin::DispatchPtr),
            (needs_queue, Field::QUEUE_POINTER, Builtin::QueuePtr),
            (
                usage.needs.any_kernarg || usage.needs.implicit_dwords != 0 || !usage.kernarg_dwords.is_empty(),
                Field::KERNARG_POINTER,
                Builtin::KernargPtr,
            ),
            (usage.needs.dispatch_id, Field::DISPATCH_ID, Builtin::DispatchId),
        ] {
            if wanted {
                let first = self.enable(field, &mut next, 2);
                self.inputs.push((builtin, first, 2));
            }
        }
        self.frame.flat_scratch_init = needs_init.then(|| self.enable(Field::FLAT_SCRATCH_INIT, &mut next, 2));

        let group_ids = usage.needs.group_ids.iter().filter(|&&wanted| wanted).count() as u16;
        next = next.max((target.min_initial_sgprs() as u16).saturating_sub(group_ids));
        self.descriptor.set(Field::USER_SGPR_COUNT, next.into());
        for (axis, field) in AXES.into_iter().zip([Field::GROUP_ID_X, Field::GROUP_ID_Y, Field::GROUP_ID_Z]) {
            self.descriptor.set(field, usage.needs.group_ids[axis as usize].into());
            if usage.needs.group_ids[axis as usize] && !target.has_group_ids_in_ttmps() {
                let reg = self.enable(field, &mut next, 1);
                self.inputs.push((Builtin::GroupId(axis), reg, 1));
            }
        }
        self.frame.wave_offset = is_manual.then_some(Reg::sgpr(next));
    }

    /// Asks for an input, which takes the next SGPRs.
    fn enable(&mut self, field: Field, next: &mut u16, dwords: u16) -> Reg {
        self.descriptor.set(field, 1);
        *next += dwords;
        Reg::sgpr(*next - dwords)
    }

    fn assign_vgprs(&mut self, Input { target, .. }: Input<'_>, usage: &Usage) {
        let Some(last) = usage.needs.local_ids.iter().rposition(|&wanted| wanted) else { return };
        self.descriptor.set(Field::LAST_LOCAL_ID, last as u32);
        for axis in AXES {
            let has_vgpr =
                if target.has_packed_local_ids() { axis == Axis::X } else { usage.needs.local_ids[axis as usize] };
            if has_vgpr {
                self.inputs.push((Builtin::LocalId(axis), Reg::vgpr(axis as u16), 1));
            }
        }
    }

    /// Describes the kernel and its arguments: its own, and those of the implicit ones that it may read.
    pub fn describe(&self, input: Input<'_>, usage: &Usage, info: &mut KernelInfo) {
        let Input { legal, kernel, .. } = input;
        info.kernarg_size = self.kernarg_size;
        info.kernarg_alignment = legal.args.iter().map(|arg| arg.align).fold(8, u32::max);
        info.kind = match kernel.role {
            Role::Init => Some(KernelKind::Init),
            Role::Fini => Some(KernelKind::Fini),
            _ => None,
        };
        (info.opencl_version, info.group_size_hint) = (kernel.opencl_version, kernel.group_size_hint);
        info.vector_type_hint.clone_from(&kernel.vector_type_hint);
        info.constants.clear();
        for Specialization { id, name, type_name, value } in input.module.specializations.iter().cloned() {
            info.constants.push(object::Constant { id, name, type_name, value });
        }
        info.arguments.clear();
        for ((slot, arg), ty) in legal.args.iter().zip(&kernel.args).zip(input.arg_types) {
            let space = ty.space().filter(|_| arg.in_place.is_none() && !ty.is_vector());
            let (kind, address_space) = match space {
                Some(AddressSpace::Global) => (ArgumentKind::GlobalBuffer, Some(object::AddressSpace::Global)),
                Some(AddressSpace::Constant) => (ArgumentKind::GlobalBuffer, Some(object::AddressSpace::Constant)),
                Some(AddressSpace::Flat) => (ArgumentKind::GlobalBuffer, Some(object::AddressSpace::Generic)),
                Some(AddressSpace::Local) => (ArgumentKind::DynamicSharedPointer, Some(object::AddressSpace::Local)),
                Some(AddressSpace::Private) | None => (ArgumentKind::ByValue, None),
            };
            // Accesses may count on more alignment than the argument states, up to that of the widest.
            let pointee_alignment = (kind == ArgumentKind::DynamicSharedPointer).then(|| (1 << arg.align_log2).max(16));
            let qualifiers = [Qualifiers::CONST, Qualifiers::RESTRICT, Qualifiers::VOLATILE];
            info.arguments.push(Argument {
                name: arg.name.clone(),
                address_space,
                pointee_alignment,
                is_read_only: kind == ArgumentKind::GlobalBuffer && arg.no_alias && arg.read_only,
                type_name: arg.type_name.clone(),
                qualifiers: qualifiers.map(|qualifier| arg.qualifiers.contains(qualifier)),
                binding: arg.binding,
                size_of: arg.size_of,
                ..Argument::new(kind, slot.offset, slot.size)
            });
        }
        let implicit = usage.kernarg_dwords.iter().filter_map(|dword| dword.checked_sub(legal.implicit_offset / 4));
        let read_dwords = implicit.fold(usage.needs.implicit_dwords, |all, dword| all | 1u64.unbounded_shl(dword));
        for &(kind, offset, size) in &ArgumentKind::HIDDEN {
            let dwords = (1 << (offset + size).div_ceil(4)) - (1 << (offset / 4));
            if read_dwords & dwords != 0 || usage.needs.any_kernarg && is_reachable(kind, input, usage) {
                info.arguments.push(Argument::new(kind, legal.implicit_offset + offset, size));
            }
        }
    }
}

/// Whether a kernel that reads its arguments at unknown offsets may reach a hidden one. A runtime sets a service up for
/// each pointer that is listed, and may refuse the launch if it cannot, so none is listed without need.
fn is_reachable(kind: ArgumentKind, Input { module, kernel, .. }: Input<'_>, usage: &Usage) -> bool {
    let service = match kind {
        ArgumentKind::HiddenPrintfBuffer => return usage.needs.any_implicit_arg && !module.printf_formats.is_empty(),
        ArgumentKind::HiddenHostcallBuffer => Services::HOSTCALL,
        ArgumentKind::HiddenMultigridSyncArg => Services::MULTIGRID_SYNC,
        ArgumentKind::HiddenHeapV1 => Services::HEAP,
        ArgumentKind::HiddenDefaultQueue => Services::DEFAULT_QUEUE,
        ArgumentKind::HiddenCompletionAction => Services::COMPLETION_ACTION,
        _ => return true,
    };
    usage.needs.any_implicit_arg && !kernel.unused_services.contains(service)
}
