//! Turns raw records into events.

use std::borrow::Cow;

use eventlets_model::{Block, Event, Malformed, Origin, Path, Typing, Value, json, xml};

use crate::Chunk;
use crate::chunk::{Frame, Mark, Text};
use crate::csv::Table;
use crate::json::open_cloud_event;
use crate::times::Times;

/// A record that is not an event.
#[derive(Clone, Debug)]
pub struct Reject {
    pub origin: Origin,
    /// The line and column of the mistake, if one place is to blame.
    pub position: Option<(u64, usize)>,
    pub reason: String,
    pub raw: Vec<u8>,
}

/// Something that was read, but perhaps not as its author meant.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub origin: Origin,
    /// One doubt for each topic of an input is enough.
    pub topic: String,
    pub message: String,
}

pub(crate) struct Doubts<'a> {
    list: &'a mut Vec<Doubt>,
    origin: Origin,
}

impl Doubts<'_> {
    pub fn has(&self, topic: &str) -> bool {
        self.list.iter().any(|doubt| doubt.origin.source == self.origin.source && doubt.topic == topic)
    }

    pub fn add(&mut self, topic: &str, message: impl FnOnce() -> String) {
        if self.list.len() < 100 && !self.has(topic) {
            self.list.push(Doubt { origin: self.origin, topic: topic.to_owned(), message: message() });
        }
    }
}

#[derive(Default)]
pub struct Decoded {
    pub block: Block,
    /// The events whose date their own input showed to be stray, by index.
    pub strays: Vec<usize>,
    pub rejects: Vec<Reject>,
    pub doubts: Vec<Doubt>,
}

impl Decoded {
    pub(crate) fn clear(&mut self) {
        self.block.clear();
        self.strays.clear();
        self.rejects.clear();
        self.doubts.clear();
    }
}

pub(crate) enum Syntax {
    Json,
    Csv(Table),
    Xml(xml::Options),
}

/// How to decode the records of one input.
pub(crate) struct Plan {
    pub name: String,
    pub syntax: Syntax,
    pub typing: Typing,
    pub times: Times,
    pub type_field: Option<Path>,
    /// Whether a record that is not UTF-8 is read as Windows-1252.
    pub falls_back: bool,
}

impl Plan {
    /// Adds the frame to `out` as an event or a reject, or skips it as blank.
    #[inline(always)]
    pub fn decode(&self, frame: Frame, text: &Text<'_>, out: &mut Decoded) {
        let result = match text.valid.get(frame.start as usize..frame.end as usize) {
            Some(raw) if frame.mark == Mark::None => self.event(raw, frame.origin(), out).map(drop),
            _ => self.decode_unusual(frame, text.chunk.bytes_of(frame), out),
        };
        if let Err(error) = result {
            out.rejects.push(reject(frame, text.chunk.bytes_of(frame), error));
        }
    }

    #[inline(never)]
    fn decode_unusual(&self, frame: Frame, bytes: &[u8], out: &mut Decoded) -> Result<(), Malformed> {
        let raw = match std::str::from_utf8(bytes) {
            _ if frame.mark == Mark::Broken => return Err(Malformed::new("")),
            Ok(raw) => Cow::Borrowed(raw),
            Err(_) => self.fall_back(bytes, &mut Doubts { list: &mut out.doubts, origin: frame.origin() })?,
        };
        if self.event(&raw, frame.origin(), out)? && frame.mark == Mark::Stray {
            out.strays.push(out.block.len() - 1);
        }
        Ok(())
    }

