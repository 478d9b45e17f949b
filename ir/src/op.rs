//! The operations. `docs/ir.md` gives their types and exact meaning.

use bitflags::bitflags;

use crate::intrinsic::Behaviour;
use crate::{
    Access, AddressSpace, Asm, AtomicOp, BufferAccess, Func, Global, Intrinsic, LocalLoad, Matrix, Ordering, Reduction,
    Returns, Scope, Slot, Spaces, Type,
};

/// What an instruction does. Arithmetic, comparisons, conversions and `Select` work lane by lane on vectors.
///
/// Nothing here traps: where a result is called unspecified, it is some value of the type, the same at every use.
/// Poison, which `Undef` and broken promises give, may be another value at each use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)] // A separate tag is quicker to match than one hidden in a field.
#[non_exhaustive]
pub enum Op {
    /// A scalar's bits, zero-extended. Constants and `Undef` belong to no block and can be used anywhere.
    Const(u64),
    /// Poison.
    Undef,
    /// A pointer to a variable of the module.
    GlobalAddr(Global),
    /// A 64-bit pointer to a function, which can only be compared and called.
    FuncAddr(Func),
    /// A private pointer to a slot.
    SlotAddr(Slot),
    /// A value that the dispatch provides.
    Builtin(Builtin),
    /// The 32 or 64 bits at this multiple of four bytes from [`Builtin::KernargPtr`].
    Kernarg(u32),

    /// Wraps, as do `Sub` and `Mul`.
    Add,
    /// `a - b`.
    Sub,
    /// The low half of the product.
    Mul,
    /// The high half of the double-width product.
    UMulHi,
    /// The signed `UMulHi`.
    SMulHi,
    /// Division by zero and signed overflow give an unspecified value.
    UDiv,
    /// Signed division, rounding towards zero.
    SDiv,
    /// The remainder of `UDiv`.
    URem,
    /// The remainder of `SDiv`.
    SRem,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// The amount has the type of the value. It counts modulo the width for `i32` and `i64`; for other types, an
    /// amount of the width or more gives an unspecified value.
    Shl,
    /// Shifts right, bringing in zeros.
    LShr,
    /// Shifts right, bringing in copies of the sign.
    AShr,
    /// `high, low, amount`: the high half of `high:low << amount`, with the amount modulo the width.
    FunnelShl,
    /// `high, low, amount`: the low half of `high:low >> amount`.
    FunnelShr,
    /// The unsigned minimum.
    UMin,
    /// The unsigned maximum.
    UMax,
    /// The signed minimum.
    SMin,
    /// The signed maximum.
    SMax,
    /// The magnitude of a signed integer.
    Abs,
    /// Unsigned addition that saturates.
    UAddSat,
    /// Signed addition that saturates.
    SAddSat,
    /// Unsigned subtraction that saturates.
    USubSat,
    /// Signed subtraction that saturates.
    SSubSat,
    /// Zero gives the width, here and in `Ctz`.
    Clz,
    /// The number of trailing zeros.
    Ctz,
    /// The number of set bits.
    Popcount,
    /// The bits in reverse order.
    BitReverse,
    /// The bytes in reverse order.
    ByteSwap,
    /// `value, offset, width` on `i32`, both modulo 32: the field, zero-extended.
    UBitField,
    /// The same field, sign-extended.
    SBitField,
    /// `high, low, selector` on `i32`: each selector byte picks a byte of `high:low`, as `v_perm_b32` does.
    BytePermute,
    /// Compares integers or pointers.
    ICmp(IntCond),

