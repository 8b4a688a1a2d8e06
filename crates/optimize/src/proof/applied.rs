//! How much of a profile the compiler says that it used.

use std::collections::HashMap;
use std::io::{self, BufRead};

use serde::{Deserialize, Serialize};

use crate::Family;

/// The counts that were applied, by function.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Applied(HashMap<String, u64>);

/// GCC says only whether it used a function's profile.
const WHOLE: u64 = u64::MAX;

impl Applied {
    /// The passes whose remarks [`Self::read`] needs.
    pub const LLVM_PASSES: &str = "sample-profile";

    /// Reads LLVM's remarks in YAML, or GCC's dump of its call graph.
    pub fn read(family: Family, input: impl BufRead) -> io::Result<Self> {
        let mut applied = Self::default();
        let (mut function, mut sum) = (String::new(), 0_u64);
        for line in input.split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            let (name, count) =
                if family == Family::Gcc { gcc_line(&line) } else { llvm_line(&line) };
            if let Some(name) = name.filter(|name| *name != function) {
                (function, sum) = (name.to_owned(), 0);
            }
            if let Some(count) = count {
                sum = sum.saturating_add(count);
                applied.raise(&function, sum);
            }
        }
        Ok(applied)
    }

    /// An inline function is compiled in many files, and LTO reads a profile twice.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(function, count)| self.raise(function, *count));
    }

    fn raise(&mut self, function: &str, count: u64) {
        let known = self.0.entry(function.to_owned()).or_default();
        *known = count.max(*known);
    }

    /// The applied share of `functions`, each a name and the sum of its counts.
    pub fn share(&self, functions: &[(String, u64)]) -> f64 {
        let (mut applied, mut total) = (0.0, 0.0);
        let mut unclaimed = self.0.clone();
        for (name, count) in functions {
            total += *count as f64;
            applied += unclaimed
                .remove(name)
                .map_or(0, |found| if found == WHOLE { *count } else { found })
                as f64;
        }
        // The counts of a call that is no longer inlined go to a function that had no record.
        applied += unclaimed
            .values()
            .filter(|count| **count != WHOLE)
            .map(|count| *count as f64)
            .sum::<f64>();
        (applied / total.max(1.0)).min(1.0)
    }

    pub fn reached(&self, function: &str) -> bool {
        self.0.get(function).is_some_and(|count| *count > 0)
    }
}

/// The function that a line starts, and the count that it applies.
type Line<'a> = (Option<&'a str>, Option<u64>);

fn llvm_line(line: &str) -> Line<'_> {
    let value = |key| Some(line.strip_prefix(key)?.trim().trim_matches(['\'', '"']));
    let function = value("Function:").and_then(|name| name.split(".llvm.").next());
    (function, value("  - NumSamples:").and_then(|count| count.parse().ok()))
}

/// A function starts with `LINKAGE_NAME/NUMBER (NAME)`. Its flags say where its count came from; one
/// that was entered too rarely to be seen, but ran long, is only marked hot.
fn gcc_line(line: &str) -> Line<'_> {
    let symbol = line.split_once('/').filter(|(name, _)| !name.contains(' '));
    let function = symbol.and_then(|(name, _)| name.trim_start_matches('*').split('.').next());
    let is_measured = line.strip_prefix("  Function flags:").is_some_and(|flags| {
        flags.contains("(auto FDO)") && !flags.contains("count:0 ")
            || flags.split(' ').any(|flag| flag == "hot")
    });
    (function, is_measured.then_some(WHOLE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_that_is_compiled_twice_counts_once() {
        let remark = |name, count| {
            format!("--- !Analysis\nFunction: {name}\nArgs:\n  - NumSamples:   '{count}'\n")
        };
        let remarks =
            [remark("f", 10), remark("f", 20), remark("g", 5), remark("'f.llvm.7'", 25)].concat();
        let applied = Applied::read(Family::Clang, remarks.as_bytes()).unwrap();
        let functions =
            [("f", 40), ("g", 5), ("h", 25)].map(|(name, count)| (name.to_owned(), count));
        assert_eq!(applied.share(&functions), 0.5);
        assert!(applied.reached("g") && !applied.reached("h"));
    }

    #[test]
    fn gcc_applies_a_function_whole_or_not_at_all() {
        let dump = "f.part.0/3 (f)\n  Calls: g/2\n  Function flags: count:7 (auto FDO) body\n\
                    g/2 (g)\n  Function flags: count:9 (estimated locally) body\n";
        let applied = Applied::read(Family::Gcc, dump.as_bytes()).unwrap();
        assert_eq!(applied.share(&[("f".into(), 30), ("g".into(), 10)]), 0.75);
    }
}
