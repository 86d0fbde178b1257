//! What the commands do, whichever way they come.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eventlets_engine::{Command, Portrait};
use eventlets_model::{KeyBuf, Millis, excerpt};
use eventlets_node::{Action, REGISTRATIONS};
use eventlets_process::{Callback, Order, Progress, Registration, control_of};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::api::app::load;
use crate::api::instances::prototype;
use crate::api::processes::processes;
use crate::problem::Problem;
use crate::shared::Shared;

const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const MAX_ID_BYTES: usize = 1024;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Parameters {
    pub event_stream_filter: Option<String>,
    pub sub_stream_attribute: Option<String>,
    pub completion_condition: Option<String>,
    pub timeout: Option<String>,
    pub published_event_types: BTreeSet<String>,
    pub params: Option<Box<RawValue>>,
    pub callback: Option<String>,
    pub request_id: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Wait {
    No,
    For(Millis),
    ForEver,
}

impl Wait {
    /// `onRemove` may call a service.
    pub const SHUTDOWN: Self = Self::For(30_000);
}

fn registration(shared: &Shared, name: &str) -> Result<Option<Registration>, Problem> {
    let app = shared.deployed().app.clone();
    prototype(&app, name)?;
    Ok(processes(&app)?.registrations.iter().find(|known| known.name == name).cloned())
}

fn unknown(name: &str) -> Problem {
    Problem::not_found(format!("{name} has been neither registered nor instantiated as a stream task"))
}

/// Deploys the app with what `change` makes of the registration, unless that is what it is.
async fn amend(
    shared: &Arc<Shared>,
    name: &str,
    change: impl Fn(Option<Registration>) -> Result<Option<Registration>, Problem>,
) -> Result<(), Problem> {
    if change(registration(shared, name)?)? == registration(shared, name)? {
        return Ok(());
    }
    let permit = shared.limits.deployments.clone().acquire_owned().await;
    shared.sync().await?;
    let (current, file) = (shared.deployed(), format!("{REGISTRATIONS}{name}"));
    let (new, mut files, shared, name) =
        (change(registration(shared, name)?)?, current.files.clone(), shared.clone(), name.to_owned());
    match &new {
        Some(new) => files.insert(file, serde_json::to_vec(new).map_err(Problem::internal)?),
        None => files.remove(&file),
    };
    let deploy = async move {
        let (_permit, (files, loaded)) =
            (permit, load(&shared, files).await.map_err(|problem| Problem::conflict(problem.detail))?);
        if new.is_some() && loaded.app.prototype(&name).is_none_or(|eventlet| eventlet.supervisor.is_none()) {
            return Err(Problem::conflict(format!(
                "{name} cannot be a stream task: that takes an eventlet in JavaScript or Rust, without an `instantiation` pattern"
            )));
        }
        match files == current.files {
            true => Ok(()),
            false => shared
                .deploy(current.version, (files, loaded.app), true, false)
                .await?
                .map(drop)
                .map_err(Problem::conflict),
        }
    };
    tokio::spawn(deploy).await.map_err(Problem::internal)?
}

impl Parameters {
    /// The streams of a registration cannot change, as others may rely on them.
    fn apply(
        &self,
        name: &str,
        known: Option<Registration>,
        is_implicit: bool,
    ) -> Result<Registration, Problem> {
        let selector = |text: &str| {
            Registration::selector(text).map(|filter| filter.text().to_owned()).map_err(Problem::bad_request)
        };
        let (filter, key) = (
            self.event_stream_filter.as_deref().map(selector).transpose()?,
            self.sub_stream_attribute.clone(),
        );
        let mut new = match (known, filter, key) {
            (Some(known), filter, key) => {
                if filter.is_some_and(|it| it != known.event_stream_filter)
                    || key.is_some_and(|it| it != known.sub_stream_attribute)
                    || is_implicit && !known.is_implicit
                {
                    let (start, filter, key) = (
                        if known.is_implicit { "implicitly" } else { "explicitly" },
                        &known.event_stream_filter,
                        &known.sub_stream_attribute,
                    );
                    return Err(Problem::conflict(format!(
                        "{name} already starts {start} on `{filter}` by {key}; unregister it first"
                    )));
                }
                known
            }
            (None, Some(event_stream_filter), Some(sub_stream_attribute)) => Registration {
                name: name.to_owned(),
                event_stream_filter,
                sub_stream_attribute,
                is_implicit,
                ..Registration::default()
            },
            _ => {
                return Err(Problem::bad_request(
                    "the first call for an eventlet needs its EventStreamFilter and its SubStreamAttribute",
                ));
            }
        };
        new.published_event_types.extend(self.published_event_types.iter().cloned());
        if is_implicit {
            (new.completion_condition, new.timeout) =
                (self.completion_condition.clone(), self.timeout.clone());
        }
        new.check().map(|()| new).map_err(Problem::bad_request)
    }
}

pub(super) async fn register(
    shared: &Arc<Shared>,
    name: &str,
    given: &Parameters,
) -> Result<Registration, Problem> {
    if given.params.is_some() || given.callback.is_some() || given.request_id.is_some() {
        return Err(Problem::bad_request(
            "params, a callback and a request id are for one instance; give them to EsptInstantiate",
        ));
    }
    amend(shared, name, |known| given.apply(name, known, true).map(Some)).await?;
    registration(shared, name)?.ok_or_else(|| unknown(name))
}

pub(super) async fn unregister(shared: &Arc<Shared>, name: &str) -> Result<Registration, Problem> {
    let known = registration(shared, name)?.ok_or_else(|| unknown(name))?;
    let live = shared
        .readings()
        .await?
        .iter()
        .find(|reading| reading.name == name)
        .map_or(0, |reading| reading.standing.census.live());
    if live > 0 {
        return Err(Problem::conflict(format!(
            "{name} still has instances; `eventlets complete {name} --all` ends them"
        )));
    }
    amend(shared, name, |_| Ok(None)).await.map(|()| known)
}

/// One instance of a stream task.
pub(super) struct Task {
    shared: Arc<Shared>,
    name: String,
    pub key: KeyBuf,
    /// That of the command that it has been given.
    request: Option<String>,
}

impl Task {
    pub fn new(shared: &Arc<Shared>, name: &str, id: &str) -> Result<Self, Problem> {
        if id.len() > MAX_ID_BYTES {
            return Err(Problem::bad_request(format!("a SubStreamId has at most {MAX_ID_BYTES} bytes")));
        }
        Ok(Self {
            shared: shared.clone(),
            name: name.to_owned(),
            key: crate::api::instances::single_key(id),
            request: None,
        })
    }

    async fn send(&self, order: &Order, params: &str) -> Result<(), Problem> {
        let message = order
            .message(&self.name, self.key.as_key(), params)
            .map_err(|_| Problem::bad_request("`params` must be an object of at most 1 MiB"))?;
        let action = Action::Command {
            eventlet: control_of(&self.name),
            key: self.key.clone(),
            command: Command::RetryEvent(message),
        };
        self.shared.act(action).await?;
        self.shared.settle().await
    }

    /// `envelope` is that of the SOAP in which to call back.
    pub async fn instantiate(&mut self, given: Parameters, envelope: Option<&str>) -> Result<(), Problem> {
        if let Some(url) = &given.callback {
            eventlets_connect::check_address(url)
                .map_err(|cause| Problem::bad_request(format!("the callback `{}` {cause}", excerpt(url))))?;
        }
        let callback =
            given.callback.clone().map(|url| Callback { url, envelope: envelope.map(str::to_owned) });
        let mut order = Order { request: given.request_id.clone(), callback, ..Order::default() };
        let types = order
            .end_when(given.completion_condition.as_deref(), given.timeout.as_deref())
            .map_err(Problem::bad_request)?;
        self.request.clone_from(&given.request_id);
        if let Some(what) = self.look().await.ok().and_then(|progress| progress.conflict(&order)) {
            return Err(Problem::conflict(format!(
                "the instance already runs with another {what}; complete it first"
            )));
        }
        let change = |known| {
            let mut new = given.apply(&self.name, known, false)?;
            new.watched_event_types.extend(types.iter().cloned());
            Ok(Some(new))
        };
        amend(&self.shared, &self.name, change).await?;
        self.send(&order, given.params.as_deref().map_or("", RawValue::get)).await
    }

    pub async fn complete(&mut self, given: Parameters) -> Result<(), Problem> {
        self.request.clone_from(&given.request_id);
        registration(&self.shared, &self.name)?.ok_or_else(|| unknown(&self.name))?;
        self.send(&Order { completes: true, request: given.request_id, ..Order::default() }, "").await
    }

    async fn look(&self) -> Result<Progress, Problem> {
        let (registration, control) = (
            registration(&self.shared, &self.name)?.ok_or_else(|| unknown(&self.name))?,
            control_of(&self.name),
        );
        let (record, app) =
            (self.shared.peek(control.clone(), self.key.clone()).await?, self.shared.deployed().app.clone());
        let read = |record: Vec<u8>| {
            Ok(Progress::read(
                Portrait::read(prototype(&app, &control)?, &self.key.text, &record)
                    .map_err(Problem::internal)?
                    .state,
                self.request.as_deref(),
            ))
        };
        let absent = || {
            Problem::not_found(format!(
                "{} has not been instantiated for {}",
                self.name,
                excerpt(&self.key.text)
            ))
        };
        record
            .map_or(Ok::<_, Problem>(None), read)?
            .or(registration.is_implicit.then(Progress::waiting))
            .ok_or_else(absent)
    }

    /// One who waits holds nothing in the engine, so after a lost connection it is enough to ask again.
    pub async fn progress(&self, wait: Wait) -> Result<Progress, Problem> {
        let (start, mut pause, mut permit) = (Instant::now(), Duration::from_millis(2), None);
        loop {
            let progress = self.look().await?;
            let is_over = match wait {
                Wait::No => true,
                Wait::For(millis) => start.elapsed().as_millis() >= millis as u128,
                Wait::ForEver => false,
            };
            if is_over || progress.is_completed() {
                return Ok(progress);
            }
            if permit.is_none() {
                permit = Some(self.shared.limits.streams.try_acquire().map_err(|_| {
                    Problem::overloaded("too many calls and streams are waiting; use a callback")
                })?);
            }
            tokio::select! {
                () = tokio::time::sleep(pause) => pause = LONGEST_PAUSE.min(2 * pause),
                () = self.shared.ending.stopping() => return Err(self.shared.ending.problem()),
            }
        }
    }
}
