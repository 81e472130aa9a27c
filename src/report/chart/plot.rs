//! Line and scatter plots.

use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::labels::{Label, Labels, Pixel, Segment};
use super::{Area, Axis, Caption, Colour, Drawn, Figure, Font, Page, Panel, Swatch};
use crate::experiment::Interval;

/// The distance between the markers that tell one curve from another.
const MARKER_SPACING: usize = 130;
const BAND_OPACITY: f64 = 0.22;

/// Lines and points on two axes, with a legend.
#[derive(Clone, Debug)]
pub struct Plot {
    pub caption: Caption,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    pub shading: Option<Shading>,
    /// The height between the axes, in pixels.
    pub height: i32,
}

/// Shaded spans of the x axis, and their name in the legend.
#[derive(Clone, Debug)]
pub struct Shading {
    pub name: String,
    pub spans: Vec<(f64, f64)>,
}

/// How a series' points are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    None,
    /// A line joins the points in their order, and each has a marker.
    Joined,
    /// A thick line has a marker now and then. The points must run from left to right.
    Curve,
    /// A curve whose points' y intervals form a band around it.
    Banded,
    /// A thin line has no markers.
    Thin,
}

/// Points that belong together. One without a name is left out of the legend.
#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    pub colour: Colour,
    /// The shape that marks its points. Without one they are small dots.
    pub marker: Option<usize>,
    pub line: Line,
    pub points: Vec<Point>,
}

impl Series {
    /// A series with the colour and marker of position `index`.
    pub fn new(name: impl Into<String>, index: usize, line: Line, points: Vec<Point>) -> Self {
        let marker = (line != Line::Thin).then_some(index);
        Self { name: name.into(), colour: Colour::series(index), marker, line, points }
    }

    /// The x values and the y values that the axes of some series must cover.
    pub fn extents(series: &[Self]) -> (Vec<f64>, Vec<f64>) {
        series.iter().flat_map(|series| &series.points).map(Point::extent).unzip()
    }

    pub fn legend_entry(&self) -> (Swatch, &str) {
        let swatch = match (self.line, self.marker) {
            (Line::None, None) => Swatch::bar(self.colour, 4, 4),
            (_, marker) => Swatch { colour: self.colour, bar: (22, self.line_width()), marker },
        };
        (swatch, &self.name)
    }

    fn line_width(&self) -> i32 {
        match self.line {
            Line::None => 0,
            Line::Thin => 1,
            Line::Joined | Line::Banded => 2,
            Line::Curve => 3,
        }
    }
}

/// One point of a series.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Intervals are drawn as error bars.
    pub x_interval: Option<Interval>,
    pub y_interval: Option<Interval>,
    /// A hollow marker means that the value is only a lower bound.
    pub hollow: bool,
    pub label: Option<String>,
    pub tooltip: Option<String>,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, ..Self::default() }
    }

    /// The greatest x and y that it reaches, error bars included.
    fn extent(&self) -> (f64, f64) {
        let high = |value, interval: Option<Interval>| interval.map_or(value, |it| it.high);
        (high(self.x, self.x_interval), high(self.y, self.y_interval))
    }
}

impl Figure for Plot {
    fn caption(&self) -> &Caption {
        &self.caption
    }

    fn draw(&self, page: &mut Page) -> Drawn {
        let shading = self.shading.iter().map(|it| (Swatch::bar(Colour::SHADE, 20, 14), &*it.name));
        page.legend(self.series.iter().map(Series::legend_entry).chain(shading))?;
        let spans = self.shading.as_ref().map_or(&[][..], |shading| &shading.spans);
        let mut panel = page.panel((&self.x, &self.y), self.height, spans)?;
        draw_series(&self.series, &mut panel, page)
    }
}

/// Draws bands, lines, labels and markers, each over the one before.
pub fn draw_series(all: &[Series], panel: &mut Panel, page: &mut Page) -> Drawn {
    for series in all.iter().filter(|series| series.line == Line::Banded) {
        draw_band(series, panel, page)?;
    }
    let mut lines = Vec::new();
    for series in all.iter().sorted_by_key(|series| series.line != Line::Thin) {
        lines.extend(draw_lines(series, panel, page)?);
    }
    draw_labels(all, lines, panel, page)?;
    for (index, series) in all.iter().enumerate() {
        match series.line {
            Line::Thin => {}
            Line::Curve | Line::Banded => mark_curve(all, index, panel, page)?,
            Line::None | Line::Joined => mark_points(series, panel, page)?,
        }
    }
    Ok(())
}

fn draw_band(series: &Series, panel: &Panel, page: &Page) -> Drawn {
    let intervals = series.points.iter().filter_map(|it| Some((it.x, it.y_interval?)));
    let (upper, lower) = (intervals.clone(), intervals.rev());
    let outline = upper.map(|(x, it)| (x, it.high)).chain(lower.map(|(x, it)| (x, it.low)));
    let outline = outline.map(|corner| panel.backend_coord(&corner)).collect_vec();
    page.root.draw(&Polygon::new(outline, series.colour.mix(BAND_OPACITY)))
}

