//! LLVM's own test profiles.

use std::fs;

use super::{Tools, assert_same};
use crate::support::public_data;

#[test]
#[ignore = "needs RUNAHEAD_PUBLIC_DATA"]
fn every_public_profile_reads_and_writes_as_in_llvm() {
    let (tools, mut checked) = (Tools::new(), 0);
    for folder in ["SampleProfile", "llvm-profdata"] {
        for entry in fs::read_dir(public_data().join("public-profiles").join(folder)).unwrap() {
            let entry = entry.unwrap();
            let name = entry.file_name().into_string().unwrap();
            tools.0.write(&name, fs::read(entry.path()).unwrap());
            let expected = tools.llvm(&format!("merge -sample -text {name}"));
            assert_same(&tools.ours(&format!("merge -sample -text {name}")), &expected, &name);
            // LLVM's summary wraps around where ours saturates.
            let saturates = tools.ours(&format!("show {name}")).contains(&u64::MAX.to_string());
            tools.agree(&format!("show -sample -detailed-summary={} {name}", !saturates));
            tools.ours(&format!("merge -sample {name} -o ours"));
            assert_same(&tools.llvm("merge -sample -text ours"), &expected, &name);
            checked += 1;
        }
    }
    assert!(checked > 100);
}
