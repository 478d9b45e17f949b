//! The kernels of a code object, and the functions that they call.

use std::collections::BTreeMap;
use std::ops::Range;

use wavelift_mc::object::{Assembly, Image, ListedInstruction, LoadedKernel, Section, SymbolKind};

pub struct Function<'a> {
    /// Several functions may have the same.
    pub name: &'a str,
    pub addresses: Range<u64>,
    /// Where it starts in `.text`, which is how [`Lines`](crate::lines::Lines) knows it.
    pub start: u64,
    pub kernel: Option<&'a LoadedKernel<'a>>,
}

impl<'a> Function<'a> {
    /// The kernels come first. Of several names for the same code, one is kept.
    pub fn all(image: &'a Image) -> Vec<Function<'a>> {
        let symbols = image.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function && symbol.size > 0);
        let mut entries: BTreeMap<_, _> = symbols.map(|symbol| (symbol.address, (symbol.name, None))).collect();
        entries.extend(image.kernels.iter().map(|kernel| (kernel.entry, (kernel.name, Some(kernel)))));
        let code = || image.sections.iter().filter(|section| section.kind == Section::Text);
        let text = code().next().map_or(0, |first| first.address);
        let text_end = code().next_back().map_or(0, |last| last.address + last.size);
        let function = |(&address, &(name, kernel)): (&u64, _)| {
            // An assembly file need not give a kernel's size.
            let next = || entries.range(address + 1..).next().map_or(text_end, |(&next, _)| next);
            let end = image.function_size(address).filter(|&size| size > 0).map_or_else(next, |size| address + size);
            Function { name, addresses: address..end.max(address), start: address.wrapping_sub(text), kernel }
        };
        let mut functions: Vec<_> = entries.iter().map(function).collect();
        functions.sort_by_key(|function| function.kernel.is_none());
        functions
    }

    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    pub fn instructions<'l>(&self, assembly: &'l Assembly) -> Vec<ListedInstruction<'l>> {
        assembly.instructions(self.addresses.start, self.size()).collect()
    }
}
