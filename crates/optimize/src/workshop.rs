//! Makes variants of the program: the baseline, and one for each recipe.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, iter};

use anyhow::{Result, bail};
use runahead_files::Printable;
use runahead_generate::UNIQUE_SUFFIX;
use tempfile::TempDir;

use crate::process::Failed;
use crate::project::Built;
use crate::proof::Applied;
use crate::training::{Training, train};
use crate::variant::Variant;
use crate::wrapper::Orders;
use crate::{Family, Ingredient, Options, Phase, Project, Recipe, bolt};

/// Below this share, something kept the profile from the compiler. A healthy C or C++ build applies
/// about 90% of it, and a Rust one as little as 60%.
fn min_applied(family: Family) -> f64 {
    if family == Family::Rustc { 0.3 } else { 0.5 }
}

/// An optimized build.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub recipe: Recipe,
    pub variant: Variant,
    pub training: Rc<Training>,
    /// The share of the profile that the compiler used.
    pub applied: f64,
    /// Whether the user's own flags ask for LTO.
    pub has_own_lto: bool,
    /// Whether the build makes shared libraries.
    pub links_libraries: bool,
}

pub(crate) struct Workshop<'a> {
    pub project: Project,
    options: &'a Options,
    trainings: Vec<(Recipe, Rc<Training>)>,
    /// What the user's tree gets back.
    baseline: Option<Variant>,
    folder: TempDir,
    folders: usize,
}

impl<'a> Workshop<'a> {
    pub fn new(project: Project, options: &'a Options) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("runahead-").tempdir()?;
        Ok(Self { project, options, trainings: Vec::new(), baseline: None, folder, folders: 0 })
    }

    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    /// The user's ordinary build, with the same files as `like`.
    pub fn baseline(&mut self, like: &Training) -> Result<Variant> {
        let (built, folder) = self.build("Building the baseline", &Orders::default())?;
        Ok(self.baseline.insert(set_aside(&built, like, &folder)?).clone())
    }

    pub fn candidate(&mut self, recipe: &Recipe) -> Result<Candidate> {
        let training = self.training(self.profiling_recipe(recipe))?;
        // It speeds up C, but slows down the many small layers of C++ and Rust.
        let recipe = &match training.is_c() && Ingredient::Inlining.suits(&training.compiler) {
            true => recipe.with(Ingredient::Inlining),
            false => recipe.clone(),
        };
        let phase = Some(Phase::Optimized(training.profile.clone()));
        let orders = Orders {
            phase,
            recipe: recipe.clone(),
            faithful: false,
            family: Some(training.compiler.family),
        };
        let (built, folder) = self.build(&format!("Building with the {recipe}"), &orders)?;
        let applied = applied_share(&built, &training)?;
        let variant = set_aside(&built, &training, &folder)?;
        if recipe.has(Ingredient::Bolt) {
            bolt::lay_out(self.options, &built, &variant, &folder)?;
        }
        Ok(Candidate {
            recipe: recipe.clone(),
            variant,
            training,
            applied,
            has_own_lto: built.entries.iter().any(|entry| entry.lto),
            links_libraries: built.entries.iter().any(|entry| entry.shared),
        })
    }

    /// Whether `recipe` can use a profile that is already there.
    pub fn is_trained_for(&self, recipe: &Recipe) -> bool {
        self.trainings.iter().any(|(known, _)| *known == self.profiling_recipe(recipe))
    }

    fn profiling_recipe(&self, recipe: &Recipe) -> Recipe {
        recipe.for_profiling(matches!(self.project, Project::Cargo(_)))
    }

    fn training(&mut self, recipe: Recipe) -> Result<Rc<Training>> {
        if let Some((_, training)) = self.trainings.iter().find(|(known, _)| *known == recipe) {
            return Ok(training.clone());
        }
        let family = self.trainings.first().map(|(_, first)| first.compiler.family);
        // Probes keep the blocks by themselves, and the pre-inliner needs true sizes.
        let faithful = !recipe.has(Ingredient::Probes);
        let orders =
            Orders { phase: Some(Phase::Profiling), recipe: recipe.clone(), faithful, family };
        let (built, folder) = match self.build("Building for profiling", &orders) {
            // Some code builds only if the optimizer removes its dead branches.
            Err(error) if faithful && error.is::<Failed>() => self.build(
                "Building for profiling, fully optimized",
                &Orders { faithful: false, ..orders },
            )?,
            result => result?,
        };
        let training = Rc::new(train(self.options, &built, &folder)?);
        self.trainings.push((recipe, training.clone()));
        Ok(training)
    }

    fn build(&mut self, title: &str, orders: &Orders) -> Result<(Built, PathBuf)> {
        self.folders += 1;
        let folder = self.scratch().join(self.folders.to_string());
        fs::create_dir(&folder)?;
        Ok((self.project.build(title, orders, &folder.join("notes"))?, folder))
    }
}

impl Drop for Workshop<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.baseline.as_ref().map(Variant::install) {
            eprintln!("runahead: warning: {error:#}; rebuild to get your ordinary build back");
        }
    }
}

fn set_aside(built: &Built, training: &Training, folder: &Path) -> Result<Variant> {
    let places: Vec<_> = iter::once(&built.binary).chain(&training.companions).cloned().collect();
    Variant::set_aside(&places, folder)
}

fn applied_share(built: &Built, training: &Training) -> Result<f64> {
    let mut applied = Applied::default();
    // clang reads the profile even at -O0, and then does nothing with it.
    let optimizing = built.entries.iter().filter(|entry| entry.optimizes || !entry.compiles);
    optimizing.for_each(|entry| applied.merge(&entry.applied));
    let share = applied.share(&training.functions);
    if share >= min_applied(training.compiler.family) {
        return Ok(share);
    }
    let missed =
        training.functions.iter().map(|(name, _)| name).filter(|name| !applied.reached(name));
    let missed: Vec<_> = missed.take(5).collect();
    let cause = if built.entries.iter().any(|entry| entry.compiles && !entry.optimizes)
        && !missed.is_empty()
    {
        "Some files are compiled without optimization; add -O2 to those that hold the hot code"
    } else if built.entries.len() < training.compiler_runs && !missed.is_empty() {
        "The build did not compile every file again; give --clean a command that removes its outputs"
    } else if missed.first().is_some_and(|name| name.contains(UNIQUE_SUFFIX)) {
        "Static functions are known by the path of their source; build from the same path each time"
    } else if missed.is_empty() {
        "The source differs from one build to the next; make the build repeatable"
    } else {
        "The hot code is compiled outside the build command, or by another compiler, or its source \
         differs from one build to the next"
    };
    let missed: String = missed
        .iter()
        .map(|name| format!("\n  nothing was applied to {}", Printable(name)))
        .collect();
    bail!(
        "{} applied only {:.0}% of the profile. {cause}{missed}",
        training.compiler,
        share * 100.0
    )
}
