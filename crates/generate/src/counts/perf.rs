//! Counts from perf's samples, for any number of binaries in one pass.

use runahead_binary::{Binary, Identity, Likeness, LinkedAddress};
use runahead_perf::{Mapped, Sample, Sink, UNMAPPED};
use runahead_recording::{Location, Module, ModuleId};
use rustc_hash::FxHashMap;

use super::{Branch, BranchStacks, Counts, EXTERNAL};
use crate::error::Elsewhere;
use crate::{Error, Program};

/// A file that is taken for the binary only by its addresses must fit almost perfectly.
const MAX_MISALIGNED_IF_GUESSED: f64 = 0.05;

/// Why a module's samples are taken to be a binary's, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// They lie in no mapping, so the binary may have run at its linked addresses.
    Unmapped,
    /// An unknown file was mapped at its linked addresses, so it may have been renamed.
    Addresses,
    Name,
    Same,
}

#[derive(Clone)]
struct Sums<'a> {
    stacks: BranchStacks<'a>,
    has_branches: bool,
    /// Samples without branches. They are used only if there are no others.
    plain: FxHashMap<LinkedAddress, u64>,
}

struct Target<'a> {
    binary: &'a Binary<'a>,
    sums: Sums<'a>,
    /// The sums before this input, to go back to when a module with a better claim appears.
    earlier: Sums<'a>,
    /// By the ids of this input. Only the modules with the best claim count.
    claims: Vec<Option<Claim>>,
    best: Option<Claim>,
    error: Option<Error>,
}

/// Opens the file of a module, if it is wanted.
pub type Discover<'a> = Box<dyn FnMut(&Module) -> Option<Program<'a>> + 'a>;

/// Adds up the samples of one or more inputs. Memory follows the distinct addresses and contexts.
pub struct PerfCounts<'a> {
    targets: Vec<Target<'a>>,
    discover: Option<Discover<'a>>,
    keep_contexts: bool,
    /// The modules of all inputs, each with its number of samples.
    modules: Vec<(Module, f64)>,
    first_of_input: usize,
    touched: Vec<ModuleId>,
}

impl<'a> PerfCounts<'a> {
    /// Counts for each of `programs`, and for whatever `discover` opens.
    pub fn new(
        programs: &[Program<'a>],
        discover: Option<Discover<'a>>,
        keep_contexts: bool,
    ) -> Self {
        let targets = programs.iter().map(|&program| Target::new(program, keep_contexts)).collect();
        let (modules, touched) = Default::default();
        Self { targets, discover, keep_contexts, modules, first_of_input: 0, touched }
    }

    /// Ends an input, and tells whether any of the binaries is in it.
    pub fn end_input(&mut self) -> bool {
        self.first_of_input = self.modules.len();
        let mut found = false;
        for target in &mut self.targets {
            let best = target.best.take();
            target.claims.clear();
            if best < Some(Claim::Name) && !target.sums.stacks.fits(MAX_MISALIGNED_IF_GUESSED) {
                target.sums = target.earlier.clone();
            } else if best.is_some() {
                target.earlier = target.sums.clone();
                found = true;
            }
        }
        found
    }

    /// The files that hold the samples.
    pub fn elsewhere(&self) -> Elsewhere {
        Elsewhere::new(self.modules.iter().map(|(module, samples)| (module, *samples)))
    }

    /// The counts of each binary, in the order in which they were given or found.
    pub fn finish(mut self) -> Vec<(&'a Binary<'a>, Result<Counts, Error>)> {
        let targets = std::mem::take(&mut self.targets);
        let finish = |Target { binary, sums, error, .. }: Target<'a>| {
            let counts = match error {
                Some(error) => Err(error),
                None if sums.has_branches => Ok(sums.stacks.finish()),
                None if !sums.plain.is_empty() => Ok(Counts::from_samples(binary, sums.plain)),
                None => {
                    let modules = self.modules.iter().map(|entry| &entry.0);
                    Err(Error::absent(binary, modules, self.elsewhere()))
                }
            };
            (binary, counts)
        };
        targets.into_iter().map(finish).collect()
    }
}

