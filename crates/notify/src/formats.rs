//! A notification as XML, as a letter, and in a feed.

use eventlets_markup::xml::{self, Tag};
use eventlets_model::time::format_instant;
use eventlets_model::{Event, Field, Fields, Value, json};

use crate::{Notification, Subscription};

/// That of events that did not come as XML.
pub const EVENTS: &str = "urn:eventlets:events";

fn elements(field: Field<'_>) -> Vec<Tag> {
    fn of(name: &str, value: Value<'_>) -> Vec<Tag> {
        match value {
            Value::Null => Vec::new(),
            Value::Array(items) => items.iter().flat_map(|item| of(name, item)).collect(),
            Value::Object(fields) => {
                vec![Tag::new(name).holding(fields.iter().flat_map(elements).collect::<Vec<_>>())]
            }
            Value::Text(text) => vec![Tag::new(name).text(text)],
            other => vec![Tag::new(name).text(other)],
        }
    }
    if field.name().starts_with('$') { Vec::new() } else { of(&xml::as_name(field.name()), field.value()) }
}

/// Its `source` if that is well-formed by itself. Otherwise an element named by its type, with one for each attribute.
pub(crate) fn as_element(event: Event<'_>, source: Option<&str>) -> Tag {
    let own = source.and_then(|text| Some(xml::copy(xml::parse("", text).ok()?.root_element())));
    own.map(|text| Tag::verbatim(&text))
        .unwrap_or_else(|| as_type(event, event.type_name().unwrap_or("Event")))
}

/// As if it had that type.
pub(crate) fn as_type(event: Event<'_>, name: &str) -> Tag {
    let child = |field: Field<'_>| match field.name() {
        "type" if event.type_name().is_some() => vec![Tag::new("type").text(name)],
        _ => elements(field),
    };
    Tag::new(&xml::as_name(name))
        .with("xmlns", EVENTS)
        .holding(event.fields().iter().flat_map(child).collect::<Vec<_>>())
}

impl Notification {
    /// `None` if it nests too deep to be read again.
    pub(crate) fn with_event<T>(&self, read: impl FnOnce(Event<'_>) -> T) -> Option<T> {
        json::decode_one(&self.json).ok().map(|block| read(block.event(0)))
    }

    pub fn event_type(&self) -> String {
        self.with_event(|event| event.type_name().map(str::to_owned))
            .flatten()
            .unwrap_or_else(|| "Event".to_owned())
    }

    /// For people: an attribute on each line.
    pub fn text(&self) -> String {
        fn lines(fields: Fields<'_>, path: &str, out: &mut String) {
            for field in fields.iter() {
                let name = format!("{path}{}", field.name());
                match field.value() {
                    Value::Null => {}
                    Value::Object(inner) => lines(inner, &format!("{name}."), out),
                    Value::Text(text) if !text.contains(char::is_control) => {
                        out.extend([&xml::on_one_line(&name), ": ", text, "\n"])
                    }
                    other => out.extend([&xml::on_one_line(&name), ": ", &other.to_string(), "\n"]),
                }
            }
        }
        let mut out = String::new();
        self.with_event(|event| lines(event.fields(), "", &mut out))
            .map_or_else(|| self.json.clone(), |()| out)
    }
}

/// As RFC 4287 has it, with the newest entry first.
pub fn atom(subscription: &Subscription, url: &str) -> String {
    let (terms, id) = (subscription.terms(), &subscription.id);
    let entries: Vec<_> = subscription.queue().waiting().rev().cloned().collect();
    let leaf = |name, text: &str| Tag::new(name).text(text);
    let entry = |it: &Notification| {
        Tag::new("entry").holding([
            leaf("id", &format!("urn:eventlets:notification:{id}:{}", it.sequence)),
            leaf("title", &it.event_type()),
            leaf("updated", &format_instant(it.time)),
            leaf("summary", &it.text()).with("type", "text"),
            leaf("content", &it.json).with("type", "text"),
        ])
    };
    let head = [
        leaf("id", &format!("urn:uuid:{id}")),
        leaf("title", terms.name.as_deref().unwrap_or("Events")),
        leaf("updated", &format_instant(entries.iter().map(|it| it.time).max().unwrap_or(terms.created))),
        Tag::new("author").holding([leaf("name", "Eventlets")]),
        Tag::new("link").with("rel", "self").with("href", url),
    ];
    Tag::new("feed")
        .with("xmlns", "http://www.w3.org/2005/Atom")
        .holding(head)
        .holding(entries.iter().map(|it| entry(it)))
        .document()
}
