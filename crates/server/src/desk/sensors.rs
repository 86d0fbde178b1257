//! Subscribes to the sensors that the app's queries read, and unsubscribes from those that they no longer do.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_connect::{Exchange, Outbound};
use eventlets_markup::soap::{SOAP_11, media_type};
use eventlets_model::Millis;
use eventlets_node::Notes;
use eventlets_notify::Endpoint;
use eventlets_notify::notification::{self, Answer, Request};
use eventlets_rdf::{Producer, Sensing};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Desk, LOOK_EVERY};
use crate::api::{new_id, new_secret};
use crate::problem::Problem;
use crate::wall_time;

const PATH: &str = "/ws/notification/";
const NOTE: &str = "sensor/";
const MAX_IN_FLIGHT: usize = 16;

/// Stored as JSON.
#[derive(Clone, Serialize, Deserialize)]
struct Lease {
    producer: Producer,
    consumer: String,
    manager: Endpoint,
    renew_at: Millis,
    expires: Millis,
}

#[derive(Default)]
struct Link {
    lease: Option<Lease>,
    /// Ends the address that notifications are taken at. Each `Subscribe` has its own, so a forgotten one cannot double them.
    secret: String,
    error: Option<String>,
    pause_ms: Millis,
    not_before: Millis,
    is_busy: bool,
}

/// By the sensor's name.
#[derive(Default)]
pub(crate) struct Sensors(Mutex<BTreeMap<String, Link>>);

enum Task {
    Subscribe(Producer),
    Renew(Lease),
    Unsubscribe(Lease),
}

impl Sensors {
    pub(super) fn open(notes: &Notes) -> Result<Self, String> {
        let mut links = BTreeMap::new();
        for (name, json) in
            notes.iter().filter_map(|(name, json)| Some((name.strip_prefix(NOTE)?, json.as_ref()?)))
        {
            let lease: Lease =
                serde_json::from_slice(json).map_err(|error| format!("cannot read {NOTE}{name}: {error}"))?;
            let secret = lease.consumer.rsplit('/').next().unwrap_or_default().to_owned();
            // The producer may have forgotten it meanwhile.
            links.insert(
                name.to_owned(),
                Link { lease: Some(Lease { renew_at: 0, ..lease }), secret, ..Link::default() },
            );
        }
        Ok(Self(links.into()))
    }

    pub fn with_secret(&self, secret: &str) -> Option<String> {
        let links = self.0.lock();
        let own = links
            .iter()
            .filter(|(_, link)| !link.secret.is_empty() && link.secret.get(..4) == secret.get(..4));
        own.into_iter()
            .find(|(_, link)| eventlets_gate::is_same_secret(&link.secret, secret))
            .map(|(name, _)| name.clone())
    }

    /// Whether it is subscribed to, and what failed last.
    pub fn status(&self, name: &str) -> Option<(bool, Option<String>)> {
        self.0.lock().get(name).map(|link| (link.lease.is_some(), link.error.clone()))
    }
}

fn wanted(sensing: &Sensing) -> BTreeMap<String, Producer> {
    let read = sensing.readers.keys().filter_map(|iri| sensing.knowledge.sensor(iri));
    read.filter_map(|sensor| Some((sensor.name().to_owned(), sensor.producer.clone()?))).collect()
}

/// It never ends. `base` is the address by which producers reach this node.
pub(super) async fn watch(desk: &Arc<Desk>, base: &str) {
    let (mut version, mut producers, base) = (None, BTreeMap::new(), format!("{base}{PATH}"));
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let (deployed, now, mut links) = (desk.shared.deployed(), wall_time(), desk.sensors.0.lock());
        if version.replace(deployed.version) != Some(deployed.version) {
            producers = deployed.app.annex().map(wanted).unwrap_or_default();
            producers.keys().for_each(|name| links.entry(name.clone()).or_default().not_before = 0);
        }
        links.retain(|name, link| link.is_busy || link.lease.is_some() || producers.contains_key(name));
        let room = MAX_IN_FLIGHT.saturating_sub(links.values().filter(|link| link.is_busy).count());
        let task = |name: &String, link: &Link| match (&link.lease, producers.get(name)) {
            _ if link.is_busy || link.not_before > now => None,
            (None, producer) => producer.cloned().map(Task::Subscribe),
            (Some(lease), Some(producer))
                if lease.producer == *producer && lease.consumer.starts_with(&base) =>
            {
                (lease.renew_at <= now).then(|| Task::Renew(lease.clone()))
            }
            (Some(lease), _) => Some(Task::Unsubscribe(lease.clone())),
        };
        for (name, task, link) in
            links.iter_mut().filter_map(|(name, link)| Some((name, task(name, link)?, link))).take(room)
        {
            link.is_busy = true;
            if !matches!(task, Task::Renew(_)) {
                link.secret =
                    new_secret().ok().filter(|_| matches!(task, Task::Subscribe(_))).unwrap_or_default();
            }
            let is_replaced = producers.contains_key(name);
            tokio::spawn(perform(
                desk.clone(),
                name.clone(),
                task,
                format!("{base}{}", link.secret),
                is_replaced,
            ));
        }
    }
}

