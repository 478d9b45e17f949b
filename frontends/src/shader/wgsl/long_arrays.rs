//! Array constructors of more than the 2,047 elements that WGSL guarantees and naga takes.
//!
//! It has no such limit for structures. So a declaration at module scope, such as `const t = array<u32, 4096>(…);`, is
//! changed in place to `const V = S(…);`, which keeps every position. After the end of the text come `struct S`, with a
//! member for each element, and `var<private> t: array<u32, 4096>;`. Once that is parsed, `t` gets the members of `V` as
//! its initial value.

use std::collections::HashMap;
use std::fmt::Write;

use naga::valid::ModuleInfo;
use naga::{Expression, Module, Span};
use wavelift_ir::{Error, Position};

use super::Result;
use super::stack::tokens;
use super::table::written_globals;

const NAGA_LIMIT: usize = 2047;
/// Starts the names that are added. It is a letter, so an identifier may have it, and a clash is only an error.
const MARK: char = 'ǂ';

type Token<'a> = (usize, &'a str);

#[derive(Default)]
pub struct LongArrays<'a> {
    /// By name: its number, and where it is declared.
    arrays: HashMap<&'a str, (usize, Position)>,
    /// The names of those that were `const`.
    constants: Vec<&'a str>,
    /// Where each one's added declarations start.
    added: Vec<(usize, Position)>,
}

impl<'a> LongArrays<'a> {
    /// The text to parse instead, if it has any long arrays.
    pub fn hide(&mut self, text: &'a str) -> Option<String> {
        let (mut changed, mut declaration, mut depth) = (text.to_owned() + "\n", Vec::new(), 0usize);
        for token @ (_, spelling) in tokens(text) {
            declaration.push(token);
            depth = depth.saturating_add_signed(isize::from(spelling == "{") - isize::from(spelling == "}"));
            if depth == 0 && matches!(spelling, ";" | "}") {
                self.hide_one(text, &declaration, &mut changed);
                declaration.clear();
            }
        }
        (!self.arrays.is_empty()).then_some(changed)
    }

    /// Does nothing unless the tokens declare a long array whose type they spell out.
    fn hide_one(&mut self, text: &'a str, tokens: &[Token<'a>], changed: &mut String) -> Option<()> {
        let (start, keyword, name, rest) = match *tokens {
            [(start, keyword @ "const"), (_, name), ref rest @ ..]
            | [(start, keyword @ "var"), (_, "<"), (_, "private"), (_, ">"), (_, name), ref rest @ ..] => {
                (start, keyword, name, rest)
            }
            _ => return None,
        };
        let (annotation, value) = rest.split_at(rest.iter().position(|&(_, it)| it == "=")?);
        let (constructor, arguments) = value[1..].split_at(value[1..].iter().position(|&(_, it)| it == "(")?);
        let count = count_arguments(arguments).filter(|&count| count > NAGA_LIMIT)?;
        let annotation = annotation.get(1..).unwrap_or_default();
        let element = match constructor {
            [(_, "array")] => element_type(annotation)?,
            _ => element_type(constructor)?,
        };
        let spelling = |tokens: &[Token]| Some(&text[tokens.first()?.0..tokens.last().map(|(at, it)| at + it.len())?]);
        let (ty, element) = (spelling(annotation).or(spelling(constructor))?, spelling(element)?);
        let (number, head) = (self.arrays.len(), start..arguments[0].0);
        let new_head = format!("const {MARK}{number}={MARK}_{number}");
        let padding = " ".repeat(head.len().checked_sub(new_head.len())?);
        changed.replace_range(head, &(new_head + &padding));
        self.added.push((changed.len(), Position(start as u32)));
        _ = write!(changed, "var<private> {name}: {ty}; alias {MARK}e{number} = {element}; struct {MARK}_{number} {{");
        (0..count).for_each(|member| _ = write!(changed, "m{member}:{MARK}e{number},"));
        changed.push('}');
        self.arrays.insert(name, (number, Position(start as u32)));
        self.constants.extend((keyword == "const").then_some(name));
        Some(())
    }

    /// Moves an error in the added text to the declaration that caused it.
    pub fn locate(&self, mut error: Error) -> Error {
        let cause = self.added.iter().rfind(|&&(start, _)| start <= error.position.0 as usize);
        if let Some(&(_, position)) = cause.filter(|_| error.position != Position::UNKNOWN) {
            error.position = position;
        }
        error
    }

    /// Gives each array its initial value.
    pub fn restore(&self, shader: &mut Module) -> Result<()> {
        if self.arrays.is_empty() {
            return Ok(());
        }
        let values: HashMap<_, _> = shader.constants.iter().map(|(_, it)| (it.name.as_deref(), it.init)).collect();
        for (_, variable) in shader.global_variables.iter_mut() {
            let Some(&(number, position)) = variable.name.as_deref().and_then(|name| self.arrays.get(name)) else {
                continue;
            };
            let value = values.get(&Some(&*format!("{MARK}{number}"))).map(|&it| &shader.global_expressions[it]);
            let Some(Expression::Compose { components, .. }) = value else {
                return Err(Error::unsupported(position, "this array has too many elements"));
            };
            let array = Expression::Compose { ty: variable.ty, components: components.clone() };
            let span = Span::new(position.0, position.0 + 1);
            variable.init = Some(shader.global_expressions.append(array, span));
        }
        Ok(())
    }

    /// naga would let a shader write to what has become a variable.
    pub fn check_constants(&self, shader: &Module, info: &ModuleInfo) -> Result<()> {
        if self.constants.is_empty() {
            return Ok(());
        }
        for ((_, variable), is_written) in shader.global_variables.iter().zip(written_globals(shader, info)) {
            if let Some(name) = variable.name.as_deref().filter(|name| is_written && self.constants.contains(name)) {
                return Err(Error::new(self.arrays[name].1, format!("`{name}` is a constant, and cannot be written")));
            }
        }
        Ok(())
    }
}

/// The `T` of `array<T, N>`.
fn element_type<'t, 'a>(ty: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let [(_, "array"), (_, "<"), inner @ .., (_, ">")] = ty else { return None };
    let inner = if let [rest @ .., (_, ",")] = inner { rest } else { inner };
    Some(&inner[..inner.iter().rposition(|&(_, it)| it == ",")?])
}

/// How many arguments there are, if the tokens are `(`, those, `)` and `;`.
fn count_arguments(tokens: &[Token]) -> Option<usize> {
    let [_, inner @ .., (_, ")"), (_, ";")] = tokens else { return None };
    // Outside brackets, a comma between `array<` and its `(` is in a template.
    let (mut depth, mut is_in_template, mut count) = (0usize, false, 0);
    for pair in inner.windows(2) {
        match [pair[0].1, pair[1].1] {
            ["array", "<"] => is_in_template = true,
            ["(" | "[", _] => (depth, is_in_template) = (depth + 1, false),
            [")" | "]", _] => depth = depth.checked_sub(1)?,
            [",", _] if depth == 0 && !is_in_template => count += 1,
            _ => {}
        }
    }
    Some(count + 1)
}
