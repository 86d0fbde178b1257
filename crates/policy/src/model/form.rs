//! How an attribute is read from a row or an event.

use eventlets_expr::SyntaxError;
use eventlets_model::unit::{METRE, Scale, Unit};
use eventlets_model::{Fields, Number, Path, Value, excerpt};

use super::written::{self, Text, at};
use crate::datum::Datum;
use crate::geometry::{Area, MAX_METRES, Point, Space, read_rings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Point(Space),
    Area(Space),
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "value",
            Self::Point(_) => "point",
            Self::Area(_) => "area",
        }
    }

    pub fn space(self) -> Option<Space> {
        if let Self::Point(space) | Self::Area(space) = self { Some(space) } else { None }
    }
}

#[derive(Debug)]
pub(crate) struct Form {
    /// One for a value or a polygon, two for a point, and four for a rectangle.
    pub paths: Vec<Path>,
    kind: Kind,
    unit: Option<Unit>,
    /// From what is read to `unit`, or to metres.
    scale: Scale,
}

impl Form {
    pub fn column(name: &str) -> Self {
        Self { paths: vec![Path::new(&[name])], kind: Kind::Plain, unit: None, scale: Scale::NONE }
    }

    /// `declared` gives the unit that a root context has for these attributes.
    pub(super) fn new(
        name: &Text,
        written: &written::Attribute,
        declared: impl FnOnce(&[Text]) -> Result<Option<Unit>, SyntaxError>,
    ) -> Result<Self, SyntaxError> {
        let space = if written.geographic { Space::Earth } else { Space::Plane };
        let (kind, names) = match (&written.value, &written.point, &written.rectangle, &written.polygon) {
            (value, None, None, None) if !written.geographic => {
                (Kind::Plain, std::slice::from_ref(value.as_ref().unwrap_or(name)))
            }
            (None, Some(point), None, None) => (Kind::Point(space), &point[..]),
            (None, None, Some(corners), None) => (Kind::Area(space), &corners[..]),
            (None, None, None, Some(outline)) => (Kind::Area(space), std::slice::from_ref(outline)),
            _ => {
                return Err(at(
                    name,
                    format!(
                        "{name} can be one of `value`, `point`, `rectangle` and `polygon`; only the last three can be `geographic`"
                    ),
                ));
            }
        };
        let mut form = Self {
            paths: names.iter().map(|name| Path::dotted(name.get_ref())).collect(),
            kind,
            ..Self::column("")
        };
        let parse = |text: &Text| Unit::parse(text.get_ref()).map_err(|cause| at(text, cause));
        let (own, root) = (written.unit.as_ref().map(parse).transpose()?, declared(names)?);
        let wrong = |cause: String| {
            let root = root.map(|unit| format!("the root context has `{}` in {}: ", names[0], unit.symbol));
            at(written.unit.as_ref().unwrap_or(name), root.unwrap_or_default() + &cause)
        };
        let Some(read) = root.or(own) else { return Ok(form) };
        form.scale = match kind.space() {
            None => read.to(*form.unit.insert(own.unwrap_or(read))),
            Some(Space::Plane) => own.unwrap_or(read).to(METRE).and(read.to(METRE)),
            Some(Space::Earth) if own.is_none() => Unit::parse("deg").and_then(|degrees| read.to(degrees)),
            Some(Space::Earth) => Err("geographic coordinates are in degrees, and take no `unit`".to_owned()),
        }
        .map_err(wrong)?;
        Ok(form)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn unit(&self) -> Option<Unit> {
        self.unit
    }

    /// Values that were stored under the same one can be kept.
    pub fn signature(&self) -> String {
        format!(
            "{} {} {}",
            self.kind.name(),
            self.kind.space() == Some(Space::Earth),
            self.unit.map_or("", |unit| unit.symbol)
        )
    }

    /// `None` if the fields say nothing of it.
    pub fn read(&self, fields: Fields<'_>) -> Result<Option<Datum>, String> {
        let value =
            |index: usize| self.paths[index].get(fields).filter(|value| !matches!(value, Value::Null));
        if (0..self.paths.len()).all(|index| value(index).is_none()) {
            return Ok(None);
        }
        let wrong = |index: usize, wanted: &str| match value(index) {
            Some(found) => {
                format!("`{}` is {}, and not {wanted}", self.paths[index], excerpt(&found.to_string()))
            }
            None => format!("`{}` is missing", self.paths[index]),
        };
        let number = |index| {
            let number = value(index)
                .and_then(|found| found.as_number().or_else(|| Number::parse(found.as_text()?.trim())));
            number
                .map(Number::to_f64)
                .filter(|number| number.is_finite())
                .ok_or_else(|| wrong(index, "a number"))
        };
        let point = |first| self.place([number(first)?, number(first + 1)?]);
        Ok(Some(match self.kind {
            Kind::Plain if self.unit.is_some() => Datum::Float(self.scale.apply(number(0)?)),
            Kind::Plain => value(0).and_then(Datum::plain).ok_or_else(|| wrong(0, "a plain value"))?,
            Kind::Point(_) => Datum::Point(point(0)?),
            Kind::Area(_) if self.paths.len() == 4 => {
                Datum::Area(Area::rectangle(point(0)?, point(2)?).into())
            }
            Kind::Area(_) => {
                let text =
                    value(0).map(|found| found.as_text().map_or_else(|| found.to_string(), str::to_owned));
                let rings = text
                    .and_then(|text| read_rings(&text))
                    .ok_or_else(|| wrong(0, "a polygon like \"0 0, 4 0, 4 3\""))?;
                let place = |ring: Vec<Point>| ring.into_iter().map(|point| self.place(point)).collect();
                Datum::Area(Area::new(rings.into_iter().map(place).collect::<Result<_, _>>()?).into())
            }
        }))
    }

    fn place(&self, [x, y]: Point) -> Result<Point, String> {
        let point = [x, y].map(|number| self.scale.apply(number));
        match self.kind.space() {
            Some(Space::Earth) if !(point[0].abs() <= 180.0 && point[1].abs() <= 90.0) => {
                Err(format!("({x}, {y}) is not a longitude and a latitude"))
            }
            _ if !point.iter().all(|metres| metres.abs() <= MAX_METRES) => {
                Err(format!("({x:e}, {y:e}) is further out than {MAX_METRES:e} m"))
            }
            _ => Ok(point),
        }
    }
}
