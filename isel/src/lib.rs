//! Wavelift's legalizer and instruction selector.
//!
//! A kernel goes through [`legalize::Legalizer`], [`Merger`], [`Selector::analyse`], [`Selector::select`],
//! [`Selector::remove_dead_code`], [`Selector::pair_lds`] and [`addr64::rewrite`].

#![warn(missing_docs)]

mod abi;
pub mod addr64;
mod callees;
mod dead;
mod divergence;
mod layout;
pub mod legalize;
mod memory_opcodes;
mod merge;
mod pair_lds;
mod reconvergence;
mod select;
mod usage;

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::{Cfg, Graph};
use wavelift_ir::{Error, Func, Global, Kernel, Module, Position, Signature, Type, Value};
use wavelift_mc::Target;
use wavelift_mc::object::{Descriptor, KernelInfo, RegisterUse};
use wavelift_mir::Function;
use wavelift_opt::{Collective, ROW_BCAST_15, UniformAtomic, Waves};

use crate::abi::Abi;
pub use crate::callees::{Callees, Summary};
use crate::legalize::Legal;
pub use crate::merge::{Merged, Merger};

/// A legalized and optimized kernel or function, with its context.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The module of its globals and inline assembly.
    pub module: &'a Module,
    /// What it has in common with any function.
    pub signature: Signature<'a>,
    /// Which function of the module it is.
    pub func: Func,
    /// The functions that it may call.
    pub callees: &'a Callees,
    /// Its attributes and arguments. A function has those that hold of all its kernels.
    pub kernel: &'a Kernel,
    /// Where errors about the whole kernel point.
    pub position: Position,
    /// The types that the arguments had before legalization.
    pub arg_types: &'a [Type],
    /// The code object's symbol for each global that is not in LDS.
    pub symbols: &'a SecondaryMap<Global, u16>,
    /// Its code.
    pub legal: &'a Legal,
    /// The control-flow graph of that code.
    pub cfg: &'a Cfg,
    /// How many uses each value has.
    pub uses: &'a SecondaryMap<Value, u32>,
    /// The processor to compile for.
    pub target: Target,
    /// A cap on SGPRs, below the target's own.
    pub sgpr_budget: u32,
}

/// Turns kernels into machine IR. It keeps its allocations from one to the next.
#[derive(Default)]
pub struct Selector {
    analyses: select::Analyses,
    state: select::State,
    dead_code: dead::DeadCode,
    lds_pairer: pair_lds::LdsPairer,
}

impl Selector {
    /// Finds what a kernel uses, which of its values are uniform, and where its lanes diverge and reconverge.
    pub fn analyse(&mut self, input: Input<'_>) -> Result<(), Error> {
        let select::Analyses { usage, layout, divergence, reconvergence } = &mut self.analyses;
        usage.compute(input);
        layout.compute(input, usage)?;
        divergence.compute(&input.legal.body, input.cfg, usage);
        reconvergence.compute(
            &input.legal.body,
            input.cfg,
            divergence,
            input.legal.is_callee,
            input.sgpr_budget.min(input.target.addressable_sgprs()),
        );
        Ok(())
    }

    /// The buffer operations of the kernel that was analysed last whose scalar operands may differ between lanes, in
    /// the order of the code. [`Selector::select`] takes those of the first lane.
    pub fn divergent_buffer_accesses(&self, Input { legal, cfg, .. }: Input<'_>) -> Vec<Value> {
        let select::Analyses { usage, divergence, .. } = &self.analyses;
        let is_divergent = |&access: &Value| {
            let (args, block) = (legal.body.args(access), legal.body[access].block.unwrap());
            [args[0], args[2]].into_iter().any(|arg| !divergence.is_same_everywhere(&legal.body, cfg, arg, block))
        };
        usage.buffer_accesses.iter().copied().filter(is_divergent).collect()
    }

    /// The same for the calls whose callee may differ.
    pub fn divergent_calls(&self, Input { legal, cfg, .. }: Input<'_>) -> Vec<Value> {
        let (select::Analyses { usage, divergence, .. }, body) = (&self.analyses, &legal.body);
        let is_uniform = |call: Value| {
            callees::named_callee(body, call).is_some()
                || divergence.is_same_everywhere(body, cfg, body.args(call)[0], body[call].block.unwrap())
        };
        usage.calls.iter().copied().filter(|&call| !is_uniform(call)).collect()
    }

    /// That of the kernel or function that was analysed last, given its own registers and the bytes of its own frame.
    pub fn summary(&self, registers: RegisterUse, frame: u32) -> Summary {
        let usage = &self.analyses.usage;
        let mut summary = Summary { needs: usage.needs, ..usage.callees };
        summary.registers.add(registers);
        summary.stack = summary.stack.saturating_add(frame);
        summary.has_dynamic_stack |= usage.grows_frame;
        summary
    }

