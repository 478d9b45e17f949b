//! The operations that each work-item does alone, apart from accesses.

use smallvec::{SmallVec, smallvec};

use super::control::{Frame, Item};
use super::memory::{aperture, from_bytes, to_bytes};
use super::{Datum, Lanes, Machine, each};
use crate::eval::{self, approximate, eval, from_f64, mask, sign_extend, to_f64};
use crate::{Access, AddressSpace, Builtin, Dot, Flags, Inst, Op, Type, Value};

/// No target has more private memory for a work-item.
const MAX_STACK: u64 = 1 << 22;

impl Machine<'_> {
    /// Runs an instruction for the active lanes. An error is worded to follow its name.
    pub(super) fn execute(&mut self, frame: &mut Frame, items: &mut [Item], value: Value) -> Result<(), String> {
        let inst = &frame.code.body[value];
        let args = frame.code.body.args(value);
        let types: SmallVec<[Type; 4]> = args.iter().map(|&arg| frame.ty(arg)).collect();
        match inst.op {
            Op::Fence(..) | Op::AsyncMark | Op::AsyncWait(_) => return Ok(()),
            Op::LoadTransposed(_) => return Err("has the target's layout, and cannot be interpreted".into()),
            Op::Intrinsic(intrinsic) if changes_only_timing(intrinsic.row().name) => return Ok(()),
            Op::Trap => return Err("stopped the kernel".into()),
            Op::Asm(_)
            | Op::GrowFrame
            | Op::CallDwords
            | Op::GetMode(_)
            | Op::SetMode(_)
            | Op::Intrinsic(_)
            | Op::Builtin(Builtin::QueuePtr | Builtin::StaticLdsSize) => {
                return Err("cannot be interpreted".into());
            }
            Op::Wave(kind) => return self.wave(frame, value, kind),
            Op::Matrix(matrix) => return self.matrix(frame, value, matrix),
            _ => {}
        }
        let scalar = |bits| Datum::from(Lanes::from_elem(bits, 1));
        // The order of the lanes matters only to a kernel with a race.
        let first = mask(self.junk.next() as u32 % 64);
        for index in each(frame.active & !first).chain(each(frame.active & first)) {
            let item = &mut items[index];
            let poison: SmallVec<[&[u64]; 4]> = args.iter().map(|&arg| frame.poison(arg, index)).collect();
            let args: SmallVec<[&[u64]; 4]> = args.iter().map(|&arg| frame.get(arg, index)).collect();
            let result = match inst.op {
                Op::GlobalAddr(global) => scalar(self.addresses[global]),
                Op::FuncAddr(func) => scalar(super::memory::function_address(func)),
                Op::Builtin(Builtin::ReturnAddress) => scalar(frame.return_address),
                Op::Alloca(_) | Op::StackRestore if poison[0] != [0] => return Err("depends on poison".into()),
                Op::Alloca(_) if item.private.end() + args[0][0] > MAX_STACK => {
                    return Err(format!("overflows the stack of {MAX_STACK} bytes"));
                }
                Op::Alloca(align_log2) => {
                    let (free, size) = (item.private.end(), args[0][0] as u32);
                    scalar(item.private.add_undefined(free, size, 1 << align_log2, &mut self.junk))
                }
                Op::StackSave => scalar(item.private.objects.len() as u64),
                Op::StackRestore => {
                    let (objects, kept) = (&mut item.private.objects, args[0][0] as usize);
                    if !(frame.earlier_objects[index] + frame.slots.len()..=objects.len()).contains(&kept) {
                        return Err("needs what a `stack_save` of this call gave".into());
                    }
                    objects.truncate(kept);
                    scalar(0)
                }
                Op::SlotAddr(slot) => scalar(frame.slots[slot]),
                Op::Builtin(builtin) => scalar(self.builtin(builtin, item)),
                Op::Kernarg(offset) => {
                    let (load, pointer) = (Access::aligned(4), [self.kernarg + u64::from(offset)]);
                    let inst = Inst { op: Op::Load(load), ..*inst };
                    self.access(item, &inst, load, &[Type::ptr(AddressSpace::Constant)], &[&pointer], &[&[0]])?
                }
                Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
                    self.access(item, inst, access, &types, &args, &poison)?
                }
                Op::BufferLoad(access) | Op::BufferStore(access) | Op::BufferAtomic(_, access) => {
                    self.buffer_access(item, inst, access, &types, &args, &poison)?
                }
                Op::LoadToLocal(load) => self.load_to_local(item, index, inst, load, &args, &poison)?,
                _ => self.compute_with_poison(item, inst, &types, &args, &poison),
            };
            drop((args, poison));
            frame.set_datum(value, index, &result);
        }
        Ok(())
    }

    fn builtin(&self, builtin: Builtin, item: &Item) -> u64 {
        match builtin {
            Builtin::LocalId(axis) => item.id[axis as usize].into(),
            Builtin::GroupId(axis) => self.group_id[axis as usize].into(),
            Builtin::WaveSize => self.dispatch.wave_size.into(),
            Builtin::WaveId => item.wave.into(),
            Builtin::DispatchId
            | Builtin::QueuePtr
            | Builtin::RawBufferFormat
            | Builtin::StaticLdsSize
            | Builtin::ReturnAddress => 0,
            Builtin::KernargPtr => self.kernarg,
            Builtin::ImplicitArgPtr => self.implicit_args,
            Builtin::DispatchPtr => self.packet,
            Builtin::Aperture(space) => aperture(space),
        }
    }

    /// A pure operation on operands without poison.
    pub(super) fn compute(&mut self, item: &mut Item, inst: &Inst, types: &[Type], args: &[&[u64]]) -> Datum {
        let ty = inst.ty;
        let bits = match (inst.op, args) {
            (Op::Bitcast, [value]) => from_bytes(ty, &to_bytes(types[0], value)),
            (Op::Vector, _) => args.iter().map(|lane| lane[0]).collect(),
            (Op::Extract, [vector, [index]]) if *index < vector.len() as u64 => smallvec![vector[*index as usize]],
            (Op::Insert, [vector, [lane], [index]]) if *index < vector.len() as u64 => {
                let mut vector = Lanes::from_slice(vector);
                vector[*index as usize] = *lane;
                vector
            }
            (Op::Extract | Op::Insert, _) => self.junk.value(ty),
            (Op::Dot(dot), [a, b, [sum]]) => {
                smallvec![dot_product(dot, dot.signed != [false; 2], types[0], [a, b], ty, *sum)]
            }
            _ => {
                let lane = |lane: usize| {
                    let mut bits = [0; 3];
                    bits.iter_mut().zip(args).for_each(|(bits, arg)| *bits = arg[lane.min(arg.len() - 1)]);
                    let (from, all) = (types[0].lane(), mask(ty.lane_bits()));
                    match self.lane(inst.op, ty.lane(), from, bits) {
                        Some(result) if self.keeps_promises(item, inst, from, bits, result) => (result & all, 0),
                        Some(_) => (self.junk.next() & all, all),
                        None => (self.junk.next() & all, 0),
                    }
                };
                let (bits, poison) = (0..ty.lanes.into()).map(lane).unzip();
                return Datum { bits, poison };
            }
        };
        Datum::from(bits)
    }

    /// `None` if the result is unspecified.
    fn lane(&mut self, op: Op, ty: Type, from: Type, args: [u64; 3]) -> Option<u64> {
        let ([a, b, c], mode) = (args, self.mode);
        let exact = |op, args: &[u64]| eval(op, ty, &[from], args, mode);
        let result = match op {
            Op::IsInSpace(space) => (a >> 32 == aperture(space)).into(),
            Op::SpaceCast => exact(op, &args).or_else(|| Some(aperture(from.space()?) << 32 | a))?,
            Op::FMulAdd if self.junk.next() & 1 == 0 => exact(Op::FAdd, &[exact(Op::FMul, &[a, b])?, c])?,
            _ => exact(op, &args).or_else(|| approximate(op, ty, &args, mode))?,
        };
        let keeps_bits = matches!(op, Op::Select | Op::Freeze | Op::Pin | Op::FNeg | Op::FAbs | Op::CopySign);
        Some(if keeps_bits { result } else { self.any_nan(ty, result) })
    }

    fn keeps_promises(&mut self, item: &mut Item, inst: &Inst, from: Type, args: [u64; 3], result: u64) -> bool {
        if inst.op == Op::PtrAdd && inst.flags.contains(Flags::NSW) && args[1] != 0 {
            let space = from.space().unwrap_or(AddressSpace::Flat);
            let [before, after] =
                [args[0], result].map(|at| self.object(item, space, at, 0).map(|(object, _)| object.base));
            if before.is_none() || before != after {
                return false;
            }
        }
        inst.flags.is_empty() || keeps_arithmetic_promises(inst, from, args, result)
    }

    /// Gives a NaN an arbitrary sign and payload.
    pub(super) fn any_nan(&mut self, ty: Type, bits: u64) -> u64 {
        if !ty.is_float() || !to_f64(ty, bits).is_nan() {
            return bits;
        }
        self.junk.next() & mask(ty.lane_bits()) | eval::infinity(ty) | eval::quiet_bit(ty)
    }
}

