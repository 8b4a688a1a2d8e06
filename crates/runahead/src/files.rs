//! Reading and writing the files that commands name, with the path in every error.

use std::fmt::Display;
use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use runahead_files::{Output, Printable, Stream, write_atomically};
use runahead_profile::{Format, Profile};
use runahead_recording::{Recording, Sum};

use crate::input::Input;

pub fn open(path: &Path) -> Result<Stream> {
    Stream::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// One of our own, or perf.data, or the text of `perf script`.
pub fn read_recording(path: &Path) -> Result<Recording> {
    recording_in(open(path)?, path)
}

/// The same, from a file that is open already.
pub fn recording_in(stream: Stream, path: &Path) -> Result<Recording> {
    let named = || path.display().to_string();
    if runahead_perf::is_perf(stream.head()) {
        let (recording, warnings) = runahead_perf::to_recording(stream).with_context(named)?;
        warn(path, warnings);
        return Ok(recording);
    }
    let data = stream.into_contents().with_context(|| format!("cannot read {}", path.display()))?;
    Recording::from_bytes(&data).with_context(named)
}

pub fn warn(path: &Path, warnings: impl IntoIterator<Item: Display>) {
    for warning in warnings {
        eprintln!("runahead: warning: {}: {warning}", Printable(&path.to_string_lossy()));
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    io::read_to_string(open(path)?.into_reader())
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The lines of a list that people edit, numbered from 1: trimmed, without blanks and comments.
pub fn read_list(path: &Path) -> Result<Vec<(usize, String)>> {
    let text = read_text(path)?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let entries = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    Ok(entries.map(|(number, line)| (number, line.to_owned())).collect())
}

/// `path` if it is a file, or else the files under it. Hidden ones are unfinished, or not ours.
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes()[0] == b'.';
    let walk = walkdir::WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.with_context(|| format!("cannot list {}", path.display()))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

/// The same for several paths, which must not all be empty folders.
pub fn files_under_all(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let files = paths.iter().map(|path| files_under(path)).collect::<Result<Vec<_>>>()?.concat();
    if let ([], [folder, ..]) = (&files[..], paths) {
        bail!("{} holds no files; name the recordings, or their folder", folder.display());
    }
    Ok(files)
}

/// The sum of several recordings, or of folders of them.
pub fn read_recordings(paths: &[PathBuf]) -> Result<Recording> {
    match files_under_all(paths)?.split_first() {
        Some((first, rest)) => add_recordings(read_recording(first)?, rest),
        None => Ok(Recording::default()),
    }
}

/// `first`, with the recordings in the files `rest` added.
pub fn add_recordings(mut first: Recording, rest: &[PathBuf]) -> Result<Recording> {
    if rest.is_empty() {
        return Ok(first);
    }
    let sum = Sum::default();
    let add = |path: &PathBuf| Input::open(path)?.rows().map(|rows| sum.add(&rows, 1));
    rest.par_iter().find_map_first(|path| add(path).err()).map_or(Ok(()), Err)?;
    first.merge(&sum.finish(), 1);
    // The file's order of ids does not depend on which thread came first.
    Ok(Recording::from_bytes(&first.to_bytes())?)
}

/// What to call the sum of some files, without telling where they lie.
pub fn title(paths: &[PathBuf]) -> String {
    let first = paths[0].file_name().unwrap_or(paths[0].as_os_str()).to_string_lossy();
    match paths.len() - 1 {
        0 => first.into(),
        others => format!("{first} and {others} more"),
    }
}

/// Fails if writing `output` would destroy one of the files that it is made from, which may be
/// given as folders.
pub fn refuse_to_replace<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let Some(target) = output.canonicalize().ok().filter(|path| path.is_file()) else {
        return Ok(());
    };
    ensure!(
        !inputs.into_iter().flat_map(fs::canonicalize).any(|input| target.starts_with(input)),
        "{} is also an input; give -o another name",
        output.display()
    );
    Ok(())
}

/// The same for the programs and libraries that ran, which are read without being named.
pub fn refuse_to_replace_recorded(output: &Path, recording: &Recording) -> Result<()> {
    refuse_to_replace(output, recording.modules.iter().map(|(_, module)| &module.path))
}

pub fn write(path: &Path, contents: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<()> {
    write_atomically(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if `output` is a terminal, which binary data would garble.
pub fn refuse_terminal(output: &Path) -> Result<()> {
    ensure!(
        !Output::is_standard(output) || !io::stdout().is_terminal(),
        "the result is binary; name a file with -o"
    );
    Ok(())
}

/// The same for a sample profile, which may be text.
pub fn refuse_terminal_for(format: Format, output: &Path) -> Result<()> {
    if format == Format::Text { Ok(()) } else { refuse_terminal(output) }
}

/// Says what only the extensible binary could have held.
pub fn warn_of_losses(profile: &Profile, format: Format) {
    if format == Format::ExtBinary {
        return;
    }
    let has_vtables = || profile.any(|samples| !samples.vtables().is_empty());
    for (lost, what) in [
        (!profile.symbols.is_empty(), "the symbol list"),
        (profile.kind.partial, "the mark of a partial profile"),
        (profile.kind.flow_sensitive, "the mark of flow-sensitive discriminators"),
        (format != Format::Text && has_vtables(), "vtable counts"),
    ] {
        if lost {
            eprintln!("runahead: warning: this format has no place for {what}; extbinary has one");
        }
    }
}
