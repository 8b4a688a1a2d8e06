//! A profile as YAML, laid out to the byte as llvm-ctxprof-util does it.

use std::io::{self, Write};

use crate::{Context, Functions, Guid, Profile, Root, Version};

/// A list of counters goes on to a new line once it is past this column.
const WRAP_COLUMN: usize = 70;
/// Where a value starts, counted from its key.
const VALUE_COLUMN: usize = 17;
/// Indentation grows with depth, and the file with its square. Deeper calls go in brackets.
const MAX_INDENTED_DEPTH: u32 = 1000;

impl Profile {
    /// Prints the profile. Version 1 has room only for the trees.
    pub fn write_yaml(&self, out: &mut impl Write) -> io::Result<()> {
        let mut printer = Printer { out, version: self.version };
        match self.version {
            Version::One if self.roots.is_empty() => printer.text("[]")?,
            Version::One => self.roots.values().try_for_each(|root| printer.root(root, 2))?,
            Version::Four if self.is_empty() => printer.text("{}")?,
            Version::Four => {
                if !self.roots.is_empty() {
                    printer.line(0, "Contexts:")?;
                }
                self.roots.values().try_for_each(|root| printer.root(root, 4))?;
                printer.functions("FlatProfiles:", &self.flat, 0)?;
            }
        }
        printer.text("\n")
    }
}

/// `indent` is always the column of a mapping's keys.
struct Printer<'a, W> {
    out: &'a mut W,
    version: Version,
}

impl<W: Write> Printer<'_, W> {
    fn text(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(text.as_bytes())
    }

    fn number(&mut self, number: u64) -> io::Result<usize> {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number);
        self.text(digits).map(|()| digits.len())
    }

    fn line(&mut self, mut indent: usize, text: &str) -> io::Result<()> {
        const SPACES: [u8; 256] = [b' '; 256];
        self.text("\n")?;
        while indent > 0 {
            let spaces = &SPACES[..indent.min(SPACES.len())];
            self.out.write_all(spaces)?;
            indent -= spaces.len();
        }
        self.text(text)
    }

    /// The first line of a function, after the dashes of the lists that start with it.
    fn guid(&mut self, indent: usize, dashes: &str, guid: Guid) -> io::Result<()> {
        self.line(indent - dashes.len(), dashes)?;
        self.text("Guid:            ")?;
        self.number(guid).map(drop)
    }

    fn counters(&mut self, indent: usize, counters: &[u64]) -> io::Result<()> {
        self.line(indent, "Counters:        [ ")?;
        let start = indent + VALUE_COLUMN + 2;
        let mut column = start;
        for (index, &count) in counters.iter().enumerate() {
            if index > 0 {
                self.text(", ")?;
                column += 2;
            }
            if column > WRAP_COLUMN {
                self.line(start, "")?;
                column = start;
            }
            column += self.number(count)?;
        }
        self.text(" ]")
    }

    fn functions(&mut self, key: &str, functions: &Functions, indent: usize) -> io::Result<()> {
        if !functions.is_empty() {
            self.line(indent, key)?;
        }
        functions.iter().try_for_each(|(&guid, counters)| {
            self.guid(indent + 4, "- ", guid)?;
            self.counters(indent + 4, counters)
        })
    }

    fn root(&mut self, root: &Root, indent: usize) -> io::Result<()> {
        let own = root.tree.root();
        self.guid(indent, "- ", own.guid)?;
        if self.version == Version::Four {
            self.line(indent, "TotalRootEntryCount: ")?;
            self.number(root.total_entries)?;
        }
        self.counters(indent, own.counters)?;
        if self.version == Version::Four {
            self.functions("Unhandled:", &root.unhandled, indent)?;
        }
        // The call site of each context on the path to the last one.
        let mut sites = Vec::new();
        for context in root.tree.contexts().skip(1) {
            self.close_brackets(sites.len() as u32, context.depth)?;
            let sibling_site = sites.drain(context.depth as usize - 1..).next();
            sites.push(context.site);
            match context.depth <= MAX_INDENTED_DEPTH {
                true => {
                    self.indented(context, sibling_site, indent + 6 * context.depth as usize)?
                }
                false => self.bracketed(context, sibling_site, indent)?,
            }
        }
        self.close_brackets(sites.len() as u32, 0)
    }

    fn indented(
        &mut self,
        context: Context,
        sibling_site: Option<u32>,
        indent: usize,
    ) -> io::Result<()> {
        if sibling_site.is_none() {
            self.line(indent - 6, "Callsites:")?;
        }
        for _ in sibling_site.map_or(0, |site| site + 1)..context.site {
            self.line(indent - 4, "- [  ]")?;
        }
        let dashes = if sibling_site == Some(context.site) { "- " } else { "- - " };
        self.guid(indent, dashes, context.guid)?;
        self.counters(indent, context.counters)
    }

    fn bracketed(
        &mut self,
        context: Context,
        sibling_site: Option<u32>,
        root_indent: usize,
    ) -> io::Result<()> {
        match sibling_site {
            None if context.depth == MAX_INDENTED_DEPTH + 1 => {
                self.line(root_indent + 6 * MAX_INDENTED_DEPTH as usize, "Callsites: [[")?;
            }
            None => self.text(", Callsites: [[")?,
            Some(site) if site == context.site => self.text("}, ")?,
            Some(_) => self.text("}")?,
        }
        (sibling_site.unwrap_or(0)..context.site).try_for_each(|_| self.text("], ["))?;
        write!(self.out, "{{Guid: {}, Counters: {:?}", context.guid, context.counters)
    }

    /// Ends the bracketed contexts that are deeper than the next one, and their call sites.
    fn close_brackets(&mut self, last_depth: u32, next_depth: u32) -> io::Result<()> {
        (next_depth.max(MAX_INDENTED_DEPTH)..last_depth).try_for_each(|_| self.text("}]]"))
    }
}
