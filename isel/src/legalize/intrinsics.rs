//! Which instruction an intrinsic of the table is on a target.

use wavelift_ir::Type;
use wavelift_ir::intrinsic::{Role, Row};
use wavelift_mc::{Opcode, OperandType, Target, ValueType};

/// The first of a row's instructions that the target has, with operands as wide as the row's.
pub fn intrinsic_opcode(row: &Row, target: Target) -> Option<Opcode> {
    let width = |slot: &OperandType| u32::from(slot.dwords_on(target));
    let fits = |param, slot: &OperandType| slot.value == ValueType::Mask || row.source_dwords(param) == width(slot);
    row.instructions.split(' ').filter_map(Opcode::from_name).find(|&opcode| {
        let (info, sources) = (opcode.info(), intrinsic_sources(row, opcode));
        let results = info.dst.iter().filter(|slot| slot.value != ValueType::Mask).map(width);
        let has_widths = (row.result == Type::I1 || row.result.dwords() << u32::from(row.has_halves) == results.sum())
            && sources.iter().zip(&info.src).all(|(param, slot)| param.is_none_or(|it| fits(it, slot)));
        // The table lists each register of a swap once, though it is both read and written.
        target.has(opcode) && (has_widths || opcode.swaps_lanes())
    })
}

/// The number of the parameter that each source of the instruction takes.
pub fn intrinsic_sources(row: &Row, opcode: Opcode) -> [Option<usize>; 4] {
    let with_role = |role| (0..row.params.len()).filter(move |&index| row.params[index].role == role);
    let mut in_order = with_role(Role::Source);
    std::array::from_fn(|slot| {
        let placed = with_role(Role::SourceAt(slot as u8)).next();
        placed.or_else(|| opcode.info().src[slot].exists().then(|| in_order.next())?)
    })
}
