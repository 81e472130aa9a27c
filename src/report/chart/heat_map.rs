//! One value for each pair of two settings, as a grid of tints.

use itertools::Itertools;

use super::{Align, Area, Canvas, Caption, Figure, Font, Ink, MARGIN, Ruler, Swatch};

const ROW_HEIGHT: i32 = 30;
const MAX_HEIGHT: i32 = 600;
const LEGEND_STEPS: u8 = 5;

/// A grid whose cells are darker where the value is greater.
#[derive(Clone, Debug)]
pub struct HeatMap {
    pub caption: Caption,
    pub x_title: String,
    pub y_title: String,
    /// From left to right.
    pub columns: Vec<String>,
    /// From the top down.
    pub rows: Vec<String>,
    /// Row by row; `None` stays blank.
    pub cells: Vec<Option<Cell>>,
    /// The least and greatest value of the scale of tints, which several maps may share.
    pub range: (f64, f64),
}

/// A value, and how it reads.
#[derive(Clone, Debug)]
pub struct Cell {
    pub value: f64,
    pub text: String,
}

impl Figure for HeatMap {
    fn title(&self) -> &str {
        &self.caption.title
    }

    fn draw(&self, canvas: &mut Canvas) {
        let sorted = self.cells.iter().flatten().sorted_by(|a, b| a.value.total_cmp(&b.value));
        let sorted = sorted.collect_vec();
        let (low, high) = self.range;
        let level = |value: f64| if high > low { (value - low) / (high - low) } else { 0.0 };

        canvas.heading(&self.caption);
        let samples = (0..LEGEND_STEPS).filter_map(|step| {
            let wanted = f64::from(step) / f64::from(LEGEND_STEPS - 1);
            sorted.get(sorted.partition_point(|c| level(c.value) < wanted)).or(sorted.last())
        });
        let samples = samples.dedup_by(|a, b| a.text == b.text);
        canvas
            .legend(samples.map(|c| (Swatch::Block(Ink::heat(level(c.value)), 20, 14), &*c.text)));
        canvas.paragraph(&self.y_title, Font::SMALL, Ink::TEXT);

        let names = self.rows.iter().map(|name| Font::SMALL.fit(name, canvas.room() / 4));
        let names = names.collect_vec();
        let left = MARGIN + 8 + names.iter().map(|name| Font::SMALL.width(name)).max().unwrap_or(0);
        let height = (ROW_HEIGHT * self.rows.len() as i32).min(MAX_HEIGHT);
        let area = Area::new((left, canvas.advance(height)), canvas.width - MARGIN - left, height);
        let ticks = (0..).map(|index| f64::from(index) + 0.5).zip(self.columns.iter().cloned());
        let (title, high_x) = (self.x_title.clone(), self.columns.len() as f64);
        let x = Ruler { title, low: 0.0, high: high_x, ticks: ticks.collect() };
        let edge = |row: usize| area.top + (row * height as usize / self.rows.len()) as i32;
        let mut named_to = i32::MIN;
        for (row, (name, cells)) in
            names.iter().zip(self.cells.chunks(self.columns.len())).enumerate()
        {
            let (top, bottom) = (edge(row), edge(row + 1));
            let middle = (top + bottom) / 2;
            if middle >= named_to {
                canvas.text(name, (left - 8, middle), Align::Right, Font::SMALL, Ink::MUTED);
                named_to = middle + Font::SMALL.line_height();
            }
            for (column, cell) in cells.iter().enumerate() {
                let [left, right] = [column, column + 1].map(|edge| x.x(edge as f64, area));
                if let Some(cell) = cell.as_ref().filter(|_| left < right && top < bottom) {
                    draw_cell(cell, level(cell.value), Area { left, top, right, bottom }, canvas);
                }
            }
        }
        x.draw_below(area, canvas);
        x.draw_title(area, canvas);
        canvas.notes(&self.caption);
    }
}

fn draw_cell(cell: &Cell, level: f64, area: Area, canvas: &mut Canvas) {
    canvas.block(area, Ink::heat(level));
    if Font::SMALL.width(&cell.text) + 4 <= area.width() && area.height() >= 16 {
        let centre = ((area.left + area.right) / 2, (area.top + area.bottom) / 2);
        let ink = if level > 0.6 { Ink::PAPER } else { Ink::TEXT };
        canvas.text(&cell.text, centre, Align::Centre, Font::SMALL, ink);
    }
}
