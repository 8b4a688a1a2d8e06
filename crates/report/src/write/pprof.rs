//! pprof's gzipped protocol buffer, with addresses, lines and inlined frames.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use runahead_recording::{ContextId, Identity, Recording};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::functions::printable;
use crate::recording::code::Code;
use crate::{Binaries, CallTree, FunctionId, Functions, Measure, Weights};

/// The parts of pprof's `profile.proto` that are written.
mod proto {
    use prost::Message;

    #[derive(Message)]
    pub struct Profile {
        #[prost(message, repeated, tag = "1")]
        pub sample_types: Vec<ValueType>,
        #[prost(message, repeated, tag = "2")]
        pub samples: Vec<Sample>,
        #[prost(message, repeated, tag = "3")]
        pub mappings: Vec<Mapping>,
        #[prost(message, repeated, tag = "4")]
        pub locations: Vec<Location>,
        #[prost(message, repeated, tag = "5")]
        pub functions: Vec<Function>,
        #[prost(string, repeated, tag = "6")]
        pub strings: Vec<String>,
        #[prost(uint64, tag = "10")]
        pub duration_nanoseconds: u64,
        #[prost(uint64, tag = "14")]
        pub default_sample_type: u64,
    }

    #[derive(Message)]
    pub struct ValueType {
        #[prost(uint64, tag = "1")]
        pub name: u64,
        #[prost(uint64, tag = "2")]
        pub unit: u64,
    }

    #[derive(Message)]
    pub struct Sample {
        /// Innermost first.
        #[prost(uint64, repeated, tag = "1")]
        pub locations: Vec<u64>,
        #[prost(int64, repeated, tag = "2")]
        pub values: Vec<i64>,
    }

    #[derive(Message)]
    pub struct Mapping {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub start: u64,
        #[prost(uint64, tag = "3")]
        pub limit: u64,
        #[prost(uint64, tag = "4")]
        pub file_offset: u64,
        #[prost(uint64, tag = "5")]
        pub file: u64,
        #[prost(uint64, tag = "6")]
        pub build_id: u64,
        #[prost(bool, tag = "7")]
        pub has_functions: bool,
    }

    #[derive(Message)]
    pub struct Location {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub mapping: u64,
        #[prost(uint64, tag = "3")]
        pub address: u64,
        /// Innermost first.
        #[prost(message, repeated, tag = "4")]
        pub lines: Vec<Line>,
    }

    #[derive(Message)]
    pub struct Line {
        #[prost(uint64, tag = "1")]
        pub function: u64,
        #[prost(uint64, tag = "2")]
        pub number: u64,
    }

    #[derive(Message)]
    pub struct Function {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub name: u64,
        #[prost(uint64, tag = "4")]
        pub file: u64,
    }
}

/// Things that are referred to by number.
struct Table<T>(IndexSet<T, FxBuildHasher>);

impl<T: std::hash::Hash + Eq> Table<T> {
    fn new(first: T) -> Self {
        Self([first].into_iter().collect())
    }

    fn id(&mut self, item: T) -> u64 {
        self.0.insert_full(item).0 as u64
    }
}

/// Writes a profile with the sample types `cpu` and `instructions`. The instructions of a run of
/// code from one line are charged to the address of the first.
pub fn write_pprof(
    recording: &Recording,
    binaries: &Binaries,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut functions = Functions::default();
    let code = Code::new(recording, binaries, &mut functions);
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    // Ids start at 1, and a location without an entry is the mark of a truncated stack.
    let mut entries = Table::new(Some(usize::MAX));
    // Messages add up when they are joined, so the samples need not be held.
    for samples in weigh(recording, &code).chunk_by(|a, b| a.0.0 == b.0.0) {
        let (mut context, mut callers) = (samples[0].0.0, Vec::new());
        while let Some((parent, frame)) = recording.contexts.split(context) {
            callers.push(entries.id(Some(code.index_of_call(frame))));
            context = parent;
        }
        callers.extend((context == ContextId::TRUNCATED).then(|| entries.id(None)));
        let samples = samples.iter().map(|&((_, index), weights)| proto::Sample {
            locations: [&[entries.id(Some(index))], &callers[..]].concat(),
            values: [Measure::Time, Measure::Count]
                .map(|measure| weights[measure].try_into().unwrap_or(i64::MAX))
                .into(),
        });
        let part = proto::Profile { samples: samples.collect(), ..Default::default() };
        out.write_all(&part.encode_to_vec())?;
    }
    let used = entries.0.into_iter().skip(1);
    out.write_all(&describe(recording, &code, &functions, used).encode_to_vec())?;
    out.into_inner()?.finish().map(drop)
}

