//! Stream tasks of processes that another engine runs: `EsptRegister`, `EsptInstantiate` and `EsptComplete`.

use std::collections::BTreeSet;

use eventlets_engine::{HookContext, message};
use eventlets_expr::Filter;
use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, Event, Key, Millis, OwnedEvent};
use serde::{Deserialize, Serialize};

use super::control::{Control, STOPPED};
use super::waiter::{Waiter, Watchers};
use super::{Binding, Condition, Interest, control_of};
use crate::condition::{self, type_is};
use crate::model::{Topic, timeout};
use crate::run::machine::{self, Result, text_in};
use crate::run::variables::{self, Outgoing};
use crate::xml::Tag;

pub(super) const INSTANTIATE: &str = "$instantiate";
pub(super) const COMPLETE: &str = "$complete";

/// The service that the server itself provides. A request has `url`, `contentType` and `body`.
pub const CALLBACKS: &str = "(callbacks)";
pub const SOAP_NAMESPACE: &str = "urn:eventlets:espt";

const MAX_FORMER: usize = 100;
const MAX_PAUSE_MS: Millis = 3_600_000;

/// What stands for the streams of a model. It is kept as JSON among the app's files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub name: String,
    pub event_stream_filter: String,
    pub sub_stream_attribute: String,
    pub is_implicit: bool,
    pub completion_condition: Option<String>,
    pub timeout: Option<String>,
    pub published_event_types: BTreeSet<String>,
    /// Those that the conditions of single instances have named.
    pub watched_event_types: BTreeSet<String>,
}

impl Registration {
    /// A filter that is one name is that of a type.
    pub fn selector(text: &str) -> std::result::Result<Filter, String> {
        let is_name = text.trim().chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
        condition::parse(&if is_name && !text.trim().is_empty() {
            type_is(text.trim())
        } else {
            text.to_owned()
        })
    }

    pub fn check(&self) -> std::result::Result<(), String> {
        self.binding().map(drop)
    }

