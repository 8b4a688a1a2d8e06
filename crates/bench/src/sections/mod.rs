//! One module per table of docs/benchmarks.md.

mod accuracy;
mod bolt;
mod contexts;
mod contextual;
mod cost;
mod gcc;
mod generate;
mod inspect;
mod optimize;
mod pauses;
mod perf;
mod production;
mod profiles;
mod report;
mod speedup;
mod stacks;
mod stale;
mod threads;

use anyhow::Result;

use crate::Bench;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Section {
    /// What record, gen and a rebuild gain, beside instrumented PGO
    Speedup,
    /// What `optimize` and `cargo runahead` gain, beside instrumented PGO
    Optimize,
    /// The same with --tune, beside instrumented PGO with ThinLTO and BOLT
    Tune,
    /// What a profile of a program's previous release still gains
    Stale,
    /// What probes and calling contexts gain, beside line profiles and instrumented PGO
    Contexts,
    /// The time and memory of gen, beside llvm-profgen
    Generate,
    /// The same from perf.data, and at 200 MB and 2 GB
    Perf,
    /// What GCC gains, beside its instrumented PGO
    Gcc,
    /// What BOLT gains, beside its instrumentation
    Bolt,
    /// Recorded instruction counts against callgrind's exact ones
    Accuracy,
    /// What recording costs and yields, beside perf
    Cost,
    /// The slowdown with 1, 2 and 64 busy threads
    Threads,
    /// How long threads are held when attached
    Pauses,
    /// Complete and right call stacks, beside perf and framehop
    Stacks,
    /// Making and opening reports of large and small recordings, beside pprof
    Report,
    /// `report` of perf.data, `probes`, `check`, `show` and `overlap`, beside perf and llvm-profgen
    Inspect,
    /// Converting, merging, comparing and showing 5 MB sample profiles, beside llvm-profdata
    ProfilesSmall,
    /// The same at 50 MB
    ProfilesMedium,
    /// The same at 500 MB
    ProfilesLarge,
    /// Merging 20 profiles of 50 MB
    ProfilesFleet,
    /// What `record -p` costs Redis under load
    ServerCost,
    /// What the profile from that recording gains
    ServerGain,
    /// The recorder's memory and files over ten minutes, as processes come and go
    LongRun,
    /// 200 SIGKILLs of a recorder that is attached to Redis
    Kills,
    /// Merging 10,000 recordings
    FleetMerge,
    /// Programs with the contextual runtime, beside compiler-rt's
    Contextual,
    /// Their profiles to YAML and back, beside llvm-ctxprof-util
    ContextualYaml,
}

impl Section {
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Speedup => speedup::run(bench),
            Self::Optimize => optimize::run(bench, false),
            Self::Tune => optimize::run(bench, true),
            Self::Stale => stale::run(bench),
            Self::Contexts => contexts::run(bench),
            Self::Generate => generate::run(bench),
            Self::Perf => perf::run(bench),
            Self::Gcc => gcc::run(bench),
            Self::Bolt => bolt::run(bench),
            Self::Accuracy => accuracy::run(bench),
            Self::Cost => cost::run(bench),
            Self::Contextual => contextual::run(bench),
            Self::ContextualYaml => contextual::convert::run(bench),
            Self::Inspect => inspect::run(bench),
            Self::Threads => threads::run(bench),
            Self::Pauses => pauses::run(bench),
            Self::Stacks => stacks::run(bench),
            Self::Report => report::run(bench),
            Self::ProfilesSmall => profiles::run(bench, profiles::Size::Small),
            Self::ProfilesMedium => profiles::run(bench, profiles::Size::Medium),
            Self::ProfilesLarge => profiles::run(bench, profiles::Size::Large),
            Self::ProfilesFleet => profiles::run(bench, profiles::Size::Fleet),
            Self::ServerCost => production::load::cost(bench),
            Self::ServerGain => production::load::gain(bench),
            Self::LongRun => production::endurance::long_run(bench),
            Self::Kills => production::endurance::kills(bench),
            Self::FleetMerge => production::merge::run(bench),
        }
    }
}
