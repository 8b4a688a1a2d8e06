//! Compiles the programs in `programs/`.

use std::path::Path;
use std::process::Command;

use tempfile::TempPath;

pub const GCC: &str = "gcc";
pub const CLANG: &str = "clang-22";

/// Builds `source` with optimization and `flags`, which are separated by spaces.
pub fn build(compiler: &str, source: &str, flags: &str) -> TempPath {
    let program = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/unwind/programs").join(source);
    let mut command = Command::new(compiler);
    command.arg(if compiler == "rustc" { "-Copt-level=2" } else { "-O2" });
    command.arg(source).args(flags.split_whitespace()).arg("-o").arg(&program);
    let status = command.status().expect("a compiler is missing; run scripts/setup");
    assert!(status.success(), "{command:?}: {status}");
    program
}
