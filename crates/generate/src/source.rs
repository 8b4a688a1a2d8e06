//! From an instruction to the names and locations by which a line profile knows it.

use runahead_binary::{LinkedAddress, Position, Scope, SourceMap, Span};
use runahead_profile::{Location, Name, Names};
use rustc_hash::FxHashMap;

use crate::{Error, Program, discriminator};

/// Whether a line lies at or below its function's header. Code without a line has line 0, whose
/// offset wraps around.
pub fn is_in_function(location: Location) -> bool {
    location.offset < 0x8000
}

/// An instruction's place among the inlined calls of its function.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub scopes: &'a [Scope<'a>],
    pub position: Position,
}

impl<'a> Place<'a> {
    pub fn scope(&self) -> &'a Scope<'a> {
        &self.scopes[self.position.scope as usize]
    }

    /// The inlined call that this lies in.
    pub fn caller(&self) -> Option<Self> {
        self.scope().caller.map(|position| Self { position, ..*self })
    }

    /// This place and the inlined calls around it, innermost first.
    pub fn outwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), Self::caller)
    }

    /// Its line, counted from its function's, and its discriminator as the compiler encoded it.
    #[inline]
    pub fn raw_location(&self) -> Location {
        let source = self.position.location;
        let offset = source.line.wrapping_sub(self.scope().declaration_line) & 0xffff;
        Location::new(offset, source.discriminator)
    }
}

/// Finds places. Asking in address order is fastest.
pub(crate) struct Locator<'a> {
    program: Program<'a>,
    current: Option<(Span, SourceMap<'a, 'a>)>,
}

impl<'a> Locator<'a> {
    pub fn new(program: &Program<'a>) -> Self {
        Self { program: *program, current: None }
    }

    #[inline]
    pub fn place(&mut self, address: LinkedAddress) -> Result<Option<Place<'a>>, Error> {
        if !self.current.as_ref().is_some_and(|(span, _)| span.contains(address)) {
            let info = self.program.debug_info;
            self.current = match info.function_at(address)? {
                Some((function, span)) => Some((span, info.source_map(function)?)),
                None => None,
            };
        }
        let map = self.current.as_mut().map(|(_, map)| map);
        Ok(map.map(|map| Place { scopes: map.scopes(), position: map.position(address) }))
    }
}

/// Interns functions' names by the address of their text, since mangled ones are long.
#[derive(Default)]
pub(crate) struct ScopeNames(FxHashMap<*const [u8], Name>);

impl ScopeNames {
    /// The innermost function at `place`.
    #[inline]
    pub fn get(&mut self, place: &Place, names: &mut Names) -> Name {
        let text = place.scope().name;
        *self.0.entry(text).or_insert_with(|| names.intern(text))
    }
}

impl Program<'_> {
    /// The key under which the compiler looks a place up.
    #[inline]
    pub(crate) fn location(&self, place: &Place) -> Location {
        let raw = place.raw_location();
        match self.gcc {
            Some(gcc) => gcc.location(raw),
            None if self.is_flow_sensitive() => raw,
            None => Location::new(raw.offset, discriminator::base(raw.discriminator)),
        }
    }

    /// How often the source ran, given that its instruction ran `count` times.
    #[inline]
    pub(crate) fn source_count(&self, place: &Place, count: u64) -> u64 {
        let bits = place.position.location.discriminator;
        let factor = match self.gcc {
            Some(gcc) => gcc.multiplicity(bits),
            None if self.is_flow_sensitive() => 1,
            None => discriminator::duplication_factor(bits),
        };
        count.saturating_mul(factor.into())
    }
}
