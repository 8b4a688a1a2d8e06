//! Records the training run, and turns it into a profile of everything that the build made.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use runahead_binary::{Binary, Storage};
use runahead_generate::is_in_function;
use runahead_profile::{Merger, Profile, Samples};
use runahead_recording::{Counter, Recording};

use crate::blend::blend_copies;
use crate::process::Failed;
use crate::project::Built;
use crate::{Compiler, Family, Options, Task, process, progress};

/// Nobody waits for a training run's results, so it can afford to be watched closely.
const OVERHEAD: &str = "--overhead=300";
/// A short run is repeated until this many branches are seen, or a limit is reached.
const ENOUGH_BRANCHES: u64 = 40_000_000;
const MAX_RUNS: usize = 100;
/// A file with less of the run than this is not worth a profile.
const MIN_SHARE: f64 = 1e-4;

/// A file that the build made and the training run used.
pub(crate) struct Module {
    /// Where it was loaded from.
    pub place: PathBuf,
    pub unstripped: PathBuf,
    /// Of all that was recorded.
    pub share: f64,
}

pub(crate) struct Recorded {
    file: PathBuf,
    /// Never empty.
    pub modules: Vec<Module>,
}

/// A profile, ready for its compiler.
pub(crate) struct Training {
    pub compiler: Compiler,
    pub profile: PathBuf,
    /// Each function that the compiler could optimize and the sum of its counts, largest first.
    pub functions: Vec<(String, u64)>,
    /// The libraries and helper programs in the profile.
    pub companions: Vec<PathBuf>,
    /// The share of the run that was in code which the build makes.
    pub own_share: f64,
    pub compiler_runs: usize,
}

impl Training {
    /// Whether the code that ran is C, or as good as: none of it is a member or in a namespace.
    pub fn is_c(&self) -> bool {
        self.compiler.family != Family::Rustc
            && !self.functions.iter().any(|(name, _)| name.starts_with("_ZN"))
    }
}

/// Runs the training task, as often as a good profile needs, and writes the recording to `folder`.
pub(crate) fn record(options: &Options, built: &Built, folder: &Path) -> Result<Recorded> {
    let task = &options.train;
    let file = folder.join("recording");
    let prefix = [
        env::current_exe()?.into(),
        "record".into(),
        OVERHEAD.into(),
        "-o".into(),
        OsString::from(&file),
        "--".into(),
    ];
    let what = format!("the training run of {task}");
    let mut recording = Recording::default();
    progress::step("Recording", String::new, || {
        let (started, mut outcome) = (Instant::now(), Ok(()));
        for _ in 0..MAX_RUNS {
            outcome = process::run(&mut task.command(&prefix, &built.binary), &what);
            match fs::read(&file) {
                Ok(data) if outcome.is_ok() => recording.merge(&Recording::from_bytes(&data)?, 1),
                Ok(_) => return outcome,
                // Nothing was sampled. If the task works by itself, the next run may be luckier.
                Err(_) => process::run(&mut task.command(&[], &built.binary), &what)?,
            }
            let _ = fs::remove_file(&file);
            let branches = recording.statistics.get(Counter::TAKEN_BRANCHES);
            if branches >= Some(ENOUGH_BRANCHES) || started.elapsed() > options.repeat_for {
                break;
            }
        }
        match outcome {
            Err(error) if recording.ranges.is_empty() => {
                let Failed { output, .. } = error.downcast()?;
                bail!("{task} succeeds by itself, but could not be recorded:{output}")
            }
            _ => Ok(()),
        }
    })?;
    fs::write(&file, recording.to_bytes())?;
    Ok(Recorded { file, modules: own_modules(&recording, task, built)? })
}

