//! Lets the fuzzer reach the parsers that are otherwise used only on the way to a connection.

use crate::Outgoing;
use crate::allowed::Allowed;
use crate::broker::{Protocol, Topic};
use crate::table::postgres::address::Address;

/// Reads `text` as each kind of address, and holds `subject` against it. Returns whether it is one of any kind.
pub fn exercise(text: &str, subject: &str) -> bool {
    let event = Outgoing { id: String::new(), json: subject.into(), routes: Vec::new() };
    let is_topic = [Protocol::Mqtt, Protocol::Nats].map(|protocol| {
        let _ = Topic::parse(text, protocol, false).map(|sink| sink.fill(&event));
        Topic::parse(text, protocol, true)
            .map(|source| (source.read(subject), source.read_rest(subject)))
            .is_ok()
    });
    is_topic.contains(&true)
        | Allowed::parse(text).map(|allowed| allowed.covers(subject)).is_ok()
        | Address::parse(text).is_ok()
}
