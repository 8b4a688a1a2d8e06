//! Folded stacks, the text that flame graph tools read: `outer;…;leaf COUNT`.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::{CallTree, Measure, Report};

/// Writes a line for each stack that has a weight, sorted by the names of its frames.
pub fn write_folded(report: &Report, measure: Measure, out: &mut impl Write) -> io::Result<()> {
    let nodes = report.tree.nodes();
    let weight = |index: usize| nodes[index].own[0][measure];
    let mut labels = FxHashMap::default();
    let mut children = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if let Some((parent, function)) = node.call {
            // The format has no escape for its separator, which Rust's array types contain.
            let label = || report.functions[function].name.replace(';', ":");
            labels.entry(function).or_insert_with(label);
            children[parent.0 as usize].push((function, index));
        }
    }
    let mut pending = Vec::new();
    let truncated = format!("{};", CallTree::TRUNCATED_NAME);
    for (root, mut line) in [(CallTree::ROOT, String::new()), (CallTree::TRUNCATED, truncated)] {
        let mut next = Some(root.0 as usize);
        while let Some(parent) = next {
            let children = &mut children[parent];
            children.sort_unstable_by_key(|&(function, index)| (&labels[&function], weight(index)));
            pending.extend(children.iter().rev().map(|&child| (child, line.len())));
            next = None;
            if let Some(((function, index), length)) = pending.pop() {
                line.truncate(length);
                line.push_str(&labels[&function]);
                if weight(index) != 0 {
                    writeln!(out, "{line} {}", weight(index))?;
                }
                line.push(';');
                next = Some(index);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use runahead_binary::Storage;
    use runahead_recording::{ContextId, FileOffset, Frame, Identity, Location, Module, Recording};

    use super::*;
    use crate::Binaries;

    #[test]
    fn missing_files_and_callers_are_marked_and_names_stay_text() {
        let mut recording = Recording::default();
        let identity = Identity::BuildId(vec![1]);
        let module = recording.modules.intern(Module { identity, path: "/no/a;\n\x1b".into() });
        let at = |offset| Location { module, offset: FileOffset(offset) };
        let frame = Frame { after_call: at(0x11), tail_call: false };
        let called = recording.contexts.child(ContextId::ROOT, frame);
        recording.time.add(called, at(0x30), 5);
        recording.time.add(called, at(0x20), 7);
        recording.time.add(ContextId::TRUNCATED, at(0x20), 2);

        let storage = Storage::default();
        let binaries = Binaries::find(&storage, &recording.modules, [""; 0]).unwrap();
        assert!(binaries.lack().unwrap().contains("--binary"));
        let (mut report, mut text) = (Report::default(), Vec::new());
        report.add_recording("", &recording, &binaries);
        write_folded(&report, Measure::Time, &mut text).unwrap();
        let expected = "F+0x10;F+0x20 7\nF+0x10;F+0x30 5\n[truncated];F+0x20 2\n";
        assert_eq!(str::from_utf8(&text).unwrap(), expected.replace('F', r"a:\n\u{1b}"));
    }
}