fn own_modules(recording: &Recording, task: &Task, built: &Built) -> Result<Vec<Module>> {
    let shares = recording.module_shares();
    let mut modules: Vec<Module> = Vec::new();
    for unstripped in built.entries.iter().filter_map(|entry| entry.unstripped.clone()) {
        let Ok(identity) =
            Binary::open(&Storage::default(), &unstripped).map(|file| file.identity())
        else {
            continue;
        };
        if let Some((module, share)) =
            shares.iter().find(|(module, share)| module.identity == identity && *share >= MIN_SHARE)
            && module.path.is_file()
            && modules.iter().all(|known| known.place != module.path)
        {
            modules.push(Module { place: module.path.clone(), unstripped, share: *share });
        }
    }
    if modules.is_empty() {
        let line = |(module, share): &(_, f64)| format!("\n  {:5.1}%  {module}", share * 100.0);
        bail!(
            "{task} spent its time in no file that the build linked; make it run {}, with more \
             work. The time went to:{}",
            built.binary.display(),
            shares.iter().take(5).map(line).collect::<String>()
        );
    }
    modules.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(modules)
}

impl Recorded {
    /// Writes the profile of one module, in one of `gen`'s formats.
    pub fn generate(&self, module: &Module, format: &str, profile: &Path) -> Result<()> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("gen").arg(&self.file).arg("--binary").arg(&module.unstripped);
        command.args(["--format", format, "-o"]).arg(profile);
        process::run(&mut command, &format!("making the profile of {}", module.place.display()))
    }
}

/// Records the profiling build, and writes one profile for all of its files to `folder`.
pub(crate) fn train(options: &Options, built: &Built, folder: &Path) -> Result<Training> {
    let compiler = built.compiler().context("the build compiled nothing")?.clone();
    ensure!(
        built.entries.iter().any(|entry| entry.compiles && entry.optimizes),
        "the build compiles without optimization, so a profile would do nothing; add -O2, or choose \
         its release configuration"
    );
    let format = compiler.profile_format()?;
    let file_name = if compiler.family == Family::Gcc { "profile.afdo" } else { "profile.prof" };
    let recorded = record(options, built, folder)?;
    let file = folder.join(file_name);
    let (mut whole, mut functions) = (Merger::default(), Vec::new());
    for module in &recorded.modules {
        recorded.generate(module, format.name(), &file)?;
        let profile = Profile::from_bytes(&fs::read(&file)?)?;
        functions.extend(optimizable_functions(&profile, &module.unstripped)?);
        whole.add(profile, 1)?;
    }
    let mut whole = whole.finish().profile;
    if compiler.family == Family::Clang && !whole.kind.probe_based {
        blend_copies(&mut whole);
    }
    fs::write(&file, whole.to_bytes(format)?)?;
    functions.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let places = recorded.modules.iter().map(|module| module.place.clone());
    Ok(Training {
        compiler,
        profile: file,
        functions,
        companions: places.filter(|place| *place != built.binary).collect(),
        own_share: recorded.modules.iter().map(|module| module.share).sum(),
        compiler_runs: built.entries.len(),
    })
}

/// Leaves out Rust's standard library, which comes compiled.
fn optimizable_functions(profile: &Profile, binary: &Path) -> Result<Vec<(String, u64)>> {
    let storage = Storage::default();
    let binary = Binary::open(&storage, binary)?;
    let debug_info = binary.debug_info()?;
    let is_precompiled = |name: &[u8]| {
        let symbol = binary.symbols().related_to(name).next();
        let folder = symbol.and_then(|symbol| debug_info.build_folder(symbol.span.start));
        folder.is_some_and(|folder| folder.starts_with(b"/rustc"))
    };
    let own = profile
        .functions()
        .filter(|(context, _)| !is_precompiled(profile.names.text(context.name)));
    let sums = own.map(|(context, samples)| {
        (
            profile.names.lossy(context.name).into_owned(),
            applicable_counts(samples, profile.kind.probe_based),
        )
    });
    Ok(sums.collect())
}

fn applicable_counts(samples: &Samples, probes: bool) -> u64 {
    let mut sum = 0_u64;
    samples.walk(&mut |samples| {
        // A call's probe only repeats the count of its block.
        let is_applicable =
            |at| if probes { samples.targets_at(at).is_empty() } else { is_in_function(at) };
        let lines = samples.lines().iter().filter(|line| is_applicable(line.location));
        sum = lines.fold(sum, |sum, line| sum.saturating_add(line.count));
    });
    sum
}
