//! Each function's lines and inlinees, for people.

use std::io::{self, Write};

use crate::samples::deeper;
use crate::write::text::{put_indent, put_label, put_number, put_targets, put_vtables};
use crate::write::{order, put_context, sort_names, write_each};
use crate::{Names, Profile, Samples};

fn put_line(out: &mut Vec<u8>, indent: usize, text: &str) {
    put_indent(out, indent);
    out.extend_from_slice(text.as_bytes());
    out.push(b'\n');
}

fn put_samples(out: &mut Vec<u8>, samples: &Samples, indent: usize, names: &Names) {
    out.extend_from_slice(b": ");
    if samples.checksum != 0 {
        out.extend_from_slice(b"CFG checksum ");
        put_number(out, samples.checksum);
        out.push(b'\n');
    }
    for number in [samples.total, samples.head] {
        put_number(out, number);
        out.extend_from_slice(b", ");
    }
    put_number(out, samples.lines().len() as u64);
    put_line(out, 0, " sampled lines");
    let vtables = |out: &mut Vec<u8>, location| {
        put_vtables(out, indent + 2, "vtables:", samples.vtables_at(location), names);
    };

    if samples.lines().is_empty() {
        put_line(out, indent, "No samples collected in the function's body");
    } else {
        put_line(out, indent, "Samples collected in the function's body {");
        for (line, targets) in order::lines(samples, names) {
            put_label(out, indent + 2, line.location);
            put_number(out, line.count);
            if !targets.is_empty() {
                out.extend_from_slice(b", calls:");
                put_targets(out, &targets, names);
            }
            out.push(b'\n');
            vtables(out, line.location);
        }
        put_line(out, indent, "}");
    }

    if samples.inlinees().is_empty() {
        return put_line(out, indent, "No inlined callsites in this function");
    }
    put_line(out, indent, "Samples collected in inlined callsites {");
    for site in order::inlinees(samples, names).chunk_by(|a, b| a.location == b.location) {
        for inlinee in site {
            put_label(out, indent + 2, inlinee.location);
            out.extend_from_slice(b"inlined callee: ");
            out.extend_from_slice(names.text(inlinee.name));
            deeper(|| put_samples(out, &inlinee.samples, indent + 4, names));
        }
        vtables(out, site[0].location);
    }
    put_line(out, indent, "}");
}

impl Profile {
    /// Prints every record, the hottest first.
    pub fn print_functions(&self, out: &mut dyn Write) -> io::Result<()> {
        let names = &*self.names.printable();
        write_each(&self.hottest_first(), out, |out, &(context, samples)| {
            out.extend_from_slice(b"Function: ");
            put_context(out, context, names);
            put_samples(out, samples, 0, names);
        })
    }

    /// Prints the symbol list, if there is one.
    pub fn print_symbols(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.symbols.is_empty() {
            writeln!(out, "======== Dump profile symbol list ========")?;
        }
        let names = self.names.printable();
        let symbols = sort_names(&self.symbols, &self.names);
        symbols.into_iter().try_for_each(|symbol| writeln!(out, "{}", names.lossy(symbol)))
    }
}
