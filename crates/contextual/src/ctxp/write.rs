//! A profile as a bitstream.

use super::encode::{Encoder, Words, block};
use crate::{Functions, Profile, Root};

impl Words for Vec<u32> {
    fn push(&mut self, word: u32) {
        self.push(word);
    }

    fn as_mut_slice(&mut self) -> &mut [u32] {
        self
    }
}

impl Profile {
    /// The file that the compiler reads. Version 1 has room only for the trees.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Encoder::new(Vec::new(), self.version.number());
        if !self.roots.is_empty() {
            out.section(block::CONTEXTS, |out| {
                self.roots.values().for_each(|root| write_root(out, root));
            });
        }
        if !self.flat.is_empty() {
            write_functions(&mut out, block::FLAT_PROFILES, &self.flat);
        }
        out.finish().into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

fn write_root(out: &mut Encoder<Vec<u32>>, root: &Root) {
    let own = root.tree.root();
    let mut open = vec![out.begin_root(own.guid, root.total_entries, own.counters.iter().copied())];
    write_functions(out, block::UNHANDLED, &root.unhandled);
    for context in root.tree.contexts().skip(1) {
        open.drain(context.depth as usize..).rev().for_each(|block| out.end(block));
        open.push(out.begin_context(context.guid, context.site, context.counters.iter().copied()));
    }
    open.into_iter().rev().for_each(|block| out.end(block));
}

fn write_functions(out: &mut Encoder<Vec<u32>>, id: u64, functions: &Functions) {
    out.section(id, |out| {
        functions.iter().for_each(|(&guid, counters)| out.flat(guid, counters.iter().copied()));
    });
}
