//! Metadata. The walk only locates nodes; those that an attachment of a known kind names are decoded on first use.

use wavelift_ir::Type;

use super::Parser;
use super::bits::Bits;
use super::constant::{self, Value};
use super::stream::{Decoded, Extent, Record};
use crate::llvm::records::{Attachment, Item, Kind, Metadata, Run, Source, Use};
use crate::llvm::types::Ty;
use crate::llvm::{MAX_VALUES, Result, fail, too_large};

const VALUE: u32 = 2;
const TUPLE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_TUPLE: u32 = 5;
const KIND: u32 = 6;
const NAMED_LIST: u32 = 10;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENTS: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

#[derive(Clone, Copy)]
pub enum Node {
    /// Bytes of the file.
    String(Run),
    /// The number of a value.
    Value(u64),
    Tuple {
        record: Record,
        /// Unlike its index, which the nodes of each function use anew, this is the same for no other node.
        number: Option<u32>,
        /// Its items, and whether those of its children are there too.
        parsed: Option<(Run, bool)>,
    },
    /// Debug information.
    Other(Record),
}

/// The name of a kind of attachment.
#[derive(Clone, Copy)]
pub struct KindName {
    id: u64,
    record: Record,
    /// What it means on an instruction, once one has had it.
    meaning: Option<Option<Kind>>,
}

