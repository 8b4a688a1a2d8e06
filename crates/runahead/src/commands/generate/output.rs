//! Where `gen` writes: one file for all binaries, or a folder with a file for each.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use runahead_files::Output;
use runahead_profile::{Merger, Profile, WriteOptions};

use super::binaries::{Opened, shown};
use crate::files;

/// Prints llvm-profgen's extra lines: on standard output as it does, unless the profile goes there.
#[derive(Clone, Copy)]
pub struct Remarks {
    stdout_is_taken: bool,
}

impl Remarks {
    pub fn beside(output: Option<&Path>) -> Self {
        Self { stdout_is_taken: output.is_some_and(Output::is_standard) }
    }

    pub fn print(self, line: impl Display) {
        let out: &mut dyn Write =
            if self.stdout_is_taken { &mut io::stderr() } else { &mut io::stdout() };
        // The profile is still wanted after a reader such as `head` has left.
        let _ = writeln!(out, "{line}");
    }
}

/// What was made of one binary.
pub enum Product {
    Profile(Profile, WriteOptions),
    /// Counts by address, which mean nothing to another binary.
    Bytes(Vec<u8>),
}

impl Product {
    fn write(&self, path: &Path) -> Result<()> {
        if let Self::Profile(profile, options) = self {
            files::warn_of_losses(profile, options.format);
            files::refuse_terminal_for(options.format, path)?;
        }
        files::write(path, |out| match self {
            Self::Profile(profile, options) => Ok(profile.write(out, *options)?),
            Self::Bytes(bytes) => out.write_all(bytes),
        })
    }
}

/// `products` is not empty. Nothing that `inputs` names is replaced.
pub fn write(
    products: Vec<(Opened, Product)>,
    output: Option<&Path>,
    extension: &str,
    inputs: Vec<&PathBuf>,
) -> Result<()> {
    let binaries: Vec<_> = products.iter().map(|(binary, _)| binary.path().to_owned()).collect();
    let name = |path: &Path| {
        Path::new(path.file_name().unwrap_or_default()).with_added_extension(extension)
    };
    let write = |product: Product, path: &Path| {
        files::refuse_to_replace(path, binaries.iter().chain(inputs.iter().copied()))?;
        product.write(path)?;
        if output != Some(path) {
            eprintln!("runahead: wrote {}", shown(path));
        }
        Ok(())
    };
    let is_folder = |path: &&Path| path.is_dir() || path.as_os_str().as_bytes().ends_with(b"/");
    if let Some(folder) = output.filter(is_folder) {
        // Binaries of one name are releases of one program.
        let mut programs = BTreeMap::<_, Vec<_>>::new();
        for product in products {
            programs.entry(folder.join(name(product.0.path()))).or_default().push(product);
        }
        let sums = programs.into_iter().map(|(path, releases)| Ok((sum(releases)?, path)));
        let sums = sums.collect::<Result<Vec<_>>>()?;
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}", shown(folder)))?;
        return sums.into_iter().try_for_each(|(product, path)| write(product, &path));
    }
    let is_library = |path: &&PathBuf| name(path).to_string_lossy().contains(".so.");
    let program = binaries.iter().find(|path| !is_library(path)).unwrap_or(&binaries[0]);
    write(sum(products)?, output.unwrap_or(&name(program)))
}

/// Compilers look functions up by name, so one profile serves a program and its libraries.
fn sum(mut products: Vec<(Opened, Product)>) -> Result<Product> {
    if products.len() == 1 {
        return Ok(products.remove(0).1);
    }
    const ADVICE: &str = "choose with --binary, or write a file for each name with -o FOLDER/";
    let paths = Vec::from_iter(products.iter().map(|(binary, _)| shown(binary.path()))).join(", ");
    let (mut merger, mut layout) = (Merger::default(), None);
    for (_, product) in products {
        let Product::Profile(profile, options) = product else {
            bail!("this format describes one binary, but {paths} all ran; {ADVICE}");
        };
        let added = merger.add(profile, 1);
        ensure!(added.is_ok(), "{paths} were built for different kinds of profile; {ADVICE}");
        layout = Some(options);
    }
    Ok(Product::Profile(merger.finish().profile, layout.context("there is no profile")?))
}
