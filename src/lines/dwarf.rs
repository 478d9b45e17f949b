//! Writes source lines as DWARF 5: one unit, with a line table and an entry for each function and inlined call.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;
use gimli::write::{
    self, Address, AttributeValue, DwarfUnit, EndianVec, FileInfo, LineProgram, LineString, Range, RangeList, Sections,
    UnitEntryId,
};
use gimli::{DwAt, Encoding, Format, LineEncoding, LittleEndian};
use wavelift_mc::object::{ObjectError, UnloadedSection};

use super::{FileId, FunctionLines, Lines, Loc, LocData, SourceFile};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 5, address_size: 8 };

/// The sections for an object whose `.text` has this address. There are none if no code has a line.
pub fn sections(lines: &Lines, text: u64) -> Result<Vec<UnloadedSection>, ObjectError> {
    let has_lines = |function: &&FunctionLines| function.rows.iter().any(|row| row.1.is_some());
    let functions: Vec<_> = lines.functions.iter().filter(has_lines).collect();
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let mut writer = Writer::new(lines);
    let ranges = functions.iter().map(|function| writer.function(function, text + function.start)).collect();
    writer.set_ranges(writer.dwarf.unit.root(), ranges);

    let (mut written, mut sections) = (Sections::new(EndianVec::new(LittleEndian)), Vec::new());
    let outcome = writer.dwarf.write(&mut written).and_then(|()| {
        written.for_each_mut(|id, bytes| {
            sections.extend((!bytes.slice().is_empty()).then(|| (id.name(), bytes.take())));
            Ok(())
        })
    });
    // Only an offset can be out of range.
    outcome.map(|()| sections).map_err(|_| ObjectError::TooLarge)
}

struct Writer<'a> {
    lines: &'a Lines,
    dwarf: DwarfUnit,
    files: PrimaryMap<FileId, write::FileId>,
    /// The abstract entry of each function that is inlined, by its file and name.
    origins: HashMap<(FileId, &'a str), UnitEntryId>,
}

/// A copy of a function that is inlined.
struct Inlined {
    entry: UnitEntryId,
    ranges: Vec<(u64, u64)>,
}

/// A string of DWARF ends at a zero byte.
fn c_string(text: &str) -> Vec<u8> {
    text.replace('\0', " ").into()
}

impl<'a> Writer<'a> {
    fn new(lines: &'a Lines) -> Writer<'a> {
        let mut dwarf = DwarfUnit::new(ENCODING);
        let mut string = |text: &str| LineString::new(c_string(text), ENCODING, &mut dwarf.line_strings);
        let main = &lines.files.values().next().expect("a location has a file").path;
        let mut program = LineProgram::new(ENCODING, LineEncoding::default(), string(""), None, string(main), None);
        program.file_has_source = lines.files.values().any(|file| file.text.is_some());
        let add = |SourceFile { path, text }: &SourceFile| {
            let info = FileInfo { source: Some(string(text.as_deref().unwrap_or_default())), ..FileInfo::default() };
            program.add_file(string(path), program.default_directory(), Some(info))
        };
        let files = lines.files.values().map(add).collect();
        dwarf.unit.line_program = program;
        let mut writer = Writer { lines, dwarf, files, origins: HashMap::new() };
        let root = writer.dwarf.unit.root();
        writer.set_string(root, gimli::DW_AT_producer, concat!("Wavelift ", env!("CARGO_PKG_VERSION")));
        writer.set_string(root, gimli::DW_AT_name, main);
        writer.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        writer
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_string(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let string = self.dwarf.strings.add(c_string(text));
        self.set(entry, name, AttributeValue::StringRef(string));
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: Vec<(u64, u64)>) {
        let ranges = ranges.into_iter().map(|(begin, end)| Range::OffsetPair { begin, end });
        let list = self.dwarf.unit.ranges.add(RangeList(ranges.collect()));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    /// Sets the attributes with these names to the file, the line and the column.
    fn set_place(&mut self, entry: UnitEntryId, names: [DwAt; 3], data: &LocData) {
        self.set(entry, names[0], AttributeValue::FileIndex(Some(self.files[data.file])));
        self.set(entry, names[1], AttributeValue::Udata(data.line.into()));
        self.set(entry, names[2], AttributeValue::Udata(data.column.into()));
    }

    /// Adds the rows and entries of a function, and returns its addresses.
    fn function(&mut self, function: &FunctionLines, start: u64) -> (u64, u64) {
        let (locations, size) = (&self.lines.locations, u64::from(function.size));
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
        let definition = function.definition.map(|loc| &locations[loc]);
        self.set_string(entry, gimli::DW_AT_name, definition.map_or(&function.name, |data| &data.function));
        self.set_string(entry, gimli::DW_AT_linkage_name, &function.name);
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start)));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(size));
        if let Some(data) = definition {
            self.set_place(entry, [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line, gimli::DW_AT_decl_column], data);
        }
        self.rows(function, start);
        self.inlined_calls(function, start, entry);
        (start, start + size)
    }

    fn rows(&mut self, function: &FunctionLines, start: u64) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(Address::Constant(start)));
        program.row().file = self.files[FileId::from_u32(0)];
        for &(offset, loc) in &function.rows {
            let row = program.row();
            (row.address_offset, row.line, row.column) = (offset.into(), 0, 0);
            if let Some(data) = loc.map(|loc| &self.lines.locations[loc]) {
                (row.file, row.line, row.column) = (self.files[data.file], data.line.into(), data.column.into());
            }
            program.generate_row();
        }
        program.end_sequence(function.size.into());
    }

    fn inlined_calls(&mut self, function: &FunctionLines, start: u64, outermost: UnitEntryId) {
        let locations = &self.lines.locations;
        let (mut numbers, mut copies) = (HashMap::new(), Vec::new());
        let ends = function.rows.iter().skip(1).map(|row| row.0).chain([function.size]);
        for (&(offset, loc), end) in function.rows.iter().zip(ends) {
            let (begin, end) = (start + u64::from(offset), start + u64::from(end));
            let frames: Vec<Loc> = std::iter::successors(loc, |&loc| locations[loc].inlined_at).collect();
            let mut parent = outermost;
            for &[callee, call] in frames.array_windows().rev() {
                let number = *numbers.entry((call, &locations[callee].function)).or_insert_with(|| {
                    copies.push(Inlined { entry: self.inlined_entry(parent, callee, call), ranges: Vec::new() });
                    copies.len() - 1
                });
                let Inlined { entry, ranges } = &mut copies[number];
                match ranges.last_mut() {
                    Some(last) if last.1 == begin => last.1 = end,
                    _ => ranges.push((begin, end)),
                }
                parent = *entry;
            }
        }
        copies.into_iter().for_each(|copy| self.set_ranges(copy.entry, copy.ranges));
    }

    fn inlined_entry(&mut self, parent: UnitEntryId, callee: Loc, call: Loc) -> UnitEntryId {
        let (callee, call) = (&self.lines.locations[callee], &self.lines.locations[call]);
        let key = (callee.file, callee.function.as_str());
        let origin = self.origins.get(&key).copied().unwrap_or_else(|| {
            let origin = self.dwarf.unit.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
            self.set_string(origin, gimli::DW_AT_name, &callee.function);
            self.set(origin, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            self.origins.insert(key, origin);
            origin
        });
        let entry = self.dwarf.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        self.set_place(entry, [gimli::DW_AT_call_file, gimli::DW_AT_call_line, gimli::DW_AT_call_column], call);
        entry
    }
}
