//! Laws over random profiles, with llvm-ctxprof-util as the judge of both encodings.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use runahead_contextual::{Overlap, Place, Profile, Version};

/// Distinct functions, whose GUID fixes the number of their counters.
fn functions(rng: &mut Rng, most: usize, mut more: impl FnMut(&mut Rng) -> String) -> String {
    let mut guids = [1, 2, 3, 19, u64::MAX - 1, 1 << 63];
    rng.shuffle(&mut guids);
    let count = rng.usize(..=most);
    let function = |guid: &u64| {
        let counters: Vec<_> =
            (0..=guid % 20).map(|_| 1 + (rng.u64(..) >> rng.u8(16..64))).collect();
        format!("{{Guid: {guid}, Counters: {counters:?}{}}}", more(rng))
    };
    format!("[{}]", guids[..count].iter().map(function).collect::<Vec<_>>().join(", "))
}

fn call_sites(rng: &mut Rng, depth: usize) -> String {
    let count = rng.usize(..=depth.min(2));
    let sites = (0..count).map(|_| functions(rng, 2, |rng| call_sites(rng, depth - 1)));
    format!(", Callsites: [{}]", sites.collect::<Vec<_>>().join(", "))
}

fn random_yaml(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let roots = functions(rng, 3, |rng| {
        let (total, unhandled) = (rng.u8(1..), functions(rng, 2, |_| String::new()));
        format!(", TotalRootEntryCount: {total}, Unhandled: {unhandled}{}", call_sites(rng, 12))
    });
    format!("{{Contexts: {roots}, FlatProfiles: {}}}", functions(rng, 3, |_| String::new()))
}

fn read(data: impl AsRef<[u8]>) -> Profile {
    Profile::from_bytes(data.as_ref()).unwrap()
}

fn yaml(profile: &Profile) -> Vec<u8> {
    let mut text = Vec::new();
    profile.write_yaml(&mut text).unwrap();
    text
}

