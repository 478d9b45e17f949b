//! Wavelift's legalizer and instruction selector.
//!
//! A kernel goes through [`legalize::Legalizer`], [`Optimizer`], [`Selector::analyse`], [`Selector::select`] and
//! [`addr64::rewrite`].

mod abi;
pub mod addr64;
mod dead;
mod divergence;
mod layout;
pub mod legalize;
mod optimize;
mod pair_lds;
mod select;
mod structure;
mod survey;

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::{Cfg, Graph};
use wavelift_ir::{Error, Global, Kernel, Module, Position, Type, Value};
use wavelift_mc::Target;
use wavelift_mc::object::{Descriptor, KernelInfo};
use wavelift_mir::Function;

use crate::abi::Abi;
use crate::legalize::Legal;
pub use crate::optimize::Optimizer;

/// A legal and tidy kernel, and what surrounds it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub position: Position,
    /// The types that the arguments had before legalization.
    pub arg_types: &'a [Type],
    /// The code object's symbol for each global that is not in LDS.
    pub symbols: &'a SecondaryMap<Global, u16>,
    pub legal: &'a Legal,
    pub cfg: &'a Cfg,
    pub uses: &'a SecondaryMap<Value, u32>,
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
}

impl Selector {
    /// Finds what a kernel uses, which of its values are uniform, and how its lanes part and meet again.
    pub fn analyse(&mut self, input: Input<'_>) -> Result<(), Error> {
        let select::Analyses { survey, layout, divergence, structure } = &mut self.analyses;
        survey.compute(input);
        layout.compute(input, survey)?;
        divergence.compute(&input.legal.body, input.cfg, survey);
        structure.compute(
            &input.legal.body,
            input.cfg,
            divergence,
            input.sgpr_budget.min(input.target.addressable_sgprs()),
        );
        Ok(())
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
        let select::Analyses { survey, layout, .. } = &self.analyses;
        let abi = Abi::new(input, survey, layout);
        function.clear();
        (function.frame, function.reserved_sgprs, function.lds_size) = (abi.frame, abi.reserved_sgprs, layout.lds_size);
        function.max_group_size =
            input.kernel.group_size.map_or(input.kernel.max_group_size, |size| size.iter().product());
        select::select(input, &self.analyses, &abi, &mut self.state, function)?;
        self.dead_code.run(function);
        if survey.needs.local_memory {
            pair_lds::run(function);
        }
        abi.describe(input, survey, info);
        (info.lds_size, info.max_group_size) = (layout.lds_size, function.max_group_size);
        Ok(abi.descriptor)
    }
}
