//! What comes before a shader's first statement: the kernel's arguments, its variables and the built-in values.

use naga::valid::FunctionInfo;
use naga::{Binding, BuiltIn, EntryPoint, GlobalVariable, MemoryDecorations, StorageAccess};
use wavelift_ir::{
    Access, AddressSpace, Axis, Block, Builtin, Exit, Hints, Kernel, KernelArg, Op, SlotData, Spaces, Type, Value,
};

use super::memory::{ALIGN, Place};
use super::shape::Shape;
use super::{Frame, Item, Result, Translator};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

impl<'a> Translator<'a> {
    pub fn kernel(&mut self, entry: &'a EntryPoint, info: &'a FunctionInfo) -> Result<()> {
        let func = self.module.add_function(&entry.name);
        self.out.body = std::mem::take(&mut self.module.functions[func].body);
        self.out.block = self.out.body.add_block().into();
        self.locate(entry.function.body.span_iter().next().map_or(naga::Span::UNDEFINED, |(_, &span)| span));
        let (position, size) = (self.out.body.position, entry.workgroup_size);
        let max_group_size = size.into_iter().fold(1, u32::saturating_mul);
        if !(1..=1024).contains(&max_group_size) {
            return self.fail(format!("`{}` has {max_group_size} invocations in a workgroup; 1024 fit", entry.name));
        }
        let args = self.global_variables(info, size)?;
        let mut frame = Frame::new(&entry.function, info);
        for argument in &entry.function.arguments {
            frame.arguments.push(self.input(argument.binding.as_ref(), argument.ty, size)?);
        }
        self.body(frame)?;
        self.out.end(Exit::Return(Default::default()), &[]);

        self.work += self.out.body.insts.len();
        let function = &mut self.module.functions[func];
        (function.body, function.position) = (std::mem::take(&mut self.out.body), position);
        // Both languages allow flushing, which makes division and square roots cheaper.
        let kernel = Kernel { whole_groups: true, flush_f32_denormals: true, ..Kernel::default() };
        function.kernel = Some(Kernel { args, group_size: Some(size), max_group_size, ..kernel });
        Ok(())
    }

    /// Gives a place to each variable that the kernel uses, and returns its arguments.
    fn global_variables(&mut self, info: &FunctionInfo, group_size: [u32; 3]) -> Result<Vec<KernelArg>> {
        let variables = &self.shader.global_variables;
        let mut used: Vec<_> = variables.iter().filter(|&(handle, _)| !info[handle].is_empty()).collect();
        used.sort_by_key(|(_, variable)| variable.binding.map_or((1, 0, 0), |it| (0, it.group, it.binding)));
        self.globals.clear();
        self.globals.resize(variables.len(), None);
        self.work += variables.len();

        let (mut args, mut has_zeroed) = (Vec::new(), false);
        for &(handle, variable) in &used {
            self.locate(variables.get_span(handle));
            let shape = self.named_shape(variable.ty)?;
            let place = match variable.space {
                naga::AddressSpace::Storage { .. } | naga::AddressSpace::Uniform | naga::AddressSpace::Immediate => {
                    self.buffer(variable, shape, &mut args)
                }
                naga::AddressSpace::Private => {
                    let (place, initial) = (self.slot(shape)?, variable.init);
                    if initial.is_some() || self.is_guarded {
                        let item = initial.map(|value| self.global_expression(value, None)).transpose()?;
                        self.store(place, shape, item.map(|(item, _)| item))?;
                    }
                    place
                }
                naga::AddressSpace::WorkGroup => {
                    let global = self.add_data(variable.name.as_deref(), shape, None)?;
                    let place = self.data_place(global);
                    if variable.init.is_some() || self.is_guarded {
                        self.zero_together(place, self.module.globals[global].size, group_size)?;
                        has_zeroed = true;
                    }
                    place
                }
                space => return self.fail(format!("the address space {space:?} is not supported")),
            };
            self.globals[handle.index()] = Some(place);
        }
        if has_zeroed {
            self.barrier(Spaces::LOCAL);
        }
        for (handle, variable) in used {
            if self.is_open_ended(variable.ty)
                && let Some(place) = &mut self.globals[handle.index()]
            {
                place.buffer = Some((self.out.body.add_param(Block::ENTRY, Type::I32), 0));
                let name = variable.name.as_ref().map(|name| format!("{name}.size")).unwrap_or_default();
                args.push(KernelArg { name, ..KernelArg::default() });
            }
        }
        Ok(args)
    }

