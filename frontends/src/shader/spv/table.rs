//! Finds the variables that are tables of constants.
//!
//! SPIR-V can index an array by a computed number only in memory, so compilers store a constant array into a variable
//! before each look-up. If that is all that is ever written there, the variable can be constant data, and the store is
//! left out. A load that comes before the store is undefined, so it may see the constant too.

use spirv::{Op as Spv, StorageClass};

use super::{Decoder, Id, Result};
use crate::shader::lower::{Layout, Lvalue};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TableUse {
    #[default]
    None,
    /// An array variable to which nothing has been written so far.
    Empty,
    /// One to which only this constant has been.
    Holds(u32),
    /// A pointer into such a variable.
    Within(u32),
}

impl Decoder<'_> {
    /// Sees each variable, and each instruction of a function. A pointer is defined before its uses.
    pub fn scan_for_tables(&mut self, op: Spv, operands: &[u32]) {
        const FUNCTION: u32 = StorageClass::Function as u32;
        const PRIVATE: u32 = StorageClass::Private as u32;
        match (op, operands) {
            (Spv::Variable, &[ty, id, FUNCTION | PRIVATE, ref initial @ ..])
                if self.pointee(ty).is_ok_and(|data| matches!(data.layout, Layout::Array { .. })) =>
            {
                self.set_table_use(id, TableUse::Empty);
                initial.iter().for_each(|&value| self.note_store(id, value));
            }
            (Spv::AccessChain | Spv::InBoundsAccessChain, &[_, id, base, ..]) => match self.table_use(base) {
                TableUse::None => {}
                within @ TableUse::Within(_) => self.set_table_use(id, within),
                _ => self.set_table_use(id, TableUse::Within(base)),
            },
            (Spv::Store, &[pointer, value, ..]) => self.note_store(pointer, value),
            (Spv::CopyMemory, &[target, ..]) => self.rule_out(target),
            (Spv::ExtInst, _) if self.is_non_semantic(operands) => {}
            // All else that can write through a pointer of these classes, or pass it on.
            (Spv::FunctionCall | Spv::CopyObject | Spv::CopyLogical, [_, _, ids @ ..])
            | (Spv::ExtInst, [_, _, _, _, ids @ ..]) => {
                ids.iter().for_each(|&id| self.rule_out(id));
            }
            _ => {}
        }
    }

    fn table_use(&self, id: u32) -> TableUse {
        self.t.ids[Id(id)].table
    }

    /// An id out of bounds is reported when its instruction is lowered.
    fn set_table_use(&mut self, id: u32, table: TableUse) {
        if let Ok(entry) = self.entry_mut(id) {
            entry.table = table;
        }
    }

    fn note_store(&mut self, pointer: u32, value: u32) {
        match self.table_use(pointer) {
            TableUse::Empty if self.declaring(value).is_ok_and(|it| it.op != Spv::Variable) => {
                self.set_table_use(pointer, TableUse::Holds(value));
            }
            TableUse::Holds(constant) if constant == value => {}
            _ => self.rule_out(pointer),
        }
    }

    fn rule_out(&mut self, pointer: u32) {
        match self.table_use(pointer) {
            TableUse::None => {}
            TableUse::Within(variable) => self.set_table_use(variable, TableUse::None),
            _ => self.set_table_use(pointer, TableUse::None),
        }
    }

    pub fn is_table(&self, variable: u32) -> bool {
        matches!(self.table_use(variable), TableUse::Holds(_))
    }

    /// The constant data that stands for a variable, if it is a table.
    pub fn table(&mut self, variable: u32, layout: Layout) -> Result<Option<Lvalue>> {
        let TableUse::Holds(constant) = self.table_use(variable) else { return Ok(None) };
        self.item(constant).and_then(|item| self.low.table(item, layout)).map(Some)
    }
}