fn llvm(subcommand: &str, input: &[u8]) -> Vec<u8> {
    let mut command = Command::new("llvm-ctxprof-util-22");
    let child = command.arg(subcommand).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("the tests need llvm-ctxprof-util-22; run scripts/setup");
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

fn sum(parts: &[(&Profile, u64)]) -> Profile {
    let mut sum = Profile::default();
    parts.iter().for_each(|(part, weight)| sum.merge(part, *weight).unwrap());
    sum
}

#[test]
fn llvm_reads_our_files_and_we_read_its() {
    for seed in 0..12 {
        let text = random_yaml(seed);
        let profile = read(&text);
        assert_eq!(read(llvm("fromYAML", text.as_bytes())), profile, "seed {seed}");
        let theirs = llvm("toYAML", &profile.to_bytes());
        assert_eq!(String::from_utf8(yaml(&profile)), String::from_utf8(theirs), "seed {seed}");
    }
}

#[test]
fn both_encodings_of_both_versions_round_trip() {
    for seed in 0..60 {
        let profile = read(random_yaml(seed));
        let old = read(Profile { version: Version::One, ..profile.clone() }.to_bytes());
        assert!(old.roots.values().map(|r| &r.tree).eq(profile.roots.values().map(|r| &r.tree)));
        for profile in [profile, old] {
            assert_eq!(read(profile.to_bytes()), profile, "seed {seed}");
            assert_eq!(read(yaml(&profile)), profile, "seed {seed}");
        }
    }
}

#[test]
fn a_file_from_llvm_19_has_no_magic() {
    let profile = read("- {Guid: 1, Counters: [2], Callsites: [[{Guid: 3, Counters: [4]}]]}");
    let bytes = profile.to_bytes();
    let info_words = u32::from_le_bytes(bytes[8..12].try_into().unwrap()) as usize;
    assert_eq!(read(&bytes[12 + 4 * info_words..]), profile);
}

#[test]
fn merging_is_a_sum_and_overlap_ignores_scale() {
    for seed in 0..30 {
        let [a, b, c] = [0, 100, 200].map(|offset| read(random_yaml(seed + offset)));
        let all = sum(&[(&a, 2), (&b, 1), (&c, 1)]);
        assert_eq!(all, sum(&[(&sum(&[(&c, 1), (&a, 1)]), 1), (&b, 1), (&a, 1)]));
        assert_eq!(read(all.to_bytes()), all);
        let flat =
            |profile: &Profile| Profile { flat: profile.flatten().unwrap(), ..Profile::default() };
        assert_eq!(flat(&all), sum(&[(&flat(&a), 2), (&flat(&b), 1), (&flat(&c), 1)]));

        let overlap = |a, b| Overlap::of(a, b).unwrap();
        let tripled = sum(&[(&all, 3)]);
        assert!((overlap(&all, &tripled).unwrap().by_context - 1.0).abs() < 1e-9);
        assert!(overlap(&a, &b).is_none_or(|ab| ab.by_context <= ab.by_function + 1e-9));
    }
}

#[test]
fn namesakes_within_a_build_merge_but_a_changed_function_does_not() {
    let flat = |counters| read(format!("FlatProfiles: [{{Guid: 1, Counters: {counters}}}]"));
    let root = read("Contexts: [{Guid: 1, Counters: [1, 2]}]");
    assert!(flat("[1]").merge(&flat("[1, 2]"), 1).is_err());
    assert!(flat("[1]").merge(&root, 1).is_err());
    let both = Profile { flat: flat("[1]").flat, ..root };
    assert_eq!(sum(&[(&both, 1), (&both, 2)]).flat[&1], [3]);
    assert!(both.flatten().is_err());
}

#[test]
fn contexts_that_never_ran_are_left_out_of_yaml() {
    let callees = "{Guid: 2, Counters: [0]}, {Guid: 3, Counters: [0], Callsites: [[{Guid: 4, Counters: [1]}]]}";
    let profile = read(format!("- {{Guid: 1, Counters: [1], Callsites: [[{callees}]]}}"));
    assert!(profile.roots[&1].tree.contexts().map(|context| context.guid).eq([1, 3, 4]));
}

#[test]
fn an_empty_profile_is_recognized() {
    for version in [Version::One, Version::Four] {
        assert!(Profile::recognizes(&yaml(&Profile { version, ..Profile::default() })));
    }
    assert!(!Profile::recognizes(b"[]:1:0\n 1: 1\n"));
}

#[test]
fn a_deep_tree_needs_no_stack() {
    const DEPTH: usize = 20_000;
    let (leaf, open) = ("{Guid: 2, Counters: [1]}", "{Guid: 1, Counters: [1], Callsites: [[], [");
    let close = format!(", {leaf}], [], [{leaf}]]}}");
    let profile =
        read(format!("[{}{{Guid: 1, Counters: [1]}}{}]", open.repeat(DEPTH), close.repeat(DEPTH)));
    assert!(read(profile.to_bytes()) == profile && read(yaml(&profile)) == profile);
    assert_eq!(sum(&[(&profile, 1), (&profile, 1)]).flatten().unwrap()[&2], [4 * DEPTH as u64]);
}

#[test]
fn mistakes_in_yaml_are_named_with_their_place() {
    for (text, line, cause) in [
        ("", 1, "empty"),
        ("Contexts:\n  - Counters: [1]", 2, "no `Guid`"),
        ("Contexts:\n  - Guid: 1\n    Counters: []", 2, "needs `Counters`"),
        ("Contexts:\n  - Guid: 1\n    Counter: [1]", 3, "not \"Counter\""),
        ("Contexts:\n  - Guid: 1\n    Guid: 2", 3, "given twice"),
        ("Contexts:\n  - Guid: 18446744073709551616", 2, "whole number"),
        ("- {Guid: 1, Counters: [1]}\n- {Guid: 1, Counters: [1]}", 2, "listed twice"),
        ("- Guid: 1\n  Counters: [1]\n  Callsites:\n    - Guid: 2", 4, "a call site"),
        ("FlatProfiles:\n---\nFlatProfiles:", 3, "second document"),
    ] {
        let error = Profile::from_bytes(text.as_bytes()).unwrap_err();
        let is_there = matches!(error.place, Place::Line(at, _) if at == line);
        assert!(is_there && error.cause.contains(cause), "{text:?}: {error}");
    }
}

/// `RUNAHEAD_FUZZ_ROUNDS` makes this run longer.
#[test]
fn damage_gives_an_error_or_a_sound_profile() {
    let rounds = std::env::var("RUNAHEAD_FUZZ_ROUNDS").map_or(20, |text| text.parse().unwrap());
    for seed in 0..rounds {
        let (profile, rng) = (read(random_yaml(seed)), &mut Rng::with_seed(seed));
        let bytes = profile.to_bytes();
        assert!(Profile::from_bytes(&bytes[..rng.usize(..bytes.len())]).is_err());
        for original in [&bytes, &yaml(&profile)].repeat(20) {
            let mut data = original.clone();
            let [at, from] = [(); 2].map(|()| rng.usize(..data.len()));
            match rng.u8(..4) {
                0 => data[at] ^= 1 << rng.u8(..8),
                1 => data[at] = rng.choice(*b"-:[]{},&*!#\"'|\n\t 0\xff").unwrap(),
                2 => drop(data.drain(at..data.len().min(at + rng.usize(..32)))),
                _ => drop(
                    data.splice(at..at, original[from..].iter().copied().take(rng.usize(..64))),
                ),
            }
            Profile::recognizes(&data);
            if let Ok(profile) = Profile::from_bytes(&data) {
                assert_eq!(read(profile.to_bytes()), profile, "seed {seed}");
            }
        }
    }
}
