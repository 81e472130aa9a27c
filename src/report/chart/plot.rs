//! Lines and points on two axes.

use itertools::Itertools;

use super::canvas::Pixel;
use super::{Align, Area, Axis, Canvas, Caption, Figure, Font, Ink, MARGIN, Ruler, Swatch};
use crate::experiment::Interval;

/// The distance between the markers that tell one curve from another.
const MARKER_SPACING: i32 = 130;

/// Lines and points on two axes, with a legend.
#[derive(Clone, Debug)]
pub struct Plot {
    pub caption: Caption,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    pub band: Option<Band>,
    /// Of the area between the axes, in pixels.
    pub height: i32,
}

/// Shaded stretches of the x axis.
#[derive(Clone, Debug)]
pub struct Band {
    pub name: String,
    pub spans: Vec<(f64, f64)>,
}

/// How a series' points are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// Not at all.
    None,
    /// In their order, with a marker on each.
    Joined,
    /// As a curve, with a marker now and then. The points must run from left to right.
    Curve,
    /// As a thin curve without markers.
    Thin,
}

/// Points that belong together. One without a name is left out of the legend.
#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    pub ink: Ink,
    /// Which shape marks its points; `None` for small dots, as in a cloud.
    pub marker: Option<usize>,
    pub line: Line,
    pub points: Vec<Point>,
}

impl Series {
    /// A series with the colour and marker of position `index`.
    pub fn new(name: impl Into<String>, index: usize, line: Line, points: Vec<Point>) -> Self {
        let marker = (line != Line::Thin).then_some(index);
        Self { name: name.into(), ink: Ink::series(index), marker, line, points }
    }

    fn line_width(&self) -> i32 {
        match self.line {
            Line::None => 0,
            Line::Thin => 1,
            Line::Joined => 2,
            Line::Curve => 3,
        }
    }
}

/// One point of a series.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Drawn as a whisker.
    pub x_interval: Option<Interval>,
    /// Drawn as a whisker.
    pub y_interval: Option<Interval>,
    /// For a value that is only a lower bound.
    pub hollow: bool,
    /// Written beside it, if there is room.
    pub label: Option<String>,
    /// What a page shows on hover.
    pub tip: Option<String>,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, ..Self::default() }
    }
}

impl Plot {
    pub fn new(caption: Caption, x: Axis, y: Axis, series: Vec<Series>) -> Self {
        Self { caption, x, y, series, band: None, height: 300 }
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn frame(&self, canvas: &mut Canvas) -> Frame {
        let reach =
            |value: f64, interval: Option<Interval>| [value, interval.map_or(value, |i| i.high)];
        let y =
            self.y.ruler(self.points().flat_map(|p| reach(p.y, p.y_interval)), self.height / 45);
        let labels = y.ticks.iter().map(|(_, label)| Font::SMALL.width(label)).max().unwrap_or(0);
        let left = MARGIN + labels + 8;
        let width = canvas.width - MARGIN - 8 - left;
        let x = self.x.ruler(self.points().flat_map(|p| reach(p.x, p.x_interval)), width / 70);
        canvas.paragraph(&y.title, Font::SMALL, Ink::TEXT);
        canvas.advance(12);
        Frame { area: Area::new((left, canvas.advance(self.height)), width, self.height), x, y }
    }
}

impl Figure for Plot {
    fn title(&self) -> &str {
        &self.caption.title
    }

    fn draw(&self, canvas: &mut Canvas) {
        canvas.heading(&self.caption);
        let series = self.series.iter().map(|series| {
            let swatch = match (series.line, series.marker) {
                (Line::None, None) => Swatch::Block(series.ink, 4, 4),
                _ => Swatch::Series(series.ink, series.line_width(), series.marker),
            };
            (swatch, series.name.as_str())
        });
        let band = self.band.iter().map(|band| (Swatch::Block(Ink::SHADE, 20, 14), &*band.name));
        canvas.legend(series.chain(band).filter(|(_, name)| !name.is_empty()));

        let frame = self.frame(canvas);
        frame.draw_background(self.band.as_ref(), canvas);
        for series in self.series.iter().sorted_by_key(|series| series.line != Line::Thin) {
            frame.draw_line(series, canvas);
        }
        for (index, series) in self.series.iter().enumerate() {
            match series.line {
                Line::Thin => {}
                Line::Curve => frame.mark_curve(series, (index + 1, self.series.len() + 1), canvas),
                Line::None | Line::Joined => frame.mark_points(series, canvas),
            }
        }
        frame.draw_labels(&self.series, canvas);
        canvas.notes(&self.caption);
    }
}

/// The area between the axes.
struct Frame {
    area: Area,
    x: Ruler,
    y: Ruler,
}

impl Frame {
    fn place(&self, x: f64, y: f64) -> Pixel {
        (self.x.x(x, self.area), self.y.y(y, self.area))
    }

