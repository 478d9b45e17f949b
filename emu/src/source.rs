//! Finds source lines in the DWARF of a code object, whoever wrote it.

use std::collections::BTreeMap;

use gimli::{AttributeValue, ColumnType, DebuggingInformationEntry, Dwarf, EndianSlice, LittleEndian, UnitRef};
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use wavelift_mc::object::SourceLine;

use crate::error::Finding;

/// The most functions that are shown for one address.
const MAX_FRAMES: usize = 100;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'u, 'a> = UnitRef<'u, Bytes<'a>>;

/// What the DWARF of a code object says of some addresses.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceLines<'a> {
    /// For each address, the lines from the kernel's to the innermost inlined one, without their text.
    pub frames: BTreeMap<u64, Vec<SourceLine>>,
    /// The contents of those of their files that the object holds, by path.
    pub files: BTreeMap<String, &'a [u8]>,
}

impl SourceLines<'_> {
    /// Without DWARF, or with a malformed one, it has no addresses.
    pub fn read(code_object: &[u8], addresses: impl IntoIterator<Item = u64>) -> SourceLines<'_> {
        let frames = addresses.into_iter().map(|address| (address, Vec::new())).collect();
        let mut found = SourceLines { frames, files: BTreeMap::new() };
        if found.frames.is_empty() || read(code_object, &mut found).is_none() {
            return SourceLines::default();
        }
        found.frames.values_mut().for_each(|lines| lines.retain(|line| !line.file.is_empty()));
        found
    }

    /// The lines of an address with their text, the innermost first.
    fn quoted(&self, address: u64) -> Vec<SourceLine> {
        let quote = |SourceLine { file, line, column, function, .. }: &SourceLine| {
            let mut quoted = SourceLine::new(file, *line, *column, function, self.files.get(file).copied());
            quoted.read_text();
            quoted
        };
        self.frames.get(&address).into_iter().flatten().rev().map(quote).collect()
    }
}

/// Fills in the source lines of findings in a code object.
pub fn add_source_lines(findings: &mut [Finding], code_object: &[u8]) {
    let addresses = findings.iter().flat_map(|it| it.earlier.iter().map(|earlier| earlier.0).chain([it.address]));
    let lines = SourceLines::read(code_object, addresses);
    for finding in findings {
        finding.source = lines.quoted(finding.address);
        finding.earlier_source = finding.earlier.as_ref().map_or(Vec::new(), |earlier| lines.quoted(earlier.0));
    }
}

fn read<'a>(file: &'a [u8], found: &mut SourceLines<'a>) -> Option<()> {
    let sections = FileHeader64::<LE>::parse(file).ok()?.sections(LE, file).ok()?;
    let section = |name: &str| sections.section_by_name(LE, name.as_bytes())?.1.data(LE, file).ok();
    let load = |id: gimli::SectionId| Ok::<_, ()>(Bytes::new(section(id.name()).unwrap_or_default(), LittleEndian));
    let dwarf = Dwarf::load(load).ok()?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        add_functions(unit.unit_ref(&dwarf), found).ok()?;
        add_rows(unit.unit_ref(&dwarf), found).ok()?;
    }
    Some(())
}

/// Adds a frame for each function that an address is in. An inlined one gives its caller's frame the line of the call.
fn add_functions<'a>(unit: Unit<'_, 'a>, SourceLines { frames, files }: &mut SourceLines<'a>) -> gimli::Result<()> {
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        if !matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) {
            continue;
        }
        let number = |name| match entry.attr_value(name)? {
            AttributeValue::FileIndex(index) => Some(index),
            value => value.udata_value(),
        };
        let mut ranges = unit.die_ranges(entry)?;
        while let Some(range) = ranges.next()? {
            let inside = frames.range_mut(range.begin..range.end.max(range.begin));
            for (_, lines) in inside.filter(|(_, lines)| lines.len() < MAX_FRAMES) {
                if let (Some(caller), Some(file)) = (lines.last_mut(), number(gimli::DW_AT_call_file)) {
                    let [line, column] = [gimli::DW_AT_call_line, gimli::DW_AT_call_column].map(number);
                    set_place(caller, unit, file, line.unwrap_or(0), column.unwrap_or(0), files);
                }
                lines.push(SourceLine::new("", 0, 0, &name(unit, entry).unwrap_or_default(), None));
            }
        }
    }
    Ok(())
}

/// Gives the innermost frame of each address its line.
fn add_rows<'a>(unit: Unit<'_, 'a>, SourceLines { frames, files }: &mut SourceLines<'a>) -> gimli::Result<()> {
    let Some(program) = unit.line_program.clone() else { return Ok(()) };
    let (mut rows, mut previous) = (program.rows(), None::<gimli::LineRow>);
    while let Some((_, &next)) = rows.next_row()? {
        let Some(row) = previous.replace(next).filter(|row| !row.end_sequence()) else { continue };
        for (_, lines) in frames.range_mut(row.address()..next.address().max(row.address())) {
            // An assembler, or `-gline-tables-only`, may describe no function.
            lines.resize_with(lines.len().max(1), SourceLine::default);
            let column = if let ColumnType::Column(column) = row.column() { column.get() } else { 0 };
            let (innermost, line) = (lines.len() - 1, row.line().map_or(0, |line| line.get()));
            set_place(&mut lines[innermost], unit, row.file_index(), line, column, files);
        }
    }
    Ok(())
}

fn set_place<'a>(
    frame: &mut SourceLine,
    unit: Unit<'_, 'a>,
    file: u64,
    line: u64,
    column: u64,
    files: &mut BTreeMap<String, &'a [u8]>,
) {
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { return };
    let Some(entry) = header.file(file) else { return };
    let bytes = |value| unit.attr_string(value?).ok();
    let parts = [unit.comp_dir, bytes(entry.directory(header)), bytes(Some(entry.path_name()))];
    // Directory 0 is that of the compilation itself.
    let parts = parts.iter().skip(usize::from(entry.directory_index() == 0)).flatten();
    let path: std::path::PathBuf = parts.map(|part| part.to_string_lossy().into_owned()).collect();
    *frame = SourceLine::new(&path.to_string_lossy(), line as u32, column as u32, &frame.function, None);
    // Finding the end of the contents takes a walk over them.
    if !files.contains_key(&frame.file)
        && let Some(contents) = bytes(entry.source()).filter(|contents| !contents.is_empty())
    {
        files.insert(frame.file.clone(), contents.slice());
    }
}

/// An inlined copy has its name from the abstract function, and a method from its declaration.
fn name<'a>(unit: Unit<'_, 'a>, entry: &DebuggingInformationEntry<Bytes<'a>>) -> Option<String> {
    let origin = |entry: &DebuggingInformationEntry<Bytes<'a>>| match entry
        .attr_value(gimli::DW_AT_abstract_origin)
        .or(entry.attr_value(gimli::DW_AT_specification))?
    {
        AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
        _ => None,
    };
    let name =
        std::iter::successors(Some(entry.clone()), origin).take(3).find_map(|it| it.attr_value(gimli::DW_AT_name));
    Some(unit.attr_string(name?).ok()?.to_string_lossy().into_owned())
}
