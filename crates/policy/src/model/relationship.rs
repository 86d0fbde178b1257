//! The relationships that an app declares, and those that are built in.

use std::sync::Arc;

use eventlets_expr::{Comparison, SyntaxError};
use eventlets_model::unit::{METRE, Scale, Unit};
use eventlets_model::{Function, Functions, did_you_mean};

use super::written::{self, Text, at};
use super::{Concept, Kind, Model, folded};
use crate::geometry::{MAX_METRES, Space};
use crate::syntax::{comparison, is_free_word};

#[derive(Clone)]
pub(crate) enum Means {
    Inside,
    Within,
    Compare(Comparison, Scale),
    /// With its reach in metres.
    Own(Arc<dyn Function>, Option<f64>),
}

#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    None,
    Number,
    Text,
    Quantity(Unit),
}

impl Parameter {
    pub fn example(self) -> Option<String> {
        match self {
            Self::None => None,
            Self::Number => Some("5".to_owned()),
            Self::Text => Some("'text'".to_owned()),
            Self::Quantity(unit) => Some(format!("5{}", unit.symbol)),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Relationship {
    /// In lower case.
    pub name: String,
    /// Each a concept and its attribute.
    pub sides: [(usize, usize); 2],
    pub means: Means,
    pub parameter: Parameter,
    pub space: Space,
}

fn side(text: &Text, model: &Model) -> Result<(usize, usize), SyntaxError> {
    let (concept, name) = text
        .get_ref()
        .split_once('.')
        .ok_or_else(|| at(text, "write a concept and its attribute, as in person.position"))?;
    let concept = model.concept_or_hint(concept).map_err(|cause| at(text, cause))?;
    let its = &model.concepts[concept];
    let lack = || {
        at(
            text,
            format!("{} has no attribute `{name}`{}", its.name, did_you_mean(name, its.attribute_names())),
        )
    };
    let attribute = its.attribute(name).ok_or_else(lack)?;
    match its.attributes[attribute].origin {
        super::Origin::Key => {
            Err(at(text, format!("{name} is only a key; declare a dynamic attribute with that value")))
        }
        _ => Ok((concept, attribute)),
    }
}

fn metres(text: &Text) -> Result<f64, SyntaxError> {
    let (number, unit) = text.get_ref().split_at(text.get_ref().find(char::is_alphabetic).unwrap_or(0));
    let read = || Some(Unit::parse(unit).ok()?.to(METRE).ok()?.apply(number.trim().parse().ok()?));
    read()
        .filter(|metres| (0.0..=MAX_METRES).contains(metres))
        .ok_or_else(|| at(text, "write a distance, such as \"50m\""))
}

impl Relationship {
    pub(super) fn new(
        written: &written::Relationship,
        model: &Model,
        functions: Functions<'_>,
    ) -> Result<Self, SyntaxError> {
        let (name, sides) =
            (folded(written.name.get_ref()), [side(&written.left, model)?, side(&written.right, model)?]);
        if !name.split(' ').next().is_some_and(is_free_word)
            || !name.split(' ').all(|word| is_free_word(word) || ["of", "with"].contains(&word))
        {
            return Err(at(&written.name, "its name is words, without IS, NOT, AND, OR, IF or THEN"));
        }
        if model
            .relationships
            .iter()
            .any(|other| other.name == name && other.sides.map(|side| side.0) == sides.map(|side| side.0))
        {
            return Err(at(&written.name, "it is declared twice for these concepts"));
        }
        let [left, right] =
            sides.map(|(concept, attribute)| &model.concepts[concept].attributes[attribute].form);
        let (function, kinds) = (&written.function, [left.kind(), right.kind()]);
        let (means, parameter) = match (function.get_ref().as_str(), comparison(function.get_ref())) {
            ("inside", _) => (Means::Inside, Parameter::None),
            ("within", _) => (Means::Within, Parameter::Quantity(METRE)),
            (_, Some(comparison)) => {
                let scale = right.unit().zip(left.unit()).map_or(Ok(Scale::NONE), |(from, to)| from.to(to));
                (
                    Means::Compare(
                        comparison,
                        scale.map_err(|cause| at(function, format!("the units do not match: {cause}")))?,
                    ),
                    Parameter::None,
                )
            }
            (name, None) => {
                let parameter = match &written.parameter {
                    None => Parameter::None,
                    Some(kind) if kind.get_ref() == "number" => Parameter::Number,
                    Some(kind) if kind.get_ref() == "text" => Parameter::Text,
                    Some(unit) => {
                        Parameter::Quantity(Unit::parse(unit.get_ref()).map_err(|cause| at(unit, cause))?)
                    }
                };
                (
                    Means::Own(
                        functions(name).map_err(|cause| at(function, cause))?,
                        written.reach.as_ref().map(metres).transpose()?,
                    ),
                    parameter,
                )
            }
        };
        if let Some(option) =
            written.parameter.as_ref().or(written.reach.as_ref()).filter(|_| !matches!(means, Means::Own(..)))
        {
            return Err(at(option, "`parameter` and `reach` are for a function of the app's own"));
        }
        means.check(kinds).map_err(|cause| at(function, cause))?;
        Ok(Self { name, sides, means, parameter, space: kinds[0].space().unwrap_or(Space::Plane) })
    }

    /// `inside` or `within`, by the one point or area that each concept has.
    pub fn built_in(name: &str, concepts: [usize; 2], model: &Model) -> Result<Self, String> {
        let (means, parameter) = if name == "inside" {
            (Means::Inside, Parameter::None)
        } else {
            (Means::Within, Parameter::Quantity(METRE))
        };
        let only = |concept: &Concept, kinds: &[&str]| {
            let of_kind = |kind: &&str| {
                Vec::from_iter(
                    (0..concept.attributes.len())
                        .filter(|&index| concept.attributes[index].form.kind().name() == *kind),
                )
            };
            match &kinds.iter().map(of_kind).find(|found| !found.is_empty()).unwrap_or_default()[..] {
                [only] => Ok(*only),
                [] if kinds == ["area"] => Err(format!(
                    "nothing can be inside a {0}, as the model gives a {0} no area",
                    concept.name
                )),
                [] => Err(format!(
                    "the model does not say where a {} is, so it cannot be {name} anything",
                    concept.name
                )),
                _ => Err(format!(
                    "a {} has several places; the model needs a relationship that says which counts",
                    concept.name
                )),
            }
        };
        let kinds: [&[&str]; 2] =
            if name == "inside" { [&["point"], &["area"]] } else { [&["point", "area"]; 2] };
        let sides = [
            (concepts[0], only(&model.concepts[concepts[0]], kinds[0])?),
            (concepts[1], only(&model.concepts[concepts[1]], kinds[1])?),
        ];
        let kinds =
            sides.map(|(concept, attribute)| model.concepts[concept].attributes[attribute].form.kind());
        means.check(kinds)?;
        Ok(Self {
            name: name.to_owned(),
            sides,
            means,
            parameter,
            space: kinds[0].space().unwrap_or(Space::Plane),
        })
    }
}

impl Means {
    fn check(&self, kinds: [Kind; 2]) -> Result<(), &'static str> {
        match (self, kinds) {
            (Self::Own(_, None), _) | (Self::Compare(..), [Kind::Plain, Kind::Plain]) => Ok(()),
            (Self::Compare(..), _) => Err("points and areas cannot be compared"),
            (_, [left, right])
                if left.space().zip(right.space()).is_some_and(|(left, right)| left != right) =>
            {
                Err("one of the two has geographic coordinates, and the other has not")
            }
            (_, [Kind::Point(_), Kind::Area(_)]) => Ok(()),
            (Self::Inside, _) => Err("only a point can be inside, and only an area can have it"),
            (_, [Kind::Point(_) | Kind::Area(_), Kind::Point(_)]) => Ok(()),
            _ => Err("a distance is from a point to a point or an area"),
        }
    }
}
