//! Recordings made by Linux `perf`: `perf.data`, and the text that `perf script` prints.
//!
//! Both parsers produce events in time order. Those keep the mappings of each process, through
//! which every sampled address becomes a module and a file offset. Samples are handed on one at a
//! time, so memory does not grow with the input.
//!
//! ```no_run
//! use runahead_files::Stream;
//!
//! let stream = Stream::open("perf.data".as_ref())?;
//! let (recording, warnings) = runahead_perf::to_recording(stream)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod data;
mod error;
mod event;
mod machine;
mod recording;
mod script;
mod space;

use runahead_files::Stream;
use runahead_recording::{Branch, Location, Module, ModuleId};

pub use error::{Error, Warning};
pub use recording::to_recording;

/// The name of the module that holds addresses outside every mapping. They are its offsets.
pub const UNMAPPED: &str = "[unknown]";

/// One interruption of a thread.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sample {
    /// Where the thread was, if the input says.
    pub place: Option<Location>,
    /// Its call chain, if one was taken: where it was, then the return addresses.
    pub stack: Vec<Location>,
    /// The last branches that it took, newest first.
    pub branches: Vec<Branch>,
    /// How many times this sample occurred.
    pub count: u64,
    /// The time that each stands for, or 0 if it is of an event that does not measure the run.
    pub nanoseconds: u64,
}

/// A file that a process had mapped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapped {
    /// Its path and build id, as far as the input has them.
    pub module: Module,
    /// What was added to its offsets to give addresses, where it was first sampled.
    pub bias: u64,
}

/// What samples are handed to.
pub trait Sink {
    /// A module that the next sample is the first to name. Ids count up from 0 in each input.
    fn module(&mut self, id: ModuleId, mapped: Mapped);
    /// The next sample in time.
    fn sample(&mut self, sample: &Sample);
    /// A process mapped the code of a file at an address.
    fn mapping(&mut self, _path: &std::path::Path, _address: u64) {}
}

/// Whether a file that starts with `head` comes from perf.
pub fn is_perf(head: &[u8]) -> bool {
    data::has_magic(head) || script::is_script(head)
}

/// Hands the samples of `perf.data` or of a script to `sink`: all, or those of the processes `pids`.
pub fn read(stream: Stream, pids: &[u32], sink: &mut dyn Sink) -> Result<Vec<Warning>, Error> {
    let is_data = data::has_magic(stream.head());
    let mut machine = machine::Machine::new(sink, pids, !is_data);
    let mut warnings = match is_data {
        true if data::is_piped(stream.head()) => {
            data::read_pipe(stream.into_reader(), &mut machine)
        }
        true => data::read_file(stream.into_file()?, &mut machine),
        false => script::read(stream.into_reader(), &mut machine),
    }?;
    machine.finish(&mut warnings)?;
    Ok(warnings)
}

#[cfg(test)]
mod tests;
