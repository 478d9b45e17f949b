//! Keeps float operations under the mode in which the source has them.
//!
//! Every other pass takes arithmetic to be pure, and folds it in the kernel's initial mode. Where a `SetMode` may have
//! changed that mode, this pass puts a `Pin` on each operand and on the result, so that the operation cannot be moved,
//! merged, fused or folded. It must run after inlining and before any other pass.
//!
//! A change that is undone within its block affects only what lies between. Any other is taken to reach all blocks,
//! which stays true wherever later passes move the operations that are left free.

use smallvec::SmallVec;
use wavelift_ir::eval::FloatMode;
use wavelift_ir::intrinsic::Role;
use wavelift_ir::{Block, Body, Error, Flags, Inst, ModeField, Op, Scalar, Type, Value, WaveOp};

/// The rounding and denormal fields.
const ARITHMETIC: ModeField = ModeField { offset: 0, width: 8 };

fn initial_bits(mode: FloatMode) -> u32 {
    let keeps = |flushes: bool| if flushes { 0 } else { 3 };
    keeps(mode.flush_f32) << 4 | keeps(mode.flush_f16_f64) << 6
}

/// The bits of the mode that may not have their `initial` values after an instruction, given those before it.
fn step(body: &Body, initial: u32, changed: u32, value: Value) -> u32 {
    let (Op::SetMode(field), &[new]) = body.view(value) else { return changed };
    let differs = body.as_const(new).map_or(u32::MAX, |bits| (bits as u32) << field.offset ^ initial);
    changed & !field.mask() | differs & field.mask()
}

/// The bits that are still changed at a call or at the end of a block.
fn lasting_changes(body: &Body, initial: u32) -> u32 {
    let mut lasting = 0;
    for block in body.blocks.keys() {
        let mut changed = 0;
        for &value in body.insts(block) {
            changed = step(body, initial, changed, value);
            lasting |= if matches!(body[value].op, Op::Call(_) | Op::CallIndirect(_)) { changed } else { 0 };
        }
        lasting |= changed;
    }
    lasting
}

/// The bits that other functions may find changed, whichever mode the kernel starts in.
pub(crate) fn changes_seen_outside(body: &Body) -> u32 {
    lasting_changes(body, 0) | lasting_changes(body, initial_bits(FloatMode::default()))
}

pub(crate) fn pin_floats(body: &mut Body, mode: FloatMode, ambient: u32) -> Result<(), Error> {
    let initial = initial_bits(mode);
    let lasting = lasting_changes(body, initial) | ambient;
    for block in body.blocks.keys() {
        let (everywhere, mut changed) = (if block == Block::ENTRY { ambient } else { lasting }, 0);
        let insts = body.insts(block).to_vec();
        body.set_insts(block, &[]);
        for value in insts {
            changed = step(body, initial, changed, value);
            let felt = (changed | everywhere) & sensitivity(body, value);
            if felt == 0 {
                body.place(block, value);
                continue;
            }
            let Inst { op, flags, position, .. } = body[value];
            body.position = position;
            if felt & ARITHMETIC.mask() == 0 || !is_expanded(body, value) {
                pin(body, block, value);
            } else if flags.contains(Flags::STRICT) && felt & ModeField::ROUNDING.mask() != 0 {
                let message =
                    format!("this `{}` can only round to nearest, but the kernel changes the mode", op.mnemonic());
                return Err(Error::unsupported(position, message));
            } else {
                let current = body.compute(block, Op::GetMode(ARITHMETIC), Type::I32, &[]);
                let initial = body.constant(Type::I32, initial.into());
                body.compute(block, Op::SetMode(ARITHMETIC), Type::VOID, &[initial]);
                pin(body, block, value);
                body.compute(block, Op::SetMode(ARITHMETIC), Type::VOID, &[current]);
            }
        }
    }
    Ok(())
}

/// Appends a copy of an instruction with pinned operands, and then the instruction as the pin of that copy.
fn pin(body: &mut Body, block: Block, value: Value) {
    let Inst { op, ty, flags, .. } = body[value];
    let mut args = SmallVec::<[Value; 4]>::from_slice(body.args(value));
    for (index, arg) in args.iter_mut().enumerate() {
        if !matches!(op, Op::Intrinsic(it) if matches!(it.row().params[index].role, Role::Immediate(..))) {
            *arg = body.compute(block, Op::Pin, body.ty(*arg), &[*arg]);
        }
    }
    // The other choice, `v_mad_f32`, suits only the initial mode.
    let copy = body.append(block, if op == Op::FMulAdd { Op::Fma } else { op }, ty, flags, &args);
    (body[value].op, body[value].flags) = (Op::Pin, Flags::empty());
    body.set_args(value, &[copy]);
    body.place(block, value);
}

/// The bits of the mode that an instruction's code may depend on.
fn sensitivity(body: &Body, value: Value) -> u32 {
    use Op::*;
    let ((op, args), ty) = (body.view(value), body.ty(value));
    match op {
        _ if !op.is_pure() && !matches!(op, Wave(WaveOp::Reduce(_))) || args.is_empty() => 0,
        Select | Freeze | Bitcast | Vector | Extract | Insert | FNeg | FAbs | CopySign | FClass => 0,
        Intrinsic(..) => ARITHMETIC.mask() | ModeField::SATURATION.mask(),
        _ if ty.scalar == Scalar::F16 => ARITHMETIC.mask() | ModeField::SATURATION.mask(),
        UDiv | SDiv | URem | SRem if body.as_const(args[1]).is_none() => ARITHMETIC.mask(),
        _ if ty.is_float() || body.ty(args[0]).is_float() => ARITHMETIC.mask(),
        _ => 0,
    }
}

/// Whether an instruction may become several, whose steps count on the initial mode.
fn is_expanded(body: &Body, value: Value) -> bool {
    use Op::*;
    let ((op, args), ty) = (body.view(value), body.ty(value));
    match op {
        UDiv | SDiv | URem | SRem | FDiv | FRem | Sqrt | Math(_) | Round(_) | Fract => true,
        FConvert | UToF if ty.scalar == Scalar::Bf16 => true,
        SToF => ty.scalar == Scalar::Bf16 || ty.scalar != Scalar::F64 && body.ty(args[0]).lane_bits() > 32,
        _ => false,
    }
}
