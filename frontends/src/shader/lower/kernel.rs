//! A kernel's interface: its arguments and the built-in values.

use spirv::BuiltIn;
use wavelift_ir::{
    Access, AddressSpace, Axis, Block, BufferAccess, Builtin, Flags, Global, Hints, Kernel, KernelArg, Op, SlotData,
    Type, Value,
};

use super::memory::{ALIGN, Base, Root};
use super::{FloatControls, Layout, Lowering, Lvalue, Result, subgroup};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

/// A buffer's binding, which orders it among the arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Bound { group: u32, binding: u32 },
    Immediate,
}

/// A storage or uniform buffer, or the immediate data.
pub struct Buffer<'a> {
    pub name: Option<&'a str>,
    pub layout: Layout,
    pub order: Order,
    pub read_only: bool,
    pub is_volatile: bool,
    /// It may overlap the other buffers that say so.
    pub is_aliased: bool,
}

/// All the variables that have one binding.
struct Argument {
    order: Order,
    arg: KernelArg,
    /// It ends in an array with no length, so another argument gives its size.
    has_size: bool,
    /// The bytes that the host must provide in any case.
    least_size: u32,
    is_used: bool,
}

#[derive(Default)]
pub(super) struct Interface {
    group_size: [u32; 3],
    buffers: Vec<Argument>,
    /// Some binding has both a read-only variable and a writable one, so its loads are not invariant after all.
    has_false_invariants: bool,
    /// The memory of [`Lowering::shared_block`].
    pub shared_block: Option<Global>,
    pub private_variables: u32,
    pub has_convergent_operations: bool,
}

impl Interface {
    pub fn invocations(&self) -> u32 {
        self.group_size.iter().product()
    }

    pub fn buffer_space(&self, number: u16) -> AddressSpace {
        if self.is_bound(number) { AddressSpace::Global } else { AddressSpace::Constant }
    }

    pub fn is_bound(&self, number: u16) -> bool {
        self.buffers[usize::from(number)].order != Order::Immediate
    }

    pub fn has_size(&self, number: u16) -> bool {
        self.buffers[usize::from(number)].has_size
    }

    pub fn least_size(&self, number: u16) -> u32 {
        self.buffers[usize::from(number)].least_size
    }
}

impl Lowering {
    /// Starts a kernel at the current position. Items of earlier kernels are void.
    pub fn start_kernel(&mut self, name: &str, group_size: [u32; 3], floats: FloatControls) -> Result<()> {
        let invocations = group_size.into_iter().fold(1, u32::saturating_mul);
        if invocations == 0 {
            return self.invalid(format!("`{name}` has no invocations in a workgroup"));
        } else if invocations > 1024 {
            return self.over_limit(format!("`{name}` has {invocations} invocations in a workgroup; 1024 fit"));
        }
        self.start_function(name.into());
        self.kernel.buffers.clear();
        let buffers = std::mem::take(&mut self.kernel.buffers);
        (self.kernel, self.floats) = (Interface { group_size, buffers, ..Interface::default() }, floats);
        self.callees.clear();
        self.lvalues.clear();
        self.aggregates.clear();
        self.parts.clear();
        Ok(())
    }

    pub fn finish_kernel(&mut self) -> Result<()> {
        let (args, group_size) = (self.arguments(), self.kernel.group_size);
        let func = self.finish_function()?;
        if self.kernel.has_false_invariants {
            // The other read-only buffers lose little, as their arguments still say what they are.
            let functions = self.module.functions.values_mut().skip(func.as_u32() as usize);
            for inst in functions.flat_map(|function| function.body.insts.values_mut()) {
                if let Op::Load(Access { hints, .. }) | Op::BufferLoad(BufferAccess { hints, .. }) = &mut inst.op {
                    hints.remove(Hints::INVARIANT);
                }
            }
        }
        let function = &mut self.module.functions[func];
        let [flush_f32_denormals, flush_f16_f64_denormals] = [Type::F32, Type::F64].map(|ty| self.floats.flushes(ty));
        let kernel = Kernel { whole_groups: true, flush_f32_denormals, flush_f16_f64_denormals, ..Kernel::default() };
        let max_group_size = self.kernel.invocations();
        function.kernel = Some(Kernel { args, group_size: Some(group_size), max_group_size, ..kernel });
        Ok(())
    }

