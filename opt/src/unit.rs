//! The passes, as methods of the function that they work on.

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Body, Error, Func, Module, Signature, SlotData, Value};

use crate::address_spaces::SpaceInference;
use crate::fold::{Known, Simplifier};
use crate::forward::Forwarder;
use crate::inline::Inliner;
use crate::loops::{Hoister, Overlapper, Rotator, StrengthReducer, Unroller};
use crate::masked::MaskedAccesses;
use crate::pair_floats::FloatPairer;
use crate::promote::Promoter;
use crate::simplify_cfg::CfgSimplifier;
use crate::{
    AliasAnalysis, CallGraph, Collective, Origins, ParamNumber, UniformAtomic, UnrollBudget, Waves, entry_param_number,
};

/// The memory that the passes reuse from one function to the next.
#[derive(Default)]
pub struct Optimizer {
    inliner: Inliner,
    promoter: Promoter,
    spaces: SpaceInference,
    simplifier: Simplifier,
    known: SecondaryMap<Value, Known>,
    /// Its graph serves all the passes.
    pub(crate) cfg_simplifier: CfgSimplifier,
    rotator: Rotator,
    unroller: Unroller,
    forwarder: Forwarder,
    hoister: Hoister,
    reducer: StrengthReducer,
    overlapper: Overlapper,
    masked: MaskedAccesses,
    pairer: FloatPairer,
}

impl Optimizer {
    /// With a table here, [`Unit::inline`] gives the body new positions and notes in it what they mean.
    pub fn origins(&mut self) -> &mut Option<Origins> {
        &mut self.inliner.tracked
    }

    /// The graph of the last unit's body.
    pub fn cfg(&self) -> &Cfg {
        self.cfg_simplifier.cfg()
    }

    /// How many operands, exits and edge arguments name each value, as of the last [`Unit::simplify_cfg`] or
    /// [`Unit::remove_dead_values`].
    pub fn uses(&self) -> &SecondaryMap<Value, u32> {
        self.cfg_simplifier.uses()
    }
}

/// One function under optimisation. It need not be a kernel.
///
/// Start with [`Unit::inline`], [`Unit::copy`] or [`Unit::simplify_cfg`]. From then on each pass leaves the graph
/// current. A pass that returns a `bool` tells whether it changed the body.
pub struct Unit<'a> {
    /// The code, which the passes change.
    pub body: &'a mut Body,
    /// Finds the function's parameters in that code. Legalization changes how.
    pub param_number: ParamNumber<'a>,
    /// What the passes know of the function.
    pub signature: Signature<'a>,
    module: &'a Module,
    func: Func,
    passes: &'a mut Optimizer,
}

