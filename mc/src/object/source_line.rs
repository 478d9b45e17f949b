//! A line of source code, as the messages of the compiler and of the emulator show it.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

/// The most characters of a line that a message quotes.
const MAX_QUOTE: usize = 160;
/// The most bytes of a file that are searched for a line.
const MAX_FILE_BYTES: u64 = 1 << 26;

/// A place in the user's source. It prints as `file:line:column`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path of the file.
    pub file: String,
    /// From 1. Zero is for code that an optimiser made from several lines.
    pub line: u32,
    /// From 1. Zero is for the whole line.
    pub column: u32,
    /// The function that it is in. May be empty.
    pub function: String,
    /// The start of the line's text, if that is known.
    pub text: Option<String>,
}

impl SourceLine {
    /// `contents` are those of the whole file.
    pub fn new(file: &str, line: u32, column: u32, function: &str, contents: Option<&[u8]>) -> SourceLine {
        let text = contents.and_then(|contents| quote(contents, line));
        SourceLine { file: file.into(), line, column, function: function.into(), text }
    }

    /// Takes the text from the file, if it is not known yet and the file is at hand.
    pub fn read_text(&mut self) {
        // Opening a pipe would wait for its writer.
        if self.text.is_none()
            && let Some(metadata) = std::fs::metadata(&self.file).ok().filter(|it| it.is_file())
            && let Ok(file) = File::open(&self.file)
        {
            self.text = quote(BufReader::new(file.take(metadata.len().min(MAX_FILE_BYTES))), self.line);
        }
    }

    /// Shows a line and then the calls that it was inlined at, each after a line break.
    pub fn trace(lines: &[SourceLine]) -> impl Display {
        fmt::from_fn(move |f| {
            lines.iter().try_for_each(|line| {
                write!(f, "\n   from {line}")?;
                if !line.function.is_empty() {
                    write!(f, ", in {}", printable(&line.function))?;
                }
                line.text.iter().try_for_each(|text| write!(f, "\n        {text}"))
            })
        })
    }
}

impl Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&printable(&self.file))?;
        [self.line, self.column].iter().take_while(|&&number| number != 0).try_for_each(|it| write!(f, ":{it}"))
    }
}

fn quote(contents: impl BufRead, line: u32) -> Option<String> {
    let mut before = line.checked_sub(1)? as usize;
    for chunk in contents.split(b'\n') {
        // A carriage return by itself ends a line too.
        let chunk = chunk.ok()?;
        let lines = chunk.strip_suffix(b"\r").unwrap_or(&chunk).split(|&byte| byte == b'\r');
        if let Some(bytes) = lines.clone().nth(before) {
            let text = printable(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim());
            return Some(text.chars().take(MAX_QUOTE).collect()).filter(|_| !text.is_empty());
        }
        before -= lines.count();
    }
    None
}

/// Without the characters that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
