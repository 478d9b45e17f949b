//! Data, pointers and kernel descriptors.

use std::fmt::{self, Formatter};

use super::names::Quoted;
use super::{Assembly, alignment_at};
use crate::object::{DESCRIPTOR_SUFFIX, Descriptor, LoadedKernel, LoadedSection, Section, directives};

const BYTES_PER_LINE: usize = 16;

/// Writes words where it can, and a long run of zeros as its length.
fn write_bytes(f: &mut Formatter, mut bytes: &[u8]) -> fmt::Result {
    while !bytes.is_empty() {
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count() / 4 * 4;
        let line = &bytes[..bytes.len().min(BYTES_PER_LINE)];
        let (words, _) = line.as_chunks();
        if zeros >= BYTES_PER_LINE {
            writeln!(f, "\t.zero {zeros}")?;
            bytes = &bytes[zeros..];
        } else if words.is_empty() {
            writeln!(f, "\t.byte {:#04x}", bytes[0])?;
            bytes = &bytes[1..];
        } else {
            let words: Vec<_> = words.iter().map(|&word| format!("{:#010x}", u32::from_le_bytes(word))).collect();
            writeln!(f, "\t.long {}", words.join(", "))?;
            bytes = &bytes[4 * words.len()..];
        }
    }
    Ok(())
}

impl Assembly<'_> {
    pub(super) fn write_data(&self, f: &mut Formatter, section: &LoadedSection) -> fmt::Result {
        let (kernels, pointers) = (&self.image.kernels, &self.image.pointers);
        let end = section.address + section.size;
        let (mut address, mut symbol_end) = (section.address, 0);
        loop {
            let alignment = alignment_at(address, section);
            let kernels = &kernels[kernels.partition_point(|kernel| kernel.descriptor_address < address)..];
            let pointers = &pointers[pointers.partition_point(|pointer| pointer.address < address)..];
            let kernel = kernels.first().filter(|kernel| kernel.descriptor_address < end);
            let pointer = pointers.first().filter(|pointer| pointer.address < end && section.kind != Section::Zeroed);
            let is_start = self.names.at(address).next().is_some() || address == section.address;
            if (is_start || kernel.is_some_and(|kernel| kernel.descriptor_address == address)) && address < end {
                writeln!(f, "\t.p2align {}", alignment.ilog2())?;
            }
            if address < end || section.size == 0 {
                self.write_labels(f, address)?;
            }
            symbol_end = self.names.at(address).fold(symbol_end, |symbol_end, (_, symbol)| {
                symbol.map_or(end, |symbol| address + symbol.size).max(symbol_end)
            });
            if address >= end {
                return Ok(());
            } else if let Some(kernel) = kernel.filter(|kernel| kernel.descriptor_address == address) {
                self.write_descriptor(f, kernel)?;
                address += Descriptor::SIZE as u64;
            } else if let Some(pointer) = pointer.filter(|pointer| pointer.address == address) {
                let (directive, suffix) = match (pointer.part.start, pointer.part.end) {
                    (0, 8) => (".quad", ""),
                    (0, _) => (".long", "@abs32@lo"),
                    _ => (".long", "@abs32@hi"),
                };
                let pointee = self.names.expression(pointer.pointee, suffix, 0);
                writeln!(f, "\t{directive} {}", pointee.unwrap_or_else(|| pointer.pointee.to_string()))?;
                address += pointer.part.len() as u64;
            } else {
                let stops = [kernel.map(|kernel| kernel.descriptor_address), pointer.map(|pointer| pointer.address)];
                let stop = stops.into_iter().flatten().fold(self.names.next(address + 1..end), u64::min);
                let bytes = section.bytes.get((address - section.address) as usize..(stop - section.address) as usize);
                let is_zero = bytes.is_none_or(|bytes| bytes.iter().all(|&byte| byte == 0));
                let is_aligned_next =
                    stop < end && stops[1] != Some(stop) && stop - address < alignment_at(stop, section);
                match bytes {
                    _ if is_zero && is_aligned_next && address >= symbol_end => {}
                    Some(bytes) => write_bytes(f, bytes)?,
                    None => writeln!(f, "\t.zero {}", stop - address)?,
                }
                address = stop;
            }
        }
    }

    fn write_descriptor(&self, f: &mut Formatter, kernel: &LoadedKernel) -> fmt::Result {
        let function = self.names.at(kernel.entry).find(|&(name, _)| name == kernel.name).and_then(|name| name.1);
        // LLVM does not undo escapes in the name after `.amdhsa_kernel`.
        let function = function.filter(|_| !kernel.name.contains(['"', '\\']));
        let registers = function.map(|function| self.listing.registers(kernel.entry, function.size));
        if let Some(directives) = registers.and_then(|registers| directives::describe(kernel, registers)) {
            writeln!(f, "\t.amdhsa_kernel {}", Quoted(kernel.name))?;
            directives.iter().try_for_each(|(directive, value)| writeln!(f, "\t\t{directive} {value}"))?;
            return writeln!(f, "\t.end_amdhsa_kernel");
        }
        let name = [kernel.name, DESCRIPTOR_SUFFIX].concat();
        let name = Quoted(&name);
        writeln!(f, "\t.protected {name}\n\t.globl {name}\n\t.type {name},@object")?;
        writeln!(f, "\t.size {name}, {}\n{name}:", Descriptor::SIZE)?;
        let bytes = kernel.descriptor.to_bytes();
        write_bytes(f, &bytes[..Descriptor::ENTRY_OFFSET])?;
        let entry = self.names.expression(kernel.entry, "@rel64", Descriptor::ENTRY_OFFSET as u64);
        writeln!(f, "\t.quad {}", entry.unwrap_or_else(|| kernel.descriptor.entry_offset().to_string()))?;
        write_bytes(f, &bytes[Descriptor::ENTRY_OFFSET + 8..])
    }
}
