//! The walk over the top level, the worklist of globals, and the definitions of variables and aliases.

use wavelift_ir::link::Binding;

use super::constant::Value;
use super::stream::{Entry, Extent, Record};
use super::{Parser, function};
use crate::llvm::records::{Definition, Symbol, Variable, role_of_list};
use crate::llvm::types::Ty;
use crate::llvm::{Result, Roots, error, harmless, unsupported};

pub mod block {
    pub const MODULE: u32 = 8;
    pub const ATTRIBUTE_LISTS: u32 = 9;
    pub const ATTRIBUTE_GROUPS: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const VALUE_NAMES: u32 = 14;
    pub const METADATA: u32 = 15;
    pub const ATTACHMENTS: u32 = 16;
    pub const TYPES: u32 = 17;
    pub const METADATA_KINDS: u32 = 22;
    pub const STRING_TABLE: u32 = 23;
    pub const SCOPES: u32 = 26;
}

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASM: u32 = 4;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const ALIAS: u32 = 14;
const IFUNC: u32 = 18;

/// How many fields of each record the walk decodes.
const HEAD: usize = 6;

/// A function, a variable or an alias. Its index is also its number as a value.
#[derive(Clone, Copy)]
pub struct Global {
    pub record: Record,
    /// The fields that all kinds have: the offset and length of the name, a type, two that vary, and the linkage.
    head: [u64; HEAD],
    unnamed_before: u32,
    pub body: Option<Extent>,
    pub attachments: Option<Record>,
    /// Its index among the records, once it has been reached.
    symbol: Option<u32>,
}

impl Global {
    fn is_defined(&self) -> bool {
        match self.record.code {
            FUNCTION => self.head[4] == 0,
            VARIABLE => self.head[4] != 0,
            _ => true,
        }
    }

    fn binding(&self) -> Option<Binding> {
        match self.head[5] {
            // `internal` and `private`.
            3 | 9 => None,
            12 => Some(Binding::Fallback),
            // `common`, and the kinds of `weak` and `linkonce`. Zig writes the older, lower numbers of those.
            8 | 1 | 4 | 10 | 11 | 16..=19 => Some(Binding::Weak),
            _ => Some(Binding::Strong),
        }
    }
}

impl<'a> Parser<'a> {
    pub fn file(&mut self, file: Extent, roots: Roots) -> Result<()> {
        let (mut file, mut module) = (file.open(), None);
        // The string table follows the modules that it serves.
        let (module, names) = loop {
            match (self.next_entry(&mut file, 0)?, module) {
                (Some(Entry::Block(found @ Extent { id: block::MODULE, .. })), None) => module = Some(found),
                (Some(Entry::Block(Extent { id: block::MODULE, .. })), _) => {
                    unsupported!(self.position, "a file of several modules is not supported")
                }
                (Some(Entry::Block(names @ Extent { id: block::STRING_TABLE, .. })), Some(module)) => {
                    break (module, names);
                }
                (Some(Entry::Block(_)), _) => {}
                _ => return self.damaged("it lacks a module or a string table"),
            }
        };
        if self.next_record(&mut names.open(), 2)?.is_some() {
            let [offset, length] = self.tables.decoded.head();
            self.names = self.slice(self.bytes, offset, length)?;
        }
        self.locate(module)?;
        self.named_metadata()?;
        (0..self.tables.globals.len()).try_for_each(|index| self.reach_if_root(index as u32, roots))?;

        let (mut done, values, nodes) = (0, self.tables.values.len(), self.tables.nodes.len());
        while let Some(&index) = self.tables.worklist.get(done) {
            let global = self.tables.globals[index as usize];
            let symbol = global.symbol.expect("it has been reached");
            (self.failures.current, self.position) = (symbol, global.record.position());
            let parsed = self.definition(global);
            self.out.symbols[symbol as usize].definition = self.failures.note(symbol, parsed)?;
            self.tables.values.truncate(values);
            self.tables.nodes.truncate(nodes);
            done += 1;
        }
        Ok(())
    }

