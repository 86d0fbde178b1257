//! Whether a relationship holds between two values, and an index of those for which it may.

use std::collections::BTreeSet;
use std::sync::Arc;

use eventlets_expr::{Comparison, compare};
use eventlets_model::unit::Scale;
use eventlets_model::{Block, Diagnostic, Function, Typing, Value, json};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use crate::datum::Datum;
use crate::geometry::{Bounds, Point, Space, is_within};

/// Numbers an entity within its concept. The rows of its table come first.
pub(crate) type Entity = u32;

#[derive(Clone)]
pub(crate) enum Test {
    Inside,
    /// In metres.
    Within(f64),
    /// The scale takes the right side to the unit of the left.
    Compare(Comparison, Scale),
    /// With a distance beyond which it never holds.
    Own {
        function: Arc<dyn Function>,
        parameter: Option<Datum>,
        reach: Option<f64>,
    },
}

#[derive(Clone)]
pub(crate) struct Relation {
    pub test: Test,
    pub space: Space,
}

impl Relation {
    pub fn reach(&self) -> Option<f64> {
        match self.test {
            Test::Inside => Some(0.0),
            Test::Within(metres) => Some(metres),
            Test::Compare(..) => None,
            Test::Own { reach, .. } => reach,
        }
    }

    pub fn distance(&self, left: &Datum, right: &Datum) -> Option<f64> {
        match (left, right) {
            (Datum::Point(left), Datum::Point(right)) => Some(self.space.distance(*left, *right)),
            (Datum::Point(point), Datum::Area(area)) | (Datum::Area(area), Datum::Point(point)) => {
                Some(self.space.distance_to(*point, area))
            }
            _ => None,
        }
    }

    pub fn holds(&self, left: &Datum, right: &Datum) -> Result<bool, Diagnostic> {
        let is_near = |metres| self.distance(left, right).is_some_and(|distance| is_within(distance, metres));
        Ok(match &self.test {
            Test::Inside => {
                matches!((left, right), (Datum::Point(point), Datum::Area(area)) if area.contains(*point))
            }
            Test::Within(metres) => is_near(*metres),
            Test::Compare(comparison, scale) => {
                let scaled = right.value().as_number().filter(|_| !scale.changes_nothing());
                let right = scaled.map_or(right.value(), |number| Value::Float(scale.apply(number.to_f64())));
                compare(*comparison, left.value(), right) == Some(true)
            }
            Test::Own { reach: Some(metres), .. } if !is_near(*metres) => false,
            Test::Own { function, parameter, .. } => {
                call(function, [Some(left), Some(right), parameter.as_ref()])?
            }
        })
    }
}

fn call(function: &Arc<dyn Function>, arguments: [Option<&Datum>; 3]) -> Result<bool, Diagnostic> {
    let (mut text, mut block, mut result) = (b"{".to_vec(), Block::default(), Vec::new());
    for argument in arguments {
        text.extend_from_slice(b"\"\":");
        match argument {
            Some(datum) => datum.write(&mut text),
            None => text.extend_from_slice(b"null"),
        }
        text.push(b',');
    }
    json::close(&mut text, b'}');
    json::decode(&String::from_utf8_lossy(&text), &Typing::default(), &mut block)
        .map_err(|error| Diagnostic::new(error.reason))?;
    let mut values = block.event(0).fields().iter().map(|field| field.value());
    function.write(std::array::from_fn(|_| values.next().unwrap_or(Value::Null)), &mut result)?;
    match &result[..] {
        b"true" => Ok(true),
        b"false" => Ok(false),
        other => {
            let result = String::from_utf8_lossy(other);
            Err(Diagnostic::new(format!(
                "its function gave {}, and not true or false",
                eventlets_model::excerpt(&result)
            )))
        }
    }
}

type Placed = GeomWithData<Rectangle<Point>, Entity>;

fn placed(entity: Entity, datum: &Datum) -> Option<Placed> {
    datum.bounds().map(|[low, high]: Bounds| Placed::new(Rectangle::from_corners(low, high), entity))
}

/// The entities on one side of a relation.
pub(crate) enum Candidates {
    ByPlace(RTree<Placed>),
    All(BTreeSet<Entity>),
}

impl Candidates {
    pub fn of<'a>(relation: &Relation, all: impl Iterator<Item = (Entity, &'a Datum)>) -> Self {
        match relation.reach() {
            Some(_) => Self::ByPlace(RTree::bulk_load(
                all.filter_map(|(entity, datum)| placed(entity, datum)).collect(),
            )),
            None => Self::All(all.map(|(entity, _)| entity).collect()),
        }
    }

    pub fn replace(&mut self, entity: Entity, old: Option<&Datum>, new: Option<&Datum>) {
        match self {
            Self::ByPlace(tree) => {
                old.and_then(|old| tree.remove(&placed(entity, old)?));
                new.and_then(|new| placed(entity, new)).into_iter().for_each(|new| tree.insert(new));
            }
            Self::All(all) if new.is_some() => _ = all.insert(entity),
            Self::All(all) => _ = all.remove(&entity),
        }
    }

    /// In order, those to which a value on the `side` stands in the relation. `value_of` gives `None` for one to leave out.
    pub fn partners<'a>(
        &self,
        relation: &Relation,
        (side, datum): (usize, &Datum),
        value_of: impl Fn(Entity) -> Option<&'a Datum>,
    ) -> Result<Vec<Entity>, Diagnostic> {
        let mut partners = Vec::new();
        let mut consider = |entity| {
            let Some(other) = value_of(entity) else { return Ok(()) };
            let (left, right) = if side == 0 { (datum, other) } else { (other, datum) };
            relation.holds(left, right).map(|holds| partners.extend(holds.then_some(entity)))
        };
        match (self, datum.bounds().zip(relation.reach())) {
            (Self::All(all), _) => all.iter().try_for_each(|entity| consider(*entity))?,
            (Self::ByPlace(_), None) => {}
            (Self::ByPlace(tree), Some((bounds, reach))) => {
                for [low, high] in relation.space.around(bounds, reach) {
                    tree.locate_in_envelope_intersecting(AABB::from_corners(low, high))
                        .try_for_each(|found| consider(found.data))?;
                }
            }
        }
        partners.sort_unstable();
        partners.dedup();
        Ok(partners)
    }
}
