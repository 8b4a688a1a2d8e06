//! Aligned columns under two rows of headings.

use std::io::{self, Write};

const SPACE: &str = "  ";

pub struct Column {
    /// A heading that neighbours share, or none.
    group: &'static str,
    name: &'static str,
    is_number: bool,
}

impl Column {
    pub fn number(group: &'static str, name: &'static str) -> Self {
        Self { group, name, is_number: true }
    }

    pub fn text(name: &'static str) -> Self {
        Self { group: "", name, is_number: false }
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, rows: Vec::new() }
    }

    pub fn row(&mut self, cells: Vec<String>) {
        self.rows.push(cells);
    }

    /// A row with text in its last column alone.
    pub fn remark(&mut self, text: String) {
        let mut cells = vec![String::new(); self.columns.len() - 1];
        cells.push(text);
        self.row(cells);
    }

    /// Columns of text that are empty throughout are left out.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut shown = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let widest = self.rows.iter().map(|row| row[index].chars().count()).max().unwrap_or(0);
            // Nothing follows the last column, so one long cell need not pad the others.
            let width = if index + 1 == self.columns.len() { 0 } else { widest };
            if column.is_number || widest > 0 {
                shown.push((index, column, width.max(column.name.len())));
            }
        }
        let mut groups = String::new();
        for group in shown.chunk_by_mut(|a, b| a.1.group == b.1.group) {
            let name = group[0].1.group;
            let width = group.iter().map(|c| c.2 + SPACE.len()).sum::<usize>() - SPACE.len();
            group[0].2 += name.len().saturating_sub(width);
            groups += &format!("{name:>width$}{SPACE}");
        }
        writeln!(out, "{}", groups.trim_end())?;
        let names: Vec<_> = self.columns.iter().map(|column| column.name.to_owned()).collect();
        for row in [&names].into_iter().chain(&self.rows) {
            let cells = shown.iter().map(|&(index, column, width)| {
                let padding = " ".repeat(width.saturating_sub(row[index].chars().count()));
                if column.is_number { padding + &row[index] } else { row[index].clone() + &padding }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join(SPACE).trim_end())?;
        }
        Ok(())
    }
}
