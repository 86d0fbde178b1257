//! The keys of a checkpoint, beside those of the engine's [`shelf`], and reading by them.

use eventlets_engine::{Ask, Target, shelf};
use eventlets_model::Millis;
use eventlets_store::{Bytes, Position, View};

use crate::record::decode;
use crate::{Deployment, Id, Letter, Notes, Result, Version};

/// Everything that is small and read at the start.
pub(crate) const META: &[u8] = b"m";
pub(crate) const QUESTIONS: u8 = b'c';
pub(crate) const LETTERS: u8 = b'd';
pub(crate) const RECEIPTS: u8 = b'k';
pub(crate) const NOTES: u8 = b'n';
pub(crate) const MARKS: u8 = b'p';
pub(crate) const VERSIONS: u8 = b'u';
pub(crate) const DEPLOYMENTS: u8 = b'v';
pub(crate) const RECEIPT_EXPIRIES: u8 = b'x';

pub(crate) fn numbered(kind: u8, number: u64) -> Vec<u8> {
    [&[kind][..], &number.to_be_bytes()].concat()
}

pub(crate) fn number_in(key: &[u8]) -> u64 {
    key[1..].first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

pub(crate) fn letter(id: Id) -> Vec<u8> {
    [&numbered(LETTERS, id.position)[..], &id.index.to_be_bytes()].concat()
}

pub(crate) fn receipt(key: &[u8]) -> Vec<u8> {
    [&[RECEIPTS], key].concat()
}

pub(crate) fn receipt_expiry(expiry: Millis, key: &[u8]) -> Vec<u8> {
    [&numbered(RECEIPT_EXPIRIES, expiry.max(0) as u64), key].concat()
}

/// The questions to one service or table are in the order of their ids.
pub(crate) fn question(target: Target, name: &str, id: u64) -> Vec<u8> {
    [&[QUESTIONS, target as u8], name.as_bytes(), b"\0", &id.to_be_bytes()].concat()
}

pub(crate) fn question_of(ask: &Ask, id: u64) -> Vec<u8> {
    question(ask.target, &ask.name, id)
}

/// Hands each instance's key and record to `visit`, in key order, until that says `false`.
pub fn instances(
    view: &View,
    eventlet: &str,
    after: Option<&str>,
    visit: impl FnMut(&str, &[u8]) -> bool,
) -> Result<()> {
    instances_starting(view, eventlet, "", after, visit)
}

/// The same for the keys that begin with `start`.
pub(crate) fn instances_starting(
    view: &View,
    eventlet: &str,
    start: &str,
    after: Option<&str>,
    mut visit: impl FnMut(&str, &[u8]) -> bool,
) -> Result<()> {
    let prefix = shelf::records_of(eventlet);
    let first = [&prefix, start.as_bytes()].concat();
    // No text has this byte.
    let end = [&first[..], &[0xff]].concat();
    let from = after.map(|after| [&prefix, after.as_bytes(), b"\0"].concat()).unwrap_or_default().max(first);
    if from >= end {
        return Ok(());
    }
    for entry in view.scan(&from, &end) {
        let (key, record) = entry?;
        if !visit(&String::from_utf8_lossy(&key[prefix.len()..]), &record) {
            break;
        }
    }
    Ok(())
}

pub fn letters(view: &View, from: Id) -> impl Iterator<Item = Result<(Id, Letter)>> {
    view.scan(&letter(from), &[LETTERS + 1]).map(|entry| {
        let (key, value) = entry?;
        let id = Id {
            position: number_in(&key),
            index: key.last_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes)),
        };
        Ok((id, decode(&value, || format!("the dead letter {id}"))?))
    })
}

/// All that the driver has noted.
pub fn notes(view: &View) -> Result<Notes> {
    let read = |(key, value): (Bytes, Bytes)| {
        let name = String::from_utf8_lossy(&key[1..]).into_owned();
        decode(&value, || format!("the note {name}")).map(|value| (name, Some(value)))
    };
    view.scan(&[NOTES], &[NOTES + 1]).map(|entry| read(entry?)).collect()
}

pub fn versions(view: &View) -> Result<Vec<Version>> {
    view.scan(&[VERSIONS], &[VERSIONS + 1])
        .map(|entry| decode(&entry?.1, || "a version".to_owned()))
        .collect()
}

pub fn version(view: &View, number: u64) -> Result<Option<Deployment>> {
    let read = |bytes: Bytes| decode(&bytes, || format!("version {number} of the app"));
    view.get(&numbered(DEPLOYMENTS, number))?.map(read).transpose()
}

/// The position of the latest checkpoint at which the clock was before `time`, or else 0.
pub(crate) fn checkpoint_before(view: &View, time: Millis) -> Result<Position> {
    let mut position = 0;
    for entry in view.scan(&[MARKS], &[MARKS + 1]) {
        let (key, clock) = entry?;
        if decode::<Millis>(&clock, || "the time of a checkpoint".to_owned())? >= time {
            break;
        }
        position = number_in(&key);
    }
    Ok(position)
}
