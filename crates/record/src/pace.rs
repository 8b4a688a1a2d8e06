//! Sets the length of bursts, and the gaps between them so that they cost the overhead asked for.

use std::time::Duration;

/// Too little or too much spent is made up for over about this many samples.
const HORIZON: f64 = 32.0;
/// What a sample is taken to cost until one has been measured, in seconds.
const FIRST_COST: f64 = 1e-3;
/// However costly samples turn out, some are still taken.
const LONGEST_GAP: f64 = 1.0;
/// Starting a burst costs as much as some 60,000 steps, so shorter ones are hardly more frequent.
const FIRST_STEPS: f64 = 80_000.0;
/// Once this many bursts have met the program's phases, longer ones trace more for the same cost.
const SHORT_BURSTS: u32 = 100;
const BURSTS_PER_DOUBLING: f64 = 100.0;
const MOST_STEPS: f64 = 240_000.0;

pub struct Pace {
    overhead: f64,
    /// The running average of a sample's cost, in seconds of one CPU.
    cost: f64,
    /// The running average of the number of CPUs in use.
    cpus: f64,
    /// A wait before or after the run.
    wait: Duration,
    /// For how many CPUs the wait has been charged.
    charged_cpus: f64,
    /// Seconds that may still be spent.
    credit: f64,
    bursts: u32,
    random: fastrand::Rng,
}

impl Pace {
    /// `wait` is added to the run whatever is sampled.
    pub fn new(overhead: f64, wait: Duration) -> Self {
        let (credit, random) = (-wait.as_secs_f64(), fastrand::Rng::new());
        Self {
            overhead,
            cost: FIRST_COST,
            cpus: 1.0,
            wait,
            charged_cpus: 1.0,
            credit,
            bursts: 0,
            random,
        }
    }

    /// How many blocks the next burst should run.
    pub fn steps(&self) -> usize {
        let doublings = f64::from(self.bursts.saturating_sub(SHORT_BURSTS)) / BURSTS_PER_DOUBLING;
        (FIRST_STEPS * doublings.exp2()).min(MOST_STEPS) as usize
    }

    pub fn count_burst(&mut self) {
        self.bursts = self.bursts.saturating_add(1);
    }

    /// The program has had `cpus` for `time`, the time that it lost to us included.
    pub fn earn(&mut self, time: Duration, cpus: f64) {
        self.cpus += (cpus - self.cpus) / HORIZON;
        self.spend(self.wait.mul_f64((self.cpus - self.charged_cpus).max(0.0)));
        self.charged_cpus = self.charged_cpus.max(self.cpus);
        let earned = time.as_secs_f64() * cpus * self.share();
        // Savings are not spent in a rush, which would be felt.
        self.credit = (self.credit + earned).min(self.cost * HORIZON);
    }

    /// We have cost it this much.
    pub fn spend(&mut self, cost: Duration) {
        self.credit -= cost.as_secs_f64();
    }

    /// One sample has cost it this much.
    pub fn spend_on_sample(&mut self, cost: Duration) {
        self.spend(cost);
        self.cost += (cost.as_secs_f64().min(4.0 * self.cost) - self.cost) / HORIZON;
    }

    /// Random enough that no rhythm of the program can hide, and even enough to meet every phase.
    /// `pending` samples are not paid for yet.
    pub fn gap(&mut self, pending: usize) -> Duration {
        let cpus = self.cpus.max(1.0);
        let credit = self.credit - pending as f64 * self.cost;
        let due = (self.cost - credit / HORIZON).max(self.cost / 2.0);
        let mean = (due / (self.share() * cpus)).min(LONGEST_GAP);
        Duration::from_secs_f64(mean * (0.75 + self.random.f64() / 2.0))
    }

    /// The share of the slowed program's time that is ours.
    fn share(&self) -> f64 {
        self.overhead / (1.0 + self.overhead)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_settles_at_the_overhead_whatever_samples_cost() {
        let mut random = fastrand::Rng::with_seed(1);
        for (overhead, cpus, microseconds) in [(0.1, 1.0, 200), (0.01, 8.0, 900), (0.3, 2.0, 5000)]
        {
            let mut pace = Pace { random: random.fork(), ..Pace::new(overhead, Duration::ZERO) };
            let (mut wall, mut spent) = (0.0, 0.0);
            for _ in 0..5000 {
                let (gap, cost) =
                    (pace.gap(0), Duration::from_micros(random.u64(0..2 * microseconds)));
                pace.earn(gap, cpus);
                pace.spend_on_sample(cost);
                wall += gap.as_secs_f64() * cpus;
                spent += cost.as_secs_f64();
            }
            let slowdown = spent / (wall - spent);
            assert!((slowdown / overhead - 1.0).abs() < 0.03, "{slowdown} for {overhead}");
        }
    }
}
