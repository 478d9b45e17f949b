//! Shuffles whose address follows from the lane's number alone, which DPP or a swizzle may do with no address at all.

use smallvec::SmallVec;
use wavelift_ir::eval::{FloatMode, eval};
use wavelift_ir::{Body, Op, Value, WaveOp};

use super::Walk;

const ROW_ROR: u16 = 0x120;
const ROW_XMASK: u16 = 0x160;
const QUAD_SWIZZLE: u16 = 0x8000;
/// How many instructions may lead from the lane's number to an address.
const MAX_STEPS: usize = 16;
/// How many addresses have their result kept. A reduction goes through the same few for each of its values.
const REMEMBERED: usize = 8;

/// What a value is in each lane.
type Table = [u64; 64];

impl Walk<'_> {
    /// A `Dpp` or a `Swizzle` that does what a shuffle with this legal address does.
    pub(super) fn fixed_shuffle(&mut self, address: Value) -> Option<WaveOp> {
        let mut recent = self.tables.shuffles.iter().rev().take(REMEMBERED);
        if let Some(&(_, known)) = recent.find(|it| it.0 == address) {
            return known;
        }
        let found = self.match_shuffle(address);
        self.tables.shuffles.push((address, found));
        found
    }

    fn match_shuffle(&self, address: Value) -> Option<WaveOp> {
        let size = self.target.wave_size();
        let table = in_lanes(self.e.body(), address, size)?.map(|address| address as u32 / 4 % size);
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

/// What a value is in each of `size` lanes, if it depends on nothing else.
fn in_lanes(body: &Body, value: Value, size: u32) -> Option<Table> {
    let mut steps = SmallVec::new();
    list_steps(body, value, MAX_STEPS, &mut steps)?;
    let mut tables = SmallVec::<[Table; MAX_STEPS]>::new();
    for &step in &steps {
        let ((op, args), ty) = (body.view(step), body.ty(step));
        let (mut types, mut sources) = ([ty; 3], [[0; 64]; 3]);
        for (index, &arg) in args.iter().enumerate() {
            let earlier = || Some(tables[steps.iter().position(|&it| it == arg)?]);
            types[index] = body.ty(arg);
            sources[index] = body.as_const(arg).map(|bits| [bits; 64]).or_else(earlier)?;
        }
        let mut table = [0; 64];
        for lane in 0..size {
            let bits = [0, 1, 2].map(|index| sources[index][lane as usize]);
            let count = |below: u32| bits[1] + u64::from((bits[0] & !(u64::MAX << below)).count_ones());
            table[lane as usize] = match op {
                Op::Wave(WaveOp::MaskCountLow) => count(lane) & u64::from(u32::MAX),
                Op::Wave(WaveOp::MaskCountHigh) => count(lane.saturating_sub(32)) & u64::from(u32::MAX),
                _ => eval(op, ty, &types[..args.len()], &bits[..args.len()], FloatMode::default())?,
            };
        }
        tables.push(table);
    }
    tables.pop()
}

/// Appends the instructions that make a value, each once and after its operands. `None` if one is not integer arithmetic.
fn list_steps(body: &Body, value: Value, depth: usize, steps: &mut SmallVec<[Value; MAX_STEPS]>) -> Option<()> {
    let ((op, args), ty) = (body.view(value), body.ty(value));
    let is_count = matches!(op, Op::Wave(WaveOp::MaskCountLow | WaveOp::MaskCountHigh));
    let is_arithmetic = op.is_pure() && (matches!(op, Op::Const(_)) || (1..=3).contains(&args.len()));
    if !is_count && !is_arithmetic || !ty.is_int() || ty.is_vector() {
        return None;
    }
    for &arg in args {
        if body.as_const(arg).is_none() && !steps.contains(&arg) {
            list_steps(body, arg, depth.checked_sub(1)?, steps)?;
        }
    }
    (steps.len() < MAX_STEPS).then(|| steps.push(value))
}
