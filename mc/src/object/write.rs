//! Lays an [`Object`] out, resolves its relocations and writes the ELF file.
//!
//! The file has three segments: read-only (headers, note, dynamic symbols, `.rodata`), code, and writable. An address
//! is the file offset plus a page for each earlier segment, so segments share no page and the file needs no gaps.

use object::elf::{self, Dyn64, FileHeader64, NoteHeader64, ProgramHeader64, Rela64, SectionHeader64, Sym64};
use object::{LittleEndian as LE, Pod, U16, U32, U64, bytes_of};
use smallvec::SmallVec;

use super::contents::SECTIONS;
use super::{
    FIRST_VERSION, MAX_IMAGE_BYTES, NOTE_METADATA, NOTE_OWNER, OS_ABI_HSA, Object, ObjectError, R_AMDGPU_RELATIVE64,
    Relocation, RelocationKind, Section, Symbol, SymbolKind,
};
use crate::Target;

const PAGE: u64 = 0x1000;
const LOADED_SEGMENTS: usize = 3;
const HEADER_SIZE: usize = size_of::<FileHeader64<LE>>();
const SYMBOL_SIZE: u64 = size_of::<Sym64<LE>>() as u64;
const RELOCATION_SIZE: u64 = size_of::<Rela64<LE>>() as u64;

/// The name and bytes of a section that is only in the file, such as `.debug_line`. A file has room for eight.
pub type UnloadedSection = (&'static str, Vec<u8>);

/// The file as it grows.
struct File<'a> {
    bytes: &'a mut Vec<u8>,
    /// What turns a file offset of the current segment into an address.
    bias: u64,
    headers: SmallVec<[SectionHeader64<LE>; 14]>,
    section_names: [u8; 256],
    names_len: usize,
}

/// Where a section's bytes are.
#[derive(Clone, Copy, Default)]
struct Placement {
    offset: u64,
    address: u64,
    section_index: u16,
}

impl Placement {
    fn plus(self, bytes: u64) -> Placement {
        Placement { offset: self.offset + bytes, address: self.address + bytes, ..self }
    }
}

impl File<'_> {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn push(&mut self, value: &impl Pod) {
        self.bytes.extend_from_slice(bytes_of(value));
    }

    fn pad(&mut self, count: u64) {
        self.bytes.resize((self.len() + count) as usize, 0);
    }

    fn patch(&mut self, offset: u64, bytes: &[u8]) {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// The place of the next byte, once it is aligned to a power of two.
    fn align(&mut self, alignment: u64) -> Placement {
        let gap = self.len().wrapping_neg() & alignment.saturating_sub(1);
        if gap != 0 {
            self.pad(gap);
        }
        Placement { offset: self.len(), address: self.len() + self.bias, section_index: self.headers.len() as u16 }
    }

    /// Adds a section of what `fill` writes.
    fn section(
        &mut self,
        name: &str,
        kind: u32,
        flags: u32,
        alignment: u64,
        fill: impl FnOnce(&mut Self),
    ) -> Placement {
        let name_offset = self.names_len as u32;
        self.section_names[self.names_len..][..name.len()].copy_from_slice(name.as_bytes());
        self.names_len += name.len() + 1;
        let placement = self.align(alignment);
        fill(self);
        let entry_size = match kind {
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => SYMBOL_SIZE,
            elf::SHT_RELA => RELOCATION_SIZE,
            elf::SHT_DYNAMIC => size_of::<Dyn64<LE>>() as u64,
            elf::SHT_HASH => 4,
            _ => 0,
        };
        self.headers.push(SectionHeader64 {
            sh_name: U32::new(LE, name_offset),
            sh_type: U32::new(LE, kind),
            sh_flags: U64::new(LE, flags.into()),
            sh_addr: U64::new(LE, if flags == 0 { 0 } else { placement.address }),
            sh_offset: U64::new(LE, placement.offset),
            sh_size: U64::new(LE, self.len() - placement.offset),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, alignment),
            sh_entsize: U64::new(LE, entry_size),
        });
        placement
    }

    fn link(&mut self, section: Placement, to: Placement, info: u32) {
        let header = &mut self.headers[usize::from(section.section_index)];
        header.sh_link.set(LE, to.section_index.into());
        header.sh_info.set(LE, info);
    }

    /// The header of a segment from `start` to here.
    fn segment(&self, kind: u32, flags: u32, start: Placement, alignment: u64) -> ProgramHeader64<LE> {
        ProgramHeader64 {
            p_type: U32::new(LE, kind),
            p_flags: U32::new(LE, flags),
            p_offset: U64::new(LE, start.offset),
            p_vaddr: U64::new(LE, start.address),
            p_paddr: U64::new(LE, start.address),
            p_filesz: U64::new(LE, self.len() - start.offset),
            p_memsz: U64::new(LE, self.len() - start.offset),
            p_align: U64::new(LE, alignment),
        }
    }

    fn strings(&mut self, name: &str, flags: u32, strings: &str) -> Placement {
        self.section(name, elf::SHT_STRTAB, flags, 1, |file| {
            file.pad(1);
            file.bytes.extend_from_slice(strings.as_bytes());
        })
    }

    fn note(&mut self, metadata: &[u8]) -> Placement {
        self.section(".note", elf::SHT_NOTE, elf::SHF_ALLOC, 4, |file| {
            file.push(&NoteHeader64 {
                n_namesz: U32::new(LE, NOTE_OWNER.len() as u32 + 1),
                n_descsz: U32::new(LE, metadata.len() as u32),
                n_type: U32::new(LE, NOTE_METADATA),
            });
            file.bytes.extend_from_slice(NOTE_OWNER);
            file.align(4);
            file.bytes.extend_from_slice(metadata);
            file.align(4);
        })
    }

    /// Adds the section names and headers, and fills in the headers at the start of the file.
    fn finish(&mut self, target: &Target, segments: &[ProgramHeader64<LE>]) {
        let names = self.section(".shstrtab", elf::SHT_STRTAB, 0, 1, |file| {
            file.bytes.extend_from_slice(&file.section_names[..file.names_len]);
        });
        let table = self.align(8);
        self.bytes.extend_from_slice(object::bytes_of_slice(&self.headers));
        let header = FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: OS_ABI_HSA,
                abi_version: target.code_object_version() - FIRST_VERSION,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_DYN),
            e_machine: U16::new(LE, elf::EM_AMDGPU),
            e_version: U32::new(LE, elf::EV_CURRENT.into()),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, HEADER_SIZE as u64),
            e_shoff: U64::new(LE, table.offset),
            e_flags: U32::new(LE, target.elf_flags()),
            e_ehsize: U16::new(LE, HEADER_SIZE as u16),
            e_phentsize: U16::new(LE, size_of::<ProgramHeader64<LE>>() as u16),
            e_phnum: U16::new(LE, segments.len() as u16),
            e_shentsize: U16::new(LE, size_of::<SectionHeader64<LE>>() as u16),
            e_shnum: U16::new(LE, self.headers.len() as u16),
            e_shstrndx: U16::new(LE, names.section_index),
        };
        self.patch(0, bytes_of(&header));
        self.patch(HEADER_SIZE as u64, object::bytes_of_slice(segments));
    }
}