    /// `a + b`.
    FAdd,
    /// `a - b`.
    FSub,
    /// `a * b`.
    FMul,
    /// `a / b`.
    FDiv,
    /// C's `fmod`.
    FRem,
    /// `a * b + c`, rounded once.
    Fma,
    /// `a * b + c`, rounded once or twice, whichever is faster.
    FMulAdd,
    /// Flips the sign bit.
    FNeg,
    /// Clears the sign bit.
    FAbs,
    /// `magnitude, sign`.
    CopySign,
    /// The other operand wins over a NaN, as in C's `fmin`.
    FMin,
    /// The maximum that matches `FMin`.
    FMax,
    /// A NaN wins, and -0 is below +0.
    FMinimum,
    /// The maximum that matches `FMinimum`.
    FMaximum,
    /// The square root.
    Sqrt,
    /// Rounds to a whole number.
    Round(Rounding),
    /// Quiets a NaN and flushes a denormal if the function does.
    Canonicalize,
    /// `x * 2^n`, with `n` an `i32`.
    Ldexp,
    /// The two parts of `frexp`; the exponent is an `i32`, and 0 for an infinity or a NaN.
    FrexpMantissa,
    /// See `FrexpMantissa`.
    FrexpExponent,
    /// `x - floor(x)`, kept below 1.
    Fract,
    /// A function accurate to a few ulps, denormals included.
    Math(Math),
    /// The hardware's own approximation, with its accuracy and flushing. Never folded.
    Native(Native),
    /// Compares floats.
    FCmp(FloatCond),
    /// `value, mask`: whether the value is in one of the classes of an `i32` mask, as `v_cmp_class` numbers them.
    FClass,

    /// To a narrower integer.
    Trunc,
    /// To a wider integer, with zeros.
    ZExt,
    /// To a wider integer, with copies of the sign.
    SExt,
    /// Between float types, rounding to nearest even.
    FConvert,
    /// Rounds towards zero; a value out of range gives an unspecified one.
    FToU,
    /// The signed `FToU`.
    FToS,
    /// An unsigned integer to the nearest float.
    UToF,
    /// A signed integer to the nearest float.
    SToF,
    /// Between any two types of one size, pointers included.
    Bitcast,
    /// Between address spaces, keeping null null.
    SpaceCast,
    /// Whether a flat pointer points into local or private memory.
    IsInSpace(AddressSpace),

    /// `condition, if_true, if_false`. A scalar condition may choose between vectors.
    Select,
    /// Its operand, with each poison bit made a fixed zero or one.
    Freeze,
    /// A vector of its arguments.
    Vector,
    /// `vector, index`, with an `i32` index. An index out of range gives an unspecified value.
    Extract,
    /// `vector, lane value, index`.
    Insert,
    /// `a, b, accumulator`: the sum of the lanes' products, plus the accumulator.
    Dot(Dot),

    /// `pointer, bytes`, with an integer of the pointer's width.
    PtrAdd,

    /// A machine instruction, with the types and effects of its row in the table of intrinsics.
    Intrinsic(Intrinsic),

    // The operations that are not pure stand together, which makes telling them one comparison.
    /// A parameter of a block. Those of the entry block are the function's.
    Param,
    /// `pointer`.
    Load(Access),
    /// `pointer, value`.
    Store(Access),
    /// `pointer, value`, or `pointer, new, expected` for a compare-and-swap. Gives the old value.
    Atomic(AtomicOp, Access),
    /// `resource, offset, scalar offset` and, if structured, `index`. The resource is a `<4 x i32>`; its bounds hold.
    BufferLoad(BufferAccess),
    /// The arguments of `BufferLoad`, then the value.
    BufferStore(BufferAccess),
    /// The arguments of `BufferLoad`, then those of `Atomic` less the pointer.
    BufferAtomic(AtomicOp, BufferAccess),
    /// A global pointer or the arguments of `BufferLoad`, then a local pointer that is the same in every lane. Each lane
    /// copies its bytes to its own place after that pointer: see [`LocalLoad::stride`].
    LoadToLocal(LocalLoad),
    /// Closes a group of the wave's asynchronous `LoadToLocal`s: those since the last mark.
    AsyncMark,
    /// Waits for all the groups that `AsyncMark` has closed, but for so many of the latest.
    AsyncWait(u16),
    /// `pointer`, to local or global memory. The whole wave loads a matrix with elements of so many bits, and
    /// transposes it as the target's instruction does.
    LoadTransposed(u8),
    /// Orders accesses to some memories within a scope.
    Fence(Ordering, Scope, Spaces),
    /// Waits for the whole work-group. It orders no memory: put fences around it.
    Barrier,
    /// The halves of `Barrier`, which alternate: tells the work-group that this wave has arrived, and goes on.
    BarrierSignal,
    /// Waits until every wave of the work-group has given the matching signal.
    BarrierWait,
    /// Stops the dispatch.
    Trap,
    /// An `i32` with a field of the wave's float mode in its low bits.
    GetMode(ModeField),
    /// `value`: writes the low bits of a uniform `i32` to a field of the wave's float mode.
    SetMode(ModeField),
    /// Its operand. No rule looks through it, and it keeps its place among the writes of the mode.
    Pin,
    /// `bytes`, an `i32`: a private pointer to new memory, aligned to two to this power. The memory lasts until the
    /// function returns, or until a `StackRestore` frees it.
    Alloca(u8),
    /// A `ptr.private` that stands for the `Alloca`s so far, and is of use only to `StackRestore`.
    StackSave,
    /// `saved`: frees what `Alloca` has given since that `StackSave` of the same call.
    StackRestore,
    /// `bytes`, a uniform multiple of 16: makes at least so many bytes follow the function's frame, and points to the first.
    /// The compiler turns `Alloca` into this.
    #[doc(hidden)]
    GrowFrame,

