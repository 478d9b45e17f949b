//! Values by their numbers, and constants.

use smallvec::SmallVec;
use wavelift_ir::{Scalar, Type};

use super::stream::{Extent, Record};
use super::{Fields, Parser, operators, signed, utf8};
use crate::llvm::records::{Callee, Instruction, Opcode, Run, Source, Use};
use crate::llvm::types::{Shape, Ty};
use crate::llvm::{Result, unsupported};

const SET_TYPE: u32 = 1;
pub const NULL: u32 = 2;
pub const UNDEF: u32 = 3;
pub const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
pub const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const PLAIN_GEP: u32 = 12;
const SELECT: u32 = 13;
const COMPARE: u32 = 17;
const INBOUNDS_GEP: u32 = 20;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const GEP_WITH_INDEX: u32 = 24;
pub const POISON: u32 = 26;
const ASM: u32 = 30;
const GEP_WITH_RANGE: u32 = 31;
const GEP: u32 = 32;

#[derive(Clone, Copy)]
pub enum Value {
    /// A value of the function, or a constant without members that has been decoded.
    Known(Source, Ty),
    Global(u32),
    Unread {
        ty: u64,
        record: Record,
    },
}

type Uses = SmallVec<[Use; 4]>;

impl Parser<'_> {
    #[inline(never)]
    pub fn locate_constants(&mut self, block: Extent) -> Result<()> {
        let (mut block, mut ty) = (block.open(), None);
        while let Some(record) = self.next_record_inline(&mut block, 2)? {
            if record.code == SET_TYPE {
                ty = Some(self.tables.decoded.head::<1>()[0]);
                continue;
            }
            // A block starts with `i32` as its type.
            let ty = *ty.get_or_insert_with(|| self.add_i32());
            // A number has been decoded by now, so it need not wait.
            let value = match (record.code, <[u64; 1]>::try_from(self.tables.decoded.fields())) {
                (INTEGER | FLOAT, Ok(field))
                    if let Ok(known @ Ty::Single(Type { lanes: 1, .. })) = self.ty(ty)
                        && let Ok(value) = self.number(record.code, known, &field) =>
                {
                    Value::Known(value, known)
                }
                _ => Value::Unread { ty, record },
            };
            self.tables.values.push(value);
        }
        Ok(())
    }

    /// A value that has been defined.
    #[inline(always)]
    pub fn value(&mut self, id: u64) -> Result<Use> {
        match self.tables.values.get(id as usize) {
            Some(&Value::Known(value, ty)) => Ok(Use { value, ty, position: self.position }),
            _ => self.unread_value(id),
        }
    }

    pub fn constant(&mut self, id: u64) -> Result<Use> {
        match self.value(id)? {
            Use { value: Source::Local(_), .. } => self.damaged("expected a constant"),
            constant => Ok(constant),
        }
    }

    /// Checks the type of a value.
    #[inline(always)]
    pub fn expect(&self, used: Use, ty: Ty) -> Result<Use> {
        if self.out.types.is_like(used.ty, ty) {
            Ok(used)
        } else {
            self.damaged("a value has another type than its use")
        }
    }

    fn unread_value(&mut self, id: u64) -> Result<Use> {
        let (value, ty) = match self.tables.values.get(id as usize) {
            Some(&Value::Global(index)) => (Source::Symbol(self.reach(index)?), self.address_ty(index)?),
            Some(&Value::Unread { ty, record }) => {
                let ty = self.ty(ty)?;
                let value = self.nested(|parser| parser.decode_constant(record, ty))?;
                // Other constants are decoded at each use, which notes the symbols in them and counts their size.
                if matches!(value, Source::Bits(_) | Source::Zero | Source::Undef) {
                    self.tables.values[id as usize] = Value::Known(value, ty);
                }
                (value, ty)
            }
            _ => return self.damaged("a value is never defined"),
        };
        Ok(Use { value, ty, position: self.position })
    }

    fn decode_constant(&mut self, record: Record, ty: Ty) -> Result<Source> {
        let fields = self.fields(record)?;
        Ok(match (record.code, ty) {
            (NULL, Ty::Single(Type { lanes: 1, .. })) => Source::Bits(0),
            (NULL, _) => Source::Zero,
            (UNDEF | POISON, _) => Source::Undef,
            (INTEGER | WIDE_INTEGER | FLOAT, _) => {
                let Some((lane, count)) = ty.elements() else { return self.wrong_type() };
                let value = self.number(record.code, lane, &fields)?;
                if count == 1 { value } else { Source::Splat(self.add_members([self.member(value, lane)])) }
            }
            (STRING | C_STRING | DATA, Ty::Aggregate(_)) => self.array(ty, &fields, record.code == C_STRING)?,
            (DATA, _) => {
                let Some((lane, _)) = ty.elements() else { return self.wrong_type() };
                self.composite(ty, fields.iter().map(|&bits| self.member(Source::Bits(bits), lane)).collect())?
            }
            (AGGREGATE, _) => {
                let members = self.constants(&fields)?;
                self.composite(ty, members)?
            }
            (BLOCK_ADDRESS, _) => unsupported!(self.position, "`blockaddress` is not supported"),
            (code, _) => self.expression(code, ty, self.cursor(&fields))?,
        })
    }

    fn wrong_type<T>(&self) -> Result<T> {
        self.damaged("a constant does not fit its type")
    }

    fn number(&mut self, code: u32, ty: Ty, fields: &[u64]) -> Result<Source> {
        match (code, ty, fields) {
            (INTEGER, Ty::Single(Type { scalar: Scalar::Int(_), .. }), &[field]) => Ok(Source::Bits(signed(field))),
            (FLOAT, Ty::Single(ty), &[bits]) if ty.is_float() => Ok(Source::Bits(bits)),
            (INTEGER | WIDE_INTEGER, Ty::Wide(bits), &[low, ..]) => {
                self.spend(bits.div_ceil(64).into())?;
                let fill = if code == INTEGER && low & 1 == 1 { u64::MAX } else { 0 };
                let words = fields.iter().map(|&field| signed(field)).chain(std::iter::repeat(fill));
                Ok(self.add_bytes(words.flat_map(u64::to_le_bytes).take(bits.div_ceil(8).into())))
            }
            _ => self.wrong_type(),
        }
    }

    /// An array of numbers, as its image in memory.
    fn array(&mut self, ty: Ty, fields: &[u64], ends_in_zero: bool) -> Result<Source> {
        match self.out.types.shape(ty) {
            Some(Shape::Array { element: Ty::Single(element), length })
                if matches!((element.bits(), element.lanes), (8 | 16 | 32 | 64, 1))
                    && length == fields.len() as u64 + u64::from(ends_in_zero) =>
            {
                let numbers = fields.iter().copied().chain(ends_in_zero.then_some(0));
                Ok(self.add_bytes(numbers.flat_map(|it| it.to_le_bytes().into_iter().take(element.bytes() as usize))))
            }
            _ => self.wrong_type(),
        }
    }

    fn composite(&mut self, ty: Ty, members: Uses) -> Result<Source> {
        let is_number = |member: &Use| matches!(member.value, Source::Bits(_));
        if members.iter().any(|member| is_number(member) && !matches!(member.ty, Ty::Single(_))) {
            return self.wrong_type();
        }
        // As in text, a vector of one number is a splat.
        Ok(match (&members[..], ty.elements()) {
            ([first, rest @ ..], Some((_, count)))
                if is_number(first)
                    && members.len() == count as usize
                    && rest.iter().all(|it| it.value == first.value) =>
            {
                Source::Splat(self.add_members([*first]))
            }
            _ => Source::Members(self.add_members(members)),
        })
    }

    fn expression(&mut self, code: u32, ty: Ty, mut fields: Fields) -> Result<Source> {
        let mut inst = Instruction::new(Opcode::Select, self.position);
        let operands = match code {
            SELECT => self.constants(fields.take_many(3)?)?,
            BINARY => {
                let (operator, operands) = (fields.take()?, fields.take_many(2)?);
                self.binary(&mut inst, ty, operator, fields.optional().unwrap_or(0))?;
                self.constants(operands)?
            }
            CAST => {
                self.cast(&mut inst, fields.take()?, 0)?;
                inst.ty = ty;
                self.constants(&fields.take_many(2)?[1..])?
            }
            COMPARE => {
                let operands = &fields.take_many(3)?[1..];
                self.compare(&mut inst, fields.take()?, 0)?;
                self.constants(operands)?
            }
            PLAIN_GEP | INBOUNDS_GEP | GEP_WITH_INDEX | GEP_WITH_RANGE | GEP => {
                inst.ty = self.ty(fields.take()?)?;
                let flags = match code {
                    GEP | GEP_WITH_RANGE => fields.take()?,
                    GEP_WITH_INDEX => fields.take()? & 1,
                    _ => (code == INBOUNDS_GEP).into(),
                };
                if code == GEP_WITH_RANGE {
                    let width = fields.take()?;
                    skip_range(width, || fields.take())?;
                }
                operators::element_pointer(&mut inst, flags);
                fields.rest.as_chunks().0.iter().map(|&[_, id]| self.constant(id)).collect::<Result<_>>()?
            }
            _ => unsupported!(self.position, "the constant with code {code} is not supported"),
        };
        inst.operands = self.add_members(operands);
        self.out.expressions.push(inst);
        Ok(Source::Expression(self.out.expressions.len() as u32 - 1))
    }

    pub fn callee(&mut self, id: u64) -> Result<Callee> {
        match self.tables.values.get(id as usize) {
            Some(&Value::Global(index)) => self.reach(index).map(Callee::Symbol),
            Some(&Value::Unread { record, .. }) if record.code == ASM => {
                let fields = self.fields(record)?;
                let mut fields = self.cursor(&fields);
                // All assembly is taken to have side effects, and there is no stack to align.
                if fields.take_many(2)?[1] > 0b11 {
                    unsupported!(self.position, "assembly with `inteldialect` or `unwind` is not supported");
                }
                let mut string = || {
                    let text = fields.take().and_then(|length| fields.take_many(length))?;
                    self.add_string(utf8(&text.iter().map(|&byte| byte as u8).collect::<Vec<u8>>(), self.position)?)
                };
                Ok(Callee::Asm { text: string()?, constraints: string()? })
            }
            _ => Ok(Callee::Pointer),
        }
    }

    fn constants(&mut self, ids: &[u64]) -> Result<Uses> {
        ids.iter().map(|&id| self.constant(id)).collect()
    }

    pub fn member(&self, value: Source, ty: Ty) -> Use {
        Use { value, ty, position: self.position }
    }

    fn add_members(&mut self, members: impl IntoIterator<Item = Use>) -> Run {
        let first = self.out.constants.len();
        self.out.constants.extend(members);
        Run::new(first, self.out.constants.len())
    }

    fn add_bytes(&mut self, bytes: impl Iterator<Item = u8>) -> Source {
        let first = self.out.bytes.len();
        self.out.bytes.extend(bytes);
        Source::Bytes(Run::new(first, self.out.bytes.len()))
    }
}

/// Takes the fields that are the bounds of a range of integers that have `width` bits.
pub fn skip_range(width: u64, mut take: impl FnMut() -> Result<u64>) -> Result<()> {
    let words = if width > 64 { take().map(|counts| (counts & 0xffff_ffff) + (counts >> 32))? } else { 2 };
    (0..words).try_for_each(|_| take().map(drop))
}
