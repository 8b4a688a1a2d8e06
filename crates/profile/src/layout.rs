//! Converting between flat, nested and context-sensitive profiles.

use std::mem;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::add::Adder;
use crate::{Attributes, Context, Inlinee, Line, Profile, Samples, Target};

/// What to do with the contexts whose total is below a threshold.
#[derive(Debug, Clone, Copy)]
pub struct ColdContexts {
    /// Totals from this one up are not cold.
    pub threshold: u64,
    /// Cut them to this many innermost frames, and add up those that become equal.
    pub merge_to: Option<usize>,
    /// Delete them; after merging, only those that are still cold and have nothing to join.
    pub trim: bool,
    /// Unless merging, spare the contexts that have callers.
    pub base_only: bool,
}

type Records = Vec<(Context, Samples)>;

impl Profile {
    /// Adds records whose names are from this profile.
    pub(crate) fn add_records(&mut self, records: impl IntoIterator<Item = (Context, Samples)>) {
        let mut groups = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        for (context, samples) in records {
            groups.entry(context).or_default().push(samples);
        }
        for (context, group) in groups {
            Adder::default().add_all(self.function_mut(context), group);
        }
    }

    /// Makes one record of each function: contexts are added up, and inlinees become calls.
    pub fn flatten(&mut self) {
        let mut rest: Vec<_> = self.take_functions().map(|(c, s)| (c.name, s)).collect();
        let context_sensitive = mem::take(&mut self.kind.context_sensitive);
        let mut records = Records::new();
        while let Some((name, mut samples)) = rest.pop() {
            for Inlinee { location, name, samples: callee } in samples.take_inlinees() {
                let count = callee.entry_estimate(false);
                samples.lines.push(Line { location, count });
                samples.targets.push(Target { location, name, count });
                samples.total = samples.total.saturating_sub(callee.total).saturating_add(count);
                rest.push((name, callee));
            }
            Adder::default().sort(&mut samples);
            if context_sensitive {
                samples.attributes = 0;
            }
            records.push((name.into(), samples));
        }
        self.add_records(records);
        if !context_sensitive {
            self.functions_mut().for_each(|(_, s)| s.head = s.entry_estimate(false));
        }
    }

    /// Turns each context into an inlinee of its caller's context or, if that has no record, adds
    /// it to its function's own. With `merge_into_base`, every context is added there as well.
    pub fn nest(&mut self, merge_into_base: bool) {
        self.kind.context_sensitive = false;
        self.functions.sort_by_cached_key(|context, _| context.callers.len());
        let mut bases = Records::new();
        while let Some((context, mut samples)) = self.functions.pop() {
            // Decisions about a context say nothing of the function's own record.
            let has_base = self.functions.contains_key(&Context::from(context.name));
            let attributes = if has_base { 0 } else { samples.attributes };
            let parent = context.callers.split_last().and_then(|(call, outer)| {
                let caller = Context { callers: outer.into(), name: call.name };
                Some((call.location, self.functions.get_mut(&caller)?))
            });
            let Some((location, parent)) = parent else {
                bases.push((context.name.into(), Samples { attributes, ..samples }));
                continue;
            };
            if merge_into_base {
                bases.push((context.name.into(), Samples { attributes, ..samples.clone() }));
                samples.attributes |= Attributes::DUPLICATED_INTO_BASE;
            }
            parent.total = parent.total.saturating_add(samples.total);
            if let Some(count) = parent.count(location) {
                let calls = parent.remove_target(location, context.name).unwrap_or(0).min(count);
                parent.total = parent.total.saturating_sub(calls);
                *parent.count_mut(location) -= calls;
                if calls == count {
                    parent.remove_line(location);
                }
            }
            samples.head = 0;
            parent.inlinee_mut(location, context.name).merge(samples);
        }
        self.add_records(bases);
    }

    /// Shortens or deletes the cold contexts.
    pub fn trim_cold_contexts(&mut self, cold: ColdContexts) {
        let is_cold = |samples: &Samples| samples.total < cold.threshold;
        if let Some(frames) = cold.merge_to {
            let shorten = |(context, samples): (Context, Samples)| {
                let dropped = context.callers.len().saturating_sub(frames.saturating_sub(1));
                let callers = context.callers[dropped..].into();
                // Inlining decisions were about the longer context.
                (Context { callers, ..context }, Samples { attributes: 0, ..samples })
            };
            let short: Records =
                self.functions.extract_if(.., |_, s| is_cold(s)).map(shorten).collect();
            self.add_records(short);
        }
        if cold.trim {
            let spare_callees = cold.base_only && cold.merge_to.is_none();
            self.retain(|_, context, s| {
                !is_cold(s) || spare_callees && !context.callers.is_empty()
            });
        }
    }
}
