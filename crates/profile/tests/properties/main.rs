//! Seeded property tests and fuzzing of the library.

mod damage;
mod laws;
mod random;
mod round_trips;

use runahead_profile::{Format, Profile};

/// The profile's meaning, for comparing.
fn text(profile: &Profile) -> String {
    String::from_utf8(profile.to_bytes(Format::Text).unwrap()).unwrap()
}
