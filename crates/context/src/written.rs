//! The sections `contexts` and `producers` of `eventlets.toml`.

use std::collections::BTreeMap;

use eventlets_expr::SyntaxError;
use serde::Deserialize;
use toml::Spanned;

pub(crate) type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct File {
    pub contexts: BTreeMap<Text, Context>,
    pub producers: BTreeMap<Text, Producer>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section like [contexts.NAME]")]
pub(crate) struct Context {
    pub extends: Option<Text>,
    pub types: BTreeMap<Text, Type>,
    pub supertypes: BTreeMap<Text, Text>,
    pub mappings: BTreeMap<Text, Text>,
    pub rules: Vec<Rule>,
    pub eventlets: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a unit such as \"°C\", or attributes such as { temp = \"°C\", id = \"text\" }"
)]
pub(crate) enum Type {
    Like(String),
    Object(BTreeMap<String, String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule like { pattern = \"Reading.temp\", unit = \"°F\" }")]
pub(crate) struct Rule {
    pub pattern: Text,
    pub name: Option<Text>,
    pub unit: Option<Text>,
    pub function: Option<Text>,
    pub inverse: Option<Text>,
    pub metadata: Option<Text>,
    #[serde(default)]
    pub identity: bool,
    #[serde(default)]
    pub local: bool,
    pub polar: Option<Polar>,
    pub origin: Option<Origin>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ distance = \"r\", angle = \"theta\" }")]
pub(crate) struct Polar {
    pub distance: Text,
    pub angle: Text,
    pub unit: Option<Text>,
    pub angle_unit: Option<Text>,
    #[serde(default)]
    pub clockwise: bool,
}

/// Where a sensor is, and where its own x-axis points, in degrees from the global one towards y.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Origin {
    pub x: f64,
    pub y: f64,
    #[serde(default)]
    pub heading: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section like [producers.NAME]")]
pub(crate) struct Producer {
    pub context: Option<Text>,
    pub filter: Option<Text>,
    pub source: Option<Text>,
    #[serde(rename = "type")]
    pub event_type: Option<Text>,
    pub metadata: Option<Spanned<toml::Table>>,
    pub table: Option<Text>,
    pub key: Option<Text>,
}

pub(crate) fn read(text: &str) -> Result<File, SyntaxError> {
    toml::from_str(text).map_err(|error| {
        SyntaxError::at(
            error.span().unwrap_or_default(),
            error.message().trim_end().replace("unknown field", "unknown key"),
        )
    })
}

pub(crate) fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> SyntaxError {
    SyntaxError::at(value.span(), message)
}