    fn buffer(&mut self, variable: &GlobalVariable, shape: Shape, args: &mut Vec<KernelArg>) -> Place {
        let is_immediate = variable.space == naga::AddressSpace::Immediate;
        let read_only = !variable.space.access().intersects(StorageAccess::STORE | StorageAccess::ATOMIC);
        args.push(KernelArg {
            name: variable.name.clone().unwrap_or_default(),
            no_alias: !is_immediate,
            read_only,
            align_log2: ALIGN.ilog2() as u8,
            in_place: is_immediate.then_some(SlotData { size: shape.size(), align: ALIGN }),
        });
        let space = if is_immediate { AddressSpace::Constant } else { AddressSpace::Global };
        let mut place = Place::new(self.out.body.add_param(Block::ENTRY, Type::ptr(space)));
        if variable.memory_decorations.intersects(MemoryDecorations::COHERENT | MemoryDecorations::VOLATILE) {
            place.access.hints = Hints::VOLATILE;
        } else if read_only {
            place.access.hints = Hints::INVARIANT;
        }
        place
    }

    /// Has the invocations of a group share the work of zeroing a variable.
    fn zero_together(&mut self, place: Place, bytes: u32, group_size: [u32; 3]) -> Result<()> {
        let (first, invocations) = (self.local_index(group_size), group_size.iter().product());
        let zero = |this: &mut Self, index| {
            let (place, zero) = (this.element(place, 4, index), this.out.constant(Type::I32, 0));
            this.out.typed(Op::Store(place.access), Type::VOID, &[place.address, zero]);
            Ok(())
        };
        let dwords = bytes / 4;
        if dwords > invocations {
            return self.count_up(first, dwords, invocations, zero);
        }
        // Those that have no dword of their own write the last one again.
        let index = self.out.op_imm(Op::UMin, first, dwords.saturating_sub(1).into());
        zero(self, index)
    }

    /// A parameter of an entry point: a built-in value, or a structure of them.
    fn input(&mut self, binding: Option<&Binding>, ty: naga::Handle<naga::Type>, size: [u32; 3]) -> Result<Item> {
        let shape = self.named_shape(ty)?;
        match (binding, shape) {
            (Some(&Binding::BuiltIn(BuiltIn::LocalInvocationIndex)), _) => Ok(Item::Value(self.local_index(size))),
            (Some(&Binding::BuiltIn(builtin)), _) => {
                let [x, y, z] = AXES.map(|axis| self.coordinate(builtin, axis, size));
                Ok(Item::Value(self.out.vector(&[x?, y?, z?])))
            }
            (None, Shape::Struct { members, .. }) => {
                let place = self.slot(shape)?;
                for (index, member) in (0..).zip(members) {
                    let item = self.nested(|this| this.input(member.binding.as_ref(), member.ty, size))?;
                    let place = self.member(place, shape, index);
                    self.store(place, self.named_shape(member.ty)?, Some(item))?;
                }
                Ok(Item::Place(place))
            }
            _ => self.fail("a compute shader takes only built-in values"),
        }
    }

    fn local_id(&mut self, axis: Axis, size: [u32; 3]) -> Value {
        match size[axis as usize] {
            1 => self.out.constant(Type::I32, 0),
            _ => self.out.typed(Op::Builtin(Builtin::LocalId(axis)), Type::I32, &[]),
        }
    }

    fn local_index(&mut self, size: [u32; 3]) -> Value {
        let mut index = self.local_id(Axis::Z, size);
        for axis in [Axis::Y, Axis::X] {
            let (before, id) = (self.out.op_imm(Op::Mul, index, size[axis as usize].into()), self.local_id(axis, size));
            index = self.out.op(Op::Add, &[before, id]);
        }
        index
    }

    fn coordinate(&mut self, builtin: BuiltIn, axis: Axis, size: [u32; 3]) -> Result<Value> {
        let length = u64::from(size[axis as usize]);
        let group = |this: &mut Self| this.out.typed(Op::Builtin(Builtin::GroupId(axis)), Type::I32, &[]);
        Ok(match builtin {
            BuiltIn::LocalInvocationId => self.local_id(axis, size),
            BuiltIn::WorkGroupId => group(self),
            BuiltIn::WorkGroupSize => self.out.constant(Type::I32, length),
            BuiltIn::GlobalInvocationId => {
                let (group, id) = (group(self), self.local_id(axis, size));
                let start = self.out.op_imm(Op::Mul, group, length);
                self.out.op(Op::Add, &[start, id])
            }
            BuiltIn::NumWorkGroups => {
                // Where the dispatch packet has the size of the grid.
                const GRID_SIZES: u64 = 12;
                let packet = self.out.typed(Op::Builtin(Builtin::DispatchPtr), Type::ptr(AddressSpace::Constant), &[]);
                let address = self.out.offset(packet, GRID_SIZES + 4 * axis as u64, Default::default());
                let grid = self.out.typed(Op::Load(Access::aligned(4)), Type::I32, &[address]);
                self.out.op_imm(Op::UDiv, grid, length)
            }
            _ => return self.fail(format!("the built-in value {builtin:?} is not supported")),
        })
    }
}
