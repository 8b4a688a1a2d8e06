//! How much of an old profile still fits a new build, by function.

mod outline;

use runahead_profile::{Name, Profile, Samples};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Error, Program};
use outline::Outline;

/// Follows the name of a static function, and is itself followed by a hash of its source's path.
pub const UNIQUE_SUFFIX: &str = ".__uniq.";

/// What has become of a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The build has a function of this name, and the same checksum if there is one.
    Present,
    /// Its control flow has another checksum.
    Rewritten,
    /// It is there, but its unique suffix is missing or different.
    OtherSuffix,
    /// It was removed or renamed, or its signature changed.
    Absent,
}

/// The counts of one function, wherever it was inlined, by what has become of their places.
#[derive(Debug, Clone, PartialEq)]
pub struct FunctionFit {
    /// Its name in the profile.
    pub name: Name,
    /// What has become of it as a whole.
    pub change: Change,
    /// All of its counts.
    pub total: f64,
    /// Those whose place is as it was.
    pub in_place: f64,
    /// Those whose lines have moved, as shown by the calls around them. Only a compiler that
    /// salvages stale profiles finds these.
    pub moved: f64,
}

impl Program<'_> {
    /// The functions of `profile` that ran, largest first. Both must use probes, or both lines.
    pub fn fit(&self, profile: &Profile) -> Result<Vec<FunctionFit>, Error> {
        let mut records = FxHashMap::<Name, Vec<&Samples>>::default();
        let mut waiting: Vec<_> =
            profile.functions().map(|(context, samples)| (context.name, samples)).collect();
        while let Some((name, samples)) = waiting.pop() {
            records.entry(name).or_default().push(samples);
            waiting
                .extend(samples.inlinees().iter().map(|inlinee| (inlinee.name, &inlinee.samples)));
        }
        let (mut checksums, mut outlines) = (FxHashMap::default(), FxHashMap::default());
        let names: Vec<&[u8]> = match self.probes {
            Some(probes) => {
                let known = probes
                    .descriptors()
                    .filter_map(|one| Some((profile.names.find(one.name)?, one.checksum)));
                checksums.extend(known);
                probes.descriptors().map(|descriptor| descriptor.name).collect()
            }
            None => outline::of_program(self, &profile.names, &mut outlines)?,
        };
        let stems: FxHashSet<_> = names.into_iter().map(stem).collect();

        let fit = |(name, records): (Name, Vec<&Samples>)| {
            let old = Outline::of_records(&records, self.uses_probes());
            let total = old.total();
            let (change, [in_place, moved]) = match (outlines.get(&name), checksums.get(&name)) {
                (Some(new), _) => (Change::Present, old.fit(new)),
                (_, Some(&new)) if records.iter().all(|old| [0, new].contains(&old.checksum)) => {
                    (Change::Present, [total, 0.0])
                }
                (_, Some(_)) => (Change::Rewritten, [0.0; 2]),
                _ if stems.contains(stem(profile.names.text(name))) => {
                    (Change::OtherSuffix, [0.0; 2])
                }
                _ => (Change::Absent, [0.0; 2]),
            };
            FunctionFit { name, change, total, in_place, moved }
        };
        let mut fits: Vec<_> = records.into_iter().map(fit).filter(|fit| fit.total > 0.0).collect();
        fits.sort_by(|a, b| {
            b.total.total_cmp(&a.total).then_with(|| profile.names.compare(a.name, b.name))
        });
        Ok(fits)
    }
}

/// What a static function is called with or without unique names, which also mangle C's.
fn stem(name: &[u8]) -> &[u8] {
    let plain = memchr::memmem::find(name, UNIQUE_SUFFIX.as_bytes()).map_or(name, |at| &name[..at]);
    let identifier = || {
        let rest = plain.strip_prefix(b"_ZL")?;
        let (length, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
        rest.get(..str::from_utf8(length).ok()?.parse().ok()?)
    };
    identifier().unwrap_or(plain)
}
