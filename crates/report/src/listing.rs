//! One function's source or instructions, row by row, with what is known about each row.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::functions::printable;
use crate::sources::Origin;
use crate::totals::Context;
use crate::write::numbers::percent;
use crate::{FunctionId, Measure, NodeId, Report, Sources, Weights};

/// The lines shown before and after one that has a count.
const MARGIN: u32 = 3;
/// The longest stretch of lines without counts that is shown.
const MAX_GAP: u32 = 16;
const MAX_COLUMNS: usize = 300;
const TAB_WIDTH: usize = 4;
/// The most callees named on one row.
const MAX_CALLEES: usize = 8;

/// An input's way of annotating its functions.
pub(crate) trait Annotate: Sync {
    /// Each row gets a view of all calls, then a view for each of `contexts`.
    fn annotate(
        &self,
        function: FunctionId,
        contexts: &[NodeId],
        report: &Report,
        sources: &Sources,
    ) -> Panes;
}

#[derive(Serialize)]
pub(crate) struct Listing {
    pub contexts: Vec<Context>,
    #[serde(flatten)]
    pub panes: Panes,
}

#[derive(Default, Serialize)]
pub(crate) struct Panes {
    pub source: Vec<Row>,
    pub code: Vec<Row>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Row {
    /// A file's name, or the origin of the instructions that follow.
    Heading(String),
    /// Rows were left out.
    Gap,
    /// A line number or an address, its text, and its counts in each view.
    Text(String, String, Vec<Option<Counts>>),
}

#[derive(Default, Clone)]
pub(crate) struct Counts {
    /// How often the row ran.
    pub runs: u64,
    pub own: Weights,
    /// With the functions that it calls, inlined or not.
    pub total: Weights,
    pub notes: Vec<Note>,
}

impl Serialize for Counts {
    /// As an array, since a page holds very many.
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.runs, self.own, self.total, &self.notes).serialize(serializer)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NoteKind {
    Branch,
    /// A branch that was seen to go only one way.
    Steady,
    Loop,
    Call,
    Inlined,
}

/// Reads as its text, followed by the name of its function if it has one.
#[derive(Clone, Serialize)]
pub(crate) struct Note(pub NoteKind, pub String, pub Option<FunctionId>);

/// Items with their shares of the sum of the counts, the largest first.
pub(crate) fn shares<T>(counts: impl IntoIterator<Item = (T, u64)>) -> Vec<(T, f64)> {
    let mut items: Vec<_> = (counts.into_iter())
        .filter_map(|(item, count)| (count > 0).then_some((item, count as f64)))
        .collect();
    let sum: f64 = items.iter().map(|item| item.1).sum();
    items.iter_mut().for_each(|item| item.1 /= sum);
    items.sort_by(|a, b| b.1.total_cmp(&a.1));
    items
}

impl Note {
    /// The targets of one call site.
    pub fn calls(targets: impl IntoIterator<Item = (FunctionId, u64)>) -> Vec<Self> {
        let targets = shares(targets);
        if let [(only, _)] = targets[..] {
            return vec![Self(NoteKind::Call, "calls".into(), Some(only))];
        }
        let (named, rest) = targets.split_at(targets.len().min(MAX_CALLEES));
        let note = |share, words: &str, to| Self(NoteKind::Call, percent(share) + words, to);
        let others = (!rest.is_empty()).then(|| {
            note(rest.iter().map(|to| to.1).sum(), &format!(" to {} others", rest.len()), None)
        });
        named.iter().map(|&(to, share)| note(share, " to", Some(to))).chain(others).collect()
    }

    pub fn inlined(function: FunctionId) -> Self {
        Self(NoteKind::Inlined, "inlines".into(), Some(function))
    }
}

/// A line of a file, which is an index into some list of [`Origin`]s. Code without a line has 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Line {
    pub file: u32,
    pub number: u32,
}

/// The counts of each row in each view. The first view has every row that the others have.
pub(crate) type Views<K> = Vec<BTreeMap<K, Counts>>;

pub(crate) fn take_counts<K: Ord>(views: &mut Views<K>, key: &K) -> Vec<Option<Counts>> {
    let mut counts: Vec<_> = views.iter_mut().map(|view| view.remove(key)).collect();
    while counts.pop_if(|last| last.is_none()).is_some() {}
    counts
}

/// Rows for places that have a name but no text.
pub(crate) fn plain_rows<K: Ord + Copy + fmt::Display>(mut views: Views<K>) -> Vec<Row> {
    let keys: Vec<_> = views[0].keys().copied().collect();
    let row = |key: K| Row::Text(String::new(), key.to_string(), take_counts(&mut views, &key));
    keys.into_iter().map(row).collect()
}

/// Rows for the counted lines and those around them, file by file, the busiest file first.
pub(crate) fn source_rows<'a>(
    mut views: Views<Line>,
    origin: impl Fn(u32) -> &'a Origin,
    sources: &Sources,
) -> Vec<Row> {
    let counted: Vec<_> =
        views[0].iter().map(|(&line, counts)| (line, counts.total[Measure::Count])).collect();
    let mut files: Vec<_> = counted.chunk_by(|a, b| a.0.file == b.0.file).collect();
    files.sort_by_key(|lines| std::cmp::Reverse(lines.iter().map(|line| line.1).max()));

    let mut rows = Vec::new();
    for lines in files {
        let file = lines[0].0.file;
        let path = printable(&origin(file).path.to_string_lossy());
        let text = sources.text(origin(file));
        rows.push(Row::Heading(match text {
            Ok(_) => path,
            Err(absence) => format!("{path} {}", absence.reason()),
        }));
        let text = text.unwrap_or_default();
        let mut next = 0;
        for number in lines.iter().map(|line| line.0.number).filter(|&number| number > 0) {
            let (mut first, mut last) = (number, number);
            if number as usize <= text.len() {
                first = number.saturating_sub(MARGIN).max(1);
                last = (number + MARGIN).min(text.len() as u32);
                if next > 0 && first <= next + MAX_GAP {
                    first = next;
                } else if next > 0 {
                    rows.push(Row::Gap);
                }
            }
            for number in first..=last {
                let text = text.get(number as usize - 1).map(|line| displayed(line));
                let counts = take_counts(&mut views, &Line { file, number });
                rows.push(Row::Text(number.to_string(), text.unwrap_or_default(), counts));
            }
            next = last.saturating_add(1);
        }
        if lines[0].0.number == 0 {
            let counts = take_counts(&mut views, &lines[0].0);
            rows.push(Row::Text(String::new(), "(code without a line)".into(), counts));
        }
    }
    rows
}

fn displayed(line: &str) -> String {
    let mut text = String::new();
    for (index, character) in line.trim_end().chars().enumerate() {
        if index == MAX_COLUMNS {
            text.push('…');
            break;
        } else if character == '\t' {
            text.extend(std::iter::repeat_n(' ', TAB_WIDTH - text.len() % TAB_WIDTH));
        } else {
            text.push(character);
        }
    }
    printable(&text)
}
