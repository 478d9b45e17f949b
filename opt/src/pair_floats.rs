//! Joins like `f32` operations in pairs, for targets with packed arithmetic: a small superword vectoriser.
//!
//! Code that works element by element has the operations on neighbouring elements one after another, so each is tried
//! with the last of its kind. Two are joined if their operands can be in pairs of registers without a move. Legal IR
//! stays legal.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Body, Flags, Inst, Op, Type, Value};

const PAIR: Type = Type::F32.by(2);

#[derive(Clone, Copy, Default)]
struct Lane {
    /// The two values that are meant to share a pair of registers, if this is one of them.
    pair: Option<[Value; 2]>,
    /// The instruction that this one is joined with.
    partner: PackedOption<Value>,
    /// The latest vector that has this value in both lanes. It is shared, since only many users pay for a conversion.
    splat: PackedOption<Value>,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct FloatPairer {
    lanes: SecondaryMap<Value, Lane>,
    /// The joined instructions of a block, in the order of the later of each two.
    joined: Vec<[Value; 2]>,
    insts: Vec<Value>,
}

impl FloatPairer {
    /// Takes a canonical body. Returns whether it changed, in which case its uses need counting.
    pub fn run(&mut self, body: &mut Body, cfg: &Cfg, uses: &SecondaryMap<Value, u32>) -> bool {
        self.lanes.clear();
        let mut changed = false;
        for &block in cfg.order() {
            self.find(body, block);
            if !self.joined.is_empty() {
                self.keep_contractions(body, block, uses);
                self.rebuild(body, block);
                changed = true;
            }
        }
        changed
    }

    fn find(&mut self, body: &Body, block: Block) {
        self.joined.clear();
        // The latest of each kind, for as long as it can sink: until a use, or an effect that might change the mode.
        let mut waiting = SmallVec::<[Value; 5]>::new();
        for &value in body.insts(block) {
            let (op, args) = body.view(value);
            if !waiting.is_empty() {
                waiting.retain(|earlier| !op.has_effect() && !args.contains(earlier));
            }
            if body.ty(value) != Type::F32 || !matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMulAdd) {
                continue;
            }
            let earlier = waiting.iter().position(|&it| body[it].op == op).map(|place| waiting.remove(place));
            if !earlier.is_some_and(|earlier| self.join(body, [earlier, value])) {
                waiting.push(value);
            }
        }
    }

    fn join(&mut self, body: &Body, both @ [low, high]: [Value; 2]) -> bool {
        let operands = || body.args(low).iter().zip(body.args(high)).map(|(&a, &b)| [a, b].map(|it| source(body, it)));
        let is_splat = |[a, b]: [Value; 2]| a == b || body.as_const(a).is_some() && body.as_const(b).is_some();
        let mut new = SmallVec::<[[Value; 2]; 3]>::new();
        for pair in operands().filter(|&pair| !is_splat(pair)) {
            let is_free = |value| self.lanes[value].pair.is_none() && is_placed_freely(body, value);
            if pair.into_iter().all(is_free) && !new.iter().flatten().any(|taken| pair.contains(taken)) {
                new.push(pair);
            } else if !(are_neighbours(body, pair) || self.lanes[pair[0]].pair == Some(pair) || new.contains(&pair)) {
                return false;
            }
        }
        // Without a row of values among the operands, nothing suggests that the results belong together.
        if operands().all(is_splat) {
            return false;
        }
        for pair in new.into_iter().chain([both]) {
            pair.into_iter().for_each(|value| self.lanes[value].pair = Some(pair));
        }
        (self.lanes[low].partner, self.lanes[high].partner) = (high.into(), low.into());
        self.joined.push(both);
        true
    }

