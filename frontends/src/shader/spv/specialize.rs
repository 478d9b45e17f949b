//! Specialisation constants: each takes the host's value, or else its default.

use hashbrown::HashMap;
use spirv::{Decoration, Op as Spv};

use super::constant::Constant;
use super::{Decoder, Instruction, Result};
use crate::shader::constants::{Given, NumberType};

pub struct Specializer<'a> {
    given: Given<'a>,
    by_id: HashMap<u32, Shared>,
}

/// What the constants with one `SpecId` have in common.
#[derive(Clone, Copy, Default)]
struct Shared {
    /// Its place among the host's settings.
    setting: Option<usize>,
    /// Once one has been declared: its place among the module's specialisations, and its bits.
    declared: Option<(usize, u64)>,
}

impl<'a> Specializer<'a> {
    pub fn new(settings: &'a [(String, String)]) -> Specializer<'a> {
        Specializer { given: Given::new(settings), by_id: HashMap::new() }
    }

    pub fn check_all_found(&mut self) -> Result<()> {
        self.given.check_all_found()
    }
}

impl<'a> Decoder<'a> {
    /// Sees each decoration. Names come before them, and constants after.
    pub fn find_setting(&mut self, note: Instruction<'a>) -> Result<()> {
        let Some(id) = note.number_of(Decoration::SpecId) else { return Ok(()) };
        let name = self.name(note.operands[0])?;
        let setting = self.specializer.given.find(id, Some(id), name)?;
        let shared = self.specializer.by_id.entry(id).or_default();
        shared.setting = shared.setting.max(setting);
        Ok(())
    }

    /// The value of an `OpSpecConstant`, `OpSpecConstantTrue` or `OpSpecConstantFalse`.
    pub fn specialize(&mut self, instruction: Instruction<'a>) -> Result<Constant> {
        self.specializer.check_all_found()?;
        let ([ty, target], _) = self.leading(instruction.operands)?;
        let default = self.written_bits(instruction)?;
        let Some(id) = self.annotations(target).find_map(|note| note.number_of(Decoration::SpecId)) else {
            return Ok(Constant::Bits(default));
        };
        let is_signed = matches!(self.type_instruction(ty)?, Instruction { op: Spv::TypeInt, operands: [_, _, 1], .. });
        let (ty, name) = (NumberType { ty: self.ty(ty)?, is_signed }, self.name(target)?);
        let Specializer { given, by_id } = &mut self.specializer;
        let (shared, listed) = (by_id.entry(id).or_default(), &mut self.low.module.specializations);
        let bits = shared.setting.map_or(Ok(default), |place| given.bits(place, ty, self.low.out.body.position))?;
        let own = ty.describe(Some(id), name, bits);
        match *shared.declared.get_or_insert((listed.len(), bits)) {
            (place, _) if place == listed.len() => listed.push(own),
            (place, earlier) if shared.setting.is_none() && earlier != bits => {
                let (first, second) = (&listed[place].value, own.value);
                let message = format!("the constant {id} has two defaults, {first} and {second}, so it must be set");
                return self.low.invalid(message);
            }
            (place, _) if listed[place].name.is_empty() => listed[place] = own,
            _ => {}
        }
        Ok(Constant::Bits(bits))
    }
}
