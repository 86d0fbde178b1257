//! One subscription as the dispatcher has it: where it is in the log, and its statements.

use std::sync::Arc;

use eventlets_history::Statements;
use eventlets_model::time::format_instant;
use eventlets_model::time::wall_time;
use eventlets_model::{Millis, json};
use eventlets_node::{Entry, Id, decode, encoded};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::matcher::{Matcher, View};
use crate::{Dialect, End, Notification, Past, Reason, Subscription, Terms};

/// It goes into the log at each checkpoint.
const MAX_STATE_BYTES: usize = 16 << 20;
/// Statements that fire more often than this before an event do so in turns with the others.
const INSTANTS_PER_TURN: usize = 2000;

/// A place in the log, and the engine's clock there.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Place {
    pub cursor: Id,
    pub clock: Millis,
}

/// Stored as it is declared here.
#[derive(Serialize, Deserialize)]
struct Saved {
    place: Place,
    past: Option<Past>,
    is_live: bool,
    produced: u64,
    is_closed: bool,
    waiting: Vec<Arc<Notification>>,
    statements: ByteBuf,
}

pub(crate) struct Follower {
    pub subscription: Arc<Subscription>,
    pub terms: Arc<Terms>,
    /// It has had all before this. While it is live, it has also had all before the dispatcher's.
    pub place: Place,
    pub past: Option<Past>,
    pub is_live: bool,
    pub is_closed: bool,
    /// With whether their rows are just the events.
    statements: Option<Box<(Statements, bool)>>,
    /// Why it cannot go on.
    failure: Option<String>,
    /// The time under which the dispatcher has it.
    pub due: Millis,
}

impl Follower {
    pub fn new(
        subscription: Arc<Subscription>,
        saved: Option<&[u8]>,
        slot: u32,
        matcher: &mut Matcher,
    ) -> Self {
        let terms = subscription.terms();
        let (place, past) = (Place { cursor: terms.start, clock: Millis::MIN }, terms.past);
        let mut follower = Self {
            subscription,
            terms,
            place,
            past,
            is_live: false,
            is_closed: false,
            statements: None,
            failure: None,
            due: Millis::MAX,
        };
        follower.failure = follower.restore(saved, slot, matcher).err();
        follower
    }

    fn restore(&mut self, saved: Option<&[u8]>, slot: u32, matcher: &mut Matcher) -> Result<(), String> {
        let saved = saved
            .map(|bytes| decode::<Saved>(bytes, || "its progress".to_owned()))
            .transpose()
            .map_err(|error| error.to_string())?;
        let mut state = ByteBuf::new();
        if let Some(saved) = saved {
            let mut queue = self.subscription.queue();
            (queue.produced, queue.is_closed, self.is_closed) =
                (saved.produced, saved.is_closed, saved.is_closed);
            saved.waiting.into_iter().for_each(|notification| queue.push(notification));
            (self.place, self.past, self.is_live, state) =
                (saved.place, saved.past, saved.is_live, saved.statements);
        }
        if self.is_closed {
            return Ok(());
        }
        let (filters, compiled) = self.terms.wish.compile()?;
        self.statements = compiled
            .map(|it| Statements::new(&it, &state).map(|running| Box::new((running, it.only_filters))))
            .transpose()?;
        let view = match self.terms.wish.dialect {
            Dialect::Envelope => View::Envelope,
            _ if filters.iter().any(|filter| filter.is_xpath()) => View::Element,
            _ => View::Fields,
        };
        matcher.add(slot, view, filters);
        Ok(())
    }

    pub fn save(&mut self) -> Vec<u8> {
        let mut statements = self.statements.as_mut().map(|it| it.0.save()).unwrap_or_default();
        if statements.len() > MAX_STATE_BYTES {
            self.failure =
                Some(format!("its statements keep more than the limit of {} MiB", MAX_STATE_BYTES >> 20));
            self.report_failure();
            statements.clear();
        }
        let (Self { place, past, is_live, is_closed, .. }, queue) = (&*self, self.subscription.queue());
        let (produced, waiting) = (queue.produced, queue.waiting().cloned().collect());
        encoded(&Saved {
            place: *place,
            past: *past,
            is_live: *is_live,
            produced,
            is_closed: *is_closed,
            waiting,
            statements: statements.into(),
        })
    }

