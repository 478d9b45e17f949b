//! HSA code objects of versions 5 and 6: shared ELF objects that a runtime loads without a linker.
//!
//! An [`Object`] gathers sections, symbols and relocations, from the compiler or the assembler, and writes the file.
//! An [`Image`] is such a file read back, whoever wrote it.

mod assembly;
mod contents;
mod descriptor;
mod directives;
mod kernel;
mod local_pointers;
mod metadata;
mod read;
mod source_line;
#[cfg(test)]
mod tests;
mod write;

pub use assembly::{Assembly, ListedInstruction};
pub use contents::{Object, Relocation, RelocationKind, Section, Symbol, SymbolId, SymbolKind};
pub use descriptor::{Descriptor, Field, RegisterUse};
pub use directives::Directives;
pub use kernel::{Code, Data, Reference};
pub use local_pointers::local_pointers_by_value;
pub use metadata::{AddressSpace, Argument, ArgumentKind, Constant, KernelInfo, KernelKind};
pub use read::{Image, LoadedKernel, LoadedSection, LoadedSymbol, Segment};
pub use source_line::SourceLine;
pub use write::UnloadedSection;

const OS_ABI_HSA: u8 = 64;
/// The version of a code object whose ELF header has the ABI version 0.
const FIRST_VERSION: u8 = 2;
const NOTE_OWNER: &[u8] = b"AMDGPU";
const NOTE_METADATA: u32 = 32;
const R_AMDGPU_RELATIVE64: u32 = 13;
/// What follows a kernel's name in the name of its descriptor.
pub const DESCRIPTOR_SUFFIX: &str = ".kd";
/// The most memory that a loaded code object may take.
pub const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// Why a code object cannot be written or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ObjectError {
    #[error("not a code object for an AMD GPU")]
    NotACodeObject,
    #[error("this is a relocatable object; link it first, as with `ld.lld -shared`")]
    NotLinked,
    #[error("code object version {0} is not supported; versions 4 to 6 are")]
    Version(u32),
    #[error("malformed code object: {0}")]
    Malformed(String),
    #[error("the symbol {0:?} is used but not defined")]
    Undefined(String),
    #[error("the symbol {0:?} is defined twice")]
    Duplicate(String),
    #[error("{0:?} cannot name a symbol: it is empty or holds a zero byte")]
    Name(String),
    #[error("the loaded code object would take more than {} MiB", MAX_IMAGE_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Directive(String),
    #[error(transparent)]
    Target(#[from] crate::target::TargetError),
}
