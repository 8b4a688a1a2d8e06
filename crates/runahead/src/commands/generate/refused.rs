//! The flags of llvm-profgen that `gen` cannot honour. Each is an error that says what to do.

use clap::Arg;
use clap::builder::ValueParser;

const DISASSEMBLY: &str =
    "gen does not disassemble; use `runahead probes` for probes and `runahead report` for code";

const REFUSED: &[(&str, &str)] = &[
    ("data-access-perftrace", "gen does not count vtable loads; leave this flag out"),
    ("disassemble-functions", DISASSEMBLY),
    ("show-canonical-fname", DISASSEMBLY),
    ("show-detailed-warning", "gen prints each warning once, with a count; leave this flag out"),
    ("show-disassembly-only", DISASSEMBLY),
    ("show-pseudo-probe", DISASSEMBLY),
    ("show-source-locations", DISASSEMBLY),
];

pub fn flags() -> impl Iterator<Item = Arg> {
    REFUSED.iter().map(|&(name, advice)| {
        let refuse = ValueParser::new(move |_: &str| Err::<(), _>(advice));
        let flag = Arg::new(name).long(name).hide(true).value_name("");
        flag.num_args(0..=1).default_missing_value("").value_parser(refuse)
    })
}
