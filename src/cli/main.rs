//! The `wavelift` command.

mod failure;
mod files;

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
enum Command {}

fn main() -> ExitCode {
    let done: Result<(), failure::Failure> = match Cli::parse().command {};
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
