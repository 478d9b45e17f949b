//! The functions that are not inlined. They are compiled before the kernels, callees first, so that each caller knows
//! which registers, inputs and stack a call takes.

use wavelift_ir::{Func, Module};
use wavelift_isel::{Callees, Summary};
use wavelift_mc::Target;
use wavelift_mc::object::{Object, SymbolId};
use wavelift_opt::{Policy, Routine};

use crate::pipeline::Finished;
use crate::{Error, ErrorKind, Options, Pass};

#[derive(Default)]
pub struct Functions {
    pub callees: Callees,
    /// For each routine, why it could not be compiled. That is an error only if it can be called: a library has
    /// functions for other targets, behind branches that fold away.
    failures: Vec<Option<Error>>,
}

/// A symbol as machine IR names it.
pub fn short_symbol(SymbolId(symbol): SymbolId) -> Result<u16, Error> {
    let message = "a module may have at most 65,536 globals and functions that are not inlined";
    symbol.try_into().map_err(|_| Error::new(ErrorKind::Limit, message))
}

impl Functions {
    /// Decides which functions get code, and gives each a symbol.
    pub fn declare(
        &mut self,
        module: &Module,
        kernels: &[Func],
        target: Target,
        options: &Options,
        object: &mut Object,
    ) -> Result<(), Error> {
        let policy = Policy {
            inlines: !options.skip.contains(&Pass::Inline),
            has_flat_addressing: target.has_flat_addressing(),
        };
        let callees = &mut self.callees;
        callees.graph.compute(module, kernels, policy)?;
        callees.place_locals(module, kernels);
        callees.summaries.clear();
        callees.symbols.clear();
        for routine in callees.graph.routines() {
            let function = &module.functions[routine.func];
            let symbol = object.declare_function(&function.name).map_err(Error::from).and_then(short_symbol);
            callees.symbols.push(symbol.map_err(|error| error.at(function.position))?);
        }
        Ok(())
    }

    /// Has `compile` make the code of each routine, and `add` take it.
    pub fn compile(
        &mut self,
        module: &Module,
        mut compile: impl FnMut(&Callees, Routine) -> Result<Finished, Error>,
        mut add: impl FnMut(SymbolId, Finished) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.failures.clear();
        let Functions { callees, failures } = self;
        let (routines, any_pointee) = (callees.graph.routines().to_vec(), callees.graph.group(None));
        let groups = routines.last().map_or(0, |last| last.group).max(any_pointee) + 1;
        let mut pointees = Summary::default();
        for group in 0..groups {
            let mut summary = if group == any_pointee { pointees } else { Summary::default() };
            let mut has_address = false;
            while let Some(&routine) = routines.get(failures.len()).filter(|routine| routine.group == group) {
                let number = failures.len();
                has_address |= callees.graph.has_address(routine.func);
                match compile(callees, routine) {
                    Ok(finished) => {
                        summary.add(&finished.summary);
                        add(SymbolId(callees.symbols[number].into()), finished)?;
                        failures.push(None);
                    }
                    Err(error) => {
                        summary.failure.get_or_insert(number);
                        failures.push(Some(error.in_function(&module.functions[routine.func].name)));
                    }
                }
            }
            if has_address {
                pointees.add(&summary);
            }
            callees.summaries.push(summary);
        }
        self.check(&pointees)
    }

    /// Fails if something with this summary may call a function that could not be compiled.
    pub fn check(&self, summary: &Summary) -> Result<(), Error> {
        summary.failure.and_then(|number| self.failures[number].clone()).map_or(Ok(()), Err)
    }
}
