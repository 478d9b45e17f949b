//! Strength reduction: an address that moves by the same amount each round becomes a parameter of its loop, so that an
//! addition replaces the multiplications, shifts and extensions that computed it. A loop that tests the old value
//! of its counter is made to test the new one. Legal IR stays legal.

use cranelift_entity::SecondaryMap;

use super::ends;
use crate::alias::Extent;
use crate::edit::Aliases;
use crate::fold::Known;
use wavelift_ir::cfg::{Cfg, Loop};
use wavelift_ir::eval::{mask, sign_extend};
use wavelift_ir::{Block, Body, Exit, Flags, Op, Type, Value};

/// Each holds registers throughout its loop.
const MAX_PER_LOOP: u32 = 6;
/// The most instructions that are looked at for one address.
const MAX_STEPS: u32 = 20;
/// The most parameters of a header that are searched for a counter.
const MAX_PARAMS: usize = 256;

/// The way that an `i32` is about to become an `i64`. Its arithmetic must not wrap in that sense.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Widening {
    None,
    Unsigned,
    Signed,
}

/// What a value gains each round: a constant, perhaps times a value that the loop does not change.
#[derive(Clone, Copy)]
struct Stride {
    scale: i64,
    factor: Option<(Value, Widening)>,
    /// The work in a round that would go if nothing computed the value, in quarters of an instruction.
    saving: u32,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct StrengthReducer {
    counts: SecondaryMap<Loop, u32>,
    aliases: Aliases,
}

/// A look at the values of one loop.
struct Search<'a> {
    body: &'a mut Body,
    cfg: &'a Cfg,
    uses: &'a SecondaryMap<Value, u32>,
    known: &'a SecondaryMap<Value, Known>,
    id: Loop,
    steps_left: u32,
}

impl StrengthReducer {
    /// Takes a canonical body whose invariants are hoisted. Returns whether it changed, in which case it has dead values
    /// and its uses need counting.
    pub fn run(
        &mut self,
        body: &mut Body,
        cfg: &Cfg,
        uses: &SecondaryMap<Value, u32>,
        known: &mut SecondaryMap<Value, Known>,
    ) -> bool {
        self.counts.clear();
        let mut changed = false;
        for &block in cfg.order() {
            // An address that only some rounds need is not worth an addition in all.
            let Some(id) = cfg.loop_of(block).filter(|&id| cfg.dominates(block, ends(cfg, id).1)) else { continue };
            if block == ends(cfg, id).1 {
                changed |= Search { body, cfg, uses, known, id, steps_left: 0 }.test_next_value(block).is_some();
            }
            let mut latest = None;
            for place in 0..body.insts(block).len() {
                let Some(Extent { base, .. }) = Extent::of(body, body.insts(block)[place]) else { continue };
                let address = moving_part(body, base);
                if latest.replace(address) == Some(address)
                    || self.aliases.contains(address)
                    || self.counts[id] == MAX_PER_LOOP
                {
                    continue;
                }
                let mut search = Search { body, cfg, uses, known, id, steps_left: MAX_STEPS };
                if let Some(param) = search.reduce(address) {
                    known[param] = known[address];
                    self.aliases.replace(address, param);
                    self.counts[id] += 1;
                }
            }
        }
        changed |= !self.aliases.is_empty();
        self.aliases.apply(body);
        changed
    }
}

/// A memory instruction adds an offset of 32 bits to its base by itself, so only that offset needs to move.
fn moving_part(body: &Body, pointer: Value) -> Value {
    match body.view(pointer) {
        (Op::PtrAdd, &[_, bytes]) if let (Op::ZExt, &[offset]) = body.view(bytes) => offset,
        _ => pointer,
    }
}