    /// The atomics of the kernel that was analysed last that one lane should do for its wave, in the order of the code.
    pub fn uniform_atomics(&self, Input { legal, cfg, uses, target, .. }: Input<'_>) -> Vec<UniformAtomic> {
        let (select::Analyses { usage, divergence, .. }, body) = (&self.analyses, &legal.body);
        let uniform = usage.atomics.iter().filter_map(|&value| {
            let is_uniform =
                |arg| divergence.is_same_everywhere(body, cfg, body.args(value)[arg], body[value].block.unwrap());
            is_uniform(0).then(|| UniformAtomic { value, has_uniform_operand: is_uniform(1) })
        });
        uniform.filter(|it| it.is_worth_combining(body, cfg, uses[it.value] > 0, target.has_dpp_control(0))).collect()
    }

    /// The operations of the kernel that was analysed last that [`Selector::select`] needs expanded, in the order of
    /// the code, with the waves that run them. `None` if there are none.
    pub fn collectives(&self, Input { legal, kernel, target, .. }: Input<'_>) -> Option<(Vec<Collective>, Waves)> {
        let select::Analyses { usage, divergence, .. } = &self.analyses;
        if usage.collectives.is_empty() {
            return None;
        }
        let items = kernel.most_items();
        let waves = Waves {
            size: target.wave_size(),
            lanes: items.next_power_of_two().min(target.wave_size()),
            has_dpp: target.has_dpp_control(0),
            has_row_broadcast: target.has_dpp_control(ROW_BCAST_15),
            has_permlane16: target.has_permlane16(),
            has_permlane64: target.has_permlane64(),
        };
        let starts_full = kernel.whole_groups && kernel.group_size.is_some() && items.is_multiple_of(waves.lanes);
        let collective = |&value: &Value| {
            let flow = divergence.blocks[legal.body[value].block.unwrap()];
            Collective { value, is_full: starts_full && flow.resume.is_none() && flow.divergent_loop.is_none() }
        };
        Some((usage.collectives.iter().map(collective).collect(), waves))
    }

    /// The control-flow graph of the kernel that was analysed last, for Graphviz. Divergent branches are red.
    pub fn graph(&self, input: Input<'_>) -> String {
        Graph(&input.legal.body).to_dot(|block| match () {
            _ if !input.cfg.is_reachable(block) => "style = invis",
            _ if self.analyses.divergence.blocks[block].splits => "color = red xlabel = divergent",
            _ => "",
        })
    }

    /// Selects the instructions of the kernel that was analysed last. Fills in its arguments and LDS in `info`, and
    /// gives a descriptor that lacks only what depends on register allocation.
    pub fn select(
        &mut self,
        input: Input<'_>,
        function: &mut Function,
        info: &mut KernelInfo,
    ) -> Result<Descriptor, Error> {
        let select::Analyses { usage, layout, .. } = &self.analyses;
        let abi = Abi::new(input, usage, layout);
        function.clear();
        (function.frame, function.reserved_sgprs, function.lds_size) = (abi.frame, abi.reserved_sgprs, layout.lds_size);
        function.reserved_vgprs = abi.reserved_vgprs;
        function.max_group_size = input.kernel.most_items();
        function.max_vgprs = vgpr_limit(input.kernel, input.target);
        select::select(input, &self.analyses, &abi, &mut self.state, function)?;
        abi.describe(input, usage, info);
        (info.lds_size, info.max_group_size) = (layout.lds_size, function.max_group_size);
        Ok(abi.descriptor)
    }

    /// Drops the selected instructions whose results nothing uses.
    pub fn remove_dead_code(&mut self, function: &mut Function) {
        self.dead_code.run(function);
    }

    /// Joins accesses to LDS in pairs.
    pub fn pair_lds(&mut self, function: &mut Function, target: Target) {
        self.lds_pairer.run(function, target);
    }

    /// Whether the kernel that was analysed last accesses LDS.
    pub fn uses_lds(&self) -> bool {
        self.analyses.usage.needs.local_memory
    }
}

/// The most vector registers that a kernel's hints allow, or zero if it has none.
fn vgpr_limit(kernel: &Kernel, target: Target) -> u32 {
    let for_waves = (kernel.min_waves > 1).then(|| target.vector_registers_for_waves(kernel.min_waves));
    // As in LLVM, the number is granted again for AGPRs.
    let named =
        (kernel.max_vgprs != 0).then(|| kernel.max_vgprs.saturating_mul(1 + u32::from(target.has_unified_vgpr_file())));
    for_waves.into_iter().chain(named).min().unwrap_or(0)
}
