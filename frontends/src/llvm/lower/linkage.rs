//! What a module that is to be linked imports and exports.

use smallvec::SmallVec;
use wavelift_ir::link::{Binding, Symbol};
use wavelift_ir::{AddressSpace, Block, Exit, Func, Global, GlobalData, Linkage};

use super::{Entity, Lowering};
use crate::llvm::records::{Definition, Source, Use};
use crate::llvm::types::{Leaves, Ty};
use crate::llvm::{MAX_DEPTH, Result};

impl Lowering<'_> {
    /// Declares a function, with the types that its first call gives it.
    pub fn import_function(&mut self, symbol: u32, result: Ty, arguments: &[Use], fixed: Option<u16>) -> Result<Func> {
        if self.symbols.is_none() {
            return self.undefined(symbol);
        }
        let results = self.result_types(result)?;
        let types = arguments.iter().map(|used| used.ty).take(fixed.map_or(usize::MAX, usize::from));
        let types = types.chain(fixed.map(|_| Ty::Single(super::stack::ARGUMENT_LIST)));
        let params: SmallVec<[Leaves; 4]> = types.map(|ty| self.leaves(ty)).collect::<Result<_>>()?;
        self.out.listed_parts += params.iter().map(Leaves::len).sum::<usize>();
        self.check_size()?;
        let func = self.module.add_function(self.records.name(symbol));
        let function = &mut self.module.functions[func];
        (function.linkage, function.results) = (Linkage::Imported, results);
        function.body.add_block();
        params.iter().flatten().for_each(|leaf| _ = function.body.add_param(Block::ENTRY, leaf.ty));
        function.body.end(Block::ENTRY, Exit::Unreachable, &[]);
        self.tables.entities[symbol as usize] = Entity::Function(func);
        Ok(func)
    }

    pub fn import_variable(&mut self, symbol: u32, space: AddressSpace) -> Result<Global> {
        let Some(symbols) = &mut self.symbols else { return self.undefined(symbol) };
        let name = self.records.name(symbol);
        let global = self.module.globals.push(GlobalData::new(name, space, 0, 1));
        symbols.imported_variables.push(global);
        self.tables.entities[symbol as usize] = Entity::Variable(global);
        Ok(global)
    }

    /// Lists the definitions that other modules see.
    pub fn export(&mut self, failed: impl Iterator<Item = u32>) {
        let records = self.records;
        let mut is_defined: Vec<bool> = records.symbols.iter().map(|symbol| symbol.definition.is_some()).collect();
        failed.for_each(|symbol| is_defined[symbol as usize] = true);
        for (index, symbol) in records.symbols.iter().enumerate().filter(|&(index, _)| is_defined[index]) {
            let (Some(mut binding), name) = (symbol.binding, records.string(symbol.name)) else { continue };
            let definition = match (self.aliasee(index), &symbol.definition) {
                // Each module that uses a variable in LDS may declare it, and all mean the same one.
                (Entity::Variable(global), Some(Definition::Variable(variable))) if variable.initializer.is_none() => {
                    if self.module.globals[global].size == 0 {
                        continue;
                    }
                    binding = Binding::Fallback;
                    Symbol::Variable(global)
                }
                (Entity::Variable(global), _) => Symbol::Variable(global),
                (Entity::Function(func), _) => Symbol::Function(func),
                // It could not be read. The linker reports that, and never looks at this stand-in.
                (_, None) => Symbol::Function(self.module.add_function(name)),
                _ => continue,
            };
            if let Some(symbols) = &mut self.symbols {
                symbols.exports.insert(name.to_owned(), (definition, binding));
            }
        }
    }

    /// What a symbol has become, looking through aliases of whole symbols that are defined.
    fn aliasee(&self, symbol: usize) -> Entity {
        let mut entity = self.tables.entities[symbol];
        for _ in 0..MAX_DEPTH {
            match entity {
                Entity::Alias(Use { value: Source::Symbol(next), .. })
                    if self.records.symbols[next as usize].definition.is_some() =>
                {
                    entity = self.tables.entities[next as usize]
                }
                _ => break,
            }
        }
        entity
    }
}
