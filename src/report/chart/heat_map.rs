//! One value for each pair of two settings, as a grid of tints.

use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{Axis, Caption, Colour, Drawn, Figure, Font, Page, Swatch};

const ROW_HEIGHT: i32 = 30;
const MAX_HEIGHT: i32 = 600;
const LEGEND_STEPS: u8 = 5;

/// A grid whose cells are darker where the value is greater.
#[derive(Clone, Debug)]
pub struct HeatMap {
    pub caption: Caption,
    /// Both axes hold categories.
    pub x: Axis,
    pub y: Axis,
    /// The cells go row by row, and `None` stays blank.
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
    fn caption(&self) -> &Caption {
        &self.caption
    }

    fn draw(&self, page: &mut Page) -> Drawn {
        let sorted = self.cells.iter().flatten().sorted_by(|a, b| a.value.total_cmp(&b.value));
        let sorted = sorted.collect_vec();
        let (low, high) = self.range;
        let level = |value: f64| if high > low { (value - low) / (high - low) } else { 0.0 };

        let samples = (0..LEGEND_STEPS).filter_map(|step| {
            let wanted = f64::from(step) / f64::from(LEGEND_STEPS - 1);
            sorted.get(sorted.partition_point(|c| level(c.value) < wanted)).or(sorted.last())
        });
        let samples = samples.dedup_by(|a, b| a.text == b.text);
        page.legend(
            samples.map(|c| (Swatch::bar(Colour::heat(level(c.value)), 20, 14), &*c.text)),
        )?;

        let [columns, rows] = [&self.x, &self.y].map(|axis| axis.range().end as i32);
        let height = (ROW_HEIGHT * rows).min(MAX_HEIGHT);
        let panel = page.panel((&self.x, &self.y.clone().reversed()), height, &[])?;
        let area = panel.plotting_area();
        let width = area.dim_in_pixel().0 as i32 / columns;
        for ((row, column), cell) in (0..rows).cartesian_product(0..columns).zip(&self.cells) {
            let Some(Cell { value, text }) = cell else { continue };
            let (x, y, level) = (f64::from(column), f64::from(row), level(*value));
            area.draw(&Rectangle::new([(x, y), (x + 1.0, y + 1.0)], Colour::heat(level).filled()))?;
            if Font::SMALL.width(text) + 4 <= width && height / rows >= 16 {
                let colour = if level > 0.6 { Colour::PAPER } else { Colour::TEXT };
                let style = Font::SMALL.style(colour, HPos::Center);
                area.draw(&Text::new(&**text, (x + 0.5, y + 0.5), style))?;
            }
        }
        Ok(())
    }
}
