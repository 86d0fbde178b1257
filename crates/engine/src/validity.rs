//! When an instance expires.

use std::fmt;
use std::str::FromStr;

use eventlets_expr::Filter;
use eventlets_model::time::{format_duration, format_instant, parse_duration};
use eventlets_model::{Event, Millis, excerpt};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instance expires by whichever part comes first. The default never does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Validity {
    pub timeout: Option<Millis>,
    pub rate: Option<Rate>,
    pub at: Option<Millis>,
    #[serde(serialize_with = "filter_to_text", deserialize_with = "filter_from_text")]
    pub until: Option<Filter>,
}

fn filter_to_text<S: Serializer>(filter: &Option<Filter>, to: S) -> Result<S::Ok, S::Error> {
    filter.as_ref().map(Filter::text).serialize(to)
}

fn filter_from_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Filter>, D::Error> {
    let text = Option::<String>::deserialize(from)?;
    text.map(|text| Filter::parse(&text).map_err(serde::de::Error::custom)).transpose()
}

impl Validity {
    pub fn needs_clock(&self) -> bool {
        self.timeout.is_some() || self.rate.is_some() || self.at.is_some()
    }

    /// A timeout of nothing would expire an instance before its first event.
    pub fn checked_timeout(timeout: Millis) -> Result<Millis, String> {
        if timeout > 0 { Ok(timeout) } else { Err("a timeout must be at least 1ms".to_owned()) }
    }

    #[inline]
    pub(crate) fn ends_on(&self, event: Event<'_>) -> bool {
        self.until.as_ref().is_some_and(|until| until.matches(event))
    }
}

impl fmt::Display for Validity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.timeout.map(|timeout| format!("timeout {}", format_duration(timeout))),
            self.rate.map(|rate| format!("rate {}/{}", rate.events, format_duration(rate.window))),
            self.at.map(|at| format!("at {}", format_instant(at))),
            self.until.as_ref().map(|until| format!("until {}", until.text())),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// The fewest events that any window of this length must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub events: usize,
    pub window: Millis,
}

/// Reads `10/1m`, or `10/m`.
impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (events, window) = text.split_once('/')?;
            let one = if window.trim_start().starts_with(char::is_alphabetic) { "1" } else { "" };
            Some(Self {
                events: events.trim().parse().ok()?,
                window: parse_duration(&format!("{one}{window}")).ok()?,
            })
        };
        read().filter(|rate| rate.events > 0 && rate.window > 0).ok_or_else(|| {
            format!("{:?} is not a rate; write events and a duration above zero, like 10/1m", excerpt(text))
        })
    }
}
