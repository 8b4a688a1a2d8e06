//! The allocator.

/// Profiles are millions of small lists, made on one thread and freed on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trades speed for a smaller peak. Call this before starting a thread.
#[allow(unsafe_code)]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub fn release_memory_at_once() {
    /// `mi_option_purge_delay`, which the bindings do not name.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: no other thread reads the options yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 0) };
}

/// For a command that needs little memory, where huge pages would double it and save no time.
pub fn use_small_pages() {
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}
