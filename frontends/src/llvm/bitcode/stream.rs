//! LLVM's bitstream container: nested blocks of records, each of which is a code and a list of numbers, its fields.
//!
//! A block can be stepped over, and a record can be stepped over and decoded later. The crates for this format can
//! only go through a file once, from its start.

use smallvec::SmallVec;
use wavelift_ir::Position;

use super::bits::{Bits, Encoding, Text};
use crate::llvm::records::Run;
use crate::llvm::{Result, fail, over_limit};

/// The block that defines abbreviations for other blocks.
const BLOCK_INFO: u32 = 0;
/// LLVM's blocks have smaller ids than this.
const BLOCK_IDS: usize = 32;
/// A literal takes no bits, so long abbreviations could make a vast amount of work of a small file.
const MAX_ENCODINGS: u64 = 64;
/// The most fields of one record.
const MAX_FIELDS: u64 = 1 << 25;

/// The layout of a record.
#[derive(Clone, Copy)]
struct Abbreviation {
    code: Encoding,
    /// In `Stream::encodings`.
    fields: Run,
    tail: Tail,
}

/// What follows the fields that a record always has.
#[derive(Clone, Copy)]
enum Tail {
    None,
    /// Any number of fields.
    Array(Encoding),
    /// Bytes. They are given as two fields: their offset in the file, and their number.
    Blob,
    /// An array or a blob that is not last. Zig defines such an abbreviation, and LLVM refuses only a use of it.
    Misplaced,
}

/// The decoded fields of a record.
#[derive(Default)]
pub struct Decoded {
    /// It never shrinks, so that decoding need only store.
    slots: Vec<u64>,
    count: usize,
}

impl Decoded {
    pub fn fields(&self) -> &[u64] {
        &self.slots[..self.count]
    }

    /// The first fields, with zeros for any that the record lacks.
    #[inline(always)]
    pub fn head<const N: usize>(&self) -> [u64; N] {
        let fields = self.fields();
        std::array::from_fn(|index| fields.get(index).copied().unwrap_or(0))
    }

    /// Room for more fields.
    #[inline(always)]
    fn add(&mut self, more: usize) -> &mut [u64] {
        let first = self.count;
        self.count += more;
        if self.slots.len() < self.count {
            self.grow();
        }
        &mut self.slots[first..self.count]
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.resize(self.count, 0);
    }
}

/// The length of a list, whose items take at least a bit each.
#[inline(always)]
fn length(bits: &mut Bits, limit: u64) -> Result<usize> {
    let length = bits.variable(6);
    // A short list is safe to read before the caller checks where it ends.
    if length >= 32 {
        check_length(bits.bytes, bits.at, length, limit)?;
    }
    Ok(length as usize)
}

#[inline(never)]
fn check_length(bytes: &[u8], at: usize, length: u64, limit: u64) -> Result<()> {
    let position = Bits { bytes, at }.position();
    if length > (bytes.len() * 8).saturating_sub(at) as u64 {
        return damaged(position, "a record is longer than the file");
    } else if length > limit {
        over_limit!(position, "a record of bitcode may have at most {limit} fields");
    }
    Ok(())
}

#[cold]
pub fn damaged<T>(position: Position, why: &str) -> Result<T> {
    fail!(position, "the bitcode is damaged: {why}")
}

/// Where the contents of a block are.
#[derive(Clone, Copy)]
pub struct Extent {
    pub id: u32,
    at: u32,
    end: u32,
    /// The bits that start each entry.
    width: u32,
}

impl Extent {
    /// The top level of a file of this many bytes, after its magic number.
    pub fn file(length: usize) -> Extent {
        Extent { id: u32::MAX, at: 32, end: 8 * length as u32, width: 2 }
    }

    pub fn open(self) -> Block {
        Block { rest: self, abbreviations: SmallVec::new() }
    }
}

/// A block that is being read.
pub struct Block {
    rest: Extent,
    abbreviations: SmallVec<[u32; 8]>,
}

/// A record whose fields have not been decoded.
#[derive(Clone, Copy)]
pub struct Record {
    pub code: u32,
    at: u32,
    /// An index in `Stream::abbreviations`, or else past their end.
    abbreviation: u32,
}

impl Record {
    pub fn position(self) -> Position {
        Position(self.at / 8)
    }
}

pub enum Entry {
    Block(Extent),
    Record(Record),
}

/// The abbreviations of a file.
#[derive(Default)]
pub struct Stream {
    encodings: Vec<Encoding>,
    abbreviations: Vec<Abbreviation>,
    /// Those that all blocks with one id start with.
    shared: [Vec<u32>; BLOCK_IDS],
}

impl Stream {
    pub fn clear(&mut self) {
        self.encodings.clear();
        self.abbreviations.clear();
        self.shared.iter_mut().for_each(Vec::clear);
    }

    /// Steps over the next entry of a block. At least the `wanted` first fields of a record are decoded.
    #[inline(always)]
    pub fn next(&mut self, bytes: &[u8], block: &mut Block, wanted: usize, out: &mut Decoded) -> Result<Option<Entry>> {
        self.step(
            bytes,
            block,
            #[inline(always)]
            |stream, bits, record| stream.decode(bits, record, wanted, out),
        )
    }

