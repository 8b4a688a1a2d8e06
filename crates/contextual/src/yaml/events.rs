//! YAML's events, as the few shapes that a profile has.

use std::borrow::Cow;

use granit_parser::{Event, Marker, Parser, StrInput};

use crate::{Place, ReadError};

pub struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the last event starts.
    pub place: Place,
}

fn place_of(marker: &Marker) -> Place {
    Place::Line(marker.line(), marker.col() + 1)
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str) -> Self {
        // Nothing recurses, and each level takes a byte of the text.
        let options = granit_parser::options! {
            flow_nesting_limit: usize::MAX,
            block_nesting_limit: usize::MAX,
        };
        Self { parser: Parser::new_from_str_with_options(text, options), place: Place::Line(1, 1) }
    }

    /// The next event within a document, or the end of the stream.
    pub fn next(&mut self) -> Result<Event<'a>, ReadError> {
        loop {
            let next = self.parser.next_event().ok_or_else(|| self.expected("more"))?;
            let (event, span) =
                next.map_err(|error| place_of(error.marker()).error(error.info()))?;
            self.place = place_of(&span.start);
            match event {
                Event::StreamStart { .. }
                | Event::DocumentStart { .. }
                | Event::DocumentEnd { .. } => {}
                Event::Alias { .. } => return Err(self.expected("a value in place of an alias")),
                event => return Ok(event),
            }
        }
    }

    pub fn expected(&self, what: &str) -> ReadError {
        self.place.error(format!("expected {what}"))
    }

    /// Enters a list. A key without a value counts as an empty list, which is not entered.
    pub fn list(&mut self, what: &str) -> Result<bool, ReadError> {
        match self.next()? {
            Event::SequenceStart { .. } => Ok(true),
            Event::Scalar { value, .. } if matches!(&*value, "" | "~" | "null") => Ok(false),
            _ => Err(self.expected(&format!("a list of {what}"))),
        }
    }

    /// Enters the next function of a list, or leaves the list.
    pub fn function(&mut self) -> Result<bool, ReadError> {
        match self.next()? {
            Event::MappingStart { .. } => Ok(true),
            Event::SequenceEnd { .. } => Ok(false),
            _ => Err(self.expected("a function, with `Guid` and `Counters`")),
        }
    }

    /// The next key of a mapping, which must be one of `keys` and not in `seen`, a set of their
    /// indices.
    pub fn key(
        &mut self,
        keys: &[&'static str],
        seen: &mut u8,
    ) -> Result<Option<&'static str>, ReadError> {
        let key = match self.next()? {
            Event::MappingEnd { .. } => return Ok(None),
            Event::Scalar { value, .. } => value,
            _ => Cow::Borrowed(""),
        };
        let Some(index) = keys.iter().position(|known| *known == key) else {
            return Err(self.expected(&format!("one of {}, not {}", keys.join(", "), quote(&key))));
        };
        if *seen >> index & 1 == 1 {
            return Err(self.place.error(format!("`{key}` is given twice")));
        }
        *seen |= 1 << index;
        Ok(Some(keys[index]))
    }

    pub fn number(&mut self) -> Result<u64, ReadError> {
        let event = self.next()?;
        self.number_in(&event)
    }

    /// Appends a list of numbers to `numbers`.
    pub fn numbers(&mut self, numbers: &mut Vec<u64>) -> Result<(), ReadError> {
        let entered = self.list("counters")?;
        while let Some(event) = entered.then(|| self.next()).transpose()? {
            if let Event::SequenceEnd { .. } = event {
                break;
            }
            numbers.push(self.number_in(&event)?);
        }
        Ok(())
    }

    /// Numbers are spelled as LLVM takes them, where a leading zero means octal.
    fn number_in(&self, event: &Event) -> Result<u64, ReadError> {
        let Event::Scalar { value, .. } = event else { return Err(self.expected("a number")) };
        let (digits, radix) = match value.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&value[2..], 16),
            [b'0', b'b' | b'B', ..] => (&value[2..], 2),
            [b'0', b'o', ..] => (&value[2..], 8),
            [b'0', _, ..] => (&value[1..], 8),
            _ => (&**value, 10),
        };
        u64::from_str_radix(digits, radix).map_err(|_| {
            self.expected(&format!("a whole number from 0 to {}, not {}", u64::MAX, quote(value)))
        })
    }
}

fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}
