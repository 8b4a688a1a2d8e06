//! YAML as a profile.

use std::ops::Range;

use granit_parser::Event;

use super::events::Events;
use crate::tree::{Builder, Draft};
use crate::{Functions, Place, Profile, ReadError, Root, Version};

const SECTIONS: &[&str] = &["Contexts", "FlatProfiles"];
const FLAT_KEYS: &[&str] = &["Guid", "Counters"];
const CONTEXT_KEYS: &[&str] = &["Guid", "Counters", "Callsites"];
const ROOT_KEYS: &[&str] = &["Guid", "Counters", "Callsites", "TotalRootEntryCount", "Unhandled"];

pub fn recognizes(data: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&data[..data.len().min(1 << 16)]);
    let mut events = Events::new(&head);
    // A sample profile whose first function has such a name is one scalar, or no YAML at all.
    let keys = match events.next() {
        Ok(Event::MappingStart { .. }) => SECTIONS,
        Ok(Event::SequenceStart { .. }) => match events.function() {
            Ok(true) => CONTEXT_KEYS,
            // A profile of version 1 in which no root ran.
            Ok(false) => return matches!(events.next(), Ok(Event::StreamEnd { .. })),
            Err(_) => return false,
        },
        _ => return false,
    };
    events.key(keys, &mut 0).is_ok()
}

pub fn read(data: &[u8]) -> Result<Profile, ReadError> {
    let text = str::from_utf8(data).map_err(|error| {
        Place::Byte(error.valid_up_to())
            .error("this is neither a CTXP file nor YAML in UTF-8; if it is text, save it as UTF-8")
    })?;
    let (mut events, mut profile) = (Events::new(text), Profile::default());
    match events.next()? {
        Event::SequenceStart { .. } => {
            profile.version = Version::One;
            read_roots(&mut events, &mut profile)?;
        }
        Event::MappingStart { .. } => {
            let mut seen = 0;
            while let Some(key) = events.key(SECTIONS, &mut seen)? {
                if key == "FlatProfiles" {
                    profile.flat = read_functions(&mut events)?;
                } else if events.list("roots")? {
                    read_roots(&mut events, &mut profile)?;
                }
            }
        }
        Event::StreamEnd { .. } => return Err(events.place.error("the file is empty")),
        _ => return Err(events.expected("a contextual profile: `Contexts:` or `FlatProfiles:`")),
    }
    match events.next()? {
        Event::StreamEnd { .. } => Ok(without_empty_contexts(profile)),
        _ => Err(events.place.error("a second document starts here; join profiles with `merge`")),
    }
}

/// LLVM's tool leaves out contexts that never ran.
fn without_empty_contexts(mut profile: Profile) -> Profile {
    profile.roots.retain(|_, root| match root.tree.pruned() {
        Some(pruned) => {
            root.tree = pruned;
            true
        }
        None => root.unhandled.values().flatten().any(|&count| count > 0),
    });
    profile
}

/// The mapping of one function, as far as it has been read.
struct Fields {
    place: Place,
    seen: u8,
    guid: Option<u64>,
    counters: Range<usize>,
    /// Which of its caller's call sites lists it.
    site: u64,
    mark: usize,
}

impl Fields {
    fn new(events: &Events, site: u64, mark: usize) -> Self {
        Self { place: events.place, seen: 0, guid: None, counters: 0..0, site, mark }
    }

    /// Takes the GUID and the counters, up to the next other key or the end.
    fn read(
        &mut self,
        events: &mut Events,
        keys: &[&'static str],
        counters: &mut Vec<u64>,
    ) -> Result<Option<&'static str>, ReadError> {
        loop {
            match events.key(keys, &mut self.seen)? {
                Some("Guid") => self.guid = Some(events.number()?),
                Some("Counters") => {
                    let start = counters.len();
                    events.numbers(counters)?;
                    self.counters = start..counters.len();
                }
                other => return Ok(other),
            }
        }
    }

    fn draft(&self) -> Result<Draft, ReadError> {
        let &Self { place, site, .. } = self;
        let guid = self.guid.ok_or_else(|| place.error("this function has no `Guid`"))?;
        if self.counters.is_empty() {
            return Err(place.error("this function needs `Counters`, with at least its entries"));
        }
        Ok(Draft { guid, site, counters: self.counters.clone(), place })
    }
}

fn read_functions(events: &mut Events) -> Result<Functions, ReadError> {
    let mut functions = Functions::new();
    let entered = events.list("functions")?;
    while entered && events.function()? {
        let (mut fields, mut counters) = (Fields::new(events, 0, 0), Vec::new());
        fields.read(events, FLAT_KEYS, &mut counters)?;
        let Draft { guid, place, .. } = fields.draft()?;
        if functions.insert(guid, counters).is_some() {
            return Err(place.error(format!("function {guid} is listed twice")));
        }
    }
    Ok(functions)
}

fn read_roots(events: &mut Events, profile: &mut Profile) -> Result<(), ReadError> {
    let keys = if profile.version == Version::One { CONTEXT_KEYS } else { ROOT_KEYS };
    while events.function()? {
        let place = events.place;
        profile.add_root(read_root(events, keys)?, place)?;
    }
    Ok(())
}

fn read_root(events: &mut Events, root_keys: &[&'static str]) -> Result<Root, ReadError> {
    let (mut builder, mut total_entries, mut unhandled) =
        (Builder::default(), None, Functions::new());
    let mut path = vec![Fields::new(events, 0, 0)];
    loop {
        let keys = if path.len() == 1 { root_keys } else { CONTEXT_KEYS };
        let fields = path.last_mut().expect("the loop ends with the root");
        let next_site = match fields.read(events, keys, &mut builder.counters)? {
            Some("TotalRootEntryCount") => {
                total_entries = Some(events.number()?);
                None
            }
            Some("Unhandled") => {
                unhandled = read_functions(events)?;
                None
            }
            Some(_) if events.list("call sites")? => next_callee(events, 0)?,
            Some(_) => None,
            None => {
                let site = fields.site;
                builder.add(fields.draft()?, fields.mark)?;
                path.pop();
                if path.is_empty() {
                    return Ok(Root::new(builder.finish(), total_entries, unhandled));
                }
                if events.function()? { Some(site) } else { next_callee(events, site + 1)? }
            }
        };
        path.extend(next_site.map(|site| Fields::new(events, site, builder.mark())));
    }
}

/// Enters the first callee of the next call site that has any, and returns that site's index.
fn next_callee(events: &mut Events, mut site: u64) -> Result<Option<u64>, ReadError> {
    loop {
        match events.next()? {
            Event::SequenceEnd { .. } => return Ok(None),
            Event::SequenceStart { .. } if events.function()? => return Ok(Some(site)),
            Event::SequenceStart { .. } => site += 1,
            _ => return Err(events.expected("a call site, which is a list of functions")),
        }
    }
}