    /// An operation between the lanes of a wave.
    Wave(WaveOp),
    /// `a, b, accumulator`: a matrix product spread over the wave, laid out as the target's instruction has it.
    /// [`Matrix`] tells what other arguments may follow.
    Matrix(Matrix),

    /// Gives no value itself; `Result` picks from its results.
    Call(Func),
    /// `pointer, arguments...`: calls the function that a 64-bit pointer names. Each lane may name another, but it
    /// must take these arguments and give these results.
    CallIndirect(Returns),
    /// `pointer, dwords...`: a call as legalization leaves it. It takes and gives `i32`s, each in a register.
    #[doc(hidden)]
    CallDwords,
    /// Inline assembly. Gives no value itself; `Result` picks from its outputs.
    Asm(Asm),
    /// `call`: one result of a call, of an `Asm` or a `Matrix` that has two.
    Result(u16),
}

impl Op {
    /// Whether the result depends on the arguments alone, so that it may be moved, merged or dropped.
    pub fn is_pure(self) -> bool {
        use Op::*;
        !matches!(self, Param | Load(_) | Store(_) | Atomic(..) | BufferLoad(_) | BufferStore(_) | BufferAtomic(..))
            && !matches!(self, LoadToLocal(_) | AsyncMark | AsyncWait(_) | LoadTransposed(_))
            && !matches!(self, Fence(..) | Barrier | BarrierSignal | BarrierWait | GetMode(_) | SetMode(_) | Pin)
            && !matches!(
                self,
                Alloca(_) | StackSave | StackRestore | GrowFrame | Call(_) | CallIndirect(_) | CallDwords
            )
            && !matches!(self, Trap | Wave(_) | Matrix(_) | Asm(_) | Result(_))
            && !matches!(self, Intrinsic(intrinsic) if intrinsic.behaviour() != Behaviour::Pure)
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            _ if self.is_pure() => false,
            Load(access) => !access.is_plain(),
            BufferLoad(access) => !access.is_plain(),
            LoadTransposed(_) => false,
            Intrinsic(intrinsic) => intrinsic.behaviour() >= Behaviour::Ordered,
            Param | GetMode(_) | Pin | StackSave | Wave(_) | Matrix(_) | Result(_) => false,
            _ => true,
        }
    }
}

/// A value that the dispatch provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// The `i32` position of the work-item in its group.
    LocalId(Axis),
    /// The `i32` position of the group in the grid.
    GroupId(Axis),
    /// The `i32` number of lanes in a wave.
    WaveSize,
    /// The `i32` number of the wave in its group, whose waves are filled with work-items in the order of their ids.
    WaveId,
    /// The last `i32` of a buffer resource that counts bytes, checks its bounds and converts nothing.
    RawBufferFormat,
    /// The `i32` number of bytes of LDS that the kernel's own variables take.
    StaticLdsSize,
    /// The `i64` number of the dispatch in its queue.
    DispatchId,
    /// Constant pointers to the kernel's arguments, the implicit ones after them, the dispatch packet and the queue.
    KernargPtr,
    /// See `KernargPtr`.
    ImplicitArgPtr,
    /// See `KernargPtr`.
    DispatchPtr,
    /// See `KernargPtr`.
    QueuePtr,
    /// The `i32` high half of the flat addresses of local or private memory.
    Aperture(AddressSpace),
    /// A flat pointer to the code that the function will return to, after inlining. In a kernel it is null.
    ReturnAddress,
}

