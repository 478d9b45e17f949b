//! Calls and returns, with the changes of the frame pointer and the saves of whole VGPRs that go with them.

use wavelift_mc::{Operand, Reg, op};
use wavelift_mir::{Clobbers, Convention, FrameFlags, Function};

use crate::operands::{build, one, with_constant};
use crate::program::Program;
use crate::scratch::Slots;

type Lowered = Result<(), &'static str>;

pub(crate) fn enter(function: &Function, program: &mut Program) -> Lowered {
    access_all_lanes(function, function.frame.saved_on_entry(), true, Reg::VCC, program)
}

pub(crate) fn leave(function: &Function, program: &mut Program) -> Lowered {
    access_all_lanes(function, function.frame.saved_on_entry(), false, Reg::VCC, program)?;
    let return_address = Convention::of(program.target).return_address;
    program.push(build(op::S_SETPC_B64, Operand::None, &[Operand::Reg(return_address, 2)]));
    Ok(())
}

/// Calls the function whose address is in an SGPR pair.
pub(crate) fn call(function: &Function, callee: Reg, clobbers: Clobbers, program: &mut Program) -> Lowered {
    let (Convention { return_address, frame_pointer, growth, shift, .. }, frame) =
        (Convention::of(program.target), function.frame);
    let step = |opcode, program: &mut Program| {
        if frame.total() > 0 {
            program.push(with_constant(
                opcode,
                frame_pointer,
                Some(frame_pointer),
                frame.total() << shift,
                program.target,
            ));
        }
        if frame.flags.contains(FrameFlags::DYNAMIC) {
            program.push(build(opcode, one(frame_pointer), &[one(frame_pointer), one(growth)]));
        }
    };
    access_all_lanes(function, frame.saved_for_call(clobbers), true, return_address, program)?;
    step(op::S_ADD_U32, program);
    program.push(build(op::S_SWAPPC_B64, Operand::Reg(return_address, 2), &[Operand::Reg(callee, 2)]));
    step(op::S_SUB_U32, program);
    access_all_lanes(function, frame.saved_for_call(clobbers), false, return_address, program)
}

/// Stores or loads VGPRs whatever EXEC is, which waits in the pair `spare` meanwhile.
fn access_all_lanes(
    function: &Function,
    places: impl Iterator<Item = (Reg, u32)>,
    is_store: bool,
    spare: Reg,
    program: &mut Program,
) -> Lowered {
    const ALL_ONES: Operand = Operand::Inline(193);
    let mut places = places.peekable();
    if places.peek().is_none() {
        return Ok(());
    }
    let (dwords, save, restore) = match program.target.wave_size() {
        32 => (1, op::S_OR_SAVEEXEC_B32, op::S_MOV_B32),
        _ => (2, op::S_OR_SAVEEXEC_B64, op::S_MOV_B64),
    };
    let (saved, mut slots) = (Operand::Reg(spare, dwords), Slots::default());
    program.push(build(save, saved, &[ALL_ONES]));
    places.try_for_each(|(vgpr, byte)| slots.access(function, (vgpr, 1), byte as i32, is_store, program))?;
    program.push(build(restore, Operand::Reg(Reg::EXEC, dwords), &[saved]));
    Ok(())
}
