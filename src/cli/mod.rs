//! The `wavelift` command. It is in the library so that the Python package can hold it without a second compiler.

mod argument;
mod asm;
mod compile;
mod disasm;
mod failure;
mod files;
mod run;
mod shader;
mod summary;
mod targets;
mod virtual_gpu;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  wavelift compile kernel.ll --mcpu gfx1100 --summary
  wavelift disasm kernel.hsaco
  wavelift run kernel.hsaco --grid 4 --block 4 --arg 'f32[]:1,2,3,4'";

/// A small, fast compiler back end for AMD GPUs.
#[derive(Parser)]
#[command(name = "wavelift", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compile(compile::Compile),
    Asm(asm::Asm),
    Disasm(disasm::Disasm),
    Run(run::Run),
    VirtualGpu(virtual_gpu::VirtualGpu),
    /// List the GPUs that can be compiled for, and those of this machine
    Targets,
    /// Print a script that completes commands in a shell
    #[command(after_help = "Example:\n  source <(wavelift completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs a command line, the program's name included, and returns the exit status. The process should then end.
///
/// The virtual GPU's library lies beside `binary`, the file that holds this code.
pub fn main(args: impl IntoIterator<Item = OsString>, binary: &Path) -> u8 {
    let done = match Cli::parse_from(args).command {
        Command::Compile(compile) => compile.run(),
        Command::Asm(asm) => asm.run(),
        Command::Disasm(disasm) => disasm.run(),
        Command::Run(run) => run.run(),
        Command::VirtualGpu(gpu) => gpu.run(binary),
        Command::Targets => files::write(Path::new("-"), targets::text().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wavelift", &mut script);
            files::write(Path::new("-"), &script)
        }
    };
    done.map_or_else(failure::Failure::report, |()| 0)
}
