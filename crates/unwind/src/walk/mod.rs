//! Rules from the instructions, for code that has no unwind table.
//!
//! [`survey`] finds a file's functions and [`region`] walks each from its entry. [`forward`] walks
//! from an address to a return, where no entry is known. Both run on [`machine`].

mod callees;
mod entry;
pub(crate) mod forward;
mod machine;
mod readout;
mod region;
mod survey;
mod trial;

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use iced_x86::Code;
use rustc_hash::FxHashMap;

use crate::elf::Elf;
use crate::instruction::Flow;
use crate::rule::{Position, Rule};
use callees::Callees;
pub(crate) use callees::never_returns;
pub(crate) use entry::has_prologue;
use region::{RegionWalk, Rows};
use survey::Survey;

/// What has been worked out about one file.
#[derive(Default)]
pub(crate) struct Walker(OnceLock<(Survey, Mutex<Walked>)>);

struct Walked {
    callees: Callees,
    /// By the start of the region.
    regions: FxHashMap<u64, Rows>,
}

impl Walker {
    pub fn rule(&self, elf: &Elf, address: u64, position: Position) -> Rule {
        let decode = |address| elf.decode(address);
        if elf.is_in_stubs(address) && position == Position::Before {
            return stub_rule(elf, address);
        }
        // A file with tables usually lacks them only for a few leaves in assembly. Those are not
        // worth a survey, which holds the thread up.
        if self.0.get().is_none()
            && position == Position::Before
            && let Some(layout) = forward::to_return(address, position, decode, |_| false)
        {
            return layout.into();
        }
        let (survey, walked) = self.surveyed(elf);
        let Walked { callees, regions } =
            &mut *walked.lock().unwrap_or_else(PoisonError::into_inner);
        let inside = position.instruction(address);
        let known = std::iter::once(inside).chain(survey.ways_in(inside)).find_map(|start| {
            let home = survey.region(start);
            let rows = regions.entry(home.start);
            rows.or_insert_with(|| RegionWalk::run(elf, survey, callees, home))
                .find(inside)
                .cloned()
        });
        if let Some(rule) = known.filter(|rule| *rule != Rule::Unknown) {
            return rule;
        }
        let mut may_pass = |instruction: &iced_x86::Instruction| {
            Flow::of(instruction) != Flow::Call
                || !survey.is_entry(instruction.next_ip())
                    && callees.may_return(elf, survey, instruction)
        };
        if position == Position::InCall && !elf.calls_ending(address).all(|call| may_pass(&call)) {
            return Rule::Unknown;
        }
        forward::to_return(address, position, decode, may_pass).map_or(Rule::Unknown, Rule::from)
    }

    /// The code from the nearest known start of a function to the next.
    pub fn region(&self, elf: &Elf, address: u64) -> Range<u64> {
        self.surveyed(elf).0.region(address)
    }

    pub fn is_entry(&self, elf: &Elf, address: u64) -> bool {
        self.surveyed(elf).0.is_entry(address)
    }

    fn surveyed(&self, elf: &Elf) -> &(Survey, Mutex<Walked>) {
        self.0.get_or_init(|| {
            let walked = Walked { callees: Callees::of(elf), regions: FxHashMap::default() };
            (Survey::of(elf), Mutex::new(walked))
        })
    }
}

/// Whether the code at `address` is where a coroutine's first function returns to.
pub(crate) fn is_coroutine_exit(elf: &Elf, address: u64) -> bool {
    elf.entry_point() != Some(address)
        && forward::is_coroutine_exit(address, |address| elf.decode(address))
}

/// On its first use, a PLT stub pushes its index and jumps to the table's head. That pushes the
/// library's handle and jumps to the resolver.
fn stub_rule(elf: &Elf, address: u64) -> Rule {
    let follows_push = || elf.decode(address.wrapping_sub(6)).code() == Code::Push_rm64;
    Rule::at_depth(match elf.decode(address).code() {
        Code::Jmp_rel32_64 | Code::Push_rm64 => 8,
        Code::Jmp_rm64 if follows_push() => 16,
        _ => 0,
    })
}
