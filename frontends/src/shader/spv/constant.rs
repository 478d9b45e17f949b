//! The values of constants, and `OpSpecConstantOp`. They are found during the scan, since types depend on them.

use smallvec::SmallVec;
use spirv::Op as Spv;
use wavelift_ir::eval::{FloatMode, eval, from_f64, mask, sign_extend, to_f64};
use wavelift_ir::{Block, Op, Type};

use super::operation::{Simple, simple};
use super::{Declaration, Decoder, Instruction, Result};
use crate::shader::lower::{Item, Layout};

/// A value whose type is known from its use.
#[derive(Clone, Copy)]
pub enum Constant {
    /// A scalar. Zero also stands for a composite that is all zeros, and for anything undefined.
    Bits(u64),
    /// The composite with this id.
    Declared(u32),
    /// A composite whose members start here in [`Tables::constant_members`](super::Tables).
    Members(u32),
    /// A scalar that depends on the target, such as the length of a cooperative matrix. It is computed as code.
    Deferred,
}

impl<'a> Decoder<'a> {
    /// The instruction of a constant or a variable. It has at least its type and its id.
    pub fn declaring(&self, id: u32) -> Result<Instruction<'a>> {
        match self.declaration(id) {
            Declaration::Global(at) => self.instruction(at as usize),
            _ => self.is_not(id, "a value that is defined before this use"),
        }
    }

    fn constant(&self, id: u32) -> Result<Constant> {
        let instruction = self.declaring(id)?;
        Ok(match instruction.op {
            Spv::ConstantComposite | Spv::SpecConstantComposite => Constant::Declared(id),
            Spv::ConstantNull | Spv::Undef => Constant::Bits(0),
            Spv::Constant | Spv::ConstantTrue | Spv::ConstantFalse => Constant::Bits(self.written_bits(instruction)?),
            _ => match self.t.folded.binary_search_by_key(&instruction.at, |&(at, _)| at) {
                Ok(found) => self.t.folded[found].1,
                Err(_) => return self.is_not(id, "a constant"),
            },
        })
    }

    fn constant_layout(&self, id: u32) -> Result<Layout> {
        self.layout(self.declaring(id)?.operands[0])
    }

    /// The scalar that an instruction spells out.
    pub fn written_bits(&self, Instruction { op, operands, .. }: Instruction) -> Result<u64> {
        let ty = self.ty(operands[0])?;
        match (op, &operands[2..]) {
            (Spv::Constant | Spv::SpecConstant, words) => Ok(self.number(ty, words)? & mask(ty.bits())),
            (Spv::ConstantTrue | Spv::SpecConstantTrue, []) if ty == Type::I1 => Ok(1),
            (Spv::ConstantFalse | Spv::SpecConstantFalse, []) if ty == Type::I1 => Ok(0),
            _ => self.is_not(operands[1], "a valid scalar constant"),
        }
    }

    /// An integer constant.
    pub fn literal(&self, id: u32) -> Result<u64> {
        match (self.constant(id)?, self.constant_layout(id)?.ty()) {
            (Constant::Bits(bits), Some(ty)) if ty.is_int() && !ty.is_vector() => Ok(bits & mask(ty.bits())),
            (Constant::Deferred, _) => self.low.unsupported("this constant must not depend on the target"),
            _ => self.is_not(id, "an integer"),
        }
    }

    /// The three integers of a vector constant.
    pub fn triple(&self, id: u32) -> Result<[u64; 3]> {
        let whole = self.constant(id)?;
        match [0, 1, 2].map(|index| self.constant_member(whole, index)) {
            [Ok(Constant::Bits(x)), Ok(Constant::Bits(y)), Ok(Constant::Bits(z))] => Ok([x, y, z]),
            _ => self.is_not(id, "a constant of three integers"),
        }
    }

    /// The bits of a scalar that is written in one or two words.
    pub fn number(&self, ty: Type, words: &[u32]) -> Result<u64> {
        match (ty.lanes, ty.lane_bits(), words) {
            (1, 8..=32, &[word]) => Ok(word.into()),
            (1, 64, &[low, high]) => Ok(u64::from(high) << 32 | u64::from(low)),
            _ => self.low.invalid(format!("these words are not a number of type {ty}")),
        }
    }

    /// A scalar constant, or the result of an `OpSpecConstantOp`, as an item.
    pub fn constant_item(&mut self, Instruction { operands, .. }: Instruction<'a>) -> Result<Item> {
        match (self.constant(operands[1])?, operands) {
            (Constant::Deferred, &[ty, _, opcode, ref operands @ ..]) if let Some(op) = Spv::from_u32(opcode) => {
                self.low.descend()?;
                let current = std::mem::replace(&mut self.low.out.block, Block::ENTRY.into());
                let item = self.operation(op, ty, operands)?;
                self.low.out.block = current;
                self.low.ascend();
                Ok(item)
            }
            (constant, _) => self.materialize(constant, self.layout(operands[0])?),
        }
    }

    fn materialize(&mut self, constant: Constant, layout: Layout) -> Result<Item> {
        match (constant, layout.ty()) {
            (Constant::Bits(bits), Some(ty)) if !ty.is_vector() => {
                Ok(Item::Value(self.low.out.body.constant(ty, bits & mask(ty.bits()))))
            }
            (Constant::Bits(0), _) => Ok(self.low.zero(layout)),
            (Constant::Declared(id), _) => self.item(id),
            (Constant::Members(_), _) => {
                self.low.descend()?;
                let member = |index| {
                    self.materialize(self.constant_member(constant, index)?, self.low.member_of(layout, index)?.layout)
                };
                let members = (0..layout.length().unwrap_or(0)).map(member).collect::<Result<Vec<_>>>()?;
                self.low.ascend();
                self.low.compose(layout, &members)
            }
            _ => self.cannot_fold(),
        }
    }

    fn constant_member(&self, whole: Constant, index: u32) -> Result<Constant> {
        let member = match whole {
            Constant::Bits(0) => Some(whole),
            Constant::Declared(id) => {
                self.declaring(id)?.operands[2..].get(index as usize).map(|&id| self.constant(id)).transpose()?
            }
            Constant::Members(first) => self.t.constant_members.get(first as usize + index as usize).copied(),
            _ => None,
        };
        member.map_or_else(|| self.low.invalid(format!("this constant has no member {index}")), Ok)
    }

    fn composite(&mut self, members: &[Constant]) -> Constant {
        self.t.constant_members.extend_from_slice(members);
        Constant::Members((self.t.constant_members.len() - members.len()) as u32)
    }

    #[cold]
    fn cannot_fold<T>(&self) -> Result<T> {
        self.low.invalid("this operation on specialisation constants does not take these operands")
    }

    /// Evaluates an `OpSpecConstantOp`.
    pub fn fold(&mut self, instruction: Instruction<'a>) -> Result<Constant> {
        let ([ty, _, opcode], operands) = self.leading(instruction.operands)?;
        let Some(op) = Spv::from_u32(opcode) else {
            return self.low.unsupported(format!("the opcode {opcode} is unknown"));
        };
        match (op, operands) {
            (Spv::CooperativeMatrixLengthKHR, _) => Ok(Constant::Deferred),
            (Spv::CompositeExtract, &[whole, ref indices @ ..]) => {
                let (mut part, mut layout) = (self.constant(whole)?, self.constant_layout(whole)?);
                for &index in indices {
                    (layout, part) = (self.low.member_of(layout, index)?.layout, self.constant_member(part, index)?);
                }
                // A structure may lay its matrices out in its own way.
                let own = self.layout(ty)?;
                if (layout.ty(), layout.length()) == (own.ty(), own.length()) { Ok(part) } else { self.cannot_fold() }
            }
            (Spv::CompositeInsert, &[new, whole, ref indices @ ..])
                if self.constant_layout(whole)? == self.layout(ty)? =>
            {
                self.low.check_depth(indices.len() as u32)?;
                self.fold_insert(self.constant(whole)?, self.layout(ty)?, indices, self.constant(new)?)
            }
            (Spv::VectorShuffle, &[a, b, ref picks @ ..]) if picks.len() == self.ty(ty)?.lanes.into() => {
                let first = self.constant_layout(a)?.length().unwrap_or(0);
                let pick = |&lane: &u32| match lane {
                    u32::MAX => Ok(Constant::Bits(0)),
                    _ if lane < first => self.constant_member(self.constant(a)?, lane),
                    _ => self.constant_member(self.constant(b)?, lane - first),
                };
                let lanes = picks.iter().map(pick).collect::<Result<SmallVec<[_; 4]>>>()?;
                Ok(self.composite(&lanes))
            }
            (Spv::Select, &[condition, a, b]) if let Constant::Bits(holds) = self.constant(condition)? => {
                match self.constant(if holds != 0 { a } else { b })? {
                    chosen if self.constant_layout(a)? == self.layout(ty)? => Ok(chosen),
                    _ => self.cannot_fold(),
                }
            }
            (Spv::CompositeInsert | Spv::VectorShuffle, _) => self.cannot_fold(),
            _ if simple(op).is_some() || LANEWISE.contains(&op) => self.fold_lanes(op, self.ty(ty)?, operands),
            _ => self.unsupported(op),
        }
    }

    fn fold_insert(&mut self, whole: Constant, layout: Layout, indices: &[u32], new: Constant) -> Result<Constant> {
        let Some((&index, rest)) = indices.split_first() else { return Ok(new) };
        let (inner, length) = (self.low.member_of(layout, index)?.layout, layout.length().unwrap_or(0));
        self.low.add_work(length as usize)?;
        let mut members = (0..length).map(|index| self.constant_member(whole, index)).collect::<Result<Vec<_>>>()?;
        let Some(member) = members.get_mut(index as usize) else { return self.cannot_fold() };
        *member = self.fold_insert(*member, inner, rest, new)?;
        Ok(self.composite(&members))
    }

    fn fold_lanes(&mut self, op: Spv, ty: Type, operands: &[u32]) -> Result<Constant> {
        let mut lanes = SmallVec::<[Constant; 4]>::new();
        for lane in 0..ty.lanes.into() {
            let mut args = SmallVec::<[(Type, u64); 3]>::new();
            for &id in operands {
                let (own, whole) = (self.ty(self.declaring(id)?.operands[0])?, self.constant(id)?);
                match if own.is_vector() { self.constant_member(whole, lane)? } else { whole } {
                    Constant::Bits(bits) if own.lanes == ty.lanes => {
                        args.push((own.lane(), bits & mask(own.lane_bits())))
                    }
                    Constant::Deferred => return Ok(Constant::Deferred),
                    _ => return self.cannot_fold(),
                }
            }
            let Some(bits) = fold_scalars(op, ty.lane(), &args) else { return self.cannot_fold() };
            lanes.push(Constant::Bits(bits & mask(ty.lane_bits())));
        }
        Ok(if ty.is_vector() { self.composite(&lanes) } else { lanes[0] })
    }
}

