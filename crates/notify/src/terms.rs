//! What a subscriber has asked for. Stored as JSON.

use eventlets_expr::Filter;
use eventlets_history::Compiled;
use eventlets_model::{Event, Millis, Place, family};
use eventlets_node::Id;
use serde::{Deserialize, Serialize};

const MAX_FILTER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// A selector, or XPath on the event.
    Filter,
    /// XPath on the SOAP envelope around the event.
    Envelope,
    Epl,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wish {
    pub dialect: Dialect,
    pub text: String,
}

impl Wish {
    /// The filters of which an event must pass one, and the statements that it then goes to.
    pub(crate) fn compile(&self) -> Result<(Vec<Filter>, Option<Compiled>), String> {
        if self.dialect == Dialect::Epl {
            let compiled = Compiled::new(&self.text, &Default::default())?;
            return Ok((compiled.filters().cloned().collect(), Some(compiled)));
        }
        if self.text.len() > MAX_FILTER_BYTES {
            return Err(format!("it is longer than the limit of {} KiB", MAX_FILTER_BYTES >> 10));
        }
        let filter = Filter::parse(&self.text);
        Ok((
            vec![filter.map_err(|error| {
                format!("{}{}", error.message, Place::in_source("", &self.text, error.offset).snippet())
            })?],
            None,
        ))
    }

    /// Also says whether it may want events of the registry.
    pub fn check(&self) -> Result<bool, String> {
        let types = family::with_descendants(family::REGISTRY_EVENT);
        let names_one = |filter: &Filter| match filter.is_xpath() {
            true => types.iter().any(|name| filter.text().contains(name)),
            false => filter.named_types().iter().any(|name| types.contains(name)),
        };
        Ok(self.compile()?.0.iter().any(names_one))
    }
}

/// An endpoint reference of WS-Addressing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: String,
    /// The XML of those that each message to it must have.
    pub headers: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "mode")]
pub enum Delivery {
    Webhook { url: String, secret: String },
    Soap { to: Endpoint },
    Email { to: String },
    Log,
    Atom { secret: String },
    Pull,
}

impl Delivery {
    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Webhook { url: address, .. }
            | Self::Soap { to: Endpoint { address, .. } }
            | Self::Email { to: address } => Some(address),
            _ => None,
        }
    }

    pub fn is_pushed(&self) -> bool {
        !matches!(self, Self::Atom { .. } | Self::Pull)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    Expired,
    Cancelled,
    DeliveryFailure,
    /// Retention has dropped events that it had yet to get.
    HistoryGone,
    /// Its statements met a limit.
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    pub reason: Reason,
    pub detail: String,
    pub time: Millis,
    /// It still gets the events before this.
    pub until: Id,
}

/// Of the events before `until`, it gets only those from `since` on.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Past {
    pub since: Millis,
    pub until: Id,
    /// Whether that goes by the engine's clock, and not by an event's own time.
    pub is_by_clock: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub name: Option<String>,
    /// The name of the token that made it.
    pub owner: String,
    pub wish: Wish,
    pub delivery: Delivery,
    pub is_soap_12: bool,
    /// For one that was made by WS-Eventing: the address at which it is managed, and who is told of its end.
    pub manager: Option<String>,
    pub end_to: Option<Endpoint>,
    /// These two are times of day.
    pub created: Millis,
    pub expires: Option<Millis>,
    pub start: Id,
    pub past: Option<Past>,
    /// The engine's clock when it was made. Its statements start then, unless an earlier event starts them.
    pub clock: Option<Millis>,
    pub end: Option<End>,
}

/// What a token may see.
#[derive(Clone)]
pub struct Rights {
    pub is_admin: bool,
    pub types: Option<Vec<String>>,
}

impl Rights {
    #[inline]
    pub fn allow(&self, event: Event<'_>) -> bool {
        if self.is_admin {
            return true;
        }
        let name = event.type_name();
        match &self.types {
            Some(types) => types.iter().any(|each| Some(each.as_str()) == name),
            // An app may well have such a type of its own.
            None => {
                !(name.is_some_and(|name| name.starts_with("User") && family::is_a(name, family::USER_EVENT))
                    && event.get("SeqNum").is_some())
            }
        }
    }
}
