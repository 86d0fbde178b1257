//! What a checkpoint says of a population as a whole.

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::shelving::Due;
use super::{Census, Status};
use crate::Monitor;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub census: Census,
    pub monitor: Monitor,
    pub kept_events: u64,
    pub(super) own_untils: u64,
    pub(super) is_admitting: bool,
    /// No entry among the dues is earlier. Starting there skips those that were deleted.
    pub(super) first_due: Option<Due>,
}

impl Standing {
    /// Takes over the monitor and the barrier of the same eventlet elsewhere.
    pub fn adopt(&mut self, other: &Self) {
        self.monitor = other.monitor;
        self.is_admitting |= other.is_admitting;
    }

    pub fn shut_barrier(&mut self) {
        self.is_admitting = false;
    }

    /// Adds the instances of the same eventlet elsewhere.
    pub fn absorb(&mut self, other: &Self) {
        self.adopt(other);
        Status::ALL.into_iter().for_each(|status| self.census.add(status, other.census.of(status)));
        self.kept_events += other.kept_events;
    }

    /// Adds an instance that has been put on the shelf.
    pub fn count(&mut self, record: &[u8]) -> Result<(), String> {
        let Record { status, listed, extras, .. } = Record::read(record)?;
        self.census.add(status, 1);
        if let Some(extras) = extras {
            self.kept_events += extras.mailbox.len() as u64;
            self.own_untils += u64::from(extras.has_own_until());
        }
        if listed.is_some() {
            self.first_due = Some((Millis::MIN, "".into()));
        }
        Ok(())
    }
}