    fn locate(&mut self, module: Extent) -> Result<()> {
        let (mut module, mut next_body) = (module.open(), 0);
        while let Some(entry) = self.next_entry(&mut module, HEAD)? {
            match entry {
                Entry::Record(record) => self.module_record(record)?,
                Entry::Block(inner) => match inner.id {
                    block::TYPES => self.locate_types(inner)?,
                    block::ATTRIBUTE_LISTS => self.locate_attribute_lists(inner)?,
                    block::ATTRIBUTE_GROUPS => self.locate_attribute_groups(inner)?,
                    block::CONSTANTS => self.locate_constants(inner)?,
                    block::METADATA => self.locate_metadata(inner)?,
                    block::METADATA_KINDS => self.locate_kinds(inner)?,
                    block::SCOPES => self.locate_scopes(inner)?,
                    // Bodies come in the order of their functions.
                    block::FUNCTION => {
                        let has_body = |global: &Global| global.record.code == FUNCTION && global.is_defined();
                        let Some(ahead) = self.tables.globals[next_body..].iter().position(has_body) else {
                            return self.damaged("a body belongs to no function");
                        };
                        self.tables.globals[next_body + ahead].body = Some(inner);
                        next_body += ahead + 1;
                    }
                    // The rest serve linkers, and the order of use lists.
                    _ => {}
                },
            }
        }
        Ok(())
    }

