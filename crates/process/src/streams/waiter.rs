//! The state of a control's instance. It is stored as it is declared here.

use eventlets_model::{KeyBuf, Millis};
use serde::{Deserialize, Serialize};

use super::outside::Callback;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Watchers {
    pub is_running: bool,
    /// Whether the eventlet's instance has been told to stop, and has yet to say that it has.
    pub is_stopping: bool,
    pub last_event: Option<Millis>,
    /// When its timer is due.
    pub armed: Option<Millis>,
    pub waiters: Vec<Waiter>,
    /// Those of callers that later ones have taken the place of, so that a late repeat changes nothing.
    pub former: Vec<Waiter>,
}

/// One who waits for the end: a token, a caller from outside, or nobody yet, if the events came first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Waiter {
    pub process: String,
    pub task: String,
    /// The process instance, and its ticket.
    pub token: Option<(KeyBuf, String)>,
    pub caller: Option<Caller>,
    /// Those that its conditions name, as JSON.
    pub variables: String,
    pub since: Millis,
    /// The conditional events whose condition held for the last event.
    pub holding: Vec<String>,
    /// Those that were raised before the token came, each with the event's attributes.
    pub raised: Vec<(String, String)>,
    /// The latest events before the token, if its variables may yet make them meet a condition. Each with whether it is input.
    pub undecided: Vec<(String, bool)>,
    pub ending: Option<Ending>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Caller {
    pub request: Option<String>,
    pub condition: Option<String>,
    pub timeout: Option<Millis>,
    /// Until it has been made.
    pub callback: Option<Callback>,
    pub attempts: u32,
    pub retry_at: Option<Millis>,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ending {
    pub reason: String,
    /// The attributes of the event that met the condition.
    pub data: String,
    /// When the eventlet had shut down, or was left to others.
    pub time: Option<Millis>,
}

impl Waiter {
    pub fn ended(&self) -> Option<Millis> {
        self.ending.as_ref()?.time
    }

    pub fn end(&mut self, reason: &str, data: String) {
        self.ending.get_or_insert(Ending { reason: reason.to_owned(), data, time: None });
    }
}

impl Watchers {
    pub fn former_with(&self, request: Option<&str>) -> Option<&Waiter> {
        self.former.iter().find(|it| {
            request.is_some() && it.caller.as_ref().is_some_and(|caller| caller.request.as_deref() == request)
        })
    }

    /// The one that a token or a caller would take: one that has ended comes before the stragglers after it.
    pub fn unclaimed(&self, process: &str, task: &str) -> Option<usize> {
        self.waiters.iter().position(|it| it.process == process && it.task == task && it.token.is_none())
    }
}
