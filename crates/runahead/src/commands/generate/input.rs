//! Where `gen` takes its counts from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use runahead_files::Stream;
use runahead_generate::{
    Correlation, Counts, Discover, Elsewhere, Error, Origin, PerfCounts, Program,
};
use runahead_perf::{Mapped, Sample, Sink};
use runahead_profile::Profile;
use runahead_recording::{Counter, ModuleId};

use super::Format;
use super::binaries::{self, Opened, shown};
use super::output::Remarks;
use crate::files;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Input", group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// Recordings, or perf.data files, or text from `perf script`; several, or folders of them, add up
    #[arg(group = "source", value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// perf.data; repeat it for more
    #[arg(long, group = "source", alias = "pd", value_name = "FILE")]
    perfdata: Vec<PathBuf>,
    /// Text from `perf script --show-mmap-events -F pid,ip,brstack`; repeat it for more
    #[arg(long, group = "source", alias = "ps", value_name = "FILE")]
    perfscript: Vec<PathBuf>,
    /// Take only these processes' samples from perf
    #[arg(long, value_name = "PID,…", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Print the code that perf saw being mapped
    #[arg(long)]
    show_mmap_events: bool,
    /// Counts by address, from --skip-symbolization or `export --format ranges`
    #[arg(long, group = "source", alias = "up", value_name = "FILE")]
    unsymbolized_profile: Option<PathBuf>,
    /// A profile to take through the pre-inliner, trimming and nesting
    #[arg(long, group = "source", value_name = "FILE", conflicts_with = "skip_symbolization")]
    llvm_sample_profile: Option<PathBuf>,
    /// Tell counts apart by their callers [default: for recordings, if the binary has probes]
    #[arg(long, value_name = "BOOL")]
    contexts: Option<bool>,
    /// The same as --contexts=0
    #[arg(long, conflicts_with = "contexts")]
    ignore_stack_samples: bool,
    /// Unsymbolized addresses count from the code segment [default: 1; exported ranges need 0]
    #[arg(long, value_name = "BOOL")]
    use_offset: Option<bool>,
    /// They count from the first segment instead
    #[arg(long)]
    use_first_loadable_segment_as_base: bool,
    /// Key counts by line even if the binary has pseudo-probes
    #[arg(long)]
    use_dwarf_correlation: bool,
    /// With probes, take the functions that debug info lacks from the symbols [default: 1]
    #[arg(long, value_name = "BOOL")]
    load_function_from_symbol: Option<bool>,
}

pub enum Input {
    Counts(Counts),
    Profile(Profile),
}

/// What the inputs hold.
pub struct Read {
    /// Those named with `--binary`, or else those that ran.
    pub binaries: Vec<(Opened, Result<Input, Error>)>,
    /// The files that ran, if the input names them.
    pub elsewhere: Option<Elsewhere>,
    /// Whether they are runahead's own recordings.
    pub is_recordings: bool,
}

impl Args {
    fn recorded(&self) -> impl Iterator<Item = &PathBuf> {
        self.recordings.iter().chain(&self.perfdata).chain(&self.perfscript)
    }

    /// Replaces each folder with the files under it.
    pub fn list_folders(&mut self) -> Result<()> {
        self.recordings = files::files_under_all(&self.recordings)?;
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.recorded().chain(&self.unsymbolized_profile).chain(&self.llvm_sample_profile)
    }

    pub fn origin(&self) -> Origin {
        match (self.use_offset, self.use_first_loadable_segment_as_base) {
            (Some(false), _) => Origin::Zero,
            (_, true) => Origin::FirstSegment,
            (_, false) => Origin::CodeSegment,
        }
    }

    pub fn correlation(&self, format: Format) -> Correlation {
        Correlation {
            probes: !self.use_dwarf_correlation && format.is_llvm(),
            symbols: self.load_function_from_symbol.unwrap_or(true),
        }
    }

    pub fn read(
        &self,
        binaries: &binaries::Args,
        format: Format,
        remarks: Remarks,
    ) -> Result<Read> {
        ensure!(
            format.is_llvm() || self.contexts != Some(true),
            "only LLVM's formats hold contexts; leave out --contexts"
        );
        let contexts =
            self.contexts.or((self.ignore_stack_samples || !format.is_llvm()).then_some(false));
        let named = binaries.named(format.is_gcc())?;
        let reader = Reader { args: self, binaries, named, format, contexts };
        let first = self.recorded().next().map(|path| files::open(path)).transpose()?;
        let is_perf =
            |stream: &Stream| self.recordings.is_empty() || runahead_perf::is_perf(stream.head());
        let mut read = match first {
            Some(stream) if is_perf(&stream) => reader.perf(stream, remarks)?,
            _ if !self.pid.is_empty() || self.show_mmap_events => {
                bail!("--pid and --show-mmap-events are for perf's files; leave them out")
            }
            Some(stream) => reader.recordings(stream)?,
            None => reader.derived()?,
        };
        for (_, input) in &mut read.binaries {
            match (contexts, input) {
                (Some(false), Ok(Input::Counts(counts))) if counts.has_contexts() => {
                    counts.forget_contexts()
                }
                (Some(true), Ok(Input::Counts(counts))) => {
                    ensure!(
                        counts.has_contexts(),
                        "the input has no branches with call stacks; leave out --contexts"
                    )
                }
                _ => {}
            }
        }
        Ok(read)
    }
}

