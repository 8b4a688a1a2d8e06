//! Adding up profiles. Files are taken in a few records at a time, so memory follows the result.

use std::mem;

use indexmap::IndexMap;
use indexmap::map::Entry;

use runahead_files::Printable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::add::Adder;
use crate::{
    Context, Inlinee, Kind, KindMismatch, Name, Names, Profile, ReadError, Samples, parallel,
};

const RECORDS_PER_TASK: usize = 64;

/// A function that was seen with two checksums, which means from two versions of its source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The function, and where it is inlined if it is.
    pub function: String,
    /// The checksum and total of the version with more samples, which is in the result.
    pub kept: (u64, u64),
    /// The checksum and total of the version that was left out.
    pub dropped: (u64, u64),
}

/// The result of a [`Merger`].
#[derive(Debug)]
pub struct Merged {
    /// The sum.
    pub profile: Profile,
    /// Whether any count was clamped to 2^64 - 1.
    pub saturated: bool,
    /// What had to be left out.
    pub conflicts: Vec<Conflict>,
}

/// A running sum of profiles. The result does not depend on their order.
#[derive(Debug, Default)]
pub struct Merger {
    pub(crate) profile: Profile,
    /// How many inputs are complete.
    inputs: usize,
    renames: FxHashMap<Name, Name>,
    /// Other versions of the record at an index, by checksum.
    rivals: IndexMap<(usize, u64), Samples, FxBuildHasher>,
    /// For each record, the last input that had it, and with which checksum.
    origins: Vec<(usize, u64)>,
    saturated: bool,
}

/// Records whose names index `names`, and whose lists may be in any order and hold repeats.
pub(crate) struct Batch<'a> {
    pub records: Vec<(Context, Samples)>,
    pub names: &'a [Name],
}

fn adder() -> Adder {
    Adder { saturated: false, separate_checksums: true }
}

impl Merger {
    /// Calls the function `old` `new` in the inputs still to come: as a record, a caller, an inlinee
    /// and a call target.
    pub fn rename(&mut self, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) {
        let names = &mut self.profile.names;
        self.renames.insert(names.intern(old), names.intern(new));
    }

    /// Adds a profile, with its counts multiplied by `weight`. An error leaves the sum unchanged.
    pub fn add(&mut self, mut other: Profile, weight: u64) -> Result<(), ReadError> {
        self.accepts(other.kind)?;
        let import = |name| self.profile.names.import(&other.names, name);
        let names: Vec<_> = other.names.iter().map(import).collect();
        self.profile.symbols.extend(other.symbols.iter().map(|symbol| names[symbol.index()]));
        let batch = Batch { records: other.take_functions().collect(), names: &names };
        self.add_batches(vec![batch], weight, u32::MAX)?;
        Ok(self.end_input(other.kind)?)
    }

    fn accepts(&self, kind: Kind) -> Result<(), KindMismatch> {
        if self.inputs == 0 { Ok(()) } else { self.profile.kind.matches(kind) }
    }

    pub(crate) fn end_input(&mut self, kind: Kind) -> Result<(), KindMismatch> {
        self.accepts(kind)?;
        let sum = self.profile.kind;
        self.profile.kind = Kind {
            pre_inlined: kind.pre_inlined || sum.pre_inlined,
            flow_sensitive: kind.flow_sensitive || sum.flow_sensitive,
            unique_suffixes: kind.unique_suffixes || sum.unique_suffixes,
            partial: kind.partial && (sum.partial || self.inputs == 0),
            ..kind
        };
        self.inputs += 1;
        self.profile.symbols.sort_unstable();
        self.profile.symbols.dedup();
        Ok(())
    }

    pub(crate) fn add_batches(
        &mut self,
        mut batches: Vec<Batch>,
        weight: u64,
        discriminator_mask: u32,
    ) -> Result<(), ReadError> {
        let adopt = |Batch { records, names }: &mut Batch| {
            let rename = |name: Name| {
                let name = names[name.index()];
                *self.renames.get(&name).unwrap_or(&name)
            };
            let mut adder = adder();
            for (context, samples) in records {
                context.rename(rename);
                adder.adopt(samples, weight, discriminator_mask, rename);
            }
            adder.saturated
        };
        self.saturated |= parallel::map(&mut batches, adopt).contains(&true);

        let mut known = Vec::new();
        for (context, samples) in batches.into_iter().flat_map(|batch| batch.records) {
            let origin = (self.inputs, samples.checksum);
            match self.profile.functions.entry(context) {
                Entry::Vacant(entry) => {
                    entry.insert(samples);
                    self.origins.push(origin);
                }
                Entry::Occupied(entry) => {
                    let (input, other) = mem::replace(&mut self.origins[entry.index()], origin);
                    // Renaming can bring together two functions of a sound file.
                    if input == origin.0 && other != origin.1 && self.renames.is_empty() {
                        let function = entry.key().display(&self.profile.names);
                        return Err(two_checksums(&function, other, origin.1));
                    }
                    known.push(((entry.index(), samples.checksum), samples));
                }
            }
        }
        self.add_known(known);
        Ok(())
    }

