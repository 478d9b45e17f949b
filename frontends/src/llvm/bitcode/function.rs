//! The definition of a function: its record, and the block that is its body.

use super::constant::Value;
use super::module::block;
use super::stream::{Decoded, Entry, Extent, Record};
use super::{Fields, Parser};
use crate::llvm::attributes::ParamAttributes;
use crate::llvm::records::{Function, Instruction, Opcode, Parameter, Run, Source};
use crate::llvm::types::Ty;
use crate::llvm::{MAX_VALUES, Result, too_large, unsupported};

const DECLARE_BLOCKS: u32 = 1;
pub const SAME_DEBUG_LOCATION: u32 = 33;
pub const DEBUG_LOCATION: u32 = 35;
const OPERAND_BUNDLE: u32 = 55;
const BLOCK_ADDRESS_USERS: u32 = 60;
const FIRST_DEBUG_RECORD: u32 = 61;
const LAST_DEBUG_RECORD: u32 = 66;
/// In the block of names.
const VALUE_NAME: u32 = 1;

/// `spir_kernel` and `amdgpu_kernel`.
fn is_kernel(convention: u64) -> bool {
    matches!(convention, 76 | 91)
}

/// A shader is an entry point too, so it is refused rather than dropped.
pub fn is_entry(convention: u64) -> bool {
    is_kernel(convention) || matches!(convention, 87..=90 | 93 | 95 | 96 | 104 | 105)
}

/// The state of the current function. Its values become the even locals of the records, and its blocks the odd ones.
#[derive(Default)]
pub struct Body {
    /// The number of its first parameter as a value.
    first_value: u64,
    blocks: u64,
    /// One more than the highest numbers that have been used.
    values_used: u64,
    blocks_used: u64,
    /// The next call has operand bundles.
    pub has_bundles: bool,
}

impl Body {
    /// A value of the function, which may be defined later.
    pub fn value(&mut self, id: u64) -> Source {
        self.values_used = self.values_used.max(id.saturating_add(1));
        Source::Local((id.wrapping_sub(self.first_value) as u32).wrapping_mul(2))
    }

    pub fn block(&mut self, number: u64) -> Source {
        self.blocks_used = self.blocks_used.max(number.saturating_add(1));
        Source::Local((number as u32).wrapping_mul(2) | 1)
    }
}

