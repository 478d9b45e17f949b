//! Executes the instructions of a wave.

use wavelift_mc::{Format, Reg};

use crate::check::{Counter, Issued};
use crate::cycles;
use crate::error::{Checked, Finding, Problem, Rule};
use crate::gws::Gws;
use crate::host::Host;
use crate::instruction::Instruction;
use crate::launch::{Launch, Report};
use crate::memory::{Coherence, Global, Lds, Memory};
use crate::observer::Observer;
use crate::printed::Printed;
use crate::program::{Action, Program};
use crate::registers::lanes_of;
use crate::vector::Alu;
use crate::wave::{Barrier, Status, Wave};

pub struct Machine<'a> {
    pub program: &'a Program<'a>,
    pub launch: &'a Launch,
    pub memory: Memory,
    pub report: Report,
    pub observer: &'a mut dyn Observer,
    pub random: fastrand::Rng,
    /// The work-group that is running.
    pub group: [u32; 3],
    /// Until some work-group must have ended.
    pub steps_left: u64,
    host: &'a mut dyn Host,
    gws: Gws,
    alu: Alu,
}

impl<'a> Machine<'a> {
    /// A machine for a grid of so many `groups`.
    pub fn new(
        program: &'a Program<'a>,
        launch: &'a Launch,
        groups: u64,
        global: Global,
        host: &'a mut dyn Host,
        observer: &'a mut dyn Observer,
    ) -> Machine<'a> {
        let seed = launch.seed.unwrap_or(0);
        let coherence = Coherence::new(program.target.family(), program.wgp_mode);
        Machine {
            program,
            launch,
            memory: Memory { global, coherence, lds: Lds::new(0), warnings: Vec::new(), is_ordered: false },
            report: Report::default(),
            observer,
            random: fastrand::Rng::with_seed(seed),
            group: [0; 3],
            steps_left: launch.step_limit,
            host,
            gws: Gws::new(groups),
            alu: Alu::new(launch.approximation, seed),
        }
    }

    /// Runs a wave for some steps, or until it must wait.
    #[inline(never)]
    pub fn take_turn(&mut self, wave: &mut Wave, steps: u64) -> Result<(), Box<Finding>> {
        match (wave.status, wave.barrier) {
            (Status::AtBarrier, Barrier::Complete) => wave.barrier = Barrier::Idle,
            (Status::AtBarrier, _) => return Ok(()),
            (Status::AtGws { resource, place }, _) if !self.gws.has_released(resource, place) => return Ok(()),
            _ => {}
        }
        wave.status = Status::Running;
        let is_traced = self.launch.trace && wave.index == 0 && self.group == [0; 3];
        for _ in 0..steps {
            let pc = wave.pc;
            let before = self.launch.profile.then(|| (wave.exec().count_ones(), wave.cycles));
            if is_traced {
                self.observer.instruction(&self.program.text(pc));
            }
            if let Err(problem) = self.step(wave) {
                return Err(Box::new(self.locate(*problem, pc, wave)));
            }
            if let Some((lanes, cycles)) = before {
                self.observer.executed(pc - self.program.base, lanes, wave.cycles - cycles);
            }
            if !self.memory.warnings.is_empty() {
                self.collect_warnings(pc, wave);
            }
            if wave.status != Status::Running {
                break;
            }
        }
        if let Some(shared) = &mut self.memory.global.shared
            && !shared.bus.end_turn(wave.status == Status::Sleeping)
        {
            return Err(Box::new(self.locate(*Rule::Host.broken("the host has stopped the kernel"), wave.pc, wave)));
        }
        Ok(())
    }

    fn step(&mut self, wave: &mut Wave) -> Checked {
        if self.steps_left == 0 {
            let limit = self.launch.step_limit;
            return Err(Rule::StepLimit.broken(format_args!("the work-group is still running after {limit} steps")));
        }
        self.steps_left -= 1;
        let step = self.program.step(wave.pc)?;
        let instruction = &step.instruction;
        if self.program.checks_hazards {
            wave.hazards.check(instruction, &step.hazards, &wave.waits, &mut self.memory.warnings)?;
        }
        wave.pc += step.size;
        wave.cycles = wave.pipeline.issue(&step.cost, wave.cycles);
        self.report.instructions += u64::from(step.counted);
        if matches!(step.action, Action::Indexed) || wave.indexed_operands != 0 && instruction.format.is_valu() {
            self.execute_indexed(instruction, wave)?;
        } else {
            self.execute(instruction, &step.action, wave)?;
        }
        if !self.program.holds(wave.pc) && wave.status != Status::Ended {
            return Err(Rule::Memory.broken(format_args!("control passes to {:#x}, outside the code", wave.pc)));
        }
        Ok(())
    }

    #[inline(never)]
    fn execute_indexed(&mut self, instruction: &Instruction, wave: &mut Wave) -> Checked {
        let (instruction, action) = self.program.indexed(instruction, wave)?;
        self.execute(&instruction, &action, wave)
    }

    #[inline(always)]
    fn execute(&mut self, instruction: &Instruction, action: &Action, wave: &mut Wave) -> Checked {
        let lds_permute = instruction.format == Format::Ds;
        wave.waits.check(instruction, lds_permute || matches!(action, Action::Access(_) | Action::ScalarLoad(_)))?;
        let count = |wave: &mut Wave, counter, latency| {
            wave.waits
                .issue(instruction, Issued { counter, also_lds: false, in_order: true, done: wave.cycles + latency })
        };
        match action {
            Action::Vector(parts) => self.alu.execute(parts, wave)?,
            Action::Scalar(operation) => operation.execute(wave),
            Action::Control(control) => control.execute(wave, &mut self.memory)?,
            Action::Access(access) => access.execute(instruction, wave, &mut self.memory)?,
            Action::CountLanes => crate::memory::vector::count_lanes(instruction, wave, &mut self.memory)?,
            Action::Repack(repack) => repack.execute(wave),
            Action::ScalarLoad(load) => load.execute(instruction, wave, &mut self.memory, self.report.instructions)?,
            Action::Interrupt => {
                self.memory.is_ordered = true;
                self.host.interrupt(wave.scalar(Reg::M0), &mut self.memory.global)?;
            }
            Action::Gws => {
                self.memory.is_ordered = true;
                self.memory.coherence.release(wave);
                self.gws.execute(instruction, wave)?;
            }
            Action::Matrix(matrix) => matrix.execute(wave)?,
            Action::CrossLane(operation) => {
                operation.execute(wave);
                if lds_permute {
                    count(wave, Counter::Lds, cycles::LDS)?;
                }
            }
            Action::Cache(control) => {
                self.memory.coherence.control(*control, wave);
                control.counter.map_or(Ok(()), |counter| count(wave, counter, cycles::VECTOR_MEMORY))?;
            }
            Action::Indexed => {}
        }
        Ok(())
    }

    /// Keeps one warning for each instruction and rule, however often it is executed.
    #[cold]
    fn collect_warnings(&mut self, pc: u64, wave: &Wave) {
        for problem in std::mem::take(&mut self.memory.warnings) {
            if !self.report.has_warning(pc - self.program.base, problem.rule) {
                let finding = self.locate(problem, pc, wave);
                self.report.warnings.push(finding);
            }
        }
    }

    #[cold]
    pub fn locate(&self, problem: Problem, pc: u64, wave: &Wave) -> Finding {
        let program = self.program;
        Finding {
            rule: problem.rule,
            message: problem.message,
            address: pc - program.base,
            instruction: program.text(pc),
            earlier: problem.earlier.map(|pc| (pc - program.base, program.text(pc))),
            source: Vec::new(),
            earlier_source: Vec::new(),
            group: self.group,
            wave: wave.index as u32,
            lane: problem.lane.or(lanes_of(wave.exec()).next()).map(|lane| lane as u32),
            printed: Printed::default(),
        }
    }
}
