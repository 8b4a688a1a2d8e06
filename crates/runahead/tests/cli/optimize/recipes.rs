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

#[test]
fn calls_keep_their_plt_in_a_build_with_a_shared_library() {
    let folder = sources();
    let build = format!(
        "{0} -O2 -shared -fPIC work.c -o libwork.so && {0} -O2 main.c ./libwork.so -o app",
        clang()
    );
    let result =
        proven(&folder, optimize(&folder, &build, "app", "./app").args(["--tune", "--budget=0"]));
    let trials = result["trials"].to_string();
    assert!(trials.contains("-O3") && !trials.contains("PLT"), "{trials}");
}

#[test]
fn functions_are_aligned_unless_the_user_has_chosen() {
    for (flags, is_aligned) in [("-O2", true), ("-Os", false), ("-O2 -falign-functions=2", false)] {
        let folder = sources();
        let build = format!("{} {flags} main.c work.c -o app", clang());
        proven(&folder, &mut optimize(&folder, &build, "app", "./app"));
        let starts = shell(
            &folder,
            r"nm out/optimized | grep -E ' [Tt] .*(main$|work|mix|other)' | cut -c1-16",
        );
        let mut starts = starts.lines().map(|start| u64::from_str_radix(start, 16).unwrap());
        assert_eq!(starts.all(|start| start % 64 == 0), is_aligned, "{flags}");
    }
}
