//! Helpers shared by the command-line tests.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

use runahead_recording::{Counter, Recording};
use tempfile::TempDir;

/// The LLVM release whose tools judge our output.
pub const LLVM_VERSION: u32 = 22;

/// What clang needs for a line profile, in the profiling and in the optimized build.
pub const PROFILING_FLAGS: &[&str] =
    &["-O2", "-g", "-fdebug-info-for-profiling", "-funique-internal-linkage-names"];

/// The binary under test.
pub fn runahead() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_runahead"));
    command.env_remove("RUST_BACKTRACE");
    command
}

/// The path of a program on `PATH`. A test never skips, so a missing one is a failure.
pub fn tool(name: &str) -> PathBuf {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("the tests need {name}; run scripts/setup to install it"))
}

/// The path of an LLVM tool, such as `clang` or `llvm-profgen`, of [`LLVM_VERSION`].
pub fn llvm_tool(name: &str) -> PathBuf {
    tool(&format!("{name}-{LLVM_VERSION}"))
}

/// The folder of other projects' test data, for the ignored `public_data` tests.
pub fn public_data() -> PathBuf {
    env::var_os("RUNAHEAD_PUBLIC_DATA").expect("RUNAHEAD_PUBLIC_DATA is not set").into()
}

/// What a command left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).expect("standard output is not JSON")
    }
}

/// Runs a command to its end, and shows all of its output when an expectation fails.
pub trait Run {
    /// Runs the command, whatever its status.
    fn finishes(&mut self) -> Finished;
    /// Expects status 0.
    fn succeeds(&mut self) -> Finished;
    /// Expects a clean failure, not a panic or a signal, whose message holds `cause`.
    fn fails_with(&mut self, cause: &str) -> Finished;
}

impl Run for Command {
    #[track_caller]
    fn finishes(&mut self) -> Finished {
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        Finished {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    fn succeeds(&mut self) -> Finished {
        let finished = self.finishes();
        let Finished { status, stdout, stderr } = &finished;
        assert!(status.success(), "{self:?}: {status}\n{stdout}\n{stderr}");
        finished
    }

    #[track_caller]
    fn fails_with(&mut self, cause: &str) -> Finished {
        let finished = self.finishes();
        let Finished { status, stdout, stderr } = &finished;
        let clean = status.code().is_some_and(|code| code != 0) && !stderr.contains("panicked at");
        assert!(
            clean && stderr.contains(cause),
            "{self:?} should fail with {cause:?}, but: {status}\n{stdout}\n{stderr}"
        );
        finished
    }
}

/// A temporary working folder, removed when dropped.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("cannot make a temporary folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// A command that will run in this folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path());
        command
    }

    /// A `runahead` command that will run in this folder.
    pub fn runahead(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = runahead();
        command.current_dir(self.path()).args(args);
        command
    }

    /// Records `./app` into `app.rec`. On a busy machine a run may yield few bursts or none, and
    /// short ones, so runs are added up until they amount to ten bursts of full length.
    #[track_caller]
    pub fn record_app(&self) -> Recording {
        let (mut sum, mut runs) = (Recording::default(), 0);
        while sum.statistics.get(Counter::INSTRUCTIONS).unwrap_or(0) < 5_000_000 {
            let run =
                self.runahead("record --overhead=300 -o app.rec -- ./app".split(' ')).finishes();
            runs += 1;
            assert!(runs < 50, "too little is recorded: {run:?}");
            if run.status.success() {
                sum.merge(
                    &Recording::from_bytes(&fs::read(self.join("app.rec")).unwrap()).unwrap(),
                    1,
                );
            }
        }
        self.write("app.rec", sum.to_bytes());
        sum
    }

    /// Writes `source` to `file`, such as `app.c`, and builds the program named by its stem.
    #[track_caller]
    pub fn compile(&self, compiler: &Path, file: &str, source: &str, flags: &[&str]) -> PathBuf {
        let program = self.write(file, source).with_extension("");
        self.command(compiler).arg(file).args(flags).arg("-o").arg(&program).succeeds();
        program
    }

    /// Builds the C program `name` with clang.
    #[track_caller]
    pub fn clang(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        self.compile(&llvm_tool("clang"), &format!("{name}.c"), source, flags)
    }

    /// Builds the C program `name` with GCC.
    #[track_caller]
    pub fn gcc(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        self.compile(&tool("gcc"), &format!("{name}.c"), source, flags)
    }
}
