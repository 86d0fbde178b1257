//! What the root contexts declare of the events that a model reads. Policies see the root.

use eventlets_engine::Contexts;
use eventlets_expr::{Filter, SyntaxError};
use eventlets_model::nearest;
use eventlets_model::unit::Unit;

use super::written::{Text, at};

pub(super) struct Roots<'a> {
    pub contexts: Option<&'a Contexts>,
    pub doubts: Vec<SyntaxError>,
}

impl Roots<'_> {
    /// Each with its type.
    fn attributes(&self, filter: &Filter) -> impl Iterator<Item = (&str, &str, Option<Unit>)> {
        let types = self.contexts.iter().flat_map(|contexts| &contexts.root_types);
        types.filter(|root| filter.may_accept_type(&root.name)).flat_map(|root| {
            root.attributes.iter().map(|(path, unit)| (root.name.as_str(), path.as_str(), *unit))
        })
    }

    /// The one unit that these attributes have in all events that pass the filter.
    pub fn unit(&self, filter: &Filter, names: &[Text]) -> Result<Option<Unit>, SyntaxError> {
        let mut units = self.attributes(filter).filter_map(|(root, path, unit)| {
            Some((root, names.iter().find(|name| name.get_ref() == path)?, unit?))
        });
        let Some((root, name, unit)) = units.next() else { return Ok(None) };
        match units.find(|(.., other)| other.symbol != unit.symbol) {
            None => Ok(Some(unit)),
            Some((other_root, other_name, other)) => Err(at(
                other_name,
                format!(
                    "{root}.{name} is in {}, but {other_root}.{other_name} in {}; one attribute has one unit",
                    unit.symbol, other.symbol
                ),
            )),
        }
    }

    /// Events may have attributes that their root does not declare, so only a near miss is in doubt.
    pub fn doubt_spelling(&mut self, filter: &Filter, name: &Text) {
        let known: Vec<_> = self.attributes(filter).map(|(_, path, _)| path).collect();
        let is_odd = name.get_ref().len() > 2 && !known.contains(&name.get_ref().as_str());
        let near = nearest(name.get_ref(), known).filter(|_| is_odd);
        let doubt =
            near.map(|near| at(name, format!("the root context has no `{name}`; did you mean `{near}`?")));
        self.doubts.extend(doubt.filter(|new| self.doubts.iter().all(|old| old.offset != new.offset)));
    }
}
