//! An eventlet as its author declares it.

use std::sync::Arc;

use eventlets_expr::{Filter, KeyExpr, Reference};
use eventlets_model::{Event, Place, family};

use crate::{Delivery, Program, Queries, Validity, message};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Instantiation {
    /// The first event of a key creates its instance.
    #[default]
    Implicit,
    /// Only a command does.
    Explicit,
}

/// What must happen before instances are created. A statement watches for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// After its first row, events create instances.
    Once,
    /// After each row, an event may create one instance.
    Each,
    /// Only its rows create instances.
    Source,
}

/// Who gets what an eventlet publishes.
#[derive(Clone, Debug, Default)]
pub enum Audience {
    #[default]
    Everyone,
    Output,
    Eventlets,
    /// That eventlet's one instance, whatever its filter.
    Only(String),
    /// The [`Barrier`] of that eventlet. `key` finds the key in a row.
    Monitor {
        eventlet: String,
        key: KeyExpr,
    },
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
    /// Whether its queries do.
    pub has_query_timers: bool,
    pub queries: Queries,
    /// Whether an event that matches `until` only goes to [`Hook::Until`](crate::Hook::Until).
    pub has_until_pattern: bool,
    pub barrier: Option<Barrier>,
    pub audience: Audience,
    /// Whether its one instance starts with the clock, and not with its first event.
    pub starts_at_once: bool,
    pub is_statement: bool,
    /// The most bytes of events that one hook can publish.
    pub output_bytes: usize,
    /// Whether it takes no rows of statements, though they pass its filter.
    pub skips_rows: bool,
    /// The attributes that it is known to read, beside those of its filter and key.
    pub reads: Vec<Reference>,
    /// Whether it reads no others.
    pub reads_no_more: bool,
    /// The context in which it gets and publishes events. Without one, each type's root.
    pub context: Option<String>,
    /// What it was generated from, such as a policy. Its instances go when it does.
    pub part_of: Option<String>,
    /// For one that takes [messages](crate::message): those of them, and of its events, that can create an instance.
    pub openers: Option<Filter>,
    /// The eventlets that it sends messages to first. In a cluster, they run after it.
    pub directs: Vec<String>,
    /// The eventlet that starts and stops its instances, and hears of their end.
    pub supervisor: Option<String>,
    /// Whether it publishes an event at each step of an instance's life.
    pub tells_lifecycle: bool,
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
            has_query_timers: false,
            queries: Queries::default(),
            has_until_pattern: false,
            barrier: None,
            audience: Audience::default(),
            starts_at_once: false,
            is_statement: false,
            output_bytes: crate::MAX_HOOK_OUTPUT_BYTES,
            skips_rows: false,
            reads: Vec::new(),
            reads_no_more: false,
            context: None,
            part_of: None,
            openers: None,
            directs: Vec::new(),
            supervisor: None,
            tells_lifecycle: false,
            program,
        }
    }

    /// Those that the engine publishes in its name.
    pub fn lifecycle_types(&self) -> impl Iterator<Item = &'static str> {
        if self.tells_lifecycle { family::children(family::INSTANCE_EVENT) } else { &[] }.iter().copied()
    }

    pub fn needs_clock(&self) -> bool {
        self.has_timers || self.has_query_timers || self.validity.needs_clock()
    }

    /// Whether an event that is delivered again is still for it.
    pub fn takes(&self, event: Event<'_>) -> bool {
        self.openers.is_some() && message::is_message(event) || self.filter.matches(event)
    }

    /// The filter, and the `until` if there is one.
    pub fn subscriptions(&self) -> impl Iterator<Item = &Filter> {
        [&self.filter].into_iter().chain(&self.validity.until)
    }
}
