//! `flags`: what to add to a build, for people who keep a profile in their repository.

use std::env;
use std::io::{self, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};
use runahead_generate::UNIQUE_SUFFIX;
use runahead_optimize::{Compiler, Family, Ingredient, Phase, Recipe, find_tool, flags, for_shell};

use crate::input::Input;

#[derive(clap::Args)]
pub struct Args {
    /// clang, gcc, rustc, or the name or path of one [default: $CC, else clang, else cc]
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
    /// Profile by pseudo-probes, which survive edits better than lines (clang only)
    #[arg(long)]
    probes: bool,
    /// Add ThinLTO, or GCC's LTO
    #[arg(long)]
    lto: bool,
    /// Print the flags of the optimized build, which reads this profile
    #[arg(long = "use", value_name = "PROFILE")]
    profile: Option<PathBuf>,
    /// Print the flags for linking, not for compiling
    #[arg(long)]
    link: bool,
}

fn find_compiler(name: Option<String>) -> Result<Compiler> {
    // CC may be `ccache clang -target x86_64-linux-gnu`.
    let from_environment = env::var("CC").unwrap_or_default();
    let named =
        from_environment.split_whitespace().take_while(|word| !word.starts_with('-')).last();
    let path = match name.as_deref().or(named) {
        Some(name) if name.contains('/') => PathBuf::from(name),
        Some(name) => find_tool(name)
            .with_context(|| format!("{name} is not on PATH; give --compiler its path"))?,
        None => find_tool("clang")
            .or_else(|| find_tool("cc"))
            .context("no compiler is on PATH; name one with --compiler")?,
    };
    Compiler::detect(&path)
}

pub fn run(args: Args) -> Result<()> {
    let compiler = find_compiler(args.compiler)?;
    let (mut phase, mut probes, mut unique_names) = (Phase::Profiling, args.probes, false);
    if let Some(path) = &args.profile {
        // The compiler says nothing if the flags do not suit the profile, so the profile decides.
        let input = Input::open(path)?;
        let profile = input.only_profile()?;
        let is_gcc = input.data.starts_with(b"adcg");
        ensure!(
            is_gcc == (compiler.family == Family::Gcc),
            "{compiler} cannot read {}; name its compiler with --compiler, or use `runahead gen --format {}`",
            path.display(),
            compiler.profile_format()?.name()
        );
        ensure!(
            profile.kind.probe_based || !probes,
            "{} is a line profile; drop --probes",
            path.display()
        );
        probes = profile.kind.probe_based;
        unique_names = profile.kind.unique_suffixes
            || profile.names.iter().any(|name| profile.names.lossy(name).contains(UNIQUE_SUFFIX));
        phase = Phase::Optimized(path::absolute(path)?);
    }
    ensure!(
        !args.lto || compiler.family != Family::Rustc,
        "for Rust, set `lto` in the Cargo profile"
    );
    let mut recipe = Recipe::default();
    for (ingredient, is_wanted) in [(Ingredient::Probes, probes), (Ingredient::Lto, args.lto)] {
        if is_wanted {
            recipe = recipe.with(ingredient);
        }
    }
    let flags = flags(&compiler, &recipe, &phase)?.for_keeping(&compiler, &phase, unique_names);
    if compiler.family == Family::Rustc && env::var_os("RUSTC_BOOTSTRAP").is_none() && !args.link {
        eprintln!("runahead: note: stable rustc takes these flags only with RUSTC_BOOTSTRAP=1");
    }
    Ok(writeln!(
        io::stdout(),
        "{}",
        for_shell(if args.link { &flags.link } else { &flags.compile })
    )?)
}
