//! The pipeline that each kernel, and each function that is not inlined, goes through, from verified IR to machine code.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;
use wavelift_emit::Emitter;
use wavelift_ir::{Block, Body, Func, Global, Kernel, Labels, Module, Type, Value};
use wavelift_isel::legalize::{Calling, Legal, Legalizer, argument_number};
use wavelift_isel::{Callees, Input, Merged, Merger, Selector, Summary, addr64};
use wavelift_mc::object::{Code, Descriptor, Field, KernelInfo};
use wavelift_mc::{Target, op};
use wavelift_mir as mir;
use wavelift_opt::facts::{has_flat_pointers, has_slots, has_top_tested_loop};
use wavelift_opt::fold::Known;
use wavelift_opt::{CallGraph, Optimizer, Traits, Unit, UnrollBudget};
use wavelift_regalloc::{Allocator, Checker};

use crate::lines::Positions;
use crate::runner::{KernelRunner, Runner};
use crate::{Error, ErrorKind, Options, Pass, Report};

/// Promotion, rotation and unrolling each give the others more to do. The limit keeps the time linear.
const MAX_ROUNDS: u32 = 10;

/// What the kernels of a module share.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub module: &'a Module,
    /// Only if something is to be printed.
    pub labels: Option<&'a Labels<'a>>,
    pub symbols: &'a SecondaryMap<Global, u16>,
    pub callees: &'a Callees,
    pub target: Target,
    pub options: &'a Options,
}

/// A kernel or a function that is ready for the code object. Only a kernel has use for `info` and `descriptor`.
pub struct Finished {
    pub func: Func,
    pub info: KernelInfo,
    pub descriptor: Descriptor,
    pub code: Code,
    pub summary: Summary,
    pub report: Report,
    /// Empty without debug information.
    pub positions: Positions,
}

/// The passes, and the memory that they reuse.
#[derive(Default)]
pub struct Pipeline {
    optimizer: Optimizer,
    legalizer: Legalizer,
    merger: Merger,
    selector: Selector,
    allocator: Allocator,
    emitter: Emitter,
    arg_types: Vec<Type>,
    prepared: Body,
    legal: Legal,
    machine: mir::Function,
}

impl Pipeline {
    /// Compiles a kernel or, given what holds of the kernels that reach it, a function.
    pub fn compile(&mut self, job: Job<'_>, func: Func, context: Option<&Kernel>) -> Result<Finished, Error> {
        if !job.options.has_lines() {
            return self.run(job, func, context);
        }
        (*self.optimizer.origins(), *self.emitter.positions()) = (Some(Default::default()), Some(Vec::new()));
        let finished = self.run(job, func, context);
        match (finished, self.optimizer.origins().take(), self.emitter.positions().take()) {
            (Ok(finished), Some(origins), Some(code)) => {
                Ok(Finished { positions: Positions { origins, code }, ..finished })
            }
            // The inliner has replaced the module's positions. Without that, the same error has one of those.
            _ => self.run(job, func, context),
        }
    }

