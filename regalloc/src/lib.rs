//! Wavelift's scheduler and register allocator.
