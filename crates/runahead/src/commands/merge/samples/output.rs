//! The format in which `merge` writes a sample profile.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use runahead_profile::{Format, Profile, WriteOptions};

use crate::files;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FormatName {
    Extbinary,
    Text,
    Binary,
    Afdo2,
    Afdo3,
}

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "written", multiple = false)]
struct FormatFlags {
    /// Write LLVM's extensible binary, which is the default
    #[arg(long)]
    extbinary: bool,
    /// Write LLVM's text
    #[arg(long)]
    text: bool,
    /// Write LLVM's raw binary
    #[arg(long)]
    binary: bool,
    /// Write GCC's AutoFDO, version 2
    #[arg(long)]
    gcc: bool,
    /// Write this format
    #[arg(long)]
    format: Option<FormatName>,
}

impl FormatFlags {
    fn format(&self) -> Format {
        match self.format {
            Some(FormatName::Text) => Format::Text,
            Some(FormatName::Binary) => Format::Binary,
            Some(FormatName::Afdo2) => Format::Afdo2,
            Some(FormatName::Afdo3) => Format::Afdo3,
            None if self.text => Format::Text,
            None if self.binary => Format::Binary,
            None if self.gcc => Format::Afdo2,
            Some(FormatName::Extbinary) | None => Format::ExtBinary,
        }
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "encoding")]
pub struct Flags {
    #[command(flatten)]
    format: FormatFlags,
    /// Store hashes in place of names
    #[arg(long)]
    use_md5: bool,
    /// Compress every section
    #[arg(long)]
    compress_all_sections: bool,
    /// Say that a function without samples is unknown, not cold
    #[arg(long)]
    gen_partial_profile: bool,
    /// Set apart the functions without inlinees
    #[arg(long)]
    split_layout: bool,
    /// Store vtable counts, which need LLVM 22 [default: if there are any]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true,
          default_missing_value = "true", value_parser = BoolishValueParser::new())]
    extbinary_write_vtable_type_prof: Option<bool>,
    /// Drop the coldest functions until the file has at most this size
    #[arg(long, value_name = "BYTES")]
    output_size_limit: Option<u64>,
}

impl Flags {
    /// Objects before any work is done.
    pub fn check(&self, output: &Path) -> Result<()> {
        let format = self.format.format();
        for (set, flag) in [
            (self.use_md5, "--use-md5"),
            (self.compress_all_sections, "--compress-all-sections"),
            (self.split_layout && format != Format::Text, "--split-layout"),
        ] {
            // Scripts for llvm-profdata pass these with any format, and it only warns.
            if set && format != Format::ExtBinary {
                eprintln!("runahead: warning: {flag} has no effect without --extbinary");
            }
        }
        files::refuse_terminal_for(format, output)
    }

    pub fn write(&self, profile: &mut Profile, output: &Path) -> Result<()> {
        profile.kind.partial |= self.gen_partial_profile;
        let format = self.format.format();
        files::warn_of_losses(profile, format);
        let has_vtables =
            || format == Format::ExtBinary && profile.any(|samples| !samples.vtables().is_empty());
        let options = WriteOptions {
            format,
            md5: self.use_md5,
            compress: self.compress_all_sections,
            split_layout: self.split_layout,
            vtables: self.extbinary_write_vtable_type_prof.unwrap_or_else(has_vtables),
        };
        files::write(output, |out| match self.output_size_limit {
            None | Some(0) => Ok(profile.write(out, options)?),
            Some(limit) => out.write_all(&profile.shrink_to(limit, options)?),
        })
    }
}
