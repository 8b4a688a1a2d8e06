//! Writing the profile: its name, its atomic replacement, and what the user should know about it.

use core::slice;
use core::sync::atomic::Ordering::Relaxed;

use crate::encode::OLD_VERSION;
use crate::process::Process;
use crate::serialize::{Serialized, serialize};
use crate::system::{self, Errno, File};
use crate::text::{MAX_PATH, Text, warn};

const MAX_LINKS: usize = 16;

/// `pattern` as seen from the working folder, which the program may yet leave.
pub fn anchored(pattern: &[u8]) -> Text {
    let mut text = Text::new(b"");
    if !pattern.starts_with(b"/")
        && let Some(folder) = system::working_folder(&mut [0; MAX_PATH])
    {
        for byte in folder {
            text.push(if *byte == b'%' { b"%%" } else { slice::from_ref(byte) });
        }
        text.push(b"/");
    }
    text.push(pattern);
    text
}

/// Fills in `%p` and `%%`, and says whether the process id is in the result.
fn expand(mut pattern: &[u8]) -> (Text, bool) {
    let (mut path, mut has_id) = (Text::new(b""), false);
    loop {
        pattern = match pattern {
            [] => return (path, has_id),
            [b'%', b'p', rest @ ..] => {
                path.push_number(system::process_id());
                has_id = true;
                rest
            }
            [b'%', byte @ b'%', rest @ ..] | [byte, rest @ ..] => {
                path.push(&[*byte]);
                rest
            }
        }
    }
}

/// Writes the counts so far to `pattern`, or else to the usual file, and reports a failure.
pub fn write(process: &Process, pattern: Option<&[u8]>) -> Result<(), Errno> {
    // SAFETY: it is set before the program's own code runs.
    let usual = unsafe { &*process.file_pattern.get() };
    let (mut path, has_id) = expand(pattern.unwrap_or(usual.as_bytes()));
    // A child must not replace its parent's profile.
    if pattern.is_none() && !has_id && process.is_forked() && !is_special(&path) {
        path.push(b".").push_number(system::process_id());
    }
    let result = write_to(process, &path);
    match result {
        Err(Errno::NO_DATA) if process.is_forked() => {}
        Err(error) => warn(&[b"cannot write ", path.as_bytes(), b": ", error.describe()]),
        Ok(()) => {}
    }
    result
}

fn write_to(process: &Process, path: &Text) -> Result<(), Errno> {
    let (snapshot, version) = (process.snapshot()?, process.file_version.get());
    let Serialized { words, has_roots } = serialize(&snapshot, version);
    if words.overflowed {
        return Err(Errno::NO_MEMORY);
    }
    explain(process, has_roots);
    if !has_roots && (version == OLD_VERSION || snapshot.flat().next().is_none()) {
        return Err(Errno::NO_DATA);
    }
    // SAFETY: any word is four bytes, and this machine is little-endian like the file.
    let bytes = unsafe { slice::from_raw_parts(words.as_ptr().cast(), words.len() * 4) };
    if is_special(path) {
        return File::open(path.as_path()?, File::WRITE)?.write_all(bytes);
    }
    replace(&behind_links(path), bytes, process.files_written.0.fetch_add(1, Relaxed))
}

fn explain(process: &Process, has_roots: bool) {
    if !has_roots && !process.is_forked() {
        warn(&[match process.detector.is_watching() {
            true => b"roots are still being detected; run longer, or detect for less time",
            false => {
                b"no root ran; -mllvm -profile-context-root needs -O1 or more, and the \
                       mangled name of a function that is not inlined"
            }
        }]);
    }
    if process.reached_limit.load(Relaxed) {
        warn(&[b"the contexts outgrew RUNAHEAD_CTX_MEMORY, so later ones are counted without \
                 their callers; raise it, or choose roots with less recursion under them"]);
    }
    if process.ran_out_of_memory.load(Relaxed) {
        warn(&[b"memory ran out and some counts are lost; lower RUNAHEAD_CTX_MEMORY"]);
    }
}

fn is_special(path: &Text) -> bool {
    path.as_path().is_ok_and(system::is_special)
}

/// Replacing a symbolic link would leave its target as it was.
fn behind_links(path: &Text) -> Text {
    let (mut path, mut buffer) = (path.clone(), [0; MAX_PATH]);
    for _ in 0..MAX_LINKS {
        let target = path.as_path().ok().and_then(|link| system::read_link(link, &mut buffer));
        let Some(target) = target else { break };
        let name = path.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1);
        path = Text::new(&path.as_bytes()[..if target.starts_with(b"/") { 0 } else { name }]);
        path.push(target);
    }
    path
}

fn replace(path: &Text, bytes: &[u8], serial: u64) -> Result<(), Errno> {
    let mut temporary = path.clone();
    temporary.push(b".part-").push_number(system::process_id()).push(b"-").push_number(serial);
    temporary.push(b"-").push_number(system::now() / 1_000_000);
    let (temporary, create) = (temporary.as_path()?, File::WRITE_NEW);
    let file = match File::open(temporary, create) {
        Err(Errno::NO_ENTRY) => {
            make_folders(path.as_bytes());
            File::open(temporary, create)
        }
        file => file,
    };
    (file?.write_all(bytes))
        .and_then(|()| system::rename(temporary, path.as_path()?))
        .inspect_err(|_| system::try_to_remove(temporary))
}

fn make_folders(path: &[u8]) {
    for end in (1..path.len()).filter(|&at| path[at] == b'/') {
        Text::new(&path[..end]).as_path().into_iter().for_each(system::try_to_make_folder);
    }
}
