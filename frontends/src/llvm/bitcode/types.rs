//! The table of types. A type is decoded on its first use, so one that is not supported matters only if it is reached.

use smallvec::SmallVec;
use wavelift_ir::Type;

use super::Parser;
use super::stream::{Extent, Record};
use crate::llvm::records::Run;
use crate::llvm::types::Ty;
use crate::llvm::{Result, unsupported};

const COUNT: u32 = 1;
const VOID: u32 = 2;
const FLOAT: u32 = 3;
const DOUBLE: u32 = 4;
const OPAQUE: u32 = 6;
const INTEGER: u32 = 7;
const TYPED_POINTER: u32 = 8;
const HALF: u32 = 10;
const ARRAY: u32 = 11;
const VECTOR: u32 = 12;
const X86_FP80: u32 = 13;
const FP128: u32 = 14;
const PPC_FP128: u32 = 15;
pub const METADATA: u32 = 16;
const STRUCT: u32 = 18;
const STRUCT_NAME: u32 = 19;
const NAMED_STRUCT: u32 = 20;
const FUNCTION: u32 = 21;
pub const TOKEN: u32 = 22;
const BFLOAT: u32 = 23;
const POINTER: u32 = 25;
const TARGET: u32 = 26;

#[derive(Clone, Copy)]
pub enum Entry {
    Unread(Record),
    Value(Ty),
    Function(Signature),
}

#[derive(Clone, Copy)]
pub struct Signature {
    pub result: Ty,
    /// In `Tables::parameter_types`.
    pub parameters: Run,
    pub is_variadic: bool,
}

impl Parser<'_> {
    pub fn locate_types(&mut self, block: Extent) -> Result<()> {
        let mut block = block.open();
        while let Some(record) = self.next_record_inline(&mut block, 0)? {
            if !matches!(record.code, COUNT | STRUCT_NAME) {
                self.tables.types.push(Entry::Unread(record));
            }
        }
        Ok(())
    }

    /// Gives `i32` a number, past those of the file's types.
    pub fn add_i32(&mut self) -> u64 {
        self.tables.types.push(Entry::Value(Ty::Single(Type::I32)));
        self.tables.types.len() as u64 - 1
    }

    /// Any type of a value.
    #[inline(always)]
    pub fn ty(&mut self, id: u64) -> Result<Ty> {
        match self.tables.types.get(id as usize) {
            Some(&Entry::Value(ty)) => Ok(ty),
            _ => self.new_ty(id),
        }
    }

    /// The code of a type's record, if it has not been read, as those of no value never are.
    pub fn unread_code(&self, id: u64) -> Option<u32> {
        if let Entry::Unread(record) = self.tables.types.get(id as usize)? { Some(record.code) } else { None }
    }

    fn new_ty(&mut self, id: u64) -> Result<Ty> {
        let Some(&Entry::Unread(record)) = self.tables.types.get(id as usize) else {
            return self.damaged("expected the type of a value");
        };
        let ty = self.nested(|parser| parser.decode_ty(record))?;
        self.tables.types[id as usize] = Entry::Value(ty);
        Ok(ty)
    }

    fn decode_ty(&mut self, record: Record) -> Result<Ty> {
        let position = self.position;
        let refuse = |name| unsupported!(position, "the type `{name}` is not supported");
        match (record.code, &self.fields(record)?[..]) {
            (FLOAT, _) => Ok(Ty::Single(Type::F32)),
            (DOUBLE, _) => Ok(Ty::Single(Type::F64)),
            (HALF, _) => Ok(Ty::Single(Type::F16)),
            (BFLOAT, _) => Ok(Ty::Single(Type::BF16)),
            (INTEGER, &[bits @ 1..=u64::MAX]) => Ty::int(bits, position),
            (POINTER, &[space]) | (TYPED_POINTER, &[_, space]) => Ty::pointer(space, position),
            (VECTOR, &[length, lane] | &[length, lane, 0]) => self.ty(lane)?.by(length, position),
            (VECTOR, [_, _, _]) => unsupported!(position, "scalable vectors are not supported"),
            (ARRAY, &[length, element]) => {
                let element = self.ty(element)?;
                self.out.types.array(element, length, position)
            }
            (STRUCT | NAMED_STRUCT, [is_packed, members @ ..]) => {
                let members: SmallVec<[Ty; 8]> = members.iter().map(|&id| self.ty(id)).collect::<Result<_>>()?;
                self.out.types.structure(&members, *is_packed != 0, position)
            }
            (OPAQUE, _) => refuse("opaque"),
            (X86_FP80, _) => refuse("x86_fp80"),
            (FP128, _) => refuse("fp128"),
            (PPC_FP128, _) => refuse("ppc_fp128"),
            (METADATA, _) => refuse("metadata"),
            (TOKEN, _) => refuse("token"),
            (TARGET, _) => refuse("target"),
            (code @ TARGET.., _) => unsupported!(position, "the type with code {code} is newer than this reader"),
            _ => self.damaged("expected the type of a value"),
        }
    }

    pub fn signature(&mut self, id: u64) -> Result<Signature> {
        let record = match self.tables.types.get(id as usize) {
            Some(&Entry::Function(signature)) => return Ok(signature),
            Some(&Entry::Unread(record)) if record.code == FUNCTION => record,
            _ => return self.damaged("expected the type of a function"),
        };
        let fields = self.fields(record)?;
        let mut fields = self.cursor(&fields);
        let (is_variadic, result) = (fields.take()? != 0, fields.take()?);
        let result = if self.unread_code(result) == Some(VOID) { Ty::VOID } else { self.ty(result)? };
        let first = self.tables.parameter_types.len();
        self.tables.parameter_types.extend(fields.rest);
        let signature = Signature { result, parameters: Run::new(first, first + fields.rest.len()), is_variadic };
        self.tables.types[id as usize] = Entry::Function(signature);
        Ok(signature)
    }
}