    pub(super) fn binding(&self) -> std::result::Result<Binding, String> {
        let key = self.sub_stream_attribute.trim();
        if key.is_empty() || key.starts_with(['/', '$']) || key.contains('`') {
            return Err("the SubStreamAttribute must be the name of an attribute".to_owned());
        }
        let topic = |filter| Topic { name: String::new(), filter, key: key.to_owned(), attributes: None };
        let interest = Interest {
            completion: self
                .completion_condition
                .as_deref()
                .map(condition::parse)
                .transpose()?
                .map(Condition::new),
            timeout: self.timeout.as_deref().map(timeout).transpose()?,
            ..Interest::default()
        };
        Ok(Binding {
            eventlet: self.name.clone(),
            inputs: vec![topic(Self::selector(&self.event_stream_filter)?)],
            outputs: self
                .published_event_types
                .iter()
                .map(|name| condition::parse(&type_is(name)).map(topic))
                .collect::<std::result::Result<_, _>>()?,
            watched_types: self.watched_event_types.clone(),
            is_implicit: self.is_implicit,
            interests: vec![interest],
            fingerprint: xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(self).unwrap_or_default()),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Callback {
    pub url: String,
    /// The namespace of the SOAP envelope to send, in place of JSON.
    pub envelope: Option<String>,
}

/// What a caller wants of one instance.
#[derive(Default, Serialize, Deserialize)]
pub struct Order {
    pub completes: bool,
    /// Once the instance has ended, another than before starts it again.
    pub request: Option<String>,
    pub condition: Option<String>,
    pub timeout: Option<Millis>,
    pub callback: Option<Callback>,
}

impl Order {
    /// Returns the types that the condition names.
    pub fn end_when(
        &mut self,
        condition: Option<&str>,
        after: Option<&str>,
    ) -> std::result::Result<BTreeSet<String>, String> {
        let condition = condition.map(condition::parse).transpose()?;
        (self.condition, self.timeout) =
            (condition.as_ref().map(|it| it.text().to_owned()), after.map(timeout).transpose()?);
        Ok(condition.iter().flat_map(Filter::named_types).map(str::to_owned).collect())
    }

    /// For the control of that eventlet. `params` is a JSON object.
    pub fn message(&self, eventlet: &str, key: Key<'_>, params: &str) -> Result<OwnedEvent> {
        let params =
            variables::object(variables::decoded(params)?.event(0).fields().iter().map(variables::member))?;
        let order = Outgoing::new()
            .put("order", serde_json::to_string(self).unwrap_or_default())
            .object("params", &params);
        let mut line = Vec::new();
        message::write(
            (&control_of(eventlet), key),
            if self.completes { COMPLETE } else { INSTANTIATE },
            &order.0,
            0,
            &mut line,
        );
        Ok(variables::decoded(String::from_utf8_lossy(&line).trim_end())?.event(0).into())
    }
}

/// How far an instance is.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// `waiting` for its first event, `running` or `completed`.
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback_error: Option<String>,
    #[serde(skip)]
    ends_by: Option<(Option<String>, Option<Millis>)>,
}

impl Progress {
    /// From the state of the control's instance: that of an earlier request with this id, or else the present one.
    pub fn read(state: &[u8], request: Option<&str>) -> Option<Self> {
        let state = machine::decode::<Control>(state).ok()?;
        let waiter = state.former_with(request).or_else(|| state.waiters.get(state.unclaimed("", "")?))?;
        Some(Self::of(waiter, state.is_running || state.is_stopping))
    }

    /// Why an order is not a repeat of that which the instance runs by, if it is not.
    pub fn conflict(&self, order: &Order) -> Option<&'static str> {
        let (condition, timeout) = self.ends_by.as_ref().filter(|_| !self.is_completed())?;
        let other_condition =
            condition.is_some() && order.condition.is_some() && *condition != order.condition;
        let other_timeout = timeout.is_some() && order.timeout.is_some() && *timeout != order.timeout;
        other_condition.then_some("completion condition").or(other_timeout.then_some("timeout"))
    }

    pub fn waiting() -> Self {
        Self::of(&Waiter::default(), false)
    }

    fn of(waiter: &Waiter, is_running: bool) -> Self {
        let (ended, caller) = (waiter.ended(), waiter.caller.as_ref());
        Self {
            status: if ended.is_some() {
                "completed"
            } else if is_running {
                "running"
            } else {
                "waiting"
            },
            reason: ended.and(waiter.ending.as_ref()).map(|ending| ending.reason.clone()),
            completed_at: ended.map(format_instant),
            request_id: caller.and_then(|caller| caller.request.clone()),
            callback_error: caller.and_then(|caller| caller.error.clone()),
            ends_by: caller.map(|caller| (caller.condition.clone(), caller.timeout)),
        }
    }

    pub fn is_completed(&self) -> bool {
        self.completed_at.is_some()
    }

    pub fn to_json(&self, eventlet: &str, key: Key<'_>) -> String {
        let own = serde_json::to_string(self).unwrap_or_default();
        format!(r#"{{"name":{},"subStreamId":{key},{}"#, serde_json::Value::from(eventlet), &own[1..])
    }

    /// The element of a SOAP body.
    pub fn to_xml(&self, element: &str, eventlet: &str, key: Key<'_>) -> Tag {
        let parts = [
            ("EsptName", Some(eventlet)),
            ("SubStreamId", Some(key.text)),
            ("Status", Some(self.status)),
            ("Reason", self.reason.as_deref()),
            ("CompletedAt", self.completed_at.as_deref()),
            ("RequestId", self.request_id.as_deref()),
        ];
        Tag::new(element)
            .with("xmlns", SOAP_NAMESPACE)
            .holding(parts.into_iter().filter_map(|(name, text)| Some(Tag::new(name).text(text?))))
    }
}

impl Waiter {
    pub fn callback_due(&self) -> Option<Millis> {
        let caller = self.caller.as_ref().filter(|caller| caller.callback.is_some())?;
        self.ended().map(|time| caller.retry_at.unwrap_or(time))
    }
}

impl Control {
    /// An order that is given again changes nothing, but for making a callback again that has been made.
    pub(super) fn take_order(
        &self,
        state: &mut Watchers,
        message: Event<'_>,
        ctx: &mut HookContext<'_>,
    ) -> Result {
        let order: Order = serde_json::from_str(text_in(message, "order"))
            .map_err(|error| Diagnostic::new(error.to_string()))?;
        let is_over = |it: &Waiter| {
            let earlier = it.caller.as_ref().filter(|_| it.process.is_empty() && it.ending.is_some());
            order.request.is_some() && earlier.is_some_and(|caller| caller.request != order.request)
        };
        if state.former_with(order.request.as_deref()).is_some() {
            return Ok(());
        }
        state.former.extend(state.waiters.extract_if(.., |waiter| is_over(waiter)));
        state
            .former
            .iter_mut()
            .flat_map(|it| &mut it.ending)
            .for_each(|ending| _ = ending.time.get_or_insert(ctx.now()));
        state.former.drain(..state.former.len().saturating_sub(MAX_FORMER));
        let index = match state.unclaimed("", "") {
            Some(index) => index,
            // In another engine's parallel branches, the order to complete may overtake that to start.
            None if order.completes => {
                state.waiters.push(Waiter::default());
                state.waiters.len() - 1
            }
            None => self.admit(state, Waiter::default(), message.get("params"), ctx)?,
        };
        let (waiter, Order { completes, request, condition, timeout, callback }) =
            (&mut state.waiters[index], order);
        let caller = waiter.caller.get_or_insert_default();
        caller.request = caller.request.take().or(request);
        (caller.condition, caller.timeout) =
            (caller.condition.take().or(condition), caller.timeout.or(timeout));
        caller.callback = callback.or(caller.callback.take());
        if waiter.variables.len() <= 2 {
            let (own, shared) = (waiter.own_condition(), self.interest(waiter));
            let conditions = own.iter().chain(shared.into_iter().flat_map(Interest::conditions));
            waiter.variables =
                super::watching::named_in(conditions, variables::object_in(message.fields(), "params"))?;
        }
        if completes {
            waiter.end(STOPPED, String::new());
        }
        Ok(())
    }

    pub(super) fn call_back(&self, waiter: &mut Waiter, ctx: &mut HookContext<'_>) -> Result {
        let progress = Progress { callback_error: None, ..Progress::of(waiter, false) };
        let is_due = waiter.callback_due().is_some_and(|due| due <= ctx.now());
        let Some(caller) = waiter.caller.as_mut().filter(|_| is_due) else { return Ok(()) };
        let Some(Callback { url, envelope }) = &caller.callback else { return Ok(()) };
        let (eventlet, key) = (&self.binding.eventlet, ctx.key());
        let (media_type, body) = match envelope {
            None => ("application/json", progress.to_json(eventlet, key)),
            Some(namespace) => (
                crate::soap::media_type(namespace),
                crate::soap::envelope(namespace, progress.to_xml("EsptCompleted", eventlet, key)),
            ),
        };
        match ctx.call(
            CALLBACKS,
            serde_json::json!({ "url": url, "contentType": media_type, "body": body }).to_string(),
        ) {
            Ok(None) => return Err(Diagnostic::new("it waits for its callback")),
            Ok(Some(_)) => (caller.callback, caller.error, caller.retry_at) = (None, None, None),
            Err(refusal) => {
                caller.retry_at = Some(ctx.now() + (1000 << caller.attempts.min(12)).min(MAX_PAUSE_MS));
                (caller.attempts, caller.error) = (caller.attempts + 1, Some(refusal.0));
            }
        }
        Ok(())
    }
}
