//! Turns the messages of a broker into a batch of events.

use eventlets_connect::Message;
use eventlets_input::{BodyReader, Decoded, Format};
use eventlets_model::{Block, MAX_RECORD_BYTES, Number, Value};
use eventlets_node::LetterCause;

/// What a dead letter keeps of a message that is too long.
const KEPT_BYTES: usize = 4 << 10;
/// As for the body of a request.
const MAX_PAYLOAD_BYTES: usize = 16 << 20;
const MAX_PROPERTIES: usize = 1000;
/// The topic and the properties go to each of a message's records.
const MAX_ADDED_BYTES: usize = 64 << 20;
/// About what an attribute takes beside its text.
const ATTRIBUTE_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct Gathered {
    pub block: Block,
    pub unreadable: Vec<LetterCause>,
    pub messages: u64,
    /// Of the payloads and the events.
    pub bytes: usize,
    spare: Decoded,
}

/// As a cell of CSV would be read.
fn typed(text: &str) -> Value<'_> {
    Number::infer(text).map_or(Value::Text(text), Value::from)
}

fn scalar(value: &serde_json::Value) -> Value<'_> {
    match value {
        serde_json::Value::Bool(flag) => Value::Bool(*flag),
        serde_json::Value::String(text) => Value::Text(text),
        other => other.as_i64().map(Value::Int).or(other.as_f64().map(Value::Float)).unwrap_or(Value::Null),
    }
}

/// An event of the message's properties, with the payload as its `value`.
fn wrap(text: &str, message: &Message) -> Vec<u8> {
    let mut event = b"{".to_vec();
    let value = match text.trim() {
        "" => None,
        flag @ ("true" | "false") => Some(Value::Bool(flag == "true")),
        other => Some(typed(other)),
    };
    let properties = message.properties.iter().map(|(name, value)| (name.as_str(), scalar(value)));
    let is_free =
        |(name, _): &(&str, Value<'_>)| !name.starts_with('$') && (*name != "value" || value.is_none());
    for (name, value) in properties.filter(is_free).chain(value.map(|value| ("value", value))) {
        eventlets_model::json::write_text(&mut event, name);
        event.push(b':');
        eventlets_model::json::write_value(&mut event, value);
        event.push(b',');
    }
    eventlets_model::json::close(&mut event, b'}');
    event
}

/// Adds its size to `bytes`.
fn letter(
    (source, message): (&str, &Message),
    cause: &str,
    line: u64,
    raw: &[u8],
    bytes: &mut usize,
) -> LetterCause {
    let error = format!("source {source}, {}: {cause}", message.place);
    let raw = &raw[..if raw.len() > MAX_RECORD_BYTES { KEPT_BYTES } else { raw.len() }];
    *bytes += error.len() + raw.len();
    LetterCause::Unreadable { error, line, column: None, raw: raw.to_vec() }
}

impl Gathered {
    pub fn refuse(&mut self, source: &str, message: &Message, cause: &str) {
        self.messages += 1;
        self.unreadable.push(letter(
            (source, message),
            cause,
            1,
            message.payload.as_deref().unwrap_or_default(),
            &mut self.bytes,
        ));
    }

    /// `event_type` is for events that have none. With `is_named`, each says which source it is from.
    pub fn add(
        &mut self,
        (source, is_named): (&str, bool),
        event_type: Option<&str>,
        message: &Message,
        reader: &BodyReader,
    ) {
        self.messages += 1;
        let mut reject = |error: String, line: u64, raw: &[u8]| {
            self.unreadable.push(letter((source, message), &error, line, raw, &mut self.bytes))
        };
        let payload = match &message.payload {
            Ok(payload) if payload.len() > MAX_PAYLOAD_BYTES => {
                return reject(format!("it is larger than {} MiB", MAX_PAYLOAD_BYTES >> 20), 1, payload);
            }
            Ok(payload) if message.properties.len() > MAX_PROPERTIES => {
                return reject(format!("it has more than {MAX_PROPERTIES} properties"), 1, payload);
            }
            Ok(payload) => payload,
            Err(cause) => return reject(cause.clone(), 1, &[]),
        };
        let (body, format) =
            match payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload).trim_ascii_start() {
                [b'{' | b'[' | b'<', ..] | [0x1f, 0x8b, ..] => (payload.clone(), None),
                other => match str::from_utf8(other) {
                    Ok(text) => (wrap(text, message), Some(Format::Json)),
                    Err(_) => {
                        return reject("it is neither JSON, XML nor text in UTF-8".to_owned(), 1, payload);
                    }
                },
            };
        let decoded = match reader.read(body, format, std::mem::take(&mut self.spare)) {
            Ok(body) => body.decoded,
            Err(error) => return reject(error.to_string(), 1, payload),
        };
        let size = |(name, value): &(String, serde_json::Value)| {
            ATTRIBUTE_BYTES + name.len() + value.as_str().map_or(0, str::len)
        };
        let added = message.place.len() + message.properties.iter().map(size).sum::<usize>();
        if added.saturating_mul(decoded.block.len() + decoded.rejects.len()) > MAX_ADDED_BYTES {
            let limit = MAX_ADDED_BYTES >> 20;
            return reject(
                format!("its topic and properties would add over {limit} MiB to its events"),
                1,
                payload,
            );
        }
        decoded.rejects.iter().for_each(|each| reject(each.reason.clone(), each.origin.line, &each.raw));
        let before = self.block.text_len();
        for event in decoded.block.events() {
            self.block.push(event);
            let properties = message.properties.iter().map(|(name, value)| (name.as_str(), scalar(value)));
            for (name, value) in properties.chain(event_type.map(|name| ("type", Value::Text(name)))) {
                if !name.starts_with('$') && self.block.last().is_some_and(|event| event.get(name).is_none())
                {
                    self.block.set_in_last(name, value);
                }
            }
            if is_named {
                self.block.set_in_last(eventlets_engine::SOURCE, Value::Text(source));
            }
            // A broker can vouch for who writes to a topic, but not for what a payload claims.
            message.parts.iter().for_each(|(name, text)| self.block.set_in_last(name, typed(text)));
        }
        self.bytes += self.block.text_len() - before;
        self.spare = decoded;
    }
}
