//! Messages: events that generated eventlets send to one instance. They travel like published events, but nobody else
//! sees them, and they are in no history.

use eventlets_model::{Event, Key, KeyBuf, Millis, json};

use crate::Attributes;
use eventlets_model::time::InstantWriter;

/// No published event starts so.
const OPENING: &str = r#"{"$to":"#;

/// Creates the instance of a supervised eventlet, unless that exists. Its `params` become the instance's.
pub const START: &str = "$start";
/// Completes it.
pub const STOP: &str = "$stop";
/// Tells the supervisor that it is gone, with the `reason` of its removal, or one of the two below.
pub const ENDED: &str = "$ended";
/// `onInstantiation` failed.
pub const FAILED: &str = "failed";
/// There was none to stop.
pub const ABSENT: &str = "absent";

#[inline]
pub fn is_line(line: &[u8]) -> bool {
    line.starts_with(OPENING.as_bytes())
}

#[inline]
pub fn is_message(event: Event<'_>) -> bool {
    is_line(event.raw().as_bytes())
}

/// The eventlet and the key. Only a key of one part, or none, can get messages.
pub(crate) fn address(event: Event<'_>) -> Option<(&str, KeyBuf)> {
    Some((event.get("$to")?.as_text()?, KeyBuf::single(event.get("$key")?).unwrap_or_default()))
}

/// Appends one, as a line.
pub fn write(
    (eventlet, key): (&str, Key<'_>),
    verb: &str,
    attributes: &Attributes,
    now: Millis,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(OPENING.as_bytes());
    json::write_text(out, eventlet);
    out.extend_from_slice(format!(r#","$key":{key}"#).as_bytes());
    let seam = out.len();
    attributes.write_event(verb, now, &mut InstantWriter::default(), out);
    out[seam] = b',';
}
