//! SPIR-V, read from its words.
//!
//! One scan declares the types and notes where everything else is. Then each compute entry point's function is
//! lowered, with the functions that it calls. A constant or a variable is made when a kernel first names it,
//! so what only other stages use may be of any kind.

mod constant;
mod function;
mod global;
mod lines;
mod memory;
mod modes;
mod operation;
mod physical;
mod products;
mod scan;
mod specialize;
mod subgroup;
mod support;
mod table;
mod types;

use std::ops::Range;

use cranelift_entity::{SecondaryMap, entity_impl};
use spirv::{Decoration, Op as Spv};
use wavelift_ir::{Error, Func, Position, Value};

use self::constant::Constant;
pub use self::lines::source_map;
use self::specialize::Specializer;
use self::support::ResultDecorations;
use self::table::TableUse;
use self::types::TypeData;
use super::lower::{Item, Lowering, Lvalue, Member, Role};
use super::{Result, Settings};

const HEADER_WORDS: usize = 5;
/// The specification's limit.
const MAX_BOUND: u32 = 1 << 22;

pub fn read(bytes: &[u8], settings: &Settings, tables: &mut Tables, low: &mut Lowering) -> Result<()> {
    let refuse = |at: usize, why: &str| Err(Error::new(Position(at as u32), format!("this is not SPIR-V: {why}")));
    let (chunks, rest) = bytes.as_chunks();
    let mut words = std::mem::take(&mut tables.words);
    words.clear();
    words.extend(chunks.iter().copied().map(u32::from_le_bytes));
    let outcome = match *words {
        _ if bytes.len() >= u32::MAX as usize => {
            Err(Error::limit(Position(0), "a SPIR-V module must be smaller than 4 GiB"))
        }
        [magic, ..] if magic.swap_bytes() == spirv::MAGIC_NUMBER => {
            Err(Error::unsupported(Position(0), "only little-endian SPIR-V is supported"))
        }
        [magic, ..] if magic != spirv::MAGIC_NUMBER => {
            refuse(0, "it does not start with the little-endian magic number")
        }
        _ if !rest.is_empty() => refuse(4 * words.len(), "it ends within a word"),
        [_, version, ..] if version >> 16 != 1 => refuse(4, "its major version is not 1"),
        [_, _, _, bound, _, ..] if bound > MAX_BOUND => {
            Err(Error::limit(Position(12), "the bound on this module's ids is above 4,194,304"))
        }
        [_, _, _, bound, _, ..] => {
            tables.clear(words.len().min(bound as usize));
            low.is_robust = settings.robust_buffer_access;
            let specializer = Specializer::new(&settings.constants);
            Decoder { bytes, words: &words, bound, specializer, t: tables, low }.module()
        }
        _ => refuse(bytes.len(), "it ends within the header"),
    };
    tables.words = words;
    outcome
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Id(u32);
entity_impl!(Id);

/// What an id stands for throughout the module. Numbers are those of its [`Tables`].
#[derive(Clone, Copy, Default, PartialEq)]
enum Declaration {
    #[default]
    None,
    Type(u32),
    /// A constant or a variable, by the word offset of its instruction.
    Global(u32),
    Function(u32),
    Label(u32),
    /// The instruction sets that can be imported.
    Glsl,
    NonSemantic,
    Other,
}

/// What an id has become, and the function in which that is valid. A module-scope variable is valid in all.
type Binding = (Item, Option<Func>);

#[derive(Clone, Copy, Default)]
struct Entry {
    declaration: Declaration,
    item: Option<Binding>,
    /// One more than the number of its last [`Note`], or zero.
    last_note: u32,
    decorations: ResultDecorations,
    /// Of a cooperative matrix, or of its type.
    role: Option<Role>,
    /// The id of its type, once a function has defined it.
    ty: u32,
    table: TableUse,
}

/// A link in an id's list of what refers to it: a name, a decoration, an execution mode or, for a block, the operand
/// that it gives to a phi.
#[derive(Clone, Copy)]
struct Note {
    /// The word offset of the instruction or, for a phi, of the value.
    at: u32,
    phi: Option<u32>,
    /// As [`Entry::last_note`].
    previous: u32,
}

#[derive(Clone)]
struct Function {
    /// From its `OpFunction` to its `OpFunctionEnd`.
    words: Range<usize>,
    labels: Range<u32>,
    phis: Range<u32>,
    /// It is being lowered, so a call to it is recursive.
    is_active: bool,
}

#[derive(Clone, Copy, Default)]
struct LabelData {
    /// The number of its first phi, and how many it has.
    first_phi: u32,
    phis: u32,
    /// The last predecessor to give operands to its phis, and how many it gave.
    given: (u32, u32),
}

/// A phi of a scalar or a vector is a parameter of its block. Any other is a variable that each predecessor writes.
#[derive(Clone, Copy)]
struct Phi {
    ty: u32,
    label: u32,
    /// What the last predecessor passes to the parameter.
    argument: Option<Value>,
    lvalue: Option<Lvalue>,
}

/// The memory that is reused from one module to the next.
#[derive(Default)]
pub struct Tables {
    words: Vec<u32>,
    /// By opcode, for the common ones. `Spv::from_u32` is a long search.
    ops: Vec<Option<Spv>>,
    ids: SecondaryMap<Id, Entry>,
    notes: Vec<Note>,
    types: Vec<TypeData>,
    /// The word offset of each type's instruction.
    type_words: Vec<usize>,
    members: Vec<Member>,
    functions: Vec<Function>,
    labels: Vec<LabelData>,
    phis: Vec<Phi>,
    /// The word offsets of the compute shaders' `OpEntryPoint`s.
    entry_points: Vec<usize>,
    /// The word offset and the value of each scalar specialisation constant and `OpSpecConstantOp`.
    folded: Vec<(usize, Constant)>,
    /// The members of the composites among those values.
    constant_members: Vec<Constant>,
    /// The constant that overrides every kernel's work-group size.
    group_size: Option<u32>,
    /// The module declares the capability for operations on quads.
    has_quads: bool,
    /// The kernel's module-scope variables that have initial values, with the word offset of their instruction.
    initialised: Vec<(Lvalue, usize)>,
    /// The module-scope variables that the kernel has named.
    variables: Vec<Id>,
    /// The ids that the functions being lowered have bound, with the bindings to restore at their ends.
    shadowed: Vec<(Id, Option<Binding>)>,
}

impl Tables {
    fn clear(&mut self, ids: usize) {
        self.ops.extend((self.ops.len() as u32..256).map(Spv::from_u32));
        self.ids.clear();
        self.ids.resize(ids);
        self.notes.clear();
        self.types.clear();
        self.functions.clear();
        self.labels.clear();
        self.phis.clear();
        self.entry_points.clear();
        self.folded.clear();
        self.constant_members.clear();
        self.type_words.clear();
        self.initialised.clear();
        self.variables.clear();
        self.shadowed.clear();
        self.group_size = None;
        self.has_quads = false;
    }
}

#[derive(Clone, Copy)]
struct Instruction<'a> {
    op: Spv,
    operands: &'a [u32],
    /// In words from the start of the module.
    at: usize,
}

