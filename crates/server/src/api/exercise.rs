//! Lets the fuzzer reach the parsers of the API without a server.

use eventlets_engine::Prototype;
use eventlets_markup::soap;
use eventlets_markup::xml::Document;

use super::{espt, instances};

/// Gives a keyless eventlet one part of a key after the other.
pub fn key_and_cursor(mut prototype: Prototype, text: &str) {
    for part in ["a", "b"] {
        let _ = prototype.key.push(part);
        let _ = instances::read_key(&prototype, text).map(|key| key.as_key().to_string());
    }
    let _ = instances::read_cursor(text);
}

pub fn stream_task_command(document: &Document<'_>) {
    let _ = soap::content(document).and_then(espt::soap::read);
}
