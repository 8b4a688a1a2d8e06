//! One profile from several releases, whose binaries are found by build id.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, thread};

use runahead_recording::Identity;

use super::two_releases;
use crate::support::{Folder, Run, llvm_tool, tool};

const GEN: [&str; 6] = ["gen", "fleet", "--program=app", "--format=text", "-o", "-"];

/// Records two releases, then moves them to `store/buildid/ID/{executable,debuginfo}`. Gives the
/// profile that they made while they were in place, and their ids.
fn stored_releases(folder: &Folder) -> (String, [String; 2]) {
    two_releases(folder, 1);
    let profile = folder.runahead(GEN).succeeds().stdout;
    let ids = ["1/app", "2/app"].map(|program| {
        let id = Identity::of_elf(&fs::read(folder.join(program)).unwrap()).hex();
        for (flag, kind) in [("--strip-all", "executable"), ("--only-keep-debug", "debuginfo")] {
            let copy = folder.write(format!("store/buildid/{id}/{kind}"), "");
            folder.command(tool("objcopy")).args([flag, program]).arg(copy).succeeds();
        }
        fs::remove_file(folder.join(program)).unwrap();
        id
    });
    (profile, ids)
}

/// Serves the files under `root`, and gives its URL.
fn mock_server(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = &head[0].split(' ').nth(1).unwrap()[1..];
            let (status, body) = match fs::read(root.join(path)) {
                Ok(body) => (200, body),
                Err(_) if path.starts_with("broken") => (503, Vec::new()),
                Err(_) => (404, b"not found".to_vec()),
            };
            write!(stream, "HTTP/1.0 {status} -\r\nContent-Length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

#[test]
fn releases_in_a_symbol_folder_combine_into_a_profile_that_the_next_build_uses() {
    let folder = Folder::new();
    let (profile, ids) = stored_releases(&folder);
    let headers = |name: &str| profile.lines().filter(|line| line.starts_with(name)).count();
    assert_eq!([headers("old_work:"), headers("new_work:")], [1, 1], "{profile}");
    folder.runahead(GEN).fails_with("--symbol-dir");
    folder.runahead(GEN).arg("--symbol-dir=absent").fails_with("absent is not a folder");
    folder.runahead(["gen", "fleet", "--program=other"]).fails_with("no file named other ran");

    // By the usual names, and by looking at every file.
    for store in ["store/buildid", "store"] {
        assert_eq!(folder.runahead(GEN).args(["--symbol-dir", store]).succeeds().stdout, profile);
    }
    // A name counts for nothing.
    let [first, second] = ids.map(|id| folder.join("store/buildid").join(id));
    for (from, to) in
        [(&first, &folder.join("swap")), (&second, &first), (&folder.join("swap"), &second)]
    {
        fs::rename(from, to).unwrap();
    }
    folder.runahead(&GEN[..4]).args(["--symbol-dir=store/buildid", "-o", "next.prof"]).succeeds();
    assert_eq!(folder.read("next.prof"), profile);

    folder.write("next.c", include_str!("service.c"));
    let mut clang = folder.command(llvm_tool("clang"));
    clang.args(crate::support::PROFILING_FLAGS).args(["-DWORK=new_work", "-S", "-emit-llvm"]);
    let code = clang.args(["-fprofile-sample-use=next.prof", "next.c", "-o-"]).succeeds();
    assert!(code.stdout.contains("branch_weights"));
}

#[test]
fn reports_and_exports_find_releases_in_a_symbol_folder() {
    let folder = Folder::new();
    let (_, [id, _]) = stored_releases(&folder);
    let run = |line: &str| folder.runahead(line.split(' ')).succeeds();
    for command in ["report fleet", "export fleet --format=folded"] {
        let without = run(command);
        assert!(without.stderr.contains("--symbol-dir") && !without.stdout.contains("old_work"));
        let with = run(&format!("{command} --symbol-dir=store"));
        assert!(with.stdout.contains("old_work") && with.stdout.contains("new_work"), "{with:?}");
        assert_eq!(with.stderr, "");
    }
    // What shipped is stripped, and its lines are in the folder.
    let shipped = format!("--binary=store/buildid/{id}/executable");
    let source = run(&format!("report fleet {shipped} --symbol-dir=store --function=old_work"));
    assert!(source.stdout.contains("3 * n + 1"), "{source:?}");
    assert_ne!(run("export fleet --format=ranges --symbol-dir=store").stdout, "");
}

#[test]
fn releases_are_fetched_only_from_the_server_that_is_named_and_are_checked_and_kept() {
    let folder = Folder::new();
    let (profile, ids) = stored_releases(&folder);
    let url = mock_server(folder.join("store"));
    let generate = |flags: &[&str]| -> Command {
        let mut command = folder.runahead(GEN);
        command.env("XDG_CACHE_HOME", folder.join("cache")).env("no_proxy", "*");
        command.env("DEBUGINFOD_URLS", &url).args(flags);
        command
    };
    generate(&[]).fails_with("gone or rebuilt");
    generate(&["--debuginfod", &format!("{url}/empty")]).fails_with("gone or rebuilt");
    generate(&["--debuginfod", &format!("{url}/broken")]).fails_with("status 503");
    for id in &ids {
        folder.write(format!("store/wrong/buildid/{id}/executable"), "<html>Sign in</html>");
    }
    generate(&["--debuginfod", &format!("{url}/wrong")]).fails_with("not that build");

    assert_eq!(generate(&["--debuginfod", &format!("{url}/")]).succeeds().stdout, profile);
    fs::remove_dir_all(folder.join("store")).unwrap();
    let mut again = folder.runahead(&GEN[..4]);
    again.env("XDG_CACHE_HOME", folder.join("cache")).env("no_proxy", "*");
    again.args(["--debuginfod", &url, "-o", "next/"]).succeeds();
    assert_eq!(folder.read("next/app.prof"), profile);
}
