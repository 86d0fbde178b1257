//! Follows the log for a subscriber, who may have been absent.

use std::sync::Arc;

use eventlets_engine::{Delivery, is_unchanged};
use eventlets_model::{Event, OwnedEvent};
use eventlets_store::Position;

use crate::{Chronicle, History, Id, Kinds, Result};

/// One poll reads about this much of the log at most.
const BYTES_PER_POLL: usize = 1 << 20;

pub type Selection = Arc<dyn Fn(Event<'_>) -> bool + Send + Sync>;

pub struct Subscription {
    history: Box<dyn History>,
    selects: Selection,
    policy: Delivery,
    time_fields: Vec<String>,
    /// The events before this came while the subscriber was absent.
    absent_until: Position,
    /// The latest of those so far, for the policies that go by it.
    latest: Option<OwnedEvent>,
    withheld: Option<(Id, Vec<u8>)>,
}

impl Subscription {
    /// `policy` applies to the events from `cursor` up to the present end of the log.
    pub fn new(
        log: &dyn Chronicle,
        cursor: Id,
        kinds: Kinds,
        selects: Selection,
        policy: Delivery,
        time_fields: &[String],
    ) -> Self {
        let absent_until = log.end();
        let cursor = if policy == Delivery::No { Id::first_at(absent_until) } else { cursor };
        let (history, time_fields) = (log.history(cursor, kinds), time_fields.to_vec());
        Self { history, selects, policy, time_fields, absent_until, latest: None, withheld: None }
    }

    /// A subscription from here would miss nothing that this one has yet to give.
    pub fn cursor(&self) -> Id {
        self.withheld.as_ref().map_or(self.history.cursor(), |(id, _)| *id)
    }

    pub fn is_at_end(&self) -> bool {
        self.history.is_at_end() && self.withheld.is_none()
    }

    /// The next events, each as its id and its JSON. There may be none, short of the end.
    pub fn poll(&mut self) -> Result<Vec<(Id, Vec<u8>)>> {
        self.poll_within(usize::MAX)
    }

    /// The same, but it ends with the event that fills `room`, even within a record. That is then read again.
    pub fn poll_within(&mut self, mut room: usize) -> Result<Vec<(Id, Vec<u8>)>> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        let Self { history, selects, policy, time_fields, absent_until, latest, withheld } = self;
        loop {
            if history.cursor().position >= *absent_until {
                events.extend(withheld.take());
            }
            if bytes > BYTES_PER_POLL || room == 0 {
                return Ok(events);
            }
            let size = history.read_record(&mut |entry| {
                let policy = if entry.id.position < *absent_until { *policy } else { Delivery::Full };
                let is_repeat = |latest: OwnedEvent| is_unchanged(latest.event(), entry.event, time_fields);
                if selects(entry.event)
                    && !(policy == Delivery::Change
                        && latest.replace(entry.event.into()).is_some_and(is_repeat))
                {
                    let mut json = Vec::new();
                    entry.write(&mut json);
                    if policy == Delivery::Recent {
                        *withheld = Some((entry.id, json))
                    } else {
                        room = room.saturating_sub(json.len());
                        events.push((entry.id, json))
                    }
                }
                room > 0
            })?;
            let Some(size) = size else { return Ok(events) };
            bytes += size;
        }
    }
}
