//! Events through a broker that cannot read them. `eventlets keys` makes the folders of keys.
//!
//! ```no_run
//! use eventlets::private::{Publisher, Subscriber};
//!
//! # fn main() -> eventlets::Result {
//! let mut publisher = Publisher::open("bedside", None)?;
//! let sealed = publisher.seal(&serde_json::json!({ "patient": "P-2026-00017", "pulse": 131 }))?;
//!
//! // A server that is given this as a filter sends on what may pass.
//! let mut subscriber = Subscriber::open("monitor")?;
//! let selector = subscriber.selector("pulse > 120")?;
//! assert_eq!(subscriber.unseal(&sealed)?["pulse"], 131);
//! # Ok(())
//! # }
//! ```

use std::path::Path;

use eventlets_expr::Filter;
use eventlets_model::{Block, Diagnostic, Typing, json};
use serde::Serialize;

use crate::{Error, Result};

/// Its cause is in the keys or the message, and at no line of code.
fn refused(cause: impl std::fmt::Display) -> Error {
    Error(Box::new(Diagnostic { message: cause.to_string(), place: None }))
}

fn decoded(json: &str) -> Result<Block> {
    let mut block = Block::default();
    json::decode(json, &Typing::default(), &mut block).map_err(refused).map(|()| block)
}

/// A sealed event, for NATS or MQTT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// What follows the stream's topic, to be joined with `.` or `/`.
    pub parts: Vec<String>,
    /// The message's body.
    pub payload: Vec<u8>,
}

/// Seals events. It takes up a new grant in its folder within a second.
pub struct Publisher(eventlets_private::Publisher);

impl Publisher {
    /// Without a `policy`, each event goes under the first whose `events` it passes.
    pub fn open(keys: impl AsRef<Path>, policy: Option<&str>) -> Result<Self> {
        eventlets_private::Publisher::open(keys.as_ref(), policy).map(Self).map_err(refused)
    }

    fn prepare(&mut self, event: &impl Serialize) -> Result<Block> {
        self.0.refresh().map_err(refused)?;
        decoded(&serde_json::to_string(event)?)
    }

    /// Gives an event in JSON, to post to a server. `event` is written as a JSON object.
    pub fn seal(&mut self, event: &impl Serialize) -> Result<String> {
        self.prepare(event).and_then(|block| self.0.event(block.event(0)).map_err(refused))
    }

    /// The same for NATS or MQTT.
    pub fn seal_message(&mut self, event: &impl Serialize) -> Result<Message> {
        let block = self.prepare(event)?;
        self.0.message(block.event(0)).map(|(parts, payload)| Message { parts, payload }).map_err(refused)
    }
}

/// Makes subscriptions, and opens what comes. It refuses a replay of what it has opened since it was made.
///
/// A subscription may bring more than its filter passes, so test what is opened again.
pub struct Subscriber(eventlets_private::Subscriber);

impl Subscriber {
    /// Reads a subscriber's folder, or an instance's.
    pub fn open(keys: impl AsRef<Path>) -> Result<Self> {
        eventlets_private::Subscriber::open(keys.as_ref()).map(Self).map_err(refused)
    }

    /// Takes up a new grant, for which it looks once a second. If there was one, subscribe anew.
    pub fn refresh(&mut self) -> Result<bool> {
        self.0.refresh().map_err(refused)
    }

    /// What to ask a server for, in place of `filter`.
    pub fn selector(&self, filter: &str) -> Result<String> {
        Ok(self.0.selector(&[Filter::parse(filter)?]))
    }

    /// What follows the stream's topic in each subscription to NATS or MQTT. `None` is a wildcard for one part.
    pub fn subjects(&self, filter: &str) -> Result<Vec<Vec<Option<String>>>> {
        Ok(self.0.subjects(&[Filter::parse(filter)?]))
    }

    /// Opens an event from a server.
    pub fn unseal(&mut self, sealed: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&self.0.open_event(decoded(sealed)?.event(0)).map_err(refused)?)?)
    }

    /// Opens a message from NATS or MQTT.
    pub fn unseal_message(&mut self, message: &Message) -> Result<serde_json::Value> {
        let parts = Vec::from_iter(message.parts.iter().map(String::as_str));
        Ok(serde_json::from_slice(&self.0.open_message(&parts, &message.payload).map_err(refused)?)?)
    }
}
