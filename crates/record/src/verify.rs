//! Lets the CPU judge a burst: steps the real thread, and compares.

use std::io;

use runahead_engine::{Exit, Trace};
use runahead_recording::{Counter, Statistics};
use runahead_tracer::Stopped;

use crate::sample::read_state;

/// A string instruction stops after each element; a longer one than this ends the comparison.
const MAX_REPEATS: usize = 1 << 14;

pub fn step_through(mut thread: Stopped, trace: &Trace<'_>, statistics: &mut Statistics) {
    let mut verified = 0;
    // A thread that is killed meanwhile has not departed from anything.
    let departs = departs(&mut thread, trace, &mut verified).unwrap_or(false);
    statistics.add(Counter::VERIFIED_INSTRUCTIONS, verified);
    statistics.add(Counter::DIVERGENCES, departs.into());
}

fn departs(thread: &mut Stopped, trace: &Trace<'_>, verified: &mut u64) -> io::Result<bool> {
    let mut registers = thread.registers()?;
    for step in trace.steps {
        let segment = trace.segments[step.segment as usize];
        if registers.rip != segment.first {
            return Ok(true);
        }
        for left in (0..segment.instructions).rev() {
            let pc = registers.rip;
            if !(segment.first..=segment.last).contains(&pc) || (left == 0) != (pc == segment.last)
            {
                return Ok(true);
            }
            let is_branch = left == 0 && segment.exit != Exit::FallThrough;
            for repeats in 0.. {
                // A signal takes the thread elsewhere, which no trace claims to know.
                if repeats == MAX_REPEATS || !thread.step()? {
                    return Ok(false);
                }
                registers = thread.registers()?;
                if registers.rip != pc || is_branch {
                    break;
                }
            }
            *verified += 1;
        }
        if registers.rsp as u32 != step.sp {
            return Ok(true);
        }
    }
    let real = read_state(thread)?;
    Ok(trace.state.is_some_and(|state| state.pc != real.pc || !state.has_same_values(&real)))
}
