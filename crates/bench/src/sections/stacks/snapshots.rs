//! Copies of a running program's stack, so that unwinders can be timed on the same input.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Result, ensure};
use runahead_unwind::{AddressSpace, Code, CodeFile, Process, Registers, Unwinder};

const INTERVAL: Duration = Duration::from_millis(1);
/// An epilogue's rule may name slots that have just been popped.
const RED_ZONE: u64 = 128;

pub struct Snapshot {
    pub registers: Registers,
    /// The return addresses, as the tables give them.
    pub callers: Vec<u64>,
    start: u64,
    bytes: Vec<u8>,
}

impl Snapshot {
    /// Brings the copy into the CPU's caches, where a recorder's fetching of pages leaves it.
    pub fn fetch(&self) {
        let words = self.bytes.iter().step_by(64).map(|&byte| u64::from(byte));
        std::hint::black_box(words.chain(self.callers.iter().copied()).fold(0, u64::wrapping_add));
    }

    #[inline]
    pub fn word(&self, address: u64) -> Option<u64> {
        let rest = self.bytes.get(address.wrapping_sub(self.start) as usize..)?;
        rest.first_chunk().map(|word| u64::from_le_bytes(*word))
    }
}

/// A snapshot, and the code of the process that it is from.
pub struct Replay<'a>(pub &'a Snapshot, pub &'a mut Process);

impl AddressSpace for Replay<'_> {
    fn generation(&self) -> u64 {
        self.1.generation()
    }

    #[inline]
    fn read_word(&mut self, address: u64) -> Option<u64> {
        self.0.word(address)
    }

    fn code_at(&mut self, address: u64) -> Option<Code> {
        self.1.code_at(address)
    }
}

pub struct Samples {
    pub snapshots: Vec<Snapshot>,
    /// The process with its tables and with all of them hidden. Neither has been unwound.
    pub views: [Process; 2],
    /// Its list of mappings.
    pub maps: String,
}

/// Stops the main thread of `command` about every millisecond until it ends.
#[allow(unsafe_code, clippy::zombie_processes, reason = "ptrace and `waitpid` are called directly")]
pub fn take(command: &mut Command) -> Result<Samples> {
    // SAFETY: of the requests made here, only GETREGS takes a pointer, and it is given a valid one.
    let ptrace = |request, pid: i32, data: usize| match unsafe {
        libc::ptrace(request, pid, 0usize, data)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    };
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || ptrace(libc::PTRACE_TRACEME, 0, 0)) };
    let pid = command.stdout(Stdio::null()).spawn()?.id();
    let mut status = 0;
    let mut run_for = |time| {
        // SAFETY: the child is not reaped before `waitpid` says so, and `status` outlives the call.
        unsafe {
            if !Duration::is_zero(&time) && ptrace(libc::PTRACE_CONT, pid as i32, 0).is_ok() {
                thread::sleep(time);
                libc::syscall(libc::SYS_tgkill, pid, pid, libc::SIGSTOP);
            }
            libc::waitpid(pid as i32, &mut status, 0) > 0 && libc::WIFSTOPPED(status)
        }
    };
    ensure!(run_for(Duration::ZERO) && run_for(100 * INTERVAL), "{command:?} ended at once");

    let open = |load| Process::open(pid, load);
    let views = [open(CodeFile::new)?, open(CodeFile::without_tables)?];
    let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
    let (mut process, mut unwinder) = (open(CodeFile::new)?, Unwinder::new());
    let mut snapshots = Vec::new();
    while run_for(INTERVAL) {
        // SAFETY: the structure holds only integers.
        let mut r: libc::user_regs_struct = unsafe { std::mem::zeroed() };
        ptrace(libc::PTRACE_GETREGS, pid as i32, &raw mut r as usize)?;
        let general = [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ];
        let (registers, start) = (Registers { pc: r.rip, general }, r.rsp - RED_ZONE);
        let stack = unwinder.unwind(&registers, &mut process);
        if let Some(last) = stack.frames.last().filter(|_| stack.is_complete()) {
            let mut bytes = vec![0; (last.slot + 8 - start) as usize];
            process.read(start, &mut bytes)?;
            let callers = stack.frames.iter().map(|frame| frame.return_address).collect();
            snapshots.push(Snapshot { registers, callers, start, bytes });
        }
    }
    ensure!(status == 0 && !snapshots.is_empty(), "{command:?} failed or gave no stacks");
    Ok(Samples { snapshots, views, maps })
}
