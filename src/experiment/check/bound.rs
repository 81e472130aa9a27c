//! Whether the runs meet an `expect` line.

use std::cmp::Ordering;

use itertools::Itertools;

use super::expect::{Expectation, Figure, Relation, Statistic, Term};
use crate::experiment::{ArmResults, Results, Sample};
use crate::world::Metric;

/// How one `expect` line fared.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    /// The line.
    pub line: String,
    /// Each figure that it names, with its value; `None` if that falls among censored runs.
    pub figures: Vec<(Figure, Option<f64>)>,
    /// Why the line failed, if it did.
    pub miss: Option<Miss>,
    /// For a failure, the command that replays the run furthest on the wrong side.
    pub replay: Option<String>,
}

/// Why an `expect` line failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    /// The comparison is false.
    Exceeded,
    /// A figure falls among runs that ended before their value was known.
    Censored,
    /// The line bounds recovery, but no fault disrupted a job, so there was nothing to recover
    /// from.
    NoFaultBit,
}

impl Expectation {
    pub fn judge(&self, results: &Results) -> Bound {
        let value = |figure: &Figure| figure.value(results);
        let total = |side: &[Term]| -> Option<f64> {
            side.iter().map(|t| Some(t.factor * t.figure.as_ref().map_or(Some(1.0), value)?)).sum()
        };
        let culprit = if let Some(figure) = self.figures().find(|f| f.is_vacuous(results)) {
            Some((Miss::NoFaultBit, figure, true))
        } else if let Some((left, right)) = total(&self.left).zip(total(&self.right)) {
            let order = compare(left, right);
            (!self.relation.allows(order)).then(|| {
                let (figure, too_high) = self.offender(order);
                (Miss::Exceeded, figure, too_high)
            })
        } else {
            self.figures().find(|f| value(f).is_none()).map(|f| (Miss::Censored, f, true))
        };
        let figures = self.figures().dedup().map(|figure| (figure.clone(), value(figure)));
        Bound {
            line: self.line.clone(),
            figures: figures.collect(),
            miss: culprit.map(|(miss, ..)| miss),
            replay: culprit.map(|(_, figure, too_high)| figure.extreme_run(results, too_high)),
        }
    }

    /// The figure to blame when the sides lie in this `order`, and whether that figure is too high.
    /// A figure that is too high is preferred, since people want to see the worst run.
    fn offender(&self, order: Ordering) -> (&Figure, bool) {
        let left_too_high = order.is_gt() || self.relation == Relation::Below;
        let sides = [(&self.left, left_too_high), (&self.right, !left_too_high)];
        let figures = sides.into_iter().flat_map(|(side, too_high)| {
            side.iter()
                .filter_map(move |t| Some((t.figure.as_ref()?, too_high == (t.factor > 0.0))))
        });
        figures.min_by_key(|(_, too_high)| !too_high).expect("every line names a figure")
    }
}

/// Rounding in `0.1 * 3` or `99.9%` must not decide a comparison.
fn compare(left: f64, right: f64) -> Ordering {
    let equal = (left - right).abs() <= 1e-12 * left.abs().min(right.abs());
    if equal { Ordering::Equal } else { left.total_cmp(&right) }
}

impl Relation {
    fn allows(self, order: Ordering) -> bool {
        match self {
            Self::Below => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::AtLeast => order.is_ge(),
            Self::Above => order.is_gt(),
        }
    }
}

impl Figure {
    fn arm_in<'a>(&self, results: &'a Results) -> &'a ArmResults {
        results.arm(&self.arm).expect("the line was read against these arms")
    }

    fn sample(&self, results: &Results) -> Sample {
        let arm = self.arm_in(results);
        let sample = match &self.job {
            Some(name) => arm.job(name).and_then(|job| job.sample(self.metric)),
            None => arm.sample(self.metric).cloned(),
        };
        sample.expect("the line was checked against the arm's jobs")
    }

    fn value(&self, results: &Results) -> Option<f64> {
        let sample = self.sample(results);
        let share = |runs: usize| Some(runs as f64 / sample.len() as f64);
        match self.statistic {
            Statistic::Mean => sample.mean(),
            Statistic::CappedMean => Some(sample.capped_mean()),
            Statistic::Quantile(quantile) => sample.quantile(quantile),
            Statistic::CensoredShare => share(sample.censored()),
            Statistic::UncensoredShare => share(sample.len() - sample.censored()),
            Statistic::NonZeroShare => share(sample.non_zero()),
        }
    }

    fn is_vacuous(&self, results: &Results) -> bool {
        matches!(self.metric, Metric::Convergence | Metric::Settling)
            && !results.fault_bit(self.arm_in(results))
    }

    fn extreme_run(&self, results: &Results, too_high: bool) -> String {
        let ranking = self.sample(results).ranking();
        // The share that converged is too low because of the slowest runs.
        let highest = too_high != (self.statistic == Statistic::UncensoredShare);
        let index = ranking[if highest { ranking.len() - 1 } else { 0 }];
        results.replay.command(&self.arm, results.seeds.nth(index))
    }
}
