//! What `show` and `overlap` print, in llvm-profdata's layouts.

mod functions;
mod json;
mod overlap;
mod statistics;

use std::io::{self, Write};

/// Prints cells that start at the given columns, or a space after a cell that is too wide.
fn row(out: &mut dyn Write, columns: &[usize], cells: &[impl AsRef<str>]) -> io::Result<()> {
    let mut line = String::new();
    for (&column, cell) in columns.iter().zip(cells) {
        let padding = column.saturating_sub(line.len()).max(usize::from(column > 0));
        line.extend(std::iter::repeat_n(' ', padding));
        line.push_str(cell.as_ref());
    }
    writeln!(out, "{line}")
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", if whole == 0 { 0.0 } else { part as f64 * 100.0 / whole as f64 })
}
