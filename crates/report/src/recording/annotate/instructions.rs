//! A function's disassembly.

use std::collections::BTreeMap;

use runahead_binary::{Binary, Disassembler, Flow, Instruction, Span};

use super::{branch_note, loop_note};
use crate::Binaries;
use crate::functions::file_name;
use crate::listing::{Counts, Note, NoteKind, Row, Views, take_counts};
use crate::recording::code::Code;
use crate::recording::flow::Step;
use crate::write::numbers::percent;

/// The longest stretch of code that was not seen to run and is still shown.
const MAX_GAP_BYTES: u64 = 48;

pub(super) fn count(code: &Code, steps: &[(usize, &Step)]) -> BTreeMap<usize, Counts> {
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
    steps.iter().map(|&(index, step)| (index, counts(index, step))).collect()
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

pub(super) fn rows(code: &Code, binaries: &Binaries, mut views: Views<usize>) -> Vec<Row> {
    let (mut rows, mut disassembler) = (Vec::new(), Disassembler::default());
    let mut row = |binary: &Binary, instruction: Instruction, counts| {
        let text = disassembler.text(binary.code(), instruction);
        Row::Text(format!("{:x}", instruction.address.0), text, counts)
    };
    let (mut last, mut last_line) = (None::<(usize, Instruction)>, None);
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
