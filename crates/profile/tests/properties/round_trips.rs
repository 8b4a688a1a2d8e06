//! What is written reads back, whole or in part.

use runahead_profile::{
    Format, Kind, MAX_DEPTH, Profile, ReadOptions, WriteOptions, stored_summary,
};

use crate::random::{NAMES, Shape, files, profile};
use crate::text;

/// The text of `read`, with its hashes resolved.
fn plain_text(mut read: Profile) -> String {
    NAMES.iter().for_each(|name| _ = read.names.intern(name));
    text(&read)
}

#[test]
fn every_format_gives_back_what_was_written() {
    for (profile, options, bytes) in files(60) {
        let read = Profile::from_bytes(&bytes).unwrap();
        assert_eq!(read.summary(), profile.summary());
        assert!(stored_summary(&bytes).unwrap().is_none_or(|stored| stored == profile.summary()));
        assert_eq!(plain_text(read), text(&profile), "{options:?}");
    }
}

#[test]
fn loading_on_demand_equals_loading_all_and_filtering() {
    for (index, (mut profile, options, bytes)) in files(30).enumerate() {
        let name = NAMES[index % NAMES.len()];
        let functions = Some(vec![format!("{name}.llvm.7").into()]);
        let read = Profile::read(&bytes, &ReadOptions { functions, ..ReadOptions::default() });
        profile.retain(|names, context, _| context.frames().any(|f| names.lossy(f.name) == name));
        assert_eq!(plain_text(read.unwrap()), text(&profile), "{options:?}");
    }
}

#[test]
fn flat_records_can_be_skipped() {
    for seed in 0..30 {
        let (whole, mut nested) = (profile(seed, Shape::Probes), profile(seed, Shape::Probes));
        nested.retain(|_, _, samples| !samples.inlinees().is_empty());
        for format in [Format::Text, Format::ExtBinary] {
            let bytes =
                whole.to_bytes(WriteOptions { split_layout: true, ..format.into() }).unwrap();
            let read =
                Profile::read(&bytes, &ReadOptions { skip_flat: true, ..ReadOptions::default() });
            assert_eq!(text(&read.unwrap()), text(&nested));
        }
    }
}

#[test]
fn the_extensible_binary_keeps_flags_and_symbols() {
    let mut written = Profile::from_bytes(b"f.__uniq.1:1:1\n 1: 1\n").unwrap();
    written.kind = Kind {
        partial: true,
        pre_inlined: true,
        flow_sensitive: true,
        unique_suffixes: true,
        ..written.kind
    };
    written.symbols.push(written.names.intern("cold"));
    let bytes = written.to_bytes(WriteOptions { md5: true, ..WriteOptions::default() }).unwrap();
    let read = Profile::from_bytes(&bytes).unwrap();
    assert_eq!(read.kind, written.kind);
    assert_eq!(read.symbols, [read.names.find("cold").unwrap()]);
    assert!(read.find_canonical("f.__uniq.1.llvm.2").is_some());
}

#[test]
fn no_format_cuts_a_name_at_a_nul() {
    let mut profile = Profile::default();
    let name = profile.names.intern("f\0g");
    profile.function_mut(name).total = 1;
    for format in [Format::Text, Format::Binary, Format::ExtBinary, Format::Afdo2, Format::Afdo3] {
        assert!(profile.to_bytes(format).is_err(), "{format:?}");
    }
}

#[test]
fn afdo_strings_may_be_padded_under_any_old_version() {
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    for version in [1, 2, 0x3430_372a] {
        let names = [0x6763_6461, version, 0, 0xaa00_0000, 0, 2, 1, 0, 1, u32::from(b'f')];
        let functions = [0xac00_0000, 0, 1, 4, 0, 1, 1, 0, 2 << 16 | 3, 0, 9, 0];
        let bytes = words(&[&names[..], &functions, &[0xae00_0000, 0, 0, 0xaf00_0000, 0]].concat());
        assert_eq!(text(&Profile::from_bytes(&bytes).unwrap()), "f:9:4\n 2.3: 9\n");
    }
}

#[test]
fn the_deepest_nest_is_read_and_one_deeper_is_refused() {
    for depth in [MAX_DEPTH, MAX_DEPTH + 1] {
        let mut profile = Profile::default();
        let name = profile.names.intern("f");
        (0..depth).fold(profile.function_mut(name), |samples, _| {
            samples.inlinee_mut(Default::default(), name)
        });
        for format in [Format::Text, Format::Binary, Format::ExtBinary, Format::Afdo2] {
            let bytes = profile.to_bytes(format).unwrap();
            match Profile::from_bytes(&bytes) {
                Ok(read) => assert!(depth == MAX_DEPTH && read.to_bytes(format).unwrap() == bytes),
                Err(error) => assert!(depth > MAX_DEPTH && error.to_string().contains("nested")),
            }
        }
    }
}
