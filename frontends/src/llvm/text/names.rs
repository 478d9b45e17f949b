//! Tables of names, and the numbering of a function's values and blocks.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use wavelift_ir::Position;

use super::Parser;
use super::cursor::Span;
use crate::llvm::records::{Source, Use};
use crate::llvm::types::Ty;
use crate::llvm::{Result, fail};

/// A map whose keys are pieces of the text, so that it borrows nothing and outlives a reading.
pub struct NameTable<T> {
    table: HashTable<(Span, T)>,
    hasher: DefaultHashBuilder,
}

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        NameTable { table: HashTable::new(), hasher: DefaultHashBuilder::default() }
    }
}

impl<T: Copy> NameTable<T> {
    pub fn clear(&mut self) {
        self.table.clear();
    }

    pub fn get(&self, source: &str, name: Span) -> Option<T> {
        let text = name.bytes(source);
        self.table.find(self.hasher.hash_one(text), |(key, _)| key.bytes(source) == text).map(|entry| entry.1)
    }

    /// The entry for a name, which starts as `initial`.
    pub fn entry(&mut self, source: &str, name: Span, initial: T) -> &mut T {
        let (text, hash) = (name.bytes(source), |key: Span| self.hasher.hash_one(key.bytes(source)));
        let entry = self.table.entry(hash(name), |(key, _)| key.bytes(source) == text, |&(key, _)| hash(key));
        &mut entry.or_insert((name, initial)).into_mut().1
    }

    /// Returns what the name stood for before.
    pub fn insert(&mut self, source: &str, name: Span, value: T) -> Option<T> {
        let old = self.get(source, name);
        *self.entry(source, name, value) = value;
        old
    }

    /// In no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (Span, T)> {
        self.table.iter().copied()
    }
}

#[derive(Clone, Copy)]
pub enum Name {
    Number(u32),
    Text(Span),
}

impl Name {
    fn spell(self, source: &str) -> String {
        match self {
            Name::Number(number) => number.to_string(),
            Name::Text(span) => span.of(source).to_owned(),
        }
    }
}

#[derive(Clone, Copy)]
struct Local {
    /// The function that the entry is about. Entries of earlier ones count as unset, so no table is ever wiped.
    function: u32,
    index: u32,
    /// The first use of a name that still awaits its definition.
    awaited: Position,
}

const UNSET: Local = Local { function: 0, index: 0, awaited: Position::UNKNOWN };

#[derive(Default)]
pub struct Locals {
    numbered: Vec<Local>,
    named: NameTable<Local>,
    current: Current,
}

/// The function that is being read.
#[derive(Default)]
struct Current {
    function: u32,
    /// How many names the function has mentioned, and how many of those it has yet to define.
    count: u32,
    awaited: u32,
    /// The number of the next value or block that has no name.
    next_number: u32,
}

impl Locals {
    pub fn clear(&mut self) {
        self.named.clear();
        // An error leaves names awaited, and no text has 2^31 functions.
        if self.current.awaited > 0 || self.current.function > 1 << 31 {
            self.numbered.clear();
            self.current.function = 0;
        }
    }

    pub fn start_function(&mut self) {
        self.current = Current { function: self.current.function + 1, ..Current::default() };
    }

    /// Checks that all are defined, and returns their count.
    pub fn finish_function(&self, source: &str) -> Result<u32> {
        if self.current.awaited > 0 {
            let numbered = (0..).map(Name::Number).zip(self.numbered.iter().copied());
            let all = numbered.chain(self.named.iter().map(|(span, local)| (Name::Text(span), local)));
            if let Some((name, local)) = all.min_by_key(|(_, local)| local.awaited.0) {
                fail!(local.awaited, "`%{}` is never defined", name.spell(source));
            }
        }
        Ok(self.current.count)
    }

    /// The entry of a name. A new one awaits its definition.
    fn mention(&mut self, source: &str, name: Name, position: Position) -> &mut Local {
        let local = match name {
            Name::Number(number) => {
                if number as usize >= self.numbered.len() {
                    self.numbered.resize(number as usize + 64, UNSET);
                }
                &mut self.numbered[number as usize]
            }
            Name::Text(span) => self.named.entry(source, span, UNSET),
        };
        self.current.mention(local, position);
        local
    }

    /// The index of a numbered local that is used here, if the table has room for it.
    #[inline(always)]
    pub fn use_number(&mut self, number: u32, position: Position) -> Option<u32> {
        let local = self.numbered.get_mut(number as usize)?;
        self.current.mention(local, position);
        Some(local.index)
    }
}

impl Current {
    #[inline(always)]
    fn mention(&mut self, local: &mut Local, position: Position) {
        if local.function != self.function {
            *local = Local { function: self.function, index: self.count, awaited: position };
            (self.count, self.awaited) = (self.count + 1, self.awaited + 1);
        }
    }
}

impl Parser<'_> {
    /// The name of a value or a block, after its `%` or before its `:`.
    pub fn bare_name(&mut self) -> Result<Name> {
        self.text.short_number().map_or_else(|| self.any_name(), |number| Ok(Name::Number(number)))
    }

    #[inline(never)]
    fn any_name(&mut self) -> Result<Name> {
        // Larger numbers count as names, so that the dense table stays in proportion to the text.
        const ALWAYS_DENSE: u64 = 1 << 16;
        match self.text.peek_digits() {
            Some((number, length @ ..10)) if number < self.text.source.len() as u64 / 4 + ALWAYS_DENSE => {
                self.text.advance(length);
                Ok(Name::Number(number as u32))
            }
            _ => self.text.name().map(Name::Text),
        }
    }

    /// `%name`, as the next operand.
    pub fn local(&mut self, ty: Ty) -> Result<()> {
        let position = self.text.position();
        self.text.sigil(b'%')?;
        let name = self.bare_name()?;
        let index = self.tables.locals.mention(self.text.source, name, position).index;
        self.out.operands.push(Use { value: Source::Local(index), ty, position });
        Ok(())
    }

    /// Defines a name, or else the next number, and returns its index.
    #[inline(always)]
    pub fn define_local(&mut self, name: Option<Name>, position: Position) -> Result<u32> {
        let Locals { numbered, current, .. } = &mut self.tables.locals;
        let name = name.unwrap_or(Name::Number(current.next_number));
        if let Name::Number(number) = name {
            current.next_number = number + 1;
            // Mostly, nothing has mentioned it yet.
            if let Some(local) = numbered.get_mut(number as usize).filter(|local| local.function != current.function) {
                *local = Local { function: current.function, index: current.count, ..UNSET };
                current.count += 1;
                return Ok(local.index);
            }
        }
        self.define_name(name, position)
    }

    fn define_name(&mut self, name: Name, position: Position) -> Result<u32> {
        let local = self.tables.locals.mention(self.text.source, name, position);
        if std::mem::take(&mut local.awaited) == Position::UNKNOWN {
            fail!(position, "`%{}` is defined twice", name.spell(self.text.source));
        }
        let index = local.index;
        self.tables.locals.current.awaited -= 1;
        Ok(index)
    }
}
