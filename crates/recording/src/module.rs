//! Names for code that hold across processes and machines.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, elf};
use runahead_files::Printable;
use rustc_hash::FxBuildHasher;

/// A position in a module's file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileOffset(pub u64);

/// An address as the linker assigned it, which symbols and debug info use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LinkedAddress(pub u64);

/// An index into [`Modules`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(pub u32);

/// One instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    /// The file that holds it.
    pub module: ModuleId,
    /// Where it starts in that file.
    pub offset: FileOffset,
}

/// What tells one build of a file from another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Identity {
    /// Generated code, or a file that could not be read. Only the path is known.
    Unknown,
    /// The GNU build id.
    BuildId(Vec<u8>),
    /// The XXH3-128 hash of the loaded segments, for a file with no build id.
    Content([u8; 16]),
}

impl Identity {
    /// Identifies a 64-bit ELF file. Stripping does not change the result.
    pub fn of_elf(data: &[u8]) -> Self {
        let Ok(file) = ElfFile64::<Endianness>::parse(data) else { return Self::Unknown };
        let endian = file.endian();
        let headers = file.elf_program_headers();
        // A file with its section headers stripped keeps the note in a segment.
        let in_segments = || {
            headers.iter().filter_map(|header| header.notes(endian, data).ok()?).find_map(|notes| {
                notes.map_while(Result::ok).find_map(|note| {
                    (note.name() == elf::ELF_NOTE_GNU
                        && note.n_type(endian) == elf::NT_GNU_BUILD_ID)
                        .then(|| note.desc())
                })
            })
        };
        if let Some(id) = file.build_id().ok().flatten().or_else(in_segments) {
            return Self::BuildId(id.to_vec());
        }
        let mut hasher = twox_hash::XxHash3_128::new();
        for header in headers.iter().filter(|header| header.p_type(endian) == elf::PT_LOAD) {
            let Ok(bytes) = header.data(endian, data) else { return Self::Unknown };
            // Stripping rewrites the ELF header.
            let skipped = match header.p_offset(endian) {
                0 => size_of::<elf::FileHeader64<Endianness>>(),
                _ => 0,
            };
            hasher.write(bytes.get(skipped..).unwrap_or_default());
        }
        Self::Content(hasher.finish_128().to_be_bytes())
    }

    /// The bytes that tell builds apart; none if it is unknown.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Unknown => &[],
            Self::BuildId(id) => id,
            Self::Content(hash) => hash,
        }
    }

    /// Those bytes as `readelf` and debuginfod spell them.
    pub fn hex(&self) -> String {
        self.bytes().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Unknown => "no identity",
            Self::BuildId(_) => "build id ",
            Self::Content(_) => "content hash ",
        };
        write!(f, "{kind}{}", self.hex())
    }
}

/// A program or library.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module {
    /// Which build it is.
    pub identity: Identity,
    /// Where it was, as its process saw it, or a name in brackets such as `[vdso]`.
    pub path: PathBuf,
}

impl Module {
    /// Whether it was a file. The vDSO and the kernel have names in brackets, and perf gives
    /// generated code paths that lead nowhere.
    pub fn is_file(&self) -> bool {
        self.path.is_absolute() && (self.identity != Identity::Unknown || self.path.is_file())
    }
}

impl fmt::Display for Module {
    /// Control characters in the path are escaped, since a recording may come from anyone.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", Printable(&self.path.to_string_lossy()), self.identity)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Key {
    Identity(Identity),
    /// As bytes: `Path` would take `a//b` and `a/b` for the same.
    Path(OsString),
}

/// The modules of a recording. Copies of one build at several paths are one module.
#[derive(Debug, Clone, Default)]
pub struct Modules(IndexMap<Key, Module, FxBuildHasher>);

impl Modules {
    /// The id of `module`, which is added if it is new.
    pub fn intern(&mut self, module: Module) -> ModuleId {
        let key = match &module.identity {
            Identity::Unknown => Key::Path(module.path.clone().into()),
            known => Key::Identity(known.clone()),
        };
        let entry = self.0.entry(key);
        let id = ModuleId(entry.index() as u32);
        let kept = entry.or_insert_with(|| module.clone());
        // Keeping the least path makes merging independent of order.
        if module.path.as_os_str() < kept.path.as_os_str() {
            kept.path = module.path;
        }
        id
    }

    /// The module that is this build.
    pub fn find(&self, identity: &Identity) -> Option<ModuleId> {
        self.0.get_index_of(&Key::Identity(identity.clone())).map(|index| ModuleId(index as u32))
    }

    /// Every module, in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ModuleId, &Module)> {
        self.0.values().enumerate().map(|(index, module)| (ModuleId(index as u32), module))
    }
}

impl std::ops::Index<ModuleId> for Modules {
    type Output = Module;

    fn index(&self, id: ModuleId) -> &Module {
        &self.0[id.0 as usize]
    }
}
