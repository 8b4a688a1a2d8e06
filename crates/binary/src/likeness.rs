//! Whether a binary is one of the modules of a recording.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use runahead_recording::{Module, kernel};

use crate::{Binary, Identity};

/// perf cuts or pads every build id to this size.
const PERF_BUILD_ID_BYTES: usize = 20;

/// How well a binary fits a module, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// Nothing connects them.
    Unrelated,
    /// They have one name, but are different builds.
    OtherBuild,
    /// They have one name, and the recording says no more.
    Name,
    /// It has the recorded identity or, failing one, that of the file at the recorded path.
    Same,
}

impl Binary<'_> {
    /// Compares by build id or content, then by the file at the recorded path, then by name.
    pub fn likeness(&self, module: &Module) -> Likeness {
        let is_same = match (&module.identity, self.identity()) {
            (Identity::Unknown, ours) => {
                let data = module.path.is_absolute().then(|| self.image.storage.map(&module.path));
                data.and_then(Result::ok).is_some_and(|data| Identity::of_elf(data) == ours)
            }
            (Identity::BuildId(theirs), Identity::BuildId(ours)) => {
                *theirs == ours
                    || as_perf_keeps(theirs) == as_perf_keeps(&ours)
                        && theirs.len() <= PERF_BUILD_ID_BYTES
            }
            (theirs, ours) => *theirs == ours,
        };
        match (is_same, &module.identity) {
            (true, _) => Likeness::Same,
            _ if !self.is_called(&module.path) => Likeness::Unrelated,
            (_, Identity::Unknown) => Likeness::Name,
            _ => Likeness::OtherBuild,
        }
    }

    fn is_called(&self, recorded: &Path) -> bool {
        // A link is recorded under the name of its target.
        let resolved = self.image.real_path();
        [self.path(), &resolved].iter().any(|path| path.file_name() == recorded.file_name())
            || recorded == Path::new(kernel::NAME) && self.layout.is_kernel()
            || kernel_module_name(recorded)
                .is_some_and(|name| kernel_module_name(self.path()) == Some(name))
    }
}

fn as_perf_keeps(id: &[u8]) -> [u8; PERF_BUILD_ID_BYTES] {
    std::array::from_fn(|index| id.get(index).copied().unwrap_or(0))
}

/// perf calls a module `[a_b]` if it does not find `a-b.ko`, which may also be compressed.
fn kernel_module_name(path: &Path) -> Option<Vec<u8>> {
    let file = path.file_name()?.as_bytes();
    let bare = file.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]"));
    let name = bare.or_else(|| Some(&file[..memchr::memmem::rfind(file, b".ko")?]))?;
    Some(name.iter().map(|&byte| if byte == b'-' { b'_' } else { byte }).collect())
}
