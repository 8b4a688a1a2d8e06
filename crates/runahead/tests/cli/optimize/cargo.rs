use super::*;

const MAIN: &str = r#"
#[cfg(not(from_config))]
compile_error!("the user's rustflags were lost");

fn main() {
    let rounds = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", work::collatz(rounds));
}"#;

fn workspace() -> Folder {
    let folder = Folder::new();
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let root =
        "[workspace]\nmembers = ['app', 'work']\nresolver = '2'\n[profile.release]\nstrip = true\n";
    folder.write("Cargo.toml", root);
    folder.write(
        ".cargo/config.toml",
        "[build]\nrustflags = ['--cfg', 'from_config', '-Aunexpected_cfgs']\n",
    );
    let more =
        "[dependencies]\nwork.path = '../work'\n[[bench]]\nname = 'speed'\nharness = false\n";
    folder.write("app/Cargo.toml", package("app") + more);
    for file in ["src/main.rs", "src/bin/second.rs", "examples/sample.rs", "benches/speed.rs"] {
        folder.write(format!("app/{file}"), MAIN);
    }
    folder.write(
        "app/build.rs",
        "fn main() { assert!(std::env::var(\"RUSTC_BOOTSTRAP\").is_err()); }",
    );
    folder.write("work/Cargo.toml", package("work"));
    folder.write(
        "work/src/lib.rs",
        "pub fn collatz(rounds: u64) -> u64 {\n let mut steps = 0;\n for mut n in 1..rounds {\n  while n > 1 {\n\
         n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };\n   steps += 1;\n  }\n }\n steps\n}\n",
    );
    folder
}

fn cargo_runahead(folder: &Folder, options: &[&str]) -> Command {
    let mut command = folder.command(env!("CARGO_BIN_EXE_cargo-runahead"));
    command
        .args(["runahead", "--offline", "-o", "out"])
        .args(QUICK)
        .args(options)
        .args(["--", "500000"]);
    for inherited in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_TARGET_DIR", "RUSTC_BOOTSTRAP"]
    {
        command.env_remove(inherited);
    }
    command
}

#[test]
fn binaries_examples_and_benchmarks_of_a_workspace() {
    let folder = workspace();
    cargo_runahead(&folder, &[]).fails_with("-p app --bin second");
    for options in
        [&["--bin=app", "--bench-args=1000"][..], &["--example=sample"], &["--bench=speed"]]
    {
        proven(&folder, &mut cargo_runahead(&folder, options));
        assert_eq!(shell(&folder, "out/optimized 28"), "387\n");
    }
    assert!(!folder.join("target/release").exists());
}

#[test]
fn a_debug_profile_is_refused() {
    cargo_runahead(&workspace(), &["--bin=app", "--profile=dev"]).fails_with("does not optimize");
}
