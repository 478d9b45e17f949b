//! Operations between lanes, which move one dword at a time.

use wavelift_ir::{Error, Flags, Inst, IntCond, Op, ReduceOp, Reduction, Span, Type, Value, WaveOp};

use super::bits::BitString;
use super::{Lanes, Walk};

impl Walk<'_> {
    pub(super) fn wave(&mut self, value: Value, kind: WaveOp) -> Result<(), Error> {
        let (ty, originals) = (self.source.ty(value), self.source.args(value));
        let (moved, lacking) = match kind {
            WaveOp::Ballot => {
                let (condition, lanes) = (self.scalar(originals[0]), self.target.wave_size());
                let mask = self.ballot(condition);
                let mask = self.resize(if ty.bits() < lanes { Op::Trunc } else { Op::ZExt }, mask, lanes, ty.bits());
                self.define(value, &[mask]);
                return Ok(());
            }
            WaveOp::Reduce(reduction) => {
                self.reduction(value, reduction);
                return Ok(());
            }
            WaveOp::ReadFirstLane | WaveOp::ReadLane | WaveOp::Swizzle(_) => (0..1, None),
            WaveOp::MaskCountLow | WaveOp::MaskCountHigh => (0..0, None),
            WaveOp::Shuffle => (1..2, None),
            WaveOp::Dpp8(_) => (0..1, (!self.target.has_dpp8()).then_some("DPP8")),
            WaveOp::Permute | WaveOp::BackPermute => {
                (1..2, (!self.target.has_lane_permute()).then_some("lane permutes"))
            }
            WaveOp::Dpp { control, .. } => {
                (0..2, (!self.target.has_dpp_control(control)).then_some("this DPP pattern"))
            }
            WaveOp::PermLane16 { .. } => (0..2, (!self.target.has_permlane16()).then_some("permlane16")),
            WaveOp::PermLane64 => (0..1, (!self.target.has_permlane64()).then_some("permlane64")),
        };
        if let Some(what) = lacking {
            return Err(self.lacks(what));
        }
        let strings: smallvec::SmallVec<[BitString; 2]> =
            originals[moved.clone()].iter().map(|&arg| self.bit_string_of(arg)).collect();
        let mut args: Lanes = originals.iter().map(|&arg| self.lanes(arg)[0]).collect();
        let fixed =
            if matches!(kind, WaveOp::Shuffle | WaveOp::BackPermute) { self.fixed_shuffle(args[0]) } else { None };
        if fixed.is_some() {
            // The address gives way to the `old` of a DPP move. A swizzle has neither.
            args[0] = self.e.undef(Type::I32);
        }
        let (op, skipped) = (Op::Wave(fixed.unwrap_or(kind)), usize::from(matches!(fixed, Some(WaveOp::Swizzle(_)))));
        let mut results = BitString::default();
        for start in (0..ty.bits()).step_by(32) {
            for (arg, string) in args[moved.clone()].iter_mut().zip(&strings) {
                *arg = self.cut(string, start, (ty.bits() - start).min(32));
            }
            let result = self.e.emit(op, Type::I32, Flags::empty(), &args[skipped..]);
            if moved.is_empty() {
                self.e.assume(result, self.e.known(args[1]).max() + 32, 0);
            }
            results.push(result, 32);
        }
        let lanes = self.cut_lanes(&results, 0, ty);
        self.define(value, &lanes);
        Ok(())
    }

    fn ballot(&mut self, condition: Value) -> Value {
        self.e.convert(Op::Wave(WaveOp::Ballot), Type::int(self.target.wave_size() as u8), condition)
    }

    /// The reductions of a vector's lanes are emitted in a row, so that they can be expanded together.
    fn reduction(&mut self, value: Value, Reduction { op, span }: Reduction) {
        let Inst { ty, flags, .. } = self.source[value];
        let (ty, mut lanes) = (ty.lane(), Lanes::from_slice(self.lanes(self.source.args(value)[0])));
        let span = match span {
            Span::Cluster(size) if u32::from(size) >= self.target.wave_size() => Span::Wave,
            Span::Cluster(1) => return self.define(value, &lanes),
            _ => span,
        };
        if ty == Type::I1 && span == Span::Wave && matches!(op, ReduceOp::And | ReduceOp::Or) {
            lanes.iter_mut().for_each(|lane| *lane = self.vote(op == ReduceOp::And, *lane));
            return self.define(value, &lanes);
        }
        // In the high bits, a narrow integer has the order and the identity of a whole register.
        let is_ordered = matches!(op, ReduceOp::UMin | ReduceOp::UMax | ReduceOp::SMin | ReduceOp::SMax);
        let spare = if is_ordered { ty.bits().next_multiple_of(32) - ty.bits() } else { 0 };
        for lane in &mut lanes {
            *lane = match ty {
                Type::F16 => self.float_to_float(*lane, ty, Type::F32),
                _ if matches!(op, ReduceOp::FMin | ReduceOp::FMax) => self.quieted(*lane, flags),
                _ if ty.is_float() => *lane,
                _ => {
                    let integer = self.integer_of(*lane);
                    self.e.binary(Op::Shl, integer, spare)
                }
            };
        }
        let reduce = Op::Wave(WaveOp::Reduce(Reduction { op, span }));
        lanes.iter_mut().for_each(|lane| *lane = self.e.unary(reduce, *lane));
        for lane in &mut lanes {
            *lane = match ty {
                Type::F16 => self.float_to_float(*lane, Type::F32, ty),
                _ if ty.is_float() => *lane,
                _ => {
                    let integer = self.e.binary(Op::LShr, *lane, spare);
                    self.lane_of(ty, integer)
                }
            };
        }
        self.define(value, &lanes);
    }

    /// Whether a condition holds in all the active lanes, or else in any.
    fn vote(&mut self, needs_all: bool, condition: Value) -> Value {
        let decisive = self.e.binary(Op::Xor, condition, u32::from(needs_all));
        let mask = self.ballot(decisive);
        self.e.icmp(if needs_all { IntCond::Eq } else { IntCond::Ne }, mask, 0)
    }
}
