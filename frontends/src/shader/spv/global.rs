//! Kernels, and the constants and variables outside their functions.

use spirv::{BuiltIn, Decoration, Op as Spv, StorageClass};
use wavelift_ir::{Block, Scope, Spaces};

use super::types::Qualifiers;
use super::{Decoder, Id, Instruction, Result, position};
use crate::shader::lower::{Buffer, Item, Layout, Lvalue, Order};

impl<'a> Decoder<'a> {
    pub fn kernel(&mut self, entry_point: usize) -> Result<()> {
        let instruction = self.instruction(entry_point)?;
        self.low.locate(position(entry_point));
        let (function, name) = (instruction.operands[1], self.string(instruction, 2)?);
        let (size, floats) = self.execution_modes(function)?;
        self.low.locate(position(entry_point));
        self.low.start_kernel(name, size, floats)?;
        // Only the variables that the shader uses get their initial values, so the entry block ends last.
        let start = self.low.out.body.add_block();
        self.low.out.block = start.into();
        self.function(function, &[])?;
        self.low.out.block = Block::ENTRY.into();
        self.initialise()?;
        self.low.jump(start);
        self.t.shadowed.drain(..).rev().for_each(|(id, item)| self.t.ids[id].item = item);
        self.t.variables.drain(..).for_each(|id| self.t.ids[id].item = None);
        self.low.finish_kernel()
    }

    fn initialise(&mut self) -> Result<()> {
        let mut has_zeroed = false;
        while let Some((lvalue, at)) = self.t.initialised.pop() {
            self.low.locate(position(at));
            let [_, _, class, initial] = self.exactly(self.instruction(at)?.operands)?;
            match (self.declaring(initial)?.op, class == StorageClass::Private as u32) {
                (Spv::Variable, _) => return self.is_not(initial, "a constant"),
                (_, true) => self.item(initial).and_then(|item| self.low.store(lvalue, item))?,
                (Spv::ConstantNull, false) => self.low.zero_shared(lvalue).map(|()| has_zeroed = true)?,
                _ => return self.low.invalid("work-group memory can only start as zero"),
            }
        }
        if has_zeroed {
            self.low.barrier(Scope::WorkGroup, Spaces::LOCAL);
        }
        Ok(())
    }

    /// Makes a constant that the function has not named before, or a variable that the kernel has not.
    pub fn global(&mut self, id: u32) -> Result<Item> {
        let (instruction, user) = (self.declaring(id)?, self.low.out.body.position);
        self.low.locate(position(instruction.at));
        let (ty, rest) = (instruction.operands[0], &instruction.operands[2..]);
        let item = match (instruction.op, rest) {
            (Spv::ConstantComposite | Spv::SpecConstantComposite, _) => {
                self.low.descend()?;
                let members = self.items(rest)?;
                self.low.ascend();
                self.compose(ty, &members)?
            }
            (Spv::ConstantNull, []) => self.layout(ty).map(|layout| self.low.zero(layout))?,
            (Spv::Undef, []) => self.undefined(ty)?,
            (Spv::Variable, _) => self.variable(instruction).map(|lvalue| self.low.pointer(lvalue))?,
            _ => self.constant_item(instruction)?,
        };
        self.low.locate(user);
        if instruction.op == Spv::Variable {
            self.t.ids[Id(id)].item = Some((item, None));
            self.t.variables.push(Id(id));
        } else {
            self.bind(id, item);
        }
        Ok(item)
    }

    pub fn undefined(&mut self, ty: u32) -> Result<Item> {
        let layout = self.layout(ty)?;
        Ok(match layout.ty() {
            Some(ty) => Item::Value(self.low.out.body.undef(ty)),
            None => self.low.zero(layout),
        })
    }

    fn variable(&mut self, instruction: Instruction<'a>) -> Result<Lvalue> {
        use StorageClass::*;
        let ([ty, id, class], initial) = self.leading(instruction.operands)?;
        let data = self.pointee(ty)?;
        let (layout, mut qualifiers) = (data.layout, data.qualifiers);
        if let Some(table) = self.table(id, layout)? {
            return Ok(table);
        }
        // A block of GLSL need not have a name of its own, but its type has one.
        let name = self.name(id)?.or(self.name(self.type_instruction(ty)?.operands[2])?);
        let (mut group, mut binding, mut builtin) = (None, None, None);
        for note in self.annotations(id).filter(|note| note.op == Spv::Decorate) {
            match self.decoration(note, 1)? {
                (Decoration::DescriptorSet, &[number]) => group = Some(number),
                (Decoration::Binding, &[number]) => binding = Some(number),
                (Decoration::BuiltIn, &[number]) => builtin = BuiltIn::from_u32(number),
                (decoration, _) => qualifiers.add(decoration),
            }
        }
        let Some(class) = StorageClass::from_u32(class) else {
            return self.low.unsupported("this storage class is unknown");
        };
        let lvalue = match (class, initial) {
            (Private, _) => self.low.private(layout)?,
            (Workgroup, _) if qualifiers.is_block => self.low.shared_block(name, layout)?,
            (Workgroup, _) => self.low.shared(name, layout)?,
            (_, [_, ..]) => {
                return self.low.invalid(format!("a variable of class {class:?} can have no initial value"));
            }
            (Input, _) => {
                let Some(builtin) = builtin else {
                    return self.low.invalid("a compute shader takes only built-in values");
                };
                self.low.input(builtin)?
            }
            (Uniform | StorageBuffer, _) if matches!(layout, Layout::Array { .. }) => {
                return self.low.unsupported("arrays of bindings are not supported");
            }
            (Uniform | StorageBuffer | PushConstant, _) => {
                let order = match group.zip(binding) {
                    _ if class == PushConstant => Order::Immediate,
                    Some((group, binding)) => Order::Bound { group, binding },
                    None => return self.low.invalid("this buffer needs a descriptor set and a binding"),
                };
                let is_storage = class == StorageBuffer || (class == Uniform && qualifiers.is_buffer_block);
                let Qualifiers { read_only, is_volatile, is_aliased, .. } = qualifiers;
                let read_only = read_only || !is_storage;
                self.low.buffer(Buffer { name, layout, order, read_only, is_volatile, is_aliased })?
            }
            _ => return self.low.unsupported(format!("the address space {class:?} is not supported")),
        };
        if !initial.is_empty() {
            self.t.initialised.push((lvalue, instruction.at));
        }
        Ok(if qualifiers.is_volatile { lvalue.volatile() } else { lvalue })
    }
}
