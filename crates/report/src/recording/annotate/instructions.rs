//! A function's disassembly.

use std::collections::BTreeMap;

use runahead_binary::{Binary, Disassembler, Flow, Instruction, Span};

use super::{branch_note, loop_note};
use crate::functions::file_name;
use crate::listing::{Counts, Note, NoteKind, Row, Views, take_counts};
use crate::recording::code::Code;
use crate::recording::flow::Step;
use crate::weights::add;
use crate::write::numbers::percent;
use crate::{Binaries, FunctionId};

/// The longest stretch of code that was not seen to run and is still shown.
const MAX_GAP_BYTES: u64 = 48;
/// A small function may be inlined into thousands of others.
const MAX_HOSTS: usize = 4;

/// The functions whose copies of the code are shown, and how many more there are.
pub(super) fn hottest_hosts(code: &Code, steps: &[(usize, &Step)]) -> (Vec<FunctionId>, usize) {
    let mut runs = BTreeMap::new();
    for &(index, step) in steps {
        add(runs.entry(code.scope(index).host).or_default(), step.runs);
    }
    let mut hosts: Vec<_> = runs.keys().copied().collect();
    hosts.sort_by_key(|host| std::cmp::Reverse(runs[host]));
    let others = hosts.split_off(hosts.len().min(MAX_HOSTS));
    (hosts, others.len())
}

pub(super) fn count(
    code: &Code,
    steps: &[(usize, &Step)],
    hosts: &[FunctionId],
) -> BTreeMap<usize, Counts> {
    let counts = |index: usize, step: &Step| {
        let mut notes: Vec<_> = step.loops.iter().map(|&(_, trips)| loop_note(trips)).collect();
        match code.entries[index].flow() {
            Some(Flow::ConditionalJump) => notes.extend(taken_note(step.taken(), step.went_on)),
            Some(Flow::IndirectJump) => {
                notes.extend(branch_note(step.jumps.iter().filter_map(|(&to, &count)| {
                    Some((format!("to {:x}", code.entries[to as usize].decoded?.address.0), count))
                })));
            }
            _ => {}
        }
        notes.extend(Note::calls(step.callees.clone()));
        Counts { runs: step.runs, own: step.own, total: step.total, notes }
    };
    let shown = steps.iter().filter(|step| hosts.contains(&code.scope(step.0).host));
    shown.map(|&(index, step)| (index, counts(index, step))).collect()
}

fn taken_note(taken: u64, not_taken: u64) -> Option<Note> {
    let (kind, text) = match (taken, not_taken) {
        (0, 0) => return None,
        (0, _) => (NoteKind::Steady, "never".into()),
        (_, 0) => (NoteKind::Steady, "always".into()),
        _ => (NoteKind::Branch, percent(taken as f64 / (taken as f64 + not_taken as f64))),
    };
    Some(Note(kind, text + " taken", None))
}

pub(super) fn rows(
    code: &Code,
    binaries: &Binaries,
    heading: impl Fn(FunctionId) -> Option<String>,
    mut views: Views<usize>,
) -> Vec<Row> {
    let (mut rows, mut disassembler) = (Vec::new(), Disassembler::default());
    let mut row = |binary: &Binary, instruction: Instruction, counts| {
        let text = disassembler.text(binary.code(), instruction);
        Row::Text(format!("{:x}", instruction.address.0), text, counts)
    };
    let (mut last, mut last_host, mut last_line) = (None::<(usize, Instruction)>, None, None);
    for index in views[0].keys().copied().collect::<Vec<_>>() {
        let (entry, binary) = (&code.entries[index], binaries.get(code.locations[index].module));
        let (Some(instruction), Some(binary)) = (entry.decoded, binary) else { continue };
        if let Some((before, previous)) = last.replace((index, instruction)) {
            let gap = Span { start: previous.end(), end: instruction.address };
            let is_near = code.scope(before).host == code.scope(index).host
                && gap.end.0.wrapping_sub(gap.start.0) <= MAX_GAP_BYTES;
            match is_near {
                true => rows.extend(binary.code().within(gap).map(|i| row(binary, i, Vec::new()))),
                false => rows.push(Row::Gap),
            }
        }
        let host = code.scope(index).host;
        if last_host.replace(host) != Some(host) {
            rows.extend(heading(host).map(Row::Heading));
            last_line = None;
        }
        if let Some(line) = entry.place.line.filter(|line| line.number != 0)
            && last_line.replace(line) != Some(line)
        {
            let file = file_name(&code.places.files[line.file as usize].path);
            rows.push(Row::Heading(format!("{file}:{}", line.number)));
        }
        rows.push(row(binary, instruction, take_counts(&mut views, &index)));
    }
    rows
}
