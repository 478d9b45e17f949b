//! One self-contained web page that shows kernels: their source, each pass's result, their code and a run's counts.
//!
//! This side gathers the facts as JSON, and the script in `web` draws them. Users' text reaches the page only as that
//! JSON.

mod code;
mod diff;
mod dwarf;
mod function;
mod graph;
mod passes;
mod registers;
mod resources;
mod table;

use std::path::Path;

use serde_json::{Value, json};
use wavelift_emu::{Finding, Launch, Profile};
use wavelift_mc::object::{Image, LoadedKernel};

use self::function::Function;
use self::passes::Printouts;
use self::table::LineTable;
use crate::lines::{Lines, Loc, SourceFile};
use crate::{Compiler, Error, Language, Options, Pass, demangle};

const STYLE: &str =
    concat!(include_str!("web/theme.css"), include_str!("web/layout.css"), include_str!("web/code.css"));
const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("web/dom.js"),
    include_str!("web/text.js"),
    include_str!("web/list.js"),
    include_str!("web/panes.js"),
    include_str!("web/graph.js"),
    include_str!("web/charts.js"),
    include_str!("web/focus.js"),
    include_str!("web/show.js"),
    include_str!("web/pointer.js"),
    include_str!("web/main.js"),
);

/// A web page that shows the kernels of a code object. It needs no network and no other file.
///
/// ```
/// use wavelift::{Language, Options, Page, Target};
///
/// let options = Options { target: Some(Target::parse("gfx1100")?), ..Options::default() };
/// let page = Page::compile(&options, "empty.wir", b"kernel @empty() {\n return\n}", Language::Wir)?;
/// let html = page.html(|path| std::fs::read_to_string(path).ok())?;
/// assert!(html.contains("s_endpgm"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Page {
    name: String,
    object: Vec<u8>,
    lines: Lines,
    run: Option<Run>,
}

#[derive(Clone, Debug)]
struct Run {
    launch: Launch,
    profile: Profile,
    findings: Vec<Finding>,
}

impl Page {
    /// Compiles the source file at `path`, and keeps what each pass makes of it. That changes no code.
    pub fn compile(options: &Options, path: &str, source: &[u8], language: Language) -> Result<Page, Error> {
        let options =
            Options { debug_info: true, source_path: path.into(), print_after: Pass::ALL.into(), ..options.clone() };
        let compiled = Compiler::with_options(options).compile_source(source, language)?;
        Ok(Page { name: path.into(), object: compiled.bytes, lines: compiled.lines, run: None })
    }

    /// The page of a code object from any compiler, which has no passes to show. Its source is known from any DWARF.
    pub fn of_object(name: &str, code_object: Vec<u8>) -> Page {
        Page { name: name.into(), lines: dwarf::lines(&code_object), object: code_object, run: None }
    }

    /// The code object that it shows.
    pub fn code_object(&self) -> &[u8] {
        &self.object
    }

    /// Adds a run of that object: its counts, and its warnings or its fault.
    pub fn with_run(self, launch: &Launch, profile: Profile, findings: &[Finding]) -> Page {
        Page { run: Some(Run { launch: launch.clone(), profile, findings: findings.into() }), ..self }
    }

    /// The page. `read` is asked for the text of each source file that debug information only names.
    pub fn html(&self, read: impl FnMut(&Path) -> Option<String>) -> Result<String, Error> {
        let image = Image::read(&self.object)?;
        let (assembly, printouts, functions) = (image.assembly(), Printouts::new(&self.lines), Function::all(&image));
        let launched = self.run.as_ref().and_then(|run| {
            let is_for_program = |kernel: &&LoadedKernel| kernel.info.as_ref().is_none_or(|info| info.kind.is_none());
            let kernel = image.kernel(&run.launch.kernel).or_else(|| image.kernels.iter().find(is_for_program))?;
            functions.iter().position(|function| function.addresses.start == kernel.entry)
        });
        let (mut entries, mut elements) = (Vec::new(), String::new());
        for (number, function) in functions.iter().enumerate() {
            let (instructions, mut table) = (function.instructions(&assembly), LineTable::default());
            let counts = || self.run.iter().flat_map(|run| instructions.iter().map(|it| run.profile.at(it.address)));
            let profile = self.run.as_ref().map(|run| &run.profile).filter(|_| counts().any(|it| it.executions > 0));
            let cycles: u64 = counts().map(|it| it.cycles).sum();
            let (name, is_kernel) = (demangle::readable(function.name), function.kernel.is_some());
            entries.push(json!({ "name": name, "is_kernel": is_kernel, "cycles": cycles }));
            let locate = |address| printouts.locate(function.start, address - function.addresses.start);
            let launch = self.run.as_ref().filter(|_| launched == Some(number)).map(|run| &run.launch);
            // Each function has an element of its own, which is parsed only when it is shown.
            elements += &data_element(&json!({
                "code": code::listing(&instructions, locate, profile, &mut table),
                "passes": passes::results(&printouts.of(function.start), &mut table),
                "texts": table.texts(),
                "locations": table.locations(),
                "resources": resources::of(function.kernel, function.size(), launch),
            }));
        }
        let findings = self.run.iter().flat_map(|run| &run.findings).map(|Finding { address, message, .. }| {
            let number = functions.iter().position(|function| function.addresses.contains(address));
            json!({ "number": number, "address": address, "message": message })
        });
        let locations = self
            .lines
            .locations
            .values()
            .map(|it| json!([it.file.as_u32(), it.line, it.column, it.inlined_at.map(Loc::as_u32)]));
        let head = json!({
            "name": self.name,
            "target": image.target.to_string(),
            "files": self.files(read),
            "locations": locations.collect::<Value>(),
            "functions": entries,
            "launched": launched,
            "findings": findings.collect::<Value>(),
        });
        let data = data_element(&head) + &elements;
        Ok(format!(include_str!("web/page.html"), style = STYLE, data = data, script = SCRIPT))
    }

    fn files(&self, mut read: impl FnMut(&Path) -> Option<String>) -> Value {
        let file = |SourceFile { path, text }: &SourceFile| {
            let text = text.as_deref().map(String::from).or_else(|| read(path.as_ref()));
            json!({ "path": path, "text": text.as_deref().map(|text| text.trim_start_matches('\u{feff}')) })
        };
        self.lines.files.values().map(file).collect()
    }
}

/// Without a `<`, nothing in the JSON can end its element or start a comment.
fn data_element(value: &Value) -> String {
    format!("<script type=\"application/json\">{}</script>\n", value.to_string().replace('<', "\\u003c"))
}
