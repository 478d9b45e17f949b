//! The pipeline that each kernel goes through, from verified IR to machine code.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;
use wavelift_emit::Emitter;
use wavelift_ir::{Block, Body, Func, Global, Module, Type, Value};
use wavelift_isel::legalize::{Legal, Legalizer, argument_number};
use wavelift_isel::{Input, Merged, Merger, Selector, addr64};
use wavelift_mc::object::{Code, Descriptor, Field, KernelInfo};
use wavelift_mc::{Target, op};
use wavelift_mir as mir;
use wavelift_opt::facts::{has_calls, has_flat_pointers, has_slots, has_top_tested_loop, may_set_mode, sets_mode};
use wavelift_opt::fold::Known;
use wavelift_opt::{Optimizer, Unit, UnrollBudget};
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
    pub symbols: &'a SecondaryMap<Global, u16>,
    pub target: Target,
    pub options: &'a Options,
}

/// A kernel that is ready for the code object.
pub struct Finished {
    pub func: Func,
    pub info: KernelInfo,
    pub descriptor: Descriptor,
    pub code: Code,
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
    pub fn compile(&mut self, job: Job<'_>, func: Func) -> Result<Finished, Error> {
        if !job.options.has_lines() {
            return self.run(job, func);
        }
        (*self.optimizer.origins(), *self.emitter.positions()) = (Some(Default::default()), Some(Vec::new()));
        let finished = self.run(job, func);
        match (finished, self.optimizer.origins().take(), self.emitter.positions().take()) {
            (Ok(finished), Some(origins), Some(code)) => {
                Ok(Finished { positions: Positions { origins, code }, ..finished })
            }
            // The inliner has replaced the module's positions. Without that, the same error has one of those.
            _ => self.run(job, func),
        }
    }

    fn run(&mut self, job: Job<'_>, func: Func) -> Result<Finished, Error> {
        let Pipeline { optimizer, selector, allocator, emitter, arg_types, legal, machine, .. } = self;
        let Job { module, symbols, target, options } = job;
        let function = &module.functions[func];
        let (kernel, position) = (function.kernel.as_ref().expect("only kernels are compiled"), function.position);
        let (mut info, mut report) = (KernelInfo::default(), Report::default());
        let run = &mut KernelRunner { runner: Runner { options, report: &mut report }, module, func, target };
        arg_types.clear();
        arg_types.extend(function.body.params(Block::ENTRY).iter().map(|&param| function.body.ty(param)));

        // IR.
        let is_prepared = prepare(run, &mut Unit::new(optimizer, module, func, &mut self.prepared))?;
        let body = if is_prepared { &self.prepared } else { &function.body };
        run.show_ir(Pass::Prepare, body)?;
        run.runner.time(Pass::Legalize, || self.legalizer.legalize(module, kernel, body, target, legal))?;
        run.show_ir(Pass::Legalize, &legal.body)?;

        // Legal IR.
        let unit = &mut Unit::new(optimizer, module, func, &mut legal.body);
        let param_number = |body: &Body, value| argument_number(&legal.args, kernel, body, value);
        unit.param_number = &param_number;
        optimize(run, unit, &mut self.merger, &mut legal.known)?;

        // The passes that need uniformity all change it. Combining atomics makes reductions, so those come last.
        let (signature, sgpr_budget, mut is_rewritten) = (function.signature(), options.budget.sgprs, false);
        let input = loop {
            let (cfg, uses) = (optimizer.cfg(), optimizer.uses());
            #[rustfmt::skip]
            let input =
                Input { module, signature, kernel, position, arg_types, symbols, legal, cfg, uses, target, sgpr_budget };
            run.runner.time(Pass::Uniformity, || selector.analyse(input))?;
            run.print(Pass::Uniformity, &fmt::from_fn(|out| out.write_str(&selector.graph(input))));
            let (atomics, divergent) = (selector.uniform_atomics(input), selector.divergent_buffer_accesses(input));
            if atomics.is_empty() && divergent.is_empty() || std::mem::replace(&mut is_rewritten, true) {
                let Some((collectives, waves)) = selector.collectives(input) else { break input };
                let unit = &mut Unit::new(optimizer, module, func, &mut legal.body);
                run.ir(Pass::Collectives, unit, |it| it.expand_collectives(&collectives, waves))?;
                continue;
            }
            let unit = &mut Unit::new(optimizer, module, func, &mut legal.body);
            if !atomics.is_empty() {
                run.ir(Pass::CombineAtomics, unit, |it| it.combine_atomics(&atomics, target.wave_size()))?;
            }
            if !divergent.is_empty() {
                run.ir(Pass::Waterfall, unit, |it| it.add_waterfalls(&divergent))?;
            }
        };

        // Machine IR.
        let mut descriptor = run.runner.time(Pass::Select, || selector.select(input, machine, &mut info))?;
        run.show_machine(Pass::Select, machine)?;
        run.machine(Pass::DeadCode, machine, |it| selector.remove_dead_code(it))?;
        if selector.uses_lds() {
            run.machine(Pass::PairLds, machine, wavelift_isel::pair_lds)?;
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
        let code = code.map_err(|error| here(&error))?;

        info.name.clone_from(&function.name);
        (info.required_group_size, info.uniform_groups) = (kernel.group_size, kernel.whole_groups);
        [info.sgpr_spills, info.vgpr_spills] = machine.spills;
        info.scratch_size = machine.frame.size.next_multiple_of(16);
        descriptor.set(Field::SCRATCH_ENABLE, (info.scratch_size > 0).into());
        Ok(Finished { func, info, descriptor, code, report, positions: Positions::default() })
    }
}

/// The passes before legalization. They work on a copy: returns false if the function needs none and was not copied.
fn prepare(run: &mut KernelRunner, unit: &mut Unit) -> Result<bool, Error> {
    let (module, source) = (run.module, &run.module.functions[run.func].body);
    let (mode_or_calls, flat_pointers, mut is_unoptimised) = run.runner.time(Pass::Prepare, || {
        (may_set_mode(source), has_flat_pointers(source), module.unoptimised || has_top_tested_loop(source))
    });
    if mode_or_calls && has_calls(source) {
        run.runner.time(Pass::Inline, || unit.inline())?;
        run.show_ir(Pass::Inline, unit.body)?;
    } else if mode_or_calls || flat_pointers || is_unoptimised || has_slots(source) {
        run.runner.time(Pass::Prepare, || unit.copy());
    } else {
        return Ok(false);
    }
    if mode_or_calls && sets_mode(unit.body) {
        run.runner.time(Pass::PinFloats, || unit.pin_floats())?;
        run.show_ir(Pass::PinFloats, unit.body)?;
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
    Ok(true)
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
