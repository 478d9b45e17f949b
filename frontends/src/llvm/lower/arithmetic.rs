//! Arithmetic, comparisons, conversions and `select`.

use smallvec::SmallVec;
use wavelift_ir::{Flags, Op, Scalar, Type, Value};

use super::Lowering;
use super::parts::{Operand, Parts};
use crate::emitter::{Emitter, Values};
use crate::llvm::Result;
use crate::llvm::records::Use;
use crate::llvm::types::{BUFFER_RESOURCE, Ty};

impl Emitter {
    /// Any operation on values of the IR's types. One that computes with `bfloat` does so in `f32`.
    #[inline(always)]
    pub fn compute(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        if ty.scalar == Scalar::Bf16 || self.body.ty(args[0]).scalar == Scalar::Bf16 {
            return self.compute_bfloat(op, ty, flags, args);
        }
        self.append(op, ty, flags, args)
    }

    #[inline(never)]
    fn compute_bfloat(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let (bits, single) = (Type::I16.by(ty.lanes), Type::F32.by(ty.lanes));
        match op {
            Op::FConvert | Op::Select | Op::Bitcast => self.flagged(op, ty, flags, args),
            // These touch only the sign, even of a NaN or a denormal.
            Op::FNeg | Op::FAbs | Op::CopySign => {
                let value = self.bitcast(args[0], bits);
                let mut result = match op {
                    Op::FNeg => self.op_imm(Op::Xor, value, 0x8000),
                    _ => self.op_imm(Op::And, value, 0x7fff),
                };
                if let [_, sign] = *args {
                    let sign = self.bitcast(sign, bits);
                    let sign = self.op_imm(Op::And, sign, 0x8000);
                    result = self.op(Op::Or, &[result, sign]);
                }
                self.bitcast(result, ty)
            }
            _ => {
                let mut widen = |&arg: &Value| match self.body.ty(arg).scalar {
                    Scalar::Bf16 => self.typed(Op::FConvert, single, &[arg]),
                    _ => arg,
                };
                let args: Values = args.iter().map(&mut widen).collect();
                if ty.scalar != Scalar::Bf16 {
                    return self.flagged(op, ty, flags, &args);
                }
                let result = self.flagged(op, single, flags, &args);
                self.typed(Op::FConvert, ty, &[result])
            }
        }
    }
}

