//! An instance as the shelf has it.

use compact_str::CompactString;
use eventlets_model::key::KeyShape;
use eventlets_model::{KeyBuf, Millis, OwnedEvent};
use serde::{Deserialize, Serialize};

use super::Status;
use super::extras::Extras;
use crate::{Prototype, Validity};

/// Written with borrowed extras, and read with owned ones.
#[derive(Serialize, Deserialize)]
pub(super) struct Record<'a, E = Box<Extras>> {
    pub shape: KeyShape,
    pub status: Status,
    /// The time of its entry among the dues.
    pub listed: Option<Millis>,
    pub deadline: Option<Millis>,
    pub extras: Option<E>,
    /// Empty if it has none.
    #[serde(with = "serde_bytes")]
    pub state: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, String> {
        postcard::from_bytes(bytes).map_err(|error| format!("its record is damaged: {error}"))
    }
}

/// What there is to see of an instance.
pub struct Portrait<'a> {
    pub key: KeyBuf,
    pub status: Status,
    /// For [`Program::show`](crate::Program::show). Empty if it has none yet.
    pub state: &'a [u8],
    pub params: Option<OwnedEvent>,
    pub own_validity: Option<Box<Validity>>,
    pub expires: Option<Millis>,
    /// Soonest first.
    pub timers: Vec<(Millis, CompactString)>,
    pub kept_events: usize,
    pub waits_for: Vec<String>,
}

impl<'a> Portrait<'a> {
    pub fn read(prototype: &Prototype, key: &str, record: &'a [u8]) -> Result<Self, String> {
        let Record { shape, status, deadline, extras, state, .. } = Record::read(record)?;
        let mut extras = extras.map_or_else(Extras::default, |extras| *extras);
        let expiries = extras.expiries(&prototype.validity).map(|(due, _)| due).chain(deadline);
        let expires = expiries.min().filter(|_| status == Status::Active);
        let awaited = extras.wait.iter().flat_map(|wait| wait.awaited());
        let waits_for = awaited.map(|exchange| exchange.ask.name.clone()).collect();
        extras.timers.reverse();
        Ok(Self {
            key: KeyBuf { text: key.into(), shape },
            status,
            state,
            kept_events: extras.mailbox.len(),
            params: extras.params,
            own_validity: extras.validity,
            expires,
            timers: extras.timers,
            waits_for,
        })
    }
}
