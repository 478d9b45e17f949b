//! The values that a host gives to specialisation constants and overrides. They are text until their type is known.

use hashbrown::HashMap;
use wavelift_ir::eval::{from_f64, mask, sign_extend, to_f64};
use wavelift_ir::{Error, Position, Specialization, Type};

use super::Result;

/// Matches the host's keys with a shader's constants.
pub struct Given<'a> {
    settings: &'a [(String, String)],
    /// For each key, its last place in `settings`, and the constant that it has been found to mean.
    keys: HashMap<&'a str, (usize, Option<u32>)>,
}

impl<'a> Given<'a> {
    pub fn new(settings: &'a [(String, String)]) -> Given<'a> {
        let keys = settings.iter().enumerate().map(|(place, (key, _))| (key.as_str(), (place, None)));
        Given { settings, keys: keys.collect() }
    }

    /// The place of the last setting for an id or a name. `constant` tells the shader's constants apart.
    pub fn find(&mut self, constant: u32, id: Option<u32>, name: Option<&str>) -> Result<Option<usize>> {
        let (id, mut last) = (id.filter(|_| !self.keys.is_empty()).map(|id| id.to_string()), None);
        for key in [id.as_deref(), name].into_iter().flatten() {
            let Some((place, meant)) = self.keys.get_mut(key) else { continue };
            if *meant.get_or_insert(constant) != constant {
                let message = format!("several constants are called `{}`; set them by id", key.escape_debug());
                return Err(Error::new(Position::UNKNOWN, message));
            }
            last = last.max(Some(*place));
        }
        Ok(last)
    }

    /// Ends the search, and refuses a key that was not found.
    pub fn check_all_found(&mut self) -> Result<()> {
        let unknown = std::mem::take(&mut self.keys).into_iter().filter(|(_, (_, meant))| meant.is_none()).min();
        unknown.map_or(Ok(()), |(key, _)| {
            Err(Error::new(Position::UNKNOWN, format!("the shader has no constant `{}` to set", key.escape_debug())))
        })
    }

    /// The bits of the value at a place that [`Given::find`] gave.
    pub fn bits(&self, place: usize, ty: NumberType, position: Position) -> Result<u64> {
        let (key, text) = &self.settings[place];
        ty.parse(text).ok_or_else(|| {
            let (key, text, ty) = (key.escape_debug(), text.escape_debug(), ty.name());
            Error::new(position, format!("the constant `{key}` has the type {ty}, which `{text}` does not fit"))
        })
    }
}

/// A scalar type as the host sees it.
#[derive(Clone, Copy)]
pub struct NumberType {
    pub ty: Type,
    pub is_signed: bool,
}

impl NumberType {
    fn name(self) -> String {
        match self.ty {
            Type::I1 => "bool".into(),
            ty if ty.is_int() && !self.is_signed => format!("u{}", ty.bits()),
            ty => ty.to_string(),
        }
    }

    fn parse(self, text: &str) -> Option<u64> {
        match (self.ty, text) {
            (Type::I1, "true" | "1") => Some(1),
            (Type::I1, "false" | "0") => Some(0),
            (Type::I1, _) => None,
            (ty, _) if ty.is_float() => {
                // Going through `f64` would round an `f32` twice.
                let number = if ty == Type::F32 { text.parse::<f32>().ok()?.into() } else { text.parse().ok()? };
                let bits = from_f64(ty, number);
                let overflows = to_f64(ty, bits).is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit());
                (!overflows).then_some(bits)
            }
            (ty, _) => {
                let hex = text.strip_prefix("0x").filter(|digits| !digits.starts_with(['+', '-']));
                let number = hex.map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
                let least = if self.is_signed { -1 << (ty.bits() - 1) } else { 0 };
                let number = number.ok().filter(|number| (least..least + (1 << ty.bits())).contains(number))?;
                Some(number as u64 & mask(ty.bits()))
            }
        }
    }

    /// What the host is told of a constant. Its value is text that `parse` takes back.
    pub fn describe(self, id: Option<u32>, name: Option<&str>, bits: u64) -> Specialization {
        let value = match self.ty {
            Type::I1 => (bits != 0).to_string(),
            Type::F64 => format!("{:?}", f64::from_bits(bits)),
            ty if ty.is_float() => format!("{:?}", to_f64(ty, bits) as f32),
            ty if self.is_signed => sign_extend(bits, ty.bits()).to_string(),
            _ => bits.to_string(),
        };
        Specialization { id, name: name.unwrap_or_default().into(), type_name: self.name().into(), value: value.into() }
    }
}
