//! Preloaded into every process of a build. In a compiler's, it runs runahead's wrapper instead.
//!
//! Unlike `CC` or `PATH`, this catches compilers that are named by absolute path or in a cached
//! configuration, and leaves no trace in the build's files.

#![no_std]

mod protocol;

use core::ffi::{CStr, c_char, c_int};

#[link(name = "c")]
unsafe extern "C" {
    fn abort() -> !;
    fn execv(path: *const c_char, argv: *const *const c_char) -> c_int;
    fn getenv(name: *const c_char) -> *const c_char;
    fn readlink(path: *const c_char, buffer: *mut u8, size: usize) -> isize;
    fn setenv(name: *const c_char, value: *const c_char, overwrite: c_int) -> c_int;
}

/// glibc passes the program's arguments to initializers.
#[used]
#[unsafe(link_section = ".init_array")]
static DIVERT: extern "C" fn(c_int, *const *const c_char) = divert;

extern "C" fn divert(_: c_int, argv: *const *const c_char) {
    let mut path = [0; 4096];
    // SAFETY: every string ends in NUL; readlink leaves the last byte of the zeroed buffer alone.
    unsafe {
        let wrapper = getenv(protocol::WRAPPER.as_ptr());
        readlink(c"/proc/self/exe".as_ptr(), path.as_mut_ptr(), path.len() - 1);
        let program = CStr::from_ptr(path.as_ptr().cast());
        if !wrapper.is_null() && protocol::role(program.to_bytes()).is_some() {
            setenv(protocol::DIVERTED.as_ptr(), program.as_ptr(), 1);
            execv(wrapper, argv);
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: abort has no preconditions.
    unsafe { abort() }
}
