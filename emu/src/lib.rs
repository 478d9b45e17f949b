//! A strict emulator for AMD GPU code objects, gfx6 to gfx12.
//!
//! It sees only the code object, as a GPU does, and stops at what would go wrong on one: a missing wait, a hazard, a
//! stray address, an undeclared register. Registers and on-chip memory start as junk.
//!
//! ```no_run
//! use wavelift_emu::{Arg, Launch};
//!
//! let code_object = std::fs::read("saxpy.hsaco")?;
//! let mut args = [Arg::value(2.0f32), Arg::buffer(&[1.0f32; 256]), Arg::buffer(&[3.0f32; 256])];
//! let report = Launch::new("saxpy", &[256], &[64]).run(&code_object, &mut args)?;
//! assert_eq!(args[2].to_vec::<f32>(), [5.0; 256]);
//! assert!(report.warnings.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod abi;
mod check;
mod control;
mod cycles;
mod error;
mod groups;
mod gws;
mod host;
mod instruction;
mod junk;
mod launch;
mod machine;
mod matrix_shape;
mod memory;
mod observer;
mod packet;
mod plan;
mod printed;
mod profile;
mod program;
mod registers;
mod resident;
mod run;
mod scalar;
mod scratch;
mod small_float;
mod source;
mod threads;
mod vector;
mod wave;

pub use error::{Error, Finding, Rule};
pub use launch::{Approximation, Arg, Launch, Report};
pub use memory::{Bus, Denied, PRIVATE_APERTURE, SHARED_APERTURE};
pub use observer::Observer;
pub use packet::{Packet, Queue};
pub use plan::Plan;
pub use printed::Printed;
pub use profile::{Counts, Profile};
pub use source::SourceLines;
pub use wavelift_mc::object::SourceLine;
