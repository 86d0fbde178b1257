use std::panic::Location;
use std::sync::Arc;

use eventlets_engine::{self as engine, Delivery, Instantiation, Program, Prototype};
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

    /// On an event of the instance's key that matches a filter.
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
    instantiation: Instantiation,
    delivery: Delivery,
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
            instantiation,
            delivery,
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

    pub(crate) fn name(&self) -> &str {
        &self.name.0
    }

    pub(crate) fn place(&self) -> Place {
        Error::place(self.name.1)
    }

    pub(crate) fn compile(&self, program: Arc<dyn Program>) -> Result<Prototype, Diagnostic> {
        let mut key = KeyExpr::default();
        for part in &self.key {
            part.read(|text| key.push(text).map_err(|error| part.syntax(&error)))?;
        }
        Ok(Prototype {
            place: Some(self.place()),
            filter: self.filter.as_ref().map(Given::filter).transpose()?.unwrap_or_default(),
            key,
            validity: self.validity.compile()?,
            publishes: self.publishes.clone(),
            feedback: self.feedback,
            recreate: self.recreate,
            instantiation: self.instantiation,
            delivery: self.delivery,
            ..Prototype::new(self.name(), program)
        })
    }
}
