//! One self-contained web page that shows kernels: their source, each pass's result, their code and a run's counts.
//!
//! This side gathers the facts as JSON, and the script in `web` draws them. Users' text reaches the page only as that
//! JSON.

mod code;
mod diff;
mod dwarf;
mod graph;
mod passes;
mod registers;
mod resources;
mod table;

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use wavelift_emu::{Finding, Launch, Profile};
use wavelift_mc::object::{Assembly, Image, LoadedKernel, LoadedSymbol, SymbolKind};

use self::passes::Printouts;
use self::table::LineTable;
use crate::lines::{Lines, Loc};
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
    pub fn html(&self, read: impl Fn(&Path) -> Option<String>) -> Result<String, Error> {
        let image = Image::read(&self.object)?;
        let (assembly, printouts) = (image.assembly(), Printouts::new(&self.lines));
        let symbols: Vec<_> = functions(&image).collect();
        let launched = self.run.as_ref().and_then(|run| {
            let is_for_program = |kernel: &&LoadedKernel| kernel.info.as_ref().is_none_or(|info| info.kind.is_none());
            image.kernel(&run.launch.kernel).or_else(|| image.kernels.iter().find(is_for_program))
        });
        let files = self.lines.files.values().map(|file| {
            let text = file.text.as_deref().map(String::from).or_else(|| read(file.path.as_ref()));
            json!({ "path": file.path, "text": text })
        });
        let locations = self
            .lines
            .locations
            .values()
            .map(|it| json!([it.file.as_u32(), it.line, it.column, it.inlined_at.map(Loc::as_u32)]));
        let head = json!({
            "name": self.name,
            "target": image.target.to_string(),
            "files": files.collect::<Value>(),
            "locations": locations.collect::<Value>(),
            "functions": symbols.iter().map(|symbol| demangle::readable(symbol.name)).collect::<Value>(),
            "launched": launched.and_then(|kernel| symbols.iter().position(|symbol| symbol.address == kernel.entry)),
        });
        let kernels: HashMap<_, _> = image.kernels.iter().map(|kernel| (kernel.entry, kernel)).collect();
        // Each function has an element of its own, which is parsed only when it is shown.
        let mut data = data_element(&head);
        for symbol in symbols {
            let launch = self.run.as_ref().filter(|_| launched.is_some_and(|kernel| kernel.entry == symbol.address));
            let mut function = self.function(symbol, &assembly, &printouts);
            function["resources"] =
                resources::of(kernels.get(&symbol.address).copied(), symbol.size, launch.map(|run| &run.launch));
            data += &data_element(&function);
        }
        Ok(format!(include_str!("web/page.html"), style = STYLE, data = data, script = SCRIPT))
    }

    fn function(&self, symbol: &LoadedSymbol, assembly: &Assembly, printouts: &Printouts) -> Value {
        let mut table = LineTable::default();
        let instructions: Vec<_> = assembly.instructions(symbol.address, symbol.size).collect();
        let locate = |address| printouts.locate(symbol.name, address - symbol.address);
        let code = code::listing(&instructions, locate, self.run.as_ref(), &mut table);
        let passes = passes::results(&printouts.of(symbol.name), &mut table);
        json!({ "code": code, "passes": passes, "texts": table.texts(), "locations": table.locations() })
    }
}

fn functions<'a>(image: &'a Image) -> impl Iterator<Item = &'a LoadedSymbol<'a>> {
    image.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function)
}

/// Without a `<`, nothing in the JSON can end its element or start a comment.
fn data_element(value: &Value) -> String {
    format!("<script type=\"application/json\">{}</script>\n", value.to_string().replace('<', "\\u003c"))
}
