//! Finds the debug location of each instruction. It is a record of its own, after that of the instruction.

use hashbrown::HashSet;
use wavelift_ir::Position;

use super::function::{DEBUG_LOCATION, SAME_DEBUG_LOCATION};
use super::module::block;
use super::stream::{Entry, Extent};
use super::{Parser, Tables, metadata};
use crate::llvm::lines::{Id, Location, Mapper, Node};
use crate::llvm::{Result, Roots};

const LOCATION: u32 = 7;
const FILE: u32 = 16;
const SUBPROGRAM: u32 = 21;
const LEXICAL_BLOCK: u32 = 22;
const LEXICAL_BLOCK_FILE: u32 = 23;
/// The kind of attachment that is `!dbg` in every module.
const DBG: u64 = 0;

pub fn map_lines(bytes: &[u8], mapper: &mut Mapper) -> Result<()> {
    let (mut tables, mut records, mut failures) = (Tables::default(), Default::default(), Default::default());
    let mut parser = Parser::new(bytes, &mut tables, &mut records, &mut failures)?;
    parser.file(Extent::file(parser.bytes.len()), Roots::Named(&HashSet::new()))?;
    let shared = parser.tables.nodes.len() as u64;
    for index in 0..parser.tables.globals.len() {
        let global = parser.tables.globals[index];
        let mut walk = Walk { parser: &mut parser, shared, function: index as u64 };
        let subprogram = global.body.map(|body| walk.body(body, mapper)).transpose()?.flatten();
        let loc = subprogram.and_then(|id| mapper.attachment(id, &mut |id| walk.node(id)));
        mapper.mark(global.record.position(), loc);
        mapper.mark(Position(global.record.position().0 + 1), None);
        parser.tables.nodes.truncate(shared as usize);
    }
    Ok(())
}

/// A walk over one function.
struct Walk<'a, 'b> {
    parser: &'a mut Parser<'b>,
    /// How many nodes the module has. Each function numbers its own from there.
    shared: u64,
    function: u64,
}

impl Walk<'_, '_> {
    /// Marks the instructions, and returns the function's own `!dbg`.
    fn body(&mut self, body: Extent, mapper: &mut Mapper) -> Result<Option<Id>> {
        let (mut body, mut subprogram) = (body.open(), None);
        let (mut instruction, mut loc) = (Position::UNKNOWN, None);
        while let Some(entry) = self.parser.next_entry(&mut body, 4)? {
            match entry {
                Entry::Block(inner) if inner.id == block::METADATA => self.parser.locate_metadata(inner)?,
                Entry::Block(inner) if inner.id == block::ATTACHMENTS => subprogram = self.subprogram(inner)?,
                Entry::Block(_) => {}
                Entry::Record(record) if record.code == DEBUG_LOCATION => {
                    let [line, column, scope, inlined_at] = self.parser.tables.decoded.head();
                    let location = self.location(line, column, scope, inlined_at);
                    loc = location.and_then(|location| mapper.location(location, &mut |id| self.node(id)));
                    mapper.mark(instruction, loc);
                }
                Entry::Record(record) if record.code == SAME_DEBUG_LOCATION => mapper.mark(instruction, loc),
                Entry::Record(record) => {
                    instruction = record.position();
                    mapper.mark(instruction, None);
                }
            }
        }
        Ok(subprogram)
    }

    /// A function's own attachments are the one record that is only pairs of a kind and a node.
    fn subprogram(&mut self, attachments: Extent) -> Result<Option<Id>> {
        let Some(record) = self.parser.next_record(&mut attachments.open(), 0)? else { return Ok(None) };
        let fields = self.parser.fields(record)?;
        let (pairs, []) = fields.as_chunks() else { return Ok(None) };
        Ok(pairs.iter().find(|&&[kind, _]| kind == DBG).and_then(|&[_, node]| self.id(node.wrapping_add(1))))
    }

    /// The node in a field, which holds its index plus one, or zero for none.
    fn id(&self, field: u64) -> Option<Id> {
        let index = u64::from(u32::try_from(field.checked_sub(1)?).ok()?);
        Some(if index < self.shared { index } else { self.function << 32 | index })
    }

    fn location(&self, line: u64, column: u64, scope: u64, inlined_at: u64) -> Option<Location> {
        Some(Location {
            line: line as u32,
            column: column as u32,
            scope: self.id(scope)?,
            inlined_at: self.id(inlined_at),
        })
    }

    fn string(&mut self, field: u64) -> Option<String> {
        let &metadata::Node::String(run) = self.parser.tables.nodes.get(field.checked_sub(1)? as usize)? else {
            return None;
        };
        let bytes = run.of(self.parser.bytes);
        self.parser.spend(bytes.len()).ok().map(|()| String::from_utf8_lossy(bytes).into_owned())
    }

    fn node(&mut self, id: Id) -> Option<Node> {
        let &metadata::Node::Other(record) = self.parser.tables.nodes.get(id as u32 as usize)? else { return None };
        Some(match (record.code, self.parser.head(record).ok()?) {
            // This scope is never missing, so the field holds its very index.
            (LOCATION, [_, line, column, scope, inlined_at, _]) => {
                Node::Location(self.location(line, column, scope.wrapping_add(1), inlined_at)?)
            }
            (LEXICAL_BLOCK | LEXICAL_BLOCK_FILE, [_, parent, file, ..]) => {
                Node::Block { parent: self.id(parent)?, file: self.id(file) }
            }
            (SUBPROGRAM, [_, _, name, _, file, line]) => {
                Node::Subprogram { name: self.string(name).unwrap_or_default(), file: self.id(file), line: line as u32 }
            }
            (FILE, [_, name, directory, _, _, source]) => {
                let directory = self.string(directory).unwrap_or_default();
                Node::File { name: self.string(name)?, directory, source: self.string(source) }
            }
            _ => return None,
        })
    }
}
