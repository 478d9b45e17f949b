//! Reductions and scans over the lanes of a wave.

use crate::eval::{from_f64, mask};
use crate::{Op, Type};

/// The attributes of [`WaveOp::Reduce`](crate::WaveOp::Reduce).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    /// What combines two values.
    pub op: ReduceOp,
    /// Whose values make a lane's result.
    pub span: Span,
}

/// The lanes whose values make a lane's result, as far as they are active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// All.
    Wave,
    /// Those of its aligned run of so many lanes: a power of two up to 64.
    Cluster(u8),
    /// Those below it, and itself: an inclusive scan.
    Inclusive,
    /// Those below it: an exclusive scan. The first lane gets [`ReduceOp::identity`].
    Exclusive,
}

/// An operation that may combine values in any order. Each is the [`Op`] of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names of operations")]
pub enum ReduceOp {
    Add,
    Mul,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FMul,
    FMin,
    FMax,
}

impl ReduceOp {
    /// All of them.
    pub const ALL: [ReduceOp; 13] = {
        use ReduceOp::*;
        [Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax, FAdd, FMul, FMin, FMax]
    };

    /// The one that is this operation.
    pub fn of(op: Op) -> Option<ReduceOp> {
        ReduceOp::ALL.into_iter().find(|it| it.op() == op)
    }

    /// The operation on two values.
    pub fn op(self) -> Op {
        use Op::*;
        [Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax, FAdd, FMul, FMin, FMax][self as usize]
    }

    /// Whether it works on floats rather than integers.
    pub fn is_float(self) -> bool {
        matches!(self, ReduceOp::FAdd | ReduceOp::FMul | ReduceOp::FMin | ReduceOp::FMax)
    }

    /// The bits of the value that leaves any other unchanged, for a lane of a type that it works on.
    pub fn identity(self, ty: Type) -> u64 {
        use ReduceOp::*;
        let (ones, sign) = (mask(ty.lane_bits()), 1 << (ty.lane_bits() - 1));
        match self {
            Add | Or | Xor | UMax => 0,
            Mul => 1,
            And | UMin => ones,
            SMin => sign - 1,
            SMax | FAdd => sign,
            FMul => from_f64(ty.lane(), 1.0),
            FMin | FMax => from_f64(ty.lane(), f64::NAN),
        }
    }
}
