use super::*;

#[test]
fn bolt_keeps_the_debug_info() {
    let folder = sources();
    let build = format!("{} -g", one_line_build());
    proven(&folder, optimize(&folder, &build, "app", "./app").arg("--bolt"));
    assert!(shell(&folder, "readelf -S out/optimized").contains(".bolt.org.text"));
    let lookup = format!(
        "llvm-symbolizer-{LLVM_VERSION} -e out/optimized 0x$(nm out/optimized | sed -n 's/ T work$//p')"
    );
    assert!(shell(&folder, &lookup).contains("work.c:"));
}

#[test]
fn tuning_tries_every_ingredient_and_drops_what_does_not_build() {
    let folder = sources();
    // Bitcode is no ELF file, so this fails with LTO.
    let build =
        format!("{0} -O2 -c work.c && readelf -h work.o && {0} -O2 main.c work.o -o app", clang());
    let result = proven(&folder, optimize(&folder, &build, "app", "./app").arg("--tune"));
    let trials = result["trials"].as_array().unwrap();
    assert!(trials[0]["outcome"].as_str().unwrap().starts_with("dropped"), "{result:#}");
    assert!(
        trials.len() >= 5 && trials[1..].iter().all(|trial| trial["speedup"].is_number()),
        "{result:#}"
    );
    assert!(!result["recipe"].as_str().unwrap().contains("LTO"));

    shell(&folder, &build);
    assert!(same_files(&folder, ["app", "out/baseline"]));
}

#[test]
fn tuning_keeps_to_its_budget() {
    let folder = sources();
    let result = proven(
        &folder,
        optimize(&folder, &one_line_build(), "app", "./app").args(["--tune", "--budget=0"]),
    );
    assert_eq!(result["recipe"], "profile + inlining");
    assert!(result["trials"][0]["outcome"].as_str().unwrap().starts_with("skipped"));
}
