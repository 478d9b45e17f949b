//! The table, the encodings and the assembler, through the public interface.

mod errors;
mod files;
mod instructions;
mod properties;

use wavelift_mc::Target;

fn target(name: &str) -> Target {
    Target::parse(name).unwrap()
}
