//! Gives up everything that a fault in the translator could hand to the guest.

#![allow(unsafe_code)]

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use rustix::process::{DumpableBehavior, Gid, Resource, Rlimit, Uid};
use rustix::thread::{CapabilitySet, CapabilitySets};

const NOBODY: u32 = 65534;

/// Waiting, telling the time, the allocator and leaving. None of these reaches outside the process.
const ALLOWED: [libc::c_long; 11] = [
    libc::SYS_futex,
    libc::SYS_rt_sigreturn,
    libc::SYS_restart_syscall,
    libc::SYS_clock_gettime,
    libc::SYS_getppid,
    libc::SYS_brk,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_madvise,
    libc::SYS_sigaltstack,
    libc::SYS_exit_group,
];

pub fn confine() -> io::Result<()> {
    // This takes it away from the terminal and its signals.
    rustix::process::setsid()?;
    drop_privileges()?;
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let descriptors: Vec<i32> = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    // It holds copies of the guest's memory, which must reach neither a debugger nor a core file.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // The filter allows no write, so the last chance to explain a failure is to try it on nothing.
    install(&[statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW)])
        .map_err(|error| io::Error::other(format!("seccomp filters are refused here: {error}")))?;
    for descriptor in descriptors {
        // SAFETY: nothing in this process uses a descriptor from here on.
        unsafe { libc::close(descriptor) };
    }
    install(&filter())
}

fn drop_privileges() -> io::Result<()> {
    if rustix::process::geteuid().is_root() {
        // These fail in a user namespace that maps no other id, where root has no rights outside.
        let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
        let _ = rustix::thread::set_thread_groups(&[]);
        let _ = rustix::thread::set_thread_res_gid(group, group, group);
        let _ = rustix::thread::set_thread_res_uid(user, user, user);
    }
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_capabilities(None, sets)?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

fn filter() -> Vec<sock_filter> {
    const X86_64: u32 = 0xc000_003e;
    // Offsets in `struct seccomp_data`.
    let [number, architecture, pc_low, pc_high, third_argument] =
        [0, 4, 8, 12, 32].map(|offset| statement(BPF_LD | BPF_W | BPF_ABS, offset));
    let allow = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW);
    let kill = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS);
    let test =
        |test: u32, k, jt, jf| sock_filter { jt, jf, ..statement(BPF_JMP | test | BPF_K, k) };

    let mut filter = vec![architecture, test(BPF_JEQ, X86_64, 1, 0), kill];
    // Translated code may make no call at all.
    let arena = super::arena::START;
    filter.extend([
        pc_high,
        test(BPF_JEQ, 0, 0, 3),
        pc_low,
        test(libc::BPF_JGE, arena, 0, 1),
        kill,
    ]);
    filter.push(number);
    for call in ALLOWED {
        filter.extend([test(BPF_JEQ, call as u32, 0, 1), allow]);
    }
    filter.extend([
        test(BPF_JEQ, libc::SYS_mmap as u32, 1, 0),
        test(BPF_JEQ, libc::SYS_mprotect as u32, 0, 3),
    ]);
    filter.extend([third_argument, test(BPF_JSET, libc::PROT_EXEC as u32, 1, 0), allow]);
    // An allocator may try other calls, and does without them.
    filter.push(statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32));
    filter
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn install(filter: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the program outlives the call, which only reads it.
    match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wait status of a child that runs `action` under the filter.
    fn under_filter(action: impl Fn() -> i32) -> i32 {
        let filter = filter();
        // SAFETY: the child makes only system calls.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
                let confined =
                    rustix::thread::set_no_new_privs(true).is_ok() && install(&filter).is_ok();
                libc::_exit(if confined { action() } else { 99 });
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, 0);
            status
        }
    }

    #[test]
    fn an_allowed_call_is_fatal_from_translated_code() {
        // mov eax, SYS_getppid; syscall; xor eax, eax; ret
        let code = [0xb8, libc::SYS_getppid as u8, 0, 0, 0, 0x0f, 0x05, 0x31, 0xc0, 0xc3];
        let rights = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let status_from = |address: u64| {
            // SAFETY: the mapping replaces nothing, and its code follows the C ABI.
            let function: extern "C" fn() -> i32 = unsafe {
                let page = libc::mmap(address as _, code.len(), rights, flags, -1, 0);
                assert_eq!(page as u64, address);
                page.cast::<[u8; 10]>().write(code);
                std::mem::transmute(page)
            };
            under_filter(|| function())
        };
        assert_eq!(status_from(0x6000_0000), 0);
        assert_eq!(
            libc::WTERMSIG(status_from(crate::worker::arena::at::CODE.into())),
            libc::SIGSYS
        );
    }

    #[test]
    fn the_worker_itself_cannot_open_a_file() {
        let open = || rustix::fs::open(c"/", rustix::fs::OFlags::RDONLY, rustix::fs::Mode::empty());
        let status = under_filter(|| open().map_or_else(|error| error.raw_os_error(), |_| 0));
        assert_eq!(libc::WEXITSTATUS(status), libc::EPERM);
    }
}