    pub fn report_failure(&mut self) {
        if let Some(cause) = &self.failure {
            self.subscription.end(Reason::Failed, cause.clone(), wall_time());
            (self.terms, self.statements) = (self.subscription.terms(), None);
        }
    }

    pub fn next_due(&self) -> Millis {
        self.statements.as_ref().map_or(Millis::MAX, |it| it.0.next_due())
    }

    /// Whether the event is its business, if it passes its filter. On an arrival clock, expiry cuts to the millisecond.
    #[inline]
    pub fn wants(&self, entry: &Entry<'_>, is_arrival: bool) -> bool {
        let is_too_early = |past: Past| {
            entry.id < past.until && if past.is_by_clock { entry.clock } else { entry.time } < past.since
        };
        entry.id >= self.place.cursor
            && self.failure.is_none()
            && !self.past.is_some_and(is_too_early)
            && self.terms.end.as_ref().is_none_or(|end| entry.id < end.until)
            && !(is_arrival && self.terms.expires.is_some_and(|expires| entry.clock >= expires))
            && self.subscription.rights.as_ref().is_some_and(|rights| rights.allow(entry.event))
    }

    /// Fires what is due by then. `false` if it has had to stop short of that.
    pub fn pass_time(&mut self, clock: Millis) -> bool {
        let (Some((statements, _)), subscription) = (self.statements.as_deref_mut(), &self.subscription)
        else {
            return true;
        };
        let (start, mut is_full) =
            (self.terms.clock.map_or(clock, |created| created.min(clock)), subscription.queue().is_full());
        let mut result =
            statements.start(start, &mut |row| is_full |= subscription.post(row, start, None, false));
        for _ in 0..INSTANTS_PER_TURN {
            let time = statements.next_due().min(clock);
            if is_full || result.is_err() {
                break;
            }
            result =
                statements.advance(time, &mut |row| is_full |= subscription.post(row, time, None, false));
            if time == clock && result.is_ok() {
                return true;
            }
        }
        self.failure = result.err();
        false
    }

    /// Whether its statements may start, though no event has come for them.
    pub fn may_start(&self, clock: Millis) -> bool {
        self.terms.clock.map_or(clock > Millis::MIN, |created| clock >= created)
    }

    /// `false` if it has to stop reading, with its cursor where it is to go on.
    pub fn take(&mut self, entry: &Entry<'_>, clock: Millis) -> bool {
        if !self.pass_time(clock) {
            self.place = Place { cursor: entry.id, clock };
            return false;
        }
        let (subscription, mut is_full, mut line) = (&self.subscription, false, Vec::new());
        let as_it_is = |line: &mut Vec<u8>| {
            entry.write(line);
            subscription.post(line, entry.time, entry.event.tree().map(|_| entry.event.raw()), false)
        };
        match self.statements.as_deref_mut() {
            None => is_full = as_it_is(&mut line),
            Some((statements, only_filters)) => {
                let mut give = |row: &[u8]| {
                    line.clear();
                    is_full |= if *only_filters {
                        as_it_is(&mut line)
                    } else {
                        line.extend(
                            row[..row.len() - 1]
                                .iter()
                                .chain(format!(",\"$cause\":\"{}\"}}", entry.id).as_bytes()),
                        );
                        subscription.post(&line, clock, None, false)
                    };
                };
                self.failure = statements.take(entry.event, &mut give).err();
                if statements.held_bytes() > 16 * MAX_STATE_BYTES {
                    self.failure = Some(format!(
                        "its statements keep more than the limit of {} MiB",
                        MAX_STATE_BYTES >> 20
                    ));
                }
            }
        }
        self.place = Place { cursor: entry.id.successor(), clock };
        !is_full
    }

    /// Queues the notice of its end.
    pub fn close(&mut self, End { reason, detail, time, .. }: &End) {
        if matches!(reason, Reason::Cancelled | Reason::DeliveryFailure) {
            let mut queue = self.subscription.queue();
            queue.drop_through(u64::MAX);
            queue.failure = None;
        }
        let mut notice = format!(
            r#"{{"type":"SubscriptionEnd","time":"{}","reason":{},"detail":"#,
            format_instant(*time),
            serde_json::json!(reason)
        )
        .into_bytes();
        json::write_text(&mut notice, detail);
        notice.push(b'}');
        self.subscription.post(&notice, *time, None, true);
        (self.is_closed, self.statements) = (true, None);
    }
}
