//! A command of the user's that runs their program.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, iter};

use runahead_files::Printable;

/// A way to run the program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Task {
    /// A line for `sh`, which names the program itself.
    Shell(String),
    /// The program's arguments, and the folder to run it in if not the current one.
    Arguments(Vec<OsString>, Option<PathBuf>),
}

impl Task {
    /// The command, after the words of `prefix`.
    pub(crate) fn command(&self, prefix: &[OsString], binary: &Path) -> Command {
        let words: Vec<OsString> = match self {
            Self::Shell(line) => ["sh", "-c", line].map(OsString::from).into(),
            Self::Arguments(args, _) => iter::once(binary.into()).chain(args.clone()).collect(),
        };
        let words = [prefix, &words].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if let Self::Arguments(_, Some(folder)) = self {
            command.current_dir(folder).env("CARGO_MANIFEST_DIR", folder);
        }
        command
    }

    /// The command with `copy` in place of `binary`, if it plainly starts with that program.
    pub(crate) fn command_for_copy(&self, binary: &Path, copy: &Path) -> Option<Command> {
        let Self::Shell(line) = self else { return Some(self.command(&[], copy)) };
        let is_binary =
            |word: &str| Path::new(word).canonicalize().is_ok_and(|path| path == binary);
        let ends = line.match_indices(char::is_whitespace).map(|(at, _)| at).chain([line.len()]);
        let mut ends = ends.filter(
            |&end| matches!(shlex::split(&line[..end]).as_deref(), Some([word]) if is_binary(word)),
        );
        let rest = &line[ends.next()?..];
        let mut command = Self::Shell(format!("\"$0\"{rest}")).command(&[], binary);
        command.arg(copy);
        Some(command)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(line) => write!(f, "`{}`", Printable(line)),
            Self::Arguments(args, _) if args.is_empty() => f.write_str("the program"),
            Self::Arguments(args, _) => {
                let line = shlex::bytes::try_join(args.iter().map(|arg| arg.as_bytes()))
                    .unwrap_or_default();
                write!(f, "the program with `{}`", Printable(&String::from_utf8_lossy(&line)))
            }
        }
    }
}
