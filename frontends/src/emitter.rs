//! Appends instructions to the function being read. It checks nothing: the verifier sees every module afterwards.

use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;
use wavelift_ir::{Args, Block, Body, Exit, Flags, Inst, IntCond, Op, Scalar, Type, Value, WaveOp};

pub type Values = SmallVec<[Value; 4]>;

#[derive(Default)]
pub struct Emitter {
    pub body: Body,
    /// Where instructions go. With none, they are created but not placed.
    pub block: PackedOption<Block>,
    /// How many parts have been put in lists.
    #[cfg(feature = "llvm")]
    pub listed_parts: usize,
    /// A direct-mapped cache of constants. A hit is checked against `body`, which may have been replaced since.
    recent: [PackedOption<Value>; 32],
}

impl Emitter {
    #[inline(never)]
    pub fn flagged(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        self.append(op, ty, flags, args)
    }

    /// [`Emitter::flagged`] itself, for the few callers that most instructions go through.
    #[inline(always)]
    pub fn append(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let Body { insts, blocks, lists, position, .. } = &mut self.body;
        let args = Args::new(args, lists);
        let value = insts.push(Inst { op, ty, flags, args, block: self.block, position: *position });
        if let Some(block) = self.block.expand() {
            blocks[block].insts.push(value, lists);
        }
        value
    }