impl Instruction<'_> {
    fn end(&self) -> usize {
        self.at + 1 + self.operands.len()
    }

    /// The number that it gives, if it is this decoration.
    fn number_of(self, decoration: Decoration) -> Option<u32> {
        match (self.op, self.operands) {
            (Spv::Decorate, &[_, own, number]) if own == decoration as u32 => Some(number),
            _ => None,
        }
    }
}

fn position(at: usize) -> Position {
    Position(4 * at as u32)
}

/// The state for one module.
struct Decoder<'a> {
    bytes: &'a [u8],
    words: &'a [u32],
    bound: u32,
    specializer: Specializer<'a>,
    t: &'a mut Tables,
    low: &'a mut Lowering,
}

impl<'a> Decoder<'a> {
    fn module(&mut self) -> Result<()> {
        self.scan()?;
        (0..self.t.entry_points.len()).try_for_each(|number| self.kernel(self.t.entry_points[number]))
    }

    /// The opcode and the operands of an instruction.
    fn raw_instruction(&self, at: usize) -> Result<(u32, &'a [u32])> {
        let Some(&first) = self.words.get(at) else {
            return Err(Error::new(position(at), "the module ends within a function"));
        };
        match self.words.get(at + 1..at + (first >> 16) as usize) {
            Some(operands) => Ok((first & 0xffff, operands)),
            None => Err(Error::new(position(at), "this instruction has no words, or goes past the end of the module")),
        }
    }

    fn decode(&self, opcode: u32) -> Option<Spv> {
        self.t.ops.get(opcode as usize).copied().unwrap_or_else(|| Spv::from_u32(opcode))
    }

