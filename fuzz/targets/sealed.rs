//! A sealed record, which must open only as it was sealed.

use std::cell::RefCell;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use eventlets_private::Subscriber;

use crate::support::seeds::{self, Seeds};
use crate::support::{keys, text};

static SEALED: LazyLock<serde_json::Value> = LazyLock::new(|| {
    serde_json::from_slice(&seeds::file(&format!("{}/sealed.jsonl", keys::FIXTURES))).unwrap()
});

thread_local! {
    static SUBSCRIBER: RefCell<Subscriber> = RefCell::new(keys::subscriber());
}

pub fn run(input: &[u8]) -> Option<()> {
    let _ = (eventlets_private::id_of(input), eventlets_private::order_of(input));
    let routing = ["key", "r0", "r1"].map(|name| SEALED[name].as_str().unwrap());
    SUBSCRIBER.with_borrow_mut(|subscriber| {
        // It forgets what it has seen, which would hide a forgery as a replay.
        subscriber.restore_seen(&text(input).map(|name| (name.to_owned(), 0)).into_iter().collect());
        subscriber.open_message(&routing, input).ok()
    })?;
    assert_eq!(input, seeds()[0]);
    Some(())
}

pub fn seeds() -> Seeds {
    vec![BASE64_URL_SAFE_NO_PAD.decode(SEALED["sealed"].as_str().unwrap()).unwrap()]
}
