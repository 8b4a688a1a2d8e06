//! Damaged files: a refusal or a profile, never a panic, and no allocation out of proportion.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::{env, io};

use fastrand::Rng;
use runahead_profile::{Format, Profile, ReadError, ReadOptions};

use crate::random::files;

thread_local! {
    /// The bytes that this thread has asked for.
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[allow(unsafe_code)]
// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().saturating_add(layout.size()));
        // SAFETY: the caller's guarantees are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's guarantees are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Keeps all of the library's work on one thread, where it is counted.
fn on_one_thread(test: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(test);
}

#[test]
fn every_truncation_of_a_binary_file_is_refused() {
    on_one_thread(|| {
        for (_, options, bytes) in files(6).filter(|file| file.1.format != Format::Text) {
            for length in 1..bytes.len() {
                let error = Profile::from_bytes(&bytes[..length]).expect_err("a cut was accepted");
                // GCC's magic is four letters, and reads as text until a NUL follows.
                assert!(
                    length < 6 || matches!(error, ReadError::Truncated(_)),
                    "{options:?} {length}: {error}"
                );
            }
        }
    });
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const PIECES: [&[u8]; 12] = [
        b"\0",
        b"\n",
        b" ",
        b":",
        b"[",
        b" @ ",
        b"\n !",
        b"-1",
        b"18446744073709551615",
        b"\xff\xff\xff\x7f",
        b"\xff\xff\xff\xff\xff\xff\xff\xff",
        b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    ];
    let (at, piece) = (rng.usize(..bytes.len()), rng.choice(PIECES).unwrap());
    let end = bytes.len().min(at + piece.len());
    match rng.u32(..6) {
        0 => bytes[at] = rng.u8(..),
        1 => bytes[at] ^= 1 << rng.u32(..8),
        2 => bytes[at] = bytes[rng.usize(..bytes.len())],
        3 => drop(bytes.splice(at..at, piece.iter().copied())),
        4 => drop(bytes.drain(at + 1..end)),
        _ => drop(bytes.splice(at..end, piece.iter().copied())),
    }
}

/// `RUNAHEAD_FUZZ_ROUNDS` sets the mutants per file, for a longer search.
#[test]
fn mutants_are_read_or_refused_within_their_means() {
    let rounds = env::var("RUNAHEAD_FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    on_one_thread(|| {
        let mut rng = Rng::with_seed(1);
        for (_, _, original) in files(4) {
            for _ in 0..rounds {
                let mut bytes = original.clone();
                (0..rng.u32(1..4)).for_each(|_| mutate(&mut rng, &mut bytes));
                let functions =
                    (rng.u32(..4) == 0).then(|| vec![b"main".to_vec(), b"_Z1fv".to_vec()]);
                ALLOCATED.set(0);
                let read =
                    Profile::read(&bytes, &ReadOptions { functions, ..ReadOptions::default() });
                assert!(ALLOCATED.get() < (1 << 20) + 200 * bytes.len(), "{bytes:?}");
                if let Ok(mut profile) = read {
                    profile.print_functions(&mut io::sink()).unwrap();
                    if let Ok(written) = profile.to_bytes(Format::ExtBinary) {
                        Profile::from_bytes(&written).unwrap();
                    }
                    profile.nest(true);
                    profile.flatten();
                }
            }
        }
    });
}