impl Parser<'_> {
    pub fn locate_kinds(&mut self, block: Extent) -> Result<()> {
        match self.tables.unread_kinds.replace(block.open()) {
            Some(_) => self.damaged("there are two blocks of metadata kinds"),
            None => Ok(()),
        }
    }

    /// The index of a kind in `Tables::kinds`. LLVM leaves no gaps between the ids, so it is mostly the id itself.
    #[inline(always)]
    fn kind_index(&mut self, id: u64) -> Result<usize> {
        match self.tables.kinds.get(id as usize) {
            Some(kind) if kind.id == id => Ok(id as usize),
            _ => self.find_kind(id),
        }
    }

    /// Goes through the block of kinds up to one that is in its place, or else to the end.
    #[inline(never)]
    fn find_kind(&mut self, wanted: u64) -> Result<usize> {
        if let Some(mut block) = self.tables.unread_kinds.take() {
            while let Some(record) = self.next_record_inline(&mut block, 1)? {
                let ([id], index) = (self.tables.decoded.head(), self.tables.kinds.len());
                self.tables.kinds.push(KindName { id, record, meaning: None });
                if id == wanted && id == index as u64 {
                    self.tables.unread_kinds = Some(block);
                    return Ok(index);
                }
            }
            tiny_sort::stable::sort_by_key(&mut self.tables.kinds, |kind| kind.id);
        }
        let index = self.tables.kinds.binary_search_by_key(&wanted, |kind| kind.id);
        index.or_else(|_| self.damaged("a kind of metadata is never defined"))
    }

    #[inline(never)]
    pub fn locate_metadata(&mut self, block: Extent) -> Result<()> {
        let (mut block, mut name) = (block.open(), None);
        while let Some(record) = self.next_record_inline(&mut block, 2)? {
            match record.code {
                STRINGS => self.locate_strings(record)?,
                VALUE => self.tables.nodes.push(Node::Value(self.tables.decoded.head::<2>()[1])),
                TUPLE | DISTINCT_TUPLE => self.tables.nodes.push(Node::Tuple { record, number: None, parsed: None }),
                NAME => name = Some(record),
                NAMED_LIST => self.tables.named_metadata.extend(name.take().map(|name| [name, record])),
                GLOBAL_ATTACHMENTS => {
                    let [id] = self.tables.decoded.head();
                    if let Some(global) = self.tables.globals.get_mut(id as usize) {
                        global.attachments = Some(record);
                    }
                }
                KIND | INDEX_OFFSET | INDEX => {}
                _ => self.tables.nodes.push(Node::Other(record)),
            }
            if self.tables.nodes.len() > MAX_VALUES {
                return Err(too_large(record.position()));
            }
        }
        Ok(())
    }

    /// One blob has the lengths of all strings, and then their bytes.
    fn locate_strings(&mut self, record: Record) -> Result<()> {
        let [count, lengths_size, offset, size] = self.head(record)?;
        let blob = self.slice(self.bytes, offset, size)?;
        let mut lengths = Bits { bytes: self.slice(blob, 0, lengths_size)?, at: 0 };
        let mut start = offset + lengths_size;
        for _ in 0..count.min(2 * lengths_size).min(MAX_VALUES as u64) {
            let end = start.saturating_add(lengths.variable(6));
            if end > offset + size {
                return self.damaged("a string lies outside its table");
            }
            self.tables.nodes.push(Node::String(Run::new(start as usize, end as usize)));
            start = end;
        }
        Ok(())
    }

    pub fn named_metadata(&mut self) -> Result<()> {
        let first = self.out.attachments.len();
        for index in 0..self.tables.named_metadata.len() {
            let [name, list] = self.tables.named_metadata[index];
            self.position = name.position();
            if let Some(kind) = Kind::of_module(self.text(name, 0)?.0, name.position())? {
                let ids = self.fields(list)?;
                let items = self.tuple(ids.iter().copied(), kind.is_list())?;
                self.out.attachments.push(Attachment { kind, items, position: self.position });
            }
        }
        self.out.named_metadata = Run::new(first, self.out.attachments.len());
        Ok(())
    }

    /// Gives the instructions of the current function their attachments, and returns those of the function itself.
    #[inline(never)]
    pub fn attachments(&mut self, block: Extent, decoded: &mut Decoded) -> Result<Run> {
        let (mut block, mut own) = (block.open(), Run::default());
        while let Some(record) = self.tables.stream.next_record(self.bytes, &mut block, usize::MAX, decoded)? {
            self.position = record.position();
            match decoded.fields() {
                [number, pairs @ ..] if pairs.len().is_multiple_of(2) => {
                    let Some(&index) = self.tables.instructions.get(*number as usize) else {
                        return self.damaged("metadata is attached to no instruction");
                    };
                    self.out.instructions[index as usize].attachments = self.attach(pairs, Self::instruction_kind)?;
                }
                pairs => own = self.symbol_attachments(pairs)?,
            }
        }
        Ok(own)
    }

    pub fn symbol_attachments(&mut self, pairs: &[u64]) -> Result<Run> {
        let position = self.position;
        self.attach(pairs, |parser, index| {
            Kind::of_symbol(parser.text(parser.tables.kinds[index].record, 1)?.0, position)
        })
    }

    fn instruction_kind(&mut self, index: usize) -> Result<Option<Kind>> {
        let KindName { record, meaning, .. } = self.tables.kinds[index];
        let kind = meaning.map_or_else(|| self.text(record, 1).map(|(name, _)| Kind::of_instruction(name)), Ok)?;
        self.tables.kinds[index].meaning = Some(kind);
        Ok(kind)
    }

    /// Records those pairs of a kind and a node whose kind matters.
    fn attach(&mut self, pairs: &[u64], meaning: impl Fn(&mut Self, usize) -> Result<Option<Kind>>) -> Result<Run> {
        let first = self.out.attachments.len();
        for &[id, node] in pairs.as_chunks().0 {
            let index = self.kind_index(id)?;
            let Some(kind) = meaning(self, index)? else { continue };
            let items = if let Kind::Hint(_) = kind { Run::default() } else { self.items(node, kind.is_list())? };
            self.out.attachments.push(Attachment { kind, items, position: self.position });
        }
        Ok(Run::new(first, self.out.attachments.len()))
    }

    /// An argument of an intrinsic that is metadata.
    pub fn metadata_argument(&mut self, id: u64, names_register: bool) -> Result<Source> {
        if names_register {
            return match self.items(id, false)?.of(&self.out.items) {
                &[Item { value: Metadata::String(name), .. }] => Ok(Source::Register(name)),
                _ => fail!(self.position, "this metadata must hold the name of a register"),
            };
        }
        match self.tables.nodes.get(id as usize).copied() {
            Some(Node::String(_)) if let Metadata::String(text) = self.item(id)? => Ok(Source::Text(text)),
            _ => Ok(Source::Opaque),
        }
    }

    fn items(&mut self, id: u64, is_list: bool) -> Result<Run> {
        let record = match self.tables.nodes.get(id as usize) {
            Some(&Node::Tuple { parsed: Some((items, has_children)), .. }) if has_children || !is_list => {
                return Ok(items);
            }
            Some(&Node::Tuple { record, .. }) => record,
            _ => return self.damaged("expected a tuple of metadata"),
        };
        // A tuple keeps zero for `null`.
        let ids = self.fields(record)?;
        let items = self.tuple(ids.iter().map(|id| id.wrapping_sub(1)), is_list)?;
        if let Node::Tuple { parsed, .. } = &mut self.tables.nodes[id as usize] {
            *parsed = Some((items, is_list));
        }
        Ok(items)
    }

    fn tuple(&mut self, ids: impl Iterator<Item = u64> + Clone, is_list: bool) -> Result<Run> {
        let first = self.out.items.len();
        for id in ids.clone() {
            let value = self.item(id)?;
            self.out.items.push(Item { value, position: self.position });
        }
        let run = Run::new(first, self.out.items.len());
        for (index, id) in run.indices().zip(ids).filter(|_| is_list) {
            if let Metadata::Node { number, .. } = self.out.items[index].value {
                self.out.items[index].value = Metadata::Node { number, items: self.items(id, false)? };
            }
        }
        Ok(run)
    }

    fn item(&mut self, id: u64) -> Result<Metadata> {
        Ok(match self.tables.nodes.get_mut(id as usize) {
            Some(Node::String(bytes)) => match str::from_utf8(bytes.of(self.bytes)) {
                Ok(text) => Metadata::String(self.add_string(text)?),
                Err(error) => self.spend(error.valid_up_to()).map(|()| Metadata::Other)?,
            },
            Some(Node::Tuple { number, .. }) => {
                self.numbered_nodes += u32::from(number.is_none());
                Metadata::Node { number: Some(*number.get_or_insert(self.numbered_nodes)), items: Run::default() }
            }
            Some(&mut Node::Value(value)) => self.value_item(value),
            Some(Node::Other(_)) | None => Metadata::Other,
        })
    }

    /// Only simple constants are decoded, since others may reach symbols.
    fn value_item(&mut self, id: u64) -> Metadata {
        use constant::{FLOAT, INTEGER, NULL, POISON, UNDEF};
        match self.tables.values.get(id as usize) {
            Some(Value::Known(..)) => {}
            Some(Value::Unread { record, .. }) if matches!(record.code, NULL | UNDEF | POISON | INTEGER | FLOAT) => {}
            _ => return Metadata::Other,
        }
        let Ok(Use { value, ty, .. }) = self.value(id) else { return Metadata::Other };
        match (value, ty) {
            (Source::Bits(bits), Ty::Single(Type::I1)) => Metadata::Int(bits & 1),
            (Source::Bits(bits), Ty::Single(Type::I32 | Type::I64)) if bits as i64 >= 0 => Metadata::Int(bits),
            (Source::Bits(bits), Ty::Single(Type::F32)) => Metadata::Float(f32::from_bits(bits as u32)),
            (Source::Undef | Source::Zero, _) => Metadata::Type(ty),
            _ => Metadata::Other,
        }
    }
}