    /// Gives the entry block a parameter for each buffer that is used, and then for each size.
    fn arguments(&mut self) -> Vec<KernelArg> {
        let mut params = smallvec::SmallVec::<[_; 8]>::new();
        for number in 0..self.kernel.buffers.len() as u16 {
            let [pointer, size_param] = [Root::Buffer(number), Root::BufferSize(number)].map(|it| self.root_value(it));
            let Argument { order, ref mut arg, has_size, least_size, is_used } =
                self.kernel.buffers[usize::from(number)];
            if is_used && has_size {
                let size =
                    KernelArg { name: [&arg.name, ".size"].concat(), size_of: arg.binding, ..KernelArg::default() };
                params.push(((true, order), size_param, size));
            }
            if is_used {
                params.push(((false, order), pointer, std::mem::take(arg)));
            }
            (self.out.body[pointer].op, self.out.body[size_param].op) = (Op::Undef, Op::Const(least_size.into()));
        }
        params.sort_unstable_by_key(|&(key, ..)| key);
        let body = &mut self.out.body;
        for &(_, param, _) in &params {
            (body[param].op, body[param].block) = (Op::Param, Block::ENTRY.into());
            body.blocks[Block::ENTRY].params.push(param, &mut body.lists);
        }
        params.into_iter().map(|(.., arg)| arg).collect()
    }

    /// It becomes an argument once it is read or written, or its length is asked for. Variables with one binding share
    /// their argument.
    pub fn buffer(
        &mut self,
        Buffer { name, layout, order, read_only, is_volatile, is_aliased }: Buffer,
    ) -> Result<Lvalue> {
        let (is_immediate, is_invariant) = (order == Order::Immediate, read_only && !is_aliased);
        self.add_work(self.kernel.buffers.len() / 8)?;
        let is_runtime_sized = self.is_runtime_sized(layout);
        let buffers = &mut self.kernel.buffers;
        let number = buffers.iter().position(|buffer| buffer.order == order).unwrap_or_else(|| {
            let (binding, name) = match (order, name.filter(|name| !name.is_empty())) {
                (Order::Bound { group, binding }, None) => {
                    (Some([group, binding]), format!("set{group}.binding{binding}"))
                }
                (Order::Bound { group, binding }, Some(name)) => (Some([group, binding]), name.into()),
                (Order::Immediate, name) => (None, name.unwrap_or("immediate").into()),
            };
            let (no_alias, align_log2) = (!is_immediate && !is_aliased, ALIGN.ilog2() as u8);
            let arg = KernelArg { name, no_alias, read_only, align_log2, binding, ..KernelArg::default() };
            buffers.push(Argument { order, arg, has_size: false, least_size: 0, is_used: false });
            buffers.len() - 1
        });
        let Argument { arg, has_size, least_size, .. } = &mut buffers[number];
        (*has_size, *least_size) = (*has_size || is_runtime_sized, layout.size().max(*least_size));
        if is_immediate {
            arg.in_place = Some(SlotData { size: *least_size, align: ALIGN });
        } else {
            self.kernel.has_false_invariants |= is_invariant != (arg.read_only && arg.no_alias);
            (arg.read_only, arg.no_alias) = (arg.read_only && read_only, arg.no_alias && !is_aliased);
        }
        let hints = if is_invariant { Hints::INVARIANT } else { Hints::empty() };
        let number = number.try_into().expect("the limit on values allows fewer than 10,000 buffers");
        let mut lvalue = Lvalue::new(layout, Base::Root(Root::Buffer(number)));
        (lvalue.address.hints, lvalue.address.buffer) = (hints, Some(number));
        Ok(if is_volatile { lvalue.volatile() } else { lvalue })
    }

    /// Makes an argument of a buffer even if nothing accesses it.
    pub fn keep(&mut self, lvalue: Lvalue) {
        if let Some(number) = lvalue.address.buffer {
            self.kernel.buffers[usize::from(number)].is_used = true;
        }
    }

    pub(super) fn use_buffer(&mut self, number: u16, writes: bool) -> Result<()> {
        let buffer = &mut self.kernel.buffers[usize::from(number)];
        buffer.is_used = true;
        if writes && buffer.arg.read_only { self.invalid("this buffer cannot be written") } else { Ok(()) }
    }

    /// How many elements the array at the end of a buffer has.
    pub fn runtime_length(&mut self, lvalue: Lvalue) -> Result<Value> {
        if let (Base::Root(Root::Buffer(number)), Layout::Array { length: None, stride, .. }) =
            (lvalue.address.base, lvalue.layout)
            && self.kernel.has_size(number)
        {
            self.keep(lvalue);
            let (size, offset) = (self.root_value(Root::BufferSize(number)), lvalue.address.offset.into());
            let bytes = if offset == 0 { size } else { self.out.op_imm(Op::USubSat, size, offset) };
            return Ok(self.out.op_imm(Op::UDiv, bytes, stride.into()));
        }
        self.invalid("only a runtime-sized array at the end of a buffer has a length to ask for")
    }

