//! The attributes of an event that a hook publishes.

use eventlets_model::time::InstantWriter;
use eventlets_model::{MAX_DEPTH, MAX_RECORD_BYTES, Millis, excerpt, json, prefetch};

use crate::Refusal;

/// Kept as JSON, and reusable.
#[derive(Clone, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Attributes {
    /// Each with a comma before it.
    pub(crate) members: Vec<u8>,
    pub(crate) has_time: bool,
}

impl Attributes {
    #[inline]
    pub fn clear(&mut self) {
        self.members.clear();
        self.has_time = false;
    }

    /// Hints that they will be written soon.
    #[inline]
    pub fn warm(&self) {
        prefetch(self.members.first());
    }

    /// Writes an attribute's name and returns the buffer for its value, as JSON on one line.
    /// `None` for `type`, which the publisher's own type overrides.
    #[inline]
    pub fn begin(&mut self, name: &str) -> Result<Option<&mut Vec<u8>>, Refusal> {
        match name {
            "type" => return Ok(None),
            "time" => self.has_time = true,
            _ if name.starts_with('$') => {
                return Err(Refusal(format!(
                    "cannot publish `{}`: names that start with $ are reserved",
                    excerpt(name)
                )));
            }
            _ => {}
        }
        self.members.push(b',');
        json::write_text(&mut self.members, name);
        self.members.push(b':');
        Ok(Some(&mut self.members))
    }

    /// Appends an event with these attributes, as a line.
    #[inline]
    pub(crate) fn write_event(
        &self,
        event_type: &str,
        now: Millis,
        instants: &mut InstantWriter,
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(b"{\"type\":");
        json::write_text(out, event_type);
        if !self.has_time {
            out.extend_from_slice(b",\"time\":\"");
            instants.write(out, now);
            out.push(b'"');
        }
        out.extend_from_slice(&self.members);
        out.extend_from_slice(b"}\n");
    }

    /// Replaces them with the members of the compact JSON object, or of the `null`, that `write` appends.
    #[inline]
    pub fn fill(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), Refusal> {
        self.clear();
        write(&mut self.members);
        match &self.members[..] {
            b"null" | b"{}" => self.members.clear(),
            [b'{', members @ .., b'}'] if needs_no_look(members) => {
                self.members[0] = b',';
                self.members.pop();
            }
            [b'{', .., b'}'] => self.rewrite_object()?,
            _ => return Err(Refusal("the attributes of a published event must be an object".to_owned())),
        }
        Ok(())
    }

    #[inline(never)]
    fn rewrite_object(&mut self) -> Result<(), Refusal> {
        if self.members.len() > MAX_RECORD_BYTES {
            return Err(Refusal::event_too_large());
        }
        let block = json::decode_one(&String::from_utf8_lossy(&self.members))
            .map_err(|error| Refusal(format!("cannot publish these attributes: {error}")))?;
        self.members.clear();
        for field in block.event(0).fields().iter() {
            self.begin(field.name())?.into_iter().for_each(|out| json::write_value(out, field.value()));
        }
        Ok(())
    }
}

/// Whether no name among these members is reserved, and they cannot nest too deep.
#[inline]
fn needs_no_look(members: &[u8]) -> bool {
    let is_special =
        |at: usize| matches!(members[at..], [b'$' | b'\n', ..] | [b't', b'y' | b'i', _, b'e', b'"', ..]);
    members.len() < 2 * MAX_DEPTH && !memchr::memchr3_iter(b'$', b'\n', b't', members).any(is_special)
}
