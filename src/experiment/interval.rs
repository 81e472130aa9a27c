//! Confidence intervals for a mean.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// A range that holds the long-run value with some confidence. In JSON it is `[low, high]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// Whether `value` lies within it, ends included.
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

impl From<[f64; 2]> for Interval {
    fn from([low, high]: [f64; 2]) -> Self {
        Self { low, high }
    }
}

impl From<Interval> for [f64; 2] {
    fn from(interval: Interval) -> Self {
        [interval.low, interval.high]
    }
}

/// What some values say about the mean of the distribution they came from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub mean: f64,
    pub standard_error: f64,
    /// The skewness of the mean: that of the values, over the root of their number.
    skew: f64,
    count: usize,
}

impl Estimate {
    /// `None` for fewer than two values, which say nothing of their spread.
    pub fn of(values: &[f64]) -> Option<Self> {
        let (count, mean) = (values.len(), mean(values));
        if count < 2 {
            return None;
        }
        let deviations = || values.iter().map(|value| value - mean);
        let squares: f64 = deviations().map(|d| d * d).sum();
        let cubes: f64 = deviations().map(|d| d * d * d).sum();
        let skew = if squares > 0.0 { cubes / (squares * squares.sqrt()) } else { 0.0 };
        let standard_error = (squares / (count - 1) as f64 / count as f64).sqrt();
        Some(Self { mean, standard_error, skew, count })
    }

    /// The point of Student's t distribution that leaves `tail` above it.
    pub fn critical_value(&self, tail: f64) -> f64 {
        let student = StudentsT::new(0.0, 1.0, (self.count - 1) as f64).expect("count is above 1");
        // statrs uses the platform's logarithm, whose last digits must not reach the output.
        (student.inverse_cdf(1.0 - tail) * 1e5).round() / 1e5
    }

    /// Student's interval, which leaves `tail` on each side. It suits values that are symmetric.
    pub fn student(&self, tail: f64) -> Interval {
        let margin = self.critical_value(tail) * self.standard_error;
        Interval { low: self.mean - margin, high: self.mean + margin }
    }

    /// Student's interval with Hall's cubic correction for skew. A sample from a long tail usually
    /// misses that tail, so its mean and its spread are too low together.
    pub fn skew_corrected(&self, tail: f64) -> Interval {
        let end = |t: f64| {
            let shifted = t - self.skew / 6.0;
            let root = libm::cbrt(1.0 + self.skew * shifted);
            // Equal to 3 (root - 1) / skew, but defined at a skew of zero.
            self.mean - self.standard_error * 3.0 * shifted / (root * root + root + 1.0)
        };
        let t = self.critical_value(tail);
        Interval { low: end(t), high: end(-t) }
    }
}

/// The mean, summed relative to the first value so that equal values give exactly that value.
pub(crate) fn mean(values: &[f64]) -> f64 {
    let Some(first) = values.first() else { return 0.0 };
    first + values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symmetric_values_get_the_textbook_interval() {
        // Mean 3, standard error sqrt(0.5), and t = 2.776 at four degrees of freedom.
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        for interval in [estimate.student(0.025), estimate.skew_corrected(0.025)] {
            assert!((interval.low - 1.0368).abs() < 1e-3 && (interval.high - 4.9632).abs() < 1e-3);
        }
    }

    #[test]
    fn equal_values_have_no_spread_and_one_value_has_no_interval() {
        let interval = Estimate::of(&[0.1; 7]).unwrap().skew_corrected(0.025);
        assert_eq!(interval, Interval { low: 0.1, high: 0.1 });
        assert!(Estimate::of(&[0.1]).is_none());
    }

    #[test]
    fn the_interval_covers_the_mean_of_an_exponential_distribution() {
        use crate::sim::{Purpose, StreamKey};
        let mut stream = StreamKey::new(1, Purpose::FaultTiming, 0).stream();
        let covers = |_: &u32| {
            let values: Vec<_> = (0..40).map(|_| -libm::log(1.0 - stream.unit())).collect();
            Estimate::of(&values).unwrap().skew_corrected(0.025).contains(1.0)
        };
        let covered = (0..2000).filter(covers).count();
        assert!((1860..=1940).contains(&covered), "{covered} of 2000");
    }
}
