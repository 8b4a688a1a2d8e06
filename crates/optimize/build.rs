//! Compiles the library that is preloaded into builds, so that the binary can carry it.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    let variable = |name| env::var(name).expect("Cargo sets this for build scripts");
    // It is loaded into the system's programs, whichever C library runahead itself uses.
    let target = variable("HOST");
    let status = Command::new(variable("RUSTC"))
        .args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib", "--target", &target])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-o"])
        .arg(variable("OUT_DIR") + "/preload.so")
        .status();
    assert!(status.expect("cannot run rustc").success(), "cannot compile preload/lib.rs");
}
