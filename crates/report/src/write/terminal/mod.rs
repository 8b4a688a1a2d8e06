//! Plain tables: all functions, or one with its callers, callees and annotated text.

mod function;
mod table;

use std::io::{self, Write};

use crate::totals::{Sums, Totals};
use crate::write::numbers::{compact, duration, percent};
use crate::{FunctionId, Measure, Report, Weights};
use table::{Column, Table};

/// What rows are sorted by. With a baseline, it is the size of the change in that.
#[derive(Debug, Clone, Copy)]
pub struct Order {
    /// The measure.
    pub measure: Measure,
    /// Whether callees count too.
    pub total: bool,
}

/// Prints parts of a report.
pub struct Terminal<'r, 'a> {
    report: &'r Report<'a>,
    totals: Totals,
    measures: Vec<Measure>,
    order: Order,
    limit: usize,
}

impl<'r, 'a> Terminal<'r, 'a> {
    /// Each table will have at most `limit` rows.
    pub fn new(report: &'r Report<'a>, order: Order, limit: usize) -> Self {
        let totals = Totals::new(report);
        Self { report, measures: report.measures(&totals), totals, order, limit }
    }

    /// Prints the table of functions, and how good the recording is.
    pub fn write_functions(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_titles(out)?;
        let ids = self.report.functions.iter().map(|(id, _)| id);
        self.write_sums(ids.zip(&self.totals.functions).collect(), true, out)?;
        let advice = self.report.inputs[0].quality.as_ref().and_then(|q| q.advice.as_ref());
        advice.map_or(Ok(()), |advice| writeln!(out, "\n{advice}"))
    }

    fn write_titles(&self, out: &mut impl Write) -> io::Result<()> {
        for (input, role) in self.report.inputs.iter().zip(["", "Baseline "]) {
            write!(out, "{role}{}", input.title)?;
            if let Some(quality) = input.quality.as_ref().filter(|q| !q.headline.is_empty()) {
                write!(out, ": {}", quality.headline.join(", "))?;
            }
            writeln!(out)?;
        }
        writeln!(out)
    }

    fn is_comparison(&self) -> bool {
        self.report.inputs.len() > 1
    }

    /// In nanoseconds, or as a share of the whole.
    fn change(&self, weights: [Weights; 2], measure: Measure) -> f64 {
        let [subject, baseline] = [0, 1].map(|side| match self.report.is_absolute(measure) {
            true => weights[side][measure] as f64,
            false => weights[side].share(self.totals.whole[side], measure),
        });
        subject - baseline
    }

    fn change_cell(&self, weights: [Weights; 2], measure: Measure) -> String {
        match self.change(weights, measure) {
            0.0 => String::new(),
            change if self.report.is_absolute(measure) => {
                format!("{}{}", if change < 0.0 { '-' } else { '+' }, duration(change.abs()))
            }
            change if change.abs() < 0.0005 => String::new(),
            change => format!("{:+.1} pt", change * 100.0),
        }
    }

    /// The columns `names` under each measure.
    fn measure_columns(&self, names: &[&'static str]) -> Vec<Column> {
        let under = |&measure| {
            names.iter().map(move |name| Column::number(self.report.name_of(measure), name))
        };
        self.measures.iter().flat_map(under).collect()
    }

    /// A table of functions, or without `with_own` one of calls.
    fn write_sums(
        &self,
        mut rows: Vec<(FunctionId, &Sums)>,
        with_own: bool,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let rank = |sums: &Sums| {
            let weights = if self.order.total || !with_own { sums.total } else { sums.own };
            let key = self.change(weights, self.order.measure).abs();
            [key, sums.total[0].heat(self.totals.whole[0]), sums.calls[0] as f64]
        };
        rows.sort_by(|a, b| rank(b.1).partial_cmp(&rank(a.1)).unwrap_or(std::cmp::Ordering::Equal));

        let parts = [("self", with_own), ("total", true)].into_iter().filter(|part| part.1);
        let names = parts.flat_map(|(name, _)| {
            [name].into_iter().chain(self.is_comparison().then_some("change"))
        });
        let mut columns = self.measure_columns(&names.collect::<Vec<_>>());
        columns.extend([
            Column::number("", "Calls"),
            Column::text("Module"),
            Column::text("Function"),
        ]);
        let mut table = Table::new(columns);
        for &(id, sums) in rows.iter().take(self.limit) {
            let mut cells = Vec::new();
            for &measure in &self.measures {
                for weights in with_own.then_some(sums.own).into_iter().chain([sums.total]) {
                    cells.push(share_cell(weights[0], self.totals.whole[0], measure));
                    cells.extend(self.is_comparison().then(|| self.change_cell(weights, measure)));
                }
            }
            let function = &self.report.functions[id];
            let mark = if sums.is_called { "" } else { " [inlined]" };
            let name = format!("{}{mark}", function.name);
            cells.extend([count_cell(sums.calls[0]), function.module.to_string(), name]);
            table.row(cells);
        }
        table.write(out)?;
        match rows.len().saturating_sub(self.limit) {
            0 => Ok(()),
            rest => writeln!(out, "… and {rest} more; --top 0 lists all"),
        }
    }
}

fn share_cell(weights: Weights, whole: Weights, measure: Measure) -> String {
    if weights[measure] == 0 { String::new() } else { percent(weights.share(whole, measure)) }
}

fn count_cell(count: u64) -> String {
    if count == 0 { String::new() } else { compact(count) }
}
