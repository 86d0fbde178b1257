//! What an OpenAPI or WSDL document says of how to call a service.

mod openapi;
mod rest;
mod schema;
mod soap;
mod wsdl;

use std::sync::Arc;

use eventlets_connect::Exchange;
use eventlets_markup::xml;
use eventlets_model::{Value, did_you_mean, excerpt};
use serde::{Deserialize, Serialize};

use crate::table::Entity;

pub const MAX_DOCUMENT_BYTES: usize = eventlets_connect::MAX_ANSWER_BYTES;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interface {
    Rest(Vec<rest::Operation>),
    Soap(soap::Port),
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub(crate) title: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) endpoint: Option<String>,
    pub(crate) interface: Arc<Interface>,
    pub(crate) document: String,
}

impl Entity for Description {
    const KIND: &str = "description";
}

impl Description {
    /// `url` is where it came from.
    pub(crate) fn parse(bytes: &[u8], is_text: bool, url: Option<&str>) -> Result<Self, String> {
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20));
        }
        let text = if is_text { String::from_utf8_lossy(bytes).into_owned() } else { xml::decode(bytes)? };
        let text = text.trim_start_matches('\u{feff}');
        let description = if text.trim_start().starts_with('<') {
            wsdl::read(text.trim_start())?
        } else {
            openapi::read(text, url)?
        };
        if description.interface.operations().next().is_none() {
            return Err("it has no operation".to_owned());
        }
        Ok(description)
    }
}

impl Interface {
    pub fn protocol(&self) -> &'static str {
        if matches!(self, Self::Rest(_)) { "openapi" } else { "soap" }
    }

    pub fn operations(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        match self {
            Self::Rest(operations) => Box::new(operations.iter().map(|it| it.name.as_str())),
            Self::Soap(port) => Box::new(port.operations.iter().map(|it| it.name.as_str())),
        }
    }

    pub fn only_operation(&self) -> Option<&str> {
        self.operations().next().filter(|_| self.operations().nth(1).is_none())
    }

    /// Its index.
    pub fn find(&self, operation: Option<&str>) -> Result<usize, String> {
        let some = || Vec::from_iter(self.operations().take(10)).join(", ");
        let name = operation
            .or(self.only_operation())
            .ok_or_else(|| format!("name an `operation`, such as {}", some()))?;
        self.operations().position(|each| each == name).ok_or_else(|| {
            match did_you_mean(name, self.operations()) {
                hint if hint.is_empty() => {
                    format!("there is no operation `{}`, but there is {}", excerpt(name), some())
                }
                hint => format!("there is no operation `{}`{hint}", excerpt(name)),
            }
        })
    }

    pub fn write(&self, endpoint: &str, operation: usize, request: Value<'_>) -> Result<Exchange, String> {
        match self {
            Self::Rest(operations) => operations[operation].write(endpoint, request),
            Self::Soap(port) => port.write(endpoint, operation, request),
        }
    }
}

/// `None` for an array or an object.
fn text_of(value: Value<'_>) -> Option<String> {
    match value {
        Value::Text(text) => Some(text.to_owned()),
        Value::Array(_) | Value::Object(_) => None,
        other => Some(other.to_string()),
    }
}