/// What [`fold_scalars`] takes, besides the simple operations.
const LANEWISE: [Spv; 8] = [
    Spv::Select,
    Spv::SConvert,
    Spv::UConvert,
    Spv::FConvert,
    Spv::Bitcast,
    Spv::QuantizeToF16,
    Spv::SNegate,
    Spv::SMod,
];

/// `None` if the types do not suit the operation. An undefined result, as of a division by zero, is zero.
fn fold_scalars(op: Spv, ty: Type, args: &[(Type, u64)]) -> Option<u64> {
    let &(from, x) = args.first()?;
    let apply = |op, bits: &[u64]| eval(op, ty, &[from; 2][..bits.len()], bits, FloatMode::default()).or(Some(0));
    let (ints, floats) = (from.is_int() && ty.is_int(), from.is_float() && ty.is_float());
    let is_of_floats = matches!(op, Spv::FNegate | Spv::FAdd | Spv::FSub | Spv::FMul | Spv::FDiv | Spv::FRem);
    match (op, simple(op), &args[1..]) {
        (Spv::Select, _, &[(first, a), (second, b)]) if from == Type::I1 && first == ty && second == ty => {
            Some(if x != 0 { a } else { b })
        }
        (Spv::SConvert, _, []) if ints => Some(sign_extend(x, from.bits()) as u64),
        (Spv::UConvert, _, []) if ints => Some(x),
        (Spv::FConvert, _, []) if floats => Some(from_f64(ty, to_f64(from, x))),
        (Spv::Bitcast, _, []) if from.bits() == ty.bits() => Some(x),
        (Spv::QuantizeToF16, _, []) if floats => {
            let (exact, least_normal) = (to_f64(from, x), 1.0 / 16384.0);
            let rounded = to_f64(Type::F16, from_f64(Type::F16, exact));
            Some(from_f64(ty, if exact.abs() < least_normal { 0f64.copysign(exact) } else { rounded }))
        }
        (_, Some(Simple::Conversion(op @ (Op::FToU | Op::FToS))), []) if from.is_float() && ty.is_int() => {
            apply(op, &[x])
        }
        (_, Some(Simple::Conversion(op @ (Op::UToF | Op::SToF))), []) if from.is_int() && ty.is_float() => {
            apply(op, &[x])
        }
        (_, Some(Simple::Ints(cond)), &[(other, y)]) if ints && other == from && ty == Type::I1 => {
            apply(Op::ICmp(cond), &[x, y])
        }
        (_, Some(Simple::Floats(cond)), &[(other, y)]) if from.is_float() && other == from && ty == Type::I1 => {
            apply(Op::FCmp(cond), &[x, y])
        }
        _ if from != ty || floats != is_of_floats => None,
        (_, Some(Simple::Unary(op)), []) => apply(op, &[x]),
        (_, Some(Simple::Binary(op)), &[(other, y)]) if other == ty => apply(op, &[x, y]),
        (_, Some(Simple::Shift(op)), &[(_, amount)]) => apply(op, &[x, amount % u64::from(ty.bits())]),
        (_, Some(Simple::Not), []) => Some(!x),
        (Spv::SNegate, _, []) => Some(x.wrapping_neg()),
        (Spv::SMod, _, &[(other, y)]) if other == ty => {
            let [a, b] = [x, y].map(|bits| sign_extend(bits, ty.bits()));
            let remainder = a.checked_rem(b).unwrap_or(0);
            Some(if remainder != 0 && (remainder < 0) != (b < 0) { remainder + b } else { remainder } as u64)
        }
        _ => None,
    }
}
