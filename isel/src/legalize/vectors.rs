//! Operations that make, read or reduce vectors.

use wavelift_ir::{Dot, Error, Flags, Inst, IntCond, Op, Type, Value};

use super::{Lanes, Walk, is_legal_everywhere, register_type};

impl Walk<'_> {
    pub(super) fn lane_by_lane(&mut self, value: Value) -> Result<(), Error> {
        let (inst, mut lanes) = (&self.source[value], self.paired_lanes(value));
        let originals = self.source.args(value);
        let is_legal = lanes.is_empty()
            && is_legal_everywhere(self.source, inst)
            && originals.iter().all(|&original| self.tables.ends[original] > 0);
        for lane in lanes.len()..inst.ty.lanes.into() {
            lanes.push(if is_legal {
                let mut args = [value; 3];
                for (arg, &original) in args.iter_mut().zip(originals) {
                    *arg = self.tables.lanes[self.tables.ends[original] as usize - usize::from(inst.ty.lanes) + lane];
                }
                self.e.simplify(inst.op, inst.ty.lane(), inst.flags, &args[..originals.len()])
            } else {
                self.lane(value, lane)?
            });
        }
        self.define(value, &lanes);
        Ok(())
    }

    /// `Bitcast`, `Vector`, `Extract` and `Insert`.
    pub(super) fn rearrange(&mut self, value: Value) {
        let ty = self.source.ty(value);
        let lanes = match self.source.view(value) {
            (Op::Bitcast, &[x]) if self.source.ty(x).lanes == ty.lanes => {
                let mut lanes = Lanes::from_slice(self.lanes(x));
                for lane in &mut lanes {
                    let integer = self.integer_of(*lane);
                    *lane = self.lane_of(ty, integer);
                }
                lanes
            }
            (Op::Bitcast, &[x]) => {
                let string = self.bit_string_of(x);
                self.cut_lanes(&string, 0, ty)
            }
            (Op::Extract, &[vector, index]) => {
                let lane = self.pick(vector, index);
                return self.define(value, &[lane]);
            }
            (Op::Insert, &[vector, new, index]) => {
                let (new, index) = (self.scalar(new), self.scalar(index));
                let mut lanes = Lanes::from_slice(self.lanes(vector));
                let fixed = self.e.body().as_const(index);
                for (lane, number) in lanes.iter_mut().zip(0u64..) {
                    if fixed == Some(number) {
                        *lane = new;
                    } else if fixed.is_none() {
                        let is_chosen = self.e.icmp(IntCond::Eq, index, number);
                        *lane = self.e.select(register_type(ty), is_chosen, new, *lane);
                    }
                }
                lanes
            }
            (_, args) => args.iter().map(|&arg| self.scalar(arg)).collect(),
        };
        self.define(value, &lanes);
    }

    /// Takes source values.
    fn pick(&mut self, vector: Value, index: Value) -> Value {
        let index = self.scalar(index);
        let (number, lanes) = (self.e.body().as_const(index), self.lanes(vector));
        if let Some(number) = number {
            return *lanes.get(number as usize).unwrap_or(&lanes[0]);
        }
        let lanes = Lanes::from_slice(lanes);
        lanes.iter().zip(0u32..).skip(1).fold(lanes[0], |earlier, (&lane, number)| {
            let is_chosen = self.e.icmp(IntCond::Eq, index, number);
            self.e.select(self.e.ty(lane), is_chosen, lane, earlier)
        })
    }

    pub(super) fn dot(&mut self, dot: Dot, ty: Type, args: &[Value]) -> Value {
        let from = self.source.ty(args[0]).lane();
        let (left, right) = (Lanes::from_slice(self.lanes(args[0])), Lanes::from_slice(self.lanes(args[1])));
        let accumulator = self.scalar(args[2]);
        if ty.is_float() {
            let mut sum = self.float_to_float(accumulator, ty, Type::F32);
            for (&a, &b) in left.iter().zip(&right) {
                let [a, b] = [a, b].map(|lane| self.float_to_float(lane, from, Type::F32));
                sum = self.e.ternary(Op::Fma, a, b, sum);
            }
            if dot.clamp {
                sum = self.e.binary(Op::FMax, sum, 0.0);
                sum = self.e.binary(Op::FMin, sum, 1.0);
            }
            return self.float_to_float(sum, Type::F32, ty);
        }
        // Only the whole sum saturates.
        let bits = if dot.clamp { 64 } else { 32 };
        let extension = |signed| if signed { Op::SExt } else { Op::ZExt };
        let is_signed = dot.signed != [false; 2];
        let mut sum = self.resize(extension(is_signed), accumulator, 32, bits);
        for (&a, &b) in left.iter().zip(&right) {
            let a = self.resize(extension(dot.signed[0]), a, from.bits(), bits);
            let b = self.resize(extension(dot.signed[1]), b, from.bits(), bits);
            let product = self.e.binary(Op::Mul, a, b);
            sum = self.e.binary(Op::Add, product, sum);
        }
        if dot.clamp {
            let (least, most) = if is_signed { (i32::MIN as u64, i32::MAX as u64) } else { (0, u32::MAX.into()) };
            sum = self.integer(Op::SMax, sum, least);
            sum = self.integer(Op::SMin, sum, most);
        }
        self.resize(Op::Trunc, sum, bits, 32)
    }

    /// `Intrinsic`, `Matrix`, `Asm` and `Result`, whose operands and results keep their types.
    pub(super) fn pass_through(&mut self, value: Value) -> Result<(), Error> {
        let Inst { op, ty, .. } = self.source[value];
        let mut args = Lanes::new();
        for &arg in self.source.args(value) {
            let ty = self.source.ty(arg);
            let legal = match self.registers_for(ty)? {
                Some(_) => self.pack(arg),
                None => self.scalar(arg),
            };
            args.push(match self.source.as_const(arg) {
                _ if matches!(op, Op::Asm(_) | Op::Result(_)) => legal,
                Some(bits) => self.e.constant(ty, bits),
                None if ty.bits() < self.e.ty(legal).bits() => {
                    let narrow = self.e.convert(Op::Trunc, Type::int(ty.bits() as u8), legal);
                    self.e.bitcast(ty, narrow)
                }
                None => self.e.bitcast(ty, legal),
            });
        }
        let result = self.e.emit(op, ty, Flags::empty(), &args);
        let lanes = match self.registers_for(ty)? {
            Some(registers) => {
                let dwords = self.e.bitcast(registers, result);
                self.unpack(ty, dwords)
            }
            None if ty == register_type(ty) => Lanes::from_slice(&[result]),
            None => {
                let integer = self.e.bitcast(Type::int(ty.bits() as u8), result);
                Lanes::from_slice(&[self.e.convert(Op::ZExt, register_type(ty), integer)])
            }
        };
        self.define(value, &lanes);
        Ok(())
    }

    /// The dwords that hold a vector whole; `None` for a scalar.
    fn registers_for(&self, ty: Type) -> Result<Option<Type>, Error> {
        if ty.is_vector() && (!ty.bits().is_multiple_of(32) || ty.dwords() > Type::MAX_LANES.into()) {
            return Err(self.unsupported(format!("a vector of {} bits does not fill 1 to 16 registers", ty.bits())));
        }
        Ok(ty.is_vector().then(|| Type::I32.by(ty.dwords() as u8)))
    }
}
