//! What hooks ask of services and databases.
//!
//! A hook that lacks a reply is undone, and run again from its start once the reply is there.

use std::collections::BTreeSet;

use eventlets_model::{Block, KeyBuf, OwnedEvent, Typing, json};
use serde::{Deserialize, Serialize};

/// Of all one hook's requests and replies, which are held until it ends.
const MAX_EXCHANGED_BYTES: usize = 64 << 20;

/// The names of the services and database tables that an app has.
#[derive(Clone, Debug, Default)]
pub struct Remotes {
    pub services: BTreeSet<String>,
    pub tables: BTreeSet<String>,
    /// Whether a call to any other service is put to the driver, which may know it from a registry.
    pub has_registry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Target {
    Service,
    Table,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ask {
    pub target: Target,
    pub name: String,
    /// JSON for a service, and the key's text for a table.
    pub request: String,
}

/// JSON, or why there is none.
pub type Answer = Result<String, String>;

/// An ask that an instance waits for. Its answer comes back as a [`Command::Reply`](crate::Command::Reply).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub id: u64,
    pub eventlet: String,
    pub key: KeyBuf,
    pub ask: Ask,
}

pub trait Outside {
    /// The answer, if the driver has it at once. Otherwise the instance waits.
    fn answer(&mut self, ask: &Ask) -> Option<Answer>;
}

/// One ask of the hook in hand.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exchange {
    pub id: u64,
    pub ask: Ask,
    pub answer: Option<Answer>,
    /// The answer as the only field of an event, once a hook is about to read it.
    #[serde(skip)]
    pub decoded: Option<Result<OwnedEvent, String>>,
}

/// Whether a hook that has made these exchanges can hold so many more bytes.
pub(crate) fn check_room(exchanges: &[Exchange], more_bytes: usize) -> Result<(), String> {
    let bytes = |exchange: &Exchange| {
        exchange.ask.request.len() + exchange.answer.iter().flatten().map(String::len).sum::<usize>()
    };
    if exchanges.iter().map(bytes).sum::<usize>() + more_bytes > MAX_EXCHANGED_BYTES {
        let limit = MAX_EXCHANGED_BYTES >> 20;
        return Err(format!("one hook's requests and replies can have at most {limit} MiB in all"));
    }
    Ok(())
}

/// Fails a reply for which there is no room.
pub(crate) fn admitted(exchanges: &[Exchange], answer: Answer) -> Answer {
    answer.and_then(|reply| check_room(exchanges, reply.len()).map(|()| reply))
}

impl Exchange {
    pub fn decode(&mut self) {
        let Some(answer) = self.answer.as_ref().filter(|_| self.decoded.is_none()) else { return };
        self.decoded = Some(answer.clone().and_then(|reply| {
            let mut block = Block::default();
            json::decode(&format!("{{\"\":{reply}}}"), &Typing::default(), &mut block)
                .map_err(|error| format!("the reply of `{}` cannot be read: {error}", self.ask.name))?;
            Ok(block.event(0).into())
        }));
    }
}
