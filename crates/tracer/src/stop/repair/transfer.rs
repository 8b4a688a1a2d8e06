//! Finishes a transfer that was cut short, before the thread sees its count.

use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::{SYSCALL_LENGTH, run_through_call, words};
use crate::Thread;
use crate::stop::ptrace::{self, Registers, Stop};

/// No transfer is longer.
const MAX_COUNT: u64 = 0x7fff_f000;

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
    let file = |descriptor| thread.file(descriptor);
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

/// Has the thread make the rest of its transfer, and leaves it as if its own call had moved it all.
/// Gives the stop that it is in afterwards, or `None` if nothing was left to do.
///
/// If we die meanwhile, the thread sees the count of the rest alone.
pub fn finish(
    thread: Thread,
    mut own: Registers,
    wait_turn: &dyn Fn(),
) -> io::Result<Option<Stop>> {
    let Some(mut call) = remainder(thread, &own) else { return Ok(None) };
    loop {
        let [rdi, rsi, rdx, r10, r8, r9] = call.arguments;
        let (rip, rax) = (own.rip - SYSCALL_LENGTH, call.number as u64);
        let again = Registers { rip, rax, orig_rax: u64::MAX, rdi, rsi, rdx, r10, r8, r9, ..own };
        ptrace::set_registers(thread.id, &again)?;
        let stop = run_through_call(thread, wait_turn, None)?;
        let result =
            if stop == Stop::SystemCall { ptrace::registers(thread.id)?.rax as i64 } else { 0 };
        own.rax += result.max(0) as u64;
        // A signal that it ignores may have cut this call too. An error or an end comes again, and
        // any other signal comes before the next call.
        let goes_on = stop == Stop::SystemCall && (result > 0 || super::was_woken(result));
        match remainder(thread, &own).filter(|_| goes_on) {
            Some(next) => call = next,
            None => return ptrace::set_registers(thread.id, &own).map(|()| Some(stop)),
        }
    }
}
