use std::sync::Arc;

use eventlets_engine::{self as engine, Barrier, Instantiation, Program, Prototype, Queries, Written};
use eventlets_expr::KeyExpr;
use eventlets_model::{Diagnostic, Place};

use super::given::Given;
use crate::{Error, Validity};

/// Which events a server keeps for an instance while it is paused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// Every event.
    #[default]
    Full,
    /// Only the latest.
    Recent,
    /// Those that differ from the one before in more than their time.
    Change,
    /// None.
    No,
}

/// What an eventlet declares: the static fields of a JavaScript class.
///
/// Its texts are checked when the app starts. A mistake is reported at the line of the call that gave it.
///
/// ```
/// # use eventlets::{Spec, Validity};
/// let spec = Spec::new("Shipment")
///     .filter("type = 'Reading'")
///     .key("shipmentID")
///     .validity(Validity::default().timeout("2m").until("type = 'Delivered'"))
///     .publishes(["TooWarm"]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Spec {
    name: Given,
    filter: Option<Given>,
    key: Vec<Given>,
    validity: Validity,
    publishes: Option<Vec<String>>,
    feedback: bool,
    recreate: bool,
    lifecycle: bool,
    instantiation: Instantiation,
    delivery: engine::Delivery,
    context: Option<String>,
    queries: Vec<(String, Given)>,
    barrier: Option<(Barrier, Given, Vec<Given>)>,
}

impl Spec {
    /// An eventlet with one instance, which gets every event and never expires. A server stores state under this name.
    #[track_caller]
    pub fn new(name: impl Into<String>) -> Self {
        let (filter, key, validity, publishes, feedback, instantiation, delivery) = Default::default();
        Self {
            name: Given::new(name),
            filter,
            key,
            validity,
            publishes,
            feedback,
            recreate: true,
            lifecycle: false,
            instantiation,
            delivery,
            context: None,
            queries: Vec::new(),
            barrier: None,
        }
    }

    /// Takes only the events that match a JMS selector, or XPath if it starts with `/`.
    #[track_caller]
    pub fn filter(self, filter: impl Into<String>) -> Self {
        Self { filter: Some(Given::new(filter)), ..self }
    }

    /// Makes one instance for each value of an attribute or XPath. Call it again for a compound key.
    #[track_caller]
    pub fn key(mut self, attribute: impl Into<String>) -> Self {
        self.key.push(Given::new(attribute));
        self
    }

    /// Says when instances expire. It replaces an earlier [`timeout`](Self::timeout).
    pub fn validity(self, validity: Validity) -> Self {
        Self { validity, ..self }
    }

    /// Adds [`Validity::timeout`] to the validity.
    #[track_caller]
    pub fn timeout(self, duration: impl Into<String>) -> Self {
        Self { validity: self.validity.timeout(duration), ..self }
    }

    /// Advertises the types that the eventlet publishes. That orders it before those that take them.
    pub fn publishes(self, types: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { publishes: Some(types.into_iter().map(Into::into).collect()), ..self }
    }

    /// Whether the eventlet receives what it publishes. By default it does not.
    pub fn feedback(self, feedback: bool) -> Self {
        Self { feedback, ..self }
    }

    /// Whether an event is published when an instance is created, paused, resumed, expired or removed. By default not.
    pub fn lifecycle(self, lifecycle: bool) -> Self {
        Self { lifecycle, ..self }
    }

    /// Whether an event can create a new instance for a key that had one. By default it can.
    pub fn recreate(self, recreate: bool) -> Self {
        Self { recreate, ..self }
    }

    /// Creates instances only on command, never by an event.
    pub fn explicit_instantiation(self) -> Self {
        Self { instantiation: Instantiation::Explicit, ..self }
    }

    /// Says which events are kept for an instance while it is paused. By default all are.
    pub fn delivery(self, delivery: Delivery) -> Self {
        let delivery = match delivery {
            Delivery::Full => engine::Delivery::Full,
            Delivery::Recent => engine::Delivery::Recent,
            Delivery::Change => engine::Delivery::Change,
            Delivery::No => engine::Delivery::No,
        };
        Self { delivery, ..self }
    }

    /// Names the context of `eventlets.toml` in which it gets and publishes events. By default that is each type's root.
    pub fn context(self, name: impl Into<String>) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// Gives each instance an EPL query over its own events, whose rows go to [`on_row`](crate::Eventlet::on_row).
    #[track_caller]
    pub fn query(mut self, name: impl Into<String>, epl: impl Into<String>) -> Self {
        self.queries.push((name.into(), Given::new(epl)));
        self
    }

    /// Lets events create instances only once a `pattern [...]` has matched, or a `select` has given a row.
    #[track_caller]
    pub fn instantiate_once(self, epl: impl Into<String>) -> Self {
        Self { barrier: Some((Barrier::Once, Given::new(epl), Vec::new())), ..self }
    }

    /// Lets events create one instance after each match or row.
    #[track_caller]
    pub fn instantiate_each(self, epl: impl Into<String>) -> Self {
        Self { barrier: Some((Barrier::Each, Given::new(epl), Vec::new())), ..self }
    }

    /// Creates instances only from matches or rows, which have the parts of the key under these names.
    #[track_caller]
    pub fn instantiate_from(
        self,
        epl: impl Into<String>,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let epl = Given::new(epl);
        let key = key.into_iter().map(|part| Given(part.into(), epl.1)).collect();
        Self { barrier: Some((Barrier::Source, epl, key)), ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name.0
    }

    pub(crate) fn place(&self) -> Place {
        Error::place(self.name.1)
    }

    pub(crate) fn compile(&self, program: Arc<dyn Program>) -> Result<Prototype, Diagnostic> {
        let mut validity = self.validity.clone();
        let misnamed = |(index, (name, _)): &(usize, &(String, Given))| {
            !name.starts_with(char::is_alphabetic)
                || self.queries[..*index].iter().any(|(other, _)| other == name)
        };
        if let Some((_, (_, query))) = self.queries.iter().enumerate().find(misnamed) {
            return query.read(|_| Err("a query needs a name of its own, which starts with a letter"));
        }
        let queries = Queries {
            own: Some(self.queries.iter().map(|(name, epl)| (name.clone(), epl.written())).collect())
                .filter(|own: &Vec<_>| !own.is_empty()),
            until: validity.until.take_if(|until| Written::is_pattern(&until.0)).as_ref().map(Given::written),
            barrier: self.barrier.as_ref().map(|(_, epl, _)| epl.written()),
            barrier_key: self
                .barrier
                .as_ref()
                .filter(|(.., key)| !key.is_empty())
                .map(|(.., key)| key_of(key))
                .transpose()?,
        };
        Ok(Prototype {
            place: Some(self.place()),
            filter: self.filter.as_ref().map(Given::filter).transpose()?.unwrap_or_default(),
            key: key_of(&self.key)?,
            validity: validity.compile()?,
            queries,
            barrier: self.barrier.as_ref().map(|(barrier, ..)| *barrier),
            publishes: self.publishes.clone(),
            feedback: self.feedback,
            recreate: self.recreate,
            tells_lifecycle: self.lifecycle,
            instantiation: self.instantiation,
            delivery: self.delivery,
            context: self.context.clone(),
            ..Prototype::new(self.name(), program)
        })
    }
}

fn key_of(parts: &[Given]) -> Result<KeyExpr, Diagnostic> {
    let mut key = KeyExpr::default();
    parts
        .iter()
        .try_for_each(|part| part.read(|text| key.push(text).map_err(|error| part.syntax(&error))))?;
    Ok(key)
}
