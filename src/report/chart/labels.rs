//! Placing labels so that it is clear which point each belongs to.

use itertools::{Itertools, iproduct};

const HEIGHT: i32 = 14;
/// A label keeps this far from the centre of any marker.
const CLEARANCE: i32 = 7;
/// A label without a leader line is nearer to its own point than to any other by this much.
const MARGIN: f64 = 6.0;

/// A position, across and down from the page's top left corner.
pub type Pixel = (i32, i32);
pub type Segment = [Pixel; 2];

/// A rectangle of pixels, without its right and bottom edges.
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

    /// The point of the area that is nearest to `(x, y)`.
    fn nearest(self, (x, y): Pixel) -> Pixel {
        (x.clamp(self.left, self.right), y.clamp(self.top, self.bottom))
    }

    fn distance(self, to: Pixel) -> f64 {
        let (x, y) = self.nearest(to);
        libm::hypot((x - to.0).into(), (y - to.1).into())
    }

    fn is_crossed_by(self, line: Segment) -> bool {
        let Self { left, top, right, bottom } = self;
        let diagonals = [[(left, top), (right, bottom)], [(left, bottom), (right, top)]];
        diagonals.into_iter().any(|diagonal| cross(diagonal, line))
            || line.iter().any(|&end| self.nearest(end) == end)
    }
}

fn cross(a: Segment, b: Segment) -> bool {
    let separates = |[(x0, y0), (x1, y1)]: Segment, ends: Segment| {
        let [p, q] = ends.map(|(x, y)| ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)).signum());
        p != q
    };
    separates(a, b) && separates(b, a)
}

/// Where a label stands, and the leader line that joins it to its point if it needs one.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub area: Area,
    pub leader: Option<Segment>,
}

/// Labels are placed one by one within `bounds`, clear of `points` and, if possible, of `lines`.
pub struct Labels {
    pub bounds: Area,
    pub points: Vec<Pixel>,
    pub lines: Vec<Segment>,
    pub placed: Vec<Label>,
}

impl Labels {
    /// Takes the best free place for a label of the point at `(x, y)`, if there is any.
    pub fn place(&mut self, (x, y): Pixel, width: i32) -> Option<Label> {
        let across = [8, 24, 48, 96].into_iter().flat_map(|gap| [gap, -gap - width]);
        let rows = (0..=24).flat_map(|row| [-row, row]).dedup();
        let areas = iproduct!(rows, across.chain([-width / 2]))
            .map(|(row, dx)| Area::new((x + dx, y + (row - 1) * HEIGHT / 2), width, HEIGHT));
        let labels = areas.filter(|area| self.is_free(*area)).map(|area| {
            let own = area.distance((x, y));
            let mut others = self.points.iter().filter(|&&other| other != (x, y));
            let is_clear = own < 14.0 && others.all(|&other| area.distance(other) > own + MARGIN);
            let end = (area.nearest((x, y)).0, area.top + HEIGHT / 2);
            let end = if end.0 == x { area.nearest((x, y)) } else { end };
            Label { area, leader: (!is_clear).then_some([(x, y), end]) }
        });
        let best = labels.min_by_key(|label| self.cost(*label, (x, y)))?;
        self.placed.push(best);
        Some(best)
    }

    fn is_free(&self, area: Area) -> bool {
        let corners = [(area.left, area.top), (area.right, area.bottom)];
        let is_apart = |other: Area| {
            (area.left - other.right).max(other.left - area.right) >= 2 * CLEARANCE
                || (area.top - other.bottom).max(other.top - area.bottom) >= 0
        };
        corners.iter().all(|&corner| self.bounds.nearest(corner) == corner)
            && self.points.iter().all(|&point| area.distance(point) >= CLEARANCE.into())
            && self.placed.iter().all(|other| is_apart(other.area))
    }

    /// Sums what makes a place hard to read, weighed in pixels of distance from the point.
    fn cost(&self, Label { area, leader }: Label, point: Pixel) -> usize {
        let leaders = || self.placed.iter().filter_map(|other| other.leader);
        let distance = area.distance(point) as usize;
        let text = 60 * self.lines.iter().filter(|line| area.is_crossed_by(**line)).count()
            + 400 * leaders().filter(|line| area.is_crossed_by(*line)).count();
        let Some(leader) = leader else { return distance + text };
        let markers = self.points.iter().map(|&other| Area::around(other, 5));
        // A short leader would hide behind its marker.
        let hidden = if distance < 18 { 300 } else { 20 };
        distance
            + text
            + hidden
            + 400 * self.placed.iter().filter(|other| other.area.is_crossed_by(leader)).count()
            + 60 * leaders().filter(|other| cross(*other, leader)).count()
            + 40 * markers.filter(|marker| marker.is_crossed_by(leader)).count()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::sim::seeded_cases(256))]

        #[test]
        fn each_label_is_clear_of_the_rest_and_tied_to_its_own_point(
            (left, top, spread) in (0..800_i32, 0..240_i32, 1..40_i32),
            wanted in prop::collection::vec((-10..10, -10..10, 10..150), 1..=8),
        ) {
            let at = |x: i32, y: i32| ((left + x * spread).clamp(0, 800), (top + y * spread).clamp(0, 240));
            let points = wanted.iter().map(|&(x, y, _)| at(x, y)).collect_vec();
            let bounds = Area::new((0, 0), 800, 240);
            let mut labels = Labels { bounds, points: points.clone(), lines: vec![], placed: vec![] };
            let mut covered = std::collections::BTreeSet::new();
            for (&own, &(.., width)) in points.iter().zip(&wanted) {
                let Label { area, leader } = labels.place(own, width).unwrap();
                let pixels = iproduct!(area.left..=area.right, area.top..area.bottom).collect_vec();
                let squared = |(x, y): Pixel| pixels.iter().map(|p| (p.0 - x).pow(2) + (p.1 - y).pow(2)).min().unwrap();
                prop_assert!(pixels.iter().all(|(x, y)| (0..=800).contains(x) && (0..240).contains(y)));
                prop_assert!(pixels.iter().all(|&pixel| covered.insert(pixel)), "labels overlap");
                prop_assert!(points.iter().all(|&point| squared(point) > 6 * 6), "it covers a marker");
                match leader {
                    Some([from, to]) => prop_assert!(from == own && squared(to) <= 1),
                    None => prop_assert!(points.iter().all(|&it| it == own || squared(it) > squared(own))),
                }
            }
        }
    }
}
