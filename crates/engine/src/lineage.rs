//! What a new version of an eventlet must know of the one whose state it takes over.

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};

use crate::{Prototype, Rate};

/// What a program's code shows of its state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateOutline {
    /// The fields that the code names.
    pub fields: Vec<String>,
    /// The stored form of a new instance's state.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
    /// A hash of the migration hook's text.
    pub migration: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lineage {
    pub name: String,
    pub fingerprint: u64,
    pub key: Vec<String>,
    pub has_compound_key: bool,
    pub timeout: Option<Millis>,
    pub rate: Option<Rate>,
    pub at: Option<Millis>,
    pub has_timers: bool,
    pub is_generated: bool,
    /// Whether it declares neither a filter nor a key, and whether a stream task gives it those.
    pub is_unbound: bool,
    pub is_stream_task: bool,
    pub outline: StateOutline,
}

impl Lineage {
    pub fn has_key_of(&self, other: &Self) -> bool {
        self.key == other.key && (self.has_compound_key == other.has_compound_key || self.key.is_empty())
    }

    /// Whether its instances are dropped, where for any other eventlet a deployment would be refused.
    pub fn is_dropped_for(&self, successor: Option<&Self>) -> bool {
        // Until its first stream task, an eventlet that is meant for that takes any event into one instance.
        self.is_unbound && successor.is_some_and(|new| new.is_stream_task)
            || self.is_generated && successor.is_none_or(|new| !new.is_generated || !new.has_key_of(self))
    }

    pub fn of(prototype: &Prototype) -> Self {
        Self {
            name: prototype.name.clone(),
            fingerprint: prototype.program.fingerprint(),
            key: prototype.key.texts().map(str::to_owned).collect(),
            has_compound_key: prototype.key.is_compound(),
            timeout: prototype.validity.timeout,
            rate: prototype.validity.rate,
            at: prototype.validity.at,
            has_timers: prototype.has_timers,
            is_generated: prototype.part_of.is_some(),
            is_unbound: prototype.filter.text().is_empty() && prototype.key.texts().next().is_none(),
            is_stream_task: prototype.supervisor.is_some(),
            outline: prototype.program.outline(),
        }
    }
}
