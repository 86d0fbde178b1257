//! `channel.toml`: how events are routed, and who may read which.

use std::collections::BTreeMap;

use eventlets_blinding::KEY_BITS;
use eventlets_expr::Filter;
use eventlets_model::{Diagnostic, Place, Value};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::Result;

pub const PAILLIER_LEAKS: &str = "with Paillier blinding, the broker learns the order and the scaled differences of all routed values. \
    One subscription to a value gives it the exact differences, and one known value, or one subscriber's help, gives it all. \
    The default scheme, tokens, leaks less";

const MAX_ROUTES: usize = 16;
const MAX_POLICIES: usize = 1000;
const MAX_STEPS: f64 = (1_u64 << 40) as f64;

/// The values of a range are numbered: 0 is below it, then come its steps, what is above it, and what is no number.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    pub min: f64,
    pub max: f64,
    pub step: f64,
}

impl Range {
    /// It never falls as the number grows.
    pub fn code(self, number: f64) -> u64 {
        match number {
            _ if number < self.min => 0,
            _ if number > self.max => self.above(),
            _ => 1 + ((number - self.min) / self.step) as u64,
        }
    }

    pub fn above(self) -> u64 {
        2 + ((self.max - self.min) / self.step) as u64
    }

    pub fn code_of(self, value: Value<'_>) -> u64 {
        value.as_number().map_or(self.above() + 1, |number| self.code(number.to_f64()))
    }

    pub fn bits(self) -> u32 {
        (self.above() + 1).ilog2() + 1
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Route {
    pub attribute: String,
    /// Without one, it is routed by equality.
    pub range: Option<Range>,
}

/// Each is a selector.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub name: String,
    pub readers: String,
    pub writers: String,
    pub events: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Channel {
    /// Without any, the scheme is that of tokens.
    pub paillier_bits: Option<u32>,
    pub routes: Vec<Route>,
    /// The attribute by which each instance has a key of its own.
    pub instance: Option<String>,
    pub policies: Vec<Policy>,
}

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPolicy {
    name: Text,
    readers: Text,
    writers: Option<Text>,
    events: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    scheme: Option<Text>,
    bits: Option<Spanned<u32>>,
    instance: Option<String>,
    #[serde(default)]
    routes: BTreeMap<String, Spanned<toml::Value>>,
    #[serde(default)]
    policies: Vec<WrittenPolicy>,
}

type Mistake = (usize, String);

fn at<T>(what: &Spanned<T>, message: impl Into<String>) -> Mistake {
    (what.span().start, message.into())
}

fn selector(text: Option<Text>) -> std::result::Result<String, Mistake> {
    let Some(text) = text else { return Ok(String::new()) };
    match Filter::parse(text.get_ref()) {
        Ok(filter) if !filter.is_xpath() => Ok(text.get_ref().trim().to_owned()),
        Ok(_) => Err(at(&text, "this must be a selector, and not XPath")),
        Err(error) => Err((text.span().start + 1 + error.offset, error.message)),
    }
}

fn route((attribute, how): (String, Spanned<toml::Value>)) -> std::result::Result<Route, Mistake> {
    let mistake = match how.get_ref().clone().try_into::<Range>() {
        _ if how.get_ref().as_str() == Some("equality") => return Ok(Route { attribute, range: None }),
        Ok(Range { min, max, .. }) if min >= max => "`min` must be less than `max`",
        Ok(Range { min, max, step })
            if !step.is_finite() || !(0.0..=MAX_STEPS).contains(&((max - min) / step)) =>
        {
            "`step` must be above 0, and divide the range into at most 2^40 steps"
        }
        Ok(range) => return Ok(Route { attribute, range: Some(range) }),
        Err(_) if ["scheme", "bits", "instance"].contains(&attribute.as_str()) => {
            "this key goes above [routes]"
        }
        Err(_) => {
            "a route is \"equality\", or a range like { min = 0, max = 250, step = 0.5 }; put a name with a dot in quotes"
        }
    };
    Err(at(&how, mistake))
}

impl Written {
    fn checked(self) -> std::result::Result<Channel, Mistake> {
        let paillier_bits = match (self.scheme.as_ref().map(|it| (it, it.get_ref().as_str())), &self.bits) {
            (None | Some((_, "tokens")), None) => None,
            (None | Some((_, "tokens")), Some(bits)) => {
                return Err(at(bits, "`bits` is for the scheme \"paillier\""));
            }
            (Some((_, "paillier")), Some(bits))
                if !KEY_BITS.contains(bits.get_ref()) || bits.get_ref() % 128 != 0 =>
            {
                return Err(at(
                    bits,
                    "a key has 2048 to 4096 bits, in steps of 128; shorter ones are not safe",
                ));
            }
            (Some((_, "paillier")), bits) => {
                Some(bits.as_ref().map_or(*KEY_BITS.start(), |bits| *bits.get_ref()))
            }
            (Some((scheme, _)), _) => return Err(at(scheme, "the scheme is \"tokens\" or \"paillier\"")),
        };
        let mut routes = self.routes.into_iter().map(route).collect::<std::result::Result<Vec<_>, _>>()?;
        let unrouted =
            self.instance.clone().filter(|name| routes.iter().all(|route| route.attribute != *name));
        routes.extend(unrouted.map(|attribute| Route { attribute, range: None }));
        if self.policies.is_empty() {
            return Err((0, "a channel needs a section [[policies]], with `name` and `readers`".to_owned()));
        } else if routes.len() > MAX_ROUTES || self.policies.len() > MAX_POLICIES {
            return Err((
                0,
                format!("a channel has at most {MAX_ROUTES} routes and {MAX_POLICIES} policies"),
            ));
        }
        let mut policies = Vec::<Policy>::new();
        for WrittenPolicy { name, readers, writers, events } in self.policies {
            if readers.get_ref().trim().is_empty() {
                return Err(at(
                    &readers,
                    "say who may read, like \"role = 'doctor'\", or \"true\" for every subscriber",
                ));
            } else if policies.iter().any(|other| other.name == *name.get_ref()) {
                return Err(at(&name, "an earlier policy has this name"));
            } else if name.get_ref().trim().is_empty() {
                return Err(at(&name, "a policy needs a name"));
            } else if let Some(events) = &events
                && let Some(earlier) = policies.iter().find(|other| other.events.is_empty())
            {
                return Err(at(
                    events,
                    format!(
                        "`{}` has no `events`, and would take these; put this policy before it",
                        earlier.name
                    ),
                ));
            }
            let [readers, writers, events] =
                [selector(Some(readers))?, selector(writers)?, selector(events)?];
            policies.push(Policy { name: name.into_inner(), readers, writers, events });
        }
        Ok(Channel { paillier_bits, routes, instance: self.instance, policies })
    }
}

impl Channel {
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let written = toml::from_str::<Written>(text)
            .map_err(|error| (error.span().map_or(0, |span| span.start), error.message().to_owned()));
        written.and_then(Written::checked).map_err(|(offset, message)| {
            Diagnostic::at(Place::in_source(path, text, offset), message).to_string()
        })
    }
}