/// Curves take turns with their markers, so one that another hides still shows.
fn mark_curve(all: &[Series], index: usize, panel: &Panel, page: &Page) -> Drawn {
    let Series { points, colour, marker, .. } = &all[index];
    let pixels = points.iter().map(|point| pixel(point, panel)).collect_vec();
    let offset = MARKER_SPACING * (index + 1) / (all.len() + 1);
    for x in panel.plotting_area().get_pixel_range().0.skip(offset).step_by(MARKER_SPACING) {
        let passed = pixels.partition_point(|pixel| pixel.0 <= x);
        if let Some(shape) = *marker
            && (1..pixels.len()).contains(&passed)
        {
            let [(x0, y0), (x1, y1)] = [pixels[passed - 1], pixels[passed]];
            page.marker(shape, (x, y0 + (y1 - y0) * (x - x0) / (x1 - x0)), *colour)?;
        }
    }
    Ok(())
}

/// Points that coincide share one label, since only the last one's marker shows.
fn draw_labels(all: &[Series], lines: Vec<Segment>, panel: &Panel, page: &Page) -> Drawn {
    let points = all.iter().flat_map(|series| &series.points);
    let (x, y) = panel.plotting_area().get_pixel_range();
    let bounds = Area { left: x.start, top: y.start - 10, right: x.end + 16, bottom: y.end - 3 };
    let pixels = points.clone().map(|point| pixel(point, panel)).collect();
    let mut labels = Labels { bounds, points: pixels, lines, placed: Vec::new() };
    let named = points.filter_map(|point| Some((pixel(point, panel), point.label.as_ref()?)));
    for (at, names) in &named.sorted_by_key(|((x, y), _)| (*y, *x)).chunk_by(|(at, _)| *at) {
        let text = names.map(|(_, name)| name).join(", ");
        let text = Font::SMALL.truncate(&text, bounds.width() / 2);
        let Some(Label { area, leader }) = labels.place(at, Font::SMALL.width(&text) + 4) else {
            continue;
        };
        leader.iter().try_for_each(|it| page.root.draw(&PathElement::new(it, Colour::MUTED)))?;
        let style = Font::SMALL.style(Colour::TEXT, HPos::Left);
        page.root.draw_text(&text, &style, (area.left + 2, area.top + area.height() / 2))?;
    }
    Ok(())
}

fn pixel(point: &Point, panel: &Panel) -> Pixel {
    panel.backend_coord(&(point.x, point.y))
}

/// Draws a series' line and error bars, and returns them for labels to avoid.
fn draw_lines(series: &Series, panel: &mut Panel, page: &Page) -> Drawn<Vec<Segment>> {
    let mut segments = Vec::new();
    if series.line != Line::None {
        // Points on one pixel are drawn once, or an SVG would grow with the number of seeds.
        let points = series.points.iter().dedup_by(|a, b| pixel(a, panel) == pixel(b, panel));
        let points = points.collect_vec();
        segments.extend(points.windows(2).map(|pair| [0, 1].map(|end| pixel(pair[end], panel))));
        let style = series.colour.stroke_width(series.line_width() as u32);
        panel.draw_series(LineSeries::new(points.iter().map(|it| (it.x, it.y)), style))?;
    }
    if series.line == Line::Banded {
        return Ok(segments);
    }
    // plotters' own error bar has a circle in the middle, which shows behind other markers.
    for &Point { x, y, x_interval, y_interval, .. } in &series.points {
        let across = x_interval.map(|it| ([(it.low, y), (it.high, y)], (0, 4)));
        let up = y_interval.map(|it| ([(x, it.low), (x, it.high)], (4, 0)));
        for (ends, (dx, dy)) in across.into_iter().chain(up) {
            let bar = ends.map(|end| panel.backend_coord(&end));
            let caps = bar.map(|(x, y)| [(x - dx, y - dy), (x + dx, y + dy)]);
            for segment in caps.into_iter().chain([bar]).filter(|_| bar[0] != bar[1]) {
                page.root.draw(&PathElement::new(segment, series.colour))?;
                segments.push(segment);
            }
        }
    }
    Ok(segments)
}

fn mark_points(series: &Series, panel: &Panel, page: &mut Page) -> Drawn {
    for point in &series.points {
        let at = pixel(point, panel);
        match series.marker {
            Some(shape) => page.marker(shape, at, series.colour)?,
            None if point.hollow => page.root.draw(&Circle::new(at, 3, series.colour.filled()))?,
            None => page.fill(Area::around(at, 2), series.colour)?,
        }
        if point.hollow {
            let radius = if series.marker.is_some() { 3 } else { 2 };
            page.root.draw(&Circle::new(at, radius, Colour::PAPER.filled()))?;
        }
        page.tooltips.extend(point.tooltip.clone().map(|text| (Area::around(at, 11), text)));
    }
    Ok(())
}
