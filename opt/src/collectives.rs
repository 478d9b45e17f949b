//! Expands reductions, scans, and the shuffles that the target has no instruction for. Legal IR stays legal.
//!
//! A full wave takes one step for each bit of a lane's number, in which lanes pass on what they have combined so far.
//! A lane that is off passes nothing on, and cannot be switched on, because its registers hold the values of the code
//! that it waits for. So any other wave visits its active lanes in a loop. Unless the wave is known to be full, a
//! uniform branch chooses between the two.

use smallvec::SmallVec;
use wavelift_ir::eval::mask;
use wavelift_ir::{Block, Body, Exit, Flags, IntCond, Op, ReduceOp, Reduction, Span, Type, Value, WaveOp};

use crate::edit::expand_in_order;
use crate::wave::WaveBuilder;

/// The DPP controls that exchange runs of 1, 2, 4 and 8 equal lanes: two `quad_perm`s, `row_half_mirror`, `row_mirror`.
const BUTTERFLY: [u16; 4] = [0xb1, 0x4e, 0x141, 0x140];
const ROW_SHR: u16 = 0x110;
/// The DPP control `row_bcast:15`.
pub const ROW_BCAST_15: u16 = 0x142;
const ROW_BCAST_31: u16 = 0x143;
const ROW_LANES: u32 = 16;
/// How many operations may share a branch and a loop.
const MAX_BATCH: usize = 16;

type Values = SmallVec<[Value; 4]>;

/// A kernel's waves, and the ways in which its target moves data between their lanes. All have `ds_swizzle_b32`.
#[derive(Clone, Copy)]
pub struct Waves {
    /// The lanes of a wave.
    pub size: u32,
    /// Those of a *full* one: a power of two, which is less than `size` if work-groups are small.
    pub lanes: u32,
    /// The target has DPP.
    pub has_dpp: bool,
    /// It has `row_bcast`.
    pub has_row_broadcast: bool,
    /// It has `v_permlanex16_b32`.
    pub has_permlane16: bool,
    /// It has `v_permlane64_b32`.
    pub has_permlane64: bool,
}

/// A reduction, a scan or a shuffle.
#[derive(Clone, Copy)]
pub struct Collective {
    /// The instruction.
    pub value: Value,
    /// The wave is full wherever it runs.
    pub is_full: bool,
}

/// Rewrites operations that are given in the order of the code. Control flow stays canonical.
pub fn expand(body: &mut Body, collectives: &[Collective], waves: Waves) {
    let values: Vec<Value> = collectives.iter().map(|collective| collective.value).collect();
    let mut done = 0;
    expand_in_order(body, &values, |body, block, number| {
        if number < done {
            return block;
        }
        let batch = &values[number..][..batch_length(body, &values[number..])];
        done += batch.len();
        body.position = body[batch[0]].position;
        let out = WaveBuilder { body, block, wave_size: waves.size };
        Expansion { out, waves }.batch(batch, collectives[number].is_full)
    });
}

/// How many of the first values are one operation on the parts of a vector, which the legalizer numbers in a row.
fn batch_length(body: &Body, values: &[Value]) -> usize {
    let first = values[0];
    let is_alike = |&(&value, number): &(&Value, u32)| {
        value.as_u32() == number
            && (body[value].op, body[value].block) == (body[first].op, body[first].block)
            && body.args(value).iter().all(|arg| !(first.as_u32()..number).contains(&arg.as_u32()))
    };
    values.iter().zip(first.as_u32()..).take(MAX_BATCH).take_while(is_alike).count()
}

struct Expansion<'a> {
    out: WaveBuilder<'a>,
    waves: Waves,
}

