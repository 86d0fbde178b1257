//! The notifications of one subscription that its receiver has yet to take.

use std::collections::VecDeque;
use std::sync::Arc;

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};

/// Beyond either, a subscription stops reading, and later catches up from the log.
const MAX_WAITING: usize = 1000;
const MAX_BYTES: usize = 256 << 10;
const FEED_ENTRIES: usize = 100;

/// Stored as it is declared here.
#[derive(Serialize, Deserialize)]
pub struct Notification {
    pub sequence: u64,
    pub time: Millis,
    /// With `$subscription` and `$sequence`.
    pub json: String,
    /// The text of an event that came as XML.
    pub xml: Option<String>,
    pub is_end: bool,
}

impl Notification {
    fn len_bytes(&self) -> usize {
        self.json.len() + self.xml.as_ref().map_or(0, String::len)
    }
}

#[derive(Default)]
pub struct Queue {
    pub(crate) waiting: VecDeque<Arc<Notification>>,
    bytes: usize,
    /// The last number that was given out, and the last that was taken.
    pub(crate) produced: u64,
    pub delivered: u64,
    /// Whether the oldest make room, as in a feed.
    pub(crate) is_ring: bool,
    /// Whether there are events in the log that it has yet to read.
    pub is_behind: bool,
    /// Whether the notice of its end has been queued.
    pub is_closed: bool,
    pub has_courier: bool,
    /// Since when its receiver has failed, and the latest cause.
    pub failure: Option<(Millis, String)>,
}

impl Queue {
    pub fn waiting(&self) -> impl DoubleEndedIterator<Item = &Arc<Notification>> + ExactSizeIterator {
        self.waiting.iter()
    }

    pub(crate) fn is_full(&self) -> bool {
        !self.is_ring && (self.waiting.len() >= MAX_WAITING || self.bytes >= MAX_BYTES)
    }

    /// Catching up for each one taken would read the log over and over.
    pub(crate) fn has_ample_room(&self) -> bool {
        self.is_ring || self.waiting.len() <= MAX_WAITING / 2 && self.bytes <= MAX_BYTES / 2
    }

    /// One that was delivered before a crash is dropped.
    pub(crate) fn push(&mut self, notification: Arc<Notification>) {
        if notification.sequence > self.delivered {
            self.bytes += notification.len_bytes();
            self.waiting.push_back(notification);
        }
        while self.is_ring
            && (self.waiting.len() > FEED_ENTRIES || self.bytes > MAX_BYTES && self.waiting.len() > 1)
        {
            self.drop_through(self.waiting[0].sequence);
        }
    }

    pub(crate) fn drop_through(&mut self, sequence: u64) {
        while let Some(taken) = self.waiting.pop_front_if(|first| first.sequence <= sequence) {
            self.bytes -= taken.len_bytes();
        }
    }
}
