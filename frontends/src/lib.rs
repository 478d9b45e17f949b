//! Readers of other compilers' languages into Wavelift's IR. Each is behind a Cargo feature.

#[cfg(feature = "llvm")]
pub mod llvm;