    fn instruction(&self, at: usize) -> Result<Instruction<'a>> {
        let (opcode, operands) = self.raw_instruction(at)?;
        match self.decode(opcode) {
            Some(op) => Ok(Instruction { op, operands, at }),
            None => Err(Error::unsupported(position(at), format!("the opcode {opcode} is unknown"))),
        }
    }

    #[cold]
    fn wrong_operand_count<T>(&self) -> Result<T> {
        self.low.invalid("this instruction has the wrong number of operands")
    }

    #[cold]
    fn unsupported<T>(&self, op: Spv) -> Result<T> {
        self.low.unsupported(format!("the operation Op{op:?} is not supported here"))
    }

    #[cold]
    fn is_not<T>(&self, id: u32, what: &str) -> Result<T> {
        self.low.invalid(format!("%{id} is not {what}"))
    }

    fn exactly<const N: usize>(&self, operands: &[u32]) -> Result<[u32; N]> {
        operands.try_into().or_else(|_| self.wrong_operand_count())
    }

    fn leading<const N: usize>(&self, operands: &'a [u32]) -> Result<([u32; N], &'a [u32])> {
        operands.split_first_chunk().map_or_else(|| self.wrong_operand_count(), |(&first, rest)| Ok((first, rest)))
    }

    /// The text that starts at an operand.
    fn string(&self, instruction: Instruction, operand: usize) -> Result<&'a str> {
        let bytes = self.bytes.get(4 * (instruction.at + 1 + operand)..4 * instruction.end()).unwrap_or_default();
        let text = std::ffi::CStr::from_bytes_until_nul(bytes).ok().and_then(|text| text.to_str().ok());
        text.ok_or_else(|| Error::new(position(instruction.at), "this text is not UTF-8 that ends in a zero"))
    }

    fn declaration(&self, id: u32) -> Declaration {
        self.t.ids[Id(id)].declaration
    }

    fn entry_mut(&mut self, id: u32) -> Result<&mut Entry> {
        if id == 0 || id >= self.bound {
            return self.is_not(id, "within the module's bound");
        }
        Ok(&mut self.t.ids[Id(id)])
    }

    /// The entry of an id that is being defined.
    fn new_entry(&mut self, id: u32) -> Result<&mut Entry> {
        let position = self.low.out.body.position;
        match self.entry_mut(id)? {
            entry @ Entry { declaration: Declaration::None, item: None, .. } => Ok(entry),
            _ => Err(Error::new(position, format!("%{id} is not a new id"))),
        }
    }

    /// An id's notes, last first.
    fn notes(&self, id: u32) -> impl Iterator<Item = Note> {
        let note = |number: u32| number.checked_sub(1).map(|number| self.t.notes[number as usize]);
        std::iter::successors(note(self.t.ids[Id(id)].last_note), move |last| note(last.previous))
    }

    /// The names, decorations and execution modes of an id, last first.
    fn annotations(&self, id: u32) -> impl Iterator<Item = Instruction<'a>> {
        self.notes(id).filter(|note| note.phi.is_none()).filter_map(|note| self.instruction(note.at as usize).ok())
    }

    /// What `OpName` calls an id, unless that is nothing.
    fn name(&self, id: u32) -> Result<Option<&'a str>> {
        let name = self.annotations(id).find(|note| note.op == Spv::Name).map(|note| self.string(note, 1));
        Ok(name.transpose()?.filter(|name| !name.is_empty()))
    }

    /// What an id is as an operand. A physical pointer is then its address.
    fn item(&mut self, id: u32) -> Result<Item> {
        match self.bound_item(id)? {
            item @ Item::Pointer(_)
                if let Ok(lvalue) = self.low.lvalue(item)
                    && lvalue.is_physical() =>
            {
                self.address(id, lvalue)
            }
            item => Ok(item),
        }
    }

    fn bound_item(&mut self, id: u32) -> Result<Item> {
        match self.t.ids[Id(id)].item {
            Some((item, func)) if func.is_none_or(|func| func == self.low.func()) => Ok(item),
            _ => self.global(id),
        }
    }

    /// Gives an id its item, until the current function ends.
    fn bind(&mut self, id: u32, item: Item) {
        let outer = self.t.ids[Id(id)].item.replace((item, Some(self.low.func())));
        self.t.shadowed.push((Id(id), outer));
    }

    fn value(&mut self, id: u32) -> Result<Value> {
        self.item(id).and_then(|item| self.low.value(item))
    }

    fn values<const N: usize>(&mut self, operands: &[u32]) -> Result<[Value; N]> {
        let mut values = [Value::from_u32(0); N];
        for (value, id) in values.iter_mut().zip(self.exactly::<N>(operands)?) {
            *value = self.value(id)?;
        }
        Ok(values)
    }

    fn items(&mut self, operands: &[u32]) -> Result<smallvec::SmallVec<[Item; 4]>> {
        operands.iter().map(|&id| self.item(id)).collect()
    }

    fn lvalue(&mut self, id: u32) -> Result<Lvalue> {
        match self.bound_item(id)? {
            Item::Value(address) => self.pointed_to(id, address),
            item => self.low.lvalue(item),
        }
    }
}