impl Builtin {
    /// `None` for the aperture of a space that has none.
    pub fn ty(self) -> Option<Type> {
        use Builtin::*;
        match self {
            LocalId(_) | GroupId(_) | WaveSize | WaveId | RawBufferFormat | StaticLdsSize => Some(Type::I32),
            DispatchId => Some(Type::I64),
            KernargPtr | ImplicitArgPtr | DispatchPtr | QueuePtr => Some(Type::ptr(AddressSpace::Constant)),
            ReturnAddress => Some(Type::ptr(AddressSpace::Flat)),
            Aperture(space) => (space.pointer_bits() == 32).then_some(Type::I32),
        }
    }
}

/// A dimension of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The one that varies fastest.
    X,
    /// The second.
    Y,
    /// The third.
    Z,
}

/// A comparison of integers or pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCond {
    /// `==`.
    Eq,
    /// `!=`.
    Ne,
    /// Unsigned `<`.
    ULt,
    /// Unsigned `<=`.
    ULe,
    /// Unsigned `>`.
    UGt,
    /// Unsigned `>=`.
    UGe,
    /// Signed `<`.
    SLt,
    /// Signed `<=`.
    SLe,
    /// Signed `>`.
    SGt,
    /// Signed `>=`.
    SGe,
}

impl IntCond {
    /// The condition that holds when this one does not.
    pub fn negated(self) -> IntCond {
        use IntCond::*;
        [Ne, Eq, UGe, UGt, ULe, ULt, SGe, SGt, SLe, SLt][self as usize]
    }

    /// The same condition for exchanged operands.
    pub fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, UGt, UGe, ULt, ULe, SGt, SGe, SLt, SLe][self as usize]
    }

    /// Whether it orders its operands as signed numbers.
    pub fn is_signed(self) -> bool {
        matches!(self, IntCond::SLt | IntCond::SLe | IntCond::SGt | IntCond::SGe)
    }
}

bitflags! {
    /// A comparison of floats: the outcomes for which it is true. `!` negates it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatCond: u8 {
        /// `a < b`.
        const LESS = 1;
        /// `a == b`.
        const EQUAL = 2;
        /// `a > b`.
        const GREATER = 4;
        /// One is a NaN.
        const UNORDERED = 8;
    }

    /// What an instruction's author promises or allows. A broken promise gives poison.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// No unsigned wrap. On a conversion: the operand is not negative (extensions) or fits (`Trunc`).
        const NUW = 1;
        /// No signed wrap. On `PtrAdd`: both pointers are within one object.
        const NSW = 1 << 1;
        /// A division or right shift loses nothing.
        const EXACT = 1 << 2;
        /// The operands of an `Or` share no bit.
        const DISJOINT = 1 << 3;
        /// The operand of `Clz` or `Ctz` is not zero.
        const NONZERO = 1 << 4;
        /// No operand or result is a NaN.
        const NO_NANS = 1 << 5;
        /// No operand or result is infinite.
        const NO_INFS = 1 << 6;
        /// The sign of a zero does not matter.
        const NO_SIGNED_ZEROS = 1 << 7;
        /// A division may be a multiplication by the reciprocal.
        const RECIPROCAL = 1 << 8;
        /// A multiplication and an addition may fuse.
        const CONTRACT = 1 << 9;
        /// Operations may be regrouped.
        const REASSOCIATE = 1 << 10;
        /// The hardware's approximation is good enough.
        const APPROXIMATE = 1 << 11;
        /// An error of 2.5 ulps is allowed, as OpenCL allows for division and square root.
        const RELAXED = 1 << 12;
        /// It must round as the mode says, even if it is several instructions. Where it cannot, that is an error.
        const STRICT = 1 << 13;
    }
}

impl FloatCond {
    /// The same condition for exchanged operands.
    pub fn swapped(self) -> FloatCond {
        let mut swapped = self;
        swapped.set(FloatCond::LESS, self.contains(FloatCond::GREATER));
        swapped.set(FloatCond::GREATER, self.contains(FloatCond::LESS));
        swapped
    }
}

/// Some bits of the hardware's MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModeField {
    /// The lowest bit.
    pub offset: u8,
    /// How many bits.
    pub width: u8,
}

