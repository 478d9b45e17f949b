//! The spelling of operations and types.

use std::fmt;

use crate::*;

/// Stands for an access's natural alignment until its type is known.
pub(super) const NATURAL: u8 = u8::MAX;

const PLAIN: Access = Access {
    align_log2: NATURAL,
    width: Width::Whole,
    hints: Hints::empty(),
    ordering: Ordering::NotAtomic,
    scope: Scope::System,
    field: None,
};
const ATOMIC: Access = Access { ordering: Ordering::SeqCst, ..PLAIN };
const BUFFER: BufferAccess = BufferAccess::RAW;
const LOAD_TO_LOCAL: Op = Op::LoadToLocal(LocalLoad { bytes: 4, is_async: false, source: BUFFER });
const FENCE: Op = Op::Fence(Ordering::SeqCst, Scope::System, Spaces::all());
const DPP: WaveOp = WaveOp::Dpp { control: 0, row_mask: 15, bank_mask: 15, bound_ctrl: false };
const PERMLANE16: WaveOp = WaveOp::PermLane16 { cross: false, fetch_inactive: false, bound_ctrl: false };
const DOT: Dot = Dot { signed: [false; 2], clamp: false };

/// The same operation with every attribute at its default.
pub(super) fn with_defaults(op: Op) -> Op {
    match op {
        Op::Load(_) => Op::Load(PLAIN),
        Op::Store(_) => Op::Store(PLAIN),
        Op::Atomic(kind, _) => Op::Atomic(kind, ATOMIC),
        Op::BufferLoad(_) => Op::BufferLoad(BUFFER),
        Op::BufferStore(_) => Op::BufferStore(BUFFER),
        Op::BufferAtomic(kind, _) => Op::BufferAtomic(kind, BUFFER),
        Op::LoadToLocal(_) => LOAD_TO_LOCAL,
        Op::AsyncWait(_) => Op::AsyncWait(0),
        Op::LoadTransposed(_) => Op::LoadTransposed(16),
        Op::Fence(..) => FENCE,
        Op::Wave(WaveOp::Swizzle(_)) => Op::Wave(WaveOp::Swizzle(0)),
        Op::Wave(WaveOp::Dpp8(_)) => Op::Wave(WaveOp::Dpp8(0)),
        Op::Wave(WaveOp::Dpp { .. }) => Op::Wave(DPP),
        Op::Wave(WaveOp::PermLane16 { .. }) => Op::Wave(PERMLANE16),
        Op::Wave(WaveOp::Reduce(reduction)) => reduce(reduction.op),
        Op::Dot(_) => Op::Dot(DOT),
        Op::Matrix(_) => Op::Matrix(Matrix::PLAIN),
        Op::Kernarg(_) => Op::Kernarg(0),
        Op::GetMode(_) => Op::GetMode(ModeField::ROUNDING),
        Op::SetMode(_) => Op::SetMode(ModeField::ROUNDING),
        Op::Alloca(_) => Op::Alloca(ALLOCA_ALIGN_LOG2),
        Op::Result(_) => Op::Result(0),
        _ => op,
    }
}

/// Like a slot, an `alloca` is aligned to 16 bytes unless it says otherwise.
pub(super) const ALLOCA_ALIGN_LOG2: u8 = 4;

const fn reduce(op: ReduceOp) -> Op {
    Op::Wave(WaveOp::Reduce(Reduction { op, span: Span::Wave }))
}

const fn fcmp(bits: u8) -> Op {
    Op::FCmp(FloatCond::from_bits_retain(bits))
}

macro_rules! mnemonics {
    (atomics { $($atomic:literal => $kind:ident,)* } $($name:literal => $op:expr,)*) => {
        pub(super) fn op_named(name: &[u8]) -> Option<Op> {
            Some(match name {
                $(_ if name == $name.as_bytes() => $op,)*
                $(_ if name == concat!("atomic.", $atomic).as_bytes() => Op::Atomic(AtomicOp::$kind, ATOMIC),)*
                $(_ if name == concat!("buffer_atomic.", $atomic).as_bytes() => Op::BufferAtomic(AtomicOp::$kind, BUFFER),)*
                _ => return None,
            })
        }

        pub(super) const MNEMONICS: &[(&str, Op)] = &[
            $(($name, $op),)*
            $((concat!("atomic.", $atomic), Op::Atomic(AtomicOp::$kind, ATOMIC)),)*
            $((concat!("buffer_atomic.", $atomic), Op::BufferAtomic(AtomicOp::$kind, BUFFER)),)*
        ];
    };
}

