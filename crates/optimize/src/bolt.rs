//! Lays linked files out again with BOLT, from a recording of those very files.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::project::Built;
use crate::variant::Variant;
use crate::{Options, find_tool, process, progress, training};

/// What BOLT is asked for, besides its files.
pub(crate) const OPTIONS: &[&str] = &[
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-split-eh",
    "-update-debug-sections",
    // Its default header breaks under strip and objcopy.
    "-use-gnu-stack",
];

pub(crate) fn find() -> Result<PathBuf> {
    find_tool("llvm-bolt").context("llvm-bolt is not on PATH; install LLVM's bolt package")
}

/// Rewrites the copies in `variant`, which is `built` set aside.
pub(crate) fn lay_out(
    options: &Options,
    built: &Built,
    variant: &Variant,
    folder: &Path,
) -> Result<()> {
    let recorded = training::record(options, built, folder)?;
    progress::step("Laying out with BOLT", String::new, || {
        for module in &recorded.modules {
            let Some(part) = variant.0.iter().find(|part| part.place == module.place) else {
                continue;
            };
            let profile = folder.join("profile.fdata");
            recorded.generate(module, "bolt", &profile)?;
            let mut command = Command::new(find()?);
            command.arg(&module.unstripped).arg("-data").arg(&profile).arg("-o").arg(&part.copy);
            process::run(command.args(OPTIONS), &format!("BOLT on {}", module.place.display()))?;
        }
        Ok(())
    })
}
