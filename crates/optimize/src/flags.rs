//! The flags that make each compiler describe a build, and then use its profile.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::Ingredient::{Bolt, Inlining, Layout, Lto, NoPlt, O3, Probes};
use crate::{Compiler, Family, Recipe};

/// Which of the two builds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The one that is recorded.
    Profiling,
    /// The one that reads this profile.
    Optimized(PathBuf),
}

/// Flags to add after the user's own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Flags {
    /// For compiling. rustc takes all of its flags here.
    pub compile: Vec<String>,
    /// For linking with the compiler's driver.
    pub link: Vec<String>,
}

const UNIQUE_NAMES: &str = "-funique-internal-linkage-names";
pub(crate) const ALIGN_FUNCTIONS: &str = "-falign-functions=64";

impl Flags {
    /// The flags for a profile that outlives its source and its folder. Unique names hash the path
    /// of the source, so they stay only if the profile already `has_unique_names`.
    pub fn for_keeping(
        mut self,
        compiler: &Compiler,
        phase: &Phase,
        has_unique_names: bool,
    ) -> Self {
        self.compile.retain(|flag| has_unique_names || flag != UNIQUE_NAMES);
        match (compiler.family, phase) {
            (_, Phase::Profiling) | (Family::Gcc, _) => {}
            (Family::Clang, _) if compiler.major() < 18 => {}
            (Family::Clang, _) => self.compile(&["-mllvm", "-salvage-stale-profile"]),
            (Family::Rustc, _) => self.compile(&["-Cllvm-args=-salvage-stale-profile"]),
        }
        self
    }

    fn compile(&mut self, flags: &[&str]) {
        self.compile.extend(flags.iter().copied().map(String::from));
    }

    fn link(&mut self, flags: &[&str]) {
        self.link.extend(flags.iter().copied().map(String::from));
    }

    fn both(&mut self, flags: &[&str]) {
        self.compile(flags);
        self.link(flags);
    }
}

/// What `compiler` needs for one build of `recipe`.
pub fn flags(compiler: &Compiler, recipe: &Recipe, phase: &Phase) -> Result<Flags> {
    compiler.profile_format()?;
    ensure!(
        Probes.suits(compiler) || !recipe.has(Probes),
        "pseudo-probes need clang, not {compiler}"
    );
    let profile = match phase {
        Phase::Profiling => None,
        Phase::Optimized(path) => Some(text(path)?),
    };
    let mut flags = Flags::default();
    match compiler.family {
        Family::Clang => clang(&mut flags, recipe, profile),
        Family::Gcc => gcc(&mut flags, compiler, recipe, profile),
        Family::Rustc => rustc(&mut flags, compiler, recipe, profile)?,
    }
    for (ingredient, flag) in [(O3, "-O3"), (NoPlt, "-fno-plt")] {
        if recipe.has(ingredient) && ingredient.suits(compiler) {
            flags.both(&[flag]);
        }
    }
    Ok(flags)
}

/// The words on one line, quoted only where a shell needs it: `$(…)` would keep the quotes.
pub fn for_shell(words: &[String]) -> String {
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_=+,./:@%".contains(c));
    let quote = |word: &String| match is_plain(word) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8; use another path", path.display()))
}

/// LLVM's own options for the optimized build, which clang and rustc pass on in different ways.
fn llvm_options(family: Family, recipe: &Recipe) -> Vec<&'static str> {
    let is_clang = family == Family::Clang;
    let options = [
        // The driver turns this on for clang, but not for its linker, and rustc never does.
        (true, "-sample-profile-use-profi"),
        // What is only warm in training, or is not reached, may be hot in use.
        (is_clang, "-profile-summary-cutoff-hot=999000"),
        (is_clang, "-profile-accurate-for-symsinlist=false"),
        // With these frequencies, an interpreter's hottest variables end up on the stack.
        (is_clang, "-use-iterative-bfi-inference=false"),
        (recipe.has(Inlining), "-inline-enable-cost-benefit-analysis"),
        (recipe.has(Layout) && !is_clang, "-align-all-functions=6"),
        (recipe.has(Layout), "-enable-split-machine-functions"),
    ];
    options.into_iter().filter_map(|(is_wanted, option)| is_wanted.then_some(option)).collect()
}

/// The passes that copy, merge, move or remove the code of a source block. Inlining stays, for its
/// contexts and its speed, and so do tail calls, without which some programs overflow their stack.
const BLURRING_PASSES: &str = "\
    adce,aggressive-instcombine,argpromotion,bdce,constraint-elimination,correlated-propagation,\
    deadargelim,div-rem-pairs,dse,early-cse,gvn,indvars,instcombine,instsimplify,ipsccp,\
    jump-threading,licm,loop-deletion,loop-idiom,loop-instsimplify,loop-load-elim,loop-rotate,\
    loop-simplifycfg,loop-sink,loop-unroll,loop-unroll-full,loop-vectorize,memcpyopt,mldst-motion,\
    reassociate,sccp,simple-loop-unswitch,simplifycfg,slp-vectorizer,speculative-execution,\
    vector-combine,\
    block-placement,branch-folder,consthoist,dead-mi-elimination,early-ifcvt,early-machinelicm,\
    early-tailduplication,expand-memcmp,loop-reduce,machine-cp,machine-cse,machine-latecleanup,\
    machine-sink,machinelicm,mergeicmps,peephole-opt,postra-machine-sink,shrink-wrap,\
    tailduplication,x86-cmov-conversion";

