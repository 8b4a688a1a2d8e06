//! Finding a function wherever a profile holds it.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::samples::deeper;
use crate::{Context, Frame, Name, Profile, Samples, answers_to};

impl Profile {
    /// Keeps only the records of the function `query`: a name, a hash, a whole context or, failing
    /// those, a name that it [`answers_to`]. If there are none or `inlined` is set, each inlined
    /// copy becomes a record too, with its inliners as its context.
    pub fn narrow_to(&mut self, query: &str, inlined: bool) {
        let context = query.strip_prefix('[').and_then(|q| q.strip_suffix(']')).unwrap_or(query);
        if self.kind.context_sensitive && (context.contains(" @ ") || context != query) {
            return self.retain(|names, other, _| other.display(names) == context);
        }
        let wanted: FxHashSet<Name> = match self.names.find(query) {
            Some(name) => [name].into_iter().collect(),
            None => Vec::from_iter(self.names.iter())
                .into_par_iter()
                .filter(|&name| answers_to(self.names.text(name), query))
                .collect(),
        };
        let mut copies = Vec::new();
        if inlined || !self.functions.keys().any(|context| wanted.contains(&context.name)) {
            for (context, samples) in self.functions() {
                collect(&mut context.callers.to_vec(), context.name, samples, &wanted, &mut copies);
            }
        }
        self.retain(|_, context, _| wanted.contains(&context.name));
        self.add_records(copies);
    }
}

fn collect(
    callers: &mut Vec<Frame>,
    name: Name,
    samples: &Samples,
    wanted: &FxHashSet<Name>,
    copies: &mut Vec<(Context, Samples)>,
) {
    for inlinee in samples.inlinees() {
        callers.push(Frame { name, location: inlinee.location });
        if wanted.contains(&inlinee.name) {
            // Recursive copies show inside this one.
            let context = Context { callers: callers[..].into(), name: inlinee.name };
            copies.push((context, inlinee.samples.clone()));
        } else {
            deeper(|| collect(callers, inlinee.name, &inlinee.samples, wanted, copies));
        }
        callers.pop();
    }
}
