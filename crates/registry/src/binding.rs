//! Chooses the revision that a call goes to.

use std::fmt;
use std::sync::Arc;

use eventlets_model::key::stable_name_hash;
use eventlets_model::{Millis, excerpt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::description::Interface;
use crate::events::with;
use crate::given::{Members, Reference, members};
use crate::query::Condition;
use crate::revisions::Settings;
use crate::table::Entity;
use crate::{Cause, Refusal, Registry, Result, invalid};

/// Then a revision that failed, and that no probe watches, is tried again.
const REST_MS: Millis = 30_000;
/// Another revision is faster if it takes less than this share of the time, and so many milliseconds less.
const MARGIN: (f64, f64) = (0.8, 5.0);
const MAX_REMEMBERED: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Strategy {
    Newest,
    Fastest,
    Sticky,
}

/// What a caller asks for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub(crate) service: Option<Reference>,
    pub(crate) category: Option<Reference>,
    pub(crate) tag: Option<String>,
    pub(crate) revision: Option<u64>,
    #[serde(rename = "where")]
    pub(crate) condition: Option<String>,
    strategy: Option<Strategy>,
    operation: Option<String>,
}

impl Binding {
    /// A service's name, or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        match text.starts_with('{') {
            true => crate::read(serde_json::from_str(text).map_err(invalid)?),
            false => Ok(Self { service: Some(Reference::Name(text.to_owned())), ..Self::default() }),
        }
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given: Members = members(self).into_iter().filter(|(_, value)| !value.is_null()).collect();
        Value::from(given).fmt(f)
    }
}

/// The revision that a binding is on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Choice {
    revision: u64,
    since: Millis,
}

impl Entity for Choice {
    const KIND: &str = "binding";
}

/// All that it takes to call a revision.
#[derive(Serialize, Deserialize)]
pub struct Bound {
    pub revision: u64,
    pub service: String,
    pub operation: Option<String>,
    pub(crate) settings: Settings,
    pub(crate) interface: Option<Arc<Interface>>,
}

impl Registry {
    /// `None` if it cannot be called so.
    pub(crate) fn bound(&self, id: u64, operation: Option<&str>) -> Option<Bound> {
        let revision = self.revisions.get(id).filter(|it| it.settings.endpoint.is_some())?;
        let interface = self.descriptions.get(id).map(|it| it.interface.clone());
        let only = interface.as_ref().and_then(|it| it.only_operation());
        let (service, operation) =
            (self.services.get(revision.service)?.given.name.clone(), operation.or(only).map(str::to_owned));
        Some(Bound { revision: id, service, operation, settings: revision.settings.clone(), interface })
    }

    /// The lower the better: 0 if it is known to meet the condition, 1 if only its quality is not known, and 2 more if it is unavailable.
    fn standing(&self, id: u64, condition: &Condition) -> Option<u8> {
        let failed = self.qualities.get(id).and_then(|quality| quality.failed);
        let is_probed = self.revisions.get(id)?.settings.probe.is_some();
        let is_out = failed.is_some_and(|failed| is_probed || self.now - failed < REST_MS);
        let at_best = || {
            let mut figures = self.figures(id).unwrap_or_default();
            figures.retain(|_, value| !value.is_null());
            let ideal =
                members(json!({ "ResponseTime": 0, "Availability": 1, "Available": true, "Samples": 0 }));
            with(self.revision_facts(id), json!({ "QoS": with(ideal, figures.into()) }))
        };
        let doubt = if condition.holds(|| self.quality_facts(id)) {
            0
        } else {
            condition.holds(at_best).then_some(1)?
        };
        Some(doubt + 2 * u8::from(is_out))
    }

    fn response_ms(&self, id: u64) -> f64 {
        self.figures(id).and_then(|figures| figures.get("ResponseTime")?.as_f64()).unwrap_or(f64::INFINITY)
    }

