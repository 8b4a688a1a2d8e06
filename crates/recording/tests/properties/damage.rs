//! No damage goes unnoticed, and no bytes make the reader panic.

use runahead_recording::{ReadError, Recording, Rows, Sum};

use crate::random::{for_seeds, recording};

#[test]
fn every_truncation_extension_and_flipped_bit_is_refused() {
    for_seeds(20, |random| {
        let mut bytes = recording(random).to_bytes();
        for index in 0..bytes.len() {
            assert!(Rows::from_bytes(&bytes[..index]).is_err());
            let bit = 1 << random.u8(..8);
            bytes[index] ^= bit;
            assert!(Rows::from_bytes(&bytes).is_err());
            bytes[index] ^= bit;
        }
        bytes.push(0);
        assert!(Rows::from_bytes(&bytes).is_err());
    });
}

#[test]
fn a_later_version_is_not_called_damaged() {
    let mut bytes = Recording::default().to_bytes();
    bytes[8] = 2;
    assert!(matches!(Recording::from_bytes(&bytes), Err(ReadError::Version(2))));
}

/// Altered files get a right checksum, so that they reach all that lies behind it.
/// `RUNAHEAD_FUZZ_CASES` makes the run longer.
#[test]
fn whatever_is_accepted_can_be_merged_split_and_written() {
    let cases = std::env::var("RUNAHEAD_FUZZ_CASES").map_or(2000, |cases| cases.parse().unwrap());
    let accepted = std::cell::Cell::new(0);
    for_seeds(cases, |random| {
        let mut bytes = recording(random).to_bytes();
        bytes.truncate(bytes.len() - 4);
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(12..bytes.len()), random.usize(..bytes.len()));
            match random.u8(..8) {
                0 => bytes.insert(at, random.u8(..)),
                1 => drop(bytes.remove(at)),
                2 => drop(bytes.splice(at..at, [0xff; 9])),
                3 => bytes[at] = random.u8(..),
                4 => bytes[at] = bytes[other],
                _ => bytes[at] = random.u8(..4),
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let Ok(rows) = Rows::from_bytes(&bytes) else { return };
        accepted.set(accepted.get() + 1);
        let sum = Sum::default();
        sum.add(&rows, 1);
        rows.by_build().for_each(|(_, part)| drop(Recording::from(part).to_bytes()));
        let written = Recording::from(rows).to_bytes();
        assert_eq!(sum.finish().to_bytes(), written);
        assert_eq!(Recording::from_bytes(&written).unwrap().to_bytes(), written);
    });
    assert!(accepted.get() > cases / 20);
}