    fn version_mut(&mut self, (index, checksum): (usize, u64)) -> &mut Samples {
        match &mut self.profile.functions[index] {
            first if first.checksum == checksum => first,
            _ => self.rivals.entry((index, checksum)).or_default(),
        }
    }

    /// Lends each sum that has additions to a task of its own.
    fn add_known(&mut self, mut known: Vec<((usize, u64), Samples)>) {
        known.sort_unstable_by_key(|addition| addition.0);
        let mut tasks: Vec<_> = (known.chunk_by_mut(|a, b| a.0 == b.0))
            .map(|additions| {
                let sum = self.version_mut(additions[0].0);
                let placeholder = Samples { checksum: sum.checksum, ..Samples::default() };
                (mem::replace(sum, placeholder), additions)
            })
            .collect();
        let add = |tasks: &mut [(Samples, &mut [(_, Samples)])]| {
            let mut adder = adder();
            for (sum, additions) in tasks {
                adder.add_all(sum, additions.iter_mut().map(|addition| mem::take(&mut addition.1)));
            }
            adder.saturated
        };
        self.saturated |= parallel::map(tasks.chunks_mut(RECORDS_PER_TASK), add).contains(&true);
        for (sum, additions) in tasks {
            *self.version_mut(additions[0].0) = sum;
        }
    }

    /// The sum. Of the versions of a function, it holds the one with the most samples.
    pub fn finish(mut self) -> Merged {
        let Profile { names, functions, kind, .. } = &mut self.profile;
        let mut conflicts = Vec::new();
        for ((index, _), rival) in self.rivals {
            let (context, first) = functions.get_index_mut(index).expect("records are only added");
            conflicts.extend(settle(first, rival, || context.display(names)));
        }
        if kind.probe_based {
            let settle_all = |records: &mut [(&Context, &mut Samples)]| -> Vec<_> {
                records
                    .iter_mut()
                    .flat_map(|(c, samples)| settle_inlinees(c, samples, names))
                    .collect()
            };
            let mut records: Vec<_> = functions.iter_mut().collect();
            conflicts
                .extend(parallel::map(records.chunks_mut(RECORDS_PER_TASK), settle_all).concat());
        }
        conflicts.sort_by(|a, b| b.dropped.1.cmp(&a.dropped.1).then(a.function.cmp(&b.function)));
        Merged { profile: self.profile, saturated: self.saturated, conflicts }
    }
}

pub(crate) fn two_checksums(function: &str, first: u64, second: u64) -> ReadError {
    ReadError::Content(format!(
        "{} appears with two checksums, {first} and {second}; \
         put each build's profile in a file of its own, and merge those",
        Printable(function)
    ))
}

/// Leaves the larger of two versions in `kept`. One without a checksum fits any other.
fn settle(kept: &mut Samples, mut rival: Samples, name: impl Fn() -> String) -> Option<Conflict> {
    if kept.checksum == 0 || rival.checksum == 0 {
        adder().add(kept, rival);
        return None;
    }
    if (rival.total, rival.checksum) > (kept.total, kept.checksum) {
        mem::swap(kept, &mut rival);
    }
    let describe = |version: &Samples| (version.checksum, version.total);
    Some(Conflict { function: name(), kept: describe(kept), dropped: describe(&rival) })
}

fn settle_inlinees(context: &Context, samples: &mut Samples, names: &Names) -> Vec<Conflict> {
    let (mut conflicts, mut rest) = (Vec::new(), vec![samples]);
    while let Some(samples) = rest.pop() {
        samples.inlinees.0.dedup_by(|rival: &mut Inlinee, kept| {
            let same = (rival.location, rival.name) == (kept.location, kept.name);
            if same {
                let name = || format!("{} in {}", names.lossy(kept.name), context.display(names));
                conflicts.extend(settle(&mut kept.samples, mem::take(&mut rival.samples), name));
            }
            same
        });
        rest.extend(samples.inlinees_mut().map(|(_, _, inlinee)| inlinee));
    }
    conflicts
}
