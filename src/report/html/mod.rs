//! report.html: one file, with no script and nothing to fetch.

mod listings;

use askama::Template;
use itertools::Itertools;

use super::chart::{Area, Chart, Colour, WIDE};
use super::check::CHANGED;
use super::text::printable;
use super::{CheckLine, Table, VERSION};
use crate::experiment::{Checked, Results, Varied};

/// The width that charts are laid out in for a phone.
const NARROW: i32 = 380;

#[derive(Template)]
#[template(path = "page.html", config = "src/report/html/askama.toml")]
struct Page<'a> {
    results: &'a Results,
    description: String,
    verdict: Vec<String>,
    notes: Vec<String>,
    check: Option<Findings>,
    figures: Vec<Figure<'a>>,
    tables: Vec<Table>,
    jobs: Option<Table>,
    nodes: Option<Table>,
    settings: Table,
    replays: Vec<(String, String)>,
    dark_colours: String,
}

struct Findings {
    passed: bool,
    headline: String,
    lines: Vec<CheckLine>,
    changed: Vec<String>,
}

struct Figure<'a> {
    chart: &'a Chart,
    layouts: [Layout; 2],
}

/// A chart at one width.
struct Layout {
    class: &'static str,
    svg: String,
    /// Each tip's place, as CSS variables, and its lines.
    tooltips: Vec<(String, String)>,
}

impl Layout {
    fn new(chart: &Chart, class: &'static str, width: i32) -> Self {
        let canvas = chart.layout(width);
        let place = |area: Area| {
            let [x, w] = [area.left, area.width()].map(|n| 100.0 * f64::from(n) / f64::from(width));
            let [y, h] =
                [area.top, area.height()].map(|n| 100.0 * f64::from(n) / f64::from(canvas.height));
            format!("--x:{x:.2}%;--y:{y:.2}%;--w:{w:.2}%;--h:{h:.2}%")
        };
        let tooltips = canvas
            .tooltips
            .iter()
            .map(|(area, tip)| (place(*area), tip.lines().map(printable).join("\n")));
        Self { class, svg: canvas.svg(), tooltips: tooltips.collect() }
    }
}

/// The whole report as one page. `charts` are those that [`charts`](super::charts) gives.
pub fn html(
    results: &Results,
    charts: &[Chart],
    varied: Option<&Varied>,
    checked: Option<&Checked>,
) -> String {
    let figures = charts.iter().map(|chart| Figure {
        chart,
        layouts: [Layout::new(chart, "wide", WIDE), Layout::new(chart, "narrow", NARROW)],
    });
    let page = Page {
        results,
        description: results.scenario.description.split_whitespace().join(" "),
        verdict: super::verdict(results),
        notes: super::notes(results),
        check: checked.filter(|checked| checked.total() > 0).map(|checked| Findings {
            passed: checked.failures() == 0,
            headline: super::check_headline(checked),
            lines: super::check_lines(checked),
            changed: super::changed_settings(checked),
        }),
        figures: figures.collect(),
        tables: super::tables(results).into_iter().chain(varied.map(super::varied_table)).collect(),
        jobs: super::jobs_table(results),
        nodes: listings::nodes(results),
        settings: listings::settings(results),
        replays: listings::replays(results),
        dark_colours: Colour::themed().map(dark_rule).join("\n"),
    };
    page.render().expect("writing to a string cannot fail")
}

fn dark_rule(Colour { light, dark }: Colour) -> String {
    ["fill", "stroke"]
        .map(|part| format!("svg [{part}=\"#{light:06X}\"] {{ {part}: #{dark:06X} }}"))
        .join(" ")
}

/// A sentence's parts, each with whether it stood in backticks.
fn quoted_parts(sentence: &str) -> Vec<(String, bool)> {
    sentence.split('`').map(printable).zip([false, true].into_iter().cycle()).collect()
}
