//! The types that the fast path knows, in a table, so that one fits a register and is compared in one step.

use wavelift_ir::{AddressSpace, Type};

pub type Usual = &'static Entry;

#[derive(Clone, Copy)]
pub struct Entry {
    pub ty: Type,
    /// Its `Type::code`.
    pub code: u32,
    /// The distance between the elements of an array.
    pub size: u16,
    row: u8,
}

const SCALARS: [Type; 14] = [
    Type::VOID,
    Type::I1,
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::F16,
    Type::F32,
    Type::F64,
    Type::ptr(AddressSpace::Flat),
    Type::ptr(AddressSpace::Global),
    Type::ptr(AddressSpace::Local),
    Type::ptr(AddressSpace::Constant),
    Type::ptr(AddressSpace::Private),
];

/// By the lanes less one, then by the scalar.
static TABLE: [[Entry; 14]; 16] = {
    let (mut table, mut index) = ([[Entry { ty: Type::VOID, code: 0, size: 0, row: 0 }; 14]; 16], 0);
    while index < 14 * 16 {
        let ty = SCALARS[index % 14].by(1 + (index / 14) as u8);
        let size = ty.bytes().next_power_of_two() as u16;
        table[index / 14][index % 14] = Entry { ty, code: ty.code(), size, row: (index % 14) as u8 };
        index += 1;
    }
    table
};

pub static VOID: Usual = &TABLE[0][0];
pub static I1: Usual = &TABLE[0][1];
pub static I32: Usual = &TABLE[0][4];
pub static I64: Usual = &TABLE[0][5];
pub static F32: Usual = &TABLE[0][7];

impl Entry {
    #[inline(always)]
    pub fn by(&self, lanes: u8) -> Usual {
        &TABLE[usize::from(lanes - 1)][usize::from(self.row)]
    }
}

/// The type that some bytes start with, and its length. What follows may yet make it another type.
#[inline(never)]
pub fn at(bytes: &[u8; 16]) -> (Option<Usual>, usize) {
    let (lanes, start) = match bytes {
        [b'p', ..] => return pointer_at(bytes),
        [b'<', digit @ b'2'..=b'9', b' ', b'x', b' ', ..] => (digit - b'0', 5),
        [b'<', b'1', b'6', b' ', b'x', b' ', ..] => (16, 6),
        _ => return number_at(bytes),
    };
    let (lane, length) = number_at(&bytes[start..]);
    (lane.filter(|_| bytes[start + length] == b'>').map(|lane| lane.by(lanes)), start + length + 1)
}

#[inline(always)]
fn number_at(bytes: &[u8]) -> (Option<Usual>, usize) {
    let (row, length) = match bytes {
        [b'i', b'6', b'4', ..] => (5, 3),
        [b'i', b'3', b'2', ..] => (4, 3),
        [b'i', b'1', b'6', ..] => (3, 3),
        [b'i', b'1', ..] => (1, 2),
        [b'i', b'8', ..] => (2, 2),
        _ if bytes.starts_with(b"float") => (7, 5),
        _ if bytes.starts_with(b"half") => (6, 4),
        _ if bytes.starts_with(b"double") => (8, 6),
        _ => return (None, 0),
    };
    (Some(&TABLE[0][row]), length)
}

#[inline(always)]
pub fn pointer_at(bytes: &[u8; 16]) -> (Option<Usual>, usize) {
    if !(bytes.starts_with(b"ptr addrspace(") && bytes[15] == b')') {
        return (bytes.starts_with(b"ptr").then_some(&TABLE[0][9]), 3);
    }
    let row = [9, 10, usize::MAX, 11, 12, 13].get(usize::from(bytes[14].wrapping_sub(b'0')));
    (row.and_then(|&row| TABLE[0].get(row)), 16)
}
