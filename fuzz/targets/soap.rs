//! Documents of SOAP: WS-Eventing, WS-BaseNotification, and the commands of stream tasks.

use eventlets_markup::soap::SOAP_12;
use eventlets_markup::xml;
use eventlets_notify::eventing::{Headers, Request};
use eventlets_notify::notification::{self, Answer};

use crate::support::assert_well_formed;
use crate::support::seeds::{self, Seeds};

const NOW: i64 = 1_767_225_600_000;

pub fn run(input: &[u8]) -> Option<()> {
    let text = xml::decode(input).ok()?;
    let document = xml::parse("a", &text).ok()?;
    assert_well_formed(&xml::copy(document.descendants().rfind(|node| node.is_element())?));
    match Request::read(&document, NOW) {
        Ok(Request::Subscribe(subscribe)) => _ = subscribe.wish.check(),
        Ok(_) => {}
        Err(refusal) => assert_well_formed(&refusal.write(SOAP_12, &Headers::read(&document)).1),
    }
    if let Ok(Answer::Done { manager: Some(manager), .. }) = notification::read_answer(input, NOW) {
        assert_well_formed(&notification::renew(&manager, "id").body);
    }
    eventlets_server::exercise::stream_task_command(&document);
    notification::read_notify(&document).ok().map(drop)
}

pub fn seeds() -> Seeds {
    seeds::written("soap")
}
