//! Work on all cores that starts no thread for a small job.

use rayon::prelude::*;

/// Runs `task` on each item, and returns the results in order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    let items: Vec<_> = items.into_iter().collect();
    match items.len() {
        0 | 1 => items.into_iter().map(task).collect(),
        _ => items.into_par_iter().map(task).collect(),
    }
}
