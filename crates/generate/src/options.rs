//! Choices in making a profile. The defaults are llvm-profgen's.

use runahead_profile::Summary;

/// How to make a profile.
#[derive(Debug, Clone)]
pub struct Options {
    /// Without contexts: give every function counts of 0, not just those that ran.
    pub zero_all_functions: bool,
    /// Without contexts: correct line counts for copied and merged code, and mark hot inlinees.
    pub corrections: bool,
    /// Make each total the sum of its lines and inlinees, not of instructions.
    pub sum_totals: bool,
    /// List every function, so that the compiler takes those without samples as cold.
    pub symbol_list: bool,
    /// Remove cold functions or contexts.
    pub trim_cold: bool,
    /// Ask the compiler to inline whatever the profile shows as inlined.
    pub mark_all_pre_inlined: bool,
    /// Divide all counts, if need be, so that none is above this. By default it is the greatest
    /// of a compiler's 32-bit branch weights.
    pub max_count: u64,
    /// What is hot and what is cold.
    pub thresholds: Thresholds,
    /// When to warn of too few samples.
    pub density: DensityCheck,
    /// What applies only to counts with contexts.
    pub contexts: ContextOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            zero_all_functions: false,
            corrections: false,
            sum_totals: false,
            symbol_list: false,
            trim_cold: false,
            mark_all_pre_inlined: false,
            max_count: u32::MAX.into(),
            thresholds: Thresholds::default(),
            density: DensityCheck::default(),
            contexts: ContextOptions::default(),
        }
    }
}

impl Options {
    /// What makes the fastest programs from recordings, where that is not what llvm-profgen does.
    pub fn for_recordings() -> Self {
        let pre_inliner =
            Some(PreInliner { count_discarded_copies: false, ..PreInliner::default() });
        let contexts =
            ContextOptions { pre_inliner, duplicate_into_base: true, ..ContextOptions::default() };
        Self { corrections: true, contexts, ..Self::default() }
    }
}

/// Where hot counts start and cold ones end.
#[derive(Debug, Clone, Copy)]
pub struct Thresholds {
    /// The largest counts that make up this many millionths of the total are hot.
    pub hot_share: u32,
    /// Counts beyond this many millionths are cold.
    pub cold_share: u32,
    /// Replaces `hot_share`.
    pub hot_count: Option<u64>,
    /// Replaces `cold_share`.
    pub cold_count: Option<u64>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            hot_share: Summary::HOT,
            cold_share: Summary::COLD,
            hot_count: None,
            cold_count: None,
        }
    }
}

impl Thresholds {
    pub(crate) fn hot(&self, summary: &Summary) -> u64 {
        self.hot_count.unwrap_or_else(|| summary.threshold(self.hot_share))
    }

    pub(crate) fn cold(&self, summary: &Summary) -> u64 {
        self.cold_count.unwrap_or_else(|| summary.threshold(self.cold_share))
    }
}

/// The mean count of a line that hot functions should reach.
#[derive(Debug, Clone, Copy)]
pub struct DensityCheck {
    /// Below this there is a warning.
    pub threshold: f64,
    /// The densest functions that make up this many millionths of all counts are judged.
    pub share: u32,
}

impl Default for DensityCheck {
    fn default() -> Self {
        Self { threshold: 50.0, share: Summary::HOT }
    }
}

/// How to treat calling contexts. A limit of `None` is no limit.
#[derive(Debug, Clone)]
pub struct ContextOptions {
    /// The longest cycle of callers whose repeats are dropped.
    pub max_recursion_width: Option<usize>,
    /// How many of the innermost callers to keep, inlined ones included.
    pub max_depth: Option<usize>,
    /// With probes: how many of the innermost real calls to keep.
    pub max_call_depth: Option<usize>,
    /// With probes: the longest chain of tail calls to restore between two frames.
    pub max_inferred_frames: Option<usize>,
    /// Decide inlining here, where all contexts are known.
    pub pre_inliner: Option<PreInliner>,
    /// Cut cold contexts short and merge them. By default only without the pre-inliner.
    pub merge_cold: Option<bool>,
    /// How many frames a cold context keeps.
    pub cold_depth: usize,
    /// Write each context as an inlinee of its caller.
    pub nest: bool,
    /// When nesting, also add each inlinee to its function's own profile. Without this, its
    /// counts are lost wherever the compiler cannot inline it because it is in another file.
    pub duplicate_into_base: bool,
}

impl Default for ContextOptions {
    fn default() -> Self {
        Self {
            max_recursion_width: None,
            max_depth: None,
            max_call_depth: None,
            max_inferred_frames: None,
            pre_inliner: Some(PreInliner::default()),
            merge_cold: None,
            cold_depth: 1,
            nest: true,
            duplicate_into_base: false,
        }
    }
}

/// The pre-inliner's policy. Sizes are bytes of machine code.
#[derive(Debug, Clone, Copy)]
pub struct PreInliner {
    /// Take sizes from the binary. Otherwise a size is the number of lines in the profile.
    pub sizes_from_binary: bool,
    /// Count a function's code once for each unit that describes it, as llvm-profgen does.
    pub count_discarded_copies: bool,
    /// Inline exactly what was inlined in the profiled binary.
    pub replay: bool,
    /// A hundredth of the size that may be inlined at the hottest calls.
    pub hot_threshold: u32,
    /// The size that may be inlined at cold calls.
    pub cold_threshold: u32,
    /// Multiplies the threshold of a call that was inlined before.
    pub previous_inlining_factor: u32,
    /// A function may grow to this many times its size,
    pub growth: u32,
    /// but always to this size,
    pub min_budget: u32,
    /// and never beyond this one.
    pub max_budget: u32,
    /// Visit functions that call each other in the order of their hottest calls.
    pub order_cycles: bool,
}

impl Default for PreInliner {
    fn default() -> Self {
        Self {
            sizes_from_binary: true,
            count_discarded_copies: true,
            replay: false,
            hot_threshold: 1500,
            cold_threshold: 0,
            previous_inlining_factor: 100,
            growth: 12,
            min_budget: 100,
            max_budget: 50_000,
            order_cycles: true,
        }
    }
}
