//! JSON as text, so that no number passes through a float.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub(crate) type Json = Box<RawValue>;

pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json)
        .map_err(|error| format!("the answer is not one of an Eventlets server: {error}"))
}

/// An object from the server, with whatever members it has.
#[derive(serde::Deserialize)]
pub(crate) struct Object(BTreeMap<String, Json>);

impl Object {
    pub fn of(json: &RawValue) -> Result<Self, String> {
        parse(json.get().as_bytes())
    }

    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.get())
    }

    /// A string's content, an array's items with commas, or else the JSON. `None` if null or absent.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.raw(name).filter(|value| *value != "null")?;
        let joined = |_| serde_json::from_str::<Vec<String>>(value).map(|items| items.join(", "));
        Some(serde_json::from_str(value).or_else(joined).unwrap_or_else(|_| value.to_owned()))
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        parse(self.raw(name).unwrap_or("null").as_bytes()).map_err(|cause| format!("{cause} of {name:?}"))
    }
}

/// Writes an object from the JSON of those members that are there.
pub(crate) fn object<'a>(members: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let written = members.into_iter().filter_map(|(name, value)| Some(format!("{}:{}", quote(name), value?)));
    format!("{{{}}}", written.collect::<Vec<_>>().join(","))
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Epoch milliseconds go as a number, and any other spelling is left to the server.
pub(crate) fn time(text: &str) -> String {
    text.parse::<i64>().map_or_else(|_| quote(text), |millis| millis.to_string())
}
