//! The symbols and labels of a listing.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};
use std::ops::Range;

use crate::object::{Descriptor, Image, LoadedSymbol, SymbolKind};

/// A name, in quotes unless it is a plain identifier that no assembler takes for a register.
#[derive(Clone, Copy)]
pub(super) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = self.0;
        let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || name.starts_with(".L");
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let special = ["vcc", "exec", "scc", "src_", "flat_scratch", "xnack_mask", "tba", "tma", "lds_direct"];
        let is_reserved =
            matches!(stem, "s" | "v" | "a" | "m" | "acc" | "ttmp" | "null" | "off" | "abs" | "neg" | "lit")
                || special.iter().any(|prefix| name.starts_with(prefix));
        if is_identifier && !is_reserved && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'.') {
            return f.write_str(name);
        }
        f.write_char('"')?;
        for c in name.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                _ if c.is_ascii_control() => write!(f, "\\{:03o}", c as u32)?,
                _ => f.write_char(c)?,
            }
        }
        f.write_char('"')
    }
}

struct Name<'a> {
    address: u64,
    text: Cow<'a, str>,
    /// None for a label that the listing makes up.
    symbol: Option<&'a LoadedSymbol<'a>>,
}

/// Every name but those of descriptors, by address. Each is unique, and no label lies inside a descriptor.
pub(super) struct Names<'a>(Vec<Name<'a>>);

impl<'a> Names<'a> {
    /// Each address of `exact` gets a name. One of `loose` gets none if it is inside a data symbol.
    pub fn new(image: &'a Image, exact: impl Iterator<Item = u64>, loose: impl Iterator<Item = u64>) -> Names<'a> {
        let is_placed = |address: u64| {
            let section = image.sections[..image.sections.partition_point(|section| section.address <= address)].last();
            let kernel = image.kernels[..image.kernels.partition_point(|k| k.descriptor_address <= address)].last();
            section.is_some_and(|section| address - section.address < section.size.max(1))
                && kernel.is_none_or(|kernel| address - kernel.descriptor_address >= Descriptor::SIZE as u64)
        };
        let (globals, locals): (Vec<&LoadedSymbol>, Vec<_>) = image.symbols.iter().partition(|symbol| symbol.global);
        let mut taken = BTreeSet::new();
        let mut unique = |name: Cow<'a, str>, address: u64| {
            let mut name = name;
            while !taken.insert(name.clone()) {
                name = format!("{name}.{address:x}.{}", taken.len()).into();
            }
            name
        };
        let mut names = Names(Vec::new());
        for symbol in globals.into_iter().chain(locals).filter(|symbol| is_placed(symbol.address)) {
            let text = unique(symbol.name.into(), symbol.address);
            names.0.push(Name { address: symbol.address, text, symbol: Some(symbol) });
        }
        names.0.sort_by_key(|name| name.address);

        let is_inside_data = |&address: &u64| {
            let symbol = names.before(address).and_then(|name| name.symbol);
            symbol.is_some_and(|symbol| symbol.kind == SymbolKind::Data && address - symbol.address <= symbol.size)
        };
        let unnamed: BTreeSet<u64> = exact
            .chain(loose.filter(|address| !is_inside_data(address)))
            .filter(|&address| is_placed(address) && names.at(address).next().is_none())
            .collect();
        for (number, address) in unnamed.into_iter().enumerate() {
            names.0.push(Name { address, text: unique(format!(".L{number}").into(), address), symbol: None });
        }
        names.0.sort_by_key(|name| name.address);
        names
    }

    fn before(&self, address: u64) -> Option<&Name<'a>> {
        self.0[..self.0.partition_point(|name| name.address <= address)].last()
    }

    fn within(&self, addresses: Range<u64>) -> impl Iterator<Item = &Name<'a>> {
        let first = self.0.partition_point(|name| name.address < addresses.start);
        self.0[first..].iter().take_while(move |name| name.address < addresses.end)
    }

    pub fn at(&self, address: u64) -> impl Iterator<Item = (&str, Option<&LoadedSymbol<'a>>)> {
        self.within(address..address.saturating_add(1)).map(|name| (&*name.text, name.symbol))
    }

    /// The first of these addresses that has a name, or else their end.
    pub fn next(&self, addresses: Range<u64>) -> u64 {
        let end = addresses.end;
        self.within(addresses).next().map_or(end, |name| name.address)
    }

    /// An address as the name at or before it, with a relocation's suffix and an addend.
    pub fn expression(&self, address: u64, suffix: &str, addend: u64) -> Option<String> {
        let name = self.before(address).or(self.0.first())?;
        Some(match address.wrapping_sub(name.address).wrapping_add(addend) as i64 {
            0 => format!("{}{suffix}", Quoted(&name.text)),
            offset => format!("{}{suffix}{offset:+}", Quoted(&name.text)),
        })
    }
}
