//! Reads a linked code object, whoever wrote it. Every offset and size in the file is checked.

use std::collections::BTreeMap;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use rmpv::Value;

use super::{
    DESCRIPTOR_SUFFIX, Descriptor, KernelInfo, MAX_IMAGE_BYTES, NOTE_METADATA, NOTE_OWNER, OS_ABI_HSA, ObjectError,
    R_AMDGPU_RELATIVE64, Section, SymbolKind, metadata,
};
use crate::Target;

type Sections<'a> = SectionTable<'a, FileHeader64<LE>>;

const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_ABS32: u32 = 6;

/// A linked code object. Addresses count from the start of the loaded image.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// With the processor's default wave size; each kernel has its own.
    pub target: Target,
    /// The bytes that the loaded image takes.
    pub size: u64,
    /// What a loader maps.
    pub segments: Vec<Segment<'a>>,
    /// The sections of code and data, by address.
    pub sections: Vec<LoadedSection<'a>>,
    /// The named symbols that lie in the image, by address.
    pub symbols: Vec<LoadedSymbol<'a>>,
    /// By the addresses of their descriptors.
    pub kernels: Vec<LoadedKernel<'a>>,
    pub(super) version: u32,
    pub(super) pointers: Vec<Pointer>,
    pub(super) metadata: Option<Value>,
    /// The parts of the file from which the metadata is decoded.
    pub(super) notes: Vec<&'a [u8]>,
}

/// A loadable segment.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// Bytes from the start of the loaded image.
    pub address: u64,
    /// Its size in memory.
    pub size: u64,
    /// Its first bytes; the rest are zero.
    pub bytes: &'a [u8],
    /// Whether kernels may store to it.
    pub writable: bool,
    /// Whether it holds code.
    pub executable: bool,
}

/// A section that lies in a segment.
#[derive(Clone, Copy, Debug)]
pub struct LoadedSection<'a> {
    /// Never [`Section::Descriptors`], which are among the constants.
    pub kind: Section,
    /// Bytes from the start of the loaded image.
    pub address: u64,
    /// Its size in memory.
    pub size: u64,
    /// In bytes.
    pub alignment: u64,
    /// Empty for [`Section::Zeroed`].
    pub bytes: &'a [u8],
}

/// A defined symbol.
#[derive(Clone, Copy, Debug)]
pub struct LoadedSymbol<'a> {
    /// Its name.
    pub name: &'a str,
    /// Bytes from the start of the loaded image.
    pub address: u64,
    /// In bytes.
    pub size: u64,
    /// What it names.
    pub kind: SymbolKind,
    /// Whether it is visible outside the object.
    pub global: bool,
}

/// A kernel of an image.
#[derive(Clone, Debug)]
pub struct LoadedKernel<'a> {
    /// Its name, without the suffix of its descriptor.
    pub name: &'a str,
    /// With the kernel's wave size.
    pub target: Target,
    /// How the hardware starts it.
    pub descriptor: Descriptor,
    /// Where that descriptor is in the image.
    pub descriptor_address: u64,
    /// The address of the first instruction.
    pub entry: u64,
    /// What the metadata says of the kernel, if anything.
    pub info: Option<KernelInfo>,
}

/// A relocation that is left to the loader.
#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub address: u64,
    pub pointee: u64,
    /// Which bytes of the pointee's final address go there.
    pub part: Range<usize>,
}

fn malformed(why: impl ToString) -> ObjectError {
    ObjectError::Malformed(why.to_string())
}

impl<'a> Image<'a> {
    /// Whether these bytes start as an ELF file does.
    pub fn is_elf(file: &[u8]) -> bool {
        file.starts_with(&elf::ELFMAG)
    }

