//! Events that belong together because an attribute has the same value in all of them.

use std::collections::BTreeMap;

use eventlets_expr::Filter;
use eventlets_model::{Event, KeyBuf, Number, Path, Value};

use crate::Need;

const BUILT_IN: [(&str, &str, &str); 5] = [
    ("user", "UserId", "UserManagementEvent"),
    ("service", "ServiceId", "VRESCoEvent"),
    ("revision", "ServiceRevisionId", "VRESCoEvent"),
    ("qos", "ServiceRevisionId", "QoSEvent"),
    ("category", "ServiceCategoryId", "VRESCoEvent"),
];

#[derive(Clone)]
pub struct CorrelationSet {
    pub attributes: Vec<Path>,
    pub filter: Filter,
}

impl CorrelationSet {
    pub fn new(attributes: &[impl AsRef<str>], filter: &str) -> Result<Self, String> {
        let filter = Filter::parse(filter).map_err(|error| error.message)?;
        Ok(Self { attributes: attributes.iter().map(|it| Path::dotted(it.as_ref())).collect(), filter })
    }

    /// Those of the registry, by name.
    pub fn built_in() -> BTreeMap<String, Self> {
        let set = |(name, attribute, kind): (&str, _, _)| {
            Some((name.to_owned(), Self::new(&[attribute], &format!("type = '{kind}'")).ok()?))
        };
        BUILT_IN.into_iter().filter_map(set).collect()
    }

    pub fn is_of_registry(&self) -> bool {
        let is_it = |(_, attribute, kind): &(_, &str, &str)| {
            matches!(&self.attributes[..], [only] if only.as_str() == *attribute)
                && self.filter.text().contains(kind)
        };
        BUILT_IN.iter().any(is_it)
    }

    /// Ids compare as keys do, so `42` is also `"42"`.
    pub fn has(&self, event: Event<'_>, id: &str) -> bool {
        let is_it =
            |path: &Path| path.get(event.fields()).and_then(KeyBuf::single).is_some_and(|key| key.text == id);
        self.attributes.iter().any(is_it) && self.filter.matches(event)
    }

    pub fn need(&self, id: &str) -> Need {
        let other = match Number::parse(id) {
            Some(Number::Int(int)) => Some(Value::Int(int)),
            Some(Number::Float(_)) => return Need::of(&self.filter),
            _ => id.parse().ok().map(Value::Bool),
        };
        let values = [Some(Value::Text(id)), other].into_iter().flatten();
        let each = values
            .flat_map(|value| self.attributes.iter().map(move |path| Need::equality(path.as_str(), value)));
        Need::all([Need::any(each), Need::of(&self.filter)])
    }
}
