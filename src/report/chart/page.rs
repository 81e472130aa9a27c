//! The house style: plotters' drawing area, filled from the top down.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::labels::Pixel;
use super::{Area, Axis, Backend, Colour, Figure, Font, IN_MEMORY};

const MARGIN: i32 = 14;
/// The space between a label and its axis or swatch.
const GAP: i32 = 8;
const SWATCH_WIDTH: i32 = 22;
/// The corners of markers around their centres. The first is a circle, and has none.
const MARKERS: [&[Pixel]; 5] = [
    &[],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (6, 4), (-6, 4)],
    &[(0, -6), (6, 0), (0, 6), (-6, 0)],
    &[(0, 6), (6, -4), (-6, -4)],
];

/// A pair of axes, on which series are drawn in the data's own units.
pub type Panel<'a> = ChartContext<'a, Backend<'a>, Cartesian2d<Axis, Axis>>;
pub type Drawn<T = ()> = DrawResult<T, Backend<'static>>;

/// The words around a figure.
#[derive(Clone, Debug, Default)]
pub struct Caption {
    pub title: String,
    pub subtitle: String,
    /// These stand below the figure, in small print.
    pub notes: Vec<String>,
}

/// The sample beside a name in a legend: a bar, a marker, or both.
#[derive(Clone, Copy, Debug)]
pub struct Swatch {
    pub colour: Colour,
    pub bar: (i32, i32),
    pub marker: Option<usize>,
}

impl Swatch {
    pub fn bar(colour: Colour, width: i32, height: i32) -> Self {
        Self { colour, bar: (width, height), marker: None }
    }
}

/// A drawing area, and how much of it is used.
pub struct Page<'a> {
    pub root: DrawingArea<Backend<'a>, Shift>,
    pub tooltips: Vec<(Area, String)>,
    width: i32,
    pub(super) height: i32,
    /// All panels leave this width for their y labels, so that they line up.
    pub(super) y_labels: i32,
}

impl<'a> Page<'a> {
    pub(super) fn new(backend: Backend<'a>, y_labels: i32) -> Self {
        let (width, root) = (backend.get_size().0 as i32, backend.into_drawing_area());
        root.fill(&Colour::PAPER).expect(IN_MEMORY);
        Self { root, tooltips: Vec::new(), width, height: MARGIN, y_labels }
    }

    /// Takes up a strip of the page, and returns its middle.
    fn advance(&mut self, height: i32) -> i32 {
        self.reserve(height) + height / 2
    }

    /// Leaves a strip of the page free, and returns its top.
    pub fn reserve(&mut self, height: i32) -> i32 {
        self.height += height;
        self.height - height
    }

    pub(super) fn figure(&mut self, figure: &dyn Figure) -> Drawn {
        let Caption { title, subtitle, notes } = figure.caption();
        self.paragraph(title, Font::TITLE, Colour::TEXT)?;
        self.paragraph(subtitle, Font::BODY, Colour::MUTED)?;
        self.advance(GAP);
        figure.draw(self)?;
        notes.iter().try_for_each(|note| self.paragraph(note, Font::SMALL, Colour::MUTED))?;
        self.advance(MARGIN);
        Ok(())
    }

    /// Writes text across the page, in as many lines as it needs.
    pub fn paragraph(&mut self, text: &str, font: Font, colour: Colour) -> Drawn {
        font.wrap(text, self.width - 2 * MARGIN).iter().try_for_each(|line| {
            let middle = self.advance(font.line_height());
            self.root.draw_text(line, &font.style(colour, HPos::Left), (MARGIN, middle))
        })
    }