    pub fn typed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.flagged(op, ty, Flags::empty(), args)
    }

    /// An operation whose result has the type of its first argument.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.typed(op, self.body.ty(args[0]), args)
    }

    /// An operation between a value and a constant of its type.
    pub fn op_imm(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.body.ty(value), bits);
        self.op(op, &[value, constant])
    }

    pub fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.typed(Op::ICmp(cond), Type::I1.by(self.body.ty(a).lanes), &[a, b])
    }

    pub fn compare_imm(&mut self, cond: IntCond, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.body.ty(value), bits);
        self.compare(cond, value, constant)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.typed(Op::Select, self.body.ty(if_true), &[condition, if_true, if_false])
    }

    /// A scalar constant. Sharing them saves every later pass some work.
    pub fn scalar(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & u64::MAX.unbounded_shr(64u32.saturating_sub(ty.lane_bits()));
        let recent = &mut self.recent
            [((bits ^ u64::from(ty.lane_bits()) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59) as usize];
        if let Some(value) = recent.expand()
            && let Some(inst) = self.body.insts.get(value)
            && matches!(inst.op, Op::Const(same) if same == bits)
            && inst.ty == ty
        {
            return value;
        }
        let value = self.body.create(Op::Const(bits), ty, Flags::empty(), &[]);
        *recent = value.into();
        value
    }

    /// The same bits in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = self.scalar(ty.lane(), bits);
        self.splat(lane, ty.lanes)
    }

    pub fn splat(&mut self, lane: Value, lanes: u8) -> Value {
        self.vector(&[lane; Type::MAX_LANES as usize][..lanes.into()])
    }

    /// A vector of 2 to 16 lanes, or the only lane.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        match *lanes {
            [only] => only,
            _ => self.typed(Op::Vector, self.body.ty(lanes[0]).by(lanes.len() as u8), lanes),
        }
    }

    /// A lane of a vector, or a scalar itself.
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        match self.body[vector] {
            Inst { ty: Type { lanes: 1, .. }, .. } => vector,
            Inst { op: Op::Vector, .. } => self.body.args(vector)[lane as usize],
            Inst { op: Op::Undef, ty, .. } => self.body.undef(ty.lane()),
            Inst { ty, .. } => {
                let index = self.scalar(Type::I32, lane.into());
                self.typed(Op::Extract, ty.lane(), &[vector, index])
            }
        }
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.body.ty(value) == ty { value } else { self.typed(Op::Bitcast, ty, &[value]) }
    }

    /// An integer, truncated or extended to a width.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let from = self.body.ty(value);
        // A width that no integer has comes only from a mistyped call, which the verifier will refuse.
        let to = Type::int(bits.clamp(1, 64) as u8).by(from.lanes);
        if from == to {
            return value;
        }
        if let Some(constant) = self.int_constant(value, signed) {
            return self.scalar(to, constant);
        }
        let extension = if signed { Op::SExt } else { Op::ZExt };
        self.typed(if bits < from.lane_bits() { Op::Trunc } else { extension }, to, &[value])
    }

    /// A float as one of a narrower type, in any rounding but `NearestAway`. Rounding to nearest is off by at most
    /// one ULP, which an integer addition corrects. That may give a denormal even in a kernel that flushes them.
    #[cfg(any(feature = "llvm", feature = "spirv"))]
    pub fn narrow_float(&mut self, value: Value, to: Type, rounding: wavelift_ir::Rounding) -> Value {
        use wavelift_ir::{FloatCond, Rounding};
        let nearest = self.typed(Op::FConvert, to, &[value]);
        if rounding == Rounding::NearestEven {
            return nearest;
        }
        let back = self.typed(Op::FConvert, self.body.ty(value), &[nearest]);
        let ints = Type::int(to.lane_bits() as u8).by(to.lanes);
        let (bits, inward) = (self.bitcast(nearest, ints), self.constant(ints, u64::MAX));
        let (greater, lesser, step) = if rounding == Rounding::TowardZero {
            (self.op(Op::FAbs, &[back]), self.op(Op::FAbs, &[value]), inward)
        } else {
            let (is_negative, outward) = (self.compare_imm(IntCond::SLt, bits, 0), self.constant(ints, 1));
            match rounding {
                Rounding::Floor => (back, value, self.select(is_negative, outward, inward)),
                _ => (value, back, self.select(is_negative, inward, outward)),
            }
        };
        let is_off = self.typed(Op::FCmp(FloatCond::GREATER), Type::I1.by(to.lanes), &[greater, lesser]);
        let neighbour = self.op(Op::Add, &[bits, step]);
        let rounded = self.select(is_off, neighbour, bits);
        self.bitcast(rounded, to)
    }

    /// An integer constant, extended to 64 bits.
    pub fn int_constant(&self, value: Value, signed: bool) -> Option<u64> {
        let (Scalar::Int(width), bits) = (self.body.ty(value).scalar, self.body.as_const(value)?) else { return None };
        let unused = 64 - width;
        Some(if signed { ((bits << unused) as i64 >> unused) as u64 } else { bits })
    }

    /// A pointer some bytes further on.
    pub fn offset(&mut self, pointer: Value, bytes: u64, flags: Flags) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let ty = self.body.ty(pointer);
        let bytes = self.scalar(Type::int(ty.lane_bits() as u8), bytes);
        self.flagged(Op::PtrAdd, ty, flags, &[pointer, bytes])
    }

    /// The number of the work-item in its wave.
    pub fn lane_id(&mut self) -> Value {
        let all = self.constant(Type::I32, u64::MAX);
        self.count_below([all; 2])
    }

    /// How many bits of a mask of lanes, given as two `i32`s, are below this lane's.
    pub fn count_below(&mut self, [low, high]: [Value; 2]) -> Value {
        let zero = self.constant(Type::I32, 0);
        let count = self.op(Op::Wave(WaveOp::MaskCountLow), &[low, zero]);
        self.op(Op::Wave(WaveOp::MaskCountHigh), &[high, count])
    }

    /// The `<4 x i32>` through which buffer operations reach memory.
    pub fn buffer_resource(&mut self, [base, stride, records, flags]: [Value; 4]) -> Value {
        let address = self.bitcast(base, Type::I64);
        let (low, high) = (self.resize(address, 32, false), self.op_imm(Op::LShr, address, 32));
        let (high, stride) = (self.resize(high, 32, false), self.resize(stride, 32, false));
        let (high, stride) = (self.op_imm(Op::And, high, 0xffff), self.op_imm(Op::Shl, stride, 16));
        let second = self.flagged(Op::Or, Type::I32, Flags::DISJOINT, &[high, stride]);
        let records = self.resize(records, 32, false);
        self.typed(Op::Vector, Type::I32.by(4), &[low, second, records, flags])
    }

    /// Ends the current block.
    pub fn end(&mut self, exit: Exit, edges: &[(Block, &[Value])]) {
        if let Some(block) = self.block.take() {
            self.body.end(block, exit, edges);
        }
    }

    /// Starts a loop that runs at least once. The parameters of the block returned are the loop-carried values.
    pub fn start_loop(&mut self, initial: &[Value]) -> Block {
        let head = self.body.add_block();
        for &value in initial {
            self.body.add_param(head, self.body.ty(value));
        }
        self.end(Exit::Jump, &[(head, initial)]);
        self.block = head.into();
        head
    }

    /// Branches back with the `next` values if a condition holds, or else continues in a new block.
    pub fn end_loop(&mut self, head: Block, again: Value, next: &[Value]) {
        let after = self.body.add_block();
        self.end(Exit::Branch(again), &[(head, next), (after, &[])]);
        self.block = after.into();
    }
}
