//! The tests of the whole compiler, as one program so that it is linked once.

mod bitcode;
mod calls;
mod cli;
mod combining;
mod control;
mod device;
mod error_kinds;
mod files;
mod floats;
mod host;
mod intrinsics;
mod library;
mod lines;
mod linking;
mod memory;
mod page;
mod random;
mod released;
mod shaders;
#[path = "../benches/compile/shapes.rs"]
mod shapes;
mod subgroups;
