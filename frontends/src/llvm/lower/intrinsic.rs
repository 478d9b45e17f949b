//! The intrinsics that LLVM has for every target.

use wavelift_ir::{Flags, FloatCond, IntCond, Math, Op, Rounding, Scalar, Type, Value};

use super::Lowering;
use super::call::Call;
use super::copy::Region;
use super::parts::{Operand, Parts};
use crate::emitter::{Emitter, Values};
use crate::llvm::Result;
use crate::llvm::types::{FAT_POINTER, Ty};

/// The intrinsics that are one operation, and how many arguments each takes.
pub fn direct(name: &str) -> Option<(Op, usize)> {
    Some(match name {
        "fmuladd" => (Op::FMulAdd, 3),
        "fma" => (Op::Fma, 3),
        "fshl" => (Op::FunnelShl, 3),
        "fshr" => (Op::FunnelShr, 3),
        "umin" => (Op::UMin, 2),
        "umax" => (Op::UMax, 2),
        "smin" => (Op::SMin, 2),
        "smax" => (Op::SMax, 2),
        "uadd.sat" => (Op::UAddSat, 2),
        "sadd.sat" => (Op::SAddSat, 2),
        "usub.sat" => (Op::USubSat, 2),
        "ssub.sat" => (Op::SSubSat, 2),
        "ctpop" => (Op::Popcount, 1),
        "bitreverse" => (Op::BitReverse, 1),
        "bswap" => (Op::ByteSwap, 1),
        "fabs" => (Op::FAbs, 1),
        "copysign" => (Op::CopySign, 2),
        "minnum" => (Op::FMin, 2),
        "minimumnum" => (Op::FMin, 2),
        "maxnum" => (Op::FMax, 2),
        "maximumnum" => (Op::FMax, 2),
        "minimum" => (Op::FMinimum, 2),
        "maximum" => (Op::FMaximum, 2),
        "sqrt" => (Op::Sqrt, 1),
        "floor" => (Op::Round(Rounding::Floor), 1),
        "ceil" => (Op::Round(Rounding::Ceil), 1),
        "trunc" => (Op::Round(Rounding::TowardZero), 1),
        "rint" => (Op::Round(Rounding::NearestEven), 1),
        "nearbyint" => (Op::Round(Rounding::NearestEven), 1),
        "roundeven" => (Op::Round(Rounding::NearestEven), 1),
        "round" => (Op::Round(Rounding::NearestAway), 1),
        // No fold looks through this to regroup or fuse operations.
        "arithmetic.fence" => (Op::Freeze, 1),
        "canonicalize" => (Op::Canonicalize, 1),
        "exp" => (Op::Math(Math::Exp), 1),
        "exp2" => (Op::Math(Math::Exp2), 1),
        "exp10" => (Op::Math(Math::Exp10), 1),
        "log" => (Op::Math(Math::Log), 1),
        "log2" => (Op::Math(Math::Log2), 1),
        "log10" => (Op::Math(Math::Log10), 1),
        "sin" => (Op::Math(Math::Sin), 1),
        "cos" => (Op::Math(Math::Cos), 1),
        _ => return name.strip_prefix("amdgcn.").and_then(super::amdgcn::direct),
    })
}

/// An operation by the name that it has within those of intrinsics.
fn binary_op(name: &str) -> Option<Op> {
    Some(match name {
        "add" => Op::Add,
        "sub" => Op::Sub,
        "mul" => Op::Mul,
        "and" => Op::And,
        "or" => Op::Or,
        "xor" => Op::Xor,
        "fadd" => Op::FAdd,
        "fmul" => Op::FMul,
        "fmin" => Op::FMin,
        "fmax" => Op::FMax,
        "fminimum" => Op::FMinimum,
        "fmaximum" => Op::FMaximum,
        _ => return direct(name).and_then(|(op, count)| (count == 2).then_some(op)),
    })
}