fn keeps_arithmetic_promises(inst: &Inst, from: Type, [a, b, _]: [u64; 3], result: u64) -> bool {
    let (ty, flags) = (inst.ty.lane(), inst.flags);
    let unless = |flag, is_kept: bool| is_kept || !flags.contains(flag);
    if ty.is_float() && from.is_float() {
        let result = to_f64(ty, result);
        return unless(Flags::NO_NANS, !result.is_nan()) && unless(Flags::NO_INFS, !result.is_infinite());
    }
    let bits = from.bits();
    let amount = b % u64::from(bits);
    // Whether the result is what it would be without a limit to its width.
    let is_true = |extend: &dyn Fn(u64, u32) -> i128| {
        let (a, b, result) = (extend(a, bits), extend(b, bits), Some(extend(result, ty.bits())));
        match inst.op {
            Op::Add | Op::PtrAdd => a.checked_add(b) == result,
            Op::Sub => a.checked_sub(b) == result,
            Op::Mul => a.checked_mul(b) == result,
            Op::Shl => a.checked_mul(1 << amount) == result,
            _ => Some(a) == result,
        }
    };
    let no_unsigned_wrap = || unless(Flags::NUW, is_true(&|value, _| value.into()));
    let no_signed_wrap = || unless(Flags::NSW, is_true(&|value, bits| sign_extend(value, bits).into()));
    match inst.op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => no_unsigned_wrap() && no_signed_wrap(),
        Op::PtrAdd => no_unsigned_wrap(),
        Op::ZExt | Op::SExt | Op::UToF => unless(Flags::NUW, sign_extend(a, bits) >= 0),
        Op::LShr | Op::AShr => unless(Flags::EXACT, a & mask(amount as u32) == 0),
        Op::UDiv | Op::SDiv => unless(Flags::EXACT, result.wrapping_mul(b) & mask(bits) == a),
        Op::Or => unless(Flags::DISJOINT, a & b == 0),
        Op::Clz | Op::Ctz => unless(Flags::NONZERO, a != 0),
        _ => true,
    }
}