    /// Steps over the next record of a block, and any blocks before it.
    #[inline(always)]
    pub fn next_record(
        &mut self,
        bytes: &[u8],
        block: &mut Block,
        wanted: usize,
        out: &mut Decoded,
    ) -> Result<Option<Record>> {
        loop {
            match self.next(bytes, block, wanted, out)? {
                Some(Entry::Record(record)) => return Ok(Some(record)),
                Some(Entry::Block(_)) => {}
                None => return Ok(None),
            }
        }
    }

    /// Steps over the next entry of a block, and appends the fields of a record to a text.
    pub fn next_text(&mut self, bytes: &[u8], block: &mut Block, out: &mut Text) -> Result<Option<Entry>> {
        self.step(bytes, block, |stream, bits, record| stream.text(bytes, record, out).map(|end| bits.at = end))
    }

    /// Decodes a record that has been stepped over, and returns where it ends.
    #[inline(never)]
    pub fn fields(&self, bytes: &[u8], record: Record, wanted: usize, out: &mut Decoded) -> Result<usize> {
        let mut bits = Bits { bytes, at: record.at as usize };
        self.decode(&mut bits, record, wanted, out).map(|()| bits.at)
    }

    /// The same, at the end of a text.
    pub fn text(&self, bytes: &[u8], record: Record, out: &mut Text) -> Result<usize> {
        let mut bits = Bits { bytes, at: record.at as usize };
        let Some(abbreviation) = self.abbreviations.get(record.abbreviation as usize) else {
            return length(&mut bits, MAX_FIELDS).map(|count| bits.characters(count, out));
        };
        abbreviation.fields.of(&self.encodings).iter().for_each(|encoding| out.push(bits.number(encoding)));
        match abbreviation.tail {
            Tail::None => {}
            Tail::Array(item) => out.extend(length(&mut bits, MAX_FIELDS)?, || bits.number(&item)),
            Tail::Blob | Tail::Misplaced => return damaged(record.position(), "expected characters"),
        }
        Ok(bits.at)
    }

    /// Steps over the next entry of a block, and leaves it to `fields` to step over those of a record.
    #[inline(always)]
    fn step(
        &mut self,
        bytes: &[u8],
        block: &mut Block,
        fields: impl FnOnce(&Self, &mut Bits, Record) -> Result<()>,
    ) -> Result<Option<Entry>> {
        let bits = &mut Bits { bytes, at: block.rest.at as usize };
        loop {
            let (code, abbreviation) = match bits.fixed(block.rest.width) {
                0 => return block.step_to(bits.at).map(|()| None),
                1 => {
                    let inner = enter(bits.bytes, bits.at, block.rest)?;
                    bits.at = inner.end as usize;
                    if inner.id != BLOCK_INFO {
                        block.rest.at = inner.end;
                        return Ok(Some(Entry::Block(inner)));
                    }
                    self.block_info(bits.bytes, inner)?;
                    continue;
                }
                2 => {
                    block.abbreviations.push(self.abbreviations.len() as u32);
                    bits.at = self.define(bits.bytes, bits.at)?;
                    continue;
                }
                3 => (bits.variable(6), u32::MAX),
                id => {
                    let shared = self.shared.get(block.rest.id as usize).map_or(&[][..], Vec::as_slice);
                    let index = id as usize - 4;
                    let Some(&index) = shared.get(index).or_else(|| block.abbreviations.get(index - shared.len()))
                    else {
                        return damaged(bits.position(), "a record has an abbreviation that is never defined");
                    };
                    (bits.number(&self.abbreviations[index as usize].code), index)
                }
            };
            let code = code.try_into().unwrap_or(u32::MAX);
            let record = Record { code, at: bits.at as u32, abbreviation };
            fields(self, bits, record)?;
            block.step_to(bits.at)?;
            return Ok(Some(Entry::Record(record)));
        }
    }

    #[inline(always)]
    fn decode(&self, bits: &mut Bits, record: Record, wanted: usize, out: &mut Decoded) -> Result<()> {
        out.count = 0;
        if let Some(abbreviation) = self.abbreviations.get(record.abbreviation as usize) {
            let encodings = abbreviation.fields.of(&self.encodings);
            for (slot, encoding) in out.add(encodings.len()).iter_mut().zip(encodings) {
                *slot = bits.number(encoding);
            }
            match &abbreviation.tail {
                Tail::None => return Ok(()),
                Tail::Array(item) if *item == Encoding::VARIABLE6 => {}
                tail => return decode_tail(bits.bytes, bits.at, tail, wanted, out).map(|end| bits.at = end),
            }
        }
        let count = length(bits, MAX_FIELDS)?;
        for slot in out.add(count.min(wanted)) {
            *slot = bits.variable(6);
        }
        bits.skip_variables(count.saturating_sub(wanted));
        Ok(())
    }

