//! What GCC looks up in a profile, where that differs from LLVM.

use runahead_profile::{Location, Profile, Samples};
use rustc_hash::FxHashMap;

use crate::{Counts, Error, Program, Warning};

/// The first GCC that tells the blocks of one line apart when it reads a profile.
const FIRST_WITH_DISCRIMINATORS: u32 = 13;
/// The first that reads version 3, keeps dots in names, and numbers the copies of a line.
const FIRST_WITH_COPIES: u32 = 16;

/// The GCC that a profile is for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Gcc {
    file_version: u32,
    /// That of the compiler that built the binary, whose discriminators it has. 0 if that is no GCC.
    major: u32,
}

impl Gcc {
    /// The key of a line, from its place in the debug info.
    pub fn location(self, raw: Location) -> Location {
        let mask = match self.major {
            ..FIRST_WITH_DISCRIMINATORS => 0,
            FIRST_WITH_COPIES.. => 0xff,
            _ => 0xffff,
        };
        Location::new(raw.offset, raw.discriminator & mask)
    }

    /// How many iterations of the source one execution of a vectorized loop stands for.
    pub fn multiplicity(self, discriminator: u32) -> u32 {
        if self.major >= FIRST_WITH_COPIES { (discriminator >> 8 & 0x7f).max(1) } else { 1 }
    }

    pub fn warning(self) -> Option<Warning> {
        let fits = self.major > 0 && (self.major >= FIRST_WITH_COPIES) == (self.file_version >= 3);
        (!fits).then_some(Warning::OtherCompiler { version: self.file_version, major: self.major })
    }

    /// The last step for a line profile.
    pub fn adapt(self, profile: &mut Profile) {
        for (context, samples) in profile.functions_mut() {
            rejoin_parts(context.name, samples);
        }
        if self.file_version < 3 {
            keep_hottest_of_each_stem(profile);
            profile.functions_mut().for_each(|(_, samples)| samples.walk_mut(&mut raise_zeros));
        }
    }
}

impl Program<'_> {
    /// Keys profiles as GCC's AutoFDO file of `file_version` needs. The hottest code in `counts`
    /// tells which GCC built the binary.
    pub fn for_gcc(mut self, file_version: u32, counts: &Counts) -> Result<Self, Error> {
        self.gcc = Some(Gcc { file_version, major: self.gcc_version(counts)?.unwrap_or(0) });
        Ok(self)
    }

    /// Says which format to choose instead of LLVM's, if GCC built the binary.
    pub(crate) fn built_by_gcc(&self, counts: &Counts) -> Result<Option<Warning>, Error> {
        Ok(self.gcc_version(counts)?.map(|major| Warning::BuiltByGcc {
            major,
            version: if major >= FIRST_WITH_COPIES { 3 } else { 2 },
        }))
    }

    fn gcc_version(&self, counts: &Counts) -> Result<Option<u32>, Error> {
        let described = counts.ranges().filter(|(range, _)| self.debug_info.describes(range.first));
        let Some((hottest, _)) = described.max_by_key(|entry| entry.1) else { return Ok(None) };
        Ok(self.debug_info.producer(hottest.first)?.and_then(major_version))
    }
}

/// From a text such as `GNU C++17 12.2.0 -O2`.
fn major_version(producer: &[u8]) -> Option<u32> {
    let mut words = str::from_utf8(producer).ok()?.strip_prefix("GNU ")?.split(' ');
    words.find_map(|word| word.split_once('.')?.0.parse().ok())
}

/// GCC splits functions after it has read the profile. A part that it then inlines again shows as
/// a call of the function to itself, on the line of its header.
fn rejoin_parts(name: runahead_profile::Name, samples: &mut Samples) {
    for mut inlinee in samples.take_inlinees() {
        rejoin_parts(inlinee.name, &mut inlinee.samples);
        if inlinee.name == name && inlinee.location.offset == 0 {
            inlinee.samples.total = 0;
            samples.merge(inlinee.samples);
        } else {
            samples.inlinee_mut(inlinee.location, inlinee.name).merge(inlinee.samples);
        }
    }
}

/// GCC 12 divides by the count of each block of a loop that it vectorizes, and crashes on 0.
fn raise_zeros(samples: &mut Samples) {
    let unrun = samples.lines().iter().filter(|line| line.count == 0);
    for location in unrun.map(|line| line.location).collect::<Vec<_>>() {
        samples.add_count(location, 1);
    }
}

/// Up to version 15, GCC cuts names at their first dot, and the last record of a name wins.
fn keep_hottest_of_each_stem(profile: &mut Profile) {
    let stem = |name: &[u8]| name.split(|&byte| byte == b'.').next().unwrap_or(name).to_vec();
    let mut hottest = FxHashMap::default();
    for (context, _) in profile.hottest_first() {
        hottest.entry(stem(profile.names.text(context.name))).or_insert(context.name);
    }
    profile.retain(|names, context, _| hottest[&stem(names.text(context.name))] == context.name);
}
