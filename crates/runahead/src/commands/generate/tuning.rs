//! The flags that shape a profile, under llvm-profgen's names.

use clap::value_parser;
use runahead_generate::{ContextOptions, DensityCheck, Options, PreInliner, Thresholds};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Counts")]
pub struct Args {
    /// List every function, so that the compiler takes those without samples as cold
    #[arg(long)]
    populate_profile_symbol_list: bool,
    /// Give every function counts of 0, not just those that ran
    #[arg(long)]
    fill_zero_for_all_funcs: bool,
    /// Correct line profiles for copied and merged code, and mark hot inlinees [default: 1 for recordings]
    #[arg(long, value_name = "BOOL")]
    corrections: Option<bool>,
    /// Make each total the sum of its lines and inlinees
    #[arg(long)]
    update_total_samples: bool,
    /// Leave out cold functions or contexts
    #[arg(long)]
    trim_cold_profile: bool,
    /// Ask the compiler to inline whatever the profile shows as inlined
    #[arg(long)]
    mark_all_context_preinlined: bool,
    /// Divide all counts, if need be, so that none is above this
    #[arg(long, value_name = "N", default_value_t = Options::default().max_count)]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    max_count: u64,
    /// The largest counts that make up this many millionths of the total are hot
    #[arg(long, value_name = "N", default_value_t = Thresholds::default().hot_share)]
    #[arg(value_parser = value_parser!(u32).range(..1_000_000))]
    profile_summary_cutoff_hot: u32,
    /// Counts beyond this many millionths are cold
    #[arg(long, value_name = "N", default_value_t = Thresholds::default().cold_share)]
    #[arg(value_parser = value_parser!(u32).range(..1_000_000))]
    profile_summary_cutoff_cold: u32,
    /// The least hot count, in place of the cut-off
    #[arg(long, value_name = "N")]
    profile_summary_hot_count: Option<u64>,
    /// The greatest cold count, in place of the cut-off
    #[arg(long, value_name = "N")]
    profile_summary_cold_count: Option<u64>,
    /// Warn if the lines of hot functions were seen less often than this
    #[arg(long, value_name = "N", default_value_t = DensityCheck::default().threshold)]
    profile_density_threshold: f64,
    /// Judge the densest functions that make up this many millionths of the total
    #[arg(long, value_name = "N", default_value_t = DensityCheck::default().share)]
    #[arg(value_parser = value_parser!(u32).range(..=1_000_000))]
    profile_density_cutoff_hot: u32,
    #[command(flatten)]
    contexts: Contexts,
    #[command(flatten)]
    pre_inliner: Inlining,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Calling contexts")]
struct Contexts {
    /// The longest cycle of callers whose repeats are dropped; -1 is no limit
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    compress_recursion: i64,
    /// How many of the innermost callers to keep, inlined ones included
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    csprof_max_context_depth: i64,
    /// With probes, how many of the innermost real calls to keep
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    csprof_max_unsymbolized_context_depth: i64,
    /// With probes, restore the frames that tail calls removed from stacks [default: 1]
    #[arg(long, value_name = "BOOL")]
    infer_missing_frames: Option<bool>,
    /// The longest chain of tail calls to restore
    #[arg(long, value_name = "N")]
    max_search_depth: Option<usize>,
    /// Cut cold contexts short and merge them [default: only without the pre-inliner]
    #[arg(long, value_name = "BOOL")]
    csprof_merge_cold_context: Option<bool>,
    /// How many frames a merged cold context keeps
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    csprof_max_cold_context_depth: u32,
    /// Write each context as an inlinee of its caller [default: 1]
    #[arg(long, value_name = "BOOL")]
    gen_cs_nested_profile: Option<bool>,
    /// When nesting, also add each inlinee to its function's own profile [default: 1 for recordings]
    #[arg(long, value_name = "BOOL")]
    generate_merged_base_profiles: Option<bool>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pre-inliner")]
struct Inlining {
    /// Decide inlining here, where all contexts are known [default: 1]
    #[arg(long, value_name = "BOOL")]
    csspgo_preinliner: Option<bool>,
    /// Measure functions in bytes of machine code, not in lines of the profile [default: 1]
    #[arg(long, value_name = "BOOL")]
    use_context_cost_for_preinliner: Option<bool>,
    /// Inline exactly what was inlined in the recorded binary
    #[arg(long)]
    csspgo_replay_preinline: bool,
    /// Multiplies the size limit of a call that was inlined before
    #[arg(long, value_name = "N", default_value_t = PreInliner::default().previous_inlining_factor)]
    csspgo_preinliner_multiplier_for_previous_inlining: u32,
    /// A hundredth of the size limit at the hottest calls
    #[arg(long, value_name = "N", default_value_t = PreInliner::default().hot_threshold)]
    sample_profile_hot_inline_threshold: u32,
    /// The size limit at cold calls
    #[arg(long, value_name = "N", default_value_t = PreInliner::default().cold_threshold)]
    sample_profile_cold_inline_threshold: u32,
    /// A function may grow to this many times its size
    #[arg(long, value_name = "N", default_value_t = PreInliner::default().growth)]
    sample_profile_inline_growth_limit: u32,
    /// Any function may grow to this size
    #[arg(long, value_name = "N", default_value_t = PreInliner::default().min_budget)]
    sample_profile_inline_limit_min: u32,
    /// No function may grow beyond this size
    #[arg(long, value_name = "N", default_value_t = PreInliner::default().max_budget)]
    sample_profile_inline_limit_max: u32,
    /// Visit functions that call each other in the order of their hottest calls [default: 1]
    #[arg(long, value_name = "BOOL")]
    sort_profiled_scc_member: Option<bool>,
}

impl Args {
    /// For inputs that llvm-profgen reads too, the defaults are its own.
    pub fn options(&self, from_recordings: bool) -> Options {
        let default = if from_recordings { Options::for_recordings() } else { Options::default() };
        Options {
            corrections: self.corrections.unwrap_or(default.corrections),
            zero_all_functions: self.fill_zero_for_all_funcs,
            sum_totals: self.update_total_samples,
            symbol_list: self.populate_profile_symbol_list,
            trim_cold: self.trim_cold_profile,
            mark_all_pre_inlined: self.mark_all_context_preinlined,
            max_count: self.max_count,
            thresholds: Thresholds {
                hot_share: self.profile_summary_cutoff_hot,
                cold_share: self.profile_summary_cutoff_cold,
                hot_count: self.profile_summary_hot_count,
                cold_count: self.profile_summary_cold_count,
            },
            density: DensityCheck {
                threshold: self.profile_density_threshold,
                share: self.profile_density_cutoff_hot,
            },
            contexts: self
                .contexts
                .options(self.pre_inliner.options(&default.contexts), &default.contexts),
        }
    }
}

impl Contexts {
    fn options(&self, pre_inliner: Option<PreInliner>, default: &ContextOptions) -> ContextOptions {
        let limit = |flag: i64| usize::try_from(flag).ok();
        ContextOptions {
            max_recursion_width: limit(self.compress_recursion),
            max_depth: limit(self.csprof_max_context_depth),
            max_call_depth: limit(self.csprof_max_unsymbolized_context_depth),
            max_inferred_frames: match self.infer_missing_frames {
                Some(false) => Some(0),
                _ => self.max_search_depth,
            },
            pre_inliner,
            merge_cold: self.csprof_merge_cold_context,
            cold_depth: self.csprof_max_cold_context_depth as usize,
            nest: self.gen_cs_nested_profile.unwrap_or(true),
            duplicate_into_base: self
                .generate_merged_base_profiles
                .unwrap_or(default.duplicate_into_base),
        }
    }
}

impl Inlining {
    fn options(&self, default: &ContextOptions) -> Option<PreInliner> {
        self.csspgo_preinliner.unwrap_or(true).then_some(PreInliner {
            sizes_from_binary: self.use_context_cost_for_preinliner.unwrap_or(true),
            replay: self.csspgo_replay_preinline,
            hot_threshold: self.sample_profile_hot_inline_threshold,
            cold_threshold: self.sample_profile_cold_inline_threshold,
            previous_inlining_factor: self.csspgo_preinliner_multiplier_for_previous_inlining,
            growth: self.sample_profile_inline_growth_limit,
            min_budget: self.sample_profile_inline_limit_min,
            max_budget: self.sample_profile_inline_limit_max,
            order_cycles: self.sort_profiled_scc_member.unwrap_or(true),
            ..default.pre_inliner.unwrap_or_default()
        })
    }
}
