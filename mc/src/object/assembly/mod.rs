//! A code object as assembly text, which an assembler and a linker make the same code, data and metadata of.

mod code;
mod data;
mod names;
mod yaml;

use std::fmt::{self, Display, Formatter};

pub use self::code::ListedInstruction;
use self::code::Listing;
use self::names::{Names, Quoted};
use super::{Image, LoadedSection, LoadedSymbol, Section, SymbolKind, metadata};

/// The text of a code object. See [`Image::assembly`].
pub struct Assembly<'a> {
    image: &'a Image<'a>,
    listing: Listing,
    names: Names<'a>,
    shows_encodings: bool,
}

impl Image<'_> {
    /// The whole object as assembly, with labels, descriptors and metadata.
    pub fn assembly(&self) -> Assembly<'_> {
        let listing = Listing::new(self);
        let pointees = self.pointers.iter().map(|pointer| pointer.pointee);
        let entries = self.kernels.iter().map(|kernel| kernel.entry);
        let names = Names::new(self, listing.branch_targets().chain(entries), listing.references().chain(pointees));
        Assembly { image: self, listing, names, shows_encodings: false }
    }
}

impl Assembly<'_> {
    /// Puts each instruction's bytes in a comment after it.
    pub fn with_encodings(self, shows_encodings: bool) -> Self {
        Assembly { shows_encodings, ..self }
    }

    fn write_section(&self, f: &mut Formatter, section: &LoadedSection) -> fmt::Result {
        let directive = match section.kind {
            Section::Text => ".text",
            Section::Descriptors | Section::Constants => ".section .rodata,\"a\",@progbits",
            Section::Data => ".data",
            Section::Zeroed => ".section .bss,\"aw\",@nobits",
        };
        writeln!(f, "\n\t{directive}")?;
        if section.kind == Section::Text { self.write_code(f, section) } else { self.write_data(f, section) }
    }

    /// Defines the symbols and labels at an address.
    fn write_labels(&self, f: &mut Formatter, address: u64) -> fmt::Result {
        for (name, symbol) in self.names.at(address) {
            let name = Quoted(name);
            if let Some(&LoadedSymbol { global, kind, size, .. }) = symbol {
                if global {
                    writeln!(f, "\t.protected {name}\n\t.globl {name}")?;
                }
                match kind {
                    SymbolKind::Label => {}
                    SymbolKind::Function => writeln!(f, "\t.type {name},@function\n\t.size {name}, {size}")?,
                    SymbolKind::Data => writeln!(f, "\t.type {name},@object\n\t.size {name}, {size}")?,
                }
            }
            writeln!(f, "{name}:")?;
        }
        Ok(())
    }
}

impl Display for Assembly<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let image = self.image;
        writeln!(f, "\t.amdgcn_target \"{}\"", metadata::full_target_id(&image.target))?;
        writeln!(f, "\t.amdhsa_code_object_version {}", image.version)?;
        for is_code in [true, false] {
            let mut sections = image.sections.iter().filter(|section| (section.kind == Section::Text) == is_code);
            sections.try_for_each(|section| self.write_section(f, section))?;
        }
        if let Some(document) = &image.metadata {
            writeln!(f, "\n\t.amdgpu_metadata\n---")?;
            yaml::write(f, document, 0, true)?;
            writeln!(f, "...\n\t.end_amdgpu_metadata")?;
        }
        Ok(())
    }
}

/// The alignment that an address of a section is sure to keep.
fn alignment_at(address: u64, section: &LoadedSection) -> u64 {
    1 << (address | section.alignment).trailing_zeros()
}
