//! SOAP envelopes, in versions 1.1 and 1.2.

use crate::xml::{self, Document, Element, Tag};

pub const SOAP_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
pub const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";

pub fn media_type(namespace: &str) -> &'static str {
    if namespace == SOAP_12 { "application/soap+xml; charset=utf-8" } else { "text/xml; charset=utf-8" }
}

pub fn envelope(namespace: &str, content: Tag) -> String {
    envelope_of(namespace, Vec::new(), Some(content)).document()
}

pub fn envelope_of(namespace: &str, headers: Vec<Tag>, content: Option<Tag>) -> Tag {
    let header = (!headers.is_empty()).then(|| Tag::new("soap:Header").holding(headers));
    Tag::new("soap:Envelope")
        .with("xmlns:soap", namespace)
        .holding(header)
        .holding([Tag::new("soap:Body").holding(content)])
}

/// Whose it is, by the codes of the two versions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    Sender,
    Receiver,
    VersionMismatch,
    MustUnderstand,
}

pub struct Fault(pub Blame, pub String);

impl Fault {
    /// With the HTTP status.
    pub fn write(&self, namespace: &str) -> (u16, String) {
        (self.status(namespace), envelope(namespace, self.content(namespace, None, Vec::new())))
    }

    pub fn status(&self, namespace: &str) -> u16 {
        if namespace == SOAP_12 && self.0 == Blame::Sender { 400 } else { 500 }
    }

    /// In SOAP 1.1, a subcode takes the place of the code.
    pub fn content(&self, namespace: &str, subcode: Option<&str>, details: Vec<Tag>) -> Tag {
        let (Self(blame, reason), is_new) = (self, namespace == SOAP_12);
        let code = match (blame, is_new) {
            (Blame::Sender, true) => "soap:Sender",
            (Blame::Sender, false) => "soap:Client",
            (Blame::Receiver, true) => "soap:Receiver",
            (Blame::Receiver, false) => "soap:Server",
            (Blame::VersionMismatch, _) => "soap:VersionMismatch",
            (Blame::MustUnderstand, _) => "soap:MustUnderstand",
        };
        let value = |code| Tag::new("soap:Value").text(code);
        let parts = match is_new {
            true => [
                Tag::new("soap:Code")
                    .holding([value(code)])
                    .holding(subcode.map(|it| Tag::new("soap:Subcode").holding([value(it)]))),
                Tag::new("soap:Reason").holding([Tag::new("soap:Text").with("xml:lang", "en").text(reason)]),
            ],
            false => {
                [Tag::new("faultcode").text(subcode.unwrap_or(code)), Tag::new("faultstring").text(reason)]
            }
        };
        let detail = (!details.is_empty())
            .then(|| Tag::new(if is_new { "soap:Detail" } else { "detail" }).holding(details));
        Tag::new("soap:Fault").holding(parts).holding(detail)
    }
}

/// The namespace of its envelope, if that is known.
pub fn version(document: &Document<'_>) -> Option<&'static str> {
    [SOAP_11, SOAP_12]
        .into_iter()
        .find(|namespace| document.root_element().has_tag_name((*namespace, "Envelope")))
}

/// What is in the body. Of the headers that must be understood, only those of WS-Addressing and WS-Eventing are.
pub fn content<'a, 'i>(document: &'a Document<'i>) -> Result<Element<'a, 'i>, Fault> {
    let (root, mismatch) = (document.root_element(), || {
        Fault(Blame::VersionMismatch, "this is no envelope of SOAP 1.1 or 1.2".to_owned())
    });
    let namespace = version(document).ok_or_else(mismatch)?;
    let is_unknown = |header: &Element<'_, '_>| {
        matches!(header.attribute((namespace, "mustUnderstand")), Some("1" | "true"))
            && !header
                .tag_name()
                .namespace()
                .is_some_and(|its| its.ends_with("/addressing") || its.ends_with("/eventing"))
    };
    if let Some(header) = xml::children(root, "Header").flat_map(|all| all.children()).find(is_unknown) {
        return Err(Fault(
            Blame::MustUnderstand,
            format!("the header {} is not understood", header.tag_name().name()),
        ));
    }
    xml::child(root, "Body")
        .and_then(|body| body.first_element_child())
        .ok_or_else(|| Fault(Blame::Sender, "the body is empty".to_owned()))
}