impl Lowering<'_> {
    /// Emits an intrinsic that is not [`direct`], and returns its result if it has one.
    pub fn intrinsic(&mut self, call: &Call) -> Result<Option<Parts>> {
        if call.name == "amdgcn.s.setreg" {
            return self.set_register(call).map(|()| None);
        } else if let Some(name) = call.name.strip_prefix("amdgcn.") {
            return self.amdgcn_intrinsic(name, call);
        } else if let Some(name) = call.name.strip_prefix("vector.reduce.") {
            return self.reduce(name, call).map(Some);
        } else if let Some(name) = call.name.strip_prefix("experimental.constrained.") {
            return self.constrained(name, call);
        } else if let Some(name) = call.name.strip_prefix("vector.") {
            return self.rearrange(name, call).map(Some);
        }
        let (ty, none) = (call.ty, Flags::empty());
        Ok(Some(match call.name {
            "abs" | "ctlz" | "cttz" => {
                let [value, promise] = self.arguments(call)?;
                let is_promised = self.immediate(call, self.single(promise)?)? != 0;
                let flags = if is_promised { Flags::NONZERO } else { none };
                match call.name {
                    "abs" => self.lanewise(Op::Abs, none, ty, &[value])?,
                    "ctlz" => self.lanewise(Op::Clz, flags, ty, &[value])?,
                    _ => self.lanewise(Op::Ctz, flags, ty, &[value])?,
                }
            }
            "uadd.with.overflow" | "sadd.with.overflow" | "usub.with.overflow" | "ssub.with.overflow"
            | "umul.with.overflow" | "smul.with.overflow" => self.with_overflow(call)?,
            "ushl.sat" | "sshl.sat" => {
                let args = self.arguments::<2>(call)?;
                self.ints(call, &args)?;
                self.chunkwise(ty, &args, |out, _, args| {
                    out.saturating_shift(args[0], args[1], call.name == "sshl.sat")
                })?
            }
            "smul.fix" | "umul.fix" | "sdiv.fix" | "udiv.fix" | "smul.fix.sat" | "umul.fix.sat" | "sdiv.fix.sat"
            | "udiv.fix.sat" => self.fixed_point(call)?,
            "pow" | "powi" | "clmul" => self.repeated_product(call)?,
            "sincos" => {
                let [angle] = self.arguments(call)?;
                let mut values = Values::new();
                for function in [Math::Sin, Math::Cos] {
                    let parts = self.lanewise(Op::Math(function), call.flags, angle.ty, &[angle])?;
                    values.extend(self.out.values(parts));
                }
                self.out.join(&values)
            }
            "stepvector" | "get.active.lane.mask" => self.steps(call)?,
            "experimental.cttz.elts" => self.count_trailing_zero_lanes(call)?,
            "experimental.vector.extract.last.active" => self.last_active_lane(call)?,
            "experimental.vector.compress" => self.compress(call)?,
            "masked.expandload" | "masked.compressstore" => return self.compressed_access(call),
            "experimental.memset.pattern" => return self.fill_with_pattern(call).map(|()| None),
            "load.relative" => {
                let [table, offset] = self.values(call)?;
                let bits = self.out.body.ty(table).bits();
                let offset = self.out.resize(offset, bits, true);
                let entry = self.out.op(Op::PtrAdd, &[table, offset]);
                let distance = self.out.load_at(Type::I32, entry, 0, wavelift_ir::Access::aligned(4));
                let distance = self.out.resize(distance, bits, true);
                Parts::One(self.out.op(Op::PtrAdd, &[table, distance]))
            }
            "returnaddress" | "frameaddress" | "stacksave" | "stackrestore" | "va_start" | "va_copy" => {
                return self.stack_intrinsic(call);
            }
            "ucmp" | "scmp" => {
                let [a, b] = self.arguments(call)?;
                self.same_types(&[a, b])?;
                let less = if call.name == "scmp" { IntCond::SLt } else { IntCond::ULt };
                let (below, above) =
                    (self.comparison(Op::ICmp(less), none, a, b)?, self.comparison(Op::ICmp(less), none, b, a)?);
                let (below, above) = (self.apply(Op::SExt, ty, &[below])?, self.apply(Op::ZExt, ty, &[above])?);
                self.apply(Op::Or, ty, &[below, above])?.parts
            }
            "fptoui.sat" | "fptosi.sat" => {
                let args = self.arguments::<1>(call)?;
                self.ints(call, &[])?;
                self.chunkwise(ty, &args, |out, ty, args| {
                    out.saturating_convert(args[0], ty, call.name == "fptosi.sat")
                })?
            }
            "lround" | "llround" | "lrint" | "llrint" => {
                let [value] = self.arguments(call)?;
                let rounding = if call.name.ends_with("round") { Rounding::NearestAway } else { Rounding::NearestEven };
                let parts = self.lanewise(Op::Round(rounding), call.flags & Flags::STRICT, value.ty, &[value])?;
                self.apply(Op::FToS, ty, &[Operand { parts, ..value }])?.parts
            }
            "ldexp" => {
                let args = self.arguments::<2>(call)?;
                self.chunkwise(ty, &args, |out, ty, args| {
                    let exponent = out.clamp_to_i32(args[1]);
                    out.compute(Op::Ldexp, ty, call.flags, &[args[0], exponent])
                })?
            }
            "frexp" => {
                let [value] = self.values(call)?;
                let ty = self.out.body.ty(value);
                let mantissa = self.out.compute(Op::FrexpMantissa, ty, call.flags, &[value]);
                let exponent = self.out.compute(Op::FrexpExponent, Type::I32.by(ty.lanes), none, &[value]);
                let bits = self.leaves(call.ty)?.last().map_or(32, |leaf| leaf.ty.lane_bits());
                let exponent = self.out.resize(exponent, bits, true);
                self.out.join(&[mantissa, exponent])
            }
            // LLVM numbers the classes as the hardware does.
            "is.fpclass" => {
                let args = self.arguments::<2>(call)?;
                self.chunkwise(ty, &args, |out, ty, args| {
                    let mask = out.splat(args[1], ty.lanes);
                    out.compute(Op::FClass, ty, none, &[args[0], mask])
                })?
            }
            "convert.from.fp16" => {
                let [bits] = self.values(call)?;
                let half = self.out.bitcast(bits, Type::F16);
                Parts::One(self.out.typed(Op::FConvert, self.single_result(call)?, &[half]))
            }
            "convert.to.fp16" => {
                let half = self.out.typed(Op::FConvert, Type::F16, &self.values::<1>(call)?);
                Parts::One(self.out.bitcast(half, Type::I16))
            }
            "fptrunc.round" => self.truncate_with_rounding(call)?,
            "get.rounding" | "get.fpmode" | "get.fpenv" => self.get_mode(call)?,
            "set.rounding" | "set.fpmode" | "set.fpenv" => return self.set_mode(call).map(|()| None),
            "ptrmask" => {
                // As an addition, so that the result still points into the same object.
                let [pointer, mask] = self.values(call)?;
                let is_fat = self.out.body.ty(pointer) == FAT_POINTER;
                let address = if is_fat {
                    self.out.extract(pointer, 0)
                } else {
                    self.out.bitcast(pointer, self.out.body.ty(mask))
                };
                let masked = self.out.op(Op::And, &[address, mask]);
                let difference = self.out.op(Op::Sub, &[masked, address]);
                Parts::One(self.out.add_bytes(pointer, difference, none))
            }
            "expect"
            | "expect.with.probability"
            | "ssa.copy"
            | "annotation"
            | "ptr.annotation"
            | "launder.invariant.group"
            | "strip.invariant.group"
                if !call.args.is_empty() =>
            {
                call.args[0].parts
            }
            "invariant.start" => self.each_leaf(ty, |out, leaf| out.body.undef(leaf.ty))?,
            "is.constant" => Parts::One(self.out.constant(Type::I1, 0)),
            "objectsize" => {
                let [_, wants_least, _, _] = self.values(call)?;
                let unknown = self.immediate(call, wants_least)?.wrapping_sub(1);
                self.each_leaf(ty, |out, leaf| out.constant(leaf.ty, unknown))?
            }
            "memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline" => {
                return self.bulk(call).map(|()| None);
            }
            "trap" | "ubsantrap" => {
                self.out.typed(Op::Trap, Type::VOID, &[]);
                return Ok(None);
            }
            "masked.load" | "masked.store" | "masked.gather" | "masked.scatter" => return self.masked(call),
            _ => return self.unsupported_call(call),
        }))
    }

    pub fn direct_intrinsic(&mut self, op: Op, count: usize, call: &Call) -> Result<Parts> {
        if call.args.len() != count {
            return self.invalid(format!("`llvm.{}` takes {count} arguments, not {}", call.full_name, call.args.len()));
        }
        self.lanewise(op, call.flags, call.ty, &call.args)
    }

    pub fn apply(&mut self, op: Op, ty: Ty, args: &[Operand]) -> Result<Operand> {
        Ok(Operand { ty, parts: self.lanewise(op, Flags::empty(), ty, args)? })
    }

    /// Checks that the result is made of integers that the IR has, and that `args` have its type.
    pub fn ints(&self, call: &Call, args: &[Operand]) -> Result<()> {
        match call.ty.lanes() {
            Some((Scalar::Int(_), _)) if args.iter().all(|arg| arg.ty == call.ty) => Ok(()),
            _ => self.unsupported_call(call),
        }
    }

    fn with_overflow(&mut self, call: &Call) -> Result<Parts> {
        let [a, b] = self.arguments(call)?;
        self.same_types(&[a, b])?;
        let (ty, is_signed) = (a.ty, call.name.starts_with('s'));
        let compare = |this: &mut Self, cond, a, b| this.comparison(Op::ICmp(cond), Flags::empty(), a, b);
        let op = binary_op(&call.name[1..4]).unwrap_or(Op::Mul);
        let result = self.apply(op, ty, &[a, b])?;
        let zero = Operand { ty, parts: self.each_leaf(ty, |out, leaf| out.constant(leaf.ty, 0))? };
        let overflow = match (op, is_signed, ty) {
            (Op::Add, false, _) => compare(self, IntCond::ULt, result, a)?,
            (Op::Sub, false, _) => compare(self, IntCond::ULt, a, b)?,
            (Op::Add | Op::Sub, true, _) => {
                let went_down = compare(self, IntCond::SLt, result, a)?;
                let should = compare(self, if op == Op::Add { IntCond::SLt } else { IntCond::SGt }, b, zero)?;
                self.apply(Op::Xor, should.ty, &[went_down, should])?
            }
            (_, _, Ty::Wide(bits)) => {
                let (double, extend) = (Ty::Wide(2 * bits), if is_signed { Op::SExt } else { Op::ZExt });
                let (a, b) = (self.apply(extend, double, &[a])?, self.apply(extend, double, &[b])?);
                let (exact, kept) = (self.apply(Op::Mul, double, &[a, b])?, self.apply(extend, double, &[result])?);
                compare(self, IntCond::Ne, exact, kept)?
            }
            (_, false, _) => {
                let high = self.apply(Op::UMulHi, ty, &[a, b])?;
                compare(self, IntCond::Ne, high, zero)?
            }
            (_, true, _) => {
                let high = self.apply(Op::SMulHi, ty, &[a, b])?;
                let parts = self.chunkwise(ty, &[result], |out, _, args| out.sign_fill(args[0]))?;
                compare(self, IntCond::Ne, high, Operand { ty, parts })?
            }
        };
        let values: Values = [result, overflow].iter().flat_map(|operand| self.out.values(operand.parts)).collect();
        Ok(self.out.join(&values))
    }

    fn reduce(&mut self, name: &str, call: &Call) -> Result<Parts> {
        let Some(op) = binary_op(name) else { return self.unsupported_call(call) };
        let (mut total, vector) = match op {
            Op::FAdd | Op::FMul => {
                let [start, vector] = self.arguments(call)?;
                (Some(self.single(start)?), vector)
            }
            _ => (None, self.arguments::<1>(call)?[0]),
        };
        let (scalar, count) = self.vector_shape(vector)?;
        for index in 0..count {
            let lane = self.out.lane(vector.parts, index);
            total =
                Some(total.map_or(lane, |total| self.out.compute(op, Type::of(scalar), call.flags, &[total, lane])));
        }
        total.map_or_else(|| self.unsupported_call(call), |total| Ok(Parts::One(total)))
    }

    fn bulk(&mut self, call: &Call) -> Result<()> {
        let ([_, byte, size, is_volatile], is_fill) = (self.values(call)?, call.name.starts_with("memset"));
        let to = self.accessed_pointer(call.args[0])?;
        let source = if is_fill { byte } else { self.accessed_pointer(call.args[1])? };
        let [to_ty, source_ty, size_ty] = [to, source, size].map(|value| self.out.body.ty(value));
        // Nothing tells in which direction two buffers overlap.
        let is_unordered = call.name == "memmove" && [to_ty, source_ty].contains(&FAT_POINTER);
        if is_unordered || is_fill && source_ty != Type::I8 || !matches!(size_ty, Type::I32 | Type::I64) {
            return self.unsupported_call(call);
        }
        let is_volatile = self.immediate(call, is_volatile)? != 0;
        let region = |pointer, index: usize| Region::new(pointer, call.aligns[index]).volatile(is_volatile);
        if is_fill {
            self.out.fill(region(to, 0), source, size);
        } else {
            self.out.copy(region(to, 0), region(source, 1), size, call.name == "memmove");
        }
        Ok(())
    }

    fn fill_with_pattern(&mut self, call: &Call) -> Result<()> {
        let [to, pattern, count, is_volatile] = self.arguments(call)?;
        let (to, count, size) = (self.single(to)?, self.single(count)?, self.types.layout(pattern.ty).size);
        let mut access = super::memory::access_at(wavelift_ir::Access::aligned(call.aligns[0]), size);
        access.hints.set(wavelift_ir::Hints::VOLATILE, self.immediate(call, self.single(is_volatile)?)? != 0);
        let (leaves, has_any) = (self.leaves(pattern.ty)?, self.out.compare_imm(IntCond::Ne, count, 0));
        self.out.only_if(has_any, |out| {
            let head = out.start_loop(&[to, count]);
            let [to, left] = [0, 1].map(|index| out.body.params(head)[index]);
            for (leaf, value) in leaves.iter().zip(out.values(pattern.parts)) {
                out.store_at(value, to, leaf.offset, access);
            }
            let next = [out.offset(to, size, Flags::empty()), out.op_imm(Op::Sub, left, 1)];
            let again = out.compare_imm(IntCond::Ne, next[1], 0);
            out.end_loop(head, again, &next);
        });
        Ok(())
    }

    /// Loads or stores each lane whose mask is set, under a branch of its own.
    fn masked(&mut self, call: &Call) -> Result<Option<Parts>> {
        let is_load = matches!(call.name, "masked.load" | "masked.gather");
        // Before LLVM 22 the alignment is an argument, which follows the pointer.
        let mut args = call.args.clone();
        let pointer_index = usize::from(!is_load);
        let align = match args.len() {
            3 => call.aligns[pointer_index],
            4 => self.immediate(call, self.single(args.remove(pointer_index + 1))?)? as u32,
            _ => return self.unsupported_call(call),
        };
        let (pointers, mask, data) = if is_load { (args[0], args[1], args[2]) } else { (args[1], args[2], args[0]) };
        let (scalar, count) = self.vector_shape(data)?;
        let (ty, is_contiguous) = (Type::of(scalar), matches!(call.name, "masked.load" | "masked.store"));
        let start = is_contiguous.then(|| self.accessed_pointer(pointers)).transpose()?;
        let has_pointers = is_contiguous || pointers.ty.elements().is_some_and(|(_, lanes)| lanes == count);
        if !has_pointers
            || mask.ty != Ty::vector(Scalar::Int(1), count)
            || ty.bits() % 8 != 0
            || !align.is_power_of_two()
        {
            return self.unsupported_call(call);
        }
        let (access, mut lanes) = (wavelift_ir::Access::aligned(align), Vec::new());
        for index in 0..count {
            let [is_on, lane] = [mask, data].map(|operand| self.out.lane(operand.parts, index));
            let own = self.out.element(pointers, index);
            let pointer = start.map_or_else(|| self.accessed_pointer(own), Ok)?;
            let offset = if is_contiguous { (index * ty.bytes()).into() } else { 0 };
            // A lane that is off may lie outside the object, so its address promises nothing.
            let (address, access) =
                (self.out.displace(pointer, offset, Flags::empty()), super::memory::access_at(access, offset));
            if is_load {
                lanes.extend(
                    self.out.replace_if(is_on, &[lane], |out| smallvec::smallvec![out.load_at(ty, address, 0, access)]),
                );
            } else {
                self.out.only_if(is_on, |out| out.store_at(lane, address, 0, access));
            }
        }
        Ok(is_load.then(|| self.out.join_lanes(&lanes)))
    }
}