/// The weights by context and entry, in order.
fn weigh(recording: &Recording, code: &Code) -> Vec<((ContextId, usize), Weights)> {
    let mut sums = FxHashMap::<_, Weights>::default();
    for (context, location, time) in recording.time.iter() {
        *sums.entry((context, code.index(location))).or_default() +=
            Weights::of(Measure::Time, time);
    }
    for (context, range, count) in recording.ranges.iter() {
        for part in code.parts(range, |place| place) {
            let weights = Weights::of(Measure::Count, count.saturating_mul(part.instructions));
            *sums.entry((context, *part.entries.start())).or_default() += weights;
        }
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|sum| sum.0);
    sums
}

/// Each module's file is taken to be mapped whole, at a multiple of this.
const MAPPING_BYTES: u64 = 1 << 40;

/// Everything but the samples.
fn describe(
    recording: &Recording,
    code: &Code,
    names: &Functions,
    entries: impl Iterator<Item = Option<usize>>,
) -> proto::Profile {
    let mut strings = Table::new(String::new());
    let mut functions = Table::new(None::<(Option<FunctionId>, Option<u32>)>);
    let mut profile = proto::Profile::default();
    for (id, index) in (1..).zip(entries) {
        let mut location = proto::Location { id, ..Default::default() };
        if let Some(index) = index {
            location.mapping = u64::from(code.locations[index].module.0) + 1;
            let offset = code.locations[index].offset.0 % MAPPING_BYTES;
            location.address = location.mapping.wrapping_mul(MAPPING_BYTES) + offset;
            location.lines.extend(code.places.outwards(code.entries[index].place).map(|place| {
                let key = (Some(code.places.scope(place).function), place.line.map(|l| l.file));
                let number = place.line.map_or(0, |line| line.number.into());
                proto::Line { function: functions.id(Some(key)), number }
            }));
        } else {
            location
                .lines
                .push(proto::Line { function: functions.id(Some((None, None))), number: 0 });
        }
        profile.locations.push(location);
    }
    for (id, (function, file)) in (1..).zip(functions.0.into_iter().flatten()) {
        let name = function.map_or(CallTree::TRUNCATED_NAME, |function| &names[function].name);
        let path = file.map(|file| code.places.files[file as usize].path.to_string_lossy());
        let file = strings.id(printable(&path.unwrap_or_default()));
        profile.functions.push(proto::Function { id, name: strings.id(name.into()), file });
    }
    let mut modules: Vec<_> = (1_u64..).zip(recording.modules.iter()).collect();
    // pprof takes the first mapping for the program.
    let busiest = recording.module_shares().first().map(|share| share.0);
    modules.sort_by_key(|(_, (_, module))| Some(*module) != busiest);
    for (id, (_, module)) in modules {
        let build_id = match &module.identity {
            Identity::BuildId(_) => module.identity.hex(),
            _ => String::new(),
        };
        let start = id.wrapping_mul(MAPPING_BYTES);
        profile.mappings.push(proto::Mapping {
            id,
            start,
            limit: start + (MAPPING_BYTES - 1),
            file_offset: 0,
            file: strings.id(printable(&module.path.to_string_lossy())),
            build_id: strings.id(build_id),
            has_functions: true,
        });
    }
    for (name, unit) in [("cpu", "nanoseconds"), ("instructions", "count")] {
        let (name, unit) = (strings.id(name.into()), strings.id(unit.into()));
        profile.sample_types.push(proto::ValueType { name, unit });
    }
    profile.default_sample_type = profile.sample_types[usize::from(recording.time.is_empty())].name;
    let wall = recording.statistics.get(runahead_recording::Counter::WALL_NANOSECONDS);
    profile.duration_nanoseconds = wall.unwrap_or(0);
    profile.strings = strings.0.into_iter().collect();
    profile
}
