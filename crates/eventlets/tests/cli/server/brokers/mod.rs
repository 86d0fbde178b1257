//! Sources and sinks, against real brokers. Each broker's file runs the shared `scenarios`, and adds its own.

#![cfg_attr(
    not(all(feature = "amqp", feature = "kafka", feature = "mqtt", feature = "nats")),
    allow(dead_code, unused_imports, reason = "each broker uses a part of what they share")
)]

mod activemq;
#[cfg(feature = "amqp")]
mod amqp;
mod health;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "mqtt")]
mod mqtt;
#[cfg(feature = "nats")]
mod nats;
mod offline;
pub mod operator;
mod private;
mod process;
mod scenarios;

use serde_json::Value;

const USER: &str = "ada";
const PASSWORD: &str = "the-right-secret";

/// A running broker, and a client of it that is not ours. A channel is a topic or a queue.
trait Broker {
    /// The keys of a source.
    fn source(&self, channel: &str) -> String;

    /// The keys of a sink that writes to that source.
    fn sink(&self, channel: &str) -> String {
        self.source(channel)
    }

    /// Sends a message. Where they can be had, `truck` is `T7` in its topic, and it has the property `unit` = `C`.
    fn put(&self, channel: &str, payload: &[u8]);

    /// Has `act` cause a message, and returns its `body` with what else the broker says of it.
    fn catch(&self, channel: &str, act: &dyn Fn()) -> Value;

    /// How many messages it holds, if a source reads them by their offsets.
    fn stored(&self, _channel: &str) -> Option<u64> {
        None
    }

    fn stop(&mut self);

    fn start(&mut self);
}
