//! What each pass made of a function.

use std::collections::{HashMap, HashSet};

use cranelift_entity::SecondaryMap;
use serde_json::{Value, json};

use super::table::{Line, LineTable};
use super::{diff, graph, registers};
use crate::Pass;
use crate::lines::{FunctionLines, Lines, Loc, Printout};

/// One function as a pass left it.
#[derive(Clone)]
pub struct Listing<'a> {
    pass: Pass,
    lines: Vec<Line<'a>>,
}

/// The printouts of a compilation, by function.
pub struct Printouts<'a> {
    /// By where the function starts in `.text`, since names need not differ.
    functions: HashMap<u64, (&'a FunctionLines, Vec<&'a Printout>)>,
    /// The parts of the printouts of the whole module, by the symbol as the IR spells it.
    parts: HashMap<&'a str, Vec<Listing<'a>>>,
    /// For each location, the first at the same place. The module's printouts have ones that name no function.
    firsts: SecondaryMap<Loc, Option<Loc>>,
}

impl<'a> Printouts<'a> {
    pub fn new(lines: &'a Lines) -> Printouts<'a> {
        let (mut own, mut parts) = (vec![Vec::new(); lines.functions.len()], HashMap::<_, Vec<_>>::new());
        let (mut firsts, mut places) = (SecondaryMap::<Loc, Option<Loc>>::new(), HashMap::new());
        for (loc, it) in &lines.locations {
            let place = (it.file, it.line, it.column, it.inlined_at.and_then(|call| firsts[call]));
            firsts[loc] = Some(*places.entry(place).or_insert(loc));
        }
        for printout in &lines.printouts {
            if let Some(function) = printout.function {
                own[function].push(printout);
                continue;
            }
            let all = lines_of(printout, &firsts);
            for part in all.split_inclusive(|(text, _)| *text == "}") {
                let mut headers = part.iter().enumerate().rev();
                if let Some((start, symbol)) = headers.find_map(|(index, line)| Some((index, symbol_in(line.0)?))) {
                    parts.entry(symbol).or_default().push(Listing { pass: printout.pass, lines: part[start..].into() });
                }
            }
        }
        let functions = lines.functions.iter().zip(own).map(|(function, own)| (function.start, (function, own)));
        Printouts { functions: functions.collect(), parts, firsts }
    }

    /// The location of the instruction at an offset in a function's code.
    pub fn locate(&self, start: u64, offset: u64) -> Option<Loc> {
        self.firsts[self.functions.get(&start)?.0.at(offset as u32)?]
    }

    /// A function's listings, in their order.
    pub fn of(&self, start: u64) -> Vec<Listing<'a>> {
        let Some((_, own)) = self.functions.get(&start) else { return Vec::new() };
        let symbol = own.first().and_then(|first| symbol_in(&first.text));
        let parts = symbol.and_then(|symbol| self.parts.get(symbol)).into_iter().flatten().cloned();
        let own = own.iter().map(|printout| Listing { pass: printout.pass, lines: lines_of(printout, &self.firsts) });
        parts.chain(own).collect()
    }
}

/// The lines of a printout, less the empty blocks that the IR keeps in place of deleted ones.
fn lines_of<'a>(printout: &'a Printout, firsts: &SecondaryMap<Loc, Option<Loc>>) -> Vec<Line<'a>> {
    let words = printout.text.split([' ', ',', '(', '\n']);
    let targets: HashSet<&str> = words.filter(|word| word.starts_with("block")).collect();
    let is_unused_label = |text: &str| text.strip_suffix(':').is_some_and(|name| !targets.contains(name));
    let mut lines: Vec<Line> = Vec::new();
    for (text, &location) in printout.text.lines().zip(&printout.locations) {
        if text != "    unreachable" || lines.pop_if(|last| is_unused_label(last.0)).is_none() {
            lines.push((text, location.and_then(|it| firsts[it])));
        }
    }
    lines
}

/// The symbol that a line of IR defines, with any quotes.
fn symbol_in(header: &str) -> Option<&str> {
    let rest = header.strip_prefix("kernel @").or(header.strip_prefix("function @"))?;
    let (mut is_quoted, mut is_escaped) = (false, false);
    let end = rest.find(|c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c == '(' && !is_quoted
    })?;
    Some(&rest[..end])
}

/// Each pass with its rows, which are null if it changed nothing. A row is a line's number, with its change in the low
/// three bits.
pub fn results(listings: &[Listing], table: &mut LineTable) -> Value {
    let mut previous: &[Line] = &[];
    let mut results = Vec::new();
    for Listing { pass, lines } in listings {
        let form = match *pass as usize {
            index if index < Pass::Select as usize => "IR",
            index if index < Pass::Lower as usize => "machine IR",
            _ => "instructions",
        };
        let result =
            results.push_mut(json!({ "name": pass.name(), "about": pass.about(), "form": form, "rows": null }));
        if *pass == Pass::Regalloc {
            result["registers"] = registers::along(lines);
        }
        if *pass == Pass::Uniformity {
            result["about"] = "Finds which values differ between lanes. This is the IR that `select` reads.".into();
            result["blocks"] = graph::of_ir(lines, previous);
        } else if lines != previous {
            let rows = diff::rows(if previous.is_empty() { lines } else { previous }, lines);
            result["rows"] = rows.into_iter().map(|(line, change)| table.number(line) << 3 | change as usize).collect();
            previous = lines;
        }
    }
    results.into()
}
