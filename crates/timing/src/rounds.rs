//! The two ways to run one round. Both return the usages in the order of the commands.

use std::process::Command;
use std::{io, thread};

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::{Running, Usage, run};

/// The numbers below `count` in random order.
///
/// With a fresh order for each round, neither going first nor a periodic disturbance can favour
/// a command. The intervals of [`crate::speedup`] rest on this.
pub fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    fastrand::shuffle(&mut order);
    order
}

fn in_random_order<T>(
    commands: &mut [Command],
    mut action: impl FnMut(&mut Command) -> io::Result<T>,
) -> io::Result<Vec<T>> {
    let mut results = (shuffled(commands.len()).into_iter())
        .map(|index| Ok((index, action(&mut commands[index])?)))
        .collect::<io::Result<Vec<_>>>()?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Runs the commands one after another. This suits any command; compare [`Usage::wall`].
pub fn in_turn(commands: &mut [Command]) -> io::Result<Vec<Usage>> {
    in_random_order(commands, run)
}

/// Runs the commands all at once on a single core; compare [`Usage::cpu`].
///
/// They take turns every few milliseconds and so meet the same disturbances, which removes most
/// of the noise. This suits only single-threaded, CPU-bound commands that can run side by side.
pub fn on_one_core(commands: &mut [Command]) -> io::Result<Vec<Usage>> {
    // Children inherit the affinity of the thread that starts them.
    let pinned = || {
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core)?;
        in_random_order(commands, Running::start)?.into_iter().map(Running::wait).collect()
    };
    thread::scope(|scope| scope.spawn(pinned).join().expect("the timing thread panicked"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn usages_come_in_the_order_of_the_commands() {
        for round in [in_turn, on_one_core] {
            let mut commands: Vec<_> = (0..6).map(|code| shell(&format!("exit {code}"))).collect();
            let usages = round(&mut commands).unwrap();
            assert!(usages.iter().map(|usage| usage.status.code().unwrap()).eq(0..6));
        }
    }

    #[test]
    fn a_shared_core_is_one_core() {
        let script = "grep -Eq '^Cpus_allowed_list:\\s*[0-9]+$' /proc/self/status";
        assert!(on_one_core(&mut [shell(script)]).unwrap()[0].status.success());
    }
}
