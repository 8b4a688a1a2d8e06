//! Undoes what a stop does to the system call that it lands in.
//!
//! The kernel restarts most calls by itself. Those that fail with `EINTR` are made to start again,
//! and a transfer that was cut short is finished before the thread sees its count.

use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::ptrace::{self, Registers, Resume, Stop};
use crate::{Memory, Thread};

/// Makes the kernel restart the call, unless a signal handler runs first.
const ERESTARTNOHAND: i64 = 514;
const SYS_IO_PGETEVENTS: i64 = 333;
const SYSCALL_LENGTH: u64 = 2;
/// No transfer is longer.
const MAX_COUNT: u64 = 0x7fff_f000;

/// Whether `call` fails with `EINTR` after a stop, having done nothing.
pub fn fails_when_stopped(call: i64) -> bool {
    use libc::*;
    #[rustfmt::skip]
    const CALLS: [i64; 23] = [
        SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_IO_PGETEVENTS, SYS_io_uring_enter,
        // On a socket with a timeout.
        SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
        SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_sendfile, SYS_splice,
    ];
    CALLS.contains(&call)
}

/// Repairs the call that `thread` is leaving, if any. Gives the stop that the thread is in
/// afterwards, if that is a new one.
pub fn repair(thread: Thread, registers: &Registers) -> io::Result<Option<Stop>> {
    let result = registers.rax as i64;
    if !super::is_64_bit(registers) {
        return Ok(None);
    }
    if result == -i64::from(libc::EINTR) && fails_when_stopped(registers.orig_rax as i64) {
        ptrace::set_registers(thread.id, &Registers { rax: -ERESTARTNOHAND as u64, ..*registers })?;
    } else if result > 0
        && let Some(call) = remainder(thread, registers)
    {
        return finish(thread, *registers, call).map(Some);
    }
    Ok(None)
}

/// A system call that moves `length` bytes.
struct Call {
    number: i64,
    arguments: [u64; 6],
    length: u64,
}

/// The next call towards what a blocking transfer has left undone.
fn remainder(thread: Thread, registers: &Registers) -> Option<Call> {
    use libc::*;
    let Registers { rdi, rsi, rdx, r10, r8, r9, rax: done, orig_rax, .. } = *registers;
    let (number, arguments) = (orig_rax as i64, [rdi, rsi, rdx, r10, r8, r9]);
    let file = |descriptor: u64| thread.path(&format!("fd/{}", descriptor as i32)).metadata().ok();
    let blocks = |flags: u64| {
        let mode = thread.descriptor(rdi as i32).and_then(|info| info.number("flags", 8));
        flags as i32 & MSG_DONTWAIT == 0
            && mode.is_some_and(|mode| mode as i32 & O_NONBLOCK == 0)
            // A write to a regular file is short only for a reason of its own.
            && file(rdi).is_some_and(|file| !file.is_file())
    };
    let waits_for_all = |flags: u64| {
        flags as i32 & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL
            && blocks(flags)
            && is_stream(thread, rdi)
    };
    // `zero`, `random` and their kin, which always fill the buffer.
    let is_endless = || {
        file(rdi).is_some_and(|file| file.file_type().is_char_device() && major(file.rdev()) == 1)
    };
    // The same call again, with the argument at `length` reduced and that at `buffer` advanced.
    let rest = |buffer: Option<usize>, length: usize| {
        let mut arguments = arguments;
        arguments[length] = arguments[length].min(MAX_COUNT).saturating_sub(done);
        buffer.into_iter().for_each(|buffer| arguments[buffer] += done);
        Some(Call { number, arguments, length: arguments[length] }).filter(|call| call.length > 0)
    };
    // A plain call for the first buffer that is not done.
    let piece = |number: i64, vectors: &[u64], flags: u64| {
        let mut skipped = done;
        vectors.chunks(2).find_map(|vector| {
            let used = skipped.min(vector[1]);
            skipped -= used;
            let length = vector[1] - used;
            (length > 0).then(|| Call {
                number,
                arguments: [rdi, vector[0] + used, length, flags, 0, 0],
                length,
            })
        })
    };
    let message =
        || words(thread, rsi, 4).and_then(|header| words(thread, header[2], 2 * header[3]));
    #[allow(non_upper_case_globals)]
    match number {
        SYS_write if done < rdx && blocks(0) => rest(Some(1), 2),
        SYS_sendto if done < rdx && blocks(r10) => rest(Some(1), 2),
        SYS_recvfrom if done < rdx && waits_for_all(r10) => rest(Some(1), 2),
        SYS_read | SYS_pread64 if done < rdx && is_endless() => rest(Some(1), 2),
        SYS_getrandom => rest(Some(0), 1),
        // These advance their offsets themselves. Into a pipe, they stop when it is full.
        SYS_sendfile
            if file(rdi).is_some_and(|file| {
                file.is_file() || file.file_type().is_socket() && blocks(0)
            }) =>
        {
            rest(None, 3)
        }
        SYS_copy_file_range => rest(None, 4),
        SYS_writev if blocks(0) => piece(SYS_write, &words(thread, rsi, 2 * rdx)?, 0),
        SYS_readv if is_endless() => piece(SYS_read, &words(thread, rsi, 2 * rdx)?, 0),
        SYS_sendmsg if blocks(rdx) => piece(SYS_sendto, &message()?, rdx),
        SYS_recvmsg if waits_for_all(rdx) => piece(SYS_recvfrom, &message()?, rdx),
        _ => None,
    }
}