    fn module_record(&mut self, record: Record) -> Result<()> {
        let position = record.position();
        self.position = position;
        match record.code {
            VERSION if self.tables.decoded.head() != [2] => {
                unsupported!(self.position, "this version of bitcode is not supported; that of LLVM 15 and later is")
            }
            TRIPLE => self.text(record, 0).and_then(|(triple, out)| out.set_triple(triple, position))?,
            DATA_LAYOUT => {
                let (layout, out) = self.text(record, 0)?;
                out.types.set_data_layout(layout);
                // No other entry has a capital `A`.
                let space = memchr::memchr(b'A', layout.as_bytes()).and_then(|at| layout[at + 1..].split('-').next());
                self.alloca_space = space.and_then(|space| space.parse().ok()).unwrap_or(0);
            }
            ASM => unsupported!(self.position, "`module asm` is not supported"),
            VARIABLE | FUNCTION | ALIAS | IFUNC => {
                let (head, last) = (self.tables.decoded.head(), self.tables.globals.last());
                let unnamed_before = last.map_or(0, |last| last.unnamed_before + u32::from(last.head[1] == 0));
                self.tables.values.push(Value::Global(self.tables.globals.len() as u32));
                self.tables.globals.push(Global {
                    record,
                    head,
                    unnamed_before,
                    body: None,
                    attachments: None,
                    symbol: None,
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn name(&self, global: &Global) -> Result<&'a str> {
        let name = self.slice(self.names, global.head[0], global.head[1])?;
        str::from_utf8(name).map_err(|_| error(global.record.position(), "this name is not UTF-8"))
    }

    fn reach_if_root(&mut self, index: u32, roots: Roots) -> Result<()> {
        let global = self.tables.globals[index as usize];
        self.position = global.record.position();
        let is_entry = global.record.code == FUNCTION && function::is_entry(global.head[3]);
        if !global.is_defined() || !(is_entry || global.record.code == VARIABLE || roots == Roots::All) {
            return Ok(());
        }
        self.spend(global.head[1] as usize)?;
        let name = self.name(&global)?;
        // The host can look up a variable that no kernel uses, unless it is in LDS.
        let is_exported = global.record.code == VARIABLE && global.binding().is_some() && global.head[3] >> 2 != 3;
        let is_root = match (global.record.code, name.strip_prefix("llvm."), roots) {
            (VARIABLE, Some(_), _) if role_of_list(name).is_some() => true,
            (VARIABLE, Some(special), _) if harmless::is_special_variable(special) => false,
            (VARIABLE, Some(special), _) => unsupported!(self.position, "`@llvm.{special:.60}` is not supported"),
            (_, _, Roots::All) => true,
            (VARIABLE, _, _) => roots == Roots::Exported && is_exported,
            (_, _, Roots::Named(names)) => names.contains(name),
            (_, _, Roots::Exported) => true,
        };
        if is_root {
            let symbol = self.reach(index)?;
            self.failures.kernels.extend(is_entry.then_some(symbol));
            self.failures.exported.extend(is_exported.then_some(symbol));
        }
        Ok(())
    }

    /// The symbol of a global. The first use puts its definition on the worklist.
    pub fn reach(&mut self, index: u32) -> Result<u32> {
        let global = &self.tables.globals[index as usize];
        let symbol = global.symbol.map_or_else(|| self.add_symbol(index), Ok)?;
        self.failures.add_use(symbol);
        Ok(symbol)
    }

    fn add_symbol(&mut self, index: u32) -> Result<u32> {
        let (global, symbol) = (self.tables.globals[index as usize], self.out.symbols.len() as u32);
        let name = match self.name(&global)? {
            // Text numbers the globals that have no name.
            "" => self.out.add_string(&global.unnamed_before.to_string()),
            name => self.add_string(name)?,
        };
        // A variable that is only declared may be the dynamic LDS.
        let is_read = global.is_defined() || global.record.code == VARIABLE;
        let position = if is_read { global.record.position() } else { self.position };
        self.tables.worklist.extend(is_read.then_some(index));
        self.tables.globals[index as usize].symbol = Some(symbol);
        self.out.symbols.push(Symbol { name, position, binding: global.binding(), definition: None });
        Ok(symbol)
    }

    /// The type of a global's address.
    pub fn address_ty(&self, index: u32) -> Result<Ty> {
        let Global { record, head, .. } = self.tables.globals[index as usize];
        let space = match record.code {
            VARIABLE => head[3] >> 2,
            FUNCTION => 0,
            _ => head[3],
        };
        Ty::pointer(space, self.position)
    }

    fn definition(&mut self, global: Global) -> Result<Definition> {
        match (global.record.code, global.body) {
            (FUNCTION, Some(body)) => self.function(global.record, body).map(Definition::Function),
            (FUNCTION, None) => self.damaged("a function lacks its body"),
            (VARIABLE, _) => self.variable(global).map(Definition::Variable),
            (ALIAS, _) => self.constant(global.head[4]).map(Definition::Alias),
            _ => unsupported!(self.position, "`ifunc` is not supported"),
        }
    }

    fn variable(&mut self, global: Global) -> Result<Variable> {
        let [_, _, ty, flags, initializer, _, align, _, _, thread_local, _, is_set_by_host] =
            self.head(global.record)?;
        if thread_local != 0 {
            unsupported!(self.position, "`thread_local` is not supported");
        }
        let Ty::Single(pointer) = Ty::pointer(flags >> 2, self.position)? else {
            unsupported!(self.position, "no variable can be in this address space")
        };
        // Every definition of a `weak_odr` or `linkonce_odr` variable is the same.
        let (ty, is_final) = (self.ty(ty)?, global.binding().is_none() || matches!(global.head[5], 10 | 11 | 17 | 19));
        let initializer = initializer.checked_sub(1).map(|id| self.constant(id).and_then(|it| self.expect(it, ty)));
        if let Some(record) = global.attachments {
            let fields = self.fields(record)?;
            self.symbol_attachments(fields.get(1..).unwrap_or_default())?;
        }
        Ok(Variable {
            ty,
            pointer,
            is_constant: flags & 1 == 1 && is_set_by_host == 0 && is_final,
            align: self.align_log2(align)?.map(|log2| 1 << log2),
            initializer: initializer.transpose()?,
        })
    }

    /// An alignment, which is stored as one more than its logarithm, or as zero if there is none.
    pub fn align_log2(&self, field: u64) -> Result<Option<u8>> {
        match field {
            0..=32 => Ok((field as u8).checked_sub(1)),
            _ => self.damaged("an alignment is too large"),
        }
    }
}
