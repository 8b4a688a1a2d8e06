//! Gives a set-user-id program the privileges that it lost by starting under an ordinary tracer.
//!
//! None of it has run yet, so it can start itself again once it is let go.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use bstr::ByteSlice;

use super::words;
use crate::stop::ptrace::{self, Registers, Resume, Stop};
use crate::{Memory, Thread};

/// Call this at [`Stop::Exec`]. Gives the stop that the thread is to be let go from.
pub fn restore_privileges(thread: Thread) -> io::Result<Stop> {
    if !is_privileged(thread) {
        return Ok(Stop::Exec);
    }
    // The call has yet to set its result.
    ptrace::resume(thread.id, Resume::ToSystemCall, Stop::Exec)?;
    let stop = ptrace::next_stop()?;
    if let Some(again) = exec_again(thread, &ptrace::registers(thread.id)?) {
        ptrace::set_registers(thread.id, &again)?;
    }
    Ok(stop)
}

fn is_privileged(thread: Thread) -> bool {
    let program = thread.path("exe");
    program.metadata().is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
        || rustix::fs::getxattr(program, "security.capability", &mut [0_u8; 32]).is_ok()
}

/// Registers that repeat the `execve`, from the copies of its arguments that are on the new stack.
fn exec_again(thread: Thread, start: &Registers) -> Option<Registers> {
    let mut memory = Memory::open(thread).ok().filter(|_| crate::stop::is_64_bit(start))?;
    let mut rest_of_mapping = |address: u64| {
        let mut bytes = vec![0; (memory.region_at(address)?.addresses.end - address) as usize];
        memory.read(address, &mut bytes).is_some().then_some(bytes)
    };
    let name = thread.auxiliary(libc::AT_EXECFN)?;
    let stack = rest_of_mapping(name)?;
    let path = &stack[..stack.find_byte(0)?];
    let path = match path.strip_prefix(b"/") {
        Some(path) => thread.path("root").join(OsStr::from_bytes(path)),
        None => thread.path("cwd").join(OsStr::from_bytes(path)),
    };
    // There is no way back from a failure, so the name must still lead to this program.
    let [named, running] = [path, thread.path("exe")].map(|path| path.metadata().ok());
    named.zip(running).filter(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))?;
    let vdso = thread.auxiliary(libc::AT_SYSINFO_EHDR)?;
    const SYSCALL: &[u8] = &[0x0f, 0x05];
    let (arguments, count) = (start.rsp + 8, words(thread, start.rsp, 1)?[0]);
    Some(Registers {
        rip: vdso + rest_of_mapping(vdso)?.find(SYSCALL)? as u64,
        orig_rax: u64::MAX,
        rax: libc::SYS_execve as u64,
        rdi: name,
        rsi: arguments,
        rdx: arguments + 8 * (count + 1),
        ..*start
    })
}