impl Expansion<'_> {
    /// Returns the block in which the code goes on.
    fn batch(mut self, batch: &[Value], is_full: bool) -> Block {
        let is_shuffle = self.out.body[batch[0]].op == Op::Wave(WaveOp::Shuffle);
        let results = match () {
            _ if is_shuffle && !(self.waves.has_permlane64 && self.waves.lanes == 64) => self.lane_by_lane(batch),
            _ if is_full => self.in_steps(batch),
            _ => self.either_way(batch),
        };
        for (&value, result) in batch.iter().zip(results) {
            // It stays, as a copy, for the sake of its uses.
            (self.out.body[value].op, self.out.body[value].flags) = (Op::Freeze, Flags::empty());
            self.out.body.set_args(value, &[result]);
            self.out.body.place(self.out.block, value);
        }
        self.out.block
    }

    fn either_way(&mut self, batch: &[Value]) -> Values {
        let active = self.out.active_lanes();
        let is_full = self.out.with(Op::ICmp(IntCond::Eq), active, mask(self.waves.lanes));
        let [full, partial, after] = [(); 3].map(|()| self.out.body.add_block());
        self.out.body.end(self.out.block, Exit::Branch(is_full), &[(full, &[]), (partial, &[])]);
        for block in [full, partial] {
            self.out.block = block;
            let results = if block == full { self.in_steps(batch) } else { self.lane_by_lane(batch) };
            self.out.body.end(self.out.block, Exit::Jump, &[(after, &results)]);
        }
        self.out.block = after;
        self.params_like(after, batch)
    }

    fn params_like(&mut self, block: Block, values: &[Value]) -> Values {
        values.iter().map(|&value| self.out.body.add_param(block, self.out.body.ty(value))).collect()
    }

    /// For any wave. In each round, the lanes that want it take the value of one active lane.
    fn lane_by_lane(&mut self, batch: &[Value]) -> Values {
        let (own, out) = (self.out.lane_id(), &mut self.out);
        let reduction = if let Op::Wave(WaveOp::Reduce(it)) = out.body[batch[0]].op { Some(it) } else { None };
        let (mut initial, mut sources) = (Values::new(), Values::new());
        for &value in batch {
            let (ty, address) = (out.body.ty(value), out.body.args(value)[0]);
            initial.push(out.body.constant(ty, reduction.map_or(0, |it| it.op.identity(ty))));
            if reduction.is_none() {
                let lane = out.with(Op::LShr, address, 2);
                sources.push(out.with(Op::And, lane, (out.wave_size - 1).into()));
            }
        }
        initial.push(out.active_lanes());
        let [round, after] = [(); 2].map(|()| out.body.add_block());
        out.body.end(out.block, Exit::Jump, &[(round, &initial)]);
        out.block = round;

        let mut state = self.params_like(round, &initial);
        let left = state[batch.len()];
        let lane = self.first_of(left);
        let takes = reduction.and_then(|it| self.is_in_span(it.span, lane, own));
        for (index, &value) in batch.iter().enumerate() {
            let (operand, old) = (self.operand(value), state[index]);
            let term = self.out.moved(WaveOp::ReadLane, None, operand, &[lane]);
            let (takes, new) = match reduction {
                Some(reduction) => (takes, self.combine(reduction.op, old, term)),
                None => (Some(self.out.compare(IntCond::Eq, sources[index], lane)), term),
            };
            state[index] = takes.map_or(new, |takes| self.out.select(takes, new, old));
        }
        let out = &mut self.out;
        let below = out.with(Op::Sub, left, 1);
        state[batch.len()] = out.emit(Op::And, out.body.ty(left), &[left, below]);
        let again = out.with(Op::ICmp(IntCond::Ne), state[batch.len()], 0);
        out.body.end(round, Exit::Branch(again), &[(round, &state), (after, &[])]);
        out.block = after;
        state.pop();
        state
    }

    /// The number of the first lane of a mask.
    fn first_of(&mut self, mask: Value) -> Value {
        let (halves, out) = (self.out.dwords(mask), &mut self.out);
        let mut first = |half| out.body.append(out.block, Op::Ctz, Type::I32, Flags::NONZERO, &[half]);
        let [low, high] = halves[..] else { return first(mask) };
        let [in_low, in_high] = [low, high].map(first);
        let (in_high, has_low) = (out.with(Op::Or, in_high, 32), out.with(Op::ICmp(IntCond::Ne), low, 0));
        out.select(has_low, in_low, in_high)
    }

    /// Whether the value of `lane` counts for the lane `own`. `None` if all do.
    fn is_in_span(&mut self, span: Span, lane: Value, own: Value) -> Option<Value> {
        Some(match span {
            Span::Wave => return None,
            Span::Cluster(size) => {
                let differences = self.out.emit(Op::Xor, Type::I32, &[lane, own]);
                self.out.with(Op::ICmp(IntCond::ULt), differences, size.into())
            }
            Span::Inclusive => self.out.compare(IntCond::ULe, lane, own),
            Span::Exclusive => self.out.compare(IntCond::ULt, lane, own),
        })
    }

    fn operand(&self, value: Value) -> Value {
        *self.out.body.args(value).last().expect("the value that moves is the last operand")
    }

    /// For a full wave.
    fn in_steps(&mut self, batch: &[Value]) -> Values {
        let expand = |&value: &Value| {
            let operand = self.operand(value);
            let Op::Wave(WaveOp::Reduce(Reduction { op, span })) = self.out.body[value].op else {
                return self.shuffle_halves(self.out.body.args(value)[0], operand);
            };
            match span {
                Span::Wave => self.reduce(op, operand),
                Span::Cluster(size) => self.butterfly(op, operand, self.waves.lanes.min(size.into())),
                Span::Inclusive => self.scan(op, operand)[0],
                Span::Exclusive => self.scan(op, operand)[1],
            }
        };
        batch.iter().map(expand).collect()
    }

    /// A shuffle of 64 lanes, where a permute stays within 32.
    fn shuffle_halves(&mut self, address: Value, value: Value) -> Value {
        let out = &mut self.out;
        let swapped = out.moved(WaveOp::PermLane64, None, value, &[]);
        let [near, far] = [value, swapped].map(|it| out.emit(Op::Wave(WaveOp::BackPermute), Type::I32, &[address, it]));
        let (source, own) = (out.with(Op::LShr, address, 2), out.lane_id());
        let differences = out.emit(Op::Xor, Type::I32, &[source, own]);
        let is_far = self.has_bit(differences, 32);
        self.out.select(is_far, far, near)
    }

    fn reduce(&mut self, op: ReduceOp, value: Value) -> Value {
        let Waves { lanes, has_row_broadcast, .. } = self.waves;
        if has_row_broadcast && lanes > ROW_LANES {
            // Only the last row ends up with the total.
            let mut total = self.butterfly(op, value, ROW_LANES);
            for run in runs(ROW_LANES, lanes) {
                let before = self.last_before(total, run);
                total = self.combine(op, before, total);
            }
            return self.read_lane(total, lanes - 1);
        }
        let halves = self.butterfly(op, value, lanes.min(32));
        let low = self.read_lane(halves, 0);
        if lanes < 64 {
            return low;
        }
        let high = self.read_lane(halves, 32);
        self.combine(op, low, high)
    }

    /// Gives each lane the total of its cluster, of at most 32 lanes.
    fn butterfly(&mut self, op: ReduceOp, mut total: Value, size: u32) -> Value {
        for run in runs(1, size) {
            let other = match BUTTERFLY.get(run.ilog2() as usize) {
                Some(&control) if self.waves.has_dpp => self.dpp(control, 0, total),
                None if self.waves.has_permlane16 => self.other_row(total, 0),
                _ => self.out.moved(WaveOp::swizzle(31, 0, run), None, total, &[]),
            };
            total = self.combine(op, other, total);
        }
        total
    }

    /// The inclusive and the exclusive scan: Hillis and Steele's within rows, where there is DPP, and then Sklansky's.
    fn scan(&mut self, op: ReduceOp, mut inclusive: Value) -> [Value; 2] {
        let (ty, lanes) = (self.out.body.ty(inclusive), self.waves.lanes);
        let (identity, row) = (op.identity(ty), if self.waves.has_dpp { ROW_LANES.min(lanes) } else { 1 });
        for distance in runs(1, row) {
            let before = self.dpp(ROW_SHR + distance as u16, identity, inclusive);
            inclusive = self.combine(op, before, inclusive);
        }
        let exclusive =
            if row > 1 { self.dpp(ROW_SHR + 1, identity, inclusive) } else { self.out.body.constant(ty, identity) };
        let (mut scans, own) = ([inclusive, exclusive], self.out.lane_id());
        for run in runs(row, lanes) {
            let (before, is_second) = (self.last_before(scans[0], run), self.has_bit(own, run));
            scans = scans.map(|scan| {
                let longer = self.combine(op, before, scan);
                self.out.select(is_second, longer, scan)
            });
        }
        scans
    }

    /// For the second of each pair of runs of lanes, the value of the last lane of the first.
    fn last_before(&mut self, value: Value, run: u32) -> Value {
        match run {
            16 if self.waves.has_row_broadcast => self.dpp(ROW_BCAST_15, 0, value),
            32 if self.waves.has_row_broadcast => self.dpp(ROW_BCAST_31, 0, value),
            16 if self.waves.has_permlane16 => self.other_row(value, u32::MAX),
            32 => self.read_lane(value, 31),
            _ => self.out.moved(WaveOp::swizzle(31 & !run, run - 1, 0), None, value, &[]),
        }
    }

    /// A lane with no source gets `missing`. With zero, the move can fold into its user.
    fn dpp(&mut self, control: u16, missing: u64, value: Value) -> Value {
        let op = WaveOp::Dpp { control, row_mask: 0xf, bank_mask: 0xf, bound_ctrl: missing == 0 };
        self.out.moved(op, (missing != 0).then_some(missing), value, &[])
    }

    /// From the other row of a pair. Each four bits of `selectors` name a lane of it.
    fn other_row(&mut self, value: Value, selectors: u32) -> Value {
        let op = WaveOp::PermLane16 { cross: true, fetch_inactive: false, bound_ctrl: true };
        let selectors = self.out.number(selectors.into());
        self.out.moved(op, None, value, &[selectors; 2])
    }

    fn read_lane(&mut self, value: Value, lane: u32) -> Value {
        let lane = self.out.number(lane.into());
        self.out.moved(WaveOp::ReadLane, None, value, &[lane])
    }

    fn has_bit(&mut self, value: Value, bit: u32) -> Value {
        let masked = self.out.with(Op::And, value, bit.into());
        self.out.with(Op::ICmp(IntCond::Ne), masked, 0)
    }

    fn combine(&mut self, op: ReduceOp, a: Value, b: Value) -> Value {
        let ty = self.out.body.ty(a);
        let prefers_first = match (op, ty) {
            (ReduceOp::UMin, Type::I64) => IntCond::ULt,
            (ReduceOp::UMax, Type::I64) => IntCond::UGt,
            (ReduceOp::SMin, Type::I64) => IntCond::SLt,
            (ReduceOp::SMax, Type::I64) => IntCond::SGt,
            _ => return self.out.emit(op.op(), ty, &[a, b]),
        };
        let is_first = self.out.compare(prefers_first, a, b);
        self.out.select(is_first, a, b)
    }
}

/// The powers of two from `first` up to, but without, `end`.
fn runs(first: u32, end: u32) -> impl Iterator<Item = u32> {
    (first.ilog2()..end.ilog2()).map(|log| 1 << log)
}
