//! Figures at the precision that sampling deserves.

/// A share that is neither none nor all never reads as if it were.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        points if points > 0.0 && points < 0.05 => "<0.1%".into(),
        points if (99.95..100.0).contains(&points) => ">99.9%".into(),
        points => format!("{points:.1}%"),
    }
}

/// Three significant digits, in the largest of `units` that fits. Each is 1000 of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals =
        if unit == 0 { 0 } else { usize::from(value < 9.995) + usize::from(value < 99.95) };
    format!("{value:.decimals$}{}", units[unit])
}

pub fn compact(count: u64) -> String {
    scaled(count as f64, &["", "k", "M", "G", "T", "P", "E"])
}

pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, &[" ns", " µs", " ms", " s"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!([999, 1000, 99_949, 999_600].map(compact), ["999", "1.00k", "99.9k", "1.00M"]);
        assert_eq!([1.5e6, 7.2e12].map(duration), ["1.50 ms", "7200 s"]);
        assert_eq!([0.0, 1e-5, 0.99999, 1.0].map(percent), ["0.0%", "<0.1%", ">99.9%", "100.0%"]);
    }
}