impl Search<'_> {
    /// Gives the parameter that can replace an address.
    fn reduce(&mut self, address: Value) -> Option<Value> {
        let ty = self.body.ty(address);
        let stride = self.stride(address, Widening::None).filter(|stride| stride.scale != 0)?;
        // It has to save an instruction, beyond the addition that it costs.
        if stride.saving < 4 * (ty.dwords() + 1) {
            return None;
        }
        let (header, (preheader, latch)) = (self.cfg[self.id].header, ends(self.cfg, self.id));
        self.body.position = self.body[address].position;
        let first = self.first_value(address);
        let step = self.step(stride, Type::int(ty.bits() as u8));
        let param = self.body.add_param(header, ty);
        let next = self.body.compute(latch, if ty.is_int() { Op::Add } else { Op::PtrAdd }, ty, &[param, step]);
        for (source, arg) in [(preheader, first), (latch, next)] {
            for edge in self.body.blocks[source].edges.iter_mut().filter(|edge| edge.target == header) {
                edge.args.push(arg, &mut self.body.lists);
            }
        }
        Some(param)
    }

    /// Makes a test of a counter that follows its step compare the new value, so that both values can share a register.
    fn test_next_value(&mut self, latch: Block) -> Option<()> {
        let Exit::Branch(test) = self.body[latch].exit else { return None };
        let (Op::ICmp(_), &[counter, limit]) = self.body.view(test) else { return None };
        let (limit, next) = (self.body.as_const(limit)?, self.argument(counter, latch)?);
        let (Op::Add, &[previous, step]) = self.body.view(next) else { return None };
        let (ty, step) = (self.body.ty(counter), self.body.as_const(step)?);
        let cannot_wrap = limit.max(self.known[counter].max()).checked_add(step)? <= mask(ty.bits() - 1);
        let mut both = self.body.insts(latch).iter().filter(|&&value| value == next || value == test);
        (previous == counter && cannot_wrap && both.next() == Some(&next) && both.next().is_some()).then(|| {
            let limit = self.body.constant(ty, limit + step);
            self.body.set_args(test, &[next, limit]);
        })
    }

    fn is_inside(&self, value: Value) -> bool {
        self.body[value].block.expand().is_some_and(|block| self.cfg.contains(self.id, block))
    }

    fn stride(&mut self, value: Value, widening: Widening) -> Option<Stride> {
        const STILL: Stride = Stride { scale: 0, factor: None, saving: 0 };
        if !self.is_inside(value) {
            return Some(STILL);
        }
        self.steps_left = self.steps_left.checked_sub(1)?;
        let (op, dwords) = (self.body[value].op, self.body.ty(value).dwords());
        let (stride, cost) = match (op, self.body.args(value)) {
            (Op::Param, _) => return self.counter_stride(value, widening),
            (Op::ZExt | Op::SExt, &[x]) if self.body.ty(x) == Type::I32 && widening == Widening::None => {
                let is_signed =
                    op == Op::SExt || self.body[value].flags.contains(Flags::NUW) || self.known[x].is_non_negative();
                let unsigned = (op == Op::ZExt).then(|| self.stride(x, Widening::Unsigned)).flatten();
                (unsigned.or_else(|| is_signed.then(|| self.stride(x, Widening::Signed))?)?, 1)
            }
            (Op::Add | Op::PtrAdd | Op::Mul | Op::Shl, &[a, b]) => {
                let (left, right) = (self.stride(a, widening)?, self.stride(b, widening)?);
                let (moving, other) = match (left.scale, right.scale) {
                    (0, 0) => return Some(STILL),
                    (_, 0) => (self.operand(a, left), b),
                    (0, _) if op != Op::Shl => (self.operand(b, right), a),
                    _ => return None,
                };
                match op {
                    _ if !self.is_exact(value, widening) => return None,
                    Op::Mul => (self.times(moving, other, widening)?, 3 * dwords),
                    Op::Shl => {
                        let amount = self.body.as_const(other).filter(|&amount| amount < 31)?;
                        (Stride { scale: moving.scale.checked_mul(1 << amount)?, ..moving }, dwords)
                    }
                    _ => (moving, dwords),
                }
            }
            // A copy in the preheader might settle on another number.
            (Op::Freeze, _) => return None,
            (_, &[x] | &[x, _]) if op.is_pure() => {
                let last = *self.body.args(value).last()?;
                return (self.stride(x, widening)?.scale == 0
                    && (last == x || self.stride(last, widening)?.scale == 0))
                    .then_some(STILL);
            }
            _ => return None,
        };
        Some(Stride { saving: stride.saving + 4 * cost, ..stride })
    }

    /// An operand's other users may keep it, so each is credited with its share.
    fn operand(&self, value: Value, stride: Stride) -> Stride {
        Stride { saving: stride.saving / self.uses[value].max(1), ..stride }
    }

    fn counter_stride(&self, param: Value, widening: Widening) -> Option<Stride> {
        let next = self.argument(param, ends(self.cfg, self.id).1)?;
        let step = match self.body.view(next) {
            (Op::Add | Op::PtrAdd, &[a, b]) if a == param => b,
            (Op::Add, &[a, b]) if b == param => a,
            _ => return None,
        };
        let one = Stride { scale: 1, factor: None, saving: 0 };
        (!self.is_inside(step) && self.is_exact(next, widening)).then(|| self.times(one, step, widening))?
    }

    /// What a predecessor of the header passes to one of its parameters.
    fn argument(&self, param: Value, source: Block) -> Option<Value> {
        let header = self.cfg[self.id].header;
        let place = self.body.params(header).iter().take(MAX_PARAMS).position(|&other| other == param)?;
        Some(self.body.list(self.body.edge(source, header).args)[place])
    }

    fn is_exact(&self, value: Value, widening: Widening) -> bool {
        self.body[value].flags.contains(match widening {
            Widening::None => Flags::empty(),
            Widening::Unsigned => Flags::NUW,
            Widening::Signed => Flags::NSW,
        })
    }

    fn times(&self, stride: Stride, by: Value, widening: Widening) -> Option<Stride> {
        let Some(bits) = self.body.as_const(by) else {
            return stride.factor.is_none().then_some(Stride { factor: Some((by, widening)), ..stride });
        };
        let by = if widening == Widening::Unsigned { bits as i64 } else { sign_extend(bits, self.body.ty(by).bits()) };
        Some(Stride { scale: stride.scale.checked_mul(by).filter(|&scale| scale != 0)?, ..stride })
    }

    /// Computes in the preheader what a value that has a stride is in the first round.
    fn first_value(&mut self, value: Value) -> Value {
        let preheader = ends(self.cfg, self.id).0;
        let (op, ty) = (self.body[value].op, self.body.ty(value));
        let (a, b) = match *self.body.args(value) {
            _ if !self.is_inside(value) => return value,
            [a] => (self.first_value(a), None),
            [a, b] => (self.first_value(a), Some(self.first_value(b))),
            _ => return self.argument(value, preheader).expect("it is a counter"),
        };
        match (op, self.body.as_const(a), b.map(|b| (b, self.body.as_const(b)))) {
            (Op::Add | Op::PtrAdd, _, Some((_, Some(0)))) => a,
            (Op::Add, Some(0), Some((b, _))) => b,
            (Op::ZExt | Op::SExt | Op::Shl | Op::Mul, Some(0), _) | (Op::Mul, _, Some((_, Some(0)))) => {
                self.body.constant(ty, 0)
            }
            (.., Some((b, _))) => self.body.compute(preheader, op, ty, &[a, b]),
            (.., None) => self.body.compute(preheader, op, ty, &[a]),
        }
    }

    /// Computes a stride in the preheader.
    fn step(&mut self, Stride { scale, factor, .. }: Stride, ty: Type) -> Value {
        let Some((factor, widening)) = factor else { return self.body.constant(ty, scale as u64) };
        let (preheader, factor) = (ends(self.cfg, self.id).0, self.first_value(factor));
        let factor = match widening {
            Widening::None => factor,
            Widening::Unsigned => self.body.compute(preheader, Op::ZExt, ty, &[factor]),
            Widening::Signed => self.body.compute(preheader, Op::SExt, ty, &[factor]),
        };
        let (op, by) = match scale as u64 {
            1 => return factor,
            scale if scale.is_power_of_two() && scale.ilog2() < ty.bits() => (Op::Shl, scale.ilog2().into()),
            scale => (Op::Mul, scale),
        };
        let by = self.body.constant(ty, by);
        self.body.compute(preheader, op, ty, &[factor, by])
    }
}
