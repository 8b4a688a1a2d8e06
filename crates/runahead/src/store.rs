//! The flags that say where the builds of other machines are kept.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use runahead_recording::Module;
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
}
