//! The syntax of LLVM's bitcode: like `text`, it makes [`Records`], and gives no instruction a meaning.
//!
//! A first walk only locates records and the bodies of functions. Each is decoded when something refers to it, starting
//! from the roots. The numbers of blocks, records and fields are those of LLVM's `LLVMBitCodes.h`.

mod attributes;
mod bits;
mod constant;
mod function;
mod instruction;
mod lines;
mod metadata;
mod module;
mod operators;
mod stream;
mod types;

use smallvec::SmallVec;
use wavelift_ir::Position;

use self::bits::Text;
pub use self::lines::map_lines;
use self::stream::{Block, Decoded, Entry, Extent, Record, Stream, damaged};
use super::failures::Failures;
use super::records::{Records, Run};
use super::{MAX_INPUT, MAX_VALUES, Result, Roots, check_depth, error, fail, over_limit};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// The start of a header that says where in the file the bitcode is.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// Whether some bytes start as LLVM's bitcode does.
pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(MAGIC) || source.starts_with(WRAPPER_MAGIC)
}

/// Where things are in the file, and what has been decoded of them.
#[derive(Default)]
pub struct Tables {
    stream: Stream,
    types: Vec<types::Entry>,
    /// The parameters of the types of functions.
    parameter_types: Vec<u64>,
    globals: Vec<module::Global>,
    /// The globals that have been reached.
    worklist: Vec<u32>,
    /// The module's values, and then those of the current function. So too with `nodes`.
    values: Vec<constant::Value>,
    nodes: Vec<metadata::Node>,
    /// The name of each list of metadata, and its nodes.
    named_metadata: Vec<[Record; 2]>,
    kinds: Vec<metadata::KindName>,
    /// The rest of their block.
    unread_kinds: Option<Block>,
    attribute_lists: Vec<attributes::List>,
    attribute_groups: Vec<attributes::Group>,
    /// The fields of all those groups.
    attribute_fields: Text,
    scopes: Vec<Record>,
    /// For each instruction of the current function, its index among the records.
    instructions: Vec<u32>,
    /// The fields of the current instruction.
    fields: Decoded,
    /// Those of the last other record, as numbers or as text.
    decoded: Decoded,
    text: Text,
}

/// Replaces the contents of `out` with what the roots of a file can reach.
pub fn parse(
    bytes: &[u8],
    roots: Roots,
    tables: &mut Tables,
    out: &mut Records,
    failures: &mut Failures,
) -> Result<()> {
    let mut parser = Parser::new(bytes, tables, out, failures)?;
    parser.file(Extent::file(parser.bytes.len()), roots)
}

/// The bitcode of a file, without any wrapper.
fn unwrapped(mut bytes: &[u8]) -> Result<&[u8]> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let word = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
        let inside = word(2).zip(word(3)).and_then(|(offset, size)| bytes.get(offset..)?.get(..size));
        bytes = inside.map_or_else(|| damaged(Position(0), "its wrapper points past the end of the file"), Ok)?;
    }
    if !bytes.starts_with(MAGIC) {
        fail!(Position(0), "this is not LLVM bitcode, which starts with the bytes 42 43 C0 DE");
    }
    Ok(bytes)
}

/// Each file of this module adds the methods for its part of the format.
struct Parser<'a> {
    bytes: &'a [u8],
    /// The string table, which has the names of globals.
    names: &'a [u8],
    tables: &'a mut Tables,
    out: &'a mut Records,
    failures: &'a mut Failures,
    /// Of the instruction or the global that is being read.
    position: Position,
    /// How many types or constants enclose the current one.
    depth: u32,
    /// How many more fields may be decoded. Records refer to each other, so a small file could take a vast number.
    work_left: usize,
    /// The address space of an `alloca` that names none.
    alloca_space: u64,
    /// How many nodes of metadata have been given a number.
    numbered_nodes: u32,
    body: function::Body,
}

type FieldList = SmallVec<[u64; 12]>;

/// The fields of a record that have yet to be taken.
struct Fields<'a> {
    rest: &'a [u64],
    position: Position,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn take(&mut self) -> Result<u64> {
        self.optional().map_or_else(|| self.too_short(), Ok)
    }

    #[inline(always)]
    fn optional(&mut self) -> Option<u64> {
        self.rest.split_off_first().copied()
    }

    fn take_many(&mut self, count: u64) -> Result<&'a [u64]> {
        let taken = usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count));
        taken.map_or_else(|| self.too_short(), Ok)
    }

    fn too_short<T>(&self) -> Result<T> {
        damaged(self.position, "a record has too few fields")
    }
}

