//! Message brokers as sources and sinks.
//!
//! A connection ends at its first failure, and its owner makes a new one: no library reconnects by itself,
//! unseen. All of it blocks, and must be called on a blocking thread of a tokio runtime.

#![cfg_attr(
    not(all(feature = "amqp", feature = "kafka", feature = "mqtt", feature = "nats")),
    allow(dead_code, reason = "each broker uses a part of what they share")
)]

#[cfg(feature = "amqp")]
mod amqp;
mod eventlets;
#[cfg(feature = "kafka")]
mod kafka;
mod link;
#[cfg(feature = "mqtt")]
mod mqtt;
#[cfg(feature = "nats")]
mod nats;
mod topic;
#[cfg(feature = "broker-tls")]
mod transport;

use std::collections::BTreeMap;
use std::time::Duration;

use eventlets_model::{Block, json};

pub(crate) use link::{Endpoint, Link, Protocol, Tls};
pub(crate) use topic::Topic;

/// For each partition or stream, the offset to read next.
pub type Offsets = BTreeMap<String, u64>;

/// What a source of sealed events asks for.
#[derive(Clone)]
pub struct Routes {
    /// Of a server of ours.
    pub selector: String,
    /// Of NATS or MQTT: what follows the topic. An absent part is a wildcard.
    pub subjects: Vec<Vec<Option<String>>>,
    /// Those that a session at an MQTT broker may have from before.
    pub outdated: Vec<Vec<Option<String>>>,
    /// Puts the payloads of several subscriptions back in order.
    pub order_of: fn(&[u8]) -> (i64, u64),
}

pub(crate) trait Broker: Sync {
    fn subscribe(
        &self,
        endpoint: &Endpoint,
        client: &str,
        offsets: &Offsets,
    ) -> Result<Box<dyn Inlet>, String>;

    fn outlet<'e>(&self, endpoint: &'e Endpoint, client: &str) -> Result<Box<dyn Outlet + 'e>, String>;
}

pub trait Inlet {
    /// `None` if nothing came in time.
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String>;

    /// Where it goes on after the messages so far. A broker that keeps track by itself has none.
    fn offsets(&self) -> Offsets {
        Offsets::new()
    }

    /// Whether all that it has received and not acknowledged comes again on the next connection.
    fn redelivers(&self) -> bool {
        false
    }

    /// Says that all messages so far are durable.
    fn acknowledge(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// Sees the last acknowledgements out, as far as it can.
    fn close(self: Box<Self>) {}
}

pub trait Outlet {
    fn most_at_once(&self) -> usize {
        256
    }

    /// Returns once the receiver has confirmed all of them, if it confirms any. After an error it may have any.
    fn send(&mut self, events: &[Outgoing]) -> Result<(), String>;

    /// Fails if the connection is lost. `false` if there is none to tell by.
    fn is_connected(&mut self) -> Result<bool, String> {
        Ok(false)
    }
}

pub struct Message {
    /// Where it was, for a dead letter.
    pub place: String,
    /// The error is for a body that is neither bytes nor text.
    pub payload: Result<Vec<u8>, String>,
    /// The named parts of its topic, or its routing values.
    pub parts: Vec<(String, String)>,
    /// Its headers or properties that are text, numbers or booleans.
    pub properties: Vec<(String, serde_json::Value)>,
}

pub struct Outgoing {
    /// The same in every attempt.
    pub id: String,
    /// Or a sealed record, whose routing values follow the topic.
    pub json: Vec<u8>,
    pub routes: Vec<String>,
}

impl Outgoing {
    /// A block of this one event.
    fn decode(&self) -> Result<Block, String> {
        json::decode_one(&String::from_utf8_lossy(&self.json)).map_err(|error| error.to_string())
    }
}
