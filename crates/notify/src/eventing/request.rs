//! Reads what a subscriber sends.

use eventlets_markup::duration::Period;
use eventlets_markup::soap::{self, Blame};
use eventlets_markup::xml::{self, Document, Element, Tag};
use eventlets_model::time::parse_instant;
use eventlets_model::{Millis, excerpt};

use super::{EVENTING, OURS, Refusal};
use crate::{Delivery, Dialect, Endpoint, Wish};

const PUSH: &str = "http://schemas.xmlsoap.org/ws/2004/08/eventing/DeliveryModes/Push";
const EMAIL: &str = "urn:eventlets:email";
const LOG: &str = "urn:eventlets:log";
const XPATH: &str = "http://www.w3.org/TR/1999/REC-xpath-19991116";
const EPL: &str = "urn:eventlets:epl";
const SELECTOR: &str = "urn:eventlets:selector";
const MAX_REFERENCE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Headers {
    pub(super) message_id: Option<String>,
    pub(super) reply_to: Option<Endpoint>,
    pub(super) fault_to: Option<Endpoint>,
    /// That of the subscription.
    pub identifier: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Expiry {
    pub time: Millis,
    pub is_duration: bool,
}

pub struct Subscribe {
    pub wish: Wish,
    pub delivery: Delivery,
    pub end_to: Option<Endpoint>,
    pub expires: Option<Expiry>,
    pub from: Option<Millis>,
}

pub enum Request {
    Subscribe(Box<Subscribe>),
    Renew(Option<Expiry>),
    GetStatus,
    Unsubscribe,
}

fn invalid(reason: impl ToString) -> Refusal {
    Refusal::new(Blame::Sender, "wse:InvalidMessage", reason)
}

fn unsupported(subcode: &'static str, what: &str, asked: &str, (tag, known): (&str, [&str; 3])) -> Refusal {
    let Refusal(fault, subcode, _) =
        Refusal::new(Blame::Sender, subcode, format!("the {what} {} is not supported", excerpt(asked)));
    Refusal(fault, subcode, known.map(|uri| Tag::new(tag).text(uri)).into())
}

fn trimmed(element: Element<'_, '_>) -> String {
    xml::text_of(element).trim().to_owned()
}

fn endpoint(reference: Element<'_, '_>) -> Result<Endpoint, Refusal> {
    let name = reference.tag_name().name();
    let address = xml::child(reference, "Address")
        .map(trimmed)
        .ok_or_else(|| invalid(format!("{name} has no Address")))?;
    let lists = ["ReferenceProperties", "ReferenceParameters"]
        .into_iter()
        .flat_map(|name| xml::children(reference, name));
    let (mut headers, mut bytes) = (Vec::new(), 0);
    for header in lists.flat_map(|list| list.children()).filter(Element::is_element).map(xml::copy) {
        bytes += header.len();
        if bytes > MAX_REFERENCE_BYTES {
            return Err(invalid(format!(
                "the references of {name} are longer than the limit of {} KiB",
                MAX_REFERENCE_BYTES >> 10
            )));
        }
        headers.push(header);
    }
    Ok(Endpoint { address, headers })
}

impl Headers {
    /// Those of any version of WS-Addressing.
    pub fn read(document: &Document<'_>) -> Self {
        let header = |name| xml::child(xml::child(document.root_element(), "Header")?, name);
        let reference = |name| endpoint(header(name)?).ok();
        let identifier = header("Identifier")
            .map(trimmed)
            .map(|it| it.rsplit(':').next().unwrap_or_default().to_lowercase());
        Self {
            message_id: header("MessageID").map(trimmed),
            reply_to: reference("ReplyTo"),
            fault_to: reference("FaultTo"),
            identifier,
        }
    }
}

fn expiry(parent: Element<'_, '_>, now: Millis) -> Result<Option<Expiry>, Refusal> {
    let Some(text) = xml::child(parent, "Expires").map(trimmed) else { return Ok(None) };
    let is_duration = text.trim_start_matches('-').starts_with('P');
    let time = if is_duration {
        Period::parse(&text).ok().and_then(|it| it.after(now, 1))
    } else {
        parse_instant(&text, None).ok()
    };
    let wrong = || {
        Refusal::new(
            Blame::Sender,
            "wse:InvalidExpirationTime",
            format!("`{}` is no duration or time in the future", excerpt(&text)),
        )
    };
    time.filter(|&time| time > now).map(|time| Some(Expiry { time, is_duration })).ok_or_else(wrong)
}

/// Our XPath has no prefixes of its own, and a plain name matches in any namespace.
fn without_prefixes(xpath: &str, scope: Element<'_, '_>) -> Result<String, String> {
    let (mut out, mut quote, mut rest) = (String::new(), None, xpath.chars().peekable());
    while let Some(c) = rest.next() {
        quote = if quote == Some(c) { None } else { quote.or("\"'".contains(c).then_some(c)) };
        if c != ':' || quote.is_some() || rest.peek() == Some(&':') || out.ends_with(':') {
            out.push(c);
            continue;
        }
        let name = out.len() - out.trim_end_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c)).len();
        let prefix = out.split_off(out.len() - name);
        if prefix != "xml" && scope.lookup_namespace_uri(Some(&prefix)).is_none() {
            return Err(format!("the prefix `{prefix}` of the filter is not declared"));
        }
    }
    Ok(out)
}

