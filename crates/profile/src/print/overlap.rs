//! The report of a comparison.

use std::io::{self, Write};

use super::row;
use crate::{Names, Overlap};

const SIDES: [&str; 2] = ["base", "test"];

impl Overlap<'_> {
    /// Prints the figures of the whole program, then all `details`. `names` are the test profile's.
    pub fn print(&self, out: &mut dyn Write, names: &Names) -> io::Result<()> {
        writeln!(out, "Program level:")?;
        writeln!(out, "  Whole program profile similarity: {:.3}%", self.similarity * 100.0)?;
        writeln!(out, "  Whole program sample overlap: {:.3}%", self.samples.share() * 100.0)?;
        for (side, share) in SIDES.iter().zip(self.samples.unique_shares()) {
            writeln!(
                out,
                "    percentage of samples unique in {side} profile: {:.3}%",
                share * 100.0
            )?;
        }
        for (side, sum) in SIDES.iter().zip(self.samples.sums) {
            writeln!(out, "    total samples in {side} profile: {sum}")?;
        }
        for (title, things, agreement) in [
            ("Function", "functions", self.functions),
            ("Hot-function", "hot functions", self.hot_functions),
            ("Hot-block", "hot blocks", self.hot_blocks),
        ] {
            writeln!(out, "  {title} overlap: {:.3}%", agreement.share() * 100.0)?;
            writeln!(out, "    overlap {things}: {}", agreement.both)?;
            for (side, count) in SIDES.iter().zip(agreement.unique) {
                writeln!(out, "    {things} unique in {side} profile: {count}")?;
            }
        }
        if self.details.is_empty() { Ok(()) } else { self.print_details(out, &names.printable()) }
    }

    fn print_details(&self, out: &mut dyn Write, names: &Names) -> io::Result<()> {
        const COLUMNS: [usize; 9] = [0, 15, 30, 43, 53, 67, 81, 96, 111];
        const TITLES: [&str; 9] = [
            "Base weight",
            "Test weight",
            "Similarity",
            "Overlap",
            "Base unique",
            "Test unique",
            "Base samples",
            "Test samples",
            "Function name",
        ];
        writeln!(out, "Function-level details:")?;
        row(out, &COLUMNS, &TITLES)?;
        let mut details: Vec<_> = self.details.iter().collect();
        details.sort_by(|a, b| {
            b.samples.sums.cmp(&a.samples.sums).then_with(|| a.context.compare(b.context, names))
        });
        details.into_iter().try_for_each(|function| {
            let samples = function.samples;
            let shares =
                [function.weights, [function.similarity, samples.share()], samples.unique_shares()];
            let shares = shares.as_flattened().iter().map(|share| format!("{:.2}%", share * 100.0));
            let sums = samples.sums.map(|sum| sum.to_string());
            let cells: Vec<_> =
                shares.chain(sums).chain([function.context.display(names)]).collect();
            row(out, &COLUMNS, &cells)
        })
    }
}