impl<'a> Parser<'a> {
    /// Empties the tables and the records.
    fn new(bytes: &'a [u8], tables: &'a mut Tables, out: &'a mut Records, failures: &'a mut Failures) -> Result<Self> {
        out.clear();
        if bytes.len() > MAX_INPUT {
            over_limit!(Position(0), "the bitcode is longer than the limit of {MAX_INPUT} bytes");
        }
        tables.stream.clear();
        tables.types.clear();
        tables.parameter_types.clear();
        tables.globals.clear();
        tables.worklist.clear();
        tables.values.clear();
        tables.nodes.clear();
        tables.named_metadata.clear();
        tables.kinds.clear();
        tables.unread_kinds = None;
        tables.attribute_lists.clear();
        tables.attribute_groups.clear();
        tables.attribute_fields.clear();
        tables.scopes.clear();
        let bytes = unwrapped(bytes)?;
        Ok(Parser {
            bytes,
            names: &[],
            tables,
            out,
            failures,
            position: Position(0),
            depth: 0,
            work_left: MAX_VALUES + 8 * bytes.len(),
            alloca_space: 0,
            numbered_nodes: 0,
            body: function::Body::default(),
        })
    }

    /// Steps over the next entry of a block, and decodes the `wanted` first fields of a record into `Tables::decoded`.
    #[inline(never)]
    fn next_entry(&mut self, block: &mut Block, wanted: usize) -> Result<Option<Entry>> {
        self.tables.stream.next(self.bytes, block, wanted, &mut self.tables.decoded)
    }

    /// The same, stepping over blocks.
    #[inline(never)]
    fn next_record(&mut self, block: &mut Block, wanted: usize) -> Result<Option<Record>> {
        self.next_record_inline(block, wanted)
    }

    /// For the loops over blocks of many short records, where a call costs as much as a record.
    #[inline(always)]
    fn next_record_inline(&mut self, block: &mut Block, wanted: usize) -> Result<Option<Record>> {
        self.tables.stream.next_record(self.bytes, block, wanted, &mut self.tables.decoded)
    }

    #[inline(always)]
    fn fields(&mut self, record: Record) -> Result<FieldList> {
        self.tables.stream.fields(self.bytes, record, usize::MAX, &mut self.tables.decoded)?;
        self.spend(self.tables.decoded.fields().len() + 1)?;
        Ok(FieldList::from_slice(self.tables.decoded.fields()))
    }

    /// The first fields of a record, with zeros for any that it lacks.
    fn head<const N: usize>(&mut self, record: Record) -> Result<[u64; N]> {
        self.tables.stream.fields(self.bytes, record, N, &mut self.tables.decoded)?;
        Ok(self.tables.decoded.head())
    }

    fn cursor<'f>(&self, fields: &'f [u64]) -> Fields<'f> {
        Fields { rest: fields, position: self.position }
    }

    /// The text of a record whose fields are its bytes, after the first `skipped`. It comes with the records, to add it to.
    fn text(&mut self, record: Record, skipped: usize) -> Result<(&str, &mut Records)> {
        self.tables.text.clear();
        self.tables.stream.text(self.bytes, record, &mut self.tables.text)?;
        self.spend(self.tables.text.bytes.len())?;
        Ok((utf8(self.tables.text.bytes.get(skipped..).unwrap_or_default(), self.position)?, self.out))
    }

    fn add_string(&mut self, string: &str) -> Result<Run> {
        self.spend(string.len()).map(|()| self.out.add_string(string))
    }

    /// The part of `bytes` that an offset and a length name.
    fn slice(&self, bytes: &'a [u8], offset: u64, length: u64) -> Result<&'a [u8]> {
        let part = || bytes.get(offset.try_into().ok()?..)?.get(..length.try_into().ok()?);
        part().map_or_else(|| self.damaged("a string lies outside its table"), Ok)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work_left = self.work_left.saturating_sub(work);
        if self.work_left == 0 {
            over_limit!(self.position, "what this bitcode shares is too large when written out at each use");
        }
        Ok(())
    }

    /// Parses something that may hold more of its kind.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1, self.position)?;
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn damaged<T>(&self, why: &str) -> Result<T> {
        damaged(self.position, why)
    }
}

fn utf8(bytes: &[u8], position: Position) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| error(position, "this text is not UTF-8"))
}

/// A number whose sign is its lowest bit.
fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 1 => (field >> 1).wrapping_neg(),
        _ => field >> 1,
    }
}
