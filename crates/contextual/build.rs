//! Compiles the runtime, once for each of LLVM's interfaces, so that the binary can carry it.
//!
//! Each is a single object in which all but the interface is private, so that it links beside the
//! standard library of any Rust program.

use std::process::Command;
use std::{env, fs};

const SOURCES: &str = "../contextual-runtime/src";

fn main() {
    println!("cargo::rerun-if-changed={SOURCES}");
    println!("cargo::rerun-if-changed=src/ctxp/encode.rs");
    let variable = |name| env::var(name).expect("Cargo sets this for build scripts");
    let is_supported =
        variable("CARGO_CFG_TARGET_ARCH") == "x86_64" && variable("CARGO_CFG_TARGET_OS") == "linux";
    let folder = variable("OUT_DIR");
    for abi in [19, 21] {
        if !is_supported {
            fs::write(format!("{folder}/runtime{abi}.o"), []).expect("cannot write to OUT_DIR");
            continue;
        }
        let status = Command::new(variable("RUSTC"))
            .arg(format!("{}/{SOURCES}/lib.rs", variable("CARGO_MANIFEST_DIR")))
            .args(["--crate-name=runahead_ctx", "--crate-type=staticlib", "--edition=2024"])
            .args(["--target", &variable("TARGET"), "--cfg=abi", &format!("--cfg=abi=\"{abi}\"")])
            .args(["-Copt-level=3", "-Cpanic=abort", "-Clto", "-Ccodegen-units=1"])
            .args(["-Crelocation-model=pic", "-Cforce-frame-pointers=yes", "--cap-lints=allow"])
            // Only linking runs the LTO that brings in what it needs of `core`.
            .arg(format!("--emit=obj=runtime{abi}.o,link"))
            .current_dir(&folder)
            .status();
        assert!(status.expect("cannot run rustc").success(), "cannot compile {SOURCES}");
    }
}