    /// Reads and checks a linked code object.
    pub fn read(file: &'a [u8]) -> Result<Image<'a>, ObjectError> {
        let header = FileHeader64::<LE>::parse(file).map_err(|_| ObjectError::NotACodeObject)?;
        if header.e_machine(LE) != elf::EM_AMDGPU || header.e_ident.os_abi != OS_ABI_HSA || !header.is_little_endian() {
            return Err(ObjectError::NotACodeObject);
        } else if header.e_type(LE) == elf::ET_REL {
            return Err(ObjectError::NotLinked);
        }
        let version = u32::from(header.e_ident.abi_version) + u32::from(super::FIRST_VERSION);
        if !(4..=6).contains(&version) {
            return Err(ObjectError::Version(version));
        }
        let mut image = Image {
            target: Target::from_elf_flags(header.e_flags(LE))?,
            size: 0,
            segments: Vec::new(),
            sections: Vec::new(),
            symbols: Vec::new(),
            kernels: Vec::new(),
            version,
            pointers: Vec::new(),
            metadata: None,
            notes: Vec::new(),
        };
        let sections = header.sections(LE, file).map_err(malformed)?;
        image.read_segments(header, file)?;
        image.read_sections(&sections, file)?;
        image.pointers.sort_by_key(|pointer| pointer.address);
        image.read_symbols(&sections, file)?;
        image.read_kernels()?;
        Ok(image)
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Option<&LoadedKernel<'a>> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The bytes of code in the function that starts at an address, if it has a symbol. An empty function may
    /// share the address.
    pub fn function_size(&self, address: u64) -> Option<u64> {
        let from = &self.symbols[self.symbols.partition_point(|symbol| symbol.address < address)..];
        let here = from.iter().take_while(|symbol| symbol.address == address);
        here.filter(|symbol| symbol.kind == SymbolKind::Function).map(|symbol| symbol.size).max()
    }

    /// The entries of `amdhsa.printf`, by which a runtime decodes the `printf` buffer.
    pub fn printf_formats(&self) -> impl Iterator<Item = &[u8]> {
        self.metadata.iter().flat_map(metadata::printf_formats)
    }

    /// The bytes of the file from `address` to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> Option<&'a [u8]> {
        let index = self.segments.partition_point(|segment| segment.address <= address).checked_sub(1)?;
        self.segments[index].bytes.get(usize::try_from(address - self.segments[index].address).ok()?..)
    }

    /// The image as a loader leaves it at the address `base`.
    pub fn load(&self, base: u64) -> Vec<u8> {
        let mut memory = vec![0; self.size as usize];
        let mut store = |address: u64, bytes: &[u8]| memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
        for segment in &self.segments {
            store(segment.address, segment.bytes);
        }
        for pointer in &self.pointers {
            store(pointer.address, &base.wrapping_add(pointer.pointee).to_le_bytes()[pointer.part.clone()]);
        }
        memory
    }

    fn holds(&self, address: u64, size: u64) -> bool {
        address.checked_add(size).is_some_and(|end| end <= self.size)
    }

    fn read_segments(&mut self, header: &FileHeader64<LE>, file: &'a [u8]) -> Result<(), ObjectError> {
        let headers = header.program_headers(LE, file).map_err(malformed)?;
        for segment in headers.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
            let (address, size, flags) = (segment.p_vaddr(LE), segment.p_memsz(LE), segment.p_flags(LE));
            let bytes = segment.data(LE, file).map_err(|()| malformed("a segment lies outside the file"))?;
            if address < self.size || bytes.len() as u64 > size {
                return Err(malformed("its segments overlap or are out of order"));
            }
            self.size = address.checked_add(size).filter(|&end| end <= MAX_IMAGE_BYTES).ok_or(ObjectError::TooLarge)?;
            let (writable, executable) = (flags & elf::PF_W != 0, flags & elf::PF_X != 0);
            self.segments.push(Segment { address, size, bytes, writable, executable });
        }
        if self.segments.is_empty() { Err(malformed("it has no loadable segment")) } else { Ok(()) }
    }

    fn read_sections(&mut self, sections: &Sections<'a>, file: &'a [u8]) -> Result<(), ObjectError> {
        // Sections that overlap would let a small file ask for any amount of work.
        let mut unread = file.len();
        for section in sections.iter() {
            let bytes = section.data(LE, file).map_err(malformed)?;
            unread = unread.checked_sub(bytes.len()).ok_or_else(|| malformed("its sections overlap"))?;
            let has = |flag: u32| section.sh_flags(LE) & u64::from(flag) != 0;
            let kind = match section.sh_type(LE) {
                elf::SHT_NOTE => {
                    self.read_notes(section, file)?;
                    continue;
                }
                _ if !has(elf::SHF_ALLOC) => continue,
                elf::SHT_RELA => {
                    self.read_pointers(section, sections, file)?;
                    continue;
                }
                elf::SHT_PROGBITS if has(elf::SHF_EXECINSTR) => Section::Text,
                elf::SHT_PROGBITS if has(elf::SHF_WRITE) => Section::Data,
                elf::SHT_PROGBITS => Section::Constants,
                elf::SHT_NOBITS if sections.section_name(LE, section) != Ok(b".relro_padding") => Section::Zeroed,
                _ => continue,
            };
            let (address, size) = (section.sh_addr(LE), section.sh_size(LE));
            let alignment = section.sh_addralign(LE).max(1);
            // A linker gives an empty section an address, but no segment.
            if size == 0 && !self.holds(address, size) {
                continue;
            } else if !self.holds(address, size) || !alignment.is_power_of_two() {
                return Err(malformed("a section lies outside the segments or has a bad alignment"));
            }
            self.sections.push(LoadedSection { kind, address, size, alignment, bytes });
        }
        self.sections.sort_by_key(|section| (section.address, section.size));
        if self.sections.windows(2).any(|pair| pair[0].address + pair[0].size > pair[1].address) {
            return Err(malformed("its sections overlap"));
        }
        Ok(())
    }

