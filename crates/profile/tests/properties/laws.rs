//! The algebra of merging and comparing.

use runahead_profile::{Format, Merger, Overlap, Profile, ReadOptions};

use crate::random::{SHAPES, profile};
use crate::text;

fn sum(inputs: &[(&Profile, u64)]) -> Profile {
    let mut merger = Merger::default();
    inputs.iter().for_each(|&(input, weight)| merger.add(input.clone(), weight).unwrap());
    merger.finish().profile
}

fn triples() -> impl Iterator<Item = [Profile; 3]> {
    (0..50).flat_map(|seed| SHAPES.map(|shape| [0, 1, 2].map(|i| profile(3 * seed + i, shape))))
}

#[test]
fn merging_is_commutative_and_associative() {
    for [a, b, c] in triples() {
        let expected = text(&sum(&[(&a, 1), (&b, 1), (&c, 1)]));
        assert_eq!(text(&sum(&[(&c, 1), (&a, 1), (&b, 1)])), expected);
        assert_eq!(text(&sum(&[(&a, 1), (&sum(&[(&b, 1), (&c, 1)]), 1)])), expected);
    }
}

#[test]
fn a_weight_is_repetition() {
    for [a, b, _] in triples() {
        assert_eq!(text(&sum(&[(&a, 1)])), text(&a));
        assert_eq!(text(&sum(&[(&a, 2), (&b, 1)])), text(&sum(&[(&a, 1), (&b, 1), (&a, 1)])));
    }
}

#[test]
fn merging_files_equals_merging_profiles_and_concatenating_text() {
    for inputs in triples() {
        let mut merger = Merger::default();
        for input in &inputs {
            merger
                .add_file(&input.to_bytes(Format::Text).unwrap(), &ReadOptions::default(), 1)
                .unwrap();
        }
        let expected = text(&sum(&inputs.each_ref().map(|input| (input, 1))));
        assert_eq!(text(&merger.finish().profile), expected);
        let joined = inputs.each_ref().map(text).concat();
        assert_eq!(text(&Profile::from_bytes(joined.as_bytes()).unwrap()), expected);
    }
}

#[test]
fn similarity_is_symmetric_and_ignores_scale() {
    let similarity = |a, b| Overlap::of(a, b, [1, 1]).ok().map(|overlap| overlap.similarity);
    let pairs: Vec<_> = triples().map(|[a, b, _]| (sum(&[(&a, 7)]), a, b)).collect();
    let mut compared = 0;
    for (scaled, a, b) in &pairs {
        if let (Some(forward), Some(backward)) = (similarity(a, b), similarity(b, a)) {
            assert!((0.0..=1.0 + 1e-9).contains(&forward) && (forward - backward).abs() < 1e-9);
            assert!((similarity(a, scaled).unwrap() - 1.0).abs() < 1e-9);
            compared += 1;
        }
    }
    assert!(compared > 100);
}
