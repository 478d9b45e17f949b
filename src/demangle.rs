//! The names of C++ kernels as people write them.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// Back-references let a short symbol stand for a name of any length.
const MAX_BYTES: usize = 1 << 14;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a name such as `f` would be read as a type.
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    let mut name = Bounded(String::new());
    parsed.structured_demangle(&mut name, &options).ok().map(|()| name.0)
}

/// A symbol with its parameters, such as `blur<float>(float*, int)`. One that is not mangled stays as it is.
pub fn readable(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type()).unwrap_or_else(|| symbol.to_owned())
}

/// The symbols that a name stands for. It may leave out the result, then the parameters, the template's arguments and
/// the namespaces. Only the closest matches count.
#[cfg(feature = "cli")]
pub fn meant_by<'a>(name: &str, symbols: &[&'a str]) -> Vec<&'a str> {
    if let Some(&symbol) = symbols.iter().find(|&&symbol| symbol == name) {
        return vec![symbol];
    }
    let without_spaces = |text: &str| text.replace(char::is_whitespace, "");
    let name = without_spaces(name);
    let distance = |symbol: &str| {
        let whole = demangle(symbol, DemangleOptions::new())?;
        let instance = demangle(symbol, DemangleOptions::new().no_return_type().no_params())?;
        let template = without_arguments(&instance);
        let own_name = template.rsplit("::").next().unwrap_or(template);
        let own_instance = &instance[template.len() - own_name.len()..];
        let forms = [&whole, &readable(symbol), &instance, template, own_instance, own_name];
        forms.into_iter().position(|form| without_spaces(form) == name)
    };
    let matches: Vec<_> = symbols.iter().filter_map(|&symbol| Some((distance(symbol)?, symbol))).collect();
    let least = matches.iter().map(|&(distance, _)| distance).min();
    matches.into_iter().filter(|&(distance, _)| Some(distance) == least).map(|(_, symbol)| symbol).collect()
}

/// A name less the template's arguments at its end.
#[cfg(feature = "cli")]
fn without_arguments(name: &str) -> &str {
    let mut depth = 0;
    let start = name.rfind(|c| {
        depth += i32::from(c == '>') - i32::from(c == '<');
        depth == 0
    });
    start.filter(|_| name.ends_with('>')).map_or(name, |start| &name[..start])
}