    /// A product and the sum that it would be fused into are joined both or neither.
    fn keep_contractions(&mut self, body: &Body, block: Block, uses: &SecondaryMap<Value, u32>) {
        let may_contract = |value: Value| body[value].flags.contains(Flags::CONTRACT);
        for &sum in body.insts(block).iter().filter(|&&it| matches!(body[it].op, Op::FAdd | Op::FSub)) {
            let is_fused = |&&it: &&Value| matches!(body[it].op, Op::FMul) && uses[it] == 1 && may_contract(it);
            let Some(&product) = body.args(sum).iter().find(is_fused).filter(|_| may_contract(sum)) else { continue };
            if let (Some(other), None) | (None, Some(other)) =
                (self.lanes[sum].partner.expand(), self.lanes[product].partner.expand())
            {
                [sum, product, other].into_iter().for_each(|value| self.lanes[value].partner = None.into());
            }
        }
        self.joined.retain(|&[low, _]| self.lanes[low].partner.is_some());
    }

    /// Each pair is computed where the later of the two stood.
    fn rebuild(&mut self, body: &mut Body, block: Block) {
        let (mut joined, numbers) = (self.joined.iter().peekable(), [0, 1].map(|it| body.constant(Type::I32, it)));
        self.insts.clear();
        for place in 0..body.insts(block).len() {
            let value = body.insts(block)[place];
            let Some(&[low, high]) = joined.next_if(|pair| pair[1] == value) else {
                self.insts.extend(self.lanes[value].partner.is_none().then_some(value));
                continue;
            };
            let Inst { op, flags, position, .. } = body[low];
            body.position = position;
            let mut args = SmallVec::<[Value; 3]>::new();
            for index in 0..body.args(low).len() {
                let lanes = [low, high].map(|lane| body.args(lane)[index]);
                let is_splat = lanes[0] == lanes[1];
                let shared =
                    self.lanes[lanes[0]].splat.expand().filter(|&it| is_splat && body[it].block == block.into());
                args.push(shared.or_else(|| whole_pair(body, lanes)).unwrap_or_else(|| {
                    let vector = body.create(Op::Vector, PAIR, Flags::empty(), &lanes);
                    body[vector].block = block.into();
                    if is_splat {
                        self.lanes[lanes[0]].splat = vector.into();
                    }
                    self.insts.push(vector);
                    vector
                }));
            }
            let packed =
                body.create(if op == Op::FMulAdd { Op::Fma } else { op }, PAIR, flags & body[high].flags, &args);
            for (lane, number) in [low, high].into_iter().zip(numbers) {
                (body[lane].op, body[lane].flags) = (Op::Extract, Flags::empty());
                body.set_args(lane, &[packed, number]);
            }
            self.insts.extend([packed, low, high]);
        }
        self.insts.iter().for_each(|&value| body[value].block = block.into());
        body.set_insts(block, &self.insts);
    }
}

/// The value whose register an operand is in.
fn source(body: &Body, value: Value) -> Value {
    if let (Op::Bitcast, &[bits]) = body.view(value) { bits } else { value }
}

/// Whether a value can have any VGPR. A negation, for one, has none: its user gets it for free.
fn is_placed_freely(body: &Body, value: Value) -> bool {
    !matches!(body[value].op, Op::Const(_) | Op::Kernarg(_) | Op::Extract | Op::FNeg | Op::FAbs | Op::Pin)
}

/// Whether two values are an even lane of a vector and the next.
fn are_neighbours(body: &Body, [low, high]: [Value; 2]) -> bool {
    match (body.view(low), body.view(high)) {
        ((Op::Extract, &[vector, first]), (Op::Extract, &[other, second])) if vector == other => {
            body.as_const(first).zip(body.as_const(second)).is_some_and(|(a, b)| a % 2 == 0 && b == a + 1)
        }
        _ => false,
    }
}

/// The `<2 x f32>` that two values are the lanes of.
fn whole_pair(body: &Body, lanes: [Value; 2]) -> Option<Value> {
    are_neighbours(body, lanes).then(|| body.args(lanes[0])[0]).filter(|&vector| body.ty(vector) == PAIR)
}
