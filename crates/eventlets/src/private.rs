//! Events through a broker that cannot read them. `eventlets keys` makes the folders of keys.
//!
//! ```no_run
//! use eventlets::private::{Publisher, Subscriber};
//!
//! # fn main() -> Result<(), eventlets::private::Error> {
//! let mut publisher = Publisher::open("bedside", None)?;
//! let sealed = publisher.seal(&serde_json::json!({ "patient": "P-2026-00017", "pulse": 131 }))?;
//!
//! // A server that is given this as a filter sends on what may pass.
//! let mut subscriber = Subscriber::open("monitor")?;
//! let selector = subscriber.selector("pulse > 120")?;
//! let event: serde_json::Value = subscriber.unseal(&sealed)?;
//! assert_eq!(event["pulse"], 131);
//! # Ok(())
//! # }
//! ```

use std::fmt;
use std::path::Path;

use eventlets_expr::Filter;
use eventlets_model::{Block, json};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why keys, a filter or an event were refused.
#[derive(Clone, Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

fn refused(cause: impl fmt::Display) -> Error {
    Error(cause.to_string())
}

/// A sealed event, for NATS or MQTT.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// What follows the stream's topic, to be joined with `.` or `/`.
    pub parts: Vec<String>,
    /// The message's body.
    pub payload: Vec<u8>,
}

impl Message {
    /// One that has come from a broker.
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>, payload: impl Into<Vec<u8>>) -> Self {
        Self { parts: parts.into_iter().map(Into::into).collect(), payload: payload.into() }
    }
}

/// Seals events. It takes up a new grant in its folder within a second.
pub struct Publisher(eventlets_private::Publisher);

impl Publisher {
    /// Reads a publisher's folder. Without a `policy`, each event goes under the first whose `events` it passes.
    ///
    /// # Errors
    ///
    /// If the keys cannot be read or are not a publisher's, or their grant has no such policy.
    pub fn open(keys: impl AsRef<Path>, policy: Option<&str>) -> Result<Self, Error> {
        eventlets_private::Publisher::open(keys.as_ref(), policy).map(Self).map_err(refused)
    }

    fn prepare(&mut self, event: &impl Serialize) -> Result<Block, Error> {
        self.0.refresh().map_err(refused)?;
        json::decode_one(&serde_json::to_string(event).map_err(refused)?).map_err(refused)
    }

    /// Gives an event in JSON, to post to a server. `event` is written as a JSON object.
    ///
    /// # Errors
    ///
    /// If it is no object, is larger than 2 MiB, or falls under no policy of this publisher; or if
    /// a new grant cannot be read.
    pub fn seal(&mut self, event: &impl Serialize) -> Result<String, Error> {
        self.prepare(event).and_then(|block| self.0.event(block.event(0)).map_err(refused))
    }

    /// Gives a message for NATS or MQTT.
    ///
    /// # Errors
    ///
    /// As for [`seal`](Self::seal).
    pub fn seal_message(&mut self, event: &impl Serialize) -> Result<Message, Error> {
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
    ///
    /// # Errors
    ///
    /// If the keys cannot be read, or are a publisher's.
    pub fn open(keys: impl AsRef<Path>) -> Result<Self, Error> {
        eventlets_private::Subscriber::open(keys.as_ref()).map(Self).map_err(refused)
    }

    /// Takes up a new grant, for which it looks once a second. If there was one, subscribe anew.
    ///
    /// # Errors
    ///
    /// If the new grant cannot be read.
    pub fn refresh(&mut self) -> Result<bool, Error> {
        self.0.refresh().map_err(refused)
    }

    /// What to ask a server for, in place of `filter`.
    ///
    /// # Errors
    ///
    /// If the filter cannot be read.
    pub fn selector(&self, filter: &str) -> Result<String, Error> {
        Ok(self.0.selector(&[Filter::parse(filter).map_err(refused)?]))
    }

    /// What follows the stream's topic in each subscription to NATS or MQTT. `None` is a wildcard for one part.
    ///
    /// # Errors
    ///
    /// If the filter cannot be read.
    pub fn subjects(&self, filter: &str) -> Result<Vec<Vec<Option<String>>>, Error> {
        Ok(self.0.subjects(&[Filter::parse(filter).map_err(refused)?]))
    }

    /// Opens an event from a server.
    ///
    /// # Errors
    ///
    /// If these keys do not open it, it was altered or is a replay, or it does not fit the type.
    pub fn unseal<T: DeserializeOwned>(&mut self, sealed: &str) -> Result<T, Error> {
        let block = json::decode_one(sealed).map_err(refused)?;
        serde_json::from_slice(&self.0.open_event(block.event(0)).map_err(refused)?).map_err(refused)
    }

    /// Opens a message from NATS or MQTT.
    ///
    /// # Errors
    ///
    /// As for [`unseal`](Self::unseal).
    pub fn unseal_message<T: DeserializeOwned>(&mut self, message: &Message) -> Result<T, Error> {
        let parts = Vec::from_iter(message.parts.iter().map(String::as_str));
        serde_json::from_slice(&self.0.open_message(&parts, &message.payload).map_err(refused)?)
            .map_err(refused)
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher").finish_non_exhaustive()
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").finish_non_exhaustive()
    }
}
