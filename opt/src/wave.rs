//! Appends legal IR that works across the lanes of a wave, for the passes that run after the uniformity analysis.

use smallvec::{SmallVec, smallvec};
use wavelift_ir::{Block, Body, IntCond, Op, Type, Value, WaveOp};

pub(crate) type Dwords = SmallVec<[Value; 2]>;

pub(crate) struct WaveBuilder<'a> {
    pub body: &'a mut Body,
    pub block: Block,
    pub wave_size: u32,
}

impl WaveBuilder<'_> {
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.body.compute(self.block, op, ty, args)
    }

    pub fn number(&mut self, bits: u64) -> Value {
        self.body.constant(Type::I32, bits)
    }

    /// An operation between a value and a constant of its type.
    pub fn with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let ty = self.body.ty(value);
        let constant = self.body.constant(ty, bits);
        self.emit(op, if matches!(op, Op::ICmp(_)) { Type::I1 } else { ty }, &[value, constant])
    }

    pub fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.emit(Op::ICmp(cond), Type::I1, &[a, b])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, self.body.ty(if_true), &[condition, if_true, if_false])
    }

    /// The mask of the running lanes.
    pub fn active_lanes(&mut self) -> Value {
        let all = self.body.constant(Type::I1, 1);
        self.emit(Op::Wave(WaveOp::Ballot), Type::int(self.wave_size as u8), &[all])
    }

    /// How many bits of a mask, given as its dwords, are below this lane's.
    pub fn count_below(&mut self, mask: &[Value]) -> Value {
        let (counts, zero) = (mask.iter().zip([WaveOp::MaskCountLow, WaveOp::MaskCountHigh]), self.number(0));
        counts.fold(zero, |sum, (&half, count)| self.emit(Op::Wave(count), Type::I32, &[half, sum]))
    }

    pub fn lane_id(&mut self) -> Value {
        let all = self.number(u32::MAX.into());
        self.count_below(&[all; 2][..self.wave_size as usize / 32])
    }

    /// Moves a scalar of 32 or 64 bits between lanes, a dword at a time. `old` and `rest` are the operands around it.
    pub fn moved(&mut self, op: WaveOp, old: Option<u64>, value: Value, rest: &[Value]) -> Value {
        let (ty, mut dwords) = (self.body.ty(value), self.dwords(value));
        for (dword, shift) in dwords.iter_mut().zip([0, 32]) {
            let mut args = SmallVec::<[Value; 4]>::new();
            if let WaveOp::Dpp { .. } | WaveOp::PermLane16 { .. } = op {
                args.push(match old {
                    Some(bits) => self.number(bits >> shift & u64::from(u32::MAX)),
                    None => self.body.undef(Type::I32),
                });
            }
            args.push(*dword);
            args.extend_from_slice(rest);
            *dword = self.emit(Op::Wave(op), Type::I32, &args);
        }
        let whole = if let [only] = dwords[..] { only } else { self.emit(Op::Vector, Type::I32.by(2), &dwords) };
        self.bitcast(whole, ty)
    }

    pub fn dwords(&mut self, value: Value) -> Dwords {
        if self.body.ty(value).bits() == 32 {
            return smallvec![self.bitcast(value, Type::I32)];
        }
        let halves = self.bitcast(value, Type::I32.by(2));
        let lanes = [0, 1].map(|lane| self.number(lane));
        lanes.iter().map(|&lane| self.emit(Op::Extract, Type::I32, &[halves, lane])).collect()
    }

    fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.body.ty(value) == ty { value } else { self.emit(Op::Bitcast, ty, &[value]) }
    }
}
