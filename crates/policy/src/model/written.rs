//! The sections `concepts`, `relationships` and `actions` of `eventlets.toml`.

use std::collections::BTreeMap;

use eventlets_expr::SyntaxError;
use serde::Deserialize;
use toml::Spanned;

pub(super) type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct File {
    pub concepts: BTreeMap<Text, Concept>,
    pub relationships: Vec<Relationship>,
    pub actions: BTreeMap<Text, Action>,
    pub sinks: BTreeMap<String, Sink>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section like [concepts.NAME]")]
pub(super) struct Concept {
    pub table: Option<Text>,
    pub key: Option<Text>,
    pub stale: Option<Text>,
    pub r#static: BTreeMap<Text, Attribute>,
    pub dynamic: BTreeMap<Text, Attribute>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an attribute like { event = \"Position\", point = [\"x\", \"y\"] }"
)]
pub(super) struct Attribute {
    pub event: Option<Text>,
    pub filter: Option<Text>,
    pub stale: Option<Text>,
    pub value: Option<Text>,
    pub point: Option<[Text; 2]>,
    pub rectangle: Option<[Text; 4]>,
    pub polygon: Option<Text>,
    pub unit: Option<Text>,
    pub geographic: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section [[relationships]]")]
pub(super) struct Relationship {
    pub name: Text,
    pub left: Text,
    pub right: Text,
    pub function: Text,
    pub parameter: Option<Text>,
    pub reach: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "{} or { opposite = \"ACTION\" }")]
pub(super) struct Action {
    pub opposite: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Sink {
    pub actions: Vec<Text>,
}

pub(super) fn read(text: &str) -> Result<File, SyntaxError> {
    toml::from_str(text).map_err(|error| {
        SyntaxError::at(
            error.span().unwrap_or_default(),
            error.message().trim_end().replace("unknown field", "unknown key"),
        )
    })
}

pub(super) fn at(text: &Text, message: impl Into<String>) -> SyntaxError {
    SyntaxError::at(text.span(), message)
}
