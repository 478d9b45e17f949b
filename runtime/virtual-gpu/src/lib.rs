//! The virtual GPU: a library that `wavelift virtual-gpu` preloads, to stand in for AMD's kernel driver.
//!
//! ROCm's own libraries run unchanged above it. They find a GPU in [`topology`], and their calls of the driver reach
//! [`driver`] through [`interpose`]. A thread for each [`queue`] does the work of the GPU's firmware, and hands kernels
//! to the emulator. Both reach the program's memory only through a [`bus`], which checks every address.
//!
//! The four modules that may use `unsafe` are marked below.

#![cfg(target_os = "linux")]

#[expect(unsafe_code, reason = "it accesses memory that the program's threads share")]
mod bus;
mod code_objects;
mod driver;
mod events;
#[expect(unsafe_code, reason = "it replaces C functions, and follows their pointers")]
mod interpose;
#[expect(unsafe_code, reason = "a request's argument is a C pointer")]
mod kfd;
mod memory;
#[expect(unsafe_code, reason = "it makes system calls")]
mod os;
mod queue;
mod topology;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one queue's thread must not spread to the program's.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