    fn run(&mut self, job: Job<'_>, func: Func, context: Option<&Kernel>) -> Result<Finished, Error> {
        let Pipeline { optimizer, selector, allocator, emitter, arg_types, legal, machine, .. } = self;
        let Job { module, labels, symbols, callees, target, options } = job;
        let function = &module.functions[func];
        let (kernel, position) =
            (context.or(function.kernel.as_ref()).expect("it is one or the other"), function.position);
        let mut signature = function.signature();
        (signature.host_args, signature.float_mode) =
            (signature.host_args.filter(|_| context.is_none()), kernel.float_mode());
        let (mut info, mut report) = (KernelInfo::default(), Report::default());
        let run = &mut KernelRunner { runner: Runner { options, report: &mut report }, module, labels, func, target };
        arg_types.clear();
        arg_types.extend(function.body.params(Block::ENTRY).iter().map(|&param| function.body.ty(param)));

        // IR.
        let prepared = prepare(
            run,
            &mut Unit::new(optimizer, module, func, &mut self.prepared).with_signature(signature),
            &callees.graph,
        )?;
        let body = if prepared.is_some() { &self.prepared } else { &function.body };
        run.show_ir(Pass::Prepare, body)?;
        let calling = Calling {
            results: context.map(|_| signature.results),
            shares_stack: context.is_some()
                || prepared.is_some_and(|traits| traits.intersects(Traits::CALLS | Traits::STACK)),
            vgpr_budget: options.budget.vgprs,
        };
        run.runner.time(Pass::Legalize, || self.legalizer.legalize(module, kernel, calling, body, target, legal))?;
        run.show_ir(Pass::Legalize, &legal.body)?;

        // Legal IR.
        let unit = &mut Unit::new(optimizer, module, func, &mut legal.body).with_signature(signature);
        let param_number = |body: &Body, value| argument_number(&legal.args, kernel, body, value);
        unit.param_number = &param_number;
        optimize(run, unit, &mut self.merger, &mut legal.known)?;

        // The passes that need uniformity all change it. Combining atomics makes reductions, so those come last.
        let (sgpr_budget, mut is_rewritten) = (options.budget.sgprs, false);
        let input = loop {
            let (cfg, uses) = (optimizer.cfg(), optimizer.uses());
            #[rustfmt::skip]
            let input = Input {
                module, func, signature, kernel, position, arg_types, symbols, callees, legal, cfg, uses, target, sgpr_budget,
            };
            run.runner.time(Pass::Uniformity, || selector.analyse(input))?;
            run.print(Pass::Uniformity, &fmt::from_fn(|out| out.write_str(&selector.graph(input))));
            let atomics = selector.uniform_atomics(input);
            let divergent = [selector.divergent_buffer_accesses(input), selector.divergent_calls(input)];
            if atomics.is_empty() && divergent.iter().all(Vec::is_empty) || std::mem::replace(&mut is_rewritten, true) {
                let Some((collectives, waves)) = selector.collectives(input) else { break input };
                let unit = &mut Unit::new(optimizer, module, func, &mut legal.body).with_signature(signature);
                run.ir(Pass::Collectives, unit, |it| it.expand_collectives(&collectives, waves))?;
                continue;
            }
            let unit = &mut Unit::new(optimizer, module, func, &mut legal.body).with_signature(signature);
            if !atomics.is_empty() {
                run.ir(Pass::CombineAtomics, unit, |it| it.combine_atomics(&atomics, target.wave_size()))?;
            }
            for values in divergent.iter().filter(|values| !values.is_empty()) {
                run.ir(Pass::Waterfall, unit, |it| it.add_waterfalls(values))?;
            }
        };

        // Machine IR.
        let mut descriptor = run.runner.time(Pass::Select, || selector.select(input, machine, &mut info))?;
        run.show_machine(Pass::Select, machine)?;
        run.machine(Pass::DeadCode, machine, |it| selector.remove_dead_code(it))?;
        if selector.uses_lds() {
            run.machine(Pass::PairLds, machine, |it| selector.pair_lds(it, target))?;
        }
        run.machine(Pass::Addr64, machine, |it| addr64::rewrite(it, target))?;
        run.machine(Pass::Liveness, machine, |it| allocator.prepare(it, &target, options.budget))?;
        run.machine(Pass::Schedule, machine, |it| allocator.schedule(it))?;
        run.machine(Pass::Rematerialize, machine, |it| allocator.rematerialize(it))?;
        let checker = options.self_check.then(|| Checker::new(machine));
        let assigned = run.runner.time(Pass::Regalloc, || allocator.assign(machine));
        assigned.map_err(|error| Error::from(error).at(position))?;
        run.show_machine(Pass::Regalloc, machine)?;
        checker.map_or(Ok(()), |it| it.verify(machine, &target)).map_err(|error| run.fault(Pass::Regalloc, &error))?;

        // Real instructions. Only the user's own may turn out to have no encoding.
        let kind = if machine.has_assembly { ErrorKind::Invalid } else { ErrorKind::Internal };
        let here = |error: &dyn Display| Error::new(kind, error).at(position);
        run.runner.time(Pass::Lower, || emitter.lower(machine, &target)).map_err(|error| here(&error))?;
        run.print(Pass::Lower, emitter);
        run.real(Pass::Branches, emitter, Emitter::simplify_branches, Emitter::check_branches)?;
        // After allocation, because reloads are loads too.
        run.real(Pass::Waits, emitter, Emitter::insert_waits, Emitter::check_waits)?;
        run.real(Pass::DualIssue, emitter, Emitter::pair, |_, _| Ok(()))?;
        // Late, because every instruction counts as a wait state.
        run.real(Pass::Hazards, emitter, Emitter::avoid_hazards, |it, _| it.check_hazards())?;
        run.real(Pass::Hints, emitter, Emitter::add_hints, |it, _| it.check_hazards())?;
        let code = run.runner.time(Pass::Encode, || emitter.encode(options.self_check).cloned());
        let mut code = code.map_err(|error| here(&error))?;

        let summary = selector.summary(code.registers, machine.frame.total());
        if summary.stack > target.max_scratch_bytes() {
            let (needed, limit) = (summary.stack, target.max_scratch_bytes());
            let message = format_args!(
                "needs {needed} bytes of scratch with its spills and callees, but {target} allows {limit}"
            );
            return Err(Error::new(ErrorKind::Limit, message).at(position));
        }
        code.registers = summary.registers;
        info.name.clone_from(&function.name);
        (info.required_group_size, info.uniform_groups) = (kernel.group_size, kernel.whole_groups);
        [info.sgpr_spills, info.vgpr_spills] = machine.spills;
        (info.scratch_size, info.has_dynamic_stack) = (summary.stack, summary.has_dynamic_stack);
        descriptor.set(Field::SCRATCH_ENABLE, (summary.stack > 0 || summary.has_dynamic_stack).into());
        Ok(Finished { func, info, descriptor, code, summary, report, positions: Positions::default() })
    }
}

