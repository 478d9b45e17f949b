//! The `llvm.amdgcn.*` intrinsics for the dispatch, arithmetic, barriers and memory.

use wavelift_ir::{
    Access, AddressSpace, AtomicOp, Axis, Builtin, Flags, FloatCond, Hints, Native, Op, Ordering, Scope, Spaces, Type,
    Value,
};

use super::Lowering;
use super::call::Call;
use super::matrix::Product;
use super::parts::Parts;
use crate::emitter::Emitter;
use crate::llvm::Result;
use crate::llvm::records::atomic_op;
use crate::llvm::types::FAT_POINTER;

fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "workitem.id.x" => Builtin::LocalId(Axis::X),
        "workitem.id.y" => Builtin::LocalId(Axis::Y),
        "workitem.id.z" => Builtin::LocalId(Axis::Z),
        "workgroup.id.x" => Builtin::GroupId(Axis::X),
        "workgroup.id.y" => Builtin::GroupId(Axis::Y),
        "workgroup.id.z" => Builtin::GroupId(Axis::Z),
        "wavefrontsize" => Builtin::WaveSize,
        "wave.id" => Builtin::WaveId,
        "groupstaticsize" => Builtin::StaticLdsSize,
        "dispatch.id" => Builtin::DispatchId,
        "kernarg.segment.ptr" => Builtin::KernargPtr,
        "implicitarg.ptr" => Builtin::ImplicitArgPtr,
        "dispatch.ptr" => Builtin::DispatchPtr,
        "queue.ptr" => Builtin::QueuePtr,
        _ => return None,
    })
}

/// The intrinsics that are one operation, and how many arguments each takes.
pub fn direct(name: &str) -> Option<(Op, usize)> {
    Some(match name {
        "rcp" => (Op::Native(Native::Rcp), 1),
        "rsq" => (Op::Native(Native::Rsq), 1),
        "sqrt" => (Op::Native(Native::Sqrt), 1),
        "exp2" => (Op::Native(Native::Exp2), 1),
        "log" => (Op::Native(Native::Log2), 1),
        "sin" => (Op::Native(Native::Sin), 1),
        "cos" => (Op::Native(Native::Cos), 1),
        "fract" => (Op::Fract, 1),
        "frexp.mant" => (Op::FrexpMantissa, 1),
        "ldexp" => (Op::Ldexp, 2),
        "class" => (Op::FClass, 2),
        "ubfe" => (Op::UBitField, 3),
        "sbfe" => (Op::SBitField, 3),
        "perm" => (Op::BytePermute, 3),
        "alignbit" => (Op::FunnelShr, 3),
        "addrspacecast.nonnull" => (Op::SpaceCast, 1),
        "is.shared" => (Op::IsInSpace(AddressSpace::Local), 1),
        "is.private" => (Op::IsInSpace(AddressSpace::Private), 1),
        _ => return None,
    })
}

/// An atomic operation as the intrinsics spell it.
pub fn intrinsic_atomic_op(name: &str) -> Option<AtomicOp> {
    match name {
        "swap" => Some(AtomicOp::Swap),
        "cmpswap" => Some(AtomicOp::CompareSwap),
        "smin" => Some(AtomicOp::SMin),
        "smax" => Some(AtomicOp::SMax),
        "inc" => Some(AtomicOp::IncWrap),
        "dec" => Some(AtomicOp::DecWrap),
        "cond.sub.u32" => Some(AtomicOp::USubCond),
        "csub" | "sub.clamp.u32" => Some(AtomicOp::USubSat),
        _ => atomic_op(name.strip_suffix(".num").unwrap_or(name)),
    }
}

