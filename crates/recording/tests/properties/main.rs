//! Seeded checks of the recording's file and of merging, on random recordings.

mod damage;
mod laws;
mod random;
mod stored;
