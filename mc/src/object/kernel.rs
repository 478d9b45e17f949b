//! Compiled kernels and their data, as parts of an [`Object`].

use super::{
    DESCRIPTOR_SUFFIX, Descriptor, Field, KernelInfo, Object, ObjectError, RegisterUse, Relocation, RelocationKind,
    Section, Symbol, SymbolId, SymbolKind, metadata,
};
use crate::Target;

const ENTRY_ALIGNMENT: u64 = 256;
const FUNCTION_ALIGNMENT: u64 = 4;

/// The machine code of a kernel or a function.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The encoded instructions.
    pub bytes: Vec<u8>,
    /// The addresses to fill in.
    pub references: Vec<Reference>,
    /// The registers that the code names.
    pub registers: RegisterUse,
}

/// A word of code that holds half of the distance to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Bytes from the start of the code.
    pub offset: u32,
    /// How the address is written.
    pub kind: RelocationKind,
    /// Whose address it is.
    pub symbol: SymbolId,
    /// What is added to the address.
    pub addend: i64,
}

/// A variable or constant in global memory.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    /// The name of its symbol.
    pub name: &'a str,
    /// The first bytes. The rest, up to `size`, are zero.
    pub bytes: &'a [u8],
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub alignment: u64,
    /// Whether kernels may store to it.
    pub writable: bool,
    /// Whether the runtime can look it up.
    pub global: bool,
}

impl Object {
    /// Adds data and its symbol.
    pub fn add_data(&mut self, data: &Data) -> Result<SymbolId, ObjectError> {
        let section = match data {
            Data { writable: false, .. } => Section::Constants,
            Data { bytes: [], .. } => Section::Zeroed,
            _ => Section::Data,
        };
        let offset = self.align(section, data.alignment)?;
        self.bytes(section).extend_from_slice(data.bytes);
        self.grow(section, data.size.saturating_sub(data.bytes.len() as u64))?;
        let symbol = Symbol { section, offset, size: data.size, kind: SymbolKind::Data, global: data.global };
        self.add_symbol(data.name, symbol)
    }

    /// Makes the eight bytes at `offset` of `holder`, which were among its given bytes, a pointer.
    pub fn add_pointer(&mut self, holder: SymbolId, offset: u64, symbol: SymbolId, addend: i64) {
        let (Symbol { section, offset: start, .. }, _) = self.symbols[holder.0 as usize];
        let kind = RelocationKind::Absolute64;
        self.relocations.push(Relocation { section, offset: start + offset, kind, symbol, addend });
    }

    /// Before the first kernel: says how many there will be, and whether the metadata will end with `printf` formats.
    pub fn start_kernels(&mut self, count: usize, has_printf: bool) {
        metadata::start(&mut self.metadata, count, has_printf);
    }

    /// Adds a kernel's code, descriptor and metadata. The sizes in `info` complete the descriptor, and the registers of the code
    /// complete both.
    pub fn add_kernel(
        &mut self,
        target: &Target,
        info: &mut KernelInfo,
        mut descriptor: Descriptor,
        code: &Code,
    ) -> Result<(), ObjectError> {
        let mut registers = code.registers;
        registers.include_inputs(&descriptor, target);
        descriptor.set_registers(target, &registers);
        descriptor.set(Field::LDS_SIZE, info.lds_size);
        descriptor.set(Field::SCRATCH_SIZE, info.scratch_size);
        descriptor.set(Field::DYNAMIC_STACK, info.has_dynamic_stack.into());
        descriptor.set(Field::KERNARG_SIZE, info.kernarg_size);
        info.sgprs = target.declared_sgprs(registers.sgprs, registers.extras);
        info.vgprs = registers.vector_total(target);
        info.agprs = registers.agprs;
        info.wave_size = target.wave_size();
        metadata::add(&mut self.metadata, target, info);

        let symbol = Symbol { global: true, ..self.add_code(code, ENTRY_ALIGNMENT)? };
        let function = self.add_symbol(&info.name, symbol)?;
        self.add_descriptor(&info.name, &descriptor, function).map(drop)
    }

    /// Adds the symbol of a function that only this object sees, so that others can refer to it before it has code.
    pub fn declare_function(&mut self, name: &str) -> Result<SymbolId, ObjectError> {
        let symbol = self.add_code(&Code::default(), FUNCTION_ALIGNMENT)?;
        self.add_symbol(name, symbol)
    }

    /// Gives such a function its code.
    pub fn define_function(&mut self, function: SymbolId, code: &Code) -> Result<(), ObjectError> {
        self.symbols[function.0 as usize].0 = self.add_code(code, FUNCTION_ALIGNMENT)?;
        Ok(())
    }

    fn add_code(&mut self, code: &Code, alignment: u64) -> Result<Symbol, ObjectError> {
        let entry = self.align(Section::Text, alignment)?;
        self.bytes(Section::Text).extend_from_slice(&code.bytes);
        self.relocations.extend(code.references.iter().map(|&Reference { offset, kind, symbol, addend }| Relocation {
            section: Section::Text,
            offset: entry + u64::from(offset),
            kind,
            symbol,
            addend,
        }));
        let size = code.bytes.len() as u64;
        Ok(Symbol { section: Section::Text, offset: entry, size, kind: SymbolKind::Function, global: false })
    }

    /// Adds the descriptor of the kernel `name`, which starts at `entry`, and the descriptor's symbol.
    pub fn add_descriptor(
        &mut self,
        name: &str,
        descriptor: &Descriptor,
        entry: SymbolId,
    ) -> Result<SymbolId, ObjectError> {
        let (section, size) = (Section::Descriptors, Descriptor::SIZE as u64);
        let offset = self.align(section, size)?;
        self.bytes(section).extend_from_slice(&descriptor.to_bytes());
        // The distance counts from the start of the descriptor, not from the field.
        let field = Descriptor::ENTRY_OFFSET as u64;
        let kind = RelocationKind::Relative64;
        self.relocations.push(Relocation {
            section,
            offset: offset + field,
            kind,
            symbol: entry,
            addend: field as i64,
        });
        let symbol = Symbol { section, offset, size, kind: SymbolKind::Data, global: true };
        self.add_suffixed_symbol(name, DESCRIPTOR_SUFFIX, symbol)
    }

    /// After the last kernel: pads the code against prefetch, and ends the metadata.
    pub fn end_kernels(&mut self, target: &Target, printf_formats: &[String]) {
        if let Some((alignment, count, word)) = target.text_padding() {
            let text = self.bytes(Section::Text);
            let start = text.len();
            text.resize(start.next_multiple_of(alignment) + count, 0);
            text[start..].as_chunks_mut().0.fill(word.to_le_bytes());
        }
        metadata::end(&mut self.metadata, target, printf_formats);
    }
}
