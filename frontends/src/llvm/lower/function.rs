//! A function's signature, and what a kernel's attributes ask of the target.

use wavelift_ir::{Access, AddressSpace, Block, Func, Kernel, KernelArg, Op, SlotData, Type};

use super::Lowering;
use super::copy::Region;
use super::memory::MAX_PROMISED_ALIGN;
use super::operand::Local;
use super::parts::Parts;
use super::stack::ARGUMENT_LIST;
use crate::emitter::Emitter;
use crate::llvm::attributes::{Attributes, Features};
use crate::llvm::records::{Function, Parameter};
use crate::llvm::types::Ty;
use crate::llvm::{Result, unsupported};

impl Lowering<'_> {
    pub fn function(&mut self, source: &Function, func: Func) -> Result<()> {
        let (records, position) = (self.records, self.out.body.position);
        self.start_body(func);
        self.high_bits = source.attributes.high_bits.unwrap_or(0);
        // About a third of the values are constants. Growing step by step would copy them, and touch twice the memory.
        self.out.body.insts.reserve(source.instructions.indices().len() * 3 / 2 + source.parameters.indices().len());
        self.tables.locals.clear();
        self.tables.locals.resize(source.locals as usize, Local::Unset);

        let results = self.result_types(source.result)?;
        let mut kernel = if source.is_kernel { Some(self.kernel(source.attributes)?) } else { None };
        for parameter in source.parameters.of(&records.parameters) {
            self.parameter(parameter, kernel.as_mut())?;
        }
        if source.is_variadic && source.is_kernel {
            return self.invalid("a kernel cannot take variable arguments");
        }
        self.variable_arguments = source.is_variadic.then(|| self.out.body.add_param(Block::ENTRY, ARGUMENT_LIST));
        if let Some(kernel) = &mut kernel {
            self.kernel_metadata(kernel, source.attachments)?;
        }
        self.blocks(source.instructions.of(&records.instructions))?;

        self.values_left = self.values_left.saturating_sub(self.out.size());
        let (function, body) = (&mut self.module.functions[func], std::mem::take(&mut self.out).body);
        (function.kernel, function.results, function.position, function.body) = (kernel, results, position, body);
        // Without optimisation, clang makes every function `noinline`, whatever its author said.
        function.inlining =
            source.attributes.inlining.filter(|_| !source.attributes.is_unoptimised).unwrap_or_default();
        Ok(())
    }

    /// Points the emitter at the entry block of a function, keeping the position.
    pub fn start_body(&mut self, func: Func) {
        let position = self.out.body.position;
        self.out = Emitter::default();
        self.out.body = std::mem::take(&mut self.module.functions[func].body);
        self.out.body.position = position;
        self.out.block = self.out.body.add_block().into();
    }

    /// A kernel that has no arguments yet.
    pub fn kernel(&mut self, found: Attributes) -> Result<Kernel> {
        if let Some((name, position)) = found.unsupported_mode {
            unsupported!(position, "this setting of `{name}` is not supported");
        }
        self.target = self.target.or(found);
        let target = |it: Attributes| (it.processor.map(|name| self.records.string(name)), it.features);
        if target(found.or(self.target)) != target(self.target) {
            return self.unsupported("this kernel is for another processor, mode or wave size than an earlier one");
        }
        let mut kernel = Kernel::default();
        kernel.max_group_size = found.max_group_size.unwrap_or(kernel.max_group_size);
        (kernel.min_waves, kernel.max_vgprs) = (found.min_waves.unwrap_or(0), found.max_vgprs.unwrap_or(0));
        kernel.whole_groups = found.whole_groups.unwrap_or(false);
        kernel.role = found.role.unwrap_or_default();
        kernel.opencl_version = self.opencl_version();
        kernel.unused_services = found.unused_services;
        (kernel.no_ieee_mode, kernel.no_dx10_clamp) = (found.no_ieee_mode, found.no_dx10_clamp);
        kernel.flush_f16_f64_denormals = found.flush_denormals.unwrap_or(false);
        kernel.flush_f32_denormals = found.flush_f32_denormals.or(found.flush_denormals).unwrap_or(false);
        Ok(kernel)
    }

    /// Gives the module the target that its kernels agree on.
    pub fn set_target(&mut self) -> Result<()> {
        let processor = self.target.processor.map(|name| self.records.string(name));
        self.module.processor = processor.or(self.records.processor.as_deref()).map(str::to_owned);
        let Features { wave_size, xnack, sramecc } = self.target.features;
        (self.module.wave_size, self.module.xnack, self.module.sramecc) = (wave_size, xnack, sramecc);
        Ok(())
    }

    fn parameter(&mut self, parameter: &Parameter, kernel: Option<&mut Kernel>) -> Result<()> {
        let (ty, attributes) = (parameter.ty, &parameter.attributes);
        self.out.body.position = parameter.position;
        let mut parts = match kernel {
            Some(kernel) => self.kernel_parameter(kernel, parameter)?,
            None => self.each_leaf(ty, |out, leaf| out.body.add_param(Block::ENTRY, leaf.ty))?,
        };
        if let Some(pointee) = attributes.by_value {
            let (Ty::Single(ty), Parts::One(original)) = (ty, parts) else {
                return self.invalid("`byval` needs a pointer");
            };
            let layout = self.types.layout(pointee);
            let align = attributes.align.unwrap_or(1);
            let copy = self.stack_slot(layout.size, align.max(layout.align), ty)?;
            let size = self.out.constant(Type::I32, layout.size);
            self.out.copy(Region::new(copy, align.max(layout.align)), Region::new(original, align), size, false);
            parts = Parts::One(copy);
        }
        self.tables.locals[parameter.local as usize] = Local::Value(parts);
        self.check_size()
    }

    fn kernel_parameter(&mut self, kernel: &mut Kernel, parameter: &Parameter) -> Result<Parts> {
        let (ty, found) = (parameter.ty, &parameter.attributes);
        if found.by_value.is_some() {
            return self.invalid("a kernel cannot take an argument `byval`; use `byref`");
        }
        let mut arg = KernelArg {
            name: self.records.string(parameter.name).to_owned(),
            no_alias: found.no_alias,
            read_only: found.read_only,
            align_log2: found.align.unwrap_or(1).min(MAX_PROMISED_ALIGN).trailing_zeros() as u8,
            ..KernelArg::default()
        };
        let in_place = found.by_reference.or(Some(ty).filter(|ty| !matches!(ty, Ty::Single(_))));
        if let Some(layout) = in_place.map(|ty| self.types.layout(ty)) {
            let align = found.align.unwrap_or(layout.align);
            arg.in_place = Some(SlotData { size: self.checked_size(layout.size)?, align });
            arg.align_log2 = align.trailing_zeros() as u8;
        }
        let param_ty = match ty {
            Ty::Single(ty) if in_place.is_none() => {
                // The host has no address of local or private memory to pass in a flat pointer.
                if ty == Type::ptr(AddressSpace::Flat) { Type::ptr(AddressSpace::Global) } else { ty }
            }
            _ => Type::ptr(AddressSpace::Constant),
        };
        let (param, access) = (self.out.body.add_param(Block::ENTRY, param_ty), Access::aligned(1 << arg.align_log2));
        kernel.args.push(arg);
        match ty {
            Ty::Single(ty) if ty == param_ty => Ok(Parts::One(param)),
            Ty::Single(ty) => Ok(Parts::One(self.out.typed(Op::SpaceCast, ty, &[param]))),
            _ => self.load_parts(ty, param, access),
        }
    }
}