/// Floats are summed in `f64` and rounded once, which the hardware does only roughly. `is_signed` is said of the sum.
pub(super) fn dot_product(dot: Dot, is_signed: bool, factor: Type, [a, b]: [&[u64]; 2], ty: Type, sum: u64) -> u64 {
    let pairs = a.iter().copied().zip(b.iter().copied());
    if ty.is_float() {
        let total = pairs.fold(to_f64(ty, sum), |total, (a, b)| total + to_f64(factor, a) * to_f64(factor, b));
        return from_f64(ty, if dot.clamp { total.clamp(0.0, 1.0) } else { total });
    }
    let extend = |value, bits, signed| if signed { sign_extend(value, bits) } else { value as i64 };
    let product = |(a, b)| extend(a, factor.lane_bits(), dot.signed[0]) * extend(b, factor.lane_bits(), dot.signed[1]);
    let total = extend(sum, 32, is_signed) + pairs.map(product).sum::<i64>();
    let (least, most) = if is_signed { (i32::MIN.into(), i32::MAX.into()) } else { (0, u32::MAX.into()) };
    (if dot.clamp { total.clamp(least, most) } else { total }) as u64 & mask(32)
}

fn changes_only_timing(intrinsic: &str) -> bool {
    matches!(intrinsic, "s.sleep" | "s.setprio" | "sched.barrier") || intrinsic.starts_with("s.wait")
}