    /// Has the invocations of a group share the work of zeroing a variable. A barrier must follow.
    pub fn zero_shared(&mut self, lvalue: Lvalue) -> Result<()> {
        let (first, invocations) = (self.local_index(), self.kernel.invocations());
        let zero = |this: &mut Self, index| {
            let (address, zero) = (this.indexed(lvalue.address, 4, index), this.out.constant(Type::I32, 0));
            this.store_lanes(address, zero)
        };
        let dwords = lvalue.layout.size().div_ceil(4);
        if dwords > invocations {
            return self.counted_loop(first, dwords, invocations, zero);
        }
        // Those that have no dword of their own write the last one again.
        let index = self.out.op_imm(Op::UMin, first, dwords.saturating_sub(1).into());
        zero(self, index)
    }

    /// A variable that holds a built-in value.
    pub fn input(&mut self, builtin: BuiltIn) -> Result<Lvalue> {
        use BuiltIn::*;
        let ty = match builtin {
            LocalInvocationIndex => Type::I32,
            LocalInvocationId | WorkgroupId | WorkgroupSize | GlobalInvocationId | NumWorkgroups => Type::I32.by(3),
            _ if let Some(ty) = subgroup::input_type(builtin) => ty,
            _ => return self.unsupported(format!("the built-in value {builtin:?} is not supported")),
        };
        Ok(Lvalue::new(Layout::of(ty), Base::Root(Root::Input(builtin))))
    }

    pub(super) fn builtin_value(&mut self, builtin: BuiltIn) -> Value {
        if builtin == BuiltIn::LocalInvocationIndex {
            return self.local_index();
        } else if subgroup::input_type(builtin).is_some() {
            return self.subgroup_input(builtin, self.kernel.invocations());
        }
        let lanes = AXES.map(|axis| self.coordinate(builtin, axis));
        self.out.vector(&lanes)
    }

    fn local_id(&mut self, axis: Axis) -> Value {
        match self.kernel.group_size[axis as usize] {
            1 => self.out.constant(Type::I32, 0),
            _ => self.out.typed(Op::Builtin(Builtin::LocalId(axis)), Type::I32, &[]),
        }
    }

    /// The number of an invocation along an axis, in a row of groups of which `before` come before its own.
    fn counted_from(&mut self, before: Value, axis: Axis) -> Value {
        match self.kernel.group_size[axis as usize] {
            1 => before,
            _ if self.out.body.as_const(before) == Some(0) => self.local_id(axis),
            length => {
                let (start, id) = (self.out.op_imm(Op::Mul, before, length.into()), self.local_id(axis));
                self.out.op(Op::Add, &[start, id])
            }
        }
    }

    pub(super) fn local_index(&mut self) -> Value {
        let layer = self.local_id(Axis::Z);
        [Axis::Y, Axis::X].into_iter().fold(layer, |before, axis| self.counted_from(before, axis))
    }

    fn coordinate(&mut self, builtin: BuiltIn, axis: Axis) -> Value {
        let length = u64::from(self.kernel.group_size[axis as usize]);
        let group = |this: &mut Self| this.out.typed(Op::Builtin(Builtin::GroupId(axis)), Type::I32, &[]);
        match builtin {
            BuiltIn::LocalInvocationId => self.local_id(axis),
            BuiltIn::WorkgroupId => group(self),
            BuiltIn::WorkgroupSize => self.out.constant(Type::I32, length),
            BuiltIn::GlobalInvocationId => {
                let group = group(self);
                self.counted_from(group, axis)
            }
            BuiltIn::NumWorkgroups => {
                // Where the dispatch packet has the size of the grid.
                const GRID_SIZES: u64 = 12;
                let packet = self.out.typed(Op::Builtin(Builtin::DispatchPtr), Type::ptr(AddressSpace::Constant), &[]);
                let address = self.out.offset(packet, GRID_SIZES + 4 * axis as u64, Flags::empty());
                let grid = self.out.typed(Op::Load(Access::aligned(4)), Type::I32, &[address]);
                self.out.op_imm(Op::UDiv, grid, length)
            }
            _ => unreachable!("`input` refuses the other built-in values"),
        }
    }
}