mnemonics! {
    atomics {
        "swap" => Swap,
        "compare_swap" => CompareSwap,
        "add" => Add,
        "sub" => Sub,
        "and" => And,
        "nand" => Nand,
        "or" => Or,
        "xor" => Xor,
        "umin" => UMin,
        "umax" => UMax,
        "smin" => SMin,
        "smax" => SMax,
        "inc_wrap" => IncWrap,
        "dec_wrap" => DecWrap,
        "usub_cond" => USubCond,
        "usub_sat" => USubSat,
        "fadd" => FAdd,
        "fsub" => FSub,
        "fmin" => FMin,
        "fmax" => FMax,
        "fminimum" => FMinimum,
        "fmaximum" => FMaximum,
    }
    "local_id.x" => Op::Builtin(Builtin::LocalId(Axis::X)),
    "local_id.y" => Op::Builtin(Builtin::LocalId(Axis::Y)),
    "local_id.z" => Op::Builtin(Builtin::LocalId(Axis::Z)),
    "group_id.x" => Op::Builtin(Builtin::GroupId(Axis::X)),
    "group_id.y" => Op::Builtin(Builtin::GroupId(Axis::Y)),
    "group_id.z" => Op::Builtin(Builtin::GroupId(Axis::Z)),
    "wave_size" => Op::Builtin(Builtin::WaveSize),
    "wave_id" => Op::Builtin(Builtin::WaveId),
    "raw_buffer_format" => Op::Builtin(Builtin::RawBufferFormat),
    "static_lds_size" => Op::Builtin(Builtin::StaticLdsSize),
    "dispatch_id" => Op::Builtin(Builtin::DispatchId),
    "kernarg" => Op::Kernarg(0),
    "kernarg_ptr" => Op::Builtin(Builtin::KernargPtr),
    "implicit_arg_ptr" => Op::Builtin(Builtin::ImplicitArgPtr),
    "return_address" => Op::Builtin(Builtin::ReturnAddress),
    "dispatch_ptr" => Op::Builtin(Builtin::DispatchPtr),
    "queue_ptr" => Op::Builtin(Builtin::QueuePtr),
    "aperture.local" => Op::Builtin(Builtin::Aperture(AddressSpace::Local)),
    "aperture.private" => Op::Builtin(Builtin::Aperture(AddressSpace::Private)),
    "add" => Op::Add,
    "sub" => Op::Sub,
    "mul" => Op::Mul,
    "umul_hi" => Op::UMulHi,
    "smul_hi" => Op::SMulHi,
    "udiv" => Op::UDiv,
    "sdiv" => Op::SDiv,
    "urem" => Op::URem,
    "srem" => Op::SRem,
    "and" => Op::And,
    "or" => Op::Or,
    "xor" => Op::Xor,
    "shl" => Op::Shl,
    "lshr" => Op::LShr,
    "ashr" => Op::AShr,
    "funnel_shl" => Op::FunnelShl,
    "funnel_shr" => Op::FunnelShr,
    "umin" => Op::UMin,
    "umax" => Op::UMax,
    "smin" => Op::SMin,
    "smax" => Op::SMax,
    "abs" => Op::Abs,
    "uadd_sat" => Op::UAddSat,
    "sadd_sat" => Op::SAddSat,
    "usub_sat" => Op::USubSat,
    "ssub_sat" => Op::SSubSat,
    "clz" => Op::Clz,
    "ctz" => Op::Ctz,
    "popcount" => Op::Popcount,
    "bit_reverse" => Op::BitReverse,
    "byte_swap" => Op::ByteSwap,
    "ubit_field" => Op::UBitField,
    "sbit_field" => Op::SBitField,
    "byte_permute" => Op::BytePermute,
    "icmp.eq" => Op::ICmp(IntCond::Eq),
    "icmp.ne" => Op::ICmp(IntCond::Ne),
    "icmp.ult" => Op::ICmp(IntCond::ULt),
    "icmp.ule" => Op::ICmp(IntCond::ULe),
    "icmp.ugt" => Op::ICmp(IntCond::UGt),
    "icmp.uge" => Op::ICmp(IntCond::UGe),
    "icmp.slt" => Op::ICmp(IntCond::SLt),
    "icmp.sle" => Op::ICmp(IntCond::SLe),
    "icmp.sgt" => Op::ICmp(IntCond::SGt),
    "icmp.sge" => Op::ICmp(IntCond::SGe),
    "fadd" => Op::FAdd,
    "fsub" => Op::FSub,
    "fmul" => Op::FMul,
    "fdiv" => Op::FDiv,
    "frem" => Op::FRem,
    "fma" => Op::Fma,
    "fmul_add" => Op::FMulAdd,
    "fneg" => Op::FNeg,
    "fabs" => Op::FAbs,
    "copy_sign" => Op::CopySign,
    "fmin" => Op::FMin,
    "fmax" => Op::FMax,
    "fminimum" => Op::FMinimum,
    "fmaximum" => Op::FMaximum,
    "sqrt" => Op::Sqrt,
    "canonicalize" => Op::Canonicalize,
    "ldexp" => Op::Ldexp,
    "frexp_mantissa" => Op::FrexpMantissa,
    "frexp_exponent" => Op::FrexpExponent,
    "fract" => Op::Fract,
    "fclass" => Op::FClass,
    "round.floor" => Op::Round(Rounding::Floor),
    "round.ceil" => Op::Round(Rounding::Ceil),
    "round.toward_zero" => Op::Round(Rounding::TowardZero),
    "round.nearest_even" => Op::Round(Rounding::NearestEven),
    "round.nearest_away" => Op::Round(Rounding::NearestAway),
    "exp" => Op::Math(Math::Exp),
    "exp2" => Op::Math(Math::Exp2),
    "exp10" => Op::Math(Math::Exp10),
    "log" => Op::Math(Math::Log),
    "log2" => Op::Math(Math::Log2),
    "log10" => Op::Math(Math::Log10),
    "sin" => Op::Math(Math::Sin),
    "cos" => Op::Math(Math::Cos),
    "native.rcp" => Op::Native(Native::Rcp),
    "native.rsq" => Op::Native(Native::Rsq),
    "native.sqrt" => Op::Native(Native::Sqrt),
    "native.exp2" => Op::Native(Native::Exp2),
    "native.log2" => Op::Native(Native::Log2),
    "native.sin" => Op::Native(Native::Sin),
    "native.cos" => Op::Native(Native::Cos),
    "fcmp.false" => fcmp(0b0000),
    "fcmp.olt" => fcmp(0b0001),
    "fcmp.oeq" => fcmp(0b0010),
    "fcmp.ole" => fcmp(0b0011),
    "fcmp.ogt" => fcmp(0b0100),
    "fcmp.one" => fcmp(0b0101),
    "fcmp.oge" => fcmp(0b0110),
    "fcmp.ord" => fcmp(0b0111),
    "fcmp.uno" => fcmp(0b1000),
    "fcmp.ult" => fcmp(0b1001),
    "fcmp.ueq" => fcmp(0b1010),
    "fcmp.ule" => fcmp(0b1011),
    "fcmp.ugt" => fcmp(0b1100),
    "fcmp.une" => fcmp(0b1101),
    "fcmp.uge" => fcmp(0b1110),
    "fcmp.true" => fcmp(0b1111),
    "freeze" => Op::Freeze,
    "trunc" => Op::Trunc,
    "zext" => Op::ZExt,
    "sext" => Op::SExt,
    "fconvert" => Op::FConvert,
    "ftou" => Op::FToU,
    "ftos" => Op::FToS,
    "utof" => Op::UToF,
    "stof" => Op::SToF,
    "bitcast" => Op::Bitcast,
    "space_cast" => Op::SpaceCast,
    "is_local" => Op::IsInSpace(AddressSpace::Local),
    "is_private" => Op::IsInSpace(AddressSpace::Private),
    "select" => Op::Select,
    "vector" => Op::Vector,
    "extract" => Op::Extract,
    "insert" => Op::Insert,
    "ptr_add" => Op::PtrAdd,
    "load" => Op::Load(PLAIN),
    "store" => Op::Store(PLAIN),
    "buffer_load" => Op::BufferLoad(BUFFER),
    "buffer_store" => Op::BufferStore(BUFFER),
    "load_to_local" => LOAD_TO_LOCAL,
    "async_mark" => Op::AsyncMark,
    "async_wait" => Op::AsyncWait(0),
    "load_transposed" => Op::LoadTransposed(16),
    "fence" => FENCE,
    "barrier" => Op::Barrier,
    "barrier_signal" => Op::BarrierSignal,
    "barrier_wait" => Op::BarrierWait,
    "trap" => Op::Trap,
    "get_mode" => Op::GetMode(ModeField::ROUNDING),
    "set_mode" => Op::SetMode(ModeField::ROUNDING),
    "pin" => Op::Pin,
    "alloca" => Op::Alloca(ALLOCA_ALIGN_LOG2),
    "stack_save" => Op::StackSave,
    "stack_restore" => Op::StackRestore,
    "grow_frame" => Op::GrowFrame,
    "call_dwords" => Op::CallDwords,
    "wave.ballot" => Op::Wave(WaveOp::Ballot),
    "wave.read_first_lane" => Op::Wave(WaveOp::ReadFirstLane),
    "wave.read_lane" => Op::Wave(WaveOp::ReadLane),
    "wave.mask_count_low" => Op::Wave(WaveOp::MaskCountLow),
    "wave.mask_count_high" => Op::Wave(WaveOp::MaskCountHigh),
    "wave.permute" => Op::Wave(WaveOp::Permute),
    "wave.back_permute" => Op::Wave(WaveOp::BackPermute),
    "wave.swizzle" => Op::Wave(WaveOp::Swizzle(0)),
    "wave.shuffle" => Op::Wave(WaveOp::Shuffle),
    "wave.dpp8" => Op::Wave(WaveOp::Dpp8(0)),
    "wave.permlane64" => Op::Wave(WaveOp::PermLane64),
    "wave.dpp" => Op::Wave(DPP),
    "wave.permlane16" => Op::Wave(PERMLANE16),
    "wave.reduce.add" => reduce(ReduceOp::Add),
    "wave.reduce.mul" => reduce(ReduceOp::Mul),
    "wave.reduce.and" => reduce(ReduceOp::And),
    "wave.reduce.or" => reduce(ReduceOp::Or),
    "wave.reduce.xor" => reduce(ReduceOp::Xor),
    "wave.reduce.umin" => reduce(ReduceOp::UMin),
    "wave.reduce.umax" => reduce(ReduceOp::UMax),
    "wave.reduce.smin" => reduce(ReduceOp::SMin),
    "wave.reduce.smax" => reduce(ReduceOp::SMax),
    "wave.reduce.fadd" => reduce(ReduceOp::FAdd),
    "wave.reduce.fmul" => reduce(ReduceOp::FMul),
    "wave.reduce.fmin" => reduce(ReduceOp::FMin),
    "wave.reduce.fmax" => reduce(ReduceOp::FMax),
    "dot" => Op::Dot(DOT),
    "matrix" => Op::Matrix(Matrix::PLAIN),
    "result" => Op::Result(0),
}

