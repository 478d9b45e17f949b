//! The meaning of LLVM IR: it turns [`Records`] into Wavelift's IR, and never sees the input.
//!
//! A value whose type the IR lacks (an aggregate, an integer of more than 64 bits, a vector of more than 16 lanes)
//! becomes several IR values, its *parts*. What the verifier checks, such as dominance and the types that an operation
//! takes, is left to it.

mod aggregate;
mod amdgcn;
mod arithmetic;
mod block;
mod buffer;
mod call;
mod collective;
mod constructors;
mod copy;
mod data;
mod function;
mod intrinsic;
mod linkage;
mod matrix;
mod memory;
mod metadata;
mod operand;
mod parts;
mod pointer;
mod printf;
mod products;
mod rounding;
mod stack;
mod table;
mod unread;
mod vector;
mod wave;
mod wave_memory;
mod wide;

use wavelift_ir::link::Symbols;
use wavelift_ir::{Error, Func, Global, Module, Position, Role};

use super::attributes::Attributes;
use super::failures::Failures;
use super::records::{Definition, Records, Use, role_of_list};
use super::types::Types;
use super::{MAX_VALUES, Result, check_depth, error, too_large, unsupported};
use crate::emitter::Emitter;

/// What a symbol has become.
#[derive(Clone, Copy)]
enum Entity {
    Function(Func),
    Variable(Global),
    Alias(Use),
    Intrinsic(call::Intrinsic),
    /// The kernel that calls what `llvm.global_ctors` or `llvm.global_dtors` lists.
    Constructors(Role),
    /// OpenCL's `printf`, and the function that reserves room in its buffer, where the module does not define them.
    Printf,
    PrintfAlloc,
    /// It is an error only if something uses it.
    Undefined,
}

/// Side tables, which are kept for their allocations.
#[derive(Default)]
pub struct Tables {
    /// For each symbol.
    entities: Vec<Entity>,
    /// The symbols in the order of their definitions.
    order: Vec<usize>,
    /// For each value and block of the current function.
    locals: Vec<operand::Local>,
    flow: block::Flow,
}

/// Adds what the records define to an empty module. With `symbols` to fill in, it imports what they do not define.
pub fn lower(
    records: &Records,
    tables: &mut Tables,
    module: &mut Module,
    symbols: Option<&mut Symbols>,
    failures: &mut Failures,
) -> Result<()> {
    Lowering {
        records,
        types: &records.types,
        out: Emitter::default(),
        module,
        symbols,
        tables,
        target: Attributes::default(),
        implicit_arguments: None,
        high_bits: 0,
        variable_arguments: None,
        depth: 0,
        values_left: MAX_VALUES,
        data_bytes: 0,
    }
    .module(failures)
}

/// Each file of this module adds the methods for one family of instructions.
struct Lowering<'a> {
    records: &'a Records,
    types: &'a Types,
    out: Emitter,
    module: &'a mut Module,
    /// Present if the module is to be linked.
    symbols: Option<&'a mut Symbols>,
    tables: &'a mut Tables,
    /// The processor and features that the kernels so far have asked for.
    target: Attributes,
    /// A use of the implicit arguments, whose layout depends on the version of the code object.
    implicit_arguments: Option<Position>,
    /// The high half of the addresses in address space 6, in the current function.
    high_bits: u32,
    /// The pointer to those of the current function, if it takes them.
    variable_arguments: Option<wavelift_ir::Value>,
    /// How many constants and aliases enclose the current one.
    depth: u32,
    /// What earlier functions have left of [`MAX_VALUES`].
    values_left: usize,
    data_bytes: u64,
}

impl Lowering<'_> {
    fn module(&mut self, failures: &mut Failures) -> Result<()> {
        let symbols = &self.records.symbols;
        self.tables.order.clear();
        self.tables.order.extend(0..symbols.len());
        tiny_sort::unstable::sort_by_key(&mut self.tables.order[..], |&index| symbols[index].position.0);
        self.tables.entities.clear();
        self.tables.entities.resize(symbols.len(), Entity::Undefined);
        for rank in 0..symbols.len() {
            let index = self.tables.order[rank];
            let (symbol, name) = (&symbols[index], self.records.string(symbols[index].name));
            self.tables.entities[index] = match &symbol.definition {
                Some(Definition::Function(_)) => Entity::Function(self.module.add_function(name)),
                Some(Definition::Variable(_)) if let Some(role) = role_of_list(name) => Entity::Constructors(role),
                Some(Definition::Variable(variable)) => {
                    let declared = self.declare_variable(symbol, variable);
                    failures.note(index as u32, declared)?.unwrap_or(Entity::Undefined)
                }
                Some(Definition::Alias(aliasee)) => Entity::Alias(*aliasee),
                None if name == "printf" => Entity::Printf,
                None if name == "__printf_alloc" => Entity::PrintfAlloc,
                None => call::Intrinsic::named(name).map_or(Entity::Undefined, Entity::Intrinsic),
            };
        }
        // Data comes first, since a call of `printf` needs the bytes of its format.
        self.printf_formats()?;
        for rank in 0..symbols.len() {
            let index = self.tables.order[rank];
            if let (Some(Definition::Variable(variable)), Entity::Variable(global)) =
                (&symbols[index].definition, self.tables.entities[index])
            {
                let lowered = self.variable(variable, global);
                failures.note(index as u32, lowered)?;
            }
        }
        for rank in 0..symbols.len() {
            let index = self.tables.order[rank];
            self.out.body.position = symbols[index].position;
            let lowered = match (&symbols[index].definition, self.tables.entities[index]) {
                (Some(Definition::Function(function)), Entity::Function(func)) => self.function(function, func),
                (Some(Definition::Variable(variable)), Entity::Constructors(role)) => self.constructors(variable, role),
                _ => Ok(()),
            };
            if failures.note(index as u32, lowered)?.is_none() {
                self.values_left = self.values_left.saturating_sub(std::mem::take(&mut self.out).size());
            }
        }
        if self.symbols.is_some() {
            self.export(failures.failed());
        } else if !failures.is_empty() {
            return Ok(());
        }
        self.set_target()?;
        self.module_flags()
    }

    /// Lowers a constant within another, or what an alias stands for.
    fn nested<T>(&mut self, position: Position, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1, position)?;
        // An alias is lowered anew at each use, so aliases of aliases could make a vast constant of a small input.
        self.check_size()?;
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn check_size(&self) -> Result<()> {
        if self.out.size() > self.values_left { Err(too_large(self.out.body.position)) } else { Ok(()) }
    }

    #[cold]
    fn undefined<T>(&self, symbol: u32) -> Result<T> {
        let symbol = &self.records.symbols[symbol as usize];
        let name = self.records.string(symbol.name);
        unsupported!(symbol.position, "`@{name}` is not defined in this module; link a library that defines it")
    }

    /// The current instruction breaks a rule of LLVM's.
    #[cold]
    fn invalid<T>(&self, message: impl Into<Box<str>>) -> Result<T> {
        Err(error(self.out.body.position, message))
    }

    /// The current instruction needs something that Wavelift lacks.
    #[cold]
    fn unsupported<T>(&self, message: impl Into<Box<str>>) -> Result<T> {
        Err(Box::new(Error::unsupported(self.out.body.position, message)))
    }
}