/// The dynamic linker's tables, some of which are filled in once everything has an address.
struct DynamicTables {
    symbols: Placement,
    strings: Placement,
    hash: Placement,
    relocations: Placement,
    relocations_size: u64,
}

impl Object {
    /// Replaces `bytes` with the file.
    pub fn write(&self, target: &Target, bytes: &mut Vec<u8>) -> Result<(), ObjectError> {
        self.write_with(target, bytes, &|_| Ok(Vec::new()))
    }

    /// The same, with the sections that `unloaded` gives for the address of `.text`. The loaded image stays as it is.
    pub fn write_with(
        &self,
        target: &Target,
        bytes: &mut Vec<u8>,
        unloaded: &dyn Fn(u64) -> Result<Vec<UnloadedSection>, ObjectError>,
    ) -> Result<(), ObjectError> {
        let page = self.sections.iter().map(|section| section.alignment).fold(PAGE, u64::max);
        let stored: usize = self.sections.iter().map(|section| section.bytes.len()).sum();
        if stored as u64 + self.zeroed_size + 8 * page > MAX_IMAGE_BYTES {
            return Err(ObjectError::TooLarge);
        }
        bytes.clear();
        bytes.reserve(stored + self.metadata.len() + 2 * self.names.len() + 64 * self.symbols.len() + 2048);
        let mut file = File { bytes, bias: 0, headers: SmallVec::new(), section_names: [0; 256], names_len: 0 };
        let mut placements = [Placement::default(); SECTIONS];

        file.section("", elf::SHT_NULL, 0, 0, |_| ());
        let has_note = !self.metadata.is_empty();
        let segment_count = LOADED_SEGMENTS + 1 + usize::from(has_note);
        file.pad((HEADER_SIZE + segment_count * size_of::<ProgramHeader64<LE>>()) as u64);
        let note = has_note.then(|| {
            let start = file.note(&self.metadata);
            file.segment(elf::PT_NOTE, elf::PF_R, start, 4)
        });
        let tables = self.reserve_dynamic_tables(&mut file)?;
        self.place(&mut file, ".rodata", 0, &[Section::Descriptors, Section::Constants], &mut placements);
        let read_only = file.segment(elf::PT_LOAD, elf::PF_R, Placement::default(), page);

        file.bias += page;
        let start = self.place(&mut file, ".text", elf::SHF_EXECINSTR, &[Section::Text], &mut placements);
        let code = file.segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, start, page);

