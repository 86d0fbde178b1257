//! Reads and checks what callers give.

use std::ops::RangeInclusive;

use eventlets_model::Millis;
use eventlets_model::time::{format_duration, parse_duration};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Result, invalid};

const MAX_LABEL_BYTES: usize = 200;
/// It goes into each event on its service.
const MAX_DETAIL_BYTES: usize = 16 << 10;
const MAX_DETAIL_DEPTH: usize = 32;

pub(crate) type Members = Map<String, Value>;

/// An id or a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected an id or a name")]
pub(crate) enum Reference {
    Id(u64),
    Name(String),
}

impl Reference {
    pub fn text(&self) -> String {
        match self {
            Self::Id(id) => id.to_string(),
            Self::Name(name) => name.clone(),
        }
    }

    pub fn id(&self) -> Option<u64> {
        if let Self::Id(id) = self { Some(*id) } else { None }
    }
}

/// An error names the member.
pub fn read<T: DeserializeOwned>(given: Value) -> Result<T> {
    if !given.is_object() {
        return Err(invalid("expected a JSON object"));
    }
    serde_path_to_error::deserialize(given).map_err(|error| {
        let (path, cause) =
            (error.path().to_string(), error.inner().to_string().replace(" field ", " member "));
        invalid(if path == "." || cause.contains(&format!("`{path}`")) {
            cause
        } else {
            format!("`{path}`: {cause}")
        })
    })
}

pub(crate) fn members(value: impl Serialize) -> Members {
    if let Ok(Value::Object(members)) = serde_json::to_value(value) { members } else { Members::new() }
}

/// A JSON merge patch (RFC 7396).
fn merge(all: &mut Members, patch: Members) {
    for (name, value) in patch {
        match value {
            Value::Null => _ = all.shift_remove(&name),
            Value::Object(inner) => {
                let mut own = all.get(&name).map(members).unwrap_or_default();
                merge(&mut own, inner);
                all.insert(name, own.into());
            }
            other => _ = all.insert(name, other),
        }
    }
}

pub(crate) fn patched<T: Serialize + DeserializeOwned>(current: &T, patch: Value) -> Result<T> {
    let mut all = members(current);
    merge(&mut all, read(patch)?);
    all.retain(|_, value| !value.is_null());
    read(all.into())
}

/// As the API shows it.
pub(crate) fn shown(id: u64, entity: impl Serialize) -> Members {
    [("id".to_owned(), id.into())].into_iter().chain(members(entity)).collect()
}

pub(crate) fn check_label(what: &str, text: &str) -> Result<()> {
    match (1..=MAX_LABEL_BYTES).contains(&text.len())
        && text.trim() == text
        && !text.contains(char::is_control)
    {
        true => Ok(()),
        false => Err(invalid(format!(
            "a {what} has 1 to {MAX_LABEL_BYTES} bytes, no control characters, and no spaces at its ends"
        ))),
    }
}

pub(crate) fn check_size(what: &str, detail: impl Serialize) -> Result<()> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let value = serde_json::to_value(detail).unwrap_or_default();
    match value.to_string().len() <= MAX_DETAIL_BYTES && depth(&value) <= MAX_DETAIL_DEPTH {
        true => Ok(()),
        false => Err(invalid(format!(
            "{what} can have at most {} KiB, in {MAX_DETAIL_DEPTH} levels",
            MAX_DETAIL_BYTES >> 10
        ))),
    }
}

pub(crate) fn duration(what: &str, text: &str, range: RangeInclusive<Millis>) -> Result<Millis> {
    let millis = parse_duration(text).map_err(|error| invalid(format!("`{what}`: {error}")))?;
    let [least, most] = [range.start(), range.end()].map(|bound| format_duration(*bound));
    Some(millis)
        .filter(|it| range.contains(it))
        .ok_or_else(|| invalid(format!("`{what}` is between {least} and {most}")))
}

pub(crate) fn yes() -> bool {
    true
}
