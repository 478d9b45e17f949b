//! Overrides: each takes the host's value, or else its default. naga then folds the expressions that use them.

use std::borrow::Cow;

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::valid::ModuleInfo;
use naga::{Expression, Override, ScalarKind};
use wavelift_ir::eval::{mask, sign_extend, to_f64};
use wavelift_ir::{Error, Module, Position};

use super::expression::literal_bits;
use super::{Result, position, scalar_type, with_causes};
use crate::shader::constants::{Given, NumberType};

/// Lists the overrides that the shader uses in `module`.
pub fn apply<'a>(
    shader: &'a naga::Module,
    info: &'a ModuleInfo,
    settings: &[(String, String)],
    module: &mut Module,
) -> Result<(Cow<'a, naga::Module>, Cow<'a, ModuleInfo>)> {
    let (mut given, mut values) = (Given::new(settings), PipelineConstants::default());
    for (handle, constant) in shader.overrides.iter() {
        let found = given.find(handle.index() as u32, constant.id.map(u32::from), constant.name.as_deref())?;
        let Some(place) = found else { continue };
        let number @ NumberType { ty, is_signed } = number_type(shader, constant);
        let value = match given.bits(place, number, position(shader.overrides.get_span(handle)))? {
            bits if ty.is_float() => to_f64(ty, bits),
            bits if is_signed => sign_extend(bits, ty.bits()) as f64,
            bits => bits as f64,
        };
        values.insert(key(constant), value);
    }
    given.check_all_found()?;
    let (folded, info) = process_overrides(shader, info, None, &values).map_err(|error| match error {
        PipelineConstantError::MissingValue(missing)
            if let Some((handle, constant)) = shader.overrides.iter().find(|(_, it)| key(it) == missing) =>
        {
            let name = constant.name.as_ref().unwrap_or(&missing);
            let message = format!("the constant `{name}` has no default, so it must be set");
            Error::new(position(shader.overrides.get_span(handle)), message)
        }
        error => Error::new(Position::UNKNOWN, with_causes(&error)),
    })?;
    // naga makes a nameless override of each expression that sizes an array or the work-group.
    for (_, constant) in folded.overrides.iter().filter(|(_, constant)| constant.name.is_some()) {
        let mut value = constant.init.map(|init| &folded.global_expressions[init]);
        while let Some(&Expression::Constant(other)) = value {
            value = Some(&folded.global_expressions[folded.constants[other].init]);
        }
        let number = number_type(&folded, constant);
        let bits = if let Some(&Expression::Literal(literal)) = value { literal_bits(literal) } else { 0 };
        let (id, name) = (constant.id.map(u32::from), constant.name.as_deref());
        module.specializations.push(number.describe(id, name, bits & mask(number.ty.bits())));
    }
    Ok((folded, info))
}

/// How naga knows an override.
fn key(constant: &Override) -> String {
    constant.id.map(|id| id.to_string()).or_else(|| constant.name.clone()).unwrap_or_default()
}

fn number_type(shader: &naga::Module, constant: &Override) -> NumberType {
    let scalar = shader.types[constant.ty].inner.scalar().expect("naga has checked that an override is a scalar");
    NumberType { ty: scalar_type(scalar), is_signed: scalar.kind == ScalarKind::Sint }
}
