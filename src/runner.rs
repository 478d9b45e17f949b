//! Skips, times, prints and verifies passes, as the options ask.

use std::fmt::{Display, Write};
use std::time::Instant;

use wavelift_emit::{self as emit, CheckError, Emitter, Snapshot};
use wavelift_ir::{Body, Exit, Func, Labels, Module, Verifier};
use wavelift_mc::Target;
use wavelift_mir::{self as mir, Stage};
use wavelift_opt::Unit;

use crate::{Error, ErrorKind, Options, Pass, Report};

/// For passes over anything.
pub struct Runner<'a> {
    pub options: &'a Options,
    pub report: &'a mut Report,
}

impl Runner<'_> {
    pub fn time<T>(&mut self, pass: Pass, run: impl FnOnce() -> T) -> T {
        let start = self.options.time_passes.then(Instant::now);
        let result = run();
        if let Some(start) = start {
            self.report.add_time(pass, start.elapsed());
        }
        result
    }

    pub fn print(&mut self, pass: Pass, what: &str, code: &dyn Display) {
        if self.options.print_after.contains(&pass) {
            let comment = if pass == Pass::Uniformity { "//" } else { ";" };
            let _ = write!(self.report.listing, "{comment} {} after {}\n{code}", what.escape_debug(), pass.name());
            if self.options.has_lines() {
                self.report.marked.push((pass, format!("{code:+#}")));
            }
        }
    }
}

/// For the passes over one kernel.
pub struct KernelRunner<'a> {
    pub runner: Runner<'a>,
    pub module: &'a Module,
    pub labels: Option<&'a Labels<'a>>,
    pub func: Func,
    pub target: Target,
}

impl KernelRunner<'_> {
    /// Runs a pass over IR. One that is skipped gives the default, which says that nothing changed.
    pub fn ir<'u, T: Default>(
        &mut self,
        pass: Pass,
        unit: &mut Unit<'u>,
        run: impl FnOnce(&mut Unit<'u>) -> T,
    ) -> Result<T, Error> {
        if self.skips(pass) {
            return Ok(T::default());
        }
        let result = self.runner.time(pass, || run(unit));
        self.show_ir(pass, unit.body).map(|()| result)
    }

    /// Runs a pass over machine IR.
    pub fn machine(
        &mut self,
        pass: Pass,
        function: &mut mir::Function,
        run: impl FnOnce(&mut mir::Function),
    ) -> Result<(), Error> {
        if self.skips(pass) {
            return Ok(());
        }
        self.runner.time(pass, || run(function));
        self.show_machine(pass, function)
    }

    /// Runs a pass over real instructions. `check` compares its result with the code before it.
    pub fn real(
        &mut self,
        pass: Pass,
        emitter: &mut Emitter,
        run: impl FnOnce(&mut Emitter),
        check: impl FnOnce(&Emitter, &Snapshot) -> Result<(), CheckError>,
    ) -> Result<(), Error> {
        if self.skips(pass) {
            return Ok(());
        }
        let before = self.runner.options.self_check.then(|| emitter.snapshot());
        self.runner.time(pass, || run(emitter));
        self.print(pass, emitter);
        before.map_or(Ok(()), |before| check(emitter, &before)).map_err(|error| self.fault(pass, &error))
    }

    /// Prints and verifies the IR that a pass has left.
    pub fn show_ir(&mut self, pass: Pass, body: &Body) -> Result<(), Error> {
        if let Some(labels) = self.labels {
            self.print(pass, &labels.display_body(self.func, body));
        }
        if self.runner.options.self_check {
            // Legalization changes the types of the results.
            let returning = body.blocks.keys().find(|&block| matches!(body[block].exit, Exit::Return(_)));
            let results = returning.map_or(&[][..], |block| body.exit_args(block));
            let results: Vec<_> = results.iter().map(|&result| body.ty(result)).collect();
            Verifier::default().body(self.module, body, &results).map_err(|error| self.fault(pass, &error))?;
        }
        Ok(())
    }

    /// The same for machine IR.
    pub fn show_machine(&mut self, pass: Pass, function: &mir::Function) -> Result<(), Error> {
        self.print(pass, function);
        if self.runner.options.self_check {
            let stage = if pass == Pass::Regalloc { Stage::Allocated } else { Stage::Ssa };
            emit::verify(function, &self.target, stage).map_err(|error| self.fault(pass, &error))?;
        }
        Ok(())
    }

    pub fn print(&mut self, pass: Pass, code: &dyn Display) {
        self.runner.print(pass, &self.module.functions[self.func].name, code);
    }

    fn skips(&self, pass: Pass) -> bool {
        self.runner.options.skip.contains(&pass)
    }

    #[cold]
    pub fn fault(&self, pass: Pass, error: &dyn Display) -> Error {
        let listing = self.runner.report.listing();
        Error::new(
            ErrorKind::Internal,
            format_args!("Wavelift's own fault, in the pass `{}`: {error}\n{listing}", pass.name()),
        )
    }
}
