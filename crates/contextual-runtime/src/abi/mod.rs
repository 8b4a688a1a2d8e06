//! The functions that programs call. LLVM's releases give them the same names but other arguments.
//!
//! Those that the compiler calls are hidden: each reads the thread-locals of its own image.

pub mod llvm19;
pub mod llvm21;
mod shortcut;

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::Ordering::SeqCst;

use crate::process::Process;
use crate::snapshot::Snapshot;
use crate::system::Errno;
use crate::text::warn;
use crate::{detect, file};

#[cfg(abi)]
core::arch::global_asm!(
    ".hidden __llvm_ctx_profile_start_context",
    ".hidden __llvm_ctx_profile_get_context",
    ".hidden __llvm_ctx_profile_release_context",
);

/// Tells an address from a GUID, all but 1 in 131,072 of which are greater.
fn could_be_address(value: u64) -> bool {
    value < 1 << 47
}

fn start_collection(detection_seconds: u32) {
    let Some(process) = Process::get() else { return };
    process.is_freed.store(false, SeqCst);
    process.restart(false);
    match detection_seconds {
        0 => detect::finish(process),
        seconds => detect::start(process, seconds),
    }
}

fn snapshot() -> Option<Snapshot> {
    let snapshot = Process::get().ok_or(Errno::NO_MEMORY).and_then(Process::snapshot);
    snapshot.inspect_err(|error| warn(&[b"cannot fetch: ", error.describe()])).ok()
}

/// Forgets all counts and gives their memory back. Nothing is written at exit, unless collection
/// is started again.
#[cfg_attr(abi, unsafe(export_name = "__llvm_ctx_profile_free"))]
pub extern "C" fn free() {
    Process::existing().inspect(|process| process.free());
}

/// Writes the counts so far to `path`, or to the usual file if it is null. Returns 0 or an `errno`.
///
/// # Safety
/// `path` is null or a C string.
#[cfg_attr(abi, unsafe(export_name = "runahead_ctx_write"))]
pub unsafe extern "C" fn write(path: *const c_char) -> c_int {
    // SAFETY: the caller's duty.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
    let process = Process::existing().ok_or(Errno::NO_MEMORY);
    process.and_then(|process| file::write(process, path)).map_or_else(|error| error.0, |()| 0)
}
