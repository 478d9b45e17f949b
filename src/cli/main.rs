//! The `wavelift` command.

mod argument;
mod asm;
mod compile;
mod disasm;
mod failure;
mod files;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A small, fast compiler back end for AMD GPUs.
#[derive(Parser)]
#[command(name = "wavelift", version)]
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
}

fn main() -> ExitCode {
    let done = match Cli::parse().command {
        Command::Compile(compile) => compile.run(),
        Command::Asm(asm) => asm.run(),
        Command::Disasm(disasm) => disasm.run(),
        Command::Run(run) => run.run(),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
