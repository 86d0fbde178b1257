//! The value of an attribute.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use eventlets_model::{Number, Value, json};
use serde::{Deserialize, Serialize};

use crate::geometry::{Area, Bounds, Point};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Datum {
    Bool(bool),
    Int(i64),
    BigInt(CompactString),
    Float(f64),
    Text(CompactString),
    Point(Point),
    Area(Arc<Area>),
}

pub(crate) fn write_point(out: &mut Vec<u8>, point: Point, [open, between, close]: [&str; 3]) {
    for (before, number) in [open, between].into_iter().zip(point) {
        out.extend_from_slice(before.as_bytes());
        json::write_number(out, Number::Float(number));
    }
    out.extend_from_slice(close.as_bytes());
}

impl Datum {
    /// `None` for null, an array or an object.
    pub fn plain(value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Bool(flag) => Self::Bool(flag),
            Value::Int(int) => Self::Int(int),
            Value::BigInt(digits) => Self::BigInt(digits.into()),
            Value::Float(float) => Self::Float(float),
            Value::Text(text) => Self::Text(text.into()),
            Value::Null | Value::Array(_) | Value::Object(_) => return None,
        })
    }

    /// Null for a point or an area.
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(int) => Value::Int(*int),
            Self::BigInt(digits) => Value::BigInt(digits),
            Self::Float(float) => Value::Float(*float),
            Self::Text(text) => Value::Text(text),
            Self::Point(_) | Self::Area(_) => Value::Null,
        }
    }

    pub fn bounds(&self) -> Option<Bounds> {
        match self {
            Self::Point(point) => Some([*point; 2]),
            Self::Area(area) => Some(area.bounds),
            _ => None,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Point(point) => write_point(out, *point, ["{\"x\":", ",\"y\":", "}"]),
            Self::Area(area) => {
                write_point(out, area.bounds[0], ["{\"x1\":", ",\"y1\":", ""]);
                write_point(out, area.bounds[1], [",\"x2\":", ",\"y2\":", ",\"rings\":["]);
                for ring in &area.rings {
                    out.push(b'[');
                    ring.iter().for_each(|point| write_point(out, *point, ["[", ",", "],"]));
                    json::close(out, b']');
                    out.push(b',');
                }
                json::close(out, b']');
                out.push(b'}');
            }
            plain => json::write_value(out, plain.value()),
        }
    }

    /// What [`write`](Self::write) wrote.
    pub fn read(value: Value<'_>) -> Option<Self> {
        let Value::Object(fields) = value else { return Self::plain(value) };
        let number = |name| fields.get(name)?.as_number().map(Number::to_f64);
        match fields.get("rings") {
            Some(rings) => {
                Some(Self::Area(Area::new(crate::geometry::read_rings(&rings.to_string())?).into()))
            }
            None => Some(Self::Point([number("x")?, number("y")?])),
        }
    }
}

/// As a policy would write it.
impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "'{}'", eventlets_model::excerpt(text)),
            Self::Point([x, y]) => write!(f, "({x}, {y})"),
            Self::Area(_) => f.write_str("an area"),
            other => other.value().fmt(f),
        }
    }
}
