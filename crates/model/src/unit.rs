//! Units of measurement, named in text.

use crate::{did_you_mean, excerpt};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub symbol: &'static str,
    /// What it measures, with its article.
    pub quantity: &'static str,
    /// A value is `(value + offset) * factor` of the quantity's first unit.
    factor: f64,
    offset: f64,
}

pub const METRE: Unit = Unit { symbol: "m", quantity: "a length", factor: 1.0, offset: 0.0 };
pub const DEGREE: Unit = Unit { symbol: "deg", quantity: "an angle", factor: 1.0, offset: 0.0 };

/// Each unit's spellings, and its factor. Those of four letters or more take any case, and a plural s.
const UNITS: [(&str, &[(&str, f64)]); 11] = [
    (
        "a length",
        &[
            ("m metre meter", 1.0),
            ("km kilometre kilometer", 1e3),
            ("cm centimetre centimeter", 1e-2),
            ("mm millimetre millimeter", 1e-3),
            ("in inch inches", 0.0254),
            ("ft foot feet", 0.3048),
            ("yd yard", 0.9144),
            ("mi mile", 1609.344),
            ("nmi NM", 1852.0),
        ],
    ),
    (
        "a temperature",
        &[("°C C degC celsius ℃", 1.0), ("°F F degF fahrenheit ℉", 5.0 / 9.0), ("K kelvin", 1.0)],
    ),
    (
        "a speed",
        &[
            ("m/s", 1.0),
            ("km/h kph", 1.0 / 3.6),
            ("mph", 0.44704),
            ("kn kt knot", 1852.0 / 3600.0),
            ("ft/s", 0.3048),
            ("ft/min", 0.00508),
        ],
    ),
    (
        "a mass",
        &[
            ("kg kilogram", 1.0),
            ("g gram", 1e-3),
            ("t tonne", 1e3),
            ("lb pound", 0.453_592_37),
            ("oz ounce", 0.028_349_523_125),
        ],
    ),
    (
        "a pressure",
        &[
            ("Pa", 1.0),
            ("hPa mbar", 1e2),
            ("kPa", 1e3),
            ("bar", 1e5),
            ("atm", 101_325.0),
            ("psi", 6_894.757_293_168),
            ("mmHg", 133.322_387_415),
            ("inHg", 3_386.389),
        ],
    ),
    (
        "a duration",
        &[
            ("s sec second", 1.0),
            ("ms millisecond", 1e-3),
            ("min minute", 60.0),
            ("h hour", 3600.0),
            ("d day days", 86_400.0),
        ],
    ),
    ("an angle", &[("deg ° degree", 1.0), ("rad radian", 180.0 / std::f64::consts::PI)]),
    ("a volume", &[("l L litre liter", 1.0), ("ml", 1e-3), ("m³ m3", 1e3), ("gal gallon", 3.785_411_784)]),
    ("an energy", &[("J joule", 1.0), ("kJ", 1e3), ("Wh", 3600.0), ("kWh", 3.6e6)]),
    ("a power", &[("W watt", 1.0), ("kW", 1e3), ("MW", 1e6)]),
    ("a share", &[("% percent", 1.0), ("fraction", 100.0), ("ppm", 1e-4)]),
];

fn all() -> impl Iterator<Item = (&'static str, Unit)> {
    UNITS.iter().flat_map(|(quantity, units)| {
        units.iter().flat_map(move |&(names, factor)| {
            let symbol = names.split(' ').next().unwrap_or(names);
            let offset = match symbol {
                "°F" => -32.0,
                "K" => -273.15,
                _ => 0.0,
            };
            names.split(' ').map(move |name| (name, Unit { symbol, quantity, factor, offset }))
        })
    })
}

impl Unit {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_word = |name: &str| {
            let singular = text.strip_suffix(['s', 'S']).unwrap_or(text);
            name.len() > 3 && (name.eq_ignore_ascii_case(text) || name.eq_ignore_ascii_case(singular))
        };
        all().find(|(name, _)| *name == text || is_word(name)).map(|(_, unit)| unit).ok_or_else(|| {
            let hint = match all().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
                Some((name, _)) => format!("; did you mean `{name}`?"),
                None => did_you_mean(text, all().map(|(name, _)| name)),
            };
            format!("there is no unit `{}`{hint}", excerpt(text))
        })
    }

    pub fn to(self, other: Self) -> Result<Scale, String> {
        match self.quantity == other.quantity {
            true => {
                Ok(Scale { before: self.offset, factor: self.factor / other.factor, after: -other.offset })
            }
            false => Err(format!(
                "{} is {}, but {} is {}",
                self.symbol, self.quantity, other.symbol, other.quantity
            )),
        }
    }
}

/// From one unit to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    before: f64,
    factor: f64,
    after: f64,
}

impl Scale {
    pub const NONE: Self = Self { before: 0.0, factor: 1.0, after: 0.0 };

    pub fn changes_nothing(self) -> bool {
        self.factor == 1.0 && self.before + self.after == 0.0
    }

    pub fn reversed(self) -> Self {
        Self { before: -self.after, factor: 1.0 / self.factor, after: -self.before }
    }

    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        let converted = (value + self.before) * self.factor + self.after;
        let is_tiny = converted.abs() < 1e-3 && self.before == 0.0 && self.after == 0.0;
        if self.changes_nothing() {
            value
        } else if is_tiny {
            converted
        } else {
            tidy(converted)
        }
    }
}

/// The mean one, in metres.
pub const EARTH_RADIUS: f64 = 6_371_008.8;

/// Between two places, each as longitude and latitude.
pub fn metres_on_earth([x, y]: [f64; 2], [other_x, other_y]: [f64; 2]) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let chord =
        haversine(other_y - y) + y.to_radians().cos() * other_y.to_radians().cos() * haversine(other_x - x);
    2.0 * EARTH_RADIUS * chord.sqrt().min(1.0).asin()
}

/// Rounds to nine decimals, so that 46.4 °F is 8 °C, and not a hair more.
#[inline]
pub fn tidy(value: f64) -> f64 {
    // Adding this leaves no room for a fraction, which is quicker than `round`.
    const WHOLE: f64 = 1.5 * (1u64 << 52) as f64;
    if value.abs() < 1e6 { ((value * 1e9 + WHOLE) - WHOLE) / 1e9 } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_hit_round_numbers_both_ways() {
        for (value, from, expected, to) in [
            (46.4, "°F", 8.0, "celsius"),
            (-40.0, "F", -40.0, "°C"),
            (273.15, "K", 32.0, "degF"),
            (1.0, "NM", 1.852, "km"),
            (10.0, "Feet", 3.048, "metres"),
            (36.0, "km/h", 10.0, "m/s"),
            (0.5, "fraction", 50.0, "%"),
        ] {
            let scale = Unit::parse(from).unwrap().to(Unit::parse(to).unwrap()).unwrap();
            assert_eq!((scale.apply(value), scale.reversed().apply(expected)), (expected, value), "{from}");
        }
        assert_eq!(METRE.to(DEGREE).unwrap_err(), "m is a length, but deg is an angle");
        assert_eq!((Unit::parse("m"), Unit::parse("°")), (Ok(METRE), Ok(DEGREE)));
        assert!(Unit::parse("kwh").unwrap_err().ends_with("`kWh`?"));
    }
}
