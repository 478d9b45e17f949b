//! Finds the file that the runtime loaded a kernel from, as a debugger does: debug information is only there.
//!
//! ROCr lists its code objects in `_amdgpu_r_debug`, which has the layout of the dynamic linker's `r_debug`. Each is
//! named `file://PATH` or `memory://PID`, and then perhaps `#offset=N&size=N`. The list may change meanwhile, and the
//! memory may have been freed, so all is read through the kernel.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;

use wavelift_mc::object::MAX_IMAGE_BYTES;

use crate::os;

// Offsets in an `r_debug` and in a `link_map`.
const FIRST: u64 = 8;
const NAME: u64 = 8;
const NEXT: u64 = 24;

const MAX_OBJECTS: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 1 << 14;

/// The file of the code object that is loaded at this address.
pub fn file_at(address: u64) -> Option<Vec<u8>> {
    let memory = File::open("/proc/self/mem").ok()?;
    let pointer = |base: u64, offset| {
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, base.checked_add(offset)?).ok()?;
        Some(u64::from_le_bytes(bytes)).filter(|&pointer| pointer != 0)
    };
    let list = os::loaded_symbol(c"libhsa-runtime64.so.1", c"_amdgpu_r_debug")?;
    let entries = std::iter::successors(pointer(list, FIRST), |&entry| pointer(entry, NEXT));
    let entry = entries.take(MAX_OBJECTS).find(|&entry| pointer(entry, 0) == Some(address))?;
    let mut name = vec![0; MAX_NAME_BYTES];
    memory.read_at(&mut name, pointer(entry, NAME)?).ok()?;
    read(CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?, memory)
}

fn read(uri: &str, memory: File) -> Option<Vec<u8>> {
    let (place, parameters) = uri.split_once('#').unwrap_or((uri, ""));
    let number = |name| {
        let digits = parameters.split('&').find_map(|parameter| parameter.strip_prefix(name))?;
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
    };
    let file = match place.strip_prefix("file://") {
        Some(path) => File::open(OsString::from_vec(percent_encoding::percent_decode_str(path).collect())).ok()?,
        None => memory,
    };
    let size = number("size=").or_else(|| Some(file.metadata().ok()?.len())).filter(|&size| size <= MAX_IMAGE_BYTES)?;
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, number("offset=").unwrap_or(0)).ok().map(|()| bytes)
}
