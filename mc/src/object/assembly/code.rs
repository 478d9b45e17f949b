//! Instructions, with labels for branches and symbols for the distances to data.

use std::fmt::{self, Formatter, Write};

use super::{Assembly, alignment_at};
use crate::object::{Image, LoadedSection, RegisterUse, Section};
use crate::{Decoded, Immediate, Inst, Operand, Target, ValueType, decode, inline_value, op, print_encoding};

const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
/// The shortest run of one word that is written as `.fill`, outside functions.
const MIN_FILL: usize = 8;

/// What a branch or a literal refers to.
#[derive(Clone, Copy)]
enum Link {
    None,
    Branch(u64),
    /// Half of the distance to `address` from `origin`.
    Distance {
        suffix: &'static str,
        address: u64,
        origin: u64,
    },
}

struct Line {
    address: u64,
    size: u8,
    target: Target,
    /// None for bytes that are no instruction.
    decoded: Option<Decoded>,
    link: Link,
}

/// An instruction as an [`Assembly`] lists it.
#[derive(Clone, Debug)]
pub struct ListedInstruction<'a> {
    /// Bytes from the start of the loaded image.
    pub address: u64,
    /// The first name of that address.
    pub label: Option<String>,
    /// With the labels and symbols that it refers to.
    pub text: String,
    /// Its encoding.
    pub bytes: &'a [u8],
    /// None for bytes that are no instruction.
    pub decoded: Option<Decoded>,
    /// Where it may branch to.
    pub branch_target: Option<u64>,
}

/// All code of an image, decoded, by address.
pub(super) struct Listing(Vec<Line>);

impl Listing {
    pub fn new(image: &Image) -> Listing {
        let mut entries: Vec<_> = image.kernels.iter().map(|kernel| (kernel.entry, kernel.target)).collect();
        entries.sort_by_key(|entry| entry.0);
        let mut listing = Listing(Vec::new());
        for section in image.sections.iter().filter(|section| section.kind == Section::Text) {
            let first = listing.0.len();
            let end = section.address + section.bytes.len() as u64;
            let mut address = section.address;
            while address < end {
                let next_entry = entries.partition_point(|entry| entry.0 <= address);
                let target = entries.get(next_entry.saturating_sub(1)).map_or(image.target, |entry| entry.1);
                let next_symbol = image.symbols.get(image.symbols.partition_point(|symbol| symbol.address <= address));
                let stops = [next_symbol.map(|symbol| symbol.address), entries.get(next_entry).map(|entry| entry.0)];
                let stop = stops.into_iter().flatten().fold(end, u64::min);
                while address < stop {
                    let bytes = &section.bytes[(address - section.address) as usize..(stop - section.address) as usize];
                    let decoded = decode(bytes, target).ok();
                    let size = decoded.map_or(if bytes.len() < 4 { 1 } else { 4 }, |decoded| decoded.size as u8);
                    listing.0.push(Line { address, size, target, decoded, link: Link::None });
                    address += u64::from(size);
                }
            }
            link(&mut listing.0[first..], section);
        }
        listing
    }

    pub fn branch_targets(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter_map(|line| if let Link::Branch(address) = line.link { Some(address) } else { None })
    }

    pub fn references(&self) -> impl Iterator<Item = u64> {
        self.0
            .iter()
            .filter_map(|line| if let Link::Distance { address, .. } = line.link { Some(address) } else { None })
    }

    fn within(&self, start: u64, size: u64) -> &[Line] {
        let lines = &self.0[self.0.partition_point(|line| line.address < start)..];
        &lines[..lines.partition_point(|line| line.address - start < size)]
    }

    /// The registers that the code of a function names.
    pub fn registers(&self, start: u64, size: u64) -> RegisterUse {
        let mut registers = RegisterUse::default();
        for decoded in self.within(start, size).iter().filter_map(|line| line.decoded.as_ref()) {
            std::iter::once(&decoded.inst).chain(&decoded.dual).for_each(|inst| registers.include(inst));
        }
        registers
    }
}

