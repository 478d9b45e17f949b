//! A place in the text. It always rests on the first byte of a token: taking one skips the blanks after it.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memmem, memrchr};
use wavelift_ir::{Error, Position};

use super::keywords::Keywords;
use super::scan;
use crate::llvm::{Result, error, fail};

const NAME: u8 = 1;
const BLANK: u8 = 2;
const BRACKET: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_' => NAME,
            b' ' | b'\t' | b'\r' | b'\n' => BLANK,
            b';' | b'/' => BLANK | BRACKET,
            b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'"' => BRACKET,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

fn is(class: u8, byte: u8) -> bool {
    CLASSES[byte as usize] & class != 0
}

pub fn is_name(byte: u8) -> bool {
    is(NAME, byte)
}

/// A piece of the text, in a form that tables can keep between readings.
#[derive(Clone, Copy)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub fn position(self) -> Position {
        Position(self.start)
    }

    pub fn bytes(self, source: &str) -> &[u8] {
        &source.as_bytes()[self.start as usize..self.end as usize]
    }

    pub fn of(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }
}

/// How many blanks lie between a word and the next token, given the bytes after the word. It knows only the ways in which
/// LLVM spaces them, and gives `None` for any other, or if the word goes on.
#[inline(always)]
pub fn gap(after: &[u8; 4]) -> Option<usize> {
    match *after {
        [b' ', next, ..] if !is(BLANK, next) => Some(1),
        [next, ..] if !is(NAME | BLANK, next) => Some(0),
        [b'\n', b' ', b' ', next] if !is(BLANK, next) => Some(3),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub source: &'a str,
    at: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Cursor<'a> {
        let mut cursor = Cursor { source, at: 0 };
        cursor.advance(if source.starts_with('\u{feff}') { 3 } else { 0 });
        cursor
    }

    pub fn position(&self) -> Position {
        Position(self.at)
    }

    pub fn ahead(&self, bytes: usize) -> Position {
        Position(self.at + bytes as u32)
    }

    pub fn seek(&mut self, position: Position) {
        self.at = position.0;
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.at as usize..]
    }

    /// The next bytes, unless the text ends within them. Matching them needs no further check of bounds.
    #[inline(always)]
    pub fn window<const N: usize>(&self) -> Option<&'a [u8; N]> {
        self.window_after(0)
    }

    #[inline(always)]
    fn window_after<const N: usize>(&self, length: usize) -> Option<&'a [u8; N]> {
        let start = self.ahead(length).0 as usize;
        self.source.as_bytes().get(start..start + N)?.first_chunk()
    }

    /// The next byte, or zero at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.window().map_or(0, |&[byte]| byte)
    }

    /// Steps to where a token is known to start.
    #[inline(always)]
    pub fn skip(&mut self, length: usize) {
        self.at += length as u32;
    }

    /// Steps over a token of `length` bytes and the blanks after it.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        match self.window_after(length) {
            Some(&[b' ', next]) if !is(BLANK, next) => self.skip(length + 1),
            Some(&[next, _]) if !is(BLANK, next) => self.skip(length),
            _ => self.advance_far(length),
        }
    }

    /// The same, with a first look for the ways in which LLVM starts a line.
    #[inline(never)]
    fn advance_far(&mut self, length: usize) {
        self.skip(length);
        match self.window() {
            Some(&[b'\n', b' ', b' ', next]) if !is(BLANK, next) => self.skip(3),
            Some(&[b'\n', next, ..]) if !is(BLANK, next) => self.skip(1),
            _ => self.skip_blanks(),
        }
    }

    #[inline(never)]
    fn skip_blanks(&mut self) {
        self.at = (self.source.len() - without_blanks(self.rest()).len()) as u32;
    }

    /// Advances over `length` bytes if no word goes on after them.
    #[inline(always)]
    pub fn eat_whole(&mut self, length: usize) -> bool {
        match self.window_after(length).and_then(gap) {
            Some(gap) => {
                self.skip(length + gap);
                true
            }
            None => self.eat_whole_far(length),
        }
    }

    #[inline(never)]
    fn eat_whole_far(&mut self, length: usize) -> bool {
        let is_whole = self.window_after(length).is_none_or(|&[next]| !is(NAME, next));
        if is_whole {
            self.advance_far(length);
        }
        is_whole
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    /// Takes a comma, unless metadata follows it.
    #[inline(always)]
    pub fn eat_comma_before_operand(&mut self) -> bool {
        let comma = self.at;
        let found = self.eat(b',') && self.peek() != b'!';
        if !found {
            self.at = comma;
        }
        found
    }

    #[inline(always)]
    pub fn starts_with(&self, text: &str) -> bool {
        self.source.as_bytes().get(self.at as usize..self.at as usize + text.len()) == Some(text.as_bytes())
    }

    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        self.starts_with(word) && self.window_after(word.len()).is_none_or(|&[next]| !is(NAME, next))
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.starts_with(word);
        if found && matches!(self.window_after(word.len()), Some(&[b' ', next]) if !is(BLANK, next)) {
            self.skip(word.len() + 1);
            return true;
        }
        found && self.eat_whole_far(word.len())
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    /// The keyword or bare name that starts here, which may be empty.
    pub fn peek_word(&self) -> &'a str {
        &self.source[self.at as usize..self.at as usize + self.run(is_name)]
    }

    /// How many bytes in a row pass a test.
    #[inline(always)]
    pub fn run(&self, test: impl Fn(u8) -> bool) -> usize {
        // Whole chunks first: the loop over one is unrolled, with no test for the end of the text.
        let mut length = 0;
        while let Some(chunk) = self.window_after::<16>(length) {
            if let Some(offset) = chunk.iter().position(|&byte| !test(byte)) {
                return length + offset;
            }
            length += 16;
        }
        length + self.rest()[length..].iter().take_while(|&&byte| test(byte)).count()
    }

    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// Takes the next word if it is in a table.
    #[inline(always)]
    pub fn keyword<T: Copy, const N: usize>(&mut self, table: &'static Keywords<T, N>) -> Option<&'static T> {
        match self.window().and_then(|window| table.at(window)) {
            Some((meaning, length)) if self.eat_whole(length) => Some(meaning),
            _ => self.whole_keyword(table),
        }
    }

    #[inline(never)]
    fn whole_keyword<T: Copy, const N: usize>(&mut self, table: &'static Keywords<T, N>) -> Option<&'static T> {
        let (meaning, length) = table.get(self.peek_word())?;
        self.advance(length);
        Some(meaning)
    }

    /// A bare or quoted name, without its quotes.
    pub fn name(&mut self) -> Result<Span> {
        if self.peek() == b'"' {
            return self.string();
        }
        let length = self.peek_word().len();
        if length == 0 {
            return Err(self.expected("a name"));
        }
        let span = Span { start: self.position().0, end: self.ahead(length).0 };
        self.advance(length);
        Ok(span)
    }

    /// Steps over the `%`, `@`, `!`, `#` or `$` that a name or number follows at once.
    #[inline(always)]
    pub fn sigil(&mut self, sigil: u8) -> Result<()> {
        if self.sigil_if(sigil) { Ok(()) } else { Err(self.expected_byte(sigil)) }
    }

    #[inline(always)]
    pub fn sigil_if(&mut self, sigil: u8) -> bool {
        let found = self.peek() == sigil;
        if found {
            self.skip(1);
        }
        found
    }

    /// What stands between two quotes, with its escapes.
    pub fn string(&mut self) -> Result<Span> {
        let opening = self.position();
        self.sigil(b'"')?;
        let near = self.window::<32>().and_then(|start| scan::find(start, |word| scan::equal(word, b'"')));
        let Some(length) = near.or_else(|| memchr(b'"', self.rest())) else { fail!(opening, "this string has no end") };
        self.advance(length + 1);
        Ok(Span { start: opening.0 + 1, end: opening.0 + 1 + length as u32 })
    }

    /// The decimal digits that start here, if they make a whole token: their value modulo 2^64, and their count.
    pub fn peek_digits(&self) -> Option<(u64, usize)> {
        let (value, length) = scan::many_digits(self.rest());
        (length > 0 && self.window_after(length).is_none_or(|&[next]| !is(NAME, next))).then_some((value, length))
    }

    /// Takes a number of up to four digits, as most are, unless the text is about to end.
    #[inline(always)]
    pub fn short_number(&mut self) -> Option<u32> {
        let (value, length) = scan::digits(self.window::<8>()?)?;
        self.eat_whole(length).then_some(value)
    }

    pub fn number(&mut self) -> Result<u64> {
        self.short_number().map_or_else(|| self.any_number(), |number| Ok(number.into()))
    }

    #[inline(never)]
    fn any_number(&mut self) -> Result<u64> {
        match self.peek_digits() {
            Some((value, length @ ..20)) => {
                self.advance(length);
                Ok(value)
            }
            _ => Err(self.expected("a number of at most 19 digits")),
        }
    }

    /// The number after `align`.
    pub fn alignment(&mut self) -> Result<u32> {
        let position = self.position();
        match u32::try_from(self.number()?) {
            Ok(align) if align.is_power_of_two() => Ok(align),
            _ => fail!(position, "an alignment must be a power of two below 2^32"),
        }
    }

    /// Steps over the opening bracket here, all that it holds, and its partner.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let opening = self.position();
        let close = match self.peek() {
            b'(' => b')',
            b'[' => b']',
            b'{' => b'}',
            _ => return Err(self.expected("an opening bracket")),
        };
        let mut depth = 0usize;
        loop {
            match self.peek() {
                b'(' | b'[' | b'{' => (depth, self.at) = (depth + 1, self.at + 1),
                b'"' => drop(self.string()?),
                b';' | b'/' => self.skip_comment()?,
                0 => fail!(opening, "this bracket is never closed"),
                _ if depth == 1 => return self.expect(close),
                _ => (depth, self.at) = (depth - 1, self.at + 1),
            }
            self.skip(self.run(|byte| !is(BRACKET, byte)));
        }
    }

    fn skip_comment(&mut self) -> Result<()> {
        let before = self.at;
        self.skip_blanks();
        if self.at > before { Ok(()) } else { Err(self.expected("a comment that ends")) }
    }

    /// Like [`Cursor::skip_brackets`], and quick for braces that hold no others and no comment, and end their line.
    pub fn skip_braces(&mut self) -> Result<()> {
        if let [b'{', inside @ ..] = self.rest()
            && let Some(length) = memchr3(b'}', b'{', b'\n', inside)
            && inside[length..].starts_with(b"}\n")
            && memchr2(b';', b'/', &inside[..length]).is_none()
        {
            self.advance(length + 2);
            return Ok(());
        }
        self.skip_brackets()
    }

    /// Steps over parentheses and what follows them to the next brace, unless that may be within them, or within a string,
    /// a comment or metadata.
    pub fn skip_to_brace(&mut self) -> bool {
        let before = &self.rest()[..memchr3(b'{', b'"', b';', self.rest()).map_or(0, |at| at + 1)];
        let count = |bracket| memchr_iter(bracket, before).count();
        let is_outside =
            matches!(before, [b'(', .., b' ', b'{']) && memchr(b'/', before).is_none() && count(b'(') == count(b')');
        if is_outside {
            self.skip(before.len() - 1);
        }
        is_outside
    }

    /// Steps over the braces here and what they hold, looking only at braces, strings and comments. `memchr` finds
    /// those, which pays in long text such as the body of a function.
    pub fn skip_body(&mut self) -> Result<()> {
        let (opening, mut depth) = (self.position(), 0usize);
        loop {
            let Some(offset) = memchr3(b'{', b'}', b'"', self.rest()) else {
                fail!(opening, "this bracket is never closed");
            };
            // It may be within a comment: one that starts on its line, or with a slash.
            let (before, next) = (&self.rest()[..offset], self.ahead(offset).0);
            self.skip(memrchr(b'\n', &before[..memchr(b'/', before).unwrap_or(offset)]).unwrap_or(0));
            while let Some(length) = next.checked_sub(self.at)
                && let Some(offset) = memchr2(b';', b'/', &self.rest()[..length as usize])
            {
                self.skip(offset);
                self.skip_comment()?;
            }
            if self.at <= next {
                self.at = next;
                match self.peek() {
                    b'"' => drop(self.string()?),
                    b'{' => (depth, self.at) = (depth + 1, next + 1),
                    _ if depth == 1 => return self.expect(b'}'),
                    _ => (depth, self.at) = (depth - 1, next + 1),
                }
            }
        }
    }

    /// Steps over a word, a string, a pair of brackets with what they hold, or else one character.
    pub fn skip_token(&mut self) -> Result<()> {
        match self.peek() {
            b'(' | b'[' | b'{' => return self.skip_brackets(),
            b'"' => drop(self.string()?),
            byte if is(NAME, byte) => drop(self.word()),
            b'/' => return self.skip_comment(),
            b'!'..=b'~' => self.advance(1),
            _ => return Err(self.expected("a word, a string or punctuation")),
        }
        Ok(())
    }

    /// Steps to the comma or the bracket that ends an item of a list.
    pub fn skip_list_item(&mut self) -> Result<()> {
        // Commas within a vector's angle brackets do not count.
        let mut angles = 0usize;
        loop {
            match self.peek() {
                b',' if angles == 0 => return Ok(()),
                b')' | b']' | b'}' => return Ok(()),
                b'<' => angles += 1,
                b'>' => angles = angles.saturating_sub(1),
                _ => {}
            }
            self.skip_token()?;
        }
    }

    /// Steps over a word, and its arguments in parentheses if it has any.
    pub fn skip_word_with_arguments(&mut self, word: &str) -> Result<()> {
        self.advance(word.len());
        if self.peek() == b'(' { self.skip_brackets() } else { Ok(()) }
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Box<Error> {
        let next = self.source.get(self.position().0 as usize..).and_then(|rest| rest.chars().next());
        let found = match (self.peek_word(), next) {
            (_, None) => "the end of the text".to_owned(),
            ("", Some(next)) => format!("`{}`", next.escape_debug()),
            (word, _) => format!("`{word:.40}`"),
        };
        error(self.position(), format!("expected {what}, found {found}"))
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Box<Error> {
        self.expected(&format!("`{}`", byte as char))
    }

    #[cold]
    fn expected_word(&self, word: &str) -> Box<Error> {
        self.expected(&format!("`{word}`"))
    }
}

fn without_blanks(mut rest: &[u8]) -> &[u8] {
    loop {
        rest = match rest {
            [b' ', ..] if let Some(rest) = rest.strip_prefix(b"        ") => rest,
            [b'\n' | b' ' | b'\t' | b'\r', rest @ ..] => rest,
            [b';', ..] => &rest[memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..],
            [b'/', b'*', comment @ ..] => match memmem::find(comment, b"*/") {
                Some(length) => &comment[length + 2..],
                None => return rest,
            },
            _ => return rest,
        };
    }
}

/// The bytes that a string stands for: `\\` is a backslash, and `\41` a byte in hexadecimal.
pub fn unescape(string: &str) -> impl Iterator<Item = u8> {
    let hex = |digit: u8| (digit as char).to_digit(16);
    let mut rest = string.as_bytes();
    std::iter::from_fn(move || {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => hex(high).zip(hex(low)).map_or((b'\\', 1), |(h, l)| ((h * 16 + l) as u8, 3)),
            _ => (*rest.first()?, 1),
        };
        rest = &rest[length..];
        Some(byte)
    })
}
