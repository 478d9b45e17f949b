//! The metadata document as the YAML of an `.amdgpu_metadata` block.

use std::fmt::{self, Formatter, Write};

use rmpv::Value;

/// Writes a value and ends its line. `starts_line` says that it may start where the line is: no key precedes it.
pub(super) fn write(f: &mut Formatter, value: &Value, indent: usize, starts_line: bool) -> fmt::Result {
    let start_item = |f: &mut Formatter, index: usize| match index {
        0 if starts_line => Ok(()),
        0 => write!(f, "\n{:indent$}", ""),
        _ => write!(f, "{:indent$}", ""),
    };
    match value {
        Value::Map(entries) if !entries.is_empty() => {
            entries.iter().enumerate().try_for_each(|(index, (key, value))| {
                start_item(f, index)?;
                write_scalar(f, key)?;
                f.write_char(':')?;
                write(f, value, indent + 2, false)
            })
        }
        Value::Array(items) if !items.is_empty() => items.iter().enumerate().try_for_each(|(index, item)| {
            start_item(f, index)?;
            f.write_str("- ")?;
            write(f, item, indent + 2, true)
        }),
        _ => {
            f.write_str(if starts_line { "" } else { " " })?;
            write_scalar(f, value)?;
            writeln!(f)
        }
    }
}

fn write_scalar(f: &mut Formatter, value: &Value) -> fmt::Result {
    match value {
        Value::String(text) => write_string(f, &String::from_utf8_lossy(text.as_bytes())),
        Value::Binary(bytes) => write_string(f, &String::from_utf8_lossy(bytes)),
        Value::Boolean(_) | Value::Integer(_) => write!(f, "{value}"),
        Value::F32(number) => write!(f, "{number:?}"),
        Value::F64(number) => write!(f, "{number:?}"),
        Value::Map(_) => f.write_str("{}"),
        Value::Array(_) => f.write_str("[]"),
        Value::Nil | Value::Ext(..) => f.write_str("!nil ''"),
    }
}

fn write_string(f: &mut Formatter, text: &str) -> fmt::Result {
    let stem = text.strip_prefix('.').unwrap_or(text).to_ascii_lowercase();
    let keywords = ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];
    let is_word = stem.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && !keywords.contains(&&*stem);
    let is_plain = text.bytes().all(|c| c.is_ascii_alphanumeric() || b"_.-".contains(&c));
    if is_word && is_plain && stem != "end_amdgpu_metadata" {
        return f.write_str(text);
    }
    // LLVM reads even a quoted string as a number or a truth value if it can, unless it has a tag.
    f.write_str(if is_word { "\"" } else { "!str \"" })?;
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(f, "\\{c}")?,
            // The assembler looks for comments before the YAML reader sees the quotes.
            _ if c.is_control() || matches!(c, ';' | '#' | '/' | '\u{2028}' | '\u{2029}' | '\u{feff}') => {
                write!(f, "\\u{:04x}", c as u32)?;
            }
            _ => f.write_char(c)?,
        }
    }
    f.write_char('"')
}
