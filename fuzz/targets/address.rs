//! Addresses of Postgres, templates of URLs, topics, allowed addresses, mailboxes, secrets and recorded replies.

use eventlets_connect::{Recorded, check_address, check_mailbox, check_secret, fill_url};

use crate::support::seeds::{self, Seeds};
use crate::support::text;

pub fn run(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    let (first, second) = text.split_once(" | ").unwrap_or((text, r#"{"a":"é/..","b":{"c":1}}"#));
    let accepted = [
        eventlets_connect::exercise(first, second),
        fill_url(first, second).is_ok(),
        check_address(text).is_ok(),
        check_mailbox(text).is_ok(),
        check_secret(text).is_ok(),
        Recorded::parse(text).is_ok(),
    ];
    accepted.contains(&true).then_some(())
}

pub fn seeds() -> Seeds {
    seeds::written("address")
}
