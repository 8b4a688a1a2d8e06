//! Random profiles, and the formats that can hold each.

use fastrand::Rng;
use runahead_profile::{
    Context, Format, Frame, Kind, Location, Name, Names, Profile, Samples, WriteOptions, guid,
};

pub const NAMES: [&str; 7] = [
    "main",
    "_Z1fv",
    "_ZL1gv.__uniq.12",
    "ns::h(int, long) const",
    "<T as a::B>::c",
    "größe",
    "x@plt",
];

/// What a profile holds, which decides the formats that fit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// Lines, with totals that are their sums.
    Plain,
    Vtables,
    Probes,
    Contexts,
}

pub const SHAPES: [Shape; 4] = [Shape::Plain, Shape::Vtables, Shape::Probes, Shape::Contexts];

struct Maker {
    rng: Rng,
    names: Names,
    shape: Shape,
}

impl Maker {
    fn name(&mut self) -> Name {
        self.names.intern(self.rng.choice(NAMES).unwrap())
    }

    fn location(&mut self) -> Location {
        let offset = self.rng.choice([0, 1, 2, 300, 65535]).unwrap();
        Location::new(offset, self.rng.choice([0, 0, 1, 513]).unwrap())
    }

    fn count(&mut self) -> u64 {
        self.rng.u64(..1 << 40) >> self.rng.u32(..42)
    }

    fn samples(&mut self, name: Name, depth: u32) -> Samples {
        let mut samples = Samples::default();
        for _ in 0..self.rng.u32(..6) {
            let (location, callee, count) = (self.location(), self.name(), self.count());
            match self.rng.u32(..5) {
                0 => samples.add_target(location, callee, count),
                1 if self.shape == Shape::Vtables => samples.add_vtable(location, callee, count),
                2 if depth < 3 && self.shape != Shape::Contexts => {
                    let inlinee = self.samples(callee, depth + 1);
                    samples.total += inlinee.total;
                    samples.inlinee_mut(location, callee).merge(inlinee);
                }
                _ => {
                    samples.add_count(location, count);
                    samples.total += count;
                }
            }
        }
        if matches!(self.shape, Shape::Probes | Shape::Contexts) {
            samples.checksum = guid(self.names.text(name));
            samples.attributes = self.rng.u32(..8);
        }
        samples
    }
}

pub fn profile(seed: u64, shape: Shape) -> Profile {
    let mut maker = Maker { rng: Rng::with_seed(seed), names: Names::default(), shape };
    let mut profile = Profile::default();
    for _ in 0..maker.rng.u32(1..6) {
        let depth = if shape == Shape::Contexts { maker.rng.u32(..4) } else { 0 };
        let callers =
            (0..depth).map(|_| Frame { name: maker.name(), location: maker.location() }).collect();
        let name = maker.name();
        let mut samples = maker.samples(name, 0);
        samples.head = maker.count();
        profile.function_mut(Context { callers, name }).merge(samples);
    }
    profile.names = maker.names;
    profile.kind = Kind {
        context_sensitive: shape == Shape::Contexts,
        probe_based: matches!(shape, Shape::Probes | Shape::Contexts),
        ..Kind::default()
    };
    profile
}

pub fn encodings(shape: Shape) -> Vec<WriteOptions> {
    let extensible = WriteOptions { vtables: shape == Shape::Vtables, ..WriteOptions::default() };
    let mut all =
        vec![Format::Text.into(), extensible, WriteOptions { compress: true, ..extensible }];
    all.push(WriteOptions { md5: true, ..extensible });
    if shape != Shape::Contexts {
        all.push(WriteOptions { split_layout: true, ..extensible });
    }
    if shape == Shape::Plain {
        all.extend([Format::Binary, Format::Afdo2, Format::Afdo3].map(WriteOptions::from));
    }
    all
}

/// Profiles of every shape, each in every encoding that fits.
pub fn files(seeds: u64) -> impl Iterator<Item = (Profile, WriteOptions, Vec<u8>)> {
    (0..seeds).flat_map(|seed| SHAPES.map(|shape| (seed, shape))).flat_map(|(seed, shape)| {
        encodings(shape).into_iter().map(move |options| {
            let profile = profile(seed, shape);
            let bytes = profile.to_bytes(options).unwrap();
            (profile, options, bytes)
        })
    })
}
