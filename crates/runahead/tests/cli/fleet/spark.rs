//! The Spark job, on a cluster of two executor processes. `scripts/test-spark` runs this.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{contents, two_releases};
use crate::support::{Folder, Run, tool};

#[test]
#[ignore = "needs Spark"]
fn spark_gives_the_files_that_one_machine_gives() {
    let folder = Folder::new();
    two_releases(&folder, 20);
    folder.runahead(["merge", "fleet", "--by-build-id", "-o", "local"]).succeeds();
    // Each executor has a working folder of its own.
    let (log, ours) = (folder.join("executors"), env!("CARGO_BIN_EXE_runahead"));
    let script = format!("#!/bin/sh\npwd >>'{}'\nexec '{ours}' \"$@\"\n", log.display());
    fs::set_permissions(folder.write("runahead", script), PermissionsExt::from_mode(0o755))
        .unwrap();
    let job = || {
        let mut command = folder.command(tool("spark-submit"));
        command.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_HOSTNAME", "localhost");
        command.args(["--master", "local-cluster[2,1,1024]"]);
        for setting in [
            "spark.ui.enabled=false",
            "spark.scheduler.minRegisteredResourcesRatio=1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime=10min",
            "spark.network.timeout=10min",
        ] {
            command.args(["--conf", setting]);
        }
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../spark/merge_fleet.py"));
        command.args(["fleet", "--runahead=./runahead", "-o", "spark"]);
        command
    };

    folder.write("fleet/host-0/.runahead-unfinished", "RUNAH");
    folder.write("fleet/host-1/cut.rec", "RUNAHEAD\x01\0\0\0\x05");
    folder.write("fleet/host-2/empty.rec", "");
    let names = ["host-1/cut.rec", "host-2/empty.rec"];
    // spark-submit sends all that the job prints to standard output.
    let failed = job().finishes();
    assert!(names.iter().all(|name| failed.stdout.contains(name)), "{failed:?}");
    assert!(!failed.status.success() && !folder.join("spark").exists());

    fs::remove_file(&log).unwrap();
    let skipped = job().args(["--skip-damaged", "--partitions=24"]).succeeds();
    assert!(names.iter().all(|name| skipped.stdout.contains(name)), "{skipped:?}");
    assert_eq!(contents(&folder.join("spark")), contents(&folder.join("local")));
    assert_eq!(folder.read("executors").lines().collect::<BTreeSet<_>>().len(), 2);
}