        file.bias += page;
        let start = self.write_dynamic_section(&mut file, &tables);
        let dynamic = file.segment(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, start, 8);
        self.place_variables(&mut file, &mut placements);
        let mut writable = file.segment(elf::PT_LOAD, elf::PF_R | elf::PF_W, start, page);
        writable.p_memsz.set(LE, writable.p_filesz.get(LE) + self.zeroed_size);

        self.write_symbols(&mut file, &tables, &placements);
        self.relocate(&mut file, &tables, &placements)?;
        for (name, bytes) in unloaded(placements[Section::Text as usize].address)? {
            file.section(name, elf::SHT_PROGBITS, 0, 1, |file| file.bytes.extend_from_slice(&bytes));
        }
        let mut segments: SmallVec<[_; 5]> = SmallVec::from_slice(&[read_only, code, writable, dynamic]);
        segments.extend(note);
        file.finish(target, &segments);
        Ok(())
    }

    /// Writes `parts` as one ELF section.
    fn place(
        &self,
        file: &mut File,
        name: &str,
        flags: u32,
        parts: &[Section],
        placements: &mut [Placement],
    ) -> Placement {
        let alignment = parts.iter().map(|&part| self.sections[part as usize].alignment).fold(4, u64::max);
        file.section(name, elf::SHT_PROGBITS, elf::SHF_ALLOC | flags, alignment, |file| {
            for &part in parts {
                placements[part as usize] = file.align(self.sections[part as usize].alignment);
                file.bytes.extend_from_slice(&self.sections[part as usize].bytes);
            }
        })
    }

    fn place_variables(&self, file: &mut File, placements: &mut [Placement]) {
        let is_used = |section| self.size(section) > 0 || self.symbols.iter().any(|(s, _)| s.section == section);
        if is_used(Section::Data) {
            self.place(file, ".data", elf::SHF_WRITE, &[Section::Data], placements);
        }
        if is_used(Section::Zeroed) {
            let alignment = self.sections[Section::Zeroed as usize].alignment.max(1);
            let placement = file.section(".bss", elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE, alignment, |_| ());
            file.headers[usize::from(placement.section_index)].sh_size.set(LE, self.zeroed_size);
            placements[Section::Zeroed as usize] = placement;
        }
    }

    /// The named symbols that are global, or those that are not, with the offsets of their names in a string table.
    fn symbols_with_binding(&self, global: bool) -> impl Iterator<Item = (&Symbol, &str, u32)> {
        let chosen = self.symbols.iter().filter(move |(symbol, name)| symbol.global == global && !name.is_empty());
        chosen.map(|(symbol, name)| (symbol, &self.names[name.clone()], name.start as u32 + 1))
    }

    fn reserve_dynamic_tables(&self, file: &mut File) -> Result<DynamicTables, ObjectError> {
        // Symbol 0 is the null symbol.
        let names: SmallVec<[&str; 8]> = [""].into_iter().chain(self.symbols_with_binding(true).map(|s| s.1)).collect();
        let hash_table = hash_table(&names)?;
        let size = names.len() as u64 * SYMBOL_SIZE;
        let symbols = file.section(".dynsym", elf::SHT_DYNSYM, elf::SHF_ALLOC, 8, |file| file.pad(size));
        let hash = file.section(".hash", elf::SHT_HASH, elf::SHF_ALLOC, 4, |file| {
            hash_table.iter().for_each(|word| file.bytes.extend_from_slice(&word.to_le_bytes()));
        });
        let strings = file.strings(".dynstr", elf::SHF_ALLOC, &self.names);
        file.link(symbols, strings, 1);
        file.link(hash, symbols, 0);

        let absolute = self.relocations.iter().filter(|relocation| relocation.kind == RelocationKind::Absolute64);
        let relocations_size = absolute.count() as u64 * RELOCATION_SIZE;
        let mut relocations = Placement::default();
        if relocations_size > 0 {
            relocations = file.section(".rela.dyn", elf::SHT_RELA, elf::SHF_ALLOC, 8, |f| f.pad(relocations_size));
            file.link(relocations, symbols, 0);
        }
        Ok(DynamicTables { symbols, strings, hash, relocations, relocations_size })
    }

    fn write_dynamic_section(&self, file: &mut File, tables: &DynamicTables) -> Placement {
        let entries = [
            (elf::DT_RELA, tables.relocations.address),
            (elf::DT_RELASZ, tables.relocations_size),
            (elf::DT_RELAENT, RELOCATION_SIZE),
            (elf::DT_SYMTAB, tables.symbols.address),
            (elf::DT_SYMENT, SYMBOL_SIZE),
            (elf::DT_STRTAB, tables.strings.address),
            (elf::DT_STRSZ, self.names.len() as u64 + 1),
            (elf::DT_HASH, tables.hash.address),
            (elf::DT_NULL, 0),
        ];
        let placement = file.section(".dynamic", elf::SHT_DYNAMIC, elf::SHF_ALLOC | elf::SHF_WRITE, 8, |file| {
            for &(tag, value) in &entries[if tables.relocations_size == 0 { 3 } else { 0 }..] {
                file.push(&Dyn64 { d_tag: U64::new(LE, tag.into()), d_val: U64::new(LE, value) });
            }
        });
        file.link(placement, tables.strings, 0);
        placement
    }

    /// Writes `.symtab`, which is what ROCr reads, and copies its global symbols to `.dynsym`.
    fn write_symbols(&self, file: &mut File, tables: &DynamicTables, placements: &[Placement]) {
        let entry = |(symbol, _, name): (&Symbol, &str, u32)| {
            let placement = placements[symbol.section as usize].plus(symbol.offset);
            let kind = match symbol.kind {
                SymbolKind::Label => elf::STT_NOTYPE,
                SymbolKind::Function => elf::STT_FUNC,
                SymbolKind::Data => elf::STT_OBJECT,
            };
            Sym64 {
                st_name: U32::new(LE, name),
                st_info: if symbol.global { elf::STB_GLOBAL } else { elf::STB_LOCAL } << 4 | kind,
                st_other: if symbol.global { elf::STV_PROTECTED } else { elf::STV_DEFAULT },
                st_shndx: U16::new(LE, placement.section_index),
                st_value: U64::new(LE, placement.address),
                st_size: U64::new(LE, symbol.size),
            }
        };
        let mut globals = 0..0;
        let table = file.section(".symtab", elf::SHT_SYMTAB, 0, 8, |file| {
            file.pad(SYMBOL_SIZE);
            self.symbols_with_binding(false).for_each(|symbol| file.push(&entry(symbol)));
            globals.start = file.bytes.len();
            self.symbols_with_binding(true).for_each(|symbol| file.push(&entry(symbol)));
            globals.end = file.bytes.len();
        });
        let strings = file.strings(".strtab", 0, &self.names);
        file.link(table, strings, ((globals.start as u64 - table.offset) / SYMBOL_SIZE) as u32);
        file.bytes.copy_within(globals, (tables.symbols.offset + SYMBOL_SIZE) as usize);
    }

    fn relocate(&self, file: &mut File, tables: &DynamicTables, placements: &[Placement]) -> Result<(), ObjectError> {
        let mut next_dynamic = tables.relocations.offset;
        for &Relocation { section, offset, kind, symbol, addend } in &self.relocations {
            let width = if matches!(kind, RelocationKind::RelativeLow | RelocationKind::RelativeHigh) { 4 } else { 8 };
            let inside = offset.saturating_add(width) <= self.sections[section as usize].bytes.len() as u64;
            let Some((symbol, _)) = self.symbols.get(symbol.0 as usize).filter(|_| inside) else {
                return Err(ObjectError::Malformed("a relocation has no symbol or lies outside its section".into()));
            };
            let placement = placements[section as usize].plus(offset);
            let address = placements[symbol.section as usize].plus(symbol.offset).address.wrapping_add_signed(addend);
            let distance = address.wrapping_sub(placement.address).to_le_bytes();
            match kind {
                RelocationKind::RelativeLow => file.patch(placement.offset, &distance[..4]),
                RelocationKind::RelativeHigh => file.patch(placement.offset, &distance[4..]),
                RelocationKind::Relative64 => file.patch(placement.offset, &distance),
                RelocationKind::Absolute64 => {
                    let entry = [placement.address, R_AMDGPU_RELATIVE64.into(), address].map(u64::to_le_bytes);
                    file.patch(next_dynamic, entry.as_flattened());
                    next_dynamic += RELOCATION_SIZE;
                }
            }
        }
        Ok(())
    }
}

/// The words of `.hash`: the two counts, a bucket for each symbol, and the chains.
fn hash_table(names: &[&str]) -> Result<SmallVec<[u32; 18]>, ObjectError> {
    let mut sorted: SmallVec<[&str; 8]> = SmallVec::from_slice(names);
    tiny_sort::unstable::sort(&mut sorted[..]);
    if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(ObjectError::Duplicate(pair[0].to_owned()));
    }
    let count = names.len();
    let mut words = SmallVec::from_elem(0, 2 + 2 * count);
    words[..2].fill(count as u32);
    let (buckets, chains) = words[2..].split_at_mut(count);
    for (index, name) in names.iter().enumerate().skip(1) {
        chains[index] = std::mem::replace(&mut buckets[elf::hash(name.as_bytes()) as usize % count], index as u32);
    }
    Ok(words)
}
