//! The types of the root contexts.

use std::collections::BTreeMap;

use eventlets_expr::SyntaxError;
use eventlets_model::unit::Unit;
use eventlets_model::{did_you_mean, nearest};

use crate::written::{self, File, Text, at};

const PLAIN: [&str; 4] = ["text", "number", "boolean", "any"];

const MAX_PATHS: usize = 2000;

/// What a value of some type is.
pub(crate) struct Shape<'a> {
    /// The type's name, and those of its supertypes, nearest first. That of a quantity ends with its unit's symbol.
    pub lineage: Vec<&'a str>,
    pub unit: Option<Unit>,
    /// With their types. Empty unless it is an object.
    pub attributes: BTreeMap<&'a str, &'a str>,
    pub is_object: bool,
}

pub(crate) struct Types<'a> {
    declared: BTreeMap<&'a str, (&'a Text, &'a written::Type)>,
    supertypes: BTreeMap<&'a str, &'a Text>,
}

impl<'a> Types<'a> {
    pub fn of(file: &'a File) -> Result<Self, SyntaxError> {
        let mut types = Self { declared: BTreeMap::new(), supertypes: BTreeMap::new() };
        for (name, definition) in file.contexts.values().flat_map(|context| &context.types) {
            if name.get_ref().is_empty()
                || name.get_ref().contains('.')
                || PLAIN.contains(&name.get_ref().as_str())
            {
                return Err(at(
                    name,
                    format!("a type cannot be called `{name}`; a mapping can give an event's type any name"),
                ));
            }
            if types.declared.insert(name.get_ref(), (name, definition)).is_some() {
                return Err(at(
                    name,
                    format!("two contexts declare the type {name}; each type has one root"),
                ));
            }
        }
        for (name, supertype) in file.contexts.values().flat_map(|context| &context.supertypes) {
            [name, supertype].into_iter().try_for_each(|each| types.object(each).map(drop))?;
            types.supertypes.insert(name.get_ref(), supertype);
        }
        for (name, _) in types.declared.values() {
            let wrong = |cause| at(name, format!("the type {name}: {cause}"));
            for (attribute, its_type) in types.shape(name.get_ref()).map_err(wrong)?.attributes {
                if attribute.is_empty() || attribute.contains('.') || attribute.starts_with('$') {
                    return Err(wrong(format!(
                        "`{attribute}` cannot name an attribute; for a nested one, declare a type"
                    )));
                }
                types.shape(its_type).map_err(wrong)?;
            }
        }
        Ok(types)
    }

    /// Each can be the type of an event.
    pub fn objects(&self) -> impl Iterator<Item = &'a Text> {
        self.declared
            .values()
            .filter(|(_, definition)| matches!(definition, written::Type::Object(_)))
            .map(|(name, _)| *name)
    }

    /// Its place among the [`objects`](Self::objects).
    pub fn object(&self, name: &Text) -> Result<usize, SyntaxError> {
        self.objects().position(|known| known == name).ok_or_else(|| {
            let hint = did_you_mean(name.get_ref(), self.objects().map(|known| known.get_ref().as_str()));
            at(name, format!("no root context declares a type `{name}` with attributes{hint}"))
        })
    }

    /// All that a pattern can say.
    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        let attributes = self.declared.values().flat_map(|(_, definition)| match definition {
            written::Type::Object(attributes) => attributes.keys().map(String::as_str).collect(),
            written::Type::Like(_) => Vec::new(),
        });
        self.declared.keys().copied().chain(attributes)
    }

    /// The dotted paths to the plain values of a type, each with its unit.
    pub fn leaves(&self, name: &'a str) -> Vec<(String, Option<Unit>)> {
        let (mut leaves, mut open) = (Vec::new(), std::collections::VecDeque::from([(String::new(), name)]));
        // A type may hold itself.
        for _ in 0..MAX_PATHS {
            let Some((path, name)) = open.pop_front() else { break };
            let Ok(shape) = self.shape(name) else { continue };
            let dot = if path.is_empty() { "" } else { "." };
            open.extend(
                shape.attributes.iter().take(MAX_PATHS).map(|(own, its)| (format!("{path}{dot}{own}"), *its)),
            );
            open.truncate(MAX_PATHS);
            leaves.extend((!shape.is_object).then_some((path, shape.unit)));
        }
        leaves
    }

    pub fn shape(&self, name: &'a str) -> Result<Shape<'a>, String> {
        let mut shape =
            Shape { lineage: Vec::new(), unit: None, attributes: BTreeMap::new(), is_object: false };
        let mut next = Some(name);
        while let Some(name) = next.take() {
            if shape.lineage.contains(&name) {
                return Err(format!("{name} is defined by itself"));
            }
            match self.declared.get(name) {
                Some((_, written::Type::Like(other))) => next = Some(other),
                Some((_, written::Type::Object(attributes))) => {
                    for (attribute, its_type) in attributes {
                        shape.attributes.entry(attribute).or_insert(its_type);
                    }
                    shape.is_object = true;
                    next = self.supertypes.get(name).map(|supertype| supertype.get_ref().as_str());
                }
                None if PLAIN.contains(&name) => {}
                None => {
                    let unit = Unit::parse(name).map_err(|as_unit| {
                        match nearest(name, self.declared.keys().copied().chain(PLAIN)) {
                            Some(near) => {
                                format!("there is no type or unit `{name}`; did you mean `{near}`?")
                            }
                            None => as_unit.replace("no unit", "no type or unit"),
                        }
                    })?;
                    shape.lineage.push(unit.symbol);
                    return Ok(Shape { unit: Some(unit), ..shape });
                }
            }
            shape.lineage.push(name);
        }
        Ok(shape)
    }
}
