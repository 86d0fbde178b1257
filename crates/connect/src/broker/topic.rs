//! Topics with named parts, like `trucks/{truck}/temp`.

use eventlets_model::{Path, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Outgoing, Protocol};

/// An event's text must not add a part to the topic, or a wildcard.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// A topic that the broker refuses would hold up the sink for good.
const MAX_PART_CHARACTERS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Literal(String),
    Named(String),
    Any,
    Rest,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topic {
    /// MQTT's `$share/GROUP/`, which is in no message's topic.
    prefix: String,
    parts: Vec<Part>,
    /// The separator, the wildcard for one part, and that for the rest.
    marks: [&'static str; 3],
}

impl Topic {
    pub fn parse(text: &str, protocol: Protocol, is_source: bool) -> Result<Self, &'static str> {
        let is_banned = |character: char| {
            character.is_control() || protocol == Protocol::Nats && character.is_whitespace()
        };
        if text.is_empty() || text.len() > 1024 || text.contains(is_banned) {
            return Err("a topic has 1 to 1024 bytes and no control character, and in NATS no space");
        }
        let marks @ [separator, any, rest] = match protocol {
            Protocol::Mqtt => ["/", "+", "#"],
            Protocol::Nats => [".", "*", ">"],
            _ if text.contains(['{', '}']) => return Err("a topic has named parts only in MQTT and NATS"),
            _ => {
                return Ok(Self {
                    prefix: String::new(),
                    parts: vec![Part::Literal(text.to_owned())],
                    marks: ["\0"; 3],
                });
            }
        };
        let shared = text
            .strip_prefix("$share/")
            .and_then(|after| after.split_once('/'))
            .filter(|_| is_source && protocol == Protocol::Mqtt);
        let (prefix, text) = text.split_at(shared.map_or(0, |(_, topic)| text.len() - topic.len()));
        let part = |part: &str| match part.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) if !name.is_empty() && !name.contains(['{', '}']) => Ok(Part::Named(name.to_owned())),
            _ if (part.contains(any) || part.contains(rest)) && !is_source => {
                Err("a sink's topic takes no wildcard")
            }
            _ if part == any => Ok(Part::Any),
            _ if part == rest => Ok(Part::Rest),
            _ if part.contains(['{', '}']) || part.contains(any) || part.contains(rest) => {
                Err("a {name} or a wildcard is a whole part of the topic, and a name has no separator")
            }
            _ if part.is_empty() && protocol == Protocol::Nats => {
                Err("a part of a NATS subject cannot be empty")
            }
            _ => Ok(Part::Literal(part.to_owned())),
        };
        let parts = text.split(separator).map(part).collect::<Result<Vec<_>, _>>()?;
        if parts[..parts.len() - 1].contains(&Part::Rest) {
            return Err("the wildcard for the rest comes last");
        }
        Ok(Self { prefix: prefix.to_owned(), parts, marks })
    }

    fn join(&self, named: impl Fn(&str) -> String) -> String {
        let [separator, any, rest] = self.marks;
        let text = |part: &Part| match part {
            Part::Literal(text) => text.clone(),
            Part::Named(name) => named(name),
            Part::Any => any.to_owned(),
            Part::Rest => rest.to_owned(),
        };
        self.prefix.clone() + &self.parts.iter().map(text).collect::<Vec<_>>().join(separator)
    }

    /// What to subscribe to.
    pub fn filter(&self) -> String {
        self.join(|_| self.marks[1].to_owned())
    }

    pub fn is_plain(&self) -> bool {
        self.prefix.is_empty() && self.parts.iter().all(|part| matches!(part, Part::Literal(_)))
    }

    /// With further parts, of which an absent one is a wildcard.
    pub fn followed_by(&self, parts: &[Option<String>]) -> String {
        parts.iter().fold(self.filter(), |topic, part| {
            topic + self.marks[0] + part.as_deref().unwrap_or(self.marks[1])
        })
    }

    /// The further parts of a message's topic, without names.
    pub fn read_rest(&self, topic: &str) -> Option<Vec<(String, String)>> {
        let rest = topic.strip_prefix(&self.filter())?.strip_prefix(self.marks[0])?;
        Some(rest.split(self.marks[0]).map(|part| (String::new(), part.to_owned())).collect())
    }

    /// The named parts of a message's topic. `None` if it does not match.
    pub fn read(&self, topic: &str) -> Option<Vec<(String, String)>> {
        let (mut given, mut named) = (topic.split(self.marks[0]), Vec::new());
        for part in &self.parts {
            match part {
                Part::Rest => return Some(named),
                Part::Named(name) => named.push((name.clone(), given.next()?.to_owned())),
                Part::Literal(text) => _ = given.next().filter(|other| other == text)?,
                Part::Any => _ = given.next()?,
            }
        }
        given.next().is_none().then_some(named)
    }

    /// Where an event goes.
    pub fn fill(&self, event: &Outgoing) -> Result<String, String> {
        let block = self
            .parts
            .iter()
            .any(|part| matches!(part, Part::Named(_)))
            .then(|| event.decode())
            .transpose()?;
        let own = self.join(|name| {
            let value = block
                .as_ref()
                .and_then(|block| plain_text(block.event(0).fields(), name))
                .filter(|text| !text.is_empty());
            let text: String = value.as_deref().unwrap_or("_").chars().take(MAX_PART_CHARACTERS).collect();
            utf8_percent_encode(&text, ESCAPED).to_string()
        });
        Ok(event.routes.iter().fold(own, |topic, part| topic + self.marks[0] + part))
    }
}

/// `None` for an attribute that is absent or null.
pub(super) fn plain_text(fields: eventlets_model::Fields<'_>, name: &str) -> Option<String> {
    match Path::dotted(name).get(fields)? {
        Value::Null => None,
        Value::Text(text) => Some(text.to_owned()),
        other => Some(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_parts_are_read() {
        let topic = Topic::parse("$share/g/trucks/{truck}/+/#", Protocol::Mqtt, true).unwrap();
        assert_eq!(topic.filter(), "$share/g/trucks/+/+/#");
        assert_eq!(topic.read("trucks/T 7/a/b/c"), Some(vec![("truck".to_owned(), "T 7".to_owned())]));
        assert_eq!([topic.read("trucks/T7"), topic.read("vans/T7/a")], [None, None]);
        assert_eq!(Topic::parse("a.{b}", Protocol::Nats, true).unwrap().read("a.b.c"), None);
    }

    #[test]
    fn an_events_text_stays_within_its_part() {
        let event = Outgoing {
            id: String::new(),
            routes: Vec::new(),
            json: br##"{"a":"x/#.> \r\n","b":12345678901234567890123,"c":""}"##.into(),
        };
        let topic = Topic::parse("to.{a}.{b}.{c}.{d}", Protocol::Nats, false).unwrap();
        assert_eq!(topic.fill(&event).unwrap(), "to.x%2F%23%2E%3E%20%0D%0A.12345678901234567890123._._");
    }
}
