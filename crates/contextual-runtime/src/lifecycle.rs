//! What happens when this copy of the runtime is loaded and unloaded, and at forks and threads' ends.

use core::ffi::{CStr, c_char, c_int, c_uint};
use core::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicU32};

use crate::process::Process;
use crate::text::{parse_number, warn};
use crate::thread::{Thread, thread_pointer};
use crate::{detect, encode, file, system};

unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *const c_char;
    safe fn signal(number: c_int, handler: usize) -> usize;
    safe fn pthread_atfork(prepare: usize, parent: usize, child: extern "C" fn()) -> c_int;
    safe fn pthread_key_create(key: &mut c_uint, destructor: extern "C" fn(usize)) -> c_int;
    safe fn pthread_key_delete(key: c_uint) -> c_int;
    safe fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
}

const FILE_VERSION: u64 = if cfg!(abi = "19") { encode::OLD_VERSION } else { encode::VERSION };
const NO_KEY: u32 = u32::MAX;
const IGNORE_SIGNAL: usize = 1;

/// The key whose destructor tells that a thread is ending.
static KEY: AtomicU32 = AtomicU32::new(NO_KEY);
/// The signal that this copy handles, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);

// The priority puts these before the program's constructors, and after its destructors.
#[cfg(abi)]
#[used]
#[unsafe(link_section = ".init_array.00001")]
static LOAD: extern "C" fn() = load;
#[cfg(abi)]
#[used]
#[unsafe(link_section = ".fini_array.00001")]
static UNLOAD: extern "C" fn() = unload;

/// Reads the settings, and asks to hear of forks and of threads that end.
pub extern "C" fn load() {
    // Attaching guards against instrumented code in the C library's place.
    Thread::current().attach();
    let Some(process) = Process::existing() else { return };
    process.file_version.0.fetch_max(FILE_VERSION, Relaxed);
    if process.copies.fetch_add(1, AcqRel) == 0 {
        configure(process);
    }
    let mut key = NO_KEY;
    if pthread_key_create(&mut key, thread_ends) == 0 {
        KEY.store(key, Relaxed);
        watch_thread();
    }
    pthread_atfork(0, 0, forked);
}

/// The last copy to go writes the profile.
pub extern "C" fn unload() {
    let Some(process) = Process::existing() else { return };
    // Their handlers are about to be unmapped, if this is a library.
    let key = KEY.swap(NO_KEY, Relaxed);
    if key != NO_KEY {
        pthread_key_delete(key);
    }
    if let number @ 1.. = SIGNAL.load(Relaxed) {
        signal(number, IGNORE_SIGNAL);
    }
    if process.copies.fetch_sub(1, AcqRel) == 1 && !process.is_freed.load(Relaxed) {
        let _ = file::write(process, None);
    }
}

fn configure(process: &Process) {
    if let Some(number) = setting(c"RUNAHEAD_CTX_SIGNAL", b"USR1, USR2 or a number", parse_signal) {
        match signal(number, write_on_signal as extern "C" fn(c_int) as usize) {
            usize::MAX => warn(&[b"the signal in RUNAHEAD_CTX_SIGNAL cannot be handled"]),
            _ => SIGNAL.store(number, Relaxed),
        }
    }
    // The rest outlasts a library that is closed and opened again.
    if process.first_id.get() != 0 {
        return;
    }
    process.first_id.set(system::process_id());
    process.id.set(system::process_id());
    let pattern = variable(c"RUNAHEAD_CTX_FILE").unwrap_or(b"default-%p.ctxprof");
    // SAFETY: constructors run one at a time, and this is the first.
    unsafe { *process.file_pattern.get() = file::anchored(pattern) };
    let mebibytes = |text: &[u8]| parse_number(text, 10)?.checked_mul(1 << 20).filter(|&n| n > 0);
    let limit = setting(c"RUNAHEAD_CTX_MEMORY", b"a number of MiB", mebibytes);
    process.memory_limit.set(limit.or_else(|| Some(system::total_memory()? / 4)).unwrap_or(0));
    let seconds = |text: &[u8]| u32::try_from(parse_number(text, 10)?).ok();
    match setting(c"RUNAHEAD_CTX_DETECT", b"a whole number of seconds", seconds) {
        Some(1..) if cfg!(abi = "19") => warn(&[b"RUNAHEAD_CTX_DETECT needs LLVM 21 or later"]),
        Some(seconds @ 1..) => detect::start(process, seconds),
        _ => {}
    }
}

fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: the result is null or a string, which is used at once.
    let value = unsafe { CStr::from_ptr(secure_getenv(name.as_ptr()).as_ref()?) };
    Some(value.to_bytes()).filter(|value| !value.is_empty())
}

fn setting<T>(name: &CStr, expected: &[u8], parse: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
    let value = parse(variable(name)?.trim_ascii());
    if value.is_none() {
        warn(&[name.to_bytes(), b" is ignored, because it is not ", expected]);
    }
    value
}

fn parse_signal(text: &[u8]) -> Option<c_int> {
    match text.strip_prefix(b"SIG").unwrap_or(text) {
        b"USR1" => Some(10),
        b"USR2" => Some(12),
        number => parse_number(number, 10)?.try_into().ok(),
    }
}

extern "C" fn write_on_signal(_: c_int) {
    let _ = Process::existing().map(|process| file::write(process, None));
}

pub(crate) fn watch_thread() {
    set_round(1);
}

fn set_round(round: usize) {
    let key = KEY.load(Relaxed);
    if key != NO_KEY {
        pthread_setspecific(key, round);
    }
}

/// The program's own destructors run in the first round, and are counted too. Code that runs later
/// still shares the collector with its next owner, which is safe.
extern "C" fn thread_ends(round: usize) {
    if round == 1 {
        set_round(2);
    } else if let Some(collector) = Thread::current().collector.get() {
        collector.owner.store(0, Release);
    }
}

/// A child counts from zero, so that its profile and its parent's add up.
extern "C" fn forked() {
    let Some(process) = Process::existing() else { return };
    if process.id.0.swap(system::process_id(), Relaxed) != system::process_id() {
        for collector in process.collectors() {
            if collector.owner.load(Relaxed) != thread_pointer() {
                collector.owner.store(0, Relaxed);
            }
        }
        process.restart(true);
    }
}
