//! Points and areas, in metres on a plane, or as longitude and latitude.

use eventlets_model::unit::{EARTH_RADIUS, metres_on_earth};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

const METRES_PER_DEGREE: f64 = EARTH_RADIUS * std::f64::consts::PI / 180.0;
/// Rounding must not put what is exactly at the limit beyond it.
const SLACK_METRES: f64 = 1e-9;
pub(crate) const MAX_METRES: f64 = 1e12;

pub(crate) type Point = [f64; 2];
/// The least corner and the greatest.
pub(crate) type Bounds = [Point; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Space {
    Plane,
    Earth,
}

/// A ring within another is a hole.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Area {
    pub bounds: Bounds,
    pub rings: Vec<Vec<Point>>,
}

impl Space {
    pub fn distance(self, [x, y]: Point, [other_x, other_y]: Point) -> f64 {
        if self == Self::Plane {
            return ((x - other_x).powi(2) + (y - other_y).powi(2)).sqrt();
        }
        metres_on_earth([x, y], [other_x, other_y])
    }

    /// To the nearest part of it. On the Earth, that part is found on a flat map around the point.
    pub fn distance_to(self, point: Point, area: &Area) -> f64 {
        if area.contains(point) {
            return 0.0;
        }
        let narrowing = if self == Self::Earth { point[1].to_radians().cos() } else { 1.0 };
        let nearest = |[from, to]: [Point; 2]| {
            let turns = if self == Self::Earth {
                ((point[0] - (from[0] + to[0]) / 2.0) / 360.0).round()
            } else {
                0.0
            };
            let along = [(to[0] - from[0]) * narrowing, to[1] - from[1]];
            let towards = [(point[0] - 360.0 * turns - from[0]) * narrowing, point[1] - from[1]];
            let length = along[0] * along[0] + along[1] * along[1];
            let share = if length > 0.0 {
                ((along[0] * towards[0] + along[1] * towards[1]) / length).clamp(0.0, 1.0)
            } else {
                0.0
            };
            [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]))
        };
        area.sides().map(|side| self.distance(point, nearest(side))).fold(f64::INFINITY, f64::min)
    }

    /// Boxes that hold all that is within so many metres.
    pub fn around(self, [[west, south], [east, north]]: Bounds, metres: f64) -> SmallVec<[Bounds; 2]> {
        let reach = metres * (1.0 + 1e-9) + 2.0 * SLACK_METRES;
        if self == Self::Plane {
            return smallvec![[[west - reach, south - reach], [east + reach, north + reach]]];
        }
        let (south, north) = (south - reach / METRES_PER_DEGREE, north + reach / METRES_PER_DEGREE);
        let farthest = south.abs().max(north.abs());
        let wide =
            if farthest < 90.0 { reach / METRES_PER_DEGREE / farthest.to_radians().cos() } else { 360.0 };
        let between = |west, east| [[west, south], [east, north]];
        match (west - wide, east + wide) {
            (west, east) if east - west >= 360.0 => smallvec![between(-180.0, 180.0)],
            (west, east) if west < -180.0 => smallvec![between(-180.0, east), between(west + 360.0, 180.0)],
            (west, east) if east > 180.0 => smallvec![between(west, 180.0), between(-180.0, east - 360.0)],
            (west, east) => smallvec![between(west, east)],
        }
    }
}

pub(crate) fn is_within(distance: f64, limit: f64) -> bool {
    distance <= limit + SLACK_METRES
}

impl Area {
    pub fn rectangle([x1, y1]: Point, [x2, y2]: Point) -> Self {
        Self::new(vec![vec![[x1, y1], [x2, y1], [x2, y2], [x1, y2]]])
    }

    pub fn new(rings: Vec<Vec<Point>>) -> Self {
        let widen = |[low, high]: Bounds, point: &Point| {
            [[0, 1].map(|axis| low[axis].min(point[axis])), [0, 1].map(|axis| high[axis].max(point[axis]))]
        };
        Self { bounds: rings.iter().flatten().fold([[f64::MAX; 2], [f64::MIN; 2]], widen), rings }
    }

