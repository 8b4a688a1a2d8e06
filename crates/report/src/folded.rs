//! Folded stacks, the text that flame graph tools read: `outer;…;leaf COUNT`.

use std::io::{self, Write};

use runahead_files::Printable;
use rustc_hash::FxHashMap;

use crate::{CallTree, Names};

/// Writes a line for each stack that has a weight, sorted by the names of its frames.
pub fn write_folded(tree: &CallTree, names: &Names, out: &mut impl Write) -> io::Result<()> {
    let nodes = tree.nodes();
    let mut labels = FxHashMap::default();
    let mut children = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if let Some((parent, function)) = node.call {
            // The format has no escape for its separator, which Rust's array types contain.
            let label = || Printable(&names[function].name).to_string().replace(';', ":");
            labels.entry(function).or_insert_with(label);
            children[parent.0 as usize].push((function, index));
        }
    }
    let mut pending = Vec::new();
    for (root, prefix) in [(CallTree::ROOT, ""), (CallTree::TRUNCATED, "[truncated];")] {
        let (mut line, mut next) = (String::from(prefix), Some(root.0 as usize));
        while let Some(parent) = next {
            let children = &mut children[parent];
            children.sort_unstable_by_key(|&(function, index)| {
                (&labels[&function], nodes[index].weight)
            });
            pending.extend(children.iter().rev().map(|&child| (child, line.len())));
            next = None;
            if let Some(((function, index), length)) = pending.pop() {
                line.truncate(length);
                line.push_str(&labels[&function]);
                if nodes[index].weight != 0 {
                    writeln!(out, "{line} {}", nodes[index].weight)?;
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
    use crate::{Binaries, Weight};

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
        assert_eq!(binaries.missing().count(), 1);
        let (mut names, mut text) = (Names::new(&binaries), Vec::new());
        let tree = CallTree::new(&recording, &mut names, Weight::Time);
        write_folded(&tree, &names, &mut text).unwrap();
        let expected = "F+0x10;F+0x20 7\nF+0x10;F+0x30 5\n[truncated];F+0x20 2\n";
        assert_eq!(str::from_utf8(&text).unwrap(), expected.replace('F', r"a:\n\u{1b}"));
    }
}
