//! The crates depend on each other only as docs/architecture.md says.

use std::fs;
use std::path::Path;

#[test]
fn each_crate_depends_only_on_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").find(|section| section.starts_with("Crates")).unwrap();
    let order: Vec<_> =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let place = |name: &str| order.iter().position(|&listed| listed == name);
    for folder in fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap) {
        let name = folder.file_name().into_string().unwrap();
        assert!(place(&name).is_some(), "{name} is not in the table");
        let manifest = fs::read_to_string(folder.path().join("Cargo.toml")).unwrap();
        for used in manifest
            .lines()
            .filter_map(|line| line.strip_prefix("runahead-")?.split(['.', ' ']).next())
        {
            assert!(place(used) < place(&name), "{name} depends on {used}");
        }
    }
}
