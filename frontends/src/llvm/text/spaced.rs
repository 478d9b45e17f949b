//! Short runs of tokens, such as `i32 %12`, lexed in one step when they are spaced as LLVM spaces them.
//!
//! Each method either takes its whole run or leaves the cursor alone, for the grammar to go token by token. None has an
//! error to give or a call to make, which is what makes them quick.

use wavelift_ir::{AddressSpace, Scalar, Type};

use super::cursor::gap;
use super::{Parser, scan};
use crate::llvm::records::{Source, Use};
use crate::llvm::types::{Ty, pointer};

/// Enough for a frequent type and a short value, with what follows them.
type Window = [u8; 48];

/// The bytes of a window from an offset on. The remainder spares a check of bounds; no run is that long.
#[inline(always)]
fn after<const N: usize>(window: &Window, offset: usize) -> &[u8; N] {
    window[offset % 32..].first_chunk().expect("a window has 16 bytes after any offset")
}

#[inline(always)]
fn number_ty(bytes: &[u8; 8]) -> Option<(Type, usize)> {
    Some(match bytes {
        [b'i', b'3', b'2', ..] => (Type::I32, 3),
        [b'i', b'6', b'4', ..] => (Type::I64, 3),
        [b'i', b'1', b'6', ..] => (Type::I16, 3),
        [b'i', b'8', ..] => (Type::I8, 2),
        [b'i', b'1', ..] => (Type::I1, 2),
        _ if bytes.starts_with(b"float") => (Type::F32, 5),
        _ if bytes.starts_with(b"half") => (Type::F16, 4),
        _ if bytes.starts_with(b"double") => (Type::F64, 6),
        _ => return None,
    })
}

/// A frequent type that a window starts with, and its length. What follows may yet make it another.
#[inline(always)]
fn frequent_ty(window: &Window) -> Option<(Type, usize)> {
    let (lanes, start) = match window {
        [b'p', ..] if window.starts_with(b"ptr addrspace(") && window[15] == b')' => {
            return Some((pointer(window[14].wrapping_sub(b'0').into())?, 16));
        }
        [b'p', b't', b'r', ..] => return Some((Type::ptr(AddressSpace::Flat), 3)),
        [b'<', lanes @ b'2'..=b'9', b' ', b'x', b' ', ..] => (lanes - b'0', 5),
        [b'<', b'1', b'6', b' ', b'x', b' ', ..] => (16, 6),
        _ => return number_ty(after(window, 0)),
    };
    let (lane, length) = number_ty(after(window, start))?;
    (after(window, start + length) == b">").then_some((lane.by(lanes), start + length + 1))
}

impl Parser<'_> {
    /// A frequent type, unless a typed pointer's `*` or `addrspace` may follow it.
    #[inline(always)]
    pub fn spaced_ty(&mut self) -> Option<Ty> {
        let window = self.text.window()?;
        let (ty, length) = frequent_ty(window)?;
        let length = length + gap(after(window, length))?;
        if let [b'*' | b'a'] = after(window, length) {
            return None;
        }
        self.text.skip(length);
        Some(Ty::Single(ty))
    }

    /// A frequent type and a short value of it, as the next operand.
    #[inline(never)]
    pub fn spaced_operand(&mut self) -> Option<()> {
        let window = self.text.window()?;
        let (ty, length) = frequent_ty(window).filter(|&(_, length)| after(window, length) == b" ")?;
        self.short_value(window, length + 1, Ty::Single(ty))
    }

    /// A short value of a known type, as the next operand.
    #[inline(never)]
    pub fn spaced_value(&mut self, ty: Ty) -> Option<()> {
        self.short_value(self.text.window()?, 0, ty)
    }

    /// `%12`, `12` or `-12`, with up to four digits.
    #[inline(always)]
    fn short_value(&mut self, window: &Window, offset: usize, ty: Ty) -> Option<()> {
        let (&[first], position) = (after(window, offset), self.text.ahead(offset));
        let start = offset + usize::from(first < b'0');
        let (number, length) = scan::digits(after::<4>(window, start))?;
        let end = start + length + gap(after(window, start + length))?;
        let operands = &mut self.out.operands;
        if operands.len() == operands.capacity() {
            return None;
        }
        let value = match (first, ty) {
            (b'%', _) if self.depth == 0 => Source::Local(self.tables.locals.use_number(number, position)?),
            (b'0'.., Ty::Single(Type { scalar: Scalar::Int(_), lanes: 1 })) => Source::Bits(number.into()),
            (b'-', Ty::Single(Type { scalar: Scalar::Int(_), lanes: 1 })) => {
                Source::Bits(u64::from(number).wrapping_neg())
            }
            _ => return None,
        };
        operands.push(Use { value, ty, position });
        self.text.skip(end);
        Some(())
    }

    /// `%12 = `
    #[inline(always)]
    pub fn spaced_result(&mut self) -> Option<u32> {
        let window: &Window = self.text.window()?;
        let (number, length) = scan::digits(window.strip_prefix(b"%")?)?;
        let [b' ', b'=', b' ', b'a'..=b'z'] = after(window, 1 + length) else { return None };
        self.text.skip(length + 4);
        Some(number)
    }
}
