//! Compares the instruction walk with the unwind tables of each ELF file named.
//! With `--list`, also prints the addresses at which they differ.

use std::sync::Arc;

use runahead_unwind::Audit;

fn main() -> std::io::Result<()> {
    let (options, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|a| a == "--list");
    for path in paths {
        let audit = Audit::of(Arc::new(std::fs::read(&path)?));
        let percent = |count: usize| 100.0 * count as f64 / audit.instructions() as f64;
        println!(
            "{path}: {} instructions, {:.3}% agree, {:.3}% unknown, {:.3}% differ",
            audit.instructions(),
            percent(audit.agreed),
            percent(audit.unknown.len()),
            percent(audit.different.len()),
        );
        if !options.is_empty() {
            audit.unknown.iter().for_each(|address| println!("unknown {address:x}"));
            audit.different.iter().for_each(|address| println!("differs {address:x}"));
        }
    }
    Ok(())
}
