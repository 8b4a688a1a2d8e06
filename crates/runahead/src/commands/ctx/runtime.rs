//! `ctx runtime`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use runahead_contextual::{Runtime, Version};

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The LLVM release of the compiler that instruments the program
    #[arg(long, value_name = "VERSION", value_parser = super::release)]
    llvm: Version,
    /// Where to write the static library; a name that ends in .o gets an object file
    #[arg(short, long, value_name = "FILE", default_value = "librunahead_ctx.a")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let runtime = Runtime::new(args.llvm).context("the runtime exists only for x86-64 Linux")?;
    files::refuse_terminal(&args.output)?;
    files::write(&args.output, |out| match args.output.extension() == Some("o".as_ref()) {
        true => out.write_all(runtime.object()),
        false => out.write_all(&runtime.archive()),
    })
}