impl Lowering<'_> {
    /// `name` is what follows `llvm.amdgcn.`, without types.
    pub fn amdgcn_intrinsic(&mut self, name: &str, call: &Call) -> Result<Option<Parts>> {
        if let Some(builtin) = builtin(name) {
            self.arguments::<0>(call)?;
            return Ok(Some(Parts::One(self.builtin(builtin, self.single_result(call)?))));
        } else if let Some(op) = self.synchronisation(name, call)? {
            self.out.typed(op, Type::VOID, &[]);
            return Ok(None);
        } else if let Some(product) = Product::named(call.full_name) {
            return self.matrix(product, call).map(Some);
        }
        match name {
            "dead" => return self.each_leaf(call.ty, |out, leaf| out.body.undef(leaf.ty)).map(Some),
            "div.scale" => return self.scale_division(call).map(Some),
            _ => {}
        }
        let ty = self.single_result(call)?;
        let value = match name {
            "rsq.clamp" if ty.is_float() => {
                let root = self.out.typed(Op::Native(Native::Rsq), ty, &self.values::<1>(call)?);
                let largest = wavelift_ir::eval::from_f64(ty.lane(), f64::INFINITY) - 1;
                let capped = self.out.op_imm(Op::FMin, root, largest);
                self.out.op_imm(Op::FMax, capped, largest | 1 << (ty.lane_bits() - 1))
            }
            "ds.append" => self.count_lanes(AtomicOp::Add, call)?,
            "ds.consume" => self.count_lanes(AtomicOp::Sub, call)?,
            "frexp.exp" => {
                let exponent = self.out.typed(Op::FrexpExponent, Type::I32, &self.values::<1>(call)?);
                self.out.resize(exponent, ty.bits(), true)
            }
            "fdiv.fast" => self.out.flagged(Op::FDiv, ty, call.flags | Flags::RELAXED, &self.values::<2>(call)?),
            "fmed3" => self.out.median(self.values(call)?, call.flags),
            "alignbyte" => {
                let [high, low, bytes] = self.values(call)?;
                let bits = self.out.op_imm(Op::Shl, bytes, 3);
                self.out.op(Op::FunnelShr, &[high, low, bits])
            }
            "mul.u24" | "mul.i24" | "mulhi.u24" | "mulhi.i24" => {
                let (is_signed, is_high) = (name.ends_with("i24"), name.starts_with("mulhi"));
                let factors = self.values::<2>(call)?.map(|factor| {
                    let low = self.out.resize(factor, 24, is_signed);
                    self.out.resize(low, ty.bits(), is_signed)
                });
                let high = if is_signed { Op::SMulHi } else { Op::UMulHi };
                self.out.op(if is_high { high } else { Op::Mul }, &factors)
            }
            "make.buffer.rsrc" => {
                let resource = self.out.buffer_resource(self.values(call)?);
                if ty == FAT_POINTER { self.out.fat_pointer(resource) } else { resource }
            }
            "s.buffer.load" => {
                let [resource, offset, policy] = self.values(call)?;
                let access = self.buffer_access(call, policy, false, Hints::INVARIANT)?;
                let zero = self.out.constant(Type::I32, 0);
                self.out.typed(Op::BufferLoad(access), ty, &[resource, offset, zero])
            }
            _ if let Some(value) = self.wave_memory_intrinsic(name, ty, call)? => value,
            _ => match name.split_once('.').unwrap_or((name, "")) {
                (kind @ ("raw" | "struct"), rest) => self.buffer(rest, kind == "struct", call)?,
                ("atomic" | "ds" | "global" | "flat", rest)
                    if let Some(op) = intrinsic_atomic_op(rest.trim_start_matches("atomic."))
                        && let [pointer, value, ..] = call.args[..] =>
                {
                    // LLVM upgrades these to `atomicrmw` with the promises that give their instruction. The strongest
                    // ordering that they could ask for is right for all.
                    let access = Access::aligned(ty.bytes().next_power_of_two());
                    let hints = Hints::NO_FINE_GRAINED | Hints::MAY_FLUSH;
                    let access = Access { hints, ordering: Ordering::SeqCst, scope: Scope::Device, ..access };
                    self.out.access(Op::Atomic(op, access), ty, &[self.single(pointer)?, self.single(value)?])
                }
                _ => self.wave_intrinsic(name, ty, call)?,
            },
        };
        Ok(Some(Parts::One(value)))
    }

    pub fn builtin(&mut self, builtin: Builtin, ty: Type) -> Value {
        if builtin == Builtin::ImplicitArgPtr {
            self.implicit_arguments = Some(self.out.body.position);
        }
        self.out.typed(Op::Builtin(builtin), ty, &[])
    }

    /// What a barrier becomes.
    fn synchronisation(&self, name: &str, call: &Call) -> Result<Option<Op>> {
        Ok(Some(match name {
            "s.barrier" => Op::Barrier,
            // The two halves of the work-group's barrier, number -1.
            "s.barrier.signal" | "s.barrier.wait" => match self.out.int_constant(self.values::<1>(call)?[0], true) {
                Some(u64::MAX) if name == "s.barrier.wait" => Op::BarrierWait,
                Some(u64::MAX) => Op::BarrierSignal,
                _ => return self.unsupported("named barriers are not supported"),
            },
            "wave.barrier" => Op::Fence(Ordering::AcqRel, Scope::Wave, Spaces::all()),
            _ => return Ok(None),
        }))
    }
}

impl Emitter {
    /// The middle one of three floats or, as in `v_med3_f32`, the least if one is a NaN.
    fn median(&mut self, [a, b, c]: [Value; 3], flags: Flags) -> Value {
        let ty = self.body.ty(a);
        let (low, high) = (self.flagged(Op::FMin, ty, flags, &[a, b]), self.flagged(Op::FMax, ty, flags, &[a, b]));
        let capped = self.flagged(Op::FMin, ty, flags, &[high, c]);
        let median = self.flagged(Op::FMax, ty, flags, &[low, capped]);
        if flags.contains(Flags::NO_NANS) {
            return median;
        }
        let nans = [[a, b], [c, c]].map(|pair| self.typed(Op::FCmp(FloatCond::UNORDERED), Type::I1, &pair));
        let (has_nan, least) = (self.op(Op::Or, &nans), self.op(Op::FMin, &[low, c]));
        self.select(has_nan, least, median)
    }
}
