//! Recordings from real hardware, judged by perf.

use std::collections::BTreeMap;
use std::fs;

use runahead_recording::Recording;

use super::Project;
use crate::support::public_data;

#[test]
#[ignore = "needs other projects' data"]
fn every_recording_holds_the_branches_that_perf_prints() {
    let files = fs::read_dir(public_data().join("public-recordings"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| fs::read(path).unwrap().starts_with(b"PERFILE2")).collect();
    assert!(files.len() >= 2);
    for file in files {
        let project = Project::new();
        fs::copy(&file, project.0.join("in.data")).unwrap();
        project.run("perf script -f -i in.data --show-mmap-events -F pid,ip,brstack > in.txt");
        let branches = |input: &str| {
            project.run(&format!("runahead merge {input} -o out.rec"));
            let recording =
                Recording::from_bytes(&fs::read(project.0.join("out.rec")).unwrap()).unwrap();
            let named = |at: runahead_recording::Location| {
                (recording.modules[at.module].path.clone(), at.offset)
            };
            BTreeMap::from_iter(
                recording
                    .branches
                    .iter()
                    .map(|(_, branch, count)| ((named(branch.from), named(branch.to)), count)),
            )
        };
        let direct = branches("in.data");
        assert_eq!(direct, branches("in.txt"), "{}", file.display());
        let printed = project.0.read("in.txt").matches("/0x").count();
        assert_eq!(direct.values().sum::<u64>(), printed as u64, "{}", file.display());
    }
}
