//! Gives naga enough stack.
//!
//! naga recurses along chains of operators, of `else if` and of declarations, and bounds none of them. So the text is
//! measured first. A deep shader is read on a thread with the stack that it needs, and one past the limits is refused.

use smallvec::SmallVec;
use wavelift_ir::{Error, Position};

use super::Result;

/// In levels, of which an operator is one.
const MAX_DEPTH: usize = 1 << 14;
const MAX_DECLARATIONS: usize = 1 << 16;

// Unoptimised, naga 31 takes 6.5 KB for an operator, 26 KB for a call, 46 KB for an `else if`, 92 KB for a `for`, and
// 2 KB for a declaration or an array type.
const BYTES_PER_LEVEL: usize = 16 << 10;
const BYTES_PER_DECLARATION: usize = 4 << 10;
/// Of a pair of brackets, or an `else`.
const NESTING_LEVELS: usize = 8;
/// The largest estimate that needs no thread. Optimised code takes a small part of the estimate.
const CALLERS_BYTES: usize = if cfg!(debug_assertions) { 1 << 20 } else { 4 << 20 };
/// For the translation, which has its own limit.
const SPARE_BYTES: usize = 2 << 20;

/// Runs `read` where naga cannot overflow the stack on a text.
pub fn with_enough(text: &str, read: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let bytes = estimate(text)?;
    if bytes <= CALLERS_BYTES {
        return read();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(bytes + SPARE_BYTES).spawn_scoped(scope, read);
        let thread = thread.map_err(|error| {
            Error::limit(
                Position::UNKNOWN,
                format!("this shader is deep, and no thread could start to read it: {error}"),
            )
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// What is between a pair of brackets: a list of statements or arguments.
#[derive(Default)]
struct List {
    /// The depth of the deepest entry so far.
    deepest: usize,
    entry: Entry,
}

#[derive(Default)]
struct Entry {
    /// Of its own operators and `else`s.
    levels: usize,
    /// The depth of its deepest list.
    inner: usize,
    /// How many `<` may have opened a template, whose commas end no entry.
    open_angles: usize,
}

impl List {
    fn depth(&self) -> usize {
        self.deepest.max(self.entry.levels + self.entry.inner)
    }

    fn end_entry(&mut self) {
        *self = List { deepest: self.depth(), entry: Entry::default() };
    }
}

/// An upper bound on the bytes of stack that naga takes. It lowers nothing unless all brackets match.
fn estimate(text: &str) -> Result<usize> {
    let (mut list, mut outer) = (List::default(), SmallVec::<[List; 16]>::new());
    let (mut depth, mut declarations, mut follows_block) = (0, 0, false);
    for (at, token) in tokens(text) {
        let after = &text[at + token.len()..];
        if std::mem::replace(&mut follows_block, token == "}") && token != "else" {
            list.end_entry();
        }
        match token.as_bytes() {
            b"(" | b"[" | b"{" => outer.push(std::mem::take(&mut list)),
            b")" | b"]" | b"}" => {
                let closed = std::mem::replace(&mut list, outer.pop().unwrap_or_default());
                list.entry.inner = list.entry.inner.max(closed.depth() + NESTING_LEVELS);
            }
            b";" => list.end_entry(),
            b"," if list.entry.open_angles == 0 => list.end_entry(),
            b"else" => list.entry.levels += NESTING_LEVELS,
            b"alias" | b"array" | b"const" | b"fn" | b"override" | b"ptr" | b"struct" | b"var" => declarations += 1,
            b"." if after.starts_with(|next: char| next.is_ascii_digit()) => {}
            b"<" => (list.entry.levels, list.entry.open_angles) = (list.entry.levels + 1, list.entry.open_angles + 1),
            b">" => {
                list.entry.levels += 1;
                list.entry.open_angles = list.entry.open_angles.saturating_sub(1);
            }
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'~' | b'!' | b'.' | b'<', ..] | b"==" => {
                list.entry.levels += 1;
            }
            _ => {}
        }
        depth = depth.max(outer.len() * NESTING_LEVELS + list.depth());
        let refuse = |message: String| Err(Error::limit(Position(at as u32), message));
        if depth > MAX_DEPTH {
            return refuse(format!(
                "this expression or chain of `else if` is deeper than the limit of {MAX_DEPTH} levels; split it up"
            ));
        } else if declarations > MAX_DECLARATIONS {
            return refuse(format!("a shader may have at most {MAX_DECLARATIONS} declarations and array types"));
        }
    }
    Ok(depth * BYTES_PER_LEVEL + declarations * BYTES_PER_DECLARATION)
}

/// Each token of a text, with its byte offset.
pub fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = skip_blanks(text);
    std::iter::from_fn(move || {
        let (token, after) = rest.split_at(Some(rest).filter(|rest| !rest.is_empty()).map(token_length)?);
        Some((text.len() - std::mem::replace(&mut rest, skip_blanks(after)).len(), token))
    })
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200e}' | '\u{200f}')
}

/// Of a word, a number's digits or a symbol. Each `>` stands alone, as it may close a template.
fn token_length(text: &str) -> usize {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() && !is_blank(c);
    match text.as_bytes() {
        [b'<', b'<' | b'=', ..] | [b'=', b'=', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => 2,
        _ => text.find(|c| !is_word(c)).unwrap_or(text.len()).max(1),
    }
}

/// Skips white space and comments.
fn skip_blanks(mut text: &str) -> &str {
    let is_line_break = |c| matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut open_comments = 0usize;
    loop {
        text = text.trim_start_matches(is_blank);
        (text, open_comments) = match text.as_bytes() {
            [b'/', b'*', ..] => (&text[2..], open_comments + 1),
            [b'*', b'/', ..] if open_comments > 0 => (&text[2..], open_comments - 1),
            [_, ..] if open_comments > 0 => (&text[text.ceil_char_boundary(1)..], open_comments),
            [b'/', b'/', ..] => (text.trim_start_matches(|c| !is_line_break(c)), 0),
            _ => return text,
        };
    }
}