impl Parser<'_> {
    pub fn function(&mut self, record: Record, body: Extent) -> Result<Function> {
        let [_, _, ty, convention, _, _, list, _, _, _, gc, _, prologue, _, _, prefix, personality] =
            self.head(record)?;
        let extras = [(gc, "gc"), (prologue, "prologue"), (prefix, "prefix"), (personality, "personality")];
        if let Some((_, word)) = extras.iter().find(|(field, _)| *field != 0) {
            unsupported!(self.position, "a function with `{word}` is not supported");
        }
        // `ccc`, `fastcc`, `coldcc`, `spir_func` and `amdgpu_gfx`.
        let is_kernel = is_kernel(convention);
        if !is_kernel && !matches!(convention, 0 | 8 | 9 | 75 | 100) {
            unsupported!(
                self.position,
                "the calling convention `cc {convention}` is not supported; use `amdgpu_kernel`"
            );
        }
        let signature = self.signature(ty)?;

        self.body = Body { first_value: self.tables.values.len() as u64, ..Body::default() };
        let first = self.out.parameters.len();
        self.spend(signature.parameters.indices().len())?;
        for index in signature.parameters.indices() {
            let ty = self.ty(self.tables.parameter_types[index])?;
            let (attributes, name, local) = (ParamAttributes::default(), Run::default(), self.define(ty));
            self.out.parameters.push(Parameter { ty, attributes, name, local, position: self.position });
        }
        let parameters = Run::new(first, self.out.parameters.len());
        let attributes = self.function_attributes(list, parameters)?;

        let (mut fields, first) = (std::mem::take(&mut self.tables.fields), self.out.instructions.len());
        let attachments = self.contents(body, is_kernel.then_some(parameters), &mut fields);
        self.tables.fields = fields;
        let (attachments, instructions) = (attachments?, Run::new(first, self.out.instructions.len()));
        let locals = 2 * (self.tables.values.len() as u64 - self.body.first_value).max(self.body.blocks) as u32;
        let (result, is_variadic) = (signature.result, signature.is_variadic);
        Ok(Function { is_kernel, is_variadic, result, parameters, attributes, attachments, instructions, locals })
    }

    /// Numbers the next value, and returns its local.
    #[inline(always)]
    fn define(&mut self, ty: Ty) -> u32 {
        let local = 2 * (self.tables.values.len() as u64 - self.body.first_value) as u32;
        self.tables.values.push(Value::Known(Source::Local(local), ty));
        local
    }

    /// Reads the block of a function, and returns the function's own attachments. `named` are the parameters whose names
    /// matter.
    #[inline(never)]
    fn contents(&mut self, body: Extent, named: Option<Run>, decoded: &mut Decoded) -> Result<Run> {
        let (mut body, mut attachments, mut is_in_block) = (body.open(), Run::default(), false);
        self.tables.instructions.clear();
        while let Some(entry) = self.tables.stream.next(self.bytes, &mut body, usize::MAX, decoded)? {
            let record = match entry {
                Entry::Record(record) => record,
                Entry::Block(inner) => {
                    match (inner.id, named) {
                        (block::CONSTANTS, _) if self.body.blocks == 0 => self.locate_constants(inner)?,
                        (block::CONSTANTS, _) => return self.damaged("constants come after instructions"),
                        (block::METADATA, _) => self.locate_metadata(inner)?,
                        (block::ATTACHMENTS, _) => attachments = self.attachments(inner, decoded)?,
                        (block::VALUE_NAMES, Some(parameters)) => self.parameter_names(inner, parameters)?,
                        _ => {}
                    }
                    continue;
                }
            };
            self.position = record.position();
            match record.code {
                DECLARE_BLOCKS | BLOCK_ADDRESS_USERS => {}
                DEBUG_LOCATION | SAME_DEBUG_LOCATION | FIRST_DEBUG_RECORD..=LAST_DEBUG_RECORD => {}
                OPERAND_BUNDLE => self.body.has_bundles = true,
                code => {
                    if !is_in_block {
                        let result = Some(2 * self.body.blocks as u32 + 1);
                        self.out
                            .instructions
                            .push(Instruction { result, ..Instruction::new(Opcode::Label, self.position) });
                        self.body.blocks += 1;
                    }
                    is_in_block = !self.statement(code, self.cursor(decoded.fields()))?;
                }
            }
        }
        let Body { blocks, blocks_used, values_used, .. } = self.body;
        if is_in_block || blocks == 0 {
            return self.damaged("a block has no terminator");
        } else if blocks_used > blocks || values_used > self.tables.values.len() as u64 {
            return self.damaged("a value or a block is never defined");
        }
        Ok(attachments)
    }

    /// Returns whether the instruction ends its block.
    #[inline(always)]
    fn statement(&mut self, code: u32, mut fields: Fields) -> Result<bool> {
        let (mut inst, first) = (Instruction::new(Opcode::Unreachable, self.position), self.out.operands.len());
        let ty = self.instruction(code, &mut fields, &mut inst)?;
        inst.operands = Run::new(first, self.out.operands.len());
        inst.result = (!matches!(ty, Ty::VOID)).then(|| self.define(ty));
        // An instruction can take as little as two bits.
        if self.out.instructions.len() > MAX_VALUES || self.out.operands.len() > 4 * MAX_VALUES {
            return Err(too_large(self.position));
        }
        self.tables.instructions.push(self.out.instructions.len() as u32);
        let is_terminator = inst.opcode.is_terminator();
        self.out.instructions.push(inst);
        Ok(is_terminator)
    }

    #[inline(never)]
    fn parameter_names(&mut self, names: Extent, parameters: Run) -> Result<()> {
        let mut names = names.open();
        while let Some(record) = self.next_record(&mut names, 1)? {
            let [id] = self.tables.decoded.head();
            let index = parameters.indices().nth(id.wrapping_sub(self.body.first_value) as usize);
            if let (VALUE_NAME, Some(index)) = (record.code, index) {
                let (name, out) = self.text(record, 1)?;
                out.parameters[index].name = out.add_string(name);
            }
        }
        Ok(())
    }
}
