//! Shuffles whose address follows from the lane's number alone, which DPP or a swizzle may do with no address at all.

use wavelift_ir::eval::{FloatMode, eval};
use wavelift_ir::{Body, Op, Value, WaveOp};

use super::Walk;

const ROW_ROR: u16 = 0x120;
const ROW_XMASK: u16 = 0x160;
const QUAD_SWIZZLE: u16 = 0x8000;
/// How many instructions may be looked at for each lane.
const MAX_STEPS: u32 = 32;

impl Walk<'_> {
    /// A `Dpp` or a `Swizzle` that does what a shuffle with this legal address does.
    pub(super) fn fixed_shuffle(&self, address: Value) -> Option<WaveOp> {
        let size = self.target.wave_size();
        let mut table = [0; 64];
        for lane in 0..size {
            let address = in_lane(self.e.body(), address, lane, &mut { MAX_STEPS })?;
            table[lane as usize] = address as u32 / 4 % size;
        }
        let is = |source: &dyn Fn(u32) -> u32| (0..size).all(|lane| table[lane as usize] == source(lane));
        let dpp = |control| {
            let op = WaveOp::Dpp { control, row_mask: 0xf, bank_mask: 0xf, bound_ctrl: true };
            self.target.has_dpp_control(control).then_some(op)
        };
        let first = table[0];
        if is(&|lane| lane & !3 | table[lane as usize % 4] & 3) {
            let selectors = table[..4].iter().rev().fold(0, |all, &source| all << 2 | source as u16);
            return dpp(selectors).or(Some(WaveOp::Swizzle(QUAD_SWIZZLE | selectors)));
        } else if is(&|lane| lane ^ first & 15)
            && let Some(op) = dpp(ROW_XMASK + first as u16)
        {
            return Some(op);
        } else if is(&|lane| lane & !15 | (lane + first) & 15)
            && let Some(op) = dpp(ROW_ROR + 16 - first as u16)
        {
            return Some(op);
        }
        let kept = (0..5).map(|bit| (table[1 << bit] ^ first) & 1 << bit).sum::<u32>();
        is(&|lane| lane & 32 | (lane & kept ^ first) & 31).then(|| WaveOp::swizzle(kept, 0, first))
    }
}

/// What a value is in one lane, if it depends on nothing else.
fn in_lane(body: &Body, value: Value, lane: u32, steps: &mut u32) -> Option<u64> {
    *steps = steps.checked_sub(1)?;
    let (op, args) = body.view(value);
    let (mut types, mut bits) = ([body.ty(value); 3], [0; 3]);
    for (index, &arg) in args.iter().enumerate() {
        (*types.get_mut(index)?, bits[index]) = (body.ty(arg), in_lane(body, arg, lane, steps)?);
    }
    let count = |below: u32| Some(bits[1] + u64::from((bits[0] & !(u64::MAX << below)).count_ones()));
    match op {
        Op::Wave(WaveOp::MaskCountLow) => count(lane),
        Op::Wave(WaveOp::MaskCountHigh) => count(lane.saturating_sub(32)),
        _ if !op.is_pure() || !types.iter().all(|ty| ty.is_int() && !ty.is_vector()) => None,
        _ => eval(op, body.ty(value), &types[..args.len()], &bits[..args.len()], FloatMode::default()),
    }
}
