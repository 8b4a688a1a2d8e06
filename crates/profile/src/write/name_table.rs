//! The sorted table of the names that a file uses.

use rayon::prelude::*;
use runahead_files::{Printable, put_uleb};

use crate::{Name, Names, Profile, WriteError};

pub(super) struct NameTable {
    pub sorted: Vec<Name>,
    indices: Vec<u32>,
}

/// The names that records refer to. The profile's table may also hold symbols and leftovers.
pub(super) fn used_names(profile: &Profile, vtables: bool) -> Vec<Name> {
    let mut used = vec![false; profile.names.iter().len()];
    for (context, samples) in profile.functions() {
        context.frames().for_each(|frame| used[frame.name.index()] = true);
        samples.walk(&mut |samples| {
            let vtables = if vtables { samples.vtables() } else { &[] };
            for target in samples.targets().iter().chain(vtables) {
                used[target.name.index()] = true;
            }
            samples.inlinees().iter().for_each(|inlinee| used[inlinee.name.index()] = true);
        });
    }
    profile.names.iter().filter(|name| used[name.index()]).collect()
}

/// Sorts by text and removes repeats.
pub(crate) fn sort_names(list: &[Name], names: &Names) -> Vec<Name> {
    // Mangled names share long prefixes; holding one inline settles most comparisons in cache.
    let keyed = |&name: &Name| {
        let (class, text) = names.sort_key(name);
        let mut prefix = [0; 24];
        let length = text.len().min(prefix.len() - 1);
        prefix[0] = class;
        prefix[1..=length].copy_from_slice(&text[..length]);
        let words: [u64; 3] = std::array::from_fn(|i| u64::from_be_bytes(prefix.as_chunks().0[i]));
        (words, name)
    };
    let mut list: Vec<_> = list.iter().map(keyed).collect();
    list.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| names.compare(a.1, b.1)));
    list.dedup();
    list.into_iter().map(|(_, name)| name).collect()
}

/// Refuses the first of `list` whose text `is_bad`.
pub(super) fn refuse_names(
    list: &[Name],
    names: &Names,
    is_bad: impl Fn(Name) -> bool,
    why: &str,
) -> Result<(), WriteError> {
    list.iter().find(|&&name| is_bad(name)).map_or(Ok(()), |&name| {
        Err(WriteError::Unsupported(format!("the name `{}` {why}", Printable(&names.lossy(name)))))
    })
}

/// A reader would take a NUL as the end of the name.
pub(super) fn refuse_nul(list: &[Name], names: &Names) -> Result<(), WriteError> {
    let has_nul = |name| memchr::memchr(0, names.text(name)).is_some();
    refuse_names(list, names, has_nul, "holds a NUL byte; rename it")
}

/// Appends each name and a NUL.
pub(super) fn put_strings(
    out: &mut Vec<u8>,
    list: &[Name],
    names: &Names,
) -> Result<(), WriteError> {
    refuse_nul(list, names)?;
    out.reserve(list.iter().map(|&name| names.text(name).len() + 1).sum());
    for &name in list {
        out.extend_from_slice(names.text(name));
        out.push(0);
    }
    Ok(())
}

impl NameTable {
    pub fn new(profile: &Profile, vtables: bool) -> Self {
        let sorted = sort_names(&used_names(profile, vtables), &profile.names);
        let mut indices = vec![0; profile.names.iter().len()];
        (0..).zip(&sorted).for_each(|(index, name)| indices[name.index()] = index);
        Self { sorted, indices }
    }

    #[inline]
    pub fn index(&self, name: Name) -> u32 {
        self.indices[name.index()]
    }

    #[inline]
    pub fn put(&self, out: &mut Vec<u8>, name: Name) {
        put_uleb(out, self.index(name).into());
    }
}
