//! Colours. Those that carry data are Okabe and Ito's, which colour-blind readers can tell apart.

use plotters::style::Color;
use plotters_backend::BackendColor;

/// A colour as `0xRRGGBB`, and the one that takes its place on a dark page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour {
    pub light: u32,
    pub dark: u32,
}

impl Colour {
    pub const PAPER: Self = Self::new(0xFFFFFF, 0x16191D);
    pub const TEXT: Self = Self::new(0x1C2127, 0xE8EAED);
    pub const MUTED: Self = Self::new(0x59626C, 0xA6AEB7);
    pub const GRID: Self = Self::new(0xD5D9DE, 0x3F464E);
    /// The background of a span of time under a fault.
    pub const SHADE: Self = Self::new(0xE9EBEE, 0x2B3036);
    pub const RED: Self = Self::new(0xD55E00, 0xF0803C);
    pub const BLUE: Self = Self::new(0x0072B2, 0x3D9BE0);
    pub const ORANGE: Self = Self::new(0xE69F00, 0xF2C14E);
    pub const PURPLE: Self = Self::new(0xCC79A7, 0xDD94BC);

    const SERIES: [Self; 8] = [
        Self::RED,
        Self::BLUE,
        Self::new(0x009E73, 0x2BBF94),
        Self::PURPLE,
        Self::ORANGE,
        Self::new(0x56B4E9, 0xA5DBF9),
        Self::TEXT,
        Self::new(0x8A8A8A, 0x8A8A8A),
    ];

    const fn new(light: u32, dark: u32) -> Self {
        Self { light, dark }
    }

    /// The colour of the series at a position. They repeat after eight.
    pub fn series(index: usize) -> Self {
        Self::SERIES[index % Self::SERIES.len()]
    }

    /// A tint from nearly white at 0 to dark blue at 1, the same on any page.
    pub fn heat(level: f64) -> Self {
        let [pale, deep] = [0xF1F7FC_u32, 0x08457E].map(u32::to_be_bytes);
        let mix = |at: usize| {
            (f64::from(pale[at]) * (1.0 - level) + f64::from(deep[at]) * level).round() as u8
        };
        let colour = u32::from_be_bytes(std::array::from_fn(mix));
        Self::new(colour, colour)
    }

    /// Every colour that changes on a dark page.
    pub fn themed() -> impl Iterator<Item = Self> {
        [Self::PAPER, Self::MUTED, Self::GRID, Self::SHADE].into_iter().chain(Self::SERIES)
    }
}

impl Color for Colour {
    fn to_backend_color(&self) -> BackendColor {
        let [_, red, green, blue] = self.light.to_be_bytes();
        BackendColor { alpha: 1.0, rgb: (red, green, blue) }
    }
}
