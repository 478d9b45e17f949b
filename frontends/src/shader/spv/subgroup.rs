//! Subgroup operations: those of SPIR-V 1.3, and of the extensions for ballots, votes, rotates and quads.

use spirv::{GroupOperation, Op as Spv};
use wavelift_ir::{ReduceOp, Span, Value};

use super::{Decoder, Result};
use crate::shader::lower::Source;

/// Whether an instruction is a subgroup operation and, if so, whether its first operand is a scope.
pub fn is_scoped(op: Spv) -> Option<bool> {
    use Spv::*;
    match op {
        _ if (GroupNonUniformElect as u32..=GroupNonUniformQuadSwap as u32).contains(&(op as u32)) => Some(true),
        GroupNonUniformRotateKHR => Some(true),
        SubgroupBallotKHR | SubgroupFirstInvocationKHR | SubgroupReadInvocationKHR => Some(false),
        SubgroupAllKHR | SubgroupAnyKHR | SubgroupAllEqualKHR => Some(false),
        GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR => Some(false),
        _ => None,
    }
}

fn vote(op: Spv) -> Option<(ReduceOp, Span)> {
    Some(match op {
        Spv::GroupNonUniformAll | Spv::SubgroupAllKHR => (ReduceOp::And, Span::Wave),
        Spv::GroupNonUniformAny | Spv::SubgroupAnyKHR => (ReduceOp::Or, Span::Wave),
        Spv::GroupNonUniformQuadAllKHR => (ReduceOp::And, Span::Cluster(4)),
        Spv::GroupNonUniformQuadAnyKHR => (ReduceOp::Or, Span::Cluster(4)),
        _ => return None,
    })
}

fn reduction(op: Spv) -> Option<ReduceOp> {
    Some(match op {
        Spv::GroupNonUniformIAdd => ReduceOp::Add,
        Spv::GroupNonUniformFAdd => ReduceOp::FAdd,
        Spv::GroupNonUniformIMul => ReduceOp::Mul,
        Spv::GroupNonUniformFMul => ReduceOp::FMul,
        Spv::GroupNonUniformSMin => ReduceOp::SMin,
        Spv::GroupNonUniformUMin => ReduceOp::UMin,
        Spv::GroupNonUniformFMin => ReduceOp::FMin,
        Spv::GroupNonUniformSMax => ReduceOp::SMax,
        Spv::GroupNonUniformUMax => ReduceOp::UMax,
        Spv::GroupNonUniformFMax => ReduceOp::FMax,
        Spv::GroupNonUniformBitwiseAnd | Spv::GroupNonUniformLogicalAnd => ReduceOp::And,
        Spv::GroupNonUniformBitwiseOr | Spv::GroupNonUniformLogicalOr => ReduceOp::Or,
        Spv::GroupNonUniformBitwiseXor | Spv::GroupNonUniformLogicalXor => ReduceOp::Xor,
        _ => return None,
    })
}

fn source(op: Spv) -> Option<Source> {
    Some(match op {
        Spv::GroupNonUniformBroadcast | Spv::SubgroupReadInvocationKHR => Source::Broadcast,
        Spv::GroupNonUniformShuffle => Source::Shuffle,
        Spv::GroupNonUniformShuffleXor => Source::Xor,
        Spv::GroupNonUniformShuffleUp => Source::Up,
        Spv::GroupNonUniformShuffleDown => Source::Down,
        Spv::GroupNonUniformQuadBroadcast => Source::Quad,
        Spv::GroupNonUniformRotateKHR => Source::Rotate(64),
        _ => return None,
    })
}

