//! Fetches from a debuginfod server. curl does it, and so brings the machine's certificates,
//! proxies and `.netrc`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use runahead_files::Printable;
use runahead_recording::Module;

use crate::{Error, Facts, Files};

/// Far above the debug info of a browser.
const MAX_BYTES: &str = "64G";
/// A server may first have to unpack a large package.
const PATIENCE_SECONDS: &str = "120";

/// A debuginfod server, and the folder that keeps what it sent.
#[derive(Debug)]
pub struct Server {
    url: String,
    cache: PathBuf,
}

impl Server {
    /// `url` is the server's root, as in `DEBUGINFOD_URLS`.
    pub fn new(url: &str, cache: PathBuf) -> Self {
        Self { url: url.trim_end_matches('/').to_owned(), cache }
    }

    pub(crate) fn search(&self, module: &Module, files: &mut Files) -> Result<(), Error> {
        // Messages and profiles are named after the file, so it keeps its name.
        let name = module.path.file_name().unwrap_or("binary".as_ref());
        let path = |kind| self.cache.join(module.identity.hex()).join(kind).join(name);
        for kind in ["executable", "debuginfo"] {
            files.consider(&path(kind), &module.identity);
        }
        if files.executable.is_none() && self.fetch(module, "executable", &path("executable"))? {
            files.consider(&path("executable"), &module.identity);
        }
        if files.debug.is_none() && self.fetch(module, "debuginfo", &path("debuginfo"))? {
            files.consider(&path("debuginfo"), &module.identity);
        }
        Ok(())
    }

    /// Gives whether the server has it.
    fn fetch(&self, module: &Module, kind: &str, path: &Path) -> Result<bool, Error> {
        let in_cache =
            |error: std::io::Error| Error::Cache { path: self.cache.clone(), cause: error.kind() };
        fs::create_dir_all(&self.cache).map_err(in_cache)?;
        let download = tempfile::NamedTempFile::new_in(&self.cache).map_err(in_cache)?;
        let request = format!("/buildid/{}/{kind}", module.identity.hex());
        let mut curl = Command::new("curl");
        // The first flag leaves out `.curlrc`.
        curl.args(["--disable", "--silent", "--show-error", "--globoff", "--netrc-optional"]);
        curl.args(["--location", "--proto", "=http,https", "--max-filesize", MAX_BYTES]);
        curl.args(["--connect-timeout", PATIENCE_SECONDS, "--speed-time", PATIENCE_SECONDS]);
        curl.args(["--write-out", "%{http_code}", "--url", &format!("{}{request}", self.url)]);
        let answer = curl.arg("--output").arg(download.path()).stdin(Stdio::null()).output();
        let answer = answer.map_err(|error| Error::NoCurl(error.kind()))?;

        let text = |bytes| Printable(String::from_utf8_lossy(bytes).trim()).to_string();
        let is_right =
            || Facts::of(download.path()).is_some_and(|it| it.identity == module.identity);
        let cause = match (answer.status.success(), &answer.stdout[..]) {
            (false, _) => text(&answer.stderr),
            (true, b"404") => return Ok(false),
            (true, b"200") if is_right() => {
                fs::create_dir_all(path.parent().unwrap_or(&self.cache)).map_err(in_cache)?;
                download.persist(path).map_err(|failure| in_cache(failure.error))?;
                return Ok(true);
            }
            (true, b"200") => "what it sent is not that build".into(),
            (true, status) => format!("it answered with status {}", text(status)),
        };
        Err(Error::Server { request, cause })
    }
}
