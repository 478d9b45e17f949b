//! A fixed window of the text, in which matching needs no check of bounds.

use wavelift_ir::{Access, Flags};

use super::types::{self, Usual};
use crate::llvm::cursor::Cursor;
use crate::llvm::keywords::{FLAGS, Keywords};
use crate::llvm::scan;

/// How far a match may go.
const REACH: usize = 256;
/// The most bytes that one look takes in.
const LOOK: usize = 48;

/// A place after the cursor. Beyond its reach it wraps round, so a match counts only once [`Line::length`] agrees.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    bytes: &'a [u8; REACH + LOOK],
    at: usize,
}

impl<'a> Line<'a> {
    /// `None` near the end of the text.
    #[inline(always)]
    pub fn at(cursor: &Cursor<'a>) -> Option<Line<'a>> {
        Some(Line { bytes: cursor.window()?, at: 0 })
    }

    /// The bytes that have been matched.
    #[inline(always)]
    pub fn length(&self) -> Option<usize> {
        (self.at < REACH).then_some(self.at)
    }

    /// The same, where the match is known to be within reach.
    #[inline(always)]
    pub fn matched(&self) -> usize {
        self.at
    }

    #[inline(always)]
    pub fn look<const N: usize>(&self) -> &'a [u8; N] {
        self.bytes[self.at % REACH..].first_chunk().expect("the window ends a look after the last place")
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.look::<1>()[0]
    }

    /// Goes to a place that is some bytes after the cursor.
    pub fn seek(&mut self, at: usize) {
        self.at = at;
    }

    #[inline(always)]
    pub fn skip(&mut self, length: usize) {
        self.at += length;
    }

    #[inline(always)]
    pub fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        // One masked comparison, where bytes would take several.
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let found = match N {
            3 => u32::from_le_bytes(*self.look()) & 0xff_ffff == word(text) as u32,
            5..8 => u64::from_le_bytes(*self.look()) << (64 - 8 * N) == word(text) << (64 - 8 * N),
            _ => self.look() == text,
        };
        if found {
            self.skip(N);
        }
        found
    }

    #[inline(always)]
    pub fn expect<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        self.eat(text).then_some(())
    }

    /// A keyword, and the byte that must follow it.
    #[inline(always)]
    pub fn keyword<T: Copy, const N: usize>(&mut self, table: &'static Keywords<T, N>, end: u8) -> Option<&'static T> {
        let (meaning, length) = table.at(self.look())?;
        let mut after = Line { at: self.at + length, ..*self };
        after.expect(&[end])?;
        *self = after;
        Some(meaning)
    }

    #[inline(always)]
    pub fn flags(&mut self) -> Flags {
        if let [b'i', _] | [b'f', b'l'] = self.look() {
            return Flags::empty();
        }
        self.some_flags()
    }

    #[inline(never)]
    fn some_flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while self.peek() != b'i'
            && self.at < REACH
            && let Some(&flag) = self.keyword(&FLAGS, b' ')
        {
            flags |= flag;
        }
        flags
    }

    #[inline(always)]
    pub fn address_flags(&mut self) -> Flags {
        let inbounds = if self.eat(b"inbounds ") { Flags::NSW } else { Flags::empty() };
        if self.eat(b"nuw ") { inbounds | Flags::NUW } else { inbounds }
    }

    /// Up to nine digits. What follows must be checked, here and after a type, since it may go on with the token.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let (number, length) = scan::digits(self.look::<9>())?;
        self.skip(length);
        Some(number)
    }

    #[inline(always)]
    pub fn ty(&mut self) -> Option<Usual> {
        let (ty, length) = types::at(self.look());
        self.skip(length);
        ty
    }

    /// A type and a space.
    #[inline(always)]
    pub fn spaced_ty(&mut self) -> Option<Usual> {
        if self.eat(b"i32 ") {
            Some(types::I32)
        } else if self.eat(b"float ") {
            Some(types::F32)
        } else if self.eat(b"i64 ") {
            Some(types::I64)
        } else {
            self.ty().filter(|_| self.eat(b" "))
        }
    }

    #[inline(always)]
    pub fn pointer_ty(&mut self) -> Option<Usual> {
        let (ty, length) = types::pointer_at(self.look());
        self.skip(length);
        ty
    }

    #[inline(always)]
    pub fn alignment(&mut self) -> Option<Access> {
        self.expect(b", align ")?;
        Some(Access::aligned(self.number().filter(|align| align.is_power_of_two())? as u32))
    }
}
