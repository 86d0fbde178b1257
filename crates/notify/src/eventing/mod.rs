//! WS-Eventing of August 2004, with the WS-Addressing of that month.

mod request;

use eventlets_markup::soap::{self, Blame, Fault, SOAP_11, SOAP_12};
use eventlets_markup::xml::{self, Tag};
use eventlets_model::Millis;
use eventlets_model::time::format_instant;

pub use request::{Expiry, Headers, Request, Subscribe};

use crate::formats::{EVENTS, as_element};
use crate::{Endpoint, Notification, Reason, Terms};

pub const WSDL: &str = include_str!("eventing.wsdl");
const EVENTING: &str = "http://schemas.xmlsoap.org/ws/2004/08/eventing";
const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2004/08/addressing";
const OURS: &str = "urn:eventlets:eventing";
/// The schema wants a time in each `SubscribeResponse`.
const NEVER: &str = "9999-01-01T00:00:00Z";

/// A fault, with its subcode and its details.
pub struct Refusal(pub Fault, pub Option<&'static str>, pub Vec<Tag>);

impl Refusal {
    pub fn new(blame: Blame, subcode: &'static str, reason: impl ToString) -> Self {
        Self(Fault(blame, reason.to_string()), Some(subcode), Vec::new())
    }

    /// With the HTTP status.
    pub fn write(self, version: &str, headers: &Headers) -> (u16, String) {
        let Self(fault, subcode, details) = self;
        let action = format!("{ADDRESSING}/fault");
        let to = headers.fault_to.as_ref().or(headers.reply_to.as_ref());
        (
            fault.status(version),
            message(version, &action, to, headers.relation(), Some(fault.content(version, subcode, details))),
        )
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        let subcode = (fault.0 == Blame::Sender).then_some("wse:InvalidMessage");
        Self(fault, subcode, Vec::new())
    }
}

fn message(
    version: &str,
    action: &str,
    to: Option<&Endpoint>,
    more: Vec<Tag>,
    content: Option<Tag>,
) -> String {
    let address = to.map_or_else(|| format!("{ADDRESSING}/role/anonymous"), |to| to.address.clone());
    let own = to.iter().flat_map(|to| &to.headers).map(|header| Tag::verbatim(header));
    let headers = [Tag::new("wsa:Action").text(action), Tag::new("wsa:To").text(address)]
        .into_iter()
        .chain(more)
        .chain(own);
    soap::envelope_of(version, headers.collect(), content)
        .with("xmlns:wsa", ADDRESSING)
        .with("xmlns:wse", EVENTING)
        .document()
}

fn manager(id: &str, terms: &Terms) -> Tag {
    let identifier = Tag::new("wsa:ReferenceParameters")
        .holding([Tag::new("wse:Identifier").text(format!("urn:uuid:{id}"))]);
    Tag::new("wse:SubscriptionManager")
        .holding([Tag::new("wsa:Address").text(terms.manager.as_deref().unwrap_or_default()), identifier])
}

impl Headers {
    fn relation(&self) -> Vec<Tag> {
        Vec::from_iter(self.message_id.iter().map(|id| Tag::new("wsa:RelatesTo").text(id)))
    }

    /// To the operation of that name. An expiry is given as a duration from `now`, if that is how it was asked for.
    pub fn respond(
        &self,
        version: &str,
        operation: &str,
        (id, terms): (&str, &Terms),
        now: Option<Millis>,
    ) -> String {
        let expires = match (terms.expires, now) {
            (Some(time), Some(now)) => Some(format!("PT{}S", (time - now).max(0) as f64 / 1000.0)),
            (time, _) => time.map(format_instant),
        };
        let is_new = operation == "Subscribe";
        let expires = expires.or(is_new.then(|| NEVER.to_owned())).map(|it| Tag::new("wse:Expires").text(it));
        let content = Tag::new(&format!("wse:{operation}Response"))
            .holding(is_new.then(|| manager(id, terms)))
            .holding(expires);
        let action = format!("{EVENTING}/{operation}Response");
        message(
            version,
            &action,
            self.reply_to.as_ref(),
            self.relation(),
            (operation != "Unsubscribe").then_some(content),
        )
    }
}

pub struct Push {
    pub action: String,
    pub content_type: String,
    pub body: String,
}

/// A notification, or the notice of the end.
pub fn push(id: &str, terms: &Terms, to: &Endpoint, notification: &Notification) -> Push {
    let (version, sequence) = (if terms.is_soap_12 { SOAP_12 } else { SOAP_11 }, notification.sequence);
    let (action, content) = match terms
        .end
        .as_ref()
        .filter(|_| notification.is_end && terms.manager.is_some())
    {
        Some(end) => {
            let status =
                if end.reason == Reason::DeliveryFailure { "DeliveryFailure" } else { "SourceCancelling" };
            let parts = [
                manager(id, terms),
                Tag::new("wse:Status").text(format!("{EVENTING}/{status}")),
                Tag::new("wse:Reason").with("xml:lang", "en").text(&end.detail),
            ];
            (format!("{EVENTING}/SubscriptionEnd"), Tag::new("wse:SubscriptionEnd").holding(parts))
        }
        None => {
            let element = notification.with_event(|event| as_element(event, notification.xml.as_deref()));
            let name = xml::as_name(&notification.event_type()).replace(|c: char| !c.is_ascii(), "_");
            (
                format!("{EVENTS}:{name}"),
                element.unwrap_or_else(|| Tag::new("Event").with("xmlns", EVENTS).text(&notification.json)),
            )
        }
    };
    let more = vec![
        Tag::new("wsa:MessageID").text(format!("urn:eventlets:notification:{id}:{sequence}")),
        Tag::new("Sequence").with("xmlns", OURS).text(sequence),
    ];
    let with_action = if terms.is_soap_12 { format!("; action=\"{action}\"") } else { String::new() };
    Push {
        body: message(version, &action, Some(to), more, Some(content)),
        content_type: format!("{}{with_action}", soap::media_type(version)),
        action,
    }
}
