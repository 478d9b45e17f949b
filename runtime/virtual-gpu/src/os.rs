//! The system calls that the standard library lacks.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

pub const PAGE: u64 = 4096;

/// A new file that exists only in memory.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"wavelift-virtual-gpu".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        fd => Ok(unsafe { File::from_raw_fd(fd) }),
    }
}

/// Nanoseconds, by the clock that the real driver reports.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Whether whole pages of this process can be read, or also written. Linux before 5.14 cannot tell, and gets a yes.
pub fn is_accessible(address: u64, size: u64, writes: bool) -> bool {
    let advice = if writes { libc::MADV_POPULATE_WRITE } else { libc::MADV_POPULATE_READ };
    // SAFETY: this advice changes no contents and no mapping, and fails where an access would fault.
    let populate = |size: u64| unsafe { libc::madvise(address as *mut _, size as usize, advice) } == 0;
    populate(size) || !populate(0)
}

/// The address of a symbol of a library that the program has loaded.
pub fn loaded_symbol(library: &CStr, name: &CStr) -> Option<u64> {
    // SAFETY: both names are C strings. With `RTLD_NOLOAD` no code runs, and the handle is closed only once.
    unsafe {
        let handle = std::ptr::NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        let address = libc::dlsym(handle.as_ptr(), name.as_ptr()) as u64;
        libc::dlclose(handle.as_ptr());
        (address != 0).then_some(address)
    }
}

/// Part of a file, mapped for reading and writing. Dropping it also frees that part's memory.
pub struct View {
    address: u64,
    size: usize,
}

impl View {
    pub fn new(file: &File, offset: u64, size: u64) -> io::Result<View> {
        let (size, access) = (size as usize, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the system picks the address, so no other mapping is touched.
        match unsafe { libc::mmap(std::ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), offset as _) }
        {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(View { address: address as u64, size }),
        }
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view owns this mapping, and a bus reaches it only while it borrows the view.
        unsafe {
            libc::madvise(self.address as *mut _, self.size, libc::MADV_REMOVE);
            libc::munmap(self.address as *mut _, self.size);
        }
    }
}