impl Op {
    /// The operation's name in the text form.
    pub fn mnemonic(self) -> &'static str {
        match with_defaults(self) {
            Op::Param => "param",
            Op::Const(_) => "const",
            Op::Undef => "undef",
            Op::GlobalAddr(_) | Op::FuncAddr(_) | Op::SlotAddr(_) => "address",
            Op::Call(_) | Op::CallIndirect(_) => "call",
            Op::Asm(_) => "asm",
            Op::Intrinsic(intrinsic) => intrinsic.row().name,
            plain => MNEMONICS.iter().find(|(_, op)| *op == plain).map_or("invalid", |(name, _)| name),
        }
    }
}

pub(super) fn space_named(name: &str) -> Option<AddressSpace> {
    use AddressSpace::*;
    [Global, Local, Constant, Private, Flat].into_iter().find(|space| space.name() == name)
}

impl AddressSpace {
    /// The space's name in the text form.
    pub fn name(self) -> &'static str {
        match self {
            AddressSpace::Flat => "flat",
            AddressSpace::Global => "global",
            AddressSpace::Constant => "constant",
            AddressSpace::Local => "local",
            AddressSpace::Private => "private",
        }
    }
}

pub(super) fn scalar_named(name: &str) -> Option<Type> {
    Some(match name {
        "i32" => Type::I32,
        "i64" => Type::I64,
        "f32" => Type::F32,
        "f16" => Type::F16,
        "bf16" => Type::BF16,
        "f64" => Type::F64,
        _ => match name.strip_prefix("ptr.") {
            Some(space) => Type::ptr(space_named(space)?),
            None => Type::int(name.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits))?),
        },
    })
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes != 1 => write!(f, "<{} x {}>", self.lanes, self.lane()),
            Scalar::Void => f.write_str("void"),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Bf16 => f.write_str("bf16"),
            Scalar::F16 | Scalar::F32 | Scalar::F64 => write!(f, "f{}", self.bits()),
            Scalar::Ptr(space) => write!(f, "ptr.{}", space.name()),
        }
    }
}
