//! The source lines of `!dbg`. They are read in a walk of their own, so that they cost nothing unless they are wanted.
//!
//! They only inform, so what is missing or malformed gives no line, rather than an error.

use hashbrown::HashMap;
use smol_str::SmolStr;
use wavelift_ir::{FileId, Loc, LocData, Position, SourceFile, SourceMap};

use super::{Input, MAX_INPUT, bitcode, text};

/// Gives each position that [`Reader`](super::Reader) makes of an input the location of its `!dbg`. The map is empty
/// if there is none.
pub fn source_map(input: Input) -> SourceMap {
    let mut mapper = Mapper::default();
    match input {
        Input::Text(source) if source.len() <= MAX_INPUT => text::map_lines(source, &mut mapper),
        Input::Bitcode(bytes) if cfg!(feature = "bitcode") => _ = bitcode::map_lines(bytes, &mut mapper),
        _ => {}
    }
    let Mapper { mut map, mut marks, .. } = mapper;
    if !map.locations.is_empty() {
        tiny_sort::stable::sort_by_key(&mut marks, |mark| mark.0.0);
        marks.into_iter().for_each(|(start, loc)| map.mark(start, loc));
    }
    map
}

/// A node of metadata, by a number that no other has.
pub type Id = u64;

/// A `DILocation`.
#[derive(Clone, Copy)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: Id,
    pub inlined_at: Option<Id>,
}

/// What matters of a node of debug information.
pub enum Node {
    Location(Location),
    /// A `DILexicalBlock` or a `DILexicalBlockFile`.
    Block {
        parent: Id,
        file: Option<Id>,
    },
    Subprogram {
        name: String,
        file: Option<Id>,
        line: u32,
    },
    File {
        name: String,
        directory: String,
        source: Option<String>,
    },
}

/// Decodes a node.
pub type Nodes<'a> = &'a mut dyn FnMut(Id) -> Option<Node>;

/// The file and the function of a scope.
type Scope = Option<(FileId, SmolStr)>;

/// Builds a source map. It decodes each node once, and marks it first, so that a cycle ends.
#[derive(Default)]
pub struct Mapper {
    map: SourceMap,
    marks: Vec<(Position, Option<Loc>)>,
    locations: HashMap<Id, Option<Loc>>,
    scopes: HashMap<Id, Scope>,
    files: HashMap<Id, Option<FileId>>,
    paths: HashMap<String, FileId>,
}

impl Mapper {
    /// Gives a location, or none, to the positions from `start` to the next mark.
    pub fn mark(&mut self, start: Position, loc: Option<Loc>) {
        self.marks.push((start, loc));
    }

    /// The location of what `!dbg` names: a `DILocation`, or a function's `DISubprogram`.
    pub fn attachment(&mut self, id: Id, nodes: Nodes) -> Option<Loc> {
        let (mut chain, mut next, mut outer) = (Vec::new(), Some(id), None);
        while let Some(id) = next.take() {
            if let Some(&known) = self.locations.get(&id) {
                outer = known;
                break;
            }
            self.locations.insert(id, None);
            let location = match nodes(id) {
                Some(Node::Location(location)) => location,
                Some(Node::Subprogram { line, .. }) => Location { line, column: 0, scope: id, inlined_at: None },
                _ => break,
            };
            chain.push((id, location));
            next = location.inlined_at;
        }
        for (id, location) in chain.into_iter().rev() {
            outer = self.add(location, outer, nodes);
            self.locations.insert(id, outer);
        }
        outer
    }

    /// The same for a location that is not a node of its own, as in bitcode.
    pub fn location(&mut self, location: Location, nodes: Nodes) -> Option<Loc> {
        let outer = location.inlined_at.and_then(|id| self.attachment(id, nodes));
        self.add(location, outer, nodes)
    }

    fn add(&mut self, location: Location, inlined_at: Option<Loc>, nodes: Nodes) -> Option<Loc> {
        let (Location { line, column, .. }, (file, function)) = (location, self.scope(location.scope, nodes)?);
        Some(self.map.locations.push(LocData { file, line, column, function, inlined_at }))
    }

    fn scope(&mut self, mut id: Id, nodes: Nodes) -> Scope {
        let mut blocks = Vec::new();
        let mut scope = loop {
            if let Some(known) = self.scopes.get(&id) {
                break known.clone();
            }
            self.scopes.insert(id, None);
            match nodes(id)? {
                Node::Block { parent, file } => blocks.push((std::mem::replace(&mut id, parent), file)),
                Node::Subprogram { name, file, .. } => {
                    let scope = Some((self.file(file?, nodes)?, name.into()));
                    self.scopes.insert(id, scope.clone());
                    break scope;
                }
                _ => return None,
            }
        }?;
        for (id, file) in blocks.into_iter().rev() {
            scope.0 = file.and_then(|file| self.file(file, nodes)).unwrap_or(scope.0);
            self.scopes.insert(id, Some(scope.clone()));
        }
        Some(scope)
    }

    fn file(&mut self, id: Id, nodes: Nodes) -> Option<FileId> {
        *self.files.entry(id).or_insert_with(|| {
            let Node::File { name, directory, source } = nodes(id)? else { return None };
            // Not by `Path`, so that every host gives the same bytes.
            let is_whole = directory.is_empty() || name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
            let path = if is_whole { name } else { format!("{}/{name}", directory.trim_end_matches('/')) };
            let file = SourceFile { path, text: source.filter(|text| !text.is_empty()).map(Into::into) };
            Some(*self.paths.entry(file.path.clone()).or_insert_with(|| self.map.files.push(file)))
        })
    }
}
