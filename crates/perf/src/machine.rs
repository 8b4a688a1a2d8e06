//! The processes of the recorded machine, whose mappings turn addresses into locations.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use runahead_recording::{Branch, FileOffset, Identity, Location, Module, ModuleId, kernel};
use rustc_hash::FxHashMap;

use crate::event::{Event, KERNEL, Map, RawSample};
use crate::space::{Region, Space};
use crate::{Error, Mapped, Sample, Sink, UNMAPPED, Warning};

/// The index of the file that stands for no file.
const NO_FILE: u32 = 0;

/// A thread is never further than this beyond the target of its last branch.
const MAX_RUN: u64 = 1 << 16;

type FileKey = (Vec<u8>, Option<Vec<u8>>);

struct File {
    key: FileKey,
    /// Given when it is first sampled, by which time a piped input has told its build id.
    module: Option<ModuleId>,
}

/// A region that was sampled lately.
#[derive(Clone, Copy)]
struct Window {
    start: u64,
    length: u64,
    bias: u64,
    module: ModuleId,
}

const NO_WINDOWS: [Window; 4] = [Window { start: 0, length: 0, bias: 0, module: ModuleId(0) }; 4];

#[derive(Default)]
struct Tally {
    samples: u64,
    unmapped: u64,
    other_events: u64,
    other_processes: u64,
}

pub(crate) struct Machine<'a> {
    sink: &'a mut dyn Sink,
    pids: &'a [u32],
    /// Shared between parent and child until one of them maps something.
    spaces: FxHashMap<u32, Rc<Space>>,
    /// For a script, which may not say whose a sample is: the mappings of all processes together.
    anyones: Option<Space>,
    processes_of_threads: FxHashMap<u32, u32>,
    files: Vec<File>,
    file_ids: FxHashMap<FileKey, u32>,
    build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    modules: u32,
    current: Option<u32>,
    windows: [Window; 4],
    first_event: Option<u64>,
    sample: Sample,
    tally: Tally,
}

impl<'a> Machine<'a> {
    pub fn new(sink: &'a mut dyn Sink, pids: &'a [u32], is_script: bool) -> Self {
        let mut machine = Self {
            sink,
            pids,
            spaces: FxHashMap::default(),
            anyones: is_script.then(Space::default),
            processes_of_threads: FxHashMap::default(),
            files: Vec::new(),
            file_ids: FxHashMap::default(),
            build_ids: FxHashMap::default(),
            modules: 0,
            current: None,
            windows: NO_WINDOWS,
            first_event: None,
            sample: Sample::default(),
            tally: Tally::default(),
        };
        machine.file(UNMAPPED.as_bytes(), None);
        machine
    }

    pub fn set_build_id(&mut self, path: &[u8], id: &[u8]) {
        self.build_ids.insert(path.to_vec(), id.to_vec());
    }

    pub fn has_samples(&self) -> bool {
        self.tally.samples + self.tally.other_processes > 0
    }

    pub fn apply(&mut self, event: &Event) {
        match *event {
            Event::Sample(ref sample) => return self.sample(sample),
            Event::Map(ref map) => self.map(map),
            Event::Fork { parent, child } => {
                let inherited = self.spaces.get(&parent).cloned();
                self.spaces.insert(child, inherited.unwrap_or_default());
                self.processes_of_threads.remove(&child);
            }
            Event::Exec { pid } => drop(self.spaces.remove(&pid)),
            Event::Thread { pid, tid } if self.anyones.is_some() => {
                self.processes_of_threads.insert(tid, pid);
            }
            Event::Thread { .. } => {}
        }
        self.windows = NO_WINDOWS;
    }

    fn is_wanted(&self, pid: u32) -> bool {
        self.pids.is_empty() || self.pids.contains(&pid)
    }

    fn map(&mut self, map: &Map) {
        let mut path = map.path.strip_suffix(b" (deleted)").unwrap_or(&map.path);
        let mut bias = map.start.wrapping_sub(map.offset);
        if let Some(symbol) = path.strip_prefix(kernel::NAME.as_bytes()) {
            // The offset is the address of that symbol, which undoes a randomised base.
            let anchor = kernel::ANCHORS.iter().find(|anchor| anchor.0.as_bytes() == symbol);
            let Some((_, anchor)) = anchor.filter(|_| map.offset != 0) else { return };
            (path, bias) = (kernel::NAME.as_bytes(), map.offset.wrapping_sub(anchor.0));
        }
        self.sink.mapping(Path::new(OsStr::from_bytes(path)), map.start);
        let file = self.file(path, map.build_id.clone());
        let end = map.start.saturating_add(map.length);
        let region = Region { start: map.start, end, bias, file };
        Rc::make_mut(self.spaces.entry(map.pid).or_default()).map(region);
        if self.is_wanted(map.pid)
            && let Some(anyones) = &mut self.anyones
        {
            anyones.map(region);
        }
    }

    fn file(&mut self, path: &[u8], build_id: Option<Vec<u8>>) -> u32 {
        *self.file_ids.entry((path.to_vec(), build_id)).or_insert_with_key(|key| {
            self.files.push(File { key: key.clone(), module: None });
            self.files.len() as u32 - 1
        })
    }

