//! `record`: samples a command or a running process.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod continuous;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "elsewhere.rs")]
mod live;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub use live::{check_machine, run, serve_if_worker};

#[derive(clap::Args)]
#[command(group(
    clap::ArgGroup::new("target").required(true).multiple(true).args(["pid", "cgroup", "name", "command"])
))]
pub struct Args {
    /// Where to write the recording; with --interval, a folder [default there: recordings]
    #[arg(short, long, value_name = "FILE", default_value = "runahead.rec")]
    #[arg(default_value_if("interval", clap::builder::ArgPredicate::IsPresent, "recordings"))]
    pub output: PathBuf,
    /// How much to slow the program down [default: 10 for a command, else 1]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub overhead: Option<f64>,
    /// Stop sampling after this long. A command runs on to its end
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub duration: Option<Duration>,
    /// Write a new file this often, for as long as recording lasts
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub interval: Option<Duration>,
    /// With --interval, remove the oldest files to keep within this
    #[arg(long, value_name = "SIZE", default_value = "256MiB", requires = "interval")]
    pub max_disk: bytesize::ByteSize,
    /// Single-step the real thread through each burst and compare, which is very slow
    #[arg(long)]
    pub verify: bool,
    /// Record this running process and its descendants
    #[arg(short, long, value_delimiter = ',', conflicts_with = "command")]
    pub pid: Vec<u32>,
    /// Record the processes of this cgroup and of those below it, as they come and go
    #[arg(long, value_name = "PATH", conflicts_with_all = ["pid", "command"])]
    pub cgroup: Vec<PathBuf>,
    /// Record the processes of this name, as they come and go; with --cgroup, only those in it
    #[arg(long, conflicts_with_all = ["pid", "command"])]
    pub name: Vec<OsString>,
    /// The command to run and record, with its descendants
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent| (0.001..=1000.0).contains(percent))
        .ok_or("give a number from 0.001 to 1000")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0")
}
