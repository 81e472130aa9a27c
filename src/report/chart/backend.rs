//! plotters' SVG and bitmap backends behind one type, so that a chart is written once.

use std::convert::Infallible;

use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};
use plotters_backend::{BackendColor, BackendStyle, BackendTextStyle, DrawingErrorKind};

use super::labels::Pixel;
use super::{Font, IN_MEMORY};

/// A PNG has this many pixels for each of the SVG's, so that it stays sharp on dense screens.
pub const SCALE: i32 = 2;

type Done = Result<(), DrawingErrorKind<Infallible>>;

/// Both variants take the SVG's coordinates.
pub enum Backend<'a> {
    Svg(SVGBackend<'a>),
    Bitmap(BitMapBackend<'a>),
}

fn scaled((x, y): Pixel) -> Pixel {
    (x * SCALE, y * SCALE)
}

fn thick(style: &impl BackendStyle) -> ShapeStyle {
    let BackendColor { rgb: (red, green, blue), alpha } = style.color();
    Color::stroke_width(&RGBAColor(red, green, blue, alpha), style.stroke_width() * SCALE as u32)
}

/// Makes a call on the SVG as it is, or on the bitmap with the arguments after `or`.
macro_rules! forward {
    ($self:ident.$method:ident $plain:tt or $scaled:tt) => {{
        match $self {
            Self::Svg(svg) => svg.$method $plain.expect(IN_MEMORY),
            Self::Bitmap(bitmap) => bitmap.$method $scaled.expect(IN_MEMORY),
        }
        Ok(())
    }};
}

impl DrawingBackend for Backend<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        match self {
            Self::Svg(svg) => svg.get_size(),
            Self::Bitmap(it) => (it.get_size().0 / SCALE as u32, it.get_size().1 / SCALE as u32),
        }
    }

    fn ensure_prepared(&mut self) -> Done {
        Ok(())
    }

    fn present(&mut self) -> Done {
        forward!(self.present() or ())
    }

    fn draw_pixel(&mut self, (x, y): Pixel, colour: BackendColor) -> Done {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    /// A thin level or upright line is drawn as a rectangle, which covers whole pixels.
    fn draw_line<S: BackendStyle>(&mut self, a: Pixel, b: Pixel, style: &S) -> Done {
        if style.stroke_width() == 1 && (a.0 == b.0 || a.1 == b.1) {
            return self.draw_rect(a.min(b), (a.0.max(b.0) + 1, a.1.max(b.1) + 1), style, true);
        }
        forward!(self.draw_path([a, b], style) or ([a, b].map(scaled), &thick(style)))
    }

    fn draw_rect<S: BackendStyle>(&mut self, a: Pixel, b: Pixel, style: &S, fill: bool) -> Done {
        forward!(self.draw_rect(a, b, style, fill) or (scaled(a), scaled(b), &thick(style), fill))
    }

    fn draw_circle<S: BackendStyle>(&mut self, at: Pixel, r: u32, style: &S, fill: bool) -> Done {
        let radius = r * SCALE as u32;
        forward!(self.draw_circle(at, r, style, fill) or (scaled(at), radius, &thick(style), fill))
    }

    fn fill_polygon<S: BackendStyle, I>(&mut self, corners: I, style: &S) -> Done
    where
        I: IntoIterator<Item = Pixel>,
    {
        forward!(self.fill_polygon(corners, style) or (corners.into_iter().map(scaled), style))
    }

    /// A bitmap's thick paths grow spikes at sharp bends, so each segment is drawn alone.
    fn draw_path<S: BackendStyle, I>(&mut self, path: I, style: &S) -> Done
    where
        I: IntoIterator<Item = Pixel>,
    {
        let path = path.into_iter().collect_vec();
        if let (Self::Svg(svg), 3..) = (&mut *self, path.len()) {
            svg.draw_path(path, style).expect(IN_MEMORY);
            return Ok(());
        }
        path.into_iter().tuple_windows().try_for_each(|(a, b)| self.draw_line(a, b, style))
    }

    /// plotters' own bitmap text ignores each glyph's left bearing, which spaces letters unevenly.
    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: Pixel) -> Done {
        match self {
            Self::Svg(svg) => svg.draw_text(text, style, at).expect(IN_MEMORY),
            Self::Bitmap(bitmap) => {
                let (font, (x, y), mut pixels) = (Font::of(style, SCALE), scaled(at), Vec::new());
                let width = font.rasterise(text, |x, y, alpha| pixels.push((x, y, alpha.into())));
                let left = match style.anchor().h_pos {
                    HPos::Left => x,
                    HPos::Center => x - width / 2,
                    HPos::Right => x - width,
                };
                let baseline = match style.anchor().v_pos {
                    VPos::Top => y + font.size * 3 / 4,
                    VPos::Center => y + font.size * 3 / 10,
                    VPos::Bottom => y - font.size * 3 / 10,
                };
                for (x, y, alpha) in pixels.into_iter().filter(|(.., alpha)| *alpha > 0.0) {
                    let colour = BackendColor { alpha, ..style.color() };
                    bitmap.draw_pixel((left + x, baseline + y), colour).expect(IN_MEMORY);
                }
            }
        }
        Ok(())
    }
}
