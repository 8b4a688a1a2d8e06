//! Both parsers on made-up inputs, whole and damaged.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::sample::Index;
use runahead_fixtures::PerfData;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;

/// Each sample as `count: place [stack] from>to…`.
#[derive(Default)]
struct Log {
    modules: Vec<Module>,
    samples: Vec<String>,
}

impl Sink for Log {
    fn module(&mut self, _: ModuleId, mapped: Mapped) {
        self.modules.push(mapped.module);
    }

    fn sample(&mut self, sample: &Sample) {
        let show = |at: &Location| {
            format!("{}+{:x}", self.modules[at.module.0 as usize].path.display(), at.offset.0)
        };
        let mut words = vec![format!("{}:", sample.count)];
        words.extend(sample.place.iter().map(show));
        words.extend(sample.stack.iter().skip(1).map(|frame| format!("[{}]", show(frame))));
        words.extend(sample.branches.iter().map(|b| format!("{}>{}", show(&b.from), show(&b.to))));
        self.samples.push(words.join(" "));
    }
}

fn parse(bytes: &[u8]) -> Result<(Log, Vec<Warning>), Error> {
    let mut log = Log::default();
    let is_data = data::has_magic(bytes);
    let mut machine = machine::Machine::new(&mut log, &[], !is_data);
    let mut warnings = match is_data {
        true if data::is_piped(bytes) => data::read_pipe(bytes, &mut machine),
        true => data::read_file(Cursor::new(bytes), &mut machine),
        false => script::read(bytes, &mut machine),
    }?;
    machine.finish(&mut warnings)?;
    Ok((log, warnings))
}

#[track_caller]
fn samples(bytes: impl AsRef<[u8]>) -> Vec<String> {
    assert!(is_perf(bytes.as_ref()));
    let (log, warnings) = parse(bytes.as_ref()).unwrap();
    assert!(
        !warnings.iter().any(|warning| matches!(warning, Warning::Lines { .. })),
        "{warnings:?}"
    );
    log.samples
}

fn at(ip: u64) -> runahead_fixtures::Sample {
    runahead_fixtures::Sample { stack: vec![ip], branches: Vec::new() }
}

/// Processes that use one address for different files, written out of order.
fn processes() -> Vec<u8> {
    let mut file = PerfData::new(Cursor::new(Vec::new()), true);
    file.time = 50_000;
    file.sample(&at(0x1010), 0);
    file.end_round();
    file.time = 1000;
    file.map("/a", 0x1000, 0x1000, 0);
    file.end_round();
    file.time = 60_000;
    file.fork(2);
    file.map("/b", 0x1000, 0x800, 0x5000);
    file.sample(
        &runahead_fixtures::Sample {
            stack: vec![0x1020, 0x1900],
            branches: vec![[0x1904, 0x1000]],
        },
        0,
    );
    file.pid = 2;
    file.sample(&at(0x1030), 0);
    file.exec();
    file.sample(&at(0x1040), 0);
    file.build_id("/a", &[7; 8]);
    file.finish().unwrap().into_inner()
}

const PROCESSES: [&str; 4] =
    ["1: /a+10", "1: /b+5020 [/a+900] /a+904>/b+5000", "1: /a+30", "1: [unknown]+1040"];

/// The same records as a pipe would carry them, compressed and cut into pieces of `piece` bytes.
fn compressed_pipe(file: &[u8], piece: usize) -> Vec<u8> {
    let word = |at: usize| u64::from_le_bytes(*file[at..].first_chunk().unwrap()) as usize;
    let record = |kind: u32, body: &[u8]| {
        [&kind.to_le_bytes()[..], &[0, 0], &(body.len() as u16 + 8).to_le_bytes(), body].concat()
    };
    let mut pipe =
        [&b"PERFILE2"[..], &16u64.to_le_bytes(), &record(64, &file[word(24)..][..128])].concat();
    for piece in
        compress_to_vec(&file[word(40)..][..word(48)], CompressionLevel::Fastest).chunks(piece)
    {
        pipe.extend(record(83, &[&(piece.len() as u64).to_le_bytes(), piece, &[0; 3]].concat()));
    }
    pipe
}

const SCRIPT: &str = "\
  a b 7/7 [001] 1.5: PERF_RECORD_MMAP2 7/7: [0x400000(0x2000) @ 0x1000 08:01 5 0]: r-xp /my app (deleted)
PERF_RECORD_MMAP2 9/9: [0x400000(0x2000) @ 0 <0102030405060708>]: r-xp /other
PERF_RECORD_MMAP2 7/7: [0x400000(0x1000) @ 0 08:01 5 0]: rw-p /data
PERF_RECORD_MMAP -1/0: [0xffffffff90000000(0x100000) @ 0xffffffff90000000]: x [kernel.kallsyms]_text
PERF_RECORD_FORK(7:8):(7:7)
# a comment
             cc1     8 [001]  2.000000:       4000 cycles:u:            400010 add+0x1 (/my app) 0x400020/0x400008/P/-/-/0/COND/-
    9/9            400010 0x400020(/other)/0xffffffff90000010([kernel.kallsyms])/M/-/-/3  0x400001/0x400002/P/-/-/0