struct Reader<'a> {
    args: &'a Args,
    binaries: &'a binaries::Args,
    named: Vec<Opened>,
    format: Format,
    contexts: Option<bool>,
}

impl Reader<'_> {
    fn recordings(mut self, first: Stream) -> Result<Read> {
        let paths = &self.args.recordings;
        let recording = files::add_recordings(files::recording_in(first, &paths[0])?, &paths[1..])?;
        let has = |counter| recording.statistics.get(counter).is_some_and(|total| total > 0);
        if has(Counter::BURSTS) && has(Counter::PERF_SAMPLES) {
            eprintln!(
                "runahead: warning: beside runahead's traces, perf's samples count for little or \
                 nothing; make a profile of each, and merge those by weight"
            );
        }
        if self.named.is_empty() {
            let shares = recording.module_shares();
            ensure!(!shares.is_empty(), Error::EmptyRecording);
            let modules = Vec::from_iter(shares.iter().map(|share| share.0));
            self.binaries.expect_among(&modules)?;
            for module in modules {
                let Some(binary) = self.binaries.recorded(module, self.format.is_gcc())? else {
                    continue;
                };
                if self.named.iter().all(|other| other.identity() != binary.identity()) {
                    self.named.push(binary);
                }
            }
        }
        let counts = |&binary: &Opened| {
            let has_probes = || {
                self.args.correlation(self.format).probes && matches!(binary.probes(), Ok(Some(_)))
            };
            let contexts = self.contexts.unwrap_or_else(has_probes);
            (binary, Counts::from_recording(&recording, binary, contexts).map(Input::Counts))
        };
        let binaries = self.named.iter().map(counts).collect();
        Ok(Read { binaries, elsewhere: Some(Elsewhere::of(&recording)), is_recordings: true })
    }

    fn perf(self, first: Stream, remarks: Remarks) -> Result<Read> {
        let (binaries, for_gcc) = (self.binaries.clone(), self.format.is_gcc());
        let correlation = self.args.correlation(self.format);
        let program = move |binary: Opened| {
            Program::undescribed(binary, correlation).with_context(|| shown(binary.path()))
        };
        let programs =
            self.named.iter().map(|binary| program(binary)).collect::<Result<Vec<_>>>()?;
        let discover: Discover = Box::new(move |module| {
            let program = binaries.recorded(module, for_gcc).transpose()?.and_then(program);
            program.inspect_err(|error| eprintln!("runahead: warning: left out {error:#}")).ok()
        });
        let discover = programs.is_empty().then_some(discover);
        let mut counts = PerfCounts::new(&programs, discover, self.contexts != Some(false));
        let mut first = Some(first);
        for path in self.args.recorded() {
            let stream = first.take().map_or_else(|| files::open(path), Ok)?;
            ensure!(
                !stream.head().starts_with(runahead_recording::MAGIC),
                "{} is not from perf; give recordings by themselves, or `runahead merge` them all first",
                path.display()
            );
            let sink: &mut dyn Sink = if self.args.show_mmap_events {
                &mut ShowMappings(&mut counts, remarks)
            } else {
                &mut counts
            };
            let warnings = runahead_perf::read(stream, &self.args.pid, sink);
            files::warn(path, warnings.with_context(|| path.display().to_string())?);
            if !counts.end_input() && self.args.recorded().count() > 1 {
                files::warn(path, ["it has no samples of this build and adds nothing"]);
            }
        }
        let elsewhere = Some(counts.elsewhere());
        let binaries =
            counts.finish().into_iter().map(|(binary, counts)| (binary, counts.map(Input::Counts)));
        Ok(Read { binaries: binaries.collect(), elsewhere, is_recordings: false })
    }

    /// The inputs that name no files.
    fn derived(self) -> Result<Read> {
        let [binary] = self.named[..] else {
            return Err(anyhow!("this input describes one binary; name it with --binary"));
        };
        let path = self.args.paths().next().context("there is no input")?;
        let input = if self.args.llvm_sample_profile.is_some() {
            ensure!(
                self.format.is_llvm(),
                "a profile has no addresses; convert it with `runahead merge`"
            );
            Input::Profile(crate::input::Input::open(path)?.only_profile()?)
        } else {
            let text = files::read_text(path)?;
            let counts = Counts::from_unsymbolized(&text, binary, self.args.origin());
            Input::Counts(counts.with_context(|| path.display().to_string())?)
        };
        Ok(Read { binaries: vec![(binary, Ok(input))], elsewhere: None, is_recordings: false })
    }
}

/// Prints llvm-profgen's line for each mapping.
struct ShowMappings<'a>(&'a mut dyn Sink, Remarks);

impl Sink for ShowMappings<'_> {
    fn module(&mut self, id: ModuleId, mapped: Mapped) {
        self.0.module(id, mapped);
    }

    fn sample(&mut self, sample: &Sample) {
        self.0.sample(sample);
    }

    fn mapping(&mut self, path: &Path, address: u64) {
        self.1.print(format_args!("Mmap: Binary {} loaded at {address:#x}", shown(path)));
    }
}
