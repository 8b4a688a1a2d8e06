//! Finds a thread that waits for another one.
//!
//! No other thread writes to the private copies, so such a loop would fill the rest of the burst.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::burst::Machine;

/// The most segments in one turn of a loop that is looked for.
const MAX_PERIOD: usize = 16;
/// How many steps at the end of the burst must repeat.
const WINDOW: usize = 8 * MAX_PERIOD;

/// If the burst in `log` ended in a loop that changes nothing, gives the steps up to the end of
/// that loop's first turn.
pub fn steps_before_spinning(machine: &mut Machine<'_>, log: &[AtomicU32]) -> Option<usize> {
    let steps = log.len().div_ceil(2);
    let segment = |step: usize| log[2 * step].load(Relaxed);
    let repeats = |period: usize| {
        (period..steps).rev().take_while(move |&step| segment(step) == segment(step - period))
    };
    let period = (1..=MAX_PERIOD).find(|&period| repeats(period).nth(WINDOW).is_some())?;

    // Probing overwrites the end of the log.
    let tail = &log[log.len() - 2 * period..];
    let kept: Vec<_> = tail.iter().map(|word| word.load(Relaxed)).collect();
    let before = *machine.guest();
    let mut turn = || machine.probe(period).filter(|_| machine.guest().has_same_values(&before));
    let is_stuck = turn().is_some_and(|pages| turn() == Some(pages));
    tail.iter().zip(kept).for_each(|(word, value)| word.store(value, Relaxed));
    is_stuck.then(|| steps - repeats(period).count())
}
