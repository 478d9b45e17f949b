//! Tokens, and a cursor over them that reads the smallest pieces of the grammar.

use logos::Logos;

use super::names::scalar_named;
use crate::{Error, Position, Type};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\u{feff}]+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
pub(super) enum Token {
    #[regex(r"[A-Za-z_][A-Za-z0-9_.]*")]
    Word,
    #[regex(r"%[A-Za-z0-9_.]+")]
    Value,
    #[regex(r"\$[A-Za-z0-9_.]+")]
    Slot,
    #[regex(r"@[A-Za-z0-9_.]+")]
    #[regex(r#"@"([^"\\\n]|\\[^\n])*""#)]
    Symbol,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    String,
    #[regex(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?|-?0x[0-9A-Fa-f]+|-inf")]
    Number,
    #[token("->")]
    Arrow,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token("=")]
    Equals,
    #[token("(")]
    LeftParen,
    #[token(")")]
    RightParen,
    #[token("[")]
    LeftBracket,
    #[token("]")]
    RightBracket,
    #[token("{")]
    LeftBrace,
    #[token("}")]
    RightBrace,
    #[token("<")]
    Less,
    #[token(">")]
    Greater,
    Invalid,
    End,
}

/// A token with its place in the source.
#[derive(Clone, Copy)]
pub(super) struct Lexeme<'a> {
    pub token: Token,
    pub text: &'a str,
    pub position: Position,
}

impl Lexeme<'_> {
    #[cold]
    pub fn error(&self, message: impl Into<Box<str>>) -> Error {
        Error::new(self.position, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        match self.token {
            Token::End => self.error(format!("expected {what}, but the file ends")),
            _ => self.error(format!("expected {what}, found `{:.40}`", self.text.trim_end())),
        }
    }

    pub fn integer<T: TryFrom<i128>>(&self) -> Result<T, Error> {
        let (sign, digits) = self.text.strip_prefix('-').map_or((1, self.text), |digits| (-1, digits));
        let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
        let out_of_range = || self.error("the number is out of range");
        match u64::from_str_radix(digits, radix) {
            Ok(magnitude) => T::try_from(sign * i128::from(magnitude)).map_err(|_| out_of_range()),
            Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Err(out_of_range()),
            Err(_) => Err(self.expected("an integer")),
        }
    }

    /// The text of a string, or a name without its sigil.
    pub fn unquoted(&self) -> Result<String, Error> {
        let text = match self.token {
            Token::String => self.text,
            Token::Symbol | Token::Value => &self.text[1..],
            _ => return Err(self.expected("a string")),
        };
        match text.strip_prefix('"') {
            Some(quoted) => unescape(&quoted[..quoted.len() - 1])
                .ok_or_else(|| self.error(r#"unknown escape in a string; use \\, \", \', \n, \r, \t, \0 or \u{HEX}"#)),
            None => Ok(text.to_owned()),
        }
    }
}

fn unescape(mut text: &str) -> Option<String> {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, escape)) = text.split_once('\\') {
        plain.push_str(before);
        text = escape.get(1..)?;
        plain.push(match escape.as_bytes()[0] {
            quoted @ (b'\\' | b'"' | b'\'') => quoted.into(),
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'0' => '\0',
            b'u' => {
                let code;
                (code, text) = text.strip_prefix('{')?.split_once('}')?;
                char::from_u32(u32::from_str_radix(code, 16).ok()?)?
            }
            _ => return None,
        });
    }
    Some(plain + text)
}

pub(super) struct Cursor<'a> {
    lexer: logos::Lexer<'a, Token>,
    pub next: Lexeme<'a>,
    /// Of the token before `next`.
    previous_end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        let next = Lexeme { token: Token::End, text: "", position: Position(0) };
        let mut cursor = Cursor { lexer: Token::lexer(text), next, previous_end: 0 };
        cursor.advance();
        cursor
    }

    pub fn advance(&mut self) -> Lexeme<'a> {
        self.previous_end = self.lexer.span().end;
        let token = self.lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid));
        let next = Lexeme { token, text: self.lexer.slice(), position: Position(self.lexer.span().start as u32) };
        std::mem::replace(&mut self.next, next)
    }

    pub fn at(&self, token: Token) -> bool {
        self.next.token == token
    }

    pub fn at_line_end(&self) -> bool {
        let gap = &self.lexer.source().as_bytes()[self.previous_end..self.next.position.0 as usize];
        gap.contains(&b'\n') || self.at(Token::RightBrace) || self.at(Token::End)
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.at(token);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, token: Token, what: &str) -> Result<Lexeme<'a>, Error> {
        if self.at(token) { Ok(self.advance()) } else { Err(self.next.expected(what)) }
    }

    /// Moves on to the next item of a list that `close` ends, if there is one. A last comma is allowed.
    pub fn more(&mut self, first: bool, close: Token) -> Result<bool, Error> {
        if !first && !self.at(close) {
            self.expect(Token::Comma, if close == Token::RightParen { "`,` or `)`" } else { "`,` or `]`" })?;
        }
        Ok(!self.eat(close))
    }

    pub fn ty(&mut self) -> Result<Type, Error> {
        if !self.eat(Token::Less) {
            return self.scalar();
        }
        let count = self.advance();
        let lanes = count.integer::<u64>()?;
        if !(2..=Type::MAX_LANES.into()).contains(&lanes) {
            return Err(count.error(format!("a vector has 2 to {} lanes", Type::MAX_LANES)));
        }
        let times = self.advance();
        if times.text != "x" {
            return Err(times.expected("`x`"));
        }
        let lane = self.scalar()?;
        self.expect(Token::Greater, "`>`")?;
        Ok(lane.by(lanes as u8))
    }

    fn scalar(&mut self) -> Result<Type, Error> {
        let name = self.advance();
        scalar_named(name.text).ok_or_else(|| name.expected("a type, such as `i32`, `f32` or `ptr.global`"))
    }

    /// The types after an optional arrow.
    pub fn result_types(&mut self) -> Result<Vec<Type>, Error> {
        let mut types = Vec::new();
        while self.eat(if types.is_empty() { Token::Arrow } else { Token::Comma }) {
            types.push(self.ty()?);
        }
        Ok(types)
    }
}