/// The passes before legalization. They work on a copy, and give its traits after inlining: `None` if the function needs
/// no pass and was not copied.
fn prepare(run: &mut KernelRunner, unit: &mut Unit, graph: &CallGraph) -> Result<Option<Traits>, Error> {
    let (module, source, mut traits) = (run.module, &run.module.functions[run.func].body, graph.traits(run.func));
    let is_callee = unit.signature.host_args.is_none();
    let (flat_pointers, mut is_unoptimised) = run
        .runner
        .time(Pass::Prepare, || (has_flat_pointers(source), module.unoptimised || has_top_tested_loop(source)));
    if traits.contains(Traits::CALLS) {
        traits = run.runner.time(Pass::Inline, || unit.inline(graph).map(|()| Traits::of_placed(unit.body)))?;
        run.show_ir(Pass::Inline, unit.body)?;
    } else if !traits.is_empty() || is_callee || flat_pointers || is_unoptimised || has_slots(source) {
        run.runner.time(Pass::Prepare, || unit.copy());
    } else {
        return Ok(None);
    }
    let ambient = if is_callee || traits.contains(Traits::CALLS) { graph.changed_mode() } else { 0 };
    if traits.contains(Traits::SETS_MODE) || ambient != 0 {
        run.runner.time(Pass::PinFloats, || unit.pin_floats(ambient))?;
        run.show_ir(Pass::PinFloats, unit.body)?;
    }
    if traits.contains(Traits::STACK) {
        run.ir(Pass::ExpandStack, unit, Unit::expand_stack)?;
    }
    // An optimiser would have left no slot that can be promoted.
    is_unoptimised |= has_slots(unit.body) && run.ir(Pass::Promote, unit, Unit::promote)?;
    if has_flat_pointers(unit.body) {
        run.ir(Pass::AddressSpaces, unit, Unit::infer_address_spaces)?;
    }
    if is_unoptimised {
        let mut budget = UnrollBudget::new(unit.body);
        for round in 1..=MAX_ROUNDS {
            if run.ir(Pass::Constants, unit, Unit::propagate_constants)? && round > 1 {
                promote_again(run, unit)?;
            }
            if unit.has_loops() {
                run.ir(Pass::Rotate, unit, Unit::rotate)?;
            }
            run.ir(Pass::Fold, unit, Unit::fold)?;
            run.ir(Pass::SimplifyCfg, unit, Unit::simplify_cfg)?;
            let changed = round < MAX_ROUNDS
                && (promote_again(run, unit)?
                    || unit.has_loops() && run.ir(Pass::Rotate, unit, Unit::rotate)?
                    || unit.has_loops() && run.ir(Pass::Unroll, unit, |it| it.unroll(&mut budget))?);
            if !changed {
                break;
            }
        }
        run.ir(Pass::Forward, unit, Unit::forward_loads)?;
    }
    if has_slots(unit.body) {
        if run.ir(Pass::ExpandArrays, unit, Unit::expand_arrays)? {
            run.ir(Pass::Promote, unit, Unit::promote)?;
        }
        run.runner.time(Pass::Prepare, || unit.pack_slots());
    }
    Ok(Some(traits))
}

/// The passes between legalization and selection.
fn optimize(
    run: &mut KernelRunner,
    unit: &mut Unit,
    merger: &mut Merger,
    known: &mut SecondaryMap<Value, Known>,
) -> Result<(), Error> {
    let target = run.target;
    run.ir(Pass::SimplifyCfg, unit, Unit::simplify_cfg)?;
    let mut has_stale_uses = run.ir(Pass::MaskedAccesses, unit, Unit::group_masked_accesses)?;
    if unit.has_loops() {
        run.ir(Pass::EndlessLoops, unit, Unit::connect_endless_loops)?;
        run.ir(Pass::Hoist, unit, Unit::hoist)?;
        has_stale_uses |= run.ir(Pass::StrengthReduce, unit, |it| it.reduce_strength(known))?;
        has_stale_uses &= !run.ir(Pass::Overlap, unit, |it| it.overlap_rounds(known))?;
    }
    match run.ir(Pass::Merge, unit, |it| merger.run(it, known, target))? {
        Merged::Nothing => {}
        Merged::Dwords => has_stale_uses = true,
        Merged::Narrow => {
            run.ir(Pass::Fold, unit, |it| it.fold_with(known))?;
            run.ir(Pass::SimplifyCfg, unit, Unit::simplify_cfg)?;
            run.ir(Pass::EndlessLoops, unit, Unit::connect_endless_loops)?;
        }
    }
    if target.has(op::V_PK_FMA_F32) {
        has_stale_uses |= run.ir(Pass::PairFloats, unit, Unit::pair_floats)?;
    }
    run.ir(Pass::Optimize, unit, |it| has_stale_uses.then(|| it.remove_dead_values())).map(drop)
}

/// Promotes the slots whose offsets have become constant, which may bring pointers out of memory.
fn promote_again(run: &mut KernelRunner, unit: &mut Unit) -> Result<bool, Error> {
    let promoted = has_slots(unit.body) && run.ir(Pass::Promote, unit, Unit::promote)?;
    if promoted && has_flat_pointers(unit.body) {
        run.ir(Pass::AddressSpaces, unit, Unit::infer_address_spaces)?;
    }
    Ok(promoted)
}
