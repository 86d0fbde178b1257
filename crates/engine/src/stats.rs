//! What an engine counts for each eventlet.

use std::collections::BTreeSet;

use eventlets_model::Origin;

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stats {
    /// Events that passed the filter.
    pub matched: u64,
    pub published: u64,
    pub dead_letters: u64,
    pub created: u64,
    pub expired: u64,
    pub removed: u64,
    /// Events that passed the filter and lacked the key.
    pub keyless: u64,
    pub first_keyless: Option<Origin>,
    /// Events for a key that is barred from recreation.
    pub barred: u64,
    /// Events for a key without an instance, which may not create one.
    pub unclaimed: u64,
    /// Events that came for a paused or waiting instance.
    pub held: u64,
    /// The first few types, in byte order, that were published without being advertised.
    pub unadvertised: BTreeSet<String>,
}

impl Stats {
    /// Adds those of another partition.
    pub fn absorb(&mut self, other: &Self) {
        self.matched += other.matched;
        self.published += other.published;
        self.dead_letters += other.dead_letters;
        self.created += other.created;
        self.expired += other.expired;
        self.removed += other.removed;
        self.keyless += other.keyless;
        self.first_keyless = self.first_keyless.or(other.first_keyless);
        self.barred += other.barred;
        self.unclaimed += other.unclaimed;
        self.held += other.held;
        other.unadvertised.iter().for_each(|event_type| self.note_unadvertised(event_type));
    }

    pub(crate) fn note_unadvertised(&mut self, event_type: &str) {
        if self.unadvertised.insert(event_type.to_owned()) && self.unadvertised.len() > 10 {
            self.unadvertised.pop_last();
        }
    }
}