    fn read_notes(&mut self, section: &elf::SectionHeader64<LE>, file: &'a [u8]) -> Result<(), ObjectError> {
        for note in section.notes(LE, file).map_err(malformed)?.into_iter().flatten() {
            let note = note.map_err(malformed)?;
            if note.name() == NOTE_OWNER && note.n_type(LE) == NOTE_METADATA {
                self.notes.push(note.desc());
                let document = metadata::decode(note.desc())?;
                match &mut self.metadata {
                    Some(first) => metadata::merge_kernels(first, &document),
                    None => self.metadata = Some(document),
                }
            }
        }
        Ok(())
    }

    fn read_pointers(
        &mut self,
        section: &elf::SectionHeader64<LE>,
        sections: &Sections<'a>,
        file: &'a [u8],
    ) -> Result<(), ObjectError> {
        let Some((relocations, link)) = section.rela(LE, file).map_err(malformed)? else { return Ok(()) };
        let symbols = sections.symbol_table_by_index(LE, file, link).unwrap_or_default();
        for relocation in relocations {
            let part = match relocation.r_type(LE, false) {
                R_AMDGPU_ABS32 | R_AMDGPU_ABS32_LO => 0..4,
                R_AMDGPU_ABS32_HI => 4..8,
                R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64 => 0..8,
                other => return Err(malformed(format!("no loader takes relocations of type {other}"))),
            };
            let mut pointee = relocation.r_addend(LE) as u64;
            if let Some(index) = relocation.symbol(LE, false) {
                let symbol = symbols.symbol(index).map_err(malformed)?;
                if symbol.is_undefined(LE) {
                    let name = symbols.symbol_name(LE, symbol).map_err(malformed)?;
                    return Err(ObjectError::Undefined(String::from_utf8_lossy(name).into_owned()));
                }
                pointee = pointee.wrapping_add(symbol.st_value(LE));
            }
            let address = relocation.r_offset(LE);
            if !self.holds(address, part.len() as u64) {
                return Err(malformed("a relocation lies outside the segments"));
            }
            self.pointers.push(Pointer { address, pointee, part });
        }
        Ok(())
    }

    fn read_symbols(&mut self, sections: &Sections<'a>, file: &'a [u8]) -> Result<(), ObjectError> {
        let mut table = sections.symbols(LE, file, elf::SHT_SYMTAB).map_err(malformed)?;
        if table.is_empty() {
            table = sections.symbols(LE, file, elf::SHT_DYNSYM).map_err(malformed)?;
        }
        // Names can share their ends, but not so much that reading them takes quadratic time.
        let mut name_budget = file.len().saturating_mul(64);
        for symbol in table.iter().filter(|symbol| (1..elf::SHN_LORESERVE).contains(&symbol.st_shndx(LE))) {
            let kind = match symbol.st_type() {
                elf::STT_NOTYPE => SymbolKind::Label,
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_OBJECT => SymbolKind::Data,
                _ => continue,
            };
            let name = table.symbol_name(LE, symbol).map_err(malformed)?;
            name_budget = name_budget.checked_sub(name.len()).ok_or_else(|| malformed("its names overlap"))?;
            let name = std::str::from_utf8(name).map_err(|_| malformed("a symbol's name is not UTF-8"))?;
            let (address, size) = (symbol.st_value(LE), symbol.st_size(LE));
            if !name.is_empty() && self.holds(address, size) {
                self.symbols.push(LoadedSymbol { name, address, size, kind, global: !symbol.is_local() });
            }
        }
        self.symbols.sort_by_key(|symbol| symbol.address);
        Ok(())
    }

    fn read_kernels(&mut self) -> Result<(), ObjectError> {
        let mut infos = self.metadata.iter().flat_map(metadata::kernels).collect::<Result<BTreeMap<_, _>, _>>()?;
        for symbol in self.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Data) {
            let is_descriptor = symbol.size == Descriptor::SIZE as u64;
            let Some(name) = symbol.name.strip_suffix(DESCRIPTOR_SUFFIX).filter(|_| is_descriptor) else { continue };
            let bytes = self.bytes_at(symbol.address).and_then(<[u8]>::first_chunk);
            let descriptor = Descriptor::from_bytes(bytes.ok_or_else(|| malformed("a descriptor is cut short"))?);
            let entry = symbol.address.wrapping_add_signed(descriptor.entry_offset());
            if self.bytes_at(entry).is_none() {
                return Err(malformed(format!("the kernel {name:?} starts outside the segments")));
            }
            self.kernels.push(LoadedKernel {
                name,
                target: self.target.with_wave_size(descriptor.wave_size())?,
                descriptor,
                descriptor_address: symbol.address,
                entry,
                info: infos.remove(symbol.name),
            });
        }
        Ok(())
    }
}
