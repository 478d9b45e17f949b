//! A small, fast compiler back end for AMD GPUs: SSA IR in, loadable code object out.
//!
//! Make a module with [`ir::Builder`], or have it read from one of the [`Language`]s, and give it to a [`Compiler`].
//! The emulator in `emu` runs the result without a GPU.
//!
//! ```
//! use wavelift::emu::{Arg, Launch};
//! use wavelift::ir::{AddressSpace, Axis, Builder, Module, Op, Type};
//! use wavelift::{Compiler, Target};
//!
//! let mut module = Module::default();
//! let mut b = Builder::kernel(&mut module, "square");
//! let data = b.param("data", Type::ptr(AddressSpace::Global));
//! let i = b.global_id(Axis::X);
//! let x = b.load_element(Type::F32, data, i);
//! let square = b.binary(Op::FMul, x, x);
//! b.store_element(data, i, square);
//! b.finish()?;
//!
//! let compiled = Compiler::new(Target::parse("gfx1100")?).compile(&module)?;
//! assert_eq!(compiled.kernels[0].arguments[0].name, "data");
//!
//! let mut args = [Arg::buffer(&[1.0f32, 2.0, 3.0, 4.0])];
//! Launch::new("square", &[4], &[4]).run(&compiled.bytes, &mut args)?;
//! assert_eq!(args[0].to_vec::<f32>(), [1.0, 4.0, 9.0, 16.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `llvm`, `wgsl`, `spirv` | The reader of that language |
//! | `bitcode` | `llvm`, and LLVM's bitcode |
//! | `debug-info` | [`Options::debug_info`], and the user's line in errors about LLVM IR and SPIR-V |
//! | `emulator` | The module `emu` |
//! | `runtime` | `emu`, and the module `runtime`, which launches on a GPU through HIP |
//! | `html` | `emu`, and `Page`, which shows kernels in a browser |
//! | `cli` (default) | All of those, and the `wavelift` command |

#![warn(missing_docs)]

#[cfg(all(doctest, feature = "emulator"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compiler;
#[cfg(feature = "html")]
mod demangle;
mod error;
mod functions;
pub mod ir;
mod library;
pub mod lines;
mod options;
#[cfg(feature = "html")]
mod page;
mod pass;
mod pipeline;
mod runner;
mod source;
mod threads;

pub use compiler::{Compiled, Compiler};
pub use error::{Error, Location};
pub use library::Library;
pub use options::Options;
#[cfg(feature = "html")]
pub use page::Page;
pub use pass::{Pass, Report};
pub use source::Language;
#[cfg(feature = "emulator")]
pub use wavelift_emu as emu;
pub use wavelift_ir::ErrorKind;
pub use wavelift_mc::object::{Argument, ArgumentKind, Constant, KernelInfo, SourceLine};
pub use wavelift_mc::target::{Target, TargetError};
pub use wavelift_regalloc::Budget;
#[cfg(feature = "runtime")]
pub use wavelift_runtime as runtime;