    /// Sets entries side by side, in as many rows as they need. plotters' own legend would cover
    /// the data, and cannot wrap.
    pub fn legend<'b>(&mut self, entries: impl IntoIterator<Item = (Swatch, &'b str)>) -> Drawn {
        let (font, indent, right) = (Font::BODY, SWATCH_WIDTH + 6, self.width - MARGIN);
        let (mut x, mut y) = (right, 0);
        for (Swatch { colour, bar: (width, height), marker }, name) in entries {
            let lines = font.wrap(name, right - MARGIN - indent);
            for (index, line) in lines.iter().enumerate() {
                if lines.len() > 1 || x + indent + font.width(line) > right {
                    (x, y) = (MARGIN, self.advance(font.line_height()));
                }
                if index == 0 {
                    let centre = x + SWATCH_WIDTH / 2;
                    let bar = Area::new((centre - width / 2, y - height / 2), width, height);
                    self.fill(bar, colour)?;
                    marker.iter().try_for_each(|&shape| self.marker(shape, (centre, y), colour))?;
                }
                self.root.draw_text(
                    line,
                    &font.style(Colour::TEXT, HPos::Left),
                    (x + indent, y),
                )?;
                x += if lines.len() > 1 { right } else { indent + font.width(line) + 18 };
            }
        }
        self.advance(GAP);
        Ok(())
    }

    /// Adds a panel of `height` between its axes, with the `shaded` spans of x behind its grid.
    /// An axis may have an empty title, as the x axis of an upper panel does.
    pub fn panel(
        &mut self,
        (x, y): (&Axis, &Axis),
        height: i32,
        shaded: &[(f64, f64)],
    ) -> Drawn<Panel<'a>> {
        let (font, width, has_grid) = (Font::SMALL, self.width, y.is_numeric());
        self.paragraph(&y.title, font, Colour::TEXT)?;
        self.advance(if has_grid { 12 } else { 4 });
        let ticks = |axis: &Axis, count, widest| {
            let ticks = axis.ticks(count).into_iter();
            ticks.map(|(at, label)| (at, font.truncate(&label, widest))).collect_vec()
        };
        let y_ticks = ticks(y, height / 45 + 1, (width - 2 * MARGIN) / 4);
        let widths = y_ticks.iter().map(|(_, label)| font.width(label));
        self.y_labels = widths.fold(self.y_labels, i32::max);
        let (mut left, mut right) = (MARGIN + self.y_labels + GAP, width - MARGIN - GAP);
        let x_ticks = ticks(x, (right - left) / 75 + 1, 150);
        // The panel narrows if a label would stick out of the page.
        for (at, label) in &x_ticks {
            let (middle, half) = (x.map(at, (left, right)), font.width(label) / 2 + 4);
            (left, right) = (left + (half - middle).max(0), right - (middle + half - width).max(0));
        }
        let x = x.with_ticks(x_ticks, right - left, |label| Font::SMALL.width(label) + 6);
        let y = y.with_ticks(y_ticks, height, |_| Font::SMALL.line_height());

        let (title, top) = (font.truncate(&x.title, right - left + 20), self.height);
        let below = if title.is_empty() { 22 } else { 43 };
        self.advance(height + below + GAP);
        let area = self.root.clone().shrink((0, top), (right + 1, height + 1 + below));
        let mut panel = ChartBuilder::on(&area)
            .y_label_area_size(left)
            .x_label_area_size(below)
            .build_cartesian_2d(x.clone(), y)?;
        let spans = shaded.iter().filter(|(from, _)| *from < x.range().end);
        let spans = spans.map(|&(from, to)| [from, to].map(|at| x.map(&at, (left, right))));
        for [from, to] in spans.sorted().dedup() {
            self.fill(Area::new((from, top), (to - from).max(2), height), Colour::SHADE)?;
        }
        // The mesh has one style for both axis lines, so the y axis, which has none, goes alone.
        panel
            .configure_mesh()
            .disable_x_axis()
            .disable_x_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(Colour::GRID.mix(has_grid.into()))
            .axis_style(TRANSPARENT)
            .set_all_tick_mark_size(GAP / 2)
            .label_style(
                font.style(if has_grid { Colour::MUTED } else { Colour::TEXT }, HPos::Right),
            )
            .draw()?;
        panel
            .configure_mesh()
            .disable_y_axis()
            .disable_mesh()
            .axis_style(Colour::MUTED)
            .set_all_tick_mark_size(5)
            .label_style(font.style(Colour::MUTED, HPos::Center))
            .axis_desc_style(font.style(Colour::TEXT, HPos::Center))
            .x_desc(title)
            .draw()?;
        for at in x.breaks.iter().map(|it| x.map(&it.start, (left, right))) {
            self.fill(Area::new((at - 3, top), 7, height + 4), Colour::MUTED)?;
            self.fill(Area::new((at - 2, top), 5, height + 4), Colour::PAPER)?;
        }
        Ok(panel)
    }

    pub fn fill(&self, Area { left, top, right, bottom }: Area, colour: Colour) -> Drawn {
        self.root.draw(&Rectangle::new([(left, top), (right, bottom)], colour.filled()))
    }

    /// Each series has a shape of its own, so that colour is never the only clue.
    pub fn marker(&self, shape: usize, at: Pixel, colour: Colour) -> Drawn {
        match MARKERS[shape % MARKERS.len()] {
            [] => self.root.draw(&Circle::new(at, 5, colour.filled())),
            corners => self.root.draw(&(EmptyElement::at(at) + Polygon::new(corners, colour))),
        }
    }
}
