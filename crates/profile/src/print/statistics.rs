//! The summary, and the list of hot functions.

use std::io::{self, Write};

use super::{percent, row};
use crate::{Cutoff, Profile, Summary};

impl Summary {
    /// Prints the totals and the cut-offs.
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "Total functions: {}", self.functions)?;
        writeln!(out, "Maximum function count: {}", self.max_head)?;
        // Only instrumentation profiles have one.
        writeln!(out, "Maximum internal block count: 0")?;
        writeln!(out, "Total number of blocks: {}", self.counts)?;
        writeln!(out, "Total count: {}", self.total)?;
        writeln!(out, "Detailed summary:")?;
        self.cutoffs.iter().try_for_each(|&Cutoff { share, min_count, counts }| {
            let (blocks, share) = (percent(counts, self.counts), f64::from(share) / 10_000.0);
            writeln!(out, "{counts} blocks ({blocks}) with count >= {min_count} account for {share}% of the total counts.")
        })
    }
}

impl Profile {
    /// Prints the first `limit` of the records that have a count of `threshold` or more.
    pub fn print_hot_functions(
        &self,
        out: &mut dyn Write,
        threshold: u64,
        limit: usize,
    ) -> io::Result<()> {
        const COLUMNS: [usize; 4] = [1, 24, 42, 58];
        let all = self.hottest_first();
        let hot: Vec<_> =
            all.iter().copied().filter(|record| record.1.max_count() >= threshold).collect();
        let [all_count, hot_count] = [&all, &hot].map(|list| list.len() as u64);
        let [all_total, hot_total] = [&all, &hot]
            .map(|list| list.iter().map(|record| record.1.total).fold(0, u64::saturating_add));
        writeln!(
            out,
            "{hot_count} out of {all_count} functions with profile ({}) are considered hot functions (max sample >= {threshold}).",
            percent(hot_count, all_count)
        )?;
        let share = percent(hot_total, all_total);
        writeln!(
            out,
            "{hot_total} out of {all_total} profile counts ({share}) are from hot functions."
        )?;
        row(out, &COLUMNS, &["Total sample (%)", "Max sample", "Entry sample", "Function name"])?;
        let names = self.names.printable();
        hot.into_iter().take(limit).try_for_each(|(context, samples)| {
            let cells = [
                format!("{} ({})", samples.total, percent(samples.total, all_total)),
                samples.max_count().to_string(),
                samples.entry_estimate(self.kind.context_sensitive).to_string(),
                context.display(&names),
            ];
            row(out, &COLUMNS, &cells)
        })
    }
}