impl<'a> Decoder<'a> {
    pub fn subgroup(&mut self, op: Spv, ty: u32, is_scoped: bool, mut operands: &'a [u32]) -> Result<Value> {
        use Spv::*;
        if is_scoped {
            let scope;
            ([scope], operands) = self.leading(operands)?;
            if self.literal(scope)? != spirv::Scope::Subgroup as u64 {
                return self.low.unsupported(format!("Op{op:?} is supported only with the scope Subgroup"));
            }
        }
        let count = match (op, operands) {
            (GroupNonUniformBallotBitCount, &[kind, ballot]) => {
                let (span, ballot) = (self.span(kind, &[])?, self.value(ballot)?);
                self.low.ballot_count(ballot, span)?
            }
            (GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB, &[ballot]) => {
                self.value(ballot).and_then(|it| self.low.ballot_find(it, op == GroupNonUniformBallotFindMSB))?
            }
            _ => return self.subgroup_value(op, operands),
        };
        self.ty(ty).map(|ty| self.low.out.resize(count, ty.lane_bits(), false))
    }

    /// The operations whose operands settle the type of their result.
    fn subgroup_value(&mut self, op: Spv, operands: &'a [u32]) -> Result<Value> {
        use Spv::*;
        match (op, operands) {
            (GroupNonUniformElect, []) => Ok(self.low.elect()),
            (_, &[x]) if let Some((op, span)) = vote(op) => {
                self.value(x).map(|x| self.low.subgroup_reduce(op, span, x))
            }
            (GroupNonUniformAllEqual | SubgroupAllEqualKHR, &[x]) => self.value(x).map(|x| self.low.all_equal(x)),
            (GroupNonUniformBallot | SubgroupBallotKHR, &[x]) => self.value(x).map(|x| self.low.ballot(x)),
            (GroupNonUniformInverseBallot, &[ballot]) => {
                let (ballot, own) = (self.value(ballot)?, self.low.out.lane_id());
                self.low.ballot_has(ballot, own)
            }
            (GroupNonUniformBallotBitExtract, &[ballot, index]) => {
                let (ballot, index) = (self.value(ballot)?, self.index(index)?);
                self.low.ballot_has(ballot, index)
            }
            (GroupNonUniformBroadcastFirst | SubgroupFirstInvocationKHR, &[x]) => {
                self.value(x).map(|x| self.low.broadcast_first(x))
            }
            (GroupNonUniformQuadSwap, &[x, direction]) => match self.literal(direction)? {
                direction @ 0..3 => self.value(x).map(|x| self.low.quad_swap(x, direction)),
                _ => self.is_not(direction, "a direction: 0, 1 or 2"),
            },
            (GroupNonUniformRotateKHR, &[x, distance, size]) => {
                self.gather(x, self::Source::Rotate(self.cluster_size(size)?), distance)
            }
            (_, &[x, operand]) if let Some(source) = source(op) => self.gather(x, source, operand),
            (_, &[kind, x, ref rest @ ..]) if let Some(op) = reduction(op) => {
                let (span, x) = (self.span(kind, rest)?, self.value(x)?);
                Ok(self.low.subgroup_reduce(op, span, x))
            }
            _ => self.wrong_operand_count(),
        }
    }

    fn gather(&mut self, value: u32, source: Source, operand: u32) -> Result<Value> {
        let (value, operand) = (self.value(value)?, self.index(operand)?);
        Ok(self.low.gather(value, source, operand))
    }

    fn span(&self, kind: u32, rest: &[u32]) -> Result<Span> {
        use GroupOperation::*;
        match (GroupOperation::from_u32(kind), rest) {
            (Some(Reduce), []) => Ok(Span::Wave),
            (Some(InclusiveScan), []) => Ok(Span::Inclusive),
            (Some(ExclusiveScan), []) => Ok(Span::Exclusive),
            (Some(ClusteredReduce), &[size]) => self.cluster_size(size).map(Span::Cluster),
            (Some(Reduce | InclusiveScan | ExclusiveScan | ClusteredReduce), _) => self.wrong_operand_count(),
            (Some(other), _) => self.low.unsupported(format!("the group operation {other:?} is not supported")),
            (None, _) => self.low.unsupported(format!("the group operation {kind} is unknown")),
        }
    }

    /// A cluster that is larger than the subgroup is undefined only where it runs.
    fn cluster_size(&self, id: u32) -> Result<u8> {
        match self.literal(id)? {
            size if size.is_power_of_two() => Ok(size.min(64) as u8),
            _ => self.is_not(id, "the size of a cluster, which is a power of two"),
        }
    }
}
