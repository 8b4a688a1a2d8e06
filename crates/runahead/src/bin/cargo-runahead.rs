//! `cargo runahead`, which is `runahead cargo` under the name that Cargo looks for.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut args = env::args_os().skip(1).peekable();
    // Cargo passes the subcommand's name first.
    args.next_if(|word| word == "runahead");
    let runahead = env::current_exe().unwrap_or_default().with_file_name("runahead");
    let error = Command::new(&runahead).arg("cargo").args(args).exec();
    eprintln!("runahead: error: cannot run {}: {error}; install both binaries", runahead.display());
    ExitCode::FAILURE
}
