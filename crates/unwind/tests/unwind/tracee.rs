//! Just enough ptrace to step through the threads of a child.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use libc::{c_int, c_uint};
use runahead_unwind::Registers;

/// A child, which dies with the thread that started it.
pub struct Tracee {
    pub pid: u32,
}

/// A thread that waits for the tracer.
#[derive(Clone, Copy)]
pub struct Stop {
    pub thread: c_int,
    pub signal: c_int,
    /// It is in the middle of `clone`.
    pub is_event: bool,
}

impl Tracee {
    /// Starts `program`, stopped at its first instruction.
    #[allow(clippy::zombie_processes, reason = "`next_stop` reaps it")]
    pub fn start(program: &Path) -> (Self, Stop) {
        let mut command = Command::new(program);
        command.env_clear().env("OMP_WAIT_POLICY", "passive");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| request(libc::PTRACE_TRACEME, 0, 0)) };
        let tracee = Self { pid: command.spawn().unwrap().id() };
        let stop = tracee.next_stop().unwrap();
        let options = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_EXITKILL;
        request(libc::PTRACE_SETOPTIONS, stop.thread, options).unwrap();
        (tracee, stop)
    }

    /// Lets the only thread run until it meets a breakpoint.
    pub fn run_to_breakpoint(&self) -> Stop {
        let mut signal = 0;
        loop {
            request(libc::PTRACE_CONT, self.pid as c_int, signal).unwrap();
            match self.next_stop().expect("the program has no breakpoint") {
                stop if stop.signal == libc::SIGTRAP => return stop,
                stop => signal = stop.signal,
            }
        }
    }

    /// `None` when the program has ended, which it must do with status 0.
    pub fn next_stop(&self) -> Option<Stop> {
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call. Other tests' children belong to other threads.
            let thread =
                unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
            assert!(thread > 0, "{}", io::Error::last_os_error());
            if libc::WIFSTOPPED(status) {
                let (signal, is_event) = (libc::WSTOPSIG(status), status >> 16 != 0);
                return Some(Stop { thread, signal, is_event });
            } else if thread as u32 == self.pid {
                assert_eq!(status, 0, "the program failed");
                return None;
            }
        }
    }
}

impl Stop {
    /// `None` if another thread has just ended the program.
    pub fn registers(self) -> Option<Registers> {
        // SAFETY: the structure holds only integers, and the kernel writes no more than it.
        let r = unsafe {
            let mut r: libc::user_regs_struct = std::mem::zeroed();
            (libc::ptrace(libc::PTRACE_GETREGS, self.thread, 0usize, &mut r) == 0).then_some(r)?
        };
        let general = [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ];
        Some(Registers { pc: r.rip, general })
    }

    /// Runs one instruction or, given a signal, goes to the start of its handler.
    pub fn step(self, signal: c_int) {
        if let Err(error) = request(libc::PTRACE_SINGLESTEP, self.thread, signal) {
            assert_eq!(error.raw_os_error(), Some(libc::ESRCH), "{error}");
        }
    }
}

fn request(request: c_uint, thread: c_int, data: c_int) -> io::Result<()> {
    // SAFETY: these requests take no pointer.
    let result = unsafe { libc::ptrace(request, thread, 0usize, data as usize) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