    /// Adds the abbreviation that starts `at` a bit, and returns where it ends.
    fn define(&mut self, bytes: &[u8], at: usize) -> Result<usize> {
        const ARRAY: u64 = 3 << 1;
        const BLOB: u64 = 5 << 1;
        let (mut bits, first) = (Bits { bytes, at }, self.encodings.len());
        let count = bits.variable(5);
        let abbreviation = (1..=MAX_ENCODINGS).contains(&count).then_some(()).and_then(|()| {
            let word = bits.peek();
            let (code, mut tail) = (encoding(&mut bits, word)?, Tail::None);
            for left in (1..count).rev() {
                let word = bits.peek();
                let kind = word & 15;
                if kind != ARRAY && kind != BLOB {
                    self.encodings.push(encoding(&mut bits, word)?);
                    continue;
                }
                bits.at += 4;
                match (kind, left, tail) {
                    (BLOB, 1, Tail::None) => tail = Tail::Blob,
                    (ARRAY, 2, Tail::None) => {
                        tail = Tail::Array(encoding(&mut bits, word >> 4).filter(|item| item.width > 0)?);
                        break;
                    }
                    _ => tail = Tail::Misplaced,
                }
            }
            Some(Abbreviation { code, fields: Run::new(first, self.encodings.len()), tail })
        });
        let Some(abbreviation) = abbreviation else { return damaged(bits.position(), "an abbreviation is malformed") };
        self.abbreviations.push(abbreviation);
        Ok(bits.at)
    }

    fn block_info(&mut self, bytes: &[u8], block: Extent) -> Result<()> {
        const SET_BLOCK_ID: u64 = 1;
        let (mut bits, mut id) = (Bits { bytes, at: block.at as usize }, None);
        loop {
            match bits.fixed(block.width) {
                0 => return Ok(()),
                2 => {
                    if let Some(shared) = id.and_then(|id| self.shared.get_mut(id as usize)) {
                        shared.push(self.abbreviations.len() as u32);
                    }
                    bits.at = self.define(bytes, bits.at)?;
                }
                3 => {
                    let code = bits.variable(6);
                    for _ in 0..length(&mut bits, MAX_FIELDS)? {
                        id = Some(bits.variable(6)).filter(|_| code == SET_BLOCK_ID).or(id);
                    }
                }
                _ => return damaged(bits.position(), "the block of abbreviations holds something else"),
            }
        }
    }
}

impl Block {
    #[inline(always)]
    fn step_to(&mut self, at: usize) -> Result<()> {
        if at > self.rest.end as usize {
            return damaged(Position(self.rest.at / 8), "a record runs past the end of its block");
        }
        self.rest.at = at as u32;
        Ok(())
    }
}

/// One number of an abbreviation. The `word` has the next bits.
#[inline(always)]
fn encoding(bits: &mut Bits, word: u64) -> Option<Encoding> {
    if word & 1 == 1 {
        bits.at += 1;
        return Some(Encoding::literal(bits.variable_in(word >> 1, 8)));
    }
    bits.at += 4;
    Some(match word >> 1 & 7 {
        4 => Encoding::CHAR6,
        kind => match (kind, bits.variable_in(word >> 4, 5)) {
            (1, width @ ..=32) | (2, width @ 0) => Encoding::fixed(width as u32),
            (2, width @ 2..=32) => Encoding::variable(width as u32),
            _ => return None,
        },
    })
}

/// Decodes the array or the blob that starts `at` a bit, and returns where it ends.
#[inline(never)]
fn decode_tail(bytes: &[u8], at: usize, tail: &Tail, wanted: usize, out: &mut Decoded) -> Result<usize> {
    let mut bits = Bits { bytes, at };
    if let Tail::Array(item) = tail {
        let count = length(&mut bits, MAX_FIELDS)?;
        let decoded = if item.has_one_width() { count.min(wanted) } else { count };
        out.add(decoded).iter_mut().for_each(|slot| *slot = bits.number(item));
        return Ok(bits.at + (count - decoded) * item.width as usize);
    } else if let Tail::Misplaced = tail {
        return damaged(bits.position(), "a record has an array or a blob before its last field");
    }
    let length = length(&mut bits, u64::MAX)?;
    bits.align();
    out.add(2).copy_from_slice(&[bits.at as u64 / 8, length as u64]);
    bits.at = bits.at.saturating_add(length.saturating_mul(8));
    bits.align();
    Ok(bits.at)
}

/// Reads the header of a block, which starts `at` a bit.
fn enter(bytes: &[u8], at: usize, outer: Extent) -> Result<Extent> {
    let mut bits = Bits { bytes, at };
    let (position, id, width) = (bits.position(), bits.variable(8), bits.variable(4));
    bits.align();
    let end = 32 * bits.fixed(32) + bits.at as u64;
    if end > outer.end.into() {
        return damaged(position, "a block is cut short");
    } else if !(2..=32).contains(&width) {
        return damaged(position, "the header of a block is malformed");
    }
    Ok(Extent { id: id.try_into().unwrap_or(u32::MAX), at: bits.at as u32, end: end as u32, width: width as u32 })
}
