//! Each function's lines and inlinees, for scripts. Records are encoded on all cores and at any
//! depth, so only strings go through serde_json.

use std::io::{self, Write};

use crate::samples::deeper;
use crate::write::text::{put_indent, put_number};
use crate::write::{order, write_each};
use crate::{Location, Name, Names, Profile, Samples};

struct Json<'a> {
    out: &'a mut Vec<u8>,
    names: &'a Names,
    depth: usize,
    /// Whether the innermost array or object has an item yet.
    has_item: bool,
}

impl Json<'_> {
    fn new_line(&mut self) {
        self.out.push(b'\n');
        put_indent(self.out, 2 * self.depth);
    }

    fn item(&mut self) {
        self.out.extend(self.has_item.then_some(b','));
        self.has_item = true;
        self.new_line();
    }

    fn key(&mut self, key: &str) {
        self.item();
        ["\"", key, "\": "].iter().for_each(|part| self.out.extend_from_slice(part.as_bytes()));
    }

    fn number(&mut self, key: &str, number: u64) {
        self.key(key);
        put_number(self.out, number);
    }

    fn name(&mut self, key: &str, name: Name) {
        self.key(key);
        let quoted = serde_json::Value::from(self.names.lossy(name)).to_string();
        if quoted.is_ascii() {
            return self.out.extend_from_slice(quoted.as_bytes());
        }
        // JSON allows the C1 controls as they are, but terminals obey them.
        let escape =
            |c: char| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.into() };
        self.out.extend(quoted.chars().map(escape).collect::<String>().as_bytes());
    }

    fn enclose(&mut self, [open, close]: [u8; 2], contents: impl FnOnce(&mut Self)) {
        self.out.push(open);
        (self.depth, self.has_item) = (self.depth + 1, false);
        contents(self);
        self.depth -= 1;
        self.new_line();
        self.out.push(close);
    }

    fn object(&mut self, contents: impl FnOnce(&mut Self)) {
        self.item();
        self.enclose(*b"{}", contents);
    }

    /// An array of objects, or nothing if there are none.
    fn array<T>(
        &mut self,
        key: &str,
        items: impl IntoIterator<Item = T>,
        put: impl Fn(&mut Self, T),
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.key(key);
            self.enclose(*b"[]", |json| items.for_each(|item| json.object(|json| put(json, item))));
        }
    }

    fn location(&mut self, location: Location) {
        self.number("line", location.offset.into());
        if location.discriminator != 0 {
            self.number("discriminator", location.discriminator.into());
        }
    }

    fn function(&mut self, name: Name, samples: &Samples, is_top_level: bool) {
        self.name("name", name);
        self.number("total", samples.total);
        if is_top_level {
            self.number("head", samples.head);
        }
        self.array("body", order::lines(samples, self.names), |json, (line, targets)| {
            json.location(line.location);
            json.number("samples", line.count);
            json.array("calls", &*targets, |json, target| {
                json.name("function", target.name);
                json.number("samples", target.count);
            });
        });
        self.array("callsites", order::inlinees(samples, self.names), |json, inlinee| {
            json.location(inlinee.location);
            json.array("samples", [inlinee], |json, inlinee| {
                deeper(|| json.function(inlinee.name, &inlinee.samples, false));
            });
        });
    }
}

impl Profile {
    /// Prints every record as a JSON array, the hottest first.
    pub fn print_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let records: Vec<_> = self.hottest_first().into_iter().enumerate().collect();
        write!(out, "[")?;
        write_each(&records, out, |out, &(index, (context, samples))| {
            let mut json = Json { out, names: &self.names, depth: 1, has_item: index > 0 };
            json.object(|json| json.function(context.name, samples, true));
        })?;
        writeln!(out, "{}]", if records.is_empty() { "" } else { "\n" })
    }
}
