//! Charts, drawn with plotters in one style.
//!
//! A [`Figure`] adds a legend and one or more panels to a [`Page`], from the top down. A panel is
//! plotters' `ChartContext`, so any of plotters' series can be drawn on it.

mod axis;
mod backend;
mod colour;
mod font;
mod heat_map;
mod labels;
mod page;
mod plot;

use plotters::prelude::*;

pub(super) use axis::{Axis, time_label};
use backend::{Backend, SCALE};
pub(super) use colour::Colour;
pub(super) use font::Font;
pub(super) use heat_map::{Cell, HeatMap};
pub(super) use labels::Area;
pub(super) use page::{Caption, Drawn, Page, Panel, Swatch};
pub(super) use plot::{Line, Plot, Point, Series, Shading, draw_series};

/// The width of a chart's SVG file, in pixels. Its PNG has twice as many.
pub(super) const WIDE: i32 = 880;
const IN_MEMORY: &str = "drawing in memory cannot fail";

/// One captioned part of a chart.
pub(super) trait Figure: Send + Sync {
    fn caption(&self) -> &Caption;

    /// Draws what lies between the caption's heading and its notes.
    fn draw(&self, page: &mut Page) -> Drawn;
}

/// A picture that can be had as SVG or PNG. The same results give the same bytes.
pub struct Chart {
    name: String,
    figures: Vec<Box<dyn Figure>>,
}

impl Chart {
    /// A chart of one or more figures, each below the one before.
    pub(super) fn new(name: impl Into<String>, figures: Vec<impl Figure + 'static>) -> Self {
        Self {
            name: name.into(),
            figures: figures.into_iter().map(|it| Box::new(it) as _).collect(),
        }
    }

    /// The name of its files, without an extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The chart as an SVG document.
    pub fn svg(&self) -> String {
        self.layout(WIDE).svg
    }

    /// The chart as a PNG file.
    pub fn png(&self) -> Vec<u8> {
        let (height, y_labels) = self.measure(WIDE);
        let size = ((WIDE * SCALE) as u32, (height * SCALE) as u32);
        let (mut pixels, mut file) = (vec![0; 3 * size.0 as usize * size.1 as usize], Vec::new());
        self.draw(Backend::Bitmap(BitMapBackend::with_buffer(&mut pixels, size)), y_labels);
        // plotters' own encoder can only write to a path.
        let mut encoder = png::Encoder::new(&mut file, size.0, size.1);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Up);
        encoder.write_header().and_then(|mut out| out.write_image_data(&pixels)).expect(IN_MEMORY);
        file
    }

    pub(super) fn title(&self) -> &str {
        &self.figures[0].caption().title
    }

    /// The chart as SVG of any width, with its tooltips.
    pub(super) fn layout(&self, width: i32) -> Layout {
        let (mut svg, (height, y_labels)) = (String::new(), self.measure(width));
        let backend = SVGBackend::with_string(&mut svg, (width as u32, height as u32));
        let tooltips = self.draw(Backend::Svg(backend), y_labels).tooltips;
        Layout { height, tooltips, svg }
    }

    /// A backend needs its size in advance, so a draft gives the height and the y labels' width.
    fn measure(&self, width: i32) -> (i32, i32) {
        let mut draft = String::new();
        let backend = SVGBackend::with_string(&mut draft, (width as u32, 1 << 28));
        let page = self.draw(Backend::Svg(backend), 0);
        (page.height, page.y_labels)
    }

    fn draw<'a>(&self, backend: Backend<'a>, y_labels: i32) -> Page<'a> {
        let mut page = Page::new(backend, y_labels);
        self.figures.iter().try_for_each(|figure| page.figure(&**figure)).expect(IN_MEMORY);
        page
    }
}

/// A chart as SVG at one width.
pub(super) struct Layout {
    pub height: i32,
    /// What a web page shows while the pointer is over an area.
    pub tooltips: Vec<(Area, String)>,
    svg: String,
}

impl Layout {
    pub fn svg(&self) -> String {
        self.svg.clone()
    }
}