fn wish(filter: Element<'_, '_>) -> Result<Wish, Refusal> {
    let text = trimmed(filter);
    match xml::attribute(filter, "Dialect").unwrap_or(XPATH) {
        EPL => Ok(Wish { dialect: Dialect::Epl, text }),
        SELECTOR => Ok(Wish { dialect: Dialect::Filter, text }),
        XPATH if text.is_empty() => Err(invalid("the filter is empty")),
        XPATH => {
            let text = without_prefixes(&text, filter).map_err(invalid)?;
            // The context is the envelope. A path from the root that does not name that can only mean the event.
            let is_of_event = text.starts_with('/')
                && !["//", "/Envelope", "/*/Body", "/*/*"].iter().any(|start| text.starts_with(start));
            let text = if text.starts_with('/') { text } else { format!("/*[{text}]") };
            Ok(Wish { dialect: if is_of_event { Dialect::Filter } else { Dialect::Envelope }, text })
        }
        other => Err(unsupported(
            "wse:FilteringRequestedUnavailable",
            "dialect",
            other,
            ("wse:SupportedDialect", [XPATH, EPL, SELECTOR]),
        )),
    }
}

fn subscribe(content: Element<'_, '_>, now: Millis) -> Result<Subscribe, Refusal> {
    let is_known =
        |it: &Element<'_, '_>| ["EndTo", "Delivery", "Expires", "Filter"].contains(&it.tag_name().name());
    // A misspelt filter must not be taken for none.
    if let Some(other) = content.children().find(|it| {
        it.is_element() && matches!(it.tag_name().namespace(), None | Some(EVENTING)) && !is_known(it)
    }) {
        return Err(invalid(format!("Subscribe has no part {}", other.tag_name().name())));
    }
    let delivery = xml::child(content, "Delivery").ok_or_else(|| invalid("Subscribe needs its Delivery"))?;
    let to = || {
        xml::child(delivery, "NotifyTo")
            .ok_or_else(|| invalid("Delivery needs its NotifyTo"))
            .and_then(endpoint)
    };
    let from = content
        .children()
        .find(|it| it.has_tag_name((OURS, "From")))
        .map(|it| parse_instant(&trimmed(it), None));
    Ok(Subscribe {
        delivery: match xml::attribute(delivery, "Mode").unwrap_or(PUSH) {
            PUSH => Delivery::Soap { to: to()? },
            EMAIL => Delivery::Email { to: to()?.address.trim_start_matches("mailto:").to_owned() },
            LOG => Delivery::Log,
            other => {
                return Err(unsupported(
                    "wse:DeliveryModeRequestedUnavailable",
                    "mode",
                    other,
                    ("wse:SupportedDeliveryMode", [PUSH, EMAIL, LOG]),
                ));
            }
        },
        wish: xml::child(content, "Filter")
            .map_or(Ok(Wish { dialect: Dialect::Filter, text: String::new() }), wish)?,
        end_to: xml::child(content, "EndTo").map(endpoint).transpose()?,
        expires: expiry(content, now)?,
        from: from.transpose().map_err(|error| invalid(format!("From: {error}")))?,
    })
}

impl Request {
    pub fn read(document: &Document<'_>, now: Millis) -> Result<Self, Refusal> {
        let content = soap::content(document)?;
        match (content.tag_name().namespace(), content.tag_name().name()) {
            (Some(EVENTING), "Subscribe") => subscribe(content, now).map(|it| Self::Subscribe(Box::new(it))),
            (Some(EVENTING), "Renew") => expiry(content, now).map(Self::Renew),
            (Some(EVENTING), "GetStatus") => Ok(Self::GetStatus),
            (Some(EVENTING), "Unsubscribe") => Ok(Self::Unsubscribe),
            (_, name) => Err(Refusal::new(
                Blame::Sender,
                "wsa:ActionNotSupported",
                format!("{name} is no operation of {EVENTING}"),
            )),
        }
    }
}