    fn draw_background(&self, band: Option<&Band>, canvas: &mut Canvas) {
        let area = self.area;
        let spans = band.iter().flat_map(|band| &band.spans).filter(|span| span.0 < self.x.high);
        let spans = spans.map(|&(from, to)| (self.x.x(from, area), self.x.x(to, area)));
        for (left, right) in spans.sorted().dedup() {
            canvas.block(Area { left, right: right.max(left + 2), ..area }, Ink::SHADE);
        }
        for (value, label) in &self.y.ticks {
            let y = self.y.y(*value, area);
            canvas.block(Area { top: y, bottom: y + 1, ..area }, Ink::GRID);
            canvas.text(label, (area.left - 8, y), Align::Right, Font::SMALL, Ink::MUTED);
        }
        self.x.draw_below(area, canvas);
        self.x.draw_title(area, canvas);
    }

    fn pixels(&self, series: &Series) -> Vec<Pixel> {
        series.points.iter().map(|point| self.place(point.x, point.y)).dedup().collect()
    }

    fn draw_line(&self, series: &Series, canvas: &mut Canvas) {
        if series.line != Line::None {
            canvas.path(self.pixels(series), series.line_width(), series.ink);
        }
    }

    /// Each curve's markers have their own turn, so a curve that another hides still shows.
    fn mark_curve(&self, series: &Series, (turn, turns): (usize, usize), canvas: &mut Canvas) {
        let (pixels, Some(marker)) = (self.pixels(series), series.marker) else { return };
        let first = self.area.left + MARKER_SPACING * turn as i32 / turns as i32;
        for x in (first..self.area.right).step_by(MARKER_SPACING as usize) {
            let passed = pixels.partition_point(|pixel| pixel.0 <= x);
            if (1..pixels.len()).contains(&passed) {
                canvas.marker(marker, (x, pixels[passed - 1].1), series.ink);
            }
        }
    }

    fn mark_points(&self, series: &Series, canvas: &mut Canvas) {
        for point in &series.points {
            let at = self.place(point.x, point.y);
            let across = point.x_interval.map(|i| [i.low, i.high].map(|x| self.place(x, point.y)));
            let up = point.y_interval.map(|i| [i.low, i.high].map(|y| self.place(point.x, y)));
            for ends in across.into_iter().chain(up).filter(|[a, b]| a != b) {
                canvas.path(ends.to_vec(), 1, series.ink);
                let (dx, dy) = if ends[0].0 == ends[1].0 { (4, 0) } else { (0, 4) };
                for (x, y) in ends {
                    canvas.path(vec![(x - dx, y - dy), (x + dx, y + dy)], 1, series.ink);
                }
            }
            match series.marker {
                Some(marker) => canvas.marker(marker, at, series.ink),
                None if point.hollow => canvas.small_ring(at, series.ink),
                None => canvas.block(Area::around(at, 2), series.ink),
            }
            if point.hollow && series.marker.is_some() {
                canvas.hollow(at);
            }
            canvas.tips.extend(point.tip.clone().map(|tip| (Area::around(at, 11), tip)));
        }
    }

    /// Puts each label at the first corner of its point where it covers no other, and no marker.
    fn draw_labels(&self, series: &[Series], canvas: &mut Canvas) {
        let points = || series.iter().filter(|s| s.marker.is_some()).flat_map(|s| &s.points);
        let mut taken = points().map(|p| Area::around(self.place(p.x, p.y), 6)).collect_vec();
        for point in series.iter().flat_map(|series| &series.points) {
            let Some(label) = &point.label else { continue };
            let label = Font::SMALL.fit(label, self.area.width() / 2);
            let ((x, y), width) = (self.place(point.x, point.y), Font::SMALL.width(&label));
            let corners = [y - 21, y + 7].into_iter().cartesian_product([x + 8, x - 8 - width]);
            let mut spots = corners.map(|(top, left)| Area::new((left, top), width, 14));
            let is_free = |spot: &Area| {
                (self.area.left..=canvas.width - width).contains(&spot.left)
                    && spot.bottom <= self.area.bottom
                    && !taken.iter().any(|other| other.overlaps(*spot))
            };
            if let Some(spot) = spots.find(is_free) {
                canvas.text(&label, (spot.left, spot.top + 7), Align::Left, Font::SMALL, Ink::TEXT);
                taken.push(spot);
            }
        }
    }
}
