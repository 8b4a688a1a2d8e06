//! Writes a recording in canonical order, so that equal recordings give equal bytes.

use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;

use runahead_files::put_uleb;

use super::{BUILD_ID, CONTENT_HASH, MAGIC, UNKNOWN, VERSION};
use crate::merge::Renumber;
use crate::rows::Row;
use crate::{ContextId, Counts, Identity, Location, ModuleId, Recording};

impl Recording {
    /// The contents of the recording's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer { out: MAGIC.to_vec(), modules: Vec::new(), contexts: Vec::new() };
        writer.out.extend(VERSION.to_le_bytes());
        writer.modules(self);
        writer.contexts(self);
        // A recorded command's caller waits for this, and sorting is most of it.
        let (ranges, branches) = std::thread::scope(|scope| {
            let ranges = scope.spawn(|| writer.sorted(&self.ranges));
            let branches = writer.sorted(&self.branches);
            (ranges.join().expect("sorting does not panic"), branches)
        });
        writer.counts(ranges, |writer, range| {
            writer.location(Location { module: range.module, offset: range.first });
            writer.number(range.last.0.wrapping_sub(range.first.0));
        });
        writer.counts(branches, |writer, branch| {
            writer.location(branch.from);
            writer.location(branch.to);
        });
        writer.counts(writer.sorted(&self.time), Writer::location);
        writer.statistics(self);
        let checksum = crc32fast::hash(&writer.out);
        writer.out.extend(checksum.to_le_bytes());
        writer.out
    }
}

struct Writer {
    out: Vec<u8>,
    /// The id in the file for each id in memory.
    modules: Vec<ModuleId>,
    contexts: Vec<ContextId>,
}

impl Writer {
    fn number(&mut self, value: u64) {
        put_uleb(&mut self.out, value);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.out.extend(bytes);
    }

    fn location(&mut self, location: Location) {
        self.number(location.module.0.into());
        self.number(location.offset.0);
    }

    fn modules(&mut self, recording: &Recording) {
        let mut sorted: Vec<_> = recording.modules.iter().collect();
        sorted.sort_by_key(|&(_, module)| (&module.identity, module.path.as_os_str()));
        self.modules = vec![ModuleId(0); sorted.len()];
        self.number(sorted.len() as u64);
        for (position, (id, module)) in (0..).zip(sorted) {
            self.modules[id.0 as usize] = ModuleId(position);
            self.out.push(match module.identity {
                Identity::Unknown => UNKNOWN,
                Identity::BuildId(_) => BUILD_ID,
                Identity::Content(_) => CONTENT_HASH,
            });
            self.bytes(module.identity.bytes());
            self.bytes(module.path.as_os_str().as_bytes());
        }
    }

    /// Breadth first, with siblings ordered by frame.
    fn contexts(&mut self, recording: &Recording) {
        let mut edges: Vec<_> = (recording.contexts.iter())
            .map(|(id, parent, frame)| (parent, frame.renumber(&self.modules), id))
            .collect();
        edges.sort_unstable();
        self.number(edges.len() as u64);
        self.contexts = vec![ContextId::ROOT; recording.contexts.id_limit()];
        let mut queue = vec![ContextId::ROOT, ContextId::TRUNCATED];
        let mut position = 0;
        while let Some(&parent) = queue.get(position) {
            self.contexts[parent.0 as usize] = ContextId(position as u32);
            let children = &edges[edges.partition_point(|edge| edge.0 < parent)..];
            for &(_, frame, id) in children.iter().take_while(|edge| edge.0 == parent) {
                self.number(position as u64);
                self.location(frame.after_call);
                self.out.push(frame.tail_call.into());
                queue.push(id);
            }
            position += 1;
        }
    }

    fn sorted<T: Renumber + Ord + Hash>(&self, counts: &Counts<T>) -> Vec<Row<T>> {
        let mut rows: Vec<_> = (counts.iter())
            .map(|(id, item, count)| {
                (self.contexts[id.0 as usize], item.renumber(&self.modules), count)
            })
            .collect();
        // In two steps, most comparisons are of one number.
        rows.sort_unstable_by_key(|row| row.0);
        rows.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort_unstable);
        rows
    }

    fn counts<T>(&mut self, rows: Vec<Row<T>>, put: impl Fn(&mut Self, T)) {
        self.number(rows.len() as u64);
        let mut previous = 0;
        for (ContextId(context), item, count) in rows {
            self.number((context - previous).into());
            previous = context;
            put(self, item);
            self.number(count);
        }
    }

    fn statistics(&mut self, recording: &Recording) {
        for tally in recording.statistics.tallies() {
            self.number(tally.len() as u64);
            for (name, &total) in tally {
                self.bytes(name.as_bytes());
                self.number(total);
            }
        }
        let pauses = &recording.statistics.stop_microseconds.0;
        self.number(pauses.len() as u64);
        for (&value, &times) in pauses {
            self.number(value);
            self.number(times);
        }
    }
}