    /// Those that can be called at all.
    fn callable(&self, binding: &Binding) -> Result<Vec<u64>> {
        let Binding { service, category, tag, revision, operation, .. } = binding;
        if service.is_none() && category.is_none() && tag.is_none() && revision.is_none() {
            return Err(invalid("name a `service`, a `category`, a `tag` or a `revision`"));
        }
        let mut named = self.named_by(binding)?;
        named.retain(|&id| self.is_active(id) && self.protocol_of(id).is_some());
        let lack = |id: &u64| self.descriptions.get(*id)?.interface.find(operation.as_deref()).err();
        if let Some(cause) = named.last().and_then(lack).filter(|_| named.iter().all(|id| lack(id).is_some()))
        {
            return Err(invalid(cause));
        }
        named.retain(|id| lack(id).is_none());
        Ok(named)
    }

    /// `tried` have just failed this call.
    pub fn bind(&mut self, binding: &Binding, tried: &[u64]) -> Result<Bound> {
        let (condition, callable, text) =
            (Condition::parse(binding.condition.as_deref())?, self.callable(binding)?, binding.to_string());
        let key = stable_name_hash(&text).max(1);
        let current = self.bindings.get(key).map(|choice| choice.revision);
        let standings: Vec<_> = callable
            .iter()
            .filter(|id| !tried.contains(id))
            .filter_map(|&id| Some((id, self.standing(id, &condition)?)))
            .collect();
        let best = standings.iter().map(|(_, standing)| *standing).min();
        // The newest first, which settles ties.
        let equals =
            || standings.iter().rev().filter(|(_, standing)| Some(*standing) == best).map(|(id, _)| *id);
        let fastest = equals().min_by(|a, b| self.response_ms(*a).total_cmp(&self.response_ms(*b)));
        let is_beaten = |id| {
            let (own, least) =
                (self.response_ms(id), fastest.map_or(f64::INFINITY, |it| self.response_ms(it)));
            least < own * MARGIN.0 && least < own - MARGIN.1
        };
        let kept = equals().find(|id| Some(*id) == current);
        let chosen = match binding.strategy.unwrap_or(if binding.category.is_some() {
            Strategy::Fastest
        } else {
            Strategy::Newest
        }) {
            Strategy::Newest => equals().next(),
            Strategy::Fastest => kept.filter(|&id| !is_beaten(id)).or(fastest),
            Strategy::Sticky => kept.or(equals().next()),
        };
        let Some(bound) = chosen.and_then(|id| self.bound(id, binding.operation.as_deref())) else {
            if tried.is_empty() {
                self.publish("NoServiceFoundEvent", members(json!({ "Query": text })));
            }
            let lacks =
                if callable.is_empty() { "is active and can be called" } else { "meets the condition" };
            return Err(Refusal(Cause::NotFound, format!("no revision of {} {lacks}", excerpt(&text))));
        };
        if current != Some(bound.revision) {
            let standing =
                standings.iter().find(|(id, _)| Some(*id) == current).map(|(_, standing)| *standing);
            let reason = match (current, standing) {
                (None, _) => "first",
                (Some(id), _) if !callable.contains(&id) => "withdrawn",
                (Some(id), _)
                    if tried.contains(&id)
                        || self.qualities.get(id).is_some_and(|it| it.failed.is_some()) =>
                {
                    "failed"
                }
                (_, None) => "condition",
                _ => "better",
            };
            let more = json!({ "Binding": text, "Previous": current.map(|id| json!({ "Id": id })), "Reason": reason });
            self.publish("ProxyRebindingEvent", with(self.quality_facts(bound.revision), more));
            self.remember(key, bound.revision);
        }
        Ok(bound)
    }

    fn remember(&mut self, key: u64, revision: u64) {
        if self.bindings.len() >= MAX_REMEMBERED {
            let oldest = self.bindings.iter().min_by_key(|(_, choice)| choice.since).map(|(key, _)| key);
            oldest.and_then(|key| self.bindings.remove(key));
        }
        self.bindings.put(key, Choice { revision, since: self.now });
    }
}