/// On other sockets, receiving again would join two messages.
fn is_stream(thread: Thread, descriptor: u64) -> bool {
    let mut protocol = [0; 32];
    let path = thread.path(&format!("fd/{}", descriptor as i32));
    rustix::fs::getxattr(path, "system.sockprotoname", &mut protocol)
        .is_ok_and(|_| protocol.starts_with(b"TCP") || protocol.starts_with(b"UNIX-STREAM"))
}

fn words(thread: Thread, address: u64, count: u64) -> Option<Vec<u64>> {
    let mut bytes = vec![0; 8 * count.min(2 * libc::UIO_MAXIOV as u64) as usize];
    Memory::open(thread).ok()?.read(address, &mut bytes)?;
    Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
}

/// Has the thread make the rest of its transfer, and leaves it as if its own call had moved it all.
fn finish(thread: Thread, mut own: Registers, mut call: Call) -> io::Result<Stop> {
    loop {
        let [rdi, rsi, rdx, r10, r8, r9] = call.arguments;
        let (rip, rax) = (own.rip - SYSCALL_LENGTH, call.number as u64);
        let again = Registers { rip, rax, orig_rax: u64::MAX, rdi, rsi, rdx, r10, r8, r9, ..own };
        ptrace::set_registers(thread.id, &again)?;
        let stop = run_through_call(thread)?;
        let result =
            if stop == Stop::SystemCall { ptrace::registers(thread.id)?.rax as i64 } else { 0 };
        own.rax += result.max(0) as u64;
        // While it is traced, even a signal that it ignores cuts the call short.
        let is_cut = result < call.length as i64 && has_ignored_signal(thread);
        let goes_on = stop == Stop::SystemCall && (result == call.length as i64 || is_cut);
        match remainder(thread, &own).filter(|_| goes_on) {
            Some(next) => call = next,
            None => return ptrace::set_registers(thread.id, &own).map(|()| stop),
        }
    }
}

/// Runs to the exit of the next call, unless something comes first that would have cut it short.
fn run_through_call(thread: Thread) -> io::Result<Stop> {
    let mut has_entered = false;
    loop {
        ptrace::resume(thread.id, Resume::ToSystemCall, 0)?;
        match super::next_stop()? {
            Stop::SystemCall if !has_entered => has_entered = true,
            Stop::Interrupt => {}
            Stop::Signal(signal) if super::is_ignored(thread, signal) => {}
            stop => return Ok(stop),
        }
    }
}

fn has_ignored_signal(thread: Thread) -> bool {
    thread.status().is_some_and(|status| {
        let is_pending =
            |signal| status.has_signal("SigPnd", signal) || status.has_signal("ShdPnd", signal);
        (1..=64).any(|signal| {
            is_pending(signal)
                && !status.has_signal("SigBlk", signal)
                && super::is_ignored(thread, signal)
        })
    })
}
