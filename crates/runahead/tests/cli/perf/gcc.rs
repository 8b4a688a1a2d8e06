//! `--format afdo2` and `afdo3`, judged by GCC's dumps.

use super::{Project, functions};

/// The dump of `work`, compiled with a recording of the program.
fn dump(project: &Project, gcc: &str) -> String {
    let major: u32 = project
        .run(&format!("{gcc} -dumpversion"))
        .stdout
        .trim()
        .split('.')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let format = if major >= 16 { "afdo3" } else { "afdo2" };
    project.0.record_app();
    let warnings =
        project.run(&format!("runahead gen app.rec --binary app --format {format}")).stderr;
    assert!(!warnings.contains("is read by GCC"), "{warnings}");
    project.run(&format!("{gcc} -O2 -g -fauto-profile=app.afdo -c work.c -fdump-ipa-afdo=dump"));
    let body = project.0.read("dump").rsplit("word work (").next().map(String::from).unwrap();
    body.split("\n}").next().unwrap().to_owned()
}

/// The count of the block that holds `statement`.
#[track_caller]
fn count(dump: &str, statement: &str) -> f64 {
    let before =
        &dump[..dump.rfind(statement).unwrap_or_else(|| panic!("no {statement} in {dump}"))];
    before.rsplit("[count: ").next().unwrap().split(']').next().unwrap().parse().unwrap()
}

/// `$RUNAHEAD_MORE_GCCS` lists other versions to try, separated by spaces.
#[test]
fn gcc_gives_its_blocks_the_recorded_counts() {
    let more = std::env::var("RUNAHEAD_MORE_GCCS").unwrap_or_default();
    for gcc in ["gcc"].into_iter().chain(more.split_whitespace()) {
        let project = Project::built(&format!("{gcc} -g"));
        let dump = dump(&project, gcc);
        let share = count(&dump, "rare (") / count(&dump, " % 100");
        assert!((0.008..0.012).contains(&share), "{gcc}: {share}\n{dump}");
        let inlined = count(&dump, " * 2654435761") / count(&dump, " % 100");
        assert!(
            (0.99..1.01).contains(&inlined) && dump.contains("Indirect call counter"),
            "{dump}"
        );

        let text = project.run("runahead merge --text app.afdo -o -").stdout;
        let targets = text.lines().find(|line| line.contains(" often:")).unwrap();
        assert!(targets.contains(" seldom:") && !text.contains(" rare:"), "{text}");
    }
}

#[test]
fn llvm_s_format_for_gcc_s_build_names_the_right_one() {
    let warnings = |compiler| Project::built(compiler).run("runahead gen app.data").stderr;
    let for_gcc = warnings("gcc -g");
    assert!(for_gcc.contains("GCC reads --format afdo"), "{for_gcc}");
    assert!(!for_gcc.contains("discriminators"), "{for_gcc}");
    assert!(!warnings("clang-@ -g").contains("GCC"));
}

#[test]
fn private_functions_and_clones_have_the_names_that_gcc_looks_up() {
    let project = Project::new();
    project.0.write(
        "app.cpp",
        "
        volatile int sink;
        namespace { __attribute__((noinline)) int step(int x, int by) { return sink = x * by; } }
        __attribute__((noinline)) static int step(long x) { return sink = x; }
        int main() { for (int i = 0; i < 9; i++) sink = step(sink, 3) + step(sink); }",
    );
    project.run("g++ -O3 -g app.cpp -o app");
    assert!(project.run("nm app").stdout.contains(".constprop."));
    project.simulate("app");
    let text = project
        .run("runahead gen app.data --format afdo2; runahead merge --text app.afdo -o -")
        .stdout;
    assert_eq!(functions(&text), ["_ZL4stepl", "_ZN12_GLOBAL__N_14stepEii", "main"]);
    assert!(!text.lines().any(|line| line.starts_with("_Z") && line.ends_with(":0")), "{text}");
}

#[test]
fn gcc_survives_a_vectorized_loop_with_a_line_that_never_ran() {
    let project = Project::new();
    project.0.write(
        "app.c",
        "
        int zeros[64];
        volatile int length = 40;
        __attribute__((noipa)) int sum(int *from, int length) {
            int sum = 0;
            for (int i = 0; i < length; i++)
                if (from[i])
                    sum += i * i;
            return sum;
        }
        int main(void) { for (int i = 0; i < 5000000; i++) sum(zeros, length); }",
    );
    project.run("gcc -O2 -g app.c -o app");
    project.0.record_app();
    project.run("runahead gen app.rec --binary app --format afdo2");
    let text = project.run("runahead merge --text app.afdo -o -").stdout;
    assert!(text.contains("\n 4: 1\n"), "{text}");
    project.run("gcc -O2 -fauto-profile=app.afdo app.c -o app && ./app");
}

#[test]
fn a_build_by_another_compiler_gets_a_warning() {
    let warnings = Project::built("clang-@ -g").run("runahead gen app.data --format afdo3").stderr;
    assert!(warnings.contains("GCC did not build this file"), "{warnings}");
}
