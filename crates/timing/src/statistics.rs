//! Estimates with confidence intervals, from times taken in pairs.

use std::fmt;

const BOOTSTRAP_DRAWS: usize = 1000;

/// A figure and the interval that holds its true value with the confidence asked for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The best guess.
    pub value: f64,
    /// The lower end; zero if the rounds were too few to give one.
    pub low: f64,
    /// The upper end; infinite if the rounds were too few to give one.
    pub high: f64,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(3);
        write!(f, "{:.digits$}", self.value)?;
        if self.high.is_finite() {
            write!(f, " ({:.digits$} to {:.digits$})", self.low, self.high)?;
        }
        Ok(())
    }
}

/// The middle value; NaN if there is none.
pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => (values[(count - 1) / 2] + values[count / 2]) / 2.0,
    }
}

/// How many times faster `candidate` is than `baseline`, given their times round by round.
///
/// This is the Hodges-Lehmann estimate of the ratio with its signed-rank interval. It shrugs off
/// outliers, and its coverage is exact for any noise and for few rounds, where a bootstrap's is
/// too low. A 95% interval needs 6 rounds and a 99% interval 8.
pub fn speedup(baseline: &[f64], candidate: &[f64], confidence: f64) -> Estimate {
    let logs = log_ratios(baseline, candidate);
    let mut averages = pairwise_averages(&logs);
    averages.sort_by(f64::total_cmp);
    let (low, high) = match signed_rank_cutoff(logs.len(), confidence) {
        Some(rank) => (averages[rank].exp(), averages[averages.len() - 1 - rank].exp()),
        None => (0.0, f64::INFINITY),
    };
    Estimate { value: median(&averages).exp(), low, high }
}

/// The geometric mean of the speed-ups of several programs, each given as the times of its
/// baseline and of its candidate. The interval comes from a bootstrap of each program's rounds,
/// and needs as many as [`speedup`]'s.
pub fn geometric_mean(programs: &[(&[f64], &[f64])], confidence: f64) -> Estimate {
    let logs: Vec<_> = programs.iter().map(|(a, b)| log_ratios(a, b)).collect();
    let mean = |logs: &[Vec<f64>]| {
        let sum: f64 = logs.iter().map(|logs| median(&pairwise_averages(logs))).sum();
        (sum / logs.len() as f64).exp()
    };
    if logs.iter().any(|logs| signed_rank_cutoff(logs.len(), confidence).is_none()) {
        return Estimate { value: mean(&logs), low: 0.0, high: f64::INFINITY };
    }
    let mut random = fastrand::Rng::with_seed(0);
    let mut redraw =
        |logs: &Vec<f64>| logs.iter().map(|_| logs[random.usize(..logs.len())]).collect();
    let mut draws: Vec<_> = (0..BOOTSTRAP_DRAWS)
        .map(|_| mean(&logs.iter().map(&mut redraw).collect::<Vec<_>>()))
        .collect();
    draws.sort_by(f64::total_cmp);
    let tail = (BOOTSTRAP_DRAWS as f64 * (1.0 - confidence) / 2.0) as usize;
    Estimate { value: mean(&logs), low: draws[tail], high: draws[BOOTSTRAP_DRAWS - 1 - tail] }
}

fn log_ratios(baseline: &[f64], candidate: &[f64]) -> Vec<f64> {
    baseline.iter().zip(candidate).map(|(a, b)| (a / b).ln()).collect()
}

/// The Walsh averages: of every pair of values, each value with itself included.
fn pairwise_averages(values: &[f64]) -> Vec<f64> {
    let with_later = |(i, a): (usize, &f64)| {
        let a = *a;
        values[i..].iter().map(move |b| (a + b) / 2.0)
    };
    values.iter().enumerate().flat_map(with_later).collect()
}

/// The largest signed-rank sum that chance alone stays at or below too rarely to be believed.
fn signed_rank_cutoff(rounds: usize, confidence: f64) -> Option<usize> {
    // Each rank joins the sum with probability one half. Only the lower half of the sums matters.
    let mut chances = vec![0.0; rounds * (rounds + 1) / 4 + 1];
    chances[0] = 1.0;
    for rank in 1..=rounds {
        for sum in (0..chances.len()).rev() {
            let with_rank = sum.checked_sub(rank).map_or(0.0, |rest| chances[rest]);
            chances[sum] = (chances[sum] + with_rank) / 2.0;
        }
    }
    let mut below = 0.0;
    let rare = chances.iter().take_while(|chance| {
        below += *chance;
        below <= (1.0 - confidence) / 2.0
    });
    rare.count().checked_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pairs of times, with a drift that both commands of a round share and rare stalls.
    fn noisy(random: &mut fastrand::Rng, rounds: usize, ratio: f64) -> (Vec<f64>, Vec<f64>) {
        (0..rounds)
            .map(|_| {
                let drift = 1.0 + random.f64();
                let mut run = || drift * (1.0 + 0.05 * random.f64() + 0.5 * random.f64().powi(12));
                (run() * ratio, run())
            })
            .unzip()
    }

    #[test]
    fn cutoffs_match_the_published_table() {
        let at = |confidence| [5, 6, 8, 10, 20, 30].map(|n| signed_rank_cutoff(n, confidence));
        assert_eq!(at(0.95), [None, Some(0), Some(3), Some(8), Some(52), Some(137)]);
        assert_eq!(at(0.99), [None, None, Some(0), Some(3), Some(37), Some(109)]);
    }

    #[test]
    fn intervals_hold_the_true_ratio_as_often_as_they_claim() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rounds, ratio) in [(6, 1.0), (10, 1.0), (25, 1.08)] {
            let misses = (0..2000).filter(|_| {
                let (a, b) = noisy(&mut random, rounds, ratio);
                let estimate = speedup(&a, &b, 0.95);
                !(estimate.low..=estimate.high).contains(&ratio)
            });
            let misses = misses.count();
            assert!((30..=125).contains(&misses), "{misses} misses with {rounds} rounds");
        }
    }

    #[test]
    fn too_few_rounds_claim_nothing() {
        let estimate = speedup(&[2.0; 5], &[1.0; 5], 0.95);
        assert_eq!(estimate, Estimate { value: 2.0, low: 0.0, high: f64::INFINITY });
        assert_eq!(estimate.to_string(), "2.000");
    }

    #[test]
    fn the_interval_of_a_geometric_mean_nearly_always_holds_it() {
        let mut random = fastrand::Rng::with_seed(2);
        let hits = (0..50).filter(|_| {
            let (a, b) = (noisy(&mut random, 10, 1.0), noisy(&mut random, 10, 1.21));
            let mean = geometric_mean(&[(&a.0, &a.1), (&b.0, &b.1)], 0.95);
            (mean.low..mean.high).contains(&1.1) && mean.low > 1.0
        });
        assert!(hits.count() >= 43);
    }
}
