//! Where addresses and segments lie in files, and in which functions.

use std::sync::Arc;

use runahead_engine::Segment;
use runahead_recording::{FileOffset, Location, ModuleId, Modules};
use runahead_unwind::CodeFile;
use rustc_hash::FxHashMap;

use crate::code::Image;
use crate::space::Space;

/// The first and the last instruction of a segment.
#[derive(Clone, Copy)]
pub struct Place {
    pub first: Location,
    pub last: Location,
}

#[derive(Default)]
pub struct Places {
    segments: Vec<Option<Place>>,
    /// Saves interning a module for each address.
    recent: Vec<(Arc<Image>, ModuleId)>,
    files: FxHashMap<ModuleId, Arc<CodeFile>>,
    tail_calls: FxHashMap<(u32, u32), bool>,
}

impl Places {
    pub fn forget_segments(&mut self) {
        *self = Self::default();
    }

    pub fn add_segments(
        &mut self,
        segments: &[Segment],
        space: &mut Space<'_>,
        modules: &mut Modules,
    ) {
        for segment in &segments[self.segments.len()..] {
            let place = self.at(segment.first, space, modules).map(|first| {
                let offset = FileOffset(first.offset.0 + (segment.last - segment.first));
                Place { first, last: Location { offset, ..first } }
            });
            self.segments.push(place);
        }
    }

    pub fn of_segment(&self, segment: u32) -> Option<Place> {
        *self.segments.get(segment as usize)?
    }

    pub fn at(
        &mut self,
        address: u64,
        space: &mut Space<'_>,
        modules: &mut Modules,
    ) -> Option<Location> {
        const MAX_RECENT: usize = 16;
        let (image, offset) = space.locate(address)?;
        if let Some(&(_, module)) = self.recent.iter().rfind(|(known, _)| Arc::ptr_eq(known, image))
        {
            return Some(Location { module, offset });
        }
        let module = modules.intern(image.module.clone());
        self.files.extend(image.file.clone().map(|file| (module, file)));
        if self.recent.len() == MAX_RECENT {
            self.recent.remove(0);
        }
        self.recent.push((Arc::clone(image), module));
        Some(Location { module, offset })
    }

    /// The start of the function that holds `place`, or else that place.
    pub fn function(&self, place: Location) -> Location {
        let range = self.files.get(&place.module).and_then(|file| file.function_at(place.offset));
        Location { offset: range.map_or(place.offset, |range| range.start), ..place }
    }

    /// Whether a jump between these segments leads from one function to the start of another.
    pub fn may_be_tail_call(&mut self, from: u32, to: u32) -> bool {
        if let Some(&known) = self.tail_calls.get(&(from, to)) {
            return known;
        }
        let is_tail_call =
            self.of_segment(from).zip(self.of_segment(to)).is_some_and(|(from, to)| {
                let file = |place: Location| self.files.get(&place.module);
                file(to.first).is_some_and(|file| file.is_function_start(to.first.offset))
                    && !file(from.last).is_some_and(|file| file.is_stub(from.last.offset))
                    && self.function(from.last) != to.first
            });
        self.tail_calls.insert((from, to), is_tail_call);
        is_tail_call
    }
}