    /// Says whether the record was an event.
    #[inline(always)]
    pub fn event(&self, raw: &str, origin: Origin, out: &mut Decoded) -> Result<bool, Malformed> {
        let block = &mut out.block;
        let mut doubts = Doubts { list: &mut out.doubts, origin };
        match &self.syntax {
            Syntax::Json => {
                // Files that were joined have a byte-order mark each.
                json::decode(raw.strip_prefix('\u{feff}').unwrap_or(raw), &self.typing, block)?;
                if let Some(name) = open_cloud_event(block) {
                    doubts.add(&name, || {
                        format!("`{name}` is that of the CloudEvent; the one in its data is `data.{name}`")
                    });
                }
            }
            Syntax::Csv(table) if table.decode(raw, &self.typing, block, &mut doubts)? => {}
            Syntax::Csv(_) => return Ok(false),
            Syntax::Xml(_) if is_only_prolog(raw) => return Ok(false),
            Syntax::Xml(options) => xml::decode(raw, &self.typing, options, block)?,
        }
        if let Some(path) = &self.type_field {
            block.lift_last(|event: Event<'_>| {
                path.field(event.fields()).map(|field| ("type", field)).into_iter().collect()
            });
        }
        let Some(event) = block.last() else { return Ok(false) };
        let time = self.times.of(event).inspect_err(|_| block.pop())?;
        block.stamp_last(time, origin);
        Ok(true)
    }

    #[cold]
    fn fall_back<'a>(&self, bytes: &'a [u8], doubts: &mut Doubts<'_>) -> Result<Cow<'a, str>, Malformed> {
        if self.falls_back {
            doubts.add("", || {
                "the text is not UTF-8, and is read as Windows-1252; --encoding names another".to_owned()
            });
            return Ok(encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0);
        }
        let offset = std::str::from_utf8(bytes).err().map_or(0, |error| error.valid_up_to());
        Err(Malformed::at(
            offset,
            "the record is not valid text; if the file is not UTF-8, pass --encoding, such as windows-1252",
        ))
    }
}

/// A line that holds just a declaration or a comment.
#[inline]
fn is_only_prolog(line: &str) -> bool {
    matches!(line.trim_ascii_start().as_bytes(), [b'<', b'?' | b'!', rest @ .., b'>'] if !rest.contains(&b'<'))
}

#[cold]
pub(crate) fn reject(frame: Frame, bytes: &[u8], error: Malformed) -> Reject {
    let origin = frame.origin();
    if frame.mark == Mark::Broken {
        let (reason, raw) = bytes.split_at(memchr::memchr(0, bytes).unwrap_or(0));
        return Reject {
            origin,
            position: None,
            reason: String::from_utf8_lossy(reason).into_owned(),
            raw: raw[1..].to_vec(),
        };
    }
    let position = error.offset.map(|offset| {
        let before = String::from_utf8_lossy(&bytes[..offset.min(bytes.len())]);
        let column = before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1;
        (origin.line + before.matches('\n').count() as u64, column)
    });
    Reject { origin, position, reason: error.reason, raw: bytes.to_vec() }
}

#[derive(Default)]
pub struct Decoder {
    pub(crate) plans: Vec<Plan>,
}

impl Decoder {
    pub(crate) fn add(&mut self, plan: Plan) {
        self.plans.push(plan);
    }

    /// Replaces the contents of `out`.
    pub fn decode(&self, chunk: &Chunk, out: &mut Decoded) {
        out.clear();
        let text = chunk.text();
        for &frame in &chunk.frames {
            self.plans[frame.source as usize].decode(frame, &text, out);
        }
    }

    /// The file and line, for a message.
    pub fn locate(&self, origin: Origin) -> String {
        format!("{}:{}", self.name_of(origin), origin.line)
    }

    pub fn name_of(&self, origin: Origin) -> &str {
        &self.plans[origin.source as usize].name
    }

    pub fn has_times(&self) -> bool {
        self.plans.iter().any(|plan| plan.times.has_field())
    }

    /// The name of the first column of the first input, if that is a table.
    pub fn first_column(&self) -> Option<&str> {
        let Syntax::Csv(table) = &self.plans.first()?.syntax else { return None };
        Some(&table.columns.first()?.name)
    }

    /// The names of the columns of the first input, if that is a table.
    pub fn columns(&self) -> Vec<String> {
        let Some(Syntax::Csv(table)) = self.plans.first().map(|plan| &plan.syntax) else { return Vec::new() };
        table.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// Appends the event as one line of JSON: its own text, where that says the same.
    pub fn write_event(&self, event: Event<'_>, out: &mut Vec<u8>) {
        let plan = &self.plans[event.origin().source as usize];
        let is_unchanged =
            matches!(plan.syntax, Syntax::Json) && plan.typing.is_empty() && plan.type_field.is_none();
        if is_unchanged && memchr::memchr2(b'\n', b'\r', event.raw().as_bytes()).is_none() {
            out.extend_from_slice(event.raw().trim_ascii().as_bytes());
        } else {
            json::write_value(out, Value::Object(event.fields()));
        }
        out.push(b'\n');
    }
}
