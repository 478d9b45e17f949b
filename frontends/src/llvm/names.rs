//! What names stand for: a function's values and blocks, and the module's functions and variables.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use wavelift_ir::{Block, Flags, Func, Global, Op, Position, Value};

use super::cursor::Span;
use super::parts::Parts;
use super::types::{Ty, spell};
use super::{Parser, Result, fail};
use crate::emitter::Values;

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
        let text = name.of(source);
        self.table.find(self.hasher.hash_one(text), |(key, _)| key.of(source) == text).map(|entry| entry.1)
    }

    /// The entry for a name, which starts as `initial`.
    #[inline(never)]
    pub fn entry(&mut self, source: &str, name: Span, initial: T) -> &mut T {
        let (text, hash) = (name.of(source), |text: &str| self.hasher.hash_one(text));
        let entry = self.table.entry(hash(text), |(key, _)| key.of(source) == text, |(key, _)| hash(key.of(source)));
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
pub enum Symbol {
    Function {
        func: Func,
        defined: bool,
    },
    Variable {
        global: Global,
        defined: bool,
    },
    /// A variable of another module, which is an error only if something uses it.
    External,
    /// Where the constant that it stands for is written.
    Alias(Position),
}

pub type Symbols = NameTable<Symbol>;

#[derive(Clone, Copy)]
pub enum Name {
    Number(u32),
    Text(Span),
}

#[derive(Clone, Copy)]
enum Meaning {
    Unset,
    Value(Parts),
    Block(Block),
}

#[derive(Clone, Copy)]
struct Local {
    meaning: Meaning,
    /// The function that the entry is about. Entries of earlier ones count as unset, so no table is ever wiped.
    function: u32,
    /// The `Type::code` of a value that is one part, or else zero.
    code: u32,
    /// The first use of a name that still awaits its definition.
    awaited: Position,
}

/// The numbers below this always have a place in the dense table.
pub const DENSE: u64 = 65536;

const UNSET: Local = Local { meaning: Meaning::Unset, function: 0, code: 0, awaited: Position::UNKNOWN };

#[derive(Default)]
pub struct Locals {
    numbered: Vec<Local>,
    named: NameTable<Local>,
    function: u32,
    /// The number of the next value or block that has no name.
    pub next_number: u32,
    awaited: u32,
}

impl Locals {
    pub fn clear(&mut self) {
        self.named.clear();
        // An error leaves names awaited, and no reading has 2^31 functions.
        if self.awaited > 0 || self.function > 1 << 31 {
            self.numbered.clear();
            self.function = 0;
        }
    }

    pub fn start_function(&mut self) {
        (self.function, self.next_number, self.awaited) = (self.function + 1, 0, 0);
    }

    pub fn implicit_name(&self) -> Name {
        Name::Number(self.next_number)
    }

    #[inline(always)]
    fn entry(&mut self, source: &str, name: Name) -> &mut Local {
        let local = match name {
            Name::Number(number) => {
                if number as usize >= self.numbered.len() {
                    grow(&mut self.numbered, number);
                }
                &mut self.numbered[number as usize]
            }
            Name::Text(span) => self.named.entry(source, span, UNSET),
        };
        if local.function != self.function {
            *local = Local { function: self.function, ..UNSET };
        }
        local
    }

    fn await_definition(&mut self, source: &str, name: Name, meaning: Meaning, code: u32, position: Position) {
        *self.entry(source, name) = Local { meaning, function: self.function, code, awaited: position };
        self.awaited += 1;
    }

    /// A numbered value of one part that has the type of this code.
    #[inline(always)]
    pub fn known_value(&self, number: u64, code: u32) -> Option<Value> {
        let local = self.numbered.get(number as usize)?;
        let Meaning::Value(Parts::One(value)) = local.meaning else { return None };
        (local.function == self.function && local.code == code).then_some(value)
    }

    /// Defines a number that nothing has used, if it is one.
    #[inline(always)]
    pub fn define_new(&mut self, number: u64, value: Value, code: u32) -> bool {
        let Some(local) = self.numbered.get_mut(number as usize).filter(|it| it.function != self.function) else {
            return false;
        };
        *local = Local { meaning: Meaning::Value(Parts::One(value)), function: self.function, code, ..UNSET };
        self.next_number = number as u32 + 1;
        true
    }

    /// Defines a name, and returns what earlier uses have made it stand for, which it then keeps.
    #[inline(always)]
    fn define(&mut self, source: &str, name: Name, meaning: Meaning, code: u32, position: Position) -> Result<Meaning> {
        if let Name::Number(number) = name {
            self.next_number = number + 1;
        }
        let local = self.entry(source, name);
        let earlier = local.meaning;
        if let Meaning::Unset = earlier {
            (local.meaning, local.code) = (meaning, code);
        } else if std::mem::take(&mut local.awaited) == Position::UNKNOWN {
            fail!(position, "`%{}` is defined twice", name.spell(source));
        } else {
            self.awaited -= 1;
        }
        Ok(earlier)
    }

    pub fn check_all_defined(&self, source: &str) -> Result<()> {
        if self.awaited == 0 {
            return Ok(());
        }
        let numbered = (0..).map(Name::Number).zip(self.numbered.iter().copied());
        let all = numbered.chain(self.named.iter().map(|(span, local)| (Name::Text(span), local)));
        match all.min_by_key(|(_, local)| local.awaited.0) {
            Some((name, local)) => fail!(local.awaited, "`%{}` is never defined", name.spell(source)),
            None => Ok(()),
        }
    }
}

#[cold]
fn grow(numbered: &mut Vec<Local>, number: u32) {
    numbered.resize(number as usize + 64, UNSET);
}

impl Name {
    fn spell(self, source: &str) -> String {
        match self {
            Name::Number(number) => number.to_string(),
            Name::Text(span) => span.of(source).to_owned(),
        }
    }
}

impl Parser<'_> {
    /// The name of a value or a block, after its `%` or before its `:`.
    #[inline(always)]
    pub fn bare_name(&mut self) -> Result<Name> {
        // Numbers beyond these would make the dense table larger than the text warrants; they count as names.
        match self.text.peek_digits() {
            Some((number, length @ ..10)) if number < self.text.source.len() as u64 / 4 + DENSE => {
                self.text.advance(length);
                Ok(Name::Number(number as u32))
            }
            _ => self.text.name().map(Name::Text),
        }
    }

    #[inline(always)]
    pub fn local_name(&mut self) -> Result<Name> {
        self.text.sigil(b'%')?;
        self.bare_name()
    }

    /// `%name =`
    #[inline(always)]
    pub fn result_name(&mut self) -> Result<Name> {
        let name = self.local_name()?;
        self.text.expect(b'=').map(|()| name)
    }

    /// A use of a value. One that is defined further on gets a placeholder for each part: a `Param` of no block.
    #[inline(never)]
    pub fn local_value(&mut self, ty: Ty) -> Result<Parts> {
        let (position, name) = (self.text.position(), self.local_name()?);
        self.value_named(name, ty, position)
    }

    pub fn value_named(&mut self, name: Name, ty: Ty, position: Position) -> Result<Parts> {
        let source = self.text.source;
        match (self.locals.entry(source, name).meaning, ty) {
            (Meaning::Value(Parts::One(value)), Ty::Plain(ty)) => {
                let actual = self.out.body.ty(value);
                if actual != ty {
                    fail!(position, "`%{}` has type {}, not {}", name.spell(source), spell(actual), spell(ty));
                }
                Ok(Parts::One(value))
            }
            (Meaning::Value(parts), _) => {
                let actual = self.out.values(parts).into_iter().map(|value| self.out.body.ty(value));
                if !actual.eq(self.leaves(ty)?.iter().map(|leaf| leaf.ty)) {
                    fail!(position, "`%{}` has another type than this use says", name.spell(source));
                }
                Ok(parts)
            }
            (Meaning::Block(_), _) => fail!(position, "`%{}` is a block, not a value", name.spell(source)),
            (Meaning::Unset, _) => {
                let parts = self.each_leaf(ty, |out, leaf| out.body.create(Op::Param, leaf.ty, Flags::empty(), &[]))?;
                self.locals.await_definition(source, name, Meaning::Value(parts), self.code(parts), position);
                Ok(parts)
            }
        }
    }

    /// Names the result of the instruction that created the values from `first_new` on, and returns what the name
    /// stands for.
    #[inline(never)]
    pub fn define_value(&mut self, name: Name, parts: Parts, first_new: Value) -> Result<Parts> {
        match self.locals.define(
            self.text.source,
            name,
            Meaning::Value(parts),
            self.code(parts),
            self.out.body.position,
        )? {
            Meaning::Unset => Ok(parts),
            earlier => self.fill_placeholders(name, earlier, parts, first_new),
        }
    }

    fn code(&self, parts: Parts) -> u32 {
        if let Parts::One(value) = parts { self.out.body.ty(value).code() } else { 0 }
    }

    #[inline(never)]
    fn fill_placeholders(&mut self, name: Name, earlier: Meaning, parts: Parts, first_new: Value) -> Result<Parts> {
        if let (Meaning::Value(awaited @ Parts::One(placeholder)), Parts::One(value)) = (earlier, parts)
            && self.code(awaited) == self.code(parts)
        {
            self.out.fill_placeholder(placeholder, value, value >= first_new);
            return Ok(awaited);
        }
        let types = |values: &Values| values.clone().into_iter().map(|value| self.out.body.ty(value));
        if let Meaning::Value(awaited) = earlier
            && let (placeholders, values) = (self.out.values(awaited), self.out.values(parts))
            && types(&placeholders).eq(types(&values))
        {
            for (&placeholder, &value) in placeholders.iter().zip(&values) {
                self.out.fill_placeholder(placeholder, value, false);
            }
            return Ok(awaited);
        }
        self.invalid(format!("`%{}` has another type than an earlier use says", name.spell(self.text.source)))
    }

    /// `%name`, as a use of a block.
    pub fn block_name(&mut self) -> Result<Block> {
        let (position, name) = (self.text.position(), self.local_name()?);
        self.block_named(name, position)
    }

    pub fn block_named(&mut self, name: Name, position: Position) -> Result<Block> {
        let source = self.text.source;
        match self.locals.entry(source, name).meaning {
            Meaning::Block(block) => Ok(block),
            Meaning::Value(_) => fail!(position, "`%{}` is a value, not a block", name.spell(source)),
            Meaning::Unset => {
                let block = self.out.body.add_block();
                self.locals.await_definition(source, name, Meaning::Block(block), 0, position);
                Ok(block)
            }
        }
    }

    /// The block that a label starts: the one that earlier uses made, or else `unnamed` or a new one.
    pub fn define_block(&mut self, name: Name, unnamed: Option<Block>, position: Position) -> Result<Block> {
        let source = self.text.source;
        let next = unnamed.unwrap_or(self.out.body.blocks.next_key());
        match self.locals.define(source, name, Meaning::Block(next), 0, position)? {
            Meaning::Unset => Ok(unnamed.unwrap_or_else(|| self.out.body.add_block())),
            Meaning::Block(block) => Ok(block),
            Meaning::Value(_) => fail!(position, "`%{}` is a block, but was used as a value", name.spell(source)),
        }
    }
}
