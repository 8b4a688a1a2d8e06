//! What the figures were measured on.

use std::process::Command;
use std::{fs, thread};

use anyhow::Result;

use crate::commands::{llvm_tool, output};

/// A Markdown list of the processor, the kernel and the compilers.
pub fn describe() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let cores = thread::available_parallelism()?;
    let mut list = format!("- {cores} cores of {}\n", model.unwrap_or("an unknown processor"));
    list += &format!("- {}", output(Command::new("uname").arg("-sr"))?);
    for mut compiler in [llvm_tool("clang"), Command::new("gcc"), Command::new("rustc")] {
        let version = output(compiler.arg("--version"))?;
        list += &format!("- {}\n", version.lines().next().unwrap_or_default());
    }
    Ok(list)
}
