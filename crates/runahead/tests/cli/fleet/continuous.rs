//! `record --interval`, `--cgroup` and `--name`.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use runahead_recording::Counter;

use super::{Running, eventually, files_in, open, service};
use crate::support::{Folder, Run, tool};

const OFTEN: [&str; 3] = ["record", "--overhead=300", "--interval=0.1"];

fn spinning(program: &Path) -> Running {
    Running::start(Command::new(program).arg("0"))
}

/// Starts a recorder that writes to `recordings`, and logs to `log`.
fn recorder(folder: &Folder, args: &[&str]) -> Running {
    let log = File::create(folder.join("log")).unwrap();
    Running::start(folder.runahead(OFTEN).args(args).stderr(log))
}

fn has_recorded(folder: &Folder, program: &Path) -> bool {
    let holds = |path: &Path| open(path).module_shares().iter().any(|ran| ran.0.path == program);
    files_in(&folder.join("recordings")).iter().any(|path| holds(path))
}

#[test]
fn several_processes_are_recorded_until_the_last_ends() {
    let folder = Folder::new();
    let programs = ["a", "b"].map(|name| service(&folder, name, name));
    let services = programs.each_ref().map(|program| spinning(program));
    let mut recorder = recorder(&folder, &["-p", &services.each_ref().map(Running::id).join(",")]);
    eventually("both were recorded", || programs.iter().all(|it| has_recorded(&folder, it)));
    let [first, last] = services;
    drop(first);
    let files = files_in(&folder.join("recordings")).len();
    eventually("more files came", || files_in(&folder.join("recordings")).len() > files + 1);
    drop(last);
    assert!(recorder.0.wait().unwrap().success(), "{}", folder.read("log"));
}

#[test]
fn sigterm_flushes_the_unfinished_interval() {
    let folder = Folder::new();
    let service = spinning(&service(&folder, "app", "work"));
    let args = ["record", "--overhead=300", "--interval=1000", "-p", &service.id()];
    let recorder = Running::start(&mut folder.runahead(args));
    // The service never sleeps, unless it is sampled.
    eventually("samples were taken", || {
        let status = fs::read_to_string(format!("/proc/{}/status", service.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        line.unwrap().trim().parse::<u32>().unwrap() > 30
    });
    assert!(recorder.terminate().success());
    let [file] = &files_in(&folder.join("recordings"))[..] else { panic!("not one file") };
    assert!(!open(file).ranges.is_empty());
}

/// The folder stands in for a cgroup, since making a real one takes privileges.
#[test]
fn a_cgroup_is_followed_as_processes_come_and_go() {
    let folder = Folder::new();
    let [first, second, outsider] = ["a", "b", "c"].map(|name| service(&folder, name, name));
    let service = spinning(&first);
    // It is in the cgroup, and its child is not. Both end when its input is closed.
    let mut shell = folder.command(tool("sh"));
    let mut parent =
        shell.args(["-c", "./c 0 & read -r _; kill $!"]).stdin(Stdio::piped()).spawn().unwrap();
    folder.write("group/cgroup.procs", format!("{}\n0\n{}\n", service.id(), parent.id()));
    let recorder = recorder(&folder, &["--cgroup=group"]);
    eventually("the first was recorded", || has_recorded(&folder, &first));

    drop(service);
    fs::rename(folder.join("group"), folder.join("gone")).unwrap();
    eventually("it warned", || folder.read("log").contains("no process was found"));
    let service = spinning(&second);
    let members = [service.id(), recorder.id(), parent.id().to_string()].join("\n");
    folder.write("group/below/cgroup.procs", members);
    eventually("the second was recorded", || has_recorded(&folder, &second));
    assert!(recorder.terminate().success());
    assert!(!has_recorded(&folder, &outsider) && !folder.read("log").contains("not taken"));
    parent.wait().unwrap();
}

#[test]
fn a_name_finds_processes_that_start_later() {
    let folder = Folder::new();
    let name = format!("ra-{:011x}", fastrand::u64(..1 << 44));
    let [program, other] =
        [(&name, "a"), (&format!("{name}x"), "b")].map(|(name, work)| service(&folder, name, work));
    let recorder = recorder(&folder, &["--name", &name]);
    let _other = spinning(&other);
    eventually("it warned", || folder.read("log").contains("no process was found"));
    let _service = spinning(&program);
    eventually("it was recorded", || has_recorded(&folder, &program));
    assert!(recorder.terminate().success() && !has_recorded(&folder, &other));
}

#[test]
fn the_folder_keeps_within_its_bound() {
    let folder = Folder::new();
    let service = spinning(&service(&folder, "app", "work"));
    folder.write("recordings/mine.txt", [0; 10_000]);
    let recorder = recorder(&folder, &["--max-disk=5kB", "-p", &service.id()]);
    eventually("files were removed", || folder.read("log").matches("removed").count() > 3);
    assert!(recorder.terminate().success());
    let files = files_in(&folder.join("recordings"));
    let bytes: u64 = files.iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(files.len() > 1 && bytes <= 5000, "{files:?} take {bytes} bytes");
    assert!(folder.join("recordings/mine.txt").exists());
}

#[test]
fn a_full_disk_loses_nothing_once_there_is_room() {
    let folder = Folder::new();
    let program = service(&folder, "app", "work");
    fs::create_dir(folder.join("disk")).unwrap();
    // A small disk that only these processes see, with the recorder's log on it too.
    let script = r#"
        set -e
        mount -t tmpfs -o size=256k none disk
        cat /dev/zero >disk/filler 2>/dev/null || true
        ./app 0 & app=$!
        trap 'kill $app' EXIT
        "$@" -o disk/quiet -p $app --duration=0.5 2>disk/log || echo "status $?"
        "$@" -o disk/recordings -p $app 2>log & recorder=$!
        until grep -q 'No space' log; do kill -0 $recorder; sleep 0.05; done
        sleep 1
        rm disk/filler
        until grep -q wrote log; do kill -0 $recorder; sleep 0.05; done
        kill $recorder
        wait $recorder
        cp -r disk/recordings ."#;
    let mut unshare = folder.command(tool("unshare"));
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    let finished = unshare.arg(env!("CARGO_BIN_EXE_runahead")).args(OFTEN).succeeds();
    assert_eq!(finished.stdout, "status 1\n");
    assert_eq!(folder.read("log").matches("No space").count(), 1);
    assert!(has_recorded(&folder, &program));
    let first = open(&files_in(&folder.join("recordings"))[0]);
    assert!(first.statistics.get(Counter::WALL_NANOSECONDS).unwrap() > 1_000_000_000);
}

#[test]
fn mistakes_are_named_before_recording_starts() {
    let folder = Folder::new();
    let service = spinning(&service(&folder, "app", "work"));
    let fails = |args: &[&str], cause| folder.runahead(OFTEN).args(args).fails_with(cause);
    fails(&["--cgroup=no/such.service"], "no/such.service is not a cgroup");
    folder.write("hidden/cgroup.procs", "0\n0\n");
    fails(&["--cgroup=hidden"], "another pid namespace");
    fails(&["--name=a-name-of-16-bytes"], "cut to 15 bytes");
    fails(&["-o", "app", "-p", &service.id()], "-o names a folder");
    folder.write("empty/cgroup.procs", "");
    fails(&["--cgroup=empty", "--duration=0.2"], "nothing was recorded");

    let _first = recorder(&folder, &["-p", &service.id()]);
    eventually("a file came", || !files_in(&folder.join("recordings")).is_empty());
    fails(&["-p", &service.id()], "another recorder writes there");
}
