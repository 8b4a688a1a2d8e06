//! Counts as the text of `perf script`, from which llvm-profgen gets the same counts back.
//!
//! A sample of two branches counts the range between them, and each branch that lands in the
//! binary. So a range is written between the branch that led to it and one that leaves the binary.
//! A return is the exception: it goes to its real caller, or the reader would lose the context.

use std::collections::BTreeMap;
use std::io::{self, Write};

use runahead_binary::{Binary, Code, Flow, LinkedAddress};
use runahead_files::Printable;

use super::{Branch, Contexts, Counts, EXTERNAL};
use crate::paths::{PathId, Paths};

const PAGE: u64 = 0x1000;
/// Where a position-independent file is said to have been loaded.
const LOAD_ADDRESS: u64 = 0x5555_5555_4000;
/// Stands for all other files.
const ELSEWHERE: u64 = 0x7f00_0000_0000;

impl Counts {
    /// Writes mapping events, then samples with a repeat count, a call stack and branches.
    pub fn write_perf_script(&self, binary: &Binary, out: &mut impl Write) -> io::Result<()> {
        let (layout, code) = (binary.layout(), binary.code());
        let is_movable = layout.segments().first().is_some_and(|first| first.span.start.0 == 0);
        let bias = if is_movable { LOAD_ADDRESS } else { 0 };
        let mut script = Script { out, code, bias, calls: Paths::default() };
        let path = binary.path().canonicalize()?;
        for segment in layout.code_segments() {
            let start = segment.span.start.0 / PAGE * PAGE;
            let length = (segment.span.end.0 - start).next_multiple_of(PAGE);
            script.mapping(
                bias + start,
                length,
                segment.offset.0 / PAGE * PAGE,
                &path.to_string_lossy(),
            )?;
        }
        script.mapping(ELSEWHERE, PAGE, 0, "[elsewhere]")?;

        // A real stack has no frame for a tail call.
        let mut stacks = vec![PathId::EMPTY];
        if let Contexts::Calls(all) = &self.contexts {
            for (outer, call) in (1..all.id_limit() as u32).filter_map(|id| all.split(PathId(id))) {
                stacks.push(script.after(stacks[outer.index()], call));
            }
        }
        let mut arrivals = BTreeMap::<_, Vec<_>>::new();
        for entry in &self.branches {
            if code.at(entry.item.from).is_some_and(|source| source.flow != Flow::Return) {
                let stack = script.after(stacks[entry.context.index()], entry.item.from);
                arrivals
                    .entry((stack, entry.item.to))
                    .or_default()
                    .push((entry.item.from, entry.count));
            }
        }
        for entry in self.ranges.iter().filter(|entry| code.at(entry.item.last).is_some()) {
            let (stack, to) = (stacks[entry.context.index()], entry.item.first);
            let sources = arrivals.entry((stack, to)).or_default();
            let mut left = entry.count;
            while left > 0 {
                let (from, available) = sources.pop().unwrap_or((EXTERNAL, left));
                let count = left.min(available);
                sources.extend((available > count).then_some((from, available - count)));
                script.range(count, stack, Branch { from, to }, entry.item.last)?;
                left -= count;
            }
        }
        // Each trace ends with a branch that no range follows.
        for ((stack, to), sources) in arrivals {
            for (from, count) in sources {
                let outside = Branch { from: EXTERNAL, to: EXTERNAL };
                script.sample(count, stack, [Branch { from, to }, outside])?;
            }
        }
        Ok(())
    }
}

struct Script<'a, W> {
    out: W,
    code: &'a Code<'a>,
    bias: u64,
    calls: Paths<LinkedAddress>,
}

impl<W: Write> Script<'_, W> {
    fn mapping(&mut self, start: u64, length: u64, offset: u64, path: &str) -> io::Result<()> {
        let (offset, path) =
            (if offset == 0 { "0".into() } else { format!("{offset:#x}") }, Printable(path));
        writeln!(
            self.out,
            "PERF_RECORD_MMAP2 1/1: [{start:#x}({length:#x}) @ {offset} 00:00 0 0]: r-xp {path}"
        )
    }

    /// The stack after the instruction at `address`.
    fn after(&mut self, stack: PathId, address: LinkedAddress) -> PathId {
        let is_call = self.code.at(address).is_some_and(|instruction| instruction.flow.is_call());
        if is_call { self.calls.child(stack, address) } else { stack }
    }

    fn return_address(&self, call: LinkedAddress) -> LinkedAddress {
        self.code.at(call).map_or(EXTERNAL, |call| call.end())
    }

    fn range(
        &mut self,
        count: u64,
        stack: PathId,
        entry: Branch,
        last: LinkedAddress,
    ) -> io::Result<()> {
        let returns = self.code.at(last).is_some_and(|last| last.flow == Flow::Return);
        let (stack, to) = match self.calls.split(stack) {
            Some((outer, call)) if returns => (outer, self.return_address(call)),
            _ => (self.after(stack, last), EXTERNAL),
        };
        self.sample(count, stack, [Branch { from: last, to }, entry])
    }

    fn sample(&mut self, count: u64, mut stack: PathId, branches: [Branch; 2]) -> io::Result<()> {
        let bias = self.bias;
        let loaded =
            |address: LinkedAddress| if address == EXTERNAL { ELSEWHERE } else { bias + address.0 };
        // A leaf in a prologue or an epilogue would have the sample dropped.
        writeln!(self.out, "\n{count}\n\t{ELSEWHERE:16x}")?;
        while let Some((outer, call)) = self.calls.split(stack) {
            writeln!(self.out, "\t{:16x}", loaded(self.return_address(call)))?;
            stack = outer;
        }
        for Branch { from, to } in branches {
            write!(self.out, " {:#x}/{:#x}/P/-/-/0 ", loaded(from), loaded(to))?;
        }
        writeln!(self.out)
    }
}
