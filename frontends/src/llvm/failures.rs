//! Errors in single definitions, and the kernels that they make fail.
//!
//! Reading goes on after such an error, so that one run can tell what becomes of every kernel.

use hashbrown::HashMap;
use wavelift_ir::Error;

use super::Result;
use super::records::Records;

/// Reading stops after this many definitions have failed.
const MAX_ERRORS: usize = 4096;

/// Why a module could not be read.
#[derive(Debug)]
pub struct Refusal {
    /// At least one error. Each kernel that reaches an error is named with one.
    pub errors: Vec<(Option<String>, Error)>,
    /// The kernels in which no error was found.
    pub readable: Vec<String>,
}

impl Refusal {
    pub(super) fn into_first(mut self) -> Error {
        self.errors.swap_remove(0).1
    }
}

#[derive(Default)]
pub struct Failures {
    /// The symbols of the kernels that are read.
    pub kernels: Vec<u32>,
    /// Those of the variables that the host can look up.
    pub exported: Vec<u32>,
    /// The input has no lines, so messages must name the definition that they are about.
    pub is_binary: bool,
    /// The symbol whose definition is being parsed.
    pub current: u32,
    /// Each use of a symbol, and the symbol in whose definition it is.
    uses: Vec<(u32, u32)>,
    errors: Vec<(u32, Error)>,
}

impl Failures {
    pub fn clear(&mut self) {
        self.kernels.clear();
        self.exported.clear();
        self.uses.clear();
        self.errors.clear();
        self.current = u32::MAX;
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// The symbols whose definitions have errors.
    pub fn failed(&self) -> impl Iterator<Item = u32> {
        self.errors.iter().map(|&(symbol, _)| symbol)
    }

    /// The first error of each of those.
    pub fn by_name(&self, records: &Records) -> HashMap<String, Error> {
        self.errors.iter().rev().map(|(symbol, error)| (records.name(*symbol).to_owned(), error.clone())).collect()
    }

    pub fn add_use(&mut self, symbol: u32) {
        self.uses.push((symbol, self.current));
    }

    /// Notes the error, if there is one, of a step on a symbol's definition.
    pub fn note<T>(&mut self, symbol: u32, step: Result<T>) -> Result<Option<T>> {
        match step {
            Err(error) if self.errors.len() < MAX_ERRORS => {
                self.errors.push((symbol, *error));
                Ok(None)
            }
            step => step.map(Some),
        }
    }

    /// Gives each kernel the earliest error that it reaches, since later ones may only follow from that. `last` is an
    /// error that ended the reading. If the module `is_linked`, what nothing here reaches is left for the linker to report.
    pub fn refusal(&mut self, records: &Records, last: Option<Error>, is_linked: bool) -> Refusal {
        tiny_sort::unstable::sort(&mut self.uses[..]);
        let mut cause = vec![None; records.symbols.len()];
        for (index, &(failed, _)) in self.errors.iter().enumerate() {
            let mut waiting = vec![failed];
            while let Some(symbol) = waiting.pop() {
                if let Some(unset @ None) = cause.get_mut(symbol as usize) {
                    *unset = Some(index);
                    let uses = &self.uses[self.uses.partition_point(|&(used, _)| used < symbol)..];
                    waiting.extend(uses.iter().take_while(|&&(used, _)| used == symbol).map(|&(_, user)| user));
                }
            }
        }
        let mut refusal = Refusal { errors: Vec::new(), readable: Vec::new() };
        let error = |index: usize, kernel: Option<u32>| {
            let (failed, mut error) = self.errors[index].clone();
            if self.is_binary && kernel != Some(failed) {
                error.message = format!("in @{:.200}: {}", records.name(failed), error.message).into();
            }
            error
        };
        for &kernel in &self.kernels {
            let name = records.name(kernel).to_owned();
            match cause[kernel as usize] {
                Some(index) => refusal.errors.push((Some(name), error(index, Some(kernel)))),
                None if last.is_none() => refusal.readable.push(name),
                None => {}
            }
        }
        // A variable that the host can look up fails the module, even if no kernel uses it.
        let in_variable = self.exported.iter().find_map(|&variable| cause[variable as usize]);
        let unreached = if is_linked { in_variable } else { (!self.is_empty()).then_some(0) };
        let unreached = unreached.filter(|_| refusal.errors.is_empty()).map(|index| error(index, None));
        refusal.errors.extend(unreached.or(last).map(|error| (None, error)));
        refusal
    }
}