/// The same for GCC, as the names of its `-fno-` options.
const BLURRING_GCC_PASSES: &str = "\
    code-hoisting,crossjumping,gcse,hoist-adjacent-loads,if-conversion,if-conversion2,ipa-cp,\
    ipa-icf,ipa-sra,move-loop-invariants,partial-inlining,reorder-blocks,schedule-insns2,\
    shrink-wrap,ssa-phiopt,thread-jumps,tree-ch,tree-dominator-opts,tree-loop-optimize,tree-pre,\
    tree-reassoc,tree-sink,tree-tail-merge,tree-ter,tree-vectorize";

/// The flags with which a profiling build keeps code for each block of the source, so that its counts
/// say which way each branch went. Such a build is slower, and fit only to be recorded.
pub(crate) fn faithful_flags(compiler: &Compiler, links_with_lto: bool) -> Vec<String> {
    let option = format!("-opt-disable={BLURRING_PASSES}");
    match compiler.family {
        Family::Gcc => BLURRING_GCC_PASSES.split(',').map(|pass| format!("-fno-{pass}")).collect(),
        _ if !compiler.can_disable_passes => Vec::new(),
        Family::Rustc => vec![format!("-Cllvm-args={option}")],
        Family::Clang if links_with_lto => {
            vec!["-Xlinker".into(), format!("-plugin-opt={option}"), "-mllvm".into(), option]
        }
        Family::Clang => vec!["-mllvm".into(), option],
    }
}

fn clang(flags: &mut Flags, recipe: &Recipe, profile: Option<&str>) {
    flags.compile(&["-g", UNIQUE_NAMES]);
    match recipe.has(Probes) {
        true => flags.both(&["-fpseudo-probe-for-profiling"]),
        false => flags.compile(&["-fdebug-info-for-profiling"]),
    }
    if recipe.has(Lto) {
        flags.both(&["-flto=thin"]);
        flags.link(&["-fuse-ld=lld"]);
    }
    if let Some(profile) = profile {
        flags.both(&[&format!("-fprofile-sample-use={profile}")]);
        flags.compile(&[ALIGN_FUNCTIONS]);
        // Or `likely` and `unlikely` overrule the profile. Not for the linker, which would replace
        // true counts with those of code that has been copied since.
        flags.compile(&["-mllvm", "-overwrite-existing-weights"]);
        for option in llvm_options(Family::Clang, recipe) {
            flags.compile(&["-mllvm", option]);
            if recipe.has(Lto) {
                flags.link(&[&format!("-Wl,-plugin-opt={option}")]);
            }
        }
    }
    if recipe.has(Bolt) {
        flags.link(&["-Wl,--emit-relocs"]);
    }
}

fn gcc(flags: &mut Flags, compiler: &Compiler, recipe: &Recipe, profile: Option<&str>) {
    flags.both(&["-g"]);
    if recipe.has(Lto) {
        flags.both(&["-flto=auto"]);
    }
    if let Some(profile) = profile {
        flags.both(&[&format!("-fauto-profile={profile}")]);
        if compiler.major() >= 16 {
            // Or code that the training run missed is built for size.
            flags.both(&["-fprofile-partial-training"]);
        }
    }
    if recipe.has(Bolt) {
        flags.both(&["-fno-reorder-blocks-and-partition"]);
        flags.link(&["-Wl,--emit-relocs"]);
    }
}

/// LTO is missing here because Cargo has to choose it.
fn rustc(
    flags: &mut Flags,
    compiler: &Compiler,
    recipe: &Recipe,
    profile: Option<&str>,
) -> Result<()> {
    // The default mangling depends on RUSTC_BOOTSTRAP, and the profile is keyed by mangled names.
    flags.compile(&["-Cdebuginfo=1", "-Csymbol-mangling-version=v0"]);
    flags.compile(&[compiler.rustc_option("info-for-profiling")?]);
    if let Some(profile) = profile {
        flags.compile(&[&format!("{}={profile}", compiler.rustc_option("profile-sample-use")?)]);
        for option in llvm_options(Family::Rustc, recipe) {
            flags.compile(&[&format!("-Cllvm-args={option}")]);
        }
    }
    if recipe.has(Bolt) {
        flags.compile(&["-Clink-arg=-Wl,--emit-relocs"]);
    }
    Ok(())
}
