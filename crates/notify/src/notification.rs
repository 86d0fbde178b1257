//! WS-BaseNotification 1.3, as a subscriber and consumer.

use eventlets_markup::soap::{self, Blame, Fault, SOAP_11};
use eventlets_markup::xml::{self, Document, Element, Tag};
use eventlets_model::time::parse_instant;
use eventlets_model::{Millis, excerpt};

use crate::Endpoint;

const BASE: &str = "http://docs.oasis-open.org/wsn/b-2";
const ACTIONS: &str = "http://docs.oasis-open.org/wsn/bw-2";
const ADDRESSING: &str = "http://www.w3.org/2005/08/addressing";
const DIALECTS: &str = "http://docs.oasis-open.org/wsn/t-1/TopicExpression";
const MAX_REFERENCE_BYTES: usize = 16 << 10;

/// How long a subscription is asked for. A producer ends one that is forgotten.
pub const LEASE: Millis = 600_000;

/// In SOAP 1.1.
pub struct Request {
    pub address: String,
    pub action: String,
    pub body: String,
}

fn request(to: &Endpoint, port: &str, id: &str, content: Tag) -> Request {
    let action = format!("{ACTIONS}/{port}/{}Request", content.name.trim_start_matches("wsnt:"));
    let parameters = to.headers.iter().map(|header| Tag::verbatim(header));
    let headers = [
        ("wsa:Action", action.clone()),
        ("wsa:To", to.address.clone()),
        ("wsa:MessageID", format!("urn:uuid:{id}")),
    ];
    let headers = headers.into_iter().map(|(name, text)| Tag::new(name).text(text)).chain(parameters);
    let envelope = soap::envelope_of(SOAP_11, headers.collect(), Some(content));
    Request {
        address: to.address.clone(),
        action,
        body: envelope.with("xmlns:wsa", ADDRESSING).with("xmlns:wsnt", BASE).document(),
    }
}

fn lease(name: &str) -> Tag {
    Tag::new(name).text(format!("PT{}S", LEASE / 1000))
}

pub fn subscribe(producer: &str, [topic, namespace]: [Option<&str>; 2], consumer: &str, id: &str) -> Request {
    let filter = topic.map(|topic| {
        let dialect = format!("{DIALECTS}/{}", if topic.contains('/') { "Concrete" } else { "Simple" });
        let expression =
            Tag::new("wsnt:TopicExpression").with("Dialect", dialect).with_some("xmlns:topic", namespace);
        Tag::new("wsnt:Filter")
            .holding([expression.text(format!("{}{topic}", namespace.map_or("", |_| "topic:")))])
    });
    let content = Tag::new("wsnt:Subscribe")
        .holding([Tag::new("wsnt:ConsumerReference").holding([Tag::new("wsa:Address").text(consumer)])])
        .holding(filter)
        .holding([lease("wsnt:InitialTerminationTime")]);
    request(
        &Endpoint { address: producer.to_owned(), headers: Vec::new() },
        "NotificationProducer",
        id,
        content,
    )
}

pub fn renew(manager: &Endpoint, id: &str) -> Request {
    request(
        manager,
        "SubscriptionManager",
        id,
        Tag::new("wsnt:Renew").holding([lease("wsnt:TerminationTime")]),
    )
}

pub fn unsubscribe(manager: &Endpoint, id: &str) -> Request {
    request(manager, "SubscriptionManager", id, Tag::new("wsnt:Unsubscribe"))
}

pub enum Answer {
    /// `lease` is by the producer's clock, if it tells that.
    Done {
        manager: Option<Endpoint>,
        lease: Millis,
    },
    Refused(String),
}

fn text_in(parent: Element<'_, '_>, name: &str) -> Option<String> {
    xml::child(parent, name).map(|child| xml::text_of(child).trim().to_owned())
}

fn manager(reference: Element<'_, '_>) -> Option<Endpoint> {
    let parameters = xml::children(reference, "ReferenceParameters").flat_map(|list| list.children());
    let marked = |parameter: Element<'_, '_>| {
        let mut copy = xml::copy(parameter);
        let mark = format!(" xmlns:_wsa=\"{ADDRESSING}\" _wsa:IsReferenceParameter=\"true\"");
        if !parameter.has_attribute((ADDRESSING, "IsReferenceParameter")) {
            copy.insert_str(copy.find([' ', '/', '>']).unwrap_or(0), &mark);
        }
        copy
    };
    let headers = Vec::from_iter(parameters.filter(Element::is_element).take(100).map(marked));
    (headers.concat().len() <= MAX_REFERENCE_BYTES)
        .then_some(Endpoint { address: text_in(reference, "Address")?, headers })
}

/// An error if it is no answer in SOAP.
pub fn read_answer(body: &[u8], now: Millis) -> Result<Answer, String> {
    let text = xml::decode(body)?;
    let document = xml::parse("", &text).map_err(|error| error.message)?;
    let content = soap::content(&document).map_err(|fault| fault.1)?;
    if content.tag_name().name() == "Fault" {
        let words = Vec::from_iter(content.descendants().filter(Element::is_text).filter_map(|it| it.text()));
        return Ok(Answer::Refused(excerpt(&xml::on_one_line(&words.join(" "))).into_owned()));
    }
    let time = |name| parse_instant(&text_in(content, name)?, None).ok();
    let lease = time("TerminationTime").map_or(LEASE, |end| end - time("CurrentTime").unwrap_or(now));
    Ok(Answer::Done {
        manager: xml::child(content, "SubscriptionReference").and_then(manager),
        lease: lease.clamp(1000, LEASE),
    })
}

pub struct Notified {
    pub id: Option<String>,
    /// Each payload is XML or text, and may have a topic.
    pub messages: Vec<(String, Option<String>)>,
}

/// A body that is no `Notify` is one raw message.
pub fn read_notify(document: &Document<'_>) -> Result<Notified, Fault> {
    let content = soap::content(document)?;
    let message = |holder: Element<'_, '_>| {
        let lacking = || Fault(Blame::Sender, "a NotificationMessage has no Message".to_owned());
        let message = xml::child(holder, "Message").ok_or_else(lacking)?;
        Ok((
            message.first_element_child().map_or_else(|| xml::text_of(message), xml::copy),
            text_in(holder, "Topic"),
        ))
    };
    let messages = match content.has_tag_name((BASE, "Notify")) {
        true => xml::children(content, "NotificationMessage").map(message).collect::<Result<_, Fault>>()?,
        false => vec![(xml::copy(content), None)],
    };
    Ok(Notified {
        id: xml::child(document.root_element(), "Header").and_then(|it| text_in(it, "MessageID")),
        messages,
    })
}