impl Sink for PerfCounts<'_> {
    fn module(&mut self, id: ModuleId, mapped: Mapped) {
        let is_open = |target: &Target| target.binary.likeness(&mapped.module) == Likeness::Same;
        if let Some(discover) = &mut self.discover
            && !self.targets.iter().any(is_open)
            && let Some(program) = discover(&mapped.module)
        {
            self.targets.push(Target::new(program, self.keep_contexts));
        }
        let least = if self.discover.is_some() { Claim::Same } else { Claim::Unmapped };
        for target in &mut self.targets {
            let claim = target.claim(&mapped).filter(|&claim| claim >= least);
            target.claims.resize(id.0 as usize, None);
            target.claims.push(claim);
            if claim > target.best {
                (target.best, target.sums) = (claim, target.earlier.clone());
            }
        }
        self.modules.push((mapped.module, 0.0));
    }

    fn sample(&mut self, sample: &Sample) {
        self.touched.clear();
        let ends = sample.branches.iter().flat_map(|branch| [branch.to, branch.from]);
        for Location { module, .. } in sample.place.into_iter().chain(ends) {
            if !self.touched.contains(&module) {
                self.touched.push(module);
            }
        }
        if let Some(module) = self.touched.first() {
            self.modules[self.first_of_input + module.0 as usize].1 += sample.count as f64;
        }
        for target in self.targets.iter_mut().filter(|target| target.best.is_some()) {
            if self.touched.iter().any(|module| target.claims[module.0 as usize] == target.best) {
                target.add(sample);
            }
        }
    }
}

impl<'a> Target<'a> {
    fn new(program: Program<'a>, keep_contexts: bool) -> Self {
        let stacks = BranchStacks::new(program, keep_contexts);
        let sums = Sums { stacks, has_branches: false, plain: FxHashMap::default() };
        let (binary, earlier) = (program.binary, sums.clone());
        Self { binary, sums, earlier, claims: Vec::new(), best: None, error: None }
    }

    fn claim(&self, Mapped { module, bias }: &Mapped) -> Option<Claim> {
        let mut segments = self.binary.layout().code_segments();
        match self.binary.likeness(module) {
            Likeness::Same => Some(Claim::Same),
            Likeness::Name => Some(Claim::Name),
            _ if module.identity != Identity::Unknown => None,
            _ if module.path.as_os_str() == UNMAPPED => Some(Claim::Unmapped),
            _ => (segments.any(|code| code.span.start.0.wrapping_sub(code.offset.0) == *bias)
                && !module.path.exists())
            .then_some(Claim::Addresses),
        }
    }

    fn add(&mut self, sample: &Sample) {
        let (layout, claims, best) = (self.binary.layout(), &self.claims, self.best);
        let address = |Location { module, offset }: Location| {
            let address = match best {
                _ if claims[module.0 as usize] != best => None,
                Some(Claim::Unmapped) => Some(LinkedAddress(offset.0))
                    .filter(|&linked| layout.offset_of(linked).is_some()),
                _ => layout.address_of(offset),
            };
            address.unwrap_or(EXTERNAL)
        };
        if sample.branches.is_empty() {
            if let Some(place) = sample.place.map(address).filter(|&place| place != EXTERNAL) {
                let sum = self.sums.plain.entry(place).or_default();
                *sum = sum.saturating_add(sample.count);
            }
            return;
        }
        self.sums.has_branches = true;
        let stack = sample.stack.iter().copied().map(address);
        let branches = sample.branches.iter();
        let branches =
            branches.map(|branch| Branch { from: address(branch.from), to: address(branch.to) });
        if let Err(error) = self.sums.stacks.add(stack, branches, sample.count) {
            self.error = Some(error);
        }
    }
}
