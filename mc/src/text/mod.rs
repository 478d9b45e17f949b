//! One instruction as assembly text, in LLVM's syntax: printing and parsing.

mod build;
mod cursor;
mod expression;
mod hex;
mod modifiers;
mod names;
mod operand;
mod parse;
mod print;
mod symbolic;

use std::ops::Range;

pub(crate) use build::fits;
pub(crate) use cursor::{Cursor, Number};
pub(crate) use expression::{Scope, Value};
pub use hex::disassemble_hex;
pub(crate) use parse::{Parsed, Parser, Use};
pub use print::{print, print_encoding};
use smallvec::SmallVec;
pub(crate) use symbolic::VERSIONS;

use crate::Slot::{Dst0, Dst1, Src0, Src1, Src2, Src3};
use crate::{Encoding, Flags, Format, Immediate, Inst, ModifierFlags, Slot, Target, ValueType, op};

/// A fault in assembly text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct AsmError {
    /// The bytes of the source that are at fault.
    pub span: Range<usize>,
    pub message: String,
}

pub(crate) type Result<T = (), E = Box<AsmError>> = std::result::Result<T, E>;

#[cold]
pub(crate) fn fail<T>(span: Range<usize>, message: impl ToString) -> Result<T> {
    Err(Box::new(AsmError { span, message: message.to_string() }))
}

/// What stands between two commas.
#[derive(Clone, Copy, PartialEq)]
enum Item {
    Slot(Slot),
    /// The immediate of a scalar instruction, or the offset of a prefetch.
    Immediate,
    /// A scalar access's `soffset`, or else its offset.
    ScalarOffset,
}

/// The operands of an instruction in the order of assembly. Only its operation, encoding and modifiers count.
fn items(inst: &Inst, target: Target) -> SmallVec<[Item; 6]> {
    let info = inst.opcode.info();
    let is_atomic = info.flags.contains(Flags::ATOMIC);
    let to_lds = inst.mods.flags.contains(ModifierFlags::LDS);
    let is_dual = matches!(inst.encoding, Encoding::DualX | Encoding::DualY);
    let shares_data = is_atomic && matches!(info.format, Format::Smem | Format::Mubuf);
    let is_written = |slot| match slot {
        _ if !info.operand(slot).exists() => false,
        Dst0 if is_atomic && info.format.is_flat() => inst.mods.cache.contains(crate::CachePolicy::GLC),
        Dst0 => !(to_lds || shares_data || inst.opcode.writes_only_exec(target)),
        _ if info.is_tied(slot) => shares_data,
        _ if info.operand(slot).value == ValueType::Mask => slot != Src3 && !is_dual,
        _ => true,
    };
    let order: &[Item] = match info.format {
        Format::Smem if is_prefetch(inst) => &[Item::Slot(Src1), Item::Immediate, Item::Slot(Src2), Item::Slot(Src0)],
        Format::Smem => &[Item::Slot(Dst0), Item::Slot(Src0), Item::Slot(Src1), Item::ScalarOffset],
        Format::Mubuf => {
            &const { [Item::Slot(Dst0), Item::Slot(Src1), Item::Slot(Src0), Item::Slot(Src2), Item::Slot(Src3)] }
        }
        _ if info.immediate == Immediate::Hwreg && !info.dst[0].exists() => &[Item::Immediate, Item::Slot(Src0)],
        _ => {
            &[Item::Slot(Dst0), Item::Slot(Dst1), Item::Slot(Src0), Item::Slot(Src1), Item::Slot(Src2), Item::Immediate]
        }
    };
    let mut items = SmallVec::new();
    for &item in order {
        let is_present = match item {
            Item::Slot(slot) => is_written(slot),
            Item::Immediate => !matches!(info.immediate, Immediate::None | Immediate::Swizzle) || is_prefetch(inst),
            Item::ScalarOffset => info.src[2].exists(),
        };
        if is_present {
            items.push(item);
        }
    }
    items
}

fn is_prefetch(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        op::S_PREFETCH_INST
            | op::S_PREFETCH_INST_PC_REL
            | op::S_PREFETCH_DATA
            | op::S_PREFETCH_DATA_PC_REL
            | op::S_BUFFER_PREFETCH_DATA
    )
}

/// The bits of `op_sel` in the order of its list.
fn op_sel_list(inst: &Inst, target: Target) -> &'static [u8] {
    let info = inst.opcode.info();
    let sources = if info.tied == Some(2) && !info.src[0].value.is_packed() { 3 } else { info.source_count() };
    match sources {
        _ if info.flags.contains(Flags::CROSS_LANE) || inst.opcode.writes_only_exec(target) => &[1, 2],
        _ if info.format == Format::Vopc && inst.mods.extension != crate::Extension::None => &[1, 2],
        _ if info.format == Format::Vop3p => &[1, 2, 4][..sources],
        0 => &[8],
        1 => &[1, 8],
        2 => &[1, 2, 8],
        _ => &[1, 2, 4, 8],
    }
}

/// Whether `neg` and `abs` are written as lists after the operands, not around each source.
fn has_modifier_lists(inst: &Inst) -> bool {
    inst.opcode.info().format == Format::Vop3p && !inst.opcode.is(Flags::MIX)
}

/// The value of `op_sel_hi` that is not written.
fn usual_op_sel_hi(inst: &Inst) -> u8 {
    if has_modifier_lists(inst) && !inst.opcode.is(Flags::MFMA) {
        (1 << inst.opcode.info().source_count()) - 1
    } else {
        0
    }
}
