//! Turns the positions that passes carry into locations.

use std::collections::HashMap;

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Func, Function, Module, Position};
use wavelift_opt::Origins;

use super::{FunctionLines, Lines, Loc, LocData, Printout};
use crate::{Pass, Report};

/// The most calls that a location is inlined at. Beyond that, a function seems to be called by its caller's caller.
pub const MAX_DEPTH: u32 = 64;

/// What the pipeline knows of where a function's code comes from.
#[derive(Default)]
pub struct Positions {
    pub origins: Origins,
    /// Offsets in the code, each with the position of what starts there.
    pub code: Vec<(u32, u32)>,
}

/// Builds the [`Lines`] of a module.
pub struct Resolver<'a> {
    module: &'a Module,
    lines: Lines,
    numbers: HashMap<LocData, Loc>,
    depths: SecondaryMap<Loc, u32>,
    /// For a call in the module's source map, and the call that its function is then inlined at, the joint location.
    calls: HashMap<(Loc, Option<Loc>, Option<Func>), Loc>,
}

impl<'a> Resolver<'a> {
    /// Takes the printouts of the whole module from `report`.
    pub fn new(module: &'a Module, report: &mut Report) -> Resolver<'a> {
        let lines = Lines { files: module.source_map.files.clone(), ..Lines::default() };
        let (numbers, depths, calls) = Default::default();
        let mut resolver = Resolver { module, lines, numbers, depths, calls };
        resolver.add_printouts(report, None, &mut |this, position| this.locate(position, None, None));
        resolver
    }

    pub fn finish(self) -> Lines {
        self.lines
    }

    /// Adds a function whose code has this place in `.text`, and takes its printouts from `report`.
    pub fn add_function(&mut self, func: Func, start: u64, size: u32, positions: &Positions, report: &mut Report) {
        let (module, origins) = (self.module, &positions.origins);
        let locate = |this: &mut Self, calls: &[Option<Loc>], position| {
            if origins.instances().is_empty() {
                return this.locate(position, Some(func), None);
            }
            let (instance, original) = origins.find(module, position)?;
            let (func, call) = (origins.instances()[instance].func, calls[instance]);
            // Code without lines of its own, such as a library's, counts as its call.
            let is_own = call.is_none() || original != module.functions[func].position;
            is_own.then(|| this.locate(original, Some(func), call)).flatten().or(call)
        };
        let mut calls = Vec::new();
        for instance in origins.instances() {
            let call = locate(self, &calls, instance.call);
            calls.push(call);
        }
        let mut rows: Vec<_> =
            positions.code.iter().map(|&(at, it)| (at, locate(self, &calls, Position(it)))).collect();
        rows.dedup_by_key(|row| row.1);
        let number = self.lines.functions.len();
        self.add_printouts(report, Some(number), &mut |this, position| locate(this, &calls, position));
        let function = &module.functions[func];
        let definition = self.locate(function.position, Some(func), None);
        self.lines.functions.push(FunctionLines { name: function.name.clone(), definition, start, size, rows });
    }

    fn add_printouts(
        &mut self,
        report: &mut Report,
        function: Option<usize>,
        locate: &mut dyn FnMut(&mut Self, Position) -> Option<Loc>,
    ) {
        for (pass, marked) in report.marked.drain(..) {
            let printout = split_marks(pass, function, &marked, |position| locate(self, position));
            self.lines.printouts.push(printout);
        }
    }

    /// The location of a position of the module, in a copy of `func` that is inlined at `call`.
    fn locate(&mut self, position: Position, func: Option<Func>, call: Option<Loc>) -> Option<Loc> {
        let map = &self.module.source_map;
        let innermost = map.locate(position)?;
        // The calls that the front end has inlined lie between the two.
        let (mut missing, mut outer) = (Vec::new(), call);
        for loc in std::iter::successors(innermost.inlined_at, |&loc| map.locations[loc].inlined_at) {
            if let Some(&known) = self.calls.get(&(loc, call, func)) {
                outer = Some(known);
                break;
            }
            missing.push(loc);
            if missing.len() == MAX_DEPTH as usize {
                break;
            }
        }
        for loc in missing.into_iter().rev() {
            let joint = self.number(map.locations[loc].clone(), func, outer);
            self.calls.insert((loc, call, func), joint);
            outer = Some(joint);
        }
        Some(self.number(innermost, func, outer))
    }

    fn number(&mut self, mut data: LocData, func: Option<Func>, call: Option<Loc>) -> Loc {
        if let Some(func) = func.filter(|_| data.function.is_empty()) {
            data.function = source_name(&self.module.functions[func]).into();
        }
        let locations = &mut self.lines.locations;
        data.inlined_at = call.and_then(|it| if self.depths[it] < MAX_DEPTH { call } else { locations[it].inlined_at });
        let depth = data.inlined_at.map_or(0, |call| self.depths[call] + 1);
        let loc = *self.numbers.entry(data).or_insert_with_key(|data| locations.push(data.clone()));
        self.depths[loc] = depth;
        loc
    }
}

/// A front end that makes several copies of a function numbers them, as in `f.2`.
fn source_name(function: &Function) -> &str {
    let is_copy = |&(_, number): &(&str, &str)| function.kernel.is_none() && number.parse::<u32>().is_ok();
    function.name.rsplit_once('.').filter(is_copy).map_or(&function.name, |(name, _)| name)
}

/// Reads code that was printed with `{:+}`, where a line may end in ` ;@` and its position.
fn split_marks(
    pass: Pass,
    function: Option<usize>,
    marked: &str,
    mut locate: impl FnMut(Position) -> Option<Loc>,
) -> Printout {
    let mut printout = Printout { pass, function, text: String::new(), locations: Vec::new() };
    for line in marked.lines() {
        let parts = line.rsplit_once(" ;@").and_then(|(code, mark)| Some((code, Position(mark.parse().ok()?))));
        let (code, position) = parts.unwrap_or((line, Position::UNKNOWN));
        printout.text.extend([code, "\n"]);
        printout.locations.push(locate(position));
    }
    printout
}
