//! How far a recording can be trusted, in words.

use std::collections::BTreeMap;

use runahead_recording::{Counter, Recording};
use serde::Serialize;

use crate::functions::printable;
use crate::write::numbers::{compact, duration, percent};

/// Shares of time that are known to this margin need no more recording.
const GOOD_MARGIN: f64 = 0.02;

#[derive(Serialize)]
pub(crate) struct Fact {
    pub label: &'static str,
    pub value: String,
    pub detail: String,
}

#[derive(Serialize)]
pub(crate) struct Quality {
    /// The figures that belong beside the title.
    pub headline: Vec<String>,
    /// Whether more recording would help.
    pub advice: Option<String>,
    pub facts: Vec<Fact>,
    /// Titled lists of reasons, the most frequent first.
    pub reasons: Vec<(&'static str, Vec<(String, u64)>)>,
}

impl Quality {
    pub fn of(recording: &Recording) -> Self {
        let statistics = &recording.statistics;
        let total = |counter| statistics.get(counter).unwrap_or(0);
        let time: f64 = recording.time.iter().map(|(_, _, time)| time as f64).sum();
        let (bursts, stacks) = (total(Counter::BURSTS), total(Counter::STACKS));
        let (mut headline, mut facts) = (Vec::new(), Vec::new());
        let mut fact = |label, value, detail| facts.push(Fact { label, value, detail });

        if time > 0.0 {
            headline.push(format!("{} of CPU time", duration(time)));
            let wall = statistics.get(Counter::WALL_NANOSECONDS).filter(|&wall| wall > 0);
            let detail = wall.map(|wall| format!("in {} of recording", duration(wall as f64)));
            fact("CPU time", duration(time), detail.unwrap_or_default());
        }
        if bursts > 0 {
            headline.push(format!(
                "{} burst{}",
                compact(bursts),
                if bursts == 1 { "" } else { "s" }
            ));
            let branches = compact(total(Counter::TAKEN_BRANCHES));
            let traced = statistics.get(Counter::INSTRUCTIONS).filter(|&count| count > 0);
            let traced = traced.map(|count| format!("{} instructions and ", compact(count)));
            let detail = format!("with {}{branches} taken branches", traced.unwrap_or_default());
            fact("Bursts", compact(bursts), detail);
        }
        let perf_samples = total(Counter::PERF_SAMPLES);
        if perf_samples > 0 {
            headline.push(format!("{} samples from perf", compact(perf_samples)));
            fact("Samples", compact(perf_samples), "read from perf".into());
        }
        if let Some(stopped) = statistics.get(Counter::STOPPED_NANOSECONDS).filter(|_| time > 0.0) {
            let [median, longest] = [0.5, 1.0]
                .map(|share| duration(statistics.stop_microseconds.quantile(share) as f64 * 1e3));
            let detail = format!(
                "time that threads were held, over their CPU time; the median pause was \
                 {median} and the longest {longest}"
            );
            fact("Overhead", percent(stopped as f64 / time), detail);
        }
        if stacks > 0 {
            let whole = total(Counter::COMPLETE_STACKS);
            let share = percent(whole as f64 / stacks as f64);
            headline.push(format!("{share} whole stacks"));
            fact("Whole stacks", share, format!("{whole} of {stacks} reached their first frame"));
        }
        if let Some(verified) = statistics.get(Counter::VERIFIED_INSTRUCTIONS) {
            let detail = format!("in {} instructions checked against the CPU", compact(verified));
            fact("Divergences", total(Counter::DIVERGENCES).to_string(), detail);
        }
        let reasons = [
            ("Why bursts ended", statistics.burst_ends()),
            ("Samples not taken", statistics.skipped()),
        ];
        let reasons = reasons.into_iter().filter(|(_, counts)| !counts.is_empty());
        Self {
            headline,
            advice: (bursts > 0).then(|| advice(bursts)),
            facts,
            reasons: reasons.map(|(title, counts)| (title, by_count(counts))).collect(),
        }
    }
}

fn by_count(reasons: &BTreeMap<String, u64>) -> Vec<(String, u64)> {
    let mut rows: Vec<_> = reasons.iter().map(|(name, &count)| (printable(name), count)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.1));
    rows
}

/// Each burst is one draw from the program's time, so a share's 95% margin is the binomial one,
/// which is widest at one half.
fn advice(bursts: u64) -> String {
    let margin = (1.96 * (0.25 / bursts as f64).sqrt()).min(0.5);
    let known =
        format!("With evenly spread bursts, shares are good to ±{:.1} points.", margin * 100.0);
    if margin <= GOOD_MARGIN {
        return format!("More recording would change little. {known}");
    }
    let times = (margin / GOOD_MARGIN).powi(2).ceil();
    format!(
        "More recording would help. {known} For ±{:.0}, take {times} times as many bursts: \
         run for longer, or raise --overhead.",
        GOOD_MARGIN * 100.0
    )
}

#[cfg(test)]
mod tests {
    use super::advice;

    #[test]
    fn the_advice_follows_the_number_of_bursts() {
        assert!(advice(100).contains("±9.8 points") && advice(100).contains("25 times"));
        assert!(advice(2500).starts_with("More recording would change little"));
    }
}
