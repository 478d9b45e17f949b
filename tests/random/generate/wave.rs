//! Operations between lanes, in the forms that the target has and that read no inactive lane.

use wavelift_ir::{Op, ReduceOp, Span, Type, Value, WaveOp};

use super::Generator;

impl Generator<'_> {
    pub(super) fn wave_operation(&mut self) {
        if self.rng.u8(..3) == 0 {
            return self.reduction();
        }
        let (target, mut ty, is_uniform) = (self.plan.target, self.any_type(), self.rng.u8(..4) == 0);
        let value = self.pick(ty, is_uniform);
        let any = self.rng.u16(..0x100);
        let control = self
            .choose(&[any, 0x101, 0x10f, 0x111, 0x114, 0x123, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x153, 0x165]);
        let (kind, args) = match self.rng.u8(..11) {
            0 => {
                ty = self.choose(&[Type::I64, Type::int(target.wave_size() as u8)]);
                (WaveOp::Ballot, vec![self.pick(Type::I1, is_uniform)])
            }
            1 => {
                ty = Type::I32;
                let args = vec![self.operand(ty, false), self.operand(ty, false)];
                (self.choose(&[WaveOp::MaskCountLow, WaveOp::MaskCountHigh]), args)
            }
            2 => (WaveOp::Swizzle(if self.rng.bool() { self.rng.u16(..0x8000) } else { 0x8000 | any }), vec![value]),
            // From gfx10, these stay within each half of a wave64.
            3 if target.has_lane_permute() && (target.wave_size() == 32 || !target.has_wave32()) => {
                let address = self.small(4 * target.wave_size() - 4, false);
                (self.choose(&[WaveOp::Permute, WaveOp::BackPermute]), vec![address, value])
            }
            4 | 5 if target.has_dpp_control(control) => {
                let [row_mask, bank_mask] = [(); 2].map(|()| if self.rng.bool() { 15 } else { self.rng.u8(..16) });
                let kind = WaveOp::Dpp { control, row_mask, bank_mask, bound_ctrl: self.rng.bool() };
                (kind, vec![self.operand(ty, false), value])
            }
            6 if target.has_permlane16() => {
                let kind =
                    WaveOp::PermLane16 { cross: self.rng.bool(), fetch_inactive: false, bound_ctrl: self.rng.bool() };
                (kind, vec![self.operand(ty, false), value, self.constant(Type::I32), self.constant(Type::I32)])
            }
            7 if self.divergence == 0 && self.plan.group.is_multiple_of(32) => {
                (WaveOp::ReadLane, vec![value, self.small(31, true)])
            }
            8 | 9 => (WaveOp::Shuffle, vec![self.shuffle_address(), value]),
            _ => (WaveOp::ReadFirstLane, vec![value]),
        };
        let result = self.b.emit(Op::Wave(kind), ty, &args);
        self.add(result, false);
    }

    /// Often one that follows from the lane's number, as those that need no permute do.
    fn shuffle_address(&mut self) -> Value {
        if self.rng.u8(..3) == 0 {
            return self.small(0x1fc, false);
        }
        let (all, zero) = (self.b.value(Type::I32, u32::MAX), self.b.value(Type::I32, 0));
        let low = self.b.emit(Op::Wave(WaveOp::MaskCountLow), Type::I32, &[all, zero]);
        let lane = self.b.emit(Op::Wave(WaveOp::MaskCountHigh), Type::I32, &[all, low]);
        let (op, changed) = (self.choose(&[Op::Xor, Op::Xor, Op::Add, Op::Or]), self.choose(&[3u32, 7, 15, 31, 63]));
        let moved = self.b.binary(op, lane, self.rng.u32(..64));
        let (moved, kept) = (self.b.binary(Op::And, moved, changed), self.b.binary(Op::And, lane, !changed));
        let source = self.b.binary(Op::Or, moved, kept);
        self.b.binary(Op::Shl, source, 2)
    }

    fn reduction(&mut self) {
        let ty = Some(self.any_type()).filter(|ty| ty.lane() != Type::BF16).unwrap_or(Type::F32);
        let ops: Vec<_> = ReduceOp::ALL.into_iter().filter(|op| op.is_float() == ty.is_float()).collect();
        let (op, is_uniform) = (self.choose(&ops), self.rng.u8(..6) == 0);
        let value = match op {
            // Values whose sums and products are exact in any order.
            ReduceOp::FAdd | ReduceOp::FMul => {
                let bits = self.pick(Type::I32.by(ty.lanes), is_uniform);
                let (kept, least) = if op == ReduceOp::FAdd { (31, 16) } else { (2, 1) };
                let small = self.b.binary(Op::And, bits, kept);
                let centred = self.b.binary(Op::Sub, small, least);
                self.b.convert(centred, ty, true)
            }
            _ => self.pick(ty, is_uniform),
        };
        let cluster = Span::Cluster(1 << self.rng.u8(..7));
        let span = self.choose(&[Span::Wave, cluster, Span::Inclusive, Span::Exclusive]);
        let result = self.b.reduce(op, span, value);
        self.add(result, false);
    }
}