impl Lowering<'_> {
    pub fn same_types(&self, operands: &[Operand]) -> Result<()> {
        if operands.iter().all(|operand| self.types.is_like(operand.ty, operands[0].ty)) {
            return Ok(());
        }
        self.invalid("these operands must have the same type")
    }

    /// [`Lowering::lanewise`], on operands that have yet to be looked up.
    #[inline(always)]
    pub fn lanewise_uses(&mut self, op: Op, flags: Flags, ty: Ty, uses: &[Use]) -> Result<Parts> {
        let mut values = [Value::from_u32(0); 3];
        let (Ty::Single(single), Some(values)) = (ty, values.get_mut(..uses.len())) else {
            return self.partwise_uses(op, flags, ty, uses);
        };
        for (value, used) in values.iter_mut().zip(uses) {
            let Some(simple) = self.simple_operand(used) else { return self.partwise_uses(op, flags, ty, uses) };
            *value = simple;
        }
        Ok(Parts::One(self.out.compute(op, single, flags, values)))
    }

    #[inline(never)]
    fn partwise_uses(&mut self, op: Op, flags: Flags, ty: Ty, uses: &[Use]) -> Result<Parts> {
        let mut args = SmallVec::<[Operand; 4]>::new();
        for used in uses {
            args.push(self.operand(used)?);
        }
        self.lanewise(op, flags, ty, &args)
    }

    /// An operation that works lane by lane, on scalars and vectors of any size.
    #[inline(never)]
    pub fn lanewise(&mut self, op: Op, flags: Flags, ty: Ty, args: &[Operand]) -> Result<Parts> {
        let mut values = [Value::from_u32(0); 3];
        let (Ty::Single(single), Some(values)) = (ty, values.get_mut(..args.len())) else {
            return self.partwise(op, flags, ty, args);
        };
        for (value, arg) in values.iter_mut().zip(args) {
            let (Ty::Single(_), Parts::One(part)) = (arg.ty, arg.parts) else {
                return self.partwise(op, flags, ty, args);
            };
            *value = part;
        }
        Ok(Parts::One(self.out.compute(op, single, flags, values)))
    }

    #[inline(never)]
    fn partwise(&mut self, op: Op, flags: Flags, ty: Ty, args: &[Operand]) -> Result<Parts> {
        if matches!(ty, Ty::WideLanes(..)) || matches!(args[0].ty, Ty::WideLanes(..)) {
            return self.each_lane(ty, args, |this, ty, args| this.partwise(op, flags, ty, args));
        } else if matches!(ty, Ty::Wide(_)) || matches!(args[0].ty, Ty::Wide(_)) {
            return self.wide(op, ty, args);
        }
        self.chunkwise(ty, args, |out, ty, args| out.compute(op, ty, flags, args))
    }

    /// Makes a vector from others, one lane at a time.
    pub fn each_lane(
        &mut self,
        ty: Ty,
        args: &[Operand],
        make: impl Fn(&mut Self, Ty, &[Operand]) -> Result<Parts>,
    ) -> Result<Parts> {
        let Some((lane_ty, count)) = ty.elements() else { return self.invalid("this cannot give an aggregate") };
        if args.iter().any(|arg| arg.ty.elements().is_none_or(|(_, lanes)| lanes != count)) {
            return self.invalid("these vectors must have as many lanes");
        }
        let mut lanes = Vec::new();
        for lane in 0..count {
            let args: Vec<Operand> = args.iter().map(|&arg| self.out.element(arg, lane)).collect();
            lanes.push(make(self, lane_ty, &args)?);
            self.check_size()?;
        }
        Ok(self.out.join_elements(lane_ty, &lanes))
    }

    /// Emits the same code for each part of some vectors. A scalar operand goes to every part.
    pub fn chunkwise(
        &mut self,
        ty: Ty,
        args: &[Operand],
        mut emit: impl FnMut(&mut Emitter, Type, &[Value]) -> Value,
    ) -> Result<Parts> {
        let count = |ty: Ty| ty.lanes().map(|(_, count)| count);
        if count(ty).is_none() || args.iter().any(|arg| count(arg.ty) != count(ty) && count(arg.ty) != Some(1)) {
            return self.unsupported("this operation is not supported on these types");
        }
        let mut chunk = 0;
        self.each_leaf(ty, |out, leaf| {
            let args: Values = args.iter().map(|arg| out.part(arg.parts, chunk)).collect();
            chunk += 1;
            emit(out, leaf.ty, &args)
        })
    }

    pub fn freeze(&mut self, operand: Operand) -> Parts {
        let mut values = self.out.values(operand.parts);
        for value in &mut values {
            *value = self.out.op(Op::Freeze, &[*value]);
        }
        self.out.join(&values)
    }

    pub fn comparison(&mut self, op: Op, flags: Flags, a: Operand, b: Operand) -> Result<Operand> {
        let ty = a.ty.booleans();
        Ok(Operand { ty, parts: self.lanewise(op, flags, ty, &[a, b])? })
    }

    pub fn select(&mut self, flags: Flags, condition: Operand, a: Operand, b: Operand) -> Result<Parts> {
        self.same_types(&[a, b])?;
        match (a.ty.lanes(), condition.ty) {
            (None, Ty::Single(Type::I1)) => self.choose(condition, a, b),
            _ if let Ty::Pointers(..) = a.ty => {
                self.each_lane(a.ty, &[condition, a, b], |this, _, args| this.select(flags, args[0], args[1], args[2]))
            }
            _ => self.lanewise(Op::Select, flags, a.ty, &[condition, a, b]),
        }
    }

    /// One of two values of any type, by a scalar condition.
    pub fn choose(&mut self, condition: Operand, a: Operand, b: Operand) -> Result<Parts> {
        let chosen =
            self.out.select_each(self.single(condition)?, &self.out.values(a.parts), &self.out.values(b.parts));
        Ok(self.out.join(&chosen))
    }

    /// `ptrtoint` or `inttoptr`, which truncate or extend as they go.
    pub fn pointer_cast(&mut self, from: Operand, to: Ty, is_to_pointer: bool) -> Result<Parts> {
        let (mut pointer, integer) = if is_to_pointer { (to, from.ty) } else { (from.ty, to) };
        let address = match pointer.lanes() {
            _ if let Ty::Pointers(..) = pointer => {
                return self.each_lane(to, &[from], |this, to, from| this.pointer_cast(from[0], to, is_to_pointer));
            }
            _ if let Ty::Pointer(bits) = pointer => {
                pointer = Ty::Single(bits);
                Ty::int(bits.bits().into(), self.out.body.position)?
            }
            Some((Scalar::Ptr(space), count)) => Ty::vector(Scalar::Int(space.pointer_bits() as u8), count),
            _ if pointer == Ty::Single(BUFFER_RESOURCE) => Ty::Wide(128),
            _ => return self.invalid("this conversion is between a pointer and an integer"),
        };
        let resize = |this: &mut Self, from: Operand, to: Ty| match from.ty.bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => this.lanewise(Op::ZExt, Flags::empty(), to, &[from]),
            std::cmp::Ordering::Equal if from.ty == to => Ok(from.parts),
            _ => this.lanewise(Op::Trunc, Flags::empty(), to, &[from]),
        };
        if is_to_pointer {
            let parts = resize(self, from, address)?;
            self.reinterpret(Operand { ty: address, parts }, pointer)
        } else {
            let parts = self.reinterpret(Operand { ty: pointer, ..from }, address)?;
            resize(self, Operand { ty: address, parts }, integer)
        }
    }

    /// The same bits as another type.
    pub fn reinterpret(&mut self, from: Operand, to: Ty) -> Result<Parts> {
        if from.ty.bits() != to.bits() || to.bits().is_none() {
            return self.invalid("a `bitcast` needs two types of one size, and no aggregate");
        }
        if let (Parts::One(value), Ty::Single(to)) = (from.parts, to) {
            return Ok(Parts::One(self.out.bitcast(value, to)));
        }
        // The bits go through integers of one width: dwords if each part is a vector of those, or else the widest that
        // divides every lane.
        let types = self.leaves(from.ty)?.into_iter().chain(self.leaves(to)?).map(|leaf| leaf.ty);
        let in_dwords = types.clone().all(|ty| ty.bits() % 32 == 0 && ty.dwords() <= Type::MAX_LANES.into());
        let divides_lanes = |&width: &u32| types.clone().all(|ty| ty.lane_bits() % width == 0);
        let width = if in_dwords { 32 } else { (1..=64).rev().find(divides_lanes).unwrap_or(1) };
        let mut pieces = SmallVec::<[Value; 32]>::new();
        for mut value in self.out.values(from.parts) {
            if in_dwords {
                value = self.out.bitcast(value, Type::I32.by(self.out.body.ty(value).dwords() as u8));
            }
            let ty = self.out.body.ty(value);
            for lane in 0..ty.lanes.into() {
                let lane = self.out.extract(value, lane);
                let lane = self.out.bitcast(lane, Type::int(ty.lane_bits() as u8));
                for low in (0..ty.lane_bits()).step_by(width as usize) {
                    let shifted = if low == 0 { lane } else { self.out.op_imm(Op::LShr, lane, low.into()) };
                    pieces.push(self.out.resize(shifted, width, false));
                }
            }
        }
        let mut rest = &pieces[..];
        self.each_leaf(to, |out, leaf| {
            let (own, after) = rest.split_at((leaf.ty.bits() / width) as usize);
            rest = after;
            let lane_bits = if in_dwords { 32 } else { leaf.ty.lane_bits() };
            let lanes: Values = own.chunks((lane_bits / width) as usize).map(|lane| out.concatenate(lane)).collect();
            let vector = out.vector(&lanes);
            out.bitcast(vector, leaf.ty)
        })
    }
}

impl Emitter {
    pub fn select_each(&mut self, condition: Value, if_true: &[Value], if_false: &[Value]) -> Values {
        if_true.iter().zip(if_false).map(|(&a, &b)| self.select(condition, a, b)).collect()
    }

    /// One integer made of several of one width, the first lowest.
    fn concatenate(&mut self, pieces: &[Value]) -> Value {
        let width = self.body.ty(pieces[0]).bits();
        let bits = width * pieces.len() as u32;
        let mut whole = self.resize(pieces[0], bits, false);
        for (index, &piece) in (0..).zip(pieces).skip(1) {
            let piece = self.resize(piece, bits, false);
            let piece = self.op_imm(Op::Shl, piece, (index * width).into());
            whole = self.op(Op::Or, &[whole, piece]);
        }
        whole
    }
}
