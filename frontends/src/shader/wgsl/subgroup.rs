//! The extension `subgroups`.

use naga::front::wgsl::{ParseError, parse_str};
use naga::{CollectiveOperation, GatherMode, ScalarKind, SubgroupOperation};
use wavelift_ir::{ReduceOp, Span, Type, Value};

use super::{Expression, Result, Translator};
use crate::shader::lower::Source;

/// naga has the functions without the directive `enable subgroups`, which it refuses. So where it stops at that, it is
/// given the same text with a harmless extension in its place.
pub fn parse(text: &str) -> Result<naga::Module, ParseError> {
    parse_str(text).or_else(|error| {
        let is_directive = error.message().starts_with("the `subgroups` enable-extension");
        let name = error.labels().next().and_then(|(span, _)| span.to_range()).filter(|_| is_directive);
        name.map_or(Err(error), |name| parse_str(&[&text[..name.start], "f16      ", &text[name.end..]].concat()))
    })
}

impl Translator<'_> {
    pub fn ballot(&mut self, predicate: Option<Expression>) -> Result<Value> {
        let holds = predicate.map(|predicate| self.value(predicate)).transpose()?;
        let holds = holds.unwrap_or_else(|| self.low.out.constant(Type::I1, 1));
        Ok(self.low.ballot(holds))
    }

    pub fn gather(&mut self, mode: GatherMode, argument: Expression) -> Result<Value> {
        let value = self.value(argument)?;
        let (source, operand) = match mode {
            GatherMode::BroadcastFirst => return Ok(self.low.broadcast_first(value)),
            GatherMode::QuadSwap(direction) => return Ok(self.low.quad_swap(value, direction as u64)),
            GatherMode::Broadcast(operand) => (Source::Broadcast, operand),
            GatherMode::Shuffle(operand) => (Source::Shuffle, operand),
            GatherMode::ShuffleDown(operand) => (Source::Down, operand),
            GatherMode::ShuffleUp(operand) => (Source::Up, operand),
            GatherMode::ShuffleXor(operand) => (Source::Xor, operand),
            GatherMode::QuadBroadcast(operand) => (Source::Quad, operand),
        };
        self.value(operand).map(|operand| self.low.gather(value, source, operand))
    }

    pub fn collective(
        &mut self,
        op: SubgroupOperation,
        kind: CollectiveOperation,
        argument: Expression,
    ) -> Result<Value> {
        use SubgroupOperation::*;
        let op = match (op, self.scalar_of(argument)?.kind) {
            (Add, ScalarKind::Float) => ReduceOp::FAdd,
            (Mul, ScalarKind::Float) => ReduceOp::FMul,
            (Min, ScalarKind::Float) => ReduceOp::FMin,
            (Max, ScalarKind::Float) => ReduceOp::FMax,
            (Min, ScalarKind::Sint) => ReduceOp::SMin,
            (Max, ScalarKind::Sint) => ReduceOp::SMax,
            (Add, _) => ReduceOp::Add,
            (Mul, _) => ReduceOp::Mul,
            (Min, _) => ReduceOp::UMin,
            (Max, _) => ReduceOp::UMax,
            (All | And, _) => ReduceOp::And,
            (Any | Or, _) => ReduceOp::Or,
            (Xor, _) => ReduceOp::Xor,
        };
        let span = match kind {
            CollectiveOperation::Reduce => Span::Wave,
            CollectiveOperation::InclusiveScan => Span::Inclusive,
            CollectiveOperation::ExclusiveScan => Span::Exclusive,
        };
        self.value(argument).map(|value| self.low.subgroup_reduce(op, span, value))
    }
}