/// Finds the branches of a section, and the additions that make the address of data or of a function.
fn link(lines: &mut [Line], section: &LoadedSection) {
    // The pair that holds the program counter, its value, and the line that has added to its low half, with how much.
    let mut counter = None;
    for index in 0..lines.len() {
        let Line { address, size, target, decoded: Some(Decoded { inst, .. }), .. } = lines[index] else { continue };
        let next = address + u64::from(size);
        let added_to = |inst: &Inst, reg| match inst.src {
            [Operand::Reg(source, 1), Operand::Literal, ..] if source == reg => Some(inst.literal),
            [Operand::Reg(source, 1), Operand::Inline(code), ..] if source == reg && inst.opcode == op::S_ADDC_U32 => {
                Some(inline_value(code, ValueType::I32, target) as u32)
            }
            _ => None,
        };
        match (inst.opcode, inst.dst[0], counter) {
            (op::S_GETPC_B64, Operand::Reg(pair, _), _) => counter = Some((pair, next, None::<(usize, u32)>)),
            (op::S_ADD_U32, _, Some((pair, origin, None))) => {
                counter = Some((pair, origin, added_to(&inst, pair).map(|low| (index, low))));
            }
            (op::S_ADDC_U32, _, Some((pair, origin, Some((low_line, low))))) => {
                counter = None;
                let Some(high) = added_to(&inst, pair.plus(1)) else { continue };
                let address = origin.wrapping_add(u64::from(high) << 32 | u64::from(low));
                // A long branch has no literal for the high half, and the address of a function does.
                if address.wrapping_sub(section.address) >= section.size || inst.has_literal() {
                    lines[low_line].link = Link::Distance { suffix: "@rel32@lo", address, origin };
                    if inst.has_literal() {
                        lines[index].link = Link::Distance { suffix: "@rel32@hi", address, origin };
                    }
                }
            }
            _ if inst.opcode.info().immediate == Immediate::Branch => {
                let to = next.wrapping_add_signed(4 * i64::from(inst.mods.imm as i16));
                if lines.binary_search_by_key(&to, |line| line.address).is_ok() {
                    lines[index].link = Link::Branch(to);
                }
            }
            // The pair holds something else from here on.
            (opcode, Operand::Reg(reg, _), Some((pair, ..)))
                if reg.0 & !1 == pair.0 && opcode != op::S_SEXT_I32_I16 =>
            {
                counter = None;
            }
            _ => {}
        }
    }
}

impl Assembly<'_> {
    /// The instructions that start in so many bytes of code.
    pub fn instructions(&self, start: u64, size: u64) -> impl Iterator<Item = ListedInstruction<'_>> {
        self.listing.within(start, size).iter().map(|line| {
            let Line { address, decoded, .. } = *line;
            let bytes = self.image.bytes_at(address).and_then(|bytes| bytes.get(..line.size.into())).unwrap_or(&[0]);
            let mut text = String::new();
            _ = self.write_line(&mut text, line, bytes);
            let label = self.names.at(address).next().map(|name| super::Quoted(name.0).to_string());
            let branch_target = if let Link::Branch(target) = line.link { Some(target) } else { None };
            ListedInstruction { address, label, text: text.trim().to_owned(), bytes, decoded, branch_target }
        })
    }

    pub(super) fn write_code(&self, f: &mut Formatter, section: &LoadedSection) -> fmt::Result {
        let end = section.address + section.size;
        let mut lines = self.listing.within(section.address, section.size);
        let (mut function_end, mut next_name) = (0, section.address);
        let mut text = String::new();
        writeln!(f, "\t.p2align {}", alignment_at(section.address, section).ilog2())?;
        while let Some(line) = lines.first() {
            if line.address >= next_name {
                // A name inside an instruction is defined by its distance from the next.
                for address in (next_name..line.address).filter(|&address| self.names.at(address).next().is_some()) {
                    for (name, _) in self.names.at(address) {
                        writeln!(f, "\t.set {}, .-{}", super::Quoted(name), line.address - address)?;
                    }
                }
                self.write_labels(f, line.address)?;
                let sizes = self.names.at(line.address).filter_map(|name| Some(name.1?.size));
                function_end = sizes.map(|size| line.address + size).fold(function_end, u64::max);
                next_name = self.names.next(line.address + 1..end);
            }
            let bytes =
                &section.bytes[(line.address - section.address) as usize..(next_name - section.address) as usize];
            let (words, _) = bytes.as_chunks::<4>();
            let repeats = |&(line, word): &(&Line, &[u8; 4])| {
                line.address >= function_end && line.size == 4 && matches!(line.link, Link::None) && *word == words[0]
            };
            let run = lines.iter().zip(words).take_while(repeats).count();
            let alignment = alignment_at(next_name, section);
            let aligns = run > 0 && words[0] == S_NOP && 4 * run == bytes.len() && (bytes.len() as u64) < alignment;
            if aligns && next_name < end {
                writeln!(f, "\n\t.p2align {}", alignment.ilog2())?;
                lines = &lines[run..];
            } else if run >= MIN_FILL {
                writeln!(f, "\t.fill {run}, 4, {:#010x}", u32::from_le_bytes(words[0]))?;
                lines = &lines[run..];
            } else {
                let bytes = &section.bytes[(line.address - section.address) as usize..][..line.size.into()];
                text.clear();
                self.write_line(&mut text, line, bytes)?;
                f.write_str(&text)?;
                lines = &lines[1..];
            }
        }
        Ok(())
    }

    fn write_line(&self, text: &mut String, line: &Line, bytes: &[u8]) -> fmt::Result {
        let symbol = match line.link {
            Link::None => None,
            Link::Branch(address) => self.names.expression(address, "", 0),
            Link::Distance { suffix, address, origin } => {
                self.names.expression(address, suffix, line.address + 4 - origin)
            }
        };
        text.push('\t');
        match (&line.decoded, bytes.first_chunk()) {
            (Some(decoded), _) => decoded.print(line.target, symbol.as_deref(), text),
            (None, Some(&word)) => write!(text, ".long {:#010x}", u32::from_le_bytes(word))?,
            (None, None) => write!(text, ".byte {:#04x}", bytes[0])?,
        }
        if self.shows_encodings && line.decoded.is_some() {
            print_encoding(bytes, text);
        }
        text.write_char('\n')
    }
}
