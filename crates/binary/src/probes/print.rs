//! Descriptors and probes as text, in llvm-profgen's words.

use std::io::{self, Write};

use runahead_files::Printable;

use super::{Probe, Probes, Tree};

impl Probes<'_> {
    /// Prints every descriptor, by ascending GUID.
    pub fn print_descriptors(&self, out: &mut impl Write) -> io::Result<()> {
        let mut descriptors: Vec<_> = self.descriptors().collect();
        descriptors.sort_unstable_by_key(|descriptor| descriptor.guid);
        writeln!(out, "Pseudo Probe Desc:")?;
        for descriptor in descriptors {
            write!(out, "GUID: {} Name: ", descriptor.guid)?;
            self.print_name(descriptor.guid, out)?;
            writeln!(out, "\nHash: {}", descriptor.checksum)?;
        }
        Ok(())
    }

    /// Prints one probe and its inline context, on one line.
    pub fn print_probe(&self, tree: &Tree, probe: &Probe, out: &mut impl Write) -> io::Result<()> {
        let function = |node: u32| tree.nodes[node as usize].guid;
        write!(out, " [Probe]:\tFUNC: ")?;
        self.print_name(function(probe.node), out)?;
        write!(out, " Index: {}  ", probe.index)?;
        if probe.discriminator != 0 {
            write!(out, "Discriminator: {}  ", probe.discriminator)?;
        }
        write!(out, "Type: {:?}  ", probe.kind)?;
        let context: Vec<_> = tree.inline_context(probe.node).collect();
        for (depth, site) in context.iter().rev().enumerate() {
            write!(out, "{}", if depth == 0 { "Inlined: @ " } else { " @ " })?;
            self.print_name(function(site.node), out)?;
            write!(out, ":{}", site.index)?;
        }
        writeln!(out)
    }

    fn print_name(&self, guid: u64, out: &mut impl Write) -> io::Result<()> {
        match self.descriptor(guid) {
            // The strict check is much the faster, and a name is printed for each of its probes.
            Some(found) => match str::from_utf8(found.name) {
                Ok(name) => write!(out, "{}", Printable(name)),
                Err(_) => write!(out, "{}", Printable(&String::from_utf8_lossy(found.name))),
            },
            None => write!(out, "{guid}"),
        }
    }
}