    fn sides(&self) -> impl Iterator<Item = [Point; 2]> {
        self.rings
            .iter()
            .flat_map(|ring| ring.iter().zip(ring.iter().cycle().skip(1)).map(|(from, to)| [*from, *to]))
    }

    /// Its outline is part of it.
    pub fn contains(&self, [x, y]: Point) -> bool {
        let mut is_inside = false;
        for [[x1, y1], [x2, y2]] in self.sides() {
            let leftness = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1);
            if leftness == 0.0
                && (x1.min(x2)..=x1.max(x2)).contains(&x)
                && (y1.min(y2)..=y1.max(y2)).contains(&y)
            {
                return true;
            }
            is_inside ^= (y1 <= y) != (y2 <= y) && (leftness > 0.0) == (y2 > y1);
        }
        is_inside
    }
}

/// Reads WKT, GeoJSON's coordinates, or just `x y, x y, x y`.
pub(crate) fn read_rings(text: &str) -> Option<Vec<Vec<Point>>> {
    let start = text.find(|c: char| !c.is_ascii_alphabetic() && !c.is_whitespace())?;
    if !["", "POLYGON", "MULTIPOLYGON"].contains(&text[..start].trim().to_uppercase().as_str()) {
        return None;
    }
    let compact: String = text[start..].split(']').map(str::trim).collect::<Vec<_>>().join("]");
    let ring = |text: &str| {
        let words =
            text.split(|c: char| c.is_whitespace() || "()[],;".contains(c)).filter(|word| !word.is_empty());
        let numbers = words.map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>()?;
        let (points, rest) = numbers.as_chunks::<2>();
        (rest.is_empty() && !(1..3).contains(&points.len())).then(|| points.to_vec())
    };
    let mut rings =
        compact.split(')').flat_map(|part| part.split("]]")).map(ring).collect::<Option<Vec<_>>>()?;
    rings.retain(|ring| !ring.is_empty());
    (!rings.is_empty()).then_some(rings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polygon_has_its_outline_and_not_its_holes() {
        let wkt = read_rings("Polygon ((0 0, 8 0, 8 8, 4 4, 0 8, 0 0), (1 1, 3 1, 3 3, 1 3))").unwrap();
        assert_eq!(
            read_rings("[[[0,0],[8,0],[8,8],[4,4],[0,8],[0,0] ], [[1,1],[3,1],[3,3],[1,3]]]").as_ref(),
            Some(&wkt)
        );
        let area = Area::new(wkt);
        assert!(
            [[6.0, 4.0], [8.0, 8.0], [4.0, 0.0], [6.0, 6.0], [3.0, 2.0], [0.5, 4.0]]
                .into_iter()
                .all(|it| area.contains(it))
        );
        assert!(
            ![[4.0, 6.0], [2.0, 2.0], [9.0, 0.0], [-1.0, 4.0], [4.0, 8.0]]
                .into_iter()
                .any(|it| area.contains(it))
        );
        assert_eq!([[2.0, 2.0], [11.0, -4.0]].map(|it| Space::Plane.distance_to(it, &area)), [1.0, 5.0]);
        assert!(
            ["", "1 2, 3 4", "1 2, 3 4, 5", "LINESTRING (0 0, 1 1, 2 0)", "0 0, 1 x, 2 2"]
                .into_iter()
                .all(|it| read_rings(it).is_none())
        );
    }

    #[test]
    fn the_boxes_around_a_place_on_earth_hold_all_within_reach() {
        assert!((Space::Earth.distance([-0.1278, 51.5074], [2.3522, 48.8566]) - 343_556.0).abs() < 100.0);
        let places: Vec<_> = [-179.9, -90.0, 0.0, 179.95, 180.0]
            .into_iter()
            .flat_map(|x| [-89.99, 0.0, 60.0, 60.1, 89.9].map(|y| [x, y]))
            .collect();
        for (from, to) in places.iter().flat_map(|from| places.iter().map(move |to| (*from, *to))) {
            let has = |[low, high]: &Bounds| (0..2).all(|axis| (low[axis]..=high[axis]).contains(&to[axis]));
            assert!(
                Space::Earth.around([from; 2], Space::Earth.distance(from, to)).iter().any(has),
                "{from:?} {to:?}"
            );
        }
    }
}
