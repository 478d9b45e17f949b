//! Private memory: the prologue that points it at the wave's own slot, and the accesses of spills.

use smallvec::SmallVec;
use wavelift_mc::{Hwreg, Inst, Operand, Reg, Target, op};

use crate::lower::zero_soffset;
use crate::operands::{build, one, with_constant, with_immediate};
use crate::program::{Program, spare_pair};
use crate::shrink;
use wavelift_mir::{self as mir, Convention, Frame, FrameFlags, Function};

/// The private resource, on targets with no scratch instructions.
const RESOURCE: Reg = Reg::sgpr(0);
/// In the resource's last word: swizzle elements of 16 bytes.
const WIDE_ELEMENTS: u32 = 3 << 19;

fn uses_resource(target: Target) -> bool {
    !target.has(op::SCRATCH_LOAD_DWORD)
}

pub(crate) fn prologue(frame: &Frame, program: &mut Program) -> Result<(), &'static str> {
    let target = program.target;
    if frame.total() == 0 && !frame.flags.contains(FrameFlags::STACK) || target.has_architected_scratch() {
        return Ok(());
    }
    let mut insts = SmallVec::<[Inst; 8]>::new();
    let wave_offset = one(frame.wave_offset.ok_or("it needs the wave's scratch offset")?);
    let add_wave_offset = |sum: Reg, base: Reg| {
        [
            build(op::S_ADD_U32, one(sum), &[one(base), wave_offset]),
            with_constant(op::S_ADDC_U32, sum.plus(1), Some(base.plus(1)), 0, target),
        ]
    };
    match frame.flat_scratch_init {
        Some(init) if target.has_flat_scratch_offset() => insts.extend([
            build(op::S_MOV_B32, one(Reg::FLAT_SCRATCH), &[one(init.plus(1))]),
            build(op::S_ADD_U32, one(init), &[one(init), wave_offset]),
            with_constant(op::S_LSHR_B32, Reg::FLAT_SCRATCH.plus(1), Some(init), 8, target),
        ]),
        Some(init) if target.hides_flat_scratch() => {
            insts.extend(add_wave_offset(init, init));
            for (half, id) in [(init, Hwreg::FLAT_SCR_LO), (init.plus(1), Hwreg::FLAT_SCR_HI)] {
                let hwreg = Hwreg::whole(id).pack().into();
                insts.push(with_immediate(build(op::S_SETREG_B32, Operand::None, &[one(half)]), hwreg));
            }
        }
        Some(init) => insts.extend(add_wave_offset(Reg::FLAT_SCRATCH, init)),
        None if uses_resource(target) => {}
        None => return Err("it needs the flat-scratch base"),
    }
    if uses_resource(target) {
        insts.extend(add_wave_offset(RESOURCE, RESOURCE));
        if frame.wide_elements {
            insts.push(with_constant(op::S_OR_B32, RESOURCE.plus(3), Some(RESOURCE.plus(3)), WIDE_ELEMENTS, target));
        }
    }
    insts.into_iter().for_each(|inst| _ = program.push(inst));
    Ok(())
}

/// A run of spills and reloads, which can share the part of their offset that is in a register.
#[derive(Default)]
pub(crate) struct Slots {
    base: Option<u32>,
    /// The position after the last of the run.
    end: usize,
}

impl Slots {
    /// Stores or loads `count` VGPRs at a byte of the frame. Leaves SCC alone.
    pub fn access(
        &mut self,
        function: &Function,
        (data, count): (Reg, u8),
        offset: i32,
        is_store: bool,
        program: &mut Program,
    ) -> Result<(), &'static str> {
        let target = program.target;
        self.base = self.base.filter(|_| self.end == program.items.len());
        let offset = u32::try_from(offset).map_err(|_| "its offset is negative")?;
        let is_buffer = uses_resource(target);
        let immediates = if is_buffer { target.buffer_offsets() } else { target.global_offsets() };
        let immediate = offset & *immediates.end() as u32;
        let base = offset - immediate;
        let mut inst = if is_buffer {
            if count != 1 {
                return Err("this target spills one dword at a time");
            }
            // `soffset` is added after swizzling, so it counts the bytes of all lanes.
            let soffset = match base {
                0 if !program.is_callee => zero_soffset(target),
                _ => self.hold(base.saturating_mul(target.wave_size()), function, program),
            };
            let opcode = if is_store { op::BUFFER_STORE_DWORD } else { op::BUFFER_LOAD_DWORD };
            build(opcode, Operand::None, &[Operand::None, Operand::None, Operand::Reg(RESOURCE, 4), soffset])
        } else {
            let is_bare = base == 0 && !program.is_callee && target.allows_bare_scratch_offset();
            let saddr = if is_bare { Operand::None } else { self.hold(base, function, program) };
            let opcodes = if is_store {
                [
                    op::SCRATCH_STORE_DWORD,
                    op::SCRATCH_STORE_DWORDX2,
                    op::SCRATCH_STORE_DWORDX3,
                    op::SCRATCH_STORE_DWORDX4,
                ]
            } else {
                [op::SCRATCH_LOAD_DWORD, op::SCRATCH_LOAD_DWORDX2, op::SCRATCH_LOAD_DWORDX3, op::SCRATCH_LOAD_DWORDX4]
            };
            let opcode = *opcodes.get(usize::from(count) - 1).ok_or("it is too wide")?;
            build(opcode, Operand::None, &[Operand::None, Operand::None, saddr])
        };
        *(if is_store { &mut inst.src[1] } else { &mut inst.dst[0] }) = Operand::Reg(data, count);
        program.push(with_immediate(inst, immediate as i32));
        self.end = program.items.len();
        Ok(())
    }

    /// An SGPR that holds the start of the frame plus `base`.
    fn hold(&mut self, base: u32, function: &Function, program: &mut Program) -> Operand {
        let (target, frame_pointer) = (program.target, Convention::of(program.target).frame_pointer);
        if program.is_callee && base == 0 {
            return one(frame_pointer);
        }
        let spare = program.spare_pair.unwrap_or_else(|| spare_pair(used_sgprs(function), program));
        program.spare_pair = Some(spare);
        if self.base.replace(base) == Some(base) {
            return one(spare);
        }
        if program.is_callee {
            // The addition writes SCC, which waits in the other half of the pair.
            let (zero, scc) = (Operand::Inline(128), one(spare.plus(1)));
            program.push(build(op::S_CSELECT_B32, scc, &[Operand::Inline(129), zero]));
            program.push(with_constant(op::S_ADD_U32, spare, Some(frame_pointer), base, target));
            program.push(build(op::S_CMP_LG_U32, Operand::None, &[scc, zero]));
        } else {
            let mut set = with_constant(op::S_MOV_B32, spare, None, base, program.target);
            if set.src[0] == Operand::Literal {
                shrink::scalar(&mut set, program.target);
            }
            program.push(set);
        }
        one(spare)
    }
}

fn used_sgprs(function: &Function) -> u32 {
    let ends = function.operands.iter().map(|operand| match *operand {
        mir::Operand::Phys(reg) if reg.is_sgpr() => reg.0 + 1,
        _ => 0,
    });
    ends.fold(0, u16::max).into()
}
