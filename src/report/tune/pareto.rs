//! What a search's objective costs, as a chart.

use itertools::Itertools;

use super::{challenger_name, short_key};
use crate::experiment::tune::{Answer, Goal, Measured};
use crate::report::chart::{Axis, Caption, Chart, Colour, Line, Plot, Point, Series, Shading};
use crate::report::figures::summed_over;
use crate::report::text;

/// Settings this many times worse than both marked ones are left out, or they would flatten the rest.
const FAR_WORSE: f64 = 2.0;

/// The Pareto front of the objective against its first limit, with the current and the recommended
/// settings marked.
pub fn pareto_chart(answer: &Answer) -> Chart {
    let Answer { goal, measured, totals, grid, .. } = answer;
    let [objective, cost] = [Goal::OBJECTIVE, Goal::COST].map(|index| goal.metrics[index]);
    let highest = FAR_WORSE * totals[Goal::OBJECTIVE].before.max(totals[Goal::OBJECTIVE].after);
    let shown = measured.iter().filter(|it| it.means[Goal::OBJECTIVE] <= highest).collect_vec();
    let is_marked = |it: &Measured| [&answer.current, &answer.challenger].contains(&&it.blacklist);
    // Labels leave out the settings on which all labelled points agree.
    let labelled = || shown.iter().filter(|it| it.on_front || is_marked(it));
    let differs = |&axis: &usize| !labelled().filter_map(|it| it.values.get(axis)).all_equal();
    let axes = (0..grid.axes().len()).filter(differs).collect_vec();
    let label = |it: &Measured| axes.iter().filter_map(|&axis| it.values.get(axis)).join(" / ");
    let point = |it: &Measured| Point {
        label: (it.on_front && !is_marked(it)).then(|| label(it)),
        hollow: it.capped[Goal::COST] || it.capped[Goal::OBJECTIVE],
        ..Point::at(it.means[Goal::COST], it.means[Goal::OBJECTIVE])
    };
    let points =
        |on_front| shown.iter().filter(|it| it.on_front == on_front).map(|it| point(it)).collect();
    let marked = |name: &str, index, colour, blacklist| {
        let own =
            measured.iter().find(|it| &it.blacklist == blacklist).expect("both were measured");
        let name = [name.to_owned(), label(own)].iter().filter(|part| !part.is_empty()).join(": ");
        Series { colour, ..Series::new(name, index, Line::None, vec![point(own)]) }
    };
    let series = vec![
        Series {
            colour: Colour::MUTED,
            marker: None,
            ..Series::new("others", 0, Line::None, points(false))
        },
        Series {
            colour: Colour::MUTED,
            ..Series::new("Pareto front", 0, Line::Joined, points(true))
        },
        marked("current", 1, Colour::RED, &answer.current),
        marked(challenger_name(answer), 2, Colour::BLUE, &answer.challenger),
    ];
    let keys = axes.iter().map(|&axis| short_key(grid.axes()[axis].key())).join(" / ");
    let keys = if keys.is_empty() { keys } else { format!("Labels give {keys}. ") };
    let mut caption = Caption {
        title: format!(
            "The least {} at each level of {}",
            text::label(objective),
            text::label(cost)
        ),
        subtitle: format!(
            "Weighted totals over {}",
            answer.suite.cases.iter().map(|case| &case.name).join(", ")
        ),
        notes: vec![format!(
            "{keys}The two marked settings ran on {} fresh seeds, and the rest on {}.",
            answer.fresh_seeds.count,
            measured.iter().map(|it| it.seeds).min().unwrap_or_default()
        )],
    };
    let is_capped = |&index: &usize| shown.iter().any(|it| it.capped[index]);
    let capped = [Goal::OBJECTIVE, Goal::COST].into_iter().filter(is_capped);
    let capped = capped.map(|index| text::label(goal.metrics[index])).join(" or ");
    if !capped.is_empty() {
        caption.notes.push(format!(
            "A hollow mark is a lower bound on {capped}: unfinished runs count at their horizon."
        ));
    }
    if measured.iter().any(|it| it.blacklist == answer.challenger && !it.on_front) {
        caption.notes.push(format!(
            "The {} setting can lie off the front: it was chosen on other seeds, under every limit, and to change as little as it can.",
            challenger_name(answer)
        ));
    }
    let (xs, ys) = Series::extents(&series);
    let [x, y] = [(cost, xs), (objective, ys)].map(|(metric, values)| {
        let jobs = answer.suite.cases.iter().map(|case| case.setup.jobs.len());
        Axis::metric(&(text::label(metric) + &summed_over(metric, jobs)), metric, values)
    });
    let over =
        |limit: f64| Shading { name: "over the limit".to_owned(), spans: vec![(limit, f64::MAX)] };
    let limit = goal.bounds[Goal::COST].map(|bound| bound.given(totals[Goal::COST].before));
    let shading =
        limit.filter(|&limit| shown.iter().any(|it| it.means[Goal::COST] > limit)).map(over);
    Chart::new("pareto", vec![Plot { caption, x, y, series, shading, height: 360 }])
}
