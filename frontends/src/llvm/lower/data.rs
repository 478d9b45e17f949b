//! Global variables, their initial bytes, and aliases.

use wavelift_ir::{AddressSpace, DataPointer, FunctionPointer, Global, GlobalData, Op, Position, Type, Value, link};

use super::parts::Parts;
use super::{Entity, Lowering};
use crate::llvm::records::{Source, Symbol, Use, Variable};
use crate::llvm::types::{Ty, spell};
use crate::llvm::{MAX_DATA, Result, fail, over_limit, unsupported};

/// Where a variable lives: one that is declared without an address space is in global memory.
fn home(pointer: Type) -> Option<AddressSpace> {
    match pointer.space().filter(|_| !pointer.is_vector())? {
        AddressSpace::Flat => Some(AddressSpace::Global),
        AddressSpace::Private => None,
        space => Some(space),
    }
}

impl Lowering<'_> {
    /// A symbol as an operand.
    pub fn address_of(&mut self, symbol: u32, used: &Use) -> Result<Parts> {
        let Use { ty: Ty::Single(ty), position, .. } = *used else {
            fail!(used.position, "an address must be a pointer")
        };
        let Some(space) = home(ty) else { fail!(position, "the address of a variable is no {}", spell(ty)) };
        let global = match self.tables.entities[symbol as usize] {
            Entity::Variable(global) => global,
            Entity::Alias(aliasee) => return self.nested(position, |this| Ok(this.operand(&aliasee)?.parts)),
            Entity::Function(func) => return Ok(Parts::One(self.out.typed(Op::FuncAddr(func), ty, &[]))),
            Entity::Undefined => self.import_variable(symbol, space)?,
            _ => return self.undefined(symbol),
        };
        let data = &self.module.globals[global];
        if data.space != space {
            fail!(position, "`@{}` is in another address space than this use says", data.name);
        }
        let address = self.out.typed(Op::GlobalAddr(global), Type::ptr(space), &[]);
        Ok(Parts::One(if ty.space() == Some(space) { address } else { self.out.typed(Op::SpaceCast, ty, &[address]) }))
    }

    /// Adds a variable to the module, without its initial value.
    pub fn declare_variable(&mut self, symbol: &Symbol, variable: &Variable) -> Result<Entity> {
        let (name, position) = (self.records.string(symbol.name), symbol.position);
        let Some(space) = home(variable.pointer) else {
            unsupported!(position, "no variable can be in this address space")
        };
        let is_in_lds = space == AddressSpace::Local;
        if variable.initializer.is_none() && !is_in_lds {
            return Ok(Entity::Undefined);
        }
        let layout = self.types.layout(variable.ty);
        self.count_data(layout.size, position)?;
        let mut data = GlobalData::new(name, space, layout.size as u32, variable.align.unwrap_or(layout.align));
        (data.exported, data.position) = (symbol.binding.is_some() && !is_in_lds, position);
        Ok(Entity::Variable(self.module.globals.push(data)))
    }

    pub fn count_data(&mut self, bytes: u64, position: Position) -> Result<()> {
        self.data_bytes = self.data_bytes.saturating_add(bytes);
        if self.data_bytes > MAX_DATA {
            over_limit!(position, "the module's data grows past the limit of {MAX_DATA} bytes");
        }
        Ok(())
    }

    /// Gives a variable its initial value.
    pub fn variable(&mut self, variable: &Variable, global: Global) -> Result<()> {
        match &variable.initializer {
            None | Some(Use { value: Source::Undef, .. }) => Ok(()),
            Some(value) if self.module.globals[global].space == AddressSpace::Local => {
                unsupported!(value.position, "a variable in local memory cannot have an initial value")
            }
            Some(value) => self.initialize(global, value, 0),
        }
    }

    /// Writes a constant into a variable's bytes, at an offset in bits.
    fn initialize(&mut self, global: Global, constant: &Use, bit: u64) -> Result<()> {
        match (constant.value, constant.ty) {
            (Source::Zero | Source::Undef, _) => {}
            (Source::Bits(bits), Ty::Single(ty)) => self.write_bits(global, bit, ty.bits(), bits),
            (Source::Bytes(bytes), Ty::Aggregate(_)) => {
                let bytes = bytes.of(&self.records.bytes);
                self.variable_bytes(global, bit / 8, bytes.len()).copy_from_slice(bytes);
            }
            (Source::Members(members), _) => {
                self.each_member(constant, members, |this, member, offset| {
                    this.initialize(global, member, bit + offset)
                })?;
            }
            _ => {
                // The constant becomes instructions as in a function, which are then evaluated.
                self.out.body.position = constant.position;
                let parts = self.operand(constant)?.parts;
                for (leaf, value) in self.leaves(constant.ty)?.into_iter().zip(self.out.values(parts)) {
                    for lane in 0..leaf.ty.lanes.into() {
                        let bit = bit + leaf.offset * 8 + u64::from(lane * leaf.ty.lane_bits());
                        let lane = self.out.extract(value, lane);
                        self.write_scalar(lane, global, bit)?;
                    }
                }
                self.out.body.clear();
                self.out.listed_parts = 0;
            }
        }
        Ok(())
    }

    fn write_bits(&mut self, global: Global, bit: u64, width: u32, bits: u64) {
        let shifted = u128::from(bits & (u64::MAX >> (64 - width))) << (bit % 8);
        let bytes = self.variable_bytes(global, bit / 8, (bit % 8 + u64::from(width)).div_ceil(8) as usize);
        bytes.iter_mut().zip(shifted.to_le_bytes()).for_each(|(byte, new)| *byte |= new);
    }

    fn variable_bytes(&mut self, global: Global, offset: u64, length: usize) -> &mut [u8] {
        let (bytes, end) = (&mut self.module.globals[global].bytes, offset as usize + length);
        bytes.resize(end.max(bytes.len()), 0);
        &mut bytes[offset as usize..end]
    }

    fn write_scalar(&mut self, value: Value, global: Global, bit: u64) -> Result<()> {
        match self.evaluate(value) {
            Some((None, bits)) => self.write_bits(global, bit, self.out.body.ty(value).bits(), bits),
            Some((Some(link::Symbol::Variable(target)), addend)) => {
                self.variable_bytes(global, bit / 8, 8);
                let pointer = DataPointer { offset: (bit / 8) as u32, target, addend: addend as i64 };
                self.module.globals[global].pointers.push(pointer);
            }
            Some((Some(link::Symbol::Function(target)), 0)) => {
                self.module.globals[global].functions.push(FunctionPointer { offset: (bit / 8) as u32, target });
            }
            _ => {
                return self.unsupported(
                    "only numbers and addresses of functions or of global or constant data can be initial values",
                );
            }
        }
        Ok(())
    }

    /// A constant as a number, and the symbol whose address it is added to.
    pub fn evaluate(&self, mut value: Value) -> Option<(Option<link::Symbol>, u64)> {
        let (body, mut addend) = (&self.out.body, 0u64);
        loop {
            let ty = body.ty(value);
            value = match body.view(value) {
                (Op::Const(bits), _) => return Some((None, bits.wrapping_add(addend))),
                (Op::Undef, _) => return Some((None, 0)),
                (Op::GlobalAddr(global), _) if ty.bits() == 64 => {
                    return Some((Some(link::Symbol::Variable(global)), addend));
                }
                (Op::FuncAddr(func), _) => return Some((Some(link::Symbol::Function(func)), addend)),
                (Op::PtrAdd | Op::Add, &[base, offset]) => {
                    addend = addend.wrapping_add(body.as_const(offset)?);
                    base
                }
                // The null pointer of local and private memory is all ones.
                (Op::SpaceCast, &[from]) if ty.bits() == 32 && body.as_const(from) == Some(0) => {
                    return Some((None, addend.wrapping_sub(1)));
                }
                (Op::SpaceCast, &[from]) if ty.bits() == 64 && body.ty(from).bits() == 64 => from,
                (Op::Bitcast, &[from]) => from,
                _ => return None,
            };
        }
    }
}