impl ModeField {
    /// Two bits for `f32`, then two for `f16` and `f64`: 0 rounds to nearest even, 1 up, 2 down and 3 towards zero.
    pub const ROUNDING: ModeField = ModeField { offset: 0, width: 4 };
    /// FP16_OVFL: a finite result that is too large for an `f16` or an 8-bit float becomes the largest one.
    pub const SATURATION: ModeField = ModeField { offset: 23, width: 1 };

    /// Its bits, in their places.
    pub fn mask(self) -> u32 {
        (!u32::MAX.unbounded_shl(self.width.into())).unbounded_shl(self.offset.into())
    }
}

/// Which whole number a float becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// Down.
    Floor,
    /// Up.
    Ceil,
    /// The one of less magnitude.
    TowardZero,
    /// The nearest, with ties to even.
    NearestEven,
    /// The nearest, with ties away from zero.
    NearestAway,
}

/// The functions of [`Op::Math`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    /// `e^x`.
    Exp,
    /// `2^x`.
    Exp2,
    /// `10^x`.
    Exp10,
    /// The natural logarithm.
    Log,
    /// The logarithm to base 2.
    Log2,
    /// The logarithm to base 10.
    Log10,
    /// In radians, and only as accurate as the hardware's, here and in `Cos`.
    Sin,
    /// The cosine.
    Cos,
}

/// The functions of [`Op::Native`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Native {
    /// `1 / x`.
    Rcp,
    /// `1 / sqrt(x)`.
    Rsq,
    /// The square root.
    Sqrt,
    /// `2^x`.
    Exp2,
    /// The logarithm to base 2.
    Log2,
    /// In turns, here and in `Cos`.
    Sin,
    /// The cosine.
    Cos,
}

/// Only the lanes that reach one of these together take part in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveOp {
    /// `condition`: an `i32` or `i64` with a bit for each active lane where it holds.
    Ballot,
    /// `value`.
    ReadFirstLane,
    /// `value, lane`.
    ReadLane,
    /// `mask, sum`: adds the number of mask bits below this lane, among lanes 0 to 31 or 32 to 63.
    MaskCountLow,
    /// See `MaskCountLow`.
    MaskCountHigh,
    /// `byte address, value`: sends the value to lane `address / 4`.
    Permute,
    /// `byte address, value`: takes the value from lane `address / 4`.
    BackPermute,
    /// As `BackPermute`, but sure to reach the whole wave: on gfx10 and gfx11 that one stays within 32 lanes.
    Shuffle,
    /// `value`, from the lane of its group of eight that three bits for each lane name.
    Dpp8(u32),
    /// `value`, moved by a `ds_swizzle_b32` pattern.
    Swizzle(u16),
    /// `old, value`: lanes that are masked off or have no source keep `old`.
    Dpp {
        /// The instruction's `dpp_ctrl`, which picks each lane's source.
        control: u16,
        /// The rows of 16 lanes that are written.
        row_mask: u8,
        /// The banks of four lanes in each row that are written.
        bank_mask: u8,
        /// A lane with no source reads zero.
        bound_ctrl: bool,
    },
    /// `old, value, low selectors, high selectors`, within each row of 16 lanes or, with `cross`, between two.
    PermLane16 {
        /// Lanes read from the other row of a pair.
        cross: bool,
        /// Inactive lanes can be read.
        fetch_inactive: bool,
        /// A lane with no source reads zero.
        bound_ctrl: bool,
    },
    /// `value`, from the other half of a wave64.
    PermLane64,
    /// `value`: a reduction or a scan of the active lanes' values, in any order. Each lane of a vector has its own.
    Reduce(Reduction),
}

impl WaveOp {
    /// The swizzle in which each of 32 lanes reads lane `(lane & and | or) ^ xor`. Each mask has five bits.
    pub fn swizzle(and: u32, or: u32, xor: u32) -> WaveOp {
        WaveOp::Swizzle((and | or << 5 | xor << 10) as u16)
    }
}

/// The vector types give the kind of dot product; packed 4-bit lanes are `<8 x i4>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dot {
    /// Whether the lanes of `a`, and of `b`, are signed.
    pub signed: [bool; 2],
    /// The result saturates.
    pub clamp: bool,
}
