//! `doctor`: what this machine allows, which tools it has, and the fix for each lack.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use runahead_files::Printable;
use runahead_optimize::{Compiler, Phase, Recipe, find_tool, flags};

/// One line of the report.
struct Finding {
    subject: &'static str,
    /// What was found, or else the fix.
    state: Result<String, String>,
}

fn compiler(name: &'static str, fix: &str) -> Finding {
    let usable = |path| {
        let compiler = Compiler::detect(path)?;
        flags(&compiler, &Recipe::default(), &Phase::Optimized("profile".into()))?;
        anyhow::Ok(format!("{compiler}, {}", path.display()))
    };
    let path = find_tool(name);
    let found = path.as_deref().ok_or(format!("not on PATH; {fix}"));
    Finding {
        subject: name,
        state: found.and_then(|path| usable(path).map_err(|error| format!("{error:#}"))),
    }
}

fn tool(name: &'static str, fix: &str) -> Finding {
    let found = find_tool(name).map(|path| path.display().to_string());
    Finding { subject: name, state: found.ok_or(format!("not on PATH; {fix}")) }
}

pub fn run() -> Result<ExitCode> {
    let machine = super::record::check_machine();
    let mut recording = vec![Finding {
        subject: "record",
        state: match &machine {
            Ok(_) => Ok("this CPU and kernel can run it".to_owned()),
            Err(error) => Err(format!("{error:#}")),
        },
    }];
    if let Ok(refusal) = &machine {
        let state = refusal.as_ref().map_or(
            Ok("threads stop only in their own code".to_owned()),
            |cause| {
                Err(format!(
                    "{cause}, so system calls are repaired after stops; to avoid that, allow \
                 perf_event_open and set kernel.perf_event_paranoid to 2"
                ))
            },
        );
        recording.push(Finding { subject: "perf_event", state });
    }
    let compilers = [
        compiler("clang", "install it for the largest gains in C and C++"),
        compiler("gcc", "install it or clang for C and C++"),
        compiler("rustc", "get it from https://rustup.rs for `cargo runahead`"),
    ];
    let extras = [
        tool("ld.lld", "install lld, with which --tune tries ThinLTO"),
        tool("llvm-bolt", "install LLVM's bolt package for --bolt"),
    ];
    let mut out = io::stdout().lock();
    for (title, findings) in
        [("Recording", &recording[..]), ("Compilers", &compilers), ("Optional tools", &extras)]
    {
        writeln!(out, "{title}")?;
        for Finding { subject, state } in findings {
            let (mark, text) =
                state.as_ref().map_or_else(|fix| ("no ", fix), |found| ("yes", found));
            writeln!(out, "  {mark}  {subject:<12}{}", Printable(text))?;
        }
    }
    let is_ready = machine.is_ok() && compilers.iter().any(|finding| finding.state.is_ok());
    Ok(if is_ready { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
