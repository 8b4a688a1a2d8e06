//! Split DWARF: the binary keeps a skeleton of each unit, with its addresses and lines, and the
//! rest is in a `.dwo` file or in a package of them.

use std::path::PathBuf;

use gimli::{Dwarf, DwarfPackage, DwoId, UnitRef};

use super::Reader;
use super::sections::section;
use crate::debug_files::path_of;
use crate::elf::Elf;
use crate::{DebugFiles, Error, Storage};

pub(super) enum Split<'s> {
    /// The unit is whole.
    No,
    Found(Box<(Dwarf<Reader<'s>>, gimli::Unit<Reader<'s>>)>),
    /// The file of this name is gone, or is from another build.
    Missing(PathBuf),
}

pub(super) struct SplitFiles<'s> {
    storage: &'s Storage,
    package: Option<DwarfPackage<Reader<'s>>>,
    /// Where a file may be if its build folder has moved.
    folders: Vec<PathBuf>,
}

impl<'s> SplitFiles<'s> {
    pub fn new(image: &Elf<'s>, debug: &Elf<'s>, files: &DebugFiles) -> Result<Self, Error> {
        let load = |elf: Elf<'s>| {
            let empty = Reader::new(&[], elf.endian());
            let package = DwarfPackage::load(|id| section(&elf, id, true), empty);
            package.map_err(|cause| Error::DebugFile { path: elf.path, cause: cause.into() })
        };
        let package = files.package(&[image, debug])?.map(load).transpose()?;
        let folders = [image.folder()].into_iter().chain(files.folders.iter().cloned()).collect();
        Ok(Self { storage: image.storage, package, folders })
    }

    pub fn find(&self, skeleton: UnitRef<'_, Reader<'s>>) -> gimli::Result<Split<'s>> {
        let (Some(id), Some(name)) = (skeleton.dwo_id, skeleton.dwo_name()?) else {
            return Ok(Split::No);
        };
        if let Some(package) = &self.package
            && let Some(dwarf) = package.find_cu(id, skeleton.dwarf)?
            && let Some(found) = unit_in(dwarf, id, skeleton)?
        {
            return Ok(found);
        }
        let name = path_of(skeleton.attr_string(name)?.slice());
        let built = path_of(skeleton.comp_dir.map_or(&[], |folder| folder.slice())).join(name);
        let file = name.file_name().unwrap_or_default();
        let moved = self.folders.iter().flat_map(|folder| [folder.join(name), folder.join(file)]);
        for path in [built.clone()].into_iter().chain(moved) {
            let Ok(elf) = Elf::open_any(self.storage, &path) else { continue };
            let Ok(mut dwarf) = Dwarf::load(|id| section(&elf, id, true)) else { continue };
            dwarf.make_dwo(skeleton.dwarf);
            if let Ok(Some(found)) = unit_in(dwarf, id, skeleton) {
                return Ok(found);
            }
        }
        Ok(Split::Missing(built))
    }
}

fn unit_in<'s>(
    dwarf: Dwarf<Reader<'s>>,
    id: DwoId,
    skeleton: UnitRef<'_, Reader<'s>>,
) -> gimli::Result<Option<Split<'s>>> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let mut unit = dwarf.unit(header)?;
        if unit.dwo_id == Some(id) {
            unit.copy_relocated_attributes(&skeleton);
            return Ok(Some(Split::Found(Box::new((dwarf, unit)))));
        }
    }
    Ok(None)
}
