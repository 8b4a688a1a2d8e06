//! Round trips, and the laws that let a fleet be merged in any order and grouping.

use std::collections::BTreeMap;

use fastrand::Rng;
use runahead_recording::{ContextId, Identity, Location, Recording, Rows, Sum};

use crate::random::{for_seeds, recording};

/// Every count, under a name that holds no id, with the build whose profile needs it.
type Meaning = BTreeMap<(String, Identity), u64>;

fn meaning(recording: &Recording) -> Meaning {
    let identity = |place: Location| recording.modules[place.module].identity.clone();
    let name = |place: Location| match identity(place) {
        Identity::Unknown => {
            format!("{:?}+{}", recording.modules[place.module].path, place.offset.0)
        }
        known => format!("{known}+{}", place.offset.0),
    };
    let key = |kind: &str, mut context: ContextId, places: &[Location]| {
        let mut key = format!("{kind} {:?}", places.iter().copied().map(name).collect::<Vec<_>>());
        while let Some((parent, frame)) = recording.contexts.split(context) {
            key += &format!(" < {} {}", name(frame.after_call), frame.tail_call);
            context = parent;
        }
        (format!("{key} < {context:?}"), identity(places[places.len() - 1]))
    };
    let ranges = recording.ranges.iter().map(|(context, range, count)| {
        let ends =
            [range.first, range.last].map(|offset| Location { module: range.module, offset });
        (key("range", context, &ends), count)
    });
    let branches = (recording.branches.iter())
        .map(|(context, branch, count)| (key("branch", context, &[branch.from, branch.to]), count));
    let time =
        recording.time.iter().map(|(context, at, count)| (key("time", context, &[at]), count));
    ranges.chain(branches).chain(time).collect()
}

fn rows(recording: &Recording) -> Rows {
    Rows::from_bytes(&recording.to_bytes()).unwrap()
}

fn fleet(random: &mut Rng) -> Vec<(Recording, u64)> {
    (0..random.usize(1..24)).map(|_| (recording(random), random.u64(1..4))).collect()
}

fn merged(inputs: &[(Recording, u64)]) -> Recording {
    let mut sum = Recording::default();
    inputs.iter().for_each(|(input, weight)| sum.merge(input, *weight));
    sum
}

#[test]
fn a_file_holds_all_of_a_recording() {
    for_seeds(200, |random| {
        let original = recording(random);
        let read = Recording::from_bytes(&original.to_bytes()).unwrap();
        assert_eq!(meaning(&read), meaning(&original));
        assert_eq!(read.statistics, original.statistics);
        assert_eq!(read.to_bytes(), original.to_bytes());
    });
}

#[test]
fn merging_is_weighted_addition() {
    for_seeds(30, |random| {
        let (inputs, mut expected) = (fleet(random), Meaning::new());
        for (input, weight) in &inputs {
            for (key, count) in meaning(input) {
                let total = expected.entry(key).or_default();
                *total = total.saturating_add(count.saturating_mul(*weight));
            }
        }
        assert_eq!(meaning(&merged(&inputs)), expected);
    });
}

#[test]
fn any_order_and_grouping_gives_the_same_file() {
    for_seeds(100, |random| {
        let mut inputs = fleet(random);
        let expected = merged(&inputs).to_bytes();
        loop {
            random.shuffle(&mut inputs);
            let sum = Sum::default();
            let group = inputs.split_off(random.usize(..inputs.len()));
            group.iter().for_each(|(input, weight)| sum.add(&rows(input), *weight));
            inputs.push((sum.finish(), 1));
            if let [(result, _)] = &inputs[..] {
                return assert_eq!(result.to_bytes(), expected);
            }
        }
    });
}

#[test]
fn threads_can_share_a_sum() {
    for_seeds(10, |random| {
        let (inputs, sum) = (fleet(random), Sum::default());
        std::thread::scope(|scope| {
            for (input, weight) in &inputs {
                scope.spawn(|| sum.add(&rows(input), *weight));
            }
        });
        assert_eq!(sum.finish().to_bytes(), merged(&inputs).to_bytes());
    });
}

#[test]
fn each_count_is_in_the_part_of_its_build_and_in_no_other() {
    for_seeds(100, |random| {
        let whole = recording(random);
        let mut expected = BTreeMap::<Identity, Meaning>::new();
        for (key, count) in meaning(&whole) {
            if key.1 != Identity::Unknown {
                expected.entry(key.1.clone()).or_default().insert(key, count);
            }
        }
        let rows = rows(&whole);
        let parts = rows.by_build().map(|(build, part)| (build.clone(), meaning(&part.into())));
        assert_eq!(parts.collect::<BTreeMap<_, _>>(), expected);
    });
}
