//! One function in detail.

use std::io::{self, Write};

use super::table::{Column, Table};
use super::{Terminal, count_cell, share_cell};
use crate::listing::{Counts, Listing, Note, Row};
use crate::{CallTree, FunctionId, NodeId, Sources, Weights};

/// The innermost frames that are printed of a calling context.
const MAX_FRAMES: usize = 6;

impl Terminal<'_, '_> {
    /// How many calling contexts [`Self::write_function`] lists.
    pub fn context_count(&self, function: FunctionId) -> usize {
        self.totals.contexts(&self.report.tree, function, 0).len()
    }

    /// Prints a function's callers, callees, calling contexts and source, or its `disassembly`.
    /// The counts are those of the `context` with that number, or of all calls if it is 0.
    pub fn write_function(
        &self,
        function: FunctionId,
        context: usize,
        disassembly: bool,
        sources: &Sources,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.write_titles(out)?;
        self.write_sums(vec![(function, &self.totals.functions[function.0 as usize])], true, out)?;
        let edges = || self.totals.edges.iter();
        let callers = edges().filter(|edge| edge.0.1 == function).map(|edge| (edge.0.0, &edge.1));
        let callees = edges().filter(|edge| edge.0.0 == function).map(|edge| (edge.0.1, &edge.1));
        for (title, rows) in
            [("Callers", callers.collect::<Vec<_>>()), ("Callees", callees.collect())]
        {
            if !rows.is_empty() {
                writeln!(out, "\n{title}")?;
                self.write_sums(rows, false, out)?;
            }
        }

        let contexts = self.totals.contexts(&self.report.tree, function, 0);
        let listing = self.report.listing(0, function, contexts, sources);
        self.write_contexts(&listing, out)?;
        let (title, rows) = match disassembly || listing.panes.source.is_empty() {
            true => ("Disassembly", &listing.panes.code),
            false => ("Source", &listing.panes.source),
        };
        if rows.is_empty() {
            return Ok(());
        }
        let (whole, place) = match context.checked_sub(1) {
            Some(index) => (listing.contexts[index].total, format!(" in context {context}")),
            None => (self.totals.functions[function.0 as usize].total[0], String::new()),
        };
        writeln!(out, "\n{title}, in shares of the function's total{place}")?;
        self.write_rows(rows, context, whole, out)
    }

    fn write_contexts(&self, listing: &Listing, out: &mut impl Write) -> io::Result<()> {
        if listing.contexts.is_empty() {
            return Ok(());
        }
        let mut columns = self.measure_columns(&["total"]);
        columns.extend([Column::number("", "--context"), Column::text("Stack")]);
        let mut table = Table::new(columns);
        for (number, context) in (1..).zip(&listing.contexts) {
            let shares = self
                .measures
                .iter()
                .map(|&measure| share_cell(context.total, self.totals.whole[0], measure));
            table.row(shares.chain([format!("{number}"), self.stack(context.node)]).collect());
        }
        writeln!(out, "\nCalling contexts")?;
        table.write(out)
    }

    fn stack(&self, node: NodeId) -> String {
        let tree = &self.report.tree;
        let name = |node| match tree.function(node) {
            Some(function) => &*self.report.functions[function].name,
            None => CallTree::TRUNCATED_NAME,
        };
        let frames = tree.outwards(node).filter(|&node| node != CallTree::ROOT);
        let mut names: Vec<_> = frames.take(MAX_FRAMES + 1).map(name).collect();
        if let Some(outer) = names.get_mut(MAX_FRAMES) {
            *outer = "…";
        }
        names.join(" ← ")
    }

    fn write_rows(
        &self,
        rows: &[Row],
        context: usize,
        whole: Weights,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let mut columns = self.measure_columns(&["self", "total"]);
        columns.extend([Column::number("", "Runs"), Column::number("", ""), Column::text("")]);
        let (mut table, none) = (Table::new(columns), Counts::default());
        for row in rows {
            let (label, text, counts) = match row {
                Row::Text(label, text, views) => (label, text, views.get(context)),
                Row::Heading(text) => {
                    table.remark(format!("── {text}"));
                    continue;
                }
                Row::Gap => {
                    table.remark("⋮".into());
                    continue;
                }
            };
            let counts = counts.and_then(Option::as_ref).unwrap_or(&none);
            let shares = (self.measures.iter()).flat_map(|&measure| {
                [counts.own, counts.total].map(|w| share_cell(w, whole, measure))
            });
            let notes = counts.notes.iter().map(|Note(_, words, function)| match function {
                Some(function) => format!("  «{words} {}»", self.report.functions[*function].name),
                None => format!("  «{words}»"),
            });
            let text = text.clone() + &notes.collect::<String>();
            table.row(shares.chain([count_cell(counts.runs), label.clone(), text]).collect());
        }
        table.write(out)
    }
}
