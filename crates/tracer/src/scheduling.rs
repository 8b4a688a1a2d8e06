//! Where and how promptly our own threads run, and the CPU time that they use.

#![allow(unsafe_code)]

use std::time::Duration;

use rustix::process::Pid;
use rustix::thread::CpuSet;

/// Asks that a thread of ours (0 for the caller) and those it starts run as soon as they wake, since
/// a stopped thread may be waiting. A short time slice does that from Linux 6.12 with no privilege.
pub fn run_promptly(thread: u32) {
    let _ = rustix::process::setpriority_process(Pid::from_raw(thread as i32), -15);
    let size = size_of::<libc::sched_attr>();
    // SAFETY: all zeros is a valid `sched_attr`, and the kernel is told its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, thread, &mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = 1_200_000;
            libc::syscall(libc::SYS_sched_setattr, thread, &attributes, 0);
        }
    }
}

/// A huge page takes longer to clear than a whole pause should. Children inherit this.
pub fn avoid_huge_pages() {
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// Keeps `partner` off the CPU that the calling thread is on now.
pub fn avoid_cpu_of_caller(partner: u32) {
    if let Ok(mut others) = rustix::thread::sched_getaffinity(None) {
        others.unset(rustix::thread::sched_getcpu());
        set_cpus(partner, &others);
    }
}

fn set_cpus(thread: u32, cpus: &CpuSet) {
    // Only speed depends on it.
    let _ = rustix::thread::sched_setaffinity(Pid::from_raw(thread as i32), cpus);
}

/// The CPU time of the calling thread.
pub fn thread_cpu_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The CPU time of a process, or 0 if it is gone.
pub fn process_cpu_time(process: u32) -> Duration {
    // What `clock_getcpuclockid` gives, without its system call.
    read_clock(!(process as i32) << 3 | 2)
}

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
