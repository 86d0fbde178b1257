//! Variables are one JSON object, kept as its text, so that no digit is lost.

use eventlets_engine::{Attributes, HookContext};
use eventlets_model::{Block, Diagnostic, Event, Field, Fields, Key, Value, json};

use super::machine::{Result, refused};

const MAX_BYTES: usize = 1 << 20;
/// Events and messages hold them a few levels deeper.
const MAX_DEPTH: usize = 100;

/// The attributes of an event that address it.
const ENVELOPE: [&str; 4] = ["type", "time", "process", "instance"];

/// Empty text is an empty object.
pub(crate) fn decoded(text: &str) -> Result<Block> {
    json::decode_one(if text.is_empty() { "{}" } else { text })
        .map_err(|error| Diagnostic::new(format!("the variables cannot be read: {error}")))
}

pub(crate) fn object_in<'a>(fields: Fields<'a>, name: &str) -> Option<Fields<'a>> {
    if let Some(Value::Object(inner)) = fields.get(name) { Some(inner) } else { None }
}

pub(crate) fn member(field: Field<'_>) -> (&str, Value<'_>) {
    (field.name(), field.value())
}

/// What an event says.
pub(crate) fn payload(fields: Fields<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    fields.iter().map(member).filter(|(name, _)| !name.starts_with('$') && !ENVELOPE.contains(name))
}

fn is_within(value: Value<'_>, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_within(item, depth - 1)),
        Value::Object(fields) => depth > 0 && fields.iter().all(|field| is_within(field.value(), depth - 1)),
        _ => true,
    }
}

/// Of two with one name, the later counts, in the place of the earlier.
pub(crate) fn object<'a>(members: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Result<String> {
    let (mut all, mut out): (Vec<_>, _) = (members.into_iter().enumerate().collect(), vec![b'{']);
    all.sort_unstable_by_key(|(place, (name, _))| (*name, *place));
    all.dedup_by(|later, earlier| (later.1.0 == earlier.1.0).then(|| earlier.1.1 = later.1.1).is_some());
    all.sort_unstable_by_key(|(place, _)| *place);
    for (_, (name, value)) in all {
        if !is_within(value, MAX_DEPTH) {
            return Err(Diagnostic::new(format!(
                "the variable `{name}` nests deeper than {MAX_DEPTH} levels"
            )));
        }
        json::write_text(&mut out, name);
        out.push(b':');
        json::write_value(&mut out, value);
        out.push(b',');
    }
    json::close(&mut out, b'}');
    if out.len() > MAX_BYTES {
        return Err(Diagnostic::new(format!(
            "the variables would be larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    String::from_utf8(out).map_err(|error| Diagnostic::new(error.to_string()))
}

pub(crate) fn payload_text(event: Event<'_>) -> Result<String> {
    object(payload(event.fields()))
}

/// The attributes of an event or a message that is being written. Reserved names are left out.
#[derive(Default)]
#[must_use]
pub(crate) struct Outgoing(pub Attributes);

impl Outgoing {
    pub fn new() -> Self {
        Self::default()
    }

    fn with(mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        self.0.begin(name).ok().flatten().map(write);
        self
    }

    pub fn put(self, name: &str, value: impl serde::Serialize) -> Self {
        self.with(name, |out| _ = serde_json::to_writer(out, &value))
    }

    pub fn put_some(self, name: &str, value: Option<impl serde::Serialize>) -> Self {
        value.into_iter().fold(self, |outgoing, value| outgoing.put(name, value))
    }

    pub fn value(self, name: &str, value: Value<'_>) -> Self {
        self.with(name, |out| json::write_value(out, value))
    }

    pub fn key(self, name: &str, key: Key<'_>) -> Self {
        self.with(name, |out| {
            json::write_value(out, key.parts().next().as_ref().map_or(Value::Null, |part| part.value()))
        })
    }

    /// From its JSON.
    pub fn object(self, name: &str, text: &str) -> Self {
        self.with(name, |out| out.extend_from_slice(if text.is_empty() { b"{}" } else { text.as_bytes() }))
    }

    pub fn publish(self, event_type: &str, ctx: &mut HookContext<'_>) -> Result {
        ctx.publish(event_type, &self.0).map_err(refused)
    }

    pub fn send(self, to: (&str, Key<'_>), verb: &str, ctx: &mut HookContext<'_>) -> Result {
        ctx.send(to, verb, &self.0).map_err(refused)
    }
}