3
\t          400011
\t          400022
 0x400020/0x400008/P/-/-/0
cc1 7 3.0: 4000 cycles:u: 
\t            1033 f+0x3 (/my app)
\t            2044 main+0x4 (/lib/libc.so.6)

";

#[test]
fn mappings_are_kept_by_process_and_in_time_order() {
    assert_eq!(samples(processes()), PROCESSES);
    let (log, warnings) = parse(&processes()).unwrap();
    assert_eq!(log.modules[0].identity, runahead_recording::Identity::BuildId(vec![7; 8]));
    assert_eq!(warnings, [Warning::Unmapped { unmapped: 1, samples: 4 }]);
}

#[test]
fn compressed_records_may_be_cut_anywhere() {
    for piece in [32, 33, 100, 10_000] {
        assert_eq!(samples(compressed_pipe(&processes(), piece)), PROCESSES, "{piece}");
    }
}

#[test]
fn a_bad_table_of_build_ids_and_an_unfinished_header_lose_no_samples() {
    let whole = processes();
    let (log, warnings) = parse(&whole[..whole.len() - 5]).unwrap();
    assert_eq!((log.samples.len(), &warnings[0]), (4, &Warning::BuildIds));
    let mut killed = whole[..whole.len() - 80].to_vec();
    killed[48..56].fill(0);
    let (log, warnings) = parse(&killed).unwrap();
    assert_eq!((log.samples.len(), &warnings[0]), (3, &Warning::Unfinished));
    let error = parse(&whole[..400]).err().unwrap().to_string();
    assert!(error.contains("at byte 400: the data is truncated"), "{error}");
}

#[test]
fn a_script_may_have_any_fields_and_line_ends() {
    let expected = [
        "1: /my app+1010 /my app+1020>/my app+1008",
        "1: /other+10 /other+20>[kernel.kallsyms]+1000000000010 /other+1>/other+2",
        "3: /other+11 [/other+22] /other+20>/other+8",
        "1: /my app+1033 [/lib/libc.so.6+2044]",
    ];
    assert_eq!(samples(SCRIPT), expected);
    assert_eq!(samples(format!("\u{feff}{}", SCRIPT.trim_end().replace('\n', "\r\n"))), expected);
    let only_returns = SCRIPT.replace('\n', "\r");
    assert!(is_perf(only_returns.as_bytes()));
    assert_eq!(samples(only_returns), expected);
}

#[test]
fn bare_addresses_are_samples_unless_branches_follow_them() {
    let lines = "           400010\n           400020\n";
    assert_eq!(samples(lines), ["1: [unknown]+400010", "1: [unknown]+400020"]);
    assert_eq!(
        samples(format!("{lines} 0x1/0x2")),
        ["1: [unknown]+400010 [[unknown]+400020] [unknown]+1>[unknown]+2"]
    );
}

#[test]
fn offsets_in_a_call_chain_are_known_by_the_newest_branch() {
    let script = "PERF_RECORD_MMAP2 7/7: [0x55000(0x2000) @ 0x1000 08:01 5 0]: r-xp /a\n7 \n\t 1014\n\t 1200\n 0x55100/0x55010/P";
    assert_eq!(samples(script), ["1: /a+1014 [/a+1200] /a+1100>/a+1010"]);
}

#[test]
fn a_text_profile_is_no_script() {
    let deep = format!(
        "main:10:1\n 4.2: 100 add:5\n{}4: 10\n 1: f:3\n  !CFGChecksum: 1688854155231231\n",
        " ".repeat(40)
    );
    for text in [
        &deep,
        "[main:1 @ f]:1:0\n 1: 1\n",
        "2\n400-410:1\n1\n400->410:3\n",
        "- Guid: 1\n  Counters:\n    - 1\n",
        "",
    ] {
        assert!(!is_perf(text.as_bytes()), "{text}");
    }
}

fn edits() -> impl Strategy<Value = Vec<(Index, u8, u8)>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(b"\0\xff\x01 \t\n0x/:()[]".to_vec())];
    prop::collection::vec((any::<Index>(), byte, 0..8u8), 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn damage_never_panics(input in 0..3, edits in edits()) {
        let mut bytes = match input {
            0 => processes(),
            1 => compressed_pipe(&processes(), 64),
            _ => SCRIPT.into(),
        };
        for (place, byte, how) in edits {
            let at = place.index(bytes.len());
            match how {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, byte),
                2 => bytes[at..].iter_mut().take(8).for_each(|old| *old = byte),
                _ => bytes[at] = byte,
            }
        }
        is_perf(&bytes);
        if let Err(error) = parse(&bytes) {
            prop_assert!(!error.to_string().contains(char::is_control));
        }
    }
}
