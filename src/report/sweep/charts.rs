//! A sweep as lines, for one key, or as heat maps, for two.

use std::io;

use itertools::Itertools;

use super::{mean, shown_metrics, subject};
use crate::experiment::sweep::Finished;
use crate::experiment::{self, Summary};
use crate::report::chart::{Axis, Caption, Cell, Chart, HeatMap, Line, Plot, Point, Series};
use crate::report::figures::summed_over;
use crate::report::text;
use crate::world::Metric;

/// A larger grid gives no chart: its points would be smaller than pixels.
const MOST_POINTS: usize = 10_000;

/// One arm's summaries of one metric, by point.
type Column = Vec<Option<Summary>>;

/// A chart for each metric, if one or two keys take several values. No metrics stands for the
/// usual ones.
pub fn sweep_charts(sweep: Finished<'_>, metrics: &[Metric]) -> io::Result<Vec<Chart>> {
    let plan = sweep.plan;
    let varied = plan.grid.axes().iter().filter(|axis| axis.values().len() > 1).collect_vec();
    let mut charts = Vec::new();
    if plan.grid.points() > MOST_POINTS || !(1..=2).contains(&varied.len()) {
        return Ok(charts);
    }
    for metric in shown_metrics(sweep, metrics)? {
        let mut columns = vec![Column::new(); plan.arms.len()];
        for record in sweep.records() {
            let record = record?;
            for (column, arm) in columns.iter_mut().zip(&plan.arms) {
                column.push(record.summary(arm, metric));
            }
        }
        let name = format!("sweep-{}", metric.name());
        let view = View { sweep, metric, columns };
        charts.extend(match varied[..] {
            _ if view.summaries().next().is_none() => None,
            [rows, across] => Some(Chart::new(name, view.heat_maps(rows, across).collect())),
            _ => Some(Chart::new(name, vec![view.lines(varied[0])])),
        });
    }
    Ok(charts)
}

struct View<'a> {
    sweep: Finished<'a>,
    metric: Metric,
    /// Each arm has one.
    columns: Vec<Column>,
}

impl View<'_> {
    fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.columns.iter().flatten().flatten()
    }

    fn caption(&self, rest_of_title: String, censored_mark: &str) -> Caption {
        let censored = self.summaries().any(|summary| summary.censored > 0).then(|| {
            format!(
                "{censored_mark} is a lower bound: some runs ended before their value was known."
            )
        });
        // A sweep does not store how many jobs each point has.
        let summed = summed_over(self.metric, []);
        Caption {
            title: format!("Mean {} {rest_of_title}{summed}", text::label(self.metric)),
            subtitle: subject(self.sweep),
            notes: censored.into_iter().collect(),
        }
    }

    fn lines(&self, varied: &experiment::Axis) -> Plot {
        let (x, positions) = Axis::setting(varied.key(), varied.values());
        let point = |(summary, &x): (&Option<Summary>, &f64)| {
            let Summary { capped_mean, ci95, censored, .. } = (*summary)?;
            Some(Point { y_interval: ci95, hollow: censored > 0, ..Point::at(x, capped_mean?) })
        };
        let arms = self.sweep.plan.arms.iter().zip(&self.columns).enumerate();
        let series = arms.map(|(index, (arm, column))| {
            let points = column.iter().zip(&positions).filter_map(point);
            Series::new(
                arm,
                index,
                Line::Joined,
                points.sorted_by(|a, b| a.x.total_cmp(&b.x)).collect(),
            )
        });
        let mut caption = self.caption(format!("against {}", varied.key()), "A hollow marker");
        caption.notes.insert(0, "Whiskers are 95% intervals.".to_owned());
        let series = series.collect_vec();
        let y = Axis::metric(&text::label(self.metric), self.metric, Series::extents(&series).1);
        Plot { caption, x, y, series, shading: None, height: 300 }
    }

    /// Each arm has a map. The maps share a scale of tints, so that arms can be compared by eye.
    fn heat_maps(
        &self,
        rows: &experiment::Axis,
        across: &experiment::Axis,
    ) -> impl Iterator<Item = HeatMap> {
        let cell = |summary: &Option<Summary>| {
            Some(Cell { value: (*summary)?.capped_mean?, text: mean(self.metric, (*summary)?) })
        };
        let range = self.summaries().filter_map(|it| it.capped_mean).minmax().into_option();
        let range = range.unwrap_or_default();
        self.sweep.plan.arms.iter().zip(&self.columns).map(move |(arm, column)| HeatMap {
            caption: self.caption(format!("in arm {arm}"), "A figure after >"),
            x: Axis::categories(across.key(), across.values()),
            y: Axis::categories(rows.key(), rows.values()),
            cells: column.iter().map(cell).collect(),
            range,
        })
    }
}
