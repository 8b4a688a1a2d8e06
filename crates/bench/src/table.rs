//! Tables that read well in a terminal and paste into Markdown.

use std::fmt::Display;

pub struct Table {
    title: String,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: &str, columns: impl IntoIterator<Item: Display>) -> Self {
        let mut table = Self { title: title.to_owned(), rows: Vec::new() };
        table.row(columns);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    pub fn print(&self) {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.rows[0].len()).map(width).collect();
        let rule: Vec<_> = widths.iter().map(|width| "-".repeat(*width)).collect();
        println!("\n{}\n", self.title);
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
            println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
        }
    }
}
