//! Charts of each arm's means: benefit beside cost, and along a varied setting.

use itertools::Itertools;

use super::{all_seeds, summed_over};
use crate::experiment::{ArmResults, Results, Varied};
use crate::report::chart::{Axis, Caption, Chart, Line, Plot, Point, Series};
use crate::report::text;
use crate::world::Metric::{self, Convergence, Downtime, WastedCapacity};

pub(super) fn cost(results: &Results) -> Option<Plot> {
    let series = results.arms.iter().enumerate().filter_map(|(index, arm)| {
        let (waste, point) = (arm.sample(WastedCapacity)?, mean(arm, Downtime, 0.0)?);
        let point = Point {
            x: waste.capped_mean(),
            x_interval: waste.capped_ci95(),
            label: Some(arm.name.clone()),
            tooltip: point.tooltip.as_ref().map(|tooltip| {
                format!("{tooltip}\nmean wasted capacity {}", text::mean(WastedCapacity, waste))
            }),
            ..point
        };
        Some(Series::new(&arm.name, index, Line::None, vec![point]))
    });
    let series = Some(series.collect_vec()).filter(|series| !series.is_empty())?;
    let caption = Caption {
        title: "Benefit beside cost".into(),
        subtitle: format!("{}. Lower and further left is better.", subtitle(results)),
        notes: vec!["Capacity is wasted while a healthy node's slots are banned.".into()],
    };
    let (xs, ys) = Series::extents(&series);
    let (x, y) = (axis(WastedCapacity, xs, &results.arms), axis(Downtime, ys, &results.arms));
    Some(Plot { caption, x, y, series, shading: None, height: 240 })
}

pub(super) fn varied(varied: &Varied) -> Chart {
    let first = &varied.points[0].1;
    if first.arms.iter().all(|arm| arm.setup.jobs.is_empty()) {
        return Chart::new("vary", vec![along(varied, first.reference().headline())]);
    }
    Chart::new("vary", vec![along(varied, Convergence), along(varied, Downtime)])
}

fn along(varied: &Varied, metric: Metric) -> Plot {
    let values = varied.points.iter().map(|(value, _)| value).collect_vec();
    let (x, positions) = Axis::setting(&varied.key, &values);
    let first = &varied.points[0].1;
    let series = first.arms.iter().enumerate().map(|(index, arm)| {
        let points = varied.points.iter().zip(&positions).filter_map(|((value, results), &x)| {
            let point = mean(results.arm(&arm.name)?, metric, x)?;
            let tooltip = point
                .tooltip
                .as_ref()
                .map(|tooltip| format!("{tooltip}\nat {}={value}", varied.key));
            Some(Point { tooltip, ..point })
        });
        let points = points.sorted_by(|a, b| a.x.total_cmp(&b.x)).collect();
        Series::new(&arm.name, index, Line::Joined, points)
    });
    let series = series.collect_vec();
    let is_capped = series.iter().flat_map(|series| &series.points).any(|point| point.hollow);
    let capped =
        "A hollow mark is a lower bound: some runs had not converged, and count at the horizon.";
    let own = format!("{}=", varied.key);
    let settings = first.replay.overrides().iter().filter(|setting| setting.starts_with(&own));
    let caption = Caption {
        title: format!("Mean {} against {}", text::label(metric), varied.key),
        subtitle: settings.fold(subtitle(first), |all, own| all.replace(&format!(", {own},"), ","))
            + ".",
        notes: Vec::from_iter(is_capped.then(|| capped.to_owned())),
    };
    let arms = varied.points.iter().flat_map(|(_, results)| &results.arms);
    let y = axis(metric, Series::extents(&series).1, arms);
    Plot { caption, x, y, series, shading: None, height: 220 }
}

fn subtitle(results: &Results) -> String {
    let whiskers = if results.seeds.count > 1 { "; whiskers are 95% intervals" } else { "" };
    all_seeds(results) + whiskers
}

fn axis<'a>(
    metric: Metric,
    values: Vec<f64>,
    arms: impl IntoIterator<Item = &'a ArmResults>,
) -> Axis {
    let summed = summed_over(metric, arms.into_iter().map(|arm| arm.setup.jobs.len()));
    Axis::metric(&format!("Mean {}{summed}", text::label(metric)), metric, values)
}

fn mean(arm: &ArmResults, metric: Metric, x: f64) -> Option<Point> {
    let sample = arm.sample(metric)?;
    let hollow = sample.censored() > 0;
    let y_interval = sample.capped_ci95().filter(|_| !hollow);
    let mut tooltip =
        format!("{}\nmean {} {}", arm.name, text::label(metric), text::mean(metric, sample));
    tooltip.extend(y_interval.map(|interval| format!(" ({})", text::interval(metric, interval))));
    tooltip += &summed_over(metric, [arm.setup.jobs.len()]);
    Some(Point { y_interval, hollow, tooltip: Some(tooltip), ..Point::at(x, sample.capped_mean()) })
}