    fn module(&mut self, file: u32, bias: u64) -> ModuleId {
        let File { key: (path, build_id), module } = &mut self.files[file as usize];
        *module.get_or_insert_with(|| {
            let build_id = build_id.as_ref().or(self.build_ids.get(path));
            let identity = match build_id.filter(|id| !id.is_empty()) {
                Some(id) => Identity::BuildId(id.clone()),
                None => Identity::Unknown,
            };
            let module = Module { identity, path: OsStr::from_bytes(path).into() };
            let id = ModuleId(self.modules);
            self.modules += 1;
            self.sink.module(id, Mapped { module, bias });
            id
        })
    }

    fn region(&self, address: u64) -> Option<Region> {
        let in_process = |pid| self.spaces.get(&pid)?.find(address);
        let own = self.current.and_then(in_process);
        own.or_else(|| in_process(KERNEL)).or_else(|| self.anyones.as_ref()?.find(address))
    }

    #[inline]
    fn locate(&mut self, address: u64) -> Location {
        match self.windows.iter().find(|window| address.wrapping_sub(window.start) < window.length)
        {
            Some(&Window { module, bias, .. }) => {
                Location { module, offset: FileOffset(address.wrapping_sub(bias)) }
            }
            None => self.search(address),
        }
    }

    #[inline(never)]
    fn search(&mut self, address: u64) -> Location {
        let Some(Region { start, end, bias, file }) = self.region(address) else {
            return Location { module: self.module(NO_FILE, 0), offset: FileOffset(address) };
        };
        let module = self.module(file, bias);
        self.windows.rotate_right(1);
        self.windows[0] = Window { start, length: end - start, bias, module };
        Location { module, offset: FileOffset(address.wrapping_sub(bias)) }
    }

    fn is_unmapped(&self, location: Location) -> bool {
        self.files[NO_FILE as usize].module == Some(location.module)
    }

    pub fn sample(&mut self, raw: &RawSample) {
        let pid = raw.pid.map(|id| self.processes_of_threads.get(&id).copied().unwrap_or(id));
        if pid.is_some_and(|pid| !self.is_wanted(pid)) {
            self.tally.other_processes += 1;
            return;
        }
        let measures_run = *self.first_event.get_or_insert(raw.event) == raw.event;
        if !measures_run && raw.branches.is_empty() {
            self.tally.other_events += 1;
            return;
        }
        if self.current != pid {
            (self.current, self.windows) = (pid, NO_WINDOWS);
        }
        let mut sample = std::mem::take(&mut self.sample);
        sample.branches.clear();
        let branches = raw.branches.iter();
        sample.branches.extend(
            branches.map(|&[from, to]| Branch { from: self.locate(from), to: self.locate(to) }),
        );
        sample.stack.clear();
        self.locate_stack(raw, &mut sample);
        sample.place = sample.stack.first().copied().or_else(|| raw.ip.map(|ip| self.locate(ip)));
        sample.count = raw.count;
        sample.nanoseconds = if measures_run { raw.nanoseconds } else { 0 };

        // Without a mapping of the kernel, perf still takes a few samples just inside it.
        let is_lost = |place: Location| self.is_unmapped(place) && place.offset.0 < 1 << 63;
        let newest = sample.branches.first().map(|branch| branch.to);
        self.tally.unmapped += u64::from(sample.place.or(newest).is_some_and(is_lost));
        self.tally.samples += 1;
        self.sink.sample(&sample);
        self.sample = sample;
    }

    /// In a call chain, `perf script` prints file offsets in place of a process's addresses.
    fn locate_stack(&mut self, raw: &RawSample, sample: &mut Sample) {
        let Some(&leaf) = raw.stack.first() else { return };
        // With no file beside them, offsets are known by a leaf that follows the newest target.
        let is_script = self.anyones.is_some();
        let guess = sample.branches.first().map(|branch| branch.to).filter(|&target| {
            is_script
                && !self.is_unmapped(target)
                && leaf.wrapping_sub(target.offset.0) < MAX_RUN
                && self.region(leaf).is_none()
        });
        let mut named = raw.files.iter().peekable();
        for (index, &address) in raw.stack.iter().enumerate() {
            let holder = match named.next_if(|file| file.0 == index) {
                Some((_, path)) => self.holder_of_offset(path, address),
                None => guess.map(|target| target.module),
            };
            sample.stack.push(match holder {
                Some(module) => Location { module, offset: FileOffset(address) },
                None => self.locate(address),
            });
        }
    }

    /// The module at `path`, unless `number` is an address in it.
    fn holder_of_offset(&mut self, path: &[u8], number: u64) -> Option<ModuleId> {
        let mapped = self.region(number).map(|region| &self.files[region.file as usize].key.0);
        if number > u32::MAX.into()
            || path == UNMAPPED.as_bytes()
            || mapped.is_some_and(|p| p == path)
        {
            return None;
        }
        let file = self.file(path, None);
        Some(self.module(file, 0))
    }

    pub fn finish(self, warnings: &mut Vec<Warning>) -> Result<(), Error> {
        let Tally { samples, unmapped, other_events, other_processes } = self.tally;
        if samples == 0 {
            return Err(if other_processes > 0 { Error::OtherProcesses } else { Error::NoSamples });
        }
        warnings.extend((other_events > 0).then_some(Warning::OtherEvents(other_events)));
        warnings.extend((unmapped > 0).then_some(Warning::Unmapped { unmapped, samples }));
        Ok(())
    }
}
