//! What comes before a shader's first statement: its variables and the built-in values.

use naga::{AddressSpace, Binding, BuiltIn, EntryPoint, GlobalVariable, Handle, MemoryDecorations, StorageAccess};
use wavelift_ir::{Scope, Spaces};

use super::{Result, Translator};
use crate::shader::lower::{Buffer, Item, Lvalue, Order};

impl Translator<'_> {
    pub fn kernel(&mut self, entry: &EntryPoint) -> Result<()> {
        let start = entry.function.body.span_iter().next().map_or(naga::Span::UNDEFINED, |(_, &span)| span);
        self.low.locate(super::position(start));
        self.low.start_kernel(&entry.name, entry.workgroup_size, Default::default())?;
        self.low.add_work(self.globals.len())?;
        let (variables, mut has_zeroed) = (&self.shader.global_variables, false);
        for (handle, variable) in variables.iter() {
            if !self.frame.info[handle].is_empty() {
                self.locate(variables.get_span(handle));
                let lvalue = self.global_variable(variable, self.written[handle.index()])?;
                self.globals[handle.index()] = Some(self.low.pointer(lvalue));
                has_zeroed |= variable.space == AddressSpace::WorkGroup;
            }
        }
        if has_zeroed {
            self.low.barrier(Scope::WorkGroup, Spaces::LOCAL);
        }
        for argument in &entry.function.arguments {
            let item = self.input(argument.binding.as_ref(), argument.ty)?;
            self.frame.arguments.push(item);
        }
        self.body()?;
        self.low.finish_kernel()
    }

    fn global_variable(&mut self, variable: &GlobalVariable, is_written: bool) -> Result<Lvalue> {
        let (layout, name) = (self.layout(variable.ty)?, variable.name.as_deref());
        match variable.space {
            AddressSpace::Storage { .. } | AddressSpace::Uniform | AddressSpace::Immediate => {
                let order = |it: naga::ResourceBinding| Order::Bound { group: it.group, binding: it.binding };
                let volatile = MemoryDecorations::COHERENT | MemoryDecorations::VOLATILE;
                let lvalue = self.low.buffer(Buffer {
                    name,
                    layout,
                    order: variable.binding.map_or(Order::Immediate, order),
                    read_only: !variable.space.access().intersects(StorageAccess::STORE | StorageAccess::ATOMIC),
                    is_volatile: variable.memory_decorations.intersects(volatile),
                    is_aliased: false,
                })?;
                self.low.keep(lvalue);
                Ok(lvalue)
            }
            AddressSpace::Private => {
                let initial = variable.init.map(|value| self.global_expression(value)).transpose()?;
                match initial.filter(|&item| !is_written && self.is_table(item, layout)) {
                    Some(item) => self.low.table(item, layout),
                    None => self.low.private(layout).and_then(|lvalue| self.initialise(lvalue, initial)),
                }
            }
            AddressSpace::WorkGroup => {
                let lvalue = self.low.shared(name, layout)?;
                self.low.zero_shared(lvalue).map(|()| lvalue)
            }
            space => self.low.unsupported(format!("the address space {space:?} is not supported")),
        }
    }

    /// A parameter of an entry point: a built-in value, or a structure of them.
    fn input(&mut self, binding: Option<&Binding>, ty: Handle<naga::Type>) -> Result<Item> {
        let builtin = match (binding, &self.shader.types[ty].inner) {
            (Some(Binding::BuiltIn(builtin)), _) => match builtin {
                BuiltIn::GlobalInvocationId => spirv::BuiltIn::GlobalInvocationId,
                BuiltIn::LocalInvocationId => spirv::BuiltIn::LocalInvocationId,
                BuiltIn::LocalInvocationIndex => spirv::BuiltIn::LocalInvocationIndex,
                BuiltIn::WorkGroupId => spirv::BuiltIn::WorkgroupId,
                BuiltIn::WorkGroupSize => spirv::BuiltIn::WorkgroupSize,
                BuiltIn::NumWorkGroups => spirv::BuiltIn::NumWorkgroups,
                BuiltIn::NumSubgroups => spirv::BuiltIn::NumSubgroups,
                BuiltIn::SubgroupId => spirv::BuiltIn::SubgroupId,
                BuiltIn::SubgroupSize => spirv::BuiltIn::SubgroupSize,
                BuiltIn::SubgroupInvocationId => spirv::BuiltIn::SubgroupLocalInvocationId,
                _ => return self.low.unsupported(format!("the built-in value {builtin:?} is not supported")),
            },
            (None, naga::TypeInner::Struct { members, .. }) => {
                let input =
                    |member: &naga::StructMember| self.nested(|it| it.input(member.binding.as_ref(), member.ty));
                let items = members.iter().map(input).collect::<Result<Vec<_>>>()?;
                return self.low.compose(self.layout(ty)?, &items);
            }
            _ => return self.low.invalid("a compute shader takes only built-in values"),
        };
        self.low.input(builtin).and_then(|lvalue| self.low.load(lvalue))
    }
}
