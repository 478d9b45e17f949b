//! What describes an access to memory: its width, alignment, ordering and scope.

use bitflags::bitflags;

use crate::Op;
use crate::Type;

bitflags! {
    /// What an access promises or demands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Hints: u8 {
        /// It happens exactly as written.
        const VOLATILE = 1;
        /// The data is not worth caching.
        const NONTEMPORAL = 1 << 1;
        /// Nothing writes the memory while the kernel runs.
        const INVARIANT = 1 << 2;
        /// Of an atomic: the memory is not fine-grained, so the host and other devices see it only between kernels.
        const NO_FINE_GRAINED = 1 << 3;
        /// Of an atomic: the memory is this device's own.
        const NO_REMOTE = 1 << 4;
        /// An atomic addition of floats may flush denormals, whatever the kernel's mode.
        const MAY_FLUSH = 1 << 5;
    }

    /// The memories that a fence orders.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Spaces: u8 {
        /// Global memory.
        const GLOBAL = 1;
        /// LDS.
        const LOCAL = 1 << 1;
    }
}

/// How a load, store or atomic reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address is a multiple of two to this power.
    pub align_log2: u8,
    /// The part of an `i32` that is in memory.
    pub width: Width,
    /// What it promises or demands.
    pub hints: Hints,
    /// Whether it is atomic, and what it orders.
    pub ordering: Ordering,
    /// Whom an atomic access synchronises with.
    pub scope: Scope,
    /// Numbers for a type of record and for one of its fields. Accesses to different fields of one type never overlap.
    pub field: Option<[u16; 2]>,
}

impl Access {
    /// An ordinary access whose address is a multiple of `align`, a power of two.
    pub fn aligned(align: u32) -> Access {
        Access {
            align_log2: align.trailing_zeros() as u8,
            width: Width::Whole,
            hints: Hints::empty(),
            ordering: Ordering::NotAtomic,
            scope: Scope::System,
            field: None,
        }
    }

    /// The alignment in bytes.
    pub fn align(self) -> u32 {
        1 << self.align_log2
    }

    /// Neither volatile nor atomic.
    pub fn is_plain(self) -> bool {
        self.ordering == Ordering::NotAtomic && !self.hints.contains(Hints::VOLATILE)
    }
}

/// Makes a load of an `i32` an extending one, and a store a truncating one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// The whole value, of any type.
    Whole,
    /// A byte, zero-extended.
    U8,
    /// A byte, sign-extended.
    S8,
    /// Two bytes, zero-extended.
    U16,
    /// Two bytes, sign-extended.
    S16,
}

impl Width {
    /// The type in memory of a value of type `ty`.
    pub fn in_memory(self, ty: Type) -> Type {
        match self {
            Width::Whole => ty,
            Width::U8 | Width::S8 => Type::I8,
            Width::U16 | Width::S16 => Type::I16,
        }
    }
}

/// How a buffer operation reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferAccess {
    /// It has an index, which the resource's stride multiplies.
    pub structured: bool,
    /// The part of an `i32` that is in memory.
    pub width: Width,
    /// What it promises or demands.
    pub hints: Hints,
    /// The target's cache-policy bits.
    pub cache_policy: u8,
    /// The work-items for which it is a relaxed atomic access.
    pub scope: Scope,
}

impl BufferAccess {
    /// An ordinary access without an index.
    pub const RAW: BufferAccess = BufferAccess {
        structured: false,
        width: Width::Whole,
        hints: Hints::empty(),
        cache_policy: 0,
        scope: Scope::WorkItem,
    };

    /// Neither volatile nor atomic.
    pub fn is_plain(self) -> bool {
        self.scope == Scope::WorkItem && !self.hints.contains(Hints::VOLATILE)
    }
}

/// A load that goes straight to local memory, through no register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalLoad {
    /// How many bytes each lane loads: 1, 2, 4, 12 or 16. Fewer than four are zero-extended to four.
    pub bytes: u8,
    /// Only [`Op::AsyncWait`] waits for it. Otherwise it is ordered like a load and a store.
    pub is_async: bool,
    /// How it reads its source.
    pub source: BufferAccess,
}

impl LocalLoad {
    /// The bytes from one lane's place in local memory to the next lane's.
    pub fn stride(self) -> u32 {
        if self.bytes > 4 { 16 } else { 4 }
    }
}

/// The memory orders of C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    /// An ordinary access.
    NotAtomic,
    /// Atomic, and orders nothing else.
    Relaxed,
    /// Later accesses stay after it.
    Acquire,
    /// Earlier accesses stay before it.
    Release,
    /// Both of those.
    AcqRel,
    /// Both, and all such operations have one order.
    SeqCst,
}

impl Ordering {
    /// Whether it includes `Acquire`.
    pub fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
    }

    /// Whether it includes `Release`.
    pub fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
    }
}

/// The work-items that an atomic or a fence synchronises with, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// Only this one.
    WorkItem,
    /// Those of its wave.
    Wave,
    /// Those of its group.
    WorkGroup,
    /// All on this GPU.
    Device,
    /// The host and other devices too.
    System,
}

/// What an atomic stores, given the `old` contents and its `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// `value`.
    Swap,
    /// `old == expected ? new : old`.
    CompareSwap,
    /// `old + value`.
    Add,
    /// `old - value`.
    Sub,
    /// `old & value`.
    And,
    /// `!(old & value)`.
    Nand,
    /// `old | value`.
    Or,
    /// `old ^ value`.
    Xor,
    /// The unsigned minimum.
    UMin,
    /// The unsigned maximum.
    UMax,
    /// The signed minimum.
    SMin,
    /// The signed maximum.
    SMax,
    /// `old >= value ? 0 : old + 1`.
    IncWrap,
    /// `old == 0 || old > value ? value : old - 1`.
    DecWrap,
    /// `old >= value ? old - value : old`.
    USubCond,
    /// `old >= value ? old - value : 0`.
    USubSat,
    /// The sum of floats.
    FAdd,
    /// The difference of floats.
    FSub,
    /// As [`Op::FMin`].
    FMin,
    /// As [`Op::FMax`].
    FMax,
    /// As [`Op::FMinimum`].
    FMinimum,
    /// As [`Op::FMaximum`].
    FMaximum,
}

impl AtomicOp {
    /// The operation that gives what it stores from `old, value`, if that is a single one.
    pub fn operation(self) -> Option<Op> {
        use AtomicOp::*;
        Some(match self {
            Add => Op::Add,
            Sub => Op::Sub,
            And => Op::And,
            Or => Op::Or,
            Xor => Op::Xor,
            UMin => Op::UMin,
            UMax => Op::UMax,
            SMin => Op::SMin,
            SMax => Op::SMax,
            USubSat => Op::USubSat,
            FAdd => Op::FAdd,
            FSub => Op::FSub,
            FMin => Op::FMin,
            FMax => Op::FMax,
            FMinimum => Op::FMinimum,
            FMaximum => Op::FMaximum,
            Swap | CompareSwap | Nand | IncWrap | DecWrap | USubCond => return None,
        })
    }
}
