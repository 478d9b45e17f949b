//! Operations between the lanes of a wave, matrix products among them.

use smallvec::smallvec;

use super::control::Frame;
use super::scalar::dot_product;
use super::{Lanes, Machine, each};
use crate::eval::{eval, mask};
use crate::{Dot, Matrix, Reduction, Span, Type, Value, WaveOp};

/// Where a lane's result comes from.
enum Source {
    Lane(usize),
    Old,
    Combined(Reduction),
    Bits(u64),
    Unspecified,
}

impl Machine<'_> {
    pub(super) fn wave(&mut self, frame: &mut Frame, value: Value, kind: WaveOp) -> Result<(), String> {
        let (ty, args) = (frame.ty(value), frame.code.body.args(value));
        let is_second = matches!(
            kind,
            WaveOp::Permute | WaveOp::BackPermute | WaveOp::Shuffle | WaveOp::Dpp { .. } | WaveOp::PermLane16 { .. }
        );
        for lane in each(frame.active) {
            let result: Lanes = match self.source(frame, kind, args, lane).ok_or("has an unknown pattern")? {
                Source::Lane(other) if frame.active >> other & 1 == 1 => {
                    frame.get(args[usize::from(is_second)], other).into()
                }
                Source::Lane(_) | Source::Unspecified => self.junk.value(ty),
                Source::Combined(reduction) => self.reduce(frame, reduction, args[0], lane),
                Source::Old => frame.get(args[0], lane).into(),
                Source::Bits(bits) => smallvec![bits & mask(ty.lane_bits()); ty.lanes.into()],
            };
            frame.set(value, lane, &result);
        }
        Ok(())
    }

    /// Floats are combined in the order of the lanes, which is one of those that are allowed.
    fn reduce(&mut self, frame: &Frame, Reduction { op, span }: Reduction, operand: Value, lane: usize) -> Lanes {
        let (ty, mode) = (frame.ty(operand), self.mode);
        let counts = |&other: &usize| match span {
            Span::Wave => true,
            Span::Cluster(size) => other ^ lane < size.into(),
            Span::Inclusive => other <= lane,
            Span::Exclusive => other < lane,
        };
        let combine = |total, term| eval(op.op(), ty, &[ty; 2], &[total, term], mode).expect("it has one result");
        let total = |index: usize| {
            let terms = each(frame.active).filter(counts).map(|other| frame.get(operand, other)[index]);
            self.any_nan(ty.lane(), terms.fold(op.identity(ty), combine))
        };
        (0..ty.lanes.into()).map(total).collect()
    }

    fn source(&self, frame: &Frame, kind: WaveOp, args: &[Value], lane: usize) -> Option<Source> {
        let (size, active) = (self.dispatch.wave_size as usize, frame.active);
        let arg = |index: usize, lane: usize| frame.get(args[index], lane)[0];
        let if_active =
            |other: Option<usize>, or| other.filter(|other| active >> other & 1 == 1).map_or(or, Source::Lane);
        let missing = |is_zero| if is_zero { Source::Bits(0) } else { Source::Old };
        let is_uniform = |index| each(active).all(|other| arg(index, other) == arg(index, lane));
        let addressed = |lane| arg(0, lane) as usize / 4 % size;
        let count =
            |below: usize| Source::Bits(arg(1, lane) + u64::from((arg(0, lane) & mask(below as u32)).count_ones()));
        Some(match kind {
            WaveOp::Ballot => Source::Bits(each(active).map(|other| arg(0, other) << other).sum()),
            WaveOp::ReadFirstLane => Source::Lane(active.trailing_zeros() as usize),
            WaveOp::ReadLane if is_uniform(1) => Source::Lane(arg(1, lane) as usize % size),
            WaveOp::MaskCountLow => count(lane),
            WaveOp::MaskCountHigh => count(lane.saturating_sub(32)),
            WaveOp::Permute => {
                if_active(each(active).filter(|&other| addressed(other) == lane).last(), Source::Bits(0))
            }
            WaveOp::Dpp8(selectors) => {
                if_active(Some(lane & !7 | selectors as usize >> (lane % 8 * 3) & 7), Source::Bits(0))
            }
            WaveOp::BackPermute | WaveOp::Shuffle => if_active(Some(addressed(lane)), Source::Bits(0)),
            WaveOp::Swizzle(pattern) => if_active(Some(swizzled(pattern.into(), lane)?), Source::Bits(0)),
            WaveOp::Dpp { row_mask, bank_mask, .. }
                if (row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4)) & 1 == 0 =>
            {
                Source::Old
            }
            WaveOp::Dpp { control, bound_ctrl, .. } => {
                if_active(dpp_source(control.into(), lane)?, missing(bound_ctrl))
            }
            WaveOp::PermLane16 { cross, fetch_inactive, bound_ctrl } if is_uniform(2) && is_uniform(3) => {
                let selector = arg(2 + lane / 8 % 2, lane) as usize >> (lane % 8 * 4) & 15;
                let other = (lane & !15 ^ usize::from(cross) << 4) + selector;
                if fetch_inactive { Source::Lane(other) } else { if_active(Some(other), missing(bound_ctrl)) }
            }
            WaveOp::Reduce(reduction) => Source::Combined(reduction),
            WaveOp::PermLane64 => Source::Lane((lane ^ 32) % size),
            WaveOp::ReadLane | WaveOp::PermLane16 { .. } => Source::Unspecified,
        })
    }

    pub(super) fn matrix(&mut self, frame: &mut Frame, value: Value, matrix: Matrix) -> Result<(), String> {
        let (args, wave) = (frame.code.body.args(value), self.dispatch.wave_size as usize);
        let (ty, factor) = (frame.ty(value), frame.ty(args[0]));
        let (size, depth) = (usize::from(matrix.size), usize::from(matrix.depth));
        if frame.active != mask(wave as u32) || !matches!(size, 16 | 32) {
            return Err("needs every lane of the wave, and a size of 16 or 32".into());
        }
        let Matrix { signed, clamp, high_half, tied, .. } = matrix;
        let plain = Matrix { size: matrix.size, depth: matrix.depth, signed, clamp, high_half, tied, ..Matrix::PLAIN };
        if matrix != plain || args.len() != 3 {
            return Err("is interpreted only if it is dense, with typed factors and no broadcast".into());
        }
        // On gfx11 each group of 16 lanes has all of the factors, and a 16-bit result takes a whole register.
        let is_repeated = !self.dispatch.mfma && usize::from(factor.lanes) == depth;
        let (groups, stride) = (wave / size, if is_repeated && ty.lane_bits() == 16 { 2 } else { 1 });
        let held = if is_repeated { depth } else { depth / groups };
        if held > factor.lanes.into() || usize::from(ty.lanes) != stride * size / groups {
            return Err("has operands that do not suit its shape".into());
        }
        let line = |arg: Value, line: usize| -> Vec<u64> {
            (0..depth).map(|index| frame.get(arg, line + index / held * size)[index % held]).collect()
        };
        let mut results: Vec<Lanes> = (0..wave).map(|lane| frame.get(args[2], lane).into()).collect();
        // The accumulator of an integer matrix is signed, whatever its factors are.
        let dot = Dot { signed, clamp };
        for (row, column) in (0..size * size).map(|at| (at / size, at % size)) {
            let (group, index) = match () {
                _ if is_repeated => (row % groups, row / groups * stride + usize::from(high_half) % stride),
                _ if self.dispatch.mfma && ty.lane() == Type::F64 => (row % groups, row / groups),
                _ if self.dispatch.mfma => (row / 4 % groups, row % 4 + row / 4 / groups * 4),
                _ if wave == 32 => (row / 8, row % 8),
                _ => (row / 8 + row / 4 % 2 * 2, row % 4),
            };
            let lanes = &mut results[column + group * size];
            if stride == 2 && !tied {
                lanes[index ^ 1] = self.junk.next() & mask(16);
            }
            let sum = &mut lanes[index];
            *sum = dot_product(dot, true, factor, [&line(args[0], row), &line(args[1], column)], ty, *sum);
        }
        results.iter().enumerate().for_each(|(lane, result)| frame.set(value, lane, result));
        Ok(())
    }
}

fn quad_source(selectors: usize, lane: usize) -> usize {
    lane & !3 | selectors >> (lane % 4 * 2) & 3
}

fn swizzled(pattern: usize, lane: usize) -> Option<usize> {
    match pattern {
        ..0x8000 => Some(lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31),
        0x8000..0xc000 => Some(quad_source(pattern, lane)),
        _ => None,
    }
}

/// `None` for an unknown control; `Some(None)` if the lane has no source.
fn dpp_source(control: usize, lane: usize) -> Option<Option<usize>> {
    let (row, place, amount) = (lane & !15, lane % 16, control % 16);
    Some(match control {
        ..=0xff => Some(quad_source(control, lane)),
        0x101..=0x10f => (place + amount < 16).then_some(lane + amount),
        0x111..=0x11f => place.checked_sub(amount).map(|place| row + place),
        0x121..=0x12f => Some(row + (place + 16 - amount) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => return None,
    })
}
