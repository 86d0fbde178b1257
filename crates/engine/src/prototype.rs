//! An eventlet as its author declares it.

use std::sync::Arc;

use eventlets_expr::{Filter, KeyExpr};
use eventlets_model::Place;

use crate::{Delivery, Program, Validity};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Instantiation {
    /// The first event of a key creates its instance.
    #[default]
    Implicit,
    /// Only a command does.
    Explicit,
}

#[derive(Clone)]
pub struct Prototype {
    pub name: String,
    /// Where it is declared.
    pub place: Option<Place>,
    pub filter: Filter,
    pub key: KeyExpr,
    pub validity: Validity,
    /// The advertised event types.
    pub publishes: Option<Vec<String>>,
    /// Whether it receives what it publishes.
    pub feedback: bool,
    /// Whether an event can create a new instance for a key that had one.
    pub recreate: bool,
    pub instantiation: Instantiation,
    /// What is kept for it while paused.
    pub delivery: Delivery,
    /// Whether it is known to use timers.
    pub has_timers: bool,
    pub program: Arc<dyn Program>,
}

impl Prototype {
    /// One instance that gets every event and never expires.
    pub fn new(name: impl Into<String>, program: Arc<dyn Program>) -> Self {
        Self {
            name: name.into(),
            place: None,
            filter: Filter::default(),
            key: KeyExpr::default(),
            validity: Validity::default(),
            publishes: None,
            feedback: false,
            recreate: true,
            instantiation: Instantiation::default(),
            delivery: Delivery::default(),
            has_timers: false,
            program,
        }
    }

    pub fn needs_clock(&self) -> bool {
        self.has_timers || self.validity.needs_clock()
    }

    /// The filter, and the `until` if there is one.
    pub fn subscriptions(&self) -> impl Iterator<Item = &Filter> {
        [&self.filter].into_iter().chain(&self.validity.until)
    }
}
