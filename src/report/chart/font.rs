//! Text in the built-in font, so that no system font is needed.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, ScaleFont};
use itertools::Itertools;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontDesc, FontStyle, TextStyle};
use plotters_backend::BackendTextStyle;

use super::Colour;
use crate::report::text::printable;

/// No font here is wider than the first, in which text is measured.
const SVG_FAMILIES: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters divides a font's size by this to get its em.
const SIZE_PER_EM: f64 = 1.24;

static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|bytes| FontRef::try_from_slice(bytes).expect("the built-in font is valid"))
});

/// A size in pixels to the em, and a weight.
#[derive(Clone, Copy, Debug)]
pub struct Font {
    pub size: i32,
    bold: bool,
}

impl Font {
    pub const TITLE: Self = Self { size: 17, bold: true };
    pub const HEADING: Self = Self { size: 13, bold: true };
    pub const BODY: Self = Self { size: 13, bold: false };
    pub const SMALL: Self = Self { size: 12, bold: false };

    /// plotters' style for text that is vertically centred on its position.
    pub fn style(self, colour: Colour, align: HPos) -> TextStyle<'static> {
        let weight = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        let font = FontDesc::new(SVG_FAMILIES.into(), f64::from(self.size) * SIZE_PER_EM, weight);
        font.color(&colour).pos(Pos::new(align, VPos::Center))
    }

    /// The font of one of plotters' styles, enlarged by `scale`.
    pub(super) fn of(style: &impl BackendTextStyle, scale: i32) -> Self {
        let size = (style.size() / SIZE_PER_EM).round() as i32 * scale;
        Self { size, bold: matches!(style.style(), FontStyle::Bold) }
    }

    pub fn line_height(self) -> i32 {
        self.size * 3 / 2
    }

    /// The width that the text needs in both SVG and PNG.
    pub fn width(self, text: &str) -> i32 {
        text.chars().map(|character| self.advance(character)).sum::<f32>().ceil() as i32
    }

    /// The text, printable and no wider than `width`. Names tend to differ at either end, so the
    /// middle is cut out.
    pub fn truncate(self, text: &str, width: i32) -> String {
        let text = printable(text);
        if self.width(&text) <= width {
            return text;
        }
        let fitting_bytes = |characters: &mut dyn Iterator<Item = char>| {
            let mut spare = (width - self.width("…") - 1) as f32 / 2.0;
            let fits = |character: &char| {
                spare -= self.advance(*character);
                spare >= 0.0
            };
            characters.take_while(fits).map(char::len_utf8).sum::<usize>()
        };
        let tail = text.len() - fitting_bytes(&mut text.chars().rev());
        format!("{}…{}", &text[..fitting_bytes(&mut text.chars())], &text[tail..])
    }

    /// The text in printable lines no wider than `width`.
    pub fn wrap(self, text: &str, width: i32) -> Vec<String> {
        let words = text.split_whitespace().map(|word| self.truncate(word, width));
        let join = |line, word| {
            let longer = format!("{line} {word}");
            if self.width(&longer) <= width { Ok(longer) } else { Err((line, word)) }
        };
        words.coalesce(join).collect()
    }

    /// Calls `draw` with each pixel of the text, counted from the left end of the baseline, and
    /// its opacity. Returns the text's width.
    pub(super) fn rasterise(self, text: &str, mut draw: impl FnMut(i32, i32, f32)) -> i32 {
        let (face, mut pen) = (self.face(), 0.0);
        for character in text.chars().flat_map(|character| self.drawable(character)) {
            let mut glyph = face.scaled_glyph(character);
            glyph.position.x = pen;
            pen += face.h_advance(glyph.id);
            if let Some(outline) = face.outline_glyph(glyph) {
                let corner = outline.px_bounds().min;
                let (left, top) = (corner.x as i32, corner.y as i32);
                outline.draw(|x, y, alpha| draw(left + x as i32, top + y as i32, alpha.min(1.0)));
            }
        }
        pen as i32
    }

    fn face(self) -> impl ScaleFont<&'static FontRef<'static>> {
        let face = &FACES[usize::from(self.bold)];
        let em = face.units_per_em().expect("the built-in font is valid");
        face.into_scaled(self.size as f32 * face.height_unscaled() / em)
    }

    /// A PNG has Latin letters in place of a script that the font lacks, or that runs from right
    /// to left.
    fn drawable(self, character: char) -> impl Iterator<Item = char> {
        let is_drawable = !matches!(character, '\u{590}'..='\u{8ff}')
            && FACES[usize::from(self.bold)].glyph_id(character).0 != 0;
        let latin =
            if is_drawable { "" } else { deunicode::deunicode_char(character).unwrap_or("?") };
        is_drawable.then_some(character).into_iter().chain(latin.trim_end().chars())
    }

    /// A browser draws a replaced character itself, up to an em wide.
    fn advance(self, character: char) -> f32 {
        let face = self.face();
        let drawn = self.drawable(character).map(|each| face.h_advance(face.glyph_id(each))).sum();
        let is_replaced = self.drawable(character).next() != Some(character);
        f32::max(drawn, if is_replaced { self.size as f32 } else { 0.0 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_name_keeps_both_ends() {
        let shown = Font::SMALL.truncate("storm-supervisor-in-the-far-rack-0042", 120);
        assert!(shown.starts_with("storm") && shown.ends_with("0042"), "{shown}");
    }

    #[test]
    fn a_script_that_the_font_lacks_is_drawn_in_latin_letters() {
        let drawn =
            |text: &str| String::from_iter(text.chars().flat_map(|c| Font::BODY.drawable(c)));
        assert_eq!([drawn("北京-1"), drawn("узел-1")], ["BeiJing-1", "узел-1"]);
    }

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn wrapped_text_fits_and_has_no_control_characters(text in "(?s).{0,80}", width in 20..400) {
            for line in Font::BODY.wrap(&text, width) {
                prop_assert!(Font::BODY.width(&line) <= width);
                prop_assert!(Font::BODY.rasterise(&line, |_, _, _| ()) <= width);
                prop_assert!(!line.contains(char::is_control));
            }
        }
    }
}
