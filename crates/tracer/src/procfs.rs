//! What `/proc` says about threads. Any of them may end at any time, so failure means "gone".

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use bstr::ByteSlice;

/// A thread, by the ids that it has in our pid namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The id of its process, which is that of the first thread.
    pub process: u32,
    /// Its own id.
    pub id: u32,
}

/// From `stat`.
#[derive(Debug, Clone, Copy)]
pub struct Stat {
    state: u8,
    flags: u32,
    /// How many threads its process has.
    pub threads: usize,
    /// When it started, in clock ticks since boot. This tells apart threads that had the same id.
    pub start: u64,
    /// The size of its address space, in bytes.
    pub size: u64,
}

impl Stat {
    /// It is on a CPU or waits for one.
    pub fn is_runnable(&self) -> bool {
        self.state == b'R'
    }

    /// A tracer holds it.
    pub fn is_held(&self) -> bool {
        self.state == b't'
    }

    /// It has ended, and waits for its parent.
    pub fn is_zombie(&self) -> bool {
        self.state == b'Z'
    }

    /// It was forked, and has not yet started a program of its own.
    pub fn is_fork(&self) -> bool {
        const PF_FORKNOEXEC: u32 = 0x40;
        self.flags & PF_FORKNOEXEC != 0
    }
}

/// From `schedstat`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Schedule {
    /// The time on a CPU.
    pub running: Duration,
    /// The time spent waiting for one.
    pub waiting: Duration,
    /// How often it was given one.
    pub turns: u64,
}

/// A `status` or `fdinfo` file.
pub struct Fields(Vec<u8>);

impl Fields {
    /// The first word of the field `name`, as a number in this base.
    pub fn number(&self, name: &str, radix: u32) -> Option<u64> {
        let value = |line| <[u8]>::strip_prefix(line, name.as_bytes())?.strip_prefix(b":");
        let word = self.0.lines().find_map(value)?.fields_with(char::is_whitespace).next()?;
        u64::from_str_radix(word.to_str().ok()?, radix).ok()
    }

    /// Whether `signal` is in the set `name`, such as `SigPnd`.
    pub fn has_signal(&self, name: &str, signal: i32) -> bool {
        self.number(name, 16).is_some_and(|set| set >> (signal - 1) & 1 == 1)
    }

    /// Whether `signal` waits for the thread or its process.
    pub(crate) fn is_pending(&self, signal: i32) -> bool {
        self.has_signal("SigPnd", signal) || self.has_signal("ShdPnd", signal)
    }
}

impl Thread {
    /// The first thread of a process.
    pub fn leader(process: u32) -> Self {
        Self { process, id: process }
    }

    /// The path of one of its files.
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/task/{}/{name}", self.process, self.id).into()
    }

    /// Its state.
    pub fn stat(&self) -> Option<Stat> {
        let text = read(self.path("stat"))?;
        // The name before these may hold spaces and brackets.
        let mut fields = text[text.rfind_byte(b')')? + 1..].to_str().ok()?.split_ascii_whitespace();
        Some(Stat {
            state: *fields.next()?.as_bytes().first()?,
            flags: fields.nth(5)?.parse().ok()?,
            threads: fields.nth(10)?.parse().ok()?,
            start: fields.nth(1)?.parse().ok()?,
            size: fields.next()?.parse().ok()?,
        })
    }

    /// What the scheduler gave it. Not every kernel keeps this.
    pub fn schedule(&self) -> Option<Schedule> {
        let [running, waiting, turns] = numbers(&read(self.path("schedstat"))?).try_into().ok()?;
        let [running, waiting] = [running, waiting].map(Duration::from_nanos);
        Some(Schedule { running, waiting, turns })
    }

    /// Its `status`.
    pub fn status(&self) -> Option<Fields> {
        read(self.path("status")).map(Fields)
    }

    /// The `fdinfo` of one of its descriptors.
    pub fn descriptor(&self, number: i32) -> Option<Fields> {
        read(self.path(&format!("fdinfo/{number}"))).map(Fields)
    }

    /// The processes that it started or adopted.
    pub fn children(&self) -> Vec<u32> {
        numbers(&read(self.path("children")).unwrap_or_default())
    }

    /// The number and the arguments of the system call that it is blocked in.
    pub(crate) fn blocked_in(&self) -> Option<(i64, [u64; 6])> {
        let text = read(self.path("syscall"))?;
        let mut words = text.to_str().ok()?.split_ascii_whitespace();
        let number = words.next()?.parse().ok()?;
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        Some((number, words.take(6).map_while(hex).collect::<Vec<_>>().try_into().ok()?))
    }

    /// What one of its descriptors refers to.
    pub(crate) fn file(&self, descriptor: u64) -> Option<fs::Metadata> {
        self.path(&format!("fd/{}", descriptor as i32)).metadata().ok()
    }

    /// An entry of the auxiliary vector that its program was started with.
    pub(crate) fn auxiliary(&self, key: u64) -> Option<u64> {
        let vector = read(self.path("auxv"))?;
        let mut entries = vector.as_chunks::<8>().0.as_chunks().0.iter();
        entries
            .find(|[name, _]| *name == key.to_le_bytes())
            .map(|entry| u64::from_le_bytes(entry[1]))
    }

    pub(crate) fn is_32_bit(&self) -> bool {
        let mut magic = [0; 5];
        let file = File::open(self.path("exe")).and_then(|mut file| file.read_exact(&mut magic));
        file.is_ok() && magic == *b"\x7fELF\x01"
    }

    /// It is on a CPU or waits for one.
    pub fn is_runnable(&self) -> bool {
        self.stat().is_some_and(|stat| stat.is_runnable())
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.stat().is_some_and(|stat| !stat.is_zombie())
    }

    /// Whether the kernel would have dropped `signal` at once, had the thread not been traced.
    pub(crate) fn ignores(&self, signal: i32) -> bool {
        let by_default =
            matches!(signal, libc::SIGCHLD | libc::SIGCONT | libc::SIGURG | libc::SIGWINCH);
        self.status().is_some_and(|status| {
            status.has_signal("SigIgn", signal)
                || by_default && !status.has_signal("SigCgt", signal)
        })
    }
}

/// The threads of a process.
pub fn threads(process: u32) -> impl Iterator<Item = Thread> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten();
    entries.filter_map(move |entry| {
        Some(Thread { process, id: entry.ok()?.file_name().to_str()?.parse().ok()? })
    })
}

/// How many threads of the whole machine are runnable now, the caller included.
pub fn runnable_threads() -> Option<usize> {
    let text = read("/proc/loadavg".into())?;
    text.to_str().ok()?.split([' ', '/']).nth(3)?.parse().ok()
}

/// A number under `/proc/sys`.
pub fn setting(name: &str) -> Option<i64> {
    numbers(&read(format!("/proc/sys/{name}").into())?).first().copied()
}

/// These files report a size of 0, which would make `fs::read` start with tiny reads.
fn read(path: PathBuf) -> Option<Vec<u8>> {
    let mut text = Vec::with_capacity(2048);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut text).ok()?;
    Some(text)
}

/// The decimal numbers that `text` starts with.
fn numbers<T: std::str::FromStr>(text: &[u8]) -> Vec<T> {
    text.fields_with(char::is_whitespace)
        .map_while(|word| word.to_str().ok()?.parse().ok())
        .collect()
}
