//! The `runahead` command line.

mod allocator;
mod commands;
mod files;
mod input;
mod spelling;
mod store;

use std::io::Write;
use std::process::ExitCode;
use std::{env, io};

use clap::{CommandFactory, Parser};

/// Profile-guided optimization without branch-record hardware, root or an instrumented build.
#[derive(Parser)]
#[command(name = "runahead", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    if let Some(code) = commands::record::serve_if_worker() {
        return code;
    }
    let result = runahead_optimize::wrapper::run_if_wrapping().unwrap_or_else(|| {
        Cli::parse_from(spelling::normalize(&Cli::command(), env::args_os())).command.run()
    });
    match result {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            // The cause may be a full disk, which `eprintln!` would panic at.
            let _ = writeln!(io::stderr(), "runahead: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A reader such as `head` has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.root_cause().downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
