//! `merge` of folders of recordings.

use std::fs;

use super::{contents, files_in, open, service, two_releases};
use crate::support::{Folder, Run};

#[test]
fn folders_lists_and_groups_give_the_same_file_and_profile() {
    let folder = Folder::new();
    two_releases(&folder, 2);
    let run = |line: &str| folder.runahead(line.split(' ')).succeeds().stdout;
    let read = |name| fs::read(folder.join(name)).unwrap();
    folder.write("fleet/host-0/.runahead-unfinished", "RUNAH");
    run("merge fleet -o all");
    run("merge -j1 fleet/host-2 fleet/host-0/ -o some");
    folder.write("list", "\u{feff}# Yesterday\r\nfleet/host-1\r\n\r\n1, some\r\n");
    run("merge -f list -o grouped");
    assert_eq!(read("grouped"), read("all"));

    run("merge --weighted-input=3,fleet -o weighted");
    let total = |name| open(&folder.join(name)).ranges.iter().map(|row| row.2).sum::<u64>();
    assert_eq!(total("weighted"), 3 * total("all"));

    run("merge fleet --by-build-id -o builds");
    for program in ["1/app", "2/app"] {
        let id = runahead_recording::Identity::of_elf(&read(program)).hex();
        let profile =
            |input: &str| run(&format!("gen {input} --binary {program} --format text -o -"));
        assert_eq!(profile(&format!("builds/{id}.rec")), profile("all"));
        assert_eq!(profile("builds"), profile("all"));
        assert_eq!(profile("fleet"), profile("all"));
    }
    run("merge fleet/host-2 fleet/host-1 fleet/host-0 --by-build-id -o again");
    assert_eq!(contents(&folder.join("again")), contents(&folder.join("builds")));
    folder.runahead(["merge", "fleet", "-o", "fleet/new/sum"]).fails_with("in the input folder");
}

#[test]
fn a_damaged_file_is_named_and_fails_the_merge_unless_it_is_to_be_skipped() {
    let folder = Folder::new();
    two_releases(&folder, 1);
    folder.runahead(["merge", "fleet", "-o", "good"]).succeeds();
    let whole = fs::read(&files_in(&folder.join("fleet/host-0"))[0]).unwrap();
    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;
    let damaged = [
        ("fleet/z-altered.rec", &altered[..]),
        ("fleet/host-1/cut.rec", &whole[..whole.len() - 1]),
        ("fleet/1-zeros.rec", &[0; 100]),
        ("fleet/0-empty.rec", &[]),
    ];
    for (name, bytes) in damaged {
        folder.write(name, bytes);
        folder.runahead(["merge", "fleet", "-o", "sum"]).fails_with(name);
        assert!(!folder.join("sum").exists());
    }
    let warnings = folder.runahead(["merge", "fleet", "--skip-damaged", "-o", "sum"]).succeeds();
    assert!(damaged.iter().all(|(name, _)| warnings.stderr.contains(name)));
    assert_eq!(fs::read(folder.join("sum")).unwrap(), fs::read(folder.join("good")).unwrap());
    let mut merge = folder.runahead(["merge", damaged[0].0, "--skip-damaged", "-o", "none"]);
    merge.fails_with("none of the inputs");
}

#[test]
fn a_lightly_sampled_run_counts_as_much_as_its_cpu_time() {
    let folder = Folder::new();
    let program = service(&folder, "app", "work");
    let [light, heavy] = ["--overhead=1", "--overhead=300"].map(|overhead| {
        folder.runahead(["record", overhead]).arg(&program).arg("1500").succeeds();
        let recording = open(&folder.join("runahead.rec"));
        let bursts = recording.statistics.get(runahead_recording::Counter::BURSTS).unwrap();
        (bursts as f64, recording.ranges.iter().map(|row| row.2 as f64).sum::<f64>())
    });
    assert!(heavy.0 > 2.0 * light.0, "{light:?} {heavy:?}");
    assert!((0.5..2.0).contains(&(light.1 / heavy.1)), "{light:?} {heavy:?}");
}