impl Emitter {
    /// All ones if an integer is negative, or else zero.
    pub fn sign_fill(&mut self, value: Value) -> Value {
        self.op_imm(Op::AShr, value, (self.body.ty(value).lane_bits() - 1).into())
    }

    fn clamp_to_i32(&mut self, mut value: Value) -> Value {
        if self.body.ty(value).lane_bits() > 32 {
            value = self.op_imm(Op::SMin, value, i32::MAX as u64);
            value = self.op_imm(Op::SMax, value, i32::MIN as u64);
        }
        self.resize(value, 32, true)
    }

    fn saturating_shift(&mut self, value: Value, amount: Value, is_signed: bool) -> Value {
        let ty = self.body.ty(value);
        let shifted = self.op(Op::Shl, &[value, amount]);
        let back = self.op(if is_signed { Op::AShr } else { Op::LShr }, &[shifted, amount]);
        let limit = if is_signed {
            let sign = self.sign_fill(value);
            self.op_imm(Op::Xor, sign, (1 << (ty.lane_bits() - 1)) - 1)
        } else {
            self.constant(ty, u64::MAX)
        };
        let fits = self.compare(IntCond::Eq, back, value);
        self.select(fits, shifted, limit)
    }

    /// A float as an integer: the nearest if it is out of range, and zero if it is a NaN.
    fn saturating_convert(&mut self, mut value: Value, ty: Type, is_signed: bool) -> Value {
        // Every power of two up to 2^64 is an `f32`.
        if self.body.ty(value).lane_bits() == 16 {
            value = self.typed(Op::FConvert, Type::F32.by(ty.lanes), &[value]);
        }
        let float = self.body.ty(value);
        let beyond = 1i128 << (ty.lane_bits() - u32::from(is_signed));
        let least = if is_signed { -beyond } else { 0 };
        let mut result = self.typed(if is_signed { Op::FToS } else { Op::FToU }, ty, &[value]);
        let cases = [
            (FloatCond::GREATER | FloatCond::EQUAL, beyond, beyond - 1),
            (FloatCond::LESS, least, least),
            (FloatCond::UNORDERED, 0, 0),
        ];
        for (cond, bound, answer) in cases {
            let bits =
                if float.scalar == Scalar::F64 { (bound as f64).to_bits() } else { (bound as f32).to_bits().into() };
            let (bound, answer) = (self.constant(float, bits), self.constant(ty, answer as u64));
            let holds = self.typed(Op::FCmp(cond), Type::I1.by(ty.lanes), &[value, bound]);
            result = self.select(holds, answer, result);
        }
        result
    }
}
