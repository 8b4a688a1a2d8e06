//! Whether two builds print the same, when even one build's output may vary from run to run.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read};

use serde::Serialize;

/// Longer lines count as several, so that binary output takes no more memory than text.
const MAX_LINE: u64 = 1 << 16;
/// Output with more distinct lines than this is compared only as a whole.
const MAX_LINES: usize = 1 << 21;

/// How far the output could be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Agreement {
    /// Every byte is the same.
    Identical,
    /// The baseline's own output varies. The lines that it always prints are all there.
    SteadyLines,
    /// It has no such lines, or the user said not to look.
    NotCompared,
}

/// What all runs of a build so far have printed.
#[derive(Debug)]
pub(crate) struct Expected {
    /// The hash of the output, unless it varied.
    whole: Option<u64>,
    /// How often each line was printed at least, by hash.
    lines: HashMap<u64, u64>,
}

impl Expected {
    pub fn read(output: impl Read) -> io::Result<Self> {
        let mut output = BufReader::new(output);
        let (mut whole, mut lines, mut line) = (DefaultHasher::new(), HashMap::new(), Vec::new());
        while output.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
            let mut hasher = DefaultHasher::new();
            hasher.write(&line);
            whole.write_u64(hasher.finish());
            if lines.len() < MAX_LINES {
                *lines.entry(hasher.finish()).or_default() += 1;
            }
            line.clear();
        }
        if lines.len() == MAX_LINES {
            lines.clear();
        }
        Ok(Self { whole: Some(whole.finish()), lines })
    }

    /// Takes in another run of the same build.
    pub fn narrow(&mut self, run: &Self) {
        self.whole = self.whole.filter(|_| self.whole == run.whole);
        self.lines.retain(|line, count| {
            *count = run.lines.get(line).map_or(0, |other| *other.min(count));
            *count > 0
        });
    }

    /// `None` if `run` printed something else.
    pub fn compare(&self, run: &Self) -> Option<Agreement> {
        if self.whole.is_some() {
            return (self.whole == run.whole).then_some(Agreement::Identical);
        }
        let has_all = self.lines.iter().all(|(line, count)| run.lines.get(line) >= Some(count));
        has_all.then_some(if self.lines.is_empty() {
            Agreement::NotCompared
        } else {
            Agreement::SteadyLines
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(baselines: &[&str], candidate: &str) -> Option<Agreement> {
        let read = |text: &str| Expected::read(text.as_bytes()).unwrap();
        let mut expected = read(baselines[0]);
        baselines.iter().for_each(|run| expected.narrow(&read(run)));
        expected.compare(&read(candidate))
    }

    #[test]
    fn steady_output_must_match_to_the_byte() {
        assert_eq!(compare(&["a\nb\n", "a\nb\n"], "a\nb\n"), Some(Agreement::Identical));
        for other in ["b\na\n", "a\nb", "a\nb\nc\n", ""] {
            assert_eq!(compare(&["a\nb\n", "a\nb\n"], other), None, "{other:?}");
        }
    }

    #[test]
    fn a_printed_time_hides_no_wrong_result() {
        let baselines = ["sum 7\ntook 1.1\n", "took 1.2\nsum 7\n"];
        assert_eq!(compare(&baselines, "sum 7\ntook 0.9\n"), Some(Agreement::SteadyLines));
        assert_eq!(compare(&baselines, "sum 8\ntook 1.1\n"), None);
        assert_eq!(compare(&["1", "2"], "3"), Some(Agreement::NotCompared));
    }
}
