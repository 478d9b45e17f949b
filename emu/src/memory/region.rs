//! One allocation of global memory: its bytes, who last wrote each dword, and the copies of it that threads work on.

use std::sync::Arc;

use super::access::{Use, each_dword};
use super::coherence::Writer;

/// The bits of [`Region::uses`].
const TOUCHED: u8 = 1;
const WRITTEN: u8 = 2;

pub struct Region {
    pub name: String,
    base: u64,
    /// Forks share them until they write.
    bytes: Arc<Vec<u8>>,
    /// The offset of the first byte that may be written.
    writable_from: usize,
    /// The [`Writer`] of each dword, from the first write on.
    writers: Vec<u64>,
    /// How each dword has been used, if that is tracked.
    uses: Vec<u8>,
}

/// A region, opened once for all the lanes of an instruction.
pub struct View<'a> {
    base: u64,
    bytes: Bytes<'a>,
    /// The offset of the first byte that may be accessed.
    start: usize,
    writers: &'a mut [u64],
    uses: &'a mut [u8],
}

pub enum Bytes<'a> {
    Readable(&'a [u8]),
    Writable(&'a mut [u8]),
}

impl View<'_> {
    /// The bytes that `by` accesses, if it may. A load also learns of another wave that stored any of them.
    #[inline(always)]
    pub fn access(&mut self, address: u64, size: usize, by: Writer) -> Option<(Bytes<'_>, Option<Writer>)> {
        let offset = address.wrapping_sub(self.base) as usize;
        let range = offset..offset.checked_add(size)?;
        let (bytes, used) = match &mut self.bytes {
            Bytes::Readable(bytes) => (Bytes::Readable(bytes.get(range)?), TOUCHED),
            Bytes::Writable(_) if offset < self.start => return None,
            Bytes::Writable(bytes) => (Bytes::Writable(bytes.get_mut(range)?), TOUCHED | WRITTEN),
        };
        let mut other = None;
        each_dword(
            offset,
            size,
            #[inline(always)]
            |dword, bytes| {
                if let Some(uses) = self.uses.get_mut(dword) {
                    *uses |= used;
                }
                match self.writers.get_mut(dword) {
                    Some(writer) if used & WRITTEN != 0 => *writer = by.of_bytes(bytes).0,
                    Some(&mut writer) if Writer(writer).concerns(by, bytes) => other = other.or(Some(Writer(writer))),
                    _ => {}
                }
            },
        );
        Some((bytes, other))
    }
}

impl Region {
    pub fn new(name: String, base: u64, bytes: Vec<u8>, writable_from: usize) -> Region {
        Region { name, base, bytes: Arc::new(bytes), writable_from, writers: Vec::new(), uses: Vec::new() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn take(&mut self) -> Vec<u8> {
        Arc::unwrap_or_clone(std::mem::take(&mut self.bytes))
    }

    /// An address below the region wraps round.
    pub fn offset(&self, address: u64) -> usize {
        address.wrapping_sub(self.base) as usize
    }

    fn dwords(&self) -> usize {
        self.bytes.len().div_ceil(4)
    }

    pub fn end_dispatch(&mut self) {
        (self.writers, self.uses) = Default::default();
    }

    #[inline(always)]
    pub fn view(&mut self, kind: Use) -> View<'_> {
        let bytes = if kind == Use::Read {
            Bytes::Readable(&self.bytes)
        } else {
            if self.writers.is_empty() {
                self.writers = vec![0; self.dwords()];
            }
            Bytes::Writable(Arc::make_mut(&mut self.bytes).as_mut_slice())
        };
        View { base: self.base, bytes, start: self.writable_from, writers: &mut self.writers, uses: &mut self.uses }
    }

    /// Reads through the scalar cache, and returns whether a vector store has written any of the bytes.
    ///
    /// A load that starts inside the region may run on to the next multiple of 16 bytes, as compilers widen such loads.
    pub fn read_scalar(&mut self, address: u64, into: &mut [u8]) -> Option<bool> {
        let (offset, length) = (self.offset(address), self.bytes.len());
        if offset >= length || offset + into.len() > length.next_multiple_of(16) {
            return None;
        }
        let end = length.min(offset + into.len());
        into.fill(0xa5);
        into[..end - offset].copy_from_slice(&self.bytes[offset..end]);
        let dwords = offset / 4..end.div_ceil(4);
        self.uses.get_mut(dwords.clone()).unwrap_or_default().iter_mut().for_each(|uses| *uses |= TOUCHED);
        Some(self.writers.get(dwords).unwrap_or_default().iter().any(|&writer| Writer(writer).exists()))
    }

    pub fn track_uses(&mut self, is_on: bool) {
        self.uses = vec![0; if is_on && self.writable_from < self.bytes.len() { self.dwords() } else { 0 }];
        for (uses, _) in self.uses.iter_mut().zip(&self.writers).filter(|&(_, &writer)| Writer(writer).exists()) {
            *uses = TOUCHED | WRITTEN;
        }
    }

    /// A copy that knows nothing of the accesses so far.
    pub fn fork(&self) -> Region {
        let (name, bytes) = (self.name.clone(), Arc::clone(&self.bytes));
        Region { name, bytes, writers: Vec::new(), uses: vec![0; self.uses.len()], ..*self }
    }

    fn is_written(&self) -> bool {
        !self.writers.is_empty()
    }

    /// Whether each dword that this region or one of its forks has written was touched by no other of them.
    pub fn is_used_apart(&self, forks: &[Region]) -> bool {
        if !self.is_written() && !forks.iter().any(Region::is_written) {
            return true;
        }
        let (mut earlier, mut clashes) = (self.uses.clone(), 0);
        for fork in forks {
            for (earlier, &uses) in earlier.iter_mut().zip(&fork.uses) {
                clashes |= ((*earlier / WRITTEN) & uses) | ((uses / WRITTEN) & *earlier);
                *earlier |= uses;
            }
        }
        clashes == 0
    }

    /// Takes over what its forks have written.
    pub fn join(&mut self, forks: Vec<Region>) {
        let mut written = forks.into_iter().filter(Region::is_written);
        let Some(first) = written.next() else { return };
        self.bytes = first.bytes;
        let bytes = Arc::make_mut(&mut self.bytes);
        for fork in written {
            let mut start = 0;
            for run in fork.uses.chunk_by(u8::eq) {
                let end = bytes.len().min(start + 4 * run.len());
                if run[0] & WRITTEN != 0 {
                    bytes[start..end].copy_from_slice(&fork.bytes[start..end]);
                }
                start = end;
            }
        }
    }
}
