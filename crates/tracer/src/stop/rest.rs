//! Holds no thread that needs guards for a while, once a signal in its process has gone astray.
//!
//! A guard mends such a signal, unless it comes in the microseconds in which the thread is let go.
//! One that was mended shows that more will come. Rests double while they do, so the risk grows only
//! with the logarithm of the time recorded.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const FIRST_REST: Duration = Duration::from_secs(1);

/// The end and the length of each process's latest rest.
#[derive(Default)]
pub struct Rests(Mutex<HashMap<u32, (Instant, Duration)>>);

impl Rests {
    pub fn has(&self, process: u32, now: Instant) -> bool {
        self.0.lock().expect("no guard panics").get(&process).is_some_and(|&(end, _)| now < end)
    }

    pub fn begin(&self, process: u32, now: Instant) {
        let mut rests = self.0.lock().expect("no guard panics");
        // One that was then sampled for as long in peace starts afresh.
        rests.retain(|_, &mut (end, length)| now < end + length);
        let length = match rests.get(&process) {
            Some(&(end, _)) if now < end => return,
            Some(&(_, length)) => 2 * length,
            None => FIRST_REST,
        };
        rests.insert(process, (now + length, length));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_double_while_signals_keep_coming_and_then_start_afresh() {
        let (rests, process, start) = (Rests::default(), 1, Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let mut sampled = Vec::new();
        for second in (0..20).chain(100..104) {
            if !rests.has(process, at(second)) {
                sampled.push(second);
            }
            rests.begin(process, at(second));
        }
        assert_eq!(sampled, [0, 1, 3, 7, 15, 100, 101, 103]);
        assert!(!rests.has(2, at(103)));
    }
}