impl<'a> Unit<'a> {
    /// A unit that works on `body`, which stands for the body of `func`.
    pub fn new(passes: &'a mut Optimizer, module: &'a Module, func: Func, body: &'a mut Body) -> Unit<'a> {
        let signature = module.functions[func].signature();
        Unit { body, param_number: &entry_param_number, module, func, signature, passes }
    }

    /// The same with another signature than the function's own: a callee has the float mode of its kernels.
    pub fn with_signature(self, signature: Signature<'a>) -> Unit<'a> {
        Unit { signature, ..self }
    }

    /// Whether the body has a loop.
    pub fn has_loops(&self) -> bool {
        self.passes.cfg().loops().len() > 0
    }

    /// The body, with what tells its accesses apart: for a pass of another crate that leaves the graph as it is.
    pub fn with_aliases(&mut self) -> (&mut Body, AliasAnalysis<'_>) {
        let Unit { module, signature, param_number, .. } = *self;
        (self.body, AliasAnalysis { module, signature, cfg: self.passes.cfg(), param_number })
    }

    fn update_cfg(&mut self, changed: bool) -> bool {
        if changed {
            self.passes.cfg_simplifier.compute_cfg(self.body);
        }
        changed
    }

    /// Makes the body a copy of the function's, with the calls that `graph` has chosen inlined.
    pub fn inline(&mut self, graph: &CallGraph) -> Result<(), Error> {
        self.passes.inliner.run(self.module, graph, self.func, self.body)?;
        self.update_cfg(true);
        Ok(())
    }

    /// Makes the body a copy of the function's.
    pub fn copy(&mut self) {
        self.passes.inliner.copy(&self.module.functions[self.func].body, self.body);
        self.update_cfg(true);
    }

    /// Keeps each float operation under the mode in which the source has it. It must precede the passes below.
    /// `ambient` are the bits of the mode that other functions may have changed.
    pub fn pin_floats(&mut self, ambient: u32) -> Result<(), Error> {
        crate::pin::pin_floats(self.body, self.signature.float_mode, ambient)
    }

    /// Replaces `Alloca`, `StackSave` and `StackRestore` with a slot and `GrowFrame`.
    pub fn expand_stack(&mut self) {
        let taken = self.passes.inliner.add_slot(self.body, SlotData { size: 4, align: 4 });
        crate::stack::expand(self.body, taken);
        self.update_cfg(true);
    }

    /// Turns slots into SSA values. If none stays in use, the body has no slots afterwards.
    pub fn promote(&mut self) -> bool {
        let promoted = self.passes.promoter.run(self.body, self.passes.cfg_simplifier.cfg());
        if !self.passes.promoter.left_slots() {
            self.body.slots.clear();
        }
        promoted
    }

    /// Rewrites accesses to small arrays at computed indices so that [`Unit::promote`] can take those arrays.
    pub fn expand_arrays(&mut self) -> bool {
        self.passes.promoter.expand_indexed(self.body, self.passes.cfg_simplifier.cfg())
    }

    /// Drops unused slots, and lets the inlined copies of a slot share memory.
    pub fn pack_slots(&mut self) {
        self.passes.inliner.pack_slots(self.body);
    }

    /// Computes each flat pointer that reaches only one memory in the address space of that memory.
    pub fn infer_address_spaces(&mut self) {
        self.passes.spaces.run(self.body, self.passes.cfg_simplifier.cfg(), self.signature);
    }

    /// Propagates constants, and drops the blocks that they make unreachable.
    pub fn propagate_constants(&mut self) -> bool {
        self.passes.cfg_simplifier.propagate_constants(self.body, self.signature.float_mode)
    }

    /// Applies the folder's rules and numbers values. Follow it with [`Unit::simplify_cfg`], which updates the graph.
    pub fn fold(&mut self) {
        let Optimizer { simplifier, known, .. } = self.passes;
        known.clear();
        simplifier.simplify(self.body, known, self.signature.float_mode);
    }

    /// [`Unit::fold`] for legal IR, whose known bits it keeps current.
    pub fn fold_with(&mut self, known: &mut SecondaryMap<Value, Known>) {
        self.passes.simplifier.simplify(self.body, known, self.signature.float_mode);
    }

    /// Drops dead code, simplifies control flow, and leaves it in the canonical form that the passes below need.
    pub fn simplify_cfg(&mut self) {
        self.passes.cfg_simplifier.run(self.body);
    }

    /// Moves the test at the top of a loop to its end.
    pub fn rotate(&mut self) -> bool {
        let changed = self.passes.rotator.run(self.body, self.passes.cfg_simplifier.cfg());
        self.update_cfg(changed)
    }

    /// Unrolls the innermost loops that run a constant number of times.
    pub fn unroll(&mut self, budget: &mut UnrollBudget) -> bool {
        let Optimizer { unroller, cfg_simplifier, .. } = self.passes;
        let changed = unroller.run(self.body, cfg_simplifier.cfg(), cfg_simplifier.uses(), budget);
        self.update_cfg(changed)
    }

    /// Replaces a load with the value that an earlier access left at the same pointer.
    pub fn forward_loads(&mut self) {
        let Unit { module, signature, param_number, .. } = *self;
        let Optimizer { forwarder, cfg_simplifier, .. } = self.passes;
        forwarder.run(self.body, &AliasAnalysis { module, signature, cfg: cfg_simplifier.cfg(), param_number });
    }

    /// Joins neighbouring branches on one condition, and starts masked loads before the work on earlier ones. Returns
    /// whether the uses need counting.
    pub fn group_masked_accesses(&mut self) -> bool {
        let fused = self.passes.masked.fuse(self.body, self.passes.cfg_simplifier.cfg());
        self.update_cfg(fused);
        self.passes.masked.sink(self.body, self.passes.cfg_simplifier.cfg());
        fused
    }

    /// Joins like `f32` operations in `<2 x f32>` ones. Returns whether the uses need counting.
    pub fn pair_floats(&mut self) -> bool {
        let Optimizer { pairer, cfg_simplifier, .. } = self.passes;
        pairer.run(self.body, cfg_simplifier.cfg(), cfg_simplifier.uses())
    }

    /// Has one lane do each of these atomics, given in the order of the code, for its whole wave.
    pub fn combine_atomics(&mut self, atomics: &[UniformAtomic], wave_size: u32) {
        crate::atomics::combine(self.body, atomics, wave_size);
        self.update_cfg(true);
        self.remove_dead_values();
    }

    /// Expands reductions, scans and shuffles, given in the order of the code.
    pub fn expand_collectives(&mut self, collectives: &[Collective], waves: Waves) {
        crate::collectives::expand(self.body, collectives, waves);
        self.update_cfg(true);
        self.remove_dead_values();
    }

    /// Gives each endless loop an exit that is never taken. [`Unit::simplify_cfg`] would undo it.
    pub fn connect_endless_loops(&mut self) {
        self.passes.cfg_simplifier.connect_endless_loops(self.body);
    }

    /// Moves loop-invariant instructions out of their loops.
    pub fn hoist(&mut self) {
        let Unit { module, signature, param_number, .. } = *self;
        let Optimizer { hoister, cfg_simplifier, .. } = self.passes;
        hoister.run(self.body, &AliasAnalysis { module, signature, cfg: cfg_simplifier.cfg(), param_number });
    }

    /// Steps addresses through loops by additions. It leaves dead values.
    pub fn reduce_strength(&mut self, known: &mut SecondaryMap<Value, Known>) -> bool {
        let Optimizer { reducer, cfg_simplifier, .. } = self.passes;
        reducer.run(self.body, cfg_simplifier.cfg(), cfg_simplifier.uses(), known)
    }

    /// Unrolls short loops of unknown length, so that the loads of several rounds overlap. If it changes the body, it
    /// counts the uses again.
    pub fn overlap_rounds(&mut self, known: &mut SecondaryMap<Value, Known>) -> bool {
        let Unit { module, signature, param_number, .. } = *self;
        let Optimizer { overlapper, cfg_simplifier, .. } = self.passes;
        let memory = AliasAnalysis { module, signature, cfg: cfg_simplifier.cfg(), param_number };
        let changed = overlapper.run(self.body, &memory, cfg_simplifier.uses(), known);
        if self.update_cfg(changed) {
            self.remove_dead_values();
        }
        changed
    }

    /// Puts buffer operations or calls, given in the order of the code, in loops that make their scalar operands uniform.
    pub fn add_waterfalls(&mut self, accesses: &[Value]) {
        crate::waterfall::wrap(self.body, accesses);
        self.update_cfg(true);
        self.remove_dead_values();
    }

    /// Drops dead values, and counts uses again.
    pub fn remove_dead_values(&mut self) {
        self.passes.cfg_simplifier.recount(self.body);
    }
}
