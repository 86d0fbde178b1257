use std::panic::Location;
use std::sync::Arc;

use eventlets_engine::{
    self as engine, Barrier, Delivery, Instantiation, Program, Prototype, Queries, Written,
};
use eventlets_expr::{Filter, KeyExpr, SyntaxError};
use eventlets_model::time::{parse_duration, parse_instant};
use eventlets_model::{Diagnostic, Place};

use crate::Error;

/// Text as the user gave it, with the call that gave it. It is checked when the app starts.
#[derive(Clone, Debug)]
struct Given(String, &'static Location<'static>);

impl Given {
    #[track_caller]
    fn new(text: impl Into<String>) -> Self {
        Self(text.into(), Location::caller())
    }

    fn read<T, E: ToString>(&self, read: impl FnOnce(&str) -> Result<T, E>) -> Result<T, Diagnostic> {
        read(&self.0).map_err(|error| Diagnostic::at(Error::place(self.1), error.to_string()))
    }

    fn syntax(&self, error: &SyntaxError) -> String {
        format!("{error}{}", Place::in_source("", &self.0, error.offset).snippet())
    }

    fn written(&self) -> Written {
        let given = self.clone();
        Written {
            text: self.0.clone(),
            locate: Arc::new(move |error| Diagnostic::at(Error::place(given.1), given.syntax(&error))),
        }
    }

    fn filter(&self) -> Result<Filter, Diagnostic> {
        self.read(|text| Filter::parse(text).map_err(|error| self.syntax(&error)))
    }
}

/// When an instance expires: by whichever part comes first. The default never does.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Validity {
    timeout: Option<Given>,
    rate: Option<Given>,
    at: Option<Given>,
    until: Option<Given>,
}

impl Validity {
    /// After no event for a duration such as `"2m"`.
    #[track_caller]
    pub fn timeout(self, duration: impl Into<String>) -> Self {
        Self { timeout: Some(Given::new(duration)), ..self }
    }

    /// When fewer events came than a rate such as `"10/1m"`.
    #[track_caller]
    pub fn rate(self, rate: impl Into<String>) -> Self {
        Self { rate: Some(Given::new(rate)), ..self }
    }

    /// At an instant such as `"2026-01-31T12:00:00Z"`.
    #[track_caller]
    pub fn at(self, instant: impl Into<String>) -> Self {
        Self { at: Some(Given::new(instant)), ..self }
    }

    /// On an event of the instance's key that matches a filter. In a [`Spec`], it may also be `pattern [...]`.
    #[track_caller]
    pub fn until(self, filter: impl Into<String>) -> Self {
        Self { until: Some(Given::new(filter)), ..self }
    }

    pub(crate) fn compile(&self) -> Result<engine::Validity, Diagnostic> {
        let timeout = |text: &str| {
            parse_duration(text).map_err(|e| e.to_string()).and_then(engine::Validity::checked_timeout)
        };
        let at = |text: &str| {
            parse_instant(text, None).map_err(|error| format!("{text:?} is not an instant: {error}"))
        };
        Ok(engine::Validity {
            timeout: self.timeout.as_ref().map(|given| given.read(timeout)).transpose()?,
            rate: self.rate.as_ref().map(|given| given.read(str::parse)).transpose()?,
            at: self.at.as_ref().map(|given| given.read(at)).transpose()?,
            until: self.until.as_ref().map(Given::filter).transpose()?,
        })
    }
}

/// What an eventlet declares: the static fields of a JavaScript class.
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
    delivery: Delivery,
    context: Option<String>,
    queries: Vec<(String, Given)>,
    barrier: Option<(Barrier, Given, Vec<Given>)>,
}

impl Spec {
    /// One instance that gets every event and never expires.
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

    /// Says when instances expire.
    pub fn validity(self, validity: Validity) -> Self {
        Self { validity, ..self }
    }

    /// Adds [`Validity::timeout`] to the validity.
    #[track_caller]
    pub fn timeout(self, duration: impl Into<String>) -> Self {
        Self { validity: self.validity.timeout(duration), ..self }
    }

    /// Advertises the types that the eventlet publishes.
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
        Self { delivery, ..self }
    }

    /// Names the context of `eventlets.toml` in which it gets and publishes events. By default that is each type's root.
    pub fn context(self, name: impl Into<String>) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// Gives each instance an EPL query over its own events, whose rows go to `on_row`.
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
