use super::*;
use crate::support::llvm_tool;

#[test]
fn a_built_tree_with_its_own_compiler_and_flags_is_left_as_it_was() {
    let folder = sources();
    let makefile = format!(
        "override CC = {}\noverride CFLAGS = -O2 -Werror\napp: main.o work.o\n\t$(CC) -s $^ -o $@\n\tstrip $@\n",
        llvm_tool("clang").display()
    );
    folder.write("Makefile", makefile);
    shell(&folder, "make && cp app before && touch -d 2020-02-02 foreign.o");
    let result = proven(&folder, &mut optimize(&folder, "make -j2", "app", "./app"));
    assert_eq!(result["verdict"], "within_noise", "one round proves nothing");
    assert!(
        same_files(&folder, ["before", "out/baseline"]) && same_files(&folder, ["before", "app"])
    );
    assert_eq!(shell(&folder, "out/optimized"), shell(&folder, "./before"));
    assert_eq!(shell(&folder, "make -q && date -r foreign.o +%F"), "2020-02-02\n");
}

#[test]
fn cmake_with_a_versioned_shared_library() {
    let folder = sources();
    folder.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_library(work SHARED work.c)\n\
         set_target_properties(work PROPERTIES VERSION 1.2 SOVERSION 1)\n\
         add_executable(app main.c)\ntarget_link_libraries(app work)\n",
    );
    let build =
        format!("CC={} cmake -B b -GNinja -DCMAKE_BUILD_TYPE=Release && cmake --build b", clang());
    let earlier = folder.write("out/optimized-files/libearlier.so", "");
    proven(&folder, &mut optimize(&folder, &build, "b/app", "b/app"));
    assert!(!earlier.exists());
    let library = |variant| format!("out/{variant}-files/libwork.so.1");
    assert!(same_files(&folder, [&library("baseline"), "b/libwork.so"]));
    assert!(!same_files(&folder, [&library("baseline"), &library("optimized")]));
    assert!(!folder.read("b/CMakeCache.txt").contains("runahead"));
    assert_eq!(
        shell(&folder, "LD_LIBRARY_PATH=out/optimized-files out/optimized"),
        shell(&folder, "b/app")
    );
}

#[test]
fn meson_with_the_users_own_lto() {
    let folder = sources();
    folder.write("meson.build", "project('app', 'c')\nexecutable('app', 'main.c', link_with: static_library('w', 'work.c'))\n");
    let options = "--buildtype=release -Db_lto=true -Db_lto_mode=thin";
    shell(
        &folder,
        &format!("CC={} AR=llvm-ar-{LLVM_VERSION} CC_LD=lld meson setup b {options}", clang()),
    );
    proven(&folder, &mut optimize(&folder, "meson compile -C b", "b/app", "b/app"));
}

#[test]
fn autotools_with_libtool() {
    let folder = sources();
    folder.write(
        "configure.ac",
        "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    );
    folder.write(
        "Makefile.am",
        "lib_LTLIBRARIES = libwork.la\nlibwork_la_SOURCES = work.c\n\
         bin_PROGRAMS = app\napp_SOURCES = main.c\napp_LDADD = libwork.la\n",
    );
    shell(&folder, &format!("autoreconf -i && ./configure CC={} && make", clang()));
    let result = proven(&folder, &mut optimize(&folder, "make", ".libs/app", "./app"));
    assert_eq!(result["companions"].as_array().unwrap().len(), 1);
}

#[test]
fn gcc_reads_its_own_format() {
    let folder = sources();
    let result =
        proven(&folder, &mut optimize(&folder, "gcc -O2 main.c work.c -o app", "app", "./app"));
    assert!(result["profile"].as_str().unwrap().ends_with(".afdo"));
}

#[test]
fn paths_may_hold_spaces_and_quotes() {
    let folder = sources();
    let odd = folder.join("it's \"a\" dir, too");
    std::fs::create_dir(&odd).unwrap();
    let build = format!("{} -O2 main.c work.c -o \"$ODD/my app\"", clang());
    let mut command =
        optimize(&folder, &build, odd.join("my app").to_str().unwrap(), "\"$ODD/my app\"");
    proven(&folder, command.env("ODD", &odd).env("TMPDIR", &odd));
}

#[test]
fn a_compiler_server_is_passed_by() {
    let folder = sources();
    // Stands in for a launcher that would compile elsewhere.
    folder.gcc("sccache", "int main(void) { return 1; }", &[]);
    proven(
        &folder,
        &mut optimize(&folder, &format!("./sccache {}", one_line_build()), "app", "./app"),
    );
}
