//! The flags that say where the builds of other machines are kept.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use runahead_binary::{Binary, DebugFiles, Storage};
use runahead_recording::{Module, Recording};
use runahead_report::Binaries;
use runahead_store::{Error, Files, Server, Store};

#[derive(Clone, clap::Args)]
#[group(id = "store")]
pub struct Flags {
    /// A folder in which to find binaries and their debug info by build id
    #[arg(long, value_name = "DIR")]
    symbol_dir: Vec<PathBuf>,
    /// A debuginfod server to ask for those that are not found
    #[arg(long, value_name = "URL", value_parser = url)]
    debuginfod: Option<String>,
    #[arg(skip)]
    opened: Arc<OnceLock<Result<Store, Error>>>,
}

fn url(text: &str) -> Result<String, &'static str> {
    let is_url = ["http://", "https://"].iter().any(|scheme| text.starts_with(scheme));
    is_url.then(|| text.to_owned()).ok_or("give one URL that starts with http:// or https://")
}

fn cache() -> PathBuf {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let usual = || env::home_dir().unwrap_or_default().join(".cache");
    chosen.unwrap_or_else(usual).join("runahead/debuginfod")
}

impl Flags {
    /// Finds nothing if no flag was given.
    pub fn find(&self, module: &Module) -> Result<Files, Error> {
        if self.symbol_dir.is_empty() && self.debuginfod.is_none() {
            return Ok(Files::default());
        }
        let server = || self.debuginfod.as_ref().map(|url| Server::new(url, cache()));
        let store = self.opened.get_or_init(|| Store::new(&self.symbol_dir, server()));
        store.as_ref().map_err(Clone::clone)?.find(module)
    }

    /// The files of a recording: those that are `named`, and what else can be found.
    pub fn binaries<'s>(
        &self,
        storage: &'s Storage,
        recording: &'s Recording,
        named: &[PathBuf],
    ) -> anyhow::Result<Binaries<'s>> {
        let at_hand = Binaries::find(storage, &recording.modules, named)?;
        Ok(at_hand.complete(storage, |module| self.find(module))?)
    }

    /// Opens the binary at `path`, with any debug info that is kept for it.
    pub fn open<'s>(&self, storage: &'s Storage, path: &Path) -> anyhow::Result<Binary<'s>> {
        let named = || path.display().to_string();
        let binary = Binary::open(storage, path).with_context(named)?;
        let module = Module { identity: binary.identity(), path: path.to_owned() };
        let Some(debug) = self.find(&module)?.debug.filter(|debug| debug != path) else {
            return Ok(binary);
        };
        let files = DebugFiles { file: Some(debug), ..Default::default() };
        Binary::open_with(storage, path, files).with_context(named)
    }
}
