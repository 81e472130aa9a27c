//! A list of shapes that grows down the page, and the captions and legends that all figures have.

use super::{Font, Ink};
use crate::report::text::printable;

/// The space around a figure.
pub const MARGIN: i32 = 14;
const SWATCH_WIDTH: i32 = 22;
/// The outlines of markers around their centres. The first, a disc, has none.
const MARKERS: [&[Pixel]; 5] = [
    &[],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (6, 4), (-6, 4)],
    &[(0, -6), (6, 0), (0, 6), (-6, 0)],
    &[(0, 6), (6, -4), (-6, -4)],
];

/// Across and down from the top left corner.
pub type Pixel = (i32, i32);

/// A rectangle, without its right and bottom edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

impl Area {
    pub fn new((left, top): Pixel, width: i32, height: i32) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn around((x, y): Pixel, radius: i32) -> Self {
        Self::new((x - radius, y - radius), 2 * radius, 2 * radius)
    }

    pub fn width(self) -> i32 {
        self.right - self.left
    }

    pub fn height(self) -> i32 {
        self.bottom - self.top
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }
}

/// Which part of a text lies at its position.
#[derive(Clone, Copy, Debug)]
pub enum Align {
    Left,
    Centre,
    Right,
}

#[derive(Debug)]
pub(super) enum Shape {
    Block(Area),
    Path(Vec<Pixel>, i32),
    Polygon(Vec<Pixel>),
    Disc(Pixel, i32),
    Text(String, Pixel, Align, Font),
}

/// The words around a figure.
#[derive(Clone, Debug, Default)]
pub struct Caption {
    pub title: String,
    pub subtitle: String,
    /// Small print, below the figure.
    pub notes: Vec<String>,
}

/// The sample beside a name in a legend.
#[derive(Clone, Copy, Debug)]
pub enum Swatch {
    /// A block of this width and height.
    Block(Ink, i32, i32),
    /// A line of this width, and a marker.
    Series(Ink, i32, Option<usize>),
}

/// Shapes in the order of drawing, and the details that a page shows on hover.
#[derive(Debug)]
pub struct Canvas {
    pub width: i32,
    /// How far down the page is used.
    pub height: i32,
    pub tips: Vec<(Area, String)>,
    pub(super) shapes: Vec<(Ink, Shape)>,
}

impl Canvas {
    pub(super) fn new(width: i32) -> Self {
        Self { width, height: MARGIN, tips: Vec::new(), shapes: Vec::new() }
    }

    /// The width between the margins.
    pub fn room(&self) -> i32 {
        self.width - 2 * MARGIN
    }

    /// Takes a strip of the page, and gives its top.
    pub fn advance(&mut self, height: i32) -> i32 {
        self.height += height;
        self.height - height
    }

    pub fn block(&mut self, area: Area, ink: Ink) {
        self.shapes.push((ink, Shape::Block(area)));
    }

    pub fn path(&mut self, points: Vec<Pixel>, width: i32, ink: Ink) {
        self.shapes.push((ink, Shape::Path(points, width)));
    }

    /// Each number has a shape of its own, so that colour is never the only clue.
    pub fn marker(&mut self, number: usize, (x, y): Pixel, ink: Ink) {
        let shape = match MARKERS[number % MARKERS.len()] {
            [] => Shape::Disc((x, y), 5),
            outline => Shape::Polygon(outline.iter().map(|(dx, dy)| (x + dx, y + dy)).collect()),
        };
        self.shapes.push((ink, shape));
    }

    pub fn hollow(&mut self, centre: Pixel) {
        self.shapes.push((Ink::PAPER, Shape::Disc(centre, 3)));
    }

    /// The hollow form of a cloud's dot, which [`Self::hollow`] would wipe out.
    pub fn small_ring(&mut self, centre: Pixel, ink: Ink) {
        self.shapes.extend([(ink, Shape::Disc(centre, 3)), (Ink::PAPER, Shape::Disc(centre, 2))]);
    }

    /// One line of text, with its middle at the height of `at`.
    pub fn text(&mut self, text: &str, at: Pixel, align: Align, font: Font, ink: Ink) {
        self.shapes.push((ink, Shape::Text(printable(text), at, align, font)));
    }

    /// Text across the page, in as many lines as it needs.
    pub fn paragraph(&mut self, text: &str, font: Font, ink: Ink) {
        for line in font.wrap(text, self.room()) {
            let middle = self.advance(font.line_height()) + font.line_height() / 2;
            self.text(&line, (MARGIN, middle), Align::Left, font, ink);
        }
    }

    pub fn heading(&mut self, caption: &Caption) {
        self.paragraph(&caption.title, Font::TITLE, Ink::TEXT);
        self.paragraph(&caption.subtitle, Font::BODY, Ink::MUTED);
        self.advance(8);
    }

    pub fn notes(&mut self, caption: &Caption) {
        self.advance(if caption.notes.is_empty() { 0 } else { 6 });
        caption.notes.iter().for_each(|note| self.paragraph(note, Font::SMALL, Ink::MUTED));
    }

    /// Entries side by side, in as many rows as they need.
    pub fn legend<'a>(&mut self, entries: impl IntoIterator<Item = (Swatch, &'a str)>) {
        const GAP: i32 = 6;
        let (font, mut left, mut middle) = (Font::BODY, self.width, 0);
        for (swatch, name) in entries {
            let lines = font.wrap(name, self.room() - SWATCH_WIDTH - GAP);
            let width = SWATCH_WIDTH + GAP + lines.iter().map(|l| font.width(l)).max().unwrap_or(0);
            for (index, line) in lines.iter().enumerate() {
                if left + width > self.width - MARGIN || lines.len() > 1 {
                    left = MARGIN;
                    middle = self.advance(font.line_height()) + font.line_height() / 2;
                }
                if index == 0 {
                    self.swatch(swatch, (left + SWATCH_WIDTH / 2, middle));
                }
                self.text(line, (left + SWATCH_WIDTH + GAP, middle), Align::Left, font, Ink::TEXT);
            }
            left += if lines.len() > 1 { self.width } else { width + 3 * GAP };
        }
        self.advance(8);
    }

    fn swatch(&mut self, swatch: Swatch, (x, y): Pixel) {
        match swatch {
            Swatch::Block(ink, width, height) => {
                self.block(Area::new((x - width / 2, y - height / 2), width, height), ink);
            }
            Swatch::Series(ink, width, marker) => {
                if width > 0 {
                    self.path(
                        vec![(x - SWATCH_WIDTH / 2, y), (x + SWATCH_WIDTH / 2, y)],
                        width,
                        ink,
                    );
                }
                marker.into_iter().for_each(|number| self.marker(number, (x, y), ink));
            }
        }
    }
}