fn send(outbound: &Outbound, Request { address, action, body }: Request) -> Result<Answer, String> {
    let exchange =
        Exchange::post(&address, media_type(SOAP_11), body).with("soapaction", &format!("\"{action}\""));
    let (status, body) = outbound.send(&exchange)?;
    match notification::read_answer(&body, wall_time()) {
        Err(_) if matches!(status, 404 | 410) => Ok(Answer::Refused(Outbound::explain(status))),
        Err(_) if status >= 300 => Err(Outbound::explain(status)),
        answer => answer.map_err(|cause| format!("its answer cannot be read: {cause}")),
    }
}

/// The lease that there is afterwards, and what went wrong.
fn attempt(
    outbound: &Outbound,
    task: Task,
    consumer: String,
    is_replaced: bool,
) -> Result<(Option<Lease>, Option<String>), Problem> {
    let (id, now) = (new_id()?, wall_time());
    let request = match &task {
        Task::Subscribe(it) => notification::subscribe(
            &it.address,
            [it.topic.as_deref(), it.topic_namespace.as_deref()],
            &consumer,
            &id,
        ),
        Task::Renew(lease) => notification::renew(&lease.manager, &id),
        Task::Unsubscribe(lease) => notification::unsubscribe(&lease.manager, &id),
    };
    Ok(match (task, send(outbound, request)) {
        (Task::Subscribe(producer), Ok(Answer::Done { manager: Some(manager), lease })) => (
            Some(Lease { producer, consumer, manager, renew_at: now + lease / 2, expires: now + lease }),
            None,
        ),
        (Task::Subscribe(_), Ok(Answer::Done { .. })) => {
            (None, Some("its answer has no SubscriptionReference".to_owned()))
        }
        (Task::Renew(old), Ok(Answer::Done { lease, .. })) => {
            (Some(Lease { renew_at: now + lease / 2, expires: now + lease, ..old }), None)
        }
        (Task::Unsubscribe(_), Ok(_)) => (None, None),
        (_, Ok(Answer::Refused(reason))) => (None, Some(format!("it refused: {reason}"))),
        (Task::Renew(lease), Err(error)) if lease.expires > now => (Some(lease), Some(error)),
        (Task::Unsubscribe(lease), Err(error)) if lease.expires > now && !is_replaced => {
            (Some(lease), Some(error))
        }
        (_, Err(error)) => (None, Some(error)),
    })
}

async fn perform(desk: Arc<Desk>, name: String, task: Task, consumer: String, is_replaced: bool) {
    let deployed = desk.shared.deployed();
    let outcome =
        tokio::task::spawn_blocking(move || attempt(&deployed.outbound, task, consumer, is_replaced)).await;
    let (lease, error) =
        outcome.map_err(Problem::internal).flatten().unwrap_or_else(|problem| (None, Some(problem.detail)));
    let mut links = desk.sensors.0.lock();
    let link = links.entry(name.clone()).or_default();
    if let Some(error) = error.as_ref().filter(|_| link.error != error) {
        tracing::warn!(sensor = name, error, "a sensor's producer fails, and will be asked again");
    }
    if link.lease.is_some() || lease.is_some() {
        let note = lease.as_ref().and_then(|lease| serde_json::to_vec(lease).ok());
        desk.journal.add(vec![(format!("{NOTE}{name}"), note)], Vec::new());
    }
    let longer = crate::backoff::next_pause(std::time::Duration::from_millis(link.pause_ms as u64));
    let pause_ms = error.as_ref().map_or(0, |_| longer.as_millis() as Millis);
    *link = Link {
        lease,
        error,
        pause_ms,
        not_before: wall_time() + pause_ms,
        is_busy: false,
        secret: std::mem::take(&mut link.secret),
    };
}
