//! What the world outside has seen of a server, which no crash can take back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use eventlets_engine::{Delivery, Question};
use eventlets_store::{FIRST_POSITION, Log, Position};

use crate::record::Record;
use crate::tests::support::text;
use crate::{Id, Kinds, Letter, LetterCause, Result, Subscription};

/// What may leave the server only once its record is synced.
pub enum Promise {
    Acknowledgement,
    Call(Question),
    Replied(u64),
    SinkCursor(Id),
}

#[derive(Default)]
pub struct Witness {
    pub acknowledged: Position,
    pub calls: BTreeMap<u64, String>,
    pub replied: BTreeSet<u64>,
    /// Received and published alike.
    pub events: BTreeMap<Id, String>,
    pub letters: Vec<Letter>,
    pub sunk: BTreeMap<Id, String>,
    pub sink_cursor: Id,
    read_to: Position,
}

pub fn subscribe(log: &Arc<Log>, cursor: Id, kinds: Kinds) -> Subscription {
    Subscription::new(log, cursor, kinds, Arc::new(|_| true), Delivery::Full, &[])
}

/// Each event may come again, but only as it came before.
pub fn receive(subscription: &mut Subscription, seen: &mut BTreeMap<Id, String>) -> Result<()> {
    while !subscription.is_at_end() {
        for (id, json) in subscription.poll()? {
            let is_latest = seen.last_key_value().is_none_or(|(last, _)| *last < id);
            match seen.insert(id, text(&json)) {
                Some(before) => assert_eq!(before, text(&json), "the event {id} changed"),
                None => assert!(is_latest, "the event {id} was skipped"),
            }
        }
    }
    Ok(())
}

pub fn describe_question(Question { id, eventlet, key, ask }: &Question) -> String {
    format!("{id} {eventlet} {} {ask:?}", key.as_key())
}

/// Without what depends on how the log is cut into records.
pub fn describe_letter(Letter { time, cause }: &Letter) -> String {
    let LetterCause::Hook(letter) = cause else { return format!("{time} {cause:?}") };
    let event = letter.event.as_ref().map(|event| event.event().raw());
    format!("{time} {} {} {} {} {event:?}", letter.eventlet, letter.key.as_key(), letter.hook, letter.error)
}

impl Witness {
    pub fn keep(&mut self, end: Position, promise: Promise) {
        self.acknowledged = self.acknowledged.max(end);
        match promise {
            Promise::Acknowledgement => {}
            Promise::Call(question) => {
                let call = describe_question(&question);
                assert!(!self.replied.contains(&question.id), "{call} is made again after its reply");
                assert_eq!(*self.calls.entry(question.id).or_insert(call.clone()), call);
            }
            Promise::Replied(id) => assert!(self.replied.insert(id), "{id} took two replies"),
            Promise::SinkCursor(cursor) => self.sink_cursor = cursor,
        }
    }

    pub fn read_on(&mut self, log: &Arc<Log>) -> Result<()> {
        let from = self.read_to.max(FIRST_POSITION);
        receive(&mut subscribe(log, Id::first_at(from), Kinds::Both), &mut self.events)?;
        let mut reader = log.read(from)?;
        while let Some((position, bytes)) = reader.next()? {
            self.letters.extend(Record::read(position, bytes)?.outcome.letters);
        }
        self.read_to = log.end();
        self.acknowledged = self.acknowledged.max(self.read_to);
        Ok(())
    }

    /// The events, with each cause by its number among them, as ids differ from run to run.
    pub fn story(&self) -> Vec<String> {
        let numbers: BTreeMap<Id, usize> = self.events.keys().copied().zip(0..).collect();
        let tell = |json: &String| {
            let (event, ids) = json.split_once("\"$id\"").unwrap();
            let cause = ids.split_once("\"$cause\":\"").map_or("", |(_, rest)| rest.trim_end_matches("\"}"));
            cause
                .parse()
                .map_or_else(|_| format!("{event} {cause}"), |id| format!("{event} #{}", numbers[&id]))
        };
        self.events.values().map(tell).collect()
    }
}
